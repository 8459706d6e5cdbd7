/* census.h - This broker's partitions, groups and directories, as they stood a moment ago.
 *
 * Thread: any. A census never changes, and is freed with its last reference.
 */
#pragma once

#include "broker/group/report.h"
#include "broker/metadata/cluster.h"
#include "broker/replica/partition_report.h"
#include "common/zk/alert_znodes.h"

struct census_offset {
    struct slice topic;
    int32_t partition;
    int64_t committed;
    int64_t high_watermark; /* -1 if its leader did not say, */
    int64_t lag;            /* and then so is this. */
};

struct census_group {
    /* Its name, state, members, owners and last rebalance. Texts may be any bytes. */
    const struct group_report *report;
    SCHEMA_LIST(census_offset, struct census_offset) offsets; /* By topic and partition. */
    int64_t lag;                                              /* The sum of those known. */
};

struct census_dir {
    const char *path;
    bool online, full;
    int64_t size_bytes, free_bytes; /* Of its file system; -1 if they are unknown. */
};

struct census_topic {
    struct slice name;      /* The last may be "(other)", the sum of those past the limit. */
    struct traffic traffic; /* Since the broker started. */
    int64_t size_bytes;
};

struct census {
    int32_t broker_id;
    const char *cluster_id;
    int64_t taken_at_ms, started_at_ms; /* By the wall clock. */
    struct cluster *cluster;            /* Every broker, leader and ISR, without offsets. */
    struct alert_list alerts;           /* The whole cluster's. */

    bool zookeeper_connected;
    bool is_controller;
    size_t offline_partitions; /* 0 unless it is the controller. */

    size_t stored_partitions;
    SCHEMA_LIST(partition_report, struct partition_report) led; /* By topic and index. */
    SCHEMA_LIST(census_group, struct census_group) groups;      /* Coordinated here, by name. */
    bool groups_whole; /* False if some are still being loaded, or a worker did not answer. */
    SCHEMA_LIST(census_topic, struct census_topic) topics;
    SCHEMA_LIST(census_dir, struct census_dir) dirs;

    _Atomic size_t references;
    struct arena arena;
    VEC(struct arena) group_arenas;
};

struct census *census_new(void);
struct census *census_retain(struct census *census);
void census_release(struct census *census); /* Takes NULL. */

/* NULL unless this broker led it. */
const struct partition_report *census_partition(const struct census *census, struct slice topic,
                                                int32_t index);

/* picture.h - The whole cluster at one moment: the snapshot, joined with what each broker reports.
 *
 * Owns:   a reference to the snapshot, and the reports.
 * Thread: the HTTP thread.
 */
#pragma once

#include "broker/metadata/cluster.h"
#include "broker/monitor/history.h"
#include "common/base/buffer.h"
#include "common/zk/alert_znodes.h"

/* A broker's answer to ReportStatus, with the memory that it is in. */
struct report {
    const struct report_status_response *status;
    struct buffer bytes;
    struct arena arena;
};

struct report *report_copy(const struct report_status_response *status);
void report_free(struct report *report); /* Takes NULL. */

/* Per second. */
struct rates {
    bool known;
    double bytes_in, bytes_out, records_in;
};

struct pictured_broker {
    int32_t id;
    const struct cluster_broker *registration; /* NULL if it is down. */
    struct report *report;                     /* NULL if it did not answer, */
    const char *problem;                       /* and then perhaps why. */
    bool runs_kafka;                           /* It is then not asked. */
    struct rates rates;                        /* The latest. */
    size_t leaders, replicas, replicas_in_sync;
};

/* The worst first. */
enum condition {
    CONDITION_OFFLINE,
    CONDITION_BELOW_MINIMUM,
    CONDITION_UNDER_REPLICATED,
    CONDITION_HEALTHY,
    CONDITION_COUNT,
};

struct pictured_partition {
    struct slice topic;
    int32_t index;
    enum condition condition;
    const struct cluster_partition *state;
    const struct status_partition *offsets; /* NULL unless its leader has reported them. */
};

struct pictured_group {
    int32_t coordinator;
    const struct status_group *status;
};

struct picture {
    const char *cluster_id;
    int32_t seen_by;
    int64_t taken_at_ms; /* By the wall clock, as is the end of the throughput. */
    struct cluster *cluster;
    struct alert_list alerts;

    VEC(struct pictured_broker) brokers; /* By id. */
    VEC(struct pictured_partition)
    partitions; /* By condition, with internal topics last in each. */
    size_t in_condition[CONDITION_COUNT];
    VEC(struct pictured_group) groups; /* By name. */
    bool groups_whole;

    struct rates throughput[HISTORY_STEPS]; /* The oldest first. */
    int64_t throughput_end_ms;
    struct arena arena;
};

/* Finds or adds it. The result lasts until the next is added. */
struct pictured_broker *picture_broker(struct picture *picture, int32_t id);

/* Once it has its snapshot, alerts and reports: works out the rest. */
void picture_develop(struct picture *picture);
void picture_free(struct picture *picture); /* Takes NULL. */

/* The partition's LEO on that broker, or -1. */
int64_t picture_end_offset(const struct pictured_partition *partition, int32_t broker_id);

/* cluster.h - A snapshot of the cluster, as the controller last described it.
 *
 * Thread: any. A snapshot never changes, and is freed with its last reference.
 */
#pragma once

#include "common/base/arena.h"
#include "common/protocol/messages.h"

enum {
    /* Bounds what a partition number from the wire can make us allocate. */
    PARTITIONS_PER_TOPIC_MAX = 1 << 20,
    /* A client whose leader is down asks for another at least once a second. */
    DEPARTURE_RECENT_MS = 3000,
    INTERNAL_TOPIC_COUNT = 2,
};

struct cluster_endpoint {
    struct slice listener;
    struct slice host; /* Followed by a terminator. */
    int32_t port;
};

struct cluster_broker {
    int32_t id;
    struct slice rack;
    SCHEMA_LIST(cluster_endpoint, struct cluster_endpoint) endpoints;
};

struct cluster_departure {
    struct cluster_broker broker;
    int64_t recent_until_ms;
};

struct cluster_partition {
    bool exists;
    int32_t leader;
    int32_t leader_epoch;
    struct int32_list replicas;
    struct int32_list isr;
    struct int32_list offline_replicas;
};

/* Snapshots share the topics that did not change between them. */
struct cluster_topic {
    struct slice name;
    struct uuid id;
    SCHEMA_LIST(cluster_partition, struct cluster_partition) partitions; /* By number. */
    _Atomic size_t references;
    struct arena arena;
};

typedef VEC(struct cluster_topic *) cluster_topics;

/* What ZooKeeper said of an internal topic when this broker started; see extents.h. */
struct cluster_extent {
    struct uuid topic_id;
    size_t partitions;
};

struct cluster {
    int32_t controller_id; /* NO_BROKER until one has spoken. */
    int64_t broker_epoch;  /* The registration of ours that it last spoke to, or 0. */
    SCHEMA_LIST(cluster_broker, struct cluster_broker) brokers;
    SCHEMA_LIST(cluster_departure, struct cluster_departure) departures; /* None is in `brokers`. */
    cluster_topics topics;                                               /* Sorted by name. */
    cluster_topics topics_by_id;                                         /* Those that have one. */
    struct cluster_extent extents[INTERNAL_TOPIC_COUNT];
    _Atomic size_t references;
    struct arena arena;
};

struct cluster *cluster_new(void);

/* The next snapshot. The request's partitions must be grouped by topic. */
struct cluster *cluster_update(const struct cluster *old,
                               const struct update_metadata_request *request);

/* Before it is shared: notes the brokers that have left since `old`, or shortly before. */
void cluster_note_departures(struct cluster *cluster, const struct cluster *old, int64_t now_ms);

struct cluster *cluster_retain(struct cluster *cluster);
void cluster_release(struct cluster *cluster);

/* Each gives NULL if there is none. cluster_partition takes a NULL topic. */
const struct cluster_topic *cluster_topic(const struct cluster *cluster, struct slice name);
const struct cluster_topic *cluster_topic_by_id(const struct cluster *cluster, struct uuid id);
const struct cluster_partition *cluster_partition(const struct cluster_topic *topic, int32_t index);
const struct cluster_broker *cluster_broker(const struct cluster *cluster, int32_t id);

/* How many partitions it has, also if the controller has yet to name the last. Takes NULL. */
size_t cluster_partition_count(const struct cluster *cluster, const struct cluster_topic *topic);

/* NULL for a NULL broker, or one that lacks this listener. */
const struct cluster_endpoint *cluster_endpoint(const struct cluster_broker *broker,
                                                const char *listener);

bool cluster_ids_contain(struct int32_list ids, int32_t wanted);

/* paths.h - Where things are in ZooKeeper, below the chroot. The layout is Kafka's. */
#pragma once

#include "common/base/arena.h"

#define PATH_CLUSTER "/cluster"
#define PATH_CLUSTER_ID "/cluster/id"
#define PATH_BROKERS "/brokers/ids"
#define PATH_BROKER_SEQUENCE "/brokers/seqid"
#define PATH_TOPICS "/brokers/topics"
#define PATH_TOPIC_CONFIGS "/config/topics"
#define PATH_CONTROLLER "/controller"
#define PATH_CONTROLLER_EPOCH "/controller_epoch"
#define PATH_PRODUCER_IDS "/latest_producer_id_block"
#define PATH_CONSUMERS "/consumers"
#define PATH_REBALANCE_REQUESTS "/rookery/rebalance_requests"
#define PATH_REBALANCE_GROUPS "/admin/rebalance_groups"
#define PATH_DELETE_TOPICS "/admin/delete_topics"
#define PATH_REASSIGN "/admin/reassign_partitions"
#define PATH_PREFERRED_ELECTION "/admin/preferred_replica_election"
#define PATH_TOPIC_COPIES "/rookery/topics"
#define PATH_TOMBSTONES "/rookery/deleted_topics"
#define PATH_EPOCH_CEILING "/rookery/epoch_ceiling"

/* The child of a group's znode that the controller writes. */
#define NAME_TRIGGER "rebalance"

/* The znodes that every broker makes sure of. */
const char *const *paths_base(size_t *count);

/* These and all below them may hold secrets, so zookeeper.set.acl hides them. */
extern const struct path_list {
    const char *const *items;
    size_t count;
} private_paths;

bool path_is_private(const char *path);

/* A topic's name must have passed topic_name_check. */
const char *path_broker(struct arena *arena, int32_t id);
const char *path_topic(struct arena *arena, struct slice topic);
const char *path_topic_config(struct arena *arena, struct slice topic);
const char *path_topic_copy(struct arena *arena, struct slice topic);
const char *path_partitions(struct arena *arena, struct slice topic);
const char *path_partition(struct arena *arena, struct slice topic, int32_t index);
const char *path_partition_state(struct arena *arena, struct slice topic, int32_t index);

/* `name` is one that ZooKeeper listed, or that znode_name_encode made. */
const char *path_child(struct arena *arena, const char *parent, const char *name);
const char *path_trigger(struct arena *arena, const char *name);

/* The last part of `path` if it is a child of `parent`, or else NULL. */
const char *path_child_name(const char *path, const char *parent);

/* Reads a name that is a broker's id or a partition's index, in its one decimal spelling. */
bool path_number(const char *name, int32_t *out);

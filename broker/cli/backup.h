/* backup.h - What of a cluster's tree is worth keeping, from ZooKeeper or from a file.
 *
 * Leaders, ISRs, orders to delete and moves under way are left out. They are true only for a
 * moment, and acting on them later loses records.
 *
 * Owns: its JSON. Zeroed, it is ready to be filled.
 */
#pragma once

#include "broker/cli/zookeeper.h"

#include <jansson.h>

struct backup {
    const char *cluster_id; /* NULL if the server holds no cluster. */
    int64_t taken_at_ms;
    int64_t controller_epoch;
    int64_t leader_epoch; /* The highest of any partition. */
    int64_t next_producer_id;
    int64_t broker_sequence; /* How many broker ids have been generated. */
    json_t *topics;          /* By name: {"id": UUID, "replicas": [[BROKER...]...]}. */
    json_t *settings;        /* By path under /config: an object of strings. */
    json_t *acls;            /* By path: the znode's text. */

    /* Not in the file. By the id of a deleted topic that some broker may still hold: its name. */
    json_t *tombstones;

    /* Of a server only. */
    json_t *modified_at_ms; /* By path, for each topic, settings, ACL and tombstone znode. */
    json_t *unusable;       /* The paths of those that hold garbage. */
    struct znode identity;  /* /cluster/id. */
    struct znode brokers;   /* /brokers/ids, listed. */
};

bool backup_take(struct backup *backup, struct zookeeper *zookeeper, struct arena *arena,
                 struct error *err);

/* The file is replaced only once the new one is whole, and on disk. Only its owner may read
 * it, since it holds the SCRAM credentials. */
bool backup_save(const struct backup *backup, const char *path, struct error *err);

/* Checks all of it, since people edit it. */
bool backup_load(struct backup *backup, const char *path, struct arena *arena, struct error *err);

void backup_free(struct backup *backup);

/* Adds a broker to a partition of a member of `topics`, unless it is there. */
void backup_add_replica(json_t *topic, size_t index, json_int_t broker_id);

/* The value of a topic's znode, for a member of `topics`. */
struct slice backup_topic_znode(json_t *topic, struct arena *arena);

/* Reads a file of JSON, which the caller releases. */
json_t *backup_read_json(const char *path, struct error *err);

/* replicas_private.h - The table of partitions, as the orders thread sees it. */
#pragma once

#include "broker/replica/partition_private.h"
#include "broker/replica/replicas.h"

struct replicas {
    struct node *node;
    VEC(struct store *) stores;
    VEC(char *) unread; /* The absolute paths of directories that were offline from the start. */
    struct warden *warden;
    VEC(struct fetcher *) fetchers;
    struct proposer *proposer;
    struct janitor *janitor;
    struct cleaner *cleaner; /* NULL if it is disabled. */
    bool loaded;

    /* Only one thread at a time changes the table, so it may read without the lock. */
    pthread_rwlock_t lock;
    struct partition *by_name; /* Holds a reference to each. */
    struct partition *by_id;   /* Those with a topic id. */
};

/* Gives no reference of its own. */
struct partition *replicas_peek(const struct replicas *replicas, struct slice topic, int32_t index);

struct partition *replicas_add(struct replicas *replicas, struct store *store, struct log *log,
                               int64_t high_watermark);

/* The first leaves the caller with the table's reference, and the second takes it. */
void replicas_unlist(struct replicas *replicas, struct partition *partition);
bool replicas_erase(struct partition *partition, struct error *err);

/* Creates a log in the directory that has the fewest, of those that work and, if any has, have
 * room. */
struct partition *replicas_create(struct replicas *replicas, struct slice topic,
                                  struct partition_id id, struct error *err);

bool replicas_adopt_topic_id(struct replicas *replicas, struct partition *partition,
                             struct uuid topic_id, struct error *err);

/* Fails if a directory is offline, in which case more logs may be there than can be erased. */
bool replicas_check_online(const struct replicas *replicas, struct error *err);

/* Erases stopped partitions. */
bool replicas_delete(struct replicas *replicas, struct partition *const *partitions, size_t count,
                     struct error *err);

/* Hands the partition to the fetcher of its leader, or to none. Commit after the last. */
void replicas_route(struct replicas *replicas, struct partition *partition);
void replicas_commit_routes(struct replicas *replicas);

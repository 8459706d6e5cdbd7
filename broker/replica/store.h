/* store.h - A log directory at work: its disk threads, its partitions and their checkpoints.
 *
 * Owns:   the directory and the two threads.
 * Thread: any; the calls that block say so.
 */
#pragma once

#include "broker/log/log_dir.h"
#include "broker/metadata/node.h"

struct partition;
struct scrubber;
struct warden;

struct store_checkpoint {
    struct store *store;
    enum checkpoint_kind kind;
    int32_t interval_ms;
    _Atomic bool stale;
    bool may_hurry; /* Its timer runs, and has not been brought forward. */
    struct timer timer;
};

struct store {
    struct node *node;
    struct log_dir *dir;

    /* Two queues, so that syncing a gigabyte segment delays nothing that someone waits for. */
    struct loop *prompt;     /* Group commits, cuts, cold reads. */
    struct loop *background; /* Rolled segments, flush.ms, checkpoints. */

    struct warden *warden;
    struct scrubber *scrubber;
    _Atomic bool failed; /* For good. Nothing more is written to it. */
    _Atomic bool full;   /* It takes no records, but everything else goes on. */
    bool offline;        /* The orders thread's: it has failed, and its partitions are stopped. */

    struct store_checkpoint checkpoints[2]; /* By kind. */
    pthread_mutex_t checkpoint_mutex;       /* Held while one is gathered and written. */
    struct task write_marks;
    struct timer marks_timer;

    pthread_mutex_t partitions_mutex; /* Taken before any partition's. */
    struct partition *partitions;
    size_t partition_count;
};

/* Takes over the directory. */
struct store *store_new(struct node *node, struct warden *warden, struct log_dir *dir,
                        size_t number);

/* Begins the periodic checkpoints and the scrub, once every log is loaded. */
void store_start(struct store *store);

/* Blocks. Ends them, and the threads. */
void store_stop(struct store *store);
void store_free(struct store *store);

/* The caller keeps the partition alive while it is listed. */
void store_add(struct store *store, struct partition *partition);
void store_remove(struct store *store, struct partition *partition);

/* Notes that a checkpoint is out of date. An idle directory is neither scanned nor written. */
static inline void store_touch(struct store *store, enum checkpoint_kind kind)
{
    if (!store->checkpoints[kind].stale)
        store->checkpoints[kind].stale = true;
}

/* On the background thread. Saves the recovery points within a second, so that what a restart must
 * check does not grow with the rate of writes. */
void store_hurry_recovery_points(struct store *store);

/* Blocks. Writes both checkpoints now, as far as they are out of date. */
bool store_checkpoint(struct store *store, struct error *err);

/* Blocks. Makes the logs' start offsets and the cleaner's progress durable. */
bool store_write_marks(struct store *store, struct error *err);
void store_write_marks_soon(struct store *store);

/* Marks the directory as failed or as full, if that is what a write's error means. */
void store_check_error(struct store *store, const struct error *err);

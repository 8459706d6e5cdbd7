#include "broker/replica/store.h"

#include "broker/replica/partition_private.h"
#include "broker/replica/scrubber.h"
#include "broker/replica/warden.h"
#include "common/base/logging.h"

#include <stdatomic.h>
#include <stdio.h>

enum {
    HURRIED_MS = 1000
};

static int64_t recovery_point_of(const struct partition *p)
{
    return p->log != NULL && !p->cutting ? log_recovery_point(p->log) : p->flushed_offset;
}

static bool write_checkpoint(struct store_checkpoint *checkpoint, struct error *err)
{
    struct store *store = checkpoint->store;
    struct arena arena = {0};
    struct partition *partition;
    size_t count = 0;

    if (store->failed)
        return fail(err, ERR_KAFKA_STORAGE_ERROR, "%s has failed", log_dir_path(store->dir));
    if (!atomic_exchange(&checkpoint->stale, false))
        return true;

    pthread_mutex_lock(&store->partitions_mutex);
    struct checkpoint_entry *entries = arena_array(&arena, store->partition_count, sizeof *entries);
    DL_FOREACH2(store->partitions, partition, store_next) {
        partition_lock(partition);
        entries[count++] = (struct checkpoint_entry){
            (const char *)arena_copy(&arena, partition->topic).data,
            partition->index,
            checkpoint->kind == CHECKPOINT_HIGH_WATERMARK ? partition->replica.high_watermark
                                                          : recovery_point_of(partition),
        };
        partition_unlock(partition);
    }
    pthread_mutex_unlock(&store->partitions_mutex);

    bool ok = log_dir_checkpoint(store->dir, checkpoint->kind, entries, count, err);
    if (!ok) {
        checkpoint->stale = true;
        store_check_error(store, err);
    }
    arena_free(&arena);
    return ok;
}

bool store_checkpoint(struct store *store, struct error *err)
{
    pthread_mutex_lock(&store->checkpoint_mutex);
    bool ok = write_checkpoint(&store->checkpoints[CHECKPOINT_RECOVERY_POINT], err) &&
              write_checkpoint(&store->checkpoints[CHECKPOINT_HIGH_WATERMARK], err);
    pthread_mutex_unlock(&store->checkpoint_mutex);
    return ok;
}

static void schedule(struct store_checkpoint *checkpoint)
{
    checkpoint->may_hurry = true;
    timer_start(&checkpoint->timer, checkpoint->interval_ms);
}

void store_hurry_recovery_points(struct store *store)
{
    struct store_checkpoint *checkpoint = &store->checkpoints[CHECKPOINT_RECOVERY_POINT];

    if (checkpoint->may_hurry && checkpoint->interval_ms > HURRIED_MS)
        timer_start(&checkpoint->timer, HURRIED_MS);
    checkpoint->may_hurry = false;
}

static void on_interval(struct timer *timer)
{
    struct store_checkpoint *checkpoint = CONTAINER_OF(timer, struct store_checkpoint, timer);
    struct error err;

    pthread_mutex_lock(&checkpoint->store->checkpoint_mutex);
    write_checkpoint(checkpoint, &err); /* If that fails, it stays stale for the next time. */
    pthread_mutex_unlock(&checkpoint->store->checkpoint_mutex);
    schedule(checkpoint);
}

bool store_write_marks(struct store *store, struct error *err)
{
    if (store->failed)
        return fail(err, ERR_KAFKA_STORAGE_ERROR, "%s has failed", log_dir_path(store->dir));
    if (log_dir_write_marks(store->dir, err))
        return true;
    store_check_error(store, err);
    return false;
}

/* If it fails, the timer tries again. */
static void write_marks(struct task *task)
{
    store_write_marks(CONTAINER_OF(task, struct store, write_marks), &(struct error){0});
}

void store_write_marks_soon(struct store *store)
{
    loop_post(store->background, &store->write_marks);
}

static void on_marks_interval(struct timer *timer)
{
    struct store *store = CONTAINER_OF(timer, struct store, marks_timer);

    write_marks(&store->write_marks);
    timer_start(timer, store->node->config->start_offset_checkpoint_interval_ms);
}

static struct loop *new_thread(const char *role, size_t number)
{
    char name[32];

    snprintf(name, sizeof name, "%s-%zu", role, number);
    return loop_new(name, LOOP_BLOCKING);
}

struct store *store_new(struct node *node, struct warden *warden, struct log_dir *dir,
                        size_t number)
{
    const int32_t intervals_ms[] = {
        [CHECKPOINT_HIGH_WATERMARK] = node->config->high_watermark_checkpoint_interval_ms,
        [CHECKPOINT_RECOVERY_POINT] = node->config->recovery_point_checkpoint_interval_ms,
    };
    struct store *store = xcalloc(1, sizeof *store);

    store->node = node;
    store->warden = warden;
    store->dir = dir;
    store->prompt = new_thread("disk", number);
    store->background = new_thread("flush", number);
    pthread_mutex_init(&store->checkpoint_mutex, NULL);
    pthread_mutex_init(&store->partitions_mutex, NULL);
    for (size_t kind = 0; kind < ARRAY_LEN(store->checkpoints); kind++) {
        struct store_checkpoint *checkpoint = &store->checkpoints[kind];

        checkpoint->store = store;
        checkpoint->kind = (enum checkpoint_kind)kind;
        checkpoint->interval_ms = intervals_ms[kind];
        timer_init(&checkpoint->timer, store->background, on_interval);
    }
    store->write_marks.run = write_marks;
    timer_init(&store->marks_timer, store->background, on_marks_interval);
    return store;
}

static void start_timers(void *argument)
{
    struct store *store = argument;

    for (size_t kind = 0; kind < ARRAY_LEN(store->checkpoints); kind++)
        schedule(&store->checkpoints[kind]);
    timer_start(&store->marks_timer, store->node->config->start_offset_checkpoint_interval_ms);
}

void store_start(struct store *store)
{
    loop_call(store->background, start_timers, store);
    store->scrubber = scrubber_start(store);
}

static void stop_timers(void *argument)
{
    struct store *store = argument;

    for (size_t kind = 0; kind < ARRAY_LEN(store->checkpoints); kind++) {
        store->checkpoints[kind].may_hurry = false;
        timer_stop(&store->checkpoints[kind].timer);
    }
    timer_stop(&store->marks_timer);
}

void store_stop(struct store *store)
{
    scrubber_stop(store->scrubber);
    loop_call(store->background, stop_timers, store);
    loop_free(store->prompt);
    loop_free(store->background);
    store->prompt = store->background = NULL;
}

void store_free(struct store *store)
{
    log_dir_close(store->dir);
    pthread_mutex_destroy(&store->checkpoint_mutex);
    pthread_mutex_destroy(&store->partitions_mutex);
    free(store);
}

static void touch_both(struct store *store)
{
    store_touch(store, CHECKPOINT_HIGH_WATERMARK);
    store_touch(store, CHECKPOINT_RECOVERY_POINT);
}

void store_add(struct store *store, struct partition *partition)
{
    pthread_mutex_lock(&store->partitions_mutex);
    DL_APPEND2(store->partitions, partition, store_prev, store_next);
    store->partition_count++;
    pthread_mutex_unlock(&store->partitions_mutex);
    touch_both(store);
}

void store_remove(struct store *store, struct partition *partition)
{
    pthread_mutex_lock(&store->partitions_mutex);
    DL_DELETE2(store->partitions, partition, store_prev, store_next);
    store->partition_count--;
    pthread_mutex_unlock(&store->partitions_mutex);
    touch_both(store);
}

static void note_failure(struct store *store, const struct error *why)
{
    const char *path = log_dir_path(store->dir);
    struct error err;

    LOG_ERROR("log directory %s is offline: %s. Its partitions are served by their other replicas, "
              "if they have any. Repair or replace the disk, and restart the broker",
              path, why->message);
    if (!log_dir_mark_failed(store->dir, &err))
        LOG_ERROR(
            "%s. Remove it, or restart the machine, before starting the broker again, so that "
            "it knows that records may be missing",
            err.message);
}

void store_check_error(struct store *store, const struct error *err)
{
    if (err->code == ERR_KAFKA_STORAGE_ERROR && !atomic_exchange(&store->failed, true))
        note_failure(store, err);
    else if (err->code == ERR_DISK_FULL && !atomic_exchange(&store->full, true))
        LOG_ERROR("log directory %s is full, and refuses records until it has room: %s. Delete "
                  "records or topics, shorten their retention, or grow the disk",
                  log_dir_path(store->dir), err->message);
    else
        return;
    warden_alert(store->warden);
}

#include "broker/replica/janitor.h"

#include "broker/log/disk.h"
#include "broker/replica/replicas_private.h"
#include "common/base/logging.h"

#include <inttypes.h>

struct janitor {
    struct replicas *replicas;
    struct loop *loop;
    struct task start;
    struct task hurry;
    struct timer interval;
    struct pile *piles;
    _Atomic bool stopping;
};

/* Files that are due together. */
struct pile {
    struct task arrive;
    struct janitor *janitor;
    deleted_files files;
    int64_t delay_ms;
    struct timer due;
    struct pile *prev, *next;
};

static void free_pile(struct pile *pile)
{
    timer_stop(&pile->due);
    EACH(path, pile->files)
        free(*path);
    VEC_FREE(pile->files);
    free(pile);
}

static void unlink_pile(struct timer *timer)
{
    struct pile *pile = CONTAINER_OF(timer, struct pile, due);
    struct error err;

    /* A file may have gone already, with its partition or in place of a namesake. */
    EACH(path, pile->files) {
        if (!pile->janitor->stopping && !disk_remove(*path, &err))
            LOG_WARN("%s", err.message);
    }
    DL_DELETE(pile->janitor->piles, pile);
    free_pile(pile);
}

static void take_pile(struct task *task)
{
    struct pile *pile = CONTAINER_OF(task, struct pile, arrive);

    DL_APPEND(pile->janitor->piles, pile);
    timer_init(&pile->due, pile->janitor->loop, unlink_pile);
    timer_start(&pile->due, pile->delay_ms);
}

void janitor_unlink_later(struct janitor *janitor, deleted_files files, int64_t delay_ms)
{
    if (files.count == 0)
        return;

    struct pile *pile = xmalloc(sizeof *pile);
    *pile = (struct pile){
        .arrive.run = take_pile, .janitor = janitor, .files = files, .delay_ms = delay_ms};
    loop_post(janitor->loop, &pile->arrive);
}

static bool is_due(const struct partition *p, int64_t wall_ms)
{
    return partition_may_shrink(p) && !p->compacting &&
           log_has_expired(p->log, p->replica.high_watermark, wall_ms);
}

/* Called with both mutexes, and lets go of the partition's while the disk works. */
static bool expire(struct janitor *janitor, struct partition *p, int64_t wall_ms, struct error *err)
{
    deleted_files deleted = {0};

    /* With no room for a roll or a flush, the segments that need neither still go. */
    if (!log_roll_expired(p->log, p->replica.high_watermark, wall_ms, err) &&
        err->code != ERR_DISK_FULL)
        return false;
    struct log_flush *flush = log_expire_prepare(p->log, p->replica.high_watermark, wall_ms);
    if (flush != NULL && !partition_flush(p, flush, err) && err->code != ERR_DISK_FULL)
        return false;
    if (!is_due(p, wall_ms))
        return true;

    int64_t size_bytes = log_size_bytes(p->log);
    struct log_removal *removal = log_expire_begin(p->log, p->replica.high_watermark, wall_ms);
    size_bytes -= log_size_bytes(p->log);
    int64_t start_offset = log_start_offset(p->log);
    partition_note_trimmed(p);
    partition_unlock(p);

    bool ok = log_expire_run(removal, &deleted, err);
    if (ok && size_bytes > 0)
        LOG_INFO(PARTITION_FORMAT ": deleted %" PRId64 " bytes; the log starts at offset %" PRId64,
                 PARTITION_ARGS(p), size_bytes, start_offset);
    partition_lock(p);
    log_expire_end(p->log, removal);
    janitor_unlink_later(janitor, deleted, p->store->full ? 0 : p->config.file_delete_delay_ms);
    return ok;
}

/* Gives false only if it may not wait, and the partition's files are in another thread's hands. */
static bool check(struct janitor *janitor, struct partition *p, bool may_wait)
{
    int64_t wall_ms = clock_wall_ms();
    struct error err;

    partition_lock(p);
    bool due = is_due(p, wall_ms);
    partition_unlock(p);
    if (!due)
        return true;

    if (may_wait)
        loop_lock_excused(&p->disk_mutex);
    else if (pthread_mutex_trylock(&p->disk_mutex) != 0)
        return false;
    partition_lock(p);
    bool ok = !is_due(p, wall_ms) || expire(janitor, p, wall_ms, &err);
    partition_unlock(p);
    if (!ok) {
        LOG_WARN(PARTITION_FORMAT ": cannot apply retention: %s", PARTITION_ARGS(p), err.message);
        store_check_error(p->store, &err);
    }
    pthread_mutex_unlock(&p->disk_mutex);
    return true;
}

void janitor_check(struct janitor *janitor, struct partition *p)
{
    check(janitor, p, true);
}

static void on_interval(struct timer *timer)
{
    struct janitor *janitor = CONTAINER_OF(timer, struct janitor, interval);
    partition_list partitions = replicas_list(janitor->replicas);
    VEC(struct partition *) busy = {0};

    /* Those being flushed come last, or it would trail the flushes from one to the next. */
    EACH(partition, partitions)
        if (!janitor->stopping && !check(janitor, *partition, false))
            VEC_PUSH(busy, *partition);
    EACH(partition, busy)
        if (!janitor->stopping)
            check(janitor, *partition, true);
    VEC_FREE(busy);
    partition_list_free(&partitions);
    timer_start(timer, janitor->replicas->node->config->retention_check_interval_ms);
}

static void hurry(struct task *task)
{
    struct janitor *janitor = CONTAINER_OF(task, struct janitor, hurry);
    partition_list partitions = replicas_list(janitor->replicas);
    struct pile *pile, *next;

    DL_FOREACH_SAFE(janitor->piles, pile, next)
        unlink_pile(&pile->due);
    EACH(partition, partitions)
        if (!janitor->stopping && (*partition)->store->full)
            janitor_check(janitor, *partition);
    partition_list_free(&partitions);
}

void janitor_hurry(struct janitor *janitor)
{
    loop_post(janitor->loop, &janitor->hurry);
}

static void start(struct task *task)
{
    struct janitor *janitor = CONTAINER_OF(task, struct janitor, start);

    timer_init(&janitor->interval, janitor->loop, on_interval);
    timer_start(&janitor->interval, janitor->replicas->node->config->initial_task_delay_ms);
}

struct janitor *janitor_start(struct replicas *replicas)
{
    struct janitor *janitor = xmalloc(sizeof *janitor);

    *janitor = (struct janitor){.replicas = replicas,
                                .loop = loop_new("janitor", LOOP_BLOCKING),
                                .start.run = start,
                                .hurry.run = hurry};
    loop_post(janitor->loop, &janitor->start);
    return janitor;
}

static void stop_checking(void *argument)
{
    struct janitor *janitor = argument;

    timer_stop(&janitor->interval);
}

static void drop_piles(void *argument)
{
    struct janitor *janitor = argument;
    struct pile *pile, *next;

    DL_FOREACH_SAFE(janitor->piles, pile, next)
        free_pile(pile);
}

void janitor_stop(struct janitor *janitor)
{
    janitor->stopping = true;
    /* In two calls, since the last check may post a pile behind the first. */
    loop_call(janitor->loop, stop_checking, janitor);
    loop_call(janitor->loop, drop_piles, janitor);
    loop_free(janitor->loop);
    free(janitor);
}

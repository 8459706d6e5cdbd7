#include "broker/replica/cleaner.h"

#include "broker/log/compaction.h"
#include "broker/replica/replicas_private.h"
#include "broker/replica/scrubber.h"
#include "common/base/logging.h"

#include <inttypes.h>

struct cleaner {
    struct replicas *replicas;
    struct janitor *janitor;
    struct loop *loop;
    struct task start;
    struct timer backoff;
    _Atomic bool stopping;
};

struct guard {
    struct log_guard calls;
    struct cleaner *cleaner;
    struct partition *partition;
};

struct candidate {
    struct partition *partition;
    double need;
};

static struct partition *partition_of(struct log_guard *calls)
{
    return CONTAINER_OF(calls, struct guard, calls)->partition;
}

/* A rewrite could carry a damaged header into a segment that is not known to be damaged. */
static bool may_compact(const struct partition *p)
{
    return partition_may_shrink(p) && !p->damaged;
}

static int64_t lock(struct log_guard *calls)
{
    struct guard *guard = CONTAINER_OF(calls, struct guard, calls);
    struct partition *p = guard->partition;

    partition_lock(p);
    return may_compact(p) && !guard->cleaner->stopping ? p->replica.high_watermark : -1;
}

static void unlock(struct log_guard *calls)
{
    partition_unlock(partition_of(calls));
}

static void claim(struct log_guard *calls)
{
    loop_lock_excused(&partition_of(calls)->disk_mutex);
}

static void unclaim(struct log_guard *calls)
{
    pthread_mutex_unlock(&partition_of(calls)->disk_mutex);
}

static void on_broken(struct log_guard *calls, const struct error *err)
{
    struct error why = *err;

    why.code = ERR_KAFKA_STORAGE_ERROR; /* Even if it only lacked room. */
    store_check_error(partition_of(calls)->store, &why);
}

/* Holding the mutex. A round does not tell where it failed, so the whole log is suspect. */
static void ask_for_scrub(struct partition *p)
{
    if (p->scrub_owed)
        p->scrub_owed = !scrubber_suspect(p->store->scrubber, p, 0, p->replica.end_offset);
}

static void report(struct partition *p, enum compaction_result result,
                   const struct compaction *round, const struct error *err)
{
    if (result == COMPACTION_DONE) {
        LOG_INFO(PARTITION_FORMAT ": compacted %" PRId64 " bytes to %" PRId64, PARTITION_ARGS(p),
                 round->bytes_before, round->bytes_after);
        store_write_marks_soon(p->store);
    } else if (result == COMPACTION_FAILED &&
               (err->code == ERR_REPLICA_NOT_AVAILABLE || err->code == ERR_DISK_FULL)) {
        LOG_WARN(PARTITION_FORMAT ": cannot compact, and will try again: %s", PARTITION_ARGS(p),
                 err->message);
    } else if (result == COMPACTION_FAILED) {
        LOG_ERROR(PARTITION_FORMAT
                  ": not compacting it again until it is mended or the broker restarts: %s",
                  PARTITION_ARGS(p), err->message);
        partition_lock(p);
        p->uncleanable = p->scrub_owed = true;
        ask_for_scrub(p);
        partition_unlock(p);
    }
}

/* Returns whether it got anywhere. */
static bool compact(struct cleaner *cleaner, struct partition *p)
{
    struct guard guard = {{lock, unlock, claim, unclaim, on_broken}, cleaner, p};
    struct compaction round = {
        .wall_ms = clock_wall_ms(),
        .key_map_bytes = (size_t)cleaner->replicas->node->config->cleaner_dedupe_buffer_bytes};
    struct error err;

    /* A log that is often compacted could miss every one of the janitor's passes. */
    janitor_check(cleaner->janitor, p);
    partition_lock(p);
    struct log *log = p->log;
    p->compacting = true;
    partition_unlock(p);

    enum compaction_result result = log_compact(log, &guard.calls, &round, &err);

    partition_lock(p);
    p->compacting = false;
    janitor_unlink_later(cleaner->janitor, round.deleted, p->config.file_delete_delay_ms);
    partition_unlock(p);
    report(p, result, &round, &err);
    return result == COMPACTION_DONE;
}

static double assess(struct partition *p, int64_t wall_ms)
{
    struct error err = {.code = ERR_NONE};
    double need = 0;

    partition_lock(p);
    ask_for_scrub(p);
    if (may_compact(p) && !p->uncleanable && cleanup_allows(&p->config, CLEANUP_COMPACT) &&
        log_roll_overdue(p->log, wall_ms, &err)) {
        if (log_has_unflushed_segments(p->log))
            partition_flush_soon(&p->background_flush);
        need = log_compaction_need(p->log, p->replica.high_watermark, wall_ms);
    }
    partition_unlock(p);
    store_check_error(p->store, &err);
    return need;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return (a->need < b->need) - (a->need > b->need);
}

/* Each log that is due gets one round, so that a busy one cannot starve the rest. */
static void on_backoff(struct timer *timer)
{
    struct cleaner *cleaner = CONTAINER_OF(timer, struct cleaner, backoff);
    partition_list partitions = replicas_list(cleaner->replicas);
    VEC(struct candidate) due = {0};
    int64_t wall_ms = clock_wall_ms();
    bool worked = false;

    EACH(partition, partitions) {
        double need = assess(*partition, wall_ms);
        if (need > 0)
            VEC_PUSH(due, (struct candidate){*partition, need});
    }
    if (due.count > 0)
        qsort(due.items, due.count, sizeof *due.items, compare_candidates);
    EACH(candidate, due)
        worked |= !cleaner->stopping && compact(cleaner, candidate->partition);
    VEC_FREE(due);
    partition_list_free(&partitions);
    timer_start(timer, worked ? 1 : MAX(cleaner->replicas->node->config->cleaner_backoff_ms, 1));
}

static void start(struct task *task)
{
    struct cleaner *cleaner = CONTAINER_OF(task, struct cleaner, start);

    timer_init(&cleaner->backoff, cleaner->loop, on_backoff);
    timer_start(&cleaner->backoff, cleaner->replicas->node->config->cleaner_backoff_ms);
}

struct cleaner *cleaner_start(struct replicas *replicas, struct janitor *janitor)
{
    struct cleaner *cleaner = xmalloc(sizeof *cleaner);

    *cleaner = (struct cleaner){.replicas = replicas,
                                .janitor = janitor,
                                .loop = loop_new("cleaner", LOOP_BLOCKING),
                                .start.run = start};
    loop_post(cleaner->loop, &cleaner->start);
    return cleaner;
}

static void stop(void *argument)
{
    struct cleaner *cleaner = argument;

    timer_stop(&cleaner->backoff);
}

void cleaner_stop(struct cleaner *cleaner)
{
    cleaner->stopping = true;
    loop_call(cleaner->loop, stop, cleaner);
    loop_free(cleaner->loop);
    free(cleaner);
}

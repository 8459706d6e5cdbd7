/* replay.c - Works out a log's producer state and aborts from its snapshots and its batches. */
#include "broker/log/disk.h"
#include "broker/log/log_state.h"
#include "common/base/clock.h"
#include "common/base/logging.h"

bool log_replay(struct log *log, int64_t from_offset, int64_t to_offset,
                void (*visit)(void *context, const struct batch *batch), void *context,
                struct error *err)
{
    struct reading reading = reading_blocking(err);
    struct segment *segment;
    struct scan scan;

    while (from_offset < to_offset && (segment = log_segment_after(log, from_offset)) != NULL) {
        enum scan_step step = SCAN_BATCH;

        if (segment_seek(segment, from_offset, &reading, &scan) != READ_DONE)
            return false;
        for (; step == SCAN_BATCH; step = scan_next(&scan)) {
            if (batch_end_offset(&scan.batch) > to_offset)
                return true;
            if ((scan.batch.attributes & BATCH_CONTROL) && scan_load(&scan) != SCAN_BATCH)
                return false;
            visit(context, &scan.batch);
            if (batch_end_offset(&scan.batch) == to_offset)
                return true; /* The next header may be the damage that is being cut off. */
        }
        if (step != SCAN_END)
            return segment_scan_result(&scan, step) == READ_DONE;
        from_offset = segment->end_offset;
    }
    return true;
}

static bool remove_snapshot(struct log *log, size_t number, struct error *err)
{
    int64_t *offsets = log->snapshot_offsets.items;

    if (!snapshot_remove(log->path, offsets[number], err))
        return false;
    log->snapshot_offsets.count--;
    memmove(offsets + number, offsets + number + 1,
            (log->snapshot_offsets.count - number) * sizeof *offsets);
    return true;
}

struct producer_replay {
    struct producers *producers;
    int64_t wall_ms;
    abort_list *aborts;
};

static void replay_producer(void *context, const struct batch *batch)
{
    struct producer_replay *replay = context;

    /* When it was appended is not stored. Taking it to be now only delays the expiry. */
    producers_note(replay->producers, batch, replay->wall_ms, replay->aborts);
}

bool log_replay_producers_from(struct log *log, int64_t from_offset, int64_t to_offset,
                               struct producers *producers, struct error *err)
{
    struct producer_replay replay = {producers, clock_wall_ms(), NULL};

    return log_replay(log, from_offset, to_offset, replay_producer, &replay, err);
}

bool log_replay_producers(struct log *log, int64_t offset, struct producers *out, struct error *err)
{
    int64_t from_offset = 0;
    bool sound = false;

    for (size_t i = log->snapshot_offsets.count; i-- > 0;) {
        int64_t candidate = log->snapshot_offsets.items[i];

        if (candidate > offset)
            continue;
        if (!snapshot_load(log->path, candidate, out, &sound, err))
            return false;
        if (sound) {
            from_offset = candidate;
            break;
        }
        LOG_WARN("%s or its " SNAPSHOT_RECENT_SUFFIX
                 " is damaged; rebuilding the producer state from the log",
                 path_at_offset(log->path, candidate, SNAPSHOT_SUFFIX).text);
        if (!remove_snapshot(log, i, err))
            return false;
    }
    return log_replay_producers_from(log, from_offset, offset, out, err);
}

static bool move_cursor(struct log *log, struct replay_cursor *cursor, int64_t to_offset,
                        struct error *err)
{
    EACH(offset, log->snapshot_offsets) {
        if (*offset >= cursor->offset && *offset <= to_offset) {
            producers_clear(&cursor->producers);
            return log_replay_producers(log, to_offset, &cursor->producers, err);
        }
    }
    return log_replay_producers_from(log, cursor->offset, to_offset, &cursor->producers, err);
}

bool log_replay_aborts(struct log *log, struct segment *segment, struct replay_cursor *cursor,
                       struct error *err)
{
    abort_list aborts = {0};
    struct producer_replay replay = {&cursor->producers, clock_wall_ms(), &aborts};
    bool ok = true;

    if (segment->has_markers) {
        ok = move_cursor(log, cursor, segment->base_offset, err) &&
             log_replay(log, segment->base_offset, segment->end_offset, replay_producer, &replay,
                        err);
        cursor->offset = segment->end_offset;
    }
    aborts_replace(&segment->aborts, aborts);
    return ok;
}

bool log_drop_snapshots_after(struct log *log, int64_t offset, struct error *err)
{
    size_t before = log->snapshot_offsets.count;

    for (size_t i = log->unwritten_snapshots.count;
         i-- > 0 && log->unwritten_snapshots.items[i].offset > offset;) {
        /* A flush that failed may have got as far as writing it. */
        if (!snapshot_remove(log->path, log->unwritten_snapshots.items[i].offset, err))
            return false;
        snapshot_free(&log->unwritten_snapshots.items[i]);
        log->unwritten_snapshots.count--;
    }
    for (size_t i = before; i-- > 0 && log->snapshot_offsets.items[i] > offset;) {
        if (!remove_snapshot(log, i, err))
            return false;
    }
    return log->snapshot_offsets.count == before || disk_sync(log->path, err);
}

offset_list log_take_stale_snapshots(struct log *log)
{
    int64_t newest = log_newest_snapshot(log);
    offset_list stale = {0};
    size_t kept = 0;

    EACH(offset, log->snapshot_offsets) {
        if (*offset == newest ||
            log->segments.items[log_segment_at(log, *offset)]->base_offset == *offset)
            log->snapshot_offsets.items[kept++] = *offset;
        else
            VEC_PUSH(stale, *offset);
    }
    log->snapshot_offsets.count = kept;
    return stale;
}

offset_list log_take_snapshots_until(struct log *log, int64_t offset)
{
    offset_list taken = {0};
    size_t kept = 0;

    EACH(each, log->snapshot_offsets) {
        if (*each > offset)
            log->snapshot_offsets.items[kept++] = *each;
        else
            VEC_PUSH(taken, *each);
    }
    log->snapshot_offsets.count = kept;
    return taken;
}

bool log_prune_snapshots(struct log *log, struct error *err)
{
    offset_list stale = log_take_stale_snapshots(log);
    bool ok = true;

    EACH(offset, stale)
        ok = ok && snapshot_remove(log->path, *offset, err);
    VEC_FREE(stale);
    return ok;
}

/* truncate.c - Drops the end of a log, or all of it.
 *
 * Snapshots go first and segments from the newest back, so a crash at any step leaves a prefix of
 * the log that recovery can trust.
 */
#include "broker/log/disk.h"
#include "broker/log/log_state.h"
#include "broker/log/segment_repair.h"

#include <stdio.h>

/* The first batch to go, or the end of the last segment to stay. */
struct cut {
    size_t segment;
    int64_t position;
    int64_t offset;
};

/* Bytes that cannot be read are this log's trouble, and not its directory's. */
static bool fail_reading(struct error *err)
{
    if (err->code == ERR_KAFKA_STORAGE_ERROR)
        err->code = ERR_CORRUPT_MESSAGE;
    return false;
}

static bool find_cut(struct log *log, int64_t offset, struct cut *out, struct error *err)
{
    struct reading reading = reading_blocking(err);
    size_t number = log_segment_at(log, offset);
    struct segment *segment = log->segments.items[number];
    struct scan scan;

    *out = (struct cut){number, segment->size, segment->end_offset};
    if (offset < segment->end_offset && segment->damaged && offset == segment->damage.offset) {
        *out = (struct cut){number, segment->damage.position, offset};
        return true;
    }
    if (offset < segment->end_offset) {
        if (segment_seek(segment, offset, &reading, &scan) != READ_DONE)
            return fail_reading(err);
        *out = (struct cut){number, scan.position, scan.batch.base_offset};
    }
    /* The cut reads the segment's new tail, when it is too late to turn back. */
    return out->position == 0 ||
           segment_seek(segment, out->offset - 1, &reading, &scan) == READ_DONE ||
           fail_reading(err);
}

static bool recall_producers(struct log *log, int64_t offset, struct producers *out,
                             struct error *err)
{
    /* The flush puts the snapshots of recent rolls where the replay looks for them. */
    return log_flush(log, LOG_FLUSH_ROLLED, err) &&
           (log_replay_producers(log, offset, out, err) || fail_reading(err));
}

/* Its producer may have been forgotten since. */
static bool cuts_an_abort(const struct log *log, struct cut cut)
{
    for (size_t i = cut.segment; i < log->segments.count; i++) {
        const struct aborts *aborts = &log->segments.items[i]->aborts;

        if (aborts_find(aborts, cut.offset) < aborts->list.count)
            return true;
    }
    return false;
}

static bool cut_files(struct log *log, struct cut cut, struct error *err)
{
    struct segment *segment = log->segments.items[cut.segment];
    bool drops_segments = cut.segment + 1 < log->segments.count;

    log->cuts++;
    tail_clear(&log->tail);
    log->flushed_segments = MIN(log->flushed_segments, cut.segment);
    if (!log_drop_snapshots_after(log, cut.offset, err))
        return false;
    while (cut.segment + 1 < log->segments.count) {
        if (!segment_delete(log->segments.items[--log->segments.count], err))
            return false;
    }
    if (drops_segments && !disk_sync(log->path, err))
        return false;
    if (!segment_cut(segment, cut.position, cut.offset, log->config.index_interval_bytes, err))
        return false;
    segment->damaged &= segment->damage.position < cut.position;
    log->flushed_offset = MIN(log->flushed_offset, segment->end_offset);
    log->start_offset = MIN(log->start_offset, segment->end_offset);
    epochs_truncate(&log->epochs, segment->end_offset);
    /* If a gap lay before the cut, the log now ends below it. */
    return log_drop_snapshots_after(log, segment->end_offset, err);
}

/* Once files have changed, even a lack of descriptors does not leave the log as it was. */
static bool fail_midway(const struct log *log, struct error *err)
{
    error_prefix(err, "truncating %s", log->path);
    err->code = ERR_KAFKA_STORAGE_ERROR;
    return false;
}

/* The marks came down before the cut, but a gap may have left the log's end lower still. A flush
 * that finds no room leaves only what a later one, or recovery, makes up for. */
static bool make_durable(struct log *log, struct error *err)
{
    log_mark_start(log);
    return marks_lower(log->marks, &log->identity, log_end_offset(log), err) &&
           (log_flush(log, LOG_FLUSH_ALL, err) || err->code == ERR_DISK_FULL);
}

bool log_truncate(struct log *log, int64_t offset, struct error *err)
{
    struct producers producers = {0};
    struct cut cut;

    if (offset >= log_end_offset(log)) {
        /* Only an epoch without records can go, and loading would drop that by itself. */
        epochs_truncate(&log->epochs, log_end_offset(log));
        return true;
    }
    if (offset < log->start_offset)
        return log_restart_at(log, offset, err);
    if (!find_cut(log, offset, &cut, err))
        return false;

    bool replays = producers_reach(&log->producers, cut.offset) || cuts_an_abort(log, cut);
    if ((replays && !recall_producers(log, cut.offset, &producers, err)) ||
        !marks_lower(log->marks, &log->identity, cut.offset, err)) {
        producers_clear(&producers);
        return false;
    }
    if (replays) {
        producers_clear(&log->producers);
        log->producers = producers;
    }
    return (cut_files(log, cut, err) && make_durable(log, err)) || fail_midway(log, err);
}

/* A rename, so that at no moment does the log have two ends, or none. */
static bool move_empty_segment(struct log *log, int64_t offset, struct error *err)
{
    struct segment *old = log_active(log);
    const char *old_path = cached_file_path(old->file);

    if (old->base_offset == offset)
        return true;
    if (rename(old_path, path_at_offset(log->path, offset, SEGMENT_LOG_SUFFIX).text) != 0)
        return disk_fail(err, "rename", old_path);
    log->names_unsynced = true;

    struct segment *segment = segment_create(log->path, offset, err);
    if (segment == NULL)
        return false;
    log->segments.items[0] = segment;
    return segment_delete(old, err);
}

bool log_write_straddler(struct log *log, int64_t base_offset, struct slice batch,
                         struct error *err)
{
    /* Once the segment is renamed, only the mark says where the log starts. */
    marks_set(log->marks, MARK_START, &log->identity, log->start_offset);
    if (!marks_write(log->marks, err))
        return false;
    return (move_empty_segment(log, base_offset, err) &&
            segment_write(log_active(log), batch, err)) ||
           fail_midway(log, err);
}

bool log_restart_at(struct log *log, int64_t offset, struct error *err)
{
    struct cut everything = {.offset = log->segments.items[0]->base_offset};

    if (offset < 0)
        return fail(err, ERR_OFFSET_OUT_OF_RANGE, "a log cannot start at a negative offset");
    if (!marks_lower(log->marks, &log->identity, offset, err))
        return false;
    producers_clear(&log->producers);
    epochs_truncate(&log->epochs, 0);
    if (!log_drop_snapshots_after(log, -1, err) || !cut_files(log, everything, err) ||
        !move_empty_segment(log, offset, err))
        return fail_midway(log, err);
    log->start_offset = offset;
    log->flushed_offset = offset;
    log->active_since_ms = 0;
    return make_durable(log, err) || fail_midway(log, err);
}

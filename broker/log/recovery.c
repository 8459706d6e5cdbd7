/* recovery.c - Turns a surveyed log into a usable one. */
#include "broker/log/recovery.h"

#include "broker/log/disk.h"
#include "broker/log/segment_repair.h"
#include "common/base/logging.h"

#include <inttypes.h>
#include <stdio.h>

#define SET_ASIDE_SUFFIX ".log.orphaned"

static bool finish_swap(const struct log *log, const struct swap *swap, struct error *err)
{
    LOG_INFO("finishing the compaction of %s from offset %" PRId64, log->path, swap->base_offset);
    EACH(segment, log->segments) {
        if (swap_replaces(swap, (*segment)->base_offset) &&
            !disk_remove(cached_file_path((*segment)->file), err))
            return false;
    }
    return swap_finish(swap, log->path, err);
}

static bool settle_swaps(struct survey *survey, enum last_stop stop, struct error *err)
{
    EACH(swap, survey->swaps) {
        if (!(swap->committed ? finish_swap(survey->log, swap, err)
                              : swap_discard(swap, survey->log->path, err)))
            return false;
    }
    return survey->swaps.count == 0 || survey_again(survey, stop, err);
}

static bool remove_litter(const struct survey *survey, struct error *err)
{
    EACH(name, survey->litter) {
        struct path path = path_join(survey->log->path, *name);

        if (!disk_remove(path.text, err))
            return false;
        if (!name_ends_with(*name, DELETED_SUFFIX))
            LOG_INFO("removed the leftover %s", path.text);
    }
    return true;
}

static bool ensure_segment(struct log *log, struct error *err)
{
    if (log->segments.count > 0)
        return true;

    struct segment *segment = segment_create(log->path, 0, err);
    if (segment == NULL)
        return false;
    LOG_WARN("%s had no segment; it starts empty", log->path);
    VEC_PUSH(log->segments, segment);
    log->names_unsynced = true;
    return true;
}

/* Drops the segments after number `last`. Records that had been flushed are probably sound, and may
 * be the only copy, so their files are kept for the operator. */
static bool drop_segments_after(struct log *log, size_t last, struct error *err)
{
    while (last + 1 < log->segments.count) {
        struct segment *segment = log_active(log);
        const char *path = cached_file_path(segment->file);

        if (segment->base_offset < log->flushed_offset) {
            struct path aside = path_at_offset(log->path, segment->base_offset, SET_ASIDE_SUFFIX);
            if (rename(path, aside.text) != 0)
                return disk_fail(err, "rename", path);
            LOG_WARN("%s follows the damage, and is no longer part of the log", aside.text);
        }
        log->segments.count--;
        if (!segment_delete(segment, err))
            return false;
    }
    return disk_sync(log->path, err);
}

/* Ends the log where the rebuilt segment number `last` now ends. */
static bool cut_log(struct log *log, size_t last, const char *why, struct loss *loss,
                    struct error *err)
{
    struct segment *segment = log->segments.items[last];

    if (!loss_note(loss, err, "%s was cut at offset %" PRId64 ": %s", log->path,
                   segment->end_offset, why))
        return false;
    LOG_WARN("cutting %s at byte %" PRId64 ", offset %" PRId64 ": %s",
             cached_file_path(segment->file), segment->size, segment->end_offset, why);
    return log_drop_snapshots_after(log, segment->end_offset, err) &&
           drop_segments_after(log, last, err) &&
           cached_file_cut(segment->file, segment->size, err) &&
           cached_file_sync(segment->file, err);
}

/* Where no flush is to come they are written now, and before the indexes, whose absence is what
 * would bring the next start back here. */
static bool rebuild_aborts(struct log *log, struct segment *segment, bool flushed,
                           struct replay_cursor *cursor, struct error *err)
{
    if (!log_replay_aborts(log, segment, cursor, err))
        return false;
    return !flushed || !segment->aborts.unwritten || segment == log_active(log) ||
           (segment_write_aborts(segment, err) && disk_sync(log->path, err));
}

static bool rebuild_segment(struct log *log, size_t number, bool flushed,
                            const struct recovery *recovery, struct replay_cursor *cursor,
                            struct error *err)
{
    struct segment *segment = log->segments.items[number];
    bool active = segment == log_active(log);
    int64_t next_offset = active ? INT64_MAX : log->segments.items[number + 1]->base_offset;
    struct error damage;

    if (!segment_rebuild(segment, next_offset, log->config.index_interval_bytes, &damage, err))
        return false;
    /* A power cut can take whole batches from one file and spare the next. Compaction leaves gaps
     * too, but had this segment been synced with one, there would be a snapshot after it. */
    if (damage.code == ERR_NONE && !active && !flushed && recovery->stop == STOP_UNKNOWN &&
        segment->end_offset < next_offset && log_newest_snapshot(log) < next_offset)
        error_set(&damage, ERR_CORRUPT_MESSAGE, "the records up to offset %" PRId64 " are missing",
                  next_offset);

    if (damage.code != ERR_NONE && !cut_log(log, number, damage.message, recovery->loss, err))
        return false;
    if (damage.code == ERR_NONE && flushed && segment->unindexed)
        LOG_INFO("filled the empty index of %s", cached_file_path(segment->file));
    else if (damage.code == ERR_NONE && flushed)
        LOG_WARN("rebuilt the missing or damaged indexes of %s", cached_file_path(segment->file));
    if (!rebuild_aborts(log, segment, flushed, cursor, err))
        return false;
    log->names_unsynced = true;
    /* The active segment's entries can wait in memory until there is room. */
    if (!segment_seal(segment, err))
        return segment == log_active(log) && err->code == ERR_DISK_FULL;
    return !flushed || segment_sync(segment, err);
}

/* Sets `*trusted` to the number of segments at the log's start that were not in doubt. */
static bool recover_segments(struct log *log, const struct recovery *recovery, size_t *trusted,
                             struct error *err)
{
    struct replay_cursor cursor = {0};
    bool ok = true;

    *trusted = log->segments.count;
    log->flushed_offset = INT64_MAX;
    if (recovery->stop != STOP_CLEAN) {
        /* The checkpoint may be from before a truncation, or from a deleted topic of this name.
         * Snapshots cannot be, so it counts only as far as they go. */
        log->flushed_offset = MIN(recovery->recovery_point, log_newest_snapshot(log));
        log->creation_unsynced = true;
        *trusted = log_segment_at(log, log->flushed_offset);
    }
    for (size_t i = 0; ok && i < log->segments.count; i++) {
        const struct segment *segment = log->segments.items[i];
        bool overlaps = segment != log_active(log) &&
                        segment->end_offset > log->segments.items[i + 1]->base_offset;

        if (i >= *trusted || segment->index_damaged || segment->aborts.damaged || overlaps)
            ok = rebuild_segment(log, i, i < *trusted, recovery, &cursor, err);
    }
    producers_clear(&cursor.producers);
    if (!ok)
        return false;
    *trusted = MIN(*trusted, log->segments.count);
    log->flushed_segments = MIN(*trusted, log->segments.count - 1);
    log->flushed_offset = MAX(log->flushed_offset, log->segments.items[0]->base_offset);
    log->flushed_offset = MIN(log->flushed_offset, log_end_offset(log));
    return true;
}

/* Whether the epochs agree with the last batch of each trusted segment. */
static bool epochs_match(const struct log *log, size_t trusted)
{
    for (size_t i = 0; i < trusted; i++) {
        const struct segment *segment = log->segments.items[i];

        if (segment->last_epoch >= 0 && segment->end_offset > log->start_offset &&
            epochs_at(&log->epochs, segment->end_offset - 1) != segment->last_epoch)
            return false;
    }
    return true;
}

static void replay_epoch(void *context, const struct batch *batch)
{
    epochs_assign(context, batch->leader_epoch, batch->base_offset);
}

static bool recover_epochs(struct log *log, size_t trusted, struct error *err)
{
    struct epochs *epochs = &log->epochs;
    size_t vouched = log_segment_at(log, log_newest_snapshot(log));
    enum checkpoint_state state;

    if (!epochs_read(epochs, log->path, &state, err))
        return false;
    /* The file is written before a snapshot is. Below one, compaction may have taken an epoch's
     * first batches, and a replay would move its start. */
    if (state == CHECKPOINT_SOUND && vouched > trusted && epochs_match(log, vouched))
        trusted = vouched;

    int64_t from_offset = trusted < log->segments.count ? log->segments.items[trusted]->base_offset
                                                        : log_end_offset(log);
    if (state == CHECKPOINT_GARBLED || !epochs_match(log, trusted)) {
        LOG_WARN("%s/" EPOCHS_FILE " is missing or damaged; rebuilding it from the log", log->path);
        from_offset = 0;
    }

    struct epochs stored = {.unwritten_offset = epochs->unwritten_offset};
    EACH(start, epochs->starts)
        VEC_PUSH(stored.starts, *start);
    epochs_truncate(epochs, from_offset);
    bool ok = log_replay(log, from_offset, log_end_offset(log), replay_epoch, epochs, err);
    log_fold_epochs(log);
    if (epochs_equal(epochs, &stored))
        epochs->unwritten_offset = stored.unwritten_offset;
    VEC_FREE(stored.starts);
    return ok;
}

static bool recover_producers(struct log *log, struct error *err)
{
    int64_t active_offset = log_active(log)->base_offset;

    if (!log_drop_snapshots_after(log, log_end_offset(log), err))
        return false;
    if (log->segments.count == 1 || log_newest_snapshot(log) >= active_offset)
        return log_replay_producers(log, log_end_offset(log), &log->producers, err) &&
               log_prune_snapshots(log, err);

    /* The last roll's snapshot was never written. Without it, every later recovery and truncation
     * would have to start from this far back. */
    if (!log_replay_producers(log, active_offset, &log->producers, err))
        return false;
    VEC_PUSH(log->unwritten_snapshots, snapshot_take(&log->producers, active_offset));
    return log_replay_producers_from(log, active_offset, log_end_offset(log), &log->producers, err);
}

bool recover_log(struct survey *survey, const struct recovery *recovery, struct error *err)
{
    struct log *log = survey->log;
    size_t trusted;

    if (!settle_swaps(survey, recovery->stop, err) || !remove_litter(survey, err) ||
        !ensure_segment(log, err) || !recover_segments(log, recovery, &trusted, err))
        return false;

    int64_t start_offset =
        MAX(marks_get(log->marks, MARK_START, &log->identity), log->segments.items[0]->base_offset);
    /* What lay before the start is not missed. */
    if (MAX(log_end_offset(log), start_offset) < recovery->high_watermark) {
        LOG_WARN("%s ends at offset %" PRId64 ", short of its high watermark %" PRId64, log->path,
                 log_end_offset(log), recovery->high_watermark);
        if (!loss_note(recovery->loss, err, "%s is shorter than its checkpointed high watermark",
                       log->path))
            return false;
    }

    log->start_offset = MIN(start_offset, log_end_offset(log));
    if (!recover_epochs(log, trusted, err) || !recover_producers(log, err))
        return false;
    if (start_offset <= log_end_offset(log))
        return marks_lower(log->marks, &log->identity, log_end_offset(log), err);
    LOG_WARN("%s ends before its checkpointed start; it starts empty at offset %" PRId64, log->path,
             start_offset);
    return log_restart_at(log, start_offset, err);
}

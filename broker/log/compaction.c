/* compaction.c - One round of compaction: map the new keys, then rewrite the segments in groups.
 *
 * Rolled segments change only when the log is cut, so they are read without a lock. Whatever was
 * read counts only if the log turns out not to have been cut meanwhile.
 */
#include "broker/log/compaction_plan.h"
#include "broker/log/key_map.h"
#include "broker/log/removal.h"
#include "broker/log/swap.h"
#include "common/base/clock.h"
#include "common/record/filter.h"

#include <inttypes.h>

enum {
    SYNC_BYTES = 32 << 20,   /* So that no one sync is long, and a stop need not wait for it. */
    CHUNK_BYTES = 256 << 10, /* Read and written at a time, between looks at the guard. */
};

struct cleaning {
    struct log *log; /* Only under the guard. */
    struct log_guard *guard;
    struct compaction *round;
    struct compaction_plan plan;
    struct error *err;
    bool abandoned;

    struct key_map *keys;
    bool keys_full;
    int64_t mapped_offset;   /* The map has every key from the dirty offset up to here. */
    int64_t last_end_offset; /* Of the last batch that is rewritten. */
    int64_t last_horizon_ms; /* By then, every tombstone and lone marker that was kept may go. */
    int64_t dropped_marker_offset; /* The last in the group at hand, or -1. */
    int64_t source_written_at_ms;  /* Of the segment at hand. */

    struct buffer input;
    struct buffer output;
    struct draft draft;
    bool disk_failed; /* A write did, which unlike a bad batch is more than this log's trouble. */
    bool tombstones_expired; /* In the batch at hand. */
    bool kept_tombstone;
};

typedef bool batch_visitor(struct cleaning *c, const struct batch *batch);

static void leave(struct cleaning *c)
{
    c->guard->unlock(c->guard);
}

/* Takes the mutex, unless the round is over. */
static bool enter(struct cleaning *c)
{
    c->abandoned |= c->guard->lock(c->guard) < 0 || c->log->cuts != c->plan.cuts ||
                    !cleanup_allows(&c->log->config, CLEANUP_COMPACT);
    if (c->abandoned)
        leave(c);
    return !c->abandoned;
}

static bool goes_on(struct cleaning *c)
{
    if (!enter(c))
        return false;
    leave(c);
    return true;
}

/* Reading ------------------------------------------------------------------------------------- */

static bool fail_at(const struct cleaning *c, const struct source *source, int64_t position)
{
    error_prefix(c->err, "%s, at byte %" PRId64, cached_file_path(source->file), position);
    return false;
}

static bool read_chunk(struct cleaning *c, const struct source *source, int64_t position,
                       size_t len)
{
    struct reading reading = reading_blocking(c->err);

    c->input.len = 0;
    return goes_on(c) && reading_get(&reading, source->file, buffer_extend(&c->input, len), len,
                                     position) == READ_DONE;
}

/* Fills the input from `position` on, with at least one whole batch. */
static bool read_batches(struct cleaning *c, const struct source *source, int64_t position)
{
    size_t left = (size_t)(source->size - position);
    struct batch first;

    if (!read_chunk(c, source, position, MIN(left, CHUNK_BYTES)))
        return false;
    if (!batch_read_header(buffer_slice(&c->input), &first, c->err))
        return fail_at(c, source, position);
    if (first.size > left) {
        error_set(c->err, ERR_CORRUPT_MESSAGE, "a batch reaches past the end of the file");
        return fail_at(c, source, position);
    }
    return first.size <= c->input.len || read_chunk(c, source, position, first.size);
}

/* The checksum leaves out the base offset. */
static bool check_place(const struct source *source, const struct batch *batch, int64_t from_offset,
                        struct error *err)
{
    return (batch->base_offset >= from_offset && batch_end_offset(batch) <= source->end_offset) ||
           fail(err, ERR_CORRUPT_MESSAGE, "a batch at offset %" PRId64 " is out of order",
                batch->base_offset);
}

static bool visit_batches(struct cleaning *c, const struct source *source, batch_visitor *visit)
{
    int64_t offset = source->base_offset;

    for (int64_t position = 0; position < source->size;) {
        if (!read_batches(c, source, position))
            return false;
        for (struct slice rest = buffer_slice(&c->input); !batch_is_incomplete(rest);) {
            struct batch batch;

            if (!batch_read_header(rest, &batch, c->err) || !batch_check_crc(&batch, c->err) ||
                !check_place(source, &batch, offset, c->err) || !visit(c, &batch))
                return fail_at(c, source, position);
            rest = (struct slice){rest.data + batch.size, rest.len - batch.size};
            position += (int64_t)batch.size;
            offset = batch_end_offset(&batch);
        }
    }
    return true;
}

static bool read_source(struct cleaning *c, const struct source *source, batch_visitor *visit)
{
    if (!enter(c))
        return false;
    bool pinned = cached_file_pin(source->file, c->err) >= 0;
    leave(c);
    if (!pinned)
        return false;

    bool ok = visit_batches(c, source, visit);
    cached_file_unpin(source->file);
    return ok;
}

/* Mapping ------------------------------------------------------------------------------------- */

static bool map_record(void *context, const struct record *record)
{
    struct cleaning *c = context;

    if (record->offset < c->plan.dirty_offset || record->key.data == NULL ||
        key_map_put(c->keys, record->key, record->offset))
        return true;
    c->keys_full = true;
    c->mapped_offset = record->offset;
    return false;
}

static bool map_batch(struct cleaning *c, const struct batch *batch)
{
    return c->keys_full || (batch->attributes & BATCH_CONTROL) ||
           batch_end_offset(batch) <= c->plan.dirty_offset ||
           outcomes_find_abort(&c->plan.outcomes, batch) != NULL ||
           batch_each_record(batch, map_record, c, c->err);
}

/* Leaves in the plan only the segments that the map has a bearing on. */
static bool map_keys(struct cleaning *c)
{
    size_t count = 0;

    c->mapped_offset = c->plan.limit_offset;
    while (count < c->plan.sources.count && !c->keys_full) {
        const struct source *source = &c->plan.sources.items[count++];

        if (source->end_offset > c->plan.dirty_offset && !read_source(c, source, map_batch))
            return false;
        if (source->size > 0)
            c->last_end_offset = source->end_offset;
    }
    c->plan.sources.count = count;
    return true;
}

/* Rewriting ----------------------------------------------------------------------------------- */

static bool keeps_record(void *context, const struct record *record)
{
    struct cleaning *c = context;
    bool tombstone = record->value.data == NULL;

    if (record->offset >= c->mapped_offset)
        return true;
    if (record->key.data == NULL || (tombstone && c->tombstones_expired) ||
        key_map_get(c->keys, record->key) > record->offset)
        return false;
    c->kept_tombstone |= tombstone;
    return true;
}

/* A message cannot stay as a bare header, so it is the round's last record that does. A wrapper
 * within which a log once started afresh has records from before the first segment. */
static bool keeps_legacy_record(void *context, const struct record *record)
{
    struct cleaning *c = context;

    return record->offset + 1 == c->last_end_offset ||
           (record->offset >= c->plan.sources.items[0].base_offset && keeps_record(c, record));
}

static bool keeps_nothing(void *context, const struct record *record)
{
    (void)context;
    (void)record;
    return false;
}

/* One with nothing left of its transaction goes as a tombstone does. */
static bool keeps_lone_marker(void *context, const struct record *record)
{
    struct cleaning *c = context;

    if (c->tombstones_expired)
        c->dropped_marker_offset = record->offset;
    c->kept_tombstone = !c->tombstones_expired;
    return c->kept_tombstone;
}

static bool wrote(struct cleaning *c, bool ok)
{
    c->disk_failed |= !ok && c->err->code == ERR_KAFKA_STORAGE_ERROR;
    return ok;
}

static bool write_output(struct cleaning *c)
{
    struct segment *segment = c->draft.segment;
    struct slice rest = buffer_slice(&c->output);

    if (segment->size + (int64_t)rest.len > INT32_MAX)
        return fail(c->err, ERR_RECORD_LIST_TOO_LARGE, "the segment would grow past 2 GiB");
    if (!wrote(c, segment_write(segment, rest, c->err)))
        return false;
    while (rest.len > 0) {
        struct batch batch;

        if (!batch_read_header(rest, &batch, c->err))
            return false;
        if (batch.base_offset < segment->end_offset)
            return fail(c->err, ERR_CORRUPT_MESSAGE,
                        "a compressed message holds offset %" PRId64 ", which is out of order",
                        batch.base_offset);
        segment_note(segment, &batch, c->plan.config.index_interval_bytes);
        rest = (struct slice){rest.data + batch.size, rest.len - batch.size};
    }
    bool sync_due = segment->size % SYNC_BYTES < (int64_t)c->output.len;
    c->output.len = 0;
    return !sync_due || segment->size < SYNC_BYTES || wrote(c, draft_sync(&c->draft, c->err));
}

static bool filter_batch(struct cleaning *c, const struct batch *batch,
                         bool (*keeps)(void *context, const struct record *record))
{
    int64_t wall_ms = c->round->wall_ms;
    int64_t horizon_ms = batch_delete_horizon_ms(batch);
    struct batch_filter filter = {
        .keeps = keeps,
        .context = c,
        /* Without the last, a reader could be left short of the log's end with nothing to read. */
        .keep_empty = batch_end_offset(batch) == c->last_end_offset ||
                      compaction_plan_ends_producer(&c->plan, batch),
        .delete_horizon_ms = NO_DELETE_HORIZON,
    };

    /* A tombstone's time starts only once what it deletes is gone. */
    if (batch_end_offset(batch) <= c->mapped_offset)
        filter.delete_horizon_ms =
            wall_ms + MIN(c->plan.config.delete_retention_ms, NEVER - wall_ms);
    c->tombstones_expired = horizon_ms != NO_DELETE_HORIZON && wall_ms >= horizon_ms;
    c->kept_tombstone = false;
    if (!batch_filter(batch, &filter, &c->output, c->err))
        return false;
    if (c->kept_tombstone)
        c->last_horizon_ms =
            MAX(c->last_horizon_ms,
                horizon_ms != NO_DELETE_HORIZON ? horizon_ms : filter.delete_horizon_ms);
    return true;
}

static bool clean_legacy(struct cleaning *c, const struct batch *batch)
{
    struct batch_filter filter = {.keeps = keeps_legacy_record, .context = c};

    c->tombstones_expired = batch_end_offset(batch) <= c->plan.dirty_offset &&
                            c->source_written_at_ms <= c->plan.legacy_horizon_ms;
    return batch_filter(batch, &filter, &c->output, c->err);
}

static bool clean_records(struct cleaning *c, const struct batch *batch)
{
    if (batch->legacy)
        return clean_legacy(c, batch);

    bool aborted = outcomes_find_abort(&c->plan.outcomes, batch) != NULL;

    outcomes_pass_records(&c->plan.outcomes, batch);
    return filter_batch(c, batch, aborted ? keeps_nothing : keeps_record);
}

static bool clean_control(struct cleaning *c, const struct batch *batch)
{
    const struct abort *aborted = outcomes_find_abort(&c->plan.outcomes, batch);
    struct marker marker;

    if (batch->record_count == 0)
        return filter_batch(c, batch, keeps_nothing);
    if (marker_read(batch, &marker) && !outcomes_pass_marker(&c->plan.outcomes, batch))
        return filter_batch(c, batch, keeps_lone_marker);
    if (aborted != NULL && aborted->marker_offset == batch->base_offset)
        VEC_PUSH(c->draft.segment->aborts.list, *aborted);
    buffer_append(&c->output, batch->data, batch->size);
    return true;
}

static bool clean_batch(struct cleaning *c, const struct batch *batch)
{
    return (batch->attributes & BATCH_CONTROL ? clean_control(c, batch)
                                              : clean_records(c, batch)) &&
           (c->output.len < CHUNK_BYTES || write_output(c));
}

/* Under the claim. A replay from a snapshot in which a dropped marker's transaction was open would
 * never see it end. The draft's commit makes their removal durable. */
static bool drop_outlived_snapshots(struct cleaning *c)
{
    bool ok = true;

    c->guard->lock(c->guard);
    offset_list outlived = log_take_snapshots_until(c->log, c->dropped_marker_offset);
    leave(c);
    EACH(offset, outlived)
        ok = ok && snapshot_remove(c->plan.dir, *offset, c->err);
    VEC_FREE(outlived);
    return ok;
}

/* Under the claim, which is what keeps `c->log` alive and uncut. Sets `*taken` once the segment is
 * the log's. */
static bool swap_in(struct cleaning *c, size_t count, bool *taken)
{
    struct segment *heir = c->draft.segment;

    if (!wrote(c, draft_add_aborts(&c->draft, c->err) && drop_outlived_snapshots(c)) ||
        !draft_commit(&c->draft, c->err))
        return false;

    c->guard->lock(c->guard); /* It is too late to stop. */
    struct log_removal *removal =
        removal_begin(c->log, log_segment_at(c->log, heir->base_offset), count, heir);
    if (c->log->tail.from_offset < removal->segments.items[count - 1]->end_offset)
        tail_clear(&c->log->tail);
    leave(c);
    *taken = true;

    EACH(segment, removal->segments)
        c->round->bytes_before += (*segment)->size;
    c->round->bytes_after += heir->size;
    bool ok = removal_run(removal, &c->round->deleted, c->err) && draft_install(&c->draft, c->err);
    removal_free(removal);
    return ok;
}

static bool fill_draft(struct cleaning *c, const struct source *sources, size_t count)
{
    c->dropped_marker_offset = -1;
    for (size_t i = 0; i < count; i++) {
        c->source_written_at_ms = sources[i].written_at_ms;
        if (!read_source(c, &sources[i], clean_batch))
            return false;
    }
    return write_output(c) &&
           wrote(c, draft_finish(&c->draft, sources[count - 1].written_at_ms, c->err));
}

static bool clean_group(struct cleaning *c, const struct source *sources, size_t count)
{
    bool taken = false;

    /* Claimed, or the files might land in a directory that is being removed, or in a namesake. */
    c->guard->claim(c->guard);
    bool opened = goes_on(c);
    bool ok = opened && draft_open(&c->draft, c->plan.dir, sources->base_offset, c->err);
    c->guard->unclaim(c->guard);
    if (!opened)
        return false;

    ok = ok && fill_draft(c, sources, count);
    c->guard->claim(c->guard);
    ok = ok && goes_on(c) && swap_in(c, count, &taken);
    if (!ok && (c->draft.committed || c->disk_failed))
        c->guard->broken(c->guard, c->err);
    draft_close(&c->draft);
    c->guard->unclaim(c->guard);
    if (!taken)
        segment_free(c->draft.segment);
    return ok;
}

static bool clean(struct cleaning *c)
{
    if (!map_keys(c))
        return false;
    /* Oldest first, so that wherever it stops, no tombstone has gone before what it deletes. */
    for (size_t first = 0, count; first < c->plan.sources.count; first += count) {
        count = compaction_plan_group(&c->plan, first);
        if (!clean_group(c, &c->plan.sources.items[first], count))
            return false;
    }
    if (!enter(c))
        return false;
    marks_set(c->log->marks, MARK_CLEANED, &c->log->identity,
              MAX(c->mapped_offset, c->plan.dirty_offset));
    if (c->keys_full)
        c->log->compact_at_ms = 0;
    else
        c->log->compact_at_ms =
            c->last_horizon_ms == NO_DELETE_HORIZON ? NEVER : c->last_horizon_ms;
    leave(c);
    return true;
}

enum compaction_result log_compact(struct log *log, struct log_guard *guard,
                                   struct compaction *round, struct error *err)
{
    struct cleaning c = {.log = log,
                         .guard = guard,
                         .round = round,
                         .err = err,
                         .last_horizon_ms = NO_DELETE_HORIZON};
    enum compaction_result result = COMPACTION_DONE;

    int64_t high_watermark = guard->lock(guard);
    if (high_watermark >= 0)
        c.plan = compaction_plan_new(log, high_watermark, round->wall_ms);
    leave(&c);
    if (high_watermark < 0)
        return COMPACTION_ABANDONED;

    c.keys = key_map_new(round->key_map_bytes);
    /* Reading a file that was cut meanwhile fails in any number of ways. */
    if (!clean(&c))
        result = goes_on(&c) ? COMPACTION_FAILED : COMPACTION_ABANDONED;
    key_map_free(c.keys);
    buffer_free(&c.input);
    buffer_free(&c.output);
    compaction_plan_free(&c.plan);
    return result;
}

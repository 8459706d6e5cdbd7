/* compaction_plan.c - Decides when a log is compacted, how far, and which segments merge. */
#include "broker/log/compaction_plan.h"

static bool is_compacted(const struct log *log)
{
    return cleanup_allows(&log->config, CLEANUP_COMPACT);
}

static bool is_overdue(const struct log *log, const struct segment *segment, int64_t wall_ms)
{
    return segment->size > 0 &&
           wall_ms - segment_oldest_at_ms(segment) > log->config.max_compaction_lag_ms;
}

static bool is_too_young(const struct log *log, const struct segment *segment, int64_t wall_ms)
{
    return log->config.min_compaction_lag_ms > 0 &&
           wall_ms - segment_newest_at_ms(segment) < log->config.min_compaction_lag_ms;
}

static size_t count_cleanable(const struct log *log, int64_t dirty_offset, int64_t high_watermark,
                              int64_t wall_ms)
{
    /* Recovery takes a gap with no snapshot after it for the work of a power cut. */
    int64_t limit_offset = MIN(log_stable_offset(log, high_watermark), log_newest_snapshot(log));
    size_t count = 0;

    for (; count < log->flushed_segments; count++) {
        const struct segment *segment = log->segments.items[count];

        if (log->segments.items[count + 1]->base_offset > limit_offset ||
            (segment->end_offset > dirty_offset && is_too_young(log, segment, wall_ms)))
            break;
    }
    return count;
}

double log_compaction_need(const struct log *log, int64_t high_watermark, int64_t wall_ms)
{
    if (!is_compacted(log) || log->flushed_segments == 0)
        return 0;

    int64_t dirty_offset = marks_get(log->marks, MARK_CLEANED, &log->identity);
    size_t count = count_cleanable(log, dirty_offset, high_watermark, wall_ms);
    int64_t dirty_bytes = 0;
    int64_t all_bytes = 0;
    bool due = wall_ms >= log->compact_at_ms;

    for (size_t i = 0; i < count; i++) {
        const struct segment *segment = log->segments.items[i];

        all_bytes += segment->size;
        if (segment->end_offset > dirty_offset) {
            dirty_bytes += segment->size;
            due |= is_overdue(log, segment, wall_ms);
        }
    }
    if (all_bytes == 0)
        return 0;

    double ratio = (double)dirty_bytes / (double)all_bytes;
    if (due)
        return 1;
    return ratio > log->config.min_cleanable_dirty_ratio ? ratio : 0;
}

bool log_roll_overdue(struct log *log, int64_t wall_ms, struct error *err)
{
    return !is_compacted(log) || !is_overdue(log, log_active(log), wall_ms) || log_roll(log, err);
}

/* What lies above the high watermark may yet be cut, making an earlier batch the last again. */
static offset_list list_last_batches(const struct producers *producers, int64_t high_watermark)
{
    offset_list offsets = {0};

    for (const struct producer *each = producers->by_id; each != NULL; each = each->hh.next) {
        size_t count = each->batch_count;

        while (count > 0 && each->batches[count - 1].last_offset >= high_watermark)
            count--;
        if (count > 0)
            VEC_PUSH(offsets, each->batches[count - 1].last_offset);
    }
    if (offsets.count > 0)
        qsort(offsets.items, offsets.count, sizeof *offsets.items, compare_offsets);
    return offsets;
}

static int compare_ids(const void *left, const void *right)
{
    const struct producer_epoch *a = left, *b = right;

    return compare_offsets(&a->id, &b->id);
}

static void list_fenced(struct compaction_plan *plan, const struct producers *producers,
                        int64_t high_watermark)
{
    for (const struct producer *each = producers->by_id; each != NULL; each = each->hh.next)
        if (each->batch_count == 0 || each->batches[0].last_offset >= high_watermark)
            VEC_PUSH(plan->fenced, (struct producer_epoch){each->id, each->epoch});
    if (plan->fenced.count > 0)
        qsort(plan->fenced.items, plan->fenced.count, sizeof *plan->fenced.items, compare_ids);
}

struct compaction_plan compaction_plan_new(struct log *log, int64_t high_watermark, int64_t wall_ms)
{
    producers_expire(&log->producers, wall_ms);

    struct compaction_plan plan = {
        .dir = xstrdup(log->path),
        .config = log->config,
        .cuts = log->cuts,
        .dirty_offset = marks_get(log->marks, MARK_CLEANED, &log->identity),
        .last_batches = list_last_batches(&log->producers, high_watermark),
        .legacy_horizon_ms = -1,
    };
    size_t count = count_cleanable(log, plan.dirty_offset, high_watermark, wall_ms);

    for (size_t i = 0; i < count; i++) {
        const struct segment *segment = log->segments.items[i];

        if (segment->base_offset < plan.dirty_offset)
            plan.legacy_horizon_ms = segment->written_at_ms - plan.config.delete_retention_ms;
        VEC_PUSH(
            plan.sources,
            (struct source){.file = segment->file,
                            .base_offset = segment->base_offset,
                            .end_offset = segment->end_offset,
                            .size = segment->size,
                            .written_at_ms = segment->written_at_ms,
                            .offset_index_bytes = index_count(&segment->offsets) * INDEX_OFFSETS,
                            .time_index_bytes = index_count(&segment->times) * INDEX_TIMES});
    }
    plan.limit_offset = log->segments.items[count]->base_offset;
    plan.outcomes = outcomes_new(log_aborts_before(log, plan.limit_offset));
    list_fenced(&plan, &log->producers, high_watermark);
    return plan;
}

void compaction_plan_free(struct compaction_plan *plan)
{
    free(plan->dir);
    VEC_FREE(plan->sources);
    VEC_FREE(plan->last_batches);
    VEC_FREE(plan->fenced);
    outcomes_free(&plan->outcomes);
}

size_t compaction_plan_group(const struct compaction_plan *plan, size_t first)
{
    size_t index_bytes = (size_t)plan->config.segment_index_bytes;
    struct source sum = plan->sources.items[first];
    size_t count = 1;

    for (; first + count < plan->sources.count; count++) {
        const struct source *next = &plan->sources.items[first + count];

        sum.size += next->size;
        sum.offset_index_bytes += next->offset_index_bytes;
        sum.time_index_bytes += next->time_index_bytes;
        if (sum.size > plan->config.segment_bytes || sum.offset_index_bytes > index_bytes ||
            sum.time_index_bytes > index_bytes ||
            (next->size > 0 && next->end_offset - 1 - sum.base_offset > INT32_MAX))
            break;
    }
    return count;
}

bool compaction_plan_ends_producer(const struct compaction_plan *plan, const struct batch *batch)
{
    int64_t last_offset = batch_end_offset(batch) - 1;

    if ((batch->attributes & BATCH_CONTROL) && plan->fenced.count > 0) {
        const struct producer_epoch *fenced =
            bsearch(&(struct producer_epoch){.id = batch->producer_id}, plan->fenced.items,
                    plan->fenced.count, sizeof *fenced, compare_ids);

        return fenced != NULL && fenced->epoch == batch->producer_epoch;
    }
    return batch->producer_id >= 0 && plan->last_batches.count > 0 &&
           bsearch(&last_offset, plan->last_batches.items, plan->last_batches.count,
                   sizeof last_offset, compare_offsets) != NULL;
}

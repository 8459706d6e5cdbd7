/* retention.c - Decides which of a log's oldest segments go. */
#include "broker/log/removal.h"

/* Where segment `number` ends, counting any gap after it. */
static int64_t upper_bound(const struct log *log, size_t number)
{
    return number + 1 < log->segments.count ? log->segments.items[number + 1]->base_offset
                                            : log_end_offset(log);
}

static bool is_old(const struct log *log, const struct segment *segment, int64_t wall_ms)
{
    return log->config.retention_ms >= 0 &&
           wall_ms - segment_newest_at_ms(segment) > log->config.retention_ms;
}

static size_t count_expired(const struct log *log, int64_t high_watermark, int64_t wall_ms)
{
    bool deletes = cleanup_allows(&log->config, CLEANUP_DELETE);
    int64_t excess_bytes = deletes && log->config.retention_bytes >= 0
                               ? log_size_bytes(log) - log->config.retention_bytes
                               : -1;
    size_t limit = log->segments.count - (log_active(log)->size == 0);
    size_t count = 0;

    for (; count < limit && upper_bound(log, count) <= high_watermark; count++) {
        const struct segment *segment = log->segments.items[count];

        excess_bytes -= segment->size;
        if (upper_bound(log, count) > log->start_offset && excess_bytes < 0 &&
            !(deletes && is_old(log, segment, wall_ms)))
            break;
    }
    return count;
}

bool log_has_expired(const struct log *log, int64_t high_watermark, int64_t wall_ms)
{
    return count_expired(log, high_watermark, wall_ms) > 0;
}

bool log_roll_expired(struct log *log, int64_t high_watermark, int64_t wall_ms, struct error *err)
{
    return count_expired(log, high_watermark, wall_ms) < log->segments.count || log_roll(log, err);
}

static size_t count_rolled_expired(const struct log *log, int64_t high_watermark, int64_t wall_ms)
{
    return MIN(count_expired(log, high_watermark, wall_ms), log->segments.count - 1);
}

/* Whether the disk has the name of segment `number`, and the producers as of its start. */
static bool can_come_first(const struct log *log, size_t number)
{
    if (number <= log->flushed_segments)
        return true;

    int64_t base_offset = log->segments.items[number]->base_offset;
    /* A clean stop may have left a snapshot there, before the roll made the name. */
    EACH(snapshot, log->unwritten_snapshots) {
        if (snapshot->offset == base_offset)
            return false;
    }
    EACH(offset, log->snapshot_offsets) {
        if (*offset == base_offset)
            return true;
    }
    return false;
}

struct log_flush *log_expire_prepare(struct log *log, int64_t high_watermark, int64_t wall_ms)
{
    size_t count = count_rolled_expired(log, high_watermark, wall_ms);

    if (can_come_first(log, count))
        return NULL;
    /* A crash may bring them back, and without a marker or its index they would look committed. */
    for (size_t i = log->flushed_segments; i < count; i++)
        if (log->segments.items[i]->aborts.unwritten)
            return log_flush_begin(log, LOG_FLUSH_ROLLED);
    return log_flush_begin_start(log, log->segments.items[count]->base_offset);
}

struct log_removal *log_expire_begin(struct log *log, int64_t high_watermark, int64_t wall_ms)
{
    size_t count = count_rolled_expired(log, high_watermark, wall_ms);

    while (!can_come_first(log, count))
        count--;

    int64_t start_offset = log->segments.items[count]->base_offset;
    log->flushed_segments = MAX(log->flushed_segments, count);
    log->flushed_offset = MAX(log->flushed_offset, start_offset);
    log_raise_start(log, start_offset);
    return removal_begin(log, 0, count, NULL);
}

bool log_expire_run(struct log_removal *removal, deleted_files *deleted, struct error *err)
{
    removal->durable = removal_run(removal, deleted, err) && disk_sync(removal->dir, err);
    return removal->durable;
}

void log_expire_end(struct log *log, struct log_removal *removal)
{
    /* Until now the mark had to stay, lest a crash bring back what it hid. */
    if (removal->durable)
        log_mark_start(log);
    removal_free(removal);
}

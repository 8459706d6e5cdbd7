/* read.c - Turns a range of offsets into a span of a segment, without waiting for the disk. */
#include "broker/log/log_state.h"
#include "common/base/logging.h"

#include <inttypes.h>

/* Finds the first batch that ends after `offset`, which the caller knows to be in `segment`. */
static enum read_result find_batch(const struct log *log, struct segment *segment, int64_t offset,
                                   struct reading *reading, struct batch_place *out)
{
    const struct batch_place *recent = tail_find(&log->tail, offset);
    bool known_damaged = segment->index_damaged;
    struct scan scan;

    if (recent != NULL) {
        *out = *recent;
        return READ_DONE;
    }

    enum read_result result = segment_seek(segment, offset, reading, &scan);
    if (segment->index_damaged && !known_damaged)
        LOG_WARN("%s has a bad entry; reads go around it until a restart rebuilds the index",
                 cached_file_path(segment->offsets.file));
    if (result == READ_DONE)
        *out = (struct batch_place){.end_offset = batch_end_offset(&scan.batch),
                                    .position = (int32_t)scan.position,
                                    .size = (int32_t)scan.batch.size};
    return result;
}

static enum read_result read_segment(struct log *log, struct segment *segment,
                                     struct log_range range, struct reading *reading,
                                     struct file_span *out, bool *more)
{
    struct batch_place first;
    struct batch_place beyond = {.position = (int32_t)segment->size};

    enum read_result result = find_batch(log, segment, range.offset, reading, &first);
    if (result != READ_DONE || first.end_offset > range.limit_offset)
        return result;
    if (range.limit_offset < segment->end_offset) {
        result = find_batch(log, segment, range.limit_offset, reading, &beyond);
        if (result != READ_DONE)
            return result;
        if (beyond.position <= first.position) {
            error_set(reading->err, ERR_KAFKA_STORAGE_ERROR,
                      "%s is damaged: its offsets are out of order near byte %" PRId32,
                      cached_file_path(segment->file), first.position);
            return READ_FAILED;
        }
    }

    size_t available = (size_t)(beyond.position - first.position);
    size_t len = MIN(available, range.max_bytes);
    /* A piece of the first batch is of no use to anyone. */
    if (len < (size_t)first.size)
        len = range.at_least_one ? (size_t)first.size : 0;
    const struct segment *next = log_segment_after(log, segment->end_offset);
    *more = len < available || (next != NULL && next->base_offset < range.limit_offset);
    if (len == 0)
        return READ_DONE;
    if (!cached_file_span(segment->file, first.position, len, out, reading->err))
        return READ_FAILED;
    out->fresh = batch_place_is_fresh(&first);
    return READ_DONE;
}

enum read_result log_read(struct log *log, struct log_range range, struct file_span *out,
                          bool *more, struct error *err)
{
    struct reading reading = {.wait = FILE_NO_WAIT, .err = err};

    *out = (struct file_span){0};
    *more = false;
    if (range.offset < log->start_offset || range.offset > log_end_offset(log)) {
        error_set(err, ERR_OFFSET_OUT_OF_RANGE,
                  "offset %" PRId64 " is outside the log, which runs from %" PRId64 " to %" PRId64,
                  range.offset, log->start_offset, log_end_offset(log));
        return READ_FAILED;
    }
    range.limit_offset = MIN(range.limit_offset, log_end_offset(log));

    struct segment *segment = log_segment_after(log, range.offset);
    if (segment == NULL || range.offset >= range.limit_offset)
        return READ_DONE;

    enum read_result result = read_segment(log, segment, range, &reading, out, more);
    if (result == READ_COLD &&
        !cached_file_span(reading.cold_file, reading.cold_position,
                          (size_t)(reading.cold_end - reading.cold_position), out, err))
        return READ_FAILED;
    return result;
}

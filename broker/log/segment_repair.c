/* segment_repair.c - Learns a segment's state from its files. */
#include "broker/log/segment_repair.h"

#include "broker/log/disk.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

static bool open_index(struct segment *segment, struct index *index, struct error *err)
{
    const char *path = cached_file_path(index->file);
    struct stat info;

    if (stat(path, &info) != 0) {
        segment->index_damaged = true;
        return errno == ENOENT || disk_fail(err, "examine", path);
    }
    index->written = (size_t)info.st_size / index->kind;
    segment->index_damaged |= (size_t)info.st_size % index->kind != 0;
    return true;
}

bool segment_open(struct segment *segment, struct error *err)
{
    const char *path = cached_file_path(segment->file);
    struct reading reading = reading_blocking(err);
    struct scan scan;
    struct stat info;

    if (stat(path, &info) != 0)
        return disk_fail(err, "examine", path);
    if (info.st_size > INT32_MAX)
        return fail(err, ERR_KAFKA_STORAGE_ERROR, "%s is over 2 GiB, which no segment can be",
                    path);
    segment->size = info.st_size;
    segment->written_at_ms = MAX(info.st_mtim.tv_sec, 0) * 1000 + info.st_mtim.tv_nsec / 1000000;
    if (!open_index(segment, &segment->offsets, err) || !open_index(segment, &segment->times, err))
        return false;

    scan_start(&scan, segment->file, 0, segment->size, &reading);
    enum scan_step step = scan_next(&scan);
    if (step == SCAN_BATCH)
        segment->first_timestamp = scan.batch.max_timestamp;
    segment->index_damaged |= step == SCAN_DAMAGED;
    return step != SCAN_STOPPED;
}

static void forget_batches(struct segment *segment)
{
    segment->end_offset = segment->base_offset;
    segment->max_timestamp = NO_TIMESTAMP;
    segment->indexed_timestamp = NO_TIMESTAMP;
    segment->indexed_position = 0;
    segment->last_epoch = -1;
}

static bool last_entry(const struct index *index, struct reading *reading, struct index_entry *out)
{
    return index_count(index) == 0 ||
           index_get(index, index_count(index) - 1, reading, out) == READ_DONE;
}

static bool follows(const struct segment *segment, const struct batch *batch)
{
    return batch->base_offset >= segment->end_offset && segment_can_index(segment, batch);
}

/* Checks the time index's last entry, when its batch lies before the tail. */
static void check_time_entry(struct segment *segment, struct index_entry time)
{
    struct error ignored; /* If it is not the index's fault, the rebuild will meet it again. */
    struct reading reading = reading_blocking(&ignored);
    struct scan scan;

    if (time.value < 0 || time.value >= segment->end_offset - segment->base_offset ||
        segment_seek(segment, segment->base_offset + time.value, &reading, &scan) != READ_DONE ||
        scan.batch.max_timestamp != time.key)
        segment->index_damaged = true;
}

bool segment_read_tail(struct segment *segment, int32_t index_interval_bytes, struct error *err)
{
    struct reading reading = reading_blocking(err);
    struct index_entry place = {0};
    struct index_entry time = {.key = NO_TIMESTAMP};
    bool indexed = index_count(&segment->offsets) > 0;
    bool time_confirmed = index_count(&segment->times) == 0;
    struct scan scan;
    enum scan_step step;

    forget_batches(segment);
    if (!last_entry(&segment->offsets, &reading, &place) ||
        !last_entry(&segment->times, &reading, &time))
        return false;
    if ((indexed && (place.value <= 0 || place.value >= segment->size)) ||
        time.value > INT64_MAX - segment->base_offset) {
        segment->index_damaged = true;
        return true;
    }
    segment->indexed_position = place.value;
    segment->indexed_timestamp = segment->max_timestamp = time.key;
    segment->max_timestamp_offset = segment->base_offset + time.value;

    scan_start(&scan, segment->file, place.value, segment->size, &reading);
    while ((step = scan_next(&scan)) == SCAN_BATCH && follows(segment, &scan.batch)) {
        const struct batch *batch = &scan.batch;
        int64_t last_offset = batch_end_offset(batch) - 1;

        segment->unindexed = !indexed && scan.position > index_interval_bytes;
        if (segment->unindexed || (indexed && scan.position == place.value &&
                                   segment_belies_entry(segment, batch, place)))
            break;
        time_confirmed |=
            last_offset - segment->base_offset == time.value && batch->max_timestamp == time.key;
        if (batch->max_timestamp > segment->max_timestamp) {
            segment->max_timestamp = batch->max_timestamp;
            segment->max_timestamp_offset = last_offset;
        }
        segment->end_offset = last_offset + 1;
        segment->last_epoch = batch->leader_epoch;
    }
    if (step == SCAN_STOPPED)
        return false;
    if (step != SCAN_END || (indexed && place.key >= segment->end_offset - segment->base_offset))
        segment->index_damaged = true;
    else if (!time_confirmed)
        check_time_entry(segment, time);
    return true;
}

bool segment_is_padded(const struct segment *segment, bool *padded, struct error *err)
{
    struct reading reading = reading_blocking(err);
    struct index_entry last = {.key = -1};
    bool ok = last_entry(&segment->offsets, &reading, &last);

    *padded = last.key == 0 && last.value == 0;
    return ok;
}

bool segment_refuse_overflow(struct segment *segment, int64_t limit_offset, struct error *err)
{
    struct reading reading = reading_blocking(err);
    int64_t end_offset = segment->base_offset;
    struct scan scan;
    enum scan_step step;

    if (limit_offset - 1 - segment->base_offset <= INT32_MAX)
        return true;
    scan_start(&scan, segment->file, 0, segment->size, &reading);
    while ((step = scan_next(&scan)) == SCAN_BATCH && scan.batch.base_offset >= end_offset)
        end_offset = batch_end_offset(&scan.batch);
    if (step != SCAN_END || end_offset > limit_offset ||
        end_offset - 1 - segment->base_offset <= INT32_MAX)
        return step != SCAN_STOPPED;
    return fail(err, ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT,
                "%s spans over 2^31 offsets, which no segment may; remove its .index and start "
                "Kafka once, which splits it",
                cached_file_path(segment->file));
}

bool segment_rebuild(struct segment *segment, int64_t limit_offset, int32_t index_interval_bytes,
                     struct error *damage, struct error *err)
{
    struct reading reading = reading_blocking(err);
    struct scan scan;
    enum scan_step step;

    scan_start(&scan, segment->file, 0, segment->size, &reading);
    forget_batches(segment);
    index_keep(&segment->offsets, 0);
    index_keep(&segment->times, 0);
    segment->size = 0;
    segment->index_damaged = false;
    segment->modified = true;

    while ((step = scan_next(&scan)) == SCAN_BATCH &&
           (step = scan_check_crc(&scan)) == SCAN_BATCH) {
        if (!follows(segment, &scan.batch) || batch_end_offset(&scan.batch) > limit_offset) {
            error_set(damage, ERR_CORRUPT_MESSAGE, "a batch at offset %" PRId64 " is out of order",
                      scan.batch.base_offset);
            return true;
        }
        segment_note(segment, &scan.batch, index_interval_bytes);
    }
    if (step == SCAN_DAMAGED) {
        *damage = *err;
        return true;
    }
    damage->code = ERR_NONE;
    return step == SCAN_END;
}

static bool cut_indexes(struct segment *segment, int64_t offset, struct error *err)
{
    struct reading reading = reading_blocking(err);
    int64_t relative = offset - segment->base_offset;
    size_t count = index_count(&segment->offsets);
    struct index_entry entry;

    if (index_floor(&segment->offsets, relative - 1, &reading, &count, &entry) != READ_DONE)
        return false;
    index_keep(&segment->offsets, count);

    /* The time index's values are sorted as its keys are. */
    size_t low = 0;
    size_t high = index_count(&segment->times);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index_get(&segment->times, middle, &reading, &entry) != READ_DONE)
            return false;
        if (entry.value < relative)
            low = middle + 1;
        else
            high = middle;
    }
    index_keep(&segment->times, low);
    return true;
}

bool segment_cut(struct segment *segment, int64_t position, int64_t offset,
                 int32_t index_interval_bytes, struct error *err)
{
    struct error damage = {.code = ERR_NONE};

    if (!cut_indexes(segment, offset, err) || !cached_file_cut(segment->file, position, err))
        return false;
    segment->size = position;
    segment->aborts.unwritten |= aborts_find(&segment->aborts, offset) < segment->aborts.list.count;
    segment->aborts.list.count = aborts_find(&segment->aborts, offset);
    if (!segment_read_tail(segment, index_interval_bytes, err))
        return false;
    if (segment->index_damaged &&
        !segment_rebuild(segment, INT64_MAX, index_interval_bytes, &damage, err))
        return false;
    /* No checksum covers a batch's base offset. */
    if (damage.code == ERR_NONE && segment->end_offset > offset)
        error_set(&damage, ERR_CORRUPT_MESSAGE, "the offsets before it are out of order");
    if (damage.code != ERR_NONE)
        return fail(err, ERR_KAFKA_STORAGE_ERROR, "%s is damaged at byte %" PRId64 ": %s",
                    cached_file_path(segment->file), segment->size, damage.message);
    if (segment_write_indexes(segment, err))
        return segment_sync(segment, err);
    /* It is now the active segment, whose entries can wait in memory until there is room. */
    segment->modified = true;
    return err->code == ERR_DISK_FULL && cached_file_sync(segment->file, err);
}

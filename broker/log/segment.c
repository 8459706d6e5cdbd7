/* segment.c - One file of record batches, with its indexes. */
#include "broker/log/segment.h"

#include "broker/log/disk.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    BUFFERED_ENTRIES_MAX = 64,
    /* After this many bad index entries, a look-up reads the segment from its start. */
    SEEK_ATTEMPTS = 16,
};

struct segment *segment_new(const char *dir, int64_t base_offset)
{
    struct segment *segment = xmalloc(sizeof *segment);

    *segment = (struct segment){.base_offset = base_offset,
                                .end_offset = base_offset,
                                .offsets.kind = INDEX_OFFSETS,
                                .times.kind = INDEX_TIMES,
                                .first_timestamp = NO_TIMESTAMP,
                                .max_timestamp = NO_TIMESTAMP,
                                .indexed_timestamp = NO_TIMESTAMP,
                                .last_epoch = -1};
    segment->file = cached_file_new(path_at_offset(dir, base_offset, SEGMENT_LOG_SUFFIX).text);
    segment->offsets.file =
        cached_file_new(path_at_offset(dir, base_offset, SEGMENT_INDEX_SUFFIX).text);
    segment->times.file =
        cached_file_new(path_at_offset(dir, base_offset, SEGMENT_TIME_INDEX_SUFFIX).text);
    return segment;
}

static bool create_file(const struct cached_file *file, struct error *err)
{
    return disk_write(cached_file_path(file), SLICE_EMPTY, DISK_CACHED, err);
}

struct segment *segment_create(const char *dir, int64_t base_offset, struct error *err)
{
    struct segment *segment = segment_new(dir, base_offset);
    struct error ignored;

    if (create_file(segment->offsets.file, err) && create_file(segment->times.file, err) &&
        create_file(segment->file, err))
        return segment;
    segment_delete(segment, &ignored);
    return NULL;
}

void segment_free(struct segment *segment)
{
    cached_file_release(segment->file);
    index_free(&segment->offsets);
    index_free(&segment->times);
    VEC_FREE(segment->aborts.list);
    free(segment);
}

struct path segment_aborts_path(const struct segment *segment)
{
    struct path path = path_suffixed(cached_file_path(segment->file), "");

    path.text[strlen(path.text) - strlen(SEGMENT_LOG_SUFFIX)] = '\0';
    return path_suffixed(path.text, ABORTS_SUFFIX);
}

static bool delete_file(struct cached_file *file, struct error *err)
{
    cached_file_revoke(file, 0);
    return disk_remove(cached_file_path(file), err);
}

bool segment_delete(struct segment *segment, struct error *err)
{
    bool ok = delete_file(segment->file, err) && delete_file(segment->offsets.file, err) &&
              delete_file(segment->times.file, err) &&
              (!segment->aborts.on_disk || disk_remove(segment_aborts_path(segment).text, err));

    segment_free(segment);
    return ok;
}

bool segment_write(struct segment *segment, struct slice batches, struct error *err)
{
    const char *path = cached_file_path(segment->file);

    /* Before the batches, so that nothing can fail once they are in. */
    if (segment->offsets.buffered.count >= BUFFERED_ENTRIES_MAX &&
        !segment_write_indexes(segment, err))
        return false;

    int fd = cached_file_pin(segment->file, err);
    if (fd < 0)
        return false;
    segment->modified = true;
    bool ok = file_write_at(fd, batches.data, batches.len, segment->size) ||
              disk_fail(err, "write", path);
    if (!ok && ftruncate(fd, segment->size) != 0)
        ok = disk_fail_hard(err, "undo a failed write to", path);
    cached_file_unpin(segment->file);
    return ok;
}

static void index_max_timestamp(struct segment *segment)
{
    if (segment->max_timestamp <= segment->indexed_timestamp)
        return;
    index_add(&segment->times, segment->max_timestamp,
              segment->max_timestamp_offset - segment->base_offset);
    segment->indexed_timestamp = segment->max_timestamp;
    segment->modified = true;
}

void segment_note(struct segment *segment, const struct batch *batch, int32_t index_interval_bytes)
{
    int64_t last_offset = batch_end_offset(batch) - 1;

    if (segment->size == 0)
        segment->first_timestamp = batch->max_timestamp;
    if (batch->max_timestamp > segment->max_timestamp) {
        segment->max_timestamp = batch->max_timestamp;
        segment->max_timestamp_offset = last_offset;
    }
    if (segment->size - segment->indexed_position > index_interval_bytes) {
        index_add(&segment->offsets, last_offset - segment->base_offset, segment->size);
        segment->indexed_position = segment->size;
        index_max_timestamp(segment);
    }
    segment->size += (int64_t)batch->size;
    segment->end_offset = last_offset + 1;
    segment->last_epoch = batch->leader_epoch;
    segment->has_markers |= (batch->attributes & BATCH_CONTROL) != 0;
}

bool segment_write_indexes(struct segment *segment, struct error *err)
{
    return index_write(&segment->times, err) && index_write(&segment->offsets, err);
}

bool segment_seal(struct segment *segment, struct error *err)
{
    index_max_timestamp(segment);
    if (!segment_write_indexes(segment, err))
        return false;
    VEC_FREE(segment->offsets.buffered);
    VEC_FREE(segment->times.buffered);
    return true;
}

bool segment_write_aborts(struct segment *segment, struct error *err)
{
    struct aborts *aborts = &segment->aborts;

    if (!aborts->unwritten)
        return true;
    aborts->on_disk = true;
    aborts->unwritten = !aborts_write(aborts, segment_aborts_path(segment).text, err);
    return !aborts->unwritten;
}

bool segment_sync(struct segment *segment, struct error *err)
{
    if (!cached_file_sync(segment->file, err) || !cached_file_sync(segment->offsets.file, err) ||
        !cached_file_sync(segment->times.file, err))
        return false;
    segment->modified = false;
    return true;
}

enum read_result segment_scan_result(const struct scan *scan, enum scan_step step)
{
    struct error *err = scan->reading->err;

    if (step == SCAN_BATCH || step == SCAN_STOPPED)
        return scan->result;
    if (step == SCAN_END)
        error_set(err, ERR_CORRUPT_MESSAGE, "its last offsets are missing");
    error_prefix(err, "%s is damaged at byte %" PRId64, cached_file_path(scan->file),
                 scan->position);
    err->code = ERR_KAFKA_STORAGE_ERROR;
    return READ_FAILED;
}

/* An entry is safe to start from if a batch lies there that starts no later than its offset. Kafka
 * writes entries whose offset is in a later batch, so no more can be asked. */
static enum scan_step start_at_entry(struct segment *segment, struct index_entry entry,
                                     struct reading *reading, struct scan *scan)
{
    if (entry.value <= 0 || entry.value >= segment->size)
        return SCAN_DAMAGED;
    scan_start(scan, segment->file, entry.value, segment->size, reading);

    enum scan_step step = scan_next(scan);
    if (step == SCAN_BATCH && (scan->batch.base_offset <= segment->base_offset ||
                               segment_belies_entry(segment, &scan->batch, entry)))
        return SCAN_DAMAGED;
    return step;
}

enum read_result segment_seek(struct segment *segment, int64_t offset, struct reading *reading,
                              struct scan *scan)
{
    size_t count = index_count(&segment->offsets);
    enum scan_step step = SCAN_DAMAGED;

    for (int attempt = 0; step == SCAN_DAMAGED && attempt < SEEK_ATTEMPTS; attempt++) {
        struct index_entry entry = {0};
        enum read_result result =
            index_floor(&segment->offsets, offset - segment->base_offset, reading, &count, &entry);
        if (result != READ_DONE)
            return result;
        if (count == 0)
            break;
        step = start_at_entry(segment, entry, reading, scan);
        segment->index_damaged |= step == SCAN_DAMAGED;
        /* Only the batch before a wrapper can show that the offset is not in an earlier one. */
        if (step == SCAN_BATCH && scan->batch.base_offset > offset)
            step = SCAN_DAMAGED;
        count--;
    }
    if (step == SCAN_DAMAGED) {
        scan_start(scan, segment->file, 0, segment->size, reading);
        step = scan_next(scan);
    }
    while (step == SCAN_BATCH && batch_end_offset(&scan->batch) <= offset)
        step = scan_next(scan);
    return segment_scan_result(scan, step);
}

/* index.c - A segment's .index or .timeindex. */
#include "broker/log/index.h"

#include "broker/log/disk.h"
#include "common/base/endian.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    BLOCK_ENTRIES = 512,
    BLOCK_BYTES = BLOCK_ENTRIES * INDEX_TIMES,
    WARM_MAX_BYTES = 256 * 1024,
};

static int64_t position_of(const struct index *index, size_t slot)
{
    return (int64_t)(slot * index->kind);
}

static struct index_entry decode(enum index_kind kind, const uint8_t *at)
{
    return (struct index_entry){kind == INDEX_TIMES ? load_be64(at) : load_be32(at),
                                load_be32(at + kind - sizeof(int32_t))};
}

static void encode(enum index_kind kind, struct index_entry entry, uint8_t *at)
{
    if (kind == INDEX_TIMES)
        store_be64(at, entry.key);
    else
        store_be32(at, (int32_t)entry.key);
    store_be32(at + kind - sizeof(int32_t), entry.value);
}

static bool write_buffered(const struct index *index, int fd)
{
    uint8_t block[BLOCK_BYTES];

    for (size_t done = 0; done < index->buffered.count; done += BLOCK_ENTRIES) {
        size_t count = MIN((size_t)BLOCK_ENTRIES, index->buffered.count - done);
        for (size_t i = 0; i < count; i++)
            encode(index->kind, index->buffered.items[done + i], block + i * index->kind);
        if (!file_write_at(fd, block, count * index->kind,
                           position_of(index, index->written + done)))
            return false;
    }
    return true;
}

/* Writes over the old entries and only then trims. Emptying the file first would free its blocks
 * and allocate them again, which made up most of the time to recover a small log. */
static bool rewrite(const struct index *index, struct error *err)
{
    const char *path = cached_file_path(index->file);

    cached_file_revoke(index->file, position_of(index, index->written));

    int fd = disk_open(path, O_WRONLY | O_CREAT);
    if (fd < 0)
        return disk_fail(err, "create", path);
    bool ok =
        (write_buffered(index, fd) && ftruncate(fd, position_of(index, index_count(index))) == 0) ||
        disk_fail(err, "write", path);
    close(fd);
    return ok;
}

static bool extend(const struct index *index, struct error *err)
{
    if (index->buffered.count == 0)
        return true;

    int fd = cached_file_pin(index->file, err);
    if (fd < 0)
        return false;
    bool ok = write_buffered(index, fd) || disk_fail(err, "write", cached_file_path(index->file));
    cached_file_unpin(index->file);
    return ok;
}

bool index_write(struct index *index, struct error *err)
{
    if (!(index->overlong ? rewrite(index, err) : extend(index, err)))
        return false;
    index->overlong = false;
    index->written += index->buffered.count;
    index->buffered.count = 0;
    return true;
}

void index_keep(struct index *index, size_t count)
{
    INVARIANT(count <= index_count(index));

    index->written = MIN(index->written, count);
    index->buffered.count = count - index->written;
    index->overlong = true;
}

enum read_result index_get(const struct index *index, size_t slot, struct reading *reading,
                           struct index_entry *out)
{
    uint8_t bytes[INDEX_TIMES];

    if (slot >= index->written) {
        *out = index->buffered.items[slot - index->written];
        return READ_DONE;
    }

    enum read_result result =
        reading_get(reading, index->file, bytes, index->kind, position_of(index, slot));
    if (result == READ_DONE)
        *out = decode(index->kind, bytes);
    return result;
}

/* Has all that is left of a search warmed at once, if that is little, to save round trips. */
static void widen_cold(const struct index *index, size_t low, size_t high, struct reading *reading)
{
    if (position_of(index, high - low) <= WARM_MAX_BYTES) {
        reading->cold_position = position_of(index, low);
        reading->cold_end = position_of(index, high);
    }
}

enum read_result index_floor(const struct index *index, int64_t key, struct reading *reading,
                             size_t *count, struct index_entry *out)
{
    uint8_t block[BLOCK_BYTES];
    size_t block_first = SIZE_MAX;
    size_t low = 0;
    size_t high = *count;

    if (high > index->written && index->buffered.items[0].key <= key)
        low = index->written;
    else
        high = MIN(high, index->written);

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        enum read_result result = READ_DONE;
        struct index_entry entry = {0};

        if (block_first == SIZE_MAX && low < index->written && high - low <= BLOCK_ENTRIES) {
            block_first = low;
            result = reading_get(reading, index->file, block, (high - low) * index->kind,
                                 position_of(index, low));
        } else if (block_first == SIZE_MAX) {
            result = index_get(index, middle, reading, &entry);
        }
        if (result == READ_COLD)
            widen_cold(index, low, high, reading);
        if (result != READ_DONE)
            return result;
        if (block_first != SIZE_MAX)
            entry = decode(index->kind, block + (middle - block_first) * index->kind);

        if (entry.key <= key) {
            *out = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *count = low;
    return READ_DONE;
}

void index_free(struct index *index)
{
    cached_file_release(index->file);
    VEC_FREE(index->buffered);
}

#include "broker/log/aborts.h"

#include "common/base/endian.h"

enum {
    VERSION = 0,
    PRODUCER_ID_AT = 2,
    FIRST_OFFSET_AT = 10,
    MARKER_OFFSET_AT = 18,
    STABLE_OFFSET_AT = 26,
};

bool abort_decode(const uint8_t *entry, struct abort *out)
{
    *out = (struct abort){load_be64(entry + PRODUCER_ID_AT), load_be64(entry + FIRST_OFFSET_AT),
                          load_be64(entry + MARKER_OFFSET_AT), load_be64(entry + STABLE_OFFSET_AT)};
    return load_be16(entry) == VERSION;
}

/* The file has no checksum. Zeros, which a power cut may leave, have no room for a record. */
static bool is_possible(const struct abort *entry, int64_t from_offset, int64_t end_offset)
{
    return entry->producer_id >= 0 && entry->first_offset >= 0 &&
           entry->first_offset < entry->marker_offset && entry->marker_offset >= from_offset &&
           entry->marker_offset < end_offset && entry->stable_offset >= 0 &&
           entry->stable_offset <= entry->marker_offset + 1;
}

bool aborts_read(struct aborts *aborts, const char *path, int64_t base_offset, int64_t end_offset,
                 struct error *err)
{
    struct buffer file = {0};
    int64_t from_offset = base_offset;
    bool ok = disk_read(path, &file, &aborts->on_disk, err);

    aborts->damaged |= file.len % ABORT_ENTRY_BYTES != 0;
    for (size_t at = 0; ok && !aborts->damaged && at < file.len; at += ABORT_ENTRY_BYTES) {
        struct abort entry;

        aborts->damaged =
            !abort_decode(file.data + at, &entry) || !is_possible(&entry, from_offset, end_offset);
        if (aborts->damaged)
            break;
        VEC_PUSH(aborts->list, entry);
        from_offset = entry.marker_offset + 1;
    }
    buffer_free(&file);
    return ok;
}

void aborts_format(const struct aborts *aborts, struct buffer *out)
{
    EACH(entry, aborts->list) {
        uint8_t *at = buffer_extend(out, ABORT_ENTRY_BYTES);

        store_be16(at, VERSION);
        store_be64(at + PRODUCER_ID_AT, entry->producer_id);
        store_be64(at + FIRST_OFFSET_AT, entry->first_offset);
        store_be64(at + MARKER_OFFSET_AT, entry->marker_offset);
        store_be64(at + STABLE_OFFSET_AT, entry->stable_offset);
    }
}

bool aborts_write(const struct aborts *aborts, const char *path, struct error *err)
{
    struct buffer file = {0};

    aborts_format(aborts, &file);
    bool ok = file.len > 0 ? disk_replace(path, buffer_slice(&file), err) : disk_remove(path, err);
    buffer_free(&file);
    return ok;
}

size_t aborts_find(const struct aborts *aborts, int64_t offset)
{
    size_t low = 0;
    size_t high = aborts->list.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (aborts->list.items[middle].marker_offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void aborts_replace(struct aborts *aborts, abort_list list)
{
    VEC_FREE(aborts->list);
    aborts->list = list;
    aborts->unwritten = aborts->on_disk || list.count > 0;
    aborts->damaged = false;
}

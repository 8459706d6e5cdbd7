/* cursor.h - Steps through the records of one batch. Private to this folder.
 *
 * Owns:   the decompressed records, from cursor_open to cursor_close.
 * Thread: the one that opened it.
 *
 * A step is inline because Produce takes one for every record.
 */
#pragma once

#include "common/record/records.h"

/* The most that any batch may decompress to. */
enum {
    RECORDS_MAX_BYTES = 1 << 30
};

struct reader {
    const uint8_t *at;
    const uint8_t *end;
};

struct cursor {
    struct reader rest;
    struct buffer scratch;
};

struct raw_record {
    int64_t timestamp_delta;
    int64_t offset_delta;
    int64_t header_count;
    struct slice key;
    struct slice value;
    struct slice headers;
};

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* On failure there is nothing to close. */
bool cursor_open(struct cursor *cursor, const struct batch *batch, size_t max_bytes,
                 struct error *err);
void cursor_close(struct cursor *cursor);

/* The two ways in which records disagree with their batch. Both give ERR_INVALID_RECORD. */
void cursor_explain_bad_record(const struct batch *batch, int32_t index, bool at_end,
                               struct error *err);
bool cursor_check_end(const struct cursor *cursor, const struct batch *batch, struct error *err);

/* A zigzag varint of at most `bits` bits, 32 or 64. */
ALWAYS_INLINE bool read_varint(struct reader *r, int bits, int64_t *out)
{
    if (r->at == r->end)
        return false;

    uint64_t value = *r->at++;
    if (value >= 0x80) {
        value &= 0x7f;
        for (int shift = 7;; shift += 7) {
            if (r->at == r->end)
                return false;
            uint64_t byte = *r->at++;
            if (shift + 7 > bits && byte >> (bits - shift) != 0)
                return false;
            value |= (byte & 0x7f) << shift;
            if (byte < 0x80)
                break;
        }
    }
    *out = (int64_t)((value >> 1) ^ -(value & 1));
    return true;
}

/* A length, which is -1 for null, and that many bytes. */
ALWAYS_INLINE bool read_bytes(struct reader *r, struct slice *out)
{
    int64_t len;

    if (!read_varint(r, 32, &len))
        return false;
    if (len < 0) {
        *out = (struct slice){0};
        return len == -1;
    }
    if (len > r->end - r->at)
        return false;
    *out = (struct slice){r->at, (size_t)len};
    r->at += len;
    return true;
}

/* False unless the record's fields fill exactly the length that it declares. */
ALWAYS_INLINE bool read_record(struct reader *records, struct raw_record *out)
{
    struct slice body;

    if (!read_bytes(records, &body) || body.len == 0)
        return false;

    struct reader r = {body.data + 1, body.data + body.len}; /* Past the unused attributes. */
    if (!read_varint(&r, 64, &out->timestamp_delta) || !read_varint(&r, 32, &out->offset_delta) ||
        !read_bytes(&r, &out->key) || !read_bytes(&r, &out->value) ||
        !read_varint(&r, 32, &out->header_count) || out->header_count < 0)
        return false;

    out->headers = (struct slice){r.at, (size_t)(r.end - r.at)};
    for (int64_t i = 0; i < out->header_count; i++) {
        struct slice key, value;
        if (!read_bytes(&r, &key) || key.data == NULL || !read_bytes(&r, &value))
            return false;
    }
    return r.at == r.end;
}

/* Reads record number `index` of the batch. */
ALWAYS_INLINE bool cursor_next(struct reader *rest, const struct batch *batch, int32_t index,
                               struct raw_record *out, struct error *err)
{
    bool at_end = rest->at == rest->end;

    if (__builtin_expect(read_record(rest, out), true))
        return true;
    cursor_explain_bad_record(batch, index, at_end, err);
    return false;
}

/* The sum wraps around, as it does for a Java reader. */
static inline int64_t raw_record_timestamp(const struct raw_record *raw, const struct batch *batch)
{
    return (int64_t)((uint64_t)batch->base_timestamp + (uint64_t)raw->timestamp_delta);
}

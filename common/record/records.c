/* records.c - Hands out a stored batch's records, and lays records out as a new batch. */
#include "common/record/records.h"

#include "common/record/compression.h"
#include "common/record/cursor.h"
#include "common/record/legacy_stored.h"

#include <inttypes.h>

static bool visit_records(struct cursor *cursor, const struct batch *batch,
                          bool (*visit)(void *context, const struct record *record), void *context,
                          struct error *err)
{
    for (int32_t i = 0; i < batch->record_count; i++) {
        struct raw_record raw;

        if (!cursor_next(&cursor->rest, batch, i, &raw, err))
            return false;
        if (raw.offset_delta < 0 || raw.offset_delta > batch->last_offset_delta)
            return fail(err, ERR_INVALID_RECORD,
                        "record %d has offset delta %" PRId64 ", outside its batch's 0 to %d", i,
                        raw.offset_delta, batch->last_offset_delta);

        struct record record = {
            .offset = batch->base_offset + raw.offset_delta,
            .timestamp = batch->attributes & BATCH_LOG_APPEND_TIME
                             ? batch->max_timestamp
                             : raw_record_timestamp(&raw, batch),
            .key = raw.key,
            .value = raw.value,
            .header_count = (int32_t)raw.header_count,
            .headers = raw.headers,
        };
        if (!visit(context, &record))
            return true;
    }
    return cursor_check_end(cursor, batch, err);
}

bool batch_each_record(const struct batch *batch,
                       bool (*visit)(void *context, const struct record *record), void *context,
                       struct error *err)
{
    struct cursor cursor;

    if (batch->legacy)
        return legacy_each_record(batch, visit, context, err);
    if (batch->record_count < 0)
        return fail(err, ERR_INVALID_RECORD, "the batch declares %d records", batch->record_count);
    /* Compaction leaves empty batches, with no stream to decompress whatever their codec. */
    if (batch->record_count == 0)
        return true;
    if (!cursor_open(&cursor, batch, RECORDS_MAX_BYTES, err))
        return false;

    bool ok = visit_records(&cursor, batch, visit, context, err);
    cursor_close(&cursor);
    return ok;
}

static void put_varint(struct buffer *out, int64_t value)
{
    uint64_t zigzag = ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);

    for (; zigzag >= 0x80; zigzag >>= 7)
        *buffer_extend(out, 1) = (uint8_t)(zigzag | 0x80);
    *buffer_extend(out, 1) = (uint8_t)zigzag;
}

static void put_bytes(struct buffer *out, struct slice bytes)
{
    put_varint(out, bytes.data == NULL ? -1 : (int64_t)bytes.len);
    if (bytes.data != NULL)
        buffer_append(out, bytes.data, bytes.len);
}

void record_put(struct buffer *out, const struct record *record, int64_t offset_delta,
                int64_t base_timestamp, struct buffer *scratch)
{
    scratch->len = 0;
    *buffer_extend(scratch, 1) = 0; /* Attributes. */
    put_varint(scratch, (int64_t)((uint64_t)record->timestamp - (uint64_t)base_timestamp));
    put_varint(scratch, offset_delta);
    put_bytes(scratch, record->key);
    put_bytes(scratch, record->value);
    put_varint(scratch, record->header_count);
    buffer_append(scratch, record->headers.data, record->headers.len);
    put_bytes(out, buffer_slice(scratch));
}

static void put_records(struct buffer *out, const struct record *records, size_t count)
{
    struct buffer body = {0};

    for (size_t i = 0; i < count; i++)
        record_put(out, &records[i], (int64_t)i, records->timestamp, &body);
    buffer_free(&body);
}

void batch_build(const struct record *records, size_t count, enum compression compression,
                 const struct batch_producer *producer, struct buffer *out)
{
    batch_build_with((int)compression, records, count, producer, out);
}

void batch_build_with(int attributes, const struct record *records, size_t count,
                      const struct batch_producer *producer, struct buffer *out)
{
    INVARIANT(count > 0 && count <= INT32_MAX);

    size_t start = out->len;
    struct buffer plain = {0};
    put_records(&plain, records, count);
    buffer_extend(out, BATCH_HEADER_BYTES);
    compress_append((enum compression)(attributes & BATCH_COMPRESSION_MASK), buffer_slice(&plain),
                    out);
    buffer_free(&plain);

    struct batch_producer from = producer ? *producer : (struct batch_producer){-1, -1, -1};
    struct batch batch = {
        .size = out->len - start,
        .base_timestamp = records->timestamp,
        .max_timestamp = -1,
        .producer_id = from.id,
        .leader_epoch = -1,
        .last_offset_delta = (int32_t)count - 1,
        .base_sequence = from.base_sequence,
        .record_count = (int32_t)count,
        .producer_epoch = from.epoch,
        .attributes = (int16_t)attributes,
    };
    for (size_t i = 0; i < count; i++)
        batch.max_timestamp = MAX(batch.max_timestamp, records[i].timestamp);
    batch_seal(out->data + start, &batch);
}

/* validate.c - Kafka's checks on a produced batch, in Kafka's order, so that the codes agree. */
#include "common/record/validate.h"

#include "common/record/compression.h"
#include "common/record/cursor.h"

#include <inttypes.h>

/* Bounds the memory and the time that one batch can cost a worker. */
enum {
    DECOMPRESSED_FLOOR_BYTES = 128 << 20,
    DECOMPRESSED_PER_STORED_BYTE = 16,
};

size_t batch_plain_max_bytes(const struct batch_rules *rules)
{
    size_t stored = MIN(rules->max_bytes, RECORDS_MAX_BYTES / DECOMPRESSED_PER_STORED_BYTE);

    return MAX(stored * DECOMPRESSED_PER_STORED_BYTE, DECOMPRESSED_FLOOR_BYTES);
}

static bool read_only_batch(struct slice bytes, const struct batch_rules *rules, struct batch *out,
                            struct error *err)
{
    /* Not CORRUPT_MESSAGE, which a client would answer by sending the same bytes again. */
    if (batch_is_incomplete(bytes))
        return fail(err, ERR_INVALID_RECORD,
                    "a partition needs one whole batch, and its %zu bytes hold none", bytes.len);
    if (!batch_decode_header(bytes, out, err))
        return false;
    if ((out->attributes & BATCH_COMPRESSION_MASK) == COMPRESSION_ZSTD && !rules->allow_zstd)
        return fail(err, ERR_UNSUPPORTED_COMPRESSION_TYPE, "zstd needs Produce v7 or later");
    if (out->size < bytes.len)
        return fail(err, ERR_INVALID_RECORD,
                    "a partition takes exactly one batch per request, and %zu bytes follow it",
                    bytes.len - out->size);
    if (out->base_offset != 0)
        return fail(err, ERR_INVALID_RECORD, "a produced batch has base offset 0, not %" PRId64,
                    out->base_offset);
    if (out->size > rules->max_bytes)
        return fail(err, ERR_MESSAGE_TOO_LARGE,
                    "the batch has %zu bytes and the limit is %zu; send smaller batches or raise "
                    "max.message.bytes",
                    out->size, rules->max_bytes);
    return batch_check_crc(out, err);
}

static bool check_header(const struct batch *batch, struct error *err)
{
    if (batch->record_count <= 0)
        return fail(err, ERR_INVALID_RECORD, "a batch needs a record, and this one declares %d",
                    batch->record_count);
    if (batch->last_offset_delta != batch->record_count - 1)
        return fail(err, ERR_INVALID_RECORD,
                    "the batch declares %d records, but its last offset delta is %d",
                    batch->record_count, batch->last_offset_delta);
    if (batch->attributes & BATCH_CONTROL)
        return fail(err, ERR_INVALID_RECORD, "clients may not write control batches");
    if ((batch->attributes & BATCH_TRANSACTIONAL) && batch->producer_id < 0)
        return fail(err, ERR_INVALID_RECORD, "a transactional batch needs a producer id");
    if (batch->producer_id >= 0 && batch->base_sequence < 0)
        return fail(err, ERR_INVALID_RECORD,
                    "the batch of producer %" PRId64 " needs a sequence number, and has %d",
                    batch->producer_id, batch->base_sequence);
    /* With a time, Kafka takes such a batch and makes it CreateTime, and so do we. */
    if ((batch->attributes & BATCH_LOG_APPEND_TIME) && batch->max_timestamp == -1)
        return fail(err, ERR_INVALID_TIMESTAMP,
                    "only a broker may give a batch the timestamp type LogAppendTime");
    return true;
}

static enum error_code breach_of(const struct batch_rules *rules, const struct raw_record *raw,
                                 int64_t timestamp)
{
    if (rules->needs_keys && raw->key.data == NULL)
        return ERR_INVALID_RECORD;
    if (rules->limits_timestamps && timestamp != -1 &&
        (timestamp < rules->earliest_timestamp || timestamp > rules->latest_timestamp))
        return ERR_INVALID_TIMESTAMP;
    return ERR_NONE;
}

static void explain_breach(const struct batch_rules *rules, struct culprit culprit,
                           int64_t timestamp, struct error *err)
{
    if (culprit.code == ERR_INVALID_RECORD)
        error_set(err, culprit.code,
                  "record %d has no key, and a compacted topic needs one in every record",
                  culprit.index);
    else
        error_set(err, culprit.code,
                  "record %d has timestamp %" PRId64 ", outside %" PRId64 " to %" PRId64
                  "; check the producer's clock, or raise message.timestamp.%s.max.ms",
                  culprit.index, timestamp, rules->earliest_timestamp, rules->latest_timestamp,
                  timestamp < rules->earliest_timestamp ? "before" : "after");
}

/* Reads a batch that has a culprit again, for all of them. The error is that of the first bad
 * timestamp, or failing that of the first missing key. */
static void blame_records(struct reader rest, const struct batch *batch,
                          const struct batch_rules *rules, struct error *err)
{
    struct culprits *culprits = rules->culprits != NULL ? rules->culprits : &(struct culprits){0};
    size_t count = 0;
    bool readable = true;

    for (int32_t i = 0; i < batch->record_count; i++) {
        struct raw_record raw;

        readable = cursor_next(&rest, batch, i, &raw, err);
        if (!readable)
            break;

        int64_t timestamp = raw_record_timestamp(&raw, batch);
        struct culprit culprit = {i, breach_of(rules, &raw, timestamp)};
        if (culprit.code == ERR_NONE)
            continue;
        if (count == 0 || (culprit.code == ERR_INVALID_TIMESTAMP && err->code != culprit.code))
            explain_breach(rules, culprit, timestamp, err);
        if (++count <= culprits->max)
            VEC_PUSH(culprits->list, culprit);
    }
    if (!readable || count > culprits->max)
        VEC_FREE(culprits->list);
}

static bool check_records(struct cursor *cursor, const struct batch *batch,
                          const struct batch_rules *rules, int64_t *max_timestamp,
                          struct error *err)
{
    bool has_topic_rules = rules->needs_keys || rules->limits_timestamps;
    struct reader rest = cursor->rest; /* A copy can stay in registers. */
    int64_t latest = -1;

    for (int32_t i = 0; i < batch->record_count; i++) {
        struct raw_record raw;

        if (!cursor_next(&rest, batch, i, &raw, err))
            return false;
        if (raw.offset_delta != i)
            return fail(err, ERR_INVALID_RECORD,
                        "record %d has offset delta %" PRId64 "; they must count up from 0", i,
                        raw.offset_delta);

        int64_t timestamp = raw_record_timestamp(&raw, batch);
        if (__builtin_expect(has_topic_rules, false) &&
            breach_of(rules, &raw, timestamp) != ERR_NONE) {
            blame_records(cursor->rest, batch, rules, err);
            return false;
        }
        latest = MAX(latest, timestamp);
    }
    cursor->rest = rest;
    *max_timestamp = latest;
    return cursor_check_end(cursor, batch, err);
}

static bool recode(struct slice records, const struct batch_rules *rules, struct batch *batch,
                   struct error *err)
{
    buffer_extend(rules->recoded, BATCH_HEADER_BYTES);
    compress_append_level(rules->codec, rules->level, records, rules->recoded);
    batch->data = rules->recoded->data;
    batch->size = rules->recoded->len;
    batch->attributes =
        (int16_t)((batch->attributes & ~BATCH_COMPRESSION_MASK) | (int)rules->codec);
    if (batch->size > rules->max_bytes)
        return fail(err, ERR_MESSAGE_TOO_LARGE,
                    "in the topic's compression.type the batch has %zu bytes, and the limit is "
                    "%zu; send smaller batches or raise max.message.bytes",
                    batch->size, rules->max_bytes);
    return true;
}

bool batch_validate(uint8_t *data, size_t len, const struct batch_rules *rules, struct batch *out,
                    struct error *err)
{
    struct cursor cursor;
    int64_t max_timestamp = -1;

    if (!read_only_batch((struct slice){data, len}, rules, out, err) || !check_header(out, err) ||
        !cursor_open(&cursor, out, batch_plain_max_bytes(rules), err))
        return false;

    struct slice records = {cursor.rest.at, (size_t)(cursor.rest.end - cursor.rest.at)};
    bool recodes =
        rules->recoded != NULL && (out->attributes & BATCH_COMPRESSION_MASK) != (int)rules->codec;
    bool ok = check_records(&cursor, out, rules, &max_timestamp, err) &&
              (!recodes || recode(records, rules, out, err));
    cursor_close(&cursor);

    int16_t attributes = out->attributes & ~BATCH_LOG_APPEND_TIME;
    if (rules->append_time_ms != 0) {
        attributes |= BATCH_LOG_APPEND_TIME;
        max_timestamp = rules->append_time_ms;
    }
    if (ok && (recodes || out->max_timestamp != max_timestamp || out->attributes != attributes)) {
        out->attributes = attributes;
        out->max_timestamp = max_timestamp;
        batch_seal(recodes ? rules->recoded->data : data, out);
    }
    return ok;
}

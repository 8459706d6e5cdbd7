/* batch.c - The layout of a batch's header, and its checksum. */
#include "common/record/batch.h"

#include "common/base/endian.h"

#include <inttypes.h>
#include <isa-l/crc.h>

enum {
    AT_BASE_OFFSET = 0,
    AT_LENGTH = 8, /* Counts the bytes after itself. */
    AT_LEADER_EPOCH = 12,
    AT_MAGIC = 16, /* The same place in every format. */
    AT_CRC = 17,   /* Covers the bytes after itself. */
    AT_ATTRIBUTES = 21,
    AT_LAST_OFFSET_DELTA = 23,
    AT_BASE_TIMESTAMP = 27,
    AT_MAX_TIMESTAMP = 35,
    AT_PRODUCER_ID = 43,
    AT_PRODUCER_EPOCH = 51,
    AT_BASE_SEQUENCE = 53,
    AT_RECORD_COUNT = 57,

    PREFIX_BYTES = AT_LEADER_EPOCH,
    MAGIC = 2,

    LEGACY_AT_CRC = 12, /* Covers the bytes from the magic on. */
    LEGACY_AT_ATTRIBUTES = 17,
    LEGACY_AT_FIELDS = 18, /* In format 1 a timestamp, and then the key and the value. */
    LEGACY_LENGTH_MIN = 14,
};

uint32_t crc32c(uint32_t crc, const void *data, size_t len)
{
    uint8_t *next = (uint8_t *)data; /* ISA-L only reads it. */

    crc = ~crc;
    while (len > 0) {
        size_t step = MIN(len, (size_t)1 << 30); /* It takes an int. */
        crc = crc32_iscsi(next, (int)step, crc);
        next += step;
        len -= step;
    }
    return ~crc;
}

static uint32_t legacy_crc32(uint32_t crc, const void *data, size_t len)
{
    return crc32_gzip_refl(crc, data, len);
}

struct batch_checksum batch_checksum_of(const uint8_t *header)
{
    if (header[AT_MAGIC] == MAGIC)
        return (struct batch_checksum){(uint32_t)load_be32(header + AT_CRC), AT_ATTRIBUTES, crc32c};
    return (struct batch_checksum){(uint32_t)load_be32(header + LEGACY_AT_CRC), AT_MAGIC,
                                   legacy_crc32};
}

static uint32_t checksum(const uint8_t *data, size_t size)
{
    struct batch_checksum sum = batch_checksum_of(data);

    return sum.update(0, data + sum.from, size - sum.from);
}

/* Its length must be possible too, or a run of zeros would pass for one. */
static bool looks_legacy(struct slice bytes)
{
    return bytes.len > AT_MAGIC && bytes.data[AT_MAGIC] < MAGIC &&
           load_be32(bytes.data + AT_LENGTH) >= LEGACY_LENGTH_MIN;
}

static bool decode_legacy_header(struct slice bytes, struct batch *out, struct error *err)
{
    const uint8_t *data = bytes.data;
    bool timed = data[AT_MAGIC] == 1;
    size_t key_at = LEGACY_AT_FIELDS + (timed ? sizeof(int64_t) : 0);
    int64_t size = (int64_t)load_be32(data + AT_LENGTH) + PREFIX_BYTES;
    int64_t payload_bytes = size - (int64_t)(key_at + 2 * sizeof(int32_t));

    if (bytes.len < key_at + sizeof(int32_t))
        return fail(err, ERR_CORRUPT_MESSAGE, "a message's header is cut short at %zu bytes",
                    bytes.len);
    /* This also tells a message from a batch whose magic is damaged, with no need to read it. */
    int32_t key_bytes = load_be32(data + key_at);
    if (size > INT32_MAX || key_bytes < -1 || MAX(key_bytes, 0) > payload_bytes)
        return fail(err, ERR_CORRUPT_MESSAGE,
                    "a message of %" PRId64 " bytes cannot have a key of length %d", size,
                    key_bytes);

    int64_t timestamp = timed ? load_be64(data + LEGACY_AT_FIELDS) : -1;
    int known_attributes = BATCH_COMPRESSION_MASK | (timed ? BATCH_LOG_APPEND_TIME : 0);
    *out = (struct batch){
        .data = data,
        .size = (size_t)size,
        .base_offset = load_be64(data + AT_BASE_OFFSET),
        .base_timestamp = timestamp,
        .max_timestamp = timestamp,
        .producer_id = -1,
        .leader_epoch = -1,
        .base_sequence = -1,
        .record_count = 1,
        .producer_epoch = -1,
        .attributes = (int16_t)(data[LEGACY_AT_ATTRIBUTES] & known_attributes),
        .legacy = true,
    };
    return true;
}

bool batch_decode_header(struct slice bytes, struct batch *out, struct error *err)
{
    const uint8_t *data = bytes.data;

    /* An old message can be shorter than our header, so it is looked for first. */
    if (looks_legacy(bytes))
        return fail(err, ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT,
                    "message format v%d is accepted only in Produce v0 to v2; anywhere else, "
                    "use record batches (v2)",
                    data[AT_MAGIC]);
    if (bytes.len < BATCH_HEADER_BYTES)
        return fail(err, ERR_CORRUPT_MESSAGE, "a batch's header needs %d bytes, and there are %zu",
                    BATCH_HEADER_BYTES, bytes.len);

    int32_t length = load_be32(data + AT_LENGTH);
    if (length < BATCH_HEADER_BYTES - PREFIX_BYTES || length > INT32_MAX - PREFIX_BYTES)
        return fail(err, ERR_CORRUPT_MESSAGE, "a batch cannot have the length %d", length);
    if (data[AT_MAGIC] != MAGIC)
        return fail(err, ERR_CORRUPT_MESSAGE, "a batch has the unknown magic %d", data[AT_MAGIC]);

    int64_t producer_id = load_be64(data + AT_PRODUCER_ID);
    *out = (struct batch){
        .data = data,
        .size = (size_t)length + PREFIX_BYTES,
        .base_offset = load_be64(data + AT_BASE_OFFSET),
        .base_timestamp = load_be64(data + AT_BASE_TIMESTAMP),
        .max_timestamp = load_be64(data + AT_MAX_TIMESTAMP),
        .producer_id = MAX(producer_id, -1), /* To Kafka, every negative id means none. */
        .leader_epoch = load_be32(data + AT_LEADER_EPOCH),
        .last_offset_delta = load_be32(data + AT_LAST_OFFSET_DELTA),
        .base_sequence = load_be32(data + AT_BASE_SEQUENCE),
        .record_count = load_be32(data + AT_RECORD_COUNT),
        .producer_epoch = load_be16(data + AT_PRODUCER_EPOCH),
        .attributes = load_be16(data + AT_ATTRIBUTES),
    };
    return true;
}

bool batch_read_header(struct slice bytes, struct batch *out, struct error *err)
{
    if (looks_legacy(bytes) ? !decode_legacy_header(bytes, out, err)
                            : !batch_decode_header(bytes, out, err))
        return false;
    if (out->base_offset < 0 || out->last_offset_delta < 0 ||
        out->base_offset >= INT64_MAX - out->last_offset_delta)
        return fail(err, ERR_CORRUPT_MESSAGE,
                    "a batch cannot have base offset %" PRId64 " and last offset delta %d",
                    out->base_offset, out->last_offset_delta);
    return true;
}

void batch_seal(uint8_t *data, const struct batch *batch)
{
    INVARIANT(batch->size >= BATCH_HEADER_BYTES && batch->size <= INT32_MAX);

    batch_stamp(data, batch->base_offset, batch->leader_epoch);
    store_be32(data + AT_LENGTH, (int32_t)(batch->size - PREFIX_BYTES));
    data[AT_MAGIC] = MAGIC;
    store_be16(data + AT_ATTRIBUTES, batch->attributes);
    store_be32(data + AT_LAST_OFFSET_DELTA, batch->last_offset_delta);
    store_be64(data + AT_BASE_TIMESTAMP, batch->base_timestamp);
    store_be64(data + AT_MAX_TIMESTAMP, batch->max_timestamp);
    store_be64(data + AT_PRODUCER_ID, batch->producer_id);
    store_be16(data + AT_PRODUCER_EPOCH, batch->producer_epoch);
    store_be32(data + AT_BASE_SEQUENCE, batch->base_sequence);
    store_be32(data + AT_RECORD_COUNT, batch->record_count);
    store_be32(data + AT_CRC, (int32_t)checksum(data, batch->size));
}

bool batch_check_crc(const struct batch *batch, struct error *err)
{
    uint32_t stored = batch_checksum_of(batch->data).stored;
    uint32_t computed = checksum(batch->data, batch->size);

    if (stored != computed)
        return fail(err, ERR_CORRUPT_MESSAGE,
                    "the batch at offset %" PRId64 " has CRC %08x, but its bytes give %08x",
                    batch->base_offset, stored, computed);
    return true;
}

bool batch_is_transactional(struct slice bytes)
{
    return bytes.len >= BATCH_HEADER_BYTES && bytes.data[AT_MAGIC] == MAGIC &&
           (load_be16(bytes.data + AT_ATTRIBUTES) & BATCH_TRANSACTIONAL);
}

void batch_stamp(uint8_t *data, int64_t base_offset, int32_t leader_epoch)
{
    store_be64(data + AT_BASE_OFFSET, base_offset);
    store_be32(data + AT_LEADER_EPOCH, leader_epoch);
}

bool batch_is_incomplete(struct slice bytes)
{
    return bytes.len < PREFIX_BYTES ||
           load_be32(bytes.data + AT_LENGTH) > (int64_t)(bytes.len - PREFIX_BYTES);
}

bool batches_verify(struct slice *batches, struct error *err)
{
    struct slice rest = *batches;

    while (!batch_is_incomplete(rest)) {
        struct batch batch;

        if (!batch_read_header(rest, &batch, err) || !batch_check_crc(&batch, err))
            return false;
        rest = (struct slice){rest.data + batch.size, rest.len - batch.size};
    }
    batches->len -= rest.len;
    return true;
}

/* batch.h - A record batch: its header and its checksum.
 *
 * We write only magic 2. In a log from Kafka, each message of format 0 or 1 counts as a batch too,
 * with no producer and no leader epoch.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/slice.h"

enum {
    BATCH_HEADER_BYTES = 61,

    BATCH_COMPRESSION_MASK = 0x07,
    BATCH_LOG_APPEND_TIME = 0x08,
    BATCH_TRANSACTIONAL = 0x10,
    BATCH_CONTROL = 0x20,
    BATCH_DELETE_HORIZON = 0x40,
};

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_SNAPPY,
    COMPRESSION_LZ4,
    COMPRESSION_ZSTD,
};

/* The header, decoded. */
struct batch {
    const uint8_t *data; /* Borrowed: where the batch starts. */
    size_t size;         /* Of the whole batch. */
    int64_t base_offset;
    int64_t base_timestamp;
    int64_t max_timestamp;
    int64_t producer_id; /* -1 if there is none. */
    int32_t leader_epoch;
    int32_t last_offset_delta;
    int32_t base_sequence;
    int32_t record_count;
    int16_t producer_epoch;
    int16_t attributes;
    bool legacy; /* A message of format 0 or 1. It may be shorter than BATCH_HEADER_BYTES. */
};

/* A compressed old message tells only its last offset, so it reads as one record at that offset.
 * Its other records lie in what looks like a gap before it. */
static inline bool batch_is_wrapper(const struct batch *batch)
{
    return batch->legacy && (batch->attributes & BATCH_COMPRESSION_MASK) != COMPRESSION_NONE;
}

/* The offset after its last. */
static inline int64_t batch_end_offset(const struct batch *batch)
{
    return batch->base_offset + batch->last_offset_delta + 1;
}

/* Decodes the header at the front of `bytes`, which need not hold the records. On success the size
 * covers at least a header, and the offsets are not negative and do not overflow. Fails with
 * ERR_CORRUPT_MESSAGE. */
bool batch_read_header(struct slice bytes, struct batch *out, struct error *err);

/* The same for what a client sent: the offsets are left unchecked, and magic 0 and 1 are
 * ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT. */
bool batch_decode_header(struct slice bytes, struct batch *out, struct error *err);

/* Writes the header of `batch` at `data`, and a checksum over it and the records that follow. */
void batch_seal(uint8_t *data, const struct batch *batch);

/* Needs the whole batch at `data`. Fails with ERR_CORRUPT_MESSAGE. */
bool batch_check_crc(const struct batch *batch, struct error *err);

/* For checking a batch piece by piece. The sum starts at 0, and runs to the batch's end. */
struct batch_checksum {
    uint32_t stored;
    size_t from; /* Within the header. */
    uint32_t (*update)(uint32_t crc, const void *data, size_t len);
};

/* Takes bytes that batch_read_header has accepted. */
struct batch_checksum batch_checksum_of(const uint8_t *header);

/* A quick look at bytes that may be anything. */
bool batch_is_transactional(struct slice bytes);

/* Sets the two fields that the checksum leaves out. */
void batch_stamp(uint8_t *data, int64_t base_offset, int32_t leader_epoch);

/* Whether `bytes` end before the batch at their front does. */
bool batch_is_incomplete(struct slice bytes);

/* Checks the header and checksum of each batch that a leader sent, and drops from `batches` the
 * incomplete one that a fetch may end with. */
bool batches_verify(struct slice *batches, struct error *err);

/* CRC-32C. Pass 0 to start, or the last result to go on. */
uint32_t crc32c(uint32_t crc, const void *data, size_t len);

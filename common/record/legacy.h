/* legacy.h - Message formats 0 and 1, which clients spoke before Kafka 0.11, to and from batches.
 *
 * Thread: any, and under no lock: it compresses and decompresses.
 */
#pragma once

#include "common/record/validate.h"

/* Whether `bytes`, which may be anything, begin like a message of either format. */
bool legacy_is_message_set(struct slice bytes);

/* Writes what a client produced into the empty buffer `out` as one batch, in the client's codec.
 * Only the limits on size are taken from `rules`: the batch has yet to pass batch_validate.
 * Records of format 0 get the timestamp -1. The caller frees `out` either way. */
bool legacy_upconvert(struct slice set, const struct batch_rules *rules, struct buffer *out,
                      struct error *err);

/* The first record is converted whatever the two limits say. */
struct downconversion {
    int magic;
    size_t max_bytes;       /* Of the messages as they are sent. */
    size_t max_plain_bytes; /* Of the same before compression. This bounds time and memory. */
    int64_t offset;         /* The first that is wanted. It moves past what has been dealt with. */

    size_t plain_bytes;
    bool full; /* A limit left records out. */
};

/* Writes the records of stored batches into the empty buffer `out` as messages, in the same codec.
 * Headers and control batches are left out, so `offset` may move though nothing is written.
 * A batch in zstd is ERR_UNSUPPORTED_COMPRESSION_TYPE. That, or damage, is a failure only if no
 * message comes before it. The caller frees `out` either way. */
bool legacy_downconvert(struct slice batches, struct downconversion *job, struct buffer *out,
                        struct error *err);

/* validate.h - Whether the bytes that a client produced may enter a log.
 *
 * Thread: any, and under no lock: it may decompress.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/buffer.h"
#include "common/record/batch.h"

/* A record that breaks a topic's rules. */
struct culprit {
    int32_t index;
    enum error_code code;
};

/* All of a batch's culprits, or none if there are over `max`: a client takes any record that is
 * not listed to be innocent. The caller frees the list. */
struct culprits {
    size_t max;
    VEC(struct culprit) list;
};

/* Beyond the first two members, zeroes ask for nothing. */
struct batch_rules {
    size_t max_bytes; /* max.message.bytes */
    bool allow_zstd;  /* From Produce v7. */
    bool needs_keys;

    bool limits_timestamps;
    int64_t earliest_timestamp;
    int64_t latest_timestamp;
    int64_t append_time_ms; /* Unless 0, the batch gets this as its LogAppendTime. */

    struct culprits *culprits; /* If set, it is filled when keys or timestamps fail the batch. */

    /* If set, a batch in any other codec is written again into this empty buffer. */
    struct buffer *recoded;
    enum compression codec;
    int level;
};

/* What one batch's records may decompress to: 128 MiB, or 16 times `max_bytes` if that is more, but
 * never over 1 GiB. */
size_t batch_plain_max_bytes(const struct batch_rules *rules);

/* Accepts exactly one batch whose checksum and records are sound, and otherwise fails with the code
 * that Kafka gives. A wrong max timestamp is corrected in place, along with the checksum.
 * A recoded batch is then in that buffer, where `out` points.
 * One that decompresses too far is ERR_MESSAGE_TOO_LARGE. */
bool batch_validate(uint8_t *data, size_t len, const struct batch_rules *rules, struct batch *out,
                    struct error *err);

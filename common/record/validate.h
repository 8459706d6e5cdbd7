/* validate.h - Whether the bytes that a client produced may enter a log.
 *
 * Thread: any, and under no lock: it may decompress.
 */
#pragma once

#include "common/record/batch.h"

struct batch_rules {
    size_t max_bytes; /* max.message.bytes */
    bool allow_zstd;  /* From Produce v7. */
};

/* Accepts exactly one batch whose checksum and records are sound, and otherwise fails with the code
 * that Kafka gives. A wrong max timestamp is corrected in place, along with the checksum.
 * Records may decompress to 128 MiB, or to 16 times `max_bytes` if that is more, but never to over
 * 1 GiB; beyond that the batch is ERR_MESSAGE_TOO_LARGE. */
bool batch_validate(uint8_t *data, size_t len, const struct batch_rules *rules, struct batch *out,
                    struct error *err);

/* compression.h - The four codecs, in the framings that Kafka's clients use.
 *
 * Owns:   each thread's decoders and scratch buffer, until that thread exits.
 * Thread: any.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/record/batch.h"

/* Snappy-java's stream header: a magic, its version, and the oldest version that can read it. */
#define XERIAL_HEADER "\x82SNAPPY\0\0\0\0\1\0\0\0\1"

enum {
    XERIAL_MAGIC_BYTES = 8,
    XERIAL_HEADER_BYTES = sizeof XERIAL_HEADER - 1,
};

/* Appends `plain` to `out` in the codec's form. */
void compress_append(enum compression codec, struct slice plain, struct buffer *out);

/* The same at a level in the range that Kafka allows for that codec, if it has levels. */
void compress_append_level(enum compression codec, int level, struct slice plain,
                           struct buffer *out);

/* On success, `out` is lent until decompress_release. Fails with ERR_MESSAGE_TOO_LARGE beyond
 * `max_bytes`, with ERR_UNSUPPORTED_COMPRESSION_TYPE for an unknown codec, and with
 * ERR_INVALID_RECORD for a stream that is damaged or in a form that Java clients cannot read. */
bool decompress(enum compression codec, struct slice packed, size_t max_bytes, struct buffer *out,
                struct error *err);
void decompress_release(struct buffer *out);

/* All that this thread has ever decompressed, refused batches included: a measure of its work. */
uint64_t decompress_total_bytes(void);

/* legacy_message.h - One message of format 0 or 1. Private to this folder.
 *
 * A compressed message is a wrapper: its value holds other messages, which are not compressed.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/record/batch.h"

struct legacy_message {
    int64_t offset;
    int magic;
    int attributes;    /* The codec, and in format 1 the type of timestamp, as in a batch. */
    int64_t timestamp; /* Format 0 has none, which reads as -1. */
    struct slice key;
    struct slice value;
};

size_t legacy_message_size(const struct legacy_message *message);

/* Takes a whole message with a sound checksum off the front of `set`. */
bool legacy_message_take(struct slice *set, struct legacy_message *out, struct error *err);
void legacy_message_put(const struct legacy_message *message, struct buffer *out);

/* As `decompress` and `compress_append`, with the quirks of the wrapper's format. */
bool legacy_unwrap(const struct legacy_message *wrapper, size_t max_bytes, struct buffer *out,
                   struct error *err);
void legacy_wrap(struct legacy_message wrapper, struct slice inner, struct buffer *out);

/* buffer.h - Growable bytes on the heap. Zeroed, a buffer is empty. */
#pragma once

#include "common/base/slice.h"

struct buffer {
    uint8_t *data;
    size_t len;
    size_t capacity;
};

/* Makes room for `extra` more bytes. Growth moves the data. */
void buffer_reserve(struct buffer *buffer, size_t extra);

/* Adds `len` bytes for the caller to fill, and returns them. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t len)
{
    if (buffer->data == NULL || len > buffer->capacity - buffer->len)
        buffer_reserve(buffer, len);
    buffer->len += len;
    return buffer->data + buffer->len - len;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t len)
{
    if (len > 0)
        memcpy(buffer_extend(buffer, len), data, len);
}

/* Appends text, and leaves a terminator after it that `len` does not count. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return buffer->data ? (struct slice){buffer->data, buffer->len} : SLICE_EMPTY;
}

void buffer_free(struct buffer *buffer);

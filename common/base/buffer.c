#include "common/base/buffer.h"

#include "common/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    CAPACITY_MIN = 256
};

void buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->data != NULL && extra <= buffer->capacity - buffer->len)
        return;
    INVARIANT(extra < SIZE_MAX / 2);
    buffer->capacity = MAX(MAX(buffer->len + extra, 2 * buffer->capacity), CAPACITY_MIN);
    buffer->data = xrealloc(buffer->data, buffer->capacity);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    INVARIANT(len >= 0);

    buffer_reserve(buffer, (size_t)len + 1);
    va_start(args, format);
    vsnprintf((char *)buffer->data + buffer->len, (size_t)len + 1, format, args);
    va_end(args);
    buffer->len += (size_t)len;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

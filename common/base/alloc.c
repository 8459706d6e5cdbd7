#include "common/base/alloc.h"

#include "common/base/logging.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_abort(void *memory)
{
    if (memory == NULL) {
        LOG_ERROR("out of memory");
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return or_abort(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return or_abort(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *old, size_t size)
{
    return or_abort(realloc(old, MAX(size, 1)));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    return size > 0 ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return or_abort(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(len < 0 ? NULL : text);
}

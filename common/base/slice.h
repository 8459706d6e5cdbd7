/* slice.h - Borrowed bytes. Kafka's strings have no terminator, may hold NUL and may be null. */
#pragma once

#include "common/base/macros.h"

#include <string.h>

struct slice {
    const uint8_t *data; /* NULL is Kafka's null, which differs from empty. */
    size_t len;
};

#define SLICE_EMPTY ((struct slice){(const uint8_t *)"", 0})

/* The two arguments of a "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).len, (slice).data ? (const char *)(slice).data : ""

/* NULL gives the null slice. */
static inline struct slice slice_of(const char *text)
{
    return (struct slice){(const uint8_t *)text, text ? strlen(text) : 0};
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

/* Orders bytewise, like strcmp. */
static inline int slice_compare(struct slice a, struct slice b)
{
    int order = a.len > 0 && b.len > 0 ? memcmp(a.data, b.data, MIN(a.len, b.len)) : 0;
    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equal(slice, slice_of(text));
}

/* Moves the first `len` bytes of `from` to `out`; false if it has fewer. */
static inline bool slice_take(struct slice *from, size_t len, struct slice *out)
{
    if (len > from->len)
        return false;
    *out = (struct slice){from->data, len};
    if (len > 0)
        *from = (struct slice){from->data + len, from->len - len};
    return true;
}

/* A terminated copy on the heap; NULL for the null slice. */
char *slice_dup(struct slice slice);

/* Reads the whole slice as a decimal integer with an optional sign. */
bool slice_to_int64(struct slice text, int64_t *out);

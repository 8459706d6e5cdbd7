/* alloc.h - Heap allocation that aborts instead of failing, and a growable array.
 *
 * Bound any size that comes from outside before allocating by it.
 */
#pragma once

#include "common/base/macros.h"

#include <stdlib.h>

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

void *xmalloc(size_t size) ALLOCATES;
void *xcalloc(size_t count, size_t size) ALLOCATES;
void *xrealloc(void *old, size_t size) ALLOCATES;
void *xmemdup(const void *data, size_t size) ALLOCATES;
char *xstrdup(const char *text) ALLOCATES;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) ALLOCATES;

/* A growable array. Zeroed, it is empty. Growth moves the items. */
#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define VEC_PUSH(vec, ...)                                                                \
    do {                                                                                  \
        if ((vec).count == (vec).capacity) {                                              \
            (vec).capacity = (vec).capacity ? 2 * (vec).capacity : 4;                     \
            (vec).items =                                                                 \
                xrealloc((vec).items, (vec).capacity * sizeof(__typeof__(*(vec).items))); \
        }                                                                                 \
        (vec).items[(vec).count] = (__VA_ARGS__);                                         \
        (vec).count++;                                                                    \
    } while (0)

#define VEC_FREE(vec) (free((vec).items), (vec).items = NULL, (vec).count = (vec).capacity = 0)

/* arena.h - Memory that is allocated piece by piece and freed all at once.
 *
 * Thread: one at a time. Zeroed, an arena is empty.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/slice.h"

struct arena {
    struct arena_block *blocks;
    uint8_t *next;
    size_t left_bytes;
    size_t total_bytes; /* Of all its blocks. */
};

/* Zeroed memory, aligned for any of our types. Never NULL, even for a size of zero. */
void *arena_alloc(struct arena *arena, size_t size) ALLOCATES;
void *arena_array(struct arena *arena, size_t count, size_t size) ALLOCATES;
void *arena_memdup(struct arena *arena, const void *data, size_t size) ALLOCATES;

/* Both results are followed by a terminator. The copy of a null slice is null. */
struct slice arena_copy(struct arena *arena, struct slice slice);
struct slice arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Leaves the arena empty and usable. */
void arena_free(struct arena *arena);

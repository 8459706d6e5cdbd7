#include "common/base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    ALIGNMENT = 8,
    /* A small request fits in the first block, and malloc serves that size from its thread cache.
     */
    FIRST_BLOCK_BYTES = 1000,
    BLOCK_BYTES = 8000,
};

struct arena_block {
    struct arena_block *next;
    _Alignas(ALIGNMENT) uint8_t bytes[];
};

static uint8_t *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = xmalloc(sizeof *block + size);

    block->next = arena->blocks;
    arena->blocks = block;
    arena->total_bytes += size;
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    return block->bytes;
}

static void *take(struct arena *arena, size_t size)
{
    INVARIANT(size < SIZE_MAX / 2);
    size_t padded = roundup(MAX(size, 1), (size_t)ALIGNMENT);
    uint8_t *memory;

    if (padded > arena->left_bytes && padded > FIRST_BLOCK_BYTES) {
        memory = add_block(arena, padded);
    } else {
        if (padded > arena->left_bytes) {
            arena->left_bytes = arena->next ? BLOCK_BYTES : FIRST_BLOCK_BYTES;
            arena->next = add_block(arena, arena->left_bytes);
        }
        memory = arena->next;
        arena->next += padded;
        arena->left_bytes -= padded;
    }
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(take(arena, size), 0, size);
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;

    INVARIANT(!__builtin_mul_overflow(count, size, &total));
    return arena_alloc(arena, total);
}

void *arena_memdup(struct arena *arena, const void *data, size_t size)
{
    void *copy = take(arena, size);
    return size > 0 ? memcpy(copy, data, size) : copy;
}

struct slice arena_copy(struct arena *arena, struct slice slice)
{
    if (slice.data == NULL)
        return slice;
    uint8_t *copy = memcpy(take(arena, slice.len + 1), slice.data, slice.len);
    copy[slice.len] = '\0';
    return (struct slice){copy, slice.len};
}

struct slice arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    INVARIANT(len >= 0);

    uint8_t *text = take(arena, (size_t)len + 1);
    va_start(args, format);
    vsnprintf((char *)text, (size_t)len + 1, format, args);
    va_end(args);
    return (struct slice){text, (size_t)len};
}

void arena_free(struct arena *arena)
{
    /* The arena itself may live in one of its blocks. */
    struct arena_block *block = arena->blocks;

    *arena = (struct arena){0};
    while (block != NULL) {
        struct arena_block *next = block->next;
        free(block);
        block = next;
    }
}

/* tail.h - Where a log's latest batches lie, so that reading near its end takes no system call.
 *
 * Thread: its log's. Zeroed, it is empty and holds no memory.
 */
#pragma once

#include "common/base/macros.h"

struct batch_place {
    int64_t end_offset;
    int64_t written_at_ms; /* On the clock of tail_now_ms; 0 if that is not known. */
    int32_t position;      /* In its own segment. */
    int32_t size;
};

struct tail {
    struct batch_place *ring;
    uint32_t capacity; /* A power of two. */
    uint32_t first;
    uint32_t count;
    int64_t from_offset; /* Every batch that ends after this is in the ring. */
};

int64_t tail_now_ms(void);

/* `log_end_offset` is from before this batch. */
void tail_add(struct tail *tail, int64_t log_end_offset, struct batch_place place);

/* The first batch that ends after `offset`, or NULL if the ring does not reach that far back. */
const struct batch_place *tail_find(const struct tail *tail, int64_t offset);

/* Whether it was written so lately that it must still be in the page cache. */
bool batch_place_is_fresh(const struct batch_place *place);

void tail_clear(struct tail *tail);

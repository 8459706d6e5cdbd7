/* tail.c - Where a log's latest batches lie. */
#include "broker/log/tail.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"

enum {
    CAPACITY_MIN = 4,
    CAPACITY_MAX = 512,
    COVER_MS = 1000, /* The ring grows while it holds less than this much of the log's past. */
    FRESH_MS = 2000,
};

int64_t tail_now_ms(void)
{
    return clock_read_ms(CLOCK_MONOTONIC_COARSE);
}

static struct batch_place *place_at(const struct tail *tail, uint32_t age_rank)
{
    return &tail->ring[(tail->first + age_rank) & (tail->capacity - 1)];
}

static void grow(struct tail *tail)
{
    uint32_t capacity = MAX(2 * tail->capacity, (uint32_t)CAPACITY_MIN);
    struct batch_place *ring = xmalloc(capacity * sizeof *ring);

    for (uint32_t i = 0; i < tail->count; i++)
        ring[i] = *place_at(tail, i);
    free(tail->ring);
    tail->ring = ring;
    tail->capacity = capacity;
    tail->first = 0;
}

void tail_add(struct tail *tail, int64_t log_end_offset, struct batch_place place)
{
    if (tail->ring == NULL) {
        tail->from_offset = log_end_offset;
        grow(tail);
    } else if (tail->count == tail->capacity) {
        const struct batch_place *oldest = place_at(tail, 0);
        if (tail->capacity < CAPACITY_MAX &&
            place.written_at_ms - oldest->written_at_ms < COVER_MS) {
            grow(tail);
        } else {
            tail->from_offset = oldest->end_offset;
            tail->first++;
            tail->count--;
        }
    }
    *place_at(tail, tail->count++) = place;
}

const struct batch_place *tail_find(const struct tail *tail, int64_t offset)
{
    uint32_t low = 0;
    uint32_t high = tail->count;

    if (offset < tail->from_offset)
        return NULL;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (place_at(tail, middle)->end_offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < tail->count ? place_at(tail, low) : NULL;
}

bool batch_place_is_fresh(const struct batch_place *place)
{
    return place->written_at_ms != 0 && tail_now_ms() - place->written_at_ms < FRESH_MS;
}

void tail_clear(struct tail *tail)
{
    free(tail->ring);
    *tail = (struct tail){0};
}

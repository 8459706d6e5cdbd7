/* budget.h - The memory for large frames that are still arriving, shared by all connections.
 *
 * Frames take their turn by age, in two lanes, so that a crowd of huge ones cannot hold up those of
 * the size that clients send by default. The oldest in each lane gets what it asks for, budget or
 * not; otherwise frames that each hold a part could wait for each other for ever.
 *
 * Thread: any. A claim is used by one loop. Small frames never come here.
 */
#pragma once

#include "common/net/loop.h"

#include <pthread.h>

enum {
    BUDGET_ORDINARY_MAX_BYTES = 4 << 20
};

/* One frame's share. Set `loop` and `granted`, and zero the rest. */
struct claim {
    struct loop *loop;
    struct task *granted;     /* Posted when a wait ends. */
    struct budget_lane *lane; /* NULL unless it holds or waits. */

    /* The budget's. */
    size_t held_bytes;
    size_t wanted_bytes; /* More than it holds while it waits. */
    struct claim *prev, *next;
};

struct budget_lane {
    struct claim *claims; /* Oldest first. */
    size_t held_bytes;
    _Atomic size_t waiting;
};

struct budget {
    pthread_mutex_t mutex;
    size_t max_bytes;
    struct budget_lane ordinary;
    struct budget_lane huge;
};

void budget_init(struct budget *budget, size_t max_bytes);

/* Whether the claim now holds `bytes` in all, of a frame of `frame_bytes`. If not, it waits in
 * line; ask for the same again once `granted` has run. */
bool budget_claim(struct budget *budget, struct claim *claim, size_t frame_bytes, size_t bytes);

/* Gives back what it holds, and its place in line. `granted` is not posted after this. */
void budget_release(struct budget *budget, struct claim *claim);

/* Whether a frame waits that could use what this claim holds. */
bool budget_is_wanted(const struct budget *budget, const struct claim *claim);

/* timing.h - Fine clocks, the schedule of a fixed rate, and percentiles.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/alloc.h"

#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Writers and readers both work out from this when a request was due, so they share no state. */
struct pace {
    int64_t started_at_ns;
    size_t rate; /* Requests a second; 0 if there is no schedule. */
    size_t lanes;
};

/* The lanes take turns: this is for the request that has `earlier` before it in its lane. */
static inline int64_t pace_due_at_ns(struct pace pace, size_t lane, size_t earlier)
{
    return pace.started_at_ns +
           (int64_t)(earlier * pace.lanes + lane) * NS_PER_S / (int64_t)pace.rate;
}

struct delays {
    VEC(int64_t) ns;
};

/* Prints "NAME_p50_ns" and "NAME_p99_ns" as JSON members, each followed by a comma; 0 if empty. */
void delays_print(struct delays *delays, const char *name);

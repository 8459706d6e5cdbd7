/* throttle.h - Holds a flow of bytes to a rate.
 *
 * A batch cannot be split, so a sender may overdraw, and then waits until the debt is paid.
 *
 * Thread: a bucket is pure, and one thread's; a throttle shares one between any.
 */
#pragma once

#include "common/base/macros.h"

#include <pthread.h>

#define RATE_UNLIMITED INT64_MAX

enum {
    /* So that a rate that has been raised or lifted is soon noticed. */
    THROTTLE_WAIT_MAX_MS = 250
};

struct bucket {
    int64_t bytes_per_second;
    double balance_bytes;
    int64_t at_ms;
};

/* One of the two is 0. */
struct allowance {
    size_t bytes;    /* What to ask for now; SIZE_MAX if there is no limit. */
    int64_t wait_ms; /* When to ask again. */
};

struct allowance bucket_allowance(struct bucket *bucket, int64_t now_ms);
void bucket_spend(struct bucket *bucket, size_t bytes, int64_t now_ms);

/* Zeroed, it has no limit. */
struct throttle {
    _Atomic bool limited;
    pthread_mutex_t mutex;
    struct bucket bucket;
};

void throttle_set_rate(struct throttle *throttle, int64_t bytes_per_second);
struct allowance throttle_allowance(struct throttle *throttle);
void throttle_spend(struct throttle *throttle, size_t bytes);

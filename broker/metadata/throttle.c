/* throttle.c - A token bucket, and the lock and the clock around it. */
#include "broker/metadata/throttle.h"

#include "common/base/clock.h"

enum {
    /* A portion is both the most that can be saved up and the size of a request, so a throttled
     * flow makes about this many requests a second whatever its rate. */
    PORTIONS_PER_SECOND = 10
};

static int64_t portion_bytes(const struct bucket *bucket)
{
    return MIN(MAX(bucket->bytes_per_second / PORTIONS_PER_SECOND, 1), INT32_MAX);
}

static void refill(struct bucket *bucket, int64_t now_ms)
{
    double earned = (double)bucket->bytes_per_second * (double)(now_ms - bucket->at_ms) / 1000;

    bucket->balance_bytes = MIN(bucket->balance_bytes + earned, (double)portion_bytes(bucket));
    bucket->at_ms = now_ms;
}

struct allowance bucket_allowance(struct bucket *bucket, int64_t now_ms)
{
    refill(bucket, now_ms);
    if (bucket->bytes_per_second == 0)
        return (struct allowance){.wait_ms = THROTTLE_WAIT_MAX_MS};
    if (bucket->balance_bytes >= 0)
        return (struct allowance){.bytes = (size_t)portion_bytes(bucket)};

    double wait_ms = 1 - bucket->balance_bytes * 1000 / (double)bucket->bytes_per_second;
    return (struct allowance){.wait_ms = (int64_t)MIN(wait_ms, THROTTLE_WAIT_MAX_MS)};
}

void bucket_spend(struct bucket *bucket, size_t bytes, int64_t now_ms)
{
    refill(bucket, now_ms);
    bucket->balance_bytes -= (double)bytes;
}

void throttle_set_rate(struct throttle *throttle, int64_t bytes_per_second)
{
    pthread_mutex_lock(&throttle->mutex);
    if (!throttle->limited || throttle->bucket.bytes_per_second != bytes_per_second)
        throttle->bucket = (struct bucket){bytes_per_second, 0, clock_monotonic_ms()};
    throttle->limited = bytes_per_second != RATE_UNLIMITED;
    pthread_mutex_unlock(&throttle->mutex);
}

struct allowance throttle_allowance(struct throttle *throttle)
{
    if (!throttle->limited)
        return (struct allowance){.bytes = SIZE_MAX};

    pthread_mutex_lock(&throttle->mutex);
    struct allowance allowance = bucket_allowance(&throttle->bucket, clock_monotonic_ms());
    pthread_mutex_unlock(&throttle->mutex);
    return allowance;
}

void throttle_spend(struct throttle *throttle, size_t bytes)
{
    if (!throttle->limited || bytes == 0)
        return;
    pthread_mutex_lock(&throttle->mutex);
    bucket_spend(&throttle->bucket, bytes, clock_monotonic_ms());
    pthread_mutex_unlock(&throttle->mutex);
}

#include "common/base/logging_rare.h"

#include "common/base/clock.h"

#include <pthread.h>

enum {
    PERIOD_MS = 10000,
    REPEAT_PERIOD_MS = 60000,
    REPEAT_LINES = 10,
    REPEATS_TRACKED = 256,
};

struct repeat {
    uint64_t hash;
    int64_t seen_at_ms;
    struct log_allowance allowance;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct repeat repeats[REPEATS_TRACKED];

static int64_t spend(struct log_allowance *allowance, int lines, int64_t period_ms, int64_t now_ms)
{
    if (now_ms >= allowance->renews_at_ms) {
        allowance->renews_at_ms = now_ms + period_ms;
        allowance->lines_left = lines;
    }
    if (allowance->lines_left == 0) {
        allowance->left_out++;
        return -1;
    }
    int64_t left_out = allowance->left_out;
    allowance->lines_left--;
    allowance->left_out = 0;
    return left_out;
}

int64_t log_allowance_spend(struct log_allowance *allowance, int lines)
{
    pthread_mutex_lock(&mutex);
    int64_t left_out = spend(allowance, lines, PERIOD_MS, clock_monotonic_ms());
    pthread_mutex_unlock(&mutex);
    return left_out;
}

/* FNV-1a. */
static uint64_t hash_of(struct slice text)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ text.data[i]) * 0x100000001b3;
    return hash;
}

/* A new message takes the place of the one that was seen longest ago. */
static struct repeat *find_repeat(uint64_t hash)
{
    struct repeat *oldest = repeats;

    for (struct repeat *repeat = repeats; repeat < repeats + REPEATS_TRACKED; repeat++) {
        if (repeat->hash == hash)
            return repeat;
        if (repeat->seen_at_ms < oldest->seen_at_ms)
            oldest = repeat;
    }
    *oldest = (struct repeat){.hash = hash};
    return oldest;
}

int64_t log_repeat_spend(struct slice message, int64_t now_ms)
{
    uint64_t hash = hash_of(message);

    pthread_mutex_lock(&mutex);
    struct repeat *repeat = find_repeat(hash);
    repeat->seen_at_ms = now_ms;
    int64_t left_out = spend(&repeat->allowance, REPEAT_LINES, REPEAT_PERIOD_MS, now_ms);
    pthread_mutex_unlock(&mutex);
    return left_out;
}

/* quota_meter.c - Leaky buckets in a table of short rows, like a processor's cache. */
#include "broker/metadata/quota_meter.h"

#include <pthread.h>

/* One percent of a thread is 10,000 ns of work in each millisecond. */
#define NS_PER_MS_AT_ONE_PERCENT 1e4

enum {
    ROW_ACCOUNTS = 8,
    DEFAULT_WINDOW_COUNT = 11,
    DEFAULT_ACCOUNTS_MAX = 16384,
};

/* Zeroed, it has drained, which is as good as free. */
struct account {
    uint64_t id;
    double level;
    double drain_per_ms;
    int64_t at_ms;
};

struct quota_meter {
    double window_ms;
    double burst_ms;
    size_t row_count;
    pthread_mutex_t mutex;
    struct account accounts[];
};

struct quota_meter *quota_meter_new(const struct quota_meter_options *options)
{
    size_t wanted = options->accounts_max ? options->accounts_max : DEFAULT_ACCOUNTS_MAX;
    size_t row_count = MAX(wanted / ROW_ACCOUNTS, 1);
    int32_t windows = options->window_count > 0 ? options->window_count : DEFAULT_WINDOW_COUNT;
    struct quota_meter *meter =
        xcalloc(1, sizeof *meter + row_count * ROW_ACCOUNTS * sizeof(struct account));

    meter->window_ms = 1000.0 * MAX(options->window_seconds, 1);
    meter->burst_ms = meter->window_ms * MAX(windows - 1, 1);
    meter->row_count = row_count;
    pthread_mutex_init(&meter->mutex, NULL);
    return meter;
}

void quota_meter_free(struct quota_meter *meter)
{
    if (meter == NULL)
        return;
    pthread_mutex_destroy(&meter->mutex);
    free(meter);
}

/* Threads read the clock before they take the lock, so time may seem to step back. */
static double level_at(const struct account *account, int64_t now_ms)
{
    double drained = account->drain_per_ms * (double)MAX(now_ms - account->at_ms, 0);

    return account->level > drained ? account->level - drained : 0;
}

static double ahead_ms(const struct account *account, int64_t now_ms)
{
    double level = level_at(account, now_ms);

    return level > 0 ? level / account->drain_per_ms : 0;
}

static struct account *find_account(struct quota_meter *meter, uint64_t id, int64_t now_ms)
{
    struct account *row = &meter->accounts[id % meter->row_count * ROW_ACCOUNTS], *least = row;

    for (size_t i = 0; i < ROW_ACCOUNTS; i++)
        if (row[i].id == id)
            return &row[i];
    for (size_t i = 1; i < ROW_ACCOUNTS; i++)
        if (ahead_ms(&row[i], now_ms) < ahead_ms(least, now_ms))
            least = &row[i];
    *least = (struct account){.id = id, .at_ms = now_ms};
    return least;
}

int32_t quota_meter_charge(struct quota_meter *meter, const struct quota_terms *terms,
                           enum quota_kind kind, uint64_t amount, int64_t now_ms)
{
    double limit = terms->limits[kind];

    if (limit == 0)
        return 0;
    bool is_time = kind == QUOTA_REQUEST;
    double drain_per_ms = is_time ? MIN(limit, INT32_MAX) * NS_PER_MS_AT_ONE_PERCENT : limit / 1000;

    pthread_mutex_lock(&meter->mutex);
    struct account *account = find_account(meter, terms->accounts[kind], now_ms);
    double level = level_at(account, now_ms) + (double)amount;

    /* Capped waits may never pay off a debt of time, so what is too old to matter is forgiven. */
    if (is_time)
        level = MIN(level, 2 * meter->burst_ms * drain_per_ms);
    *account = (struct account){account->id, level, drain_per_ms, MAX(now_ms, account->at_ms)};
    pthread_mutex_unlock(&meter->mutex);

    double wait_ms = level / drain_per_ms - meter->burst_ms;
    if (is_time)
        wait_ms = MIN(wait_ms, meter->window_ms);
    return wait_ms > 0 ? (int32_t)MIN(wait_ms + 0.5, INT32_MAX) : 0;
}

int32_t quota_meter_fetch_max_bytes(const struct quota_meter *meter,
                                    const struct quota_terms *terms)
{
    double bytes = terms->limits[QUOTA_FETCH] * meter->burst_ms / 1000;

    return bytes > 0 && bytes < INT32_MAX ? (int32_t)bytes : INT32_MAX;
}

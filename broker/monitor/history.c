#include "broker/monitor/history.h"

#include "common/base/clock.h"
#include "common/base/metrics.h"

struct reading {
    int64_t at_ms; /* Monotonic. */
    int64_t bytes_in, bytes_out, records_in;
};

struct history {
    struct loop *loop;
    struct timer tick;
    pthread_mutex_t mutex;
    struct reading ring[HISTORY_STEPS + 2];
    size_t count; /* Ever taken. */
};

static void take_reading(struct timer *timer)
{
    struct history *history = CONTAINER_OF(timer, struct history, tick);
    struct reading reading = {clock_monotonic_ms(), metric_read(METRIC_BYTES_IN),
                              metric_read(METRIC_BYTES_OUT), metric_read(METRIC_RECORDS_IN)};
    int64_t wall_ms = clock_wall_ms();

    pthread_mutex_lock(&history->mutex);
    history->ring[history->count++ % ARRAY_LEN(history->ring)] = reading;
    pthread_mutex_unlock(&history->mutex);
    timer_start(timer, (history_step_at(wall_ms) + 1) * HISTORY_STEP_MS - wall_ms);
}

static void start(void *argument)
{
    struct history *history = argument;

    timer_init(&history->tick, history->loop, take_reading);
    take_reading(&history->tick);
}

static void stop(void *history)
{
    timer_stop(&((struct history *)history)->tick);
}

struct history *history_new(struct loop *loop)
{
    struct history *history = xmalloc(sizeof *history);

    *history = (struct history){.loop = loop, .mutex = PTHREAD_MUTEX_INITIALIZER};
    loop_call(loop, start, history);
    return history;
}

void history_free(struct history *history)
{
    if (history == NULL)
        return;
    loop_call(history->loop, stop, history);
    free(history);
}

struct status_sample_list history_read(struct history *history, struct arena *arena)
{
    const size_t size = ARRAY_LEN(history->ring);
    struct status_sample_list samples = {arena_array(arena, size, sizeof *samples.items), 0};

    pthread_mutex_lock(&history->mutex);
    int64_t now_ms = clock_monotonic_ms();
    for (size_t i = history->count - MIN(history->count, size) + 1; i < history->count; i++) {
        const struct reading *from = &history->ring[(i - 1) % size], *to = &history->ring[i % size];

        samples.items[samples.count++] = (struct status_sample){
            .age_ms = now_ms - to->at_ms,
            .duration_ms = to->at_ms - from->at_ms,
            .bytes_in = to->bytes_in - from->bytes_in,
            .bytes_out = to->bytes_out - from->bytes_out,
            .records_in = to->records_in - from->records_in,
        };
    }
    pthread_mutex_unlock(&history->mutex);
    return samples;
}

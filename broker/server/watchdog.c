#include "broker/server/watchdog.h"

#include "common/base/alloc.h"
#include "common/base/logging.h"

/* Checks are counted, not time, so a process that was stopped as a whole wakes with one against it.
 */
enum {
    CHECKS_PER_TIMEOUT = 6
};

struct watchdog {
    struct timer tick;
    int32_t timeout_ms;
    bool stalled;
    watchdog_changed *changed;
    void *context;
};

static void on_tick(struct timer *timer)
{
    struct watchdog *watchdog = CONTAINER_OF(timer, struct watchdog, tick);
    struct standstill worst = loops_check();
    bool stalled = worst.checks >= CHECKS_PER_TIMEOUT;

    timer_start(timer, watchdog->timeout_ms / CHECKS_PER_TIMEOUT + 1);
    if (stalled == watchdog->stalled)
        return;
    if (stalled)
        LOG_ERROR("thread %s has been stuck for %d ms (broker.stall.timeout.ms); this broker "
                  "withdraws from the cluster until it moves again. Check the disks, and restart "
                  "the broker if they are well",
                  worst.name, watchdog->timeout_ms);
    else
        LOG_INFO("no thread is stuck any more; rejoining the cluster");
    watchdog->stalled = stalled;
    watchdog->changed(watchdog->context, stalled);
}

struct watchdog *watchdog_start(struct loop *loop, int32_t timeout_ms, watchdog_changed *changed,
                                void *context)
{
    struct watchdog *watchdog = xmalloc(sizeof *watchdog);

    *watchdog = (struct watchdog){.timeout_ms = timeout_ms, .changed = changed, .context = context};
    timer_init(&watchdog->tick, loop, on_tick);
    timer_start(&watchdog->tick, 0);
    return watchdog;
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (watchdog == NULL)
        return;
    timer_stop(&watchdog->tick);
    free(watchdog);
}

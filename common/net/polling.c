#include "common/net/polling.h"

enum {
    /* More than one, since a gap that was slept through includes the waking. */
    LIVELY_WINDOWS = 3,
    CONTENDED_US = 250,
    CALM_YIELDS = 100,
    BAR_MAX_US = 1000 * 1000,
};

void polling_worked(struct polling *polling, int64_t now_us)
{
    polling->lively = now_us - polling->worked_at_us < LIVELY_WINDOWS * polling->window_us;
    polling->worked_at_us = now_us;
}

bool polling_wanted(const struct polling *polling, int64_t now_us)
{
    return polling->lively && now_us - polling->worked_at_us < polling->window_us &&
           now_us >= polling->barred_until_us;
}

/* A sleeper that is woken preempts a busy neighbour, whereas one that has yielded waits out the
 * neighbour's turn. So polling is barred after such a wait, for twice as long each time that it
 * soon happens again. */
void polling_yielded(struct polling *polling, int64_t from_us, int64_t now_us)
{
    int64_t away_us = now_us - from_us;

    if (away_us <= CONTENDED_US) {
        if (++polling->quick_yields == CALM_YIELDS)
            polling->bar_us = 0;
        return;
    }
    polling->quick_yields = 0;
    polling->bar_us = MIN(MAX(2 * polling->bar_us, away_us), (int64_t)BAR_MAX_US);
    polling->barred_until_us = now_us + polling->bar_us;
}

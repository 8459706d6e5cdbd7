#include "controller/vigil.h"

#include "common/base/macros.h"

enum {
    /* A dying process may still accept a probe and then reset it, so the first few come quickly. */
    PAUSE_FIRST_MS = 4,
    PAUSE_DOUBLINGS = 8,
    /* It may also drop one, which the kernel would repeat only after a second. */
    TIMEOUT_FIRST_MS = 250,
    TIMEOUT_DOUBLINGS = 6,
    LASTED_MS = 1000,
};

struct vigil_effects vigil_read(struct vigil *vigil, const struct sighting *sighting)
{
    struct vigil_effects fx = {0};

    if (sighting == NULL || sighting->epoch != vigil->probed.epoch) {
        fx.hang_up = true;
        *vigil = (struct vigil){0};
    }
    /* A probe under way keeps the versions that were read before it: a refusal says nothing of a
     * broker that registered later. */
    if (sighting == NULL || vigil->line != VIGIL_DOWN)
        return fx;
    vigil->line = VIGIL_PROBING;
    vigil->probed = *sighting;
    fx.probe = true;
    fx.probe_timeout_ms = (int64_t)TIMEOUT_FIRST_MS << MIN(vigil->failures, TIMEOUT_DOUBLINGS);
    return fx;
}

bool vigil_answered(struct vigil *vigil, int64_t now_ms)
{
    bool first = !vigil->answered;

    INVARIANT(vigil->line == VIGIL_PROBING);
    vigil->line = VIGIL_HOLDING;
    vigil->answered = true;
    vigil->answered_at_ms = now_ms;
    return first;
}

struct vigil_effects vigil_ended(struct vigil *vigil, bool refused, int64_t now_ms)
{
    /* Going round again after a verdict too is what repeats an eviction whose reply was lost. */
    struct vigil_effects fx = {.crashed = refused && vigil->answered, .read = true};

    INVARIANT(vigil->line != VIGIL_DOWN);
    if (vigil->line == VIGIL_HOLDING && now_ms - vigil->answered_at_ms >= LASTED_MS)
        vigil->failures = 0;
    if (vigil->failures > 0)
        fx.pause_ms = (int64_t)PAUSE_FIRST_MS << (vigil->failures - 1);
    vigil->failures = MIN(vigil->failures + 1, PAUSE_DOUBLINGS + 1);
    vigil->line = VIGIL_DOWN;
    return fx;
}

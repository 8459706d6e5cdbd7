#include "common/net/budget.h"

#include "common/base/containers.h"

void budget_init(struct budget *budget, size_t max_bytes)
{
    *budget = (struct budget){.mutex = PTHREAD_MUTEX_INITIALIZER, .max_bytes = max_bytes};
}

static bool waits(const struct claim *claim)
{
    return claim->wanted_bytes > claim->held_bytes;
}

/* A third is kept for ordinary frames, however far the oldest huge one has overdrawn. */
static bool fits(const struct budget *budget, const struct claim *claim)
{
    size_t more_bytes = claim->wanted_bytes - claim->held_bytes;
    size_t huge_max_bytes = budget->max_bytes / 3 * 2;

    if (claim == claim->lane->claims)
        return true;
    if (claim->lane == &budget->huge && budget->huge.held_bytes + more_bytes > huge_max_bytes)
        return false;
    return budget->ordinary.held_bytes + MIN(budget->huge.held_bytes, huge_max_bytes) +
               more_bytes <=
           budget->max_bytes;
}

static void grant(struct claim *claim)
{
    claim->lane->held_bytes += claim->wanted_bytes - claim->held_bytes;
    claim->held_bytes = claim->wanted_bytes;
}

/* Grants in order of age, up to the first that does not fit. `asking` needs no waking. */
static void serve(struct budget *budget, struct budget_lane *lane, const struct claim *asking)
{
    for (struct claim *claim = lane->claims; lane->waiting > 0 && claim; claim = claim->next) {
        if (!waits(claim))
            continue;
        if (!fits(budget, claim))
            return;
        grant(claim);
        lane->waiting--;
        if (claim != asking)
            loop_post(claim->loop, claim->granted);
    }
}

bool budget_claim(struct budget *budget, struct claim *claim, size_t frame_bytes, size_t bytes)
{
    pthread_mutex_lock(&budget->mutex);
    if (claim->lane == NULL) {
        claim->lane = frame_bytes > BUDGET_ORDINARY_MAX_BYTES ? &budget->huge : &budget->ordinary;
        DL_APPEND(claim->lane->claims, claim);
    }
    if (!waits(claim) && bytes > claim->held_bytes) {
        claim->wanted_bytes = bytes;
        if (claim->lane->waiting == 0 && fits(budget, claim)) {
            grant(claim); /* Without a walk past every holder. */
        } else {
            claim->lane->waiting++;
            serve(budget, claim->lane, claim);
        }
    }
    bool granted = !waits(claim);
    pthread_mutex_unlock(&budget->mutex);
    return granted;
}

void budget_release(struct budget *budget, struct claim *claim)
{
    struct budget_lane *lane = claim->lane;

    if (lane == NULL)
        return;
    pthread_mutex_lock(&budget->mutex);
    if (waits(claim))
        lane->waiting--;
    lane->held_bytes -= claim->held_bytes;
    DL_DELETE(lane->claims, claim);
    *claim = (struct claim){.loop = claim->loop, .granted = claim->granted};
    serve(budget, &budget->ordinary, NULL);
    serve(budget, &budget->huge, NULL);
    pthread_mutex_unlock(&budget->mutex);
}

bool budget_is_wanted(const struct budget *budget, const struct claim *claim)
{
    return budget->ordinary.waiting > 0 || claim->lane->waiting > 0;
}

#include "broker/replica/marker_guard.h"

struct marker_stamp marker_stamp_of(const struct txn_marker *marker, size_t position)
{
    if (position >= marker->leader_epochs.count)
        return (struct marker_stamp){0};
    return (struct marker_stamp){marker->producer_id, marker->serial, marker->coordinator_epoch,
                                 marker->leader_epochs.items[position], marker->repeated};
}

enum error_code marker_guard_admit(struct marker_guard *guard, int32_t leader_epoch,
                                   const struct marker_stamp *stamp)
{
    if (stamp->serial == 0)
        return ERR_NONE;
    if (stamp->leader_epoch != leader_epoch)
        return stamp->leader_epoch < leader_epoch ? ERR_FENCED_LEADER_EPOCH
                                                  : ERR_UNKNOWN_LEADER_EPOCH;
    if (guard->leader_epoch != leader_epoch)
        VEC_FREE(guard->repeats);
    guard->leader_epoch = leader_epoch;

    EACH(last, guard->repeats) {
        if (last->producer_id != stamp->producer_id)
            continue;
        if (stamp->coordinator_epoch < last->coordinator_epoch ||
            (stamp->coordinator_epoch == last->coordinator_epoch && stamp->serial < last->serial))
            return ERR_TRANSACTION_COORDINATOR_FENCED;
        *last = *stamp;
        return ERR_NONE;
    }
    if (stamp->repeated)
        VEC_PUSH(guard->repeats, *stamp);
    return ERR_NONE;
}

void marker_guard_free(struct marker_guard *guard)
{
    VEC_FREE(guard->repeats);
}

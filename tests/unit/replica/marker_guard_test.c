#include "broker/replica/marker_guard.h"

#include <criterion/criterion.h>

static enum error_code admit(struct marker_guard *guard, int64_t producer_id, int64_t serial,
                             bool repeated)
{
    return marker_guard_admit(guard, 5,
                              &(struct marker_stamp){producer_id, serial, 2, 5, repeated});
}

Test(marker_guard, a_marker_that_comes_after_its_repeat_is_refused)
{
    struct marker_guard guard = {0};

    cr_assert_eq(admit(&guard, 7, 10, false), ERR_NONE);
    cr_assert_eq(guard.repeats.count, 0, "a first marker costs no memory");
    cr_assert_eq(admit(&guard, 7, 12, true), ERR_NONE);
    cr_assert_eq(admit(&guard, 7, 11, false), ERR_TRANSACTION_COORDINATOR_FENCED);
    cr_assert_eq(admit(&guard, 8, 9, false), ERR_NONE);
    cr_assert_eq(admit(&guard, 7, 13, false), ERR_NONE);
    cr_assert_eq(marker_guard_admit(&guard, 5, &(struct marker_stamp){7, 1, 3, 5, false}), ERR_NONE,
                 "the next coordinator counts from the start");
    marker_guard_free(&guard);
}

Test(marker_guard, a_marker_is_for_one_leader_epoch_unless_it_names_none)
{
    struct txn_marker marker = {.leader_epochs = {(int32_t[]){4, 6}, 2}, .serial = 1};
    struct marker_stamp earlier = marker_stamp_of(&marker, 0), later = marker_stamp_of(&marker, 1);
    struct marker_stamp kafkas = marker_stamp_of(&(struct txn_marker){0}, 0);
    struct marker_guard guard = {0};

    cr_assert_eq(marker_guard_admit(&guard, 5, &earlier), ERR_FENCED_LEADER_EPOCH);
    cr_assert_eq(marker_guard_admit(&guard, 5, &later), ERR_UNKNOWN_LEADER_EPOCH);
    cr_assert_eq(marker_guard_admit(&guard, 5, &kafkas), ERR_NONE);
}

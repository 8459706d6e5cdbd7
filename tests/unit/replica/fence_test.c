#include "broker/replica/fence.h"

#include <criterion/criterion.h>

static struct fence fence;

static enum error_code admit(int64_t broker_epoch, int32_t controller_epoch, int64_t serial)
{
    return fence_admit(&fence, (struct stamp){broker_epoch, controller_epoch, serial});
}

Test(fence, a_restarted_broker_obeys_nothing_that_was_meant_for_its_last_life)
{
    cr_assert_eq(admit(10, 1, 1), ERR_STALE_BROKER_EPOCH);
    fence_unregistered(&fence);
    cr_assert_eq(admit(10, 1, 2), ERR_STALE_BROKER_EPOCH);

    fence_registered(&fence, 20);
    cr_assert_eq(admit(10, 1, 3), ERR_STALE_BROKER_EPOCH);
    cr_assert_eq(admit(20, 1, 4), ERR_NONE);
}

Test(fence, a_lost_registration_takes_its_orders_with_it_but_not_those_of_the_next)
{
    fence_registered(&fence, 20);
    fence_unregistered(&fence);
    cr_assert_eq(admit(20, 1, 1), ERR_STALE_BROKER_EPOCH);
    cr_assert_eq(admit(30, 1, 2), ERR_NONE);
}

Test(fence, a_controller_shuts_out_those_before_it)
{
    fence_registered(&fence, 20);
    cr_assert_eq(admit(20, 1, 50), ERR_NONE);
    cr_assert_eq(admit(20, 2, 1), ERR_NONE);
    cr_assert_eq(admit(20, 1, 51), ERR_STALE_CONTROLLER_EPOCH);
    cr_assert_eq(admit(20, 2, 2), ERR_NONE);
}

Test(fence, an_order_that_was_overtaken_is_refused)
{
    fence_registered(&fence, 20);
    cr_assert_eq(admit(20, 1, 8), ERR_NONE);
    cr_assert_eq(admit(20, 1, 7), ERR_STALE_CONTROLLER_EPOCH);
    cr_assert_eq(admit(20, 1, 0), ERR_NONE, "Kafka's controller numbers nothing");
    cr_assert_eq(admit(20, 1, 7), ERR_STALE_CONTROLLER_EPOCH);
}

Test(fence, a_registration_in_a_restored_zookeeper_may_have_a_lower_epoch)
{
    fence_registered(&fence, 20);
    fence_unregistered(&fence);
    fence_registered(&fence, 7);
    cr_assert_eq(admit(7, 1, 1), ERR_NONE);
}

static bool proves(int64_t broker_epoch, int32_t controller_epoch, int64_t serial)
{
    return fence_proves_loss_recorded(&fence,
                                      (struct stamp){broker_epoch, controller_epoch, serial});
}

Test(fence, any_order_of_our_controller_proves_that_a_loss_is_recorded)
{
    cr_assert(proves(20, 1, 1));
}

Test(fence, kafkas_controller_must_have_spoken_to_two_registrations)
{
    cr_assert_not(proves(20, 1, 0));
    cr_assert_not(proves(20, 1, 0));
    cr_assert_not(proves(30, 2, 0), "this one never saw the first");
    cr_assert(proves(40, 2, 0));
}

/* Replicas whose brokers say that they are offline, out of room or damaged. */
#include "common/base/disk_errors.h"
#include "common/zk/disk_znodes.h"
#include "controller/leadership.h"
#include "tests/unit/controller/world.h"

#define NOTICE PATH_LOG_DIR_EVENT_PREFIX "0000000001"

WORLD_SUITE(disks);

static void reports(int32_t id, enum error_code code)
{
    world.brokers[id].storage_error = (int16_t)code;
    znode_put(NOTICE, (const char *)arena_printf(&world.arena, "%.*s",
                                                 SLICE_ARGS(log_dir_event_encode(id, &world.arena)))
                          .data);
    settle();
    cr_assert_null(znode_text(NOTICE));
}

static void dies(int32_t id)
{
    broker_dies(id);
    settle();
}

Test(disks, a_notice_moves_leadership_off_a_failed_directory_for_good)
{
    given_partition("1,2,3", 1);
    reports(1, ERR_KAFKA_STORAGE_ERROR);
    assert_state("leader 2 epoch 1 isr 2,3 lossy 1");
    controller_takes_over();
    cr_assert_eq(alter(isr_request("123"))->error_code, ERR_INELIGIBLE_REPLICA);

    broker_registers(1, true);
    settle();
    cr_assert_eq(alter(isr_request("123"))->error_code, ERR_NONE);
}

Test(disks, a_failed_replica_is_not_trusted_when_it_returns_without_a_sign_of_loss)
{
    given_partition("1,2", 2);
    reports(1, ERR_KAFKA_STORAGE_ERROR);
    dies(2);
    broker_registers(1, false);
    settle();
    assert_state("leader -1 epoch 2 isr 2 lossy 1");
}

Test(disks, a_failure_that_no_controller_saw_is_found_by_the_next)
{
    given_partition("1,2,3", 1);
    controller_dies();
    world.brokers[1].storage_error = ERR_KAFKA_STORAGE_ERROR;
    controller_takes_over();
    assert_state("leader 2 epoch 1 isr 2,3 lossy 1");
}

Test(disks, an_erasure_that_an_offline_directory_prevents_waits_for_its_return)
{
    given_partition("1,2,3", 1);
    reports(1, ERR_KAFKA_STORAGE_ERROR);
    znode_put("/admin/delete_topics/t", "");
    time_passes(10000);
    cr_assert_null(znode_text("/brokers/topics/t"));
    struct progress progress = machine_progress(world.machine);
    cr_assert_eq(progress.applied_seq, progress.decided_seq, "its other orders are held up");

    broker_registers(1, true);
    settle();
    cr_assert_eq(world.brokers[1].erased, 1);
}

Test(disks, a_notice_of_nonsense_or_of_a_stranger_is_removed)
{
    given_partition("1,2,3", 1);
    znode_put(NOTICE, "nonsense");
    znode_put(NOTICE "/child", "");
    settle();
    cr_assert_null(znode_text(NOTICE));
    reports(7, ERR_NONE);
    assert_state("leader 1 epoch 0 isr 1,2,3");
}

Test(disks, a_replica_is_new_only_to_a_broker_that_has_been_live_since_it_was_placed)
{
    given_partition("1,2,3", 1);
    cr_assert(world.brokers[2].is_new);
    broker_registers(2, false);
    settle();
    assert_state("leader 1 epoch 0 isr 1,2,3");
    cr_assert_not(world.brokers[2].is_new);
}

Test(disks, full_replicas_leave_only_while_enough_others_can_take_writes)
{
    given_partition("1,2,3", 2);
    reports(1, ERR_DISK_FULL);
    assert_state("leader 2 epoch 1 isr 2,3");
    cr_assert_eq(alter(isr_request("123"))->error_code, ERR_INELIGIBLE_REPLICA);
    reports(2, ERR_DISK_FULL);
    assert_state("leader 2 epoch 1 isr 2,3");

    reports(2, ERR_NONE);
    reports(1, ERR_NONE);
    cr_assert_eq(alter(isr_request("123"))->error_code, ERR_NONE);
}

Test(disks, a_damaged_replica_may_cut_only_once_it_cannot_be_elected)
{
    given_partition("1,2", 2);
    reports(1, ERR_LOG_DAMAGED);
    assert_state("leader 2 epoch 1 isr 2 lossy 1");
    cr_assert(world.brokers[1].is_new);
    cr_assert_eq(alter(isr_request("12"))->error_code, ERR_INELIGIBLE_REPLICA);

    dies(2);
    cr_assert_eq(world.brokers[1].leader, NO_BROKER);
    cr_assert_not(world.brokers[1].is_new);
}

Test(disks, a_damaged_replica_outside_the_isr_gets_a_new_epoch_and_rejoins_when_mended)
{
    given_partition("1,2,3", 1);
    alter(isr_request("12"));
    reports(3, ERR_LOG_DAMAGED);
    assert_state("leader 1 epoch 1 isr 1,2");
    cr_assert(world.brokers[3].is_new);
    reports(3, ERR_NONE);
    cr_assert_eq(alter(isr_request("123"))->error_code, ERR_NONE);
}

Test(disks, the_last_replica_keeps_its_lead_and_its_log_though_damaged)
{
    given_partition("1,2", 1);
    dies(2);
    reports(1, ERR_LOG_DAMAGED);
    assert_state("leader 1 epoch 1 isr 1");
    cr_assert_not(world.brokers[1].is_new);
}

Test(disks, when_the_heir_proves_damaged_too_the_first_keeps_its_log)
{
    given_partition("1,2", 1);
    reports(1, ERR_LOG_DAMAGED);
    reports(2, ERR_LOG_DAMAGED);
    cr_assert_not(world.brokers[1].is_new || world.brokers[2].is_new);
    cr_assert_eq(alter(isr_request("12"))->error_code, ERR_NONE);
    assert_state("leader 2 epoch 2 isr 1,2");
}

Test(disks, the_last_sound_replica_stays_though_full)
{
    struct leadership now = {.leader = 0, .min_isr = 1, .isr = 3};
    struct situation situation = {.min_isr = 1, .live = 3, .damaged = 1, .full = 2};

    cr_assert_eq(leadership_unfit(&now, &situation), 0);
}

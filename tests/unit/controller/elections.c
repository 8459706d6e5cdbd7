/* Who leads, as brokers come and go. */
#include "tests/unit/controller/world.h"

WORLD_SUITE(elections);

static void dies(int32_t id)
{
    broker_dies(id);
    settle();
}

static void returns(int32_t id)
{
    broker_registers(id, false);
    settle();
}

static void returns_lossy(int32_t id, int32_t log_epoch, int64_t log_end)
{
    broker_registers(id, true);
    world.brokers[id].log_epoch = log_epoch;
    world.brokers[id].log_end = log_end;
    settle();
}

static void allow_unclean_election(void)
{
    znode_put("/config/topics/t", "{\"config\":{\"unclean.leader.election.enable\":\"true\"}}");
    settle();
}

static void power_cut(void)
{
    controller_dies();
    for (int32_t id = 1; id <= 3; id++)
        broker_dies(id);
    controller_takes_over();
}

Test(elections, the_next_leader_is_first_in_assignment_order)
{
    given_partition("1,3,2", 1);
    assert_state("leader 1 epoch 0 isr 1,3,2");
    dies(1);
    assert_state("leader 3 epoch 1 isr 3,2");
    cr_assert_eq(world.brokers[2].leader, 3);
    cr_assert_eq(world.brokers[3].leader, 3);
}

Test(elections, a_replica_outside_the_isr_is_passed_over)
{
    given_partition("1,3,2", 1);
    alter(isr_request("12"));
    dies(1);
    assert_state("leader 2 epoch 1 isr 2");
}

Test(elections, a_dead_follower_leaves_the_isr_and_does_not_rejoin_by_registering)
{
    given_partition("1,2,3", 1);
    dies(2);
    assert_state("leader 1 epoch 1 isr 1,3");
    returns(2);
    assert_state("leader 1 epoch 1 isr 1,3");
    cr_assert_eq(world.brokers[2].leader, 1);
}

Test(elections, with_no_live_member_the_partition_is_offline_and_keeps_its_isr)
{
    given_partition("1,2,3", 1);
    dies(3);
    broker_dies(1);
    dies(2);
    returns(3);
    assert_state("leader -1 epoch 2 isr 1,2");
    returns(2);
    assert_state("leader 2 epoch 3 isr 2");
}

Test(elections, unclean_election_takes_a_replica_that_is_out_of_sync)
{
    given_partition("1,2,3", 1);
    alter(isr_request("1"));
    dies(1);
    assert_state("leader -1 epoch 1 isr 1");
    allow_unclean_election();
    assert_state("leader 2 epoch 2 isr 2 recovering");
    alter(isr_request("2"));
    assert_state("leader 2 epoch 2 isr 2");
}

Test(elections, one_that_left_below_the_minimum_may_lead)
{
    given_partition("1,2,3", 2);
    dies(3);
    dies(2);
    assert_state("leader 1 epoch 2 isr 1 elr 2");
    dies(1);
    returns(3);
    assert_state("leader -1 epoch 3 isr 1 elr 2");
    returns(2);
    assert_state("leader 2 epoch 4 isr 2 elr 1");
}

Test(elections, the_elr_is_cleared_once_the_minimum_is_met)
{
    given_partition("1,2,3", 2);
    alter(isr_request("1"));
    assert_state("leader 1 epoch 0 isr 1 elr 2,3");
    alter(isr_request("13"));
    assert_state("leader 1 epoch 0 isr 1,3");
}

Test(elections, the_minimum_is_capped_at_the_replica_count)
{
    given_partition("1,2", 3);
    alter(isr_request("1"));
    alter(isr_request("12"));
    assert_state("leader 1 epoch 0 isr 1,2");
}

Test(elections, a_lossy_leader_is_out_before_it_hears_anything)
{
    given_partition("1,2,3", 2);
    returns_lossy(1, 0, 0);
    cr_assert_str_eq(world.brokers[1].state_at_first_request, "leader 2 epoch 1 isr 2,3 lossy 1");
}

Test(elections, a_loss_counts_once_though_the_flag_lingers)
{
    given_partition("1,2,3", 2);
    returns_lossy(1, 0, 0);
    alter(isr_request("123"));
    dies(3);
    assert_state("leader 2 epoch 2 isr 1,2");
}

Test(elections, a_lossy_broker_hears_nothing_while_its_loss_cannot_be_recorded)
{
    given_partition("1,2,3", 2);
    world.read_only_path = STATE_PATH;
    returns_lossy(3, 0, 0);
    time_passes(20000);
    cr_assert_eq(world.brokers[3].requests, 0);
    world.read_only_path = NULL;
    time_passes(5000);
    cr_assert_str_eq(world.brokers[3].state_at_first_request, "leader 1 epoch 1 isr 1,2 lossy 3");
}

Test(elections, a_lossy_last_member_waits_for_the_elr)
{
    given_partition("1,2,3", 2);
    dies(3);
    dies(2);
    returns_lossy(1, 2, 500);
    assert_state("leader -1 epoch 3 elr 2 lossy 1");
    returns(2);
    assert_state("leader 2 epoch 4 isr 2 lossy 1");
}

Test(elections, a_sole_lossy_member_leads_without_being_asked)
{
    given_partition("1", 1);
    returns_lossy(1, 0, 10);
    assert_state("leader 1 epoch 1 isr 1");
    cr_assert_eq(world.brokers[1].questions, 0);
}

Test(elections, after_a_power_cut_the_longest_log_of_the_latest_epoch_leads)
{
    given_partition("1,2,3", 2);
    power_cut();
    returns_lossy(1, 3, 900);
    returns_lossy(2, 4, 100);
    assert_state("leader -1 epoch 3 isr 3 lossy 1,2");
    controller_takes_over();
    returns_lossy(3, 4, 101);
    assert_state("leader 3 epoch 5 isr 3 lossy 1,2");
    alter(isr_request("32"));
    assert_state("leader 3 epoch 5 isr 2,3");
}

Test(elections, registrations_that_outlive_a_power_cut_do_not_crown_an_empty_disk)
{
    given_partition("1,2,3", 1);
    returns_lossy(1, 0, 70);
    returns_lossy(2, 0, 80);
    assert_state("leader 3 epoch 2 isr 3 lossy 1,2");
    broker_registers(3, true);
    world.brokers[3].log_error = ERR_UNKNOWN_TOPIC_OR_PARTITION;
    world.brokers[3].log_end = 999;
    settle();
    assert_state("leader 2 epoch 4 isr 2 lossy 1,3");
}

Test(elections, a_replica_that_cannot_tell_its_log_end_is_asked_again)
{
    given_partition("1,2", 2);
    power_cut();
    returns_lossy(1, 0, 5);
    broker_registers(2, true);
    world.brokers[2].log_error = ERR_KAFKA_STORAGE_ERROR;
    time_passes(3000);
    assert_state("leader -1 epoch 3 lossy 1,2");
    world.brokers[2].log_error = ERR_NONE;
    world.brokers[2].log_end = 6;
    time_passes(1000);
    assert_state("leader 2 epoch 4 isr 2 lossy 1");
}

Test(elections, only_unclean_election_goes_ahead_without_a_last_member)
{
    given_partition("1,2,3", 1);
    power_cut();
    returns_lossy(3, 0, 9);
    dies(3);
    returns_lossy(1, 0, 5);
    returns_lossy(2, 0, 6);
    assert_state("leader -1 epoch 4 lossy 1,2,3");
    allow_unclean_election();
    assert_state("leader 2 epoch 5 isr 2 recovering");
}

Test(elections, a_new_controller_changes_nothing_by_itself)
{
    given_partition("1,2,3", 2);
    controller_takes_over();
    cr_assert_eq(znode_version(STATE_PATH), 0);
}

Test(elections, a_leader_that_restarted_with_no_controller_gets_a_new_epoch)
{
    given_partition("1,2,3", 2);
    controller_dies();
    broker_registers(1, false);
    controller_takes_over();
    assert_state("leader 1 epoch 1 isr 1,2,3");
    cr_assert_eq(world.brokers[1].leader_epoch, 1);
}

Test(elections, a_state_that_kafka_wrote_shows_a_restart_by_its_zxid)
{
    given_partition("1,2,3", 1);
    controller_dies();
    znode_put(STATE_PATH, "{\"leader\":2,\"leader_epoch\":7,\"controller_epoch\":1,\"isr\":[2,1]}");
    controller_takes_over();
    assert_state("leader 2 epoch 7 isr 2,1");
    controller_dies();
    broker_registers(2, false);
    controller_takes_over();
    assert_state("leader 1 epoch 8 isr 1,2");
}

Test(elections, a_replica_that_cannot_be_stored_gives_up_the_lead)
{
    given_partition("1,2,3", 1);
    world.brokers[2].storage_error = ERR_KAFKA_STORAGE_ERROR;
    dies(1);
    assert_state("leader 3 epoch 2 isr 3 lossy 2");
}

Test(elections, an_election_happens_once_whether_its_write_or_its_reply_is_lost)
{
    given_partition("1,2,3", 1);
    world.next_write = WRITE_LOSES_REPLY;
    dies(1);
    assert_state("leader 2 epoch 1 isr 2,3");
    cr_assert_eq(world.brokers[3].leader, 2);
    world.next_write = WRITE_LOSES_REQUEST;
    dies(2);
    assert_state("leader 3 epoch 2 isr 3");
    cr_assert_eq(world.brokers[3].leader, 3);
}

Test(elections, a_deposed_controller_changes_nothing_and_resigns)
{
    given_partition("1,2,3", 1);
    znode_put("/controller_epoch", "2");
    dies(1);
    assert_state("leader 1 epoch 0 isr 1,2,3");
    cr_assert_eq(world.brokers[2].leader, 1);
    cr_assert_null(world.machine);
}

Test(elections, a_state_edited_by_hand_is_overwritten)
{
    given_partition("1,2,3", 1);
    alter(isr_request("12"));
    znode_put(STATE_PATH, "{\"leader\":3,\"leader_epoch\":0,\"controller_epoch\":1,\"isr\":[3]}");
    dies(1);
    assert_state("leader 2 epoch 1 isr 2");
}

Test(elections, with_garbage_for_a_state_the_longest_log_leads_in_a_higher_epoch)
{
    given_partition("1,2,3", 1);
    returns(1);
    controller_dies();
    znode_put(STATE_PATH, "oops");
    world.brokers[2].log_end = 4;
    controller_takes_over();
    assert_state("leader 2 epoch 102 isr 2 lossy 1,3");
}

Test(elections, a_deposed_controller_says_nothing_to_a_broker_that_has_restarted)
{
    given_partition("1,2", 1);
    znode_put("/controller_epoch", "2");
    broker_registers(3, true); /* Its successor may have moved the partition there. */
    settle();
    cr_assert_eq(world.brokers[3].requests, 0, "it would take its loss to be recorded");
    cr_assert_null(world.machine);
}

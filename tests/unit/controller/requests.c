/* What brokers ask of the controller, and how it talks to them. */
#include "tests/unit/controller/world.h"

WORLD_SUITE(alter_partition);
WORLD_SUITE(producer_ids);
WORLD_SUITE(channels);

static struct alter_partition_partition *asked(struct alter_partition_request *request)
{
    return request->topics.items[0].partitions.items;
}

static void assert_refused(const struct alter_partition_request *request, enum error_code code)
{
    int32_t version = znode_version(STATE_PATH);
    int got = alter(request)->error_code;

    cr_assert_eq(got, code, "got %s, not %s", error_name(got), error_name(code));
    cr_assert_eq(znode_version(STATE_PATH), version);
}

Test(alter_partition, a_change_raises_only_the_partition_epoch)
{
    given_partition("1,2,3", 1);
    const struct alter_partition_partition_result *result = alter(isr_request("13"));
    cr_assert(result->error_code == ERR_NONE && result->leader_id == 1 && result->isr.count == 2);
    cr_assert(result->leader_epoch == 0 && result->partition_epoch == 1);
    assert_state("leader 1 epoch 0 isr 1,3");
}

Test(alter_partition, stale_and_premature_epochs_are_refused)
{
    given_partition("1,2,3", 1);
    struct alter_partition_request *request = isr_request("1");
    alter(isr_request("12"));
    assert_refused(request, ERR_INVALID_UPDATE_VERSION);
    asked(request)->partition_epoch = 2;
    assert_refused(request, ERR_NOT_CONTROLLER);

    request = isr_request("1");
    asked(request)->leader_epoch = 1;
    assert_refused(request, ERR_NOT_CONTROLLER);

    request = isr_request("1");
    broker_dies(2);
    settle();
    assert_refused(request, ERR_FENCED_LEADER_EPOCH);

    broker_registers(1, false);
    const struct alter_partition_response *response =
        answer_to(submit(API_ALTER_PARTITION, 3, request));
    cr_assert_eq(response->error_code, ERR_STALE_BROKER_EPOCH);
}

Test(alter_partition, what_is_unknown_or_malformed_is_refused)
{
    given_partition("1,2,3", 1);
    assert_refused(isr_request("23"), ERR_INVALID_REQUEST);
    assert_refused(isr_request("122"), ERR_INVALID_REQUEST);
    assert_refused(isr_request("14"), ERR_INVALID_REQUEST);

    struct alter_partition_request *request = isr_request("1");
    asked(request)->leader_recovery_state = 1;
    assert_refused(request, ERR_INVALID_REQUEST);
    asked(request)->index = 1;
    assert_refused(request, ERR_UNKNOWN_TOPIC_OR_PARTITION);
    request->topics.items[0].topic_id.bytes[9] ^= 1;
    assert_refused(request, ERR_UNKNOWN_TOPIC_ID);

    request = isr_request("12");
    request->broker_id = 2;
    request->broker_epoch = world.brokers[2].epoch;
    assert_refused(request, ERR_INVALID_REQUEST);
}

Test(alter_partition, a_member_must_be_live_under_the_epoch_that_caught_up)
{
    given_partition("1,2,3", 1);
    alter(isr_request("12"));
    struct alter_partition_request *request = isr_request("123");
    broker_dies(3);
    assert_refused(request, ERR_INELIGIBLE_REPLICA);
    broker_registers(3, false);
    assert_refused(request, ERR_INELIGIBLE_REPLICA);
    asked(request)->new_isr_with_epochs.items[2].broker_epoch = NO_EPOCH;
    cr_assert_eq(alter(request)->error_code, ERR_NONE);
}

Test(alter_partition, old_versions_go_by_name_and_get_the_old_code)
{
    given_partition("1,2,3", 1);
    broker_dies(3);
    settle();
    struct alter_partition_request *request = isr_request("");
    request->topics.items[0].topic_id = (struct uuid){0};
    asked(request)->new_isr = (struct int32_list){(int32_t[]){1, 3}, 2};
    const struct alter_partition_response *response =
        answer_to(submit(API_ALTER_PARTITION, 1, request));
    cr_assert_eq(response->topics.items[0].partitions.items[0].error_code,
                 ERR_OPERATION_NOT_ATTEMPTED);
}

Test(alter_partition, a_request_repeated_after_a_lost_reply_succeeds_and_writes_nothing)
{
    given_partition("1,2,3", 1);
    struct alter_partition_request *request = isr_request("12");
    world.next_write = WRITE_LOSES_REPLY;
    cr_assert_eq(alter(request)->partition_epoch, 1);
    controller_takes_over();
    cr_assert_eq(alter(request)->partition_epoch, 1);
    cr_assert_eq(znode_version(STATE_PATH), 1);
}

Test(alter_partition, a_partition_named_twice_is_judged_in_turn)
{
    given_partition("1,2,3", 1);
    struct alter_partition_request *request = isr_request("12");
    struct alter_partition_partition both[] = {*asked(request), *asked(isr_request("13"))};
    request->topics.items[0].partitions = (struct alter_partition_partition_list){both, 2};
    const struct alter_partition_partition_result *results = alter(request);
    cr_assert_eq(results[0].error_code, ERR_NONE);
    cr_assert_eq(results[1].error_code, ERR_INVALID_UPDATE_VERSION);
}

Test(alter_partition, a_deposed_controller_does_not_even_refuse)
{
    given_partition("1,2,3", 1);
    znode_put("/controller_epoch", "2");
    const struct alter_partition_response *response =
        answer_to(submit(API_ALTER_PARTITION, 3, isr_request("23")));
    cr_assert_eq(response->error_code, ERR_NOT_CONTROLLER);
}

static int64_t allocate(void)
{
    struct allocate_producer_ids_request request = {2, world.brokers[2].epoch};
    const struct allocate_producer_ids_response *response =
        answer_to(submit(API_ALLOCATE_PRODUCER_IDS, 0, &request));

    cr_assert(response->error_code == ERR_NONE && response->producer_id_len == 1000);
    return response->producer_id_start;
}

Test(producer_ids, no_block_is_handed_out_twice)
{
    given_partition("1", 1);
    cr_assert_eq(allocate(), 0);
    cr_assert_eq(allocate(), 1000);
    world.next_write = WRITE_LOSES_REPLY;
    cr_assert_eq(allocate(), 3000);
    controller_takes_over();
    cr_assert_eq(allocate(), 4000);
    znode_put("/latest_producer_id_block", "oops");
    controller_takes_over();
    cr_assert_geq(allocate(), 5000);
}

Test(channels, a_new_broker_first_gets_all_the_metadata)
{
    given_partition("1,2,3", 1);
    broker_registers(4, false);
    settle();
    cr_assert_eq(world.brokers[4].first_api, API_UPDATE_METADATA);
    cr_assert_eq(world.brokers[4].last_metadata_partitions, 1);
    cr_assert_eq(world.brokers[4].requests, 1);
}

Test(channels, changes_do_not_pile_up_behind_a_hung_broker)
{
    given_partition("1,2,3", 1);
    struct model_broker *broker = &world.brokers[3];
    broker->hung = true;
    for (int i = 0; i < 20; i++) {
        broker_registers(1, false);
        settle();
    }
    broker->hung = broker->holding = false;
    broker->requests = 0;
    machine_response(world.machine, 3, NULL, "timed out", world.now_ms);
    time_passes(100);
    cr_assert_eq(broker->leader_epoch, 20);
    cr_assert_leq(broker->requests, 3);
}

Test(channels, a_failed_request_is_repeated_until_the_broker_goes)
{
    given_partition("1,2,3", 1);
    broker_registers(4, false);
    world.brokers[4].unreachable = true;
    time_passes(1000);
    cr_assert_eq(world.brokers[4].requests, 11);
    broker_dies(4);
    time_passes(1000);
    cr_assert_eq(world.brokers[4].requests, 11);
}

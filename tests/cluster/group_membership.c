/* group_membership.c - Joining, syncing and leaving, one request at a time, with Kafka's errors. */
#include "tests/support/support.h"

static void given_broker(const char *settings)
{
    CLUSTER(.brokers = 1, .settings = textf(QUICK_GROUPS "%s", settings));
    topic_create("orders", "1 1", NULL);
}

static int16_t join_error(const struct join_group_request *request)
{
    struct join_group_response *response = broker_call(1, API_JOIN_GROUP, NEWEST, request);

    return response->error_code;
}

/* Sends the join that the member would send after a restart. */
static struct member *restart_static(struct member *old)
{
    struct member *member = MEMBER(old->group, .instance_id = old->instance_id);

    old->absent = true;
    member_send_join(member);
    return member;
}

SCENARIO(group_membership, a_session_timeout_outside_the_default_range_is_refused)
{
    CLUSTER(.brokers = 1, .settings = "offsets.topic.num.partitions=1");
    const struct {
        int32_t timeout_ms;
        enum error_code code;
    } rows[] = {
        {-1, ERR_INVALID_SESSION_TIMEOUT},      {5999, ERR_INVALID_SESSION_TIMEOUT},
        {6000, ERR_MEMBER_ID_REQUIRED},         {1800000, ERR_MEMBER_ID_REQUIRED},
        {1800001, ERR_INVALID_SESSION_TIMEOUT},
    };

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        scenario_step("%d ms", rows[i].timeout_ms);
        CHECK_CODE(
            join_error(new_join(MEMBER("billing", .session_timeout_ms = rows[i].timeout_ms))),
            rows[i].code);
    }
}

SCENARIO(group_membership, an_unknown_member_is_told_so_by_every_api)
{
    given_broker("");
    struct member *member = member_enter(MEMBER("billing"));
    struct member stranger = *member;

    stranger.id = "stranger";
    CHECK_CODE(join_error(new_join(&stranger)), ERR_UNKNOWN_MEMBER_ID);
    CHECK_CODE(member_sync(&stranger), ERR_UNKNOWN_MEMBER_ID);
    CHECK_CODE(member_heartbeat(&stranger), ERR_UNKNOWN_MEMBER_ID);
    CHECK_CODE(member_commit(&stranger, ORDERS, 1), ERR_UNKNOWN_MEMBER_ID);
    CHECK_CODE(member_leave(&stranger), ERR_UNKNOWN_MEMBER_ID);
    CHECK_CODE(commit("billing", ORDERS, 1), ERR_UNKNOWN_MEMBER_ID);
    CHECK_CODE(member_heartbeat(member), ERR_NONE);

    stranger.group = "unknown";
    CHECK_CODE(join_error(new_join(&stranger)), ERR_UNKNOWN_MEMBER_ID);
    CHECK_CODE(member_heartbeat(&stranger), ERR_UNKNOWN_MEMBER_ID);
    CHECK_CODE(member_commit(&stranger, ORDERS, 1), ERR_ILLEGAL_GENERATION);
}

SCENARIO(group_membership, a_join_needs_a_group_id_and_a_protocol_in_common)
{
    given_broker("");
    struct member *member = member_enter(MEMBER("billing"));
    struct join_group_request *request = new_join(MEMBER("billing"));

    request->protocols.items->name = slice_of("another");
    CHECK_CODE(join_error(request), ERR_INCONSISTENT_GROUP_PROTOCOL);
    request->protocols.count = 0;
    CHECK_CODE(join_error(request), ERR_INCONSISTENT_GROUP_PROTOCOL);
    CHECK_CODE(join_error(new_join(MEMBER("billing", .protocol_type = "connect"))),
               ERR_INCONSISTENT_GROUP_PROTOCOL);
    CHECK_CODE(join_error(new_join(MEMBER(""))), ERR_INVALID_GROUP_ID);
    CHECK_CODE(member_heartbeat(member), ERR_NONE);
}

SCENARIO(group_membership, a_broker_that_is_not_the_coordinator_says_so)
{
    CLUSTER(.brokers = 2, .settings = QUICK_GROUPS);
    topic_create("orders", "1", NULL);
    topic_create(OFFSETS.topic, "2,1", NULL);
    struct member *member = member_enter(MEMBER("billing"));

    member->client = broker_connect(1);
    CHECK_CODE(join_error(new_join(member)), ERR_NOT_COORDINATOR);
    CHECK_CODE(member_sync(member), ERR_NOT_COORDINATOR);
    CHECK_CODE(member_heartbeat(member), ERR_NOT_COORDINATOR);
    CHECK_CODE(member_commit(member, ORDERS, 1), ERR_NOT_COORDINATOR);
}

SCENARIO(group_membership, a_commit_from_a_stale_generation_is_refused)
{
    given_broker("");
    struct member *member = member_enter(MEMBER("billing"));
    struct member stale = *member;
    struct member *joiner = MEMBER("billing");

    member_send_join(joiner);
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);
    CHECK_CODE(member_commit(member, ORDERS, 5), ERR_NONE); /* As it gives its partitions up. */
    group_rejoin("billing");

    CHECK_CODE(member_commit(&stale, ORDERS, 2), ERR_ILLEGAL_GENERATION);
    CHECK_EQ(committed("billing", ORDERS), 5);
    CHECK_CODE(member_commit(member, ORDERS, 6), ERR_NONE);
}

SCENARIO(group_membership, a_static_member_restarts_with_no_rebalance_and_fences_the_older)
{
    given_broker("");
    struct member *leader = member_enter(MEMBER("billing"));
    struct member *older = member_enter(MEMBER("billing", .instance_id = "one"));
    struct member *newer = restart_static(older);

    CHECK_CODE(member_await_join(newer), ERR_NONE);
    CHECK_CODE(member_sync(newer), ERR_NONE);
    CHECK_EQ(newer->generation, older->generation);
    CHECK(slice_equal(newer->assignment, older->assignment));
    CHECK_CODE(member_heartbeat(leader), ERR_NONE);

    CHECK_CODE(member_heartbeat(older), ERR_FENCED_INSTANCE_ID);
    CHECK_CODE(member_commit(older, ORDERS, 1), ERR_FENCED_INSTANCE_ID);
    CHECK_CODE(join_error(new_join(older)), ERR_FENCED_INSTANCE_ID);
    EVENTUALLY_TEXT(znode_field(view_path("billing", textf("/ids/%s", newer->id)), "instance_id"),
                    "one");
    EVENTUALLY(!znode_exists(view_path("billing", textf("/ids/%s", older->id))));
}

SCENARIO(group_membership, a_static_member_that_restarts_between_join_and_sync_rebalances_again)
{
    given_broker("");
    struct member *leader = member_enter(MEMBER("billing"));
    struct member *older = MEMBER("billing", .instance_id = "one");
    member_send_join(older);
    EVENTUALLY_EQ(member_heartbeat(leader), ERR_REBALANCE_IN_PROGRESS);
    member_send_join(leader);
    CHECK_CODE(member_await_join(leader), ERR_NONE);
    CHECK_CODE(member_await_join(older), ERR_NONE);

    struct member *newer = restart_static(older);
    EVENTUALLY_TEXT(group_state("billing"), "PreparingRebalance");
    CHECK_CODE(member_sync(leader), ERR_REBALANCE_IN_PROGRESS);
    CHECK_CODE(member_sync(older), ERR_FENCED_INSTANCE_ID);
    group_rejoin("billing");
    CHECK_EQ(newer->generation, older->generation + 1);
    CHECK(newer->assignment.len > 0);
    CHECK_EQ(group_describe("billing")->members.count, 2);
}

SCENARIO(group_membership, a_static_member_can_be_removed_by_its_instance_id)
{
    given_broker("");
    struct member tool = *member_enter(MEMBER("billing", .instance_id = "one"));

    tool.id = "";
    CHECK_CODE(member_leave(&tool), ERR_NONE);
    CHECK_TEXT(group_state("billing"), "Empty");
}

SCENARIO(group_membership, a_full_group_refuses_a_member_until_one_leaves)
{
    given_broker("group.max.size=2");
    struct member *first = member_enter(MEMBER("billing"));
    struct member *second = member_enter(MEMBER("billing"));

    CHECK_CODE(join_error(new_join(MEMBER("billing"))), ERR_GROUP_MAX_SIZE_REACHED);
    CHECK_CODE(member_heartbeat(first), ERR_NONE);
    CHECK_CODE(member_leave(second), ERR_NONE);
    member_enter(MEMBER("billing"));
    CHECK_EQ(group_describe("billing")->members.count, 2);
}

SCENARIO(group_membership, the_initial_delay_gathers_members_into_the_first_generation)
{
    given_broker("group.initial.rebalance.delay.ms=4000");
    struct member *first = MEMBER("billing");
    struct member *second = MEMBER("billing");
    int64_t since_ms = clock_monotonic_ms();

    member_send_join(first);
    EVENTUALLY_TEXT(group_state("billing"), "PreparingRebalance");
    member_send_join(second);
    group_rejoin("billing");
    CHECK(clock_monotonic_ms() - since_ms >= 2 * 4000); /* The second arrival renews the wait. */
    CHECK_EQ(first->generation, 1);
    CHECK_EQ(second->generation, 1);
}

SCENARIO(group_membership, a_member_that_does_not_rejoin_is_dropped_at_the_rebalance_timeout)
{
    given_broker("");
    struct member *slow = member_enter(MEMBER("billing", .rebalance_timeout_ms = 2000));
    struct member *joiner = MEMBER("billing", .rebalance_timeout_ms = 2000);
    int64_t since_ms = clock_monotonic_ms();

    member_send_join(joiner);
    EVENTUALLY_EQ(member_heartbeat(slow), ERR_UNKNOWN_MEMBER_ID); /* Heartbeats do not save it. */
    CHECK(clock_monotonic_ms() - since_ms >= 2000);
    CHECK_CODE(member_await_join(joiner), ERR_NONE);
    CHECK_TEXT(text_of(joiner->joined->leader), joiner->id);
    CHECK_EQ(joiner->joined->members.count, 1);
}

SCENARIO(group_membership, a_session_lasts_while_heartbeats_come_and_no_longer)
{
    given_broker("");
    struct member *member = member_enter(MEMBER("billing", .session_timeout_ms = 2000));
    int64_t since_ms = clock_monotonic_ms();
    int64_t last_ms;

    do {
        last_ms = clock_monotonic_ms();
        CHECK_CODE(member_heartbeat(member), ERR_NONE);
    } while (last_ms - since_ms < 2500 && keep_waiting(since_ms));
    EVENTUALLY_TEXT(group_state("billing"), "Empty");
    CHECK(clock_monotonic_ms() - last_ms >= 2000);
    CHECK_CODE(member_heartbeat(member), ERR_UNKNOWN_MEMBER_ID);
}

SCENARIO(group_membership, a_protocol_type_other_than_consumer_is_opaque)
{
    static const struct slice opaque = {(const uint8_t *)"\xff\x00\x7f\xff\xff\xff", 6};

    given_broker("");
    struct member *worker = MEMBER("connect", .protocol_type = "connect", .instance_id = "one");
    struct join_group_request *join = new_join(worker);
    join->protocols.items->metadata = opaque;
    worker->joining = client_send(worker->client, API_JOIN_GROUP, NEWEST, join);
    CHECK_CODE(member_await_join(worker), ERR_NONE);
    CHECK(slice_equal(worker->joined->members.items->metadata, opaque));

    struct sync_group_request *sync = new_sync(worker);
    sync->assignments.items->assignment = opaque;
    struct sync_group_response *synced = client_call(worker->client, API_SYNC_GROUP, NEWEST, sync);
    CHECK(slice_equal(synced->assignment, opaque));
    CHECK(slice_equal(group_describe("connect")->members.items->assignment, opaque));
    EVENTUALLY_TEXT(znode_field(view_path("connect", ""), "state"), "Stable");
    CHECK_TEXT(znode_field(view_path("connect", ""), "protocol_type"), "connect");
    CHECK(!znode_exists(view_path("connect", "/owners/orders")));
    CHECK_CODE(offset_delete("connect", ORDERS), ERR_NON_EMPTY_GROUP);
}

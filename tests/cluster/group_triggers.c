/* group_triggers.c - The controller's triggers: what causes one, and what one causes. */
#include "tests/support/support.h"

#define ASK(name) "/admin/rebalance_groups/" name

/* Broker 1 is the coordinator, and 2 the controller. */
static void given_cluster(void)
{
    CLUSTER(.brokers = 2, .settings = QUICK_GROUPS);
    topic_create("orders", "1 2 1", NULL);
    topic_create(OFFSETS.topic, "1,2", NULL);
}

static void expect_no_rebalance(struct member *member)
{
    CHECK(client_hears_nothing(member->client));
    CHECK_CODE(member_heartbeat(member), ERR_NONE);
}

SCENARIO(group_triggers, a_join_a_leave_and_an_expiry_are_each_recorded_with_their_reason)
{
    given_cluster();
    struct member *first = member_enter(MEMBER("billing"));
    EVENTUALLY_TEXT(trigger_of("billing"), textf("0 member: member %s joined", first->id));
    CHECK_TEXT(znode_field(view_path("billing", "/rebalance"), "controller"), "2");

    struct member *second = member_enter(MEMBER("billing"));
    EVENTUALLY_TEXT(trigger_of("billing"), textf("1 member: member %s joined", second->id));
    CHECK_CODE(member_leave(second), ERR_NONE);
    group_rejoin("billing");
    EVENTUALLY_TEXT(trigger_of("billing"), textf("2 member: member %s left", second->id));

    struct member *third = member_enter(MEMBER("billing", .session_timeout_ms = 2000));
    EVENTUALLY_TEXT(trigger_of("billing"), textf("4 member: member %s expired", third->id));
    CHECK_CODE(member_heartbeat(first), ERR_REBALANCE_IN_PROGRESS);
    EVENTUALLY_TEXT(znode_children("/rookery/rebalance_requests"), "");
}

SCENARIO(group_triggers, a_generation_waits_for_a_hung_controller_but_goes_on_without_it)
{
    CLUSTER(.brokers = 2, .settings = QUICK_GROUPS "offsets.topic.replication.factor=1");
    topic_create("orders", "1", NULL);
    topic_create(OFFSETS.topic, "1", NULL);
    member_enter(MEMBER("billing"));
    EVENTUALLY(znode_exists(view_path("billing", "/rebalance")));

    broker_pause(2);
    int64_t since_ms = clock_monotonic_ms();
    struct member *second = member_enter(MEMBER("billing"));
    CHECK(clock_monotonic_ms() - since_ms >= 500);
    CHECK_EQ(second->generation, 2);

    broker_resume(2);
    EVENTUALLY_TEXT(trigger_of("billing"), textf("1 member: member %s joined", second->id));
    expect_no_rebalance(second);
}

static void write_trigger(int generation)
{
    znode_write(view_path("billing", "/rebalance"),
                textf("{\"version\":1,\"generation\":%d,\"cause\":\"operator\",\"reason\":\"by "
                      "hand\",\"when\":\"2026-03-02T10:15:04.120Z\",\"controller\":2}",
                      generation));
}

SCENARIO(group_triggers, a_stale_or_repeated_trigger_does_nothing)
{
    given_cluster();
    struct member *member = member_enter(MEMBER("billing"));
    EVENTUALLY(znode_exists(view_path("billing", "/rebalance")));

    write_trigger(1);
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);
    group_rejoin("billing");
    CHECK_EQ(member->generation, 2);

    write_trigger(1);
    expect_no_rebalance(member);
    write_trigger(0);
    expect_no_rebalance(member);
    znode_write(view_path("billing", "/rebalance"), "garbage");
    expect_no_rebalance(member);
}

SCENARIO(group_triggers, an_operators_znode_asks_for_one_rebalance)
{
    given_cluster();
    struct member *member = member_enter(MEMBER("billing"));
    struct member *bystander = member_enter(MEMBER("audit"));

    znode_write(ASK("billing"), "");
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);
    CHECK_TEXT(trigger_of("billing"), "1 operator: an operator asked");
    CHECK(!znode_exists(ASK("billing")));
    group_rejoin("billing");
    expect_no_rebalance(member);
    CHECK_CODE(member_heartbeat(bystander), ERR_NONE);
}

SCENARIO(group_triggers, an_operators_znode_for_an_unknown_or_empty_group_is_removed_and_explained)
{
    given_cluster();
    CHECK_CODE(commit("idle", ORDERS, 1), ERR_NONE);

    znode_write(ASK("unknown"), "");
    znode_write(ASK("idle"), "");
    EVENTUALLY_TEXT(znode_children("/admin/rebalance_groups"), "");
    broker_await_log(1, "unknown without a rebalance: there is no such group");
    broker_await_log(1, "idle without a rebalance: it has no members");
    CHECK(!znode_exists(view_path("unknown", "")));
    CHECK_TEXT(trigger_of("idle"), "none");
}

/* The two settings are librdkafka's defaults. By itself it would notice after five minutes. */
SCENARIO(group_triggers, new_partitions_are_owned_with_no_metadata_refresh)
{
    given_cluster();
    for (int i = 0; i < 2; i++)
        consumer_start("billing", "orders",
                       "topic.metadata.refresh.interval.ms=300000 heartbeat.interval.ms=3000");
    EVENTUALLY_TEXT(consumers_shares("billing"), "2 1");

    CHECK_CODE(topic_grow("orders", 6), ERR_NONE);
    int64_t since_ms = clock_monotonic_ms();
    EVENTUALLY_TEXT(consumers_shares("billing"), "3 3");
    cr_log_info("the new partitions were owned after %d ms",
                (int)(clock_monotonic_ms() - since_ms));
    CHECK_CONTAINS(trigger_of("billing"), "topic: topic orders grew from 3 to 6 partitions");
    write_numbers(producer_start(NULL), 6, 0, 60);
    EVENTUALLY_EQ(consumers_progress("billing"), 60);
}

SCENARIO(group_triggers, a_subscribed_topic_that_appears_starts_a_rebalance)
{
    given_cluster();
    struct member *member = member_enter(MEMBER("billing", .topics = "orders refunds"));
    struct member *bystander = member_enter(MEMBER("audit"));

    topic_create("refunds", "1 2", NULL);
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);
    CHECK_TEXT(trigger_of("billing"), "1 topic: topic refunds appeared");
    group_rejoin("billing");
    EVENTUALLY_TEXT(znode_text(view_path("billing", "/owners/refunds/1")), member->id);
    expect_no_rebalance(member);
    CHECK_CODE(member_heartbeat(bystander), ERR_NONE);
}

SCENARIO(group_triggers, a_topic_that_cannot_grow_causes_no_rebalance)
{
    given_cluster();
    struct member *member = member_enter(MEMBER("billing"));

    CHECK_CODE(topic_grow("orders", 3), ERR_INVALID_PARTITIONS);
    CHECK_CODE(topic_grow("orders", 2), ERR_INVALID_PARTITIONS);
    CHECK_CODE(topic_grow("absent", 2), ERR_UNKNOWN_TOPIC_OR_PARTITION);
    expect_no_rebalance(member);
}

static struct member *member_running(const char *software)
{
    struct member *member = MEMBER("billing");
    struct api_versions_request request = {slice_of(software), slice_of("3.9.1")};

    client_call(member->client, API_API_VERSIONS, NEWEST, &request);
    return member;
}

SCENARIO(group_triggers, only_a_topics_change_closes_a_connection_and_only_that_of_java)
{
    given_cluster();
    struct member *java = member_enter(member_running("apache-kafka-java"));
    struct member *other = member_running("librdkafka");
    member_send_join(other);
    EVENTUALLY_EQ(member_heartbeat(java), ERR_REBALANCE_IN_PROGRESS);
    group_rejoin("billing");

    CHECK_CODE(topic_grow("orders", 4), ERR_NONE);
    EVENTUALLY_EQ(member_heartbeat(other), ERR_REBALANCE_IN_PROGRESS);
    CHECK(client_hears_nothing(other->client));
    CHECK_CODE(member_heartbeat(java), ERR_REBALANCE_IN_PROGRESS);
    CHECK(client_is_dropped(java->client));

    member_reconnect(java);
    group_rejoin("billing");
    EVENTUALLY_TEXT(znode_children(view_path("billing", "/owners/orders")), "0 1 2 3");
}

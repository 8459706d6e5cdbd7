/* group_failover.c - Groups live through the loss of their coordinator, the controller and
 * ZooKeeper. */
#include "tests/support/support.h"

enum {
    PARTITIONS = 6,
    ROUND = 10 /* Records for each partition. */
};

static int64_t lowest_commit(void)
{
    static int64_t highest[PARTITIONS] = {-1, -1, -1, -1, -1, -1};
    int64_t lowest = INT64_MAX;

    for (int index = 0; index < PARTITIONS; index++) {
        int64_t offset = committed("billing", (struct topic_partition){"orders", index});

        if (offset < highest[index])
            FAIL("the offset of partition %d went back to %lld", index, (long long)offset);
        highest[index] = offset;
        lowest = MIN(lowest, offset);
    }
    return lowest;
}

static int64_t lowest_commit_after_poll(void)
{
    consumers_poll();
    return lowest_commit();
}

/* Broker 3 is the controller. */
static void check_crash_in_mid_rebalance(const char *offsets_replicas, int victim)
{
    CLUSTER(.brokers = 3, .settings = QUICK_GROUPS);
    topic_create_spread("orders", PARTITIONS, 3);
    topic_create(OFFSETS.topic, offsets_replicas, NULL);
    struct producer *producer = producer_start("enable.idempotence=true");
    for (int i = 0; i < 2; i++)
        consumer_start("billing", "orders", NULL);
    EVENTUALLY_TEXT(consumers_shares("billing"), "3 3");
    write_numbers(producer, PARTITIONS, 0, PARTITIONS * ROUND);
    EVENTUALLY_EQ(lowest_commit_after_poll(), ROUND);

    /* The first two cannot rejoin until they are polled again. */
    consumer_start("billing", "orders", NULL);
    EVENTUALLY_TEXT(group_state("billing"), "PreparingRebalance");
    broker_crash(victim);
    CHECK_EQ(lowest_commit(), ROUND);

    EVENTUALLY_TEXT(consumers_shares("billing"), "2 2 2");
    write_numbers(producer, PARTITIONS, PARTITIONS * ROUND, 2 * PARTITIONS * ROUND);
    EVENTUALLY_EQ(lowest_commit_after_poll(), 2 * ROUND);
    CHECK_EQ(consumers_progress("billing"), 2 * PARTITIONS * ROUND);
    for (struct topic_partition each = {"orders", 0}; each.index < PARTITIONS; each.index++)
        EVENTUALLY_TEXT(znode_text(view_path("billing", textf("/owners/orders/%d", each.index))),
                        consumer_id(consumer_owning("billing", each)));

    znode_write("/admin/rebalance_groups/billing", "");
    EVENTUALLY(strstr(trigger_of("billing"), "an operator asked") != NULL);
}

SCENARIO(group_failover, a_group_settles_when_its_coordinator_is_killed_in_mid_rebalance)
{
    check_crash_in_mid_rebalance("1,2,3", 1);
}

SCENARIO(group_failover, a_group_settles_when_the_controller_is_killed_in_mid_rebalance)
{
    check_crash_in_mid_rebalance("1,2,3", 3);
}

SCENARIO(group_failover, a_group_settles_when_a_broker_that_is_both_is_killed_in_mid_rebalance)
{
    check_crash_in_mid_rebalance("3,1,2", 3);
}

SCENARIO(group_failover, a_coordinators_move_causes_no_rebalance)
{
    CLUSTER(.brokers = 3, .settings = QUICK_GROUPS);
    topic_create("orders", "3 3", NULL);
    topic_create(OFFSETS.topic, "1,2,3", NULL);
    struct member *members[] = {MEMBER("billing"), MEMBER("billing")};
    member_enter(members[0]);
    member_enter(members[1]);
    const char *trigger = textf("1 member: member %s joined", members[1]->id);
    EVENTUALLY_TEXT(trigger_of("billing"), trigger);

    for (int next = 2; next <= 3; next++) {
        (next == 2 ? broker_crash : broker_stop)(next - 1);
        EVENTUALLY_TEXT(znode_field(view_path("billing", ""), "coordinator"), textf("%d", next));
        for (size_t i = 0; i < ARRAY_LEN(members); i++) {
            member_reconnect(members[i]);
            CHECK(client_hears_nothing(members[i]->client));
            CHECK_CODE(member_heartbeat(members[i]), ERR_NONE);
            CHECK_CODE(member_commit(members[i], ORDERS, next), ERR_NONE);
        }
        CHECK_TEXT(trigger_of("billing"), trigger);
    }
}

static void check_life_without_zookeeper(void (*take_away)(void), void (*bring_back)(void))
{
    CLUSTER(.brokers = 2, .own_zookeeper = "", .settings = QUICK_GROUPS);
    topic_create("orders", "1", NULL);
    topic_create(OFFSETS.topic, "1,2", NULL);
    struct member *leaver = member_enter(MEMBER("billing"));
    EVENTUALLY_TEXT(znode_text(view_path("billing", "/owners/orders/0")), leaver->id);

    take_away();
    struct member *joiner = member_enter(MEMBER("billing"));
    CHECK_CODE(member_leave(leaver), ERR_NONE);
    group_rejoin("billing");
    CHECK_CODE(member_commit(joiner, ORDERS, 7), ERR_NONE);
    CHECK_EQ(committed("billing", ORDERS), 7);
    struct member *founder = member_enter(MEMBER("audit"));

    bring_back();
    EVENTUALLY_TEXT(znode_children(view_path("billing", "/ids")), joiner->id);
    EVENTUALLY_TEXT(znode_text(view_path("billing", "/owners/orders/0")), joiner->id);
    EVENTUALLY_TEXT(znode_text(view_path("billing", "/offsets/orders/0")), "7");
    EVENTUALLY_TEXT(znode_children(view_path("audit", "/ids")), founder->id);
    EVENTUALLY_TEXT(znode_children("/rookery/rebalance_requests"), "");
    CHECK_CODE(member_heartbeat(joiner), ERR_NONE); /* The late triggers ended nothing. */

    znode_write("/admin/rebalance_groups/billing", "");
    EVENTUALLY_EQ(member_heartbeat(joiner), ERR_REBALANCE_IN_PROGRESS);
}

SCENARIO(group_failover, with_zookeeper_hung_members_join_leave_and_commit_and_the_view_catches_up)
{
    check_life_without_zookeeper(zookeeper_pause, zookeeper_resume);
}

SCENARIO(group_failover, with_zookeeper_down_members_join_leave_and_commit_and_the_view_catches_up)
{
    check_life_without_zookeeper(zookeeper_kill, zookeeper_restart);
}

/* group_view.c - /consumers shows each group as it is, whatever is done to it. */
#include "tests/support/support.h"

#define BILLING(rest) "/consumers/billing" rest

/* Broker 1 is the coordinator. The member owns both partitions, and has committed 5 in the first.
 */
static struct member *given_shown_group(int brokers)
{
    CLUSTER(.brokers = brokers, .settings = QUICK_GROUPS);
    topic_create("orders", textf("%d %d", brokers, brokers), NULL);
    topic_create(OFFSETS.topic, brokers == 1 ? "1" : "1,2", NULL);
    struct member *member = member_enter(MEMBER("billing"));

    CHECK_CODE(member_commit(member, ORDERS, 5), ERR_NONE);
    EVENTUALLY_TEXT(znode_text(BILLING("/offsets/orders/0")), "5");
    EVENTUALLY_TEXT(znode_text(BILLING("/owners/orders/1")), member->id);
    EVENTUALLY_TEXT(znode_field(BILLING(""), "state"), "Stable");
    EVENTUALLY(znode_exists(BILLING("/rebalance")));
    return member;
}

SCENARIO(group_view, it_shows_state_members_owners_and_offsets_as_they_change)
{
    struct member *first = given_shown_group(1);
    CHECK_TEXT(znode_text(BILLING("")),
               "{\"version\":1,\"state\":\"Stable\",\"generation\":1,\"protocol_type\":"
               "\"consumer\",\"protocol\":\"in-turn\",\"coordinator\":1,\"members\":1}");
    CHECK_TEXT(znode_text(textf(BILLING("/ids/%s"), first->id)),
               "{\"version\":1,\"client_id\":\"test\",\"host\":\"" LOOPBACK
               "\",\"subscription\":[\"orders\"],\"leader\":true}");

    struct member *second = member_enter(MEMBER("billing"));
    int64_t since_ms = clock_monotonic_ms();
    CHECK_CODE(member_commit(first, ORDERS, 9), ERR_NONE);
    EVENTUALLY_TEXT(znode_text(BILLING("/owners/orders/1")), second->id);
    cr_log_info("the owner showed after %d ms", (int)(clock_monotonic_ms() - since_ms));
    CHECK_TEXT(znode_text(BILLING("/owners/orders/0")), first->id);
    EVENTUALLY_TEXT(znode_text(BILLING("/offsets/orders/0")), "9");
    cr_log_info("the offset showed after %d ms", (int)(clock_monotonic_ms() - since_ms));

    CHECK_CODE(member_leave(first), ERR_NONE);
    CHECK_CODE(member_leave(second), ERR_NONE);
    EVENTUALLY_TEXT(znode_field(BILLING(""), "state"), "Empty");
    EVENTUALLY(!znode_exists(textf(BILLING("/ids/%s"), first->id)) &&
               !znode_exists(textf(BILLING("/ids/%s"), second->id)) &&
               !znode_exists(BILLING("/owners/orders/0")));
    CHECK_TEXT(znode_text(BILLING("/offsets/orders/0")), "9");
}

SCENARIO(group_view, a_new_coordinator_rebuilds_it_and_leaves_no_stale_member)
{
    struct member *stayer = given_shown_group(2);
    struct member *unrecorded = MEMBER("billing");

    /* The log hears of a member only when its first rebalance ends. */
    member_send_join(unrecorded);
    EVENTUALLY(znode_exists(textf(BILLING("/ids/%s"), unrecorded->id)));
    broker_pause(1);
    znode_write(BILLING("/offsets/orders/0"), "1");
    broker_crash(1);

    EVENTUALLY_TEXT(znode_field(BILLING(""), "coordinator"), "2");
    EVENTUALLY_TEXT(znode_children(BILLING("/ids")), stayer->id);
    EVENTUALLY_TEXT(znode_text(BILLING("/offsets/orders/0")), "5");
}

SCENARIO(group_view, edits_and_stray_children_are_undone_and_strangers_are_left_alone)
{
    struct member *member = given_shown_group(1);
    const char *summary = znode_text(BILLING(""));
    int32_t untouched = znode_read(BILLING("/owners/orders/1")).version;

    znode_write("/consumers/stranger", "theirs");
    znode_write(BILLING(""), "garbage");
    znode_write(BILLING("/offsets/orders/0"), "99");
    znode_write(BILLING("/ids/ghost"), "{}");
    znode_write(BILLING("/stray"), "");
    znode_write(BILLING("/stray/deeper"), "");
    znode_write(BILLING("/owners/orders/1/under-a-leaf"), "");
    znode_delete_tree(BILLING("/owners/orders/0"));

    EVENTUALLY_TEXT(znode_text(BILLING("")), summary);
    EVENTUALLY_TEXT(znode_text(BILLING("/offsets/orders/0")), "5");
    EVENTUALLY_TEXT(znode_children(BILLING("/ids")), member->id);
    EVENTUALLY_TEXT(znode_children(BILLING("")), "ids offsets owners rebalance");
    EVENTUALLY_TEXT(znode_children(BILLING("/owners/orders/1")), "");
    EVENTUALLY_TEXT(znode_text(BILLING("/owners/orders/0")), member->id);
    CHECK_EQ(znode_read(BILLING("/owners/orders/1")).version, untouched);
    CHECK_TEXT(znode_text("/consumers/stranger"), "theirs");
    CHECK_EQ(committed("billing", ORDERS), 5);
    CHECK_CODE(member_heartbeat(member), ERR_NONE);
}

SCENARIO(group_view, it_comes_back_after_a_recursive_delete_and_so_do_triggers)
{
    struct member *member = given_shown_group(1);

    znode_delete_tree("/consumers");
    EVENTUALLY_TEXT(znode_children(BILLING("/ids")), member->id);
    EVENTUALLY_TEXT(znode_text(BILLING("/owners/orders/0")), member->id);
    EVENTUALLY_TEXT(znode_text(BILLING("/offsets/orders/0")), "5");
    CHECK_CODE(member_heartbeat(member), ERR_NONE);

    znode_write("/admin/rebalance_groups/billing", "");
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);
    CHECK_TEXT(trigger_of("billing"), "1 operator: an operator asked");
}

SCENARIO(group_view, an_odd_group_id_works_and_stays_inside_its_own_znode)
{
    static const struct {
        const char *group;
        const char *znode;
    } rows[] = {
        /* In the order of their znodes. */
        {".", "%2E"},
        {"..", "%2E%2E"},
        {"\xf0\x9f\x90\xa6", "%F0%9F%90%A6"},
        {"../brokers/ids/9", "..%2Fbrokers%2Fids%2F9"},
        {"a", "a"},
        {"a%2Fids", "a%252Fids"},
        {"a/ids", "a%2Fids"},
        {"café", "café"},
        {"two words", "two words"},
    };
    struct member *members[ARRAY_LEN(rows)];
    const char *znodes = "";

    CLUSTER(.brokers = 1, .settings = QUICK_GROUPS "offsets.topic.num.partitions=3");
    topic_create("orders", "1", NULL);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        scenario_step("%s", rows[i].znode);
        members[i] = member_enter(MEMBER(rows[i].group));
        CHECK_CODE(member_commit(members[i], ORDERS, i), ERR_NONE);
        znode_write(textf("/admin/rebalance_groups/%s", rows[i].znode), "");
        EVENTUALLY_EQ(member_heartbeat(members[i]), ERR_REBALANCE_IN_PROGRESS);
        znodes = textf("%s%s%s", znodes, i > 0 ? " " : "", rows[i].znode);
    }
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        scenario_step("%s", rows[i].znode);
        CHECK_EQ(committed(rows[i].group, ORDERS), i);
        EVENTUALLY_TEXT(znode_text(view_path(rows[i].znode, "/offsets/orders/0")), textf("%zu", i));
        CHECK_TEXT(znode_children(view_path(rows[i].znode, "/ids")), members[i]->id);
    }
    CHECK_TEXT(znode_children("/consumers"), znodes);
    CHECK_TEXT(znode_children("/brokers/ids"), "1");
}

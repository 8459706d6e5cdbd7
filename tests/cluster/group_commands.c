/* group_commands.c - `rookery groups`, against a cluster. */
#include "tests/support/support.h"

#define GROUPS(...) RUN("groups", __VA_ARGS__, "--bootstrap-server", cluster_bootstrap_servers())

static const char *output_of(struct outcome outcome)
{
    if (outcome.exit_status != 0)
        FAIL("it exited with status %d: %s", outcome.exit_status, outcome.output);
    return outcome.output;
}

/* One space between cells, and " | " between lines. */
static const char *table_of(struct outcome outcome)
{
    const char *text = "";

    for (char **line = split(output_of(outcome), "\n"); *line != NULL; line++) {
        text = textf("%s%s", text, *text ? " |" : "");
        for (char **cell = split(*line, " "); *cell != NULL; cell++)
            text = textf("%s%s%s", text, *text ? " " : "", *cell);
    }
    return text;
}

/* Compact, with ' for ". */
static const char *json_of(struct outcome outcome)
{
    json_t *json = json_loads(output_of(outcome), 0, NULL);

    if (json == NULL)
        FAIL("this is not JSON: %s", outcome.output);
    char *dump = json_dumps(json, JSON_COMPACT);
    char *text = textf("%s", dump);
    for (char *quote = text; (quote = strchr(quote, '"')) != NULL;)
        *quote = '\'';
    free(dump);
    json_decref(json);
    return text;
}

static void expect_failure(struct outcome outcome, int exit_status, const char *cause)
{
    CHECK_CONTAINS(outcome.output, cause);
    CHECK_EQ(outcome.exit_status, exit_status);
}

/* Broker 1 coordinates "billing", which has a member and an offset. Broker 2 coordinates "idle",
 * which has only an offset. */
static struct member *given_two_groups(void)
{
    CLUSTER(.brokers = 2, .settings = QUICK_GROUPS "offsets.topic.num.partitions=2 "
                                                   "offsets.topic.replication.factor=1");
    topic_create("orders", "1 2", NULL);
    topic_create(OFFSETS.topic, "2 1", NULL);
    for (int64_t day = 1; day <= 5; day++)
        CHECK_CODE(
            produce(1, ORDERS, ACKS_ALL, BATCH("a", .timestamp = day * 86400000))->error_code,
            ERR_NONE);
    struct member *member = member_enter(MEMBER("billing"));

    CHECK_CODE(member_commit(member, ORDERS, 2), ERR_NONE);
    CHECK_CODE(commit("idle", ORDERS, 3), ERR_NONE);
    return member;
}

SCENARIO(group_commands, list_gathers_every_brokers_groups_and_warns_of_those_it_cannot)
{
    given_two_groups();

    CHECK_TEXT(output_of(GROUPS("list")), "GROUP    STATE   TYPE      COORDINATOR\n"
                                          "billing  Stable  consumer            1\n"
                                          "idle     Empty   -                   2\n");
    CHECK_TEXT(json_of(GROUPS("list", "--json")),
               "[{'group':'billing','state':'Stable','type':'consumer','coordinator':1},"
               "{'group':'idle','state':'Empty','type':null,'coordinator':2}]");

    broker_stop(1);
    AWAIT_LEADER(((struct topic_partition){OFFSETS.topic, 1}), NO_BROKER, "1");
    const char *partial = table_of(GROUPS("list"));
    CHECK_CONTAINS(partial, "idle Empty - 2");
    CHECK_CONTAINS(partial, "groups may be missing");
    expect_failure(GROUPS("describe", "billing", "--timeout", "1500"), 1, "billing");
}

SCENARIO(group_commands, describe_shows_each_partitions_owner_host_offset_and_lag)
{
    const char *id = given_two_groups()->id;

    CHECK_TEXT(table_of(GROUPS("describe", "billing")),
               textf("GROUP STATE TYPE PROTOCOL COORDINATOR | billing Stable consumer in-turn 1 | "
                     "TOPIC PARTITION OFFSET LOG-END LAG OWNER HOST | "
                     "orders 0 2 5 3 %s " LOOPBACK " | orders 1 - 0 - %s " LOOPBACK " | "
                     "MEMBER INSTANCE CLIENT HOST PARTITIONS | %s - test " LOOPBACK " 2",
                     id, id, id));
    CHECK_TEXT(json_of(GROUPS("describe", "idle", "--json")),
               "[{'group':'idle','state':'Empty','type':null,'protocol':null,'coordinator':2,"
               "'partitions':[{'topic':'orders','partition':0,'offset':3,'log_end':5,'lag':2,"
               "'owner':null,'host':null}],'members':[]}]");
    CHECK_CONTAINS(json_of(GROUPS("describe", "billing", "--json")),
                   textf("'lag':3,'owner':'%s','host':'" LOOPBACK "'", id));

    struct outcome mixed = GROUPS("describe", "unknown", "billing");
    expect_failure(mixed, 1, "group 'unknown' does not exist");
    CHECK_CONTAINS(mixed.output, id);
}

SCENARIO(group_commands, rebalance_has_the_controller_end_the_generation)
{
    struct member *member = given_two_groups();

    CHECK_TEXT(table_of(GROUPS("rebalance", "billing")), "GROUP ENDING-GENERATION | billing 1");
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);
    CHECK_TEXT(trigger_of("billing"), "1 operator: an operator asked");
    group_rejoin("billing");
    CHECK_TEXT(json_of(GROUPS("rebalance", "billing", "--json")),
               "[{'group':'billing','ending_generation':2}]");
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);

    expect_failure(GROUPS("rebalance", "unknown"), 1, "group 'unknown' does not exist");
    expect_failure(GROUPS("rebalance", "idle"), 1, "no members");
}

SCENARIO(group_commands, reset_offsets_previews_unless_told_to_apply)
{
    given_two_groups();

    CHECK_CONTAINS(table_of(GROUPS("reset-offsets", "idle", "--all-topics", "--to-earliest")),
                   "This is a preview");
    CHECK_TEXT(json_of(GROUPS("reset-offsets", "idle", "--all-topics", "--to-latest", "--json")),
               "[{'group':'idle','topic':'orders','partition':0,'old_offset':3,'new_offset':5,"
               "'applied':false}]");
    CHECK_EQ(committed("idle", ORDERS), 3);

    const struct {
        const char *option;
        int64_t offset;
    } rows[] = {
        {"--to-earliest", 0}, {"--to-latest", 5},    {"--shift-by=-1", 4},
        {"--to-offset=1", 1}, {"--to-offset=99", 5}, {"--to-datetime=1970-01-03T12:00:00", 2},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        scenario_step("%s", rows[i].option);
        CHECK_CONTAINS(json_of(GROUPS("reset-offsets", "idle", "--topic", "orders:0",
                                      rows[i].option, "--execute", "--json")),
                       textf("'new_offset':%d,'applied':true", (int)rows[i].offset));
        CHECK_EQ(committed("idle", ORDERS), rows[i].offset);
    }
    CHECK_EQ(committed("idle", (struct topic_partition){"orders", 1}), -1);
}

SCENARIO(group_commands, reset_offsets_changes_nothing_unless_it_can_change_all)
{
    given_two_groups();

    expect_failure(GROUPS("reset-offsets", "billing", "--all-topics", "--to-latest", "--execute"),
                   1, "has members");
    expect_failure(GROUPS("reset-offsets", "idle", "--topic", "orders", "--topic", "absent",
                          "--to-latest", "--execute"),
                   1, "topic 'absent' does not exist");
    expect_failure(
        GROUPS("reset-offsets", "idle", "--topic", "orders:0,7", "--to-latest", "--execute"), 1,
        "partition 7");
    expect_failure(
        GROUPS("reset-offsets", "idle", "--topic", "orders", "--shift-by=1", "--execute"), 1,
        "no offset to shift");
    expect_failure(GROUPS("reset-offsets", "idle", "--all-topics", "--execute"), 2, "--to-latest");
    CHECK_EQ(committed("billing", ORDERS), 2);
    CHECK_EQ(committed("idle", ORDERS), 3);
}

SCENARIO(group_commands, delete_removes_only_a_group_with_no_members)
{
    struct member *member = given_two_groups();

    expect_failure(GROUPS("delete", "billing"), 1, "group 'billing' has members");
    CHECK_EQ(committed("billing", ORDERS), 2);
    CHECK_CODE(member_leave(member), ERR_NONE);
    CHECK_TEXT(json_of(GROUPS("delete", "billing", "--json")),
               "[{'group':'billing','deleted':true}]");
    expect_failure(GROUPS("delete", "billing", "idle"), 1, "group 'billing' does not exist");
    CHECK_TEXT(json_of(GROUPS("list", "--json")), "[]");
}

SCENARIO(group_commands, a_cluster_that_cannot_be_reached_is_named)
{
    const char *dead = textf(LOOPBACK ":%d", port_reserve());

    expect_failure(RUN("groups", "list", "--bootstrap-server", dead), 1, dead);
    expect_failure(RUN("groups", "list"), 2, "--bootstrap-server");
}

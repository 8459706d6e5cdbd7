/* balance.c - `rookery balance` and `rookery brokers drain`. */
#include "tests/support/steady_writer.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <signal.h>

static void await_output(const struct process *process, const char *text)
{
    EVENTUALLY(strstr(file_text(process->log_path), text) != NULL);
}

static void for_each_leader_of(int follower, void (*action)(int leader, int follower))
{
    for (int leader = 1; leader <= 4; leader++)
        if (leader != follower)
            action(leader, follower);
}

static void check_shares(const char *replicas, const char *leaders)
{
    EVENTUALLY_TEXT(column_of(tool_json("brokers list"), "replicas"), replicas);
    EVENTUALLY_TEXT(column_of(tool_json("brokers list"), "leaders"), leaders);
}

/* No move to broker 4 can end until the controller that took it has been killed and replaced. */
static const char *run_across_a_failover(const char *command, struct steady_writer *writer)
{
    int victim = controller_id();

    for_each_leader_of(4, replication_hold);
    struct process *process = tool_start(command);
    await_output(process, "MiB to copy");
    broker_crash(victim);
    EVENTUALLY(controller_id() > 0);
    for_each_leader_of(4, replication_release);
    steady_writer_await(writer);
    broker_start(victim);
    return tool_finish(process, 0);
}

SCENARIO(balance, a_fourth_broker_gets_its_share_and_the_first_is_drained_under_load)
{
    CLUSTER(.brokers = 3, .proxied = true,
            .settings = "min.insync.replicas=2 auto.leader.rebalance.enable=false");
    topic_create_spread("orders", 12, 3);
    struct steady_writer *writer = steady_writer_start("orders", 12);
    steady_writer_await(writer);
    broker_start(4);

    CHECK_CONTAINS(tool(0, "balance"), "\n 4 0 9 0 3\n\nThis is a preview.");
    check_shares("12 12 12 0", "4 4 4 0");

    CHECK_CONTAINS(run_across_a_failover("balance --execute", writer), "partitions moved");
    CHECK_TEXT(tool(0, "balance"), "Nothing needs to move.\n");
    EVENTUALLY_TEXT(tool(0, "topics describe --unhealthy"), "");
    tool(0, "elect"); /* For any whose preferred leader was still catching up after its crash. */
    check_shares("9 9 9 9", "3 3 3 3");

    run_across_a_failover("brokers drain 1 --execute --throttle 100000000", writer);
    EVENTUALLY_TEXT(column_of(tool_json("brokers list"), "replicas"), "0 12 12 12");
    CHECK_TEXT(column_of(tool_json("brokers list"), "preferred"), "0 4 4 4");
    EVENTUALLY(files_matching(textf("%s/orders-*", broker_data_dir(1)))[0] == NULL);

    broker_stop(1);
    steady_writer_await(writer);
    steady_writer_stop(writer);
}

SCENARIO(balance, a_second_run_finishes_what_an_interrupted_one_began)
{
    CLUSTER(.brokers = 2, .proxied = true, .settings = "auto.leader.rebalance.enable=false");
    const char *command = "balance --execute --throttle 5000000";
    topic_create("orders", "1 1", NULL);
    topic_create("prices", "1,2 1,2", NULL);
    for (int index = 0; index < 2; index++)
        write_words(1, (struct topic_partition){"orders", index}, ACKS_ALL, long_word(300000));
    replication_hold(1, 2);

    struct process *first = tool_start(command);
    await_output(first, "partitions moved, 0.3 MiB to copy");
    process_end(first, SIGINT);
    CHECK_CONTAINS(tool(0, "configs describe --broker 2"),
                   "follower.replication.throttled.rate broker no 5000000");
    CHECK_CONTAINS(tool(0, "configs describe --topic orders"),
                   "leader.replication.throttled.replicas");

    struct process *second = tool_start(command);
    await_output(second, "0 of 1 partitions moved");
    replication_release(1, 2);
    CHECK_CONTAINS(tool_finish(second, 0), "1 of 1 partitions moved\n");
    check_shares("3 3", "2 2");
    for (char **level = split("--broker=1 --broker=2 --topic=orders", " "); *level != NULL; level++)
        EVENTUALLY_TEXT(tool(0, textf("configs describe %s", *level)), "Nothing is set here.\n");
}

SCENARIO(balance, a_move_that_someone_cancels_is_not_started_again)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1", NULL);
    replication_hold(1, 2);

    struct process *drain = tool_start("brokers drain 1 --execute --timeout 2000");
    await_output(drain, "MiB to copy");
    tool(0, "topics alter orders --cancel 0");
    CHECK_CONTAINS(tool_finish(drain, 1), "someone cancelled or changed the move of partition 0");
    CHECK_TEXT(ids_text(replicas_of(ORDERS)), "1");
}

SCENARIO(balance, a_dead_broker_is_never_chosen_and_can_be_drained_with_racks_kept_apart)
{
    CLUSTER(.brokers = 4,
            .settings = "offsets.topic.num.partitions=2 offsets.topic.replication.factor=2",
            .settings_of = {
                [1] = "broker.rack=a", "broker.rack=b", "broker.rack=b", "broker.rack=a"});
    topic_create("orders", "1,2 3,1", NULL);
    topic_create("__consumer_offsets", "1,2 2,3", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");

    const char *preview = tool(0, "balance");
    CHECK_CONTAINS(preview, "leaving 3 of the partitions alone");
    CHECK_CONTAINS(preview, "__consumer_offsets 1 2,3 4,3 4 2\n");
    CHECK_CONTAINS(tool(1, "brokers drain 2 --execute"), "broker 1, which is down");
    CHECK_CONTAINS(tool(1, "brokers drain 1 2 3 --execute"), "needs 2 brokers");

    json_t *moves = tool_json("brokers drain 1");
    CHECK_TEXT(column_of(moves, "adding"), "[4] [4] [4]");
    CHECK_TEXT(ids_text(replicas_of(ORDERS)), "1,2");
    tool(0, "brokers drain 1 --execute");
    EVENTUALLY_TEXT(column_of(tool_json("brokers list"), "replicas"), "3 2 3");
    CHECK_TEXT(replica_words(4, ORDERS), "a b");
}

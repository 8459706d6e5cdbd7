/* admin_commands.c - `rookery topics`, `configs`, `elect`, `doctor` and `serve --override`. */
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <signal.h>
#include <sys/resource.h>

#define EVENTUALLY_SAYS(command, text) EVENTUALLY(strstr(tool(0, command), text) != NULL)

SCENARIO(admin_commands, a_topic_is_created_grown_listed_and_deleted)
{
    CLUSTER(.brokers = 2);

    CHECK_CONTAINS(tool(0, "topics create orders --partitions 2 --dry-run"), "orders 2 1 no");
    CHECK_TEXT(tool(0, "topics list --json"), "[]\n");
    CHECK_CONTAINS(tool(0, "topics create orders --partitions 2 --replication-factor 2 --config "
                           "retention.ms=5000"),
                   "orders 2 2 yes");
    CHECK_CONTAINS(tool(1, "topics create orders"), "already exists");
    CHECK_CONTAINS(tool(1, "topics create wide --replication-factor 3"), "topic 'wide'");
    CHECK_CONTAINS(tool(1, "topics create odd --config retention.ms=soon"), "retention.ms");
    CHECK_CONTAINS(tool(1, "topics alter orders --partitions 1"), "topic 'orders'");
    tool(0, "topics alter orders --partitions 9 --dry-run");
    tool(0, "topics alter orders --partitions 3");
    CHECK_TEXT(tool(0, "topics list"),
               "TOPIC PARTITIONS REPLICATION-FACTOR INTERNAL\norders 3 2 no\n");
    CHECK_CONTAINS(tool(0, "topics describe orders"),
                   "TOPIC KEY VALUE\norders retention.ms 5000\n");

    const char *deleted = tool(1, "topics delete absent orders");
    CHECK_CONTAINS(deleted, "topic 'absent' does not exist");
    CHECK_CONTAINS(deleted, "orders yes");
    CHECK_CONTAINS(tool(1, "topics describe orders"), "topic 'orders' does not exist");
}

SCENARIO(admin_commands, describe_and_doctor_tell_the_unhealthy_partitions_apart)
{
    CLUSTER(.brokers = 3, .settings = "min.insync.replicas=2");
    topic_create("lonely", "1", NULL);
    topic_create("orders", "1,2 2,3", NULL);
    topic_create("wide", "1,2,3", NULL);
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    AWAIT_LEADER(((struct topic_partition){"wide", 0}), 2, "2,3");

    EVENTUALLY_TEXT(tool(0, "topics describe --unhealthy"),
                    "TOPIC PARTITION STATE LEADER AR ISR OSR ADDING REMOVING\n"
                    "lonely 0 offline - 1 1 - - -\n"
                    "orders 0 below-minimum 2 1,2 2 1 - -\n"
                    "wide 0 under-replicated 2 1,2,3 2,3 1 - -\n");
    json_t *topic = json_array_get(tool_json("topics describe orders"), 0);
    CHECK_TEXT(column_of(json_object_get(topic, "partitions"), "isr"), "[2] [2,3]");
    CHECK_CONTAINS(tool(0, "brokers list"), "\n 1 down - - no 3 0 3\n");

    const char *report = tool(1, "doctor");
    CHECK_CONTAINS(report, "is down.\n broker 1\n Remedy: Start it");
    CHECK_CONTAINS(report, "read or written.\n lonely-0\n Remedy:");
    CHECK_CONTAINS(report, "acks=all.\n orders-0\n Remedy:");
    CHECK_CONTAINS(report, "out of sync.\n wide-0\n Remedy:");
}

SCENARIO(admin_commands, a_move_shows_until_it_is_cancelled_or_ends)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    replication_hold(1, 3);

    CHECK_CONTAINS(tool(1, "topics alter orders --reassign 0:1,9"), "broker 9");
    CHECK_CONTAINS(tool(1, "topics alter orders --reassign 1:1,3"), "no partition 1");
    tool(0, "topics alter orders --reassign 0:1,3 --dry-run");
    CHECK_CONTAINS(tool(1, "topics alter orders --cancel 0"), "is not moving");
    CHECK_CONTAINS(tool(0, "topics alter orders --reassign 0:1,3"), "orders 0 1,2 1,3 3 2");
    CHECK_CONTAINS(tool(0, "topics describe orders"), "orders 0 moving 1 1,3,2 1,2 3 3 2\n");
    CHECK_TEXT(tool(0, "topics describe --unhealthy"), "");
    tool(0, "topics alter orders --cancel 0");
    EVENTUALLY_SAYS("topics describe orders", "orders 0 healthy 1 1,2 1,2 - - -\n");

    replication_release(1, 3);
    CHECK_CONTAINS(tool(1, "topics alter orders --replication-factor 4"), "needs 4 brokers");
    CHECK_CONTAINS(tool(0, "topics alter orders --replication-factor 3"), "orders 0 1,2 1,2,3 3 -");
    AWAIT_LEADER(ORDERS, 1, "1,2,3");
    CHECK_TEXT(replica_words(3, ORDERS), "a b");
    tool(0, "topics alter orders --replication-factor 1");
    EVENTUALLY_SAYS("topics describe orders", "orders 0 healthy 1 1 1 - - -\n");
}

SCENARIO(admin_commands, settings_are_set_and_unset_at_each_level)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", NULL);
    const char *describe = "configs describe max.message.bytes --topic orders";

    tool(0, "configs set message.max.bytes=3000 --cluster");
    EVENTUALLY_SAYS(describe, "max.message.bytes cluster no 3000\n");
    CHECK_TEXT(column_of(tool_json("configs describe --cluster"), "value"), "\"3000\"");
    tool(0, "configs set message.max.bytes=2000 --broker 2");
    EVENTUALLY_SAYS("configs describe --broker 2", "message.max.bytes broker no 2000\n");
    CHECK_TEXT(tool(0, "configs describe --broker 1"), "Nothing is set here.\n");
    CHECK_CONTAINS(tool(0, "configs describe --broker 1 --all"), "\nbroker.id file yes 1\n");

    tool(0, "configs set retention.ms=1 --topic orders --dry-run");
    CHECK_CONTAINS(tool(1, "configs set retention.ms=1 segment.ms=x --topic orders"), "segment.ms");
    tool(0, "configs set max.message.bytes=100 --topic orders");
    EVENTUALLY_TEXT(tool(0, "configs describe --topic orders"),
                    "KEY SOURCE READ-ONLY VALUE\nmax.message.bytes topic no 100\n");
    EVENTUALLY_EQ(produce(1, ORDERS, ACKS_ALL, BATCH(long_word(200)))->error_code,
                  ERR_MESSAGE_TOO_LARGE);
    tool(0, "configs unset max.message.bytes --topic orders");
    EVENTUALLY_SAYS(describe, "cluster no 3000\n");

    CHECK_CONTAINS(tool(1, "configs describe retension.ms --topic orders"), "no setting");
    CHECK_CONTAINS(tool(1, "configs describe --topic absent"), "topic 'absent' does not exist");
    CHECK_CONTAINS(tool(1, "configs describe --broker 9"), "broker 9 is down or does not exist");
}

SCENARIO(admin_commands, elect_takes_a_replica_that_is_out_of_sync_only_when_told)
{
    CLUSTER(.brokers = 3, .settings = "auto.leader.rebalance.enable=false");
    topic_create("orders", "1,2", NULL);
    CHECK_TEXT(tool(0, "elect"), "No election is needed.\n");
    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK_CONTAINS(tool(1, "elect --topic orders"), "1 of the elections failed");
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK_CONTAINS(tool(0, "elect"), "orders 0 2 1 -\n");

    broker_stop(2);
    write_words(1, ORDERS, ACKS_ALL, "lost");
    broker_crash(1);
    broker_start(2);
    tool(1, "elect");
    CHECK_EQ(status_of(ORDERS).leader, NO_BROKER);
    CHECK_CONTAINS(tool(1, "elect --topic orders:1 --unclean"), "no partition 1");
    CHECK_CONTAINS(tool(0, "elect --topic orders:0 --unclean"), "orders 0 - 2 -\n");
}

SCENARIO(admin_commands, doctor_names_each_risky_setting_until_it_is_mended)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", "unclean.leader.election.enable=true");
    topic_create("lonely", "1", NULL);

    const char *report = tool(1, "doctor");
    CHECK_CONTAINS(report, "may become leader.\n topic orders\n Remedy:");
    CHECK_CONTAINS(report, "acknowledged records.\n lonely\n Remedy:");
    CHECK_CONTAINS(report, "only their leader has.\n orders\n Remedy:");
    CHECK_CONTAINS(report, "found 3 problems");

    tool(0, "topics alter lonely --replication-factor 2");
    tool(0, "configs unset unclean.leader.election.enable --topic orders");
    tool(0, "configs set min.insync.replicas=2 --cluster");
    EVENTUALLY_SAYS("configs describe min.insync.replicas --topic orders", "cluster");
    AWAIT_LEADER(((struct topic_partition){"lonely", 0}), 1, "1,2");
    CHECK_TEXT(tool(0, "doctor"), "No problems found.\n");
    CHECK_TEXT(tool(0, "doctor --json"), "[]\n");
}

/* The brokers reach each other whatever they advertise to clients. */
static void start_advertising(int id, const char *address, const char *settings)
{
    const char *inside = textf("INSIDE://" LOOPBACK ":%d", port_reserve());

    broker_configure(id,
                     textf("listeners=PLAINTEXT://%s,%s advertised.listeners=PLAINTEXT://%s,%s "
                           "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,INSIDE:PLAINTEXT "
                           "inter.broker.listener.name=INSIDE %s",
                           broker_address(id), inside, address, inside, settings));
    broker_start(id);
}

SCENARIO(admin_commands, doctor_names_wrong_addresses_a_clamped_session_and_a_low_limit)
{
    CLUSTER(.brokers = 0);
    const char *unused = textf(LOOPBACK ":%d", port_reserve());
    const char *taken = textf("localhost:%d", broker_port(1));
    start_advertising(1, broker_address(1),
                      "zookeeper.session.timeout.ms=400000 auto.create.topics.enable=true");
    start_advertising(2, unused, "");
    start_advertising(3, taken, "");
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, &(struct rlimit){1024, 1024}, NULL) == 0);

    const char *report = tool(1, "doctor");
    CHECK_CONTAINS(report, textf("broker 2: %s: cannot connect", unused));
    CHECK_CONTAINS(report, textf("broker 3: %s: this is broker 1\n Remedy: Set advertised", taken));
    CHECK_CONTAINS(report, "broker 1 asked for 400000 ms and got 300000 ms\n Remedy:");
    CHECK_CONTAINS(report, "broker 1 has a limit of 1024\n Remedy:");
    CHECK_CONTAINS(report, "gets one replica.\n broker 1\n Remedy:");
    CHECK_CONTAINS(report, "found 4 problems");
}

SCENARIO(admin_commands, overrides_win_over_the_settings_file)
{
    CLUSTER(.brokers = 1);
    struct process *second = process_new("overridden");

    process_start(
        second,
        (const char *[]){ROOKERY_BINARY, "serve", textf("%s/server.properties", broker_home(1)),
                         "--override", "broker.id=2", "--override",
                         textf("log.dirs=%s", scratch_path("second")),
                         textf("--override=listeners=PLAINTEXT://%s", broker_address(2)), NULL});
    EVENTUALLY_SAYS("brokers list", textf("2 up %s", broker_address(2)));
    CHECK_EQ(process_end(second, SIGTERM), 0);
}

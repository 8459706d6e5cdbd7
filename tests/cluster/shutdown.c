/* shutdown.c - On SIGTERM a broker hands its work over, and waits for nothing that cannot come. */
#include "tests/support/steady_writer.h"
#include "tests/support/support.h"

#include <inttypes.h>

/* Longer than a test's patience, so that a broker that waits it out fails the test. */
#define ENDLESS_BACKOFF "controlled.shutdown.retry.backoff.ms=600000"
#define HANDED_OVER "has handed this broker's partitions over"

SCENARIO(shutdown, a_rolling_restart_under_load_loses_nothing_and_leaves_no_partition_leaderless)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2,3 2,3,1 3,1,2", "min.insync.replicas=2");
    struct steady_writer *writer = steady_writer_start("orders", 3);

    for (int id = 3; id >= 1; id--) {
        scenario_step("broker %d", id);
        broker_stop(id);
        CHECK_CONTAINS(broker_log(id), HANDED_OVER);
        steady_writer_await(writer);
        broker_start(id);
        for (int index = 0; index < 3; index++)
            EVENTUALLY_EQ(status_of((struct topic_partition){"orders", index}).isr.count, 3);
    }
    int64_t gap_ms = steady_writer_stop(writer);
    fprintf(stderr,
            "rolling restart: the longest gap between acknowledgements was %" PRId64 " ms\n",
            gap_ms);
    for (int id = 1; id <= 3; id++)
        CHECK(strstr(broker_log(id), "-> -1,") == NULL);
}

SCENARIO(shutdown, what_is_parked_is_answered_before_the_connection_closes)
{
    CLUSTER(.brokers = 2, .proxied = true, .settings = "controlled.shutdown.enable=false");
    topic_create("orders", "1,2", NULL);
    replication_hold(1, 2);
    struct client *reader = broker_connect(1), *writer = broker_connect(1);
    struct fetch_request *long_poll = new_fetch(ORDERS, 0);
    long_poll->max_wait_ms = 2 * PATIENCE_MS;
    long_poll->min_bytes = 1;
    const struct request_header *read = client_send(reader, API_FETCH, NEWEST, long_poll);
    const struct request_header *write =
        client_send(writer, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("a")));
    EVENTUALLY_EQ(log_end(1, ORDERS), 1);
    CHECK(client_hears_nothing(reader));

    broker_stop(1);
    CHECK(strstr(broker_log(1), HANDED_OVER) == NULL);
    CHECK_CODE(produce_result(client_receive(writer, write))->error_code,
               ERR_NOT_LEADER_OR_FOLLOWER);
    CHECK_CODE(fetch_result(client_receive(reader, read))->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
}

/* Broker 1 has been told to stop, and leads a partition whose other replica is behind. */
static void given_a_leader_that_waits(void)
{
    CLUSTER(.brokers = 2, .proxied = true, .settings = ENDLESS_BACKOFF,
            .settings_of[1] = "replica.lag.time.max.ms=1000");
    topic_create("orders", "1,2", NULL);
    replication_hold(1, 2);
    write_words(1, ORDERS, ACKS_ALL, "a");
    AWAIT_LEADER(ORDERS, 1, "1");

    broker_begin_stop(1);
    broker_await_log(1, "waiting for one to catch up");
    write_words(1, ORDERS, ACKS_ALL, "b");
}

SCENARIO(shutdown, a_leader_serves_on_until_a_follower_has_caught_up)
{
    given_a_leader_that_waits();

    replication_release(1, 2);
    broker_await_exit(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    EVENTUALLY_TEXT(read_words(2, ORDERS), "a b");
}

SCENARIO(shutdown, a_second_signal_cuts_the_wait_short)
{
    given_a_leader_that_waits();

    broker_stop(1);
    CHECK(file_exists(textf("%s/.kafka_cleanshutdown", broker_data_dir(1))));
}

SCENARIO(shutdown, brokers_that_are_all_stopped_at_once_do_not_wait_for_each_other)
{
    CLUSTER(.brokers = 3, .settings = ENDLESS_BACKOFF);
    topic_create("orders", "1,2,3 2,3,1 3,1,2", NULL);

    for (int id = 1; id <= 3; id++)
        broker_begin_stop(id);
    for (int id = 1; id <= 3; id++) {
        broker_await_exit(id);
        CHECK(strstr(broker_log(id), "in time") == NULL);
    }
}

SCENARIO(shutdown, a_dead_controller_is_not_waited_for)
{
    CLUSTER(.brokers = 2, .settings = ENDLESS_BACKOFF, .settings_of[2] = NO_FAST_FAILOVER);
    topic_create("orders", "1,2", NULL);

    broker_kill(2);
    broker_stop(1);
    CHECK_CONTAINS(broker_log(1), "the controller cannot be reached");
}

SCENARIO(shutdown, a_dead_zookeeper_is_not_waited_for)
{
    CLUSTER(.brokers = 2, .own_zookeeper = "", .settings = ENDLESS_BACKOFF);
    topic_create("orders", "1,2", NULL);

    zookeeper_kill();
    broker_stop(1);
    CHECK_CONTAINS(broker_log(1), "ZooKeeper cannot be reached");
}

SCENARIO(shutdown, the_registration_is_gone_by_the_exit_however_busy_the_session_was)
{
    CLUSTER(.brokers = 1);

    for (int round = 0; round < 10; round++) {
        struct client *client = broker_connect(1);
        struct create_topics_request *request = new_create_topic(textf("t-%d", round), NULL, NULL);

        request->topics.items->num_partitions = 20;
        client_send(client, API_CREATE_TOPICS, NEWEST, request);
        broker_stop(1);
        CHECK_EQ(znode_read("/brokers/ids/1").owner_session, 0);
        broker_start(1);
    }
}

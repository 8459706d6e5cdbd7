/* watchdog.c - A broker with a stuck thread gives its work up until the thread moves again. */
#include "tests/support/support.h"

#define QUICK_WATCHDOG "broker.stall.timeout.ms=3000" /* Longer than a sync on a busy disk. */

static void stick_and_release(const char *name)
{
    CLUSTER(.brokers = 3, .settings_of[3] = QUICK_WATCHDOG);
    topic_create("orders", "3,2,1", NULL);
    write_words(3, ORDERS, ACKS_ALL, "a b");

    pid_t thread = broker_freeze_thread(3, name);
    broker_await_log(3, textf("thread %s has been stuck", name));
    EVENTUALLY_TEXT(status_of(ORDERS).summary, "leader 2, ISR 1,2");
    CHECK(controller_id() != 3);
    EVENTUALLY_EQ(high_watermark(2, ORDERS), 2); /* ZooKeeper names the leader before it knows. */
    CHECK_TEXT(read_words(2, ORDERS), "a b");
    CHECK_EQ(broker_epoch(3), -1);

    process_thaw_thread(thread);
    AWAIT_LEADER(ORDERS, 2, "1,2,3");
    write_words(2, ORDERS, ACKS_ALL, "c");
    CHECK_TEXT(replica_words(3, ORDERS), "a b c");
    CHECK_TEXT(znode_field("/brokers/ids/3", "fast_failover"), "true");
}

SCENARIO(watchdog, a_stuck_worker_withdraws_the_broker_until_it_moves)
{
    stick_and_release("worker-1");
}

SCENARIO(watchdog, so_does_a_stuck_disk)
{
    stick_and_release("flush-0");
}

SCENARIO(watchdog, a_withdrawn_leader_sends_clients_away_though_it_cannot_step_down)
{
    CLUSTER(.brokers = 2, .settings = QUICK_GROUPS, .settings_of[2] = QUICK_WATCHDOG);
    topic_create("orders", "2,1", NULL);
    topic_create(OFFSETS.topic, "2,1", NULL);
    CHECK_EQ(coordinator_of("billing"), 2);
    struct client *consumer = broker_connect(2);
    struct fetch_request *poll = new_fetch(ORDERS, 0);

    poll->session_epoch = 0;
    const struct fetch_response *polled = client_call(consumer, API_FETCH, NEWEST, poll);
    poll->session_id = polled->session_id;
    poll->topics.count = 0;
    CHECK(poll->session_id != 0);

    pid_t thread = broker_freeze_thread(2, "orders");
    EVENTUALLY_TEXT(status_of(ORDERS).summary, "leader 1, ISR 1");
    EVENTUALLY((poll->session_epoch++, polled = client_call(consumer, API_FETCH, NEWEST, poll),
                polled->topics.count > 0));
    CHECK_CODE(fetch_result(polled)->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
    CHECK_CODE(produce(2, ORDERS, ACKS_LEADER, BATCH("lost"))->error_code,
               ERR_NOT_LEADER_OR_FOLLOWER);
    CHECK_CODE(
        commit_result(broker_call(2, API_OFFSET_COMMIT, NEWEST, new_commit("billing", ORDERS, 0))),
        ERR_NOT_COORDINATOR);
    const struct metadata_response *told =
        broker_call(2, API_METADATA, NEWEST, new_metadata("orders", false));
    CHECK_EQ(told->brokers.count, 0);

    process_thaw_thread(thread);
    AWAIT_LEADER(ORDERS, 1, "1,2");
}

SCENARIO(watchdog, a_broker_that_was_stopped_as_a_whole_wakes_and_stays)
{
    CLUSTER(.brokers = 2, .settings = QUICK_WATCHDOG);
    int64_t epoch = broker_epoch(1);

    /* Broker 2's watchdog is the clock. */
    for (int round = 0; round < 2; round++) {
        (round == 0 ? broker_pause : broker_resume)(1);
        pid_t thread = broker_freeze_thread(2, "flush-0");
        EVENTUALLY_EQ(broker_epoch(2), -1);
        process_thaw_thread(thread);
        EVENTUALLY(broker_epoch(2) != -1);
    }
    CHECK_EQ(broker_epoch(1), epoch);
    CHECK(strstr(broker_log(1), "stuck") == NULL);
}

SCENARIO(watchdog, a_withdrawn_broker_stops_cleanly_once_it_can)
{
    CLUSTER(.brokers = 2, .settings_of[1] = QUICK_WATCHDOG " controlled.shutdown.enable=false");
    pid_t thread = broker_freeze_thread(1, "flush-0");

    EVENTUALLY_EQ(broker_epoch(1), -1);
    broker_begin_stop(1);
    broker_await_log(1, "stopping on SIGTERM");
    process_thaw_thread(thread);
    broker_await_exit(1);
}

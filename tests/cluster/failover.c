/* failover.c - Who leads after a death, and what becomes of the records. */
#include "tests/support/alerts.h"
#include "tests/support/support.h"

SCENARIO(failover, the_next_replica_in_assignment_order_leads)
{
    CLUSTER(.brokers = 3, .settings_of[1] = SHORT_SESSION " " NO_FAST_FAILOVER);
    topic_create("orders", "1,3,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    int32_t old_epoch = status_of(ORDERS).leader_epoch;

    broker_kill(1);
    AWAIT_LEADER(ORDERS, 3, "2,3");
    CHECK(status_of(ORDERS).leader_epoch > old_epoch);
    write_words(3, ORDERS, ACKS_ALL, "c");
    CHECK_TEXT(consume_words(ORDERS), "a b c");
}

SCENARIO(failover, a_replica_outside_the_isr_is_passed_over)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,3,2", NULL);
    replication_hold(1, 3);
    replication_hold(2, 3);
    broker_crash(3);
    AWAIT_LEADER(ORDERS, 1, "1,2");
    broker_start(3);
    write_words(1, ORDERS, ACKS_ALL, "a b");

    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK_TEXT(read_words(2, ORDERS), "a b");
}

/* Broker 1 dies as the only ISR member, holding "a b". Broker 2 returns, holding "a". */
static void given_only_an_osr_member_lives(const char *topic_settings)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2", topic_settings);
    write_words(1, ORDERS, ACKS_ALL, "a");
    broker_crash(2);
    AWAIT_LEADER(ORDERS, 1, "1");
    write_words(1, ORDERS, ACKS_ALL, "b");
    broker_crash(1);
    EVENTUALLY_EQ(status_of(ORDERS).leader, NO_BROKER);
    broker_start(2);
}

SCENARIO(failover, with_no_live_isr_member_the_partition_is_offline_and_comes_back_whole)
{
    given_only_an_osr_member_lives(NULL);
    controller_settle();
    CHECK_EQ(status_of(ORDERS).leader, NO_BROKER);
    CHECK_CODE(metadata_of(2, "orders")->partitions.items->error_code, ERR_LEADER_NOT_AVAILABLE);
    CHECK_CODE(produce(2, ORDERS, ACKS_LEADER, BATCH("c"))->error_code, ERR_NOT_LEADER_OR_FOLLOWER);

    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1,2");
    CHECK_TEXT(consume_words(ORDERS), "a b");
    CHECK(replicas_identical(ORDERS, "1,2"));
}

SCENARIO(failover, with_unclean_election_an_osr_member_leads)
{
    given_only_an_osr_member_lives("unclean.leader.election.enable=true");
    AWAIT_LEADER(ORDERS, 2, "2");
    write_words(2, ORDERS, ACKS_ALL, "c");
    CHECK_TEXT(consume_words(ORDERS), "a c");
    EVENTUALLY(alert_path("unclean-election:orders") != NULL);

    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK(replicas_identical(ORDERS, "1,2"));
}

SCENARIO(failover, consumers_see_12_of_19_records_and_the_same_12_after_a_failover)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2,3", NULL);
    write_words(1, ORDERS, ACKS_ALL, numbers(0, 12));
    replication_hold(1, 2);
    replication_hold(1, 3);
    write_words(1, ORDERS, ACKS_LEADER, numbers(12, 19));
    CHECK_EQ(log_end(1, ORDERS), 19);
    CHECK_EQ(high_watermark(1, ORDERS), 12);
    CHECK_TEXT(consume_words(ORDERS), numbers(0, 12));
    CHECK_TEXT(read_words(1, ORDERS), numbers(0, 12));

    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");
    EVENTUALLY_EQ(high_watermark(2, ORDERS), 12);
    CHECK_TEXT(consume_words(ORDERS), numbers(0, 12));
}

/* The leader holds 10 records, broker `with_8` has 8 and `with_9` has 9. Broker 2 is elected. */
static void diverge_and_converge(int with_8, int with_9, const char *expected)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2,3", NULL);
    write_words(1, ORDERS, ACKS_ALL, numbers(0, 8));
    replication_hold(1, with_8);
    write_words(1, ORDERS, ACKS_LEADER, "8");
    EVENTUALLY_EQ(log_end(with_9, ORDERS), 9);
    replication_hold(1, with_9);
    write_words(1, ORDERS, ACKS_LEADER, "9");
    CHECK_EQ(log_end(1, ORDERS), 10);
    CHECK_EQ(log_end(with_8, ORDERS), 8);
    CHECK_EQ(log_end(with_9, ORDERS), 9);

    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");
    write_words(2, ORDERS, ACKS_ALL, "x y z");
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2,3");

    CHECK_TEXT(replica_words(1, ORDERS), expected);
    CHECK(replicas_identical(ORDERS, "1,2,3"));
}

SCENARIO(failover, logs_end_identical_when_the_follower_with_8_of_10_is_elected)
{
    diverge_and_converge(2, 3, "0 1 2 3 4 5 6 7 x y z");
}

SCENARIO(failover, logs_end_identical_when_the_follower_with_9_of_10_is_elected)
{
    diverge_and_converge(3, 2, "0 1 2 3 4 5 6 7 8 x y z");
}

/* Seven records are sent, three reach the followers, the leader dies, and all are sent again. */
static const char *log_after_resending(bool idempotent)
{
    struct produce_request *requests[7];

    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2,3", NULL);
    struct batch_producer producer = new_idempotent_producer(1);
    for (int i = 0; i < 7; i++, producer.base_sequence++)
        requests[i] = new_produce(
            ORDERS, ACKS_ALL, BATCH(numbers(i, i + 1), .producer = idempotent ? &producer : NULL));

    struct client *client = broker_connect(1);
    for (int i = 0; i < 3; i++)
        client_send(client, API_PRODUCE, NEWEST, requests[i]);
    EVENTUALLY_EQ(high_watermark(1, ORDERS), 3);
    replication_hold(1, 2);
    replication_hold(1, 3);
    for (int i = 3; i < 7; i++)
        client_send(client, API_PRODUCE, NEWEST, requests[i]);
    EVENTUALLY_EQ(log_end(1, ORDERS), 7);

    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");
    for (int i = 0; i < 7; i++) {
        struct produce_partition_result *result =
            produce_result(broker_call(2, API_PRODUCE, NEWEST, requests[i]));
        CHECK_CODE(result->error_code, ERR_NONE);
        CHECK_EQ(result->base_offset, idempotent ? i : 3 + i);
    }
    return consume_words(ORDERS);
}

SCENARIO(failover, a_plain_producer_that_resends_leaves_three_duplicates)
{
    CHECK_TEXT(log_after_resending(false), "0 1 2 0 1 2 3 4 5 6");
}

SCENARIO(failover, an_idempotent_producer_that_resends_leaves_none)
{
    CHECK_TEXT(log_after_resending(true), "0 1 2 3 4 5 6");
}

/* Records 0 to 1999 are acknowledged, while broker 1 dies with some in flight. Then 2 dies. */
static struct producer *given_two_brokers_die_in_turn(const char *topic_settings)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2,3", topic_settings);
    struct producer *producer = producer_start("enable.idempotence=true batch.num.messages=10");

    producer_send(producer, ORDERS, numbers(0, 500));
    producer_flush(producer);
    producer_send(producer, ORDERS, numbers(500, 1500));
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");
    producer_send(producer, ORDERS, numbers(1500, 2000));
    producer_flush(producer);

    broker_crash(2);
    AWAIT_LEADER(ORDERS, 3, "3");
    return producer;
}

SCENARIO(failover, with_a_minimum_of_1_the_third_broker_serves_every_acknowledged_record)
{
    struct producer *producer = given_two_brokers_die_in_turn("min.insync.replicas=1");

    CHECK_TEXT(consume_words(ORDERS), numbers(0, 2000));
    producer_send(producer, ORDERS, numbers(2000, 2100));
    producer_flush(producer);
    CHECK_TEXT(read_words(3, ORDERS), numbers(0, 2100));
}

SCENARIO(failover, with_a_minimum_of_2_all_are_on_its_disk_and_readable_once_a_second_returns)
{
    given_two_brokers_die_in_turn("min.insync.replicas=2");
    CHECK_TEXT(replica_words(3, ORDERS), numbers(0, 2000));

    broker_start(1);
    AWAIT_LEADER(ORDERS, 3, "1,3");
    EVENTUALLY_EQ(high_watermark(3, ORDERS), 2000);
    CHECK_TEXT(consume_words(ORDERS), numbers(0, 2000));
}

SCENARIO(failover, a_replica_that_left_below_the_minimum_may_still_lead)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2", "min.insync.replicas=2");
    write_words(1, ORDERS, ACKS_ALL, "a b");
    broker_crash(2);
    AWAIT_LEADER(ORDERS, 1, "1");
    broker_crash(1);
    EVENTUALLY_EQ(status_of(ORDERS).leader, NO_BROKER);

    broker_start(2);
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK_TEXT(replica_words(2, ORDERS), "a b");
}

SCENARIO(failover, losing_leadership_fails_what_is_parked)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    replication_hold(1, 2);
    struct client *writer = broker_connect(1);
    struct client *reader = broker_connect(1);
    struct fetch_request *long_poll = new_fetch(ORDERS, 0);
    long_poll->max_wait_ms = 2 * PATIENCE_MS;
    const struct request_header *read = client_send(reader, API_FETCH, NEWEST, long_poll);
    const struct request_header *write =
        client_send(writer, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("a")));
    EVENTUALLY_EQ(log_end(1, ORDERS), 1);

    znodes_delete((const char *[]){"/brokers/ids/1", NULL});
    CHECK_CODE(produce_result(client_receive(writer, write))->error_code,
               ERR_NOT_LEADER_OR_FOLLOWER);
    CHECK_CODE(fetch_result(client_receive(reader, read))->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
}

SCENARIO(failover, a_restarted_leader_gets_a_new_epoch)
{
    CLUSTER(.brokers = 2, .settings_of[1] = NO_FAST_FAILOVER);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    int32_t old_epoch = status_of(ORDERS).leader_epoch;

    broker_kill(1);
    broker_start(1);
    EVENTUALLY(status_of(ORDERS).leader_epoch > old_epoch);
    AWAIT_LEADER(ORDERS, 1, "1");
    write_words(1, ORDERS, ACKS_ALL, "b");
    CHECK(batches_in(replica_bytes(1, ORDERS)).items[1].leader_epoch > old_epoch);
}

SCENARIO(failover, a_leader_that_restarted_with_no_controller_gets_a_new_epoch)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    int32_t old_epoch = status_of(ORDERS).leader_epoch;

    broker_crash(1);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    write_words(1, ORDERS, ACKS_ALL, "b");
    CHECK(batches_in(replica_bytes(1, ORDERS)).items[1].leader_epoch > old_epoch);
}

SCENARIO(failover, a_leader_obeys_the_minimum_that_the_controller_elects_by)
{
    CLUSTER(.brokers = 3, .settings_of[3] = "min.insync.replicas=2");
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    broker_stop(2);
    AWAIT_LEADER(ORDERS, 1, "1");

    /* The controller believes that 2 holds all that is committed, so that must stay true. */
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, BATCH("b"))->error_code, ERR_NOT_ENOUGH_REPLICAS);
    broker_stop(1);
    broker_start(2);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    EVENTUALLY_TEXT(read_words(2, ORDERS), "a");
}

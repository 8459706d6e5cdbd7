/* replication.c - What acks, the ISR and the high watermark promise while the leader lives. */
#include "tests/support/support.h"

SCENARIO(replication, each_of_three_brokers_leads_one_of_three_partitions)
{
    int led[4] = {0};

    CLUSTER(.brokers = 3);
    topic_create_spread("orders", 3, 3);
    struct producer *producer = producer_start("acks=all");

    for (struct topic_partition partition = ORDERS; partition.index < 3; partition.index++) {
        const char *words = numbers(100 * partition.index, 100 * partition.index + 50);

        led[status_of(partition).leader]++;
        producer_send(producer, partition, words);
        producer_flush(producer);
        CHECK_TEXT(consume_words(partition), words);
        CHECK(replicas_identical(partition, "1,2,3"));
    }
    for (int id = 1; id <= 3; id++)
        CHECK_EQ(led[id], 1);
}

SCENARIO(replication, a_follower_refuses_reads_and_writes)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2,3", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");

    for (int follower = 2; follower <= 3; follower++) {
        struct produce_partition_result *written =
            produce(follower, ORDERS, ACKS_LEADER, BATCH("b"));
        CHECK_CODE(written->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
        CHECK_EQ(written->current_leader.leader_id, 1);

        struct fetch_partition_result *read = fetch(follower, ORDERS, 0);
        CHECK_CODE(read->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
        CHECK_EQ(read->records.bytes.len, 0);

        CHECK_CODE(list_offsets(follower, ORDERS, TIMESTAMP_LATEST)->error_code,
                   ERR_NOT_LEADER_OR_FOLLOWER);
        CHECK_TEXT(replica_words(follower, ORDERS), "a");
    }
}

SCENARIO(replication, acks_0_gets_no_reply)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct client *client = broker_connect(1);

    client_send(client, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_NONE, BATCH("a")));
    EVENTUALLY_TEXT(read_words(1, ORDERS), "a");

    /* Responses keep their order, so a reply to the first request would be read here. */
    struct produce_partition_result *next = produce_result(
        client_call(client, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_LEADER, BATCH("b"))));
    CHECK_EQ(next->base_offset, 1);
}

SCENARIO(replication, a_failed_acks_0_write_closes_the_connection)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", NULL);
    struct client *client = broker_connect(2);

    client_send(client, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_NONE, BATCH("a")));
    CHECK(client_is_dropped(client));
    CHECK_EQ(log_end(2, ORDERS), 0);
}

SCENARIO(replication, acks_1_does_not_wait_for_followers)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2,3", NULL);
    replication_hold(1, 2);
    replication_hold(1, 3);

    write_words(1, ORDERS, ACKS_LEADER, "a");
    CHECK_EQ(log_end(2, ORDERS), 0);
    CHECK_EQ(log_end(3, ORDERS), 0);
    CHECK_TEXT(status_of(ORDERS).summary, "leader 1, ISR 1,2,3");
}

SCENARIO(replication, acks_all_waits_for_the_whole_isr)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2,3", NULL);
    replication_hold(1, 3);
    struct client *client = broker_connect(1);

    const struct request_header *ticket =
        client_send(client, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("a")));
    EVENTUALLY_EQ(log_end(2, ORDERS), 1);
    CHECK(client_hears_nothing(client));

    replication_release(1, 3);
    CHECK_CODE(produce_result(client_receive(client, ticket))->error_code, ERR_NONE);
    CHECK_TEXT(replica_words(3, ORDERS), "a");
}

SCENARIO(replication, acks_all_does_not_wait_for_the_osr)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2,3", NULL);
    replication_hold(1, 2);
    broker_crash(2);
    AWAIT_LEADER(ORDERS, 1, "1,3");
    broker_start(2);

    write_words(1, ORDERS, ACKS_ALL, "a");
    CHECK_TEXT(replica_words(3, ORDERS), "a");
    CHECK_TEXT(replica_words(2, ORDERS), "");
}

SCENARIO(replication, acks_all_times_out_and_the_record_stays)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    replication_hold(1, 2);
    struct produce_request *request = new_produce(ORDERS, ACKS_ALL, BATCH("a"));

    request->timeout_ms = 100;
    CHECK_CODE(produce_result(broker_call(1, API_PRODUCE, NEWEST, request))->error_code,
               ERR_REQUEST_TIMED_OUT);
    CHECK_TEXT(read_words(1, ORDERS), "");

    replication_release(1, 2);
    EVENTUALLY_TEXT(read_words(1, ORDERS), "a");
}

SCENARIO(replication, pipelined_acks_all_requests_are_answered_in_order)
{
    const struct request_header *tickets[20];

    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    replication_hold(1, 2);
    struct client *client = broker_connect(1);

    /* The acks=1 requests among them could be answered at once, and must wait their turn. */
    for (int i = 0; i < 20; i++)
        tickets[i] = client_send(
            client, API_PRODUCE, NEWEST,
            new_produce(ORDERS, i % 4 == 3 ? ACKS_LEADER : ACKS_ALL, BATCH(numbers(i, i + 1))));
    const struct request_header *last =
        client_send(client, API_LIST_OFFSETS, NEWEST, new_list_offsets(ORDERS, TIMESTAMP_LATEST));
    EVENTUALLY_EQ(log_end(1, ORDERS), 20);
    CHECK(client_hears_nothing(client));

    replication_release(1, 2);
    for (int i = 0; i < 20; i++) {
        struct produce_partition_result *result =
            produce_result(client_receive(client, tickets[i]));
        CHECK_CODE(result->error_code, ERR_NONE);
        CHECK_EQ(result->base_offset, i);
    }
    CHECK(list_offsets_result(client_receive(client, last))->offset >= 19);
    EVENTUALLY_TEXT(read_words(1, ORDERS), numbers(0, 20));
}

SCENARIO(replication, a_stalled_follower_leaves_the_isr_and_rejoins)
{
    CLUSTER(.brokers = 3, .settings = "replica.lag.time.max.ms=2000");
    topic_create("orders", "1,2,3", NULL);
    int64_t caught_up_after_ms = clock_monotonic_ms();
    write_words(1, ORDERS, ACKS_ALL, "a");
    int32_t leader_epoch = status_of(ORDERS).leader_epoch;

    broker_pause(2);
    write_words(1, ORDERS, ACKS_ALL, "b");
    CHECK(clock_monotonic_ms() - caught_up_after_ms >= 2000);
    AWAIT_LEADER(ORDERS, 1, "1,3");
    write_words(1, ORDERS, ACKS_ALL, "c d");
    CHECK_TEXT(read_words(1, ORDERS), "a b c d");

    broker_resume(2);
    AWAIT_LEADER(ORDERS, 1, "1,2,3");
    CHECK_TEXT(replica_words(2, ORDERS), "a b c d");
    CHECK_EQ(status_of(ORDERS).leader_epoch, leader_epoch);
}

SCENARIO(replication, below_the_minimum_acks_all_is_refused_and_nothing_is_written)
{
    CLUSTER(.brokers = 3, .settings = "min.insync.replicas=2");
    topic_create("orders", "3,1,2", NULL);
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 3, "2,3");
    write_words(3, ORDERS, ACKS_ALL, "a");

    broker_crash(2);
    AWAIT_LEADER(ORDERS, 3, "3");
    CHECK_CODE(produce(3, ORDERS, ACKS_ALL, BATCH("refused"))->error_code, ERR_NOT_ENOUGH_REPLICAS);
    CHECK_TEXT(replica_words(3, ORDERS), "a");

    broker_start(1);
    AWAIT_LEADER(ORDERS, 3, "1,3");
    write_words(3, ORDERS, ACKS_ALL, "b");
    CHECK_TEXT(read_words(3, ORDERS), "a b");
}

SCENARIO(replication, below_the_minimum_the_high_watermark_stands_still)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "2,1", "min.insync.replicas=2");
    write_words(2, ORDERS, ACKS_ALL, "a");
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");

    write_words(2, ORDERS, ACKS_LEADER, "b");
    CHECK_TEXT(read_words(2, ORDERS), "a");

    broker_start(1);
    EVENTUALLY_TEXT(read_words(2, ORDERS), "a b");
}

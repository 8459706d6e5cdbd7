/* idempotence.c - A batch that an idempotent producer sends again is stored once. */
#include "tests/support/support.h"

static struct produce_partition_result *send_pair(int broker, struct batch_producer producer,
                                                  int sequence)
{
    producer.base_sequence = sequence;
    return produce(broker, ORDERS, ACKS_ALL,
                   BATCH(numbers(sequence, sequence + 2), .producer = &producer));
}

/* Records 0 to 13, in seven batches. */
static struct batch_producer given_seven_batches(void)
{
    struct batch_producer producer = new_idempotent_producer(1);

    for (int sequence = 0; sequence < 14; sequence += 2)
        CHECK_EQ(send_pair(1, producer, sequence)->base_offset, sequence);
    return producer;
}

static void expect_duplicates_from(int first_sequence, int broker, struct batch_producer producer)
{
    for (int sequence = first_sequence; sequence < 14; sequence += 2) {
        struct produce_partition_result *result = send_pair(broker, producer, sequence);

        CHECK_CODE(result->error_code, ERR_NONE);
        CHECK_EQ(result->base_offset, sequence);
    }
    CHECK_EQ(send_pair(broker, producer, 14)->base_offset, 14);
    CHECK_TEXT(read_words(broker, ORDERS), numbers(0, 16));
}

SCENARIO(idempotence, any_of_the_last_five_batches_gets_its_first_offset)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct batch_producer producer = given_seven_batches();

    CHECK_CODE(send_pair(1, producer, 2)->error_code, ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    CHECK_CODE(send_pair(1, producer, 15)->error_code, ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    expect_duplicates_from(4, 1, producer);
}

SCENARIO(idempotence, a_new_leader_knows_the_last_five_too)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", NULL);
    struct batch_producer producer = given_seven_batches();

    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    expect_duplicates_from(4, 2, producer);
}

SCENARIO(idempotence, it_holds_across_a_crash)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct batch_producer producer = given_seven_batches();

    broker_crash(1);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    expect_duplicates_from(4, 1, producer);
}

SCENARIO(idempotence, it_holds_across_a_clean_restart)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct batch_producer producer = given_seven_batches();

    broker_stop(1);
    CHECK_EQ(count_of(replica_files(1, ORDERS, "14.snapshot")), 1);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    expect_duplicates_from(12, 1, producer); /* Kafka's snapshot has room for one batch only. */
    CHECK(new_idempotent_producer(1).id != producer.id);
}

SCENARIO(idempotence, a_newer_producer_epoch_fences_the_older)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct batch_producer older = given_seven_batches();
    struct batch_producer newer = {older.id, older.epoch + 1};

    CHECK_EQ(send_pair(1, newer, 0)->base_offset, 14);
    CHECK_CODE(send_pair(1, older, 14)->error_code, ERR_INVALID_PRODUCER_EPOCH);
}

SCENARIO(idempotence, a_duplicate_waits_for_its_original_to_commit)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    struct batch_producer producer = new_idempotent_producer(1);
    struct produce_request *request =
        new_produce(ORDERS, ACKS_ALL, BATCH("a", .producer = &producer));
    struct client *retry = broker_connect(1);

    CHECK(new_idempotent_producer(2).id != producer.id);
    replication_hold(1, 2);
    client_send(broker_connect(1), API_PRODUCE, NEWEST, request);
    EVENTUALLY_EQ(log_end(1, ORDERS), 1);
    const struct request_header *ticket = client_send(retry, API_PRODUCE, NEWEST, request);
    CHECK(client_hears_nothing(retry));

    replication_release(1, 2);
    CHECK_EQ(produce_result(client_receive(retry, ticket))->base_offset, 0);
    CHECK_TEXT(read_words(1, ORDERS), "a");
}

SCENARIO(idempotence, a_batch_does_not_overtake_its_producers_refused_first_one)
{
    CLUSTER(.brokers = 1);
    struct batch_producer first = new_idempotent_producer(1), second = first;
    struct client *client = broker_connect(1);
    second.base_sequence = 1;
    struct produce_request *requests[] = {
        new_produce(ORDERS, ACKS_ALL, BATCH("a", .producer = &first)),
        new_produce(ORDERS, ACKS_ALL, BATCH("b", .producer = &second)),
    };

    CHECK_CODE(produce_result(client_call(client, API_PRODUCE, NEWEST, requests[0]))->error_code,
               ERR_UNKNOWN_TOPIC_OR_PARTITION);
    topic_create("orders", "1", NULL);
    CHECK_CODE(produce_result(client_call(client, API_PRODUCE, NEWEST, requests[1]))->error_code,
               ERR_NOT_ENOUGH_REPLICAS);
    for (int i = 0; i < 2; i++)
        CHECK_EQ(produce_result(client_call(client, API_PRODUCE, NEWEST, requests[i]))->base_offset,
                 i);
    CHECK_TEXT(read_words(1, ORDERS), "a b");
}

/* Told that it is out of order, librdkafka takes a new epoch and sends again all that is
 * unacknowledged in any partition, which is then stored twice. */
SCENARIO(idempotence, the_gap_that_a_refusal_leaves_is_no_sequence_error)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct batch_producer next = given_seven_batches(), behind = next;
    struct client *client = broker_connect(1);
    next.base_sequence = 14;
    behind.base_sequence = 15;
    struct slice batches[] = {BATCH("a", .producer = &next), BATCH("b", .producer = &behind)};
    uint8_t *last_byte = (uint8_t *)batches[0].data + batches[0].len - 1;
    const enum error_code answers[] = {ERR_CORRUPT_MESSAGE, ERR_NOT_ENOUGH_REPLICAS, ERR_NONE,
                                       ERR_NONE};

    for (size_t i = 0; i < ARRAY_LEN(answers); i++) {
        *last_byte ^= 1 - i % 2;
        CHECK_CODE(produce_result(client_call(client, API_PRODUCE, NEWEST,
                                              new_produce(ORDERS, ACKS_ALL, batches[i % 2])))
                       ->error_code,
                   answers[i]);
    }
}

/* It may have been deposed, and the producer gone on elsewhere. librdkafka would not survive being
 * told that its next batch is out of order. */
SCENARIO(idempotence, a_leader_that_its_follower_has_left_sends_a_producer_that_is_ahead_elsewhere)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    struct batch_producer producer = given_seven_batches();

    CHECK_CODE(send_pair(1, producer, 20)->error_code, ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    replication_hold(1, 2);
    client_send(broker_connect(1), API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("a")));
    EVENTUALLY_EQ(send_pair(1, producer, 20)->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
    CHECK_EQ(send_pair(1, producer, 20)->current_leader.leader_id, NO_BROKER);

    replication_release(1, 2);
    EVENTUALLY_EQ(send_pair(1, producer, 20)->error_code, ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
}

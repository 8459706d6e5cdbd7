/* limits.c - The limits on requests, on decompression, on fetch sessions and on producer ids. */
#include "common/record/compression.h"
#include "tests/support/support.h"
#include "tests/support/usage.h"

SCENARIO(limits, a_request_may_be_as_large_as_the_setting_and_no_larger)
{
    CLUSTER(.brokers = 1, .settings = "socket.request.max.bytes=200000");
    topic_create("orders", "1", NULL);
    struct request_header header = {API_PRODUCE, 7};
    size_t overhead =
        request_frame(&header, new_produce(ORDERS, ACKS_ALL, BATCH(long_word(100000)))).len -
        FRAME_PREFIX_BYTES - 100000;

    for (size_t over = 0; over <= 1; over++) {
        struct client *client = broker_connect(1);
        struct slice batch = BATCH(long_word(200000 - overhead + over));
        struct slice rest = request_frame(&header, new_produce(ORDERS, ACKS_ALL, batch));

        EVENTUALLY((rest = client_offer_bytes(client, rest)).len == 0);
        CHECK_EQ(client_is_dropped(client), over);
    }
    broker_await_log(1, "socket.request.max.bytes is 200000");
}

SCENARIO(limits, a_request_may_list_250000_entries_and_no_more)
{
    CLUSTER(.brokers = 1);

    for (size_t over = 0; over <= 1; over++) {
        struct client *client = broker_connect(1);
        struct list_offsets_request *request = new_list_offsets(ORDERS, TIMESTAMP_EARLIEST);

        request->topics.items->partitions =
            MESSAGE_LIST(test_arena(), list_offsets_partition, 250000 - 1 + over);
        client_send(client, API_LIST_OFFSETS, NEWEST, request);
        CHECK_EQ(client_is_dropped(client), over);
    }
    broker_await_log(1, "more than 250000");
}

/* A batch of 4 GiB of zeroes. */
static struct slice bomb(void)
{
    struct slice zeroes = {arena_alloc(test_arena(), 4 << 20), 4 << 20};
    struct buffer frame = {0};
    struct batch batch = {.producer_id = -1, .record_count = 1, .attributes = COMPRESSION_ZSTD};

    compress_append(COMPRESSION_ZSTD, zeroes, &frame);
    batch.size = BATCH_HEADER_BYTES + 1024 * frame.len;
    uint8_t *bytes = arena_alloc(test_arena(), batch.size);
    for (size_t i = 0; i < 1024; i++)
        memcpy(bytes + BATCH_HEADER_BYTES + i * frame.len, frame.data, frame.len);
    buffer_free(&frame);
    batch_seal(bytes, &batch);
    return (struct slice){bytes, batch.size};
}

SCENARIO(limits, of_many_batches_that_inflate_to_gigabytes_only_two_are_even_tried)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    int64_t before_bytes = broker_resident_bytes(1);
    struct produce_request *request = new_produce(ORDERS, ACKS_ALL, bomb());
    struct produce_partition model = *request->topics.items->partitions.items;

    request->topics.items->partitions = MESSAGE_LIST(test_arena(), produce_partition, 20);
    EACH(partition, request->topics.items->partitions)
        *partition = model;
    int64_t since_ms = clock_monotonic_ms();
    struct produce_response *response = broker_call(1, API_PRODUCE, NEWEST, request);
    fprintf(stderr, "20 bombs were refused in %d ms\n", (int)(clock_monotonic_ms() - since_ms));

    for (size_t i = 0; i < 20; i++)
        CHECK_CODE(response->topics.items->partitions.items[i].error_code,
                   i < 2 ? ERR_MESSAGE_TOO_LARGE : ERR_REQUEST_TIMED_OUT);
    check_growth(1, before_bytes, 64);
    broker_await_log(1, "decompresses to over 134217728 bytes");
    write_words(1, ORDERS, ACKS_ALL, "a");
    CHECK_TEXT(read_words(1, ORDERS), "a");
}

SCENARIO(limits, a_connection_that_rests_after_a_bomb_goes_on_in_order)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct client *client = broker_connect(1);
    const struct request_header *first =
        client_send(client, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, bomb()));
    const struct request_header *second =
        client_send(client, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("a")));

    CHECK_CODE(produce_result(client_receive(client, first))->error_code, ERR_MESSAGE_TOO_LARGE);
    CHECK_EQ(produce_result(client_receive(client, second))->base_offset, 0);
}

static struct fetch_response *fetch_in_session(struct client *client, int32_t partition, int32_t id,
                                               int32_t epoch)
{
    struct fetch_request *request = new_fetch((struct topic_partition){"orders", partition}, 0);

    request->session_id = id;
    request->session_epoch = epoch;
    return client_call(client, API_FETCH, NEWEST, request);
}

static int32_t open_session(struct client *client)
{
    struct fetch_response *response = fetch_in_session(client, 0, 0, 0);

    CHECK_TEXT(words_in(fetch_result(response)->records.bytes), "a");
    return response->session_id;
}

static void given_a_record(const char *settings)
{
    CLUSTER(.brokers = 1, .settings = settings);
    topic_create("orders", "1 1 1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
}

SCENARIO(limits, with_no_slot_left_a_consumer_gets_full_fetches_and_a_follower_a_session)
{
    given_a_record("max.incremental.fetch.session.cache.slots=1");
    struct client *first = broker_connect(1);
    struct client *second = broker_connect(1);
    struct client *follower = broker_connect(1);

    CHECK(open_session(first) != 0);
    CHECK(open_session(first) != 0);
    CHECK_EQ(open_session(second), 0);
    broker_await_log(1, "max.incremental.fetch.session.cache.slots");
    client_set_id(follower, "rookery-fetcher-2");
    CHECK(open_session(follower) != 0);

    client_close(first);
    EVENTUALLY(open_session(second) != 0);
}

SCENARIO(limits, a_session_that_outgrows_the_partitions_is_ended_and_frees_them)
{
    given_a_record("max.incremental.fetch.session.cache.partitions=2");
    struct client *first = broker_connect(1);
    struct client *second = broker_connect(1);
    int32_t id = open_session(first);

    CHECK_CODE(fetch_in_session(first, 1, id, 1)->error_code, ERR_NONE);
    CHECK_EQ(open_session(second), 0);
    CHECK_CODE(fetch_in_session(first, 2, id, 2)->error_code, ERR_FETCH_SESSION_ID_NOT_FOUND);
    broker_await_log(1, "max.incremental.fetch.session.cache.partitions");
    CHECK(open_session(second) != 0 && open_session(first) != 0);
}

static int write_as(int broker, int64_t id, int32_t sequence, const char *word)
{
    struct batch_producer producer = {id, 0, sequence};

    return produce(broker, ORDERS, ACKS_ALL, BATCH(word, .producer = &producer))->error_code;
}

SCENARIO(limits, a_full_partition_refuses_new_producers_and_its_follower_forgets_none)
{
    CLUSTER(.brokers = 2, .settings_of = {[1] = "max.producer.ids.per.partition=2",
                                          [2] = "max.producer.ids.per.partition=1"});
    topic_create("orders", "1,2", NULL);

    CHECK_CODE(write_as(1, 1, 0, "a"), ERR_NONE);
    CHECK_CODE(write_as(1, 2, 0, "b"), ERR_NONE);
    CHECK_CODE(write_as(1, 3, 0, "c"), ERR_POLICY_VIOLATION);
    broker_await_log(1, "max.producer.ids.per.partition");
    write_words(1, ORDERS, ACKS_ALL, "plain");

    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK_CODE(write_as(2, 1, 0, "a"), ERR_NONE);
    CHECK_CODE(write_as(2, 2, 0, "b"), ERR_NONE);
    CHECK_CODE(write_as(2, 1, 1, "d"), ERR_NONE);
    CHECK_TEXT(read_words(2, ORDERS), "a b plain d");
}

SCENARIO(limits, an_expired_producer_makes_room)
{
    CLUSTER(.brokers = 1,
            .settings = "max.producer.ids.per.partition=1 producer.id.expiration.ms=200");
    topic_create("orders", "1", NULL);

    CHECK_CODE(write_as(1, 1, 0, "a"), ERR_NONE);
    EVENTUALLY_EQ(write_as(1, 2, 0, "b"), ERR_NONE);
}

/* memory.c - What one client can make a broker hold, and that the others are served meanwhile. */
#include "common/base/endian.h"
#include "tests/support/support.h"
#include "tests/support/usage.h"

enum {
    CROWD = 200,
    MB = 1000 * 1000,
};

static int64_t given_a_topic(const char *settings)
{
    CLUSTER(.brokers = 1, .settings = settings);
    topic_create("orders", "1", "max.message.bytes=20000000");
    return broker_resident_bytes(1);
}

static struct slice start_of_frame(size_t announced_bytes, size_t sent_bytes)
{
    uint8_t *bytes = arena_alloc(test_arena(), FRAME_PREFIX_BYTES + sent_bytes);

    store_be32(bytes, announced_bytes);
    return (struct slice){bytes, FRAME_PREFIX_BYTES + sent_bytes};
}

/* Each sends as much of `bytes` as the broker will take, and goes silent. */
static void crowd_sends(struct slice bytes)
{
    struct client *clients[CROWD];
    struct slice rests[CROWD];

    for (int i = 0; i < CROWD; i++) {
        clients[i] = broker_connect(1);
        rests[i] = bytes;
    }
    for (int64_t moved_at_ms = clock_monotonic_ms();
         clock_monotonic_ms() - moved_at_ms < QUIET_MS && keep_waiting(moved_at_ms);) {
        for (int i = 0; i < CROWD; i++) {
            size_t before = rests[i].len;

            rests[i] = client_offer_bytes(clients[i], rests[i]);
            if (rests[i].len < before)
                moved_at_ms = clock_monotonic_ms();
        }
    }
}

static void expect_others_are_served(void)
{
    const char *words = textf("small %s", long_word(MB));
    int64_t since_ms = clock_monotonic_ms();

    write_words(1, ORDERS, ACKS_ALL, words);
    fprintf(stderr, "%s: served in %d ms\n", criterion_current_test->name,
            (int)(clock_monotonic_ms() - since_ms));
    CHECK(strcmp(read_words(1, ORDERS), words) == 0);
}

SCENARIO(memory, a_crowd_that_announces_90_mb_each_and_goes_silent)
{
    int64_t before_bytes = given_a_topic(NULL);

    crowd_sends(start_of_frame(90 * MB, 0));
    expect_others_are_served();
    check_growth(1, before_bytes, 64);
}

SCENARIO(memory, a_crowd_that_announces_90_mb_each_and_sends_four)
{
    int64_t before_bytes = given_a_topic(NULL);

    crowd_sends(start_of_frame(90 * MB, 4 * MB));
    expect_others_are_served();
    broker_await_log(1, "queued.max.request.bytes");
    check_growth(1, before_bytes, 64);
}

SCENARIO(memory, a_stalled_request_loses_its_place_but_never_holds_up_small_ones_or_brokers)
{
    given_a_topic("queued.max.request.bytes=1");
    struct client *stalled = broker_connect(1);
    struct client *follower = broker_connect(1);
    struct produce_request *large = new_produce(ORDERS, ACKS_ALL, BATCH(long_word(MB)));

    client_send_bytes(stalled, start_of_frame(MB, MB / 2));
    CHECK(client_hears_nothing(stalled));
    write_words(1, ORDERS, ACKS_ALL, "small");
    client_set_id(follower, "rookery-fetcher-2");
    CHECK_EQ(produce_result(client_call(follower, API_PRODUCE, NEWEST, large))->base_offset, 1);
    /* It is closed only once another waits for it. */
    CHECK(!client_was_dropped(stalled));

    CHECK_EQ(produce_result(broker_call(1, API_PRODUCE, NEWEST, large))->base_offset, 2);
    CHECK(client_is_dropped(stalled));
    broker_await_log(1, "queued.max.request.bytes");
}

SCENARIO(memory, requests_that_together_exceed_the_budget_all_get_through)
{
    enum {
        WRITERS = 12
    };
    given_a_topic("queued.max.request.bytes=1500000");
    struct client *clients[WRITERS];
    struct slice rests[WRITERS];

    for (int i = 0; i < WRITERS; i++) {
        clients[i] = broker_connect(1);
        rests[i] =
            request_frame(&(struct request_header){API_PRODUCE, 7},
                          new_produce(ORDERS, ACKS_ALL, BATCH(long_word(i % 4 ? MB : 5 * MB))));
    }
    for (size_t left = 1; left > 0;) {
        left = 0;
        for (int i = 0; i < WRITERS; i++) {
            struct slice piece = {rests[i].data, MIN(rests[i].len, 50000)};

            slice_take(&rests[i], piece.len - client_offer_bytes(clients[i], piece).len, &piece);
            CHECK(!client_was_dropped(clients[i]));
            left += rests[i].len;
        }
    }
    EVENTUALLY_EQ(log_end(1, ORDERS), WRITERS);
}

SCENARIO(memory, a_large_request_behind_a_parked_one_takes_nothing_until_its_turn)
{
    given_a_topic("queued.max.request.bytes=1 request.timeout.ms=2000");
    struct produce_request *large = new_produce(ORDERS, ACKS_ALL, BATCH(long_word(70000)));
    struct fetch_request *wait = new_fetch(ORDERS, 0);
    struct client *patient = broker_connect(1);

    wait->max_wait_ms = 2 * PATIENCE_MS;
    wait->min_bytes = 1;
    const struct request_header *first = client_send(patient, API_FETCH, NEWEST, wait);
    const struct request_header *second = client_send(patient, API_PRODUCE, NEWEST, large);
    CHECK(client_hears_nothing(patient));

    CHECK_EQ(produce_result(broker_call(1, API_PRODUCE, NEWEST, large))->base_offset, 0);
    client_receive(patient, first);
    CHECK_EQ(produce_result(client_receive(patient, second))->base_offset, 1);
}

static void given_full_partitions(const char *settings, int count, size_t batch_bytes)
{
    CLUSTER(.brokers = 1, .settings = textf("socket.send.buffer.bytes=16384 %s", settings));
    topic_create_spread("orders", count, 1);
    for (int i = 0; i < count; i++)
        produce(1, (struct topic_partition){"orders", i}, ACKS_ALL, BATCH(long_word(batch_bytes)));
}

static size_t fetched_bytes(const struct fetch_request *request)
{
    const struct fetch_response *response = broker_call(1, API_FETCH, NEWEST, request);
    size_t bytes = 0;

    EACH(partition, response->topics.items->partitions) {
        CHECK_CODE(partition->error_code, ERR_NONE);
        bytes += partition->records.bytes.len;
    }
    return bytes;
}

static void expect_deaf_clients_give_way(const struct fetch_request *request, size_t all_bytes)
{
    for (int i = 0; i < CROWD; i++)
        client_send(broker_connect(1), API_FETCH, NEWEST, request);
    CHECK(fetched_bytes(request) > 0);
    broker_await_log(1, "it does not read");
    EVENTUALLY(fetched_bytes(request) >= all_bytes);
}

SCENARIO(memory, clients_that_never_read_hold_a_bounded_amount_and_are_closed)
{
    given_full_partitions("queued.max.response.bytes=16000000", 100, 16000);
    int64_t before_bytes = broker_resident_bytes(1);

    expect_deaf_clients_give_way(new_fetch_of_many(100), 100 * 16000);
    check_growth(1, before_bytes, 48);
}

SCENARIO(memory, clients_that_never_read_do_not_keep_the_descriptors_of_logs)
{
    limit_descriptors(1024);
    given_full_partitions("", 240, 30000);
    for (int first = 60; first < 240; first += 60) {
        struct fetch_request *request = new_fetch_of_many(60);

        EACH(partition, request->topics.items->partitions)
            partition->index += first;
        client_send(broker_connect(1), API_FETCH, NEWEST, request);
    }
    expect_deaf_clients_give_way(new_fetch_of_many(60), 60 * 30000);
}

SCENARIO(memory, consumers_that_pause_on_the_same_segments_cause_no_shortage)
{
    limit_descriptors(1024);
    given_full_partitions("", 40, 100000);
    for (int i = 0; i < 20; i++) {
        struct client *consumer = broker_connect(1);

        client_send(consumer, API_FETCH, NEWEST, new_fetch_of_many(40));
        CHECK(!client_is_dropped(consumer));
    }
    CHECK(fetched_bytes(new_fetch_of_many(40)) >= 40 * 100000);
}

SCENARIO(memory, a_client_that_asks_and_never_reads_is_no_longer_read_itself)
{
    int64_t before_bytes = given_a_topic("socket.receive.buffer.bytes=65536");
    struct client *deaf = broker_connect(1);
    struct slice frame = request_frame(&(struct request_header){API_API_VERSIONS},
                                       &(struct api_versions_request){0});
    struct slice rest = frame;
    int64_t sent = 0;

    for (int64_t moved_at_ms = clock_monotonic_ms();
         clock_monotonic_ms() - moved_at_ms < QUIET_MS;) {
        rest = client_offer_bytes(deaf, rest);
        if (rest.len == 0) {
            rest = frame;
            moved_at_ms = clock_monotonic_ms();
            CHECK(++sent < 2 * MB);
        }
    }
    expect_others_are_served();
    check_growth(1, before_bytes, 16);
}

SCENARIO(memory, large_requests_that_wait_for_their_answers_are_bounded)
{
    given_a_topic(NULL);
    struct fetch_request *request = new_fetch(ORDERS, 0);

    request->max_wait_ms = 2 * PATIENCE_MS;
    request->min_bytes = INT32_MAX;
    struct slice fetch = request_frame(&(struct request_header){API_FETCH, 11}, request);
    struct slice padded = start_of_frame(30 * MB, 30 * MB);
    memcpy((uint8_t *)padded.data + FRAME_PREFIX_BYTES, fetch.data + FRAME_PREFIX_BYTES,
           fetch.len - FRAME_PREFIX_BYTES);

    for (int i = 0; i < 11; i++)
        client_send_bytes(broker_connect(1), padded);
    broker_await_log(1, "already take the 256 MiB");
    expect_others_are_served();
}

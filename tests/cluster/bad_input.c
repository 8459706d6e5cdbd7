/* bad_input.c - What is wrong on the wire gets its error, is not stored, and harms nobody else. */
#include "common/base/endian.h"
#include "tests/support/support.h"

#include <zlib.h>

#define BYTES(literal) ((struct slice){(const uint8_t *)(literal), sizeof(literal) - 1})

static void given_one_record(const char *broker_settings)
{
    CLUSTER(.brokers = 1, .settings = broker_settings);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "before");
}

static void expect_nothing_stored_and_service_goes_on(void)
{
    write_words(1, ORDERS, ACKS_ALL, "after");
    CHECK_TEXT(replica_words(1, ORDERS), "before after");
    CHECK_TEXT(read_words(1, ORDERS), "before after");
}

SCENARIO(bad_input, a_bad_crc_is_corrupt_message)
{
    given_one_record(NULL);
    struct slice batch = BATCH("flipped");

    ((uint8_t *)batch.data)[batch.len - 2] ^= 1;
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, batch)->error_code, ERR_CORRUPT_MESSAGE);
    expect_nothing_stored_and_service_goes_on();
}

SCENARIO(bad_input, an_oversized_batch_is_message_too_large)
{
    given_one_record(NULL);

    struct produce_partition_result *result =
        produce(1, ORDERS, ACKS_ALL, BATCH(long_word(1100 * 1000)));
    CHECK_CODE(result->error_code, ERR_MESSAGE_TOO_LARGE);
    expect_nothing_stored_and_service_goes_on();
}

SCENARIO(bad_input, a_failure_never_reads_as_success_at_offset_0)
{
    struct topic_partition unknown[] = {{"nowhere", 0}, {"orders", 1}, {"orders", -1}};

    given_one_record(NULL);
    for (size_t i = 0; i < ARRAY_LEN(unknown); i++) {
        scenario_step("%s-%d", unknown[i].topic, unknown[i].index);
        struct produce_partition_result *written = produce(1, unknown[i], ACKS_ALL, BATCH("a"));
        CHECK_CODE(written->error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);
        CHECK_EQ(written->base_offset, -1);

        struct list_offsets_partition_result *listed =
            list_offsets(1, unknown[i], TIMESTAMP_EARLIEST);
        CHECK_CODE(listed->error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);
        CHECK_EQ(listed->offset, -1);

        struct fetch_partition_result *read =
            fetch_result(broker_call(1, API_FETCH, 12, new_fetch(unknown[i], 0)));
        CHECK_CODE(read->error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);
        CHECK_EQ(read->high_watermark, -1);
    }
    struct produce_partition_result *written = produce(1, ORDERS, (enum acks)2, BATCH("a"));
    CHECK_CODE(written->error_code, ERR_INVALID_REQUIRED_ACKS);
    CHECK_EQ(written->base_offset, -1);
    expect_nothing_stored_and_service_goes_on();
}

static size_t log_line_count(void)
{
    return count_of(split(broker_log(1), "\n"));
}

/* A well-framed Produce that ends in the middle of its records. */
static struct slice truncated_produce(void)
{
    struct slice frame = request_frame(&(struct request_header){API_PRODUCE, 7},
                                       new_produce(ORDERS, ACKS_ALL, BATCH("cut")));

    frame.len -= 5;
    store_be32((uint8_t *)frame.data, frame.len - FRAME_PREFIX_BYTES);
    return frame;
}

SCENARIO(bad_input, a_malformed_frame_closes_its_connection_with_one_log_line)
{
    given_one_record(NULL);
    const struct {
        const char *what;
        struct slice bytes;
    } rows[] = {
        {"a negative length", BYTES("\xff\xff\xff\xff")},
        {"a length over the limit", BYTES("\x7f\xff\xff\xff")},
        {"an empty frame", BYTES("\0\0\0\0")},
        {"HTTP", BYTES("GET / HTTP/1.1\r\n\r\n")},
        {"half a header", BYTES("\0\0\0\3\0\3\0")},
        {"an unknown API", BYTES("\0\0\0\x0a\x03\xe7\0\0\0\0\0\1\xff\xff")},
        {"Metadata v99", BYTES("\0\0\0\x0a\0\3\0\x63\0\0\0\1\xff\xff")},
        {"two billion topics", BYTES("\0\0\0\x0e\0\3\0\1\0\0\0\1\xff\xff\x7f\xff\xff\xff")},
        {"a truncated Produce", truncated_produce()},
    };
    struct client *bystander = broker_connect(1);

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct client *client = broker_connect(1);
        size_t lines = log_line_count();

        scenario_step("%s", rows[i].what);
        client_send_bytes(client, rows[i].bytes);
        CHECK(client_is_dropped(client));
        EVENTUALLY(log_line_count() > lines);
        client_call(bystander, API_METADATA, NEWEST, new_metadata("orders", false));
        CHECK_EQ(log_line_count(), lines + 1);
    }
    expect_nothing_stored_and_service_goes_on();
}

SCENARIO(bad_input, a_request_that_its_sender_abandons_is_not_stored)
{
    given_one_record(NULL);
    struct client *client = broker_connect(1);
    struct slice frame = request_frame(&(struct request_header){API_PRODUCE, 7},
                                       new_produce(ORDERS, ACKS_ALL, BATCH(long_word(200000))));

    frame.len--;
    client_send_bytes(client, frame);
    CHECK(client_hears_nothing(client));
    client_close(client);
    expect_nothing_stored_and_service_goes_on();
}

/* One message with no key, as clients wrote them before record batches. */
static struct slice old_message(int magic, const char *value)
{
    struct buffer out = {0};

    store_be64(buffer_extend(&out, 8), 0);
    buffer_extend(&out, 8); /* The size and the checksum. */
    *buffer_extend(&out, 1) = magic;
    *buffer_extend(&out, 1) = 0;
    if (magic == 1)
        store_be64(buffer_extend(&out, 8), clock_wall_ms());
    store_be32(buffer_extend(&out, 4), -1);
    store_be32(buffer_extend(&out, 4), strlen(value));
    buffer_append(&out, value, strlen(value));
    store_be32(out.data + 8, out.len - 12);
    store_be32(out.data + 12, crc32(0, out.data + 16, out.len - 16));

    struct slice message = arena_copy(test_arena(), buffer_slice(&out));
    buffer_free(&out);
    return message;
}

SCENARIO(bad_input, old_message_formats_are_refused_from_produce_v3)
{
    given_one_record(NULL);

    for (int magic = 0; magic <= 1; magic++) {
        /* The first is shorter than the header of a record batch, and the second is longer. */
        for (size_t len = 1; len <= 100; len *= 100) {
            struct produce_request *request =
                new_produce(ORDERS, ACKS_ALL, old_message(magic, long_word(len)));

            scenario_step("magic %d, %zu bytes", magic, len);
            CHECK_CODE(produce_result(broker_call(1, API_PRODUCE, 3, request))->error_code,
                       ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT);
        }
    }
    expect_nothing_stored_and_service_goes_on();
}

SCENARIO(bad_input, a_fetch_below_v4_never_gets_magic_2)
{
    given_one_record("log.message.downconversion.enable=false");

    for (int version = 0; version < 4; version++) {
        scenario_step("Fetch v%d", version);
        struct fetch_partition_result *result =
            fetch_result(broker_call(1, API_FETCH, version, new_fetch(ORDERS, 0)));
        CHECK_CODE(result->error_code, ERR_UNSUPPORTED_VERSION);
        CHECK_EQ(result->records.bytes.len, 0);
    }
}

static struct produce_request *produce_to_missing(size_t partitions)
{
    struct produce_request *request =
        new_produce((struct topic_partition){long_word(1000), 0}, ACKS_ALL, SLICE_EMPTY);

    request->topics.items->partitions = MESSAGE_LIST(test_arena(), produce_partition, partitions);
    return request;
}

SCENARIO(bad_input, many_refusals_do_not_make_a_huge_response)
{
    given_one_record(NULL);
    struct client *client = broker_connect(1);

    client_send(client, API_PRODUCE, NEWEST, produce_to_missing(10000));
    CHECK(client_read_frame(client).len < 50 * 10000);
    client_send(client, API_PRODUCE, NEWEST, produce_to_missing(300000));
    CHECK(client_is_dropped(client));
    broker_await_log(1, "more than 250000");
    expect_nothing_stored_and_service_goes_on();
}

SCENARIO(bad_input, a_fetch_of_an_impossibly_long_name_is_dropped)
{
    given_one_record(NULL);
    struct client *client = broker_connect(1);
    struct fetch_request *request = new_fetch(ORDERS, 0);

    request->topics.items->name = slice_of(long_word(32000));
    client_send(client, API_FETCH, 12, request);
    CHECK(client_is_dropped(client));
    broker_await_log(1, "a topic name of 32000 bytes");
    expect_nothing_stored_and_service_goes_on();
}

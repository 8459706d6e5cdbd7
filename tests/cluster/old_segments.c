/* old_segments.c - A log in which Kafka has left messages of formats 0 and 1. */
#include "common/record/legacy.h"
#include "tests/support/support.h"

enum {
    OLD_CODECS = COMPRESSION_LZ4 + 1,
    OLD_RECORDS = 2 * OLD_CODECS * 3,
};

static int64_t began_ms;

/* Broker 1 has three numbers in each format and codec, 10 ms apart, and broker 2 has nothing. */
static void given_an_old_log(void)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", "segment.bytes=400 index.interval.bytes=50");
    broker_stop(2);
    broker_stop(1);
    began_ms = clock_wall_ms();
    for (int i = 0; i < 2 * OLD_CODECS; i++) {
        struct downconversion job = {
            .magic = i / OLD_CODECS, .max_bytes = SIZE_MAX, .max_plain_bytes = SIZE_MAX};
        struct slice batch = BATCH(numbers(3 * i, 3 * i + 3), .compression = i % OLD_CODECS,
                                   .timestamp = began_ms + 30 * i);
        struct buffer set = {0};

        batch_stamp((uint8_t *)batch.data, 3 * i, 0);
        CHECK(legacy_downconvert(batch, &job, &set, &(struct error){0}));
        file_append(replica_files(1, ORDERS, ".log")[0], buffer_slice(&set));
        buffer_free(&set);
    }
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
}

static void expect_all_is_served(int broker, int count)
{
    static const char *const versions[] = {"0.9.0", "0.10.2"};

    CHECK_TEXT(consume_words(ORDERS), numbers(0, count));
    for (size_t i = 0; i < ARRAY_LEN(versions); i++)
        CHECK_TEXT(
            consume_words_with(
                ORDERS, textf("api.version.request=false broker.version.fallback=%s", versions[i])),
            numbers(0, count));
    for (int offset = OLD_RECORDS / 2; offset < OLD_RECORDS; offset++)
        CHECK_EQ(list_offsets(broker, ORDERS, began_ms + 10 * offset)->offset, offset);
}

SCENARIO(old_segments, are_served_and_copied_to_a_follower_that_then_leads)
{
    given_an_old_log();
    expect_all_is_served(1, OLD_RECORDS);
    write_words(1, ORDERS, ACKS_ALL, numbers(OLD_RECORDS, 30));

    scenario_step("a follower copies them");
    broker_start(2);
    AWAIT_LEADER(ORDERS, 1, "1,2");
    CHECK(replicas_identical(ORDERS, "1,2"));
    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    expect_all_is_served(2, 30);

    scenario_step("the commands read them");
    broker_stop(2);
    for (int broker = 1; broker <= 2; broker++)
        CHECK_CONTAINS(OFFLINE(0, "check", broker_data_dir(broker)), "No problem");
    const char *dump = OFFLINE(0, "dump-log", replica_files(1, ORDERS, ".log")[0], "--records");
    CHECK_CONTAINS(dump, "batch base_offset=1 last_offset=1 records=1 position=27 bytes=27");
    CHECK_CONTAINS(dump, "batch base_offset=21 last_offset=23 records=3");
    CHECK_CONTAINS(dump, "compression=\"lz4\" crc_ok=true format=1");
    CHECK_CONTAINS(dump, "record offset=4 timestamp=-1 key=null value=\"4\"");
}

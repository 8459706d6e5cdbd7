/* topic_rules.c - What a topic's settings make the leader do with a batch. */
#include "tests/support/settings.h"
#include "tests/support/support.h"

#define TOPIC OF_TOPIC("orders")

enum {
    HOUR_MS = 3600000
};

static struct batch stored_at(int64_t offset)
{
    return batches_in(fetch(1, ORDERS, offset)->records.bytes).items[0];
}

SCENARIO(topic_rules, every_codec_is_stored_as_the_topics)
{
    static const char *const types[] = {"uncompressed", "gzip", "snappy", "lz4", "zstd"};

    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2",
                 "compression.gzip.level=1 compression.lz4.level=17 compression.zstd.level=-5");
    for (int to = COMPRESSION_NONE; to <= COMPRESSION_ZSTD; to++) {
        settings_edit(1, TOPIC, textf("compression.type=%s", types[to]));
        for (int from = COMPRESSION_NONE; from <= COMPRESSION_ZSTD; from++) {
            scenario_step("%s to %s", types[from], types[to]);
            struct produce_partition_result *result =
                produce(1, ORDERS, ACKS_ALL, BATCH("a b c", .compression = from));
            CHECK_CODE(result->error_code, ERR_NONE);
            CHECK_EQ(stored_at(result->base_offset).attributes, to);
            CHECK_TEXT(words_in(fetch(1, ORDERS, result->base_offset)->records.bytes), "a b c");
        }
    }

    scenario_step("a reader too old for zstd");
    CHECK_CODE(fetch_result(broker_call(1, API_FETCH, 9, new_fetch(ORDERS, 0)))->error_code,
               ERR_UNSUPPORTED_COMPRESSION_TYPE);
    CHECK_CODE(fetch_result(broker_call(1, API_FETCH, 10, new_fetch(ORDERS, 0)))->error_code,
               ERR_NONE);

    scenario_step("a batch that outgrows the limit");
    settings_edit(1, TOPIC, "compression.type=uncompressed max.message.bytes=1000");
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, BATCH(long_word(2000), .compression = COMPRESSION_GZIP))
                   ->error_code,
               ERR_MESSAGE_TOO_LARGE);
}

SCENARIO(topic_rules, log_append_time_is_stamped_and_a_retry_is_told_the_originals)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    CHECK_EQ(produce(1, ORDERS, ACKS_ALL, BATCH("a"))->log_append_time_ms, -1);
    settings_edit(1, TOPIC,
                  "message.timestamp.type=LogAppendTime message.timestamp.before.max.ms=1");

    struct batch_producer producer = new_idempotent_producer(1);
    struct slice batch = BATCH("b c", .producer = &producer, .timestamp = 1000);
    int64_t before_ms = clock_wall_ms();
    int64_t stamped_ms = produce(1, ORDERS, ACKS_ALL, batch)->log_append_time_ms;

    CHECK(stamped_ms >= before_ms && stamped_ms <= clock_wall_ms());
    CHECK_EQ(stored_at(1).max_timestamp, stamped_ms);
    CHECK_EQ(stored_at(1).attributes, BATCH_LOG_APPEND_TIME);
    EVENTUALLY(clock_wall_ms() > stamped_ms);
    CHECK_EQ(produce(1, ORDERS, ACKS_ALL, batch)->log_append_time_ms, stamped_ms);
    CHECK_EQ(log_end(1, ORDERS), 3);
}

static int write_at(int64_t hours_from_now)
{
    int64_t timestamp = clock_wall_ms() + hours_from_now * HOUR_MS;

    return produce(1, ORDERS, ACKS_ALL, BATCH("a", .timestamp = timestamp))->error_code;
}

SCENARIO(topic_rules, a_timestamp_beyond_the_limits_is_refused)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", textf("message.timestamp.after.max.ms=%d", 2 * HOUR_MS));
    CHECK_CODE(write_at(-1000), ERR_NONE);
    CHECK_CODE(write_at(1), ERR_NONE);
    CHECK_CODE(write_at(3), ERR_INVALID_TIMESTAMP);

    settings_edit(1, TOPIC, textf("message.timestamp.difference.max.ms=%d", 10 * HOUR_MS));
    CHECK_CODE(write_at(-9), ERR_NONE);
    CHECK_CODE(write_at(-11), ERR_INVALID_TIMESTAMP);
    CHECK_CODE(write_at(3), ERR_INVALID_TIMESTAMP);
    CHECK_EQ(log_end(1, ORDERS), 3);
}

SCENARIO(topic_rules, a_compacted_topic_refuses_a_batch_with_a_keyless_record)
{
    struct record records[] = {{.key = SLICE_EMPTY, .value = slice_of("a")},
                               {.value = slice_of("b")}};
    struct buffer keyed = {0}, mixed = {0};

    batch_build(records, 1, COMPRESSION_NONE, NULL, &keyed);
    batch_build(records, 2, COMPRESSION_LZ4, NULL, &mixed);
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", "cleanup.policy=compact");

    struct produce_partition_result *result = produce(1, ORDERS, ACKS_ALL, buffer_slice(&mixed));
    CHECK_CODE(result->error_code, ERR_INVALID_RECORD);
    CHECK_CONTAINS(text_of(result->error_message), "record 1 has no key");
    CHECK_EQ(produce(1, ORDERS, ACKS_ALL, buffer_slice(&keyed))->base_offset, 0);
    buffer_free(&keyed);
    buffer_free(&mixed);
}

/* A record for each letter: 'k' has no key, 't' is from 1970, and any other is sound. */
static struct slice batch_of(const char *letters, enum compression codec)
{
    size_t count = strlen(letters);
    struct record *records = arena_array(test_arena(), count, sizeof *records);
    struct buffer batch = {0};

    for (size_t i = 0; i < count; i++)
        records[i] = (struct record){.key = slice_of(letters[i] == 'k' ? NULL : "key"),
                                     .timestamp = letters[i] == 't' ? 1 : clock_wall_ms()};
    batch_build(records, count, codec, NULL, &batch);

    struct slice bytes = arena_copy(test_arena(), buffer_slice(&batch));
    buffer_free(&batch);
    return bytes;
}

static const char *verdict_on(const char *letters, enum compression codec)
{
    struct produce_partition_result *result =
        produce(1, ORDERS, ACKS_ALL, batch_of(letters, codec));
    const char *verdict = error_name(result->error_code);

    EACH(error, result->record_errors) {
        CHECK_CONTAINS(text_of(error->message),
                       letters[error->batch_index] == 'k' ? "key" : "timestamp");
        verdict = textf("%s %d", verdict, error->batch_index);
    }
    return verdict;
}

SCENARIO(topic_rules, a_refusal_names_every_record_at_fault_or_none)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1",
                 textf("cleanup.policy=compact message.timestamp.before.max.ms=%d", HOUR_MS));
    for (int codec = COMPRESSION_NONE; codec <= COMPRESSION_ZSTD; codec++) {
        CHECK_TEXT(verdict_on("k..k", codec), "INVALID_RECORD 0 3");
        CHECK_TEXT(verdict_on(".t.", codec), "INVALID_TIMESTAMP 1");
        CHECK_TEXT(verdict_on(".k.tk", codec), "INVALID_TIMESTAMP 1 3 4");
    }

    scenario_step("as many as a response may name, and one more");
    char many[10002] = {0};
    memset(many, 'k', sizeof many - 1);
    CHECK_EQ(produce(1, ORDERS, ACKS_ALL, batch_of(many + 1, COMPRESSION_LZ4))->record_errors.count,
             10000);
    CHECK_TEXT(verdict_on(many, COMPRESSION_LZ4), "INVALID_RECORD");

    CHECK_TEXT(verdict_on("..", COMPRESSION_NONE), "NONE");
    CHECK_EQ(log_end(1, ORDERS), 2);
}

/* compaction.c - Compacted topics shrink to their keys' newest values while they are in use. */
#include "tests/support/support.h"

#include <stdio.h>

#define PROMPT "log.cleaner.backoff.ms=20 log.segment.delete.delay.ms=0"
#define COMPACTED "cleanup.policy=compact min.cleanable.dirty.ratio=0 "

/* Each word is a record whose key is its first letter. A letter alone is a tombstone. */
static void write_keyed(int broker, struct topic_partition partition, const char *words,
                        enum compression codec, const struct batch_producer *producer)
{
    VEC(struct record) records = {0};
    struct buffer bytes = {0};

    for (char **word = split(words, " "); *word != NULL; word++)
        VEC_PUSH(records,
                 (struct record){.timestamp = clock_wall_ms(),
                                 .key = {(uint8_t *)*word, 1},
                                 .value = (*word)[1] ? slice_of(*word) : (struct slice){0}});
    batch_build(records.items, records.count, codec, producer, &bytes);
    CHECK_CODE(produce(broker, partition, ACKS_ALL, buffer_slice(&bytes))->error_code, ERR_NONE);
    buffer_free(&bytes);
    VEC_FREE(records);
}

/* Unlike read_words, it allows gaps. */
static const char *values_in(int broker, struct topic_partition partition)
{
    struct slice all = SLICE_EMPTY;

    for (int64_t offset = 0; offset < high_watermark(broker, partition);) {
        struct slice bytes = fetch(broker, partition, offset)->records.bytes;
        struct batch_list batches = batches_in(bytes);
        uint8_t *joined = arena_alloc(test_arena(), all.len + bytes.len);

        CHECK(batches.count > 0);
        offset = batch_end_offset(&batches.items[batches.count - 1]);
        memcpy(mempcpy(joined, all.data, all.len), bytes.data, bytes.len);
        all = (struct slice){joined, all.len + bytes.len};
    }
    return words_in(all);
}

SCENARIO(compaction, a_follower_copies_the_gaps_and_leads_with_the_producers_intact)
{
    CLUSTER(.brokers = 2, .settings = PROMPT);
    topic_create("orders", "2,1", COMPACTED "max.compaction.lag.ms=50 delete.retention.ms=50");
    struct batch_producer producer = new_idempotent_producer(2);
    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");

    write_keyed(2, ORDERS, "a1 b1", COMPRESSION_NONE, NULL);
    write_keyed(2, ORDERS, "a2 c1", COMPRESSION_GZIP, &producer);
    write_keyed(2, ORDERS, "a3 d1 c2", COMPRESSION_ZSTD, NULL);
    write_keyed(2, ORDERS, "d2 e1", COMPRESSION_SNAPPY, NULL);
    write_keyed(2, ORDERS, "b", COMPRESSION_LZ4, NULL);
    EVENTUALLY_TEXT(values_in(2, ORDERS), "a3 c2 d2 e1");
    EVENTUALLY_EQ(replica_checkpoint(2, ORDERS, "cleaner-offset-checkpoint"), 10);

    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    broker_stop(2);
    AWAIT_LEADER(ORDERS, 1, "1");
    CHECK_TEXT(consume_words(ORDERS), "a3 c2 d2 e1");
    write_keyed(1, ORDERS, "a2 c1", COMPRESSION_GZIP, &producer);
    CHECK_EQ(log_end(1, ORDERS), 10);
}

SCENARIO(compaction, readers_see_each_newest_value_through_rounds_and_a_kill)
{
    const char *keys = "abcde";

    CLUSTER(.brokers = 2, .settings =
                              PROMPT " log.cleaner.backoff.ms=1 log.initial.task.delay.ms=0 "
                                     "log.retention.check.interval.ms=1");
    topic_create("orders", "1,2",
                 "cleanup.policy=compact,delete min.cleanable.dirty.ratio=0 segment.bytes=300");
    write_keyed(1, ORDERS, "z0", COMPRESSION_NONE, NULL);
    for (int i = 0, leader = 1; i < 150; i++) {
        const char *value = textf("%c%d", keys[i % 5], i);

        write_keyed(leader, ORDERS, value, (enum compression)(i % 4), NULL);
        char **values = split(values_in(leader, ORDERS), " ");
        CHECK_TEXT(values[0], "z0");
        CHECK_TEXT(values[count_of(values) - 1], value);
        if (i == 100) {
            broker_crash(1);
            AWAIT_LEADER(ORDERS, leader = 2, "2");
            broker_start(1);
        }
    }
    AWAIT_LEADER(ORDERS, 2, "1,2");
    for (int broker = 1; broker <= 2; broker++)
        EVENTUALLY(replica_checkpoint(broker, ORDERS, "cleaner-offset-checkpoint") > 145);
    CHECK_CONTAINS(values_in(2, ORDERS), "a145 b146 c147 d148 e149");
    CHECK(count_of(split(values_in(2, ORDERS), " ")) <= 10);
}

static void damage(const char *segment)
{
    FILE *file = fopen(segment, "r+");
    REQUIRE(file != NULL && fseek(file, -2, SEEK_END) == 0 && fputc('!', file) == '!' &&
            fclose(file) == 0);
}

SCENARIO(compaction, a_damaged_partition_is_set_aside_and_the_rest_go_on)
{
    struct topic_partition healthy = {"orders", 1};

    CLUSTER(.brokers = 1, .settings = PROMPT);
    topic_create("orders", "1 1", COMPACTED "segment.bytes=100");
    write_keyed(1, ORDERS, "a1", COMPRESSION_NONE, NULL);
    const char *segment = replica_files(1, ORDERS, ".log")[0];
    damage(segment);
    write_keyed(1, ORDERS, "a2", COMPRESSION_NONE, NULL);
    broker_await_log(
        1, textf("orders-0: not compacting it again until it is mended or the broker restarts: %s",
                 segment));

    for (int i = 1; i <= 4; i++)
        write_keyed(1, healthy, textf("a%d", i), COMPRESSION_NONE, NULL);
    EVENTUALLY_TEXT(values_in(1, healthy), "a3 a4");
    CHECK(strstr(strstr(broker_log(1), "not compacting") + 1, "not compacting") == NULL);
    write_keyed(1, ORDERS, "a3", COMPRESSION_NONE, NULL);
}

SCENARIO(compaction, damage_that_a_round_meets_is_mended_and_the_rounds_go_on)
{
    CLUSTER(.brokers = 3, .settings = PROMPT);
    topic_create("orders", "1,2", COMPACTED "segment.bytes=100");
    write_keyed(1, ORDERS, "a1", COMPRESSION_NONE, NULL);
    damage(replica_files(2, ORDERS, ".log")[0]);
    write_keyed(1, ORDERS, "a2", COMPRESSION_NONE, NULL);
    broker_await_log(2, "the damaged part of its log is gone");
    AWAIT_LEADER(ORDERS, 1, "1,2");

    write_keyed(1, ORDERS, "a3", COMPRESSION_NONE, NULL);
    write_keyed(1, ORDERS, "a4", COMPRESSION_NONE, NULL);
    broker_await_log(2, "orders-0: compacted");
}

/* Broker 2 does not get round to compacting, so it has the value whose tombstone has expired. */
SCENARIO(compaction, mending_a_replica_brings_no_deleted_key_back)
{
    CLUSTER(.brokers = 3, .settings_of[1] = PROMPT,
            .settings_of[2] = "log.scrub.interval.ms=100 log.cleaner.backoff.ms=3600000");
    topic_create("orders", "1,2", COMPACTED "segment.bytes=100 delete.retention.ms=1");
    for (char **word = split("a1 b1 a c1 d1", " "); *word != NULL; word++)
        write_keyed(1, ORDERS, *word, COMPRESSION_NONE, NULL);
    EVENTUALLY_TEXT(values_in(1, ORDERS), "b1 c1 d1");

    damage(replica_files(2, ORDERS, ".log")[1]);
    broker_await_log(2, "the damaged part of its log is gone");
    AWAIT_LEADER(ORDERS, 1, "1,2");
    CHECK_TEXT(replica_words(2, ORDERS), "b1 c1 d1");
}

SCENARIO(compaction, gaps_are_copied_though_each_fetch_brings_one_batch)
{
    CLUSTER(.brokers = 2, .settings = PROMPT " replica.fetch.max.bytes=1");
    topic_create("orders", "2,1", COMPACTED "segment.bytes=100");
    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    for (char **word = split("a1 b1 a2 c1 a3 d1 e1", " "); *word != NULL; word++)
        write_keyed(2, ORDERS, *word, COMPRESSION_NONE, NULL);
    EVENTUALLY_TEXT(values_in(2, ORDERS), "b1 c1 a3 d1 e1");

    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    broker_stop(1); /* Its cleaner takes each segment's file away for a moment. */
    CHECK_TEXT(replica_words(1, ORDERS), "b1 c1 a3 d1 e1");
}

SCENARIO(compaction, the_offsets_topic_stays_small_and_its_groups_load_intact)
{
    CLUSTER(.brokers = 1, .settings = QUICK_GROUPS PROMPT
                          " offsets.topic.replication.factor=1 offsets.topic.segment.bytes=2048");
    topic_create("orders", "1", NULL);
    CHECK_CODE(commit("idle", ORDERS, 7), ERR_NONE);
    struct client *client = broker_connect(1);
    for (int offset = 0; offset < 600; offset++) {
        const void *request = new_commit(textf("busy-%d", offset % 3), ORDERS, offset);

        CHECK_CODE(commit_result(client_call(client, API_OFFSET_COMMIT, NEWEST, request)),
                   ERR_NONE);
    }
    CHECK(log_end(1, OFFSETS) > 600);
    EVENTUALLY(replica_bytes(1, OFFSETS).len < 3 * 2048UL);

    broker_crash(1);
    broker_start(1);
    CHECK_EQ(committed("idle", ORDERS), 7);
    for (int group = 0; group < 3; group++)
        CHECK_EQ(committed(textf("busy-%d", group), ORDERS), 597 + group);
}

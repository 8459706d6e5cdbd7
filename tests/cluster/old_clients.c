/* old_clients.c - Clients that speak message formats 0 and 1, as librdkafka does when told to. */
#include "tests/support/isolation.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <unistd.h>

static const char *speaking(const char *kafka_version)
{
    return textf("api.version.request=false broker.version.fallback=%s", kafka_version);
}

SCENARIO(old_clients, write_and_read_each_codec_beside_new_ones)
{
    static const char *const codecs[] = {"none", "gzip", "snappy", "lz4"};
    /* Both have format 0. Told of a later one, librdkafka asks the broker, and uses format 2. */
    static const char *const versions[] = {"0.8.2", "0.9.0"};

    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2 1,2 1,2 1,2", NULL);
    /* librdkafka sends a batch as it is unless compressing makes it smaller. */
    const char *words = textf("%s %s %s", long_word(500), long_word(70000), long_word(900));
    const char *all = textf("%s %s x y z", words, words);

    for (int codec = COMPRESSION_NONE; codec <= COMPRESSION_LZ4; codec++) {
        struct topic_partition partition = {"orders", codec};

        for (size_t i = 0; i < ARRAY_LEN(versions); i++) {
            scenario_step("%s from %s", codecs[codec], versions[i]);
            struct producer *producer = producer_start(
                textf("%s compression.codec=%s", speaking(versions[i]), codecs[codec]));
            producer_send(producer, partition, words);
            producer_flush(producer);
        }
        CHECK_CODE(
            produce(1, partition, ACKS_ALL, BATCH("x y z", .compression = codec))->error_code,
            ERR_NONE);
        CHECK_TEXT(replica_words(2, partition), all);
        struct batch_list batches = batches_in(replica_bytes(2, partition));
        EACH(batch, batches) {
            CHECK_EQ(batch->attributes, codec);
            CHECK_EQ(batch->max_timestamp == -1, batch->base_offset < 6);
        }

        CHECK_TEXT(consume_words(partition), all);
        for (size_t i = 0; i < ARRAY_LEN(versions); i++) {
            scenario_step("%s to %s", codecs[codec], versions[i]);
            CHECK_TEXT(consume_words_with(partition, speaking(versions[i])), all);
        }
    }
}

static struct fetch_partition_result *old_fetch(const struct fetch_request *request)
{
    return fetch_result(broker_call(1, API_FETCH, 3, request));
}

static bool holds(struct slice frame, const char *word)
{
    return memmem(frame.data, frame.len, word, strlen(word)) != NULL;
}

SCENARIO(old_clients, get_past_markers_but_not_zstd_or_a_topic_that_forbids_them)
{
    struct transactor transactor = {.producer_id = 7};

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "before");
    for (int i = 0; i < 3; i++)
        CHECK_CODE(marker_result(broker_call(1, API_WRITE_TXN_MARKERS, NEWEST,
                                             new_abort_marker(transactor, ORDERS))),
                   ERR_NONE);
    CHECK_EQ(log_end(1, ORDERS), 4);
    struct fetch_request *from_marker = new_fetch(ORDERS, 1);
    from_marker->topics.items->partitions.items->max_bytes = 1;
    CHECK_CODE(old_fetch(from_marker)->error_code, ERR_NONE);
    CHECK_EQ(old_fetch(from_marker)->records.bytes.len, 0);

    scenario_step("a fetch that waits beyond the markers");
    struct client *client = broker_connect(1);
    from_marker->min_bytes = 1;
    from_marker->max_wait_ms = INT32_MAX;
    client_send(client, API_FETCH, 3, from_marker);
    CHECK(client_hears_nothing(client));
    struct client *bulk = broker_connect(1);
    from_marker->min_bytes = 2; /* The markers have that many, but are not sent. */
    client_send(bulk, API_FETCH, 3, from_marker);
    CHECK(client_hears_nothing(bulk));
    write_words(1, ORDERS, ACKS_ALL, "after");
    CHECK(holds(client_read_frame(client), "after"));
    CHECK(holds(client_read_frame(bulk), "after"));
    CHECK_TEXT(consume_words_with(ORDERS, textf("%s fetch.message.max.bytes=1", speaking("0.9.0"))),
               "before after");

    scenario_step("refusals");
    CHECK_CODE(
        produce(1, ORDERS, ACKS_ALL, BATCH("new", .compression = COMPRESSION_ZSTD))->error_code,
        ERR_NONE);
    CHECK_CODE(old_fetch(new_fetch(ORDERS, 0))->error_code, ERR_NONE);
    CHECK_CODE(old_fetch(new_fetch(ORDERS, 5))->error_code, ERR_UNSUPPORTED_COMPRESSION_TYPE);

    struct topic_partition modern = {"modern", 0};
    topic_create(modern.topic, "1", "message.downconversion.enable=false");
    write_words(1, modern, ACKS_ALL, "word");
    CHECK_CODE(old_fetch(new_fetch(modern, 0))->error_code, ERR_UNSUPPORTED_VERSION);
    CHECK_TEXT(read_words(1, modern), "word");
}

SCENARIO(old_clients, get_past_markers_while_another_partition_has_records)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1 1", NULL);
    for (int i = 0; i < 5; i++)
        CHECK_CODE(marker_result(broker_call(
                       1, API_WRITE_TXN_MARKERS, NEWEST,
                       new_abort_marker((struct transactor){.producer_id = 7}, ORDERS))),
                   ERR_NONE);
    write_words(1, ORDERS, ACKS_ALL, "behind");
    write_words(1, (struct topic_partition){"orders", 1}, ACKS_ALL, "beside");
    struct client *client = broker_connect(1);
    struct fetch_request *request = new_fetch_of_many(2);
    request->topics.items->partitions.items->max_bytes = 200; /* Two markers. */

    client_send(client, API_FETCH, 3, request);
    struct slice response = client_read_frame(client);
    CHECK(holds(response, "behind") && holds(response, "beside"));
}

SCENARIO(old_clients, wait_for_min_bytes_as_they_are_stored)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "first");
    struct client *client = broker_connect(1);
    struct fetch_request *request = new_fetch(ORDERS, 0);
    request->min_bytes = 2 * (int32_t)replica_bytes(1, ORDERS).len;
    request->max_wait_ms = INT32_MAX;

    client_send(client, API_FETCH, 3, request);
    CHECK(client_hears_nothing(client));
    write_words(1, ORDERS, ACKS_ALL, "other");
    struct slice frame = client_read_frame(client);
    CHECK(holds(frame, "first") && holds(frame, "other"));
    CHECK(frame.len < (size_t)request->min_bytes); /* A message has less around it than a batch. */
}

SCENARIO(old_clients, are_told_of_damage_which_the_log_mentions_rarely)
{
    enum {
        BATCHES = 30
    };

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    for (int i = 0; i < BATCHES; i++)
        write_words(1, ORDERS, ACKS_ALL, "word");
    off_t batch_bytes = (off_t)replica_bytes(1, ORDERS).len / BATCHES;
    int fd = open(replica_files(1, ORDERS, ".log")[0], O_WRONLY);
    for (int i = 1; i < BATCHES; i++)
        REQUIRE(fd >= 0 && pwrite(fd, "!", 1, (i + 1) * batch_bytes - 2) == 1);
    close(fd);

    CHECK_CODE(old_fetch(new_fetch(ORDERS, 0))->error_code, ERR_NONE);
    for (int i = 1; i < BATCHES; i++)
        CHECK_CODE(old_fetch(new_fetch(ORDERS, i))->error_code, ERR_CORRUPT_MESSAGE);
    broker_stop(1);
    size_t lines = 0;
    for (const char *at = broker_log(1); (at = strstr(at, "for an old consumer")) != NULL; at++)
        lines++;
    CHECK(lines > 0 && lines < BATCHES / 2);
}

/* compression.c - Batches are stored as their producer compressed them, and read back. */
#include "common/base/endian.h"
#include "tests/support/support.h"

#include <snappy-c.h>

enum {
    LENGTH_POSITION = 8,
    CRC_POSITION = 17,
    ATTRIBUTES_POSITION = 21,
};

static const uint8_t xerial_header[] = {0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0,
                                        0,    0,   0,   1,   0,   0,   0,   1};

SCENARIO(compression, librdkafka_writes_and_reads_each_codec_and_it_is_on_disk)
{
    static const char *const codecs[] = {"none", "gzip", "snappy", "lz4", "zstd"};

    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2 1,2 1,2 1,2 1,2", NULL);
    /* librdkafka sends a batch as it is unless compressing makes it smaller. */
    const char *words = textf("%s %s %s", long_word(500), long_word(70000), long_word(900));

    for (int codec = COMPRESSION_NONE; codec <= COMPRESSION_ZSTD; codec++) {
        struct topic_partition partition = {"orders", codec};
        struct producer *producer = producer_start(textf("compression.codec=%s", codecs[codec]));

        scenario_step("%s", codecs[codec]);
        producer_send(producer, partition, words);
        producer_flush(producer);
        CHECK_TEXT(consume_words(partition), words);
        CHECK_TEXT(replica_words(2, partition), words);
        struct batch_list batches = batches_in(replica_bytes(2, partition));
        EACH(batch, batches)
            CHECK_EQ(batch->attributes & BATCH_COMPRESSION_MASK, codec);
    }
}

/* Compresses a plain batch by hand: as one raw block, or as two chunks in xerial's framing. */
static struct slice snappy_batch(struct slice plain, bool xerial)
{
    uint8_t *out = arena_alloc(test_arena(), snappy_max_compressed_length(plain.len) + 100);
    size_t len = BATCH_HEADER_BYTES;
    struct slice part;

    CHECK(slice_take(&plain, BATCH_HEADER_BYTES, &part));
    memcpy(out, part.data, part.len);
    if (xerial) {
        memcpy(out + len, xerial_header, sizeof xerial_header);
        len += sizeof xerial_header;
    }
    for (size_t chunks = xerial ? 2 : 1; chunks > 0; chunks--) {
        size_t prefix = xerial ? sizeof(int32_t) : 0;

        CHECK(slice_take(&plain, plain.len / chunks, &part));
        size_t size = snappy_max_compressed_length(part.len);
        CHECK_EQ(
            snappy_compress((const char *)part.data, part.len, (char *)out + len + prefix, &size),
            SNAPPY_OK);
        if (xerial)
            store_be32(out + len, size);
        len += prefix + size;
    }
    store_be32(out + LENGTH_POSITION, len - LENGTH_POSITION - sizeof(int32_t));
    store_be16(out + ATTRIBUTES_POSITION, COMPRESSION_SNAPPY);
    store_be32(out + CRC_POSITION, crc32c(0, out + ATTRIBUTES_POSITION, len - ATTRIBUTES_POSITION));
    return (struct slice){out, len};
}

SCENARIO(compression, snappy_is_read_raw_and_in_xerial_framing)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);

    struct slice raw = snappy_batch(BATCH("a b c", .timestamp = 1000), false);
    struct slice framed = snappy_batch(BATCH("d e f", .timestamp = 2000), true);
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, raw)->error_code, ERR_NONE);
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, framed)->error_code, ERR_NONE);

    /* To answer these the broker has to look inside. */
    CHECK_EQ(list_offsets(1, ORDERS, 1020)->offset, 2);
    CHECK_EQ(list_offsets(1, ORDERS, 2020)->offset, 5);
    CHECK_TEXT(consume_words(ORDERS), "a b c d e f");
}

SCENARIO(compression, what_rookery_compresses_librdkafka_reads)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);

    for (int codec = COMPRESSION_NONE; codec <= COMPRESSION_ZSTD; codec++) {
        struct slice batch = BATCH(numbers(10 * codec, 10 * codec + 10), codec);

        if (codec == COMPRESSION_SNAPPY)
            CHECK(memcmp(batch.data + BATCH_HEADER_BYTES, xerial_header, sizeof xerial_header) ==
                  0);
        CHECK_CODE(produce(1, ORDERS, ACKS_ALL, batch)->error_code, ERR_NONE);
    }
    CHECK_TEXT(consume_words(ORDERS), numbers(0, 50));
}

SCENARIO(compression, zstd_needs_produce_v7)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct produce_request *request = new_produce(ORDERS, ACKS_ALL, BATCH("a", COMPRESSION_ZSTD));

    CHECK_CODE(produce_result(broker_call(1, API_PRODUCE, 6, request))->error_code,
               ERR_UNSUPPORTED_COMPRESSION_TYPE);
    CHECK_EQ(produce_result(broker_call(1, API_PRODUCE, 7, request))->base_offset, 0);
}

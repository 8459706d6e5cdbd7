/* compression_test.c - Each codec's framings, its limits, and damaged streams. */
#include "common/record/compression.h"
#include "tests/unit/record/batches.h"

#include <lz4frame.h>
#include <pthread.h>

/* Text that compresses, but not to nothing. */
static struct buffer given_text(size_t len)
{
    struct buffer text = {0};
    unsigned seed = 1;

    while (text.len < len)
        buffer_printf(&text, "word%d ", rand_r(&seed) % 1000);
    text.len = len;
    return text;
}

static enum error_code unpack(int codec, struct slice packed, size_t max_bytes,
                              struct slice expected)
{
    uint8_t *exact = xmemdup(packed.data, packed.len);
    struct error err = {0};
    struct buffer out;

    if (decompress(codec, (struct slice){exact, packed.len}, max_bytes, &out, &err)) {
        cr_assert(slice_equal(buffer_slice(&out), expected), "codec %d", codec);
        decompress_release(&out);
    }
    free(exact);
    return err.code;
}

Test(compression, every_size_comes_back_and_the_limit_is_exact)
{
    const size_t sizes[] = {1, 32768, 65537, 131072, 700001};

    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        struct buffer text = given_text(sizes[i]);
        struct slice plain = buffer_slice(&text);

        for (int codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
            struct buffer packed = {0};

            compress_append(codec, plain, &packed);
            cr_assert_eq(unpack(codec, buffer_slice(&packed), plain.len - 1, plain),
                         ERR_MESSAGE_TOO_LARGE);
            cr_assert_eq(unpack(codec, buffer_slice(&packed), plain.len, plain), ERR_NONE);
            buffer_free(&packed);
        }
        buffer_free(&text);
    }
}

Test(compression, snappy_is_written_in_xerial_framing_and_also_read_raw)
{
    struct buffer packed = {0};

    compress_append(COMPRESSION_SNAPPY, BYTES("abc"), &packed);
    cr_assert(slice_equal(buffer_slice(&packed), BYTES("\x82SNAPPY\0\0\0\0\1\0\0\0\1"
                                                       "\0\0\0\5\3\10abc")));
    cr_assert_eq(unpack(COMPRESSION_SNAPPY, BYTES("\3\10abc"), 100, BYTES("abc")), ERR_NONE);
    buffer_free(&packed);
}

Test(compression, joined_streams_are_read_except_in_lz4_where_java_stops_at_the_first)
{
    for (int codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        struct buffer packed = {0};

        compress_append(codec, BYTES("one"), &packed);
        compress_append(codec, BYTES("two"), &packed);
        cr_assert_eq(unpack(codec, buffer_slice(&packed), 100, BYTES("onetwo")),
                     codec == COMPRESSION_LZ4 ? ERR_INVALID_RECORD : ERR_NONE, "codec %d", codec);
        buffer_free(&packed);
    }
}

Test(compression, lz4_takes_checksums_and_large_blocks_but_not_linked_blocks)
{
    const LZ4F_frameInfo_t frames[] = {
        {.blockMode = LZ4F_blockLinked},
        {.blockMode = LZ4F_blockIndependent, .blockSizeID = LZ4F_max4MB, .contentSize = 1},
        {.blockMode = LZ4F_blockIndependent, .contentChecksumFlag = 1, .blockChecksumFlag = 1},
    };
    struct buffer text = given_text(1200000);

    for (size_t i = 0; i < ARRAY_LEN(frames); i++) {
        LZ4F_preferences_t preferences = {.frameInfo = frames[i]};
        size_t room = LZ4F_compressFrameBound(text.len, &preferences);
        uint8_t *frame = xmalloc(room);
        size_t len = LZ4F_compressFrame(frame, room, text.data, text.len, &preferences);

        cr_assert_not(LZ4F_isError(len));
        cr_assert_eq(
            unpack(COMPRESSION_LZ4, (struct slice){frame, len}, text.len, buffer_slice(&text)),
            i == 0 ? ERR_INVALID_RECORD : ERR_NONE);
        free(frame);
    }
    buffer_free(&text);
}

Test(compression, what_only_our_own_decoders_would_read_is_refused)
{
    struct slice sound = BYTES("\x04\x22\x4d\x18\x60\x40\x82"
                               "\1\0\0\x80x\0\0\0\0");
    struct slice empty_block = BYTES("\x04\x22\x4d\x18\x60\x40\x82"
                                     "\0\0\0\x80\1\0\0\x80x\0\0\0\0");
    struct buffer gzip = {0};

    cr_assert_eq(unpack(COMPRESSION_LZ4, sound, 9, BYTES("x")), ERR_NONE);
    cr_assert_eq(unpack(COMPRESSION_LZ4, empty_block, 9, BYTES("x")), ERR_INVALID_RECORD);

    compress_append(COMPRESSION_GZIP, BYTES("x"), &gzip);
    gzip.data[3] |= 0x20; /* A reserved flag. */
    cr_assert_eq(unpack(COMPRESSION_GZIP, buffer_slice(&gzip), 9, BYTES("x")), ERR_INVALID_RECORD);
    buffer_free(&gzip);
}

Test(compression, a_stream_cut_anywhere_is_refused_and_the_next_batch_is_unharmed)
{
    for (int codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        struct buffer sound = given_batch(codec);

        for (size_t len = 0; len < sound.len - BATCH_HEADER_BYTES; len++) {
            struct slice cut = {sound.data + BATCH_HEADER_BYTES, len};

            cr_assert_eq(verdict(given_payload(codec, 3, cut)), ERR_INVALID_RECORD,
                         "codec %d, %zu bytes", codec, len);
            cr_assert_eq(verdict(given_batch(codec)), ERR_NONE);
        }
        buffer_free(&sound);
    }
}

static bool count_record(void *context, const struct record *record)
{
    (void)record;
    ++*(int *)context;
    return true;
}

Test(compression, a_mutated_payload_is_either_refused_or_readable)
{
    unsigned seed = 20240;

    for (int round = 0; round < 5000; round++) {
        struct buffer bytes = given_batch(round % 5);
        struct batch batch = header_of(bytes);
        struct error err;
        int count = 0;

        for (int flips = 1 + rand_r(&seed) % 3; flips > 0; flips--) {
            size_t at = BATCH_HEADER_BYTES + rand_r(&seed) % (bytes.len - BATCH_HEADER_BYTES);
            bytes.data[at] = rand_r(&seed);
        }
        batch_seal(bytes.data, &batch);
        if (batch_validate(bytes.data, bytes.len, &default_rules, &batch, &err))
            cr_assert(batch_each_record(&batch, count_record, &count, &err) && count == 3);
        else
            cr_assert(err.code == ERR_INVALID_RECORD || err.code == ERR_MESSAGE_TOO_LARGE,
                      "round %d: %s", round, err.message);
        buffer_free(&bytes);
    }
}

Test(compression, a_small_batch_that_inflates_to_gigabytes_is_too_large)
{
    struct buffer frame = {0}, bomb = {0};
    struct slice zeros = {xcalloc(1, 1 << 20), 1 << 20};

    compress_append(COMPRESSION_ZSTD, zeros, &frame);
    for (int i = 0; i < 4096; i++)
        buffer_append(&bomb, frame.data, frame.len);
    cr_assert_lt(bomb.len, default_rules.max_bytes / 2);
    cr_assert_eq(verdict(given_payload(COMPRESSION_ZSTD, 1, buffer_slice(&bomb))),
                 ERR_MESSAGE_TOO_LARGE);
    cr_assert_eq(verdict(given_payload(COMPRESSION_SNAPPY, 1, BYTES("\xff\xff\xff\xff\x07"))),
                 ERR_MESSAGE_TOO_LARGE);
    free((void *)zeros.data);
    buffer_free(&frame);
    buffer_free(&bomb);
}

Test(compression, what_is_too_large_to_take_on_trust_is_measured_first_in_every_codec)
{
    struct buffer text = given_text(10007);
    struct buffer plain = {0};

    while (plain.len < 20 << 20)
        buffer_append(&plain, text.data, text.len);
    for (int codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        struct slice all = buffer_slice(&plain);
        struct buffer packed = {0};
        uint64_t before = decompress_total_bytes();

        compress_append(codec, all, &packed);
        cr_assert_eq(unpack(codec, buffer_slice(&packed), 17 << 20, all), ERR_MESSAGE_TOO_LARGE);
        cr_assert_leq(decompress_total_bytes() - before, (17 << 20) + 1, "it stops at the limit");
        cr_assert_eq(unpack(codec, buffer_slice(&packed), all.len - 1, all), ERR_MESSAGE_TOO_LARGE);
        cr_assert_eq(unpack(codec, buffer_slice(&packed), all.len, all), ERR_NONE);
        buffer_free(&packed);
    }
    buffer_free(&plain);
    buffer_free(&text);
}

Test(compression, lent_bytes_survive_another_decompression)
{
    struct buffer first, second;
    struct error err;

    for (int round = 0; round < 2; round++) {
        cr_assert(decompress(COMPRESSION_SNAPPY, BYTES("\3\10abc"), 100, &first, &err));
        cr_assert(decompress(COMPRESSION_SNAPPY, BYTES("\3\10xyz"), 100, &second, &err));
        cr_assert(slice_is(buffer_slice(&first), "abc"));
        decompress_release(&second);
        decompress_release(&first);
    }
}

static void *count_accepted(void *context)
{
    for (int codec = COMPRESSION_GZIP; codec <= COMPRESSION_ZSTD; codec++) {
        struct buffer bytes = given_batch(codec);
        struct batch batch;
        struct error err;

        *(int *)context += batch_validate(bytes.data, bytes.len, &default_rules, &batch, &err);
        buffer_free(&bytes);
    }
    return NULL;
}

/* LeakSanitizer is the judge of what they leave. */
Test(compression, threads_decompress_side_by_side_and_leave_nothing_behind)
{
    pthread_t threads[4];
    int accepted[ARRAY_LEN(threads)] = {0};

    for (size_t i = 0; i < ARRAY_LEN(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, count_accepted, &accepted[i]), 0);
    for (size_t i = 0; i < ARRAY_LEN(threads); i++) {
        pthread_join(threads[i], NULL);
        cr_assert_eq(accepted[i], 4);
    }
}

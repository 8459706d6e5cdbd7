/* batch_test.c - Headers, checksums, and building and reading records. */
#include "common/base/endian.h"
#include "tests/unit/record/batches.h"

struct seen {
    struct buffer text;
    int stop_after;
};

static bool note_record(void *context, const struct record *record)
{
    struct seen *seen = context;

    buffer_printf(&seen->text, "%ld@%ld %s%.*s=%s%.*s+%d/%zu;", (long)record->offset,
                  (long)record->timestamp, record->key.data ? "" : "null", SLICE_ARGS(record->key),
                  record->value.data ? "" : "null", SLICE_ARGS(record->value), record->header_count,
                  record->headers.len);
    return --seen->stop_after != 0;
}

static void assert_records(struct buffer bytes, int stop_after, const char *expected)
{
    struct batch batch = header_of(bytes);
    struct seen seen = {.stop_after = stop_after};
    struct error err;

    cr_assert(batch_each_record(&batch, note_record, &seen, &err), "%s", err.message);
    cr_assert(slice_is(buffer_slice(&seen.text), expected), "got %s", seen.text.data);
    buffer_free(&seen.text);
    buffer_free(&bytes);
}

Test(batch, crc32c_gives_the_standard_check_value_whole_or_in_parts)
{
    cr_assert_eq(crc32c(0, "123456789", 9), 0xe3069283);
    cr_assert_eq(crc32c(crc32c(0, "1234", 4), "56789", 5), 0xe3069283);
    cr_assert_eq(crc32c(0, NULL, 0), 0);
}

Test(batch, a_built_batch_has_kafkas_layout)
{
    struct record record = {.timestamp = 0x0102, .key = BYTES("k"), .value = BYTES("vv")};
    struct slice before_crc = BYTES("\0\0\0\0\0\0\0\0" /* Base offset. */
                                    "\0\0\0\x3b"       /* Length. */
                                    "\xff\xff\xff\xff" /* Leader epoch. */
                                    "\2");
    struct slice after_crc = BYTES("\0\0"             /* Attributes. */
                                   "\0\0\0\0"         /* Last offset delta. */
                                   "\0\0\0\0\0\0\1\2" /* Base timestamp. */
                                   "\0\0\0\0\0\0\1\2" /* Max timestamp. */
                                   "\0\0\0\0\0\0\0\7" /* Producer. */
                                   "\0\3"             /* Its epoch. */
                                   "\0\0\0\5"         /* Base sequence. */
                                   "\0\0\0\1"         /* Count. */
                                   "\x12\0\0\0\2k\4vv\0");
    struct buffer built = {0}, expected = {0};

    buffer_append(&expected, before_crc.data, before_crc.len);
    store_be32(buffer_extend(&expected, 4), (int32_t)crc32c(0, after_crc.data, after_crc.len));
    buffer_append(&expected, after_crc.data, after_crc.len);
    batch_build(&record, 1, COMPRESSION_NONE, &(struct batch_producer){7, 3, 5}, &built);
    cr_assert(slice_equal(buffer_slice(&built), buffer_slice(&expected)));
    buffer_free(&built);
    buffer_free(&expected);
}

Test(batch, records_come_back_in_every_codec_with_null_apart_from_empty)
{
    for (int codec = COMPRESSION_NONE; codec <= COMPRESSION_ZSTD; codec++) {
        struct buffer bytes = given_batch(codec);

        batch_stamp(bytes.data, 40, 2);
        assert_records(bytes, -1, "40@1000 k=first+0/0;41@1700 null=+1/4;42@900 =null+0/0;");
    }
}

Test(batch, a_visitor_may_stop_early)
{
    assert_records(given_batch(COMPRESSION_LZ4), 1, "0@1000 k=first+0/0;");
}

Test(batch, log_append_time_is_the_time_of_every_record)
{
    struct buffer bytes = given_batch(COMPRESSION_NONE);
    struct batch batch = header_of(bytes);

    batch.attributes |= BATCH_LOG_APPEND_TIME;
    batch.max_timestamp = 5;
    batch_seal(bytes.data, &batch);
    assert_records(bytes, 2, "0@5 k=first+0/0;1@5 null=+1/4;");
}

Test(batch, a_batch_that_compaction_emptied_has_no_records)
{
    assert_records(given_payload(COMPRESSION_GZIP, 0, SLICE_EMPTY), -1, "");
}

Test(batch, stamping_keeps_the_checksum_valid)
{
    struct buffer bytes = given_batch(COMPRESSION_NONE);
    struct error err;

    batch_stamp(bytes.data, 1LL << 40, 9);
    struct batch batch = header_of(bytes);
    cr_assert_eq(batch_end_offset(&batch), (1LL << 40) + 3);
    cr_assert_eq(batch.leader_epoch, 9);
    cr_assert(batch_check_crc(&batch, &err));
    buffer_free(&bytes);
}

Test(batch, zeros_and_impossible_offsets_are_corrupt)
{
    const uint8_t zeros[BATCH_HEADER_BYTES] = {0};
    const int64_t offsets[] = {-1, INT64_MAX - 2};
    struct buffer bytes = given_batch(COMPRESSION_NONE);
    struct batch batch;
    struct error err;

    cr_assert_not(batch_read_header((struct slice){zeros, sizeof zeros}, &batch, &err));
    cr_assert_eq(err.code, ERR_CORRUPT_MESSAGE);
    for (size_t i = 0; i < ARRAY_LEN(offsets); i++) {
        batch_stamp(bytes.data, offsets[i], 0);
        cr_assert_not(batch_read_header(buffer_slice(&bytes), &batch, &err));
        cr_assert_eq(err.code, ERR_CORRUPT_MESSAGE);
    }
    buffer_free(&bytes);
}

Test(batch, a_fetch_cut_anywhere_keeps_its_whole_batches_and_a_flipped_bit_fails_it)
{
    struct buffer one = given_batch(COMPRESSION_NONE), two = {0};
    struct error err;

    buffer_append(&two, one.data, one.len);
    buffer_append(&two, one.data, one.len);
    for (size_t len = 0; len <= two.len; len++) {
        struct slice fetched = {two.data, len};

        cr_assert(batches_verify(&fetched, &err), "%s", err.message);
        cr_assert_eq(fetched.len, len - len % one.len);
    }

    struct slice fetched = buffer_slice(&two);
    two.data[two.len - 1] ^= 1;
    cr_assert_not(batches_verify(&fetched, &err));
    cr_assert_eq(err.code, ERR_CORRUPT_MESSAGE);
    buffer_free(&one);
    buffer_free(&two);
}

/* validate_test.c - What Produce accepts, and the code for what it does not. */
#include "tests/unit/record/batches.h"

/* The verdict on a sound batch after `change` to its header, `batch`. */
#define VERDICT_AFTER(change)                                 \
    ({                                                        \
        struct buffer bytes_ = given_batch(COMPRESSION_NONE); \
        struct batch batch = header_of(bytes_);               \
        change;                                               \
        batch_seal(bytes_.data, &batch);                      \
        verdict(bytes_);                                      \
    })

static void assert_invalid(enum error_code code, const char *what)
{
    cr_assert_eq(code, ERR_INVALID_RECORD, "%s gave %s", what, error_name(code));
}

Test(validate, a_sound_batch_is_accepted_untouched_in_every_codec)
{
    for (int codec = COMPRESSION_NONE; codec <= COMPRESSION_ZSTD; codec++) {
        struct buffer bytes = given_batch(codec), original = given_batch(codec);
        struct batch batch;
        struct error err;

        cr_assert(batch_validate(bytes.data, bytes.len, &default_rules, &batch, &err));
        cr_assert_eq(batch.record_count, 3);
        cr_assert(slice_equal(buffer_slice(&bytes), buffer_slice(&original)));
        buffer_free(&bytes);
        buffer_free(&original);
    }
}

Test(validate, a_wrong_max_timestamp_or_timestamp_type_is_corrected)
{
    for (int variant = 0; variant < 2; variant++) {
        struct buffer bytes = given_batch(COMPRESSION_GZIP), sound = given_batch(COMPRESSION_GZIP);
        struct batch batch = header_of(bytes);
        struct error err;

        if (variant == 0)
            batch.max_timestamp = -1;
        else
            batch.attributes |= BATCH_LOG_APPEND_TIME;
        batch_seal(bytes.data, &batch);
        cr_assert(batch_validate(bytes.data, bytes.len, &default_rules, &batch, &err));
        cr_assert_eq(batch.max_timestamp, 1700);
        cr_assert(slice_equal(buffer_slice(&bytes), buffer_slice(&sound)));
        buffer_free(&bytes);
        buffer_free(&sound);
    }
}

Test(validate, a_change_to_any_byte_from_the_checksum_on_is_corrupt)
{
    struct buffer sound = given_batch(COMPRESSION_NONE);

    for (size_t i = 17; i < sound.len; i++) {
        struct buffer bytes = given_batch(COMPRESSION_NONE);

        bytes.data[i] ^= 0x40;
        cr_assert_eq(verdict(bytes), ERR_CORRUPT_MESSAGE, "byte %zu", i);
    }
    buffer_free(&sound);
}

Test(validate, the_size_limit_is_inclusive)
{
    struct buffer bytes = given_batch(COMPRESSION_NONE);
    size_t size = bytes.len;

    cr_assert_eq(verdict_under(bytes, (struct batch_rules){.max_bytes = size}), ERR_NONE);
    cr_assert_eq(
        verdict_under(given_batch(COMPRESSION_NONE), (struct batch_rules){.max_bytes = size - 1}),
        ERR_MESSAGE_TOO_LARGE);
}

Test(validate, a_header_that_breaks_kafkas_rules_is_an_invalid_record)
{
    assert_invalid(VERDICT_AFTER(batch.base_offset = 1), "base offset 1");
    assert_invalid(VERDICT_AFTER(batch.base_offset = -1), "base offset -1");
    assert_invalid(VERDICT_AFTER(batch.last_offset_delta = 3), "a gap");
    assert_invalid(VERDICT_AFTER(batch.last_offset_delta = batch.record_count = -1), "count -1");
    assert_invalid(VERDICT_AFTER((batch.last_offset_delta = 3, batch.record_count = 4)), "too few");
    assert_invalid(VERDICT_AFTER((batch.last_offset_delta = 1, batch.record_count = 2)), "extra");
    assert_invalid(VERDICT_AFTER(batch.attributes |= BATCH_CONTROL), "a control batch");
    assert_invalid(VERDICT_AFTER(batch.producer_id = 0), "no sequence");
    assert_invalid(verdict(given_payload(COMPRESSION_NONE, 0, SLICE_EMPTY)), "no records");
    cr_assert_eq(VERDICT_AFTER(batch.producer_id = batch.base_sequence = 0), ERR_NONE);
}

Test(validate, anything_but_exactly_one_batch_is_an_invalid_record)
{
    struct buffer one = given_batch(COMPRESSION_NONE), two = given_batch(COMPRESSION_NONE);
    struct batch batch;
    struct error err;

    cr_assert_not(batch_validate(NULL, 0, &default_rules, &batch, &err));
    assert_invalid(err.code, "null");
    for (size_t len = 1; len < one.len; len++) {
        struct buffer cut = {0};

        buffer_append(&cut, one.data, len);
        assert_invalid(verdict(cut), "a cut batch");
    }
    buffer_append(&two, one.data, one.len);
    assert_invalid(verdict(two), "two batches");
    buffer_free(&one);
}

Test(validate, a_malformed_record_is_an_invalid_record)
{
    const struct {
        const char *what;
        struct slice record;
    } cases[] = {
        {"length 0", BYTES("\0")},
        {"length -1", BYTES("\1")},
        {"a length past the end", BYTES("\x0e\0\0\0\1\1\0")},
        {"a spare byte", BYTES("\x0e\0\0\0\1\1\0\0")},
        {"offset delta 1", BYTES("\x0c\0\0\2\1\1\0")},
        {"a key past the end", BYTES("\x0c\0\0\0\x20\1\0")},
        {"key length -2", BYTES("\x0c\0\0\0\3\1\0")},
        {"-1 headers", BYTES("\x0c\0\0\0\1\1\1")},
        {"a missing header", BYTES("\x0c\0\0\0\1\1\2")},
        {"a null header key", BYTES("\x10\0\0\0\1\1\2\1\1")},
        {"a varint of six bytes", BYTES("\x16\0\0\x80\x80\x80\x80\x80\0\1\1\0")},
    };

    cr_assert_eq(verdict(given_payload(COMPRESSION_NONE, 1, BYTES("\x0c\0\0\0\1\1\0"))), ERR_NONE);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_invalid(verdict(given_payload(COMPRESSION_NONE, 1, cases[i].record)), cases[i].what);
}

Test(validate, extreme_timestamps_are_accepted)
{
    const struct record records[] = {{.timestamp = -1}, {.timestamp = INT64_MAX}};
    struct buffer bytes = {0};

    batch_build(records, 2, COMPRESSION_NONE, NULL, &bytes);
    cr_assert_eq(verdict(bytes), ERR_NONE);
}

Test(validate, zstd_before_its_version_and_unknown_codecs_are_unsupported)
{
    struct batch_rules old = {.max_bytes = 1000};

    cr_assert_eq(verdict_under(given_batch(COMPRESSION_ZSTD), old),
                 ERR_UNSUPPORTED_COMPRESSION_TYPE);
    cr_assert_eq(VERDICT_AFTER(batch.attributes = 5), ERR_UNSUPPORTED_COMPRESSION_TYPE);
}

Test(validate, an_old_message_is_told_so_even_when_shorter_than_a_header)
{
    for (uint8_t magic = 0; magic <= 1; magic++) {
        uint8_t length = 14 + 8 * magic;
        uint8_t message[34] = {[11] = length, [16] = magic};
        struct buffer bytes = {0};

        buffer_append(&bytes, message, 12 + length);
        cr_assert_eq(verdict(bytes), ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT);
    }
}

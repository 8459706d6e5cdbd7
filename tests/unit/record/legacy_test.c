/* legacy_test.c - Message formats 0 and 1, on the way in and on the way out. */
#include "common/record/compression.h"
#include "common/record/legacy.h"
#include "common/record/legacy_message.h"
#include "common/record/marker.h"
#include "tests/unit/record/batches.h"

static struct downconversion unlimited(int magic, int64_t offset)
{
    return (struct downconversion){
        .magic = magic, .max_bytes = SIZE_MAX, .max_plain_bytes = SIZE_MAX, .offset = offset};
}

/* Appends the usual three records. */
static void store(struct buffer *log, int attributes, int64_t base_offset)
{
    struct buffer bytes = given_batch((enum compression)(attributes & BATCH_COMPRESSION_MASK));
    struct batch header = header_of(bytes);

    header.attributes = (int16_t)attributes;
    header.base_offset = base_offset;
    batch_seal(bytes.data, &header);
    buffer_append(log, bytes.data, bytes.len);
    buffer_free(&bytes);
}

static struct buffer down(struct buffer log, struct downconversion *job)
{
    struct buffer set = {0};
    struct error err;

    cr_assert(legacy_downconvert(buffer_slice(&log), job, &set, &err), "%s", err.message);
    return set;
}

static struct buffer given_set(int magic, int codec)
{
    struct downconversion job = unlimited(magic, 0);
    struct buffer log = {0};

    store(&log, codec, 10);
    struct buffer set = down(log, &job);
    buffer_free(&log);
    return set;
}

/* Each message as offset@timestamp, with a wrapper's messages in brackets. */
static void describe(struct slice set, struct buffer *text)
{
    while (set.len > 0) {
        struct legacy_message message;
        struct buffer inner;
        struct error err;

        cr_assert(legacy_message_take(&set, &message, &err), "%s", err.message);
        buffer_printf(text, "%d@%d%s", (int)message.offset, (int)message.timestamp,
                      message.attributes & BATCH_LOG_APPEND_TIME ? "!" : "");
        if (message.attributes & BATCH_COMPRESSION_MASK) {
            cr_assert(legacy_unwrap(&message, 1000, &inner, &err), "%s", err.message);
            buffer_printf(text, "[");
            describe(buffer_slice(&inner), text);
            buffer_printf(text, "]");
            decompress_release(&inner);
        }
        buffer_printf(text, "%s", set.len > 0 ? " " : "");
    }
}

/* Frees the set. */
static void assert_set(struct buffer set, const char *expected)
{
    struct buffer text = {0};

    describe(buffer_slice(&set), &text);
    cr_assert_str_eq(text.data ? (char *)text.data : "", expected);
    buffer_free(&text);
    buffer_free(&set);
}

/* Frees the set. */
static enum error_code verdict_on_set(struct buffer set, struct batch_rules rules)
{
    struct buffer batch = {0};
    struct error err;
    bool ok = legacy_upconvert(buffer_slice(&set), &rules, &batch, &err);

    buffer_free(&set);
    if (ok)
        return verdict_under(batch, rules);
    buffer_free(&batch);
    return err.code;
}

/* Frees the inner set. */
static struct buffer wrapped(int magic, int codec, struct buffer inner)
{
    struct buffer set = {0};

    legacy_wrap((struct legacy_message){.magic = magic, .attributes = codec}, buffer_slice(&inner),
                &set);
    buffer_free(&inner);
    return set;
}

static struct buffer joined(struct buffer first, struct buffer second)
{
    buffer_append(&first, second.data, second.len);
    buffer_free(&second);
    return first;
}

static bool describe_record(void *text, const struct record *record)
{
    buffer_printf(text, "%d@%d:%d,%d,%d ", (int)record->offset, (int)record->timestamp,
                  record->key.data ? (int)record->key.len : -1,
                  record->value.data ? (int)record->value.len : -1, record->header_count);
    return true;
}

Test(legacy, there_and_back_loses_only_what_the_format_lacks)
{
    for (int magic = 0; magic <= 1; magic++) {
        for (int codec = 0; codec <= COMPRESSION_LZ4; codec++) {
            struct buffer set = given_set(magic, codec), bytes = {0}, text = {0};
            struct batch batch;
            struct error err;

            cr_assert(legacy_upconvert(buffer_slice(&set), &default_rules, &bytes, &err));
            cr_assert(batch_validate(bytes.data, bytes.len, &default_rules, &batch, &err));
            cr_assert_eq(batch.attributes, codec);
            cr_assert(batch_each_record(&batch, describe_record, &text, &err));
            cr_assert_str_eq((char *)text.data, magic == 1
                                                    ? "0@1000:1,5,0 1@1700:-1,0,0 2@900:0,-1,0 "
                                                    : "0@-1:1,5,0 1@-1:-1,0,0 2@-1:0,-1,0 ");
            buffer_free(&set);
            buffer_free(&bytes);
            buffer_free(&text);
        }
    }
}

Test(legacy, inner_offsets_are_relative_only_in_format_1)
{
    assert_set(given_set(1, COMPRESSION_NONE), "10@1000 11@1700 12@900");
    assert_set(given_set(0, COMPRESSION_GZIP), "12@-1[10@-1 11@-1 12@-1]");
    assert_set(given_set(1, COMPRESSION_GZIP), "12@1700[0@1000 1@1700 2@900]");
    assert_set(given_set(1, BATCH_LOG_APPEND_TIME), "10@1700! 11@1700! 12@1700!");
    assert_set(given_set(0, BATCH_LOG_APPEND_TIME), "10@-1 11@-1 12@-1");
}

Test(legacy, only_format_0_has_and_forgives_the_wrong_lz4_checksum)
{
    for (int magic = 0; magic <= 1; magic++) {
        struct buffer set = given_set(magic, COMPRESSION_LZ4), spoilt = {0};
        struct slice rest = buffer_slice(&set);
        struct legacy_message wrapper;

        cr_assert(legacy_message_take(&rest, &wrapper, &(struct error){0}));
        uint8_t *frame = set.data + (wrapper.value.data - set.data);
        cr_assert_arr_eq(frame + 4, magic == 0 ? "\x60\x40\x1a" : "\x60\x40\x82", 3);
        frame[6] = 0;
        legacy_message_put(&wrapper, &spoilt);
        cr_assert_eq(verdict_on_set(spoilt, default_rules),
                     magic == 0 ? ERR_NONE : ERR_INVALID_RECORD);
        buffer_free(&set);
    }
}

Test(legacy, unsound_sets_are_refused)
{
    const int plain = COMPRESSION_NONE, gzip = COMPRESSION_GZIP;
    struct buffer cut = given_set(1, plain), flipped = given_set(1, plain);

    cut.len--;
    flipped.data[flipped.len - 1] ^= 1;
    struct buffer invalid[] = {
        cut,
        joined(given_set(0, plain), given_set(1, plain)),
        joined(given_set(1, plain), given_batch(COMPRESSION_NONE)),
        joined(given_set(1, plain), given_set(1, gzip)),
        joined(given_set(1, gzip), given_set(1, gzip)),
        wrapped(1, gzip, given_set(0, plain)),
        wrapped(1, gzip, given_set(1, gzip)),
        wrapped(1, gzip, (struct buffer){0}),
    };
    for (size_t i = 0; i < ARRAY_LEN(invalid); i++)
        cr_assert_eq(verdict_on_set(invalid[i], default_rules), ERR_INVALID_RECORD, "case %zu", i);
    cr_assert_eq(verdict_on_set(flipped, default_rules), ERR_CORRUPT_MESSAGE);
    cr_assert_eq(verdict_on_set(wrapped(1, COMPRESSION_ZSTD, given_set(1, plain)), default_rules),
                 ERR_UNSUPPORTED_COMPRESSION_TYPE);
    for (int codec = plain; codec <= gzip; codec++)
        cr_assert_eq(verdict_on_set(given_set(1, codec), (struct batch_rules){.max_bytes = 20}),
                     ERR_MESSAGE_TOO_LARGE);
}

Test(legacy, a_wrapper_cannot_inflate_beyond_the_limit)
{
    size_t len = batch_plain_max_bytes(&default_rules) + 1;
    struct buffer set = wrapped(0, COMPRESSION_LZ4, (struct buffer){xcalloc(1, len), len, len});

    cr_assert_lt(set.len, default_rules.max_bytes);
    cr_assert_eq(verdict_on_set(set, default_rules), ERR_MESSAGE_TOO_LARGE);
}

Test(legacy, limits_cut_anywhere_and_the_next_conversion_goes_on_from_there)
{
    struct downconversion job = {.magic = 1, .max_bytes = SIZE_MAX};
    struct buffer log = {0};

    store(&log, COMPRESSION_SNAPPY, 0);
    store(&log, COMPRESSION_SNAPPY, 3);
    store(&log, COMPRESSION_NONE, 6);
    assert_set(down(log, &job), "0@1000[0@1000]");
    cr_assert(job.full && job.offset == 1);

    job = (struct downconversion){.magic = 1, .max_plain_bytes = SIZE_MAX, .offset = 1};
    assert_set(down(log, &job), "2@1700[0@1700 1@900]");
    cr_assert(job.full && job.offset == 3);

    job = unlimited(1, 6);
    job.max_bytes = 80;
    assert_set(down(log, &job), "6@1000 7@1700");
    cr_assert(job.full && job.offset == 8);
    buffer_free(&log);
}

Test(legacy, markers_are_passed_over_and_zstd_and_damage_are_not)
{
    struct downconversion job = unlimited(0, 0);
    struct buffer log = {0}, set = {0};
    struct error err;

    marker_build(&(struct marker){.producer_id = 7}, 1000, &log);
    assert_set(down(log, &job), "");
    cr_assert(!job.full && job.offset == 1);

    store(&log, COMPRESSION_NONE, 1);
    size_t before_zstd = log.len;
    store(&log, COMPRESSION_ZSTD, 4);
    assert_set(down(log, &job), "1@-1 2@-1 3@-1");

    job = unlimited(0, 4);
    cr_assert_not(legacy_downconvert(buffer_slice(&log), &job, &set, &err));
    cr_assert_eq(err.code, ERR_UNSUPPORTED_COMPRESSION_TYPE);

    job = unlimited(0, 0);
    log.data[before_zstd - 1] ^= 1;
    cr_assert_not(legacy_downconvert(buffer_slice(&log), &job, &set, &err));
    cr_assert_eq(err.code, ERR_CORRUPT_MESSAGE);
    buffer_free(&log);
}

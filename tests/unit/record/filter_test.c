/* filter_test.c - A batch with fewer records is still the same batch. */
#include "common/record/filter.h"
#include "tests/unit/record/batches.h"

/* Bit N stands for the record at offset N. */
static bool keeps(void *mask, const struct record *record)
{
    return *(unsigned *)mask >> record->offset & 1;
}

static bool print(void *text, const struct record *record)
{
    buffer_printf(text, "%ld@%ld+%zu;", (long)record->offset, (long)record->timestamp,
                  record->headers.len);
    return true;
}

/* Frees the batch. */
static struct buffer filtered(struct buffer bytes, unsigned mask, bool keep_empty,
                              int64_t horizon_ms)
{
    struct batch batch = header_of(bytes);
    struct buffer out = {0};
    struct error err;

    cr_assert(batch_filter(&batch, &(struct batch_filter){keeps, &mask, keep_empty, horizon_ms},
                           &out, &err));
    buffer_free(&bytes);
    return out;
}

/* Frees the batch, so only the header's numbers last. */
static struct batch assert_holds(struct buffer bytes, const char *records)
{
    struct batch batch = header_of(bytes);
    struct buffer text = {0};
    struct error err;

    cr_assert(batch_check_crc(&batch, &err) && batch_each_record(&batch, print, &text, &err));
    cr_assert(slice_equal(buffer_slice(&text), slice_of(records)), "%s", text.data);
    cr_assert_eq(batch.last_offset_delta, 2);
    buffer_free(&text);
    buffer_free(&bytes);
    return batch;
}

Test(filter, the_records_that_stay_keep_their_offsets_times_headers_and_codec)
{
    for (enum compression codec = COMPRESSION_NONE; codec <= COMPRESSION_ZSTD; codec++) {
        struct batch batch =
            assert_holds(filtered(given_batch(codec), 2, false, 5000), "1@1700+4;");

        cr_assert_eq(batch.attributes, (int16_t)codec);
        cr_assert(batch.base_timestamp == 1700 && batch.max_timestamp == 1700);
    }
}

Test(filter, a_tombstone_gets_its_horizon_once)
{
    struct buffer stamped = filtered(given_batch(COMPRESSION_GZIP), 7, false, 5000);
    struct batch batch = assert_holds(filtered(stamped, 5, false, 6000), "0@1000+0;2@900+0;");

    cr_assert_eq(batch_delete_horizon_ms(&batch), 5000);
    cr_assert_eq(batch.max_timestamp, 1000);
}

Test(filter, an_emptied_batch_is_a_bare_header_or_nothing)
{
    struct batch batch = assert_holds(filtered(given_batch(COMPRESSION_LZ4), 0, true, 5000), "");

    cr_assert(batch.size == BATCH_HEADER_BYTES && batch.attributes == 0);
    cr_assert(batch.base_timestamp == -1 && batch.max_timestamp == 1700);
    cr_assert_eq(filtered(given_batch(COMPRESSION_LZ4), 0, false, 5000).len, 0);
}

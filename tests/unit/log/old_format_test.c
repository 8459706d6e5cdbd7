/* old_format_test.c - Logs that hold messages of formats 0 and 1. */
#include "broker/log/log_state.h"
/* After that, whose parameters would shadow the fixture's globals. */
#include "tests/unit/log/upkeep.h"

#include "common/base/endian.h"
#include "common/record/legacy.h"
#include "common/record/legacy_message.h"
#include "common/record/legacy_stored.h"

LOG_SUITE(old_format);

enum {
    OLD_CODECS = COMPRESSION_LZ4 + 1,
    MIXED_RECORDS = 2 * OLD_CODECS * 3 + 2,
};

static void follow_old_at(int64_t offset, int magic, enum compression codec, const char *pairs)
{
    struct downconversion job = {
        .magic = magic, .max_bytes = SIZE_MAX, .max_plain_bytes = SIZE_MAX};
    struct buffer batch = build_pairs(pairs, codec, NULL), set = {0};

    batch_stamp(batch.data, offset, 0);
    ASSERT_OK(legacy_downconvert(buffer_slice(&batch), &job, &set, &err));

    struct slice verified = buffer_slice(&set);
    ASSERT_OK(batches_verify(&verified, &err) && verified.len == set.len);
    ASSERT_OK(log_append_as_follower(orders, verified, wall_ms, &err));
    buffer_free(&batch);
    buffer_free(&set);
}

static void follow_old(int magic, enum compression codec, const char *pairs)
{
    follow_old_at(log_end_offset(orders), magic, codec, pairs);
}

/* Three records in each format and codec, stamped 1000 plus their first offset, and then a batch.
 */
static void given_a_mixed_log(void)
{
    config.segment_bytes = 400;
    config.index_interval_bytes = 50;
    log_configure(orders, &config);
    for (int i = 0; i < 2 * OLD_CODECS; i++) {
        wall_ms = 1000 + 3 * i;
        follow_old(i / OLD_CODECS, i % OLD_CODECS, "a=1 b= c=3");
    }
    wall_ms = 2000;
    put("y=1 z=2");
}

static bool note_offset(void *context, const struct record *record)
{
    *(uint64_t *)context |= UINT64_C(1) << record->offset;
    return true;
}

static void assert_each_offset_is_in_the_first_batch_read(void)
{
    for (int64_t offset = log_start_offset(orders); offset < log_end_offset(orders); offset++) {
        struct buffer bytes = {0};
        uint64_t offsets = 0;

        read_bytes((struct log_range){offset, INT64_MAX, 1, true}, &bytes);
        struct slice rest = buffer_slice(&bytes);
        struct batch batch = next_batch(&rest);
        ASSERT_OK(batch_each_record(&batch, note_offset, &offsets, &err));
        cr_assert(offsets >> offset & 1, "offset %ld", offset);
        buffer_free(&bytes);
    }
}

static void assert_mixed_log_is_whole(void)
{
    struct buffer expected = {0};

    for (int at = 0; at < MIXED_RECORDS - 2; at += 3)
        buffer_printf(&expected, "%d:a=1 %d:b= %d:c=3 ", at, at + 1, at + 2);
    buffer_printf(&expected, "24:y=1 25:z=2");
    cr_assert_str_eq(pairs_in_log(), (char *)expected.data);
    buffer_free(&expected);

    cr_assert_null(log_dir_loss(dir), "%s", log_dir_loss(dir));
    assert_each_offset_is_in_the_first_batch_read();
    cr_assert_eq(scrub_from(0), SCRUB_SOUND, "%s", err.message);
    cr_assert_eq(search(0).offset, 12, "format 0 has no time");
    for (int at = 12; at < MIXED_RECORDS - 2; at += 3)
        cr_assert(search(1000 + at).offset == at && search(1000 + at).leader_epoch == -1);
    cr_assert(log_epoch_at(orders, 23) == -1 && log_epoch_at(orders, 24) == 0);
}

Test(old_format, a_mixed_log_is_read_searched_and_scrubbed_after_any_kind_of_start)
{
    given_a_mixed_log();
    cr_assert_gt(orders->segments.count, 2);
    assert_mixed_log_is_whole();
    crash();
    start();
    assert_mixed_log_is_whole();

    stop_cleanly();
    struct io_counts before = io_now();
    start();
    cr_assert_eq(io_since(before).writes, 1, "no index is rebuilt");
    assert_mixed_log_is_whole();
}

Test(old_format, the_smallest_message_may_end_a_log_and_a_torn_one_is_cut)
{
    struct buffer set = {0};

    for (int offset = 0; offset < 3; offset++)
        legacy_message_put(&(struct legacy_message){.offset = offset}, &set);
    crash();
    overwrite(FIRST_LOG, 0, set.data, set.len);
    start();
    cr_assert(set.len == 3 * 26 && log_end_offset(orders) == 3);
    cr_assert_eq(scrub_from(0), SCRUB_SOUND, "%s", err.message);

    for (int64_t size = 3 * 26 - 1; size > 2 * 26; size--) {
        crash();
        overwrite(FIRST_LOG, 0, set.data, set.len);
        resize(FIRST_LOG, size);
        start();
        cr_assert(log_end_offset(orders) == 2 && size_of(FIRST_LOG) == 2 * 26);
    }
    buffer_free(&set);
}

Test(old_format, a_flipped_bit_is_found_by_the_scrub_and_by_recovery)
{
    follow_old(1, COMPRESSION_NONE, "a=1");
    follow_old(1, COMPRESSION_GZIP, "b=2 c=3");
    overwrite(FIRST_LOG, size_of(FIRST_LOG) - 1, "?", 1);
    cr_assert_eq(scrub_from(0), SCRUB_DAMAGED);
    cr_assert_eq(log_damage_offset(orders), 1);
    crash();
    start();
    cr_assert_str_eq(pairs_in_log(), "0:a=1");
}

Test(old_format, a_batch_with_a_damaged_magic_does_not_pass_for_a_message)
{
    struct file_span span;
    bool more;

    put("a=1 b=2");
    put("c=3");
    stop_cleanly();
    start();
    overwrite(FIRST_LOG, 16, "", 1);
    cr_assert_eq(log_read(orders, (struct log_range){1, INT64_MAX, 1, true}, &span, &more, &err),
                 READ_FAILED);
}

Test(old_format, messages_may_follow_batches_that_have_an_epoch)
{
    put("a=1");
    follow_old(1, COMPRESSION_SNAPPY, "b=2 c=3");
    put("d=4");
    crash();
    start();
    cr_assert_eq(scrub_from(0), SCRUB_SOUND, "%s", err.message);
    cr_assert_str_eq(pairs_in_log(), "0:a=1 1:b=2 2:c=3 3:d=4");
}

Test(old_format, an_index_may_name_a_wrapper_by_its_first_offset)
{
    uint8_t entries[2][8];

    for (int i = 0; i < 3; i++) {
        if (i > 0) {
            store_be32(entries[i - 1], 3 * i);
            store_be32(entries[i - 1] + 4, size_of(FIRST_LOG));
        }
        follow_old(0, COMPRESSION_GZIP, "a=1 b=2 c=3");
    }
    stop_cleanly();
    overwrite(FIRST_INDEX, 0, entries, sizeof entries);
    start();
    assert_each_offset_is_in_the_first_batch_read();
    stop_cleanly();
    assert_content(FIRST_INDEX, (struct slice){entries[0], sizeof entries});

    /* Nothing gives this one away, but no record is skipped for it. */
    store_be32(entries[1], 4);
    overwrite(FIRST_INDEX, 0, entries, sizeof entries);
    start();
    assert_each_offset_is_in_the_first_batch_read();
}

Test(old_format, a_follower_rolls_at_a_wrappers_first_record_and_cuts_it_whole)
{
    config.segment_bytes = 100;
    log_configure(orders, &config);
    follow_old(1, COMPRESSION_GZIP, "a=1 b=2 c=3");
    follow_old(1, COMPRESSION_GZIP, "d=4 e=5 f=6");
    cr_assert_eq(log_active(orders)->base_offset, 3);

    ASSERT_OK(log_truncate(orders, 4, &err));
    cr_assert_eq(log_end_offset(orders), 3);
    ASSERT_OK(log_truncate(orders, 1, &err));
    cr_assert_eq(log_end_offset(orders), 0);
}

Test(old_format, retention_goes_by_the_files_time_where_records_have_none)
{
    config.cleanup_policy = CLEANUP_DELETE;
    config.retention_ms = 1000;
    config.retention_bytes = -1;
    log_configure(orders, &config);
    follow_old(0, COMPRESSION_NONE, "a=1 b=2");
    wall_ms += 1000;
    expire();
    cr_assert_eq(log_start_offset(orders), 0);
    wall_ms++;
    expire();
    cr_assert_eq(log_start_offset(orders), 2);
}

Test(old_format, compaction_keeps_each_messages_format_codec_offsets_and_time)
{
    use_compaction();
    for (int i = 0; i < 2 * OLD_CODECS; i++) {
        int magic = i / OLD_CODECS, codec = i % OLD_CODECS;

        ASSERT_OK(log_restart_at(orders, 100, &err));
        follow_old(magic, codec, "a=1 b=1 c=1 d=1 e=1");
        put("a=2 c=2 e=2");
        compact_all();
        crash();
        start();
        cr_assert_str_eq(pairs_in_log(), "101:b=1 103:d=1 105:a=2 106:c=2 107:e=2");

        struct buffer bytes = read_all();
        struct slice rest = buffer_slice(&bytes);
        struct batch first = next_batch(&rest);
        cr_assert(first.legacy && legacy_format_of(&first) == magic && first.attributes == codec);
        cr_assert_eq(search(wall_ms).offset, magic == 1 ? 101 : 105);
        buffer_free(&bytes);
    }
}

Test(old_format, a_tombstone_goes_once_a_segment_that_much_newer_is_clean)
{
    use_compaction();
    config.segment_bytes = 100; /* So that none are merged. */
    log_configure(orders, &config);
    follow_old(1, COMPRESSION_LZ4, "a=1 b=1 a=");
    wall_ms += 999;
    put("c=1");
    compact_all();
    wall_ms++;
    put("d=1");
    compact_all();
    cr_assert_str_eq(pairs_in_log(), "1:b=1 2:a= 3:c=1 4:d=1");
    compact_all();
    cr_assert_str_eq(pairs_in_log(), "1:b=1 3:c=1 4:d=1");
}

Test(old_format, a_rounds_last_record_stays_so_that_readers_reach_the_end)
{
    use_compaction();
    config.delete_retention_ms = 0;
    log_configure(orders, &config);
    follow_old(1, COMPRESSION_GZIP, "a= b=1 c=");
    compact_all();
    compact_all();
    cr_assert_str_eq(pairs_in_log(), "1:b=1 2:c=");
}

Test(old_format, a_log_may_start_afresh_within_a_wrapper_and_be_compacted)
{
    use_compaction();
    ASSERT_OK(log_restart_at(orders, 2, &err));
    follow_old_at(0, 1, COMPRESSION_GZIP, "a=1 b=1 c=1");
    cr_assert_str_eq(pairs_in_log(), "2:c=1");
    put("c=2");
    compact_all();
    crash();
    start();
    cr_assert_str_eq(pairs_in_log(), "3:c=2");
}

Test(old_format, a_wrappers_append_time_counts_for_all_that_it_holds)
{
    struct buffer inner = {0}, set = {0};

    for (int i = 0; i < 2; i++)
        legacy_message_put(&(struct legacy_message){.offset = i, .magic = 1, .timestamp = 5},
                           &inner);
    legacy_wrap((struct legacy_message){.offset = 41,
                                        .magic = 1,
                                        .attributes = COMPRESSION_GZIP | BATCH_LOG_APPEND_TIME,
                                        .timestamp = 900},
                buffer_slice(&inner), &set);
    ASSERT_OK(log_append_as_follower(orders, buffer_slice(&set), wall_ms, &err));
    cr_assert(search(6).offset == 40 && search(6).timestamp == 900);
    buffer_free(&inner);
    buffer_free(&set);
}

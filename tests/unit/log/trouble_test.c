/* trouble_test.c - Cutting, erasing and compacting a log on a disk that is full or damaged. */
#include "broker/log/log_state.h"
/* After that, whose parameters would shadow the fixture's globals. */
#include "tests/unit/log/upkeep.h"

#include <errno.h>

#define STARTS "log-start-offset-checkpoint"

LOG_SUITE(trouble);

static void expect_a_cut_is_refused_for_damage(int64_t damaged_offset, int64_t cut_offset)
{
    int64_t size = size_of(FIRST_LOG), end_offset = log_end_offset(orders);
    int64_t magic_position = damaged_offset * (size / end_offset) + 16;

    overwrite(FIRST_LOG, magic_position, "\x7f", 1);
    cr_assert_not(log_truncate(orders, cut_offset, &err));
    cr_assert_eq(err.code, ERR_CORRUPT_MESSAGE, "%s", err.message);
    cr_assert_eq(log_end_offset(orders), end_offset);
    cr_assert_eq(size_of(FIRST_LOG), size);

    overwrite(FIRST_LOG, magic_position, "\x02", 1);
    assert_each_offset_reads();
    ASSERT_OK(log_truncate(orders, cut_offset, &err));
    cr_assert_eq(log_end_offset(orders), cut_offset);
}

Test(trouble, damage_on_the_way_to_a_cut_leaves_the_log_whole)
{
    append(8, 0);
    expect_a_cut_is_refused_for_damage(2, 5);
}

Test(trouble, damage_just_before_an_indexed_cut_leaves_the_log_whole)
{
    use_small_segments();
    append(8, 0);
    expect_a_cut_is_refused_for_damage(3, 4);
}

Test(trouble, damage_in_the_replay_of_producers_leaves_the_log_whole)
{
    struct log_appended appended;

    for (int i = 0; i < 200; i++)
        cr_assert_eq(offer((struct shape){.value_bytes = 100,
                                          .timestamp = 1000 + 10 * i,
                                          .producer = &(struct batch_producer){7, 0, i}},
                           &appended),
                     ERR_NONE);
    expect_a_cut_is_refused_for_damage(2, 190);
}

Test(trouble, a_cut_needs_no_room_for_indexes_or_for_marks_that_stay)
{
    config.index_interval_bytes = PLAIN_BYTES;
    log_configure(orders, &config);
    append(20, 0);
    log_raise_start(orders, 3);

    disk_is_full = true;
    ASSERT_OK(log_truncate(orders, 15, &err));
    cr_assert_eq(log_end_offset(orders), 15);
    assert_each_offset_reads();

    disk_is_full = false;
    stop_cleanly();
    cr_assert_gt(size_of(FIRST_INDEX), 0);
    start();
    cr_assert_eq(log_end_offset(orders), 15);
    assert_each_offset_reads();
}

Test(trouble, a_cut_below_a_stored_mark_waits_for_room_with_the_log_whole)
{
    append(20, 0);
    log_raise_start(orders, 12);
    ASSERT_OK(log_dir_write_marks(dir, &err));

    disk_is_full = true;
    for (int attempt = 0; attempt < 2; attempt++) {
        cr_assert_not(log_truncate(orders, 5, &err));
        cr_assert_eq(err.code, ERR_DISK_FULL);
        cr_assert_eq(log_end_offset(orders), 20);
        assert_each_offset_reads();
    }

    disk_is_full = false;
    ASSERT_OK(log_dir_write_marks(dir, &err));
    assert_content(STARTS, slice_of("0\n1\norders 0 12\n"));
    ASSERT_OK(log_truncate(orders, 5, &err));
    crash();
    start();
    cr_assert_eq(log_start_offset(orders), 5);
    cr_assert_eq(log_end_offset(orders), 5);
}

Test(trouble, a_log_is_erased_with_no_room_to_rename_it)
{
    use_small_segments();
    append(25, 0);
    struct log *doomed = orders;

    orders = NULL;
    disk_is_full = true;
    ASSERT_OK(log_dir_delete_log(dir, doomed, &err));
    disk_is_full = false;
    cr_assert_lt(size_of("orders-0"), 0);
    orders = create_log("orders", 0);
}

static void given_a_round_is_due(int megabytes)
{
    use_compaction();
    config.segment_bytes = 1 << 30;
    log_configure(orders, &config);
    put("a=1 a=2");
    for (int i = 0; i < megabytes; i++) {
        char *pair = xasprintf("k%d=%0*d", i, 1 << 20, 0);

        put(pair);
        free(pair);
    }
    ASSERT_OK(log_roll(orders, &err));
    syncs_are_skipped = true;
    flush(LOG_FLUSH_ROLLED);
}

static void expect_only_an_io_error_is_blamed_on_the_disk(void)
{
    sync_errno = ENOSPC;
    cr_assert_eq(try_compact(), COMPACTION_FAILED);
    cr_assert_eq(err.code, ERR_DISK_FULL);
    cr_assert_not(disk_was_blamed);

    sync_errno = EIO;
    cr_assert_eq(try_compact(), COMPACTION_FAILED);
    cr_assert(disk_was_blamed);
    sync_errno = 0;
}

Test(trouble, a_drafts_last_sync_may_find_no_room)
{
    given_a_round_is_due(0);
    expect_only_an_io_error_is_blamed_on_the_disk();
}

Test(trouble, a_sync_in_the_middle_of_a_draft_counts_as_its_last_does)
{
    given_a_round_is_due(33);
    expect_only_an_io_error_is_blamed_on_the_disk();
}

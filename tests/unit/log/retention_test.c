/* retention_test.c - Which segments go, and what follows a log's start. */
#include "tests/unit/log/upkeep.h"

#include <errno.h>

#define STARTS "log-start-offset-checkpoint"

LOG_SUITE(retention);

static void retain(int64_t ms, int64_t bytes)
{
    config.cleanup_policy = CLEANUP_DELETE;
    config.retention_ms = ms;
    config.retention_bytes = bytes;
    use_small_segments();
}

Test(retention, a_segment_goes_once_its_newest_record_is_too_old)
{
    retain(5000, -1);
    append(15, 1);
    append(20, 2);

    wall_ms = 1190 + 5000;
    expire();
    cr_assert_eq(log_start_offset(orders), 10);
    wall_ms++;
    expire();
    cr_assert_eq(log_start_offset(orders), 20);
    assert_each_offset_reads();

    cr_assert_eq(size_of(FIRST_LOG), -1);
    cr_assert_eq(size_of(FIRST_LOG ".deleted"), 10L * PLAIN_BYTES);
    cr_assert_eq(size_of(segment_name(10, ".snapshot").text), -1);
    cr_assert_gt(size_of(segment_name(20, ".snapshot").text), 0);
    stop_cleanly();
    assert_content(EPOCHS, slice_of("0\n1\n2 20\n"));
    start();
    cr_assert_eq(log_start_offset(orders), 20);
    cr_assert_eq(size_of(FIRST_LOG ".deleted"), -1);
}

Test(retention, size_never_takes_the_log_below_its_limit)
{
    retain(-1, 15L * PLAIN_BYTES + 1);
    append(35, 0);
    expire();
    cr_assert_eq(log_start_offset(orders), 10);

    retain(-1, 15L * PLAIN_BYTES);
    expire();
    cr_assert_eq(log_start_offset(orders), 20);
    cr_assert_eq(log_size_bytes(orders), 15L * PLAIN_BYTES);
}

Test(retention, nothing_passes_the_high_watermark)
{
    retain(0, 0);
    append(25, 0);
    high_watermark = 19;
    expire();
    cr_assert_eq(log_start_offset(orders), 10);
    high_watermark = 24;
    expire();
    cr_assert_eq(log_start_offset(orders), 20);
}

Test(retention, an_emptied_log_keeps_its_end_and_its_producers_through_a_power_cut)
{
    retain(1000, -1);
    offer((struct shape){.records = 3, .producer = &(struct batch_producer){7, 0, 0}}, NULL);
    expire();
    cr_assert_eq(log_size_bytes(orders), 0);
    cr_assert_not(log_has_expired(orders, 3, wall_ms + 5000));

    crash();
    reboot();
    start();
    cr_assert(log_start_offset(orders) == 3 && log_end_offset(orders) == 3);
    cr_assert_eq(offer((struct shape){.producer = &(struct batch_producer){7, 0, 4}}, NULL),
                 ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
}

Test(retention, expired_records_go_without_being_synced_first)
{
    retain(-1, 15L * PLAIN_BYTES);
    offer((struct shape){.producer = &(struct batch_producer){7, 0, 0}}, NULL);
    append(39, 0);
    forget_syncs();
    expire();
    int64_t start_offset = log_start_offset(orders);
    cr_assert_gt(start_offset, 10);
    cr_assert_not(was_synced(FIRST_LOG ".deleted"));
    cr_assert_eq(log_flushed_offset(orders), start_offset);
    cr_assert(log_has_unflushed_segments(orders));

    crash();
    reboot();
    start();
    cr_assert(log_start_offset(orders) == start_offset && log_end_offset(orders) == 40);
    cr_assert_eq(offer((struct shape){.producer = &(struct batch_producer){7, 0, 2}}, NULL),
                 ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
}

Test(retention, the_snapshot_of_a_clean_stop_does_not_vouch_for_the_next_segments_name)
{
    append(5, 0);
    stop_cleanly();
    start();
    retain(-1, 0);

    sync_errno = EIO;
    cr_assert_not(try_expire());
    sync_errno = 0;
    cr_assert_gt(size_of(FIRST_LOG), 0, "the only segment on disk went before anything was synced");
    expire();
    cr_assert_eq(size_of(FIRST_LOG), -1);
}

Test(retention, an_emptied_log_remembers_the_epoch_of_its_last_record)
{
    retain(0, -1);
    append(5, 1);
    append(5, 2);
    log_begin_epoch(orders, 4);
    log_raise_start(orders, 10);
    cr_assert_eq(log_epoch_at(orders, 9), 2);
    cr_assert_eq(log_epoch_at(orders, 10), 4);
    cr_assert_eq(log_epoch_end(orders, 2).end_offset, 10);

    expire();
    cr_assert_eq(log_size_bytes(orders), 0);
    crash();
    start();
    cr_assert_eq(log_epoch_at(orders, 9), 2);
    stop_cleanly();
    start();
    cr_assert_eq(log_epoch_at(orders, 9), 2);
}

Test(retention, a_record_from_the_future_is_as_old_as_its_arrival)
{
    config.segment_ms = 500;
    retain(60000, -1);
    offer((struct shape){.timestamp = INT64_MAX}, NULL);
    wall_ms += 501;
    offer((struct shape){.timestamp = wall_ms}, NULL);
    cr_assert_gt(size_of(segment_name(1, ".log").text), 0);
    cr_assert_not(log_has_expired(orders, 2, wall_ms));

    stop_cleanly();
    start();
    cr_assert_not(log_has_expired(orders, 2, wall_ms));
    wall_ms += 600000;
    expire();
    cr_assert_eq(log_start_offset(orders), 2);
}

Test(retention, jitter_rolls_segments_early_and_by_different_amounts)
{
    int64_t lengths[4];
    size_t count = 0;

    config.segment_ms = config.segment_jitter_ms = 1000;
    log_configure(orders, &config);
    for (int64_t base = 0, offset = 0; count < ARRAY_LEN(lengths); offset++) {
        append(1, 0);
        if (offset > 0 && size_of(segment_name(offset, ".log").text) > 0) {
            lengths[count++] = offset - base;
            cr_assert_leq(offset - base, 101);
            base = offset;
        }
    }
    cr_assert(lengths[0] != lengths[1] && lengths[2] != lengths[3]);
}

Test(retention, a_span_outlives_its_segment)
{
    struct file_span span;
    uint8_t bytes[PLAIN_BYTES];

    retain(0, -1);
    append(5, 0);
    read_span((struct log_range){0, 5, 1, true}, &span);
    expire();
    remove_file(FIRST_LOG ".deleted");
    ASSERT_OK(file_span_warm(&span, &err) && file_span_copy(&span, bytes, &err) == READ_DONE);
    cr_assert_eq(next_batch(&(struct slice){bytes, sizeof bytes}).base_offset, 0);
    file_span_release(&span);
}

Test(retention, a_start_within_a_segment_hides_records_until_the_segment_goes)
{
    struct file_span span;
    bool more;

    retain(-1, -1);
    append(12, 0);
    offer((struct shape){.value_bytes = 100, .timestamp = 9000}, NULL);
    append(5, 0);
    log_raise_start(orders, 14);
    ASSERT_OK(log_dir_write_marks(dir, &err));
    assert_content(STARTS, slice_of("0\n1\norders 0 14\n"));

    crash();
    start();
    cr_assert_eq(log_read(orders, (struct log_range){13, 18, 1, true}, &span, &more, &err),
                 READ_FAILED);
    cr_assert_eq(err.code, ERR_OFFSET_OUT_OF_RANGE);
    cr_assert_eq(search(0).offset, 14);
    cr_assert_eq(search(9000).offset, -1);
    cr_assert_eq(search(LOG_SEARCH_MAX_TIMESTAMP).offset, 17);

    append(5, 0);
    log_raise_start(orders, 20);
    expire();
    ASSERT_OK(log_dir_write_marks(dir, &err));
    assert_content(STARTS, slice_of("0\n0\n"));
    cr_assert_eq(log_size_bytes(orders), 3L * PLAIN_BYTES);
}

Test(retention, a_kill_while_beginning_within_a_batch_loses_nothing_and_keeps_the_start)
{
    struct buffer bytes = {0};
    bool done = false;

    syncs_are_skipped = true;
    build((struct shape){.records = 20, .offset = 90, .epoch = 3}, &bytes);
    for (int calls = 0; !done; calls++) {
        cr_assert_lt(calls, 100);
        ASSERT_OK(log_restart_at(orders, 100, &err) && log_dir_write_marks(dir, &err));
        checkpoint(CHECKPOINT_HIGH_WATERMARK, 100);
        calls_until_crash = calls;
        done = log_append_as_follower(orders, buffer_slice(&bytes), wall_ms, &err);
        crash();
        calls_until_crash = -1;
        start();
        cr_assert_null(log_dir_loss(dir), "after %d calls", calls);
        cr_assert_eq(log_start_offset(orders), 100, "after %d calls", calls);
    }
    cr_assert_eq(log_end_offset(orders), 110);
    buffer_free(&bytes);
}

Test(retention, a_follower_can_begin_again_within_a_batch)
{
    ASSERT_OK(log_restart_at(orders, 12, &err));
    follow((struct shape){.records = 5, .offset = 10, .epoch = 3});
    follow((struct shape){.offset = 15, .epoch = 3});
    ASSERT_OK(log_dir_write_marks(dir, &err));

    crash();
    start();
    cr_assert_null(log_dir_loss(dir));
    cr_assert(log_start_offset(orders) == 12 && log_end_offset(orders) == 16);
    cr_assert_eq(first_offset_read(12), 10);
    cr_assert_eq(log_epoch_at(orders, 12), 3);
}

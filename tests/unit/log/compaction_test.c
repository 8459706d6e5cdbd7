/* compaction_test.c - What a round keeps, when one is due, and what may interrupt it. */
#include "broker/log/key_map.h"
#include "tests/unit/log/upkeep.h"

#include <errno.h>

#include <stdio.h>

#define CLEANED "cleaner-offset-checkpoint"

LOG_SUITE(compaction);

/* A batch of one record each, twelve to a segment. */
static void put_many(int count, int keys)
{
    for (int i = 0; i < count; i++) {
        char pair[32];

        snprintf(pair, sizeof pair, "k%d=%010d", i % keys, i);
        put(pair);
    }
}

Test(compaction, each_key_keeps_its_newest_record_at_its_offset)
{
    use_compaction();
    for (enum compression codec = COMPRESSION_NONE; codec <= COMPRESSION_ZSTD; codec++)
        offer_pairs((const char *[]){"a=1 v=0", "a=2 w=1", "x=2 a=3", "a=4 y=3", "z=4 a=5"}[codec],
                    codec, NULL);
    offer((struct shape){.value_bytes = 3}, NULL);
    compact_all();
    cr_assert_str_eq(pairs_in_log(), "1:v=0 3:w=1 4:x=2 7:y=3 8:z=4 9:a=5");

    stop_cleanly();
    start();
    cr_assert_str_eq(pairs_in_log(), "1:v=0 3:w=1 4:x=2 7:y=3 8:z=4 9:a=5");
}

Test(compaction, segments_merge_and_a_read_in_a_gap_goes_on_to_the_next)
{
    use_compaction();
    put("first=1");
    put_many(40, 1);
    compact_all();
    cr_assert_eq(first_offset_read(1), 40);
    ASSERT_OK(log_dir_write_marks(dir, &err));
    assert_content(CLEANED, slice_of("0\n1\norders 0 41\n"));

    compact_all();
    cr_assert_eq(size_of(FIRST_LOG), log_size_bytes(orders));
    cr_assert_str_eq(pairs_in_log(), "0:first=1 40:k0=0000000039");
}

Test(compaction, an_epoch_whose_first_records_are_gone_keeps_its_start_through_a_crash)
{
    use_compaction();
    put("first=1");
    log_begin_epoch(orders, 1);
    for (int i = 0; i < 30; i++) {
        struct buffer bytes = {0};
        struct batch batch;
        struct log_appended appended;

        /* Compaction drops records that have no key. */
        build((struct shape){.value_bytes = 3}, &bytes);
        ASSERT_OK(batch_read_header(buffer_slice(&bytes), &batch, &err));
        ASSERT_OK(log_append_as_leader(orders, bytes.data, &batch, 1, wall_ms, &appended, &err));
        buffer_free(&bytes);
    }
    compact_all();
    cr_assert_eq(log_epoch_end(orders, 0).end_offset, 1);

    crash();
    start();
    cr_assert_eq(log_epoch_end(orders, 0).end_offset, 1);
}

Test(compaction, a_tombstone_stays_for_its_time_and_then_goes_unprompted)
{
    use_compaction();
    put("a=1 b=1");
    put("a=");
    wall_ms += 5000;
    compact_all();
    wall_ms += 999;
    cr_assert_eq(compaction_need(), 0);
    compact_all();
    cr_assert_str_eq(pairs_in_log(), "1:b=1 2:a=");

    wall_ms++;
    cr_assert_gt(compaction_need(), 0);
    compact_all();
    cr_assert_str_eq(pairs_in_log(), "1:b=1");
    cr_assert_eq(compaction_need(), 0);
}

Test(compaction, the_log_alone_still_tells_a_producers_last_sequence)
{
    use_compaction();
    offer_pairs("a=1", COMPRESSION_LZ4, &(struct batch_producer){7, 0, 0});
    offer_pairs("a=2 a=3", COMPRESSION_LZ4, &(struct batch_producer){7, 0, 1});
    put("a=4");
    compact_all();
    cr_assert_eq(first_offset_read(0), 1);

    crash();
    remove_file(segment_name(4, ".snapshot").text);
    start();
    cr_assert_eq(offer_pairs("a=5", COMPRESSION_NONE, &(struct batch_producer){7, 0, 4}),
                 ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    cr_assert_eq(offer_pairs("a=5", COMPRESSION_NONE, &(struct batch_producer){7, 0, 3}), ERR_NONE);
    cr_assert_str_eq(pairs_in_log(), "3:a=4 4:a=5");
}

Test(compaction, a_search_by_time_passes_over_emptied_batches)
{
    use_compaction();
    put_many(11, 11);
    wall_ms += 10;
    offer_pairs("a=1", COMPRESSION_NONE, &(struct batch_producer){7, 0, 0});
    put_many(1, 1);
    put("a=2");
    compact_all();
    cr_assert_eq(search(wall_ms).offset, 12);
}

Test(compaction, keys_that_do_not_fit_take_more_rounds)
{
    int rounds = 0;

    use_compaction();
    config.min_cleanable_dirty_ratio = 0.99;
    log_configure(orders, &config);
    key_map_bytes = 100;
    put("a=1 b=1 c=1 d=1 e=1 a=2 b=2 c=2 d=2 e=");
    do {
        cr_assert_lt(rounds++, 10);
        compact_all();
    } while (compaction_need() > 0);
    cr_assert_eq(rounds, 4);
    cr_assert_str_eq(pairs_in_log(), "5:a=2 6:b=2 7:c=2 8:d=2 9:e=");
}

Test(compaction, the_map_grows_to_most_of_its_bound_and_forgets_nothing)
{
    struct key_map *map = key_map_new(1 << 20);
    int64_t count = 0;

    while (key_map_put(map, (struct slice){(uint8_t *)&count, sizeof count}, count))
        cr_assert_lt(++count, (1 << 20) / 24);
    cr_assert_gt(count, (1 << 20) / 36);
    for (int64_t key = 0; key <= count; key++)
        cr_assert_eq(key_map_get(map, (struct slice){(uint8_t *)&key, sizeof key}),
                     key < count ? key : -1);
    key_map_free(map);
}

Test(compaction, the_ratio_and_the_lags_say_when_a_round_is_due)
{
    use_compaction();
    config.min_cleanable_dirty_ratio = 0.5;
    config.min_compaction_lag_ms = 100;
    config.max_compaction_lag_ms = 1000;
    log_configure(orders, &config);
    put_many(30, 30);
    flush(LOG_FLUSH_ROLLED);
    wall_ms += 99;
    cr_assert_eq(compaction_need(), 0);
    wall_ms++;
    cr_assert_eq(compaction_need(), 1);
    compact_all();

    put_many(13, 1);
    flush(LOG_FLUSH_ROLLED);
    wall_ms += 1000;
    cr_assert_eq(compaction_need(), 0);
    wall_ms++;
    cr_assert_eq(compaction_need(), 1);
    ASSERT_OK(log_roll_overdue(orders, wall_ms, &err));
    cr_assert_eq(size_of(segment_name(43, ".log").text), 0);
}

Test(compaction, an_uncommitted_record_replaces_nothing)
{
    use_compaction();
    put("a=1");
    put("a=2");
    high_watermark = 1;
    compact_all();
    cr_assert_str_eq(pairs_in_log(), "0:a=1 1:a=2");
}

Test(compaction, a_span_that_is_out_keeps_the_bytes_that_it_had)
{
    struct file_span span;
    uint8_t bytes[100];

    use_compaction();
    put_many(5, 1);
    read_span((struct log_range){0, 5, 1, true}, &span);
    compact_all();
    ASSERT_OK(file_span_warm(&span, &err) && file_span_copy(&span, bytes, &err) == READ_DONE);
    cr_assert_eq(next_batch(&(struct slice){bytes, span.len}).base_offset, 0);
    cr_assert_eq(first_offset_read(0), 4);
    file_span_release(&span);
}

static int steps_left;

static void truncate_at_last_step(void)
{
    if (--steps_left == 0)
        ASSERT_OK(log_truncate(orders, 1, &err));
}

static void delete_at_last_step(void)
{
    if (--steps_left == 0) {
        ASSERT_OK(log_dir_delete_log(dir, orders, &err));
        orders = NULL;
    }
}

static enum compaction_result compact_disturbed(void (*disturb)(void), int step)
{
    ASSERT_OK(log_restart_at(orders, 0, &err));
    put("a=1");
    put("a=2");
    wall_ms += 2;
    put("b=1");
    flush(LOG_FLUSH_ROLLED);
    between_steps = disturb;
    steps_left = step;
    return try_compact();
}

Test(compaction, a_truncation_or_deletion_before_the_swap_abandons_the_round)
{
    config.segment_ms = 1;
    use_compaction();
    for (int step = 2; step <= 5; step++) {
        cr_assert_eq(compact_disturbed(truncate_at_last_step, step), COMPACTION_ABANDONED);
        cr_assert_str_eq(pairs_in_log(), "0:a=1");
        cr_assert_eq(size_of(FIRST_LOG ".cleaned"), -1);

        cr_assert_eq(compact_disturbed(delete_at_last_step, step), COMPACTION_ABANDONED);
        cr_assert_eq(size_of("orders-0"), -1);
        orders = create_log("orders", 0);
    }
}

Test(compaction, records_written_after_a_truncation_count_as_new)
{
    use_compaction();
    put("a=1");
    put("b=1");
    put("c=1");
    compact_all();
    ASSERT_OK(log_dir_write_marks(dir, &err));
    ASSERT_OK(log_truncate(orders, 1, &err));
    assert_content(CLEANED, slice_of("0\n1\norders 0 1\n"));
    put("a=2");
    compact_all();
    cr_assert_str_eq(pairs_in_log(), "1:a=2");
}

Test(compaction, damage_fails_the_round_by_name_and_changes_nothing)
{
    use_compaction();
    put_many(13, 1);
    flush(LOG_FLUSH_ROLLED);
    overwrite(FIRST_LOG, 150, "!", 1);
    int64_t size = size_of(FIRST_LOG);

    cr_assert_eq(try_compact(), COMPACTION_FAILED);
    cr_assert_not_null(strstr(err.message, FIRST_LOG), "%s", err.message);
    cr_assert_eq(size_of(FIRST_LOG), size);
}

Test(compaction, a_crash_at_each_step_of_a_merge_loses_nothing)
{
    bool finished = false;

    use_compaction();
    for (int step = 0; !finished; step++) {
        cr_assert_lt(step, 200);
        ASSERT_OK(log_restart_at(orders, 0, &err));
        for (int i = 0; i < 3; i++) {
            put((const char *[]){"a=1 b=1", "c=1 d=1", "e=1"}[i]);
            config.max_compaction_lag_ms = 0;
            log_configure(orders, &config);
            ASSERT_OK(log_roll_overdue(orders, wall_ms + 1, &err));
        }
        put("b=2 c=2");
        ASSERT_OK(log_roll_overdue(orders, wall_ms + 1, &err));
        flush(LOG_FLUSH_ROLLED);

        calls_until_crash = step;
        finished = try_compact() == COMPACTION_DONE;
        calls_until_crash = -1;
        crash();
        start();
        cr_assert_null(log_dir_loss(dir));
        if (strcmp(pairs_in_log(), "0:a=1 1:b=1 2:c=1 3:d=1 4:e=1 5:b=2 6:c=2") != 0 || finished)
            cr_assert_str_eq(pairs_in_log(), "0:a=1 3:d=1 4:e=1 5:b=2 6:c=2");
        cr_assert(size_of(FIRST_LOG ".swap") < 0 && size_of(FIRST_INDEX ".cleaned") < 0);
    }
}

Test(compaction, a_draft_that_cannot_be_synced_is_blamed_on_the_disk)
{
    use_compaction();
    config.max_compaction_lag_ms = 1;
    log_configure(orders, &config);
    put("a=1 a=2");
    ASSERT_OK(log_roll_overdue(orders, wall_ms + 2, &err));
    flush(LOG_FLUSH_ROLLED);

    sync_errno = EIO;
    cr_assert_eq(try_compact(), COMPACTION_FAILED);
    sync_errno = 0;
    cr_assert(disk_was_blamed);
    cr_assert_str_eq(pairs_in_log(), "0:a=1 1:a=2");
}

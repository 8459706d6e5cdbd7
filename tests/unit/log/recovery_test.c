/* recovery_test.c - Opening logs after a crash, after damage and after Kafka; and noticing loss. */
#include "tests/unit/log/fixture.h"

#include <sys/stat.h>

LOG_SUITE(recovery);

static void assert_loss(const char *words)
{
    cr_assert_not_null(log_dir_loss(dir));
    cr_assert_not_null(strstr(log_dir_loss(dir), words), "%s", log_dir_loss(dir));
}

/* Segments at 0, 10 and 20; epochs 1, 3 and 5 from 0, 8 and 22. */
static void given_three_segments(void)
{
    use_small_segments();
    append(8, 1);
    append(14, 3);
    append(5, 5);
}

static void assert_all_is_well(void)
{
    cr_assert_null(log_dir_loss(dir), "%s", log_dir_loss(dir));
    cr_assert_eq(log_end_offset(orders), 27);
    assert_each_offset_reads();
    cr_assert(log_epoch_end(orders, 2).epoch == 1 && log_epoch_end(orders, 2).end_offset == 8);
    cr_assert_eq(log_epoch_end(orders, 3).end_offset, 22);
    cr_assert_eq(log_epoch_end(orders, 5).end_offset, 27);
}

Test(recovery, kill_under_the_same_boot_loses_nothing)
{
    given_three_segments();
    checkpoint(CHECKPOINT_HIGH_WATERMARK, 25);
    crash();
    start();
    assert_all_is_well();
    cr_assert_eq(loaded_high_watermark, 25);
    cr_assert_eq(log_flushed_offset(orders), 0, "it may be in the page cache only");
    forget_syncs();
    stop_cleanly();
    cr_assert(was_synced(FIRST_LOG) && was_synced(segment_name(20, ".log").text));
}

Test(recovery, new_boot_is_a_loss_only_without_a_clean_stop)
{
    given_three_segments();
    stop_cleanly();
    reboot();
    start();
    assert_all_is_well();
    crash();
    reboot();
    start();
    assert_loss("not stopped cleanly");
}

Test(recovery, torn_tail_is_cut_and_the_loss_is_kept_until_forgotten)
{
    append(5, 0);
    crash();
    resize(FIRST_LOG, 5 * PLAIN_BYTES - 1);
    start();
    cr_assert(log_end_offset(orders) == 4 && size_of(FIRST_LOG) == 4 * PLAIN_BYTES);
    stop_cleanly();
    start();
    assert_loss("cut at offset 4");
    ASSERT_OK(log_dir_forget_loss(dir, &err));
    crash();
    start();
    cr_assert_null(log_dir_loss(dir));
}

Test(recovery, nothing_is_cut_until_the_loss_is_on_disk)
{
    append(5, 0);
    crash();
    resize(FIRST_LOG, 5 * PLAIN_BYTES - 1);
    cr_assert_eq(mkdir(path_of("rookery-loss.tmp").text, 0777), 0);
    cr_assert_not(try_start());
    cr_assert_eq(size_of(FIRST_LOG), 5 * PLAIN_BYTES - 1);
}

Test(recovery, tail_of_zeros_is_not_taken_for_an_old_format)
{
    append(5, 0);
    crash();
    resize(FIRST_LOG, 8192);
    start();
    cr_assert_eq(size_of(FIRST_LOG), 5 * PLAIN_BYTES);
}

Test(recovery, bad_crc_takes_the_later_segments_and_epochs_with_it)
{
    given_three_segments();
    crash();
    overwrite(segment_name(10, ".log").text, 2 * PLAIN_BYTES + 100, "?", 1);
    start();
    cr_assert_eq(log_end_offset(orders), 12);
    cr_assert_lt(size_of(segment_name(20, ".log").text), 0);
    cr_assert_eq(log_epoch_end(orders, 5).epoch, -1);
    assert_loss("CRC");
}

Test(recovery, power_cut_leaves_no_hole_between_segments)
{
    given_three_segments();
    crash();
    reboot();
    resize(FIRST_LOG, 6 * PLAIN_BYTES);
    start();
    cr_assert_eq(log_end_offset(orders), 6);
}

Test(recovery, flushed_segments_after_damage_are_set_aside_and_not_erased)
{
    given_three_segments();
    stop_cleanly();
    resize(FIRST_LOG, 10 * PLAIN_BYTES - 3);
    start();
    cr_assert_eq(log_end_offset(orders), 9);
    cr_assert_eq(size_of(segment_name(10, ".log.orphaned").text), 10 * PLAIN_BYTES);
    assert_loss("cut at offset 9");
}

Test(recovery, starts_at_the_recovery_point)
{
    given_three_segments();
    flush(LOG_FLUSH_ROLLED);
    checkpoint(CHECKPOINT_RECOVERY_POINT, log_flushed_offset(orders));
    crash();
    overwrite(FIRST_LOG, 100, "?", 1);
    start();
    cr_assert(log_end_offset(orders) == 27 && log_flushed_offset(orders) == 20);
}

Test(recovery, recovery_point_from_before_a_truncation_is_not_believed)
{
    given_three_segments();
    flush(LOG_FLUSH_ALL);
    checkpoint(CHECKPOINT_RECOVERY_POINT, 27);
    ASSERT_OK(log_truncate(orders, 5, &err));
    append(25, 6);
    crash();
    overwrite(segment_name(10, ".log").text, 100, "?", 1);
    start();
    cr_assert_eq(log_end_offset(orders), 10);
    cr_assert_eq(log_epoch_at(orders, 9), 6);
}

Test(recovery, truncation_fails_if_the_last_batch_to_stay_claims_offsets_past_the_cut)
{
    given_three_segments();
    stop_cleanly();
    overwrite(FIRST_LOG, 3 * PLAIN_BYTES + 7, "\x08", 1);
    start();
    cr_assert_not(log_truncate(orders, 4, &err), "it ends at %ld", log_end_offset(orders));
    cr_assert_eq(err.code, ERR_KAFKA_STORAGE_ERROR);
}

Test(recovery, log_that_is_short_or_missing_is_a_loss)
{
    append(5, 0);
    checkpoint(CHECKPOINT_HIGH_WATERMARK, 5);
    crash();
    resize(FIRST_LOG, 3 * PLAIN_BYTES);
    start();
    assert_loss("high watermark");
    cr_assert_eq(loaded_high_watermark, 3);

    ASSERT_OK(log_dir_forget_loss(dir, &err));
    stop_cleanly();
    remove_file("orders-0");
    start();
    assert_loss("orders-0 is missing");
}

Test(recovery, damaged_index_is_rebuilt_even_after_a_clean_stop)
{
    const char *names[] = {FIRST_INDEX, FIRST_TIME_INDEX, "orders-0/00000000000000000020.index",
                           "orders-0/00000000000000000020.timeindex"};

    given_three_segments();
    for (size_t i = 0; i < ARRAY_LEN(names) * 5; i++) {
        const char *name = names[i / 5];

        stop_cleanly();
        struct buffer sound = content_of(name);
        if (i % 5 == 0)
            remove_file(name);
        else if (i % 5 == 1)
            overwrite(name, sound.len - 8, "\x7f\x01\x02\x03\x00\x00\x00\x05", 8);
        else /* Emptied, ragged, or padded as Kafka's are while in use. */
            resize(name, (int64_t[]){0, sound.len - 1, 2400}[i % 5 - 2]);
        start();
        assert_content(name, buffer_slice(&sound));
        assert_all_is_well();
        buffer_free(&sound);
    }
}

Test(recovery, index_entry_of_a_kafka_follower_may_name_a_later_batch)
{
    const uint8_t entry[] = {0, 0, 0, 9, 0, 0, 0x01, 0x54};

    append(10, 0);
    stop_cleanly();
    overwrite(FIRST_INDEX, 0, entry, sizeof entry);
    start();
    assert_each_offset_reads();
    stop_cleanly();
    assert_content(FIRST_INDEX, (struct slice){entry, sizeof entry});
}

Test(recovery, lost_or_garbled_checkpoints_are_repaired)
{
    const char *texts[] = {NULL, "", "junk", "0\n3\n1 0\n", "0\n1\n1 0\n", "0\n2\n5 0\n1 8\n"};

    given_three_segments();
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        stop_cleanly();
        assert_content(EPOCHS, slice_of("0\n3\n1 0\n3 8\n5 22\n"));
        remove_file(EPOCHS);
        if (texts[i] != NULL) {
            put_file(EPOCHS, texts[i]);
            put_file("replication-offset-checkpoint", texts[i]);
            put_file("recovery-point-offset-checkpoint", texts[i]);
        }
        start();
        assert_all_is_well();
    }
}

Test(recovery, kafkas_leftovers_go_and_strangers_stay)
{
    const char *doomed = "old-0.0123456789abcdef0123456789abcdef-delete";

    given_three_segments();
    stop_cleanly();
    cr_assert(mkdir(path_of(doomed).text, 0777) == 0 &&
              mkdir(path_of("lost+found").text, 0777) == 0);
    cr_assert_eq(mkdir(path_of("notes-delete").text, 0777), 0);
    put_file(path_join(doomed, "00000000000000000000.log").text, "x");
    put_file(FIRST_LOG ".deleted", "x");
    put_file(segment_name(5, ".index").text, "");
    start();
    assert_all_is_well();
    cr_assert(size_of(doomed) < 0 && size_of(FIRST_LOG ".deleted") < 0);
    cr_assert_lt(size_of(segment_name(5, ".index").text), 0);
    cr_assert(size_of("lost+found") >= 0 && size_of("notes-delete") >= 0);
}

static void assert_refused_untouched(const char *words)
{
    cr_assert_not(try_start());
    cr_assert_not_null(strstr(err.message, words), "%s", err.message);
    cr_assert(size_of(".kafka_cleanshutdown") > 0 && size_of(FIRST_LOG ".deleted") > 0);
}

Test(recovery, what_cannot_be_opened_safely_is_refused_and_left_as_it_is)
{
    stop_cleanly();
    put_file(FIRST_LOG ".deleted", "x");
    put_file(FIRST_LOG ".swap", "x");
    assert_refused_untouched("compaction");
    remove_file(FIRST_LOG ".swap");

    /* As a cleaner before Kafka 2.0 could leave it. */
    struct buffer overflowed = {0};
    build((struct shape){.offset = 0}, &overflowed);
    build((struct shape){.offset = 1LL << 32}, &overflowed);
    overwrite(FIRST_LOG, 0, overflowed.data, overflowed.len);
    put_file(segment_name((1LL << 32) + 1, ".log").text, "");
    assert_refused_untouched("splits it");
    cr_assert_eq(size_of(FIRST_LOG), overflowed.len);
    buffer_free(&overflowed);
}

Test(recovery, kafkas_start_offset_holds_until_its_records_are_gone)
{
    given_three_segments();
    stop_cleanly();
    put_file("log-start-offset-checkpoint", "0\n1\norders 0 13\n");
    start();
    cr_assert(log_start_offset(orders) == 13 && loaded_high_watermark == 13);
    cr_assert_eq(search(0).offset, 13);

    ASSERT_OK(log_truncate(orders, 4, &err));
    append(20, 7);
    crash();
    start();
    cr_assert(log_start_offset(orders) == 4 && log_end_offset(orders) == 24);
}

/* kafka_test.c - A directory that Kafka has run on, and what Kafka needs of one that we leave. */
#include "tests/unit/log/transacting.h"

#include "common/base/endian.h"

#include <stdio.h>
#include <sys/stat.h>

#define TAG ".0123456789abcdef0123456789abcdef"
#define CLEAN_MARK ".kafka_cleanshutdown"
#define HIGH_WATERMARKS "replication-offset-checkpoint"
#define RECOVERY_POINTS "recovery-point-offset-checkpoint"

LOG_SUITE(kafka);

static void kafka_stops_cleanly(void)
{
    put_file(CLEAN_MARK, "{\"version\":0,\"brokerEpoch\":-1}");
}

static void make_folder(const char *name)
{
    cr_assert_eq(mkdir(path_of(name).text, 0777), 0);
}

static void move(const char *from, const char *to)
{
    cr_assert_eq(rename(path_of(from).text, path_of(to).text), 0, "%s", from);
}

static void assert_no_loss(void)
{
    cr_assert_null(log_dir_loss(dir), "%s", log_dir_loss(dir));
}

/* It may have stopped again before it had fetched anything. */
Test(kafka, its_clean_stop_does_not_cancel_a_loss_that_we_have_not_reported)
{
    stop_cleanly();
    put_file("rookery-loss", "still untold\n");
    kafka_stops_cleanly();
    start();
    cr_assert_str_eq(log_dir_loss(dir), "still untold");
}

static const struct uuid sibling = {{1, 2, 3}};

static void meet_sibling(void)
{
    ASSERT_OK(log_dir_meet_siblings(dir, (struct siblings){&sibling, 1, true}, &err));
    cr_assert(siblings_include(log_dir_path(dir), sibling));
}

Test(kafka, it_may_have_run_without_our_other_directories)
{
    const char *marks[] = {"{\"version\":0,\"brokerEpoch\":-1}", "", NULL};

    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        meet_sibling();
        stop_cleanly();
        if (marks[i] != NULL) {
            put_file(CLEAN_MARK, marks[i]);
        } else {
            remove_file(CLEAN_MARK);
            resize(FIRST_INDEX, 1 << 20);
        }
        start();
        cr_assert_not(siblings_include(log_dir_path(dir), sibling), "%zu", i);
    }
}

Test(kafka, our_stop_before_any_registration_is_not_taken_for_its)
{
    meet_sibling();
    ASSERT_OK(log_dir_mark_clean(dir, -1, &err));
    crash();
    start();
    cr_assert(siblings_include(log_dir_path(dir), sibling));
}

Test(kafka, our_boot_id_does_not_vouch_for_a_run_after_our_clean_stop)
{
    stop_cleanly();
    remove_file(CLEAN_MARK);
    start();
    cr_assert_not_null(log_dir_loss(dir));
}

Test(kafka, its_crash_after_ours_shows_in_the_preallocated_files_which_are_trimmed)
{
    append(50, 0);
    crash();
    resize(FIRST_INDEX, 10 << 20);
    resize(FIRST_TIME_INDEX, (10 << 20) / 12 * 12);
    start();
    cr_assert_not_null(strstr(log_dir_loss(dir), "not stopped cleanly"));
    cr_assert(size_of(FIRST_INDEX) == 8 && size_of(FIRST_TIME_INDEX) == 24);

    crash();
    resize(FIRST_LOG, 1 << 20);
    start();
    cr_assert_eq(size_of(FIRST_LOG), 50 * PLAIN_BYTES);
    assert_each_offset_reads();
}

Test(kafka, a_high_watermark_that_outlived_its_partition_is_no_loss_now_or_later)
{
    stop_cleanly();
    put_file(HIGH_WATERMARKS, "0\n2\ngone 0 7\norders 0 0\n");
    put_file(RECOVERY_POINTS, "0\n1\norders 0 0\n");
    kafka_stops_cleanly();
    start();
    assert_no_loss();
    crash();
    start();
    assert_no_loss();
}

Test(kafka, a_log_that_went_after_its_clean_stop_is_a_loss)
{
    stop_cleanly();
    put_file(RECOVERY_POINTS, "0\n2\ngone 0 7\norders 0 0\n");
    kafka_stops_cleanly();
    start();
    cr_assert_not_null(strstr(log_dir_loss(dir), "gone-0 is missing"));
}

Test(kafka, a_move_between_disks_is_given_up_and_other_folders_stay)
{
    const char *others[] = {"old-1" TAG "-stray", "__cluster_metadata-0", "remote-log-index-cache"};

    stop_cleanly();
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        make_folder(others[i]);
    make_folder("moving-3" TAG "-future");
    put_file("moving-3" TAG "-future/00000000000000000000.log", "x");
    put_file(HIGH_WATERMARKS, "0\n2\nmoving 3 7\norders 0 0\n");
    put_file(RECOVERY_POINTS, "0\n2\nmoving 3 7\norders 0 0\n");
    kafka_stops_cleanly();
    for (int starts = 0; starts < 2; starts++) {
        start();
        assert_no_loss();
        crash();
    }
    cr_assert_eq(size_of("moving-3" TAG "-stray/copy/00000000000000000000.log"), 1);
    cr_assert_eq(size_of("moving-3" TAG "-stray/00000000000000000000.log"), 0, "Kafka loads this");
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        cr_assert(size_of(others[i]) >= 0 &&
                  size_of(path_join(others[i], "00000000000000000000.log").text) < 0);
}

Test(kafka, a_snapshot_that_it_wrote_anew_counts_without_our_side_file)
{
    write_in(1, "a=1");
    stop_cleanly();

    /* It also knows a producer that the log no longer shows. */
    struct path name = segment_name(1, ".snapshot");
    struct buffer snapshot = content_of(name.text);
    store_be64(snapshot.data + 10, 5);
    store_be32(snapshot.data + 2, crc32c(0, snapshot.data + 6, snapshot.len - 6));
    overwrite(name.text, 0, snapshot.data, snapshot.len);
    buffer_free(&snapshot);
    start();
    cr_assert(log_knows_producer(orders, 5) && !log_knows_producer(orders, 1));
}

Test(kafka, a_side_file_that_does_not_end_with_its_seed_still_counts)
{
    for (int sequence = 0; sequence < 2; sequence++)
        offer_pairs("a=1", COMPRESSION_NONE, &(struct batch_producer){7, 0, sequence});
    stop_cleanly();

    struct path name = segment_name(2, ".recent");
    resize(name.text, size_of(name.text) - 4);
    start();
    cr_assert_gt(size_of(name.text), 0);
    cr_assert_eq(offer_pairs("a=1", COMPRESSION_NONE, &(struct batch_producer){7, 0, 0}), ERR_NONE);
    cr_assert_eq(log_end_offset(orders), 2);
}

static void write_segment(int64_t base_offset, const char *suffix, int64_t offset, const char *pair)
{
    struct buffer bytes = build_pairs(pair, COMPRESSION_NONE, NULL);

    batch_stamp(bytes.data, offset, 0);
    overwrite(segment_name(base_offset, suffix).text, 0, bytes.data, bytes.len);
    buffer_free(&bytes);
}

/* Its LocalLog.replaceSegments, which merges 0 and 1, renames a segment's .log first. */
Test(kafka, a_crash_at_each_rename_of_its_compaction_loses_nothing)
{
    static const char *const kinds[] = {".log", ".index", ".timeindex"};
    static const struct {
        int64_t offset;
        const char *from, *to;
    } phases[] = {
        {0, ".cleaned", ".swap"}, {0, "", ".deleted"}, {1, "", ".deleted"}, {0, ".swap", ""}};

    for (size_t steps = 0; steps <= ARRAY_LEN(phases) * 3; steps++) {
        ASSERT_OK(log_restart_at(orders, 0, &err));
        for (int i = 0; i < 2; i++) {
            put(i == 0 ? "a=1" : "a=2");
            ASSERT_OK(log_roll(orders, &err));
        }
        put("b=1");
        stop_cleanly();
        remove_file(CLEAN_MARK);
        write_segment(0, ".log.cleaned", 1, "a=2");
        put_file(FIRST_INDEX ".cleaned", "");
        put_file(FIRST_TIME_INDEX ".cleaned", "");
        for (size_t i = 0; i < steps; i++) {
            struct path name = segment_name(phases[i / 3].offset, kinds[i % 3]);
            move(path_suffixed(name.text, phases[i / 3].from).text,
                 path_suffixed(name.text, phases[i / 3].to).text);
        }
        start();
        cr_assert_str_eq(pairs_in_log(), steps < 3 ? "0:a=1 1:a=2 2:b=1" : "1:a=2 2:b=1", "%zu: %s",
                         steps, pairs_in_log());
    }
}

Test(kafka, its_split_of_an_overflowed_segment_is_finished)
{
    const int64_t far = 1LL << 32;
    struct buffer both = {0};

    stop_cleanly();
    remove_file(CLEAN_MARK);
    build((struct shape){.offset = 0}, &both);
    build((struct shape){.offset = far}, &both);
    overwrite(FIRST_LOG, 0, both.data, both.len);
    buffer_free(&both);
    write_segment(0, ".log.swap", 0, "a=1");
    write_segment(far, ".log.swap", far, "b=1");
    write_segment(far + 1, ".log", far + 1, "c=1");
    struct snapshot at_roll = snapshot_take(&(struct producers){0}, far + 1);
    ASSERT_OK(snapshot_write(&at_roll, path_of("orders-0").text, DISK_CACHED, &err));
    snapshot_free(&at_roll);
    start();
    cr_assert_str_eq(pairs_in_log(), "0:a=1 4294967296:b=1 4294967297:c=1");
}

Test(kafka, our_compaction_never_leaves_it_an_index_to_delete_beside_a_swap)
{
    bool finished = false;

    use_compaction();
    for (int step = 0; !finished; step++) {
        ASSERT_OK(log_restart_at(orders, 0, &err));
        put("a=1 a=2");
        ASSERT_OK(log_roll(orders, &err));
        flush(LOG_FLUSH_ROLLED);
        calls_until_crash = step;
        finished = try_compact() == COMPACTION_DONE;
        calls_until_crash = -1;
        crash();
        cr_assert(size_of(FIRST_LOG ".swap") < 0 || size_of(FIRST_INDEX ".swap") >= 0, "%d", step);
        start();
    }
}

Test(kafka, a_kill_never_leaves_it_an_empty_topic_id)
{
    struct log_identity identity = {"new", 0, {{1}}};
    struct log *made = NULL;

    for (; made == NULL; identity.partition++) {
        char *name = xasprintf("new-%d/partition.metadata", identity.partition);

        calls_until_crash = identity.partition;
        made = log_dir_create_log(dir, &identity, &config, &err);
        calls_until_crash = -1;
        cr_assert_neq(size_of(name), 0);
        free(name);
    }
    log_abandon(made);
}

Test(kafka, its_recovery_starts_early_enough_to_find_an_abort_that_is_in_no_index_yet)
{
    write_in(1, "a=1");
    abort_transaction(1);
    flush(LOG_FLUSH_ALL);
    ASSERT_OK(log_roll(orders, &err));
    cr_assert(log_flushed_offset(orders) == 2 && size_of(segment_name(0, ".txnindex").text) < 0);
    cr_assert_lt(log_recovery_point(orders), 2);

    flush(LOG_FLUSH_ROLLED);
    cr_assert_eq(log_recovery_point(orders), 2);
}

/* append_test.c - Appending, rolling and flushing. */
#include "tests/unit/log/fixture.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

LOG_SUITE(append);

static rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;

    cr_assert_eq(getrlimit(resource, &limit), 0);
    rlim_t old = limit.rlim_cur;
    limit.rlim_cur = value;
    cr_assert_eq(setrlimit(resource, &limit), 0);
    return old;
}

Test(append, costs_one_write_and_no_sync)
{
    struct buffer batches = {0};
    struct io_counts before = io_now();

    append(100, 0);
    cr_assert_eq(io_since(before).writes, 100);
    for (int i = 0; i < 100; i++)
        build((struct shape){.offset = 100 + i, .value_bytes = 1000}, &batches);
    ASSERT_OK(log_append_as_follower(orders, buffer_slice(&batches), wall_ms, &err));
    cr_assert_eq(io_since(before).writes, 101);

    use_small_segments();
    append(30, 0);
    cr_assert_eq(io_since(before).syncs + io_since(before).reads, 0);
    buffer_free(&batches);
}

Test(append, indexes_are_in_kafkas_layout)
{
    const uint8_t offsets[] = {0, 0, 0, 2, 0, 0, 0x01, 0x54};
    const uint8_t times[] = {0, 0, 0, 0, 0, 0, 0x03, 0xfc, 0, 0, 0, 2,
                             0, 0, 0, 0, 0, 0, 0x04, 0x06, 0, 0, 0, 3};

    use_small_segments();
    append(4, 0);
    stop_cleanly();
    cr_assert_eq(size_of(FIRST_LOG), 4 * PLAIN_BYTES);
    assert_content(FIRST_INDEX, (struct slice){offsets, sizeof offsets});
    assert_content(FIRST_TIME_INDEX, (struct slice){times, sizeof times});
}

Test(append, follower_given_everything_at_once_ends_with_the_leaders_files)
{
    const char *suffixes[] = {".log", ".index", ".timeindex"};
    struct buffer all = {0};

    use_small_segments();
    config.segment_index_bytes = 48;
    log_configure(orders, &config);
    append(20, 1);
    for (int64_t offset = 0; offset < 20; offset++)
        read_bytes((struct log_range){offset, offset + 1, SIZE_MAX, true}, &all);
    struct log *copy = create_log("copy", 0);
    ASSERT_OK(log_append_as_follower(copy, buffer_slice(&all), wall_ms, &err));
    ASSERT_OK(log_close(copy, &err));
    stop_cleanly();

    for (int64_t base = 0; base < 20; base += 7) { /* Where the time index fills. */
        for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
            struct buffer leaders = content_of(segment_name(base, suffixes[i]).text);
            assert_content(path_at_offset("copy-0", base, suffixes[i]).text,
                           buffer_slice(&leaders));
            buffer_free(&leaders);
        }
    }
    buffer_free(&all);
}

Test(append, rolls_on_age_by_the_records_clock_or_else_by_ours)
{
    config.segment_ms = 100;
    log_configure(orders, &config);
    append(12, 0);
    cr_assert_eq(size_of(FIRST_LOG), 11 * PLAIN_BYTES);

    ASSERT_OK(log_restart_at(orders, 50, &err));
    offer((struct shape){.timestamp = -1}, NULL);
    wall_ms += 100;
    offer((struct shape){.timestamp = -1}, NULL);
    wall_ms += 1;
    offer((struct shape){.timestamp = -1}, NULL);
    cr_assert_lt(size_of(segment_name(51, ".log").text), 0);
    cr_assert_gt(size_of(segment_name(52, ".log").text), 0);
}

Test(append, rolls_before_a_relative_offset_overflows)
{
    int64_t far = (int64_t)INT32_MAX + 1;

    follow((struct shape){.offset = far});
    follow((struct shape){.offset = 2 * far - 1});
    follow((struct shape){.offset = 2 * far});
    stop_cleanly();
    start();
    cr_assert_gt(size_of(segment_name(2 * far, ".log").text), 0);
    cr_assert_eq(first_offset_read(0), far);
    cr_assert_eq(first_offset_read(far + 1), 2 * far - 1);
}

Test(append, batch_over_a_segment_is_refused_by_a_leader_but_kept_by_a_follower)
{
    use_small_segments();
    cr_assert_eq(offer((struct shape){.value_bytes = 2000}, NULL), ERR_RECORD_LIST_TOO_LARGE);
    follow((struct shape){.value_bytes = 2000});
    cr_assert_eq(log_end_offset(orders), 1);
}

Test(append, follower_stores_nothing_if_offsets_or_epochs_go_back)
{
    const struct shape wrong[] = {{.offset = 3, .epoch = 2}, {.offset = 4, .epoch = 1}};

    append(3, 2);
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
        struct buffer batches = {0};
        build((struct shape){.offset = 3, .epoch = 2}, &batches);
        build(wrong[i], &batches);
        cr_assert_not(log_append_as_follower(orders, buffer_slice(&batches), wall_ms, &err));
        cr_assert_eq(err.code, ERR_OFFSET_OUT_OF_RANGE);
        cr_assert_eq(size_of(FIRST_LOG), 3 * PLAIN_BYTES);
        buffer_free(&batches);
    }
}

Test(append, short_write_leaves_the_log_as_it_was)
{
    struct shape shape = {.value_bytes = 1200, .producer = &(struct batch_producer){.id = 1}};
    struct log_appended appended;

    signal(SIGXFSZ, SIG_IGN);
    use_small_segments();
    append(2, 0);
    rlim_t old = set_limit(RLIMIT_FSIZE, 1000);
    enum error_code in_place = offer(shape, NULL);
    shape.value_bytes = 1500;
    enum error_code at_roll = offer(shape, NULL);
    set_limit(RLIMIT_FSIZE, old);

    cr_assert(in_place == ERR_KAFKA_STORAGE_ERROR && at_roll == ERR_KAFKA_STORAGE_ERROR);
    cr_assert_eq(size_of(FIRST_LOG), 2 * PLAIN_BYTES);
    cr_assert_lt(size_of(segment_name(2, ".log").text), 0);
    cr_assert_eq(offer(shape, &appended), ERR_NONE);
    cr_assert(appended.base_offset == 2 && !appended.duplicate);
}

Test(append, lack_of_descriptors_is_no_disk_failure)
{
    struct log_identity identity = {.topic = "other", .topic_id = {{1}}};

    use_small_segments();
    append(10, 0);
    rlim_t old = set_limit(RLIMIT_NOFILE, 0);
    enum error_code code = offer((struct shape){0}, NULL);
    struct log *other = log_dir_create_log(dir, &identity, &config, &err);
    set_limit(RLIMIT_NOFILE, old);

    cr_assert_eq(code, ERR_REPLICA_NOT_AVAILABLE);
    cr_assert(other == NULL && err.code == ERR_REPLICA_NOT_AVAILABLE);
    cr_assert_lt(size_of("other-0"), 0);
    append(5, 0);
    assert_each_offset_reads();
}

Test(append, flush_of_rolled_segments_writes_the_snapshot_and_the_epochs)
{
    use_small_segments();
    append(7, 1);
    append(7, 4);
    cr_assert(log_has_unflushed_segments(orders) && log_has_unwritten_epochs(orders));
    cr_assert_lt(size_of(segment_name(10, ".snapshot").text), 0);

    forget_syncs();
    flush(LOG_FLUSH_ROLLED);
    cr_assert_eq(log_flushed_offset(orders), 10);
    cr_assert_not(log_has_unflushed_segments(orders) || log_has_unwritten_epochs(orders));
    assert_content(EPOCHS, slice_of("0\n2\n1 0\n4 7\n"));
    cr_assert(was_synced(FIRST_LOG) && was_synced(FIRST_INDEX) && was_synced(FIRST_TIME_INDEX));
    cr_assert(was_synced(segment_name(10, ".snapshot").text) && was_synced(EPOCHS));
    cr_assert(was_synced("orders-0/partition.metadata") && was_synced("orders-0") &&
              was_synced("."));
}

Test(append, steady_flush_costs_one_sync)
{
    append(1, 0);
    flush(LOG_FLUSH_ALL);
    append(100, 0);
    struct io_counts before = io_now();
    flush(LOG_FLUSH_ALL);
    cr_assert_eq(io_since(before).syncs, 1);
    cr_assert_eq(log_flushed_offset(orders), 101);
}

Test(append, what_arrives_during_a_flush_is_not_taken_for_flushed)
{
    use_small_segments();
    append(15, 0);
    struct log_flush *job = log_flush_begin(orders, LOG_FLUSH_ALL);
    append(60, 1);
    ASSERT_OK(log_flush_run(job, &err));
    log_flush_end(orders, job);

    cr_assert_eq(log_flushed_offset(orders), 15);
    cr_assert(log_has_unflushed_segments(orders) && log_has_unwritten_epochs(orders));
    flush(LOG_FLUSH_ROLLED);
    cr_assert_gt(size_of(segment_name(20, ".snapshot").text), 0);
}

Test(append, failed_flush_advances_nothing)
{
    append(3, 0);
    struct log_flush *job = log_flush_begin(orders, LOG_FLUSH_ALL);
    sync_errno = EIO;
    cr_assert_not(log_flush_run(job, &err));
    log_flush_end(orders, job);
    cr_assert_eq(err.code, ERR_KAFKA_STORAGE_ERROR);
    cr_assert(log_flushed_offset(orders) == 0 && log_has_unwritten_epochs(orders));
}

Test(append, flush_syncs_a_file_whose_descriptor_was_evicted)
{
    size_t idle = open_descriptors();

    log_files_set_limit(0);
    append(3, 0);
    cr_assert_eq(open_descriptors(), idle);
    forget_syncs();
    flush(LOG_FLUSH_ALL);
    cr_assert(was_synced(FIRST_LOG));
}

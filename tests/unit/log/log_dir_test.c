/* log_dir_test.c - A directory's lock, identity and checkpoints, and what idle logs cost. */
#include "tests/unit/log/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

LOG_SUITE(log_dir);

Test(log_dir, lock_keeps_out_both_rookery_and_a_jvm)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    int fd = open(path_of(".lock").text, O_RDWR);

    cr_assert_null(log_dir_open(log_dir_path(dir), &err));
    cr_assert_not_null(strstr(err.message, "locked"));
    cr_assert_eq(fcntl(fd, F_SETLK, &lock), -1);
    crash();
    cr_assert_eq(fcntl(fd, F_SETLK, &lock), 0);
    close(fd);
}

Test(log_dir, keeps_its_identity_and_refuses_another)
{
    crash();
    put_file("meta.properties", "#\n#Mon Jan 01\nbroker.id=1\nversion=0\ncluster.id=cluster\n");
    start();
    struct uuid id = log_dir_meta(dir)->directory_id;
    crash();
    start();
    cr_assert(!uuid_is_zero(id) && uuid_equal(id, log_dir_meta(dir)->directory_id));
    cr_assert_not(log_dir_stamp(dir, 2, "cluster", &err));
    cr_assert_not(log_dir_stamp(dir, 1, "other", &err));
    cr_assert_eq(err.code, ERR_INCONSISTENT_CLUSTER_ID);

    crash();
    put_file("meta.properties", "version=1\nnode.id=1\n");
    cr_assert_not(try_start());
    cr_assert_not_null(strstr(err.message, "KRaft"));
}

Test(log_dir, small_files_are_in_kafkas_words)
{
    checkpoint(CHECKPOINT_HIGH_WATERMARK, 0);
    checkpoint(CHECKPOINT_RECOVERY_POINT, 420);
    stop_cleanly();
    assert_content("replication-offset-checkpoint", slice_of("0\n1\norders 0 0\n"));
    assert_content("recovery-point-offset-checkpoint", slice_of("0\n1\norders 0 420\n"));
    assert_content(".kafka_cleanshutdown", slice_of("{\"version\":0,\"brokerEpoch\":7}"));
    assert_content("orders-0/partition.metadata",
                   slice_of("version: 0\ntopic_id: AQIDAAAAAAAAAAAAAAAAAA"));
    start();
    cr_assert_lt(size_of(".kafka_cleanshutdown"), 0);
}

Test(log_dir, log_with_a_torn_topic_id_can_be_given_one)
{
    struct uuid id = uuid_random();

    crash();
    put_file("orders-0/partition.metadata", "");
    start();
    cr_assert(uuid_is_zero(log_identity(orders)->topic_id));
    ASSERT_OK(log_dir_assign_topic_id(dir, orders, id, &err));
    crash();
    start();
    cr_assert(uuid_equal(log_identity(orders)->topic_id, id));
}

Test(log_dir, log_with_the_longest_name_can_be_deleted)
{
    char topic[250] = {0};

    memset(topic, 't', 249);
    ASSERT_OK(log_dir_delete_log(dir, create_log(topic, 12345), &err));
    log_abandon(create_log(topic, 12345));
}

Test(log_dir, new_logs_cost_no_sync_and_no_descriptor)
{
    struct io_counts before = io_now();
    size_t idle = open_descriptors();
    struct log *logs[100];

    for (int i = 0; i < 100; i++)
        logs[i] = create_log("idle", i);
    cr_assert_eq(io_since(before).syncs, 0);
    cr_assert_eq(open_descriptors(), idle);
    for (int i = 0; i < 100; i++)
        log_abandon(logs[i]);
}

Test(log_dir, clean_start_reads_little_and_an_untouched_log_closes_for_free)
{
    size_t idle = open_descriptors();

    append(5000, 1);
    stop_cleanly();
    struct io_counts before = io_now();
    start();
    cr_assert_leq(io_since(before).reads, 5);
    cr_assert_eq(open_descriptors(), idle);

    log_begin_epoch(orders, 2);
    before = io_now();
    ASSERT_OK(log_close(orders, &err));
    orders = NULL;
    cr_assert_eq(io_since(before).reads + io_since(before).writes + io_since(before).syncs, 0);
}

Test(log_dir, many_logs_close_together_as_each_would_alone)
{
    struct log *logs[40] = {orders};

    use_small_segments();
    append(15, 2);
    for (int i = 1; i < 40; i++)
        logs[i] = create_log("idle", i);
    struct io_counts before = io_now();
    orders = NULL;
    ASSERT_OK(log_dir_close_logs(dir, logs, 40, &err));
    cr_assert_eq(io_since(before).syncs, 2);
    assert_content(EPOCHS, slice_of("0\n1\n2 0\n"));
    cr_assert_gt(size_of(segment_name(10, ".snapshot").text), 0);
    cr_assert_gt(size_of(segment_name(15, ".snapshot").text), 0);

    ASSERT_OK(log_dir_mark_clean(dir, 7, &err));
    crash();
    before = io_now();
    start();
    cr_assert_eq(io_since(before).writes, 1, "only the boot id");
    assert_each_offset_reads();
}

Test(log_dir, a_sync_of_records_that_finds_no_room_is_a_failure_and_not_a_full_disk)
{
    append(3, 0);
    struct log_flush *job = log_flush_begin(orders, LOG_FLUSH_ALL);

    sync_errno = ENOSPC;
    cr_assert_not(log_flush_run(job, &err));
    sync_errno = 0;
    log_flush_end(orders, job);
    cr_assert_eq(err.code, ERR_KAFKA_STORAGE_ERROR);
}

Test(log_dir, a_directory_that_failed_counts_as_lossy_under_the_same_kernel)
{
    append(3, 0);
    crash();
    start();
    ASSERT_OK(log_dir_forget_loss(dir, &err));
    ASSERT_OK(log_dir_mark_failed(dir, &err));
    crash();
    start();
    cr_assert_not_null(log_dir_loss(dir));
}

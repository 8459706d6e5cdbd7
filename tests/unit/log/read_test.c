/* read_test.c - Reading, searching by time, and what spans see of a truncation. */
#include "tests/unit/log/fixture.h"

#include "common/base/endian.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

LOG_SUITE(read);

static void assert_read(struct log_range range, size_t len, bool more)
{
    struct file_span span;

    cr_assert_eq(read_span(range, &span), more);
    cr_assert_eq(span.len, len);
    file_span_release(&span);
}

static void evict(const char *name)
{
    int fd = open(path_of(name).text, O_RDONLY);

    cr_assert_eq(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
    close(fd);
}

Test(read, near_the_tail_asks_nothing_of_the_kernel)
{
    struct file_span span;

    append(2000, 0);
    struct io_counts before = io_now();
    cr_assert_not(read_span((struct log_range){1996, 1999, SIZE_MAX, true}, &span));
    cr_assert_eq(io_since(before).reads, 0);
    cr_assert(span.position == 1996 * PLAIN_BYTES && span.len == 3 * PLAIN_BYTES);
    file_span_release(&span);
}

Test(read, gives_no_byte_of_a_batch_that_reaches_past_the_limit)
{
    append(2, 0);
    offer((struct shape){.records = 5}, NULL);
    for (int run = 0; run < 2; run++) {
        assert_read((struct log_range){0, 6, SIZE_MAX, true}, 2 * PLAIN_BYTES, false);
        assert_read((struct log_range){3, 6, SIZE_MAX, true}, 0, false);
        assert_read((struct log_range){0, 7, SIZE_MAX, true}, size_of(FIRST_LOG), false);
        stop_cleanly();
        start();
    }
}

Test(read, keeps_to_max_bytes_and_to_one_segment)
{
    struct file_span span;
    bool more;

    use_small_segments();
    append(15, 0);
    assert_read((struct log_range){0, 15, 200, false}, 200, true);
    assert_read((struct log_range){0, 15, 10, false}, 0, true);
    assert_read((struct log_range){0, 15, 10, true}, PLAIN_BYTES, true);
    assert_read((struct log_range){8, 15, SIZE_MAX, true}, 2 * PLAIN_BYTES, true);
    assert_read((struct log_range){8, 10, SIZE_MAX, true}, 2 * PLAIN_BYTES, false);
    assert_read((struct log_range){15, 15, SIZE_MAX, true}, 0, false);
    cr_assert_eq(log_read(orders, (struct log_range){16, 16, 1, true}, &span, &more, &err),
                 READ_FAILED);
    cr_assert_eq(err.code, ERR_OFFSET_OUT_OF_RANGE);
}

Test(read, cold_log_is_read_by_warming_and_asking_again)
{
    config.index_interval_bytes = 0;
    log_configure(orders, &config);
    append(5000, 0);
    stop_cleanly();
    start();
    for (int64_t offset = 1; offset < 5000; offset += 997) {
        evict(FIRST_LOG);
        evict(FIRST_INDEX);
        cr_assert_eq(first_offset_read(offset), offset);
    }
}

Test(read, goes_on_where_the_file_system_never_admits_that_a_page_is_warm)
{
    struct file_span span;
    bool more;

    append(100, 0);
    stop_cleanly();
    start();
    nowait_errno = EAGAIN;
    cr_assert_eq(log_read(orders, (struct log_range){50, 100, 1, true}, &span, &more, &err),
                 READ_COLD);
    file_span_release(&span);
    cr_assert_eq(first_offset_read(50), 50);
}

Test(read, goes_on_where_the_file_system_refuses_nowait)
{
    struct file_span span;

    append(100, 0);
    stop_cleanly();
    start();
    nowait_errno = EOPNOTSUPP;
    read_span((struct log_range){50, 100, SIZE_MAX, true}, &span);
    evict(FIRST_LOG);
    cr_assert(file_span_resident(&span));
    file_span_release(&span);
    assert_each_offset_reads();
}

Test(read, bad_index_entries_give_no_wrong_read_and_go_at_the_next_start)
{
    const int32_t positions[] = {-5, 0, 7, 90 * PLAIN_BYTES, INT32_MAX};
    uint8_t field[4];

    config.index_interval_bytes = PLAIN_BYTES;
    log_configure(orders, &config);
    append(100, 0);
    stop_cleanly();
    struct buffer sound = content_of(FIRST_INDEX);
    for (size_t i = 0; i < ARRAY_LEN(positions); i++) {
        store_be32(field, positions[i]);
        overwrite(FIRST_INDEX, (10 + i) * 8 + 4, field, sizeof field);
    }
    store_be32(field, 1);
    overwrite(FIRST_INDEX, 24 * 8, field, sizeof field);
    store_be32(field, 80);
    overwrite(FIRST_TIME_INDEX, 5 * 12 + 8, field, sizeof field);

    start();
    assert_each_offset_reads();
    stop_cleanly();
    start();
    assert_content(FIRST_INDEX, buffer_slice(&sound));
    buffer_free(&sound);
}

Test(read, spans_learn_of_each_later_cut_and_of_no_earlier_one)
{
    struct file_span low, high, dropped, later;
    uint8_t bytes[PLAIN_BYTES];

    use_small_segments();
    append(15, 0);
    read_span((struct log_range){2, 3, SIZE_MAX, true}, &low);
    read_span((struct log_range){6, 7, SIZE_MAX, true}, &high);
    read_span((struct log_range){12, 13, SIZE_MAX, true}, &dropped);
    ASSERT_OK(log_truncate(orders, 5, &err));
    append(4, 1);
    read_span((struct log_range){6, 7, SIZE_MAX, true}, &later);

    cr_assert(file_span_intact(&low) && file_span_intact(&later));
    cr_assert_not(file_span_intact(&high) || file_span_intact(&dropped));
    cr_assert_eq(file_span_copy(&high, bytes, &err), READ_FAILED);
    cr_assert_eq(err.code, ERR_NOT_LEADER_OR_FOLLOWER);

    ASSERT_OK(log_truncate(orders, 1, &err));
    cr_assert_not(file_span_intact(&low) || file_span_intact(&later));
    ASSERT_OK(file_span_warm(&later, &err));
    file_span_release(&low);
    file_span_release(&high);
    file_span_release(&dropped);
    file_span_release(&later);
}

Test(read, span_and_search_outlive_the_deletion_of_their_log)
{
    size_t idle = open_descriptors();
    uint8_t bytes[PLAIN_BYTES];
    struct log_match match;
    struct file_span span;

    append(100, 3);
    flush(LOG_FLUSH_ALL);
    read_span((struct log_range){2, 3, SIZE_MAX, true}, &span);
    struct log_search *job = log_search_begin(orders, 1500, &err);
    ASSERT_OK(log_dir_delete_log(dir, orders, &err));
    orders = NULL;

    cr_assert_eq(file_span_copy(&span, bytes, &err), READ_DONE);
    cr_assert_eq(load_be64(bytes), 2);
    ASSERT_OK(log_search_run(job, &match, &err));
    cr_assert(match.offset == 50 && match.timestamp == 1500 && match.leader_epoch == 3);
    file_span_release(&span);
    cr_assert_eq(open_descriptors(), idle);
}

Test(read, search_overtaken_by_a_cut_fails_instead_of_guessing)
{
    struct log_match match;

    append(10, 0);
    struct log_search *job = log_search_begin(orders, 1080, &err);
    ASSERT_OK(log_truncate(orders, 5, &err));
    cr_assert_not(log_search_run(job, &match, &err));
    cr_assert_eq(err.code, ERR_NOT_LEADER_OR_FOLLOWER);
}

static void *churn(void *log)
{
    struct buffer bytes = {0};
    struct error error;
    bool ok = true;

    for (int64_t offset = 0; ok && offset < 2000; offset++) {
        struct file_span span = {0};
        uint8_t copy[PLAIN_BYTES];
        bool more;

        bytes.len = 0;
        build((struct shape){.offset = offset, .value_bytes = 100}, &bytes);
        ok = log_append_as_follower(log, buffer_slice(&bytes), 1, &error) &&
             log_read(log, (struct log_range){offset, INT64_MAX, 1, true}, &span, &more, &error) ==
                 READ_DONE &&
             file_span_copy(&span, copy, &error) == READ_DONE &&
             memcmp(copy, bytes.data, sizeof copy) == 0;
        file_span_release(&span);
    }
    buffer_free(&bytes);
    log_abandon(log);
    return ok ? &config : NULL;
}

Test(read, threads_share_fewer_descriptors_than_they_have_logs)
{
    pthread_t threads[4];

    log_files_set_limit(2);
    for (int i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, churn, create_log("busy", i)), 0);
    for (int i = 0; i < 4; i++) {
        void *result;
        pthread_join(threads[i], &result);
        cr_assert_not_null(result);
    }
}

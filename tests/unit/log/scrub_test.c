/* Finding damage in stored batches, and cutting it off. */
#include "broker/log/bookmark.h"
#include "broker/log/scrub.h"
#include "tests/unit/log/fixture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

LOG_SUITE(scrub);

static void flip(int64_t position, int bit)
{
    struct buffer content = content_of(FIRST_LOG);
    uint8_t byte = content.data[position] ^ (1 << bit);

    overwrite(FIRST_LOG, position, &byte, 1);
    buffer_free(&content);
}

Test(scrub, a_sound_log_passes_with_gaps_epochs_and_batches_larger_than_a_read)
{
    follow((struct shape){.offset = 0, .epoch = 1, .records = 3});
    follow((struct shape){.offset = 10, .epoch = 1, .value_bytes = 700000});
    for (int i = 0; i < 3000; i++)
        follow((struct shape){.offset = 20 + 2 * i, .epoch = 2 + i / 1000, .value_bytes = 50});
    log_raise_start(orders, 2500);
    cr_assert_eq(scrub_from(0), SCRUB_SOUND, "%s", err.message);
    cr_assert_eq(log_damage_offset(orders), -1);
}

Test(scrub, a_flip_in_any_byte_of_a_batch_is_found_and_cut_off)
{
    syncs_are_skipped = true;
    for (int64_t victim = 0; victim < 3; victim++) {
        for (int byte = 0; byte < PLAIN_BYTES; byte += byte < BATCH_HEADER_BYTES ? 1 : 27) {
            append(3 - (int)log_end_offset(orders), 1);
            flip(victim * PLAIN_BYTES + byte, byte == 7 ? (int)victim : byte % 8);
            cr_assert_eq(scrub_from(0), SCRUB_DAMAGED, "batch %ld, byte %d", victim, byte);
            cr_assert_eq(log_damage_offset(orders), victim, "byte %d: %s", byte, err.message);

            ASSERT_OK(log_truncate(orders, victim, &err));
            cr_assert_eq(size_of(FIRST_LOG), victim * PLAIN_BYTES);
            cr_assert_eq(log_damage_offset(orders), -1);
            cr_assert_eq(scrub_from(0), SCRUB_SOUND);
        }
    }
}

Test(scrub, a_raised_offset_that_looks_like_a_gap_is_blamed_on_its_own_batch)
{
    append(10, 1);
    flip(4 * PLAIN_BYTES + 7, 0);
    cr_assert_eq(scrub_from(0), SCRUB_DAMAGED);
    cr_assert_eq(log_damage_offset(orders), 4);
}

Test(scrub, a_file_that_has_shrunk_is_damaged)
{
    append(5, 1);
    resize(FIRST_LOG, 3 * PLAIN_BYTES + 10);
    cr_assert_eq(scrub_from(0), SCRUB_DAMAGED);
    cr_assert_eq(log_damage_offset(orders), 3);
}

Test(scrub, a_cut_during_the_read_is_not_taken_for_damage)
{
    append(5, 1);
    struct log_scrub *scrub = log_scrub_begin(orders, 0, &err);

    ASSERT_OK(log_truncate(orders, 2, &err));
    log_scrub_run(scrub, INT64_MAX);
    cr_assert_eq(log_scrub_judge(orders, scrub, &err), SCRUB_OVERTAKEN);
    cr_assert_eq(log_damage_offset(orders), -1);
    log_scrub_free(scrub);
}

static bool first_page_is_cached(int fd)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    unsigned char resident;

    cr_assert(page != MAP_FAILED && mincore(page, 1, &resident) == 0);
    munmap(page, 1);
    return resident & 1;
}

Test(scrub, it_brings_nothing_into_the_page_cache)
{
    append(100, 1);
    flush(LOG_FLUSH_ALL);
    int fd = open(path_of(FIRST_LOG).text, O_RDONLY);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    if (first_page_is_cached(fd))
        cr_skip_test("this file system keeps its files in memory");

    cr_assert_eq(scrub_from(0), SCRUB_SOUND);
    cr_assert_not(first_page_is_cached(fd));
    close(fd);
}

Test(scrub, a_bookmark_is_read_back_and_a_garbled_one_is_none)
{
    struct bookmark written = {1234, true, "orders", 7, 99};

    ASSERT_OK(bookmark_write(log_dir_path(dir), &written, &err));
    struct bookmark read = bookmark_read(log_dir_path(dir));
    cr_assert(read.began_at_ms == 1234 && read.under_way && read.partition == 7 &&
              read.offset == 99);
    cr_assert_str_eq(read.topic, "orders");

    put_file("rookery-scrub", "0\n2\n(began) 0 1234\nno/topic 1 1\n");
    cr_assert_eq(bookmark_read(log_dir_path(dir)).began_at_ms, 0);
}

static enum read_result check_stamps(int64_t offset)
{
    enum read_result result;
    struct file_span cold;

    while ((result = log_check_stamps(orders, offset, &cold, &err)) == READ_COLD) {
        ASSERT_OK(file_span_warm(&cold, &err));
        file_span_release(&cold);
    }
    return result;
}

Test(scrub, real_gaps_and_epochs_are_vouched_for_from_every_offset)
{
    use_small_segments();
    for (int i = 0; i < 40; i++)
        follow((struct shape){
            .offset = 3 + 4 * i, .epoch = 1 + i / 7, .records = 1 + i % 4, .value_bytes = 50});
    for (int64_t offset = 0; offset <= log_end_offset(orders); offset++)
        cr_assert_eq(check_stamps(offset), READ_DONE, "offset %ld: %s", offset, err.message);
}

static void assert_no_flip_is_vouched_for(void)
{
    for (int64_t victim = 0; victim < 8; victim++) {
        for (int bit = 0; bit < 8; bit++) {
            int64_t position = victim * PLAIN_BYTES + (bit < 7 ? 7 : 15);

            flip(position, bit);
            cr_assert_eq(check_stamps(victim), READ_FAILED, "batch %ld, bit %d", victim, bit);
            flip(position, bit);
        }
        cr_assert_eq(check_stamps(victim), READ_DONE, "%s", err.message);
    }
}

Test(scrub, a_raised_or_lowered_offset_or_a_raised_epoch_is_not_vouched_for)
{
    append(8, 0);
    assert_no_flip_is_vouched_for();
    stop_cleanly(); /* After which the log no longer remembers where each batch ends. */
    start();
    assert_no_flip_is_vouched_for();
}

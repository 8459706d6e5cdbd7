/* producers_test.c - Idempotent producers. */
#include "tests/unit/log/fixture.h"

#include "broker/log/producers.h"
#include "common/base/endian.h"

LOG_SUITE(producers);

enum {
    DAY_MS = 24 * 60 * 60 * 1000
};

static struct log_appended appended;

/* Two records from producer 42. */
static enum error_code send(int16_t epoch, int32_t sequence)
{
    struct batch_producer producer = {42, epoch, sequence};

    return offer((struct shape){.records = 2, .value_bytes = 200, .producer = &producer},
                 &appended);
}

static void send_batches(int count)
{
    for (int i = 0; i < count; i++)
        cr_assert(send(0, 2 * i) == ERR_NONE && !appended.duplicate);
}

static void assert_last_five_known(int count)
{
    for (int i = count - 5; i < count; i++) {
        ASSERT_OK(send(0, 2 * i) == ERR_NONE);
        cr_assert(appended.duplicate);
        cr_assert(appended.base_offset == 2 * i && appended.end_offset == 2 * i + 2);
    }
    cr_assert_eq(send(0, 2 * (count - 6)), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    cr_assert_eq(log_end_offset(orders), 2 * count);
}

Test(producers, sequences_and_epochs_are_checked_as_kafka_does)
{
    cr_assert_eq(send(3, 70), ERR_NONE, "an unknown producer may start anywhere");
    cr_assert_eq(send(3, 73), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    cr_assert_eq(send(3, 71), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    cr_assert_eq(send(2, 72), ERR_INVALID_PRODUCER_EPOCH);
    cr_assert_eq(send(4, 72), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    cr_assert_eq(send(4, 0), ERR_NONE);
    cr_assert_eq(send(3, 70), ERR_INVALID_PRODUCER_EPOCH);
    cr_assert_eq(log_end_offset(orders), 4);
}

Test(producers, one_without_an_epoch_may_skip_sequences_but_is_not_stored_twice)
{
    cr_assert_eq(send(-1, 0), ERR_NONE);
    cr_assert(send(-1, 0) == ERR_NONE && appended.duplicate);
    cr_assert_eq(send(-1, 70), ERR_NONE);
    cr_assert_eq(send(-2, 72), ERR_INVALID_PRODUCER_EPOCH);
    cr_assert_eq(log_end_offset(orders), 4);
}

Test(producers, sequences_wrap_around)
{
    cr_assert_eq(send(0, INT32_MAX), ERR_NONE);
    cr_assert_eq(send(0, 1), ERR_NONE);
    cr_assert(send(0, INT32_MAX) == ERR_NONE && appended.duplicate);
}

Test(producers, last_five_are_known_after_any_restart_and_after_a_cut)
{
    use_small_segments();
    send_batches(10);
    assert_last_five_known(10);
    crash();
    start();
    assert_last_five_known(10);
    stop_cleanly();
    start();
    assert_last_five_known(10);
    ASSERT_OK(log_truncate(orders, 14, &err));
    assert_last_five_known(7);
    cr_assert(send(0, 14) == ERR_NONE && !appended.duplicate);
}

Test(producers, new_leader_knows_what_it_stored_as_a_follower)
{
    for (int i = 0; i < 6; i++)
        follow((struct shape){
            .records = 2, .offset = 2 * i, .producer = &(struct batch_producer){42, 0, 2 * i}});
    assert_last_five_known(6);
}

Test(producers, damaged_snapshot_or_side_file_is_rebuilt_from_the_log)
{
    const char *suffixes[] = {".snapshot", ".recent"};

    send_batches(8);
    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        stop_cleanly();
        overwrite(segment_name(16, suffixes[i]).text, 22, "x", 1);
        start();
        assert_last_five_known(8);
    }
}

Test(producers, snapshot_is_in_kafkas_layout_and_serves_alone)
{
    uint8_t expected[56] = {0, 1, [9] = 1, [17] = 42, [23] = 5, [31] = 5, [35] = 1};

    for (int i = 0; i < 3; i++)
        offer((struct shape){.records = 2,
                             .timestamp = wall_ms,
                             .producer = &(struct batch_producer){42, 0, 2 * i}},
              NULL);
    stop_cleanly();
    store_be64(expected + 36, wall_ms + 1);
    memset(expected + 44, 0xff, 12);
    store_be32(expected + 2, crc32c(0, expected + 6, 50));
    assert_content(segment_name(6, ".snapshot").text, (struct slice){expected, sizeof expected});

    remove_file(segment_name(6, ".recent").text);
    start();
    cr_assert(send(0, 4) == ERR_NONE && appended.duplicate);
}

Test(producers, are_forgotten_after_a_day_idle_whatever_their_timestamps)
{
    send_batches(1);
    stop_cleanly();
    start();
    wall_ms += DAY_MS - 1;
    cr_assert_eq(send(0, 50), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    wall_ms += 1;
    cr_assert_eq(send(0, 50), ERR_NONE);

    wall_ms += DAY_MS;
    append(1, 0);
    stop_cleanly();
    cr_assert_eq(size_of(segment_name(5, ".snapshot").text), 10, "an empty one");
    cr_assert_lt(size_of(segment_name(2, ".snapshot").text), 0);
}

static enum error_code send_first_as(int64_t id)
{
    return offer((struct shape){.records = 1, .producer = &(struct batch_producer){id, 0, 0}},
                 &appended);
}

Test(producers, full_log_refuses_newcomers_until_some_have_been_idle_for_half_an_hour)
{
    producers_set_limits(DAY_MS, 8);
    for (int64_t id = 0; id < 8; id++)
        cr_assert_eq(send_first_as(id), ERR_NONE);

    wall_ms += 29 * 60 * 1000;
    cr_assert_eq(send_first_as(8), ERR_POLICY_VIOLATION);
    cr_assert(send_first_as(0) == ERR_NONE && appended.duplicate);

    wall_ms += 2 * 60 * 1000;
    cr_assert(send_first_as(8) == ERR_NONE && !appended.duplicate);
    cr_assert(send_first_as(0) == ERR_NONE && appended.duplicate, "a retry keeps it alive");
}

Test(producers, a_crowd_is_forgotten_a_part_at_a_time)
{
    struct producers crowd = {0};

    for (int64_t id = 0; id < 10000; id++)
        producers_enter(&crowd, id, 0)->seen_at_ms = id % 10 == 9 ? wall_ms : wall_ms - DAY_MS;
    producers_expire(&crowd, wall_ms);
    cr_assert(HASH_COUNT(crowd.by_id) > 5000 && HASH_COUNT(crowd.by_id) < 10000);

    /* Among these is the one at which the sweep would go on. */
    for (int64_t id = 0; id < 5000; id++)
        cr_assert(producers_check(&crowd, &(struct batch){.producer_id = id}, wall_ms, &appended,
                                  &(struct error){0}));
    for (int i = 0; i < 100; i++)
        producers_expire(&crowd, wall_ms);
    cr_assert_eq(HASH_COUNT(crowd.by_id), 1000);
    producers_clear(&crowd);
}

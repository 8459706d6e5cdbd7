/* transactions_test.c - Markers, the last stable offset and the index of aborts, case by case. */
#include "tests/unit/log/transacting.h"

#include <inttypes.h>

LOG_SUITE(transactions);

#define FIRST_ABORTS "orders-0/00000000000000000000.txnindex"

enum {
    DAY_MS = 24 * 60 * 60 * 1000
};

static void roll(void)
{
    ASSERT_OK(log_roll(orders, &err));
    flush(LOG_FLUSH_ROLLED);
}

static void restart(void)
{
    stop_cleanly();
    start();
}

/* As in "0:1 1:abort 2:empty": each batch's offset, and its count of records or what it marks. */
static const char *layout(void)
{
    static struct buffer text;
    struct buffer bytes = read_all();
    struct marker marker;

    text.len = 0;
    for (struct slice rest = buffer_slice(&bytes); rest.len > 0;) {
        struct batch batch = next_batch(&rest);

        buffer_printf(&text, " %" PRId64 ":", batch.base_offset);
        if (marker_read(&batch, &marker))
            buffer_printf(&text, "%s", marker.commit ? "commit" : "abort");
        else if (batch.attributes & BATCH_CONTROL)
            buffer_printf(&text, "empty");
        else
            buffer_printf(&text, "%d", batch.record_count);
    }
    buffer_free(&bytes);
    return (const char *)text.data + 1;
}

Test(transactions, a_marker_has_kafkas_bytes)
{
    static const uint8_t record[] = {32, 0, 0, 0, 8, 0, 0, 0, 1, 12, 0, 0, 0, 0, 1, 2, 0};
    struct buffer bytes = {0};
    struct batch batch;

    marker_build(&(struct marker){7, 3, 258, true}, 1000, &bytes);
    ASSERT_OK(batch_read_header(buffer_slice(&bytes), &batch, &err));
    cr_assert(batch.attributes == 0x30 && batch.producer_id == 7 && batch.producer_epoch == 3 &&
              batch.base_sequence == -1);
    cr_assert_eq(bytes.len, BATCH_HEADER_BYTES + sizeof record);
    cr_assert_arr_eq(bytes.data + BATCH_HEADER_BYTES, record, sizeof record);
    buffer_free(&bytes);
}

Test(transactions, readers_are_held_back_until_the_marker_is_replicated)
{
    write_in(NO_PRODUCER, "a=1");
    write_in(1, "b=2");
    write_in(2, "c=3");
    cr_assert_eq(stable_offset(), 1);
    cr_assert_eq(log_oldest_transaction(orders)->producer_id, 1);

    commit(1);
    cr_assert_eq(log_stable_offset(orders, 3), 1);
    cr_assert_eq(log_stable_offset(orders, 4), 2);
    abort_transaction(2);
    cr_assert_null(log_oldest_transaction(orders));
    cr_assert_str_eq(committed_pairs(), "0:a=1 1:b=2");
}

Test(transactions, old_producers_and_old_coordinators_are_fenced_also_after_a_restart)
{
    write_in(1, "a=1");
    cr_assert_eq(offer_pairs("b=2", COMPRESSION_NONE, &(struct batch_producer){1, 0, 1}),
                 ERR_INVALID_TXN_STATE);
    cr_assert_eq(offer_marker((struct marker){1, 1, .coordinator_epoch = 5}), ERR_NONE);
    for (int life = 0; life < 2; life++) {
        cr_assert_eq(offer_in_transaction((struct batch_producer){1, 0, 1}, "c=3"),
                     ERR_INVALID_PRODUCER_EPOCH);
        cr_assert_eq(offer_marker((struct marker){1, 0, 5}), ERR_INVALID_PRODUCER_EPOCH);
        cr_assert_eq(offer_marker((struct marker){1, 1, 4}), ERR_TRANSACTION_COORDINATOR_FENCED);
        cr_assert_eq(log_end_offset(orders), 2);
        restart();
    }
}

Test(transactions, a_marker_voids_a_verification_that_began_before_it)
{
    const struct producers *producers = log_producers(orders);

    cr_assert_not(producers_may_join(producers, 1, 0, UNVERIFIED));
    cr_assert(producers_may_join(producers, 1, 0, 0));
    abort_transaction(2);
    cr_assert(producers_may_join(producers, 1, 0, 0), "that was another producer's");
    abort_transaction(1);
    cr_assert_not(producers_may_join(producers, 1, 0, 0));
    cr_assert_not(producers_may_join(producers, 1, 0, 1));
    cr_assert(producers_may_join(producers, 1, 0, 2));

    write_in(1, "a=1");
    cr_assert(producers_may_join(producers, 1, 0, UNVERIFIED));
    cr_assert_not(producers_may_join(producers, 1, 1, UNVERIFIED));
}

Test(transactions, a_producer_with_an_open_transaction_never_expires)
{
    write_in(1, "a=1");
    write_in(2, "b=2");
    commit(2);
    wall_ms += 2 * DAY_MS;
    write_in(NO_PRODUCER, "c=3");
    cr_assert_not(log_knows_producer(orders, 2));
    cr_assert_eq(offer_in_transaction((struct batch_producer){1, 0, 9}, "d=4"),
                 ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    cr_assert_eq(stable_offset(), 0);
}

Test(transactions, the_index_has_kafkas_bytes_and_is_rebuilt_when_it_is_damaged)
{
    static const uint8_t entry[ABORT_ENTRY_BYTES] = {[9] = 1, [17] = 1, [25] = 3, [33] = 2};

    write_in(NO_PRODUCER, "a=1");
    write_in(1, "b=2");
    write_in(2, "c=3");
    abort_transaction(1);
    roll();
    commit(2);
    assert_content(FIRST_ABORTS, (struct slice){entry, sizeof entry});

    for (int damage = 0; damage < 4; damage++) {
        stop_cleanly();
        if (damage == 0)
            resize(FIRST_ABORTS, 20);
        else if (damage == 1)
            overwrite(FIRST_ABORTS, 0, (uint8_t[ABORT_ENTRY_BYTES]){0}, ABORT_ENTRY_BYTES);
        else
            remove_file(FIRST_ABORTS);
        if (damage == 2)
            remove_file(FIRST_INDEX);
        else if (damage == 3)
            put_file(FIRST_ABORTS ".swap", "as Kafka's compaction may leave it");
        start();
        assert_content(FIRST_ABORTS, (struct slice){entry, sizeof entry});
        cr_assert_str_eq(committed_pairs(), "0:a=1 2:c=3");
    }
    cr_assert_eq(size_of(segment_name(4, ".txnindex").text), -1);
}

Test(transactions, cutting_a_marker_opens_its_transaction_again_even_if_its_producer_expired)
{
    write_in(1, "a=1");
    roll();
    abort_transaction(1);
    wall_ms += 2 * DAY_MS;
    write_in(NO_PRODUCER, "b=2");
    restart();
    cr_assert_not(log_knows_producer(orders, 1));

    ASSERT_OK(log_truncate(orders, 1, &err));
    cr_assert_eq(stable_offset(), 0);
    commit(1);
    restart();
    cr_assert_str_eq(committed_pairs(), "0:a=1");
    cr_assert_eq(size_of(segment_name(1, ".txnindex").text), -1);
}

Test(transactions, one_read_lists_a_bounded_number_of_aborts)
{
    abort_list aborts = {0};

    write_in(2, "z=0");
    for (int i = 0; i < 2500; i++) {
        write_in(1, "a=1");
        abort_transaction(1);
    }
    abort_transaction(2);
    write_in(1, "b=2");
    commit(1);

    cr_assert_eq(log_list_aborts(orders, 0, stable_offset(), &aborts), 2001);
    cr_assert_eq(aborts.count, 1001);
    cr_assert_eq(aborts.items[1000].producer_id, 2, "it began within the range");
    cr_assert_str_eq(committed_pairs(), "5002:b=2");
    VEC_FREE(aborts);
}

Test(transactions, compaction_stops_at_an_open_one_and_aborted_records_replace_nothing)
{
    use_compaction();
    write_in(NO_PRODUCER, "a=1");
    roll();
    write_in(1, "a=2");
    write_in(NO_PRODUCER, "b=3");
    write_in(NO_PRODUCER, "b=4");
    compact_all();
    cr_assert_str_eq(layout(), "0:1 1:1 2:1 3:1");

    abort_transaction(1);
    compact_all();
    cr_assert_str_eq(layout(), "0:1 1:0 3:1 4:abort", "the header keeps the producer's sequence");
    cr_assert_str_eq(committed_pairs(), "0:a=1 3:b=4");
}

Test(transactions, a_marker_outlasts_its_records_by_the_time_that_a_tombstone_lasts)
{
    use_compaction();
    write_in(1, "a=1");
    roll();
    abort_transaction(1);
    write_in(1, "b=2");
    commit(1);
    cr_assert_eq(offer_marker((struct marker){2, 4}), ERR_NONE);
    write_in(NO_PRODUCER, "c=3");

    compact_all();
    cr_assert_str_eq(layout(), "1:abort 2:1 3:commit 4:abort 5:1");
    compact_all();
    cr_assert_eq(size_of(FIRST_ABORTS), -1);
    wall_ms += config.delete_retention_ms - 1;
    compact_all();
    cr_assert_str_eq(layout(), "1:abort 2:1 3:commit 4:abort 5:1");
    wall_ms += 1;
    cr_assert_gt(compaction_need(), 0);
    compact_all();
    cr_assert_str_eq(layout(), "2:1 3:commit 4:empty 5:1");

    stop_cleanly();
    remove_file(segment_name(6, ".snapshot").text);
    start();
    cr_assert_str_eq(committed_pairs(), "2:b=2 5:c=3");
    cr_assert_eq(offer_in_transaction((struct batch_producer){2, 3, 0}, "d=4"),
                 ERR_INVALID_PRODUCER_EPOCH);
}

Test(transactions, no_snapshot_outlives_the_marker_of_a_transaction_that_it_has_open)
{
    use_compaction();
    config.segment_bytes = 100; /* Each batch has its own, and none are merged. */
    log_configure(orders, &config);
    write_in(1, "a=1");
    write_in(NO_PRODUCER, "b=2");
    abort_transaction(1);
    write_in(1, "c=3");
    commit(1);
    for (int pass = 0; pass < 3; pass++, wall_ms += config.delete_retention_ms)
        compact_all();
    cr_assert_str_eq(layout(), "1:1 3:1 4:commit");

    stop_cleanly();
    for (int64_t offset = 3; offset <= 5; offset++)
        put_file(segment_name(offset, ".snapshot").text, "damaged");
    start();
    write_in(1, "d=4");
    abort_transaction(1);
    cr_assert_str_eq(committed_pairs(), "1:b=2 3:c=3");
    cr_assert_eq(size_of(segment_name(2, ".snapshot").text), -1);
}

Test(transactions, a_crash_at_any_step_of_retention_shows_nothing_aborted)
{
    bool done = false;

    syncs_are_skipped = true;
    config.cleanup_policy = CLEANUP_DELETE;
    config.retention_bytes = 0;
    log_configure(orders, &config);
    for (int calls = 0; !done; calls++) {
        cr_assert_lt(calls, 100);
        write_in(1, "a=1");
        abort_transaction(1);
        flush(LOG_FLUSH_ALL);
        checkpoint(CHECKPOINT_RECOVERY_POINT, log_end_offset(orders));
        calls_until_crash = calls;
        done = try_expire();
        crash();
        calls_until_crash = -1;
        start();
        cr_assert_str_empty(committed_pairs(), "after %d calls", calls);
        expire();
    }
}

static int64_t reads_to_recover(int unflushed_segments)
{
    flush(LOG_FLUSH_ALL);
    checkpoint(CHECKPOINT_RECOVERY_POINT, log_end_offset(orders));
    for (int i = 0; i < unflushed_segments; i++) {
        write_in(1, "a=1");
        ASSERT_OK(log_roll(orders, &err));
        abort_transaction(1);
    }
    crash();

    struct io_counts before = io_now();
    start();
    return io_since(before).reads;
}

Test(transactions, recovery_finds_the_aborts_of_unflushed_segments_in_one_pass)
{
    syncs_are_skipped = true;
    int64_t for_few = reads_to_recover(20);
    int64_t for_many = reads_to_recover(80);

    cr_assert_lt(for_many, 5 * for_few, "%" PRId64 " reads, against %" PRId64, for_many, for_few);
    cr_assert_str_empty(committed_pairs());
}

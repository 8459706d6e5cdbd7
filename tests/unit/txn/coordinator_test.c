#include "common/base/endian.h"
#include "tests/unit/txn/stage.h"

TestSuite(txn, .init = stage_set_up, .fini = stage_tear_down);

enum {
    EPOCH_POSITION = 10, /* In a record's value. */
    STATE_POSITION = 16,
};

static struct txn_call *given_open(const char *partitions)
{
    struct txn_call *producer = init();

    cr_assert_eq(add(producer, partitions)->error, ERR_NONE);
    return producer;
}

static const struct txn_marker *next_marker(void)
{
    cr_assert_gt(stage.markers.count, 0);
    return stage.markers.items->marker;
}

static uint8_t *last_value(void)
{
    return (uint8_t *)stage.log.items[stage.log.count - 1].value.data;
}

Test(txn, a_commit_is_answered_and_marked_only_once_its_record_is_committed)
{
    struct txn_call *producer = given_open("b0 a1 a0 a1");

    stage.holds_writes = true;
    struct txn_call *commit = end(producer, true);
    cr_assert_eq(commit->error, UNANSWERED);
    cr_assert_eq(stage.markers.count, 0);

    finish_write(ERR_NONE);
    cr_assert_eq(commit->error, ERR_NONE);
    cr_assert_eq(stage.markers.count, 2, "one for each leader");
    cr_assert_str_eq(summary(), "PrepareCommit 0 a0 a1 b0");
    finish_marker(ERR_NONE);
    cr_assert_str_eq(summary(), "PrepareCommit 0 a0 a1");
    cr_assert(next_marker()->committed);
    cr_assert_eq(next_marker()->leader_epochs.items[1], 7);
    finish_marker(ERR_NONE);
    cr_assert_str_eq(summary(), "CompleteCommit 0");
    cr_assert_eq(stage.counts[TXN_COMMITTED], 1);
}

Test(txn, the_next_transaction_waits_for_the_markers_and_shares_the_completions_batch)
{
    struct txn_call *producer = given_open("a0");

    end(producer, true);
    struct txn_call *next = add(producer, "b0");
    pass_time(TXN_HOLD_MS - 1);
    cr_assert_eq(next->error, UNANSWERED);

    size_t batches = stage.batches, records = stage.log.count;
    finish_markers();
    cr_assert_eq(next->error, ERR_NONE);
    cr_assert_eq(stage.batches, batches + 1);
    cr_assert_eq(stage.log.count, records + 2);

    end(producer, false);
    next = add(producer, "a0");
    pass_time(TXN_HOLD_MS);
    cr_assert_eq(next->error, ERR_CONCURRENT_TRANSACTIONS);
    finish_markers();
    cr_assert_str_eq(summary(), "CompleteAbort 0");
}

Test(txn, verification_vouches_at_once_and_only_for_the_open_transaction)
{
    struct txn_call *producer = given_open("a0");

    stage.holds_writes = true;
    add(producer, "b0");
    cr_assert_eq(verify(producer, "a0")->error, ERR_NONE);
    struct txn_call *answer = verify(producer, "a0 b0");
    finish_write(ERR_NOT_ENOUGH_REPLICAS);
    finish_write(ERR_NONE);
    cr_assert_eq(answer->error, ERR_NONE);
    cr_assert_eq(answer->coordinator_epoch, stage.epoch);
    cr_assert_eq(answer->topics.items[0].partitions.items->error_code, ERR_NONE);
    cr_assert_eq(answer->topics.items[1].partitions.items->error_code, ERR_TRANSACTION_ABORTABLE);

    stage.holds_writes = false;
    end(producer, false);
    cr_assert_eq(verify(producer, "a0")->error, ERR_CONCURRENT_TRANSACTIONS);
    finish_markers();
    cr_assert_eq(verify(producer, "a0")->topics.items->partitions.items->error_code,
                 ERR_TRANSACTION_ABORTABLE);
}

Test(txn, a_coordinator_that_cannot_write_promises_nothing_not_even_what_it_has_already)
{
    struct txn_call *producer = given_open("a0");

    stage.holds_writes = true;
    struct txn_call *again = add(producer, "a0");
    finish_write(ERR_NOT_LEADER_OR_FOLLOWER);
    cr_assert_eq(again->error, ERR_NOT_COORDINATOR);

    struct txn_call *commit = end(producer, true);
    finish_write(ERR_NOT_ENOUGH_REPLICAS);
    cr_assert_eq(commit->error, ERR_COORDINATOR_NOT_AVAILABLE);
    cr_assert_str_eq(summary(), "Ongoing 0 a0");

    commit = end(producer, true);
    pass_time(TXN_WRITE_PATIENCE_MS);
    cr_assert_eq(commit->error, ERR_COORDINATOR_NOT_AVAILABLE);
    finish_write(ERR_NONE);
    finish_markers();
    cr_assert_str_eq(summary(), "CompleteCommit 0");

    again = end(producer, true);
    cr_assert_eq(again->error, UNANSWERED);
    struct txn_call *held = add(producer, "a0");
    fail_over();
    cr_assert_eq(again->error, ERR_NOT_COORDINATOR);
    cr_assert_eq(held->error, ERR_NOT_COORDINATOR);
}

Test(txn, a_new_instance_is_answered_once_the_old_ones_transaction_is_aborted)
{
    struct txn_call *old = given_open("a0"), *new = init();

    cr_assert_eq(new->error, UNANSWERED);
    cr_assert_eq(end(old, true)->error, ERR_PRODUCER_FENCED);
    cr_assert_not(next_marker()->committed);
    cr_assert_eq(next_marker()->producer_epoch, 1);
    finish_markers();
    cr_assert_eq(new->producer_id, old->producer_id);
    cr_assert_eq(new->producer_epoch, 2);

    add(new, "b0");
    cr_assert_eq(renew(old)->error, ERR_PRODUCER_FENCED);
    cr_assert_str_eq(summary(), "Ongoing 2 b0");
}

Test(txn, a_producer_may_renew_its_own_epoch_and_ask_again_until_it_uses_the_new_one)
{
    struct txn_call *first = given_open("a0"), *second = renew(first);

    finish_markers();
    cr_assert_eq(second->producer_epoch, 1);
    cr_assert_eq(renew(first)->producer_epoch, 1);

    struct txn_call *third = renew(second);
    cr_assert_eq(third->producer_epoch, 2);
    cr_assert_eq(renew(first)->error, ERR_PRODUCER_FENCED);
    add(third, "a0");
    cr_assert_eq(renew(second)->error, ERR_PRODUCER_FENCED);
}

Test(txn, a_producer_id_is_asked_for_only_when_one_is_needed)
{
    struct txn_call call = {TXN_INIT, .producer_id = -1, .producer_epoch = -1,
                            .timeout_ms = TIMEOUT_MS, .unused_id = -1};

    cr_assert(submit(call)->wants_id);
    cr_assert_str_eq(summary(), "none");
    init();
    cr_assert_eq(submit(call)->error, ERR_NONE);
}

static struct txn_call *given_last_usable_epoch(void)
{
    init();
    store_be16(last_value() + EPOCH_POSITION, INT16_MAX - 2);
    fail_over();
    struct txn_call *producer = init();
    cr_assert_eq(producer->producer_epoch, INT16_MAX - 1);
    return producer;
}

Test(txn, an_exhausted_epoch_brings_a_new_producer_id)
{
    struct txn_call *old = given_last_usable_epoch(), *new = renew(old);

    cr_assert_neq(new->producer_id, old->producer_id);
    cr_assert_eq(new->producer_epoch, 0);
    cr_assert_eq(renew(old)->producer_id, new->producer_id, "a repeat gets the same answer");
    cr_assert_eq(add(old, "a0")->error, ERR_INVALID_PRODUCER_ID_MAPPING);
}

Test(txn, the_last_epoch_only_fences)
{
    struct txn_call *old = given_last_usable_epoch();

    add(old, "a0");
    pass_time(TIMEOUT_MS);
    cr_assert_eq(next_marker()->producer_epoch, INT16_MAX);
    finish_markers();
    old->producer_epoch = INT16_MAX;
    cr_assert_eq(add(old, "a0")->error, ERR_PRODUCER_FENCED);
    cr_assert_neq(init()->producer_id, old->producer_id);
}

Test(txn, the_timeout_runs_from_the_first_partition_across_failovers_and_failed_writes)
{
    struct txn_call *producer = init();

    pass_time(2 * TIMEOUT_MS);
    add(producer, "a0");
    pass_time(TIMEOUT_MS / 2);
    add(producer, "b0");
    fail_over();
    pass_time(TIMEOUT_MS / 2 - 1);
    cr_assert_str_eq(summary(), "Ongoing 0 a0 b0");

    stage.holds_writes = true;
    pass_time(1);
    stage.holds_writes = false;
    finish_write(ERR_NOT_ENOUGH_REPLICAS);
    pass_time(100);
    cr_assert_str_eq(summary(), "PrepareAbort 1 a0 b0");
    cr_assert_eq(end(producer, true)->error, ERR_PRODUCER_FENCED);
    finish_markers();
    cr_assert_eq(stage.counts[TXN_TIMED_OUT], 1);
    cr_assert_eq(stage.counts[TXN_BEGAN], stage.counts[TXN_ABORTED] + stage.counts[TXN_RELEASED]);
}

Test(txn, a_successor_commits_the_decision_again_before_it_sends_any_marker)
{
    end(given_open("a0 b0"), true);
    finish_marker(ERR_NONE);

    stage.holds_writes = true;
    fail_over();
    finish_write(ERR_NOT_ENOUGH_REPLICAS);
    pass_time(10 * TIMEOUT_MS);
    cr_assert_eq(stage.markers.count, 0);
    finish_write(ERR_NONE);
    cr_assert_eq(stage.markers.count, 2);
    cr_assert_eq(next_marker()->coordinator_epoch, 2);
    finish_markers();
    cr_assert_str_eq(summary(), "CompleteCommit 0");
}

Test(txn, a_marker_is_sent_again_wherever_its_partition_goes)
{
    end(given_open("a0"), true);
    int64_t serial = next_marker()->serial;

    finish_marker(ERR_NOT_LEADER_OR_FOLLOWER);
    cr_assert_eq(stage.markers.count, 0);
    pass_time(100);
    cr_assert_not(next_marker()->repeated, "the first was refused, so it cannot come late");
    finish_marker(ERR_NETWORK_EXCEPTION);
    set_leader("a", 0, NO_BROKER, 1);
    pass_time(TIMEOUT_MS);
    cr_assert_eq(stage.markers.count, 0);

    set_leader("a", 0, 2, 2);
    cr_assert(next_marker()->repeated);
    cr_assert_gt(next_marker()->serial, serial);
    cr_assert_eq(stage.markers.items->broker_id, 2);
    finish_marker(ERR_TRANSACTION_COORDINATOR_FENCED);
    cr_assert_str_eq(summary(), "PrepareCommit 0 a0");

    stage.epoch = 3;
    set_leader("__transaction_state", 0, 1, stage.epoch);
    cr_assert_eq(next_marker()->coordinator_epoch, 3, "it leads again, and never heard of epoch 2");
}

Test(txn, a_missing_topic_counts_as_deleted_only_in_metadata_as_new_as_the_coordinator)
{
    struct txn_call *producer = given_open("c0");

    fail_over();
    end(producer, true);
    pass_time(TIMEOUT_MS);
    cr_assert_str_eq(summary(), "PrepareCommit 0 c0");
    set_leader("__transaction_state", 0, 1, stage.epoch);
    cr_assert_str_eq(summary(), "CompleteCommit 0");
}

static size_t count_ids(void)
{
    struct txn_filter filter = txn_filter_of(&(struct list_transactions_request){.duration_ms = -1},
                                             stage.now.wall_ms, &stage.arena);
    txn_listing listing = {0};

    txn_list(stage.coordinator, &filter, &stage.arena, &listing);
    size_t count = listing.count;
    VEC_FREE(listing);
    return count;
}

Test(txn, idle_ids_expire_in_steps_and_an_open_one_does_not)
{
    end(given_open("a0"), true);
    for (int i = 0; i < 1200; i++)
        renew(&(struct txn_call){TXN_INIT, arena_printf(&stage.arena, "job-%d", i), -1, -1});
    pass_time(EXPIRY_MS - 1);
    cr_assert_eq(count_ids(), 1201);
    pass_time(1);
    cr_assert(count_ids() > 1 && count_ids() < 1201);
    pass_time(1000);
    cr_assert_eq(count_ids(), 1);
    fail_over();
    cr_assert_eq(count_ids(), 1);
}

Test(txn, records_are_kafkas_byte_for_byte)
{
    static const uint8_t key[] = {0, 0, 0, 1, 't'};
    /* clang-format off */
    static const uint8_t ongoing[] = {
        0, 0,  0, 0, 0, 0, 0, 0, 0, 1,  0, 0,  0, 0, 0x27, 0x10,  1,
        0, 0, 0, 1,  0, 1, 'a',  0, 0, 0, 2,  0, 0, 0, 0,  0, 0, 0, 1,
        0, 0, 1, 0x8b, 0xcf, 0xe5, 0x68, 0,  0, 0, 1, 0x8b, 0xcf, 0xe5, 0x68, 0,
    };
    /* clang-format on */

    given_open("a1 a0");
    cr_assert_eq(load_be32(stage.log.items[0].value.data + STATE_POSITION + 1), -1, "a null array");
    cr_assert(slice_equal(stage.log.items[1].key, (struct slice){key, sizeof key}));
    cr_assert(slice_equal(stage.log.items[1].value, (struct slice){ongoing, sizeof ongoing}));
}

Test(txn, a_record_that_makes_no_sense_changes_nothing)
{
    given_open("a0");
    struct record record = stage.log.items[1];
    struct error err;

    last_value()[STATE_POSITION] = 9;
    cr_assert_not(txn_replay(stage.coordinator, &record, &err));
    record.value.len--;
    cr_assert_not(txn_replay(stage.coordinator, &record, &err));
    cr_assert_not(txn_replay(stage.coordinator, &(struct record){0}, &err));
    cr_assert_str_eq(summary(), "Ongoing 0 a0");
}

/* Each call would be in order at a successor that had gone on with the id. */
Test(txn, one_that_may_have_been_replaced_fails_no_producer)
{
    struct txn_call *producer = init();
    struct txn_call later = *producer, other = *producer, unknown = *producer;

    later.producer_epoch++;
    other.producer_id++;
    unknown.kind = TXN_COMMIT;
    unknown.transactional_id = slice_of("unknown");
    stage.holds_writes = true;

    struct txn_call *calls[] = {verify(producer, "a0"), end(producer, true), add(&later, "a0"),
                                renew(&later),          add(&other, "a0"),   submit(unknown)};
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        cr_assert_eq(calls[i]->error, UNANSWERED, "call %zu", i);
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        finish_write(ERR_NOT_LEADER_OR_FOLLOWER);
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        cr_assert_eq(calls[i]->error, ERR_NOT_COORDINATOR, "call %zu", i);
    cr_assert_eq(calls[0]->topics.items->partitions.items->error_code, ERR_NONE);
}

Test(txn, a_refusal_keeps_no_id_alive)
{
    struct txn_call *producer = init();

    pass_time(EXPIRY_MS - 1);
    cr_assert_eq(end(producer, true)->error, ERR_INVALID_TXN_STATE);
    cr_assert_str_eq(summary(), "Empty 0");
    pass_time(2 * SWEEP_MS);
    cr_assert_str_eq(summary(), "none");
}

Test(txn, a_verification_waits_only_briefly_for_its_record)
{
    struct txn_call *producer = init();

    stage.holds_writes = true;
    struct txn_call *answer = verify(producer, "a0");
    pass_time(TXN_HOLD_MS);
    cr_assert_eq(answer->error, ERR_COORDINATOR_NOT_AVAILABLE);
    finish_write(ERR_NONE);
}

Test(txn, an_unwritten_refusal_puts_off_no_expiry)
{
    init();
    pass_time(EXPIRY_MS - 1);
    stage.holds_writes = true;
    submit((struct txn_call){TXN_COMMIT, .transactional_id = slice_of("unknown")});
    finish_write(ERR_NOT_ENOUGH_REPLICAS);
    stage.holds_writes = false;
    pass_time(1);
    cr_assert_str_eq(summary(), "none");
}

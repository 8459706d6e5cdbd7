#include "broker/replica/replica.h"

#include <criterion/criterion.h>

/* Broker 1 is this one. With the assignment [1,2,3], these are the members' bits. */
enum {
    A = 1,
    B = 2,
    C = 4,
    LAG_MS = 30000,
    BROKER_EPOCH = 77
};

#define IDS(...) \
    ((struct int32_list){(int32_t[]){__VA_ARGS__}, ARRAY_LEN(((int32_t[]){__VA_ARGS__}))})

static struct replica r;

static void free_replica(void)
{
    replica_free(&r);
}

TestSuite(replica, .fini = free_replica);

static struct leader_and_isr_partition order(int32_t leader, int32_t epoch, struct int32_list isr)
{
    static int32_t assigned[] = {1, 2, 3};

    return (struct leader_and_isr_partition){.leader = leader,
                                             .leader_epoch = epoch,
                                             .partition_epoch = epoch,
                                             .isr = isr,
                                             .replicas = {assigned, 3}};
}

static void obey(struct leader_and_isr_partition what)
{
    cr_assert_eq(replica_check_order(&r, &what), ERR_NONE);
    replica_obey(&r, &what, 0);
}

static void given_log(int64_t end_offset, int64_t high_watermark, int32_t min_insync)
{
    r = replica_new(1, end_offset, high_watermark);
    r.min_insync_replicas = min_insync;
    r.lag_max_ms = LAG_MS;
    replica_stored(&r, end_offset, end_offset, 0);
}

static void given_leader(struct int32_list isr, int32_t min_insync)
{
    given_log(0, 0, min_insync);
    obey(order(1, 5, isr));
}

static struct replica_effects append_to(int64_t end_offset, int64_t now_ms)
{
    return replica_stored(&r, end_offset, end_offset, now_ms);
}

static struct replica_effects fetch(int32_t id, int64_t offset, int64_t now_ms)
{
    cr_assert_eq(replica_check_follower(&r, id, BROKER_EPOCH), ERR_NONE);
    return replica_fetched(&r, id, BROKER_EPOCH, offset, now_ms);
}

static struct replica_effects controller_answers(enum error_code code, int64_t now_ms)
{
    struct alter_partition_member members[REPLICAS_MAX];
    struct alter_partition_partition asked;
    int32_t isr[REPLICAS_MAX];

    cr_assert(replica_proposal(&r, &asked, members));
    for (size_t i = 0; i < asked.new_isr_with_epochs.count; i++)
        isr[i] = members[i].broker_id;
    struct alter_partition_partition_result answer = {
        .error_code = code,
        .leader_epoch = asked.leader_epoch,
        .partition_epoch = asked.partition_epoch + 1,
        .isr = {isr, asked.new_isr_with_epochs.count}};
    return replica_answered(&r, &asked, &answer, now_ms);
}

Test(replica, high_watermark_is_the_smallest_end_in_the_isr)
{
    given_leader(IDS(1, 2, 3), 1);
    append_to(19, 0);

    cr_assert_not(fetch(2, 15, 0).committed, "nothing is known of 3");
    cr_assert(fetch(3, 12, 0).committed);
    cr_assert_eq(r.high_watermark, 12);
    fetch(3, 19, 0);
    cr_assert_eq(r.high_watermark, 15);
}

Test(replica, a_replica_outside_the_isr_is_not_waited_for)
{
    given_leader(IDS(1, 2), 1);
    append_to(10, 0);
    fetch(2, 10, 0);
    fetch(3, 2, 0);
    append_to(20, 0);
    fetch(2, 20, 0);

    cr_assert_eq(r.high_watermark, 20);
}

Test(replica, high_watermark_stands_still_below_the_minimum)
{
    given_leader(IDS(1), 2);

    cr_assert_not(replica_has_enough_insync(&r));
    cr_assert_not(append_to(10, 0).committed);
    cr_assert(fetch(2, 10, 0).propose);
    cr_assert_eq(r.high_watermark, 0, "a proposed member does not make up the minimum");
    cr_assert(controller_answers(ERR_NONE, 0).committed);
    cr_assert_eq(r.high_watermark, 10);
}

Test(replica, the_minimum_is_capped_at_the_replica_count)
{
    given_leader(IDS(1, 2, 3), 5);
    cr_assert(replica_has_enough_insync(&r));
}

Test(replica, only_what_has_settled_on_the_leader_counts)
{
    given_leader(IDS(1, 2), 1);
    replica_stored(&r, 10, 0, 0);

    cr_assert_not(fetch(2, 10, 0).committed);
    cr_assert(replica_stored(&r, 10, 10, 1).committed);
}

Test(replica, silent_follower_counts_until_the_controller_drops_it)
{
    given_leader(IDS(1, 2, 3), 1);
    append_to(10, 0);

    cr_assert_eq(fetch(2, 10, 29000).wake_at_ms, LAG_MS + 1);
    cr_assert_not(replica_tick(&r, LAG_MS).propose, "3 is at the limit");
    cr_assert(replica_tick(&r, LAG_MS + 1).propose);
    cr_assert_eq(r.proposed, A | B);
    cr_assert_eq(r.high_watermark, 0);
    cr_assert(controller_answers(ERR_NONE, LAG_MS + 2).committed);
    cr_assert_eq(r.isr, A | B);
}

Test(replica, an_idle_partition_needs_no_timer_and_lag_starts_with_the_next_append)
{
    given_leader(IDS(1, 2), 1);

    cr_assert_eq(fetch(2, 0, 0).wake_at_ms, NEVER);
    cr_assert_eq(append_to(1, 10 * LAG_MS).wake_at_ms, 11 * LAG_MS + 1);
    cr_assert_not(replica_tick(&r, 10 * LAG_MS + 1).propose);
}

Test(replica, a_follower_that_always_trails_by_one_fetch_stays_in_sync)
{
    given_leader(IDS(1, 2), 1);
    for (int64_t second = 1; second < 100; second++) {
        append_to(second, second * 1000);
        fetch(2, second - 1, second * 1000);
        cr_assert_not(replica_tick(&r, second * 1000).propose);
    }
}

Test(replica, a_follower_that_fetches_but_never_gains_leaves)
{
    given_leader(IDS(1, 2), 1);
    for (int64_t second = 1; r.proposed == 0; second++) {
        cr_assert_leq(second, LAG_MS / 1000 + 2);
        append_to(10 * second, second * 1000);
        fetch(2, second, second * 1000);
        replica_tick(&r, second * 1000);
    }
    cr_assert_eq(r.proposed, A);
}

Test(replica, rejoining_needs_the_high_watermark_and_the_start_of_the_epoch)
{
    given_log(10, 4, 1);
    obey(order(1, 5, IDS(1, 2)));

    cr_assert_not(fetch(3, 9, 0).propose, "past the high watermark, but before the epoch");
    append_to(20, 0);
    fetch(2, 20, 0);
    cr_assert_not(fetch(3, 19, 1000).propose, "in the epoch, but before the high watermark");
    cr_assert(fetch(3, 20, 1000).propose);
}

Test(replica, a_pending_addition_holds_the_high_watermark_until_it_is_refused)
{
    given_leader(IDS(1), 1);
    cr_assert(fetch(2, 0, 0).propose);

    cr_assert_not(append_to(5, 0).committed);
    cr_assert(controller_answers(ERR_REQUEST_TIMED_OUT, 0).propose, "it may have gone through");
    cr_assert_not(controller_answers(ERR_INVALID_UPDATE_VERSION, 0).committed, "likewise");
    cr_assert(controller_answers(ERR_INELIGIBLE_REPLICA, 0).committed);
    cr_assert_not(fetch(2, 5, 1).propose, "not again at once");
    cr_assert(fetch(2, 5, 1000).propose);
}

Test(replica, a_new_incarnation_does_not_sit_out_the_refusal_of_the_old)
{
    given_leader(IDS(1), 1);
    cr_assert(fetch(2, 0, 0).propose);
    controller_answers(ERR_INELIGIBLE_REPLICA, 0);
    cr_assert(replica_fetched(&r, 2, BROKER_EPOCH + 1, 0, 1).propose);
}

Test(replica, a_proposal_names_the_incarnation_that_caught_up)
{
    struct alter_partition_member members[REPLICAS_MAX];
    struct alter_partition_partition asked;

    given_leader(IDS(1), 1);
    append_to(5, 0);
    fetch(2, 5, 0);
    replica_fetched(&r, 2, BROKER_EPOCH + 1, 0, 0); /* It is back with an empty disk. */

    cr_assert(replica_proposal(&r, &asked, members));
    cr_assert_eq(members[1].broker_id, 2);
    cr_assert_eq(members[1].broker_epoch, BROKER_EPOCH);
}

Test(replica, an_earlier_incarnation_or_a_stranger_may_not_fetch)
{
    given_leader(IDS(1, 2), 1);
    fetch(2, 0, 0);

    cr_assert_eq(replica_check_follower(&r, 2, BROKER_EPOCH - 1), ERR_NOT_LEADER_OR_FOLLOWER);
    cr_assert_eq(replica_check_follower(&r, 9, BROKER_EPOCH), ERR_UNKNOWN_LEADER_EPOCH);
    cr_assert_eq(replica_check_follower(&r, 1, BROKER_EPOCH), ERR_UNKNOWN_LEADER_EPOCH);
}

Test(replica, a_follower_can_rejoin_under_writes_that_never_pause)
{
    given_leader(IDS(1), 1);
    for (int64_t round = 1; r.proposed == 0; round++) {
        cr_assert_leq(round, 3);
        append_to(10 * round, round);
        fetch(2, 10 * (round - 1), round);
    }
    cr_assert_eq(r.proposed, A | B);
}

Test(replica, a_follower_that_dies_while_joining_is_waited_for_only_briefly)
{
    given_leader(IDS(1), 1);
    append_to(10, 0);
    fetch(2, 0, 0);
    append_to(20, 0);
    fetch(2, 10, 0);

    struct replica_effects effects = append_to(30, 0);
    cr_assert_not(effects.committed);
    cr_assert_leq(effects.wake_at_ms, 100);
    cr_assert(replica_tick(&r, effects.wake_at_ms).committed);
}

Test(replica, an_answer_from_an_earlier_epoch_changes_nothing)
{
    struct alter_partition_member members[REPLICAS_MAX];
    struct alter_partition_partition asked;

    given_leader(IDS(1), 1);
    fetch(2, 0, 0);
    cr_assert(replica_proposal(&r, &asked, members));
    obey(order(1, 6, IDS(1)));
    fetch(3, 0, 0);

    struct alter_partition_partition_result late = {.leader_epoch = 5, .isr = IDS(1, 2)};
    replica_answered(&r, &asked, &late, 0);
    cr_assert_eq(r.isr, A);
    cr_assert_eq(r.proposed, A | C);
}

Test(replica, a_new_epoch_forgets_where_the_followers_were)
{
    given_leader(IDS(1, 2, 3), 1);
    append_to(10, 0);
    fetch(2, 10, 0);
    obey(order(1, 6, IDS(1, 2)));

    cr_assert_eq(r.high_watermark, 0);
    cr_assert_eq(r.epoch_start_offset, 0, "nobody else led, so nobody showed consumers more");
    obey(order(1, 8, IDS(1, 2)));
    cr_assert_eq(r.epoch_start_offset, 10);
}

Test(replica, stale_and_malformed_orders_are_refused)
{
    given_leader(IDS(1, 2), 1);
    struct leader_and_isr_partition same = order(1, 5, IDS(1, 2)), older = order(2, 4, IDS(2));
    struct leader_and_isr_partition outside = order(1, 6, IDS(2)), foreign = order(2, 6, IDS(2));
    foreign.replicas = IDS(2, 3);

    cr_assert_eq(replica_check_order(&r, &same), ERR_STALE_CONTROLLER_EPOCH);
    cr_assert_eq(replica_check_order(&r, &older), ERR_STALE_CONTROLLER_EPOCH);
    cr_assert_eq(replica_check_order(&r, &outside), ERR_INVALID_REQUEST);
    cr_assert_eq(replica_check_order(&r, &foreign), ERR_UNKNOWN_TOPIC_OR_PARTITION);

    same.partition_epoch++;
    cr_assert_eq(replica_check_order(&r, &same), ERR_NONE, "a newer ISR within the epoch");
    replica_stop(&r);
    cr_assert_eq(replica_check_order(&r, &same), ERR_STALE_CONTROLLER_EPOCH,
                 "never leads it twice");
}

Test(replica, requests_are_fenced_by_epoch_before_leadership)
{
    given_log(0, 0, 1);
    obey(order(2, 5, IDS(1, 2)));

    cr_assert_eq(replica_check_leader(&r, 4), ERR_FENCED_LEADER_EPOCH);
    cr_assert_eq(replica_check_leader(&r, 6), ERR_UNKNOWN_LEADER_EPOCH);
    cr_assert_eq(replica_check_leader(&r, 5), ERR_NOT_LEADER_OR_FOLLOWER);
    cr_assert_eq(replica_check_leader(&r, NO_EPOCH), ERR_NOT_LEADER_OR_FOLLOWER);
}

Test(replica, a_follower_cuts_by_epoch_and_not_at_its_high_watermark)
{
    given_log(10, 2, 1);

    cr_assert_not(replica_diverges((struct epoch_end){3, 10}, 3, 10));
    cr_assert(replica_diverges((struct epoch_end){3, 8}, 3, 10));
    cr_assert(replica_diverges((struct epoch_end){2, 12}, 3, 10));
    cr_assert_eq(replica_cut_offset(&r, (struct epoch_end){3, 8}, (struct epoch_end){3, 10}), 8);
    cr_assert_eq(replica_cut_offset(&r, (struct epoch_end){2, 12}, (struct epoch_end){2, 6}), 6);
    cr_assert_eq(replica_cut_offset(&r, (struct epoch_end){2, 3}, (struct epoch_end){1, 5}), 5);
    cr_assert_eq(replica_cut_offset(&r, (struct epoch_end){2, 7}, (struct epoch_end){-1, -1}), 7);
}

Test(replica, a_followers_high_watermark_stays_within_its_log)
{
    given_log(10, 2, 1);

    cr_assert(replica_learn_high_watermark(&r, 50));
    cr_assert_eq(r.high_watermark, 10);
    cr_assert_not(replica_learn_high_watermark(&r, 7), "a new leader may know less");
    replica_was_cut(&r, 0, 4);
    cr_assert_eq(r.high_watermark, 4);
    replica_was_cut(&r, 90, 90);
    cr_assert_eq(r.high_watermark, 90);
}

Test(replica, one_followers_progress_does_not_hide_that_another_is_stuck)
{
    given_leader(IDS(1, 2, 3), 1);
    for (uint64_t i = 0; i < 5; i++) {
        cr_assert_eq(replica_note_sent(&r, 2, 7, 0, 0), i);
        cr_assert_eq(replica_note_sent(&r, 3, (int64_t)i, 0, 0), 0);
    }
    cr_assert(replica_was_sent(&r, 2, 7) && !replica_was_sent(&r, 3, 7));
}

Test(replica, looks_within_one_waiting_fetch_are_not_repeats)
{
    given_leader(IDS(1, 2, 3), 1);
    cr_assert_eq(replica_note_sent(&r, 2, 7, 1000, 50), 0);
    cr_assert_eq(replica_note_sent(&r, 2, 7, 1000, 1049), 0);
    cr_assert_eq(replica_note_sent(&r, 2, 7, 1000, 1050), 1);
}

Test(replica, only_a_leader_that_stepped_down_is_reinstated_and_by_no_older_state)
{
    struct leader_and_isr_partition again = order(1, 5, IDS(1, 2));

    given_leader(again.isr, 1);
    cr_assert_not(replica_is_reinstated(&r, &again));
    replica_stop(&r);
    cr_assert(replica_is_reinstated(&r, &again));
    again.partition_epoch--;
    cr_assert_not(replica_is_reinstated(&r, &again));
}

Test(replica, the_ordered_minimum_is_that_of_the_controller_in_office)
{
    struct leader_and_isr_partition kafkas = order(1, 5, IDS(1)), ours = kafkas;

    ours.min_isr = 2;
    given_log(0, 0, 1);
    obey(ours);
    cr_assert_not(append_to(10, 0).committed);
    cr_assert(replica_reminded(&r, &kafkas).committed);
    replica_reminded(&r, &ours);
    cr_assert_not(append_to(20, 0).committed);
}

Test(replica, an_order_to_stop_needs_a_current_epoch_or_one_of_the_two_that_stand_for_any)
{
    given_log(0, 0, 1);
    obey(order(1, 5, IDS(1, 2, 3)));

    cr_assert(replica_may_stop(&r, 5) && replica_may_stop(&r, 6));
    cr_assert(replica_may_stop(&r, NO_EPOCH) && replica_may_stop(&r, LEADER_DURING_DELETE));
    cr_assert_not(replica_may_stop(&r, 4));
    cr_assert_not(replica_may_stop(&r, -3));
}

#include "tests/unit/group/stage.h"

TestSuite(rebalance, .init = stage_set_up, .fini = stage_tear_down);

static struct join_group_response m[3];

static void expect_reason(const char *part)
{
    cr_assert_not_null(strstr((const char *)stage.request.reason.data, part), "it was: %s",
                       stage.request.reason.data);
}

static struct call *join_static(const char *instance_id, struct slice member_id)
{
    struct join_group_request *request = new_join(member_id);

    request->instance_id = slice_of(instance_id);
    return join_as(9, request);
}

Test(rebalance, a_generation_waits_for_the_trigger_that_names_it)
{
    stage.now.expects_triggers = true;
    struct call *call = join(SLICE_EMPTY);

    cr_assert_eq(stage.request.generation, 0);
    expect_reason("joined");
    trigger(1, CAUSE_MEMBER);
    cr_assert_not(call->answered);
    trigger(0, CAUSE_MEMBER);
    cr_assert_eq(joined(call)->generation, 1);
}

Test(rebalance, it_waits_half_a_second_at_most_and_a_late_trigger_does_nothing)
{
    stage.now.expects_triggers = true;
    struct call *call = join(SLICE_EMPTY);

    pass_ms(499);
    cr_assert_not(call->answered);
    pass_ms(1);
    sync_as(joined(call), 3);
    trigger(0, CAUSE_MEMBER);
    cr_assert_eq(heartbeat(joined(call)), ERR_NONE);
}

Test(rebalance, the_last_to_leave_empties_the_group_at_once)
{
    stage.now.expects_triggers = true;
    add_member(m, 0);

    cr_assert_eq(leave(&m[0]), ERR_NONE);
    cr_assert_str_eq(group_state(), "Empty");
    expect_reason("left");
}

Test(rebalance, the_first_rebalance_waits_for_as_long_as_members_keep_coming)
{
    stage.config.group_initial_rebalance_delay_ms = 3000;
    struct call *first = join(SLICE_EMPTY);
    pass_ms(2000);
    struct call *second = join(SLICE_EMPTY);

    pass_ms(3999);
    cr_assert_not(first->answered);
    pass_ms(1);
    cr_assert_eq(joined(first)->members.count, 2);
    cr_assert_eq(joined(second)->members.count, 0, "only the leader is told of the others");
}

Test(rebalance, a_silent_member_expires_and_one_that_waits_does_not)
{
    add_member(m, 0);
    add_member(m, 1);
    pass_ms(SESSION_MS - 1);
    cr_assert_eq(heartbeat(&m[1]), ERR_NONE);
    pass_ms(1);

    expect_reason("expired");
    cr_assert_eq(heartbeat(&m[0]), ERR_UNKNOWN_MEMBER_ID);
    struct call *waiting = join(SLICE_EMPTY);
    for (int i = 0; i < 4; i++) {
        cr_assert_eq(heartbeat(&m[1]), ERR_REBALANCE_IN_PROGRESS);
        pass_ms(SESSION_MS / 2);
    }
    cr_assert_eq(joined(join(m[1].member_id))->members.count, 2);
    cr_assert_eq(joined(waiting)->generation, 3);
}

Test(rebalance, a_member_that_only_heartbeats_is_dropped_at_the_rebalance_timeout)
{
    add_member(m, 0);
    struct call *newcomer = join(SLICE_EMPTY);

    for (int64_t ms = 0; ms < REBALANCE_MS; ms += 1000) {
        cr_assert_eq(heartbeat(&m[0]), ERR_REBALANCE_IN_PROGRESS);
        pass_ms(1000);
    }
    cr_assert_eq(joined(newcomer)->members.count, 1);
    cr_assert_eq(heartbeat(&m[0]), ERR_UNKNOWN_MEMBER_ID);
}

Test(rebalance, a_leader_that_never_assigns_is_dropped)
{
    add_member(m, 0);
    struct call *second = join(SLICE_EMPTY);
    m[0] = *joined(join(m[0].member_id));
    struct call *waiting = sync_as(joined(second), 0);

    for (int64_t ms = 0; ms < REBALANCE_MS; ms += 1000) {
        cr_assert_eq(heartbeat(&m[0]), ERR_NONE);
        pass_ms(1000);
    }
    cr_assert(waiting->answered);
    cr_assert_eq(waiting->inner.error, ERR_REBALANCE_IN_PROGRESS);
    cr_assert_eq(heartbeat(&m[0]), ERR_UNKNOWN_MEMBER_ID);
}

Test(rebalance, an_id_that_was_handed_out_is_waited_for_until_it_expires)
{
    add_member(m, 0);
    cr_assert_eq(join_as(4, new_join(SLICE_EMPTY))->inner.error, ERR_MEMBER_ID_REQUIRED);
    cr_assert_eq(heartbeat(&m[0]), ERR_NONE, "it is no member yet");

    struct call *leader = join(m[0].member_id);
    cr_assert_not(leader->answered);
    pass_ms(SESSION_MS);
    cr_assert_eq(joined(leader)->members.count, 1);
}

Test(rebalance, nobody_hears_an_assignment_before_it_is_committed)
{
    stage.holds_writes = true;
    struct call *synced = sync_as(joined(join(SLICE_EMPTY)), 3);

    cr_assert_not(synced->answered);
    finish_writes(ERR_NOT_ENOUGH_REPLICAS);
    cr_assert_eq(synced->inner.error, ERR_COORDINATOR_NOT_AVAILABLE);
    cr_assert_str_eq(group_state(), "PreparingRebalance");
}

Test(rebalance, a_move_of_the_coordinator_fails_what_waits_and_keeps_the_generation)
{
    add_member(m, 0);
    struct call *waiting = join(SLICE_EMPTY);
    size_t requests = stage.request_count;

    move_coordinator();
    cr_assert_eq(waiting->inner.error, ERR_NOT_COORDINATOR);
    pass_ms(SESSION_MS - 1);
    cr_assert_eq(heartbeat(&m[0]), ERR_NONE);
    cr_assert_eq(stage.request_count, requests);
}

Test(rebalance, an_assignment_from_the_log_is_given_out_only_once_it_is_known_to_be_committed)
{
    m[0] = *joined(join(SLICE_EMPTY));
    sync_as(&m[0], 3);
    move_coordinator();

    stage.holds_writes = true;
    struct call *refused = sync_as(&m[0], 3);
    cr_assert_not(refused->answered);
    finish_writes(ERR_NOT_ENOUGH_REPLICAS);
    cr_assert_eq(refused->inner.error, ERR_COORDINATOR_NOT_AVAILABLE);

    struct call *served = sync_as(&m[0], 3);
    finish_writes(ERR_NONE);
    cr_assert(served->answered && served->inner.error == ERR_NONE);
    cr_assert(sync_as(&m[0], 3)->answered, "once is enough");
    cr_assert_eq(heartbeat(&m[0]), ERR_NONE);
}

Test(rebalance, a_static_member_returns_with_no_rebalance_and_fences_its_old_self)
{
    m[0] = *joined(join_static("a", SLICE_EMPTY));
    sync_as(&m[0], 3);

    m[1] = *joined(join_static("a", SLICE_EMPTY));
    cr_assert_eq(m[1].generation, m[0].generation);
    cr_assert(m[1].skip_assignment);
    move_coordinator();
    cr_assert_eq(heartbeat(&m[1]), ERR_NONE);
    cr_assert_eq(join_static("a", m[0].member_id)->inner.error, ERR_FENCED_INSTANCE_ID);
}

Test(rebalance, a_static_leader_too_old_to_skip_the_assignment_hears_that_its_old_self_leads)
{
    struct join_group_request *again = new_join(SLICE_EMPTY);

    m[0] = *joined(join_static("a", SLICE_EMPTY));
    sync_as(&m[0], 3);

    again->instance_id = slice_of("a");
    m[1] = *joined(join_as(8, again));
    cr_assert(slice_equal(m[1].leader, m[0].member_id));
    cr_assert_eq(m[1].members.count, 0);
}

Test(rebalance, a_static_member_that_restarts_before_the_sync_starts_another)
{
    m[0] = *joined(join_static("a", SLICE_EMPTY));
    cr_assert_eq(joined(join_static("a", SLICE_EMPTY))->generation, m[0].generation + 1);
}

Test(rebalance, the_protocol_is_one_that_all_support)
{
    struct join_group_request *picky = new_join(SLICE_EMPTY), *easy = new_join(SLICE_EMPTY);
    struct join_group_protocol both[] = {{slice_of("sticky"), SLICE_EMPTY},
                                         easy->protocols.items[0]};
    easy->protocols = (struct join_group_protocol_list){both, 2};

    m[0] = *joined(join_as(3, easy));
    cr_assert(slice_is(m[0].protocol_name, "sticky"));
    struct call *second = join_as(3, picky);
    easy->member_id = m[0].member_id;
    join_as(3, easy);
    cr_assert(slice_is(joined(second)->protocol_name, "range"));

    picky->protocols.items = both;
    cr_assert_eq(join_as(3, picky)->inner.error, ERR_INCONSISTENT_GROUP_PROTOCOL);
}

Test(rebalance, a_grown_topic_is_asked_about_until_the_trigger_comes_and_then_no_more)
{
    add_member(m, 0);
    size_t requests = stage.request_count;

    topic_has(6);
    cr_assert_eq(stage.request.cause, CAUSE_TOPIC);
    expect_reason("topic t grew from 3 to 6 partitions");
    pass_ms(2000);
    cr_assert_eq(stage.request_count, requests + 2);
    cr_assert_eq(heartbeat(&m[0]), ERR_NONE, "only the trigger starts it");

    trigger(1, CAUSE_TOPIC);
    cr_assert_eq(heartbeat(&m[0]), ERR_REBALANCE_IN_PROGRESS);
    sync_as(joined(join(m[0].member_id)), 3);
    pass_ms(5000);
    cr_assert_eq(stage.request_count, requests + 2);
}

Test(rebalance, growth_during_a_rebalance_needs_another_only_if_the_leader_missed_it)
{
    add_member(m, 0);
    m[0] = *joined(join(m[0].member_id));
    topic_has(6);
    sync_as(&m[0], 6);
    cr_assert_eq(stage.request.cause, CAUSE_MEMBER);

    m[0] = *joined(join(m[0].member_id));
    topic_has(9);
    sync_as(&m[0], 6);
    cr_assert_eq(stage.request.cause, CAUSE_TOPIC);
}

Test(rebalance, growth_while_no_coordinator_was_looking_is_noticed_by_the_next)
{
    add_member(m, 0);
    join(SLICE_EMPTY); /* While it is rebalancing, a change of topic is not asked about. */
    topic_has(6);

    move_coordinator();
    cr_assert_eq(stage.request.cause, CAUSE_TOPIC);
    expect_reason("grew from 3 to 6");
}

static void beat_for_ms(const struct join_group_response *who, int64_t ms)
{
    for (; ms > 0; ms -= 1000) {
        cr_assert_eq(heartbeat(who), ERR_NONE);
        pass_ms(1000);
    }
}

/* The notice comes ahead of the snapshot. */
static size_t given_deleted_topic(void)
{
    add_member(m, 0);
    size_t requests = stage.request_count;

    pass_ms(500); /* So that the grace does not end on another timer. */
    topic_deleted();
    topic_leaves_cluster();
    return requests;
}

Test(rebalance, a_group_that_lets_go_of_a_deleted_topic_by_itself_is_not_rebalanced_again)
{
    size_t requests = given_deleted_topic();

    beat_for_ms(&m[0], 9000);
    cr_assert_eq(stage.request_count, requests);
    m[0] = *joined(join(m[0].member_id));
    sync_as(&m[0], 0);
    beat_for_ms(&m[0], 20000);
    cr_assert_eq(stage.request.cause, CAUSE_MEMBER);
}

Test(rebalance, a_group_that_holds_on_to_a_deleted_topic_is_asked_about_after_ten_seconds)
{
    size_t requests = given_deleted_topic();

    beat_for_ms(&m[0], 10000);
    cr_assert_eq(stage.request_count, requests + 1);
    expect_reason("topic t was deleted");
}

Test(rebalance, a_namesake_is_asked_about_at_once)
{
    size_t requests = given_deleted_topic();

    cr_assert_eq(stage.request_count, requests);
    topic_has(3);
    cr_assert_eq(stage.request_count, requests + 1);
}

Test(rebalance, a_namesake_that_the_leader_missed_is_asked_about)
{
    given_deleted_topic();
    m[0] = *joined(join(m[0].member_id));
    topic_has(3);
    sync_as(&m[0], 0);
    expect_reason("topic t appeared");
}

Test(rebalance, a_late_notice_of_a_deletion_does_not_rebalance_a_group_that_has_let_go)
{
    add_member(m, 0);
    topic_leaves_cluster();
    m[0] = *joined(join(m[0].member_id));
    sync_as(&m[0], 0);
    topic_deleted();
    beat_for_ms(&m[0], 20000);
    cr_assert_eq(stage.request.cause, CAUSE_MEMBER);
}

Test(rebalance, a_namesake_that_no_snapshot_showed_absent_is_asked_about_too)
{
    add_member(m, 0);
    topic_deleted();
    beat_for_ms(&m[0], 10000);
    expect_reason("topic t was deleted");
}

Test(rebalance, absent_static_members_with_no_rebalance_timeout_keep_nobody_busy)
{
    struct join_group_request *request = new_join(SLICE_EMPTY);

    request->instance_id = slice_of("a");
    request->rebalance_timeout_ms = 0;
    sync_as(joined(join_as(9, request)), 3);
    trigger(1, CAUSE_OPERATOR);
    cr_assert_gt(coordinator_wake_at_ms(stage.coordinator), stage.now.ms);
}

struct actor {
    struct join_group_response as;
    struct call *joining, *syncing;
};

static void play(struct actor *actor, unsigned *seed)
{
    if (actor->joining != NULL && actor->joining->answered) {
        actor->as = *(struct join_group_response *)actor->joining->inner.response;
        if (actor->joining->inner.error == ERR_NONE)
            actor->syncing = sync_as(&actor->as, 3);
        actor->joining = NULL;
    } else if (seed != NULL && rand_r(seed) % 20 == 0) {
        leave(&actor->as);
    } else if (actor->joining == NULL) {
        enum error_code code = heartbeat(&actor->as);
        if (code != ERR_NONE)
            actor->joining =
                join(code == ERR_UNKNOWN_MEMBER_ID ? SLICE_EMPTY : actor->as.member_id);
    }
}

Test(rebalance, after_any_turmoil_every_call_is_answered_and_the_group_settles)
{
    for (unsigned round = 1; round <= 50; round++) {
        struct actor actors[5] = {0};
        unsigned seed = round;

        for (int step = 0; step < 300; step++) {
            int dice = rand_r(&seed) % 100;

            stage.holds_writes = rand_r(&seed) % 2;
            stage.now.expects_triggers = rand_r(&seed) % 2;
            if (dice < 70)
                play(&actors[rand_r(&seed) % ARRAY_LEN(actors)], &seed);
            else if (dice < 85)
                pass_ms(rand_r(&seed) % 4000);
            else if (dice < 93)
                trigger(stage.request.generation + rand_r(&seed) % 2, CAUSE_OPERATOR);
            else if (dice < 98)
                finish_writes(dice % 2 ? ERR_NONE : ERR_NOT_ENOUGH_REPLICAS);
            else
                move_coordinator();
        }

        stage.holds_writes = false;
        for (int second = 0; second < 3 * REBALANCE_MS / 1000; second++) {
            for (size_t i = 0; i < ARRAY_LEN(actors); i++)
                play(&actors[i], NULL);
            pass_ms(1000);
        }
        cr_assert_str_eq(group_state(), "Stable", "seed %u", round);
        for (size_t i = 0; i < ARRAY_LEN(actors); i++) {
            cr_assert(actors[i].joining == NULL && actors[i].syncing->answered, "seed %u", round);
            cr_assert_eq(heartbeat(&actors[i].as), ERR_NONE, "seed %u", round);
        }
        stage_tear_down();
        stage_set_up();
    }
}

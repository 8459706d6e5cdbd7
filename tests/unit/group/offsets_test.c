#include "broker/steward/placement.h"
#include "tests/unit/group/stage.h"

TestSuite(offsets, .init = stage_set_up, .fini = stage_tear_down);

static struct join_group_response m[2];

#define BYTES(literal) ((struct slice){(const uint8_t *)(literal), sizeof(literal) - 1})

Test(offsets, a_commit_is_neither_acknowledged_nor_served_before_it_is_replicated)
{
    stage.holds_writes = true;
    struct call *call = commit(NULL, "t", 7);

    cr_assert_not(call->answered);
    cr_assert_eq(committed("t"), -1);
    finish_writes(ERR_NONE);
    cr_assert(call->answered && call->inner.error == ERR_NONE);
    cr_assert_eq(committed("t"), 7);
    move_coordinator();
    cr_assert_eq(committed("t"), 7);
}

Test(offsets, one_that_timed_out_still_counts_if_the_log_keeps_it)
{
    stage.holds_writes = true;
    struct call *call = commit(NULL, "t", 7);

    pass_ms(5000);
    cr_assert_eq(call->inner.error, ERR_REQUEST_TIMED_OUT);
    finish_writes(ERR_NONE);
    cr_assert_eq(committed("t"), 7, "the next coordinator would load it");
}

Test(offsets, a_deposed_coordinator_fails_the_commit_in_flight)
{
    stage.holds_writes = true;
    struct call *call = commit(NULL, "t", 7);

    move_coordinator();
    cr_assert_eq(call->inner.error, ERR_NOT_COORDINATOR);
}

Test(offsets, only_the_current_generation_commits)
{
    add_member(m, 0);
    struct join_group_response stale = m[0];
    struct call *second = join(SLICE_EMPTY);

    cr_assert_eq(commit(&m[0], "t", 1)->inner.error, ERR_NONE, "it may finish before it rejoins");
    m[0] = *joined(join(m[0].member_id));
    cr_assert_eq(commit(joined(second), "t", 2)->inner.error, ERR_REBALANCE_IN_PROGRESS);
    sync_as(&m[0], 3);
    cr_assert_eq(commit(&stale, "t", 3)->inner.error, ERR_ILLEGAL_GENERATION);
    cr_assert_eq(commit(NULL, "t", 4)->inner.error, ERR_UNKNOWN_MEMBER_ID);
    cr_assert_eq(committed("t"), 1);
}

Test(offsets, a_subscribed_topics_offsets_last_while_the_group_has_members)
{
    struct join_group_request *request = new_join(SLICE_EMPTY);
    request->session_timeout_ms = 10 * RETENTION_MS;
    m[0] = *joined(join_as(3, request));
    sync_as(&m[0], 3);
    commit(&m[0], "t", 1);
    commit(&m[0], "dropped", 2);

    pass_ms(RETENTION_MS + SWEEP_MS);
    cr_assert_eq(committed("dropped"), -1);
    leave(&m[0]);
    pass_ms(RETENTION_MS - 1);
    cr_assert_eq(committed("t"), 1);
    pass_ms(SWEEP_MS + 1);
    cr_assert_eq(committed("t"), -1);
    cr_assert_eq(stage.erasures, 1);
    move_coordinator();
    cr_assert_str_eq(group_state(), "Dead");
}

Test(offsets, an_offset_that_was_reset_in_an_old_empty_group_gets_its_full_retention)
{
    add_member(m, 0);
    commit(&m[0], "t", 1);
    leave(&m[0]);
    pass_ms(RETENTION_MS - 1);

    commit(NULL, "t", 2);
    pass_ms(2 * SWEEP_MS);
    cr_assert_eq(committed("t"), 2);
}

Test(offsets, a_group_that_is_being_deleted_takes_nothing_new_and_survives_a_failure)
{
    commit(NULL, "t", 7);
    stage.holds_writes = true;
    struct call *deletion = submit(API_DELETE_GROUPS, 2, NULL, NULL);

    cr_assert_eq(commit(NULL, "t", 8)->inner.error, ERR_COORDINATOR_NOT_AVAILABLE);
    finish_writes(ERR_NOT_ENOUGH_REPLICAS);
    cr_assert_eq(deletion->inner.error, ERR_COORDINATOR_NOT_AVAILABLE);
    cr_assert_eq(committed("t"), 7);

    stage.holds_writes = false;
    cr_assert_eq(submit(API_DELETE_GROUPS, 2, NULL, NULL)->inner.error, ERR_NONE);
    move_coordinator();
    cr_assert_eq(committed("t"), -1);
}

/* Commits to so many topics that their tombstones take three writes, and names them. */
static struct offset_delete_response given_many_offsets(void)
{
    struct offset_delete_response all = {.topics = MESSAGE_LIST(&stage.arena, topic_outcome, 1400)};
    int number = 0;

    EACH(topic, all.topics) {
        *topic = (struct topic_outcome){arena_printf(&stage.arena, "%0200d", number++),
                                        MESSAGE_LIST(&stage.arena, partition_outcome, 1)};
        commit(NULL, (const char *)topic->name.data, 7);
    }
    return all;
}

Test(offsets, a_deletion_fails_if_any_of_its_writes_does_and_can_be_tried_again)
{
    static const enum api_key apis[] = {API_DELETE_GROUPS, API_OFFSET_DELETE};

    for (size_t i = 0; i < ARRAY_LEN(apis); i++) {
        struct offset_delete_response all = given_many_offsets();
        const char *first = (const char *)all.topics.items->name.data;

        stage.holds_writes = true;
        struct call *deletion = submit(apis[i], 0, NULL, &all);
        cr_assert_eq(stage.writes.count, 3);
        finish_write(ERR_NOT_ENOUGH_REPLICAS);
        finish_writes(ERR_NONE);
        cr_assert_eq(committed(first), 7);
        cr_assert_eq(deletion->inner.error, ERR_COORDINATOR_NOT_AVAILABLE);

        stage.holds_writes = false;
        cr_assert_eq(submit(apis[i], 0, NULL, &all)->inner.error, ERR_NONE);
        move_coordinator();
        cr_assert_str_eq(group_state(), "Dead");
    }
}

Test(offsets, a_deleted_topic_takes_its_offsets_with_it_even_if_it_is_back_at_once)
{
    add_member(m, 0);
    commit(&m[0], "t", 1);
    commit(&m[0], "other", 2);

    topic_deleted();
    move_coordinator();
    cr_assert_eq(committed("t"), -1);
    cr_assert_eq(committed("other"), 2);
}

static size_t topics_with_offsets(void)
{
    struct offset_fetch_group_result result = {0};

    submit(API_OFFSET_FETCH, 7, &(struct offset_fetch_group){0}, &result);
    return result.topics.count;
}

static size_t offsets_reported(void)
{
    group_reports reports = {0};

    coordinator_report(stage.coordinator, &stage.arena, &reports);
    cr_assert_eq(reports.count, 1);
    size_t count = reports.items[0]->offsets.count;
    VEC_FREE(reports);
    return count;
}

Test(offsets, a_namesake_inherits_no_offset_though_the_deletion_went_unheard)
{
    cluster_shows(1, 0);
    commit(NULL, "t", 7);
    move_coordinator();
    cr_assert_eq(committed("t"), 7);

    cluster_shows(2, 0);
    cr_assert_eq(committed("t"), -1);
    cr_assert_eq(topics_with_offsets(), 0);
    cr_assert_eq(offsets_reported(), 0);
    pass_ms(SWEEP_MS);
    cr_assert_eq(stage.erasures, 1);

    commit(NULL, "t", 8);
    move_coordinator();
    cr_assert_eq(committed("t"), 8);
    cr_assert_eq(topics_with_offsets(), 1);
    cr_assert_eq(offsets_reported(), 1);
}

Test(offsets, nor_one_that_was_in_flight_or_whose_tombstone_was_refused)
{
    cluster_shows(1, 0);
    stage.holds_writes = true;
    commit(NULL, "t", 7);
    topic_deleted();
    finish_writes(ERR_NONE);
    cluster_shows(2, 0);
    cr_assert_eq(committed("t"), -1);

    commit_in(1, NULL, "t", 8);
    finish_writes(ERR_NONE);
    topic_deleted();
    finish_writes(ERR_NOT_ENOUGH_REPLICAS);
    cluster_shows(3, 0);
    mark(1, true);
    cr_assert_eq(committed("t"), -1);
}

Test(offsets, a_coordinator_whose_snapshot_is_behind_takes_no_offset_for_an_old_topics)
{
    cluster_shows(2, 0);
    commit(NULL, "t", 7);

    stage.leader_epoch = 1;
    move_coordinator();
    cluster_shows(1, 0);
    pass_ms(SWEEP_MS);
    cluster_shows(2, 1);
    cr_assert_eq(committed("t"), 7);
}

Test(offsets, nor_does_it_serve_one_that_may_be_an_old_topics)
{
    struct offset_fetch_group_result result = {0};

    cluster_shows(1, 0);
    commit(NULL, "t", 7);

    stage.leader_epoch = 1;
    move_coordinator();
    cr_assert_eq(committed("t"), 7);
    cluster_shows(2, 0);
    cr_assert_eq(submit(API_OFFSET_FETCH, 7, &(struct offset_fetch_group){0}, &result)->inner.error,
                 ERR_COORDINATOR_LOAD_IN_PROGRESS);
    cluster_shows(2, 1);
    cr_assert_eq(committed("t"), -1);
}

Test(offsets, one_that_names_no_topic_id_stands)
{
    commit(NULL, "t", 7);
    cluster_shows(1, 0);
    move_coordinator();
    cr_assert_eq(committed("t"), 7);
}

Test(offsets, a_partition_named_over_and_over_does_not_multiply_what_is_written)
{
    enum {
        REPEATS = 100000
    };
    struct topic_outcome outcomes = {slice_of("t"),
                                     MESSAGE_LIST(&stage.arena, partition_outcome, REPEATS)};
    struct offset_commit_topic topic = {
        slice_of("t"), MESSAGE_LIST(&stage.arena, offset_commit_partition, REPEATS)};
    struct offset_commit_request request = {.generation = -1, .topics = {&topic, 1}};

    commit(NULL, "t", 7);
    struct call *call = submit(API_OFFSET_COMMIT, 7, &request,
                               &(struct offset_commit_response){.topics = {&outcomes, 1}});
    cr_assert_eq(call->inner.error, ERR_INVALID_COMMIT_OFFSET_SIZE);
    submit(API_OFFSET_DELETE, 0, NULL, &(struct offset_delete_response){.topics = {&outcomes, 1}});
    cr_assert_eq(committed("t"), -1);
    cr_assert_eq(stage.log.count, 3, "the commit, its tombstone, and that of the emptied group");
}

Test(offsets, a_commit_is_stored_in_kafkas_format)
{
    stage.now.wall_ms = 0x0102;
    cluster_shows(9, 0);
    commit(NULL, "t", 7);

    cr_assert(slice_equal(stage.log.items[0].record.key, BYTES("\0\1\0\1g\0\1t\0\0\0\0")));
    cr_assert(slice_equal(stage.log.items[0].record.value,
                          BYTES("\0\3\0\0\0\0\0\0\0\7\0\0\0\0\0\0\0\0\0\0\0\0\1\2")));
    cr_assert(slice_equal(stage.log.items[0].record.headers,
                          BYTES("\x10topic.id\x20\x09\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")));
}

Test(offsets, a_flexible_record_is_read_and_a_foreign_one_skipped)
{
    VEC_PUSH(stage.log, (struct logged){{.key = BYTES("\0\3whatever"), .value = BYTES("?")}, -1});
    VEC_PUSH(stage.log,
             (struct logged){{.key = BYTES("\0\1\0\1g\0\1t\0\0\0\0"),
                              .value = BYTES("\0\4\0\0\0\0\0\0\0\x09\0\0\0\0\1\0\0\0\0\0\0\0\0\0")},
                             -1});
    move_coordinator();
    cr_assert_eq(committed("t"), 9);
}

/* The expected hashes are Java's String.hashCode of the same text. */
Test(offsets, a_group_belongs_to_the_partition_that_kafka_would_choose)
{
    cr_assert_eq(placement_of_name(slice_of("my-group"), 50), 12);
    cr_assert_eq(placement_of_name(SLICE_EMPTY, 50), 0);
    cr_assert_eq(placement_of_name(slice_of("polygenelubricants"), 50), 0, "its hash is INT32_MIN");
    cr_assert_eq(placement_of_name(slice_of("\xc3\xa9"), INT32_MAX), 0xe9);
    cr_assert_eq(placement_of_name(slice_of("\xf0\x9f\x98\x80"), INT32_MAX), 31 * 0xd83d + 0xde00);
    cr_assert_eq(placement_of_name(slice_of("\xe2\x82!"), INT32_MAX), 31 * 0xfffd + '!');
}

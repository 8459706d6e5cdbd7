/* pending_test.c - Offsets that are committed in a transaction. */
#include "tests/unit/group/stage.h"

TestSuite(pending, .init = stage_set_up, .fini = stage_tear_down);

/* Here, and again at a coordinator that has only the log to go by. */
static void expect(int64_t offset, int64_t stable_offset)
{
    for (int coordinator = 0; coordinator < 2; coordinator++) {
        cr_assert_eq(committed("t"), offset);
        cr_assert_eq(committed_stably("t"), stable_offset);
        move_coordinator();
    }
}

Test(pending, they_count_only_once_their_transaction_commits)
{
    commit(NULL, "t", 1);
    cr_assert_eq(commit_in(7, NULL, "t", 2)->inner.error, ERR_NONE);
    cr_assert_eq(committed_stably("other"), -1);
    mark(8, true);
    expect(1, UNSTABLE);
    mark(7, false);
    expect(1, 1);

    commit_in(7, NULL, "t", 3);
    mark(7, true);
    expect(3, 3);
    mark(7, false);
    expect(3, 3);
}

Test(pending, one_is_unstable_from_its_append_and_belongs_to_no_earlier_marker)
{
    stage.holds_writes = true;
    commit_in(7, NULL, "t", 2);
    cr_assert_eq(committed_stably("t"), UNSTABLE);
    finish_writes(ERR_NOT_ENOUGH_REPLICAS);
    cr_assert_eq(committed_stably("t"), -1);

    commit_in(7, NULL, "t", 3);
    mark(7, true);
    finish_writes(ERR_NONE);
    expect(-1, UNSTABLE);
}

Test(pending, the_later_record_wins_whichever_marker_comes_first)
{
    commit_in(7, NULL, "t", 1);
    commit_in(8, NULL, "t", 2);
    mark(8, true);
    mark(7, true);
    expect(2, 2);

    commit_in(7, NULL, "t", 3);
    commit(NULL, "t", 4);
    mark(7, true);
    expect(4, 4);
}

Test(pending, a_member_of_an_earlier_generation_is_fenced)
{
    struct join_group_response m[2];

    add_member(m, 0);
    struct join_group_response stale = m[0];
    add_member(m, 1);
    struct join_group_response stranger = {.generation = m[0].generation,
                                           .member_id = slice_of("x")};

    cr_assert_eq(commit_in(7, &stale, "t", 1)->inner.error, ERR_ILLEGAL_GENERATION);
    cr_assert_eq(commit_in(7, &stranger, "t", 1)->inner.error, ERR_UNKNOWN_MEMBER_ID);
    cr_assert_eq(committed_stably("t"), -1);
    cr_assert_eq(commit_in(7, &m[0], "t", 2)->inner.error, ERR_NONE);
    cr_assert_eq(commit_in(7, NULL, "t", 3)->inner.error, ERR_NONE, "old clients name no member");
}

Test(pending, what_is_deleted_meanwhile_does_not_come_back)
{
    commit_in(7, NULL, "t", 1);
    topic_deleted();
    mark(7, true);
    expect(-1, -1);

    commit_in(7, NULL, "t", 2);
    cr_assert_eq(submit(API_DELETE_GROUPS, 2, NULL, NULL)->inner.error, ERR_NONE);
    mark(7, true);
    expect(-1, -1);
    cr_assert_str_eq(group_state(), "Dead");
}

Test(pending, nothing_expires_under_an_open_transaction)
{
    commit(NULL, "t", 1);
    commit_in(7, NULL, "t", 2);
    pass_ms(RETENTION_MS + SWEEP_MS);
    expect(1, UNSTABLE);
    mark(7, true);
    expect(2, 2);
}

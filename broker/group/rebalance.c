/* rebalance.c - From one generation to the next: why it ends, who is waited for, when it begins. */
#include "broker/group/state.h"
#include "common/base/metrics.h"

enum {
    TRIGGER_WAIT_MS = 500, /* A hung controller or ZooKeeper costs a rebalance this much at most. */
    DEADLINE_MIN_MS = 100, /* A deadline may be renewed, so one of zero would spin. */
};

static struct join_group_member_list list_members(const struct group *group, struct arena *arena)
{
    struct join_group_member_list list =
        MESSAGE_LIST(arena, join_group_member, HASH_COUNT(group->members));
    struct join_group_member *out = list.items;

    for (const struct member *member = group->members; member != NULL; member = member->hh.next)
        *out++ = (struct join_group_member){
            arena_copy(arena, member->id), arena_copy(arena, member->instance_id),
            arena_copy(arena, member_metadata(member, group->protocol_name))};
    return list;
}

void answer_join(struct coordinator *c, struct group *group, struct member *member,
                 enum error_code code)
{
    struct group_call *call = member->joining;

    if (call == NULL)
        return;
    member->joining = NULL;
    group->joining_count--;
    member_keep_alive(c, group, member);

    struct join_group_response *response = call->response;
    if (code != ERR_UNKNOWN_MEMBER_ID)
        response->member_id = arena_copy(call->arena, member->id);
    if (code == ERR_NONE) {
        response->generation = group->generation;
        response->protocol_type = arena_copy(call->arena, group->protocol_type);
        response->protocol_name = arena_copy(call->arena, group->protocol_name);
        if (response->leader.data == NULL)
            response->leader = arena_copy(call->arena, group->leader->id);
        if (slice_equal(response->leader, member->id))
            response->members = list_members(group, call->arena);
    }
    answer(c, call, code);
}

void answer_sync(struct coordinator *c, struct group *group, struct member *member,
                 enum error_code code)
{
    struct group_call *call = member->syncing;

    if (call == NULL)
        return;
    member->syncing = NULL;
    member_keep_alive(c, group, member);
    if (code == ERR_NONE)
        *(struct sync_group_response *)call->response = (struct sync_group_response){
            .protocol_type = arena_copy(call->arena, group->protocol_type),
            .protocol_name = arena_copy(call->arena, group->protocol_name),
            .assignment = arena_copy(call->arena, member->assignment),
        };
    answer(c, call, code);
}

static void set_deadline(struct coordinator *c, struct group *group)
{
    int32_t longest_ms = DEADLINE_MIN_MS;

    for (const struct member *member = group->members; member != NULL; member = member->hh.next)
        longest_ms = MAX(longest_ms, member->rebalance_timeout_ms);
    group->deadline_ms = c->now.ms + longest_ms;
    group_wake_by(c, group, group->deadline_ms);
}

static void prepare(struct coordinator *c, struct group *group, struct slice reason,
                    int64_t wait_ms)
{
    SAY_INFO(c, "group %.*s is ending generation %d: %.*s", NAME_ARGS(group->id), group->generation,
             SLICE_ARGS(reason));
    metric_add(METRIC_REBALANCES, 1);
    slice_replace(&group->rebalance_reason, reason);
    group->rebalance_at_wall_ms = c->now.wall_ms;
    for (struct member *member = group->members; member != NULL; member = member->hh.next) {
        answer_sync(c, group, member, ERR_REBALANCE_IN_PROGRESS);
        /* An assignment that was not committed was never anyone's. */
        if (group->state == STATE_COMPLETING)
            slice_replace(&member->assignment, SLICE_EMPTY);
    }
    group->gather_until_ms = group->state == STATE_EMPTY
                                 ? c->now.ms + c->spec.config->group_initial_rebalance_delay_ms
                                 : 0;
    group->gathered_more = false;
    group->released_at_ms = c->now.ms + wait_ms;
    set_deadline(c, group);
    group_enter(c, group, STATE_PREPARING);
}

void rebalance_for(struct coordinator *c, struct group *group, const struct member *member,
                   const char *deed)
{
    if (group->state == STATE_PREPARING)
        return;

    struct slice reason =
        arena_printf(&c->effects_arena, "member %.*s %s", NAME_ARGS(member->id), deed);
    emit_for(c, GROUP_REQUEST, group->id,
             (struct rebalance){group->generation, CAUSE_MEMBER, reason});
    prepare(c, group, reason, c->now.expects_triggers ? TRIGGER_WAIT_MS : 0);
}

bool rebalance_on_demand(struct coordinator *c, struct group *group, struct error *err)
{
    if (group->members == NULL)
        return fail(err, ERR_UNKNOWN_MEMBER_ID, "it has no members");
    emit_for(c, GROUP_REQUEST, group->id,
             (struct rebalance){group->generation, CAUSE_OPERATOR, slice_of("an operator asked")});
    return true;
}

void rebalance_triggered(struct coordinator *c, struct group *group,
                         const struct rebalance *trigger)
{
    /* The log does not say why an earlier coordinator began this generation, but its trigger does.
     */
    if (group->rebalance_reason.data == NULL && trigger->generation == group->generation - 1) {
        slice_replace(&group->rebalance_reason, trigger->reason);
        group->rebalance_at_wall_ms = MAX(group->state_since_wall_ms, 0);
    }
    if (trigger->generation != group->generation || group->members == NULL)
        return;
    if (group->state == STATE_PREPARING) {
        group->released_at_ms = c->now.ms;
        return;
    }
    if (trigger->cause == CAUSE_TOPIC)
        interests_catch_up(c, group);
    prepare(c, group, trigger->reason, 0);
}

void member_evict(struct coordinator *c, struct group *group, struct member *member,
                  const char *deed)
{
    answer_join(c, group, member, ERR_UNKNOWN_MEMBER_ID);
    answer_sync(c, group, member, ERR_UNKNOWN_MEMBER_ID);
    rebalance_for(c, group, member, deed);
    member_remove(group, member);
    group_show_soon(c, group);
}

static void expire_candidates(struct coordinator *c, struct group *group)
{
    struct member *candidate, *next;

    HASH_ITER(hh, group->candidates, candidate, next) {
        if (candidate->expires_at_ms > c->now.ms) {
            group_wake_by(c, group, candidate->expires_at_ms);
            continue;
        }
        HASH_DEL(group->candidates, candidate);
        member_free(candidate);
    }
}

void members_expire(struct coordinator *c, struct group *group)
{
    bool syncing = group->state == STATE_COMPLETING || group->state == STATE_STABLE;
    bool sync_overdue = syncing && group->deadline_ms <= c->now.ms;
    struct member *member, *next;

    if (sync_overdue)
        group->deadline_ms = NEVER;
    else if (syncing)
        group_wake_by(c, group, group->deadline_ms);

    HASH_ITER(hh, group->members, member, next) {
        if (member->joining != NULL || member->syncing != NULL)
            continue;
        if (member->expires_at_ms <= c->now.ms)
            member_evict(c, group, member, "expired");
        else if (sync_overdue && !member->synced)
            member_evict(c, group, member, "never asked for its assignment");
        else
            group_wake_by(c, group, member->expires_at_ms);
    }
    expire_candidates(c, group);
}

/* The first rebalance waits for more members, and again for as long as they keep coming. */
static bool still_gathering(struct coordinator *c, struct group *group)
{
    if (group->gather_until_ms <= c->now.ms && group->gathered_more) {
        group->gather_until_ms =
            MIN(c->now.ms + c->spec.config->group_initial_rebalance_delay_ms, group->deadline_ms);
        group->gathered_more = false;
    }
    return group->gather_until_ms > c->now.ms;
}

/* When to look again, or 0 if the wait for the members and the controller is over. */
static int64_t waits_until_ms(struct coordinator *c, struct group *group)
{
    bool first = group->gather_until_ms != 0;
    bool all_here =
        group->joining_count == HASH_COUNT(group->members) && (first || group->candidates == NULL);

    /* Tools expect a group to be empty as soon as its last member has left. */
    if (all_here && group->members == NULL)
        return 0;
    if (first && still_gathering(c, group))
        return group->gather_until_ms;
    if (!all_here && group->deadline_ms > c->now.ms)
        return group->deadline_ms;
    return group->released_at_ms > c->now.ms ? group->released_at_ms : 0;
}

/* Static members keep their place until their session ends. Returns a member that has joined. */
static struct member *drop_absentees(struct coordinator *c, struct group *group)
{
    struct member *member, *next, *present = NULL;

    HASH_ITER(hh, group->members, member, next) {
        if (member->joining != NULL)
            present = present && member != group->leader ? present : member;
        else if (member->instance_id.data == NULL)
            member_evict(c, group, member, "did not rejoin");
    }
    return present;
}

static void begin_empty(struct coordinator *c, struct group *group)
{
    struct group_write *write = write_new(group, NULL);

    slice_replace(&group->protocol_name, (struct slice){0});
    group_enter(c, group, STATE_EMPTY);
    /* If this is lost, the next coordinator loads the old members, and they expire. */
    record_group(c, write, group);
    write_submit(c, write);
}

static void begin_generation(struct coordinator *c, struct group *group, struct member *leader)
{
    group->leader = leader;
    group->assigned = group->replayed = false;
    slice_replace(&group->protocol_name, group_choose_protocol(group));
    set_deadline(c, group);
    group_enter(c, group, STATE_COMPLETING);
    for (struct member *member = group->members; member != NULL; member = member->hh.next) {
        member->synced = member->stale_metadata = false;
        slice_replace(&member->assignment, SLICE_EMPTY);
        answer_join(c, group, member, ERR_NONE);
    }
}

void rebalance_advance(struct coordinator *c, struct group *group)
{
    if (group->state != STATE_PREPARING)
        return;

    int64_t until_ms = waits_until_ms(c, group);
    if (until_ms != 0) {
        group_wake_by(c, group, until_ms);
        return;
    }

    struct member *leader = drop_absentees(c, group);
    if (leader == NULL && group->members != NULL) {
        set_deadline(c, group); /* Only absent static members are left, and none can lead. */
        return;
    }
    group->generation = group->generation % INT32_MAX + 1;
    if (leader == NULL)
        begin_empty(c, group);
    else
        begin_generation(c, group, leader);
    interests_update(c, group);
}

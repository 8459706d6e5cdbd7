/* coordinator.c - Takes in events, and keeps the effects, the writes and the deadlines. */
#include "broker/group/state.h"

enum {
    /* The view is told this long after a change, so that a burst makes one report. */
    SHOW_MEMBERS_MS = 100,
    SHOW_OFFSETS_MS = 4000,
};

struct coordinator *coordinator_new(const struct coordinator_spec *spec)
{
    struct coordinator *c = xmalloc(sizeof *c);

    *c = (struct coordinator){.spec = *spec, .wake_at_ms = NEVER};
    return c;
}

void coordinator_free(struct coordinator *c)
{
    INVARIANT(c->writes == NULL && c->effects.count == 0);
    while (c->groups != NULL)
        group_free(c, c->groups);
    cluster_release(c->cluster);
    VEC_FREE(c->effects);
    arena_free(&c->effects_arena);
    free(c);
}

void emit(struct coordinator *c, struct group_effect effect)
{
    VEC_PUSH(c->effects, effect);
}

void emit_for(struct coordinator *c, int kind, struct slice group_id, struct rebalance rebalance)
{
    emit(c, (struct group_effect){.kind = (unsigned)kind,
                                  .group_id = arena_copy(&c->effects_arena, group_id),
                                  .rebalance = rebalance});
}

void answer(struct coordinator *c, struct group_call *call, enum error_code code)
{
    call->error = code;
    emit(c, (struct group_effect){.kind = GROUP_ANSWER, .call = call});
}

bool coordinator_next_effect(struct coordinator *c, struct group_effect *effect)
{
    if (c->effects_taken < c->effects.count) {
        *effect = c->effects.items[c->effects_taken++];
        return true;
    }
    c->effects_taken = c->effects.count = 0;
    arena_free(&c->effects_arena);
    return false;
}

void group_wake_by(struct coordinator *c, struct group *group, int64_t at_ms)
{
    group->wake_at_ms = MIN(group->wake_at_ms, at_ms);
    c->wake_at_ms = MIN(c->wake_at_ms, at_ms);
}

static void show_within(struct coordinator *c, struct group *group, int64_t delay_ms)
{
    group->show_at_ms = MIN(group->show_at_ms, c->now.ms + delay_ms);
    group_wake_by(c, group, group->show_at_ms);
}

void group_show_soon(struct coordinator *c, struct group *group)
{
    show_within(c, group, SHOW_MEMBERS_MS);
}

/* A group that never had a generation has left nothing in the log, so it needs no tombstone. */
static bool is_vacant(const struct group *group)
{
    return group->state == STATE_EMPTY && group->generation == 0 && group->offsets == NULL &&
           group->pendings == NULL && group->candidates == NULL && group->writes == 0;
}

/* Every event on a group ends here. The group may be gone afterwards. */
static void conclude(struct coordinator *c, struct group *group)
{
    if (group == NULL)
        return;
    rebalance_advance(c, group);
    if (is_vacant(group)) {
        emit_for(c, GROUP_ERASE, group->id, (struct rebalance){0});
        group_free(c, group);
    }
}

/* Writes -------------------------------------------------------------------------------------- */

struct group_write *write_new(struct group *group, write_done *done)
{
    struct group_write *write = xmalloc(sizeof *write);

    *write = (struct group_write){.group = group, .done = done, .generation = group->generation};
    return write;
}

void write_discard(struct group_write *write)
{
    pending_discard(write->pending);
    VEC_FREE(write->records);
    arena_free(&write->arena);
    free(write);
}

void write_submit(struct coordinator *c, struct group_write *write)
{
    INVARIANT(write->records.count > 0);
    write->deadline_ms = c->now.ms + c->spec.config->offsets_commit_timeout_ms;
    write->group->writes++;
    write->group->commits += write->is_commit;
    if (write->done != NULL)
        c->wake_at_ms = MIN(c->wake_at_ms, write->deadline_ms);
    DL_APPEND(c->writes, write);
    emit(c, (struct group_effect){.kind = GROUP_APPEND,
                                  .call = write->call,
                                  .write = write,
                                  .records = {write->records.items, write->records.count},
                                  .transactional = write->pending != NULL});
}

/* What a client can act on: look for the coordinator again, or try again. */
static enum error_code as_coordinator_error(enum error_code code)
{
    switch (code) {
    case ERR_NONE:
    case ERR_REQUEST_TIMED_OUT:
    case ERR_INVALID_PRODUCER_EPOCH:
        return code;
    case ERR_INVALID_TXN_STATE: /* A marker overtook it. The next try is verified afresh. */
        return ERR_COORDINATOR_LOAD_IN_PROGRESS;
    case ERR_NOT_LEADER_OR_FOLLOWER:
    case ERR_KAFKA_STORAGE_ERROR:
        return ERR_NOT_COORDINATOR;
    case ERR_MESSAGE_TOO_LARGE:
    case ERR_RECORD_LIST_TOO_LARGE:
        return ERR_INVALID_COMMIT_OFFSET_SIZE;
    default:
        return ERR_COORDINATOR_NOT_AVAILABLE;
    }
}

static void tell_writer(struct coordinator *c, struct group_write *write, enum error_code code)
{
    write_done *done = write->done;

    write->done = NULL;
    if (done != NULL)
        done(c, write, as_coordinator_error(code));
}

static void write_free(struct coordinator *c, struct group_write *write)
{
    write->group->writes--;
    write->group->commits -= write->is_commit;
    DL_DELETE(c->writes, write);
    write_discard(write);
}

void coordinator_written(struct coordinator *c, struct group_write *write, enum error_code code,
                         struct moment now)
{
    struct group *group = write->group;

    c->now = now;
    if (code == ERR_NONE) {
        records_apply_offsets(c, write);
        show_within(c, group,
                    group->offsets && write->is_commit ? SHOW_OFFSETS_MS : SHOW_MEMBERS_MS);
    } else {
        for (struct group_write *rest = write->next; rest && rest->is_sequel; rest = rest->next)
            rest->prior_code = code;
    }
    if (write->is_burial) {
        group->state = STATE_EMPTY;
        if (code == ERR_NONE)
            group->generation = 0;
    }
    tell_writer(c, write, code != ERR_NONE ? code : write->prior_code);
    write_free(c, write);
    conclude(c, group);
}

void coordinator_marked(struct coordinator *c, const struct marker *marker, struct moment now)
{
    struct group *group;

    c->now = now;
    while ((group = pending_end_next(c, marker)) != NULL) {
        show_within(c, group, SHOW_OFFSETS_MS);
        conclude(c, group);
    }
}

/* Events -------------------------------------------------------------------------------------- */

static void take_rebalance(struct coordinator *c, struct group *group, struct group_call *call)
{
    struct rebalance_group_response *response = call->response;
    struct error err;

    if (group == NULL) {
        answer(c, call, ERR_GROUP_ID_NOT_FOUND);
        return;
    }
    response->generation = group->generation;
    if (c->now.expects_triggers
            ? rebalance_on_demand(c, group, &err)
            : fail(&err, ERR_COORDINATOR_NOT_AVAILABLE, "ZooKeeper or the controller is away")) {
        answer(c, call, ERR_NONE);
        return;
    }
    response->error_message = arena_copy(call->arena, slice_of(err.message));
    answer(c, call, err.code);
}

static call_handler *handler_of(enum api_key api)
{
    static const struct {
        enum api_key api;
        call_handler *handler;
    } handlers[] = {
        {API_HEARTBEAT, take_heartbeat},       {API_OFFSET_COMMIT, take_commit},
        {API_TXN_OFFSET_COMMIT, take_commit},  {API_JOIN_GROUP, take_join},
        {API_SYNC_GROUP, take_sync},           {API_LEAVE_GROUP, take_leave},
        {API_OFFSET_FETCH, take_offset_fetch}, {API_OFFSET_DELETE, take_offset_delete},
        {API_DESCRIBE_GROUPS, take_describe},  {API_DELETE_GROUPS, take_delete},
        {API_REBALANCE_GROUP, take_rebalance},
    };

    for (size_t i = 0;; i++) {
        INVARIANT(i < ARRAY_LEN(handlers));
        if (handlers[i].api == api)
            return handlers[i].handler;
    }
}

void coordinator_submit(struct coordinator *c, struct group_call *call, struct moment now)
{
    struct group *group = group_find(c, call->group_id);
    bool reads_only = call->api == API_OFFSET_FETCH || call->api == API_DESCRIBE_GROUPS;

    c->now = now;
    if (group != NULL && group->state == STATE_DEAD && !reads_only)
        answer(c, call, ERR_COORDINATOR_NOT_AVAILABLE);
    else if (call->arena->total_bytes > GROUP_ANSWER_MAX_BYTES)
        answer(c, call, ERR_INVALID_REQUEST);
    else
        handler_of(call->api)(c, group, call);
    conclude(c, group ? group : group_find(c, call->group_id));
}

void coordinator_triggered(struct coordinator *c, struct slice group_id,
                           const struct rebalance *trigger, struct moment now)
{
    struct group *group = group_find(c, group_id);

    c->now = now;
    if (group != NULL)
        rebalance_triggered(c, group, trigger);
    conclude(c, group);
}

void coordinator_asked(struct coordinator *c, struct slice group_id, struct moment now)
{
    struct group *group = group_find(c, group_id);
    struct error err;

    c->now = now;
    if (group ? rebalance_on_demand(c, group, &err)
              : fail(&err, ERR_GROUP_ID_NOT_FOUND, "there is no such group"))
        return;
    emit_for(c, GROUP_DECLINE, group_id,
             (struct rebalance){.reason = arena_copy(&c->effects_arena, slice_of(err.message))});
}

void coordinator_see_cluster(struct coordinator *c, struct cluster *cluster, struct moment now)
{
    struct cluster *old = c->cluster;

    c->now = now;
    c->cluster = cluster_retain(cluster);
    for (struct group *group = c->groups; group != NULL && cluster != old; group = group->hh.next)
        interests_review(c, group);
    cluster_release(old);
}

void coordinator_topic_deleted(struct coordinator *c, struct slice topic, struct moment now)
{
    c->now = now;
    for (struct group *group = c->groups; group != NULL; group = group->hh.next) {
        offsets_erase_topic(c, group, topic);
        interests_lose(c, group, topic);
    }
}

void coordinator_start(struct coordinator *c, struct cluster *cluster, struct moment now)
{
    struct group *group, *next;

    c->now = now;
    c->cluster = cluster_retain(cluster);
    c->wake_at_ms = c->sweep_at_ms = now.ms + c->spec.config->offsets_retention_check_interval_ms;

    HASH_ITER(hh, c->groups, group, next) {
        for (struct member *member = group->members; member != NULL; member = member->hh.next)
            member_keep_alive(c, group, member);
        group->replayed = true;
        interests_restore(c, group);
        group_show_soon(c, group);
        if (HASH_COUNT(group->members) > (unsigned)c->spec.config->group_max_size)
            rebalance_for(c, group, group->leader, "leads more members than group.max.size");
        conclude(c, group);
    }
}

static void tick_group(struct coordinator *c, struct group *group)
{
    group->wake_at_ms = NEVER;
    members_expire(c, group);
    interests_review(c, group);
    if (group->show_at_ms <= c->now.ms) {
        group->show_at_ms = NEVER;
        emit(c, (struct group_effect){.kind = GROUP_SHOW, .report = group_report(c, group)});
    }
    group_wake_by(c, group, group->show_at_ms);
}

void coordinator_tick(struct coordinator *c, struct moment now)
{
    bool sweep = now.ms >= c->sweep_at_ms;
    struct group *group, *next;
    struct group_write *write;

    c->now = now;
    if (sweep)
        c->sweep_at_ms = now.ms + c->spec.config->offsets_retention_check_interval_ms;
    c->wake_at_ms = c->sweep_at_ms;

    DL_FOREACH(c->writes, write) {
        if (write->deadline_ms <= now.ms)
            tell_writer(c, write, ERR_REQUEST_TIMED_OUT);
        else if (write->done != NULL)
            c->wake_at_ms = MIN(c->wake_at_ms, write->deadline_ms);
    }
    HASH_ITER(hh, c->groups, group, next) {
        if (sweep)
            offsets_sweep(c, group);
        if (group->wake_at_ms > now.ms) {
            c->wake_at_ms = MIN(c->wake_at_ms, group->wake_at_ms);
            continue;
        }
        tick_group(c, group);
        conclude(c, group);
    }
}

int64_t coordinator_wake_at_ms(const struct coordinator *c)
{
    return c->wake_at_ms;
}

void coordinator_resign(struct coordinator *c)
{
    INVARIANT(c->effects.count == 0);
    while (c->writes != NULL) {
        if (c->writes->done != NULL && c->writes->call != NULL)
            answer(c, c->writes->call, ERR_NOT_COORDINATOR);
        write_free(c, c->writes);
    }
    for (struct group *group = c->groups; group != NULL; group = group->hh.next) {
        for (struct member *member = group->members; member != NULL; member = member->hh.next) {
            answer_join(c, group, member, ERR_NOT_COORDINATOR);
            answer_sync(c, group, member, ERR_NOT_COORDINATOR);
        }
        emit_for(c, GROUP_RELEASE, group->id, (struct rebalance){0});
    }
}

/* membership.c - JoinGroup, SyncGroup, Heartbeat and LeaveGroup, answered as Kafka answers them. */
#include "broker/group/state.h"

enum {
    MEMBER_ID_REQUIRED_SINCE = 4,
    BATCHED_LEAVE_SINCE = 3,
    SKIP_ASSIGNMENT_SINCE = 9,
    ID_PREFIX_MAX = 1024,
    PROTOCOLS_MAX = 100, /* Choosing among them is quadratic. Clients offer two or three. */
};

/* What members are told when their group's record was not stored. */
static enum error_code as_membership_error(enum error_code code)
{
    if (code == ERR_REQUEST_TIMED_OUT)
        return ERR_REBALANCE_IN_PROGRESS;
    return code == ERR_INVALID_COMMIT_OFFSET_SIZE ? ERR_UNKNOWN_SERVER_ERROR : code;
}

/* JoinGroup ----------------------------------------------------------------------------------- */

static struct slice new_member_id(const struct coordinator *c, const struct group_call *call)
{
    const struct join_group_request *in = call->request;
    struct slice prefix = in->instance_id.data ? in->instance_id : call->client_id;
    struct uuid id = c->spec.random_id();
    char text[2 * sizeof id.bytes + sizeof "----"] = "";
    char *at = text;

    for (size_t i = 0; i < sizeof id.bytes; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *at++ = '-';
        *at++ = "0123456789abcdef"[id.bytes[i] >> 4];
        *at++ = "0123456789abcdef"[id.bytes[i] & 0xf];
    }
    prefix.len = MIN(prefix.len, ID_PREFIX_MAX);
    return arena_printf(call->arena, "%.*s-%s", SLICE_ARGS(prefix), text);
}

static bool has_room(const struct coordinator *c, const struct group *group,
                     const struct member *member)
{
    size_t limit = (size_t)c->spec.config->group_max_size;

    /* During a rebalance the first to come stay, which is how a group sheds an excess. */
    if (group->state == STATE_PREPARING)
        return (member != NULL && member->joining != NULL) || group->joining_count < limit;
    return member != NULL || HASH_COUNT(group->members) < limit;
}

static bool is_compatible(const struct group *group, const struct join_group_request *in)
{
    if (in->protocol_type.len == 0 || in->protocols.count > PROTOCOLS_MAX ||
        (group->members != NULL && !slice_equal(group->protocol_type, in->protocol_type)))
        return false;
    EACH(protocol, in->protocols)
        if (group_supports(group, protocol->name))
            return true;
    return false;
}

static bool offers_the_same(const struct member *member, const struct join_group_request *in)
{
    if (member->protocols.count != in->protocols.count)
        return false;
    for (size_t i = 0; i < in->protocols.count; i++)
        if (!slice_equal(member->protocols.items[i].name, in->protocols.items[i].name) ||
            !slice_equal(member->protocols.items[i].metadata, in->protocols.items[i].metadata))
            return false;
    return true;
}

static void await_join(struct coordinator *c, struct group *group, struct member *member,
                       struct group_call *call)
{
    const struct join_group_request *in = call->request;

    answer_join(c, group, member, ERR_REBALANCE_IN_PROGRESS); /* It has given up on that one. */
    member->joining = call;
    group->joining_count++;
    member->session_timeout_ms = in->session_timeout_ms;
    member->rebalance_timeout_ms =
        call->version > 0 ? in->rebalance_timeout_ms : in->session_timeout_ms;
    member_set_protocols(member, in->protocols);
    slice_replace(&member->client_id, call->client_id.data ? call->client_id : SLICE_EMPTY);
    slice_replace(&member->client_host, call->client_host);
    group_show_soon(c, group);
}

static void admit(struct coordinator *c, struct group *group, struct member *member,
                  struct group_call *call)
{
    const struct join_group_request *in = call->request;

    slice_replace(&group->protocol_type, in->protocol_type);
    slice_replace(&member->instance_id, in->instance_id);
    member_add(group, member);
    await_join(c, group, member, call);
    group->gathered_more = true;
    rebalance_for(c, group, member, "joined");
}

/* A client that times out and asks again must not leave a member behind that it knows nothing of.
 */
static void offer_id(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct join_group_request *in = call->request;
    struct join_group_response *response = call->response;

    response->member_id = new_member_id(c, call);
    struct member *candidate = member_new(response->member_id);
    candidate->session_timeout_ms = in->session_timeout_ms;
    HASH_ADD_KEYPTR(hh, group->candidates, candidate->id.data, (unsigned)candidate->id.len,
                    candidate);
    member_keep_alive(c, group, candidate);
    answer(c, call, ERR_MEMBER_ID_REQUIRED);
}

static void on_replacement_stored(struct coordinator *c, struct group_write *write,
                                  enum error_code code)
{
    struct group *group = write->group;
    struct member *member = member_find(group->members, write->member_id);

    if (member == NULL || member->joining == NULL || group->state != STATE_STABLE ||
        group->generation != write->generation)
        return;

    struct group_call *call = member->joining;
    struct join_group_response *response = call->response;
    /* A leader must not assign again. Before it could be told so, it was told that another leads.
     */
    if (member == group->leader && code == ERR_NONE) {
        response->skip_assignment = true;
        if (call->version < SKIP_ASSIGNMENT_SINCE)
            response->leader = arena_copy(call->arena, write->former_id);
    }
    answer_join(c, group, member, as_membership_error(code));
}

/* A static member is back under a new id. Whoever still uses the old one is fenced. */
static void replace_static(struct coordinator *c, struct group *group, struct member *member,
                           struct group_call *call)
{
    struct slice former_id = arena_copy(call->arena, member->id);

    answer_join(c, group, member, ERR_FENCED_INSTANCE_ID);
    answer_sync(c, group, member, ERR_FENCED_INSTANCE_ID);
    member_rename(group, member, new_member_id(c, call));
    await_join(c, group, member, call);

    /* Before the group is stable, the leader may be assigning to the old id. */
    if (group->state != STATE_STABLE ||
        !slice_equal(group_choose_protocol(group), group->protocol_name)) {
        rebalance_for(c, group, member, "restarted");
        return;
    }
    struct group_write *write = write_new(group, on_replacement_stored);
    write->member_id = arena_copy(&write->arena, member->id);
    write->former_id = arena_copy(&write->arena, former_id);
    record_group(c, write, group);
    write_submit(c, write);
}

static void rejoin(struct coordinator *c, struct group *group, struct member *member,
                   struct group_call *call)
{
    bool same = offers_the_same(member, call->request);
    /* A leader rejoins to say that the assignment is out of date. */
    bool insists = group->state == STATE_STABLE && member == group->leader;

    await_join(c, group, member, call);
    if (!same || insists)
        rebalance_for(c, group, member, same ? "asked for a new assignment" : "resubscribed");
    else if (group->state != STATE_PREPARING)
        answer_join(c, group, member, ERR_NONE); /* It missed the answer. */
}

void take_join(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct join_group_request *in = call->request;
    const struct config *config = c->spec.config;
    enum error_code code = ERR_UNKNOWN_MEMBER_ID;
    bool known = in->member_id.len > 0;

    if (in->session_timeout_ms < config->group_min_session_timeout_ms ||
        in->session_timeout_ms > config->group_max_session_timeout_ms) {
        answer(c, call, ERR_INVALID_SESSION_TIMEOUT);
        return;
    }
    if (group == NULL && known) {
        answer(c, call, ERR_UNKNOWN_MEMBER_ID);
        return;
    }

    group = group_get(c, call->group_id);
    struct member *candidate =
        in->instance_id.data ? NULL : member_find(group->candidates, in->member_id);
    struct member *member = known ? member_identify(group, in->member_id, in->instance_id, &code)
                                  : member_find_static(group, in->instance_id);
    if (candidate != NULL)
        HASH_DEL(group->candidates, candidate);

    if (!has_room(c, group, member)) {
        if (member != NULL)
            member_evict(c, group, member, "is over group.max.size");
        ((struct join_group_response *)call->response)->member_id = SLICE_EMPTY;
        answer(c, call, ERR_GROUP_MAX_SIZE_REACHED);
    } else if (!is_compatible(group, in)) {
        answer(c, call, ERR_INCONSISTENT_GROUP_PROTOCOL);
    } else if (member != NULL) {
        (known ? rejoin : replace_static)(c, group, member, call);
    } else if (known && candidate == NULL) {
        answer(c, call, code);
    } else if (!known && in->instance_id.data == NULL &&
               call->version >= MEMBER_ID_REQUIRED_SINCE) {
        offer_id(c, group, call);
    } else {
        admit(c, group, member_new(known ? in->member_id : new_member_id(c, call)), call);
    }
    if (candidate != NULL)
        member_free(candidate);
}

/* SyncGroup ----------------------------------------------------------------------------------- */

static void on_assignment_stored(struct coordinator *c, struct group_write *write,
                                 enum error_code code)
{
    struct group *group = write->group;

    if (group->state != STATE_COMPLETING || group->generation != write->generation)
        return;
    for (struct member *member = group->members; member != NULL; member = member->hh.next)
        answer_sync(c, group, member, as_membership_error(code));
    if (code != ERR_NONE) {
        rebalance_for(c, group, group->leader,
                      code == ERR_INVALID_COMMIT_OFFSET_SIZE
                          ? "made an assignment that is over max.message.bytes"
                          : "made an assignment that could not be replicated");
        group_wake_by(c, group, c->now.ms);
        return;
    }
    group_enter(c, group, STATE_STABLE);
    SAY_INFO(c, "group %.*s is stable in generation %d, with %u members", NAME_ARGS(group->id),
             group->generation, HASH_COUNT(group->members));
    interests_review(c, group);
}

static void store_assignment(struct coordinator *c, struct group *group,
                             const struct sync_group_request *in)
{
    struct group_write *write = write_new(group, on_assignment_stored);

    group->assigned = true;
    EACH(given, in->assignments) {
        struct member *member = member_find(group->members, given->member_id);
        if (member != NULL)
            slice_replace(&member->assignment, given->assignment);
    }
    record_group(c, write, group);
    write_submit(c, write);
}

static void on_replayed_stored(struct coordinator *c, struct group_write *write,
                               enum error_code code)
{
    struct group *group = write->group;

    if (group->state != STATE_STABLE || group->generation != write->generation)
        return;
    group->replayed &= code != ERR_NONE;
    for (struct member *member = group->members; member != NULL; member = member->hh.next)
        answer_sync(c, group, member, as_membership_error(code));
}

/* With too few replicas in sync, a coordinator loads what is not committed. A successor without it
 * would number another generation alike, and give the same partitions to other members. */
static void store_replayed(struct coordinator *c, struct group *group)
{
    struct group_write *write = write_new(group, on_replayed_stored);

    record_group(c, write, group);
    write_submit(c, write);
}

static bool contradicts(struct slice claimed, struct slice actual)
{
    return claimed.data != NULL && !slice_equal(claimed, actual);
}

void take_sync(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct sync_group_request *in = call->request;
    enum error_code code;
    struct member *member =
        member_of_generation(group, in->generation, in->member_id, in->instance_id, &code);

    if (member == NULL) {
        answer(c, call, code);
    } else if (contradicts(in->protocol_type, group->protocol_type) ||
               contradicts(in->protocol_name, group->protocol_name)) {
        answer(c, call, ERR_INCONSISTENT_GROUP_PROTOCOL);
    } else if (group->state == STATE_PREPARING) {
        answer(c, call, ERR_REBALANCE_IN_PROGRESS);
    } else {
        answer_sync(c, group, member, ERR_REBALANCE_IN_PROGRESS); /* It has given up on that one. */
        member->syncing = call;
        member->synced = true;
        if (group->state == STATE_STABLE && group->replayed)
            store_replayed(c, group);
        else if (group->state == STATE_STABLE)
            answer_sync(c, group, member, ERR_NONE);
        else if (member == group->leader && !group->assigned)
            store_assignment(c, group, in);
    }
}

/* Heartbeat and LeaveGroup -------------------------------------------------------------------- */

void take_heartbeat(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct heartbeat_request *in = call->request;
    enum error_code code;
    struct member *member =
        member_of_generation(group, in->generation, in->member_id, in->instance_id, &code);

    if (member == NULL) {
        answer(c, call, code);
    } else {
        member_keep_alive(c, group, member);
        call->stale_metadata = member->stale_metadata;
        member->stale_metadata = false;
        answer(c, call, group->state == STATE_PREPARING ? ERR_REBALANCE_IN_PROGRESS : ERR_NONE);
    }
}

static enum error_code leave(struct coordinator *c, struct group *group, struct slice id,
                             struct slice instance_id)
{
    enum error_code code = ERR_UNKNOWN_MEMBER_ID;

    if (group == NULL)
        return code;
    struct member *candidate = member_find(group->candidates, id);
    if (candidate != NULL) {
        HASH_DEL(group->candidates, candidate);
        member_free(candidate);
        return ERR_NONE;
    }

    /* An operator removes a static member by its instance id alone. */
    struct member *member = id.len == 0 ? member_find_static(group, instance_id)
                                        : member_identify(group, id, instance_id, &code);
    if (member == NULL)
        return code;
    member_evict(c, group, member, "left");
    return ERR_NONE;
}

void take_leave(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct leave_group_request *in = call->request;
    struct leave_group_response *response = call->response;

    if (call->version < BATCHED_LEAVE_SINCE) {
        answer(c, call, leave(c, group, in->member_id, (struct slice){0}));
        return;
    }
    response->members = MESSAGE_LIST(call->arena, leave_group_result, in->members.count);
    for (size_t i = 0; i < in->members.count; i++) {
        const struct leave_group_member *leaver = &in->members.items[i];

        response->members.items[i] = (struct leave_group_result){
            leaver->member_id, leaver->instance_id,
            (int16_t)leave(c, group, leaver->member_id, leaver->instance_id)};
    }
    answer(c, call, ERR_NONE);
}

/* group.c - The tables of groups and members, and what can be read straight from them. */
#include "broker/group/state.h"

void slice_replace(struct slice *owned, struct slice value)
{
    char *copy = slice_dup(value);

    free((void *)owned->data);
    *owned = (struct slice){(const uint8_t *)copy, value.len};
}

static void slice_free(struct slice *owned)
{
    slice_replace(owned, (struct slice){0});
}

struct group *group_find(const struct coordinator *c, struct slice id)
{
    struct group *group;

    HASH_FIND(hh, c->groups, id.data, (unsigned)id.len, group);
    return group;
}

struct group *group_get(struct coordinator *c, struct slice id)
{
    struct group *group = group_find(c, id);

    if (group != NULL)
        return group;
    group = xmalloc(sizeof *group);
    *group = (struct group){
        .state_since_wall_ms = -1, .deadline_ms = NEVER, .show_at_ms = NEVER, .wake_at_ms = NEVER};
    slice_replace(&group->id, id);
    HASH_ADD_KEYPTR(hh, c->groups, group->id.data, (unsigned)id.len, group);
    return group;
}

void group_drop_members(struct group *group)
{
    while (group->members != NULL)
        member_remove(group, group->members);
    while (group->candidates != NULL) {
        struct member *candidate = group->candidates;

        HASH_DEL(group->candidates, candidate);
        member_free(candidate);
    }
}

void group_free(struct coordinator *c, struct group *group)
{
    HASH_DEL(c->groups, group);
    group_drop_members(group);
    while (group->pendings != NULL)
        pending_end(c, group->pendings, false);
    offsets_free(&group->offsets);
    arena_free(&group->interests_arena);
    slice_free(&group->id);
    slice_free(&group->protocol_type);
    slice_free(&group->protocol_name);
    slice_free(&group->rebalance_reason);
    free(group);
}

void group_enter(struct coordinator *c, struct group *group, enum group_state state)
{
    group->state = state;
    group->state_since_wall_ms = c->now.wall_ms;
    group_show_soon(c, group);
}

const char *group_state_name(const struct group *group)
{
    static const char *const names[] = {
        [STATE_EMPTY] = "Empty",
        [STATE_PREPARING] = "PreparingRebalance",
        [STATE_COMPLETING] = "CompletingRebalance",
        [STATE_STABLE] = "Stable",
        [STATE_DEAD] = "Dead",
    };
    return names[group->state];
}

bool group_supports(const struct group *group, struct slice protocol)
{
    for (const struct member *member = group->members; member != NULL; member = member->hh.next)
        if (member_metadata(member, protocol).data == NULL)
            return false;
    return true;
}

struct slice group_choose_protocol(const struct group *group)
{
    struct join_group_protocol_list offered = group->members->protocols;
    size_t *votes = xcalloc(offered.count, sizeof *votes);
    bool *common = xcalloc(offered.count, sizeof *common);
    size_t best = 0;

    for (size_t i = 0; i < offered.count; i++)
        common[i] = group_supports(group, offered.items[i].name);

    /* Each member votes for its favourite among those that all support. Joining ensures one. */
    for (const struct member *member = group->members; member != NULL; member = member->hh.next) {
        size_t vote = offered.count;

        EACH(protocol, member->protocols)
            for (size_t i = 0; i < offered.count && vote == offered.count; i++)
                if (common[i] && slice_equal(offered.items[i].name, protocol->name))
                    vote = i;
        INVARIANT(vote < offered.count);
        if (++votes[vote] > votes[best])
            best = vote;
    }
    free(votes);
    free(common);
    return offered.items[best].name;
}

struct member *member_find(const struct member *table, struct slice id)
{
    struct member *member = NULL;

    if (id.len > 0)
        HASH_FIND(hh, table, id.data, (unsigned)id.len, member);
    return member;
}

struct member *member_find_static(const struct group *group, struct slice instance_id)
{
    struct member *member = NULL;

    if (instance_id.data != NULL)
        HASH_FIND(by_instance, group->static_members, instance_id.data, (unsigned)instance_id.len,
                  member);
    return member;
}

struct member *member_identify(const struct group *group, struct slice id, struct slice instance_id,
                               enum error_code *code)
{
    struct member *member = NULL;

    if (group != NULL)
        member = instance_id.data ? member_find_static(group, instance_id)
                                  : member_find(group->members, id);
    if (member != NULL && slice_equal(member->id, id))
        return member;
    *code = member ? ERR_FENCED_INSTANCE_ID : ERR_UNKNOWN_MEMBER_ID;
    return NULL;
}

struct member *member_of_generation(const struct group *group, int32_t generation, struct slice id,
                                    struct slice instance_id, enum error_code *code)
{
    struct member *member = member_identify(group, id, instance_id, code);

    if (member == NULL || generation == group->generation)
        return member;
    *code = ERR_ILLEGAL_GENERATION;
    return NULL;
}

struct member *member_new(struct slice id)
{
    struct member *member = xcalloc(1, sizeof *member);

    slice_replace(&member->id, id);
    return member;
}

void member_add(struct group *group, struct member *member)
{
    HASH_ADD_KEYPTR(hh, group->members, member->id.data, (unsigned)member->id.len, member);
    if (member->instance_id.data != NULL)
        HASH_ADD_KEYPTR(by_instance, group->static_members, member->instance_id.data,
                        (unsigned)member->instance_id.len, member);
    if (group->leader == NULL)
        group->leader = member;
}

void member_rename(struct group *group, struct member *member, struct slice id)
{
    HASH_DEL(group->members, member);
    slice_replace(&member->id, id);
    HASH_ADD_KEYPTR(hh, group->members, member->id.data, (unsigned)member->id.len, member);
}

void member_remove(struct group *group, struct member *member)
{
    INVARIANT(member->joining == NULL && member->syncing == NULL);
    HASH_DEL(group->members, member);
    if (member->instance_id.data != NULL)
        HASH_DELETE(by_instance, group->static_members, member);
    if (group->leader == member)
        group->leader = group->members;
    member_free(member);
}

void member_free(struct member *member)
{
    slice_free(&member->id);
    slice_free(&member->instance_id);
    slice_free(&member->client_id);
    slice_free(&member->client_host);
    slice_free(&member->assignment);
    arena_free(&member->arena);
    free(member);
}

void member_set_protocols(struct member *member, struct join_group_protocol_list protocols)
{
    arena_free(&member->arena);
    member->protocols = MESSAGE_LIST(&member->arena, join_group_protocol, protocols.count);
    for (size_t i = 0; i < protocols.count; i++)
        member->protocols.items[i] =
            (struct join_group_protocol){arena_copy(&member->arena, protocols.items[i].name),
                                         arena_copy(&member->arena, protocols.items[i].metadata)};
}

struct slice member_metadata(const struct member *member, struct slice protocol)
{
    EACH(offered, member->protocols)
        if (slice_equal(offered->name, protocol))
            return offered->metadata;
    return (struct slice){0};
}

void member_keep_alive(struct coordinator *c, struct group *group, struct member *member)
{
    member->expires_at_ms = c->now.ms + member->session_timeout_ms;
    group_wake_by(c, group, member->expires_at_ms);
}

/* describe.c - Groups as others see them: DescribeGroups, ListGroups and the view's reports. */
#include "broker/group/state.h"

#include <strings.h>

#define GROUP_TYPE "classic"

void take_describe(struct coordinator *c, struct group *group, struct group_call *call)
{
    struct described_group *out = call->response;
    struct arena *arena = call->arena;

    out->state = slice_of(group ? group_state_name(group) : "Dead");
    if (group == NULL) {
        answer(c, call, ERR_NONE);
        return;
    }

    bool stable = group->state == STATE_STABLE;
    out->protocol_type = arena_copy(arena, group->protocol_type);
    if (stable)
        out->protocol_name = arena_copy(arena, group->protocol_name);
    out->members = MESSAGE_LIST(arena, described_member, HASH_COUNT(group->members));

    struct described_member *shown = out->members.items;
    for (const struct member *member = group->members; member != NULL; member = member->hh.next)
        *shown++ = (struct described_member){
            arena_copy(arena, member->id),
            arena_copy(arena, member->instance_id),
            arena_copy(arena, member->client_id),
            arena_copy(arena, member->client_host),
            stable ? arena_copy(arena, member_metadata(member, group->protocol_name)) : SLICE_EMPTY,
            stable ? arena_copy(arena, member->assignment) : SLICE_EMPTY,
        };
    answer(c, call, ERR_NONE);
}

static bool passes(struct string_list filter, const char *word)
{
    EACH(wanted, filter)
        if (wanted->len == strlen(word) &&
            strncasecmp((const char *)wanted->data, word, wanted->len) == 0)
            return true;
    return filter.count == 0;
}

void coordinator_list(const struct coordinator *c, const struct list_groups_request *request,
                      struct arena *arena, group_listing *out)
{
    if (!passes(request->types_filter, GROUP_TYPE))
        return;
    for (const struct group *group = c->groups; group != NULL; group = group->hh.next)
        if (passes(request->states_filter, group_state_name(group)))
            VEC_PUSH(*out, (struct listed_group){arena_copy(arena, group->id),
                                                 arena_copy(arena, group->protocol_type),
                                                 slice_of(group_state_name(group)),
                                                 slice_of(GROUP_TYPE)});
}

static struct reported_member report_member(const struct group *group, const struct member *member,
                                            bool subscribed, struct arena *arena)
{
    struct reported_member out = {
        .id = arena_copy(arena, member->id),
        .instance_id = arena_copy(arena, member->instance_id),
        .client_id = arena_copy(arena, member->client_id),
        .host = arena_copy(arena, member->client_host),
    };
    struct slice metadata = member_metadata(member, group->protocol_name);

    /* The slash is how Java prints an address, and tools expect it, but it is no part of it. */
    if (out.host.len > 0 && out.host.data[0] == '/')
        out.host = (struct slice){out.host.data + 1, out.host.len - 1};
    if (metadata.data == NULL)
        metadata = member->protocols.items[0].metadata;
    if (subscribed)
        out.subscription = consumer_subscribed_topics(arena_copy(arena, metadata), arena);
    return out;
}

static void report_members(const struct group *group, bool subscriptions,
                           struct group_report *report, struct arena *arena)
{
    bool of_consumers = slice_is(group->protocol_type, CONSUMER_PROTOCOL_TYPE);
    VEC(struct reported_owner) owners = {0};

    report->members.items =
        arena_array(arena, HASH_COUNT(group->members), sizeof *report->members.items);
    for (const struct member *member = group->members; member != NULL; member = member->hh.next) {
        struct reported_member shown =
            report_member(group, member, of_consumers && subscriptions, arena);
        struct topic_partitions_list assigned = {0};

        report->members.items[report->members.count++] = shown;
        if (of_consumers && group->state != STATE_COMPLETING)
            assigned = consumer_assigned_partitions(arena_copy(arena, member->assignment), arena);
        EACH(topic, assigned)
            EACH(partition, topic->partitions)
                VEC_PUSH(owners, (struct reported_owner){topic->name, *partition, shown.id});
    }
    report->owners = (struct reported_owner_list){
        arena_memdup(arena, owners.items, owners.count * sizeof *owners.items), owners.count};
    VEC_FREE(owners);
}

static struct group_report *report_group(const struct coordinator *c, const struct group *group,
                                         bool subscriptions, struct arena *arena)
{
    struct group_report *report = arena_alloc(arena, sizeof *report);

    report->id = arena_copy(arena, group->id);
    report->state = group_state_name(group);
    report->generation = group->generation;
    report->protocol_type = arena_copy(arena, group->protocol_type);
    report->protocol_name = arena_copy(arena, group->protocol_name);
    if (group->leader != NULL)
        report->leader = arena_copy(arena, group->leader->id);
    report->rebalance_reason = arena_copy(arena, group->rebalance_reason);
    report->rebalance_at_ms = group->rebalance_at_wall_ms;
    report_members(group, subscriptions, report, arena);

    report->offsets.items =
        arena_array(arena, HASH_COUNT(group->offsets), sizeof *report->offsets.items);
    for (const struct offset *offset = group->offsets; offset != NULL; offset = offset->hh.next)
        if (!offset_is_orphan(c, offset))
            report->offsets.items[report->offsets.count++] = (struct reported_offset){
                arena_copy(arena, offset->topic), offset->partition, offset->value.offset};
    return report;
}

struct group_report *group_report(const struct coordinator *c, const struct group *group)
{
    struct arena arena = {0};
    struct group_report *report = report_group(c, group, true, &arena);

    report->arena = arena;
    return report;
}

/* Without subscriptions: they are members times topics, and every scrape would pay for them. */
void coordinator_report(const struct coordinator *c, struct arena *arena, group_reports *out)
{
    for (const struct group *group = c->groups; group != NULL; group = group->hh.next)
        VEC_PUSH(*out, report_group(c, group, false, arena));
}

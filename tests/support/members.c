#include "tests/support/members.h"

#include "common/base/containers.h"
#include "common/protocol/versioned.h"
#include "tests/support/cluster.h"
#include "tests/support/scenario.h"

enum {
    LONG_TIMEOUT_MS = 300000
};

static struct member *members;

struct member *member_new(const struct member *spec)
{
    struct member *member = arena_memdup(test_arena(), spec, sizeof *spec);

    member->topics = spec->topics ? spec->topics : "orders";
    member->protocol_type = spec->protocol_type ? spec->protocol_type : CONSUMER_PROTOCOL_TYPE;
    if (spec->session_timeout_ms == 0)
        member->session_timeout_ms = LONG_TIMEOUT_MS;
    if (spec->rebalance_timeout_ms == 0)
        member->rebalance_timeout_ms = LONG_TIMEOUT_MS;
    member->id = "";
    member->absent = true;
    if (spec->client == NULL)
        member_reconnect(member);
    LL_APPEND(members, member);
    return member;
}

void member_reconnect(struct member *member)
{
    member->client = broker_connect(coordinator_of(member->group));
    member->joining = NULL;
}

struct join_group_request *new_join(const struct member *member)
{
    struct join_group_request *request = MESSAGE_NEW(test_arena(), join_group_request);
    struct consumer_subscription subscription = {names_parse(member->topics)};

    request->group_id = slice_of(member->group);
    request->session_timeout_ms = member->session_timeout_ms;
    request->rebalance_timeout_ms = member->rebalance_timeout_ms;
    request->member_id = slice_of(member->id);
    request->instance_id = slice_of(member->instance_id);
    request->protocol_type = slice_of(member->protocol_type);
    request->protocols = MESSAGE_LIST(test_arena(), join_group_protocol, 1);
    request->protocols.items->name = slice_of("in-turn");
    request->protocols.items->metadata =
        versioned_encode(consumer_subscription_schema(), 0, &subscription, test_arena());
    return request;
}

static struct slice share_of(const struct member *leader, size_t turn)
{
    struct string_list topics = names_parse(leader->topics);
    struct consumer_assignment share = {MESSAGE_LIST(test_arena(), topic_partitions, topics.count)};

    for (size_t t = 0; t < topics.count; t++) {
        struct metadata_response *metadata = client_call(
            leader->client, API_METADATA, NEWEST, new_metadata(text_of(topics.items[t]), false));
        const char *indexes = "";

        for (size_t i = turn; i < metadata->topics.items->partitions.count;
             i += leader->joined->members.count)
            indexes = textf("%s,%zu", indexes, i);
        share.topics.items[t] = (struct topic_partitions){topics.items[t], ids_parse(indexes)};
    }
    return versioned_encode(consumer_assignment_schema(), 0, &share, test_arena());
}

struct sync_group_request *new_sync(const struct member *member)
{
    struct sync_group_request *request = MESSAGE_NEW(test_arena(), sync_group_request);
    struct join_group_member_list all = member->joined->members;

    request->group_id = slice_of(member->group);
    request->generation = member->generation;
    request->member_id = slice_of(member->id);
    request->instance_id = slice_of(member->instance_id);
    request->protocol_type = slice_of(member->protocol_type);
    request->protocol_name = member->joined->protocol_name;
    request->assignments = MESSAGE_LIST(test_arena(), sync_group_assignment, all.count);
    for (size_t i = 0; i < all.count; i++)
        request->assignments.items[i] =
            (struct sync_group_assignment){all.items[i].member_id, share_of(member, i)};
    return request;
}

struct heartbeat_request *new_heartbeat(const struct member *member)
{
    struct heartbeat_request *request = MESSAGE_NEW(test_arena(), heartbeat_request);

    *request = (struct heartbeat_request){slice_of(member->group), member->generation,
                                          slice_of(member->id), slice_of(member->instance_id)};
    return request;
}

struct leave_group_request *new_leave(const struct member *member)
{
    struct leave_group_request *request = MESSAGE_NEW(test_arena(), leave_group_request);

    request->group_id = slice_of(member->group);
    request->members = MESSAGE_LIST(test_arena(), leave_group_member, 1);
    request->members.items->member_id = request->member_id = slice_of(member->id);
    request->members.items->instance_id = slice_of(member->instance_id);
    return request;
}

void member_send_join(struct member *member)
{
    if (*member->id == '\0' && member->instance_id == NULL) {
        struct join_group_response *response =
            client_call(member->client, API_JOIN_GROUP, NEWEST, new_join(member));

        CHECK_CODE(response->error_code, ERR_MEMBER_ID_REQUIRED);
        member->id = text_of(response->member_id);
    }
    member->joining = client_send(member->client, API_JOIN_GROUP, NEWEST, new_join(member));
    member->absent = false;
}

int16_t member_await_join(struct member *member)
{
    member->joined = client_receive(member->client, member->joining);
    member->joining = NULL;
    member->absent = member->joined->error_code != ERR_NONE;
    if (!member->absent) {
        member->id = text_of(member->joined->member_id);
        member->generation = member->joined->generation;
    }
    return member->joined->error_code;
}

int16_t member_sync(struct member *member)
{
    struct sync_group_response *response =
        client_call(member->client, API_SYNC_GROUP, NEWEST, new_sync(member));

    member->assignment = response->assignment;
    return response->error_code;
}

static bool takes_part(const struct member *member, const char *group)
{
    return !member->absent && strcmp(member->group, group) == 0;
}

void group_rejoin(const char *group)
{
    struct member *member;

    LL_FOREACH(members, member)
        if (takes_part(member, group) && member->joining == NULL)
            member_send_join(member);
    LL_FOREACH(members, member)
        if (takes_part(member, group))
            CHECK_CODE(member_await_join(member), ERR_NONE);
    LL_FOREACH(members, member)
        if (takes_part(member, group) && slice_is(member->joined->leader, member->id))
            CHECK_CODE(member_sync(member), ERR_NONE);
    LL_FOREACH(members, member)
        if (takes_part(member, group) && !slice_is(member->joined->leader, member->id))
            CHECK_CODE(member_sync(member), ERR_NONE);
}

struct member *member_enter(struct member *member)
{
    size_t before = group_describe(member->group)->members.count;

    /* A join of the others that overtook this one would make a generation without it. */
    member_send_join(member);
    EVENTUALLY(group_describe(member->group)->members.count > before);
    group_rejoin(member->group);
    return member;
}

int16_t member_heartbeat(struct member *member)
{
    struct heartbeat_response *response =
        client_call(member->client, API_HEARTBEAT, NEWEST, new_heartbeat(member));

    return response->error_code;
}

int16_t member_commit(struct member *member, struct topic_partition partition, int64_t offset)
{
    struct offset_commit_request *request = new_commit(member->group, partition, offset);

    request->generation = member->generation;
    request->member_id = slice_of(member->id);
    request->instance_id = slice_of(member->instance_id);
    return commit_result(client_call(member->client, API_OFFSET_COMMIT, NEWEST, request));
}

int16_t member_leave(struct member *member)
{
    struct leave_group_response *response =
        client_call(member->client, API_LEAVE_GROUP, NEWEST, new_leave(member));

    member->absent = true;
    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->members.count, 1);
    return response->members.items->error_code;
}

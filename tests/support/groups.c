#include "tests/support/groups.h"

#include "tests/support/cluster.h"
#include "tests/support/scenario.h"
#include "tests/support/znodes.h"

static struct described_group *describe_at(int broker, const char *group)
{
    struct describe_groups_request request = {.groups = {(struct slice[]){slice_of(group)}, 1}};
    struct describe_groups_response *response =
        broker_call(broker, API_DESCRIBE_GROUPS, NEWEST, &request);

    CHECK_EQ(response->groups.count, 1);
    return response->groups.items;
}

static int ready_coordinator(const char *group)
{
    struct find_coordinator_request request = {.key = slice_of(group)};

    for (int id = 1; id <= BROKERS_MAX; id++) {
        if (!broker_is_responsive(id))
            continue;
        struct find_coordinator_response *found =
            broker_call(id, API_FIND_COORDINATOR, 3, &request);
        if (found->node_id == id && describe_at(id, group)->error_code == ERR_NONE)
            return id;
    }
    return NO_BROKER;
}

int coordinator_of(const char *group)
{
    int coordinator;

    EVENTUALLY((coordinator = ready_coordinator(group)) != NO_BROKER);
    return coordinator;
}

void *coordinator_call(const char *group, enum api_key api, int version, const void *request)
{
    return broker_call(coordinator_of(group), api, version, request);
}

struct string_list names_parse(const char *names)
{
    char **words = split(names, " ");
    struct string_list list = {arena_array(test_arena(), count_of(words), sizeof *list.items), 0};

    for (; words[list.count] != NULL; list.count++)
        list.items[list.count] = slice_of(words[list.count]);
    return list;
}

struct described_group *group_describe(const char *group)
{
    return describe_at(coordinator_of(group), group);
}

const char *group_state(const char *group)
{
    return text_of(group_describe(group)->state);
}

int16_t group_delete(const char *group)
{
    struct delete_groups_request request = {{(struct slice[]){slice_of(group)}, 1}};
    struct delete_groups_response *response =
        coordinator_call(group, API_DELETE_GROUPS, NEWEST, &request);

    CHECK_EQ(response->results.count, 1);
    return response->results.items->error_code;
}

struct offset_commit_request *new_commit(const char *group, struct topic_partition partition,
                                         int64_t offset)
{
    struct offset_commit_request *request = MESSAGE_NEW(test_arena(), offset_commit_request);

    request->group_id = slice_of(group);
    request->topics = MESSAGE_LIST(test_arena(), offset_commit_topic, 1);
    request->topics.items->name = slice_of(partition.topic);
    request->topics.items->partitions = MESSAGE_LIST(test_arena(), offset_commit_partition, 1);
    request->topics.items->partitions.items->index = partition.index;
    request->topics.items->partitions.items->offset = offset;
    return request;
}

int16_t only_outcome(struct topic_outcome_list topics)
{
    CHECK_EQ(topics.count, 1);
    CHECK_EQ(topics.items->partitions.count, 1);
    return topics.items->partitions.items->error_code;
}

int16_t commit_result(const struct offset_commit_response *response)
{
    return only_outcome(response->topics);
}

int16_t commit(const char *group, struct topic_partition partition, int64_t offset)
{
    return commit_result(
        coordinator_call(group, API_OFFSET_COMMIT, NEWEST, new_commit(group, partition, offset)));
}

static struct topic_partitions_list list_of_one(struct topic_partition partition)
{
    struct topic_partitions_list topics = MESSAGE_LIST(test_arena(), topic_partitions, 1);

    topics.items->name = slice_of(partition.topic);
    topics.items->partitions = ids_parse(textf("%d", partition.index));
    return topics;
}

struct offset_fetch_request *new_offset_fetch(const char *group, struct topic_partition partition)
{
    struct offset_fetch_request *request = MESSAGE_NEW(test_arena(), offset_fetch_request);

    request->groups = MESSAGE_LIST(test_arena(), offset_fetch_group, 1);
    request->groups.items->group_id = request->group_id = slice_of(group);
    request->groups.items->topics = request->topics = list_of_one(partition);
    return request;
}

struct offset_fetch_partition_result *
offset_fetch_result(const struct offset_fetch_response *response)
{
    const struct offset_fetch_group_result *group =
        response->groups.count > 0 ? response->groups.items : NULL;
    struct offset_fetch_topic_result_list topics = group ? group->topics : response->topics;

    CHECK_CODE(group ? group->error_code : response->error_code, ERR_NONE);
    CHECK_EQ(topics.count, 1);
    CHECK_EQ(topics.items->partitions.count, 1);
    return topics.items->partitions.items;
}

int64_t committed(const char *group, struct topic_partition partition)
{
    struct offset_fetch_partition_result *result = offset_fetch_result(
        coordinator_call(group, API_OFFSET_FETCH, NEWEST, new_offset_fetch(group, partition)));

    CHECK_CODE(result->error_code, ERR_NONE);
    return result->offset;
}

int16_t offset_delete(const char *group, struct topic_partition partition)
{
    struct offset_delete_request request = {slice_of(group), list_of_one(partition)};
    struct offset_delete_response *response =
        coordinator_call(group, API_OFFSET_DELETE, NEWEST, &request);

    if (response->error_code != ERR_NONE)
        return response->error_code;
    return only_outcome(response->topics);
}

const char *view_path(const char *name, const char *rest)
{
    return textf("/consumers/%s%s", name, rest);
}

const char *trigger_of(const char *name)
{
    const char *data = znode_read(view_path(name, "/rebalance")).data;
    const char *cause, *reason;
    int generation;

    if (data == NULL)
        return "none";
    json_t *trigger = json_loads(data, 0, NULL);
    if (json_unpack(trigger, "{s:i, s:s, s:s}", "generation", &generation, "cause", &cause,
                    "reason", &reason) != 0)
        FAIL("the trigger is not as documented: %s", data);
    const char *summary = textf("%d %s: %s", generation, cause, reason);
    json_decref(trigger);
    return summary;
}

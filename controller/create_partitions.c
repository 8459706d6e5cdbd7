/* CreatePartitions: checks that a topic may grow, and drafts it with its new partitions. */
#include "common/base/topic_name.h"
#include "controller/drafts.h"

static struct draft_terms terms(const struct controller_call *call)
{
    const struct create_partitions_request *request = call->request;

    return (struct draft_terms){request->topics.count, request->timeout_ms, request->validate_only};
}

static struct slice topic_name(const struct controller_call *call, size_t index)
{
    const struct create_partitions_request *request = call->request;

    return request->topics.items[index].name;
}

static void set_error(struct controller_call *call, size_t index, enum error_code code,
                      const char *message)
{
    struct create_partitions_response *response = call->response;

    response->results.items[index] = (struct create_partitions_result){
        topic_name(call, index), (int16_t)code, arena_copy(call->arena, slice_of(message))};
}

static void respond(struct controller_call *call)
{
    struct create_partitions_response *response =
        MESSAGE_NEW(call->arena, create_partitions_response);

    response->results = MESSAGE_LIST(call->arena, create_partitions_result, terms(call).topics);
    call->response = response;
    for (size_t i = 0; i < response->results.count; i++)
        set_error(call, i, ERR_NONE, NULL);
}

static bool check_growth(const struct topic *topic, const struct create_partitions_topic *asked,
                         struct error *err)
{
    if (topic == NULL || topic->partitions.count == 0)
        return fail(err, ERR_UNKNOWN_TOPIC_OR_PARTITION, "The topic '%.*s' does not exist.",
                    SLICE_ARGS(asked->name));
    if (topic_name_is_internal(topic->name))
        return fail(err, ERR_INVALID_TOPIC_EXCEPTION,
                    "Internal topic '%.*s' cannot grow: its number of partitions decides where "
                    "each key is kept, so more would move groups away from their offsets.",
                    SLICE_ARGS(topic->name));

    EACH(partition, topic->partitions)
        if (partition_moving(*partition))
            return fail(err, ERR_REASSIGNMENT_IN_PROGRESS,
                        "A partition reassignment is in progress for the topic '%.*s'.",
                        SLICE_ARGS(topic->name));

    int32_t current = (int32_t)topic->partitions.count;
    if (asked->count < current)
        return fail(err, ERR_INVALID_PARTITIONS,
                    "Topic currently has %d partitions, which is higher than the requested %d.",
                    current, asked->count);
    if (asked->count == current)
        return fail(err, ERR_INVALID_PARTITIONS, "Topic already has %d partitions.", current);
    return true;
}

static bool assign_as_told(const struct machine *machine,
                           struct create_partitions_assignment_list assignments,
                           size_t replication_factor, struct draft *draft, struct error *err)
{
    size_t increase = draft->znode.partitions.count - draft->kept;
    size_t partition = draft->kept;

    if (assignments.count != increase)
        return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                    "Increasing the number of partitions by %zu but %zu assignments provided.",
                    increase, assignments.count);
    EACH(assignment, assignments) {
        struct int32_list ids = assignment->broker_ids;
        EACH(id, ids)
            if (broker_staying(machine, *id) == NULL)
                return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                            "Unknown broker(s) in replica assignment: %d.", *id);
        if (!replica_list_check(ids, err))
            return false;
        if (ids.count != replication_factor)
            return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                        "Inconsistent replication factor between partitions, partition 0 has %zu "
                        "while partitions [%zu] have replication factors [%zu], respectively.",
                        replication_factor, partition, ids.count);
        draft_assign(draft, partition++, ids);
    }
    return true;
}

static bool write_draft(struct machine *machine, struct controller_call *call, size_t index,
                        struct budget *budget, struct draft *draft, struct error *err)
{
    const struct create_partitions_request *request = call->request;
    const struct create_partitions_topic *asked = &request->topics.items[index];
    const struct topic *topic = topic_find(machine, asked->name);

    if (!check_growth(topic, asked, err))
        return false;
    size_t factor = topic->partitions.items[0]->replicas.count;
    return draft_reserve(draft, topic, (size_t)asked->count, factor, budget, err) &&
           (asked->assignments.items != NULL
                ? assign_as_told(machine, asked->assignments, factor, draft, err)
                : draft_place(machine, draft, (int32_t)factor, err)) &&
           draft_encode(draft, topic->id, err);
}

const struct drafter create_partitions_drafter = {
    .terms = terms,
    .name = topic_name,
    .respond = respond,
    .set_error = set_error,
    .write = write_draft,
    .duplicate_message = "Duplicate topic in request.",
    .builds_on_topic = true,
};

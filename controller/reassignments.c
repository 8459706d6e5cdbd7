/* AlterPartitionReassignments and ListPartitionReassignments. */
#include "controller/errands.h"

static bool reassign(struct machine *machine, struct slice topic,
                     const struct reassignment_partition *asked, struct error *err)
{
    struct partition *partition = partition_named(machine, topic, asked->index, err);

    if (partition == NULL)
        return false;
    if (asked->replicas.items != NULL)
        return partition_retarget(machine, partition, asked->replicas, err);
    if (!partition_moving(partition))
        return fail(err, ERR_NO_REASSIGNMENT_IN_PROGRESS,
                    "No partition reassignment is in progress.");
    return partition_retarget(machine, partition, partition->moved->origin, err);
}

static bool begin_alter(struct machine *machine, struct call *call)
{
    struct arena *arena = call->outer->arena;
    const struct alter_reassignments_request *request = call->outer->request;
    struct alter_reassignments_response *response =
        MESSAGE_NEW(arena, alter_reassignments_response);

    response->error_message = (struct slice){0};
    response->topics = MESSAGE_LIST(arena, topic_verdict, request->topics.count);
    struct topic_verdict *out = response->topics.items;
    EACH(topic, request->topics) {
        *out = (struct topic_verdict){
            topic->name, MESSAGE_LIST(arena, partition_verdict, topic->partitions.count)};
        struct partition_verdict *verdict = out++->partitions.items;
        EACH(asked, topic->partitions) {
            struct error err;
            *verdict = (struct partition_verdict){.index = asked->index};
            if (!reassign(machine, topic->name, asked, &err))
                verdict_set(verdict, &err, arena);
            verdict++;
        }
    }
    call->outer->response = response;
    return true;
}

static bool finish_alter(struct machine *machine, struct call *call)
{
    struct alter_reassignments_response *response = call->outer->response;

    if (!topics_current(machine) || !errand_applied(machine, call))
        return false;
    /* A topic that was set aside or deleted meanwhile has dropped what was wanted of it. */
    EACH(topic, response->topics) {
        EACH(verdict, topic->partitions) {
            struct error err;
            if (verdict->error_code == ERR_NONE &&
                partition_named(machine, topic->name, verdict->index, &err) == NULL)
                verdict_set(verdict, &err, call->outer->arena);
        }
    }
    return true;
}

static int32_t alter_timeout_ms(const struct controller_call *call)
{
    return ((const struct alter_reassignments_request *)call->request)->timeout_ms;
}

const struct errand reassignment_errand = {.api = API_ALTER_REASSIGNMENTS,
                                           .timeout_ms = alter_timeout_ms,
                                           .begin = begin_alter,
                                           .finish = finish_alter};

/* `indexes` is NULL for all of the topic's partitions. */
static void list_topic(const struct topic *topic, const struct int32_list *indexes,
                       struct moving_topic_list *list, struct arena *arena)
{
    size_t count = indexes != NULL ? indexes->count : topic->partitions.count;
    struct moving_partition_list moving = {0};

    for (size_t i = 0; i < count; i++) {
        const struct partition *partition =
            topic_partition(topic, indexes != NULL ? indexes->items[i] : (int32_t)i);
        if (partition == NULL || !partition_moving(partition))
            continue;
        if (moving.items == NULL)
            moving.items = arena_array(arena, count - i, sizeof *moving.items);
        struct replica_move move = assignment_describe(partition->moved, arena);
        moving.items[moving.count++] = (struct moving_partition){
            partition->index, ids_copy(partition->replicas, arena), move.adding, move.removing};
    }
    if (moving.count > 0)
        list->items[list->count++] = (struct moving_topic){arena_copy(arena, topic->name), moving};
}

static bool begin_list(struct machine *machine, struct call *call)
{
    struct arena *arena = call->outer->arena;
    const struct list_reassignments_request *request = call->outer->request;
    struct list_reassignments_response *response = MESSAGE_NEW(arena, list_reassignments_response);
    bool all = request->topics.items == NULL;

    response->error_message = (struct slice){0};
    response->topics = MESSAGE_LIST(
        arena, moving_topic, all ? HASH_CNT(by_name, machine->topics) : request->topics.count);
    response->topics.count = 0;
    for (const struct topic *topic = machine->topics; all && topic; topic = topic->by_name.next)
        list_topic(topic, NULL, &response->topics, arena);
    EACH(asked, request->topics)
        list_topic(topic_find(machine, asked->name), &asked->partitions, &response->topics, arena);
    call->outer->response = response;
    return true;
}

const struct errand listing_errand = {.api = API_LIST_REASSIGNMENTS, .begin = begin_list};

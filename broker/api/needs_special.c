/* needs_special.c - What single APIs need of the ACLs, where the common words cannot say it. */
#include "broker/api/needs.h"
#include "common/protocol/echo.h"
#include "common/record/batch.h"

enum {
    KEY_TYPE_TRANSACTION = 1,
    BATCHED_KEYS_SINCE = 4,
    BATCHED_OFFSET_FETCH_SINCE = 8,
    BROKERS_ADD_PARTITIONS_SINCE = 4,
};

static bool has_transactional_batch(const struct produce_request *in)
{
    EACH(topic, in->topics)
        EACH(partition, topic->partitions)
            if (batch_is_transactional(partition->records.bytes))
                return true;
    return false;
}

enum need_outcome need_transactional_id(struct request *request, const struct need *need)
{
    static const struct error denial = {ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                                        "a transactional batch needs Write on its TransactionalId"};
    const struct produce_request *in = request->message;

    (void)need;
    if (!has_transactional_batch(in) ||
        (in->transactional_id.data != NULL &&
         authorize(request, ACL_WRITE, ACL_TRANSACTIONAL_ID, in->transactional_id) == ERR_NONE))
        return NEED_MET;
    if (in->acks == 0)
        request_disconnect(request, &denial);
    else
        request_refuse(request, denial.code, slice_of(denial.message));
    return NEED_REFUSED;
}

enum need_outcome need_coordinator_keys(struct request *request, const struct need *need)
{
    const struct find_coordinator_request *in = request->message;
    struct need on_key = NAMED(DESCRIBE, GROUP, "key");

    (void)need;
    if (in->key_type == KEY_TYPE_TRANSACTION)
        on_key.type = ACL_TRANSACTIONAL_ID;
    if (request->header.api_version < BATCHED_KEYS_SINCE)
        return need_named(request, &on_key);
    /* Even with no key to allow it, the handler would create the coordinators' topic. */
    if (in->keys.count == 0) {
        request_reply(request, MESSAGE_NEW(&request->arena, find_coordinator_response));
        return NEED_REFUSED;
    }
    on_key.field = "keys";
    return need_every(request, &on_key);
}

enum need_outcome need_producer_id(struct request *request, const struct need *need)
{
    const struct init_producer_id_request *in = request->message;

    (void)need;
    if (in->transactional_id.data != NULL)
        return need_named(request,
                          &(struct need)NAMED(WRITE, TRANSACTIONAL_ID, "transactional_id"));
    if (request_may_some(request, ACL_WRITE, ACL_TOPIC))
        return NEED_MET;
    return need_cluster(request, &(struct need)CLUSTER(IDEMPOTENT_WRITE));
}

/* They are added all or none. */
enum need_outcome need_added_partitions(struct request *request, const struct need *need)
{
    int16_t version = request->header.api_version;
    struct add_partitions_to_txn_request *in = request->message;
    bool allowed = true;

    (void)need;
    if (version >= BROKERS_ADD_PARTITIONS_SINCE)
        return need_cluster(request, &(struct need)CLUSTER(CLUSTER_ACTION));
    EACH(topic, in->topics)
        allowed &= authorize(request, ACL_WRITE, ACL_TOPIC, topic->name) == ERR_NONE;
    if (allowed)
        return NEED_MET;

    struct add_partitions_to_txn_response *out =
        MESSAGE_NEW(&request->arena, add_partitions_to_txn_response);
    echo_whole(&(struct echo){.arena = &request->arena, .code = ERR_OPERATION_NOT_ATTEMPTED},
               part_of(add_partitions_to_txn_request_schema(), in, version),
               part_of(add_partitions_to_txn_response_schema(), out, version));
    EACH(topic, out->topics)
        if (!request_may(request, ACL_WRITE, ACL_TOPIC, topic->name))
            EACH(partition, topic->partitions)
                partition->error_code = ERR_TOPIC_AUTHORIZATION_FAILED;
    request_reply(request, out);
    return NEED_REFUSED;
}

void amend_created_configs(struct request *request, const struct need *need, struct part response)
{
    struct create_topics_response *out = response.data;

    (void)need;
    EACH(result, out->topics) {
        if (request_may(request, ACL_DESCRIBE_CONFIGS, ACL_TOPIC, result->name))
            continue;
        result->topic_config_error_code = ERR_TOPIC_AUTHORIZATION_FAILED;
        result->topic_id = (struct uuid){0};
        result->num_partitions = -1;
        result->replication_factor = -1;
        result->configs.count = 0;
    }
}

/* A topic that was asked for gets an error. One that the group merely has is left out. */
static void hide_offsets(struct request *request, struct offset_fetch_topic_result_list *topics,
                         bool named)
{
    size_t count = 0;

    EACH(topic, *topics) {
        if (!named && !request_may(request, ACL_DESCRIBE, ACL_TOPIC, topic->name))
            continue;
        if (named && authorize(request, ACL_DESCRIBE, ACL_TOPIC, topic->name) != ERR_NONE)
            EACH(partition, topic->partitions)
                *partition = (struct offset_fetch_partition_result){
                    partition->index, -1, NO_EPOCH, SLICE_EMPTY, ERR_TOPIC_AUTHORIZATION_FAILED};
        topics->items[count++] = *topic;
    }
    topics->count = count;
}

void amend_fetched_offsets(struct request *request, const struct need *need, struct part response)
{
    const struct offset_fetch_request *in = request->message;
    struct offset_fetch_response *out = response.data;

    (void)need;
    if (response.version < BATCHED_OFFSET_FETCH_SINCE)
        hide_offsets(request, &out->topics, in->topics.items != NULL);
    else
        for (size_t i = 0; i < out->groups.count; i++)
            hide_offsets(request, &out->groups.items[i].topics,
                         in->groups.items[i].topics.items != NULL);
}

void amend_group_operations(struct request *request, const struct need *need, struct part response)
{
    struct describe_groups_response *out = response.data;

    (void)need;
    EACH(group, out->groups)
        if (group->authorized_operations != INT32_MIN)
            group->authorized_operations =
                authorized_operations(request, ACL_GROUP, group->group_id);
}

void amend_transaction_topics(struct request *request, const struct need *need,
                              struct part response)
{
    const struct field *list = part_field(response, "transactions");

    (void)need;
    for (size_t i = 0; i < part_list(response, list).count; i++)
        amend_shown(request, &(struct need)SHOWN(DESCRIBE, TOPIC, "topics"),
                    part_item(response, list, i));
}

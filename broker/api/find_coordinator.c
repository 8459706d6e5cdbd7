/* find_coordinator.c - FindCoordinator, whose first use creates the internal topic. */
#include "broker/api/auto_create.h"
#include "broker/api/dispatch.h"
#include "broker/steward/stewards.h"
#include "common/base/topic_name.h"

enum {
    BATCHED_SINCE = 4,
    SHARE_KEYS_SINCE = 6,
    KEY_TYPE_GROUP = 0,
    KEY_TYPE_TRANSACTION = 1,
    KEY_TYPE_SHARE = 2,
};

static void refuse(struct find_coordinator_result *result, enum error_code code, const char *why)
{
    result->error_code = (int16_t)code;
    result->error_message = slice_of(why);
}

/* NULL for an unknown kind of key. */
static const char *topic_for(const struct request *request)
{
    int8_t key_type = ((const struct find_coordinator_request *)request->message)->key_type;

    if (key_type == KEY_TYPE_GROUP)
        return TOPIC_CONSUMER_OFFSETS;
    return key_type == KEY_TYPE_TRANSACTION ? TOPIC_TRANSACTION_STATE : NULL;
}

static void locate(const struct request *request, const struct cluster *cluster,
                   struct find_coordinator_result *result)
{
    const struct find_coordinator_request *in = request->message;
    const char *topic = topic_for(request);

    if (in->key_type == KEY_TYPE_SHARE && request->header.api_version >= SHARE_KEYS_SINCE) {
        refuse(result, ERR_COORDINATOR_NOT_AVAILABLE, "there are no share groups");
        return;
    }
    if (topic == NULL) {
        refuse(result, ERR_INVALID_REQUEST, "unknown kind of coordinator");
        return;
    }
    const struct cluster_partition *partition =
        cluster_partition(cluster_topic(cluster, slice_of(topic)),
                          stewards_partition_of(cluster, topic, result->key));
    const struct cluster_endpoint *endpoint =
        partition ? cluster_endpoint(cluster_broker(cluster, partition->leader), request->listener)
                  : NULL;

    if (endpoint == NULL) {
        refuse(result, ERR_COORDINATOR_NOT_AVAILABLE,
               strcmp(topic, TOPIC_CONSUMER_OFFSETS) == 0
                   ? "the group's partition of " TOPIC_CONSUMER_OFFSETS " has no leader yet"
                   : "the id's partition of " TOPIC_TRANSACTION_STATE " has no leader yet");
    } else {
        result->node_id = partition->leader;
        result->host = endpoint->host;
        result->port = endpoint->port;
    }
}

static void answer_find_coordinator(struct request *request)
{
    struct find_coordinator_request *in = request->message;
    struct cluster *cluster = node_cluster(request->service->node);
    bool batched = request->header.api_version >= BATCHED_SINCE;
    struct string_list keys = batched ? in->keys : (struct string_list){&in->key, 1};
    struct find_coordinator_response response = {
        .coordinators = MESSAGE_LIST(&request->arena, find_coordinator_result, keys.count)};

    for (size_t i = 0; i < keys.count; i++) {
        response.coordinators.items[i].key = keys.items[i];
        locate(request, cluster, &response.coordinators.items[i]);
    }
    if (!batched) {
        const struct find_coordinator_result *only = response.coordinators.items;

        response = (struct find_coordinator_response){.error_code = only->error_code,
                                                      .error_message = only->error_message,
                                                      .node_id = only->node_id,
                                                      .host = only->host,
                                                      .port = only->port};
    }
    request_reply(request, &response);
    cluster_release(cluster);
}

void handle_find_coordinator(struct request *request)
{
    const char *topic = topic_for(request);
    struct cluster *cluster = node_cluster(request->service->node);
    bool missing = topic != NULL && cluster_topic(cluster, slice_of(topic)) == NULL;

    cluster_release(cluster);
    if (!missing) {
        answer_find_coordinator(request);
        return;
    }

    struct wish *wish = request->state = arena_alloc(&request->arena, sizeof *wish);
    struct wanted_topic wanted = {.name = slice_of(topic)};
    wish->topics =
        (struct wanted_topic_list){arena_memdup(&request->arena, &wanted, sizeof wanted), 1};
    wish->resume = answer_find_coordinator;
    auto_create(request);
}

#include "broker/api/redirect.h"

static const struct cluster_topic *find_topic(const struct cluster *cluster, struct topic_ref topic)
{
    return topic.name.data ? cluster_topic(cluster, topic.name)
                           : cluster_topic_by_id(cluster, topic.id);
}

/* A controller that compares logs would take any other answer to mean that there is none. */
static bool may_be_offline(const struct service *service, const struct cluster_partition *state)
{
    EACH(id, state->replicas)
        if (*id == service->node->id)
            return replicas_unread_count(service->replicas) > 0;
    return false;
}

struct partition *redirect_find(const struct request *request, struct topic_ref topic,
                                int32_t index, enum error_code *code)
{
    /* Not for ListOffsets, with which a controller compares the logs of those that have returned.
     */
    if (service_is_deposed(request->service) && request->header.api_key != API_LIST_OFFSETS) {
        *code = ERR_NOT_LEADER_OR_FOLLOWER;
        return NULL;
    }

    struct replicas *replicas = request->service->replicas;
    struct partition *partition = topic.name.data ? replicas_find(replicas, topic.name, index)
                                                  : replicas_find_by_id(replicas, topic.id, index);
    if (partition != NULL)
        return partition;

    struct cluster *cluster = node_cluster(request->service->node);
    const struct cluster_topic *known = find_topic(cluster, topic);
    const struct cluster_partition *state = cluster_partition(known, index);
    if (state != NULL && may_be_offline(request->service, state))
        *code = ERR_KAFKA_STORAGE_ERROR;
    else if (state != NULL)
        *code = ERR_NOT_LEADER_OR_FOLLOWER;
    else
        *code = known || topic.name.data ? ERR_UNKNOWN_TOPIC_OR_PARTITION : ERR_UNKNOWN_TOPIC_ID;
    cluster_release(cluster);
    return NULL;
}

static void list_endpoint(struct arena *arena, const struct cluster_broker *broker,
                          const struct cluster_endpoint *endpoint, struct node_endpoint_list *list)
{
    EACH(listed, *list)
        if (listed->node_id == broker->id)
            return;

    struct node_endpoint *items = arena_array(arena, list->count + 1, sizeof *items);
    if (list->items != NULL)
        memcpy(items, list->items, list->count * sizeof *items);
    items[list->count++] = (struct node_endpoint){broker->id, arena_copy(arena, endpoint->host),
                                                  endpoint->port, arena_copy(arena, broker->rack)};
    list->items = items;
}

void redirect_hint(struct request *request, struct topic_ref topic, int32_t index,
                   enum error_code code, struct current_leader *leader,
                   struct node_endpoint_list *endpoints)
{
    if (code != ERR_NOT_LEADER_OR_FOLLOWER && code != ERR_FENCED_LEADER_EPOCH)
        return;

    struct cluster *cluster = node_cluster(request->service->node);
    const struct cluster_partition *state = cluster_partition(find_topic(cluster, topic), index);
    const struct cluster_broker *broker = state ? cluster_broker(cluster, state->leader) : NULL;
    const struct cluster_endpoint *endpoint = cluster_endpoint(broker, request->listener);

    /* Sent back to the broker that has just disowned the partition, a client would ask no other. */
    if (broker != NULL && endpoint != NULL &&
        (code != ERR_NOT_LEADER_OR_FOLLOWER || broker->id != request->service->node->id)) {
        *leader = (struct current_leader){state->leader, state->leader_epoch};
        list_endpoint(&request->arena, broker, endpoint, endpoints);
    }
    cluster_release(cluster);
}

/* metadata.c - Metadata and DescribeCluster, answered from a snapshot. */
#include "broker/api/authorize.h"
#include "broker/api/auto_create.h"
#include "broker/api/dispatch.h"
#include "broker/api/failover_hold.h"
#include "broker/api/needs.h"
#include "common/base/clock.h"
#include "common/base/topic_name.h"

enum {
    LISTENER_NOT_FOUND_SINCE = 6,
    TOPIC_IDS_SINCE = 12,
    ENDPOINT_TYPE_BROKERS = 1,
    ENDPOINT_TYPE_CONTROLLERS = 2,
    NOTICE_MS = 30, /* On a busy machine, a client has been seen to be 11 ms ahead of us. */
};

struct view {
    struct request *request;
    struct cluster *cluster;
};

static struct view open_view(struct request *request)
{
    return (struct view){request, node_cluster(request->service->node)};
}

static bool reachable(const struct view *view, int32_t id)
{
    return cluster_endpoint(cluster_broker(view->cluster, id), view->request->listener) != NULL;
}

static void list_broker(const struct view *view, const struct cluster_broker *broker,
                        struct node_endpoint_list *list)
{
    const struct cluster_endpoint *endpoint = cluster_endpoint(broker, view->request->listener);

    if (endpoint != NULL)
        list->items[list->count++] =
            (struct node_endpoint){broker->id, endpoint->host, endpoint->port, broker->rack};
}

static struct node_endpoint_list list_brokers(const struct view *view, bool with_departed)
{
    size_t room = view->cluster->brokers.count + view->cluster->departures.count;
    struct node_endpoint_list list = {
        .items = arena_array(&view->request->arena, room, sizeof *list.items)};

    EACH(broker, view->cluster->brokers)
        list_broker(view, broker, &list);
    EACH(departure, view->cluster->departures)
        if (with_departed && clock_monotonic_ms() < departure->recent_until_ms)
            list_broker(view, &departure->broker, &list);
    return list;
}

static bool is_librdkafka_seeking_leaders(struct request *request)
{
    const struct metadata_request *in = request->message;

    return in->topics.count > 0 && !request_abandoned(request) &&
           request_memory(request)->is_librdkafka;
}

static struct int32_list only_reachable(const struct view *view, struct int32_list ids)
{
    struct int32_list kept = {arena_array(&view->request->arena, ids.count, sizeof(int32_t)), 0};

    EACH(id, ids)
        if (reachable(view, *id))
            kept.items[kept.count++] = *id;
    return kept;
}

static struct metadata_partition describe_partition(const struct view *view, int32_t index,
                                                    const struct cluster_partition *state)
{
    int16_t version = view->request->header.api_version;
    struct metadata_partition out = {
        ERR_NONE,        index,      state->leader,          state->leader_epoch,
        state->replicas, state->isr, state->offline_replicas};

    /* Clients of version 0 fail on a replica that is not in the list of brokers. */
    if (version == 0) {
        out.replicas = only_reachable(view, state->replicas);
        out.isr = only_reachable(view, state->isr);
        if (out.replicas.count < state->replicas.count)
            out.error_code = ERR_REPLICA_NOT_AVAILABLE;
    }
    if (!reachable(view, state->leader)) {
        bool alive = cluster_broker(view->cluster, state->leader) != NULL;
        out.error_code = alive && version >= LISTENER_NOT_FOUND_SINCE ? ERR_LISTENER_NOT_FOUND
                                                                      : ERR_LEADER_NOT_AVAILABLE;
        out.leader_id = NO_BROKER;
    }
    return out;
}

/* This much is told of a topic that does not exist, too. */
static void describe_name(const struct view *view, struct slice name, struct metadata_topic *out)
{
    const struct metadata_request *in = view->request->message;

    out->name = name;
    out->is_internal = topic_name_is_internal(name);
    if (in->include_topic_authorized_operations)
        out->authorized_operations = authorized_operations(view->request, ACL_TOPIC, name);
}

static void describe_topic(const struct view *view, const struct cluster_topic *topic,
                           struct metadata_topic *out)
{
    struct metadata_partition_list *partitions = &out->partitions;

    describe_name(view, topic->name, out);
    out->topic_id = topic->id;
    partitions->items =
        arena_array(&view->request->arena, topic->partitions.count, sizeof *partitions->items);
    for (size_t i = 0; i < topic->partitions.count; i++)
        if (topic->partitions.items[i].exists)
            partitions->items[partitions->count++] =
                describe_partition(view, (int32_t)i, &topic->partitions.items[i]);
}

static bool is_by_id(const struct metadata_request_topic *asked)
{
    return asked->name.data == NULL || !uuid_is_zero(asked->topic_id);
}

static bool asks_for_creation(const struct request *request)
{
    const struct metadata_request *in = request->message;

    return in->allow_auto_topic_creation && request->service->node->config->auto_create_topics;
}

static bool may_create(struct request *request, struct slice topic)
{
    return request_may(request, ACL_DESCRIBE, ACL_TOPIC, topic) &&
           (request_may(request, ACL_CREATE, ACL_CLUSTER, CLUSTER_NAME) ||
            request_may(request, ACL_CREATE, ACL_TOPIC, topic));
}

static int32_t cluster_operations(struct request *request)
{
    return request_may(request, ACL_DESCRIBE, ACL_CLUSTER, CLUSTER_NAME)
               ? authorized_operations(request, ACL_CLUSTER, CLUSTER_NAME)
               : 0;
}

static enum error_code why_missing(const struct view *view,
                                   const struct metadata_request_topic *asked)
{
    const struct wanted_topic *wanted = wish_find(view->request->state, asked->name);

    if (!is_by_id(asked) && !topic_name_check(asked->name, &(struct error){0}))
        return ERR_INVALID_TOPIC_EXCEPTION;
    /* Before the controller has spoken, "unknown" would be a guess. */
    if (view->cluster->controller_id == NO_BROKER)
        return ERR_LEADER_NOT_AVAILABLE;
    if (is_by_id(asked))
        return ERR_UNKNOWN_TOPIC_ID;
    if (wanted == NULL && asks_for_creation(view->request) &&
        !may_create(view->request, asked->name))
        return authorize(view->request, ACL_CREATE, ACL_TOPIC, asked->name);
    return wanted ? wanted->code : ERR_UNKNOWN_TOPIC_OR_PARTITION;
}

static void describe_asked(const struct view *view, const struct metadata_request_topic *asked,
                           struct metadata_topic *out)
{
    const struct cluster_topic *topic = is_by_id(asked)
                                            ? cluster_topic_by_id(view->cluster, asked->topic_id)
                                            : cluster_topic(view->cluster, asked->name);
    struct topic_ref ref = {is_by_id(asked) ? (struct slice){0} : asked->name, asked->topic_id};

    out->name = ref.name;
    out->topic_id = asked->topic_id;
    out->error_code = (int16_t)authorize_topic(view->request, ACL_DESCRIBE, ref);
    if (out->error_code != ERR_NONE)
        return;
    if (topic != NULL) {
        describe_topic(view, topic, out);
        return;
    }
    out->error_code = (int16_t)why_missing(view, asked);
    if (!is_by_id(asked) && out->error_code != ERR_TOPIC_AUTHORIZATION_FAILED)
        describe_name(view, asked->name, out);
}

static void answer_metadata(struct request *request)
{
    const struct metadata_request *in = request->message;
    struct metadata_response *out = MESSAGE_NEW(&request->arena, metadata_response);
    struct view view = open_view(request);
    /* If one answer drops a leader's broker and names its successor, librdkafka forgets the
     * successor along with the broker, and asks again only up to a second later. */
    struct node_endpoint_list brokers = list_brokers(&view, is_librdkafka_seeking_leaders(request));
    bool all =
        in->topics.items == NULL || (request->header.api_version == 0 && in->topics.count == 0);

    /* Nobody updates a deposed broker's snapshot. Told nothing, a client asks another. */
    if (service_is_deposed(request->service))
        brokers.count = 0;
    out->cluster_id = slice_of(request->service->node->cluster_id);
    out->controller_id = view.cluster->controller_id;
    if (in->include_cluster_authorized_operations)
        out->cluster_authorized_operations = cluster_operations(request);
    out->brokers = MESSAGE_LIST(&request->arena, metadata_broker, brokers.count);
    for (size_t i = 0; i < brokers.count; i++) {
        const struct node_endpoint *broker = &brokers.items[i];
        out->brokers.items[i] =
            (struct metadata_broker){broker->node_id, broker->host, broker->port, broker->rack};
    }

    size_t count = all ? view.cluster->topics.count : in->topics.count;
    /* Until the controller has spoken there is no broker to list. librdkafka ignores an answer
     * with no topics either; given one, it drops every broker and may never connect again. */
    if (brokers.count == 0)
        count = 0;
    out->topics = MESSAGE_LIST(&request->arena, metadata_topic, count);
    out->topics.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct cluster_topic *topic = all ? view.cluster->topics.items[i] : NULL;

        if (topic == NULL)
            describe_asked(&view, &in->topics.items[i], &out->topics.items[out->topics.count++]);
        else if (request_may(request, ACL_DESCRIBE, ACL_TOPIC, topic->name))
            describe_topic(&view, topic, &out->topics.items[out->topics.count++]);
    }
    request_reply(request, out);
    cluster_release(view.cluster);
}

static int compare_asked(const void *left, const void *right)
{
    const struct metadata_request_topic *a = left, *b = right;
    int order = memcmp(&a->topic_id, &b->topic_id, sizeof a->topic_id);

    return order != 0 || !uuid_is_zero(a->topic_id) ? order : slice_compare(a->name, b->name);
}

/* Otherwise a small request could name a large topic a million times. */
static void sort_and_drop_repeats(struct metadata_request_topic_list *topics)
{
    size_t count = 0;

    if (topics->count < 2)
        return;
    qsort(topics->items, topics->count, sizeof *topics->items, compare_asked);
    EACH(asked, *topics)
        if (count == 0 || compare_asked(&topics->items[count - 1], asked) != 0)
            topics->items[count++] = *asked;
    topics->count = count;
}

static void wish_for_missing(struct request *request, struct wish *wish)
{
    const struct metadata_request *in = request->message;
    struct view view = open_view(request);

    wish->topics.items = arena_array(&request->arena, in->topics.count, sizeof *wish->topics.items);
    EACH(asked, in->topics)
        if (!is_by_id(asked) && cluster_topic(view.cluster, asked->name) == NULL &&
            topic_name_check(asked->name, &(struct error){0}) && may_create(request, asked->name))
            wish->topics.items[wish->topics.count++] =
                (struct wanted_topic){asked->name, ERR_LEADER_NOT_AVAILABLE};
    cluster_release(view.cluster);
}

/* A client asks as soon as its leader dies, a few milliseconds before there is a new one. Told of
 * the old one, librdkafka would not ask again for up to a second. */
static void answer_after_failover(struct request *request)
{
    request->yields = false;
    failover_hold(request, answer_metadata);
}

static bool has_peers(struct request *request)
{
    struct view view = open_view(request);
    bool several = view.cluster->brokers.count > 1;

    cluster_release(view.cluster);
    return several;
}

/* A dying process closes its sockets one by one, so a client may know of the death before we do.
 * Whatever else the connection sends ends this wait. */
static void answer_after_notice(struct request *request)
{
    request->yields = true;
    request_park(request, NOTICE_MS, answer_after_failover);
}

/* Two versions have the field, but no way to say that an id is unknown. */
static bool uses_ids_too_early(const struct request *request)
{
    EACH(asked, ((const struct metadata_request *)request->message)->topics)
        if (is_by_id(asked))
            return request->header.api_version < TOPIC_IDS_SINCE;
    return false;
}

void handle_metadata(struct request *request)
{
    struct metadata_request *in = request->message;
    struct wish *wish = request->state = arena_alloc(&request->arena, sizeof *wish);

    if (uses_ids_too_early(request)) {
        request_refuse(request, ERR_INVALID_REQUEST, SLICE_EMPTY);
        return;
    }
    wish->resume = answer_metadata;
    sort_and_drop_repeats(&in->topics);
    if (asks_for_creation(request))
        wish_for_missing(request, wish);
    if (wish->topics.count > 0)
        auto_create(request);
    else if (is_librdkafka_seeking_leaders(request) && has_peers(request))
        answer_after_notice(request);
    else
        answer_after_failover(request);
}

void handle_describe_cluster(struct request *request)
{
    const struct describe_cluster_request *in = request->message;
    struct describe_cluster_response *out = MESSAGE_NEW(&request->arena, describe_cluster_response);
    struct view view = open_view(request);

    if (in->endpoint_type != ENDPOINT_TYPE_BROKERS) {
        out->error_code = in->endpoint_type == ENDPOINT_TYPE_CONTROLLERS
                              ? ERR_MISMATCHED_ENDPOINT_TYPE
                              : ERR_UNSUPPORTED_ENDPOINT_TYPE;
        out->error_message = slice_of("in ZooKeeper mode, every endpoint is a broker's");
    } else {
        out->cluster_id = slice_of(request->service->node->cluster_id);
        out->brokers = list_brokers(&view, false);
        if (reachable(&view, view.cluster->controller_id))
            out->controller_id = view.cluster->controller_id;
        if (in->include_cluster_authorized_operations)
            out->cluster_authorized_operations = cluster_operations(request);
    }
    request_reply(request, out);
    cluster_release(view.cluster);
}

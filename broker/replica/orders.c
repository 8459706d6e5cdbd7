#include "broker/replica/orders.h"

#include "broker/metadata/live_settings.h"
#include "broker/replica/replicas_private.h"
#include "broker/replica/warden.h"
#include "common/base/logging.h"
#include "common/base/topic_name.h"
#include "common/protocol/codec.h"

#include <inttypes.h>
#include <stdatomic.h>

enum {
    REGISTRATION_WAIT_MS = 2000
};

void orders_registered(struct orders *orders, int64_t broker_epoch)
{
    fence_registered(&orders->fence, broker_epoch);
}

void orders_unregistered(struct orders *orders)
{
    fence_unregistered(&orders->fence);
    for (struct partition *p = orders->replicas->by_name; p != NULL; p = p->by_name.next)
        partition_step_down(p);
}

/* The controller may see a new registration a moment before this broker does, and Kafka's never
 * repeats an order that was refused. This thread has no other work until then. */
static void await_registration(struct orders *orders)
{
    int64_t deadline_ms = clock_monotonic_ms() + REGISTRATION_WAIT_MS;

    while (orders->node->epoch == NO_EPOCH && clock_monotonic_ms() < deadline_ms)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    fence_registered(&orders->fence, orders->node->epoch);
}

static void note_controller(struct orders *orders, int32_t controller_id, bool is_kafkas)
{
    if (atomic_exchange(&orders->node->under_kafka, is_kafkas) == is_kafkas)
        return;
    if (is_kafkas)
        LOG_WARN("obeying Kafka's controller on broker %d: until one of Rookery's takes over, a "
                 "replica that is damaged or has a full disk keeps its place as leader or in the "
                 "ISR, and none is mended",
                 controller_id);
    else
        LOG_INFO("obeying Rookery's controller on broker %d, after Kafka's", controller_id);
}

/* False if the order must be refused, since it may count on records that this broker has lost. */
static bool settle_loss(struct orders *orders, struct stamp from)
{
    if (from.broker_epoch == NO_EPOCH || !replicas_lossy(orders->replicas))
        return true;
    if (!fence_proves_loss_recorded(&orders->fence, from)) {
        LOG_WARN("Kafka's controller does not heed that this broker may lack records; registering "
                 "again, which takes it out of each ISR. Where it is the last in sync, it will "
                 "lead with what it has");
        orders->register_again(orders, from.broker_epoch);
        return false;
    }
    if (replicas_forget_loss(orders->replicas))
        orders->loss_recorded(orders);
    return true;
}

static enum error_code admit(struct orders *orders, const char *what, int32_t controller_id,
                             struct stamp from)
{
    if (!fence_is_set(&orders->fence))
        await_registration(orders);

    enum error_code code = fence_admit(&orders->fence, from);
    if (code == ERR_STALE_BROKER_EPOCH)
        LOG_INFO("ignoring %s from broker %d: it is for our earlier registration %" PRId64, what,
                 controller_id, from.broker_epoch);
    else if (code != ERR_NONE && from.controller_epoch == orders->fence.controller_epoch)
        LOG_INFO("ignoring %s from broker %d: a later order has overtaken it", what, controller_id);
    else if (code != ERR_NONE)
        LOG_WARN("ignoring %s from broker %d: its controller epoch is %d, and we have seen %d",
                 what, controller_id, from.controller_epoch, orders->fence.controller_epoch);
    if (code != ERR_NONE)
        return code;

    note_controller(orders, controller_id, from.serial == 0);
    return settle_loss(orders, from) ? ERR_NONE : ERR_STALE_BROKER_EPOCH;
}

#define SENDER(request) (request)->controller_id, STAMP_OF(request)

/* Settings ------------------------------------------------------------------------------------ */

static void configure(const struct orders *orders, struct partition *p, int64_t since)
{
    struct partition_settings settings;

    if (!live_settings_get(orders->node->settings, p->topic, p->id.topic_id, p->index, since,
                           &settings))
        return;
    partition_configure(p, &settings.config);
    p->throttled_as_leader = settings.throttled_as_leader;
    p->throttled_as_follower = settings.throttled_as_follower;
    p->configured = true;
}

void orders_reconfigure(struct task *task)
{
    struct orders *orders = CONTAINER_OF(task, struct orders, reconfigure);
    int64_t since = orders->settings_version;

    orders->settings_version = live_settings_version(orders->node->settings);
    for (struct partition *p = orders->replicas->by_name; p != NULL; p = p->by_name.next)
        if (p->configured)
            configure(orders, p, since);
    live_settings_sweep(orders->node->settings);
}

/* Only a topic that is new here waits for ZooKeeper, so a failover does not. */
static bool await_settings(const struct orders *orders, struct leader_and_isr_topic_list topics)
{
    EACH(topic, topics)
        if (topic_name_check(topic->name, &(struct error){0}))
            live_settings_follow(orders->node->settings, topic->name, topic->topic_id);
    return live_settings_await(orders->node->settings);
}

/* LeaderAndIsr -------------------------------------------------------------------------------- */

static struct partition *find_or_create(struct orders *orders,
                                        const struct leader_and_isr_topic *topic,
                                        const struct leader_and_isr_partition *order,
                                        struct error *err)
{
    struct partition *partition = replicas_peek(orders->replicas, topic->name, order->index);

    if (partition == NULL && !order->is_new && replicas_unread_count(orders->replicas) > 0) {
        error_set(err, ERR_KAFKA_STORAGE_ERROR, "its log may be in a directory that is offline");
        return NULL;
    }
    if (partition == NULL)
        return replicas_create(orders->replicas, topic->name,
                               (struct partition_id){topic->topic_id, order->index}, err);
    if (partition->store->failed || uuid_is_zero(topic->topic_id) ||
        uuid_equal(topic->topic_id, partition->id.topic_id))
        return partition;
    if (uuid_is_zero(partition->id.topic_id))
        return replicas_adopt_topic_id(orders->replicas, partition, topic->topic_id, err)
                   ? partition
                   : NULL;
    /* Writes meant for the new topic must not land in the old one's log. */
    partition_stop(partition, NO_EPOCH);
    replicas_route(orders->replicas, partition);
    error_set(err, ERR_INCONSISTENT_TOPIC_ID,
              "the controller means topic id %s, but the log in %s is of %s; if that topic is "
              "gone for good, stop the broker and move its log away",
              uuid_format(topic->topic_id).text, log_dir_path(partition->store->dir),
              uuid_format(partition->id.topic_id).text);
    return NULL;
}

static enum error_code obey(struct orders *orders, const struct leader_and_isr_topic *topic,
                            const struct leader_and_isr_partition *order, bool *obeyed)
{
    struct replica blank = replica_new(orders->node->id, 0, 0);
    enum error_code code = replica_check_order(&blank, order);
    struct error err;

    if (!topic_name_check(topic->name, &err) || order->index < 0)
        return ERR_INVALID_REQUEST;
    if (code != ERR_NONE)
        return code;

    struct partition *partition = find_or_create(orders, topic, order, &err);
    if (partition == NULL) {
        LOG_ERROR("%.*s-%d is not served: %s", SLICE_ARGS(topic->name), order->index, err.message);
        return err.code;
    }
    if (partition->store->failed)
        return ERR_KAFKA_STORAGE_ERROR;
    if (!partition->configured)
        configure(orders, partition, 0);

    code = partition_obey(partition, order);
    /* A leader would propose us for its ISR, in vain. Kafka's holds its high watermark meanwhile,
     * and after the refusal until the next write, so the last one could wait until it timed out. */
    if (code == ERR_NONE && orders->leaving && !cluster_ids_contain(order->isr, orders->node->id))
        partition_stop(partition, NO_EPOCH);
    if (code == ERR_NONE)
        replicas_route(orders->replicas, partition);
    *obeyed = code == ERR_NONE;

    /* Also for an order that is no news, which is how the controller asks. */
    enum error_code health = partition_condition(partition);
    return health != ERR_NONE ? health : code;
}

/* Our controller repeats a request that failed as a whole. Kafka's would only drop the results, but
 * sends every state again on a notice about a log directory. */
static void have_repeated(const struct orders *orders, struct leader_and_isr_response *response)
{
    if (orders->node->under_kafka)
        warden_alert(orders->replicas->warden);
    else
        response->error_code = ERR_REPLICA_NOT_AVAILABLE;
}

struct leader_and_isr_response *orders_leader_and_isr(struct orders *orders,
                                                      struct leader_and_isr_request *request,
                                                      struct arena *arena)
{
    struct leader_and_isr_response *response = MESSAGE_NEW(arena, leader_and_isr_response);
    struct leader_and_isr_topic_list *topics = &request->topics;
    size_t total = 0, leading = 0, following = 0;

    response->error_code = (int16_t)admit(orders, "LeaderAndIsr", SENDER(request));
    if (response->error_code != ERR_NONE)
        return response;
    if (request->ungrouped_partitions.count > 0) {
        topics->items =
            arena_array(arena, request->ungrouped_partitions.count, sizeof *topics->items);
        EACH(order, request->ungrouped_partitions)
            topics->items[topics->count++] =
                (struct leader_and_isr_topic){.name = order->topic_name, .partitions = {order, 1}};
    }
    if (!await_settings(orders, *topics)) {
        response->error_code = ERR_BROKER_NOT_AVAILABLE;
        return response;
    }

    /* The two forms of the response share their results. */
    EACH(topic, *topics)
        total += topic->partitions.count;
    response->ungrouped_partitions = MESSAGE_LIST(arena, leader_and_isr_partition_result, total);
    response->topics = MESSAGE_LIST(arena, leader_and_isr_topic_result, topics->count);
    struct leader_and_isr_partition_result *result = response->ungrouped_partitions.items;

    for (size_t i = 0; i < topics->count; i++) {
        const struct leader_and_isr_topic *topic = &topics->items[i];

        response->topics.items[i] = (struct leader_and_isr_topic_result){
            topic->topic_id, {result, topic->partitions.count}};
        EACH(order, topic->partitions) {
            bool obeyed = false;
            enum error_code code = obey(orders, topic, order, &obeyed);

            *result++ =
                (struct leader_and_isr_partition_result){topic->name, order->index, (int16_t)code};
            if (code == ERR_REPLICA_NOT_AVAILABLE)
                have_repeated(orders, response);
            leading += obeyed && order->leader == orders->node->id;
            following += obeyed && order->leader != orders->node->id;
        }
    }
    replicas_commit_routes(orders->replicas);
    if (leading + following > 0)
        LOG_INFO("controller %d sent new states: %zu partitions to lead, %zu to follow",
                 request->controller_id, leading, following);
    return response;
}

/* UpdateMetadata ------------------------------------------------------------------------------ */

static void note_deletions(const struct orders *orders, const struct update_metadata_topic *topic)
{
    EACH(state, topic->partitions) {
        struct partition *partition =
            state->leader == LEADER_DURING_DELETE
                ? replicas_peek(orders->replicas, topic->name, state->index)
                : NULL;
        if (partition != NULL && uuid_equal(partition->id.topic_id, topic->topic_id))
            partition->condemned = true;
    }
}

/* Either it says so, or it speaks of another topic by the same name. */
static bool ends(const struct update_metadata_topic *update, const struct cluster_topic *known)
{
    if (known == NULL || update->partitions.count == 0)
        return false;
    bool same = uuid_is_zero(update->topic_id) || uuid_is_zero(known->id) ||
                uuid_equal(update->topic_id, known->id);
    return same == (update->partitions.items[0].leader == LEADER_DURING_DELETE);
}

struct update_metadata_response *orders_update_metadata(struct orders *orders,
                                                        struct update_metadata_request *request,
                                                        struct arena *arena, topic_ended *ended,
                                                        void *context)
{
    struct update_metadata_response *response = MESSAGE_NEW(arena, update_metadata_response);
    struct update_metadata_topic_list *topics = &request->topics;

    response->error_code = (int16_t)admit(orders, "UpdateMetadata", SENDER(request));
    if (response->error_code != ERR_NONE)
        return response;
    if (request->ungrouped_partitions.count > 0)
        topics->items =
            arena_array(arena, request->ungrouped_partitions.count, sizeof *topics->items);
    EACH(state, request->ungrouped_partitions) {
        if (topics->count == 0 ||
            !slice_equal(topics->items[topics->count - 1].name, state->topic_name))
            topics->items[topics->count++] = (struct update_metadata_topic){
                .name = state->topic_name, .partitions.items = state};
        topics->items[topics->count - 1].partitions.count++;
    }

    struct cluster *old = node_cluster(orders->node);
    EACH(topic, *topics) {
        note_deletions(orders, topic);
        if (ends(topic, cluster_topic(old, topic->name)))
            ended(context, topic->name);
    }
    node_set_cluster(orders->node, cluster_update(old, request));
    cluster_release(old);
    return response;
}

/* StopReplica --------------------------------------------------------------------------------- */

struct stopping {
    struct orders *orders;
    struct cluster *cluster;
    struct uuid topic_id; /* Of the topic in hand, if the order names it. */
    VEC(struct partition *) doomed;
    VEC(struct stop_replica_result) results;
};

/* Kafka's StopReplica carries no topic id, so a deletion needs the controller to have named this
 * log's id in UpdateMetadata, as the topic's current one or as that of a topic being deleted. */
static bool id_was_named(const struct stopping *stopping, const struct partition *partition)
{
    const struct cluster_topic *topic = cluster_topic(stopping->cluster, partition->topic);

    return !uuid_is_zero(stopping->topic_id) || partition->condemned ||
           (topic != NULL && uuid_equal(topic->id, partition->id.topic_id));
}

static enum error_code stop(struct stopping *stopping, struct slice topic,
                            struct stop_replica_partition order)
{
    struct replicas *replicas = stopping->orders->replicas;
    struct partition *partition = replicas_peek(replicas, topic, order.index);

    if (partition == NULL && order.delete_partition && replicas_unread_count(replicas) > 0)
        return ERR_KAFKA_STORAGE_ERROR;
    if (partition == NULL || !(uuid_is_zero(stopping->topic_id) ||
                               uuid_equal(stopping->topic_id, partition->id.topic_id)))
        return ERR_NONE;
    if (!partition_stop(partition, order.leader_epoch))
        return ERR_FENCED_LEADER_EPOCH;
    replicas_route(replicas, partition);
    if (!order.delete_partition || partition->doomed)
        return ERR_NONE;
    if (partition->store->failed)
        return ERR_KAFKA_STORAGE_ERROR;
    if (!id_was_named(stopping, partition)) {
        LOG_WARN(PARTITION_FORMAT
                 ": stopped but not erased: the controller has not named its topic "
                 "id, %s",
                 PARTITION_ARGS(partition), uuid_format(partition->id.topic_id).text);
        return ERR_INCONSISTENT_TOPIC_ID;
    }
    LOG_INFO(PARTITION_FORMAT ": erasing its log, as the controller orders",
             PARTITION_ARGS(partition));
    partition->doomed = true;
    VEC_PUSH(stopping->doomed, partition);
    return ERR_NONE;
}

static void stop_and_report(struct stopping *stopping, struct slice topic,
                            struct stop_replica_partition order)
{
    enum error_code code = stop(stopping, topic, order);

    VEC_PUSH(stopping->results, (struct stop_replica_result){topic, order.index, (int16_t)code});
}

struct stop_replica_response *orders_stop_replica(struct orders *orders,
                                                  struct stop_replica_request *request,
                                                  struct arena *arena)
{
    struct stop_replica_response *response = MESSAGE_NEW(arena, stop_replica_response);
    bool erase = request->delete_partitions;
    struct error err;

    response->error_code = (int16_t)admit(orders, "StopReplica", SENDER(request));
    if (response->error_code != ERR_NONE)
        return response;

    struct stopping stopping = {.orders = orders, .cluster = node_cluster(orders->node)};
    EACH(order, request->v0_partitions)
        stop_and_report(&stopping, order->topic_name,
                        (struct stop_replica_partition){order->index, NO_EPOCH, erase});
    EACH(topic, request->v1_topics)
        EACH(index, topic->partitions)
            stop_and_report(&stopping, topic->name,
                            (struct stop_replica_partition){*index, NO_EPOCH, erase});
    EACH(topic, request->topics) {
        stopping.topic_id = topic->topic_id;
        EACH(order, topic->partitions)
            stop_and_report(&stopping, topic->name, *order);
    }
    replicas_commit_routes(orders->replicas);

    /* Our controller keeps one account of erasures for a broker, and Kafka's one for a replica. */
    if (!replicas_delete(orders->replicas, stopping.doomed.items, stopping.doomed.count, &err) ||
        (!orders->node->under_kafka && !replicas_check_online(orders->replicas, &err))) {
        LOG_ERROR("cannot erase a log: %s", err.message);
        response->error_code = (int16_t)err.code;
    }
    if (stopping.doomed.count > 0) /* To stop watching the settings of topics that have left. */
        loop_post(orders->node->orders, &orders->reconfigure);
    response->partitions.count = stopping.results.count;
    response->partitions.items = arena_memdup(
        arena, stopping.results.items, stopping.results.count * sizeof *stopping.results.items);
    VEC_FREE(stopping.results);
    VEC_FREE(stopping.doomed);
    cluster_release(stopping.cluster);
    return response;
}

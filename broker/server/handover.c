/* Who is there comes from ZooKeeper, not from the snapshot, which nobody updates while there is no
 * controller. Every wait has a limit, and giving up is safe: closing the session has the same
 * effect as the request, but for a moment in which clients find no leader. */
#include "broker/server/handover.h"

#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/net/peer.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/peers.h"

enum {
    LOOK_AGAIN_MS = 20,
    ELECTION_MS = 2000, /* For ZooKeeper to answer, and to name a controller that is staying. */
    ANSWER_MS = 5000,
    KAFKAS_ANSWER_MS = 30000, /* As long as its own brokers wait: it does one thing at a time. */
};

struct handover {
    struct node *node;
    const struct handover_events *events;
    void *context;
    struct zk_scope *scope; /* NULL once it is over. */
    struct peer *peer;
    struct timer pause;
    struct timer deadline;
    bool resigned;

    peer_ids others;  /* The registered brokers. */
    peer_ids staying; /* Those of them that are not stopping. */
    int32_t controller_id;
    int32_t answer_ms;
    int32_t unreachable_id; /* The controller that last failed to answer. */

    int32_t answers;
    int64_t retry_at_ms;
    VEC(struct remaining_partition) remaining; /* As of the last answer. */
    struct arena arena;
};

static void halt(struct handover *handover)
{
    zk_scope_free(handover->scope);
    handover->scope = NULL;
    peer_free(handover->peer);
    handover->peer = NULL;
    timer_stop(&handover->pause);
    timer_stop(&handover->deadline);
}

static void finish(struct handover *handover)
{
    halt(handover);
    handover->events->done(handover->context);
}

static void give_up(struct handover *handover, const char *why)
{
    LOG_INFO("stopping without a handover: %s", why);
    finish(handover);
}

static bool is_staying(const struct handover *handover, int32_t broker_id)
{
    EACH(id, handover->staying)
        if (*id == broker_id)
            return true;
    return false;
}

/* Whether a partition that we still lead has a replica that could catch up and take it. */
static bool worth_waiting(const struct handover *handover)
{
    struct cluster *cluster = node_cluster(handover->node);
    bool hope = false;

    EACH(left, handover->remaining) {
        const struct cluster_partition *partition =
            cluster_partition(cluster_topic(cluster, left->topic_name), left->index);
        if (partition == NULL || partition->leader != handover->node->id)
            continue;
        EACH(id, partition->replicas)
            hope |= is_staying(handover, *id);
    }
    cluster_release(cluster);
    return hope;
}

static void take_answer(struct handover *handover, struct remaining_partition_list remaining)
{
    const struct config *config = handover->node->config;

    handover->remaining.count = 0;
    EACH(left, remaining)
        VEC_PUSH(handover->remaining,
                 (struct remaining_partition){arena_copy(&handover->arena, left->topic_name),
                                              left->index});
    if (remaining.count == 0) {
        LOG_INFO("controller %d has handed this broker's partitions over", handover->controller_id);
        finish(handover);
        return;
    }
    bool again =
        ++handover->answers < config->controlled_shutdown_max_retries && worth_waiting(handover);
    LOG_WARN("no other replica is in sync to lead %zu partitions, such as %.*s-%d; %s",
             remaining.count, SLICE_ARGS(remaining.items[0].topic_name), remaining.items[0].index,
             again ? "waiting for one to catch up" : "they go offline");
    if (!again) {
        finish(handover);
        return;
    }
    int64_t backoff_ms = MIN(config->controlled_shutdown_retry_backoff_ms, INT32_MAX);
    handover->retry_at_ms = clock_monotonic_ms() + backoff_ms;
    timer_start(&handover->deadline, backoff_ms + ELECTION_MS);
    timer_start(&handover->pause, LOOK_AGAIN_MS);
}

static void on_answer(void *context, void *message, const struct error *err)
{
    struct handover *handover = context;
    const struct controlled_shutdown_response *response = message;

    if (response != NULL && response->error_code == ERR_NONE) {
        take_answer(handover, response->remaining);
        return;
    }
    /* It may have just resigned or stopped, which the next look will show. */
    if (response == NULL) {
        LOG_WARN("controller %d did not answer: %s", handover->controller_id, err->message);
        handover->unreachable_id = handover->controller_id;
    }
    timer_start(&handover->pause, LOOK_AGAIN_MS);
}

static void ask(struct handover *handover, const struct broker_endpoint *controller)
{
    struct node *node = handover->node;
    const struct controlled_shutdown_request request = {node->id, node->epoch};
    struct slice client_id = arena_printf(&handover->arena, "rookery-shutdown-%d", node->id);

    /* The first request gets its own time. Refusals do not add to it. */
    if (handover->peer == NULL || handover->retry_at_ms != 0)
        timer_start(&handover->deadline, handover->answer_ms);
    handover->retry_at_ms = 0;
    peer_free(handover->peer);
    handover->peer = peer_new(node->control, node->security, (const char *)client_id.data,
                              controller->host, controller->port);
    peer_send(handover->peer, API_CONTROLLED_SHUTDOWN,
              api_find(API_CONTROLLED_SHUTDOWN)->version_max, &request, handover->answer_ms,
              on_answer, handover);
}

/* `controller` is NULL unless there is one that is staying. */
static void proceed(struct handover *handover, const struct broker_endpoint *controller)
{
    if (handover->staying.count == 0) {
        give_up(handover, "no other broker is staying");
        return;
    }
    if (!handover->resigned)
        handover->events->resign(handover->context);
    handover->resigned = true;

    if (handover->answers > 0 && !worth_waiting(handover))
        finish(handover);
    else if (controller == NULL || clock_monotonic_ms() < handover->retry_at_ms)
        timer_start(&handover->pause, LOOK_AGAIN_MS);
    else if (handover->controller_id == handover->unreachable_id)
        give_up(handover, "the controller cannot be reached");
    else
        ask(handover, controller);
}

static void on_registrations(void *context, const struct znode *nodes)
{
    struct handover *handover = context;
    const struct broker_endpoint *controller = NULL;
    struct arena arena = {0};

    handover->staying.count = 0;
    for (size_t i = 0; i < handover->others.count; i++) {
        struct broker_znode broker;
        if (!broker_znode_decode(nodes[i].data, &arena, &broker, &(struct error){0}) ||
            broker.stopping)
            continue;
        VEC_PUSH(handover->staying, handover->others.items[i]);
        if (handover->others.items[i] == handover->controller_id)
            handover->answer_ms = broker.java ? KAFKAS_ANSWER_MS : ANSWER_MS;
        EACH(endpoint, broker.endpoints)
            if (handover->others.items[i] == handover->controller_id &&
                strcmp(endpoint->listener, handover->node->config->inter_broker_listener) == 0)
                controller = endpoint;
    }
    proceed(handover, controller);
    arena_free(&arena);
}

static void on_looked(void *context, const struct znode *nodes)
{
    struct handover *handover = context;
    const struct znode *controller = &nodes[0], *brokers = &nodes[1];

    if (!controller_znode_decode(controller->data, &handover->controller_id, &(struct error){0}))
        handover->controller_id = NO_BROKER;
    peers_read(handover->scope, brokers, handover->node->id, &handover->others, on_registrations);
}

static void look(struct timer *timer)
{
    static const struct zk_read reads[] = {{.path = PATH_CONTROLLER},
                                           {.path = PATH_BROKERS, .children = true}};
    struct handover *handover = CONTAINER_OF(timer, struct handover, pause);

    if (zk_trouble(handover->node->zk) != NULL)
        give_up(handover, "ZooKeeper cannot be reached");
    else
        zk_read(handover->scope, reads, ARRAY_LEN(reads), on_looked);
}

static void on_disconnected(void *context)
{
    give_up(context, "ZooKeeper cannot be reached");
}

static void on_deadline(struct timer *timer)
{
    give_up(CONTAINER_OF(timer, struct handover, deadline), "no controller has answered in time");
}

struct handover *handover_start(struct node *node, const struct handover_events *events,
                                void *context)
{
    static const struct zk_listener listener = {.disconnected = on_disconnected};
    struct handover *handover = xmalloc(sizeof *handover);

    *handover = (struct handover){
        .node = node, .events = events, .context = context, .unreachable_id = NO_BROKER};
    handover->scope = zk_scope_new(node->zk, &listener, handover);
    timer_init(&handover->pause, node->control, look);
    timer_init(&handover->deadline, node->control, on_deadline);
    timer_start(&handover->pause, 0);
    timer_start(&handover->deadline, ELECTION_MS);
    return handover;
}

void handover_free(struct handover *handover)
{
    if (handover == NULL)
        return;
    halt(handover);
    VEC_FREE(handover->others);
    VEC_FREE(handover->staying);
    VEC_FREE(handover->remaining);
    arena_free(&handover->arena);
    free(handover);
}

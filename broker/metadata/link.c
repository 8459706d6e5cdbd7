#include "broker/metadata/link.h"

/* A hung controller is replaced well before a request to it would time out. */
enum {
    CONTROLLER_CHECK_MS = 100
};

struct link {
    struct node *node;
    struct loop *loop;
    char *client_id;
    int32_t target;
    int32_t broker_id; /* Whom the peer leads to. */
    struct peer *peer;
    struct timer check;
    peer_done *done; /* NULL unless a request is in flight. */
    void *context;
};

static int32_t target_in(const struct link *link, const struct cluster *cluster)
{
    return link->target == LINK_TO_CONTROLLER ? cluster->controller_id : link->target;
}

static void on_answer(void *context, void *response, const struct error *err)
{
    struct link *link = context;
    peer_done *done = link->done;

    timer_stop(&link->check);
    link->done = NULL;
    done(link->context, response, err);
}

static void drop_peer(struct link *link)
{
    peer_free(link->peer);
    link->peer = NULL;
}

static void check_target(struct timer *timer)
{
    struct link *link = CONTAINER_OF(timer, struct link, check);
    struct cluster *cluster = node_cluster(link->node);
    bool moved = target_in(link, cluster) != link->broker_id;
    struct error err;

    cluster_release(cluster);
    if (link->peer != NULL && !moved) {
        timer_start(&link->check, CONTROLLER_CHECK_MS);
        return;
    }
    if (link->peer != NULL)
        error_set(&err, ERR_NOT_CONTROLLER, "broker %d is no longer the controller",
                  link->broker_id);
    else
        error_set(&err, ERR_BROKER_NOT_AVAILABLE, "it is not known to be alive on listener %s",
                  link->node->config->inter_broker_listener);
    drop_peer(link);
    on_answer(link, NULL, &err);
}

/* Leaves no peer if the target has no address. */
static void aim(struct link *link)
{
    struct cluster *cluster = node_cluster(link->node);

    link->broker_id = target_in(link, cluster);
    const struct cluster_endpoint *endpoint = cluster_endpoint(
        cluster_broker(cluster, link->broker_id), link->node->config->inter_broker_listener);
    const char *host = endpoint ? (const char *)endpoint->host.data : NULL;

    if (link->peer != NULL && (host == NULL || !peer_is_at(link->peer, host, endpoint->port)))
        drop_peer(link);
    if (link->peer == NULL && host != NULL)
        link->peer =
            peer_new(link->loop, link->node->security, link->client_id, host, endpoint->port);
    cluster_release(cluster);
}

struct link *link_new(struct node *node, struct loop *loop, const char *purpose, int32_t target)
{
    struct link *link = xmalloc(sizeof *link);

    *link = (struct link){.node = node,
                          .loop = loop,
                          .client_id = xasprintf("rookery-%s-%d", purpose, node->id),
                          .target = target};
    timer_init(&link->check, loop, check_target);
    return link;
}

void link_reset(struct link *link)
{
    timer_stop(&link->check);
    drop_peer(link);
    link->done = NULL;
}

void link_free(struct link *link)
{
    link_reset(link);
    free(link->client_id);
    free(link);
}

bool link_busy(const struct link *link)
{
    return link->done != NULL;
}

void link_send(struct link *link, enum api_key api, const void *request, int64_t timeout_ms,
               peer_done *done, void *context)
{
    INVARIANT(!link_busy(link));
    link->done = done;
    link->context = context;
    aim(link);
    if (link->peer == NULL) {
        timer_start(&link->check, 0);
        return;
    }
    peer_send(link->peer, api, api_find((int)api)->version_max, request, timeout_ms, on_answer,
              link);
    if (link->target == LINK_TO_CONTROLLER)
        timer_start(&link->check, CONTROLLER_CHECK_MS);
}

void link_nudge(struct link *link)
{
    if (link->peer != NULL)
        peer_nudge(link->peer);
}

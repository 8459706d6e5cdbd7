#include "broker/metadata/roll.h"

#include "common/base/logging.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/peers.h"

enum {
    /* The list changes when a broker fails, and the failover should have the session to itself. */
    DELAY_MS = 200
};

struct roll {
    struct node *node;
    struct zk_scope *scope;
    struct timer delay;
    bool busy;
    peer_ids listed;
};

/* Takes over the items. */
static void publish(struct node *node, struct int32_list kafka_ids)
{
    pthread_mutex_lock(&node->cluster_mutex);
    free(node->kafka_ids.items);
    node->kafka_ids = kafka_ids;
    pthread_mutex_unlock(&node->cluster_mutex);
}

static void on_registrations(void *context, const struct znode *nodes)
{
    struct roll *roll = context;
    VEC(int32_t) ids = {0};
    struct arena arena = {0};

    for (size_t i = 0; i < roll->listed.count; i++) {
        struct broker_znode broker;

        if (broker_znode_decode(nodes[i].data, &arena, &broker, &(struct error){0}) && broker.java)
            VEC_PUSH(ids, roll->listed.items[i]);
    }
    EACH(id, ids)
        if (!node_knows_as_kafka(roll->node, *id))
            LOG_INFO("broker %d runs Kafka: it fails over only when its session expires, the "
                     "status page lacks its figures and groups, and nothing guards its logs "
                     "against damage or a late transaction marker",
                     *id);
    publish(roll->node, (struct int32_list){ids.items, ids.count});
    arena_free(&arena);
    roll->busy = false;
}

static void on_listed(void *context, const struct znode *folder)
{
    struct roll *roll = context;

    /* One of Kafka's with our own id is what this broker replaces. */
    peers_read(roll->scope, folder, roll->node->id, &roll->listed, on_registrations);
}

static void look(struct timer *timer)
{
    static const struct zk_read listing = {.path = PATH_BROKERS, .children = true, .watch = true};
    struct roll *roll = CONTAINER_OF(timer, struct roll, delay);

    if (roll->busy)
        timer_start(timer, DELAY_MS);
    else
        zk_read(roll->scope, &listing, 1, on_listed);
    roll->busy = true;
}

static void on_changed(void *context, const char *path)
{
    struct roll *roll = context;

    if ((path == NULL || strcmp(path, PATH_BROKERS) == 0) && !timer_pending(&roll->delay))
        timer_start(&roll->delay, DELAY_MS);
}

static void on_closing(void *context)
{
    struct roll *roll = context;

    publish(roll->node, (struct int32_list){0});
    zk_scope_free(roll->scope);
    timer_stop(&roll->delay);
    VEC_FREE(roll->listed);
    free(roll);
}

void roll_start(struct node *node)
{
    static const struct zk_listener listener = {.changed = on_changed, .closing = on_closing};
    struct roll *roll = xmalloc(sizeof *roll);

    *roll = (struct roll){.node = node};
    roll->scope = zk_scope_new(node->zk, &listener, roll);
    timer_init(&roll->delay, node->control, look);
    look(&roll->delay);
}

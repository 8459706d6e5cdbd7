#include "broker/metadata/extents.h"

#include "common/base/topic_name.h"
#include "common/zk/paths.h"
#include "common/zk/session.h"
#include "common/zk/topic_znodes.h"

struct reading {
    struct node *node;
    struct zk_scope *scope;
};

static void reading_free(void *context)
{
    struct reading *reading = context;

    zk_scope_free(reading->scope);
    free(reading);
}

static void on_read(void *context, const struct znode *nodes)
{
    struct reading *reading = context;
    struct cluster *cluster = cluster_new();
    struct arena arena = {0};

    for (size_t i = 0; i < INTERNAL_TOPIC_COUNT; i++) {
        struct topic_znode topic;

        if (nodes[i].status == ZK_OK &&
            topic_znode_decode(nodes[i].data, &arena, &topic, &(struct error){0}))
            cluster->extents[i] = (struct cluster_extent){topic.id, topic.partitions.count};
    }
    node_set_cluster(reading->node, cluster);
    arena_free(&arena);
    reading_free(reading);
}

void extents_read(struct node *node)
{
    static const struct zk_listener listener = {.closing = reading_free};
    static const struct zk_read reads[INTERNAL_TOPIC_COUNT] = {
        {.path = PATH_TOPICS "/" TOPIC_CONSUMER_OFFSETS},
        {.path = PATH_TOPICS "/" TOPIC_TRANSACTION_STATE},
    };
    struct reading *reading = xmalloc(sizeof *reading);

    *reading = (struct reading){node, zk_scope_new(node->zk, &listener, reading)};
    zk_read(reading->scope, reads, ARRAY_LEN(reads), on_read);
}

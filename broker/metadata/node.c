#include "broker/metadata/node.h"

#include "common/base/clock.h"

enum {
    FAILOVER_MS = 500
};

struct cluster *node_cluster(struct node *node)
{
    pthread_mutex_lock(&node->cluster_mutex);
    struct cluster *cluster = cluster_retain(node->cluster);
    pthread_mutex_unlock(&node->cluster_mutex);
    return cluster;
}

void node_set_cluster(struct node *node, struct cluster *cluster)
{
    pthread_mutex_lock(&node->cluster_mutex);
    struct cluster *old = node->cluster;
    if (old != NULL)
        cluster_note_departures(cluster, old, clock_monotonic_ms());
    node->cluster = cluster;
    pthread_mutex_unlock(&node->cluster_mutex);
    cluster_release(old);
}

bool node_knows_as_kafka(struct node *node, int32_t broker_id)
{
    pthread_mutex_lock(&node->cluster_mutex);
    bool is_kafka = cluster_ids_contain(node->kafka_ids, broker_id);
    pthread_mutex_unlock(&node->cluster_mutex);
    return is_kafka;
}

void node_note_silence(struct node *node, int32_t broker_id, bool silent, int64_t now_ms)
{
    pthread_mutex_lock(&node->cluster_mutex);
    if (silent || node->silent_id == broker_id) {
        node->silent_id = broker_id;
        node->failover_due_at_ms = silent ? now_ms + FAILOVER_MS : 0;
    }
    pthread_mutex_unlock(&node->cluster_mutex);
}

bool node_expects_failover(struct node *node, int64_t now_ms)
{
    pthread_mutex_lock(&node->cluster_mutex);
    /* Kafka's controller waits for the session to expire. */
    bool expects = !node->under_kafka && now_ms < node->failover_due_at_ms &&
                   cluster_broker(node->cluster, node->silent_id) != NULL;
    pthread_mutex_unlock(&node->cluster_mutex);
    return expects;
}

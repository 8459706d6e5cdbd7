#include "broker/metadata/node.h"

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
    node->cluster = cluster;
    pthread_mutex_unlock(&node->cluster_mutex);
    cluster_release(old);
}

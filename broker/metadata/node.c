#include "broker/metadata/node.h"

#include "common/zk/topic_settings.h"

#include <errno.h>
#include <semaphore.h>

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

struct config_read {
    struct node *node;
    const struct slice *topics;
    struct topic_config *configs;
    size_t count;
    bool ok;
    sem_t done;
};

static void on_configs(void *context, bool ok)
{
    struct config_read *read = context;

    read->ok = ok;
    sem_post(&read->done);
}

static void start_reading(void *argument)
{
    struct config_read *read = argument;

    if (read->node->zk == NULL)
        on_configs(read, false);
    else
        topic_settings_read(read->node->zk, read->topics, read->configs, read->count, on_configs,
                            read);
}

bool node_read_topic_configs(struct node *node, const struct slice *topics,
                             struct topic_config *configs, size_t count)
{
    struct config_read read = {.node = node, .topics = topics, .configs = configs, .count = count};

    for (size_t i = 0; i < count; i++)
        configs[i] = node->config->topic_defaults;
    sem_init(&read.done, 0, 0);
    loop_call(node->control, start_reading, &read);
    while (sem_wait(&read.done) != 0)
        INVARIANT(errno == EINTR);
    sem_destroy(&read.done);
    return read.ok;
}

#include "broker/group/groups.h"

#include "broker/steward/stewards.h"
#include "common/base/topic_name.h"

enum {
    REPORT_STEP_BYTES = 128 << 10 /* Then the worker gets back to its clients. */
};

struct groups {
    struct node *node;
    struct liaison *_Atomic liaison; /* Its first event may come before it is set. */
    struct stewards *shards;
};

int32_t groups_partition_of(const struct cluster *cluster, struct slice group_id)
{
    return stewards_partition_of(cluster, TOPIC_CONSUMER_OFFSETS, group_id);
}

struct loop *groups_worker(const struct groups *groups, int32_t partition)
{
    return groups->node->workers.items[stewards_worker_of(groups->node, partition)];
}

struct steward *groups_shard(const struct groups *groups, int32_t partition)
{
    return stewards_find(groups->shards, partition);
}

bool groups_list(const struct groups *groups, size_t worker,
                 const struct list_groups_request *request, struct arena *arena, group_listing *out)
{
    struct steward_list here = stewards_on(groups->shards, worker);
    bool whole = true;

    EACH(shard, here) {
        enum error_code readiness = steward_readiness(*shard);

        if (readiness == ERR_NONE)
            coordinator_list((*shard)->machine, request, arena, out);
        whole &= readiness != ERR_COORDINATOR_LOAD_IN_PROGRESS;
    }
    return whole;
}

void groups_report(const struct groups *groups, size_t worker, struct groups_cursor *cursor,
                   struct arena *arena, group_reports *out)
{
    struct steward_list here = stewards_on(groups->shards, worker);
    size_t until_bytes = arena->total_bytes + REPORT_STEP_BYTES;

    while (cursor->place < here.count && arena->total_bytes < until_bytes) {
        const struct steward *shard = here.items[cursor->place++];
        enum error_code readiness = steward_readiness(shard);

        if (readiness == ERR_NONE)
            coordinator_report(shard->machine, arena, out);
        cursor->met_loading |= readiness == ERR_COORDINATOR_LOAD_IN_PROGRESS;
    }
    cursor->more = cursor->place < here.count;
}

struct liaison *groups_liaison(const struct groups *groups)
{
    return groups->liaison;
}

void groups_review(struct groups *groups)
{
    stewards_review(groups->shards);
}

struct deletion {
    struct task task;
    struct groups *groups;
    size_t worker;
    char *topic;
};

static void forget_topic(struct task *task)
{
    struct deletion *deletion = CONTAINER_OF(task, struct deletion, task);
    struct steward_list here = stewards_on(deletion->groups->shards, deletion->worker);

    EACH(shard, here)
        shard_topic_deleted(*shard, slice_of(deletion->topic));
    free(deletion->topic);
    free(deletion);
}

void groups_topic_deleted(struct groups *groups, struct slice topic)
{
    for (size_t worker = 0; worker < groups->node->workers.count; worker++) {
        struct deletion *deletion = xmalloc(sizeof *deletion);

        *deletion = (struct deletion){{.run = forget_topic}, groups, worker, slice_dup(topic)};
        loop_post(groups->node->workers.items[worker], &deletion->task);
    }
}

/* News from ZooKeeper, on its way from the control thread to a shard. */
struct news {
    struct task task;
    struct groups *groups;
    int32_t partition;
    struct slice group_id;
    struct rebalance *trigger;
    struct arena arena;
};

static void deliver(struct task *task)
{
    struct news *news = CONTAINER_OF(task, struct news, task);

    shard_triggered(groups_shard(news->groups, news->partition), news->group_id, news->trigger);
    arena_free(&news->arena);
}

static void on_triggered(void *context, struct slice group_id, const struct rebalance *trigger)
{
    struct groups *groups = context;
    struct cluster *cluster = node_cluster(groups->node);
    int32_t partition = groups_partition_of(cluster, group_id);
    bool in_charge = cluster->controller_id == groups->node->id;

    cluster_release(cluster);
    if (partition < 0) {
        if (trigger == NULL && in_charge && groups->liaison != NULL)
            liaison_decline(groups->liaison, group_id, "there is no such group");
        return;
    }

    struct arena arena = {0};
    struct news *news = arena_alloc(&arena, sizeof *news);
    *news = (struct news){.task.run = deliver,
                          .groups = groups,
                          .partition = partition,
                          .group_id = arena_copy(&arena, group_id)};
    if (trigger != NULL) {
        news->trigger = arena_memdup(&arena, trigger, sizeof *trigger);
        news->trigger->reason = arena_copy(&arena, trigger->reason);
    }
    news->arena = arena;
    loop_post(groups_worker(groups, partition), &news->task);
}

static void on_asked(void *context, struct slice group_id)
{
    on_triggered(context, group_id, NULL);
}

struct groups *groups_new(struct node *node, struct replicas *replicas)
{
    static const struct liaison_events events = {on_triggered, on_asked};
    struct groups *groups = xmalloc(sizeof *groups);

    *groups = (struct groups){
        .node = node,
        .shards = stewards_new(node, replicas, &shard_kind, (void *)&groups->liaison)};
    groups->liaison = liaison_new(node, &events, groups);
    return groups;
}

void groups_stop(struct groups *groups)
{
    stewards_stop(groups->shards);
    liaison_free(groups->liaison);
}

void groups_free(struct groups *groups)
{
    if (groups != NULL)
        stewards_free(groups->shards);
    free(groups);
}

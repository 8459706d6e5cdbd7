#include "broker/group/groups.h"

#include "broker/steward/placement.h"
#include "common/base/topic_name.h"

enum {
    REPORT_STEP_BYTES = 128 << 10 /* Then the worker gets back to its clients. */
};

/* One worker's share: the partitions whose number leaves its own when divided by their count. */
struct lane {
    struct groups *groups;
    size_t number;
    struct task review;
    VEC(struct shard *) shards; /* NULL where another broker leads. */
    bool stopped;
};

struct groups {
    struct node *node;
    struct replicas *replicas;
    struct liaison *_Atomic liaison; /* Its first event may come before it is set. */
    SCHEMA_LIST(lane, struct lane) lanes;
};

static size_t count_partitions(const struct cluster *cluster)
{
    const struct cluster_topic *topic = cluster_topic(cluster, slice_of(TOPIC_CONSUMER_OFFSETS));

    return topic ? topic->partitions.count : 0;
}

int32_t groups_partition_of(const struct cluster *cluster, struct slice group_id)
{
    size_t count = count_partitions(cluster);

    return count > 0 ? placement_of_name(group_id, count) : -1;
}

struct loop *groups_worker(const struct groups *groups, int32_t partition)
{
    return groups->node->workers.items[(size_t)partition % groups->lanes.count];
}

struct shard *groups_shard(const struct groups *groups, int32_t partition)
{
    const struct lane *lane = &groups->lanes.items[(size_t)partition % groups->lanes.count];
    size_t place = (size_t)partition / groups->lanes.count;

    return place < lane->shards.count ? lane->shards.items[place] : NULL;
}

bool groups_list(const struct groups *groups, size_t worker,
                 const struct list_groups_request *request, struct arena *arena, group_listing *out)
{
    bool whole = true;

    EACH(shard, groups->lanes.items[worker].shards)
        if (*shard != NULL)
            whole &= shard_list(*shard, request, arena, out);
    return whole;
}

void groups_report(const struct groups *groups, size_t worker, struct groups_cursor *cursor,
                   struct arena *arena, group_reports *out)
{
    const struct lane *lane = &groups->lanes.items[worker];
    size_t until_bytes = arena->total_bytes + REPORT_STEP_BYTES;

    while (cursor->place < lane->shards.count && arena->total_bytes < until_bytes) {
        const struct shard *shard = lane->shards.items[cursor->place++];

        if (shard != NULL && !shard_report(shard, arena, out))
            cursor->met_loading = true;
    }
    cursor->more = cursor->place < lane->shards.count;
}

struct liaison *groups_liaison(const struct groups *groups)
{
    return groups->liaison;
}

static void review_shard(struct groups *groups, int32_t index, struct shard **shard,
                         struct cluster *cluster)
{
    struct partition *partition =
        replicas_find(groups->replicas, slice_of(TOPIC_CONSUMER_OFFSETS), index);
    int64_t tenure = partition ? partition_tenure(partition) : 0;

    if (shard_serves(*shard, partition, tenure)) {
        shard_see_cluster(*shard, cluster);
    } else {
        shard_free(*shard);
        *shard = NULL;
        if (tenure != 0)
            *shard = shard_new(&(struct shard_spec){groups->node, groups->liaison,
                                                    groups_worker(groups, index), partition, index,
                                                    tenure});
    }
    partition_release(partition);
}

static void review_lane(struct task *task)
{
    struct lane *lane = CONTAINER_OF(task, struct lane, review);
    struct groups *groups = lane->groups;

    if (lane->stopped)
        return;
    struct cluster *cluster = node_cluster(groups->node);
    while (lane->number + lane->shards.count * groups->lanes.count < count_partitions(cluster))
        VEC_PUSH(lane->shards, NULL);
    for (size_t place = 0; place < lane->shards.count; place++)
        review_shard(groups, (int32_t)(lane->number + place * groups->lanes.count),
                     &lane->shards.items[place], cluster);
    cluster_release(cluster);
}

void groups_review(struct groups *groups)
{
    EACH(lane, groups->lanes)
        loop_post(groups->node->workers.items[lane->number], &lane->review);
}

struct deletion {
    struct task task;
    struct lane *lane;
    char *topic;
};

static void forget_topic(struct task *task)
{
    struct deletion *deletion = CONTAINER_OF(task, struct deletion, task);

    EACH(shard, deletion->lane->shards)
        if (*shard != NULL)
            shard_topic_deleted(*shard, slice_of(deletion->topic));
    free(deletion->topic);
    free(deletion);
}

void groups_topic_deleted(struct groups *groups, struct slice topic)
{
    EACH(lane, groups->lanes) {
        struct deletion *deletion = xmalloc(sizeof *deletion);

        *deletion = (struct deletion){{.run = forget_topic}, lane, slice_dup(topic)};
        loop_post(groups->node->workers.items[lane->number], &deletion->task);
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
    struct shard *shard = groups_shard(news->groups, news->partition);

    if (shard != NULL)
        shard_triggered(shard, news->group_id, news->trigger);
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
    size_t count = node->workers.count;

    *groups = (struct groups){
        .node = node, .replicas = replicas, .lanes = {xcalloc(count, sizeof(struct lane)), count}};
    for (size_t i = 0; i < count; i++)
        groups->lanes.items[i] =
            (struct lane){.groups = groups, .number = i, .review.run = review_lane};
    groups->liaison = liaison_new(node, &events, groups);
    return groups;
}

static void stop_lane(void *argument)
{
    struct lane *lane = argument;

    lane->stopped = true;
    EACH(shard, lane->shards)
        shard_free(*shard);
    VEC_FREE(lane->shards);
}

void groups_stop(struct groups *groups)
{
    EACH(lane, groups->lanes)
        loop_call(groups->node->workers.items[lane->number], stop_lane, lane);
    liaison_free(groups->liaison);
}

void groups_free(struct groups *groups)
{
    if (groups != NULL)
        free(groups->lanes.items);
    free(groups);
}

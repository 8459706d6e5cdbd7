#include "broker/steward/stewards.h"

#include "broker/steward/placement.h"

/* One worker's share: the partitions whose number leaves its own when divided by their count. */
struct lane {
    struct stewards *stewards;
    struct loop *worker;
    size_t number;
    struct task review;
    VEC(struct steward *) places;
    bool stopped;
};

struct stewards {
    const struct steward_kind *kind;
    void *owner;
    struct node *node;
    struct replicas *replicas;
    SCHEMA_LIST(lane, struct lane) lanes;
};

static size_t count_partitions(const struct cluster *cluster, const char *name)
{
    return cluster_partition_count(cluster, cluster_topic(cluster, slice_of(name)));
}

int32_t stewards_partition_of(const struct cluster *cluster, const char *topic, struct slice name)
{
    size_t count = count_partitions(cluster, topic);

    return count > 0 ? placement_of_name(name, count) : -1;
}

size_t stewards_worker_of(const struct node *node, int32_t partition)
{
    return (size_t)partition % node->workers.count;
}

struct steward *stewards_find(const struct stewards *stewards, int32_t partition)
{
    struct steward_list here = stewards_on(stewards, stewards_worker_of(stewards->node, partition));
    size_t place = (size_t)partition / stewards->lanes.count;

    return place < here.count ? here.items[place] : NULL;
}

struct steward_list stewards_on(const struct stewards *stewards, size_t worker)
{
    const struct lane *lane = &stewards->lanes.items[worker];

    return (struct steward_list){lane->places.items, lane->places.count};
}

static void review_place(const struct lane *lane, int32_t index, struct steward **place)
{
    const struct stewards *all = lane->stewards;
    struct partition *partition = replicas_find(all->replicas, slice_of(all->kind->topic), index);
    int32_t leader_epoch = NO_EPOCH;
    int64_t tenure = partition ? partition_tenure_and_epoch(partition, &leader_epoch) : 0;
    struct steward *steward = *place;

    if (steward == NULL || steward->spec.partition != partition || steward->spec.tenure != tenure) {
        *place = NULL;
        steward_free(steward);
        if (tenure != 0)
            *place =
                steward_new(&(struct steward_spec){all->kind, all->owner, all->node, lane->worker,
                                                   partition, index, tenure, leader_epoch});
    } else {
        steward->spec.leader_epoch = leader_epoch;
        if (steward->machine != NULL)
            all->kind->review(steward);
    }
    partition_release(partition);
}

static void review_lane(struct task *task)
{
    struct lane *lane = CONTAINER_OF(task, struct lane, review);
    const struct stewards *all = lane->stewards;

    if (lane->stopped)
        return;
    struct cluster *cluster = node_cluster(all->node);
    size_t count = count_partitions(cluster, all->kind->topic);
    cluster_release(cluster);

    while (lane->number + lane->places.count * all->lanes.count < count)
        VEC_PUSH(lane->places, NULL);
    for (size_t place = 0; place < lane->places.count; place++)
        review_place(lane, (int32_t)(lane->number + place * all->lanes.count),
                     &lane->places.items[place]);
}

void stewards_review(struct stewards *stewards)
{
    EACH(lane, stewards->lanes)
        loop_post(lane->worker, &lane->review);
}

struct stewards *stewards_new(struct node *node, struct replicas *replicas,
                              const struct steward_kind *kind, void *owner)
{
    struct stewards *stewards = xmalloc(sizeof *stewards);
    size_t count = node->workers.count;

    *stewards = (struct stewards){kind, owner, node, replicas,
                                  .lanes = {xcalloc(count, sizeof(struct lane)), count}};
    for (size_t i = 0; i < count; i++)
        stewards->lanes.items[i] =
            (struct lane){stewards, node->workers.items[i], i, .review.run = review_lane};
    return stewards;
}

static void stop_lane(void *argument)
{
    struct lane *lane = argument;

    lane->stopped = true;
    while (lane->places.count > 0)
        steward_free(lane->places.items[--lane->places.count]);
    VEC_FREE(lane->places);
}

void stewards_stop(struct stewards *stewards)
{
    EACH(lane, stewards->lanes)
        loop_call(lane->worker, stop_lane, lane);
}

void stewards_free(struct stewards *stewards)
{
    if (stewards != NULL)
        free(stewards->lanes.items);
    free(stewards);
}

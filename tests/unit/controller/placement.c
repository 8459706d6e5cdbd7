/* Evenness, as a property over seeded clusters. */
#include "controller/placement.h"

#include <criterion/criterion.h>

enum {
    SEEDS = 300,
    BROKERS_MAX = 12,
};

struct cluster {
    struct placement_broker brokers[BROKERS_MAX]; /* Ids are places. */
    size_t count;
    struct arena arena;
};

static struct cluster cluster_of(size_t count)
{
    struct cluster cluster = {.count = count};

    for (size_t i = 0; i < count; i++)
        cluster.brokers[i].id = (int32_t)i;
    return cluster;
}

static struct topic_znode add_topic(struct cluster *cluster, size_t partitions, size_t factor,
                                    uint64_t seed)
{
    struct topic_znode topic = placement_assign(cluster->brokers, cluster->count, partitions,
                                                factor, seed, &cluster->arena);

    EACH(list, topic.partitions) {
        cr_assert(list->count == factor && replica_list_check(*list, &(struct error){0}));
        cluster->brokers[list->items[0]].leaders++;
        EACH(id, *list)
            cluster->brokers[*id].replicas++;
    }
    return topic;
}

static void assert_even(const struct cluster *cluster, size_t replica_slack, unsigned seed)
{
    for (size_t i = 0; i < cluster->count; i++) {
        for (size_t j = 0; j < cluster->count; j++) {
            const struct placement_broker *a = &cluster->brokers[i], *b = &cluster->brokers[j];
            if (a->leaders > b->leaders + 1 || a->replicas > b->replicas + replica_slack)
                cr_assert_fail("seed %u: %zu and %zu leaders, %zu and %zu replicas", seed,
                               a->leaders, b->leaders, a->replicas, b->replicas);
        }
    }
}

static size_t pick(unsigned *state, size_t max)
{
    return 1 + (size_t)rand_r(state) % max;
}

TestSuite(placement, .timeout = 60);

Test(placement, one_topic_is_even)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        unsigned state = seed;
        struct cluster cluster = cluster_of(pick(&state, BROKERS_MAX));
        size_t partitions = pick(&state, 60);
        add_topic(&cluster, partitions, pick(&state, cluster.count), seed);
        assert_even(&cluster, 1, seed);
        arena_free(&cluster.arena);
    }
}

Test(placement, many_small_topics_are_even_together)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        unsigned state = seed;
        struct cluster cluster = cluster_of(pick(&state, BROKERS_MAX));
        size_t factor = pick(&state, MIN(cluster.count, 3));
        for (unsigned topic = 0; topic < 40; topic++)
            add_topic(&cluster, pick(&state, 3), factor, seed * 100 + topic);
        assert_even(&cluster, 2, seed);
        arena_free(&cluster.arena);
    }
}

Test(placement, a_partition_spans_as_many_racks_as_it_can)
{
    static const char *const racks[] = {"0", "1", "2", "3"};

    for (unsigned seed = 0; seed < SEEDS; seed++) {
        unsigned state = seed;
        struct cluster cluster = cluster_of(pick(&state, BROKERS_MAX));
        size_t rack_count = pick(&state, MIN(cluster.count, ARRAY_LEN(racks)));
        size_t factor = pick(&state, cluster.count);
        for (size_t i = 0; i < cluster.count; i++)
            cluster.brokers[i].rack = racks[i % rack_count];
        struct topic_znode topic = add_topic(&cluster, 20, factor, seed);
        EACH(list, topic.partitions) {
            unsigned used = 0;
            EACH(id, *list)
                used |= 1U << ((size_t)*id % rack_count);
            cr_assert_eq((size_t)__builtin_popcount(used), MIN(factor, rack_count), "seed %u",
                         seed);
        }
        arena_free(&cluster.arena);
    }
}

Test(placement, a_dead_leaders_partitions_fall_to_all_the_others)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct cluster cluster = cluster_of(6);
        struct topic_znode topic = add_topic(&cluster, 120, 3, seed);
        size_t inherited[6] = {0};
        EACH(list, topic.partitions)
            inherited[list->items[1]] += list->items[0] == 0;
        for (size_t id = 1; id < 6; id++)
            cr_assert(inherited[id] >= 2 && inherited[id] <= 6, "seed %u: %zu of 20", seed,
                      inherited[id]);
        arena_free(&cluster.arena);
    }
}

Test(placement, growth_favours_the_brokers_that_a_topic_lacks_but_still_spans_racks)
{
    struct cluster cluster = cluster_of(4);

    for (size_t i = 0; i < 2; i++) {
        cluster.brokers[i] = (struct placement_broker){
            .id = (int32_t)i, .rack = "old", .topic_leaders = 3, .topic_replicas = 6};
        cluster.brokers[i + 2].rack = "new";
    }
    struct topic_znode added = add_topic(&cluster, 4, 2, 1);
    EACH(list, added.partitions)
        cr_assert(list->items[0] >= 2 && list->items[1] < 2);
    arena_free(&cluster.arena);
}

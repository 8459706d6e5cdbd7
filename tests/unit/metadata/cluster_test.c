#include "broker/metadata/cluster.h"

#include <criterion/criterion.h>

static const struct uuid first_id = {{1}}, second_id = {{2}};

/* Releases `old`. */
static struct cluster *told(struct cluster *old, const char *name, struct uuid id, int32_t index,
                            int32_t leader)
{
    struct update_metadata_partition state = {
        .index = index, .leader = leader, .replicas = {&leader, 1}};
    struct update_metadata_topic topic = {slice_of(name), id, {&state, 1}};
    struct cluster *next =
        cluster_update(old, &(struct update_metadata_request){.topics = {&topic, 1}});

    cluster_release(old);
    return next;
}

static int32_t leader_of(const struct cluster *cluster, const char *name, int32_t index)
{
    const struct cluster_partition *partition =
        cluster_partition(cluster_topic(cluster, slice_of(name)), index);

    if (partition == NULL)
        return INT32_MIN;
    cr_assert_eq(partition->replicas.items[0], partition->leader);
    return partition->leader;
}

Test(cluster, an_update_merges_partitions_and_leaves_older_snapshots_alone)
{
    struct cluster *before = told(told(cluster_new(), "t", first_id, 0, 1), "t", first_id, 2, 2);
    struct cluster *after = told(cluster_retain(before), "t", first_id, 0, 3);

    cr_assert_eq(leader_of(before, "t", 0), 1);
    cluster_release(before);
    cr_assert_eq(leader_of(after, "t", 0), 3);
    cr_assert_eq(leader_of(after, "t", 1), INT32_MIN);
    cr_assert_eq(leader_of(after, "t", 2), 2);
    cluster_release(after);
}

Test(cluster, a_topic_made_again_replaces_its_namesake)
{
    struct cluster *cluster = told(told(cluster_new(), "t", first_id, 1, 1), "t", second_id, 0, 2);

    cr_assert_eq(leader_of(cluster, "t", 1), INT32_MIN);
    cr_assert_null(cluster_topic_by_id(cluster, first_id));
    cr_assert_eq(cluster_topic_by_id(cluster, second_id), cluster_topic(cluster, slice_of("t")));
    cluster_release(cluster);
}

Test(cluster, a_topic_goes_with_its_last_partition)
{
    struct cluster *cluster = told(told(cluster_new(), "b", first_id, 0, 1), "a", second_id, 0, 2);

    cluster = told(cluster, "a", second_id, 0, LEADER_DURING_DELETE);
    cr_assert_null(cluster_topic(cluster, slice_of("a")));
    cr_assert_null(cluster_topic_by_id(cluster, second_id));
    cr_assert_eq(leader_of(cluster, "b", 0), 1);
    cluster_release(cluster);
}

Test(cluster, impossible_names_and_numbers_are_ignored)
{
    struct cluster *cluster = told(cluster_new(), "../t", first_id, 0, 1);

    cluster = told(told(cluster, "t", first_id, -1, 1), "t", first_id, INT32_MAX, 1);
    cr_assert_eq(cluster->topics.count, 0);
    cluster_release(cluster);
}

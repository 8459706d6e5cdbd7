#include "broker/metadata/node.h"

#include <criterion/criterion.h>

static struct node node = {.cluster_mutex = PTHREAD_MUTEX_INITIALIZER};

/* Brokers 1 to `count`. */
static void given_live_brokers(size_t count)
{
    struct update_metadata_broker brokers[] = {{.id = 1}, {.id = 2}};
    struct update_metadata_request request = {.live_brokers = {brokers, count}};
    struct cluster *empty = cluster_new();

    node_set_cluster(&node, cluster_update(empty, &request));
    cluster_release(empty);
}

Test(node, a_failover_is_expected_until_it_comes_or_is_overdue_or_the_broker_answers)
{
    given_live_brokers(2);
    cr_assert_not(node_expects_failover(&node, 1000));

    node_note_silence(&node, 2, true, 1000);
    node_note_silence(&node, 1, false, 1001);
    cr_assert(node_expects_failover(&node, 1499));
    cr_assert_not(node_expects_failover(&node, 1500));

    node.under_kafka = true;
    cr_assert_not(node_expects_failover(&node, 1001), "its controller evicts nobody");
    node.under_kafka = false;

    node_note_silence(&node, 2, false, 1002);
    cr_assert_not(node_expects_failover(&node, 1003));

    node_note_silence(&node, 2, true, 2000);
    given_live_brokers(1);
    cr_assert_not(node_expects_failover(&node, 2001));
    cluster_release(node.cluster);
}

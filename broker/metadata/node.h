/* node.h - What every layer knows of this broker: who it is, its threads, and its view of the rest.
 *
 * Owns:   the current snapshot. The server owns and sets everything else before anyone looks.
 * Thread: any, unless a member says otherwise.
 */
#pragma once

#include "broker/metadata/cluster.h"
#include "broker/metadata/throttle.h"
#include "common/config/config.h"
#include "common/net/loop.h"

#include <pthread.h>

struct node {
    const struct config *config;
    int32_t id;
    char *cluster_id;
    _Atomic int64_t epoch; /* Of the latest registration. */

    VEC(struct loop *) workers;
    struct loop *home;    /* The worker that also keeps the broker-wide timers and errands. */
    struct loop *control; /* ZooKeeper and the controller. */
    struct loop *orders;  /* Carries out the controller's orders, one at a time. It may block. */
    struct zk *zk;        /* The control thread's; NULL once the broker is stopping. */

    /* Stops the broker, with this as the reason. */
    void (*halt)(struct node *node, const struct error *why);

    struct live_settings *settings; /* The service's, from before the first request. */
    struct throttle leader_throttle;
    struct throttle follower_throttle;

    pthread_mutex_t cluster_mutex;
    struct cluster *cluster;
};

/* The current snapshot, which the caller releases. */
struct cluster *node_cluster(struct node *node);

/* Takes over the caller's reference. */
void node_set_cluster(struct node *node, struct cluster *cluster);

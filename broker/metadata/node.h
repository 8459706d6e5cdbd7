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
    _Atomic int64_t epoch;    /* Of the latest registration. */
    _Atomic bool under_kafka; /* The latest order came from Kafka's controller. */

    VEC(struct loop *) workers;
    struct loop *home;    /* The worker that also keeps the broker-wide timers and errands. */
    struct loop *control; /* ZooKeeper and the controller. */
    struct loop *orders;  /* Carries out the controller's orders, one at a time. It may block. */
    struct zk *zk;        /* The control thread's; NULL once the broker is stopping. */

    struct client_security *security; /* For connections to other brokers; NULL for plaintext. */

    /* Stops the broker, with this as the reason. */
    void (*halt)(struct node *node, const struct error *why);

    struct alerts *alerts;
    struct live_settings *settings;  /* The service's, from before the first request. */
    struct authorizer *authorizer;   /* NULL if there is none. Loaded before the logs are. */
    struct credentials *credentials; /* These two are loaded before the first request. */
    struct quotas *quotas;
    struct client_settings *client_settings; /* The control thread's, for as long as `zk`. */
    struct throttle leader_throttle;
    struct throttle follower_throttle;

    pthread_mutex_t cluster_mutex;
    struct cluster *cluster;
    int32_t silent_id; /* Under the same mutex; see node_expects_failover. */
    int64_t failover_due_at_ms;
    struct int32_list kafka_ids; /* Likewise: the brokers that run Kafka, which roll.h keeps. */
};

/* The current snapshot, which the caller releases. */
struct cluster *node_cluster(struct node *node);

/* Takes over the caller's reference. */
void node_set_cluster(struct node *node, struct cluster *cluster);

/* Whether that broker is registered as one of Kafka's own. It lags a moment behind ZooKeeper. */
bool node_knows_as_kafka(struct node *node, int32_t broker_id);

/* Our connection to that broker has broken, or it has answered again. */
void node_note_silence(struct node *node, int32_t broker_id, bool silent, int64_t now_ms);

/* Whether the snapshot lists a broker that has just fallen silent, and so is likely to be replaced
 * in a moment. It stops being true within half a second of the silence. */
bool node_expects_failover(struct node *node, int64_t now_ms);

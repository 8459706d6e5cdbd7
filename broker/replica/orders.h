/* orders.h - Carries out what the controller sends: LeaderAndIsr, UpdateMetadata and StopReplica.
 *
 * Thread: the node's orders thread, so that each is whole before the next begins.
 */
#pragma once

#include "broker/replica/fence.h"
#include "broker/replica/replicas.h"

struct orders {
    struct node *node;
    struct replicas *replicas;
    struct fence fence;
    struct task reconfigure;  /* Runs orders_reconfigure. */
    int64_t settings_version; /* The one that every configured partition has. */
    _Atomic bool leaving;     /* The broker is handing its work over. Any thread may set it. */

    /* The controller has taken this broker out of the ISRs that its loss concerned. */
    void (*loss_recorded)(struct orders *orders);
    /* It will do that only if this registration is replaced by another. */
    void (*register_again)(struct orders *orders, int64_t broker_epoch);
};

void orders_registered(struct orders *orders, int64_t broker_epoch);

/* Others may have been elected in this broker's place, so it stops leading. */
void orders_unregistered(struct orders *orders);

/* Gives partitions the settings that have changed. `task` is the one in a struct orders. */
void orders_reconfigure(struct task *task);

/* Called before the snapshot changes, so before any client can have heard of a namesake. */
typedef void topic_ended(void *context, struct slice topic);

/* Each allocates its response from `arena`. Requests of old versions are regrouped in place. */
struct leader_and_isr_response *orders_leader_and_isr(struct orders *orders,
                                                      struct leader_and_isr_request *request,
                                                      struct arena *arena);
struct update_metadata_response *orders_update_metadata(struct orders *orders,
                                                        struct update_metadata_request *request,
                                                        struct arena *arena, topic_ended *ended,
                                                        void *context);
struct stop_replica_response *orders_stop_replica(struct orders *orders,
                                                  struct stop_replica_request *request,
                                                  struct arena *arena);

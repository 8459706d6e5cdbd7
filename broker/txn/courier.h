/* courier.h - Carries the markers of one worker's coordinators to the brokers that are to write
 * them. Those that wait for the same broker go in one request.
 *
 * Owns:   a few links to each broker, opened as the load asks for them.
 * Thread: that worker.
 */
#pragma once

#include "broker/metadata/node.h"

struct courier;

struct delivery {
    const struct txn_marker *marker; /* Borrowed until `done` runs, or it is recalled. */
    void *sender;
    void *errand;
    /* Runs later. `outcomes` is empty if the broker did not answer. */
    void (*done)(void *sender, void *errand, struct topic_outcome_list outcomes);
};

struct courier *courier_new(struct node *node, struct loop *worker);

/* Once every delivery has been recalled. */
void courier_free(struct courier *courier);

void courier_send(struct courier *courier, int32_t broker_id, struct delivery delivery);

/* The sender hears no more of its deliveries, though those that have left may still arrive. */
void courier_recall(struct courier *courier, const void *sender);

/* Gives up on brokers that have left the cluster: one that hangs would never answer. */
void courier_review(struct courier *courier, const struct cluster *cluster);

/* transactions.h - This broker's transaction coordinators: one for each partition of
 * __transaction_state that it leads, each on a fixed worker.
 *
 * Owns:   the coordinators' shells, and each worker's courier.
 * Thread: as each call says.
 */
#pragma once

#include "broker/replica/replicas.h"
#include "broker/txn/coordinator.h"

struct transactions;

/* A call on its way to a coordinator and back. Embed it, and set the first two members. */
struct txn_visit {
    struct txn_call call;
    void (*done)(struct txn_visit *visit); /* Later, on some worker. */

    struct task task;
    struct transactions *transactions;
    int32_t partition;
};

/* These three block. Drain the loops between stopping and freeing. */
struct transactions *transactions_new(struct node *node, struct replicas *replicas);
void transactions_stop(struct transactions *transactions);
void transactions_free(struct transactions *transactions);

/* Any thread. Leaderships or the snapshot may have changed. */
void transactions_review(struct transactions *transactions);

/* Any thread. The broker that coordinates this id, or NO_BROKER. */
int32_t transactions_coordinator(const struct cluster *cluster, struct slice transactional_id);

/* Any thread. The answer is NOT_COORDINATOR unless that is this broker. */
void transactions_submit(struct transactions *transactions, struct txn_visit *visit);

/* On worker number `worker`: lists the ids there. False if some are still being loaded. */
bool transactions_list(const struct transactions *transactions, size_t worker,
                       const struct txn_filter *filter, struct arena *arena, txn_listing *out);

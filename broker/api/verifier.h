/* verifier.h - Asks a producer's coordinator whether its open transaction includes partitions.
 *
 * A leader does that before a transaction's first write. Otherwise a batch that was delayed until
 * after its marker would open a transaction that nobody ends, and hold readers back for ever.
 *
 * Owns:   each worker's links to the coordinators.
 * Thread: the request's worker.
 */
#pragma once

#include "broker/api/request.h"

struct txn_claim {
    struct slice topic;
    int32_t index;
    struct txn_guard guard;
    /* ERR_NONE, ERR_COORDINATOR_NOT_AVAILABLE if it is worth asking again, or else the code for the
     * producer. */
    enum error_code verdict;
    struct txn_claim *prev, *next;
};

/* Embed it, and set all but the last members. It allocates from the request's arena. */
struct verification {
    struct request *request;
    struct slice transactional_id;
    int64_t producer_id;
    int16_t producer_epoch;
    bool knows_abortable; /* The client has heard of ERR_TRANSACTION_ABORTABLE. */
    struct txn_claim *claims;
    void (*done)(struct verification *verification); /* Never within verification_start. */

    struct task task;
    struct verification *prev, *next;
};

void verification_start(struct verification *verification);

/* On each worker, once it has no clients. Ends those that are under way. */
void verifications_stop(void *unused);

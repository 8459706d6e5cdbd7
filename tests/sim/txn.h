/* txn.h - Transactions in the simulator: the coordinator's shell, what a leader does with their
 * batches, their producers, and their rules. */
#pragma once

#include "broker/txn/coordinator.h"
#include "tests/sim/broker.h"

/* One transaction, as its producer meant it and as a reader finds it. Sets have a bit a slot. */
struct attempt {
    int32_t number;
    int64_t producer_id;
    int16_t producer_epoch;
    uint32_t written; /* Acknowledged. */
    bool commit_asked;
    bool commit_acknowledged;
    bool fenced; /* Its id had a later producer before it asked to commit. */
    uint32_t seen, skipped;
    struct attempt *next;
};

/* txn_shard.c --------------------------------------------------------------------------------- */

/* After any order, and after the loss of the registration. */
void txn_shard_review(struct broker *broker);
void txn_shard_end(struct broker *broker);

/* A call about one partition, or about none if `slot` is -1. */
struct txn_call *txn_call_new(struct txn_call call, int slot);

/* The request is a txn_call, and so is the response, with any partition's error as its own. */
void txn_shard_serve(struct rpc *rpc);

/* txn_leader.c -------------------------------------------------------------------------------- */

struct txn_produce {
    struct slice transactional_id;
    struct attempt *attempt;
    int slot;
    int32_t sequence;
};

/* The response is an enum error_code. */
void txn_leader_serve_produce(struct rpc *rpc);

/* The request is a txn_marker, and the response a topic_outcome_list. */
void txn_leader_serve_marker(struct rpc *rpc);
void txn_leaders_end(void);

/* txn_producers.c ----------------------------------------------------------------------------- */

void txn_producers_begin(void);

/* A new instance takes over an id. The old one dies, or goes on until it is fenced. */
void txn_producers_replace_one(void);

/* Whether each id has committed since the storm. */
bool txn_producers_done(void);

/* txn_ledger.c -------------------------------------------------------------------------------- */

void txn_ledger_begin(void);
void txn_ledger_end(void);

/* After every step, and after ledger_check. */
void txn_ledger_check(void);

struct attempt *txn_ledger_attempt(int64_t producer_id, int16_t producer_epoch);
void txn_ledger_initiated(int64_t producer_id, int16_t producer_epoch);
void txn_ledger_committing(struct attempt *attempt);
void txn_ledger_committed(struct attempt *attempt);

/* What keeps a reader from having seen all that it should, or NULL. */
const char *txn_ledger_complaint(void);

/* shard.h - A group coordinator in the care of a steward: its events in, and its effects out.
 *
 * The steward's owner is where the liaison is kept, as a `struct liaison *_Atomic`.
 *
 * Thread: the steward's worker.
 */
#pragma once

#include "broker/group/coordinator.h"
#include "broker/group/liaison.h"
#include "broker/steward/steward.h"

extern const struct steward_kind shard_kind;

struct shard_call {
    struct group_call call;
    void (*done)(struct shard_call *call); /* On the shard's worker, perhaps at once. */
    struct txn_guard verified;             /* For TxnOffsetCommit. */
};

/* A NULL shard answers NOT_COORDINATOR. */
void shard_submit(struct steward *shard, struct shard_call *call);

/* These do nothing for one that is NULL or loading. A NULL trigger means that an operator asks for
 * one. */
void shard_topic_deleted(struct steward *shard, struct slice topic);
void shard_triggered(struct steward *shard, struct slice group_id, const struct rebalance *trigger);

/* shard.h - The shell around one coordinator, for as long as this broker leads its partition.
 *
 * Owns:   the coordinator, once it is loaded.
 * Thread: one worker.
 */
#pragma once

#include "broker/group/coordinator.h"
#include "broker/group/liaison.h"
#include "broker/replica/partition.h"

struct shard;

struct shard_call {
    struct group_call call;
    void (*done)(struct shard_call *call); /* On the shard's worker, perhaps at once. */
    struct txn_guard verified;             /* For TxnOffsetCommit. */
};

struct shard_mark {
    struct marker marker;
    struct marker_stamp stamp;
    void (*done)(struct shard_mark *mark, enum error_code code); /* Likewise. */
};

struct shard_spec {
    struct node *node;
    struct liaison *liaison;
    struct loop *worker;
    struct partition *partition;
    int32_t index;
    int64_t tenure;
};

struct shard *shard_new(const struct shard_spec *spec);

/* Answers the calls that wait with NOT_COORDINATOR. Takes NULL. */
void shard_free(struct shard *shard);

bool shard_serves(const struct shard *shard, const struct partition *partition, int64_t tenure);

/* A NULL shard answers NOT_COORDINATOR. */
void shard_submit(struct shard *shard, struct shard_call *call);

/* Appends the marker, and is done when that is committed, or has not been for too long. A NULL
 * shard answers NOT_LEADER_OR_FOLLOWER, and so does one that is loading, which would miss it. */
void shard_mark(struct shard *shard, struct shard_mark *mark);

/* Both give false if it is still loading. */
bool shard_report(const struct shard *shard, struct arena *arena, group_reports *out);
bool shard_list(const struct shard *shard, const struct list_groups_request *request,
                struct arena *arena, group_listing *out);

/* These do nothing while it is loading. A NULL trigger means that an operator asks for one. */
void shard_see_cluster(struct shard *shard, struct cluster *cluster);
void shard_topic_deleted(struct shard *shard, struct slice topic);
void shard_triggered(struct shard *shard, struct slice group_id, const struct rebalance *trigger);

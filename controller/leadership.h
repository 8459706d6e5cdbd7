/* leadership.h - Who should lead one partition, and who counts as in sync. Pure functions.
 *
 * The answer depends on how things stand, not on how they came to. So a controller that has just
 * taken over decides as the one before it would have.
 */
#pragma once

#include "common/zk/topic_znodes.h"

enum {
    NO_REPLICA = -1
};

static inline replica_set replica_bit(int place)
{
    return place == NO_REPLICA ? 0 : (replica_set)1 << place;
}

static inline int replica_set_size(replica_set set)
{
    return __builtin_popcountll(set);
}

/* The place of a broker in an assignment, or NO_REPLICA. */
int replica_place(struct int32_list replicas, int32_t broker_id);

/* Brokers that are not replicas are left out. */
replica_set replica_set_of(struct int32_list replicas, struct int32_list broker_ids);
struct int32_list replica_set_ids(struct int32_list replicas, replica_set set, struct arena *arena);

struct leadership {
    int leader;           /* A place, or NO_REPLICA. */
    int32_t leader_epoch; /* -1 until the first election. */
    int64_t leader_broker_epoch;
    bool recovering;
    int min_isr; /* The leader is told it and uses no less. `elr` rests on that. */
    replica_set isr;
    replica_set elr;   /* Left an ISR below the minimum, so they hold all that is committed. */
    replica_set lossy; /* Left either set on a loss, and may yet hold the best log there is. */
};

bool leadership_equal(const struct leadership *a, const struct leadership *b);

struct log_end {
    int64_t broker_epoch; /* Under which the replica said so. */
    int32_t leader_epoch;
    int64_t offset;
};

struct situation {
    replica_set live;
    replica_set leaving; /* Live, but shutting down. */
    replica_set adding;  /* By a move, so they may hold next to nothing. */
    replica_set lost;    /* May have lost data since the state was written. */
    replica_set full;    /* Their disks have no room. */
    replica_set damaged; /* Their logs hold a batch that fails its checks. */
    replica_set java;    /* Live, and Kafka's own. One of these is `lost` after any restart. */
    int64_t broker_epochs[REPLICAS_MAX];
    const struct log_end *log_ends; /* By place; NULL if no replica has been asked. */
    int min_isr;
    bool unclean_allowed;
    bool preferred_wanted; /* The first replica is to lead, if it is in sync. */
};

struct decision {
    struct leadership next; /* If it differs at all, its leader epoch is higher. */
    const char *reason;     /* NULL if it does not differ. */
    replica_set ask;        /* Whose log ends the election waits for. */
};

struct decision leadership_decide(const struct leadership *now, const struct situation *situation);

/* The damaged replicas, if a sound one is in sync. They are to leave every set, so that they may
 * cut their logs and fetch again. */
replica_set leadership_excused(const struct leadership *now, const struct situation *situation);

/* Those, and the full ones if enough others can take writes without them. None may join the ISR. */
replica_set leadership_unfit(const struct leadership *now, const struct situation *situation);

/* The state after the leader's own change of the ISR. */
struct leadership leadership_alter(const struct leadership *now, replica_set isr, bool recovering,
                                   replica_set java);

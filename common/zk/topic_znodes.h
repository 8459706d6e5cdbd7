/* topic_znodes.h - The values of a topic's znodes: its replicas, and its partitions'
 * states.
 *
 * Results live in the caller's arena. A decoder's error says what is wrong, but not with which
 * znode.
 */
#pragma once

#include "common/base/replica_set.h"
#include "common/config/config.h"
#include "common/protocol/schema.h"

enum {
    TOPIC_PARTITIONS_MAX = 50000,
};

struct replica_move {
    struct int32_list adding, removing;
};

struct topic_znode {
    struct uuid id; /* Zero if it has none. */
    struct {
        struct int32_list *items; /* Each partition's replicas. */
        size_t count;
    } partitions;
    struct replica_move *moves; /* One for each partition, or NULL if none is moving. */
};

/* 1 to REPLICAS_MAX different brokers, or it fails with ERR_INVALID_REPLICA_ASSIGNMENT. */
bool replica_list_check(struct int32_list replicas, struct error *err);
bool replica_list_equal(struct int32_list a, struct int32_list b);

struct slice topic_znode_encode(const struct topic_znode *topic, struct arena *arena);

/* Checks each replica list. An empty znode is a topic with no partitions yet. */
bool topic_znode_decode(struct slice data, struct arena *arena, struct topic_znode *out,
                        struct error *err);

/* What a state says of its partition's replicas, once they have been reassigned. */
struct assignment {
    struct int32_list replicas;
    struct int32_list origin, target; /* Among `replicas`. Both are empty unless it is moving. */
    struct int32_list retired;        /* Were replicas, and have yet to erase their logs. */
    struct int32_list passed_over;    /* An internal topic does not widen onto these. */
};

struct state_znode {
    int32_t leader;
    int32_t leader_epoch;
    int32_t controller_epoch;
    bool recovering;
    struct int32_list isr;
    struct int32_list elr;
    struct int32_list lossy;
    int32_t min_isr;             /* 1 if it is not recorded. */
    int64_t leader_broker_epoch; /* -1 if it is not recorded. */

    /* Each of these is zero if it is not recorded. */
    struct assignment assignment;
    int32_t writes;          /* One more than the version that the znode got with this value. */
    int32_t partition_epoch; /* Only where that is not the znode's version. */

    bool unaltered; /* From decoding: it has a checksum, which fits the rest. */
};

struct slice state_znode_encode(const struct state_znode *state, struct arena *arena);
bool state_znode_decode(struct slice data, struct arena *arena, struct state_znode *out,
                        struct error *err);

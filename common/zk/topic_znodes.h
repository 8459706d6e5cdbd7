/* topic_znodes.h - The values of a topic's znodes: its replicas, its settings, its partitions'
 * states.
 *
 * Results live in the caller's arena. A decoder's error says what is wrong, but not with which
 * znode.
 */
#pragma once

#include "common/config/config.h"
#include "common/protocol/schema.h"

enum {
    REPLICAS_MAX = 64,
    TOPIC_PARTITIONS_MAX = 50000,
};

struct topic_znode {
    struct uuid id; /* Zero if it has none. */
    struct {
        struct int32_list *items; /* Each partition's replicas. */
        size_t count;
    } partitions;
};

/* 1 to REPLICAS_MAX different brokers, or it fails with ERR_INVALID_REPLICA_ASSIGNMENT. */
bool replica_list_check(struct int32_list replicas, struct error *err);
bool replica_list_equal(struct int32_list a, struct int32_list b);

struct slice topic_znode_encode(const struct topic_znode *topic, struct arena *arena);

/* Checks each replica list. An empty znode is a topic with no partitions yet. */
bool topic_znode_decode(struct slice data, struct arena *arena, struct topic_znode *out,
                        struct error *err);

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
};

struct slice state_znode_encode(const struct state_znode *state, struct arena *arena);
bool state_znode_decode(struct slice data, struct arena *arena, struct state_znode *out,
                        struct error *err);

struct topic_override {
    struct slice name;
    struct slice value;
};

/* Each must have passed topic_config_set. Of two with one name, the later counts. */
struct slice config_znode_encode(const struct topic_override *overrides, size_t count,
                                 struct arena *arena);

/* Sets `out` to `base` with the overrides applied. It fails if any is unusable, having applied the
 * others; and if the whole value is garbage, leaving `out` as it was. */
bool config_znode_apply(struct slice topic, struct slice data, struct topic_config base,
                        struct topic_config *out, struct error *err);

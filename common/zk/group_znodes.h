/* group_znodes.h - The values of the znodes through which coordinators and the controller agree on
 * rebalances, and of those that show a group. Results live in the caller's arena. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

enum rebalance_cause {
    CAUSE_MEMBER,   /* The rebalance has begun, and the trigger releases its generation. */
    CAUSE_TOPIC,    /* The trigger begins it, once every broker knows of the change. */
    CAUSE_OPERATOR, /* The trigger begins it. */
};

/* What a coordinator's request says, and what the controller's trigger repeats. */
struct rebalance {
    int32_t generation; /* The one that it ends. */
    enum rebalance_cause cause;
    struct slice reason; /* For people. It may quote any bytes that a client sent. */
};

struct slice rebalance_request_encode(const struct rebalance *request, struct arena *arena);
struct slice rebalance_trigger_encode(const struct rebalance *request, int32_t controller_id,
                                      int64_t timestamp_ms, struct arena *arena);

/* Reads either. The reason comes back as printable text, and perhaps cut short. */
bool rebalance_decode(struct slice data, struct arena *arena, struct rebalance *out,
                      struct error *err);

/* In these two, a slice may be null or hold any bytes. */
struct group_znode {
    const char *state;
    int32_t generation;
    struct slice protocol_type;
    struct slice protocol_name;
    int32_t coordinator_id;
    size_t member_count;
    bool summary_only;
};

struct member_znode {
    struct slice client_id;
    struct slice host;
    struct slice instance_id;
    bool is_leader;
    const struct slice *topics;
    size_t topic_count;
};

struct slice group_znode_encode(const struct group_znode *group, struct arena *arena);
struct slice member_znode_encode(const struct member_znode *member, struct arena *arena);

/* Whether group_znode_encode wrote this, as opposed to a person or an old ZooKeeper consumer. */
bool group_znode_is_ours(struct slice data);

/* plan.h - Decides where replicas go, and which of each partition's is the preferred leader.
 *
 * It is pure: the same cluster gets the same plan, and a plan's outcome needs no further change.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/protocol/messages.h"

struct plan_partition {
    struct slice topic; /* Those of one topic are next to each other. */
    struct int32_list replicas;
    size_t replica_count;     /* That it is to have. */
    bool pinned;              /* It stays as it is, and only counts as load. */
    struct int32_list target; /* Filled in. */
};

/* What a plan may change for the sake of evenness. Each includes those before it. */
enum plan_licence {
    PLAN_FILL_GAPS, /* Only where replicas go that must be added, and which go that must. */
    PLAN_REORDER,   /* Preferred leaders. */
    PLAN_MOVE,      /* Any replica. */
};

struct plan {
    struct plan_partition *items;
    size_t count;
    struct metadata_broker_list brokers; /* Replicas leave all others. */
    enum plan_licence licence;
};

/* Fails if a partition needs more brokers than there are. */
bool plan_make(const struct plan *plan, struct arena *arena, struct error *err);

/* report.h - A group as it stood at one moment, on its way from a coordinator to the view.
 *
 * Thread: whichever holds it. It lives in its own arena, and borrows nothing.
 */
#pragma once

#include "common/base/arena.h"
#include "common/protocol/schema.h"

/* Any text here but a topic's name in an offset may be whatever bytes a client chose. */
struct reported_member {
    struct slice id;
    struct slice instance_id; /* Null unless it is static. */
    struct slice client_id;
    struct slice host;
    struct string_list subscription; /* Empty unless the protocol type is "consumer". */
};

struct reported_owner {
    struct slice topic;
    int32_t partition;
    struct slice member_id;
};

struct reported_offset {
    struct slice topic;
    int32_t partition;
    int64_t offset;
};

struct group_report {
    struct slice id;
    const char *state; /* Kafka's word for it. */
    int32_t generation;
    struct slice protocol_type; /* These three may be null. */
    struct slice protocol_name;
    struct slice leader;
    struct slice rebalance_reason; /* Of the last one. Null if this coordinator does not know it. */
    int64_t rebalance_at_ms;       /* By the wall clock; 0 with no reason. */

    /* In no order. A faulty assignor may name a partition twice. */
    SCHEMA_LIST(reported_member, struct reported_member) members;
    SCHEMA_LIST(reported_owner, struct reported_owner) owners;
    SCHEMA_LIST(reported_offset, struct reported_offset) offsets;

    struct arena arena;
};

typedef VEC(const struct group_report *) group_reports;

static inline void group_report_free(struct group_report *report)
{
    if (report != NULL)
        arena_free(&report->arena);
}

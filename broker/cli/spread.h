/* spread.h - Chooses brokers for many partitions at once, as well as can be done.
 *
 * In order of importance: each partition's brokers are in as many racks as possible, the brokers'
 * loads are as even as possible, and as few brokers as possible are new to their partitions. It is
 * pure. Brokers, racks and topics are numbered from 0.
 */
#pragma once

#include "common/base/arena.h"
#include "common/protocol/schema.h"

struct spread_item {
    size_t topic;
    struct int32_list held;    /* The brokers that it has now. */
    struct int32_list allowed; /* Null for all. There are at least `wanted`. */
    size_t wanted;
    struct int32_list chosen; /* Filled in, in no order. */
};

struct spread {
    struct spread_item *items;
    size_t count;
    size_t topic_count;
    const int32_t *rack_of;
    int32_t broker_count;
    bool thrifty; /* Few new brokers come first, and not last. */
};

void spread_solve(const struct spread *spread, struct arena *arena);

/* placement.h - Which brokers get new partitions' replicas. Pure, and the same for the same seed.
 */
#pragma once

#include "common/zk/topic_znodes.h"

struct placement_broker {
    int32_t id;
    const char *rack; /* A broker with none is a rack to itself. */
    size_t leaders;   /* How many partitions list it first. */
    size_t replicas;
    size_t topic_leaders, topic_replicas; /* Of those, the ones of the topic that is growing. */
};

/* Spreads each partition over racks; then the topic's leaders and replicas over brokers; then,
 * where that leaves a choice, the whole cluster's. There must be enough brokers. */
struct topic_znode placement_assign(const struct placement_broker *brokers, size_t broker_count,
                                    size_t partitions, size_t replication_factor, uint64_t seed,
                                    struct arena *arena);

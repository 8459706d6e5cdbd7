/* topic.h - The topics under load, laid out the same way whichever broker is being measured.
 *
 * The brokers lead the partitions in turn.
 *
 * Thread: any.
 */
#pragma once

#include "tests/bench/load/options.h"

enum {
    BROKER_COUNT = 3
};

static inline uint16_t broker_port(const struct options *options, size_t broker_id)
{
    return (uint16_t)options->ports.items[broker_id - 1];
}

static inline uint16_t leader_port(const struct options *options, size_t partition)
{
    return broker_port(options, partition % BROKER_COUNT + 1);
}

/* Both ask `options->broker`. It gives the end of its own log, be it the leader or a follower. */
bool topic_create(const struct options *options, struct arena *arena, struct error *err);
bool topic_log_end(const struct options *options, size_t partition, int64_t *offset,
                   struct arena *arena, struct error *err);

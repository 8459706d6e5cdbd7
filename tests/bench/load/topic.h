/* topic.h - The topic under load, laid out the same way whichever broker is being measured.
 *
 * Every broker holds every partition, and they lead in turn.
 *
 * Thread: the only one.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

#define CLIENT_ID "bench"

enum {
    BROKER_COUNT = 3
};

struct topic {
    struct slice name;
    size_t partition_count;
    uint16_t ports[BROKER_COUNT]; /* Of brokers 1, 2 and 3. */
};

static inline uint16_t topic_leader_port(const struct topic *topic, size_t partition)
{
    return topic->ports[partition % BROKER_COUNT];
}

bool topic_create(const struct topic *topic, uint16_t controller_port, struct arena *arena,
                  struct error *err);

/* The log end offset of the replica at `port`, be it the leader or a follower. */
bool topic_log_end(const struct topic *topic, size_t partition, uint16_t port, int64_t *offset,
                   struct arena *arena, struct error *err);

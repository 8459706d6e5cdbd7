/* eviction.h - The removal of a crashed broker's registration, ahead of its session's expiry.
 *
 * A znode that is made again starts at the same version. So every registration also writes
 * /rookery/incarnations/N, and an eviction checks the version of that.
 */
#pragma once

#include "common/base/arena.h"
#include "common/zk/znode.h"

#define PATH_INCARNATIONS "/rookery/incarnations"

enum {
    EVICTION_OPS = 2
};

/* One registration, as it was read. */
struct sighting {
    int32_t broker_id;
    int64_t epoch;
    int64_t session;
    int32_t version;
    int32_t incarnation; /* That znode's version, read before the registration. */
};

const char *path_incarnation(struct arena *arena, int32_t broker_id);

/* Fills in EVICTION_OPS operations, which fail together unless that registration still stands. */
void eviction_ops(const struct sighting *victim, int32_t evictor_id, struct arena *arena,
                  struct zk_op *ops);

/* Whether an incarnation's value says that the registration of this epoch was evicted. */
bool eviction_recorded(struct slice data, int64_t epoch, int32_t *evictor_id);

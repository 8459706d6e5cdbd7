/* stored_settings.h - The last good value of a znode under /config, whatever people save there.
 *
 * Owns:   its overrides, which the holder frees. Zeroed, nothing is known yet.
 * Thread: one at a time.
 */
#pragma once

#include "common/config/dynamic.h"
#include "common/zk/znode.h"

#define PATH_CONFIG "/config"
#define PATH_BROKER_CONFIGS "/config/brokers"
#define PATH_CLUSTER_CONFIG "/config/brokers/<default>"
#define PATH_CONFIG_CHANGES "/config/changes"

const char *path_broker_config(struct arena *arena, int32_t id);

struct stored_settings {
    struct overrides overrides; /* Each has passed dynamic_check. */
    bool complete; /* Otherwise some that matter may be missing, so the defaults may be wrong. */
};

/* Takes in a read of the znode. It fails, saying why but not where, if any of it is unusable:
 * garbage changes nothing, a bad value leaves that one setting as it was, and with a misspelt name
 * none is dropped. A broker's znode may be missing, but Kafka and Rookery make one for every topic.
 */
bool stored_settings_take(struct stored_settings *stored, enum config_scope scope,
                          const struct znode *node, struct error *err);

/* Everything in the value, unchecked. What is not a string has a NULL value. */
bool settings_znode_decode(struct slice data, struct overrides *out, struct error *err);

/* Every value must be text. */
struct slice settings_znode_encode(const struct overrides *overrides, struct arena *arena);

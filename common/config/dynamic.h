/* dynamic.h - The settings that change at run time: which they are, and what an edit does to them.
 *
 * Thread: any.
 */
#pragma once

#include "common/config/config.h"

enum config_scope {
    SCOPE_TOPIC,
    SCOPE_BROKER, /* One broker, or the default for all. */
};

/* Whether Rookery acts on this name at run time. */
bool dynamic_is_known(enum config_scope scope, struct slice name);

/* Whether Kafka 3.9 has no such name either, so that it is probably a slip for another. */
bool dynamic_is_misspelt(enum config_scope scope, struct slice name);

/* Fails with a message that names the setting, and Kafka's code: ERR_INVALID_CONFIG for a topic and
 * ERR_INVALID_REQUEST for a broker. */
bool dynamic_check(enum config_scope scope, struct slice name, struct slice value,
                   struct error *err);

/* Lays overrides on `config`, skipping any that dynamic_check would refuse. Takes NULL. */
void dynamic_apply(enum config_scope scope, const struct overrides *overrides,
                   struct topic_config *config);

/* With the numbers that they have on the wire. */
enum edit_operation {
    EDIT_SET,
    EDIT_DELETE,
    EDIT_APPEND,
    EDIT_SUBTRACT,
};

struct edit {
    struct slice name;
    int operation;
    struct slice value;
};

/* Makes the edits and checks their results. `inherited` is what holds without these overrides. On
 * failure some may have been made. */
bool dynamic_edit(enum config_scope scope, const struct edit *edits, size_t count,
                  const struct topic_config *inherited, struct overrides *overrides,
                  struct error *err);

/* Whether a checked list of throttled replicas names this one. */
bool throttled_replicas_include(struct slice list, int32_t partition, int32_t broker_id);

#define LEADER_THROTTLED_REPLICAS "leader.replication.throttled.replicas"
#define FOLLOWER_THROTTLED_REPLICAS "follower.replication.throttled.replicas"
#define LEADER_THROTTLED_RATE "leader.replication.throttled.rate"
#define FOLLOWER_THROTTLED_RATE "follower.replication.throttled.rate"

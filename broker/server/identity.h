/* identity.h - Which cluster this is, and which broker in it.
 *
 * Thread: control.
 */
#pragma once

#include "common/config/config.h"

struct zk;

struct identity {
    int32_t broker_id;      /* -1 if unknown. */
    const char *cluster_id; /* NULL if unknown. */
};

/* Gets either the whole identity, which lasts for the call, or why the broker must not start. */
typedef void identity_done(void *context, const struct identity *identity, const struct error *err);

/* Completes what the settings and the log directories say, and makes the znodes that every broker
 * needs. `known` must last until `done`, which runs exactly once, also if `zk` is freed first. */
void identity_resolve(struct zk *zk, const struct config *config, const struct identity *known,
                      identity_done *done, void *context);

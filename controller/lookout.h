/* lookout.h - Keeps a vigil over every other broker whose registration allows fast failover.
 *
 * Every broker keeps one, so that whichever becomes controller has evidence of its own against all
 * that died with the last.
 *
 * Owns:   a connection to each of those brokers.
 * Thread: control.
 */
#pragma once

#include "common/config/config.h"
#include "common/zk/eviction.h"
#include "common/zk/session.h"

struct client_security;
struct lookout;

/* Neither may stop the lookout. */
struct lookout_events {
    /* The connection has broken, which proves nothing yet; or the broker has answered. */
    void (*silence)(void *context, int32_t broker_id, bool silent);
    /* Repeated, on fresh evidence and less and less often, while the registration stands. */
    void (*crashed)(void *context, const struct sighting *victim);
};

struct lookout *lookout_start(struct zk *zk, const struct config *config,
                              struct client_security *security, int32_t broker_id,
                              const struct lookout_events *events, void *context);

/* Cuts short the pauses, so that each crash is reported again now. */
void lookout_hurry(struct lookout *lookout);

void lookout_stop(struct lookout *lookout);

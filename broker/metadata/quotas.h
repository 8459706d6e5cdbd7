/* quotas.h - The client quotas that are in force on this broker, and what clients have used.
 * client_settings.h keeps them in step with ZooKeeper.
 *
 * Owns:   the current set, and the meter.
 * Thread: any, but only one updates.
 */
#pragma once

#include "broker/metadata/quota_meter.h"

#include <pthread.h>

struct quotas {
    /* 0 while there is no quota at all. Each other set has a number of its own. */
    _Atomic uint64_t version;
    struct quota_meter *meter;

    pthread_mutex_t mutex;
    struct quota_set *set;
    uint64_t updates;
};

struct quotas *quotas_new(const struct quota_meter_options *options) ALLOCATES;

/* Takes NULL. */
void quotas_free(struct quotas *quotas);

/* At least as new as a `version` that was read before. The caller releases it. */
struct quota_set *quotas_current(struct quotas *quotas);

/* As quota_set_update. */
void quotas_update(struct quotas *quotas, const struct quota *changes, size_t count);

/* registration.h - Keeps this broker's ephemeral /brokers/ids/N in place.
 *
 * Thread: control.
 */
#pragma once

#include "common/base/uuid.h"
#include "common/config/config.h"
#include "common/net/loop.h"

struct registration;
struct zk;

/* What it points to must outlive the registration. */
struct registration_spec {
    const struct config *config;
    int32_t broker_id;
    const struct endpoint *endpoints; /* As advertised, with the ports that were really bound. */
    size_t endpoint_count;
    const struct uuid *directory_ids;
    size_t directory_count;
    bool lossy;

    void *context;
    void (*registered)(void *context, int64_t broker_epoch);
    void (*lost)(void *context); /* The znode is gone; another will follow. */
    void (*failed)(void *context, const struct error *err); /* The broker must exit. */
};

struct registration *registration_start(struct loop *loop, struct zk *zk,
                                        const struct registration_spec *spec);

/* The controller has acted on the loss, so neither this znode nor a later one need mention it. */
void registration_clear_lossy(struct registration *registration);

/* Replaces the znode with another, if it still has this epoch. That brings `lost`. */
void registration_renew(struct registration *registration, int64_t broker_epoch);

/* Tells the other brokers not to count on this one to take their work over. */
void registration_announce_stop(struct registration *registration);

/* Removes the znode, which brings `lost`, and makes no other until called with false. */
void registration_withdraw(struct registration *registration, bool withdrawn);

/* The znode goes when the session is closed. Takes NULL. */
void registration_stop(struct registration *registration);

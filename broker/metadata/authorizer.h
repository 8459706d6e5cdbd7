/* authorizer.h - Keeps this broker's ACLs in step with ZooKeeper, and lends them to the workers.
 *
 * It watches the znodes themselves, so an edit by hand needs no notification. While ZooKeeper is
 * away, the last ACLs hold.
 *
 * Owns:   the current set, and the one that each worker saw last.
 * Thread: as each section says.
 */
#pragma once

#include "broker/metadata/acl_set.h"
#include "broker/metadata/node.h"

/* The control thread -------------------------------------------------------------------------- */

/* Starts loading. Nobody may ask it anything until a first authorizer_await has ended. */
struct authorizer *authorizer_new(struct node *node);

struct acl_waiter {
    void (*done)(struct acl_waiter *waiter);
    struct acl_waiter *prev, *next; /* `prev` is NULL unless it waits. */
};

/* Calls `done`, later, once all that ZooKeeper holds now is in force here. That may be never. */
void authorizer_await(struct authorizer *authorizer, struct acl_waiter *waiter);
void authorizer_cancel(struct authorizer *authorizer, struct acl_waiter *waiter);

/* Any thread ---------------------------------------------------------------------------------- */

/* Once the session has been freed and the loops have drained. Takes NULL. */
void authorizer_free(struct authorizer *authorizer);

struct acl_client authorizer_client(const struct authorizer *authorizer, struct slice principal,
                                    const char *host);

/* Whether it is allowed ClusterAction. Anyone is, by a NULL authorizer. */
bool authorizer_trusts_as_broker(struct authorizer *authorizer, struct slice principal,
                                 const char *host);

/* As acl_set_find, in the current set. */
struct acl_resources authorizer_find(struct authorizer *authorizer, const struct acl_filter *filter,
                                     struct arena *arena);

/* That worker --------------------------------------------------------------------------------- */

struct acl_view {
    struct acl_set *set; /* Good until the worker's next call. */
    int64_t version;     /* Positive, and rising with each change. */
};

/* Takes no lock unless the ACLs have changed. */
struct acl_view authorizer_view(struct authorizer *authorizer, size_t worker);

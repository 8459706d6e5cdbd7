/* session.h - A ZooKeeper session on an event loop, which reconnects and outlives expiry.
 *
 * Thread: the loop's.
 */
#pragma once

#include "common/base/error.h"
#include "common/net/loop.h"

struct zk;

/* `connect` is zookeeper.connect: hosts and an optional chroot, which is created if it is missing.
 * Fails only if that is malformed. Operations may be submitted at once. */
struct zk *zk_new(struct loop *loop, const char *connect, int32_t session_timeout_ms,
                  struct error *err);

/* Closes the session, which removes its ephemeral znodes. Takes NULL. */
void zk_free(struct zk *zk);

/* zookeeper.h - A ZooKeeper session whose calls block, for commands that work without a cluster.
 *
 * Owns: the session and its thread. Answers live in the invocation's arena.
 */
#pragma once

#include "broker/cli/invocation.h"
#include "common/zk/protection.h"

struct zookeeper;

/* By --zookeeper and --zookeeper-credentials; with the latter, what it creates is protected.
 * --timeout is for each call. The first one shows whether the server can be reached. */
struct zookeeper *zookeeper_open_for(struct invocation *invocation, struct error *err);

/* The same, but what it creates or protects is left open to all. */
struct zookeeper *zookeeper_open_unprotecting(struct invocation *invocation, struct error *err);

/* Takes NULL. */
void zookeeper_finish(struct zookeeper *zookeeper);

/* An answer for each read. A missing znode is no failure. */
const struct znode *zookeeper_read(struct zookeeper *zookeeper, const struct zk_read *reads,
                                   size_t count, struct error *err);

/* All or nothing. A failure leaves it open which. */
bool zookeeper_write(struct zookeeper *zookeeper, const struct zk_op *ops, size_t count,
                     struct error *err);

/* In order, in as many transactions as it takes. */
bool zookeeper_write_many(struct zookeeper *zookeeper, const struct zk_op *ops, size_t count,
                          struct error *err);

bool zookeeper_make_paths(struct zookeeper *zookeeper, const char *const *paths, size_t count,
                          struct error *err);

/* Sets the permissions of the whole tree. The timeout is for each step. */
bool zookeeper_protect(struct zookeeper *zookeeper, struct protection_report *report,
                       struct error *err);

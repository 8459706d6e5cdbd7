/* zookeeper.h - A ZooKeeper session whose calls block, for commands that work without a cluster.
 *
 * Owns: the session and its thread. Answers live in the arena that it is given.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/zk/znode.h"

struct zookeeper;

/* `timeout_ms` is for each call. The first one shows whether the server can be reached. */
struct zookeeper *zookeeper_open(const char *connect, int64_t timeout_ms, struct arena *arena,
                                 struct error *err);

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

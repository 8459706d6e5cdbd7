/* tree.h - ZooKeeper's tree: versions, multis, ephemeral znodes and one-shot watches. */
#pragma once

#include "common/zk/znode.h"
#include "tests/sim/sim.h"

/* `notify` is told the hosts whose watches on a path have fired. */
void tree_begin(void (*notify)(uint32_t hosts, const char *path));
void tree_end(void);

/* What it points to lasts for the seed. A watch is `host`'s. */
struct znode tree_read(const struct zk_read *read, int32_t host);

/* A look from outside, for faults and checks. */
const struct znode *tree_peek(const char *path);

/* The operations must last for the seed. */
struct zk_outcome tree_write(const struct zk_op *ops, size_t count, int64_t session_id);

void tree_make_base_paths(void);
void tree_forget_watches(int32_t host);
void tree_end_session(int64_t session_id);

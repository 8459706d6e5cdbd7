/* asks.h - The children of /admin/rebalance_groups, each an operator's wish for a rebalance.
 *
 * Thread: one at a time. A table is a pointer to its first ask, and NULL when it is empty.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/containers.h"
#include "common/zk/znode.h"

struct ask {
    const char *name;       /* As the operator spelt it. */
    const char *group_name; /* As it is under /consumers. */
    struct slice group_id;  /* Null if the name is abridged. */
    int64_t seen_at_ms;
    bool is_new; /* In the latest listing. */
    bool listed;
    bool stuck; /* It cannot be removed, so it is ignored: it would rebalance its group for ever. */
    struct arena arena;
    UT_hash_handle hh;
};

/* Makes the table match a listing of the folder. */
void asks_update(struct ask **asks, const struct znode *folder, int64_t now_ms);

/* NULL if that is not the path of an ask in the table. */
struct ask *asks_find(struct ask *asks, const char *path);

void asks_remove(struct ask **asks, struct ask *ask);

/* admin_znodes.h - The values of the requests under /admin, and of deleted topics' tombstones.
 *
 * Results live in the caller's arena. A decoder's error says what is wrong, but not with which
 * znode.
 */
#pragma once

#include "common/zk/topic_znodes.h"

struct admin_entry {
    struct slice topic;
    int32_t partition;
    struct int32_list replicas; /* Unchecked, and empty if the entry has none. */
};

/* /admin/reassign_partitions or /admin/preferred_replica_election. */
struct admin_znode {
    struct admin_entry *items;
    size_t count;
};

struct slice admin_znode_encode(struct admin_znode znode, struct arena *arena);
bool admin_znode_decode(struct slice data, struct arena *arena, struct admin_znode *out,
                        struct error *err);

struct tombstone_znode {
    struct slice topic;
    int32_t partitions;
    struct int32_list brokers; /* That have yet to erase their logs. */
};

struct slice tombstone_znode_encode(const struct tombstone_znode *znode, struct arena *arena);
bool tombstone_znode_decode(struct slice data, struct arena *arena, struct tombstone_znode *out,
                            struct error *err);

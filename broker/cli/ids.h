/* ids.h - Short lists of brokers, such as a partition's replicas. */
#pragma once

#include "common/base/arena.h"
#include "common/protocol/schema.h"

/* Empty, with room for that many. */
static inline struct int32_list ids_new(size_t room, struct arena *arena)
{
    return (struct int32_list){arena_array(arena, room, sizeof(int32_t)), 0};
}

static inline bool ids_have(struct int32_list ids, int32_t id)
{
    EACH(other, ids)
        if (*other == id)
            return true;
    return false;
}

/* Order counts. */
static inline bool ids_equal(struct int32_list a, struct int32_list b)
{
    return a.count == b.count &&
           (a.count == 0 || memcmp(a.items, b.items, a.count * sizeof(int32_t)) == 0);
}

static inline struct int32_list ids_without(struct int32_list ids, struct int32_list unwanted,
                                            struct arena *arena)
{
    struct int32_list rest = ids_new(ids.count, arena);

    EACH(id, ids)
        if (!ids_have(unwanted, *id))
            rest.items[rest.count++] = *id;
    return rest;
}

/* places.h - The partitions of a transaction, as a sorted set.
 *
 * Owns: its array and the names. Zeroed, a set is empty.
 */
#pragma once

#include "common/base/arena.h"
#include "common/protocol/messages.h"

struct place {
    struct slice topic;
    int32_t index;
    bool done; /* It needs no marker any more. */
};

SCHEMA_LIST(place, struct place);

/* One allocation holds the array and, behind it, the names. */
struct places {
    struct place *items;
    size_t count;
};

/* A new set. It reorders `loose`, which may have repeats. */
struct places places_new(struct place_list loose);
void places_free(struct places *places);

/* NULL if it is not there. */
struct place *places_find(struct places places, struct slice topic, int32_t index);

void places_drop_done(struct places *places);

/* Sorted places, as messages name them. The names are copied. */
struct topic_partitions_list places_by_topic(const struct place *sorted, size_t count,
                                             struct arena *arena);

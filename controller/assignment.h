/* assignment.h - How one partition's replicas change on the way to a target. Pure functions.
 *
 * A move first adds the target's brokers, and drops the others only when nothing rests on them.
 */
#pragma once

#include "controller/leadership.h"

static inline bool assignment_moving(const struct assignment *assignment)
{
    return assignment->target.count > 0;
}

/* The replicas as they were before the move, if there is one. */
struct int32_list assignment_origin(const struct assignment *assignment);

/* Both lists are empty unless it is moving. */
struct replica_move assignment_describe(const struct assignment *assignment, struct arena *arena);
struct assignment assignment_from(struct int32_list replicas, struct replica_move move,
                                  struct arena *arena);
struct assignment *assignment_copy(const struct assignment *assignment, struct arena *arena);

/* As far towards `target` as is safe now. `staying` are the replicas that could take the lead. */
struct assignment assignment_advance(const struct assignment *now, struct int32_list target,
                                     const struct leadership *state, replica_set staying,
                                     int min_insync_replicas, struct arena *arena);

/* The same brokers by their places in another list, less those that it lacks. */
replica_set replica_set_move(replica_set set, struct int32_list from, struct int32_list to);
struct leadership leadership_move(const struct leadership *state, struct int32_list from,
                                  struct int32_list to);

struct int32_list ids_copy(struct int32_list ids, struct arena *arena);
struct int32_list ids_minus(struct int32_list ids, struct int32_list others, struct arena *arena);
struct int32_list ids_union(struct int32_list ids, struct int32_list others, struct arena *arena);
const char *ids_format(struct int32_list ids, struct arena *arena);

/* In place. False if it was not there. */
bool ids_remove(struct int32_list *ids, int32_t id);

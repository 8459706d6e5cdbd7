/* replica_set.h - A set of one partition's replicas: a bit for each, by its place in the
 * assignment. */
#pragma once

#include <limits.h>
#include <stdint.h>

typedef uint64_t replica_set;

enum {
    REPLICAS_MAX = sizeof(replica_set) * CHAR_BIT
};

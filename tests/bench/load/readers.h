/* readers.h - Groups of consumers that each read a whole topic, and check all that they get.
 *
 * A group is a connection to each leader. It joins nothing and commits nothing.
 *
 * Owns:   a thread, so that taking in a megabyte does not delay the writers' clock.
 * Thread: the main one.
 */
#pragma once

#include "tests/bench/load/options.h"
#include "tests/bench/load/timing.h"

struct readers_plan {
    const struct options *options;
    struct slice topic;
    struct numbers starts; /* Offsets, by partition. */
    size_t groups;
    struct pace pace; /* The writers', with a lane for each partition. */
};

struct readers_result {
    int64_t records;        /* Of all groups. */
    int64_t elapsed_ns;     /* Until the last of them came. */
    struct delays arrivals; /* Since each batch was due to be sent, if there is a schedule. */
};

/* `result` is the readers' until readers_wait or readers_free has returned. */
struct readers *readers_start(const struct readers_plan *plan, struct readers_result *result,
                              struct error *err);

/* The lowest offset that a group has yet to read. */
int64_t readers_slowest(const struct readers *readers, int32_t partition);

/* Says, once, where each partition ends. The array must outlive the readers. */
void readers_end_at(struct readers *readers, const int64_t *ends);

/* Whether they have read to those ends, or failed. */
bool readers_have_ended(const struct readers *readers);

/* Fails unless each group got every offset up to the ends once, in order, in sound batches. */
bool readers_wait(struct readers *readers, struct error *err);

/* Stops them if need be. Accepts NULL. */
void readers_free(struct readers *readers);

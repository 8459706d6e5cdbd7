/* rebalances.h - Answers the coordinators' requests with triggers, for one controller's tenure.
 *
 * A state machine like that of machine.h, and driven the same way. Its only effects are EFFECT_READ
 * and EFFECT_WRITE, one at a time and small, since an election may have to queue behind one.
 *
 * Owns:   the names of the requests that it has yet to answer.
 * Thread: one at a time.
 */
#pragma once

#include "controller/machine.h"

struct rebalances;

struct moment {
    int64_t now_ms;
    int64_t wall_ms;
    struct progress brokers;
};

struct rebalances *rebalances_new(const struct machine_spec *spec);
void rebalances_free(struct rebalances *rebalances);

void rebalances_znode_changed(struct rebalances *rebalances, const char *path);
void rebalances_read_done(struct rebalances *rebalances, const struct znode *nodes,
                          struct moment moment);
void rebalances_write_done(struct rebalances *rebalances, struct zk_outcome outcome,
                           struct moment moment);

/* Also call it whenever the brokers may have made progress. */
bool rebalances_next_effect(struct rebalances *rebalances, struct moment moment,
                            struct effect *effect);

/* INT64_MAX if only an event can give it more to do. */
int64_t rebalances_wake_at_ms(const struct rebalances *rebalances);

/* steward.h - The shell around a state machine whose log is one partition of an internal topic,
 * for as long as this broker leads it: the loading, the appends and the timer.
 *
 * Owns:   the machine.
 * Thread: one worker.
 */
#pragma once

#include "broker/metadata/node.h"
#include "broker/steward/replay.h"

struct steward;

/* One kind of machine. Those that take a steward run on its worker. */
struct steward_kind {
    const char *topic;

    void *(*create)(const struct steward *steward);
    replay_record *replay;
    void (*destroy)(void *machine); /* One that was never started, or has resigned. */

    /* These find it as steward->machine. */
    void (*start)(struct steward *steward);
    void (*written)(struct steward *steward, void *write, enum error_code code);
    void (*marked)(struct steward *steward, const struct marker *marker); /* See steward_mark. */
    void (*review)(struct steward *steward); /* The snapshot may have changed. */
    void (*tick)(struct steward *steward);
    void (*resign)(struct steward *steward);
};

struct steward_spec {
    const struct steward_kind *kind;
    void *owner;
    struct node *node;
    struct loop *worker;
    struct partition *partition;
    int32_t index;
    int64_t tenure;
    int32_t leader_epoch; /* As of the last review. */
};

struct steward {
    struct steward_spec spec;
    void *machine; /* NULL until it is loaded. */

    /* Its own. */
    struct replay *replay;
    struct appending *appendings;
    struct timer timer; /* For the next tick or, until it is loaded, the next try at that. */
    int64_t timer_at_ms;
};

struct steward *steward_new(const struct steward_spec *spec);

/* The machine resigns, and hears no more of its appends. Takes NULL. */
void steward_free(struct steward *steward);

/* ERR_NONE if there is a machine to ask; otherwise what to tell a client. Takes NULL. */
enum error_code steward_readiness(const struct steward *steward);

/* With acks=all. The kind's `written` gets `write` later, and in the order of the appends for those
 * that are committed. */
void steward_append(struct steward *steward, const struct record *records, size_t count,
                    void *write);

/* The same for a batch that is built already. If it is transactional, `verified` lets it in. */
void steward_append_batch(struct steward *steward, struct buffer *batch, struct txn_guard verified,
                          void *write);

struct steward_mark {
    struct marker marker;
    struct marker_stamp stamp;
    void (*done)(struct steward_mark *mark, enum error_code code); /* Perhaps at once. */
};

/* Appends the marker, and is done when that is committed, or has not been for too long. The kind's
 * `marked` hears of it once it is, in order with the appends. A NULL steward answers
 * NOT_LEADER_OR_FOLLOWER, and so does one that is loading, which would miss it. */
void steward_mark(struct steward *steward, struct steward_mark *mark);

/* Has the kind's `tick` run by this monotonic time. */
void steward_wake_by(struct steward *steward, int64_t at_ms);

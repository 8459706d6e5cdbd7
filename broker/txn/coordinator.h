/* coordinator.h - The transactional ids of one __transaction_state partition, as a pure state
 * machine.
 *
 * It lasts for one spell of leadership: replay the log into it, start it, and after each event take
 * effects until there are none. It touches no socket, file, ZooKeeper handle or clock.
 *
 * Owns:   its ids and their transactions.
 * Thread: one at a time.
 */
#pragma once

#include "broker/metadata/cluster.h"
#include "common/config/config.h"
#include "common/record/records.h"

struct txn_coordinator;
struct txn_errand;
struct txn_write;

enum {
    /* A call that finds its id busy waits this long, and then gets CONCURRENT_TRANSACTIONS. */
    TXN_HOLD_MS = 1000,
    /* One whose own record is not committed in this time gets COORDINATOR_NOT_AVAILABLE. */
    TXN_WRITE_PATIENCE_MS = 5000,
};

/* What happens to transactions, for counting. */
enum txn_milestone {
    TXN_BEGAN,     /* Or was found open in the log. */
    TXN_COMMITTED, /* For these two, every marker is written. */
    TXN_ABORTED,
    TXN_RELEASED,  /* It is still open, and no longer coordinated here. */
    TXN_TIMED_OUT, /* TXN_ABORTED follows. */
    TXN_MILESTONES,
};

struct txn_coordinator_spec {
    const struct config *config;
    int32_t partition;
    int32_t epoch; /* That partition's leader epoch. */
    void (*log)(const char *level, const char *format, ...) PRINTF_LIKE(2);
    void (*count)(enum txn_milestone milestone);
};

/* How things stand when an event happens. */
struct txn_moment {
    int64_t ms; /* Monotonic. */
    int64_t wall_ms;
    struct cluster *cluster; /* The latest, borrowed for the event. */
};

/* A request, as far as it concerns one id. It is the coordinator's until it is answered. */
struct txn_call {
    enum {
        TXN_INIT,
        TXN_ADD,
        TXN_VERIFY,
        TXN_COMMIT,
        TXN_ABORT,
        TXN_DESCRIBE,
    } kind;
    struct slice transactional_id;
    int64_t producer_id; /* For TXN_INIT, these two may be -1, and they are also its answer. */
    int16_t producer_epoch;

    /* TXN_ADD and TXN_VERIFY. The latter gives TRANSACTION_ABORTABLE to each partition that is not
     * in the open transaction. */
    struct topic_outcome_list topics;
    int32_t coordinator_epoch; /* Of the one that answered. */

    /* TXN_INIT. If the answer wants an id, nothing was done: call again with one. */
    int32_t timeout_ms;
    int64_t unused_id; /* A producer id that nobody has had, or -1. */
    bool wants_id;

    /* TXN_DESCRIBE. */
    struct described_transaction *description;
    struct arena *arena;

    enum error_code error; /* For the whole call. */

    /* The coordinator's. */
    int64_t deadline_ms;
    bool confirmed; /* A record has been committed since it came, so nobody had taken over. */
    struct txn_call *prev, *next;
};

struct txn_effect {
    enum {
        TXN_ANSWER, /* `call` is the caller's again. */
        TXN_APPEND, /* One batch of `records`. Tell txn_written how `write` ended. */
        TXN_MARK,   /* Send `marker` to `broker_id`. Tell txn_marked how `errand` ended. */
    } kind;
    struct txn_call *call;
    struct txn_write *write;
    const struct record *records; /* They last as long as `write`. */
    size_t record_count;
    struct txn_errand *errand;
    const struct txn_marker *marker; /* It lasts as long as `errand`. */
    int32_t broker_id;
};

typedef VEC(struct listed_transaction) txn_listing;

/* What is wrong with a call whoever coordinates its id. */
enum error_code txn_call_flaw(const struct txn_call *call, const struct config *config);

struct txn_coordinator *txn_coordinator_new(const struct txn_coordinator_spec *spec);

/* Only one that was never started, or has resigned and has no effects left. */
void txn_coordinator_free(struct txn_coordinator *coordinator);

/* False, and nothing changes, for a record that cannot be read. */
bool txn_replay(struct txn_coordinator *coordinator, const struct record *record,
                struct error *err);
void txn_start(struct txn_coordinator *coordinator, struct txn_moment now);

/* Answers every call with NOT_COORDINATOR. Writes and errands are forgotten. */
void txn_resign(struct txn_coordinator *coordinator);

void txn_submit(struct txn_coordinator *coordinator, struct txn_call *call, struct txn_moment now);

/* ERR_NONE means committed. */
void txn_written(struct txn_coordinator *coordinator, struct txn_write *write, enum error_code code,
                 struct txn_moment now);

/* `outcomes` is empty if the broker did not answer. */
void txn_marked(struct txn_coordinator *coordinator, struct txn_errand *errand,
                struct topic_outcome_list outcomes, struct txn_moment now);

/* Leaders may have changed, so markers that wait for another try need wait no longer. `epoch` is
 * the partition's leader epoch now. Markers carry it from here on, since a leader that missed being
 * replaced for a while may have had a successor with an epoch in between. */
void txn_see_cluster(struct txn_coordinator *coordinator, int32_t epoch, struct txn_moment now);

/* Call it by txn_wake_at_ms. */
void txn_tick(struct txn_coordinator *coordinator, struct txn_moment now);
int64_t txn_wake_at_ms(const struct txn_coordinator *coordinator);

bool txn_next_effect(struct txn_coordinator *coordinator, struct txn_effect *effect);

/* ListTransactions' filters, in a form that is quick to apply. */
struct txn_filter {
    unsigned states;                /* A bit for each. */
    struct int64_list producer_ids; /* Sorted. */
    int64_t started_before_wall_ms;
    struct string_list unknown_states;
};

struct txn_filter txn_filter_of(const struct list_transactions_request *request, int64_t wall_ms,
                                struct arena *arena);

/* Adds the ids that pass. Their strings are copied into `arena`. */
void txn_list(const struct txn_coordinator *coordinator, const struct txn_filter *filter,
              struct arena *arena, txn_listing *out);

/* state.h - The transaction coordinator's insides, shared by the files of this folder's machine.
 *
 * An id changes by a record, one at a time, and only once that is committed. Every success that a
 * producer is told of follows a record of its own, even one that changes nothing, so a coordinator
 * that has been replaced without knowing it can promise nothing. The same goes for refusals that
 * rest on its state being the latest.
 */
#pragma once

#include "broker/txn/coordinator.h"
#include "broker/txn/places.h"
#include "common/base/clock.h"
#include "common/base/containers.h"

/* The numbers are those in the records. */
enum txn_state {
    TXN_STATE_EMPTY,
    TXN_STATE_ONGOING,
    TXN_STATE_PREPARE_COMMIT,
    TXN_STATE_PREPARE_ABORT,
    TXN_STATE_COMPLETE_COMMIT,
    TXN_STATE_COMPLETE_ABORT,
    TXN_STATE_DEAD, /* The log has nothing of this id. */
};

enum {
    /* No producer gets the last epoch: it is kept for fencing the one before. */
    TXN_EPOCH_LAST = INT16_MAX,
};

struct identity {
    int64_t id;
    int16_t epoch;
};

#define NO_IDENTITY ((struct identity){-1, NO_EPOCH})

/* What an id's record says, but for the partitions. */
struct standing {
    enum txn_state state;
    int32_t timeout_ms;
    int64_t started_wall_ms;
    int64_t updated_wall_ms;
    struct identity producer;
    /* Not in the record: who asked for `producer`, and may ask again if the answer is lost. */
    struct identity asker;
};

struct txn {
    struct standing standing;
    struct places places; /* Once it is decided, those that still lack their marker. */

    struct txn_write *write;
    struct txn_errand *errands;
    struct txn_call *held;
    int64_t abort_at_ms; /* While it is ongoing. */
    int64_t retry_at_ms; /* The coordinator's own next step waits for this. */
    int32_t retry_ms;

    bool unconfirmed;     /* Its decision was replayed, from a log that may not be committed. */
    bool marker_lost;     /* A marker got no answer, and may yet arrive. */
    bool owes_completion; /* Its complete state has yet to be appended. */

    struct txn *prev, *next; /* Among the active; `prev` is NULL otherwise. */
    UT_hash_handle hh;
    uint16_t id_len;
    uint8_t id[];
};

struct txn_write {
    struct txn *txn;       /* NULL if nothing depends on it. */
    struct txn_call *call; /* NULL if there is none, or it has been answered. */
    bool resumes;          /* On success the call is taken up again, rather than answered. */
    bool times_out;        /* It aborts a transaction whose time is up. */
    struct standing next;
    struct places places; /* Unless it is empty, the next set. */

    struct record records[2];
    size_t record_count;
    struct arena arena;
    struct txn_write *prev_write, *next_write;
};

struct txn_coordinator {
    struct txn_coordinator_spec spec;
    struct txn_moment now;
    struct txn *txns;
    struct txn *active; /* Those that are open, or that something waits for. */
    struct txn_write *writes;
    int64_t marker_serial;
    int64_t wake_at_ms;
    int64_t sweep_at_ms;

    VEC(struct txn_effect) effects;
    size_t effects_taken;
};

static inline struct slice txn_id(const struct txn *txn)
{
    return (struct slice){txn->id, txn->id_len};
}

static inline bool txn_is_decided(const struct txn *txn)
{
    return txn->standing.state == TXN_STATE_PREPARE_COMMIT ||
           txn->standing.state == TXN_STATE_PREPARE_ABORT;
}

static inline bool txn_is_open(const struct txn *txn)
{
    return txn->standing.state == TXN_STATE_ONGOING || txn_is_decided(txn);
}

/* coordinator.c ------------------------------------------------------------------------------- */

/* Makes a dead one if there is none. */
struct txn *txn_get(struct txn_coordinator *c, struct slice id);
void txn_forget(struct txn_coordinator *c, struct txn *txn);

void txn_answer(struct txn_coordinator *c, struct txn_call *call, enum error_code code);

/* Appends the record that takes it to `next`. It takes over `places`; `call` may be NULL. */
struct txn_write *txn_change(struct txn_coordinator *c, struct txn *txn, struct standing next,
                             struct places places, struct txn_call *call);

/* Appends the id's record as it stands, and takes up the call again once that is committed. */
void txn_confirm(struct txn_coordinator *c, struct txn *txn, struct txn_call *call);

/* Puts off the coordinator's own next step, for longer each time. */
void txn_back_off(struct txn_coordinator *c, struct txn *txn);

/* Every event on an id ends here. The id may be gone afterwards. */
void txn_advance(struct txn_coordinator *c, struct txn *txn);

/* calls.c ------------------------------------------------------------------------------------- */

/* False, and nothing is done, if the call has to wait. */
bool txn_take_call(struct txn_coordinator *c, struct txn *txn, struct txn_call *call);

/* Aborts the ongoing transaction in a new epoch, so that its producer can do no more. */
struct txn_write *txn_fence(struct txn_coordinator *c, struct txn *txn, struct txn_call *call);

/* markers.c ----------------------------------------------------------------------------------- */

/* Sends one to each leader, and drops the partitions that no longer exist. */
void txn_send_markers(struct txn_coordinator *c, struct txn *txn);
void txn_drop_errands(struct txn *txn);

/* records.c ----------------------------------------------------------------------------------- */

/* A tombstone if the state is dead. */
void txn_add_record(struct txn_coordinator *c, struct txn_write *write, struct slice id,
                    const struct standing *standing, struct places places);

/* describe.c ---------------------------------------------------------------------------------- */

void txn_describe(const struct txn *txn, struct described_transaction *out, struct arena *arena);

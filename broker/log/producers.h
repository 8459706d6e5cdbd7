/* producers.h - What a log knows of each producer: its last batches, by which a retry is
 * recognised, and its open transaction. It reads no file and no clock.
 *
 * Thread: its log's. Zeroed, it is empty.
 */
#pragma once

#include "broker/log/log.h"
#include "common/base/containers.h"

enum {
    PRODUCER_BATCHES = 5 /* As many as a client may have in flight. */
};

struct producer_batch {
    int64_t last_offset;
    int32_t last_sequence;
    int32_t offset_delta;
};

struct transaction {
    struct open_transaction open;
    struct transaction *prev, *next;
};

struct ended_transaction {
    int64_t first_offset;
    int64_t marker_offset;
};

struct producer {
    int64_t id;
    int64_t timestamp; /* Its last batch's, which the client chose. */
    /* Wall clock. Expiring by `timestamp` would forget a producer that is replaying old events. */
    int64_t seen_at_ms;
    struct transaction *transaction; /* NULL unless one is open. */
    int64_t marked_offset;           /* It has no marker from here on. */
    int32_t coordinator_epoch;       /* Of its last marker; -1 if it has had none. */
    int16_t epoch;
    uint8_t batch_count;
    struct producer_batch batches[PRODUCER_BATCHES]; /* Oldest first. */
    UT_hash_handle hh;
};

struct producers {
    struct producer *by_id;
    int64_t swept_at_ms;
    struct producer *unswept; /* Where the sweep goes on; NULL between sweeps. */
    struct transaction *open; /* Oldest first. */
    /* Those that hold readers back until their markers are committed. Both offsets rise. */
    VEC(struct ended_transaction) ended;
};

/* For every log of the process. One that has a quarter of `max_ids` forgets those that have been
 * idle for half an hour. One that has them all refuses new producers as a leader, and never drops
 * one that may still retry. A follower takes in whatever its leader did. A producer with an open
 * transaction is never forgotten. */
void producers_set_limits(int32_t expiry_ms, int32_t max_ids);

bool producers_know(const struct producers *producers, int64_t id);

/* That of the producer's last marker, or -1. */
int32_t producers_coordinator_epoch(const struct producers *producers, int64_t id);

/* Whether a leader may take this batch. For a retry it sets `out` to the original. */
bool producers_check(struct producers *producers, const struct batch *batch, int64_t wall_ms,
                     struct log_appended *out, struct error *err);

/* Likewise for a batch with no sequence: only the epochs of its producer and coordinator count. */
bool producers_check_unsequenced(const struct producers *producers, const struct batch *batch,
                                 struct error *err);

enum {
    UNVERIFIED = -1
};

/* Whether a transactional batch belongs to a transaction that a marker is sure to end. That is so
 * if one is open here, or if the coordinator said so after the log ended at `verified_offset`, and
 * no marker has come since. */
bool producers_may_join(const struct producers *producers, int64_t id, int16_t epoch,
                        int64_t verified_offset);

/* Takes in a batch that is in the log; of a control batch it needs more than the header. If that
 * aborts a transaction, it is added to `aborts`, unless that is NULL. */
void producers_note(struct producers *producers, const struct batch *batch, int64_t wall_ms,
                    abort_list *aborts);

/* As log_stable_offset, but it may lie before the log's start. */
int64_t producers_stable_offset(const struct producers *producers, int64_t high_watermark);
void producers_note_committed(struct producers *producers, int64_t high_watermark);

/* Drops the producers that have been idle for too long, a large table over several calls. It is
 * cheap to call on every append. */
void producers_expire(struct producers *producers, int64_t wall_ms);

/* Finds or adds a producer. A change of epoch forgets its batches. */
struct producer *producers_enter(struct producers *producers, int64_t id, int16_t epoch);

/* Does nothing if that is its last batch already. */
void producer_add_batch(struct producer *producer, struct producer_batch batch);

/* Does nothing if it has one open. Call producers_sort_open after opening them out of order. */
void producer_open(struct producers *producers, struct producer *producer, int64_t first_offset,
                   int64_t wall_ms);
void producers_sort_open(struct producers *producers);

/* Whether dropping the log from `offset` on could change what is known. */
bool producers_reach(const struct producers *producers, int64_t offset);

void producers_clear(struct producers *producers);

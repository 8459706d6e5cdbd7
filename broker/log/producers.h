/* producers.h - The last batches of each idempotent producer, by which a retry is recognised.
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

struct producer {
    int64_t id;
    int64_t timestamp; /* Its last batch's, which the client chose. */
    /* Wall clock. Expiring by `timestamp` would forget a producer that is replaying old events. */
    int64_t seen_at_ms;
    int16_t epoch;
    uint8_t batch_count;
    struct producer_batch batches[PRODUCER_BATCHES]; /* Oldest first. */
    UT_hash_handle hh;
};

struct producers {
    struct producer *by_id;
    int64_t swept_at_ms;
    struct producer *unswept; /* Where the sweep goes on; NULL between sweeps. */
};

/* For every log of the process. One that has a quarter of `max_ids` forgets those that have been
 * idle for half an hour. One that has them all refuses new producers as a leader, and never drops
 * one that may still retry. A follower takes in whatever its leader did. */
void producers_set_limits(int32_t expiry_ms, int32_t max_ids);

bool producers_know(const struct producers *producers, int64_t id);

/* Whether a leader may take this batch. For a retry it sets `out` to the original. */
bool producers_check(struct producers *producers, const struct batch *batch, int64_t wall_ms,
                     struct log_appended *out, struct error *err);

/* Takes in a batch that is in the log. */
void producers_note(struct producers *producers, const struct batch *batch, int64_t wall_ms);

/* Drops the producers that have been idle for too long, a large table over several calls. It is
 * cheap to call on every append. */
void producers_expire(struct producers *producers, int64_t wall_ms);

/* Finds or adds a producer. A change of epoch forgets its batches. */
struct producer *producers_enter(struct producers *producers, int64_t id, int16_t epoch);

/* Does nothing if that is its last batch already. */
void producer_add_batch(struct producer *producer, struct producer_batch batch);

/* Whether dropping the log from `offset` on could change what is known. */
bool producers_reach(const struct producers *producers, int64_t offset);

void producers_clear(struct producers *producers);

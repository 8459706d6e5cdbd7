/* transacting.h - Transactions in the fixture's log, and a reader that skips aborted ones. */
#pragma once

#include "broker/log/log_state.h"
/* After that, whose parameters would shadow the fixture's globals. */
#include "tests/unit/log/upkeep.h"

enum {
    NO_PRODUCER = -1,
    PRODUCERS_MAX = 8, /* Their ids are below this. */
};

/* Whether batches come as a leader sent them, and not from a client. */
extern bool as_follower;

/* One record, such as "a=1", in that producer's transaction. */
enum error_code offer_in_transaction(struct batch_producer producer, const char *pair);
enum error_code offer_marker(struct marker marker);

/* These use epoch 0, and the next sequence that the log expects. */
void write_in(int64_t producer_id, const char *pair);
void commit(int64_t producer_id);
void abort_transaction(int64_t producer_id);

int64_t stable_offset(void);

/* Reads as Java's consumer does with read_committed, in fetches of about `max_bytes`. */
void read_committed(int64_t offset, size_t max_bytes,
                    bool (*visit)(void *context, const struct record *record), void *context);

/* From the log's start, as in "0:a=1 3:b=2". It lasts until the next call. */
const char *committed_pairs(void);

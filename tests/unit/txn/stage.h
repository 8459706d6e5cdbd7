/* stage.h - A transaction coordinator, with its log, its clock and the leaders played here.
 *
 * Broker 1 leads a-0 and a-1, and broker 2 leads b-0. Calls are about the id "t" unless they say.
 */
#pragma once

#include "broker/txn/coordinator.h"

#include <criterion/criterion.h>

enum {
    TIMEOUT_MS = 10000,
    EXPIRY_MS = 1000000,
    SWEEP_MS = 100000,
    UNANSWERED = 999, /* As a call's error. */
};

struct stage {
    struct config config;
    struct txn_coordinator *coordinator;
    int32_t epoch;
    struct txn_moment now;
    struct arena arena;
    int64_t next_id;

    bool holds_writes; /* Otherwise each is committed at once. */
    VEC(struct txn_effect) writes;
    VEC(struct txn_effect) markers; /* They all wait. */
    VEC(struct record) log;
    size_t batches;
    int64_t counts[TXN_MILESTONES];
};

extern struct stage stage;

void stage_set_up(void);
void stage_tear_down(void);

/* Another coordinator takes over, with all that was appended. */
void fail_over(void);
void pass_time(int64_t ms);
void set_leader(const char *topic, int32_t index, int32_t leader, int32_t leader_epoch);

struct txn_call *submit(struct txn_call call);
struct txn_call *init(void);

/* By the producer that `as` was answered with. The partitions are as in "a0 b0". */
struct txn_call *renew(const struct txn_call *as);
struct txn_call *add(const struct txn_call *as, const char *partitions);
struct txn_call *verify(const struct txn_call *as, const char *partitions);
struct txn_call *end(const struct txn_call *as, bool commits);

/* The oldest that waits. */
void finish_write(enum error_code code);
void finish_marker(enum error_code code); /* ERR_NETWORK_EXCEPTION is no answer at all. */
void finish_markers(void);

/* As in "Ongoing 3 a0 b0", where 3 is the epoch, or "none". */
const char *summary(void);

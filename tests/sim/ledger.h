/* ledger.h - What is true of each partition, seen from outside, and the rules that it must keep.
 *
 * A record is committed once any leader's high watermark has passed it. Its loss is excused in two
 * cases only: an unclean election; or a fault has damaged the log of every replica in `isr` and
 * `elr`, and none in `isr`, `elr` or `lossy` still holds the record. The rules are numbered as in
 * docs/replication.md.
 */
#pragma once

#include "common/zk/topic_znodes.h"
#include "tests/sim/broker.h"

/* A value of a state znode. Sets have a bit for each broker id. */
struct state {
    int32_t leader;
    int32_t leader_epoch;
    int32_t partition_epoch;
    uint32_t isr, elr, lossy;
    struct int32_list replicas;
    bool settled; /* It is not moving, and no old replica has yet to be erased. */
};

/* Of one partition under one topic id. */
struct history {
    int slot;
    struct uuid topic_id;
    bool deleted;
    VEC(struct state) states;
    int32_t led_epoch[BROKERS_MAX + 1]; /* One more than the last in which each began to lead. */
    cells committed;
    size_t losses; /* How often some of `committed` was excused. */

    uint32_t damaged;    /* Lost records to a fault, and still say that they may have. */
    uint32_t recovered;  /* Have ceased to say so in this step. */
    uint32_t outdated;   /* Their high watermarks may speak of records whose loss was excused. */
    int32_t first_epoch; /* What the leaders of earlier ones go on to commit is excused too. */
    int32_t acked_epoch; /* The latest in which a write was acknowledged. */
    struct history *next;
};

void ledger_begin(void);
void ledger_end(void);

/* NULL if there is no such partition now. */
struct history *ledger_current(int slot);
struct history *ledger_find(int slot, struct uuid topic_id);

static inline const struct state *state_of(const struct history *history)
{
    return &history->states.items[history->states.count - 1];
}

/* Whether a log begins with the first `count` cells of another. */
bool cells_agree(const cells *a, const cells *b, size_t count);

/* After every step. */
void ledger_check(void);

/* A broker's multi has been applied. */
void ledger_written(int32_t writer, const struct zk_op *ops, size_t count);
void ledger_announced(const struct leader_and_isr_request *request);
void ledger_admitted(const struct broker *broker, int32_t controller_epoch, int64_t broker_epoch);
void ledger_leading(const struct copy *copy, int32_t leader_epoch);
void ledger_acknowledged(const struct copy *copy, const struct entry *entry, int64_t offset);
void ledger_erasing(const struct copy *copy, int32_t order_epoch);
void ledger_damaged(const struct copy *copy);
void ledger_loss_forgotten(const struct broker *broker);

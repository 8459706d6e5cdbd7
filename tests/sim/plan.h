/* plan.h - What a seed decides before it starts: the cluster, its settings and its weather. */
#pragma once

#include "common/config/config.h"
#include "tests/sim/sim.h"

/* Every partition that there can be has a slot. */
enum {
    SLOT_OFFSETS,      /* All of __consumer_offsets. */
    SLOT_TRANSACTIONS, /* All of __transaction_state. */
    SLOT_KEPT,         /* The first of the topic that the group reads. */
    KEPT_PARTITIONS = 2,
    SLOT_DOOMED = SLOT_KEPT + KEPT_PARTITIONS, /* All of one that is deleted and made again. */
    SLOT_COUNT,
};

extern const struct slot {
    const char *topic;
    int32_t index;
    const char *name;
    const char *state_path;
} slots[SLOT_COUNT];

int slot_of(struct slice topic, int32_t index);

extern struct plan {
    struct config config; /* Every broker's. No topic overrides it. */
    int32_t broker_count;
    int32_t storm_ms; /* For how long there are faults. */
    int32_t write_gap_ms;
    int32_t fetch_max_records;
    bool syncs_every_record; /* flush.messages=1 */

    /* While the storm lasts, each is for one_in. */
    int32_t delay_odds;
    int32_t break_odds;
    int32_t zk_loss_odds;
} plan;

void plan_draw(void);

#define EACH_ID(id) for (int32_t id = 1; (id) <= plan.broker_count; (id)++)

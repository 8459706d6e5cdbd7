/* transactions.h - What the `rookery transactions` commands share. */
#pragma once

#include "broker/cli/operands.h"
#include "broker/cli/output.h"
#include "broker/cli/partitions.h"

#define ABORT_PREVIEW "This is a preview. Add --execute to abort."

struct known_transaction {
    const struct listed_transaction *listed;
    int32_t coordinator_id;
};

struct transaction_census {
    VEC(struct known_transaction) known; /* By id. */
    size_t leaderless; /* Partitions of __transaction_state, whose ids no broker lists. */
    bool hidden; /* The caller may not see that topic, and so not whether there are any such. */
};

/* Asks every broker for the ids that have these producers, or for all if there are none. */
bool transactions_ask_all(struct client *client, struct int64_list producer_ids,
                          struct transaction_census *census, struct error *err);

/* `coordinator_id` may be NULL. */
const struct described_transaction *transaction_ask(struct client *client, struct slice id,
                                                    int32_t *coordinator_id, struct error *err);

bool transaction_is_open(const struct described_transaction *transaction);

/* `list` and `abort`, when they are given --topic. */
bool run_transactions_in_partitions(struct invocation *invocation, struct error *err);
bool run_transactions_abort_hanging(struct invocation *invocation, struct error *err);

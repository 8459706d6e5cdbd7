/* coordinators.h - A transactional producer's calls to its coordinator, one request each.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/topics.h"

/* Broker settings that put every id in TXN_STATE. */
#define ONE_TXN_PARTITION "transaction.state.log.num.partitions=1 "

/* Create it with topic_create to choose the coordinator and its successors. */
#define TXN_STATE ((struct topic_partition){"__transaction_state", 0})

enum {
    TXN_TIMEOUT_MS = 600000
};

struct transactor {
    const char *id;
    int64_t producer_id;
    int16_t epoch;
};

/* Waits until a responsive broker is the coordinator and has loaded the id. */
int txn_coordinator_of(const char *id);
void *txn_coordinator_call(const char *id, enum api_key api, int version, const void *request);

/* A new instance, which fences any earlier one. */
struct transactor transactor_start(const char *id, int32_t timeout_ms);

/* These wait out CONCURRENT_TRANSACTIONS, as a client does. */
int16_t transactor_add(struct transactor transactor, struct topic_partition partition);
int16_t transactor_end(struct transactor transactor, bool commits);

/* The request is good for every version. */
struct add_partitions_to_txn_request *new_add_partitions(struct transactor transactor,
                                                         struct topic_partition partition);
struct topic_outcome_list added_topics(const struct add_partitions_to_txn_response *response);

struct described_transaction *txn_description(const char *id);

/* As in "Ongoing 3 orders-0 orders-1", where 3 is the epoch, or else the name of the error. */
const char *txn_summary(const char *id);

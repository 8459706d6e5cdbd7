/* versions_markers.c - What a transaction asks of partitions and groups, at one version each time.
 */
#include "tests/cluster/versions_markers.h"

#include "tests/support/isolation.h"
#include "tests/support/support.h"

/* With "a b" in an open transaction, in a topic that is named for it. */
static struct transactor given_open(const char *api, int version)
{
    struct transactor transactor = transactor_start(textf("%s-v%d", api, version), TXN_TIMEOUT_MS);
    struct topic_partition own = {transactor.id, 0};

    topic_create(own.topic, "1", NULL);
    CHECK_CODE(transactor_add(transactor, own), ERR_NONE);
    CHECK_CODE(txn_produce(1, transactor, own, 0, "a b"), ERR_NONE);
    return transactor;
}

void try_write_txn_markers(int version)
{
    struct transactor transactor = given_open("markers", version);
    struct topic_partition own = {transactor.id, 0}, unknown = {transactor.id, 1};

    CHECK_CODE(marker_result(broker_call(1, API_WRITE_TXN_MARKERS, version,
                                         new_abort_marker(transactor, unknown))),
               ERR_UNKNOWN_TOPIC_OR_PARTITION);
    CHECK_CODE(marker_result(broker_call(1, API_WRITE_TXN_MARKERS, version,
                                         new_abort_marker(transactor, own))),
               ERR_NONE);
    CHECK_EQ(stable_offset(1, own), 3);
    CHECK_TEXT(committed_words(1, own), "");
}

void try_txn_offset_commit(int version)
{
    struct transactor transactor = transactor_start(textf("commit-v%d", version), TXN_TIMEOUT_MS);
    struct txn_offset_commit_request *request =
        new_txn_commit(transactor, transactor.id, ORDERS, 1);

    CHECK_CODE(
        txn_commit_result(coordinator_call(transactor.id, API_TXN_OFFSET_COMMIT, version, request)),
        version < 4 ? ERR_INVALID_TXN_STATE : ERR_TRANSACTION_ABORTABLE);
    txn_add_group(transactor, transactor.id);
    CHECK_CODE(txn_commit_result(broker_call(1, API_TXN_OFFSET_COMMIT, version, request)),
               ERR_NONE);
    CHECK_CODE(transactor_end(transactor, true), ERR_NONE);
    EVENTUALLY_EQ(committed(transactor.id, ORDERS), 1);
}

void try_describe_producers(int version)
{
    struct transactor transactor = given_open("producers", version);
    struct described_producer_list found =
        producers_of(1, (struct topic_partition){transactor.id, 0}, version);

    CHECK_EQ(found.count, 1);
    CHECK_EQ(found.items->producer_id, transactor.producer_id);
    CHECK_EQ(found.items->last_sequence, 1);
    CHECK_EQ(found.items->coordinator_epoch, -1);
    CHECK_EQ(found.items->txn_start_offset, 0);
}

/* coordinator.c - The transaction coordinator: its refusals, its deadlines and its failover. */
#include "common/record/marker.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#define REFUNDS ((struct topic_partition){"refunds", 0})

/* As in "commit 0 abort 2", with each marker's producer epoch. */
static const char *markers_in(int broker, struct topic_partition partition)
{
    struct batch_list batches = batches_in(replica_bytes(broker, partition));
    const char *text = "";
    struct marker marker;

    EACH(batch, batches)
        if (marker_read(batch, &marker))
            text = textf("%s%s%s %d", text, *text ? " " : "", marker.commit ? "commit" : "abort",
                         marker.producer_epoch);
    return text;
}

static struct init_producer_id_response *init_at(int version, struct transactor named,
                                                 int32_t timeout_ms)
{
    struct init_producer_id_request request = {slice_of(named.id), timeout_ms, named.producer_id,
                                               named.epoch};

    return broker_call(1, API_INIT_PRODUCER_ID, version, &request);
}

static void refuse_bad_calls(struct transactor fenced, struct transactor current)
{
    struct transactor stranger = {current.id, current.producer_id + 1, current.epoch};
    struct transactor unknown = {"unknown", current.producer_id, current.epoch};
    struct transactor fresh = {current.id, -1, NO_EPOCH};
    const char *summary = txn_summary(current.id);
    int64_t end = log_end(1, TXN_STATE);

    CHECK_CODE(transactor_add(fenced, REFUNDS), ERR_PRODUCER_FENCED);
    CHECK_CODE(transactor_end(fenced, true), ERR_PRODUCER_FENCED);
    CHECK_CODE(transactor_end(fenced, false), ERR_PRODUCER_FENCED);
    CHECK_CODE(init_at(4, fenced, 1000)->error_code, ERR_PRODUCER_FENCED);
    CHECK_CODE(init_at(3, fenced, 1000)->error_code, ERR_INVALID_PRODUCER_EPOCH);

    CHECK_CODE(init_at(NEWEST, fresh, 900001)->error_code, ERR_INVALID_TRANSACTION_TIMEOUT);
    CHECK_CODE(init_at(NEWEST, fresh, 0)->error_code, ERR_INVALID_TRANSACTION_TIMEOUT);
    CHECK_CODE(init_at(NEWEST, (struct transactor){"", -1, NO_EPOCH}, 1000)->error_code,
               ERR_INVALID_REQUEST);
    CHECK_CODE(init_at(NEWEST, (struct transactor){current.id, -1, 0}, 1000)->error_code,
               ERR_INVALID_REQUEST);

    CHECK_CODE(transactor_add(current, TXN_STATE), ERR_TOPIC_AUTHORIZATION_FAILED);
    struct add_partitions_to_txn_request *request = new_add_partitions(current, REFUNDS);
    request->topics.items->partitions = ids_parse("0,7");
    struct partition_outcome *outcomes =
        added_topics(broker_call(1, API_ADD_PARTITIONS_TO_TXN, 3, request)).items->partitions.items;
    CHECK_CODE(outcomes[0].error_code, ERR_OPERATION_NOT_ATTEMPTED);
    CHECK_CODE(outcomes[1].error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);
    CHECK_EQ(log_end(1, TXN_STATE), end);

    /* A successor might know better, so each of these waits for a record that says the same again.
     */
    CHECK_CODE(transactor_add(stranger, REFUNDS), ERR_INVALID_PRODUCER_ID_MAPPING);
    CHECK_CODE(transactor_end(unknown, true), ERR_INVALID_PRODUCER_ID_MAPPING);
    CHECK_EQ(log_end(1, TXN_STATE), end + 2);

    CHECK_TEXT(txn_summary(current.id), summary);
    CHECK_TEXT(txn_summary("unknown"), "TRANSACTIONAL_ID_NOT_FOUND");
}

SCENARIO(coordinator, a_bad_call_gets_kafkas_error_and_changes_nothing)
{
    CLUSTER(.brokers = 1, .settings = ONE_TXN_PARTITION);
    topic_create("orders", "1", NULL);
    topic_create("refunds", "1", NULL);
    struct transactor first = transactor_start("payer", TXN_TIMEOUT_MS);
    struct transactor second = transactor_start("payer", 900000);

    scenario_step("before any transaction");
    refuse_bad_calls(first, second);
    CHECK_CODE(transactor_end(second, true), ERR_INVALID_TXN_STATE);
    CHECK_CODE(transactor_end(second, false), ERR_INVALID_TXN_STATE);
    CHECK_TEXT(txn_summary("payer"), "Empty 1");

    scenario_step("within one");
    CHECK_CODE(transactor_add(second, ORDERS), ERR_NONE);
    refuse_bad_calls(first, second);

    scenario_step("after it");
    CHECK_CODE(transactor_end(second, true), ERR_NONE);
    CHECK_CODE(transactor_end(second, false), ERR_INVALID_TXN_STATE);
    CHECK_CODE(transactor_end(second, true), ERR_NONE);
    CHECK_TEXT(txn_summary("payer"), "CompleteCommit 1");
    refuse_bad_calls(first, second);
    CHECK_TEXT(markers_in(1, ORDERS), "commit 1");
    CHECK_TEXT(markers_in(1, REFUNDS), "");

    json_t *config = znode_member("/config/topics/__transaction_state", "config");
    CHECK_TEXT(json_string_value(json_object_get(config, "cleanup.policy")), "compact");
    CHECK_TEXT(json_string_value(json_object_get(config, "min.insync.replicas")), "2");
}

SCENARIO(coordinator, a_new_instance_or_the_timeout_aborts_and_fences_and_a_restart_forgets_nothing)
{
    CLUSTER(.brokers = 1, .settings = ONE_TXN_PARTITION);
    topic_create("orders", "1", NULL);
    topic_create("refunds", "1", NULL);
    struct transactor first = transactor_start("payer", TXN_TIMEOUT_MS);
    CHECK_CODE(transactor_add(first, ORDERS), ERR_NONE);

    struct transactor second = transactor_start("payer", 100);
    CHECK_EQ(second.producer_id, first.producer_id);
    CHECK_TEXT(markers_in(1, ORDERS), "abort 1");
    CHECK_CODE(transactor_end(first, true), ERR_PRODUCER_FENCED);

    CHECK_CODE(transactor_add(second, ORDERS), ERR_NONE);
    EVENTUALLY_TEXT(txn_summary("payer"), "CompleteAbort 3");
    CHECK_CODE(transactor_end(second, true), ERR_PRODUCER_FENCED);
    broker_await_log(1, "the transaction of payer, which outlasted its timeout of 100 ms");

    struct transactor third = transactor_start("payer", TXN_TIMEOUT_MS);
    CHECK_CODE(transactor_add(third, ORDERS), ERR_NONE);
    CHECK_CODE(transactor_add(third, REFUNDS), ERR_NONE);
    broker_stop(1);
    broker_start(1);
    CHECK_TEXT(txn_summary("payer"), "Ongoing 4 orders-0 refunds-0");

    scenario_step("a deleted topic needs no marker");
    tool(0, "topics delete refunds");
    CHECK_CODE(transactor_end(third, true), ERR_NONE);
    EVENTUALLY_TEXT(txn_summary("payer"), "CompleteCommit 4");
    CHECK_TEXT(markers_in(1, ORDERS), "abort 1 abort 3 commit 4");

    scenario_step("the topic widens onto a broker that joins");
    broker_configure(2, ONE_TXN_PARTITION);
    broker_start(2);
    AWAIT_LEADER(TXN_STATE, 1, "1,2");
    CHECK_CODE(transactor_add(third, ORDERS), ERR_NONE);
}

SCENARIO(coordinator, its_successor_finishes_a_half_written_commit)
{
    CLUSTER(.brokers = 3,
            .settings = ONE_TXN_PARTITION "transaction.state.log.replication.factor=2");
    topic_create(TXN_STATE.topic, "1,3", NULL);
    topic_create("orders", "3", NULL);
    topic_create("refunds", "2", NULL);
    struct transactor payer = transactor_start("payer", TXN_TIMEOUT_MS);
    CHECK_CODE(transactor_add(payer, ORDERS), ERR_NONE);
    CHECK_CODE(transactor_add(payer, REFUNDS), ERR_NONE);

    broker_crash(2);
    CHECK_CODE(transactor_end(payer, true), ERR_NONE);
    EVENTUALLY_TEXT(txn_summary("payer"), "PrepareCommit 0 refunds-0");
    CHECK_CODE(added_topics(
                   broker_call(1, API_ADD_PARTITIONS_TO_TXN, 3, new_add_partitions(payer, ORDERS)))
                   .items->partitions.items->error_code,
               ERR_CONCURRENT_TRANSACTIONS);

    broker_crash(1);
    EVENTUALLY_TEXT(txn_summary("payer"), "PrepareCommit 0 refunds-0");
    CHECK_EQ(txn_coordinator_of("payer"), 3);
    broker_start(2);
    EVENTUALLY_TEXT(txn_summary("payer"), "CompleteCommit 0");
    CHECK_TEXT(markers_in(2, REFUNDS), "commit 0");
    CHECK_CODE(transactor_add(payer, ORDERS), ERR_NONE);
}

static int16_t mark_orders(int broker, int32_t leader_epoch, int64_t serial, bool repeated)
{
    struct topic_partitions topic = {slice_of(ORDERS.topic), ids_parse("0")};
    struct txn_marker marker = {.producer_id = 77,
                                .topics = {&topic, 1},
                                .leader_epochs = {&leader_epoch, 1},
                                .serial = serial,
                                .repeated = repeated};
    struct write_txn_markers_response *response = broker_call(
        broker, API_WRITE_TXN_MARKERS, NEWEST, &(struct write_txn_markers_request){{&marker, 1}});

    return response->markers.items->topics.items->partitions.items->error_code;
}

SCENARIO(coordinator, a_marker_leaves_a_leader_that_hangs_and_one_that_comes_late_is_refused)
{
    CLUSTER(.brokers = 2,
            .settings = ONE_TXN_PARTITION "request.timeout.ms=600000 "
                                          "transaction.state.log.replication.factor=1",
            .settings_of[1] = SHORT_SESSION);
    topic_create(TXN_STATE.topic, "2", NULL);
    topic_create("orders", "1,2", NULL);
    struct transactor payer = transactor_start("payer", TXN_TIMEOUT_MS);
    CHECK_CODE(transactor_add(payer, ORDERS), ERR_NONE);

    broker_pause(1);
    CHECK_CODE(transactor_end(payer, true), ERR_NONE);
    EVENTUALLY_TEXT(txn_summary("payer"), "CompleteCommit 0");
    broker_resume(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    EVENTUALLY_TEXT(markers_in(1, ORDERS), "commit 0");

    int32_t leader_epoch = status_of(ORDERS).leader_epoch;
    CHECK_CODE(mark_orders(2, leader_epoch - 1, 1, false), ERR_FENCED_LEADER_EPOCH);
    CHECK_CODE(mark_orders(2, leader_epoch, 3, true), ERR_NONE);
    CHECK_CODE(mark_orders(2, leader_epoch, 2, false), ERR_TRANSACTION_COORDINATOR_FENCED);
    CHECK_TEXT(markers_in(2, ORDERS), "commit 0 abort 0");
}

static size_t count_ids(void)
{
    struct list_transactions_response *response = broker_call(
        1, API_LIST_TRANSACTIONS, NEWEST, MESSAGE_NEW(test_arena(), list_transactions_request));

    CHECK_CODE(response->error_code, ERR_NONE);
    return response->transactions.count;
}

SCENARIO(coordinator, a_new_id_for_each_checkpoint_leaves_nothing_behind)
{
    CLUSTER(.brokers = 1, .settings = ONE_TXN_PARTITION);
    topic_create("orders", "1", NULL);
    struct transactor open = transactor_start("open", TXN_TIMEOUT_MS), last;
    CHECK_CODE(transactor_add(open, ORDERS), ERR_NONE);
    for (int checkpoint = 0; checkpoint < 40; checkpoint++) {
        last = transactor_start(textf("job-%d", checkpoint), TXN_TIMEOUT_MS);
        CHECK_CODE(transactor_add(last, ORDERS), ERR_NONE);
        CHECK_CODE(transactor_end(last, true), ERR_NONE);
    }
    CHECK_EQ(count_ids(), 41);

    broker_stop(1);
    broker_configure(1, "transactional.id.expiration.ms=1 "
                        "transaction.remove.expired.transaction.cleanup.interval.ms=50");
    broker_start(1);
    CHECK_TEXT(txn_summary("open"), "Ongoing 0 orders-0");
    EVENTUALLY_EQ(count_ids(), 1);
    CHECK_CODE(transactor_add(last, ORDERS), ERR_INVALID_PRODUCER_ID_MAPPING);

    broker_stop(1);
    broker_configure(1, "transactional.id.expiration.ms=604800000");
    broker_start(1);
    CHECK_TEXT(txn_summary(last.id), "TRANSACTIONAL_ID_NOT_FOUND");
    CHECK(transactor_start(last.id, TXN_TIMEOUT_MS).producer_id > last.producer_id);
}

/* isolation.c - Transactions as partitions and groups keep them, and as read_committed shows them.
 */
#include "tests/support/isolation.h"
#include "tests/support/proxy.h"
#include "tests/support/support.h"

#include <unistd.h>

static void write_in(struct transactor transactor, int broker, int32_t sequence, const char *words)
{
    CHECK_CODE(transactor_add(transactor, ORDERS), ERR_NONE);
    CHECK_CODE(txn_produce(broker, transactor, ORDERS, sequence, words), ERR_NONE);
}

static void end_at(struct transactor transactor, bool commits, int broker, int64_t end_offset)
{
    CHECK_CODE(transactor_end(transactor, commits), ERR_NONE);
    EVENTUALLY_EQ(stable_offset(broker, ORDERS), end_offset);
}

SCENARIO(isolation, a_parked_fetch_waits_for_the_marker_and_carries_the_abort)
{
    CLUSTER(.brokers = 1, .settings = ONE_TXN_PARTITION);
    topic_create("orders", "1", NULL);
    struct transactor transactor = transactor_start("shop", TXN_TIMEOUT_MS);
    struct client *reader = broker_connect(1);
    struct fetch_request *request = new_committed_fetch(ORDERS, 0);

    request->session_epoch = 0;
    struct fetch_response *response = client_call(reader, API_FETCH, NEWEST, request);
    request->session_id = response->session_id;
    request->session_epoch = 1;
    request->max_wait_ms = 2 * PATIENCE_MS;
    request->topics.count = 0;
    const struct request_header *ticket = client_send(reader, API_FETCH, NEWEST, request);

    write_in(transactor, 1, 0, "a b");
    write_words(1, ORDERS, ACKS_ALL, "plain");
    CHECK(client_hears_nothing(reader));
    CHECK_TEXT(read_words(1, ORDERS), "a b plain");
    CHECK_EQ(fetch(1, ORDERS, 0)->last_stable_offset, 0);
    CHECK_EQ(stable_offset(1, ORDERS), 0);
    struct list_offsets_request *by_time = new_list_offsets(ORDERS, 0);
    by_time->isolation_level = 1;
    CHECK_EQ(list_offsets_result(broker_call(1, API_LIST_OFFSETS, NEWEST, by_time))->offset, -1);

    CHECK_CODE(transactor_end(transactor, false), ERR_NONE);
    struct fetch_partition_result *result = fetch_result(client_receive(reader, ticket));
    CHECK_EQ(result->last_stable_offset, 4);
    CHECK_TEXT(committed_words_in(result), "plain");
    write_in(transactor, 1, 2, "c");
    end_at(transactor, true, 1, 6);
    CHECK_TEXT(committed_words(1, ORDERS), "plain c");

    scenario_step("the files");
    write_in(transactor, 1, 3, "open");
    broker_stop(1);
    const char *index = replica_files(1, ORDERS, ".txnindex")[0];
    const char *dump = OFFLINE(0, "dump-log", replica_files(1, ORDERS, ".log")[0], index,
                               replica_files(1, ORDERS, ".snapshot")[0]);
    CHECK_CONTAINS(dump, "marker=\"abort\" coordinator_epoch=0");
    CHECK_CONTAINS(dump, "marker=\"commit\"");
    CHECK_CONTAINS(dump, "first_offset=0 marker_offset=3 last_stable_offset=4");
    CHECK_CONTAINS(dump, "transaction_first_offset=6");
    OFFLINE(0, "check", broker_data_dir(1));
    REQUIRE(unlink(index) == 0);
    CHECK_CONTAINS(OFFLINE(1, "check", broker_data_dir(1)), "lacks an aborted transaction");

    REQUIRE(unlink(replica_files(1, ORDERS, ".index")[0]) == 0);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    CHECK_TEXT(committed_words(1, ORDERS), "plain c");
    end_at(transactor, true, 1, 8);
    CHECK_TEXT(committed_words(1, ORDERS), "plain c open");
}

/* A refusal has to be confirmed first, and if that is slow the producer is told to try again. */
static int16_t produce_at(int version, const struct produce_request *request)
{
    int16_t code;

    EVENTUALLY((code = produce_result(broker_call(1, API_PRODUCE, version, request))->error_code) !=
               ERR_NOT_ENOUGH_REPLICAS);
    return code;
}

/* The leader is broker 1, and the coordinator broker 2. */
SCENARIO(isolation, a_first_batch_needs_the_coordinators_word_and_nothing_overtakes_it)
{
    CLUSTER(.brokers = 2, .settings = ONE_TXN_PARTITION, .proxied = true);
    topic_create("orders", "1", NULL);
    topic_create(TXN_STATE.topic, "2,1", NULL);
    struct transactor transactor = transactor_start("shop", TXN_TIMEOUT_MS);
    struct produce_request *first = new_txn_produce(transactor, ORDERS, 0, "a");

    scenario_step("a partition that was not added, and a request with no id or another's");
    CHECK_CODE(produce_at(10, first), ERR_INVALID_TXN_STATE);
    CHECK_CODE(produce_at(11, first), ERR_TRANSACTION_ABORTABLE);
    CHECK_CODE(transactor_add(transactor, ORDERS), ERR_NONE);
    first->transactional_id = slice_of(NULL);
    CHECK_CODE(produce_at(NEWEST, first), ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
    first->transactional_id = slice_of("other");
    CHECK_CODE(produce_at(NEWEST, first), ERR_INVALID_PRODUCER_ID_MAPPING);
    first->transactional_id = slice_of(transactor.id);
    CHECK_EQ(log_end(1, ORDERS), 0);

    scenario_step("requests that are pipelined behind the first, with a marker overtaking it");
    struct client *producer = broker_connect(1);
    const struct request_header *tickets[3];
    proxy_trap(broker_proxy(2), transactor.id);
    tickets[0] = client_send(producer, API_PRODUCE, NEWEST, first);
    tickets[1] =
        client_send(producer, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("plain")));
    tickets[2] =
        client_send(producer, API_PRODUCE, NEWEST, new_txn_produce(transactor, ORDERS, 1, "b"));
    EVENTUALLY(proxy_has_caught(broker_proxy(2)));
    CHECK_CODE(marker_result(broker_call(1, API_WRITE_TXN_MARKERS, NEWEST,
                                         new_abort_marker(transactor, ORDERS))),
               ERR_NONE);
    proxy_decide(broker_proxy(2), PROXY_DELIVER);
    for (size_t i = 0; i < ARRAY_LEN(tickets); i++)
        CHECK_EQ(produce_result(client_receive(producer, tickets[i]))->base_offset, i + 1);

    scenario_step("a batch that comes after its abort marker");
    end_at(transactor, false, 1, 5);
    CHECK_CODE(produce_at(NEWEST, new_txn_produce(transactor, ORDERS, 2, "late")),
               ERR_TRANSACTION_ABORTABLE);
    struct transactor successor = transactor_start(transactor.id, TXN_TIMEOUT_MS);
    CHECK_CODE(transactor_add(successor, ORDERS), ERR_NONE);
    CHECK_CODE(produce_at(NEWEST, new_txn_produce(transactor, ORDERS, 2, "fenced")),
               ERR_INVALID_PRODUCER_EPOCH);

    scenario_step("a coordinator that cannot be asked");
    proxy_trap(broker_proxy(2), transactor.id);
    tickets[0] =
        client_send(producer, API_PRODUCE, NEWEST, new_txn_produce(successor, ORDERS, 0, "c"));
    tickets[1] =
        client_send(producer, API_PRODUCE, NEWEST, new_txn_produce(successor, ORDERS, 1, "d"));
    proxy_decide(broker_proxy(2), PROXY_LOSE_REPLY);
    CHECK_CODE(produce_result(client_receive(producer, tickets[0]))->error_code,
               ERR_NOT_ENOUGH_REPLICAS);
    CHECK_CODE(produce_result(client_receive(producer, tickets[1]))->error_code,
               ERR_NOT_ENOUGH_REPLICAS);
    CHECK_EQ(log_end(1, ORDERS), 5);
    CHECK_EQ(stable_offset(1, ORDERS), 5);
    CHECK_TEXT(committed_words(1, ORDERS), "plain");

    scenario_step("a stop while it waits");
    proxy_trap(broker_proxy(2), transactor.id);
    client_send(producer, API_PRODUCE, NEWEST, new_txn_produce(successor, ORDERS, 0, "c"));
    EVENTUALLY(proxy_has_caught(broker_proxy(2)));
    broker_stop(1);
    proxy_decide(broker_proxy(2), PROXY_LOSE_REQUEST);
}

SCENARIO(isolation, a_marker_counts_once_it_is_replicated_and_each_leader_shows_the_same)
{
    CLUSTER(.brokers = 3, .settings = ONE_TXN_PARTITION, .proxied = true);
    topic_create("orders", "1,2", NULL);
    topic_create(TXN_STATE.topic, "3,2,1", NULL);
    struct transactor transactor = transactor_start("shop", TXN_TIMEOUT_MS);

    write_in(transactor, 1, 0, "aborted");
    end_at(transactor, false, 1, 2);
    write_in(transactor, 1, 1, "a");

    /* This marker is lost with its leader, which must cut it and forget the abort. */
    replication_hold(1, 2);
    struct client *admin = broker_connect(1);
    struct write_txn_markers_request *request = new_abort_marker(transactor, ORDERS);
    request->markers.items->coordinator_epoch =
        producers_of(1, ORDERS, NEWEST).items->coordinator_epoch;
    client_send(admin, API_WRITE_TXN_MARKERS, NEWEST, request);
    EVENTUALLY_EQ(log_end(1, ORDERS), 4);
    CHECK(client_hears_nothing(admin));
    CHECK_EQ(stable_offset(1, ORDERS), 2);
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    replication_release(1, 2);

    CHECK_EQ(producers_of(2, ORDERS, NEWEST).items->txn_start_offset, 2);
    CHECK_CODE(txn_produce(2, transactor, ORDERS, 2, "b"), ERR_NONE);
    CHECK_TEXT(committed_words(2, ORDERS), "");
    end_at(transactor, true, 2, 5);
    CHECK_TEXT(committed_words(2, ORDERS), "a b");

    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    broker_crash(2);
    AWAIT_LEADER(ORDERS, 1, "1");
    CHECK_TEXT(committed_words(1, ORDERS), "a b");
}

static void commit_in(struct transactor transactor, int64_t offset)
{
    txn_add_group(transactor, "billing");
    CHECK_CODE(
        txn_commit_result(coordinator_call("billing", API_TXN_OFFSET_COMMIT, NEWEST,
                                           new_txn_commit(transactor, "billing", ORDERS, offset))),
        ERR_NONE);
}

static const char *fetched_stably(void)
{
    struct offset_fetch_request *request = new_offset_fetch("billing", ORDERS);

    request->require_stable = true;
    const struct offset_fetch_partition_result *result =
        offset_fetch_result(coordinator_call("billing", API_OFFSET_FETCH, NEWEST, request));
    return result->error_code ? error_name(result->error_code) : textf("%d", (int)result->offset);
}

SCENARIO(isolation, offsets_are_unstable_until_their_transaction_ends_if_only_by_its_timeout)
{
    CLUSTER(.brokers = 3, .settings = QUICK_GROUPS ONE_TXN_PARTITION);
    topic_create("orders", "3", NULL);
    topic_create(OFFSETS.topic, "1,2,3", NULL);
    topic_create(TXN_STATE.topic, "3,2,1", NULL);
    struct transactor transactor = transactor_start("shop", TXN_TIMEOUT_MS);

    commit_in(transactor, 1);
    CHECK_CODE(transactor_end(transactor, true), ERR_NONE);
    commit_in(transactor, 2);
    CHECK_CODE(transactor_end(transactor, false), ERR_NONE);
    commit_in(transactor, 3);
    CHECK_TEXT(fetched_stably(), "UNSTABLE_OFFSET_COMMIT");
    CHECK_EQ(committed("billing", ORDERS), 1);

    scenario_step("a new coordinator");
    broker_crash(1);
    AWAIT_LEADER(OFFSETS, 2, "2,3");
    CHECK_TEXT(fetched_stably(), "UNSTABLE_OFFSET_COMMIT");
    CHECK_EQ(committed("billing", ORDERS), 1);
    CHECK_CODE(transactor_end(transactor, true), ERR_NONE);
    EVENTUALLY_TEXT(fetched_stably(), "3");

    scenario_step("an owner that dies");
    transactor = transactor_start("shop", 4000);
    commit_in(transactor, 4);
    EVENTUALLY_TEXT(fetched_stably(), "3");
    CHECK_CODE(
        txn_commit_result(coordinator_call("billing", API_TXN_OFFSET_COMMIT, NEWEST,
                                           new_txn_commit(transactor, "billing", ORDERS, 5))),
        ERR_INVALID_PRODUCER_EPOCH);
}

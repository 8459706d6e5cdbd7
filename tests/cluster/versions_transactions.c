/* versions_transactions.c - The transaction coordinator's APIs, at one version each time. */
#include "tests/cluster/versions_transactions.h"

#include "tests/support/support.h"

/* The instance before this one, which is fenced. */
static struct transactor predecessor(struct transactor transactor)
{
    transactor.epoch--;
    return transactor;
}

static struct transactor second_instance(const char *api, int version)
{
    const char *id = textf("%s-v%d", api, version);

    transactor_start(id, TXN_TIMEOUT_MS);
    return transactor_start(id, TXN_TIMEOUT_MS);
}

static enum error_code fenced_at(int version)
{
    return version < 2 ? ERR_INVALID_PRODUCER_EPOCH : ERR_PRODUCER_FENCED;
}

static int16_t add_at(int version, struct transactor transactor, bool verify_only)
{
    struct add_partitions_to_txn_request *request = new_add_partitions(transactor, ORDERS);

    request->transactions.items->verify_only = verify_only;
    return added_topics(broker_call(1, API_ADD_PARTITIONS_TO_TXN, version, request))
        .items->partitions.items->error_code;
}

void try_add_partitions_to_txn(int version)
{
    struct transactor transactor = second_instance("add", version);

    CHECK_CODE(add_at(version, predecessor(transactor), false), fenced_at(version));
    if (version >= 4)
        CHECK_CODE(add_at(version, transactor, true), ERR_TRANSACTION_ABORTABLE);
    CHECK_TEXT(txn_summary(transactor.id), "Empty 1");
    CHECK_CODE(add_at(version, transactor, false), ERR_NONE);
    CHECK_TEXT(txn_summary(transactor.id), "Ongoing 1 orders-0");
    if (version >= 4)
        CHECK_CODE(add_at(version, transactor, true), ERR_NONE);
}

static int16_t add_offsets_at(int version, struct transactor transactor)
{
    struct add_offsets_to_txn_request request = {slice_of(transactor.id), transactor.producer_id,
                                                 transactor.epoch, slice_of("group")};
    struct add_offsets_to_txn_response *response =
        broker_call(1, API_ADD_OFFSETS_TO_TXN, version, &request);

    return response->error_code;
}

void try_add_offsets_to_txn(int version)
{
    struct transactor transactor = second_instance("offsets", version);

    CHECK_CODE(add_offsets_at(version, predecessor(transactor)), fenced_at(version));
    CHECK_CODE(add_offsets_at(version, transactor), ERR_NONE);
    CHECK_TEXT(txn_summary(transactor.id), "Ongoing 1 __consumer_offsets-0");
}

static int16_t commit_at(int version, struct transactor transactor)
{
    struct end_txn_request request = {slice_of(transactor.id), transactor.producer_id,
                                      transactor.epoch, true};
    struct end_txn_response *response = broker_call(1, API_END_TXN, version, &request);

    return response->error_code;
}

void try_end_txn(int version)
{
    struct transactor transactor = second_instance("end", version);
    struct topic_partition ended = {transactor.id, 0};

    topic_create(ended.topic, "1", NULL);
    CHECK_CODE(transactor_add(transactor, ended), ERR_NONE);
    CHECK_CODE(commit_at(version, predecessor(transactor)), fenced_at(version));
    CHECK_CODE(commit_at(version, transactor), ERR_NONE);
    EVENTUALLY_TEXT(txn_summary(transactor.id), "CompleteCommit 1");
}

void try_describe_transactions(int version)
{
    struct transactor transactor = second_instance("describe", version);
    struct slice ids[] = {slice_of("unknown"), SLICE_EMPTY, slice_of(transactor.id)};
    int64_t before_ms = clock_wall_ms();

    CHECK_CODE(transactor_add(transactor, ORDERS), ERR_NONE);
    struct describe_transactions_response *response =
        broker_call(1, API_DESCRIBE_TRANSACTIONS, version,
                    &(struct describe_transactions_request){{ids, ARRAY_LEN(ids)}});
    const struct described_transaction *found = response->transactions.items;

    CHECK_EQ(response->transactions.count, ARRAY_LEN(ids));
    CHECK_CODE(found[0].error_code, ERR_TRANSACTIONAL_ID_NOT_FOUND);
    CHECK_CODE(found[1].error_code, ERR_INVALID_REQUEST);
    CHECK_TEXT(text_of(found[2].transactional_id), transactor.id);
    CHECK_EQ(found[2].producer_id, transactor.producer_id);
    CHECK_EQ(found[2].timeout_ms, TXN_TIMEOUT_MS);
    CHECK(found[2].start_time_ms >= before_ms && found[2].start_time_ms <= clock_wall_ms());
}

void try_list_transactions(int version)
{
    struct transactor transactor = second_instance("list", version);
    struct list_transactions_request request = {
        names_parse("Ongoing Pending"), {&transactor.producer_id, 1}, .duration_ms = -1};
    struct list_transactions_response *response =
        broker_call(1, API_LIST_TRANSACTIONS, version, &request);

    CHECK_EQ(response->transactions.count, 0);
    CHECK_CODE(transactor_add(transactor, ORDERS), ERR_NONE);
    response = broker_call(1, API_LIST_TRANSACTIONS, version, &request);
    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->transactions.count, 1);
    CHECK_TEXT(text_of(response->transactions.items->transactional_id), transactor.id);
    CHECK_EQ(response->unknown_states.count, 1);
    CHECK_TEXT(text_of(response->unknown_states.items[0]), "Pending");

    request.duration_ms = TXN_TIMEOUT_MS;
    response = broker_call(1, API_LIST_TRANSACTIONS, version, &request);
    CHECK_EQ(response->transactions.count, version == 0);
}

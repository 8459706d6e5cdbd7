#include "tests/support/coordinators.h"

#include "tests/support/cluster.h"
#include "tests/support/scenario.h"

static struct described_transaction *describe_at(int broker, const char *id)
{
    struct describe_transactions_request request = {{(struct slice[]){slice_of(id)}, 1}};
    struct describe_transactions_response *response =
        broker_call(broker, API_DESCRIBE_TRANSACTIONS, NEWEST, &request);

    CHECK_EQ(response->transactions.count, 1);
    return response->transactions.items;
}

static int ready_coordinator(const char *id)
{
    struct find_coordinator_request request = {.key = slice_of(id), .key_type = 1};

    for (int broker = 1; broker <= BROKERS_MAX; broker++) {
        if (!broker_is_responsive(broker))
            continue;
        struct find_coordinator_response *found =
            broker_call(broker, API_FIND_COORDINATOR, 3, &request);
        if (found->node_id != broker)
            continue;
        int16_t code = describe_at(broker, id)->error_code;
        if (code == ERR_NONE || code == ERR_TRANSACTIONAL_ID_NOT_FOUND)
            return broker;
    }
    return NO_BROKER;
}

int txn_coordinator_of(const char *id)
{
    int coordinator;

    EVENTUALLY((coordinator = ready_coordinator(id)) != NO_BROKER);
    return coordinator;
}

void *txn_coordinator_call(const char *id, enum api_key api, int version, const void *request)
{
    return broker_call(txn_coordinator_of(id), api, version, request);
}

static bool passes(int16_t code)
{
    return code == ERR_CONCURRENT_TRANSACTIONS || code == ERR_COORDINATOR_LOAD_IN_PROGRESS;
}

struct transactor transactor_start(const char *id, int32_t timeout_ms)
{
    struct init_producer_id_request request = {slice_of(id), timeout_ms, -1, NO_EPOCH};
    struct init_producer_id_response *response;

    EVENTUALLY(!passes(
        (response = txn_coordinator_call(id, API_INIT_PRODUCER_ID, NEWEST, &request))->error_code));
    CHECK_CODE(response->error_code, ERR_NONE);
    return (struct transactor){id, response->producer_id, response->producer_epoch};
}

struct add_partitions_to_txn_request *new_add_partitions(struct transactor transactor,
                                                         struct topic_partition partition)
{
    struct add_partitions_to_txn_request *request =
        MESSAGE_NEW(test_arena(), add_partitions_to_txn_request);

    request->transactional_id = slice_of(transactor.id);
    request->producer_id = transactor.producer_id;
    request->producer_epoch = transactor.epoch;
    request->topics = MESSAGE_LIST(test_arena(), topic_partitions, 1);
    *request->topics.items = (struct topic_partitions){
        slice_of(partition.topic),
        {arena_memdup(test_arena(), &partition.index, sizeof partition.index), 1}};
    request->transactions = MESSAGE_LIST(test_arena(), add_partitions_transaction, 1);
    *request->transactions.items =
        (struct add_partitions_transaction){request->transactional_id, transactor.producer_id,
                                            transactor.epoch, .topics = request->topics};
    return request;
}

struct topic_outcome_list added_topics(const struct add_partitions_to_txn_response *response)
{
    CHECK_CODE(response->error_code, ERR_NONE);
    return response->transactions.count > 0 ? response->transactions.items->topics
                                            : response->topics;
}

static int16_t add_once(struct transactor transactor, struct topic_partition partition)
{
    struct topic_outcome_list topics = added_topics(txn_coordinator_call(
        transactor.id, API_ADD_PARTITIONS_TO_TXN, 3, new_add_partitions(transactor, partition)));

    CHECK_EQ(topics.count, 1);
    return topics.items->partitions.items->error_code;
}

int16_t transactor_add(struct transactor transactor, struct topic_partition partition)
{
    int16_t code;

    EVENTUALLY(!passes(code = add_once(transactor, partition)));
    return code;
}

int16_t transactor_end(struct transactor transactor, bool commits)
{
    struct end_txn_request request = {slice_of(transactor.id), transactor.producer_id,
                                      transactor.epoch, commits};
    struct end_txn_response *response;

    EVENTUALLY(
        !passes((response = txn_coordinator_call(transactor.id, API_END_TXN, NEWEST, &request))
                    ->error_code));
    return response->error_code;
}

struct described_transaction *txn_description(const char *id)
{
    return describe_at(txn_coordinator_of(id), id);
}

const char *txn_summary(const char *id)
{
    const struct described_transaction *found = txn_description(id);

    if (found->error_code != ERR_NONE)
        return error_name(found->error_code);

    const char *text = textf("%s %d", text_of(found->state), found->producer_epoch);
    EACH(topic, found->topics)
        EACH(index, topic->partitions)
            text = textf("%s %s-%d", text, text_of(topic->name), *index);
    return text;
}

#include "tests/support/requests.h"

#include "tests/support/cluster.h"
#include "tests/support/scenario.h"

/* These four APIs all nest partitions in topics under the same names. */
#define ADD_ONLY_PARTITION(request, stem, partition)                                        \
    ((request)->topics = MESSAGE_LIST(test_arena(), stem##_topic, 1),                       \
     (request)->topics.items->name = slice_of((partition).topic),                           \
     (request)->topics.items->partitions = MESSAGE_LIST(test_arena(), stem##_partition, 1), \
     (request)->topics.items->partitions.items->index = (partition).index,                  \
     (request)->topics.items->partitions.items)

#define ONLY_PARTITION(response)                              \
    (CHECK_EQ((response)->topics.count, 1),                   \
     CHECK_EQ((response)->topics.items->partitions.count, 1), \
     (response)->topics.items->partitions.items)

enum {
    FETCH_MAX_BYTES = 8 << 20
};

struct produce_request *new_produce(struct topic_partition partition, enum acks acks,
                                    struct slice batch)
{
    struct produce_request *request = MESSAGE_NEW(test_arena(), produce_request);

    request->acks = acks;
    request->timeout_ms = 2 * PATIENCE_MS;
    ADD_ONLY_PARTITION(request, produce, partition)->records.bytes = batch;
    return request;
}

struct produce_partition_result *produce_result(const struct produce_response *response)
{
    return ONLY_PARTITION(response);
}

struct produce_partition_result *produce(int broker, struct topic_partition partition,
                                         enum acks acks, struct slice batch)
{
    return produce_result(
        broker_call(broker, API_PRODUCE, NEWEST, new_produce(partition, acks, batch)));
}

void write_words(int broker, struct topic_partition partition, enum acks acks, const char *words)
{
    struct client *client = broker_connect(broker);

    for (char **word = split(words, " "); *word != NULL; word++) {
        struct produce_partition_result *result = produce_result(
            client_call(client, API_PRODUCE, NEWEST, new_produce(partition, acks, BATCH(*word))));
        if (result->error_code != ERR_NONE)
            FAIL("writing \"%.20s\" to broker %d: %s: %.*s", *word, broker,
                 error_name(result->error_code), SLICE_ARGS(result->error_message));
    }
    client_close(client);
}

struct batch_producer new_idempotent_producer(int broker)
{
    struct init_producer_id_request *request = MESSAGE_NEW(test_arena(), init_producer_id_request);
    int64_t since_ms = clock_monotonic_ms();
    struct init_producer_id_response *response;

    /* The broker may first have to get a block of ids from the controller. */
    do
        response = broker_call(broker, API_INIT_PRODUCER_ID, NEWEST, request);
    while (response->error_code == ERR_COORDINATOR_LOAD_IN_PROGRESS && keep_waiting(since_ms));
    CHECK_CODE(response->error_code, ERR_NONE);
    return (struct batch_producer){response->producer_id, response->producer_epoch, 0};
}

struct fetch_request *new_fetch(struct topic_partition partition, int64_t offset)
{
    struct fetch_request *request = MESSAGE_NEW(test_arena(), fetch_request);
    struct fetch_partition *wanted = ADD_ONLY_PARTITION(request, fetch, partition);

    request->min_bytes = 1;
    request->max_bytes = FETCH_MAX_BYTES;
    request->topics.items->topic_id = topic_id_of(partition.topic);
    wanted->fetch_offset = offset;
    wanted->max_bytes = FETCH_MAX_BYTES;
    return request;
}

struct fetch_request *new_fetch_of_many(size_t count)
{
    struct fetch_request *request = new_fetch(ORDERS, 0);
    struct fetch_partition model = *request->topics.items->partitions.items;

    request->max_bytes = INT32_MAX;
    request->topics.items->partitions = MESSAGE_LIST(test_arena(), fetch_partition, count);
    EACH(partition, request->topics.items->partitions) {
        *partition = model;
        model.index++;
    }
    return request;
}

struct fetch_partition_result *fetch_result(const struct fetch_response *response)
{
    CHECK_CODE(response->error_code, ERR_NONE);
    return ONLY_PARTITION(response);
}

struct fetch_partition_result *fetch(int broker, struct topic_partition partition, int64_t offset)
{
    return fetch_result(broker_call(broker, API_FETCH, NEWEST, new_fetch(partition, offset)));
}

const char *read_words(int broker, struct topic_partition partition)
{
    const char *words = "";

    for (int64_t offset = 0;;) {
        struct fetch_partition_result *result = fetch(broker, partition, offset);
        CHECK_CODE(result->error_code, ERR_NONE);

        struct batch_list batches = batches_in(result->records.bytes);
        if (batches.count == 0)
            return words;
        CHECK_EQ(batches.items[0].base_offset, offset);
        offset = batch_end_offset(&batches.items[batches.count - 1]);
        words = textf("%s%s%s", words, *words ? " " : "", words_in(result->records.bytes));
    }
}

struct list_offsets_request *new_list_offsets(struct topic_partition partition, int64_t timestamp)
{
    struct list_offsets_request *request = MESSAGE_NEW(test_arena(), list_offsets_request);

    ADD_ONLY_PARTITION(request, list_offsets, partition)->timestamp = timestamp;
    return request;
}

struct list_offsets_partition_result *
list_offsets_result(const struct list_offsets_response *response)
{
    return ONLY_PARTITION(response);
}

struct list_offsets_partition_result *list_offsets(int broker, struct topic_partition partition,
                                                   int64_t timestamp)
{
    return list_offsets_result(
        broker_call(broker, API_LIST_OFFSETS, NEWEST, new_list_offsets(partition, timestamp)));
}

int64_t log_end(int broker, struct topic_partition partition)
{
    struct list_offsets_request *request = new_list_offsets(partition, TIMESTAMP_LATEST);

    request->replica_id = REPLICA_ID_INSPECTOR;
    return list_offsets_result(broker_call(broker, API_LIST_OFFSETS, NEWEST, request))->offset;
}

int64_t high_watermark(int broker, struct topic_partition partition)
{
    return list_offsets(broker, partition, TIMESTAMP_LATEST)->offset;
}

struct offset_for_leader_epoch_request *new_epoch_end(struct topic_partition partition,
                                                      int32_t leader_epoch)
{
    struct offset_for_leader_epoch_request *request =
        MESSAGE_NEW(test_arena(), offset_for_leader_epoch_request);

    request->replica_id = REPLICA_ID_CONSUMER;
    ADD_ONLY_PARTITION(request, epoch_end, partition)->leader_epoch = leader_epoch;
    return request;
}

struct epoch_end_partition_result *
epoch_end_result(const struct offset_for_leader_epoch_response *response)
{
    return ONLY_PARTITION(response);
}

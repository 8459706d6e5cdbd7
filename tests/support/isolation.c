#include "tests/support/isolation.h"

#include "common/record/marker.h"
#include "tests/support/cluster.h"
#include "tests/support/groups.h"
#include "tests/support/scenario.h"

enum {
    READ_COMMITTED = 1
};

struct produce_request *new_txn_produce(struct transactor transactor,
                                        struct topic_partition partition, int32_t sequence,
                                        const char *words)
{
    struct batch_producer producer = {transactor.producer_id, transactor.epoch, sequence};
    struct slice bytes = BATCH(words, .producer = &producer);
    struct batch *batch = batches_in(bytes).items;
    struct produce_request *request = new_produce(partition, ACKS_ALL, bytes);

    batch->attributes |= BATCH_TRANSACTIONAL;
    batch_seal((uint8_t *)bytes.data, batch);
    request->transactional_id = slice_of(transactor.id);
    return request;
}

int16_t txn_produce(int broker, struct transactor transactor, struct topic_partition partition,
                    int32_t sequence, const char *words)
{
    return produce_result(broker_call(broker, API_PRODUCE, NEWEST,
                                      new_txn_produce(transactor, partition, sequence, words)))
        ->error_code;
}

void txn_add_group(struct transactor transactor, const char *group)
{
    struct add_offsets_to_txn_request request = {slice_of(transactor.id), transactor.producer_id,
                                                 transactor.epoch, slice_of(group)};
    struct add_offsets_to_txn_response *response;

    EVENTUALLY(
        (response = txn_coordinator_call(transactor.id, API_ADD_OFFSETS_TO_TXN, NEWEST, &request))
            ->error_code != ERR_CONCURRENT_TRANSACTIONS);
    CHECK_CODE(response->error_code, ERR_NONE);
}

struct txn_offset_commit_request *new_txn_commit(struct transactor transactor, const char *group,
                                                 struct topic_partition partition, int64_t offset)
{
    struct txn_offset_commit_request *request =
        MESSAGE_NEW(test_arena(), txn_offset_commit_request);

    request->transactional_id = slice_of(transactor.id);
    request->group_id = slice_of(group);
    request->producer_id = transactor.producer_id;
    request->producer_epoch = transactor.epoch;
    request->topics = MESSAGE_LIST(test_arena(), txn_offset_commit_topic, 1);
    request->topics.items->name = slice_of(partition.topic);
    request->topics.items->partitions = MESSAGE_LIST(test_arena(), txn_offset_commit_partition, 1);
    request->topics.items->partitions.items->index = partition.index;
    request->topics.items->partitions.items->offset = offset;
    return request;
}

int16_t txn_commit_result(const struct txn_offset_commit_response *response)
{
    return only_outcome(response->topics);
}

static struct topic_partitions_list only_partition(struct topic_partition partition)
{
    struct topic_partitions_list topics = MESSAGE_LIST(test_arena(), topic_partitions, 1);

    *topics.items = (struct topic_partitions){
        slice_of(partition.topic),
        {arena_memdup(test_arena(), &partition.index, sizeof partition.index), 1}};
    return topics;
}

struct write_txn_markers_request *new_abort_marker(struct transactor transactor,
                                                   struct topic_partition partition)
{
    struct write_txn_markers_request *request =
        MESSAGE_NEW(test_arena(), write_txn_markers_request);

    request->markers = MESSAGE_LIST(test_arena(), txn_marker, 1);
    request->markers.items->producer_id = transactor.producer_id;
    request->markers.items->producer_epoch = transactor.epoch;
    request->markers.items->topics = only_partition(partition);
    return request;
}

int16_t marker_result(const struct write_txn_markers_response *response)
{
    CHECK_EQ(response->markers.count, 1);
    return only_outcome(response->markers.items->topics);
}

struct described_producer_list producers_of(int broker, struct topic_partition partition,
                                            int version)
{
    struct describe_producers_response *response =
        broker_call(broker, API_DESCRIBE_PRODUCERS, version,
                    &(struct describe_producers_request){only_partition(partition)});

    CHECK_CODE(response->topics.items->partitions.items->error_code, ERR_NONE);
    return response->topics.items->partitions.items->producers;
}

struct fetch_request *new_committed_fetch(struct topic_partition partition, int64_t offset)
{
    struct fetch_request *request = new_fetch(partition, offset);

    request->isolation_level = READ_COMMITTED;
    return request;
}

/* Whether an abort has begun by this batch, and no marker of its producer has come since. */
static bool is_aborted(const struct fetch_partition_result *result, struct batch_list batches,
                       const struct batch *batch)
{
    int64_t marked_offset = -1;
    struct marker marker;

    for (const struct batch *each = batches.items; each < batch; each++)
        if (each->producer_id == batch->producer_id && marker_read(each, &marker) && !marker.commit)
            marked_offset = each->base_offset;
    EACH(aborted, result->aborted_transactions)
        if (aborted->producer_id == batch->producer_id && aborted->first_offset > marked_offset &&
            aborted->first_offset <= batch->base_offset)
            return true;
    return false;
}

const char *committed_words_in(const struct fetch_partition_result *result)
{
    struct batch_list batches = batches_in(result->records.bytes);
    const char *words = "";

    CHECK_CODE(result->error_code, ERR_NONE);
    EACH(batch, batches)
        if (!(batch->attributes & BATCH_CONTROL) && !is_aborted(result, batches, batch))
            words = textf("%s%s%s", words, *words ? " " : "",
                          words_in((struct slice){batch->data, batch->size}));
    return words;
}

const char *committed_words(int broker, struct topic_partition partition)
{
    return committed_words_in(
        fetch_result(broker_call(broker, API_FETCH, NEWEST, new_committed_fetch(partition, 0))));
}

int64_t stable_offset(int broker, struct topic_partition partition)
{
    struct list_offsets_request *request = new_list_offsets(partition, TIMESTAMP_LATEST);

    request->isolation_level = READ_COMMITTED;
    return list_offsets_result(broker_call(broker, API_LIST_OFFSETS, NEWEST, request))->offset;
}

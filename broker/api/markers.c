/* markers.c - WriteTxnMarkers, which ends transactions in the partitions that this broker leads,
 * and DescribeProducers, which shows those that are open. */
#include "broker/api/dispatch.h"
#include "broker/api/outcomes.h"
#include "broker/api/redirect.h"
#include "broker/group/groups.h"
#include "common/base/containers.h"
#include "common/base/topic_name.h"

enum {
    /* A small request can name a partition of many producers over and over. */
    DESCRIPTION_MAX_BYTES = 256 << 20
};

/* One marker for one partition. */
struct marking {
    struct steward_mark mark;
    struct request *request;
    struct partition_outcome *outcome;
    struct partition *partition; /* NULL if a group shard appends it. */
    struct watch watch;          /* Its task then makes the journey there and back. */
    struct marking *prev, *next;
};

struct markers {
    struct write_txn_markers_response response;
    struct marking *watching;
    size_t away; /* At group shards, which keep their own time. */
};

static void reply_if_done(struct request *request)
{
    struct markers *markers = request->state;

    if (markers->watching == NULL && markers->away == 0)
        request_reply(request, &markers->response);
}

static void settle(struct marking *marking, enum error_code code)
{
    struct markers *markers = marking->request->state;

    marking->outcome->error_code = (int16_t)code;
    partition_release(marking->partition);
    DL_DELETE(markers->watching, marking);
}

static void on_committed(struct task *task)
{
    struct marking *marking = CONTAINER_OF(task, struct marking, watch.task);

    settle(marking, marking->watch.result);
    reply_if_done(marking->request);
}

static void expire(struct request *request)
{
    struct markers *markers = request->state;

    while (markers->watching != NULL) {
        struct marking *marking = markers->watching;
        bool waiting = partition_unwatch(marking->partition, &marking->watch);

        settle(marking, waiting ? ERR_REQUEST_TIMED_OUT : marking->watch.result);
    }
    reply_if_done(request);
}

static void on_return(struct task *task)
{
    struct marking *marking = CONTAINER_OF(task, struct marking, watch.task);
    struct markers *markers = marking->request->state;

    marking->outcome->error_code = (int16_t)marking->watch.result;
    markers->away--;
    reply_if_done(marking->request);
}

static void on_marked(struct steward_mark *mark, enum error_code code)
{
    struct marking *marking = CONTAINER_OF(mark, struct marking, mark);

    marking->watch.result = code;
    marking->watch.task.run = on_return;
    loop_post(marking->request->worker, &marking->watch.task);
}

static void on_arrival(struct task *task)
{
    struct marking *marking = CONTAINER_OF(task, struct marking, watch.task);

    steward_mark(groups_shard(marking->request->service->groups, marking->outcome->index),
                 &marking->mark);
}

static void write_marker(struct marking *marking, struct slice topic)
{
    struct request *request = marking->request;
    struct markers *markers = request->state;
    int32_t index = marking->outcome->index;
    struct error err;
    bool waiting;
    struct partition *partition =
        redirect_find(request, (struct topic_ref){.name = topic}, index, &err.code);

    if (partition == NULL) {
        marking->outcome->error_code = (int16_t)err.code;
    } else if (slice_is(topic, TOPIC_CONSUMER_OFFSETS)) {
        partition_release(partition);
        markers->away++;
        marking->watch.task.run = on_arrival;
        loop_post(groups_worker(request->service->groups, index), &marking->watch.task);
    } else {
        marking->partition = partition;
        DL_APPEND(markers->watching, marking);
        if (!partition_append_marker(partition, &marking->mark.marker, &marking->mark.stamp, 0,
                                     &marking->watch, &waiting, &err))
            settle(marking, err.code);
        else if (!waiting)
            settle(marking, ERR_NONE);
    }
}

static void write_markers(struct request *request, const struct txn_marker *given,
                          struct txn_marker_result *result)
{
    struct marker marker = {given->producer_id, given->producer_epoch, given->coordinator_epoch,
                            given->committed};
    size_t position = 0;

    *result = (struct txn_marker_result){given->producer_id,
                                         outcomes_for(given->topics, &request->arena)};
    EACH(topic, result->topics) {
        EACH(outcome, topic->partitions) {
            struct marking *marking = arena_alloc(&request->arena, sizeof *marking);

            *marking =
                (struct marking){.mark = {marker, marker_stamp_of(given, position++), on_marked},
                                 .request = request,
                                 .outcome = outcome,
                                 .watch = {.task.run = on_committed, .loop = request->worker}};
            if (marker.producer_id < 0 || marker.producer_epoch < 0)
                outcome->error_code = ERR_INVALID_REQUEST;
            else
                write_marker(marking, topic->name);
        }
    }
}

static int compare_producers(const void *left, const void *right)
{
    int64_t a = ((const struct txn_marker_result *)left)->producer_id;
    int64_t b = ((const struct txn_marker_result *)right)->producer_id;

    return (a > b) - (a < b);
}

/* Kafka's coordinator can send a producer's retries as markers of their own, and keeps only one
 * result for each producer. It would wait for ever for the partitions of the others. */
static void merge_by_producer(struct txn_marker_result_list *results, struct arena *arena)
{
    size_t topic_count = 0, count = 0;

    if (results->count < 2)
        return;
    qsort(results->items, results->count, sizeof *results->items, compare_producers);
    EACH(result, *results)
        topic_count += result->topics.count;

    struct topic_outcome *next = arena_array(arena, topic_count, sizeof *next);
    EACH(result, *results) {
        struct topic_outcome_list topics = result->topics;

        if (count == 0 || results->items[count - 1].producer_id != result->producer_id)
            results->items[count++] = (struct txn_marker_result){result->producer_id, {next, 0}};
        results->items[count - 1].topics.count += topics.count;
        EACH(topic, topics)
            *next++ = *topic;
    }
    results->count = count;
}

void handle_write_txn_markers(struct request *request)
{
    const struct write_txn_markers_request *in = request->message;
    struct markers *markers = request->state = arena_alloc(&request->arena, sizeof *markers);

    markers->response.markers = MESSAGE_LIST(&request->arena, txn_marker_result, in->markers.count);
    for (size_t i = 0; i < in->markers.count; i++)
        write_markers(request, &in->markers.items[i], &markers->response.markers.items[i]);
    merge_by_producer(&markers->response.markers, &request->arena);
    if (markers->watching != NULL)
        request_park(request, request->service->node->config->request_timeout_ms, expire);
    else
        reply_if_done(request);
}

static void describe_partition(struct request *request, struct slice topic,
                               struct describe_producers_partition *out)
{
    enum error_code code = ERR_INVALID_REQUEST;
    struct partition *partition = NULL;
    struct error err;

    if (!topic_name_check(topic, &err))
        code = err.code;
    else if (request->arena.total_bytes <= DESCRIPTION_MAX_BYTES)
        partition = redirect_find(request, (struct topic_ref){.name = topic}, out->index, &code);
    if (partition != NULL)
        code = partition_describe_producers(partition, &request->arena, &out->producers);
    partition_release(partition);
    out->error_code = (int16_t)code;
}

void handle_describe_producers(struct request *request)
{
    const struct describe_producers_request *in = request->message;
    struct describe_producers_response response = {
        .topics = MESSAGE_LIST(&request->arena, describe_producers_topic, in->topics.count)};

    for (size_t t = 0; t < in->topics.count; t++) {
        const struct topic_partitions *asked = &in->topics.items[t];
        struct describe_producers_topic *topic = &response.topics.items[t];

        topic->name = asked->name;
        topic->partitions =
            MESSAGE_LIST(&request->arena, describe_producers_partition, asked->partitions.count);
        for (size_t i = 0; i < asked->partitions.count; i++) {
            topic->partitions.items[i].index = asked->partitions.items[i];
            describe_partition(request, asked->name, &topic->partitions.items[i]);
        }
    }
    request_reply(request, &response);
}

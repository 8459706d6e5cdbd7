/* offsets.c - ListOffsets and OffsetForLeaderEpoch. */
#include "broker/api/dispatch.h"
#include "broker/api/redirect.h"

enum {
    OFFSET_NOT_AVAILABLE_SINCE = 5
};

struct listing {
    struct list_offsets_response response;
    size_t searching; /* Questions that the disk threads have yet to answer. */
};

struct question {
    struct task task;
    struct request *request;
    struct slice topic;
    const struct list_offsets_partition *asked;
    struct list_offsets_partition_result *result;
    struct partition *partition;
    struct offset_query query;
    enum error_code code;
    struct log_match match;
};

static bool version_knows(int16_t version, int64_t timestamp)
{
    static const int16_t since[] = {
        [-TIMESTAMP_MAX] = 7,
        [-TIMESTAMP_EARLIEST_LOCAL] = 8,
        [-TIMESTAMP_LATEST_TIERED] = 9,
    };
    return timestamp >= 0 || (timestamp >= TIMESTAMP_LATEST_TIERED && version >= since[-timestamp]);
}

static void write_result(struct question *q)
{
    struct list_offsets_partition_result *result = q->result;

    partition_release(q->partition);
    if (q->code == ERR_OFFSET_NOT_AVAILABLE &&
        q->request->header.api_version < OFFSET_NOT_AVAILABLE_SINCE)
        q->code = ERR_LEADER_NOT_AVAILABLE;
    result->error_code = (int16_t)q->code;
    if (q->code != ERR_NONE)
        return;
    result->offset = q->match.offset;
    result->timestamp = q->match.timestamp;
    result->leader_epoch = q->match.leader_epoch;
    result->old_style_offsets =
        (struct int64_list){&result->offset, result->offset >= 0 && q->asked->max_num_offsets > 0};
}

static void finish_search(struct task *task)
{
    struct question *q = CONTAINER_OF(task, struct question, task);
    struct listing *listing = q->request->state;

    write_result(q);
    if (--listing->searching == 0)
        request_reply(q->request, &listing->response);
}

static void run_search(struct task *task)
{
    struct question *q = CONTAINER_OF(task, struct question, task);

    q->code = partition_find_offset(q->partition, &q->query, &q->match);
    task->run = finish_search;
    loop_post(q->request->worker, task);
}

static void answer(struct question *q)
{
    const struct list_offsets_request *in = q->request->message;
    struct listing *listing = q->request->state;

    q->query =
        (struct offset_query){in->replica_id, q->asked->current_leader_epoch, q->asked->timestamp,
                              in->isolation_level == ISOLATION_READ_COMMITTED};
    if (q->code == ERR_NONE && !version_knows(q->request->header.api_version, q->query.timestamp))
        q->code = ERR_UNSUPPORTED_VERSION;
    if (q->code == ERR_NONE)
        q->partition = redirect_find(q->request, (struct topic_ref){.name = q->topic},
                                     q->asked->index, &q->code);

    if (q->partition != NULL && offset_query_blocks(&q->query)) {
        listing->searching++;
        q->task.run = run_search;
        loop_post(partition_disk(q->partition), &q->task);
        return;
    }
    if (q->partition != NULL)
        q->code = partition_find_offset(q->partition, &q->query, &q->match);
    write_result(q);
}

static int compare_questions(const void *left, const void *right)
{
    const struct question *a = left, *b = right;
    int order = slice_compare(a->topic, b->topic);

    return order != 0 ? order
                      : (a->asked->index > b->asked->index) - (a->asked->index < b->asked->index);
}

void handle_list_offsets(struct request *request)
{
    const struct list_offsets_request *in = request->message;
    struct arena *arena = &request->arena;
    struct listing *listing = request->state = arena_alloc(arena, sizeof *listing);
    size_t count = 0;

    EACH(topic, in->topics)
        count += topic->partitions.count;
    struct question *questions = arena_array(arena, count, sizeof *questions);
    struct list_offsets_partition_result *results =
        MESSAGE_LIST(arena, list_offsets_partition_result, count).items;

    listing->response.topics = MESSAGE_LIST(arena, list_offsets_topic_result, in->topics.count);
    struct list_offsets_topic_result *group = listing->response.topics.items;
    size_t i = 0;
    EACH(topic, in->topics) {
        *group++ =
            (struct list_offsets_topic_result){topic->name, {&results[i], topic->partitions.count}};
        EACH(asked, topic->partitions) {
            results[i].index = asked->index;
            questions[i] = (struct question){
                .request = request, .topic = topic->name, .asked = asked, .result = &results[i]};
            i++;
        }
    }

    /* A partition that is asked about twice is refused both times. */
    qsort(questions, count, sizeof *questions, compare_questions);
    for (i = 1; i < count; i++)
        if (compare_questions(&questions[i - 1], &questions[i]) == 0)
            questions[i - 1].code = questions[i].code = ERR_INVALID_REQUEST;
    for (i = 0; i < count; i++)
        answer(&questions[i]);
    if (listing->searching == 0)
        request_reply(request, &listing->response);
}

static struct epoch_end_partition_result find_epoch_end(const struct request *request,
                                                        struct slice topic,
                                                        const struct epoch_end_partition *asked)
{
    struct epoch_end end = {NO_EPOCH, -1};
    enum error_code code;
    struct partition *partition =
        redirect_find(request, (struct topic_ref){.name = topic}, asked->index, &code);

    if (partition != NULL)
        code =
            partition_epoch_end(partition, asked->current_leader_epoch, asked->leader_epoch, &end);
    partition_release(partition);
    return (struct epoch_end_partition_result){(int16_t)code, asked->index, end.epoch,
                                               end.end_offset};
}

void handle_offset_for_leader_epoch(struct request *request)
{
    const struct offset_for_leader_epoch_request *in = request->message;
    struct offset_for_leader_epoch_response response = {
        .topics = MESSAGE_LIST(&request->arena, epoch_end_topic_result, in->topics.count)};

    for (size_t t = 0; t < in->topics.count; t++) {
        const struct epoch_end_topic *topic = &in->topics.items[t];
        struct epoch_end_topic_result *out = &response.topics.items[t];

        out->name = topic->name;
        out->partitions =
            MESSAGE_LIST(&request->arena, epoch_end_partition_result, topic->partitions.count);
        for (size_t i = 0; i < topic->partitions.count; i++)
            out->partitions.items[i] =
                find_epoch_end(request, topic->name, &topic->partitions.items[i]);
    }
    request_reply(request, &response);
}

/* storage.c - DeleteRecords and DescribeLogDirs. */
#include "broker/api/dispatch.h"
#include "broker/api/redirect.h"
#include "common/base/topic_name.h"

enum {
    /* A broker that dies is no longer waited for, and nothing tells a partition of that. */
    LOOK_AGAIN_MS = 250
};

struct trim {
    struct watch watch;
    struct task save;
    struct deletion *deletion;
    struct delete_records_partition_result *result;
    struct partition *partition; /* A reference, until the result is final. */
    int64_t offset;
    enum error_code saved;
    bool saving; /* The disk thread has it. */
};

struct deletion {
    struct request *request;
    struct delete_records_response response;
    SCHEMA_LIST(trim, struct trim) trims;
    size_t open; /* Trims without a final result. */
    struct timer look_again;
    bool due;
};

/* Gives the trim its result, unless it has to wait on. */
static void review(struct trim *trim)
{
    enum error_code code = trim->saved;
    int64_t low_watermark = -1;

    if (trim->partition == NULL || trim->saving)
        return;
    if (code == ERR_NONE)
        code = partition_low_watermark(trim->partition, trim->offset, &trim->watch, &low_watermark);
    if (code == ERR_NONE && low_watermark < trim->offset) {
        if (!trim->deletion->due)
            return;
        code = ERR_REQUEST_TIMED_OUT;
    }
    trim->result->error_code = (int16_t)code;
    trim->result->low_watermark = low_watermark;
    partition_unwatch(trim->partition, &trim->watch);
    partition_release(trim->partition);
    trim->partition = NULL;
    trim->deletion->open--;
}

static void reply_if_done(struct deletion *deletion)
{
    if (deletion->open > 0)
        return;
    timer_stop(&deletion->look_again);
    request_reply(deletion->request, &deletion->response);
}

static void review_all(struct deletion *deletion)
{
    EACH(trim, deletion->trims)
        review(trim);
    reply_if_done(deletion);
}

static void on_follower(struct task *task)
{
    struct trim *trim = CONTAINER_OF(task, struct trim, watch.task);

    review(trim);
    reply_if_done(trim->deletion);
}

static void finish_save(struct task *task)
{
    struct trim *trim = CONTAINER_OF(task, struct trim, save);

    trim->saving = false;
    on_follower(&trim->watch.task);
}

static void run_save(struct task *task)
{
    struct trim *trim = CONTAINER_OF(task, struct trim, save);

    trim->saved = partition_save_trim(trim->partition);
    task->run = finish_save;
    loop_post(trim->watch.loop, task);
}

static void look_again(struct timer *timer)
{
    timer_start(timer, LOOK_AGAIN_MS);
    review_all(CONTAINER_OF(timer, struct deletion, look_again));
}

static void expire(struct request *request)
{
    struct deletion *deletion = request->state;

    deletion->due = true;
    review_all(deletion);
}

static void begin_trim(struct deletion *deletion, struct slice topic,
                       const struct delete_records_partition *asked,
                       struct delete_records_partition_result *result)
{
    struct request *request = deletion->request;
    int64_t offset = asked->offset;
    enum error_code code = ERR_NONE;
    struct partition *partition = NULL;

    if (topic_name_is_internal(topic))
        code = ERR_INVALID_TOPIC_EXCEPTION;
    else
        partition = redirect_find(request, (struct topic_ref){.name = topic}, asked->index, &code);
    if (partition != NULL)
        code = partition_trim(partition, &offset);
    result->index = asked->index;
    result->error_code = (int16_t)code;
    if (code != ERR_NONE) {
        partition_release(partition);
        return;
    }
    deletion->trims.items[deletion->trims.count++] = (struct trim){
        .watch = {.task.run = on_follower, .loop = request->worker},
        .save.run = run_save,
        .deletion = deletion,
        .result = result,
        .partition = partition,
        .offset = offset,
        .saving = true,
    };
}

void handle_delete_records(struct request *request)
{
    const struct delete_records_request *in = request->message;
    struct arena *arena = &request->arena;
    struct deletion *deletion = request->state = arena_alloc(arena, sizeof *deletion);
    size_t count = 0;

    EACH(topic, in->topics)
        count += topic->partitions.count;
    *deletion = (struct deletion){
        .request = request,
        .response.topics = MESSAGE_LIST(arena, delete_records_topic_result, in->topics.count),
        .trims.items = arena_array(arena, count, sizeof(struct trim)),
    };
    for (size_t t = 0; t < in->topics.count; t++) {
        const struct delete_records_topic *topic = &in->topics.items[t];
        struct delete_records_topic_result *out = &deletion->response.topics.items[t];

        out->name = topic->name;
        out->partitions =
            MESSAGE_LIST(arena, delete_records_partition_result, topic->partitions.count);
        for (size_t i = 0; i < topic->partitions.count; i++)
            begin_trim(deletion, topic->name, &topic->partitions.items[i],
                       &out->partitions.items[i]);
    }

    deletion->open = deletion->trims.count;
    if (deletion->open == 0) {
        request_reply(request, &deletion->response);
        return;
    }
    /* Only now, so that one write of a directory's checkpoint serves them all. */
    EACH(trim, deletion->trims)
        loop_post(partition_disk(trim->partition), &trim->save);
    timer_init(&deletion->look_again, request->worker, look_again);
    timer_start(&deletion->look_again, LOOK_AGAIN_MS);
    request_park(request, MAX(in->timeout_ms, 0), expire);
}

/* DescribeLogDirs ----------------------------------------------------------------------------- */

typedef SCHEMA_LIST(partition_size, struct partition_size) size_list;

static int compare_sizes(const void *left, const void *right)
{
    const struct partition_size *a = left, *b = right;
    int order = slice_compare(a->topic, b->topic);

    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

static partition_list find_asked(const struct request *request)
{
    const struct describe_log_dirs_request *in = request->message;
    struct replicas *replicas = request->service->replicas;
    partition_list found = {0};

    if (in->topics.items == NULL)
        return replicas_list(replicas);
    EACH(topic, in->topics) {
        EACH(index, topic->partitions) {
            struct partition *partition = replicas_find(replicas, topic->name, *index);
            if (partition != NULL)
                VEC_PUSH(found, partition);
        }
    }
    return found;
}

static struct log_dir_topic_list list_topics(const struct log_dir *dir, size_list sizes,
                                             struct arena *arena)
{
    struct log_dir_partition *next = arena_array(arena, sizes.count, sizeof *next);
    struct log_dir_topic_list topics = {.items =
                                            arena_array(arena, sizes.count, sizeof *topics.items)};
    struct log_dir_topic *topic = NULL;

    EACH(size, sizes) {
        if (size->dir != dir || (size != sizes.items && compare_sizes(size - 1, size) == 0))
            continue;
        if (topic == NULL || !slice_equal(topic->name, size->topic)) {
            topic = &topics.items[topics.count++];
            *topic = (struct log_dir_topic){arena_copy(arena, size->topic), {next, 0}};
        }
        /* The lag is that of a copy between two of a broker's directories, of which there are none.
         */
        *next++ = (struct log_dir_partition){.index = size->index, .size = size->bytes};
        topic->partitions.count++;
    }
    return topics;
}

static void describe_dirs(struct request *request)
{
    struct replicas *replicas = request->service->replicas;
    struct arena *arena = &request->arena;
    struct describe_log_dirs_response *response = arena_alloc(arena, sizeof *response);
    partition_list partitions = find_asked(request);
    size_list sizes = {.items = arena_array(arena, partitions.count, sizeof *sizes.items)};

    EACH(partition, partitions)
        sizes.count += partition_measure(*partition, &sizes.items[sizes.count]);
    if (sizes.count > 0)
        qsort(sizes.items, sizes.count, sizeof *sizes.items, compare_sizes);

    size_t opened = replicas_dir_count(replicas), unread = replicas_unread_count(replicas);
    *response = (struct describe_log_dirs_response){
        .results = MESSAGE_LIST(arena, log_dir_result, opened + unread)};
    for (size_t i = 0; i < unread; i++) {
        response->results.items[opened + i].path = slice_of(replicas_unread_path(replicas, i));
        response->results.items[opened + i].error_code = ERR_KAFKA_STORAGE_ERROR;
    }
    for (size_t i = 0; i < opened; i++) {
        struct log_dir_result *result = &response->results.items[i];
        const struct log_dir *dir = replicas_dir(replicas, i);

        result->path = slice_of(log_dir_absolute_path(dir));
        if (!replicas_dir_failed(replicas, i) &&
            log_dir_space(dir, &result->total_bytes, &result->usable_bytes))
            result->topics = list_topics(dir, sizes, arena);
        else
            result->error_code = ERR_KAFKA_STORAGE_ERROR;
    }
    partition_list_free(&partitions);
    request_reply_from_afar(request, response);
}

void handle_describe_log_dirs(struct request *request)
{
    request_move(request, replicas_disk(request->service->replicas), describe_dirs);
}

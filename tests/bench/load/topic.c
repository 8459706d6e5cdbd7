#include "tests/bench/load/topic.h"

#include "tests/bench/load/link.h"

static struct create_topics_assignment_list assign(const struct options *options, size_t first,
                                                   size_t count, struct arena *arena)
{
    struct create_topics_assignment_list list =
        MESSAGE_LIST(arena, create_topics_assignment, count);

    for (size_t partition = 0; partition < count; partition++) {
        int32_t *ids = arena_array(arena, options->replicas, sizeof *ids);

        for (size_t i = 0; i < options->replicas; i++)
            ids[i] = (int32_t)((first + partition + i) % BROKER_COUNT) + 1;
        list.items[partition] = (struct create_topics_assignment){
            .index = (int32_t)partition, .broker_ids = {ids, options->replicas}};
    }
    return list;
}

static struct create_topics_config_list split_configs(struct slice text, struct arena *arena)
{
    struct create_topics_config_list list = MESSAGE_LIST(arena, create_topics_config, text.len);
    char *rest = text.len > 0 ? (char *)arena_copy(arena, text).data : NULL;

    for (list.count = 0; rest != NULL; list.count++) {
        char *value = strsep(&rest, ",");

        list.items[list.count].name = slice_of(strsep(&value, "="));
        list.items[list.count].value = slice_of(value);
    }
    return list;
}

static bool send_create(const struct options *options, const struct create_topics_request *request,
                        struct arena *arena, struct error *err)
{
    struct request_header header = link_header(API_CREATE_TOPICS, 7);
    struct create_topics_response *response =
        link_call(broker_port(options, options->broker), &header, request, arena, err);

    if (response == NULL)
        return false;
    if (response->topics.count != request->topics.count)
        return fail(err, ERR_INVALID_REQUEST, "CreateTopics answered for %zu of %zu topics",
                    response->topics.count, request->topics.count);
    EACH(result, response->topics) {
        if (result->error_code != ERR_NONE)
            return fail(err, ERR_INVALID_REQUEST, "CreateTopics answered %s for %.*s: %.*s",
                        error_name(result->error_code), SLICE_ARGS(result->name),
                        SLICE_ARGS(result->error_message));
    }
    return true;
}

bool topic_create(const struct options *options, struct arena *arena, struct error *err)
{
    enum {
        TOPICS_PER_REQUEST = 10
    };
    size_t each = options->partitions_per > 0 ? options->partitions_per : options->partitions;
    size_t made = 0;

    while (made < options->partitions) {
        struct create_topics_request *request = MESSAGE_NEW(arena, create_topics_request);

        request->topics = MESSAGE_LIST(arena, create_topics_topic, TOPICS_PER_REQUEST);
        request->topics.count = 0;
        for (; request->topics.count < TOPICS_PER_REQUEST && made < options->partitions;
             made += each) {
            struct create_topics_topic *wanted = &request->topics.items[request->topics.count++];

            wanted->name =
                options->partitions_per > 0
                    ? arena_printf(arena, "%.*s-%zu", SLICE_ARGS(options->topic), made / each)
                    : options->topic;
            wanted->assignments =
                assign(options, made, MIN(each, options->partitions - made), arena);
            wanted->configs = split_configs(options->configs, arena);
        }
        if (!send_create(options, request, arena, err))
            return false;
    }
    return true;
}

bool topic_log_end(const struct options *options, size_t partition, int64_t *offset,
                   struct arena *arena, struct error *err)
{
    uint16_t port = options->as_consumer ? leader_port(options, partition)
                                         : broker_port(options, options->broker);
    struct request_header header = link_header(API_LIST_OFFSETS, 7);
    struct list_offsets_partition wanted = {
        .index = (int32_t)partition,
        .current_leader_epoch = NO_EPOCH,
        .timestamp = TIMESTAMP_LATEST,
    };
    struct list_offsets_topic named = {.name = options->topic, .partitions = {&wanted, 1}};
    struct list_offsets_request request = {
        .replica_id = options->as_consumer ? REPLICA_ID_CONSUMER : REPLICA_ID_INSPECTOR,
        .topics = {&named, 1}};

    struct list_offsets_response *response = link_call(port, &header, &request, arena, err);
    if (response == NULL)
        return false;
    if (response->topics.count != 1 || response->topics.items->partitions.count != 1)
        return fail(err, ERR_INVALID_REQUEST, "ListOffsets did not answer for just one partition");
    const struct list_offsets_partition_result *result = response->topics.items->partitions.items;
    if (result->error_code != ERR_NONE)
        return fail(err, ERR_INVALID_REQUEST,
                    "ListOffsets on port %d for partition %zu answered %s", port, partition,
                    error_name(result->error_code));
    *offset = result->offset;
    return true;
}

#include "tests/bench/load/topic.h"

#include "tests/bench/load/link.h"

bool topic_create(const struct topic *topic, uint16_t controller_port, struct arena *arena,
                  struct error *err)
{
    struct request_header header = {
        .api_key = API_CREATE_TOPICS, .api_version = 7, .client_id = slice_of(CLIENT_ID)};
    struct create_topics_request *request = MESSAGE_NEW(arena, create_topics_request);

    request->topics = MESSAGE_LIST(arena, create_topics_topic, 1);
    struct create_topics_topic *wanted = request->topics.items;
    wanted->name = topic->name;
    wanted->assignments = MESSAGE_LIST(arena, create_topics_assignment, topic->partition_count);
    for (size_t partition = 0; partition < topic->partition_count; partition++) {
        int32_t *ids = arena_array(arena, BROKER_COUNT, sizeof *ids);

        for (size_t i = 0; i < BROKER_COUNT; i++)
            ids[i] = (int32_t)((partition + i) % BROKER_COUNT) + 1;
        wanted->assignments.items[partition] = (struct create_topics_assignment){
            .index = (int32_t)partition, .broker_ids = {ids, BROKER_COUNT}};
    }

    struct create_topics_response *response =
        link_call(controller_port, &header, request, arena, err);
    if (response == NULL)
        return false;
    if (response->topics.count != 1)
        return fail(err, ERR_INVALID_REQUEST, "CreateTopics did not answer for just one topic");
    const struct create_topics_result *result = response->topics.items;
    if (result->error_code != ERR_NONE)
        return fail(err, ERR_INVALID_REQUEST, "CreateTopics answered %s: %.*s",
                    error_name(result->error_code), SLICE_ARGS(result->error_message));
    return true;
}

bool topic_log_end(const struct topic *topic, size_t partition, uint16_t port, int64_t *offset,
                   struct arena *arena, struct error *err)
{
    struct request_header header = {
        .api_key = API_LIST_OFFSETS, .api_version = 7, .client_id = slice_of(CLIENT_ID)};
    struct list_offsets_partition wanted = {
        .index = (int32_t)partition,
        .current_leader_epoch = NO_EPOCH,
        .timestamp = TIMESTAMP_LATEST,
    };
    struct list_offsets_topic named = {.name = topic->name, .partitions = {&wanted, 1}};
    struct list_offsets_request request = {.replica_id = REPLICA_ID_INSPECTOR,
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

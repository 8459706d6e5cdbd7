#include "broker/api/dispatch.h"

#include "common/protocol/frame.h"

#include <ctype.h>

static request_step handle_api_versions;

/* In the order of their keys, which also puts the busiest first. */
static const struct route {
    enum api_key key;
    enum {
        ON_WORKER,
        ON_ORDERS,
        ON_CONTROL
    } thread;
    request_step *handle;
} routes[] = {
    {API_PRODUCE, ON_WORKER, handle_produce},
    {API_FETCH, ON_WORKER, handle_fetch},
    {API_LIST_OFFSETS, ON_WORKER, handle_list_offsets},
    {API_METADATA, ON_WORKER, handle_metadata},
    {API_LEADER_AND_ISR, ON_ORDERS, handle_leader_and_isr},
    {API_STOP_REPLICA, ON_ORDERS, handle_stop_replica},
    {API_UPDATE_METADATA, ON_ORDERS, handle_update_metadata},
    {API_CONTROLLED_SHUTDOWN, ON_CONTROL, handle_controller_call},
    {API_OFFSET_COMMIT, ON_WORKER, handle_offset_commit},
    {API_OFFSET_FETCH, ON_WORKER, handle_offset_fetch},
    {API_FIND_COORDINATOR, ON_WORKER, handle_find_coordinator},
    {API_JOIN_GROUP, ON_WORKER, handle_join_group},
    {API_HEARTBEAT, ON_WORKER, handle_heartbeat},
    {API_LEAVE_GROUP, ON_WORKER, handle_leave_group},
    {API_SYNC_GROUP, ON_WORKER, handle_sync_group},
    {API_DESCRIBE_GROUPS, ON_WORKER, handle_describe_groups},
    {API_LIST_GROUPS, ON_WORKER, handle_list_groups},
    {API_API_VERSIONS, ON_WORKER, handle_api_versions},
    {API_CREATE_TOPICS, ON_CONTROL, handle_controller_call},
    {API_DELETE_TOPICS, ON_CONTROL, handle_controller_call},
    {API_DELETE_RECORDS, ON_WORKER, handle_delete_records},
    {API_INIT_PRODUCER_ID, ON_WORKER, handle_init_producer_id},
    {API_OFFSET_FOR_LEADER_EPOCH, ON_WORKER, handle_offset_for_leader_epoch},
    {API_DESCRIBE_CONFIGS, ON_WORKER, handle_describe_configs},
    {API_ALTER_CONFIGS, ON_WORKER, handle_alter_configs},
    {API_DESCRIBE_LOG_DIRS, ON_WORKER, handle_describe_log_dirs},
    {API_CREATE_PARTITIONS, ON_CONTROL, handle_controller_call},
    {API_DELETE_GROUPS, ON_WORKER, handle_delete_groups},
    {API_ELECT_LEADERS, ON_CONTROL, handle_controller_call},
    {API_INCREMENTAL_ALTER_CONFIGS, ON_WORKER, handle_incremental_alter_configs},
    {API_ALTER_REASSIGNMENTS, ON_CONTROL, handle_controller_call},
    {API_LIST_REASSIGNMENTS, ON_CONTROL, handle_controller_call},
    {API_OFFSET_DELETE, ON_WORKER, handle_offset_delete},
    {API_DESCRIBE_CLIENT_QUOTAS, ON_WORKER, handle_describe_client_quotas},
    {API_ALTER_CLIENT_QUOTAS, ON_WORKER, handle_alter_client_quotas},
    {API_DESCRIBE_USER_SCRAM_CREDENTIALS, ON_WORKER, handle_describe_user_scram_credentials},
    {API_ALTER_USER_SCRAM_CREDENTIALS, ON_WORKER, handle_alter_user_scram_credentials},
    {API_ALTER_PARTITION, ON_CONTROL, handle_controller_call},
    {API_DESCRIBE_CLUSTER, ON_WORKER, handle_describe_cluster},
    {API_ALLOCATE_PRODUCER_IDS, ON_CONTROL, handle_controller_call},
    {API_REBALANCE_GROUP, ON_WORKER, handle_rebalance_group},
    {API_INSPECT_BROKER, ON_CONTROL, handle_inspect_broker},
};

static const struct route *route_of(int key)
{
    for (size_t i = 0;; i++) {
        INVARIANT(i < ARRAY_LEN(routes));
        if ((int)routes[i].key == key)
            return &routes[i];
    }
}

static struct api_version_range range_of(int key)
{
    return (struct api_version_range){(int16_t)key, 0, api_find(key)->version_max};
}

/* Letters and digits, with '.' and '-' allowed inside. */
static bool is_software_label(struct slice label)
{
    for (size_t i = 0; i < label.len; i++) {
        bool inside = i > 0 && i + 1 < label.len;
        if (!isalnum(label.data[i]) && !(inside && (label.data[i] == '.' || label.data[i] == '-')))
            return false;
    }
    return label.data == NULL || label.len > 0;
}

/* Confluent's bindings go by their own names, such as confluent-kafka-python. */
static bool is_librdkafka(struct slice software)
{
    struct slice family = slice_of("confluent-kafka-"), start;

    return slice_is(software, "librdkafka") ||
           (slice_take(&software, family.len, &start) && slice_equal(start, family));
}

static void handle_api_versions(struct request *request)
{
    const struct api_versions_request *in = request->message;
    struct api_version_range ranges[ARRAY_LEN(routes)];
    struct api_versions_response response = {.api_keys.items = ranges};

    if (!is_software_label(in->client_software_name) ||
        !is_software_label(in->client_software_version))
        response.error_code = ERR_INVALID_REQUEST;
    for (size_t i = 0; i < ARRAY_LEN(routes) && response.error_code == ERR_NONE; i++)
        if ((int)routes[i].key < API_KEYS_OF_OUR_OWN)
            ranges[response.api_keys.count++] = range_of((int)routes[i].key);
    request_memory(request)->is_java = slice_is(in->client_software_name, "apache-kafka-java");
    request_memory(request)->is_librdkafka = is_librdkafka(in->client_software_name);
    request_reply(request, &response);
}

/* Version 0 is the one layout that a client from the future is sure to read. */
static void offer_older_api_versions(struct request *request)
{
    struct api_version_range range = range_of(API_API_VERSIONS);

    request->header.api_version = 0;
    request_reply(request, &(struct api_versions_response){.error_code = ERR_UNSUPPORTED_VERSION,
                                                           .api_keys = {&range, 1}});
}

void dispatch(struct request *request, struct slice frame)
{
    const struct node *node = request->service->node;
    struct error err;
    const struct request_header *header = frame_decode_header(&frame, &request->arena, &err);

    if (header != NULL) {
        request->header = *header;
        request->message = frame_decode_request(header, frame, &request->arena, &err);
    }
    if (request->message == NULL) {
        if (err.code == ERR_UNSUPPORTED_VERSION && request->header.api_key == API_API_VERSIONS)
            offer_older_api_versions(request);
        else
            request_disconnect(request, &err);
        return;
    }

    if (!request_weigh(request, &err)) {
        request_disconnect(request, &err);
        return;
    }

    const struct route *route = route_of(request->header.api_key);
    if (route->thread == ON_WORKER)
        route->handle(request);
    else
        request_move(request, route->thread == ON_ORDERS ? node->orders : node->control,
                     route->handle);
}

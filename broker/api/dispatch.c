#include "broker/api/dispatch.h"

#include "broker/api/metering.h"
#include "broker/api/needs.h"
#include "common/base/logging.h"
#include "common/protocol/frame.h"

#include <ctype.h>

static request_step handle_api_versions;

#pragma GCC diagnostic error "-Wmissing-field-initializers"

/* In the order of their keys, which also puts the busiest first. */
static const struct route {
    enum api_key key;
    enum {
        ON_WORKER,
        ON_ORDERS,
        ON_CONTROL
    } thread;
    request_step *handle;
    struct need needs[NEEDS_MAX]; /* Of the ACLs. A row without any does not compile. */
} routes[] = {
    /* clang-format off */
    {API_PRODUCE, ON_WORKER, handle_produce,
     {SPECIAL(transactional_id), HANDLER_ASKS(WRITE, TOPIC)}},
    {API_FETCH, ON_WORKER, handle_fetch,
     {HANDLER_ASKS(READ, TOPIC), HANDLER_ASKS(CLUSTER_ACTION, CLUSTER) /* Of a follower. */}},
    {API_LIST_OFFSETS, ON_WORKER, handle_list_offsets,
     {BROKER_SUFFICES, EVERY(DESCRIBE, TOPIC, "topics")}},
    {API_METADATA, ON_WORKER, handle_metadata,
     {HANDLER_ASKS(DESCRIBE, TOPIC), HANDLER_ASKS(CREATE, TOPIC)}},
    {API_LEADER_AND_ISR, ON_ORDERS, handle_leader_and_isr, {CLUSTER(CLUSTER_ACTION)}},
    {API_STOP_REPLICA, ON_ORDERS, handle_stop_replica, {CLUSTER(CLUSTER_ACTION)}},
    {API_UPDATE_METADATA, ON_ORDERS, handle_update_metadata, {CLUSTER(CLUSTER_ACTION)}},
    {API_CONTROLLED_SHUTDOWN, ON_CONTROL, handle_controller_call, {CLUSTER(CLUSTER_ACTION)}},
    {API_OFFSET_COMMIT, ON_WORKER, handle_offset_commit,
     {NAMED(READ, GROUP, "group_id"), EVERY(READ, TOPIC, "topics")}},
    {API_OFFSET_FETCH, ON_WORKER, handle_offset_fetch,
     {NAMED(DESCRIBE, GROUP, "group_id"), EVERY(DESCRIBE, GROUP, "groups"),
      AMENDED(fetched_offsets)}},
    {API_FIND_COORDINATOR, ON_WORKER, handle_find_coordinator, {SPECIAL(coordinator_keys)}},
    {API_JOIN_GROUP, ON_WORKER, handle_join_group, {NAMED_THROUGHOUT(READ, GROUP, "group_id")}},
    {API_HEARTBEAT, ON_WORKER, handle_heartbeat, {NAMED(READ, GROUP, "group_id")}},
    {API_LEAVE_GROUP, ON_WORKER, handle_leave_group, {NAMED(READ, GROUP, "group_id")}},
    {API_SYNC_GROUP, ON_WORKER, handle_sync_group, {NAMED_THROUGHOUT(READ, GROUP, "group_id")}},
    {API_DESCRIBE_GROUPS, ON_WORKER, handle_describe_groups,
     {EVERY(DESCRIBE, GROUP, "groups"), AMENDED(group_operations)}},
    {API_LIST_GROUPS, ON_WORKER, handle_list_groups,
     {CLUSTER_SUFFICES(DESCRIBE), SHOWN(DESCRIBE, GROUP, "groups")}},
    {API_SASL_HANDSHAKE, ON_WORKER, handle_sasl_handshake, {ANYONE}},
    {API_API_VERSIONS, ON_WORKER, handle_api_versions, {ANYONE}},
    {API_CREATE_TOPICS, ON_CONTROL, handle_controller_call,
     {AMENDED(created_configs), BROKER_SUFFICES, CLUSTER_SUFFICES(CREATE),
      EVERY(CREATE, TOPIC, "topics")}},
    {API_DELETE_TOPICS, ON_CONTROL, handle_controller_call,
     {EVERY(DELETE, TOPIC, "topic_names"), EVERY(DELETE, TOPIC, "topics")}},
    {API_DELETE_RECORDS, ON_WORKER, handle_delete_records, {EVERY(DELETE, TOPIC, "topics")}},
    {API_INIT_PRODUCER_ID, ON_WORKER, handle_init_producer_id, {SPECIAL(producer_id)}},
    {API_OFFSET_FOR_LEADER_EPOCH, ON_WORKER, handle_offset_for_leader_epoch,
     {CLUSTER_SUFFICES(CLUSTER_ACTION), EVERY(DESCRIBE, TOPIC, "topics")}},
    {API_ADD_PARTITIONS_TO_TXN, ON_WORKER, handle_add_partitions_to_txn,
     {NAMED(WRITE, TRANSACTIONAL_ID, "transactional_id"), SPECIAL(added_partitions)}},
    {API_ADD_OFFSETS_TO_TXN, ON_WORKER, handle_add_offsets_to_txn,
     {NAMED(WRITE, TRANSACTIONAL_ID, "transactional_id"), NAMED(READ, GROUP, "group_id")}},
    {API_END_TXN, ON_WORKER, handle_end_txn, {NAMED(WRITE, TRANSACTIONAL_ID, "transactional_id")}},
    {API_WRITE_TXN_MARKERS, ON_WORKER, handle_write_txn_markers,
     {CLUSTER_SUFFICES(ALTER), CLUSTER(CLUSTER_ACTION)}},
    {API_TXN_OFFSET_COMMIT, ON_WORKER, handle_txn_offset_commit,
     {NAMED(WRITE, TRANSACTIONAL_ID, "transactional_id"), NAMED(READ, GROUP, "group_id"),
      EVERY(READ, TOPIC, "topics")}},
    {API_DESCRIBE_ACLS, ON_WORKER, handle_describe_acls, {CLUSTER(DESCRIBE)}},
    {API_CREATE_ACLS, ON_WORKER, handle_create_acls, {CLUSTER(ALTER)}},
    {API_DELETE_ACLS, ON_WORKER, handle_delete_acls, {CLUSTER(ALTER)}},
    {API_DESCRIBE_CONFIGS, ON_WORKER, handle_describe_configs,
     {EVERY_SETTING(DESCRIBE_CONFIGS, "resources")}},
    {API_ALTER_CONFIGS, ON_WORKER, handle_alter_configs,
     {EVERY_SETTING(ALTER_CONFIGS, "resources")}},
    {API_DESCRIBE_LOG_DIRS, ON_WORKER, handle_describe_log_dirs, {CLUSTER(DESCRIBE)}},
    {API_SASL_AUTHENTICATE, ON_WORKER, handle_sasl_authenticate, {ANYONE}},
    {API_CREATE_PARTITIONS, ON_CONTROL, handle_controller_call, {EVERY(ALTER, TOPIC, "topics")}},
    {API_DELETE_GROUPS, ON_WORKER, handle_delete_groups, {EVERY(DELETE, GROUP, "groups")}},
    {API_ELECT_LEADERS, ON_CONTROL, handle_controller_call, {CLUSTER(ALTER)}},
    {API_INCREMENTAL_ALTER_CONFIGS, ON_WORKER, handle_incremental_alter_configs,
     {EVERY_SETTING(ALTER_CONFIGS, "resources")}},
    {API_ALTER_REASSIGNMENTS, ON_CONTROL, handle_controller_call, {CLUSTER(ALTER)}},
    {API_LIST_REASSIGNMENTS, ON_CONTROL, handle_controller_call, {CLUSTER(DESCRIBE)}},
    {API_OFFSET_DELETE, ON_WORKER, handle_offset_delete,
     {NAMED(DELETE, GROUP, "group_id"), EVERY(READ, TOPIC, "topics")}},
    {API_DESCRIBE_CLIENT_QUOTAS, ON_WORKER, handle_describe_client_quotas,
     {CLUSTER(DESCRIBE_CONFIGS)}},
    {API_ALTER_CLIENT_QUOTAS, ON_WORKER, handle_alter_client_quotas, {CLUSTER(ALTER_CONFIGS)}},
    {API_DESCRIBE_USER_SCRAM_CREDENTIALS, ON_WORKER, handle_describe_user_scram_credentials,
     {CLUSTER(DESCRIBE)}},
    {API_ALTER_USER_SCRAM_CREDENTIALS, ON_WORKER, handle_alter_user_scram_credentials,
     {CLUSTER(ALTER)}},
    {API_ALTER_PARTITION, ON_CONTROL, handle_controller_call, {CLUSTER(CLUSTER_ACTION)}},
    {API_DESCRIBE_CLUSTER, ON_WORKER, handle_describe_cluster, {ANYONE}},
    {API_DESCRIBE_PRODUCERS, ON_WORKER, handle_describe_producers, {EVERY(READ, TOPIC, "topics")}},
    {API_DESCRIBE_TRANSACTIONS, ON_WORKER, handle_describe_transactions,
     {EVERY(DESCRIBE, TRANSACTIONAL_ID, "transactional_ids"), AMENDED(transaction_topics)}},
    {API_LIST_TRANSACTIONS, ON_WORKER, handle_list_transactions,
     {SHOWN(DESCRIBE, TRANSACTIONAL_ID, "transactions")}},
    {API_ALLOCATE_PRODUCER_IDS, ON_CONTROL, handle_controller_call, {CLUSTER(CLUSTER_ACTION)}},
    {API_REBALANCE_GROUP, ON_WORKER, handle_rebalance_group, {NAMED(READ, GROUP, "group_id")}},
    {API_INSPECT_BROKER, ON_CONTROL, handle_inspect_broker, {CLUSTER(DESCRIBE)}},
    {API_REPORT_STATUS, ON_WORKER, handle_report_status, {CLUSTER(CLUSTER_ACTION)}},
    /* clang-format on */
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

    LOG_DEBUG("%s v%d on %s, number %d from client '%.*s'", api_find(request->header.api_key)->name,
              request->header.api_version, request->listener, request->header.correlation_id,
              SLICE_ARGS(request->header.client_id));
    if (!request_weigh(request, &err)) {
        request_disconnect(request, &err);
        return;
    }

    metering_begin(request, frame.len);

    const struct route *route = route_of(request->header.api_key);
    if (authorizer_is_on(request) && !needs_meet(request, route->needs))
        return;
    if (route->thread == ON_WORKER)
        route->handle(request);
    else
        request_move(request, route->thread == ON_ORDERS ? node->orders : node->control,
                     route->handle);
}

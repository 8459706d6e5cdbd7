#include "broker/api/dispatch.h"

#include "common/protocol/frame.h"

#include <ctype.h>

static request_step handle_api_versions;

static const struct route {
    request_step *handle;
    enum {
        ON_WORKER,
        ON_ORDERS,
        ON_CONTROL
    } thread;
} routes[] = {
    [API_PRODUCE] = {handle_produce, ON_WORKER},
    [API_FETCH] = {handle_fetch, ON_WORKER},
    [API_LIST_OFFSETS] = {handle_list_offsets, ON_WORKER},
    [API_METADATA] = {handle_metadata, ON_WORKER},
    [API_LEADER_AND_ISR] = {handle_leader_and_isr, ON_ORDERS},
    [API_STOP_REPLICA] = {handle_stop_replica, ON_ORDERS},
    [API_UPDATE_METADATA] = {handle_update_metadata, ON_ORDERS},
    [API_FIND_COORDINATOR] = {handle_find_coordinator, ON_WORKER},
    [API_API_VERSIONS] = {handle_api_versions, ON_WORKER},
    [API_CREATE_TOPICS] = {handle_controller_call, ON_CONTROL},
    [API_INIT_PRODUCER_ID] = {handle_init_producer_id, ON_WORKER},
    [API_OFFSET_FOR_LEADER_EPOCH] = {handle_offset_for_leader_epoch, ON_WORKER},
    [API_ALTER_PARTITION] = {handle_controller_call, ON_CONTROL},
    [API_DESCRIBE_CLUSTER] = {handle_describe_cluster, ON_WORKER},
    [API_ALLOCATE_PRODUCER_IDS] = {handle_controller_call, ON_CONTROL},
};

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

static void handle_api_versions(struct request *request)
{
    const struct api_versions_request *in = request->message;
    struct api_version_range ranges[ARRAY_LEN(routes)];
    struct api_versions_response response = {.api_keys.items = ranges};

    if (!is_software_label(in->client_software_name) ||
        !is_software_label(in->client_software_version))
        response.error_code = ERR_INVALID_REQUEST;
    for (size_t key = 0; key < ARRAY_LEN(routes) && response.error_code == ERR_NONE; key++)
        if (routes[key].handle != NULL)
            ranges[response.api_keys.count++] = range_of((int)key);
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

    size_t key = (size_t)request->header.api_key;
    INVARIANT(key < ARRAY_LEN(routes) && routes[key].handle != NULL);
    if (routes[key].thread == ON_WORKER)
        routes[key].handle(request);
    else
        request_move(request, routes[key].thread == ON_ORDERS ? node->orders : node->control,
                     routes[key].handle);
}

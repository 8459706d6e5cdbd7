/* groups.c - FindCoordinator. There are no coordinators, but librdkafka will not compress with lz4
 * for a broker that does not list this API. */
#include "broker/api/dispatch.h"

void handle_find_coordinator(struct request *request)
{
    const struct find_coordinator_request *in = request->message;
    struct find_coordinator_response *out = MESSAGE_NEW(&request->arena, find_coordinator_response);

    out->error_code = ERR_COORDINATOR_NOT_AVAILABLE;
    out->error_message = slice_of("this broker supports neither consumer groups nor transactions");
    out->coordinators = MESSAGE_LIST(&request->arena, find_coordinator_result, in->keys.count);
    for (size_t i = 0; i < in->keys.count; i++) {
        out->coordinators.items[i].key = in->keys.items[i];
        out->coordinators.items[i].error_code = out->error_code;
        out->coordinators.items[i].error_message = out->error_message;
    }
    request_reply(request, out);
}

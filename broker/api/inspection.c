/* inspection.c - InspectBroker. It runs on the control thread, which has the ZooKeeper session. */
#include "broker/api/dispatch.h"
#include "common/zk/session.h"

#include <sys/resource.h>

void handle_inspect_broker(struct request *request)
{
    const struct inspect_broker_request *in = request->message;
    const struct node *node = request->service->node;
    struct inspect_broker_response *out = MESSAGE_NEW(&request->arena, inspect_broker_response);
    struct rlimit limit;

    if (in->broker_id != node->id) {
        out->error_code = ERR_INVALID_REQUEST;
        out->error_message = arena_printf(&request->arena, "this is broker %d", node->id);
    } else if (node->zk == NULL) {
        out->error_code = ERR_BROKER_NOT_AVAILABLE;
        out->error_message = slice_of("it is stopping");
    } else {
        INVARIANT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
        out->session_asked_ms = node->config->zookeeper_session_timeout_ms;
        out->session_granted_ms = zk_session_timeout_ms(node->zk);
        out->descriptor_limit = (int64_t)MIN(limit.rlim_cur, (rlim_t)INT64_MAX);
    }
    request_reply_from_afar(request, out);
}

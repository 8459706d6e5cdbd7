/* status.c - ReportStatus, with which a broker gathers its status page from all the others. */
#include "broker/monitor/status.h"
#include "broker/api/dispatch.h"
#include "broker/monitor/history.h"
#include "broker/monitor/monitor.h"

enum {
    CENSUS_WAIT_MS = 8000,
    DETAILED_GROUPS_MAX = 64,
};

struct pending_status {
    struct census_order order;
    struct request *request;
};

static void refuse(struct request *request, enum error_code code, struct slice why)
{
    struct report_status_response *out = MESSAGE_NEW(&request->arena, report_status_response);

    out->error_code = (int16_t)code;
    out->error_message = why;
    request_reply(request, out);
}

static void on_census(struct task *task)
{
    struct pending_status *pending = CONTAINER_OF(task, struct pending_status, order.task);
    struct request *request = pending->request;
    const struct report_status_request *in = request->message;
    struct census *census = pending->order.census;
    struct report_status_response *out =
        status_of_census(census, in->detailed_groups, &request->arena);

    out->traffic = history_read(request->service->history, &request->arena);
    request_reply(request, out);
    census_release(census);
}

static void give_up(struct request *request)
{
    struct pending_status *pending = request->state;

    monitor_cancel(request->service->monitor, &pending->order);
    refuse(request, ERR_REQUEST_TIMED_OUT, slice_of("it could not look at itself in time"));
}

void handle_report_status(struct request *request)
{
    const struct report_status_request *in = request->message;
    struct service *service = request->service;

    if (in->broker_id != service->node->id) {
        refuse(request, ERR_INVALID_REQUEST,
               arena_printf(&request->arena, "this is broker %d", service->node->id));
        return;
    }
    if (in->detailed_groups.count > DETAILED_GROUPS_MAX) {
        refuse(request, ERR_INVALID_REQUEST,
               arena_printf(&request->arena, "at most %d groups can be detailed",
                            DETAILED_GROUPS_MAX));
        return;
    }

    struct pending_status *pending = request->state = arena_alloc(&request->arena, sizeof *pending);
    *pending = (struct pending_status){{.task.run = on_census, .loop = request->worker}, request};
    request_park(request, CENSUS_WAIT_MS, give_up);
    monitor_order_census(service->monitor, &pending->order);
}

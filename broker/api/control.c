/* control.c - Requests from the controller, and requests for it. These run off the workers. */
#include "broker/api/dispatch.h"
#include "broker/group/groups.h"
#include "broker/txn/transactions.h"
#include "controller/controller.h"

/* The shards hear of an order before the controller hears that it was carried out. */
static void obeyed(struct request *request, const void *response)
{
    groups_review(request->service->groups);
    transactions_review(request->service->transactions);
    request_reply_from_afar(request, response);
}

void handle_leader_and_isr(struct request *request)
{
    obeyed(request,
           orders_leader_and_isr(&request->service->orders, request->message, &request->arena));
}

static void on_topic_ended(void *groups, struct slice topic)
{
    groups_topic_deleted(groups, topic);
}

void handle_update_metadata(struct request *request)
{
    struct service *service = request->service;

    obeyed(request, orders_update_metadata(&service->orders, request->message, &request->arena,
                                           on_topic_ended, service->groups));
}

void handle_stop_replica(struct request *request)
{
    obeyed(request,
           orders_stop_replica(&request->service->orders, request->message, &request->arena));
}

struct pending_call {
    struct controller_call call;
    struct request *request;
};

static void on_answer(struct controller_call *call)
{
    request_reply_from_afar(CONTAINER_OF(call, struct pending_call, call)->request, call->response);
}

void handle_controller_call(struct request *request)
{
    struct pending_call *pending = arena_alloc(&request->arena, sizeof *pending);

    pending->request = request;
    pending->call = (struct controller_call){.api = (enum api_key)request->header.api_key,
                                             .version = request->header.api_version,
                                             .request = request->message,
                                             .arena = &request->arena,
                                             .done = on_answer};
    controller_submit(request->service->controller, &pending->call);
}

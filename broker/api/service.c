#include "broker/api/service.h"

#include "broker/api/auto_create.h"
#include "broker/api/client.h"
#include "broker/api/producer_ids.h"

static void start_errands(void *argument)
{
    struct service *service = argument;

    service->producer_ids = producer_ids_new(service->node);
    service->auto_creator = auto_creator_new(service->node);
}

static void stop_errands(void *argument)
{
    struct service *service = argument;

    producer_ids_free(service->producer_ids);
    auto_creator_free(service->auto_creator);
}

void service_start(struct service *service)
{
    loop_call(service->node->home, start_errands, service);
}

void service_stop(struct service *service)
{
    EACH(worker, service->node->workers)
        loop_call(*worker, clients_close_all, NULL);
    loop_call(service->node->home, stop_errands, service);
}

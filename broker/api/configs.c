#include "broker/api/dispatch.h"

void handle_describe_configs(struct request *request)
{
    request_disconnect(request, NULL);
}

void handle_alter_configs(struct request *request)
{
    request_disconnect(request, NULL);
}

void handle_incremental_alter_configs(struct request *request)
{
    request_disconnect(request, NULL);
}

#include "broker/api/dispatch.h"

void handle_delete_records(struct request *request)
{
    request_disconnect(request, NULL);
}

void handle_describe_log_dirs(struct request *request)
{
    request_disconnect(request, NULL);
}

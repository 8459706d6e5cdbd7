/* config_resource.h - What a request about settings names: a topic, this broker, its loggers or
 * the cluster.
 *
 * Thread: any.
 */
#pragma once

#include "broker/api/request.h"
#include "broker/metadata/live_settings.h"

enum resource_kind {
    RESOURCE_OF_TOPIC,
    RESOURCE_OF_BROKER,
    RESOURCE_OF_CLUSTER,
    RESOURCE_OF_LOGGERS,
};

struct config_resource {
    enum resource_kind kind;
    enum config_scope scope;
    const char *path; /* Of its settings' znode, in the request's arena. Empty for loggers. */
};

bool config_resource_find(struct request *request, int8_t type, struct slice name,
                          struct config_resource *out, struct error *err);

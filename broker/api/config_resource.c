#include "broker/api/config_resource.h"

#include "common/base/topic_name.h"
#include "common/zk/paths.h"

enum {
    TYPE_TOPIC = 2,
    TYPE_BROKER = 4,
    TYPE_BROKER_LOGGER = 8,
};

static bool find_topic(struct request *request, struct slice name, struct config_resource *out,
                       struct error *err)
{
    if (!topic_name_check(name, err))
        return false;

    struct cluster *cluster = node_cluster(request->service->node);
    bool exists = cluster_topic(cluster, name) != NULL;
    cluster_release(cluster);
    if (!exists)
        return fail(err, ERR_UNKNOWN_TOPIC_OR_PARTITION, "topic %.*s does not exist",
                    SLICE_ARGS(name));
    *out = (struct config_resource){RESOURCE_OF_TOPIC, SCOPE_TOPIC,
                                    path_topic_config(&request->arena, name)};
    return true;
}

bool config_resource_find(struct request *request, int8_t type, struct slice name,
                          struct config_resource *out, struct error *err)
{
    int32_t self = request->service->node->id;
    int64_t id;

    if (type == TYPE_TOPIC)
        return find_topic(request, name, out, err);
    if (type == TYPE_BROKER_LOGGER) {
        *out = (struct config_resource){RESOURCE_OF_LOGGERS, SCOPE_BROKER, ""};
        return (slice_to_int64(name, &id) && id == self) ||
               fail(err, ERR_INVALID_REQUEST, "this is broker %d; name its loggers by that id",
                    self);
    }
    if (type != TYPE_BROKER)
        return fail(
            err, ERR_INVALID_REQUEST,
            "resources of type %d have no settings here; only topics, brokers and their loggers do",
            type);
    if (name.len == 0) {
        *out = (struct config_resource){RESOURCE_OF_CLUSTER, SCOPE_BROKER, PATH_CLUSTER_CONFIG};
        return true;
    }
    if (!slice_to_int64(name, &id) || id != self)
        return fail(err, ERR_INVALID_REQUEST,
                    "this is broker %d; name it by that id, or use an empty name for the "
                    "cluster's defaults",
                    self);
    *out = (struct config_resource){RESOURCE_OF_BROKER, SCOPE_BROKER,
                                    path_broker_config(&request->arena, self)};
    return true;
}

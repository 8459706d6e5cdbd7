#include "common/zk/paths.h"

#include <ctype.h>

const char *const *paths_base(size_t *count)
{
    static const char *const paths[] = {
        PATH_BROKERS,
        PATH_TOPICS,
        PATH_BROKER_SEQUENCE,
        PATH_TOPIC_CONFIGS,
        PATH_PRODUCER_IDS,
        PATH_CLUSTER,
        PATH_CONSUMERS,
        PATH_REBALANCE_REQUESTS,
        PATH_REBALANCE_GROUPS,
        PATH_DELETE_TOPICS,
        PATH_TOPIC_COPIES,
        PATH_TOMBSTONES,
        "/config/changes",
        "/config/clients",
        "/config/users",
        "/config/brokers",
        "/config/ips",
        "/isr_change_notification",
        "/log_dir_event_notification",
    };

    *count = ARRAY_LEN(paths);
    return paths;
}

static const char *const secrets[] = {"/config/users", "/config/brokers",
                                      "/delegation_token/tokens"};
const struct path_list private_paths = {secrets, ARRAY_LEN(secrets)};

bool path_is_private(const char *path)
{
    EACH(root, private_paths) {
        size_t len = strlen(*root);

        if (strncmp(path, *root, len) == 0 && (path[len] == '\0' || path[len] == '/'))
            return true;
    }
    return false;
}

#define FORMAT(arena, ...) ((const char *)arena_printf(arena, __VA_ARGS__).data)

const char *path_broker(struct arena *arena, int32_t id)
{
    return FORMAT(arena, PATH_BROKERS "/%d", id);
}

const char *path_topic(struct arena *arena, struct slice topic)
{
    return FORMAT(arena, PATH_TOPICS "/%.*s", SLICE_ARGS(topic));
}

const char *path_topic_config(struct arena *arena, struct slice topic)
{
    return FORMAT(arena, PATH_TOPIC_CONFIGS "/%.*s", SLICE_ARGS(topic));
}

const char *path_topic_copy(struct arena *arena, struct slice topic)
{
    return FORMAT(arena, PATH_TOPIC_COPIES "/%.*s", SLICE_ARGS(topic));
}

const char *path_partitions(struct arena *arena, struct slice topic)
{
    return FORMAT(arena, PATH_TOPICS "/%.*s/partitions", SLICE_ARGS(topic));
}

const char *path_partition(struct arena *arena, struct slice topic, int32_t index)
{
    return FORMAT(arena, PATH_TOPICS "/%.*s/partitions/%d", SLICE_ARGS(topic), index);
}

const char *path_partition_state(struct arena *arena, struct slice topic, int32_t index)
{
    return FORMAT(arena, PATH_TOPICS "/%.*s/partitions/%d/state", SLICE_ARGS(topic), index);
}

const char *path_child(struct arena *arena, const char *parent, const char *name)
{
    return FORMAT(arena, "%s/%s", parent, name);
}

const char *path_trigger(struct arena *arena, const char *name)
{
    return FORMAT(arena, PATH_CONSUMERS "/%s/" NAME_TRIGGER, name);
}

const char *path_child_name(const char *path, const char *parent)
{
    size_t len = strlen(parent);

    if (strncmp(path, parent, len) != 0 || path[len] != '/' || strchr(path + len + 1, '/'))
        return NULL;
    return path + len + 1;
}

bool path_number(const char *name, int32_t *out)
{
    int64_t number;

    if (!isdigit((unsigned char)name[0]) || (name[0] == '0' && name[1] != '\0') ||
        !slice_to_int64(slice_of(name), &number) || number > INT32_MAX)
        return false;
    *out = (int32_t)number;
    return true;
}

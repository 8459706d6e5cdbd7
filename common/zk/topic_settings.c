#include "common/zk/topic_settings.h"

#include "common/base/logging.h"
#include "common/base/topic_name.h"
#include "common/zk/paths.h"
#include "common/zk/topic_znodes.h"

struct reading {
    struct zk_scope *scope;
    struct zk_read *reads;
    struct slice *topics; /* One of each for each read. */
    struct topic_config **configs;
    size_t count;
    void (*done)(void *context, bool ok);
    void *context;
    struct arena arena;
};

static void finish(struct reading *reading, bool ok)
{
    zk_scope_free(reading->scope);
    reading->done(reading->context, ok);
    arena_free(&reading->arena);
    free(reading);
}

static void on_read(void *context, const struct znode *nodes)
{
    struct reading *reading = context;

    for (size_t i = 0; i < reading->count; i++) {
        struct topic_config *config = reading->configs[i];
        struct error err;
        if (nodes[i].status != ZK_OK && nodes[i].status != ZK_NO_NODE)
            LOG_WARN("cannot read %s: %s", reading->reads[i].path, zk_status_text(nodes[i].status));
        else if (!config_znode_apply(reading->topics[i], nodes[i].data, *config, config, &err))
            LOG_WARN("ignoring what is unusable in %s: %s", reading->reads[i].path, err.message);
    }
    finish(reading, true);
}

static void on_closing(void *context)
{
    finish(context, false);
}

void topic_settings_read(struct zk *zk, const struct slice *topics, struct topic_config *configs,
                         size_t count, void (*done)(void *context, bool ok), void *context)
{
    static const struct zk_listener listener = {.closing = on_closing};
    struct reading *reading = xmalloc(sizeof *reading);

    *reading = (struct reading){.done = done, .context = context};
    reading->reads = arena_array(&reading->arena, count, sizeof *reading->reads);
    reading->topics = arena_array(&reading->arena, count, sizeof *reading->topics);
    reading->configs = arena_array(&reading->arena, count, sizeof(struct topic_config *));
    for (size_t i = 0; i < count; i++) {
        struct error err;
        if (!topic_name_check(topics[i], &err))
            continue;
        reading->reads[reading->count].path = path_topic_config(&reading->arena, topics[i]);
        reading->topics[reading->count] = arena_copy(&reading->arena, topics[i]);
        reading->configs[reading->count++] = &configs[i];
    }
    reading->scope = zk_scope_new(zk, &listener, reading);
    zk_read(reading->scope, reading->reads, reading->count, on_read);
}

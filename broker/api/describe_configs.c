/* describe_configs.c - DescribeConfigs: read ZooKeeper, so that any broker shows the latest change;
 * without it, show what this broker is running with.
 *
 * Thread: the control thread reads, and the request's worker builds the response.
 */
#include "broker/api/config_resource.h"
#include "broker/api/dispatch.h"
#include "broker/api/loggers.h"
#include "common/zk/paths.h"
#include "common/zk/session.h"

enum {
    PATIENCE_MS = 2000,
    /* A few bytes of request become kilobytes of response, so this bounds what repeats can cost. */
    RESOURCES_BEYOND_TOPICS_MAX = 1000,
};

/* The znodes of the two layers that all share come before those of the topics. */
enum {
    ZNODE_CLUSTER,
    ZNODE_BROKER,
    ZNODES_SHARED,
};

struct layer {
    struct stored_settings stored;
    struct error *trouble; /* Why there is nothing to show, or NULL. */
};

struct subject {
    enum resource_kind kind;
    size_t znode;
};

struct describing {
    struct request *request;
    struct describe_configs_response response;
    struct subject *subjects; /* One for each result. */
    struct zk_read *reads;
    struct layer *layers; /* One for each read. */
    size_t count;
    struct zk_scope *scope;
    struct timer deadline;
};

struct listing {
    struct request *request;
    const struct describe_configs_resource *asked;
    enum resource_kind kind;
    VEC(struct described_config) configs;
};

static void refuse(struct request *request, struct describe_configs_result *result,
                   const struct error *err)
{
    result->error_code = (int16_t)err->code;
    result->error_message = arena_copy(&request->arena, slice_of(err->message));
}

static bool is_asked_for(const struct listing *listing, const struct description *setting)
{
    if (listing->kind == RESOURCE_OF_CLUSTER && setting->source != SETTING_FROM_CLUSTER)
        return false;
    EACH(key, listing->asked->keys)
        if (slice_is(*key, setting->name))
            return true;
    return listing->asked->keys.count == 0;
}

static void list_setting(void *context, const struct description *setting)
{
    struct listing *listing = context;
    const struct describe_configs_request *in = listing->request->message;

    if (!is_asked_for(listing, setting))
        return;

    struct described_config config = {
        .name = slice_of(setting->name),
        .value = setting->value,
        .read_only = setting->read_only,
        .is_sensitive = setting->secret,
        .is_default = listing->kind == RESOURCE_OF_TOPIC ? setting->source != SETTING_FROM_TOPIC
                                                         : setting->source == SETTING_FROM_DEFAULT,
        .source = (int8_t)setting->source,
        .synonyms = MESSAGE_LIST(&listing->request->arena, config_synonym,
                                 in->include_synonyms ? setting->synonym_count : 0),
        .type = setting->type,
        .documentation = slice_of(in->include_documentation ? setting->doc : NULL),
    };
    for (size_t i = 0; i < config.synonyms.count; i++) {
        const struct synonym *synonym = &setting->synonyms[i];

        config.synonyms.items[i] = (struct config_synonym){slice_of(synonym->name), synonym->value,
                                                           (int8_t)synonym->source};
    }
    VEC_PUSH(listing->configs, config);
}

static void describe(struct describing *describing, size_t index)
{
    struct request *request = describing->request;
    const struct describe_configs_request *in = request->message;
    const struct node *node = request->service->node;
    const struct subject *subject = &describing->subjects[index];
    const struct layer *own = &describing->layers[subject->znode];
    struct describe_configs_result *result = &describing->response.results.items[index];
    struct listing listing = {request, &in->resources.items[index], subject->kind, {0}};
    struct layers layers = {.cluster = &describing->layers[ZNODE_CLUSTER].stored.overrides,
                            .file = node->config};

    if (own->trouble != NULL && subject->kind != RESOURCE_OF_LOGGERS) {
        refuse(request, result, own->trouble);
        return;
    }
    if (subject->kind != RESOURCE_OF_CLUSTER)
        layers.broker = &describing->layers[ZNODE_BROKER].stored.overrides;
    if (subject->kind == RESOURCE_OF_TOPIC) {
        layers.topic = &own->stored.overrides;
        describe_topic_settings(&layers, &request->arena, list_setting, &listing);
    } else if (subject->kind == RESOURCE_OF_LOGGERS) {
        loggers_describe(list_setting, &listing);
    } else {
        describe_broker_settings(&layers, node->id, &request->arena, list_setting, &listing);
    }
    result->configs.count = listing.configs.count;
    result->configs.items = arena_memdup(&request->arena, listing.configs.items,
                                         listing.configs.count * sizeof *listing.configs.items);
    VEC_FREE(listing.configs);
}

static void answer(struct request *request)
{
    struct describing *describing = request->state;

    for (size_t i = 0; i < describing->response.results.count; i++)
        if (describing->response.results.items[i].error_code == ERR_NONE)
            describe(describing, i);
    for (size_t i = 0; i < describing->count; i++)
        overrides_free(&describing->layers[i].stored.overrides);
    request_reply(request, &describing->response);
}

/* Leaves out what is unusable, as the brokers that store the topic do. */
static bool load_unfollowed(const char *path, const struct znode *node, struct layer *layer,
                            struct error *err)
{
    struct overrides found;

    if (node == NULL)
        return fail(err, ERR_REQUEST_TIMED_OUT, "cannot read %s: ZooKeeper is out of reach", path);
    if (node->status != ZK_OK && node->status != ZK_NO_NODE)
        return fail(err, ERR_UNKNOWN_SERVER_ERROR, "cannot read %s: %s", path,
                    zk_status_text(node->status));
    if (!settings_znode_decode(node->data, &found, err)) {
        error_prefix(err, "cannot read %s", path);
        return false;
    }
    overrides_free(&found);
    stored_settings_take(&layer->stored,
                         path_child_name(path, PATH_TOPIC_CONFIGS) ? SCOPE_TOPIC : SCOPE_BROKER,
                         node, err);
    return true;
}

/* `nodes` is NULL if ZooKeeper did not answer. */
static void on_read(void *context, const struct znode *nodes)
{
    struct describing *describing = context;
    struct request *request = describing->request;
    struct live_settings *live = request->service->node->settings;
    struct error err;

    for (size_t i = 0; i < describing->count; i++) {
        const char *path = describing->reads[i].path;
        struct layer *layer = &describing->layers[i];

        if (nodes != NULL)
            live_settings_note(live, path, &nodes[i]);
        if (!live_settings_copy(live, path, &layer->stored) &&
            !load_unfollowed(path, nodes != NULL ? &nodes[i] : NULL, layer, &err))
            layer->trouble = arena_memdup(&request->arena, &err, sizeof err);
    }
    timer_stop(&describing->deadline);
    zk_scope_free(describing->scope);
    request_move(request, request->worker, answer);
}

static void on_deadline(struct timer *timer)
{
    on_read(CONTAINER_OF(timer, struct describing, deadline), NULL);
}

static void on_closing(void *context)
{
    on_read(context, NULL);
}

static void start_reading(struct request *request)
{
    static const struct zk_listener listener = {.closing = on_closing};
    struct describing *describing = request->state;
    const struct node *node = request->service->node;

    timer_init(&describing->deadline, node->control, on_deadline);
    if (node->zk == NULL || zk_trouble(node->zk) != NULL) {
        on_read(describing, NULL);
        return;
    }
    describing->scope = zk_scope_new(node->zk, &listener, describing);
    timer_start(&describing->deadline, PATIENCE_MS + (int64_t)describing->count);
    zk_read_fresh(describing->scope, describing->reads, describing->count, on_read);
}

static bool add_subject(struct describing *describing,
                        const struct describe_configs_resource *asked, struct subject *out,
                        struct error *err)
{
    struct config_resource resource;

    if (!config_resource_find(describing->request, asked->type, asked->name, &resource, err))
        return false;
    out->kind = resource.kind;
    if (resource.kind == RESOURCE_OF_TOPIC) {
        out->znode = describing->count++;
        describing->reads[out->znode].path = resource.path;
    } else {
        out->znode = resource.kind == RESOURCE_OF_BROKER ? ZNODE_BROKER : ZNODE_CLUSTER;
    }
    return true;
}

void handle_describe_configs(struct request *request)
{
    const struct describe_configs_request *in = request->message;
    struct node *node = request->service->node;
    struct arena *arena = &request->arena;
    struct describing *describing = request->state = arena_alloc(arena, sizeof *describing);
    struct cluster *cluster = node_cluster(node);
    size_t count = in->resources.count, most = cluster->topics.count + RESOURCES_BEYOND_TOPICS_MAX;
    struct error err;

    cluster_release(cluster);
    if (count > most) {
        error_set(&err, ERR_INVALID_REQUEST,
                  "a DescribeConfigs names %zu resources, far more than exist", count);
        request_disconnect(request, &err);
        return;
    }
    *describing = (struct describing){
        .request = request,
        .response.results = MESSAGE_LIST(arena, describe_configs_result, count),
        .subjects = arena_array(arena, count, sizeof(struct subject)),
        .reads = arena_array(arena, ZNODES_SHARED + count, sizeof(struct zk_read)),
        .layers = arena_array(arena, ZNODES_SHARED + count, sizeof(struct layer)),
        .count = ZNODES_SHARED,
    };
    describing->reads[ZNODE_CLUSTER].path = PATH_CLUSTER_CONFIG;
    describing->reads[ZNODE_BROKER].path = path_broker_config(arena, node->id);

    for (size_t i = 0; i < count; i++) {
        const struct describe_configs_resource *asked = &in->resources.items[i];
        struct describe_configs_result *result = &describing->response.results.items[i];

        result->type = asked->type;
        result->name = asked->name;
        if (!add_subject(describing, asked, &describing->subjects[i], &err))
            refuse(request, result, &err);
    }
    request_move(request, node->control, start_reading);
}

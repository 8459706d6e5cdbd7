/* alter_configs.c - AlterConfigs and IncrementalAlterConfigs: change one resource after another,
 * and answer once this broker has applied them.
 *
 * Thread: the control thread writes, and the orders thread answers. The keyring's checks and
 * applies a change of TLS stores.
 */
#include "broker/api/config_resource.h"
#include "broker/api/dispatch.h"
#include "broker/api/keyring.h"
#include "broker/api/loggers.h"
#include "common/config/listener_settings.h"
#include "common/zk/paths.h"
#include "common/zk/settings_writer.h"

struct alteration {
    struct alter_configs_result *result;
    struct config_resource resource;
    struct edit *edits;
    size_t edit_count;
};

struct altering {
    struct alter_configs_result_list results;
    const void *response;
    struct alteration *alterations; /* One for each result. */
    size_t next;
    struct settings_change change; /* The one in hand. */
    bool rekeyed;
};

static void refuse(struct request *request, struct alteration *alteration, const struct error *err)
{
    alteration->result->error_code = (int16_t)err->code;
    alteration->result->error_message = arena_copy(&request->arena, slice_of(err->message));
}

static void answer(struct request *request)
{
    request_reply_from_afar(request, ((struct altering *)request->state)->response);
}

static bool names_tls_stores(const struct alteration *alteration)
{
    for (size_t i = 0; alteration->resource.scope == SCOPE_BROKER && i < alteration->edit_count;
         i++)
        if (listener_setting_is_dynamic(alteration->edits[i].name))
            return true;
    return false;
}

static void apply_tls_stores(struct request *request)
{
    keyring_refresh(request->service->keyring);
    request_move(request, request->service->node->orders, answer);
}

static struct topic_config inherited_by(struct request *request, enum resource_kind kind)
{
    const struct node *node = request->service->node;
    struct stored_settings cluster = {0}, broker = {0};

    if (kind != RESOURCE_OF_CLUSTER)
        live_settings_copy(node->settings, PATH_CLUSTER_CONFIG, &cluster);
    if (kind == RESOURCE_OF_TOPIC)
        live_settings_copy(node->settings, path_broker_config(&request->arena, node->id), &broker);

    struct topic_config config = layers_resolve(&(struct layers){
        .broker = &broker.overrides, .cluster = &cluster.overrides, .file = node->config});
    overrides_free(&cluster.overrides);
    overrides_free(&broker.overrides);
    return config;
}

static bool needs_writing(const struct alteration *alteration)
{
    return alteration->result->error_code == ERR_NONE &&
           alteration->resource.kind != RESOURCE_OF_LOGGERS;
}

static void alter_next(struct request *request);

static void on_written(void *context, const struct znode *node, const struct error *err)
{
    struct request *request = context;
    struct altering *altering = request->state;

    if (err != NULL)
        refuse(request, &altering->alterations[altering->next], err);
    else
        live_settings_note(request->service->node->settings, altering->change.path, node);
    altering->rekeyed |= err == NULL && names_tls_stores(&altering->alterations[altering->next]);
    overrides_free(&altering->change.last_good.overrides);
    altering->next++;

    if (err == NULL || err->code != ERR_REQUEST_TIMED_OUT) {
        alter_next(request);
        return;
    }
    /* The rest would each wait as long, and the orders thread may be waiting for ZooKeeper too. */
    struct error untried;
    error_set(&untried, err->code, "not tried, since an earlier change timed out");
    for (size_t i = altering->next; i < altering->results.count; i++)
        if (needs_writing(&altering->alterations[i]))
            refuse(request, &altering->alterations[i], &untried);
    answer(request);
}

static void alter_next(struct request *request)
{
    struct altering *altering = request->state;
    struct settings_change *change = &altering->change;
    const struct node *node = request->service->node;

    while (altering->next < altering->results.count &&
           !needs_writing(&altering->alterations[altering->next]))
        altering->next++;
    if (altering->next == altering->results.count) {
        if (altering->rekeyed && request->service->keyring != NULL)
            request_move(request, keyring_loop(request->service->keyring), apply_tls_stores);
        else /* Behind the task that applies the changes. */
            request_move(request, node->orders, answer);
        return;
    }

    const struct alteration *alteration = &altering->alterations[altering->next];
    change->scope = alteration->resource.scope;
    change->path = alteration->resource.path;
    change->topic_path =
        change->scope == SCOPE_TOPIC ? path_topic(&request->arena, alteration->result->name) : NULL;
    change->edits = alteration->edits;
    change->edit_count = alteration->edit_count;
    change->inherited = inherited_by(request, alteration->resource.kind);
    live_settings_copy(node->settings, change->path, &change->last_good);
    if (node->zk != NULL)
        settings_write(node->zk, change, on_written, request);
    else
        on_written(request, NULL,
                   &(struct error){ERR_REQUEST_TIMED_OUT, "the broker is stopping; ask another"});
}

static void check_tls_stores(struct request *request)
{
    struct altering *altering = request->state;
    struct error err;

    for (size_t i = 0; i < altering->results.count; i++) {
        struct alteration *alteration = &altering->alterations[i];

        if (needs_writing(alteration) && names_tls_stores(alteration) &&
            !keyring_check_edits(request->service->keyring, alteration->edits,
                                 alteration->edit_count, altering->change.replaces, &err))
            refuse(request, alteration, &err);
    }
    request_move(request, request->service->node->control, alter_next);
}

/* Refuses a change of TLS stores that cannot be meant. True if one is left to be checked. */
static bool screen_tls_stores(struct request *request, struct alteration *alteration)
{
    static const struct error misplaced = {
        ERR_INVALID_REQUEST, "TLS stores are set on one broker, for one of its TLS listeners"};
    bool sets = false;

    if (!needs_writing(alteration) || !names_tls_stores(alteration))
        return false;
    if (alteration->resource.kind == RESOURCE_OF_BROKER && request->service->keyring != NULL)
        return true;
    for (size_t i = 0; i < alteration->edit_count; i++)
        sets |= alteration->edits[i].operation != EDIT_DELETE;
    if (sets)
        refuse(request, alteration, &misplaced);
    return false;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(struct alteration *const *)a)->resource.path,
                  (*(struct alteration *const *)b)->resource.path);
}

/* At once, since whoever wants more of the log may want it because ZooKeeper is away. */
static void alter_loggers(struct request *request, struct alteration *alteration)
{
    const struct settings_change *change = &((struct altering *)request->state)->change;
    struct error err;

    if (change->replaces)
        refuse(request, alteration,
               &(struct error){ERR_INVALID_REQUEST,
                               "loggers are changed with IncrementalAlterConfigs"});
    else if (!loggers_edit(alteration->edits, alteration->edit_count, change->validate_only, &err))
        refuse(request, alteration, &err);
}

static void start(struct request *request)
{
    static const struct error repeated = {ERR_INVALID_REQUEST,
                                          "the request names this resource more than once"};
    struct altering *altering = request->state;
    struct alteration **found =
        arena_array(&request->arena, altering->results.count, sizeof(struct alteration *));
    size_t count = 0;
    struct error err;

    for (size_t i = 0; i < altering->results.count; i++) {
        struct alteration *alteration = &altering->alterations[i];

        if (config_resource_find(request, alteration->result->type, alteration->result->name,
                                 &alteration->resource, &err))
            found[count++] = alteration;
        else
            refuse(request, alteration, &err);
    }
    qsort((void *)found, count, sizeof(struct alteration *), compare_paths);
    for (size_t i = 1; i < count; i++) {
        if (compare_paths((void *)&found[i - 1], (void *)&found[i]) == 0) {
            refuse(request, found[i - 1], &repeated);
            refuse(request, found[i], &repeated);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (found[i]->resource.kind == RESOURCE_OF_LOGGERS &&
            found[i]->result->error_code == ERR_NONE)
            alter_loggers(request, found[i]);

    bool rekeys = false;
    for (size_t i = 0; i < count; i++)
        rekeys |= screen_tls_stores(request, found[i]);
    if (rekeys)
        request_move(request, keyring_loop(request->service->keyring), check_tls_stores);
    else
        request_move(request, request->service->node->control, alter_next);
}

static struct altering *begin(struct request *request, size_t count, bool validate_only)
{
    struct altering *altering = request->state = arena_alloc(&request->arena, sizeof *altering);

    altering->results = MESSAGE_LIST(&request->arena, alter_configs_result, count);
    altering->alterations = arena_array(&request->arena, count, sizeof *altering->alterations);
    altering->change.validate_only = validate_only;
    return altering;
}

/* Returns room for that resource's edits. */
static struct edit *add_resource(struct request *request, size_t index, int8_t type,
                                 struct slice name, size_t edit_count)
{
    struct altering *altering = request->state;
    struct alteration *alteration = &altering->alterations[index];

    alteration->result = &altering->results.items[index];
    alteration->result->type = type;
    alteration->result->name = name;
    alteration->edit_count = edit_count;
    alteration->edits = arena_array(&request->arena, edit_count, sizeof *alteration->edits);
    return alteration->edits;
}

void handle_alter_configs(struct request *request)
{
    const struct alter_configs_request *in = request->message;
    struct altering *altering = begin(request, in->resources.count, in->validate_only);
    struct alter_configs_response *response = MESSAGE_NEW(&request->arena, alter_configs_response);

    for (size_t i = 0; i < in->resources.count; i++) {
        const struct alter_configs_resource *asked = &in->resources.items[i];
        struct edit *edit =
            add_resource(request, i, asked->type, asked->name, asked->configs.count);

        EACH(config, asked->configs)
            *edit++ = (struct edit){config->name, EDIT_SET, config->value};
    }
    response->results = altering->results;
    altering->response = response;
    altering->change.replaces = true;
    start(request);
}

void handle_incremental_alter_configs(struct request *request)
{
    const struct incremental_alter_configs_request *in = request->message;
    struct altering *altering = begin(request, in->resources.count, in->validate_only);
    struct incremental_alter_configs_response *response =
        MESSAGE_NEW(&request->arena, incremental_alter_configs_response);

    for (size_t i = 0; i < in->resources.count; i++) {
        const struct incremental_alter_configs_resource *asked = &in->resources.items[i];
        struct edit *edit =
            add_resource(request, i, asked->type, asked->name, asked->configs.count);

        EACH(config, asked->configs)
            *edit++ = (struct edit){config->name, config->operation, config->value};
    }
    response->results = altering->results;
    altering->response = response;
    start(request);
}

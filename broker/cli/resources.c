#include "broker/cli/resources.h"

/* On the wire. */
enum {
    RESOURCE_TOPIC = 2,
    RESOURCE_BROKER = 4,
    RESOURCE_BROKER_LOGGER = 8,
};

struct resource resource_of_topic(struct slice name)
{
    return (struct resource){RESOURCE_TOPIC, name, NO_BROKER, SETTING_FROM_TOPIC};
}

struct resource resource_of_broker(int32_t id, struct arena *arena)
{
    return (struct resource){RESOURCE_BROKER, arena_printf(arena, "%d", id), id,
                             SETTING_FROM_BROKER};
}

struct resource resource_of_cluster(void)
{
    return (struct resource){RESOURCE_BROKER, SLICE_EMPTY, NO_BROKER, SETTING_FROM_CLUSTER};
}

struct resource resource_of_loggers(int32_t broker_id, struct arena *arena)
{
    return (struct resource){RESOURCE_BROKER_LOGGER, arena_printf(arena, "%d", broker_id),
                             broker_id, SETTING_FROM_LOGGER};
}

static const void *ask_about(struct client *client, struct resource resource,
                             struct question question, struct error *err)
{
    question.route = resource.broker_id != NO_BROKER ? TO_BROKER : TO_ANY_BROKER;
    question.broker_id = resource.broker_id;
    const void *response = client_ask(client, &question, err);

    if (response == NULL && err->code == ERR_UNKNOWN_TOPIC_OR_PARTITION)
        error_set(err, err->code, "topic '%.*s' does not exist", SLICE_ARGS(resource.name));
    return response;
}

static int compare_settings(const void *left, const void *right)
{
    const struct described_config *a = left, *b = right;

    return slice_compare(a->name, b->name);
}

static struct described_config_list sorted(struct described_config_list settings)
{
    if (settings.count > 0)
        qsort(settings.items, settings.count, sizeof *settings.items, compare_settings);
    return settings;
}

static struct verdict describe_verdict(const void *response)
{
    struct describe_configs_result_list results =
        ((const struct describe_configs_response *)response)->results;

    return ONLY_VERDICT(results);
}

bool resource_describe(struct client *client, struct resource resource,
                       struct described_config_list *settings, struct error *err)
{
    struct describe_configs_resource wanted = {.type = resource.type, .name = resource.name};
    struct describe_configs_request request = {.resources = {&wanted, 1}};
    const struct describe_configs_response *response = ask_about(
        client, resource,
        (struct question){
            .api = API_DESCRIBE_CONFIGS, .request = &request, .verdict = describe_verdict},
        err);

    if (response == NULL)
        return false;
    *settings = sorted(response->results.items[0].configs);
    return true;
}

static struct verdict topics_verdict(const void *response)
{
    EACH(result, ((const struct describe_configs_response *)response)->results)
        if (result->error_code != ERR_NONE && result->error_code != ERR_UNKNOWN_TOPIC_OR_PARTITION)
            return (struct verdict){result->error_code, result->error_message};
    return (struct verdict){0};
}

static int compare_results(const void *left, const void *right)
{
    const struct describe_configs_result *a = left, *b = right;

    return slice_compare(a->name, b->name);
}

struct described_config_list *resources_describe_topics(struct client *client,
                                                        struct surveyed_topic_list topics,
                                                        struct string_list keys,
                                                        struct arena *arena, struct error *err)
{
    struct described_config_list *settings = arena_array(arena, topics.count, sizeof *settings);
    struct describe_configs_request request = {
        .resources = MESSAGE_LIST(arena, describe_configs_resource, topics.count)};
    struct question question = {
        .api = API_DESCRIBE_CONFIGS, .request = &request, .verdict = topics_verdict};

    for (size_t i = 0; i < topics.count; i++)
        request.resources.items[i] =
            (struct describe_configs_resource){RESOURCE_TOPIC, topics.items[i].name, keys};
    const struct describe_configs_response *response = client_ask(client, &question, err);
    if (response == NULL)
        return NULL;

    struct describe_configs_result_list results = response->results;
    qsort(results.items, results.count, sizeof *results.items, compare_results);
    for (size_t i = 0; i < topics.count; i++) {
        const struct describe_configs_result *result =
            bsearch(&(struct describe_configs_result){.name = topics.items[i].name}, results.items,
                    results.count, sizeof *result, compare_results);
        if (result != NULL)
            settings[i] = sorted(result->configs);
    }
    return settings;
}

const struct described_config *settings_find(struct described_config_list settings,
                                             const char *name)
{
    EACH(setting, settings)
        if (slice_is(setting->name, name))
            return setting;
    return NULL;
}

struct slice settings_value(struct described_config_list settings, const char *name)
{
    const struct described_config *setting = settings_find(settings, name);

    return setting != NULL ? setting->value : (struct slice){0};
}

enum health partition_health(const struct surveyed_partition *partition,
                             struct described_config_list settings)
{
    bool lags = false;
    int64_t minimum;

    if (partition->leader == NO_BROKER)
        return HEALTH_OFFLINE;
    EACH(id, partition->replicas)
        lags |= !ids_have(partition->isr, *id) && !ids_have(partition->adding, *id);
    if (!lags)
        return HEALTH_GOOD;
    return slice_to_int64(settings_value(settings, "min.insync.replicas"), &minimum) &&
                   (int64_t)partition->isr.count < minimum
               ? HEALTH_BELOW_MINIMUM
               : HEALTH_UNDER_REPLICATED;
}

struct config_edit edit_of(struct slice name, struct slice value)
{
    return (struct config_edit){name, value.data != NULL ? EDIT_SET : EDIT_DELETE, value};
}

static struct verdict edit_verdict(const void *response)
{
    struct alter_configs_result_list results =
        ((const struct incremental_alter_configs_response *)response)->results;

    return ONLY_VERDICT(results);
}

bool resource_edit(struct client *client, struct resource resource, struct config_edit_list edits,
                   bool validate_only, struct error *err)
{
    struct incremental_alter_configs_resource edited = {resource.type, resource.name, edits};
    struct incremental_alter_configs_request request = {{&edited, 1}, validate_only};
    struct question question = {
        .api = API_INCREMENTAL_ALTER_CONFIGS, .request = &request, .verdict = edit_verdict};

    return ask_about(client, resource, question, err) != NULL;
}

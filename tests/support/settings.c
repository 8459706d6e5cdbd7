#include "tests/support/settings.h"

#include "common/protocol/codec.h"
#include "tests/support/cluster.h"
#include "tests/support/scenario.h"

static struct config_edit parse_edit(char *word)
{
    char *equals = strchr(word, '=');

    if (equals == NULL)
        return (struct config_edit){.name = slice_of(word), .operation = 1};

    int8_t operation = equals[-1] == '+' ? 2 : equals[-1] == '-' ? 3 : 0;
    equals[operation == 0 ? 0 : -1] = '\0';
    return (struct config_edit){slice_of(word), operation, slice_of(equals + 1)};
}

struct incremental_alter_configs_request *new_settings_edit(struct settings_of of,
                                                            const char *edits)
{
    struct incremental_alter_configs_request *request =
        MESSAGE_NEW(test_arena(), incremental_alter_configs_request);
    char **words = split(edits, " ");

    request->resources = MESSAGE_LIST(test_arena(), incremental_alter_configs_resource, 1);
    *request->resources.items = (struct incremental_alter_configs_resource){
        of.type, slice_of(of.name), MESSAGE_LIST(test_arena(), config_edit, count_of(words))};
    EACH(edit, request->resources.items->configs)
        *edit = parse_edit(*words++);
    return request;
}

struct alter_configs_result *
settings_edit_result(int broker, const struct incremental_alter_configs_request *request)
{
    struct incremental_alter_configs_response *response =
        broker_call(broker, API_INCREMENTAL_ALTER_CONFIGS, NEWEST, request);

    CHECK_EQ(response->results.count, request->resources.count);
    return response->results.items;
}

void settings_edit(int broker, struct settings_of of, const char *edits)
{
    struct alter_configs_result *result =
        settings_edit_result(broker, new_settings_edit(of, edits));

    if (result->error_code != ERR_NONE)
        FAIL("%s was refused: %s", edits, text_of(result->error_message));
}

struct describe_configs_result *settings_describe(int broker, struct settings_of of)
{
    struct describe_configs_resource resource = {.type = of.type, .name = slice_of(of.name)};
    struct describe_configs_request request = {{&resource, 1}, true, true};
    struct describe_configs_response *response =
        broker_call(broker, API_DESCRIBE_CONFIGS, NEWEST, &request);

    CHECK_EQ(response->results.count, 1);
    return response->results.items;
}

struct described_config *settings_find(int broker, struct settings_of of, const char *name)
{
    struct describe_configs_result *result = settings_describe(broker, of);

    CHECK_CODE(result->error_code, ERR_NONE);
    EACH(config, result->configs)
        if (slice_is(config->name, name))
            return config;
    return NULL;
}

const char *settings_show(int broker, struct settings_of of, const char *name)
{
    static const char *const sources[] = {NULL, "topic", "broker", "cluster", "file", "default"};
    const struct described_config *config = settings_find(broker, of, name);

    if (config == NULL)
        return "not listed";
    CHECK(config->source > 0 && (size_t)config->source < ARRAY_LEN(sources));
    return textf("%s from %s", config->value.data ? text_of(config->value) : "null",
                 sources[config->source]);
}

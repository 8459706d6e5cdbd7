/* configs.c - `rookery configs describe`, `set` and `unset`. */
#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "broker/cli/resources.h"
#include "broker/cli/values.h"

static bool choose_resource(struct invocation *invocation, struct resource *resource,
                            struct error *err)
{
    bool of_loggers = invocation->given & OPTION(BROKER_LOGGER);
    int32_t id = (int32_t)invocation->numbers[of_loggers ? OPTION_BROKER_LOGGER : OPTION_BROKER];

    if (invocation->given & OPTION(CLUSTER)) {
        *resource = resource_of_cluster();
        return true;
    }
    if (invocation->given & OPTION(TOPIC_NAME)) {
        *resource = resource_of_topic(slice_of(invocation->values[OPTION_TOPIC_NAME].items[0]));
        return true;
    }
    const struct metadata_response *cluster =
        client_metadata(invocation->client, (struct string_list){0}, err);
    if (cluster == NULL)
        return false;
    *resource = of_loggers ? resource_of_loggers(id, &invocation->arena)
                           : resource_of_broker(id, &invocation->arena);
    EACH(broker, cluster->brokers)
        if (broker->node_id == id)
            return true;
    return fail(err, ERR_BROKER_NOT_AVAILABLE, "broker %d is down or does not exist", id);
}

static const char *source_name(int source)
{
    switch (source) {
    case SETTING_FROM_TOPIC:
        return "topic";
    case SETTING_FROM_BROKER:
        return "broker";
    case SETTING_FROM_CLUSTER:
        return "cluster";
    case SETTING_FROM_FILE:
        return "file";
    case SETTING_FROM_DEFAULT:
        return "default";
    case SETTING_FROM_LOGGER:
        return "logger";
    default:
        return NULL;
    }
}

static json_t *value_of(struct slice value)
{
    return value.data != NULL ? output_name(value) : json_null();
}

static json_t *row_of(const struct described_config *setting)
{
    return json_pack("{so so so sb}", "key", output_name(setting->name), "value",
                     value_of(setting->value), "source",
                     output_text(slice_of(source_name(setting->source))), "read_only",
                     setting->read_only);
}

static bool run_describe(struct invocation *invocation, struct error *err)
{
    struct resource resource;
    struct described_config_list settings;

    if (!choose_resource(invocation, &resource, err) ||
        !resource_describe(invocation->client, resource, &settings, err))
        return false;
    EACH(key, invocation->operands)
        if (settings_find(settings, *key) == NULL)
            return fail(err, ERR_INVALID_CONFIG, "there is no setting '%.200s' here", *key);

    json_t *rows = json_array();
    EACH(key, invocation->operands)
        json_array_append_new(rows, row_of(settings_find(settings, *key)));
    EACH(setting, settings)
        if (invocation->operands.count == 0 &&
            (setting->source == (int)resource.source || (invocation->given & OPTION(ALL))))
            json_array_append_new(rows, row_of(setting));
    if (json_array_size(rows) == 0 && !(invocation->given & OPTION(JSON)))
        puts("Nothing is set here.");
    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("key", "source", "read_only", "value"));
    return true;
}

/* An operand without a value unsets its key. */
static bool run_edit(struct invocation *invocation, struct error *err)
{
    struct config_edit_list edits =
        MESSAGE_LIST(&invocation->arena, config_edit, invocation->operands.count);
    bool applies = !(invocation->given & OPTION(VALIDATE));
    struct resource resource;

    for (size_t i = 0; i < edits.count; i++) {
        struct create_topics_config pair = pair_of(invocation->operands.items[i]);
        edits.items[i] = edit_of(pair.name, pair.value);
    }
    if (!choose_resource(invocation, &resource, err) ||
        !resource_edit(invocation->client, resource, edits, !applies, err))
        return false;

    json_t *rows = json_array();
    EACH(edit, edits)
        json_array_append_new(rows, json_pack("{so so sb}", "key", output_name(edit->name), "value",
                                              value_of(edit->value), "applied", applies));
    output_rows(invocation->given & OPTION(JSON), rows, COLUMNS("key", "value", "applied"));
    return true;
}

#define RESOURCE_CHOICE                                                                         \
    {                                                                                           \
        .among = OPTION(TOPIC_NAME) | OPTION(BROKER) | OPTION(CLUSTER) | OPTION(BROKER_LOGGER), \
        .required = true                                                                        \
    }

static const struct command table[] = {
    {.family = "configs",
     .name = "describe",
     .operand = "KEY",
     .operand_repeats = true,
     .operand_optional = true,
     .options = CLUSTER_OPTIONS | OPTION(ALL),
     .choices = {CLUSTER_ADDRESS, RESOURCE_CHOICE},
     .summary = "Show the settings of a topic, a broker or the cluster.",
     .details = "Without KEY or --all, it shows those that were set there with `configs set`.\n"
                "The cluster has no others.",
     .examples = {"--topic orders " EXAMPLE_SERVER, "retention.ms --topic orders " EXAMPLE_SERVER,
                  "--broker 2 --all " EXAMPLE_SERVER},
     .run = run_describe},

    {.family = "configs",
     .name = "set",
     .operand = "KEY=VALUE",
     .operand_repeats = true,
     .parse_operand = parse_pair,
     .options = CLUSTER_OPTIONS | OPTION(VALIDATE),
     .choices = {CLUSTER_ADDRESS, RESOURCE_CHOICE},
     .summary = "Change settings, with no restart.",
     .details = "If one is refused, none changes. A topic's setting outranks a broker's, that the\n"
                "cluster's, and that the broker's file.",
     .examples =
         {"retention.ms=86400000 cleanup.policy=compact,delete --topic orders " EXAMPLE_SERVER,
          "min.insync.replicas=2 --cluster " EXAMPLE_SERVER,
          "replica=DEBUG --broker-logger 2 " EXAMPLE_SERVER},
     .run = run_edit},

    {.family = "configs",
     .name = "unset",
     .operand = "KEY",
     .operand_repeats = true,
     .parse_operand = parse_key,
     .options = CLUSTER_OPTIONS | OPTION(VALIDATE),
     .choices = {CLUSTER_ADDRESS, RESOURCE_CHOICE},
     .summary = "Take back settings that were made with `configs set`.",
     .details = "Each goes back to the value that it would inherit.",
     .examples = {"retention.ms --topic orders " EXAMPLE_SERVER},
     .run = run_edit},
};

const struct command_list configs_commands = {table, ARRAY_LEN(table)};

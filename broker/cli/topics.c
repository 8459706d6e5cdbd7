/* topics.c - The table of `rookery topics`, with `create` and `delete`. */
#include "broker/cli/topics.h"

#include "broker/cli/client.h"
#include "broker/cli/operands.h"
#include "broker/cli/output.h"
#include "broker/cli/values.h"

static void name_topic(struct error *err, const char *topic)
{
    if (err->code == ERR_UNKNOWN_TOPIC_OR_PARTITION)
        error_set(err, err->code, "topic '%s' does not exist", topic);
    else if (err->code == ERR_TOPIC_DELETION_DISABLED)
        error_set(err, err->code, "topic '%s' stays, since delete.topic.enable is false", topic);
    else
        error_prefix(err, "topic '%s'", topic);
}

static struct verdict create_verdict(const void *response)
{
    return ONLY_VERDICT(((const struct create_topics_response *)response)->topics);
}

static bool create_topic(struct invocation *invocation, struct slice name, json_t *rows,
                         struct error *err)
{
    struct word_list pairs = invocation->values[OPTION_CONFIG];
    struct create_topics_topic *topic = MESSAGE_NEW(&invocation->arena, create_topics_topic);
    struct create_topics_request request = {
        {topic, 1}, client_timeout_ms(invocation->client), invocation->given & OPTION(VALIDATE)};
    struct question question = {.route = TO_CONTROLLER,
                                .api = API_CREATE_TOPICS,
                                .request = &request,
                                .verdict = create_verdict};

    topic->name = name;
    if (invocation->given & OPTION(PARTITIONS))
        topic->num_partitions = (int32_t)invocation->numbers[OPTION_PARTITIONS];
    if (invocation->given & OPTION(REPLICATION_FACTOR))
        topic->replication_factor = (int16_t)invocation->numbers[OPTION_REPLICATION_FACTOR];
    topic->configs = MESSAGE_LIST(&invocation->arena, create_topics_config, pairs.count);
    for (size_t i = 0; i < pairs.count; i++)
        topic->configs.items[i] = pair_of(pairs.items[i]);

    const struct create_topics_response *response = client_ask(invocation->client, &question, err);
    if (response == NULL) {
        if (question.answer_lost && !request.validate_only)
            error_prefix(err, "an attempt that got no answer may have created it");
        return false;
    }
    const struct create_topics_result *result = response->topics.items;
    json_array_append_new(rows,
                          json_pack("{so so so sb}", "topic", output_name(name), "partitions",
                                    output_count(result->num_partitions), "replication_factor",
                                    output_count(result->replication_factor), "created",
                                    !request.validate_only));
    return true;
}

static bool run_create(struct invocation *invocation, struct error *err)
{
    json_t *rows = json_array();
    bool ok = operands_each(invocation, create_topic, name_topic, rows, err);

    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("topic", "partitions", "replication_factor", "created"));
    return ok;
}

static struct verdict delete_verdict(const void *response)
{
    return ONLY_VERDICT(((const struct delete_topics_response *)response)->results);
}

static bool delete_topic(struct invocation *invocation, struct slice name, json_t *rows,
                         struct error *err)
{
    struct delete_topics_request request = {
        .topics = {&(struct delete_topics_topic){.name = name}, 1},
        .topic_names = {&name, 1},
        .timeout_ms = client_timeout_ms(invocation->client)};
    struct question question = {.route = TO_CONTROLLER,
                                .api = API_DELETE_TOPICS,
                                .request = &request,
                                .verdict = delete_verdict};

    /* If it is gone after an attempt whose answer was lost, that attempt will have deleted it. */
    if (client_ask(invocation->client, &question, err) == NULL &&
        !(err->code == ERR_UNKNOWN_TOPIC_OR_PARTITION && question.answer_lost))
        return false;
    json_array_append_new(rows, json_pack("{so sb}", "topic", output_name(name), "deleted", true));
    return true;
}

static bool run_delete(struct invocation *invocation, struct error *err)
{
    json_t *rows = json_array();
    bool ok = operands_each(invocation, delete_topic, name_topic, rows, err);

    output_rows(invocation->given & OPTION(JSON), rows, COLUMNS("topic", "deleted"));
    return ok;
}

static const struct command table[] = {
    {.family = "topics",
     .name = "list",
     .options = CLUSTER_OPTIONS,
     .choices = {CLUSTER_ADDRESS},
     .summary = "List the topics, with their sizes in partitions and replicas.",
     .details = "Internal topics are included.",
     .examples = {EXAMPLE_SERVER},
     .run = run_topics_list},

    {.family = "topics",
     .name = "describe",
     .operand = "TOPIC",
     .operand_repeats = true,
     .operand_optional = true,
     .parse_operand = parse_topic,
     .options = CLUSTER_OPTIONS | OPTION(UNHEALTHY),
     .choices = {CLUSTER_ADDRESS},
     .summary = "Show each partition's leader, replicas and state.",
     .details = "AR is the assigned replicas, ISR those that are in sync and OSR the rest. Moves\n"
                "under way and the topic's own settings are shown too. Without TOPIC, all are.",
     .examples = {"orders " EXAMPLE_SERVER, "--unhealthy " EXAMPLE_SERVER},
     .run = run_topics_describe},

    {.family = "topics",
     .name = "create",
     .operand = "TOPIC",
     .operand_repeats = true,
     .parse_operand = parse_topic,
     .options = CLUSTER_OPTIONS | OPTION(PARTITIONS) | OPTION(REPLICATION_FACTOR) | OPTION(CONFIG) |
                OPTION(VALIDATE),
     .choices = {CLUSTER_ADDRESS},
     .summary = "Create a topic.",
     .details = "The counts default to the controller's num.partitions and\n"
                "default.replication.factor.",
     .examples = {"orders --partitions 12 --replication-factor 3 " EXAMPLE_SERVER,
                  "prices --config cleanup.policy=compact " EXAMPLE_SERVER},
     .run = run_create},

    {.family = "topics",
     .name = "alter",
     .operand = "TOPIC",
     .parse_operand = parse_topic,
     .options = CLUSTER_OPTIONS | OPTION(VALIDATE),
     .choices = {CLUSTER_ADDRESS,
                 {.among = OPTION(PARTITIONS) | OPTION(REPLICATION_FACTOR) | OPTION(REASSIGN) |
                           OPTION(CANCEL),
                  .required = true}},
     .summary = "Add partitions, change the replica count, or move a partition.",
     .details = "It returns once moves have started; `topics describe` shows them until they end.\n"
                "More partitions change which one a key goes to, and cannot be taken back.",
     .examples = {"orders --replication-factor 3 " EXAMPLE_SERVER,
                  "orders --reassign 0:4,2,3 " EXAMPLE_SERVER, "orders --cancel 0 " EXAMPLE_SERVER},
     .run = run_topics_alter},

    {.family = "topics",
     .name = "delete",
     .operand = "TOPIC",
     .operand_repeats = true,
     .parse_operand = parse_topic,
     .options = CLUSTER_OPTIONS,
     .choices = {CLUSTER_ADDRESS},
     .summary = "Delete a topic and its records.",
     .details = "It does not ask first, and cannot be undone.",
     .examples = {"orders " EXAMPLE_SERVER},
     .run = run_delete},
};

const struct command_list topics_commands = {table, ARRAY_LEN(table)};

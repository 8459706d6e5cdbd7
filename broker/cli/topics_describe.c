/* topics_describe.c - `rookery topics list` and `describe`. */
#include "broker/cli/output.h"
#include "broker/cli/resources.h"
#include "broker/cli/topics.h"

bool run_topics_list(struct invocation *invocation, struct error *err)
{
    struct survey survey;

    if (!survey_take(invocation->client, MOVES_IF_KNOWN, &invocation->arena, &survey, err))
        return false;
    json_t *rows = json_array();
    EACH(topic, survey.topics)
        json_array_append_new(
            rows, json_pack("{so si si sb}", "topic", output_name(topic->name), "partitions",
                            (int)topic->partitions.count, "replication_factor",
                            (int)topic_replication_factor(topic), "internal", topic->internal));
    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("topic", "partitions", "replication_factor", "internal"));
    return true;
}

static const char *const health_names[] = {
    [HEALTH_GOOD] = "healthy",
    [HEALTH_UNDER_REPLICATED] = "under-replicated",
    [HEALTH_BELOW_MINIMUM] = "below-minimum",
    [HEALTH_OFFLINE] = "offline",
};

static json_t *partition_row(const struct surveyed_partition *partition, enum health health,
                             struct arena *arena)
{
    struct int32_list osr = ids_without(partition->replicas, partition->isr, arena);
    const char *state =
        health == HEALTH_GOOD && partition->moving ? "moving" : health_names[health];

    return json_pack("{so si ss so so so so so so}", "topic", output_name(partition->name.topic),
                     "partition", partition->name.index, "state", state, "leader",
                     output_count(partition->leader), "ar", output_ids(partition->replicas), "isr",
                     output_ids(ids_without(partition->replicas, osr, arena)), "osr",
                     output_ids(osr), "adding", output_ids(partition->adding), "removing",
                     output_ids(partition->removing));
}

/* NULL if none of its partitions is wanted. */
static json_t *topic_row(struct invocation *invocation, const struct surveyed_topic *topic,
                         struct described_config_list settings)
{
    json_t *partitions = json_array();

    EACH(partition, topic->partitions) {
        enum health health = partition_health(partition, settings);

        if (health != HEALTH_GOOD || !(invocation->given & OPTION(UNHEALTHY)))
            json_array_append_new(partitions, partition_row(partition, health, &invocation->arena));
    }
    if (json_array_size(partitions) == 0) {
        json_decref(partitions);
        return NULL;
    }
    json_t *overrides = json_array();
    EACH(setting, settings)
        if (setting->source == SETTING_FROM_TOPIC)
            json_array_append_new(overrides,
                                  json_pack("{so so so}", "topic", output_name(topic->name), "key",
                                            output_name(setting->name), "value",
                                            output_name(setting->value)));
    return json_pack("{so sb so so}", "topic", output_name(topic->name), "internal",
                     topic->internal, "partitions", partitions, "overrides", overrides);
}

static json_t *gather(const json_t *topics, const char *key)
{
    json_t *all = json_array();

    for (size_t i = 0; i < json_array_size(topics); i++)
        json_array_extend(all, json_object_get(json_array_get(topics, i), key));
    return all;
}

static void print_tables(const json_t *topics)
{
    json_t *overrides = gather(topics, "overrides");

    output_rows(
        false, gather(topics, "partitions"),
        COLUMNS("topic", "partition", "state", "leader", "ar", "isr", "osr", "adding", "removing"));
    if (json_array_size(overrides) > 0)
        putchar('\n');
    output_rows(false, overrides, COLUMNS("topic", "key", "value"));
}

static bool is_named(struct word_list names, struct slice topic)
{
    EACH(name, names)
        if (slice_is(topic, *name))
            return true;
    return names.count == 0;
}

bool run_topics_describe(struct invocation *invocation, struct error *err)
{
    struct arena *arena = &invocation->arena;
    struct survey survey;

    if (!survey_take(invocation->client, MOVES_IF_KNOWN, arena, &survey, err))
        return false;
    struct surveyed_topic_list chosen = {
        arena_array(arena, survey.topics.count, sizeof *chosen.items), 0};
    EACH(topic, survey.topics)
        if (is_named(invocation->operands, topic->name))
            chosen.items[chosen.count++] = *topic;
    const struct described_config_list *settings =
        resources_describe_topics(invocation->client, chosen, (struct string_list){0}, arena, err);
    if (settings == NULL)
        return false;

    json_t *topics = json_array();
    for (size_t i = 0; i < chosen.count; i++) {
        json_t *row = topic_row(invocation, &chosen.items[i], settings[i]);
        if (row != NULL)
            json_array_append_new(topics, row);
    }
    if (invocation->given & OPTION(JSON))
        output_json(stdout, topics);
    else
        print_tables(topics);
    json_decref(topics);

    if (!survey.knows_moves)
        output_complain("moves under way are not shown, since no controller answered");
    EACH(name, invocation->operands)
        if (survey_topic(&survey, slice_of(*name), err) == NULL)
            return false;
    return true;
}

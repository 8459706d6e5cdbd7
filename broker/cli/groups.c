#include "broker/cli/groups.h"

static void name_group(struct error *err, const char *group)
{
    if (err->code == ERR_GROUP_ID_NOT_FOUND)
        error_set(err, err->code, "group '%.100s' does not exist", group);
    else if (err->code == ERR_NON_EMPTY_GROUP)
        error_set(err, err->code, "group '%.100s' has members; stop them first", group);
    else
        error_prefix(err, "group '%.100s'", group);
}

bool groups_each(struct invocation *invocation, operand_action *action, json_t *rows,
                 struct error *err)
{
    return operands_each(invocation, action, name_group, rows, err);
}

static struct verdict state_verdict(const void *response)
{
    struct described_group_list groups =
        ((const struct describe_groups_response *)response)->groups;

    return (struct verdict){.code = groups.count == 1 ? groups.items[0].error_code
                                                      : ERR_UNKNOWN_SERVER_ERROR};
}

const struct described_group *group_ask_state(struct client *client, struct slice group,
                                              int32_t *coordinator_id, struct error *err)
{
    struct question question = {.route = TO_COORDINATOR,
                                .group = group,
                                .api = API_DESCRIBE_GROUPS,
                                .request = &(struct describe_groups_request){.groups = {&group, 1}},
                                .verdict = state_verdict};
    const struct describe_groups_response *response = client_ask(client, &question, err);

    *coordinator_id = question.broker_id;
    return response != NULL ? response->groups.items : NULL;
}

static struct verdict offsets_verdict(const void *response)
{
    const struct offset_fetch_response *committed = response;

    EACH(topic, committed->topics)
        EACH(partition, topic->partitions)
            if (partition->error_code != ERR_NONE)
                return (struct verdict){.code = partition->error_code};
    return (struct verdict){.code = committed->error_code};
}

const struct offset_fetch_response *group_ask_offsets(struct client *client, struct slice group,
                                                      struct error *err)
{
    struct question question = {.route = TO_COORDINATOR,
                                .group = group,
                                .api = API_OFFSET_FETCH,
                                .request = &(struct offset_fetch_request){.group_id = group},
                                .verdict = offsets_verdict};

    return client_ask(client, &question, err);
}

void group_offsets_collect(const struct offset_fetch_response *committed, struct partition_set *set)
{
    EACH(topic, committed->topics)
        EACH(partition, topic->partitions)
            if (partition->offset >= 0)
                VEC_PUSH(*set, (struct partition_name){topic->name, partition->index});
}

int64_t *group_offsets_of(const struct offset_fetch_response *committed,
                          const struct partition_set *set, struct arena *arena)
{
    int64_t *offsets = arena_array(arena, set->count, sizeof *offsets);

    for (size_t i = 0; i < set->count; i++)
        offsets[i] = OFFSET_NONE;
    EACH(topic, committed->topics) {
        EACH(partition, topic->partitions) {
            size_t at = partitions_find(set, topic->name, partition->index);
            if (at != SIZE_MAX)
                offsets[at] = MAX(partition->offset, OFFSET_NONE);
        }
    }
    return offsets;
}

static const struct command table[] = {
    {.family = "groups",
     .name = "list",
     .options = CLUSTER_OPTIONS,
     .choices = {CLUSTER_ADDRESS},
     .summary = "List the groups, with their states and coordinators.",
     .details = "It asks every broker, and warns if some groups have no coordinator.",
     .examples = {EXAMPLE_SERVER},
     .run = run_groups_list},

    {.family = "groups",
     .name = "describe",
     .operand = "GROUP",
     .operand_repeats = true,
     .options = CLUSTER_OPTIONS | OPTION(GROUP),
     .choices = {CLUSTER_ADDRESS},
     .summary = "Show each partition's owner, host, offset and lag.",
     .details = "Members are listed after the partitions; an idle one has 0. A partition that is\n"
                "offline is shown without its log end and lag, and with a warning.",
     .examples = {"billing " EXAMPLE_SERVER, "billing audit --json " EXAMPLE_SERVER},
     .run = run_groups_describe},

    {.family = "groups",
     .name = "rebalance",
     .operand = "GROUP",
     .operand_repeats = true,
     .options = CLUSTER_OPTIONS | OPTION(GROUP),
     .choices = {CLUSTER_ADDRESS},
     .summary = "Have a group's members share out their partitions again.",
     .details = "It prints the generation that will end, and does not wait for the next one.\n"
                "Kafka's brokers do not answer this command.",
     .examples = {"billing " EXAMPLE_SERVER},
     .run = run_groups_rebalance},

    {.family = "groups",
     .name = "reset-offsets",
     .operand = "GROUP",
     .operand_repeats = true,
     .options = CLUSTER_OPTIONS | OPTION(GROUP),
     .choices = {CLUSTER_ADDRESS,
                 {.among = OPTION(TOPIC) | OPTION(ALL_TOPICS), .required = true},
                 {.among = OPTION(TO_EARLIEST) | OPTION(TO_LATEST) | OPTION(TO_OFFSET) |
                           OPTION(SHIFT_BY) | OPTION(TO_DATETIME),
                  .required = true},
                 {.among = OPTION(EXECUTE) | OPTION(DRY_RUN)}},
     .summary = "Move the offsets that a group will resume from.",
     .details = "Nothing changes without --execute. The group must have no members, and need not\n"
                "exist yet. An offset outside the log becomes the log's start or end.\n"
                "TIME is YYYY-MM-DD[THH:MM:SS[.mmm]][Z|+HH:MM|-HH:MM], and UTC unless it says.",
     .examples = {"billing --all-topics --to-earliest " EXAMPLE_SERVER,
                  "billing --topic orders:0,1 --shift-by -100 --execute " EXAMPLE_SERVER,
                  "billing --topic orders --to-datetime 2025-03-01T09:30:00 " EXAMPLE_SERVER},
     .run = run_groups_reset_offsets},

    {.family = "groups",
     .name = "delete",
     .operand = "GROUP",
     .operand_repeats = true,
     .options = CLUSTER_OPTIONS | OPTION(GROUP),
     .choices = {CLUSTER_ADDRESS},
     .summary = "Delete a group and its offsets.",
     .details = "The group must have no members.",
     .examples = {"billing " EXAMPLE_SERVER},
     .run = run_groups_delete},
};

const struct command_list groups_commands = {table, ARRAY_LEN(table)};

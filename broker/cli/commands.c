#include "broker/cli/commands.h"

#include "broker/cli/values.h"

#include <stdio.h>

_Static_assert(OPTION_COUNT <= sizeof(option_set) * CHAR_BIT, "a set has a bit for each option");

const struct option_spec option_specs[OPTION_COUNT] = {
    [OPTION_BOOTSTRAP_SERVER] = {.name = "--bootstrap-server",
                                 .value = "HOST:PORT[,...]",
                                 .parse = parse_servers,
                                 .doc = "Brokers to try first; any one will do."},
    [OPTION_GROUP] = {.name = "--group",
                      .value = "GROUP",
                      .repeats = true,
                      .is_operand = true,
                      .doc = "Another way to name a group."},
    [OPTION_TOPIC] = {.name = "--topic",
                      .value = "TOPIC[:0,1,...]",
                      .repeats = true,
                      .parse = parse_topic_choice,
                      .doc = "A topic, or some of its partitions."},
    [OPTION_ALL_TOPICS] = {.name = "--all-topics",
                           .doc = "Each partition that the group has an offset in."},
    [OPTION_TO_EARLIEST] = {.name = "--to-earliest", .doc = "To the start of the log."},
    [OPTION_TO_LATEST] = {.name = "--to-latest", .doc = "To the end of the log."},
    [OPTION_TO_OFFSET] = {.name = "--to-offset",
                          .value = "OFFSET",
                          .parse = parse_integer,
                          .doc = "To this offset."},
    [OPTION_SHIFT_BY] = {.name = "--shift-by",
                         .value = "COUNT",
                         .parse = parse_integer,
                         .doc = "Forward by this many records; back if negative."},
    [OPTION_TO_DATETIME] = {.name = "--to-datetime",
                            .value = "TIME",
                            .parse = parse_datetime,
                            .doc = "To the first record from this time on."},
    [OPTION_EXECUTE] = {.name = "--execute", .alias = "--apply", .doc = "Make the change."},
    [OPTION_DRY_RUN] = {.name = "--dry-run", .doc = "Only show the change, as without --execute."},
    [OPTION_JSON] = {.name = "--json", .doc = "Print JSON instead of tables."},
    [OPTION_TIMEOUT] = {.name = "--timeout",
                        .value = "MS",
                        .initial = "15000",
                        .parse = parse_milliseconds,
                        .doc = "How long the whole command may take."},
};

/* What each command that talks to a cluster takes. */
#define CLUSTER_OPTIONS (OPTION(JSON) | OPTION(TIMEOUT))
#define CLUSTER_ADDRESS                                     \
    {                                                       \
        .among = OPTION(BOOTSTRAP_SERVER), .required = true \
    }
#define EXAMPLE_SERVER "--bootstrap-server broker1:9092"

static const struct command table[] = {
    {.name = "serve",
     .operand = "FILE",
     .summary = "Run a broker with the settings in FILE.",
     .details = "FILE is a Kafka server.properties; docs/configuration.md lists the settings.\n"
                "The broker logs to stderr, and stops cleanly on SIGTERM or SIGINT.",
     .examples = {"deploy/server.properties"},
     .logs = true,
     .run = run_serve},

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
                "This is the one command that Kafka's brokers do not answer.",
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

const struct command_list commands = {table, ARRAY_LEN(table)};

struct command_title command_title(const struct command *command)
{
    struct command_title title;

    snprintf(title.text, sizeof title.text, "%s%s%s", command->family ? command->family : "",
             command->family ? " " : "", command->name);
    return title;
}

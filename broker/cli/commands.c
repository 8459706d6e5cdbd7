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
                        .doc = "How long to keep trying."},
};

/* In the order that help lists them. */
static const struct command_list *const table[] = {
    &serve_commands,
    &groups_commands,
};

const struct family_list families = {table, ARRAY_LEN(table)};

struct command_title command_title(const struct command *command)
{
    struct command_title title;

    snprintf(title.text, sizeof title.text, "%s%s%s", command->family ? command->family : "",
             command->family ? " " : "", command->name);
    return title;
}

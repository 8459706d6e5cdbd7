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
    [OPTION_ZOOKEEPER] = {.name = "--zookeeper",
                          .value = "HOSTS[/CHROOT]",
                          .doc = "As in the brokers' zookeeper.connect."},
    [OPTION_DISK] = {.name = "--disk",
                     .value = "REPORT",
                     .repeats = true,
                     .doc = "A file with the output of `rookery check DIR --json`."},
    [OPTION_RECORDS] = {.name = "--records", .doc = "Print each record too."},
    [OPTION_OVERRIDE] = {.name = "--override",
                         .value = "KEY=VALUE",
                         .repeats = true,
                         .parse = parse_pair,
                         .doc = "A setting that wins over the file."},
    [OPTION_TOPIC_NAME] = {.name = "--topic",
                           .value = "TOPIC",
                           .parse = parse_topic,
                           .doc = "Of this topic."},
    [OPTION_BROKER] = {.name = "--broker",
                       .value = "ID",
                       .parse = parse_id,
                       .doc = "Of this broker, which must be up."},
    [OPTION_CLUSTER] = {.name = "--cluster", .doc = "Of all brokers."},
    [OPTION_ALL] = {.name = "--all", .doc = "Show inherited settings too."},
    [OPTION_UNHEALTHY] = {.name = "--unhealthy",
                          .doc = "Only partitions that are offline or short of replicas."},
    [OPTION_PARTITIONS] = {.name = "--partitions",
                           .value = "COUNT",
                           .parse = parse_partition_count,
                           .doc = "How many partitions it is to have."},
    [OPTION_REPLICATION_FACTOR] = {.name = "--replication-factor",
                                   .value = "COUNT",
                                   .parse = parse_replica_count,
                                   .doc = "How many replicas each partition is to have."},
    [OPTION_CONFIG] = {.name = "--config",
                       .value = "KEY=VALUE",
                       .repeats = true,
                       .parse = parse_pair,
                       .doc = "A setting of its own."},
    [OPTION_REASSIGN] = {.name = "--reassign",
                         .value = "PARTITION:ID,...",
                         .repeats = true,
                         .parse = parse_reassignment,
                         .doc = "Move it to these brokers."},
    [OPTION_CANCEL] = {.name = "--cancel",
                       .value = "PARTITION",
                       .repeats = true,
                       .parse = parse_id,
                       .doc = "Call off its move."},
    [OPTION_UNCLEAN] = {.name = "--unclean", .doc = "Let a replica that is out of sync lead."},
    [OPTION_THROTTLE] = {.name = "--throttle",
                         .value = "BYTES_PER_SECOND",
                         .parse = parse_rate,
                         .doc = "Limit each broker's copying until the moves end."},
    [OPTION_VALIDATE] = {.name = "--dry-run", .doc = "Check the change, and do not make it."},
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
    &serve_commands, &topics_commands, &configs_commands, &groups_commands,   &brokers_commands,
    &elect_commands, &doctor_commands, &inspect_commands, &metadata_commands,
};

const struct family_list families = {table, ARRAY_LEN(table)};

struct command_title command_title(const struct command *command)
{
    struct command_title title;

    snprintf(title.text, sizeof title.text, "%s%s%s", command->family ? command->family : "",
             command->family ? " " : "", command->name);
    return title;
}

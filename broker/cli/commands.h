/* commands.h - The commands of `rookery` and their options, as the tables that parsing, help and
 * docs/cli.md follow.
 *
 * Thread: the main one, like everything in this folder.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

/* In the order that help lists them. */
enum option_id {
    OPTION_BOOTSTRAP_SERVER,
    OPTION_GROUP,
    OPTION_TOPIC,
    OPTION_ALL_TOPICS,
    OPTION_TO_EARLIEST,
    OPTION_TO_LATEST,
    OPTION_TO_OFFSET,
    OPTION_SHIFT_BY,
    OPTION_TO_DATETIME,
    OPTION_ZOOKEEPER,
    OPTION_ZOOKEEPER_CREDENTIALS,
    OPTION_DISK,
    OPTION_RECORDS,
    OPTION_BROKER_COUNT,
    OPTION_PORT,
    OPTION_DIR,
    OPTION_ENV,
    OPTION_OVERRIDE,
    OPTION_TOPIC_NAME,
    OPTION_BROKER,
    OPTION_CLUSTER,
    OPTION_BROKER_LOGGER,
    OPTION_ALL,
    OPTION_UNHEALTHY,
    OPTION_PARTITIONS,
    OPTION_REPLICATION_FACTOR,
    OPTION_CONFIG,
    OPTION_REASSIGN,
    OPTION_CANCEL,
    OPTION_UNCLEAN,
    OPTION_THROTTLE,
    OPTION_ACL_TOPIC,
    OPTION_ACL_GROUP,
    OPTION_TRANSACTIONAL_ID,
    OPTION_ACL_CLUSTER,
    OPTION_PREFIX,
    OPTION_OPERATION,
    OPTION_PRODUCER,
    OPTION_CONSUMER,
    OPTION_HOST,
    OPTION_DENY,
    OPTION_USER,
    OPTION_DEFAULT_USER,
    OPTION_CLIENT_ID,
    OPTION_DEFAULT_CLIENT_ID,
    OPTION_PASSWORD_FILE,
    OPTION_MECHANISM,
    OPTION_ITERATIONS,
    OPTION_VALIDATE,
    OPTION_EXECUTE,
    OPTION_DRY_RUN,
    OPTION_COMMAND_CONFIG,
    OPTION_JSON,
    OPTION_TIMEOUT,
    OPTION_COUNT,
};

typedef uint64_t option_set;
#define OPTION(name) ((option_set)1 << OPTION_##name)

struct option_spec {
    const char *name;
    const char *alias;
    const char *value;   /* What help calls it; NULL for a flag. */
    const char *initial; /* The value when it is left out, or NULL. */
    const char *doc;
    bool repeats;
    bool is_operand; /* Another way to give one. */

    /* Checks a value, and may give it a number. */
    bool (*parse)(const char *text, int64_t *number, struct error *err);
};

/* Options of which no two may be given. */
struct choice {
    option_set among;
    bool required;
};

struct invocation;

struct command {
    const char *family; /* The word before its name, or NULL. */
    const char *name;
    const char *operand; /* What help calls it; NULL if there is none. */
    bool operand_repeats;
    bool operand_optional;
    bool (*parse_operand)(const char *text, int64_t *number, struct error *err); /* May be NULL. */
    option_set options; /* Besides those in `choices`. */
    struct choice choices[4];
    const char *summary;
    const char *details;
    const char *examples[3]; /* The arguments of each. */
    bool logs;               /* Its failure is one more line of its log. */
    bool (*run)(struct invocation *invocation, struct error *err);
};

/* The rows of one family, which live in that family's file. */
struct command_list {
    const struct command *items;
    size_t count;
};

struct family_list {
    const struct command_list *const *items;
    size_t count;
};

extern const struct command_list serve_commands;
extern const struct command_list dev_commands;
extern const struct command_list manual_commands;
extern const struct command_list groups_commands;
extern const struct command_list transactions_commands;
extern const struct command_list topics_commands;
extern const struct command_list configs_commands;
extern const struct command_list acls_commands;
extern const struct command_list brokers_commands;
extern const struct command_list elect_commands;
extern const struct command_list users_commands;
extern const struct command_list quotas_commands;
extern const struct command_list doctor_commands;
extern const struct command_list inspect_commands;
extern const struct command_list metadata_commands;
extern const struct command_list migrate_commands;

extern const struct option_spec option_specs[OPTION_COUNT];
extern const struct family_list families;

#define EACH_COMMAND(command) \
    EACH(rows_, families)     \
        EACH(command, **rows_)

/* What each command that talks to a cluster takes. */
#define CLUSTER_OPTIONS (OPTION(COMMAND_CONFIG) | OPTION(JSON) | OPTION(TIMEOUT))
#define CLUSTER_ADDRESS                                     \
    {                                                       \
        .among = OPTION(BOOTSTRAP_SERVER), .required = true \
    }
#define EXAMPLE_SERVER "--bootstrap-server broker1:9092"

static inline bool option_in(option_set set, int id)
{
    return (set >> id) & 1;
}

static inline option_set command_options(const struct command *command)
{
    option_set all = command->options;

    for (size_t i = 0; i < ARRAY_LEN(command->choices); i++)
        all |= command->choices[i].among;
    return all;
}

/* Its words after "rookery". */
struct command_title {
    char text[48];
};

struct command_title command_title(const struct command *command);

/* main.c - The table of commands, and the help and exit statuses that follow from it.
 *
 * Thread: the main one.
 */
#include "broker/cli/commands.h"
#include "common/base/logging.h"

#include <stdio.h>
#include <string.h>

struct command {
    const char *name;
    const char *usage; /* Its arguments. */
    const char *summary;
    const char *details;
    enum outcome (*run)(int count, char **args, struct error *err);
};

static const struct command commands[] = {
    {.name = "serve",
     .usage = "FILE",
     .summary = "Run a broker with the settings in FILE.",
     .details = "FILE is a Kafka server.properties; docs/configuration.md lists the settings.\n"
                "The broker logs to stderr, and stops cleanly on SIGTERM or SIGINT.",
     .run = run_serve},
};

static void print_overview(FILE *out)
{
    fputs("Rookery is a replicated message log that speaks Kafka's protocol.\n\n"
          "Usage: rookery COMMAND [ARGUMENTS]\n"
          "       rookery help [COMMAND]\n"
          "       rookery --version\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
}

static enum outcome print_help(const struct command *command)
{
    printf("Usage: rookery %s %s\n\n%s\n\n%s\n", command->name, command->usage, command->summary,
           command->details);
    return OUTCOME_DONE;
}

static enum outcome refuse(const char *what, const char *word)
{
    fprintf(stderr, "rookery: %s '%s'\nTry 'rookery --help'.\n", what, word);
    return OUTCOME_BAD_USAGE;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static bool is_help_option(const char *arg)
{
    return strcmp(arg, "--help") == 0 || strcmp(arg, "-h") == 0;
}

static enum outcome run_help(int count, char **args)
{
    if (count > 1)
        return refuse("unexpected argument", args[1]);
    if (count == 0 || is_help_option(args[0]) || strcmp(args[0], "help") == 0) {
        print_overview(stdout);
        return OUTCOME_DONE;
    }

    const struct command *command = find_command(args[0]);
    return command ? print_help(command) : refuse("unknown command", args[0]);
}

static enum outcome run_command(const struct command *command, int count, char **args)
{
    for (int i = 0; i < count; i++)
        if (is_help_option(args[i]))
            return print_help(command);

    struct error err = {0};
    enum outcome outcome = command->run(count, args, &err);
    if (outcome == OUTCOME_BAD_USAGE)
        fprintf(stderr, "rookery %s: %s\nUsage: rookery %s %s\n", command->name, err.message,
                command->name, command->usage);
    else if (outcome == OUTCOME_FAILED)
        LOG_ERROR("%s", err.message);
    return outcome;
}

static enum outcome dispatch(const char *word, int count, char **args)
{
    if (is_help_option(word) || strcmp(word, "help") == 0)
        return run_help(count, args);
    if (strcmp(word, "--version") == 0) {
        if (count > 0)
            return refuse("unexpected argument", args[0]);
        puts("rookery " ROOKERY_VERSION);
        return OUTCOME_DONE;
    }

    const struct command *command = find_command(word);
    if (command == NULL)
        return refuse(word[0] == '-' ? "unknown option" : "unknown command", word);
    return run_command(command, count, args);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return OUTCOME_BAD_USAGE;
    }

    enum outcome outcome = dispatch(argv[1], argc - 2, argv + 2);
    if (outcome == OUTCOME_DONE && fflush(stdout) != 0) {
        perror("rookery: cannot write the output");
        return OUTCOME_FAILED;
    }
    return (int)outcome;
}

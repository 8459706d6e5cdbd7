/* main.c - Finds the command, runs it, and turns the outcome into an exit status. */
#include "broker/cli/client.h"
#include "broker/cli/command_config.h"
#include "broker/cli/help.h"
#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "common/base/logging.h"

/* Each is the process's exit status. */
enum outcome {
    OUTCOME_DONE = 0,
    OUTCOME_FAILED = 1,
    OUTCOME_BAD_USAGE = 2,
};

/* `family` is NULL if the word came first. */
static enum outcome refuse(const char *family, const char *what, const char *word)
{
    output_complain("%s '%.100s'; see 'rookery %s%s--help'", what, word, family ? family : "",
                    family ? " " : "");
    return OUTCOME_BAD_USAGE;
}

static bool is_family(const char *word)
{
    EACH_COMMAND(command)
        if (command->family != NULL && strcmp(command->family, word) == 0)
            return true;
    return false;
}

static const struct command *find_command(const char *family, const char *name)
{
    EACH_COMMAND(command)
        if (slice_is(slice_of(command->family), family) && strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

static bool connect_and_run(struct invocation *invocation, struct error *err)
{
    struct client_security *security = NULL;
    bool ok = true;

    if (invocation->given & OPTION(COMMAND_CONFIG)) {
        security = command_config_load(invocation->values[OPTION_COMMAND_CONFIG].items[0], err);
        ok = security != NULL;
    }
    if (ok && (invocation->given & OPTION(BOOTSTRAP_SERVER))) {
        invocation->client =
            client_open(invocation->values[OPTION_BOOTSTRAP_SERVER].items[0], security,
                        invocation->numbers[OPTION_TIMEOUT], &invocation->arena, err);
        ok = invocation->client != NULL;
    }
    ok = ok && invocation->command->run(invocation, err);
    client_close(invocation->client);
    client_security_free(security);
    return ok;
}

static enum outcome run_command(const struct command *command, struct word_list args, bool help)
{
    struct command_title title = command_title(command);
    struct invocation invocation;
    struct error err = {0};
    enum outcome outcome = OUTCOME_DONE;
    bool understood = invocation_parse(&invocation, command, args, &err);

    if (help || invocation.wants_help) {
        help_print_command(stdout, command);
    } else if (!understood) {
        output_complain("%s: %s; see 'rookery %s --help'", title.text, err.message, title.text);
        outcome = OUTCOME_BAD_USAGE;
    } else if (!connect_and_run(&invocation, &err)) {
        if (command->logs)
            LOG_ERROR("%s", err.message);
        else
            output_complain("%s", err.message);
        outcome = OUTCOME_FAILED;
    }
    arena_free(&invocation.arena);
    return outcome;
}

static struct word_list after_first(struct word_list args)
{
    return (struct word_list){args.items + 1, args.count - 1};
}

static enum outcome dispatch(struct word_list args)
{
    const char *family = NULL;
    bool help = false;

    for (; args.count > 0; args = after_first(args)) {
        const char *word = args.items[0];
        const struct command *command = find_command(family, word);

        if (command != NULL)
            return run_command(command, after_first(args), help);
        if (is_help_option(word) || strcmp(word, "help") == 0)
            help = true;
        else if (family == NULL && is_family(word))
            family = word;
        else
            return refuse(family, word[0] == '-' ? "needs a command before" : "unknown command",
                          word);
    }
    help_print_overview(help ? stdout : stderr, family);
    return help ? OUTCOME_DONE : OUTCOME_BAD_USAGE;
}

static enum outcome print_version(struct word_list args)
{
    if (args.count > 0)
        return refuse(NULL, "unexpected argument", args.items[0]);
    puts("rookery " ROOKERY_VERSION);
    return OUTCOME_DONE;
}

int main(int argc, char **argv)
{
    struct word_list args = {(const char **)argv + 1, (size_t)MAX(argc - 1, 0)};
    enum outcome outcome = args.count > 0 && strcmp(args.items[0], "--version") == 0
                               ? print_version(after_first(args))
                               : dispatch(args);

    if (outcome == OUTCOME_DONE && (fflush(stdout) != 0 || ferror(stdout))) {
        perror("rookery: cannot write the output");
        return OUTCOME_FAILED;
    }
    return (int)outcome;
}

/* manual.c - `rookery manual` and `rookery completion`: the table of commands, for man and bash. */
#include "broker/cli/help.h"
#include "broker/cli/invocation.h"

static const char MANUAL_HEAD[] =
    ".TH ROOKERY 1 \"\" \"rookery " ROOKERY_VERSION "\" \"User Commands\"\n"
    ".nh\n"
    ".ad l\n"
    ".SH NAME\n"
    "rookery \\- replicated message log that speaks Kafka's protocol\n"
    ".SH SYNOPSIS\n"
    ".B rookery\n"
    ".I COMMAND\n"
    ".RI [ ARGUMENTS ]\n"
    ".br\n"
    ".B rookery help\n"
    ".RI [ COMMAND ]\n"
    ".br\n"
    ".B rookery \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "Rookery is a partitioned, replicated message log for Apache Kafka's clients.\n"
    "It keeps its cluster state in ZooKeeper.\n"
    "This one program is both the broker and the tool that administers a cluster.\n"
    ".SH COMMANDS\n";

static const char MANUAL_TAIL[] =
    ".SH ENVIRONMENT\n"
    ".TP\n"
    ".B KAFKA_*\n"
    "Settings, for serve with no file or with \\-\\-env.\n"
    "KAFKA_BROKER_ID is broker.id.\n"
    ".TP\n"
    ".B KAFKA_OPTS, KAFKA_JMX_OPTS\n"
    "Kafka's options for Java, in which migrate check looks for a JAAS file and JMX.\n"
    ".TP\n"
    ".B JAVA_HOME, ROOKERY_ZOOKEEPER_CLASSPATH, TMPDIR\n"
    "Where dev looks for Java and ZooKeeper, and where it keeps its data.\n"
    ".SH FILES\n"
    ".TP\n"
    ".I /etc/rookery/server.properties\n"
    "The settings of the package's rookery.service.\n"
    ".TP\n"
    ".I /var/lib/rookery\n"
    "Its data.\n"
    ".TP\n"
    ".I /usr/share/doc/rookery\n"
    "The full documentation.\n"
    ".SH EXIT STATUS\n"
    "0 when done, 1 for a failure, and 2 for bad usage.\n";

/* Text that holds nothing for roff to act on. */
static void put_text(const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        if ((at == text || at[-1] == '\n') && *at == '.')
            fputs("\\&", stdout);
        if (*at == '\\')
            fputs("\\e", stdout);
        else if (*at == '-')
            fputs("\\-", stdout);
        else if (*at == '\'')
            fputs("\\(aq", stdout);
        else if (*at == '`')
            fputs("\\(ga", stdout);
        else
            putchar(*at);
    }
}

static void put_line(const char *request, const char *text)
{
    fputs(request, stdout);
    put_text(text);
    putchar('\n');
}

static void put_option(const struct command *command, int id, struct arena *arena)
{
    const struct option_spec *spec = &option_specs[id];

    fputs(".TP\n\\fB", stdout);
    put_text(spec->name);
    if (spec->alias != NULL) {
        fputs(", ", stdout);
        put_text(spec->alias);
    }
    if (spec->value != NULL) {
        fputs(" \\fI", stdout);
        put_text(spec->value);
    }
    put_line("\\fR\n", spec->doc);
    if (spec->repeats)
        puts("May be repeated.");
    if (spec->initial != NULL)
        printf("Default: %s.\n", spec->initial);
    for (size_t i = 0; i < ARRAY_LEN(command->choices); i++) {
        option_set others = command->choices[i].among & ~((option_set)1 << id);

        if (!command->choices[i].required || others == command->choices[i].among)
            continue;
        if (others == 0)
            puts("Required.");
        else
            put_line("Required, or else ", (const char *)arena_printf(
                                               arena, "%s.", help_name_options(others, "or", arena))
                                               .data);
    }
}

static bool run_manual(struct invocation *invocation, struct error *err)
{
    (void)err;
    fputs(MANUAL_HEAD, stdout);
    EACH_COMMAND(command) {
        put_line(".SS ", help_usage(command, &invocation->arena));
        put_line("", command->summary);
        put_line("", command->details);
        for (int id = 0; id < OPTION_COUNT; id++)
            if (option_in(command_options(command), id))
                put_option(command, id, &invocation->arena);
        puts(".PP\nExamples:");
        for (size_t i = 0; i < ARRAY_LEN(command->examples) && command->examples[i] != NULL; i++)
            put_line(".IP\n", help_example(command, i, &invocation->arena));
    }
    fputs(MANUAL_TAIL, stdout);
    return true;
}

/* Where no word of the tables fits, bash offers the names of files. */
static const char COMPLETION_HEAD[] =
    "# shellcheck shell=bash\n"
    "# Made by `rookery completion`.\n"
    "\n"
    "_rookery() {\n"
    "    local before=(\"${COMP_WORDS[@]:1:COMP_CWORD-1}\") word=${COMP_WORDS[COMP_CWORD]}\n"
    "    local names='' options=--help\n"
    "    [[ ${before[0]-} != help ]] || before=(\"${before[@]:1}\")\n"
    "    case \"${before[*]} \" in\n";

static const char COMPLETION_TAIL[] =
    "    esac\n"
    "    [[ $word != -* ]] || names=$options\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$names\" -- \"$word\")\n"
    "}\n"
    "\n"
    "complete -o default -F _rookery rookery\n";

static bool opens_family(const struct command *wanted)
{
    EACH_COMMAND(command)
        if (command->family != NULL && slice_is(slice_of(wanted->family), command->family))
            return command == wanted;
    return false;
}

static void put_members(const char *family)
{
    EACH_COMMAND(command)
        if (slice_is(slice_of(command->family), family))
            printf(" %s", command->name);
}

static bool run_completion(struct invocation *invocation, struct error *err)
{
    (void)invocation;
    (void)err;
    fputs(COMPLETION_HEAD, stdout);
    fputs("    ' ') options+=' --version' names='help", stdout);
    EACH_COMMAND(command)
        if (command->family == NULL || opens_family(command))
            printf(" %s", command->family ? command->family : command->name);
    puts("' ;;");

    EACH_COMMAND(command) {
        if (opens_family(command)) {
            printf("    '%s ') names='", command->family);
            put_members(command->family);
            puts("' ;;");
        }
        printf("    '%s '*) options+='", command_title(command).text);
        for (int id = 0; id < OPTION_COUNT; id++)
            if (option_in(command_options(command), id))
                printf(" %s", option_specs[id].name);
        puts("' ;;");
    }
    fputs(COMPLETION_TAIL, stdout);
    return true;
}

static const struct command table[] = {
    {.name = "manual",
     .summary = "Print the manual page.",
     .details = "It is in roff, for `man -l -`. Installing Rookery installs it too.",
     .examples = {""},
     .run = run_manual},

    {.name = "completion",
     .summary = "Print a script with which bash completes commands and options.",
     .details = "Installing Rookery puts it where the bash-completion package looks. Without\n"
                "that, run `source <(rookery completion)`.",
     .examples = {""},
     .run = run_completion},
};

const struct command_list manual_commands = {table, ARRAY_LEN(table)};

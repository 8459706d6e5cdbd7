#include "broker/cli/help.h"

enum {
    OPTION_WIDTH = 35
};

void help_print_overview(FILE *out, const char *family)
{
    if (family == NULL)
        fputs("Rookery is a replicated message log that speaks Kafka's protocol.\n\n"
              "Usage: rookery COMMAND [ARGUMENTS]\n"
              "       rookery help [COMMAND]\n"
              "       rookery --version\n",
              out);
    else
        fprintf(out, "Usage: rookery %s COMMAND [ARGUMENTS]\n       rookery help %s COMMAND\n",
                family, family);

    fputs("\nCommands:\n", out);
    EACH_COMMAND(command)
        if (family == NULL || slice_is(slice_of(command->family), family))
            fprintf(out, "  %-21s %s\n", family ? command->name : command_title(command).text,
                    command->summary);
}

const char *help_name_options(option_set set, const char *conjunction, struct arena *arena)
{
    struct slice text = SLICE_EMPTY;
    int left = __builtin_popcountll(set);

    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!option_in(set, id))
            continue;
        const char *name = option_specs[id].name;
        if (--left == 0 && text.len > 0)
            text = arena_printf(arena, "%.*s %s %s", SLICE_ARGS(text), conjunction, name);
        else
            text = arena_printf(arena, "%.*s%s%s", SLICE_ARGS(text), text.len ? ", " : "", name);
    }
    return (const char *)text.data;
}

static void print_option(FILE *out, const struct option_spec *spec)
{
    int width = fprintf(out, "  %s", spec->name);

    if (spec->alias != NULL)
        width += fprintf(out, ", %s", spec->alias);
    if (spec->value != NULL)
        width += fprintf(out, " %s", spec->value);
    fprintf(out, "%*s  %s", MAX(OPTION_WIDTH + 1 - width, 0), "", spec->doc);
    if (spec->repeats)
        fputs(" May be repeated.", out);
    if (spec->initial != NULL)
        fprintf(out, " Default: %s.", spec->initial);
    fputc('\n', out);
}

static void print_options(FILE *out, const char *heading, option_set set)
{
    if (set != 0)
        fprintf(out, "\n%s:\n", heading);
    for (int id = 0; id < OPTION_COUNT; id++)
        if (option_in(set, id))
            print_option(out, &option_specs[id]);
}

const char *help_usage(const struct command *command, struct arena *arena)
{
    struct slice operand = SLICE_EMPTY;

    if (command->operand != NULL)
        operand = arena_printf(arena, command->operand_optional ? " [%s%s]" : " %s%s",
                               command->operand, command->operand_repeats ? "..." : "");
    return (const char *)arena_printf(arena, "rookery %s%.*s%s", command_title(command).text,
                                      SLICE_ARGS(operand),
                                      command_options(command) != 0 ? " OPTIONS" : "")
        .data;
}

const char *help_example(const struct command *command, size_t index, struct arena *arena)
{
    const char *arguments = command->examples[index];

    return (const char *)arena_printf(arena, "rookery %s%s%s", command_title(command).text,
                                      arguments[0] != '\0' ? " " : "", arguments)
        .data;
}

void help_print_command(FILE *out, const struct command *command)
{
    option_set required = 0, optional = command_options(command);
    struct arena arena = {0};

    fprintf(out, "Usage: %s\n\n%s\n\n%s\n", help_usage(command, &arena), command->summary,
            command->details);

    for (size_t i = 0; i < ARRAY_LEN(command->choices); i++)
        if (command->choices[i].required && __builtin_popcountll(command->choices[i].among) == 1)
            required |= command->choices[i].among;
    print_options(out, "Required", required);
    optional &= ~required;

    for (size_t i = 0; i < ARRAY_LEN(command->choices); i++) {
        option_set among = command->choices[i].among & ~required;
        if (!command->choices[i].required)
            continue;
        print_options(out, "Required, one of", among);
        optional &= ~among;
    }
    print_options(out, "Optional", optional);

    fputs("\nExamples:\n", out);
    for (size_t i = 0; i < ARRAY_LEN(command->examples) && command->examples[i] != NULL; i++)
        fprintf(out, "  %s\n", help_example(command, i, &arena));
    arena_free(&arena);
}

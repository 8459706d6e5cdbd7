#include "broker/cli/invocation.h"

#include "broker/cli/help.h"

#define refuse(err, ...) fail(err, ERR_INVALID_REQUEST, __VA_ARGS__)

/* Leaves a message room for its cause. */
#define QUOTED "'%.100s'"

bool is_help_option(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static const char *take_word(struct word_list *args)
{
    args->count--;
    return *args->items++;
}

/* -1 if the command has none of that name. */
static int find_option(const struct command *command, struct slice name)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        if (option_in(command_options(command), id) &&
            (slice_is(name, option_specs[id].name) || slice_is(name, option_specs[id].alias)))
            return id;
    return -1;
}

static bool add_operand(struct invocation *invocation, const char *word, struct error *err)
{
    const struct command *command = invocation->command;

    if (command->operand == NULL || (invocation->operands.count > 0 && !command->operand_repeats))
        return refuse(err, "unexpected argument " QUOTED, word);
    /* Operands are names, and these are the longest that the protocol can carry. */
    if (strlen(word) > INT16_MAX)
        return refuse(err, "%s may have at most %d bytes", command->operand, INT16_MAX);
    if (command->parse_operand != NULL && !command->parse_operand(word, &(int64_t){0}, err)) {
        error_prefix(err, "%s cannot be " QUOTED, command->operand, word);
        return false;
    }
    invocation->operands.items[invocation->operands.count++] = word;
    return true;
}

static bool add_value(struct invocation *invocation, int id, const char *value, struct error *err)
{
    const struct option_spec *spec = &option_specs[id];
    struct word_list *values = &invocation->values[id];

    if (spec->is_operand)
        return add_operand(invocation, value, err);
    if (values->count > 0 && !spec->repeats)
        return refuse(err, "%s is given twice", spec->name);
    if (spec->parse != NULL && !spec->parse(value, &invocation->numbers[id], err)) {
        error_prefix(err, "%s cannot be " QUOTED, spec->name, value);
        return false;
    }
    values->items[values->count++] = value;
    return true;
}

/* The value follows an equals sign, or else is the next of `rest`, whatever that looks like. */
static bool add_option(struct invocation *invocation, const char *word, struct word_list *rest,
                       struct error *err)
{
    struct slice name = {(const uint8_t *)word, strcspn(word, "=")};
    const char *value = word[name.len] == '=' ? word + name.len + 1 : NULL;
    int id = find_option(invocation->command, name);

    if (id < 0)
        return refuse(err, "unknown option " QUOTED, word);
    const struct option_spec *spec = &option_specs[id];
    invocation->given |= (option_set)1 << id;
    if (spec->value == NULL)
        return value == NULL || refuse(err, "%s takes no value", spec->name);
    if (value == NULL && rest->count == 0)
        return refuse(err, "%s needs %s after it", spec->name, spec->value);
    return add_value(invocation, id, value != NULL ? value : take_word(rest), err);
}

static bool check_choice(struct invocation *invocation, struct choice choice, struct error *err)
{
    option_set given = invocation->given & choice.among;

    if (given == 0 && choice.required)
        return refuse(err, "needs %s", help_name_options(choice.among, "or", &invocation->arena));
    if (__builtin_popcountll(given) > 1)
        return refuse(err, "%s cannot be used together",
                      help_name_options(given, "and", &invocation->arena));
    return true;
}

static bool complete(struct invocation *invocation, struct error *err)
{
    const struct command *command = invocation->command;

    if (command->operand != NULL && !command->operand_optional && invocation->operands.count == 0)
        return refuse(err, "needs a %s", command->operand);
    for (size_t i = 0; i < ARRAY_LEN(command->choices); i++)
        if (!check_choice(invocation, command->choices[i], err))
            return false;
    for (int id = 0; id < OPTION_COUNT; id++)
        if (option_specs[id].initial != NULL && !option_in(invocation->given, id) &&
            !add_value(invocation, id, option_specs[id].initial, err))
            return false;
    return true;
}

bool invocation_parse(struct invocation *invocation, const struct command *command,
                      struct word_list args, struct error *err)
{
    bool ok = true, options_ended = false;

    *invocation = (struct invocation){.command = command};
    invocation->operands.items = arena_array(&invocation->arena, args.count, sizeof(char *));
    for (int id = 0; id < OPTION_COUNT; id++)
        invocation->values[id].items =
            arena_array(&invocation->arena, args.count + 1, sizeof(char *));

    /* It reads on after a mistake, since --help may be what the user added on seeing it. */
    while (args.count > 0) {
        const char *word = take_word(&args);
        struct error later;
        struct error *problem = ok ? err : &later;

        if (options_ended || word[0] != '-')
            ok &= add_operand(invocation, word, problem);
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else if (is_help_option(word))
            invocation->wants_help = true;
        else
            ok &= add_option(invocation, word, &args, problem);
    }
    return invocation->wants_help || (ok && complete(invocation, err));
}

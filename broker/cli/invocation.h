/* invocation.h - A command's arguments, checked against its row of the table.
 *
 * Owns: an arena, which the command may use. The words are borrowed.
 */
#pragma once

#include "broker/cli/commands.h"

struct word_list {
    const char **items;
    size_t count;
};

struct invocation {
    const struct command *command;
    bool wants_help; /* Then the rest may be incomplete. */
    struct word_list operands;
    option_set given;
    struct word_list values[OPTION_COUNT];
    int64_t numbers[OPTION_COUNT]; /* What each option's `parse` made of its value or default. */
    struct client *client;         /* Connected, if the command takes --bootstrap-server. */
    struct arena arena;
};

bool is_help_option(const char *word);

/* `args` are those after the command's name. Free the arena whether or not it succeeds. */
bool invocation_parse(struct invocation *invocation, const struct command *command,
                      struct word_list args, struct error *err);

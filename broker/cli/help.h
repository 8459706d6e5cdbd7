/* help.h - What the tables of commands and options say to a person. */
#pragma once

#include "broker/cli/commands.h"

#include <stdio.h>

/* The commands of one family, or all of them if that is NULL. */
void help_print_overview(FILE *out, const char *family);
void help_print_command(FILE *out, const struct command *command);

/* Such as "rookery topics describe [TOPIC...] OPTIONS". */
const char *help_usage(const struct command *command, struct arena *arena);
const char *help_example(const struct command *command, size_t index, struct arena *arena);

/* Such as "--topic or --all-topics". */
const char *help_name_options(option_set set, const char *conjunction, struct arena *arena);

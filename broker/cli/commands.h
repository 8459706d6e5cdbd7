/* commands.h - The subcommands of `rookery`. Each has a file of its own and a row in main.c.
 *
 * Thread: the main one, before any other starts.
 */
#pragma once

#include "common/base/error.h"

/* Each is the process's exit status. */
enum outcome {
    OUTCOME_DONE = 0,
    OUTCOME_FAILED = 1,
    OUTCOME_BAD_USAGE = 2,
};

/* `args` are those after the command's name. Unless done, a command fills in `err` and leaves it
 * to main to report. */
enum outcome run_serve(int count, char **args, struct error *err);

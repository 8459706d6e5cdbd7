#include "broker/cli/inspect.h"

static const struct command table[] = {
    {.name = "dump-log",
     .operand = "FILE",
     .operand_repeats = true,
     .options = OPTION(RECORDS) | OPTION(JSON),
     .summary = "Print a segment, an index or a producer snapshot, and check its CRCs.",
     .details =
         "It prints a line for each batch, record, entry or producer; with --json, each\n"
         "line is an object. It exits with 1 if a file is damaged. The broker may be running.",
     .examples = {"data/orders-0/00000000000000000000.log --records", "data/orders-0/*.index"},
     .run = run_dump_log},

    {.name = "check",
     .operand = "DIR",
     .options = OPTION(JSON),
     .summary = "Verify a stopped broker's log directory, changing nothing.",
     .details = "It reads every batch, and names each problem, its file and what the next start\n"
                "will do about it. It exits with 1 if there is any. With --json it also lists the\n"
                "logs, for `rookery metadata restore --disk`.",
     .examples = {"/var/lib/rookery", "/var/lib/rookery --json"},
     .run = run_check},
};

const struct command_list inspect_commands = {table, ARRAY_LEN(table)};

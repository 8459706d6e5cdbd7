/* tool.h - Runs the commands of `rookery` that talk to the test's cluster.
 *
 * A command is written as it is typed, without "rookery" and --bootstrap-server.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/process.h"

#include <jansson.h>

struct process *tool_start(const char *command);

/* Fails the test unless it exits with `status`. Returns both its outputs as one, with each run of
 * spaces made a single space. */
const char *tool_finish(struct process *process, int status);

/* Both at once. */
const char *tool(int status, const char *command);

/* Adds --json. The command must succeed, and say nothing on stderr. */
json_t *tool_json(const char *command);

/* The value of `key` in each row, as compact JSON with spaces between. */
const char *column_of(const json_t *rows, const char *key);

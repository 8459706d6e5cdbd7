/* offline.h - Runs the commands that need no broker.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/command.h"
#include "tests/support/scenario.h"

/* Fails the test unless the command exits with `status`. Returns both its outputs, as one. */
#define OFFLINE(status, ...) offline_output(status, RUN(__VA_ARGS__))

static inline const char *offline_output(int status, struct outcome outcome)
{
    if (outcome.exit_status != status)
        FAIL("rookery exited with %d, not %d:\n%s", outcome.exit_status, status, outcome.output);
    return outcome.output;
}

/* offline.h - Runs the commands that need no broker.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/scenario.h"

/* Fails the test unless the command exits with `status`. Returns both its outputs, as one. */
#define OFFLINE(status, ...) \
    run_offline(status, (const char *[]){ROOKERY_BINARY, __VA_ARGS__, NULL})

static inline const char *run_offline(int status, const char *const *argv)
{
    static int count;
    struct process *process = process_new(textf("%s-%d", argv[1], ++count));

    process_start(process, argv);
    int actual = process_wait(process);
    const char *output = file_text(process->log_path);
    if (actual != status)
        FAIL("rookery %s exited with %d, not %d:\n%s", argv[1], actual, status, output);
    return output;
}

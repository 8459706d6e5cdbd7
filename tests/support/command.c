#include "tests/support/command.h"

#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/scenario.h"

struct outcome command_run(const char *const *argv)
{
    static int count;
    struct process *process = process_new(textf("command-%d", ++count));

    process_start(process, argv);
    int exit_status = process_wait(process);
    return (struct outcome){exit_status, file_text(process->log_path)};
}

const char *command_expect(int status, struct outcome outcome)
{
    if (outcome.exit_status != status)
        FAIL("rookery exited with %d, not %d:\n%s", outcome.exit_status, status, outcome.output);
    return outcome.output;
}

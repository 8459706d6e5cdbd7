/* command.h - Runs a program to its end.
 *
 * Thread: the test's.
 */
#pragma once

struct outcome {
    int exit_status;
    const char *output; /* Both stdout and stderr. */
};

/* Runs `rookery` with these arguments. */
#define RUN(...) command_run((const char *[]){ROOKERY_BINARY, __VA_ARGS__, NULL})

/* Fails the test unless `rookery` exits with `status`. Returns its output. */
#define OFFLINE(status, ...) command_expect(status, RUN(__VA_ARGS__))

/* `argv` ends with NULL. */
struct outcome command_run(const char *const *argv);

const char *command_expect(int status, struct outcome outcome);

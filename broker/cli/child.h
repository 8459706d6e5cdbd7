/* child.h - A process that cannot outlive this one, however this one ends.
 *
 * Thread: the main one, since the kernel ends a child with the thread that started it.
 */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

struct child {
    const char *name;
    const char *log_path; /* Both its outputs are appended there. */
    pid_t pid;            /* 0 while it is not running. */
    off_t log_start;      /* Where this run's output begins. */
    char ending[48];      /* Once it has ended: "exited with status 1", or the like. */
    bool failed;
};

/* Runs argv[0], an absolute path, in `folder`. Signals from the terminal do not reach it. */
bool child_start(struct child *child, const char *folder, const char *const *argv,
                 struct error *err);

/* True once, when it has ended. It does not wait. */
bool child_reap(struct child *child);

void child_signal(const struct child *child, int signal);

/* Waits for it to end, and kills it at the deadline. */
void child_await(struct child *child, int64_t deadline_ms);

/* Prints the end of its output, on stderr. */
void child_show_log(const struct child *child);

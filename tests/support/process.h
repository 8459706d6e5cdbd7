/* process.h - The children of a test, which never outlive it.
 *
 * Owns:   each child's log: its two outputs, appended to one file in the scratch folder.
 * Thread: the test's, since a child dies with the thread that started it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct process {
    const char *name;
    const char *log_path;
    pid_t pid; /* 0 while it is not running. */
    bool paused;
    bool may_exit; /* Otherwise an exit fails the test. Starting clears it. */
    struct process *next;
};

struct process *process_new(const char *name);

/* `argv` ends with NULL. A process that has ended may be started again. */
void process_start(struct process *process, const char *const *argv);

/* These return the exit status as a shell gives it: 128 and up for a signal. */
int process_wait(struct process *process);
int process_wait_within(struct process *process, int limit_ms);
int process_end(struct process *process, int signal);

/* Returns once every thread has stopped. */
void process_pause(struct process *process);
void process_resume(struct process *process);

/* Stops only the thread of that name, as a hung system call would, and returns its id. */
pid_t process_freeze_thread(const struct process *process, const char *name);
void process_thaw_thread(pid_t thread);

/* For scenario.c, over all processes. */
void processes_check_alive(void);
void processes_check_logs(void);
void processes_show_logs(void);
void processes_kill(void);

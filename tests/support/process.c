#include "tests/support/process.h"

#include "common/base/containers.h"
#include "tests/support/files.h"
#include "tests/support/scenario.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TAIL_LINES = 40,
    EXIT_CANNOT_RUN = 127,
    EXIT_SIGNALLED = 128,
};

static struct process *processes;
static pid_t frozen_thread; /* The last. */

struct process *process_new(const char *name)
{
    struct process *process = arena_alloc(test_arena(), sizeof *process);

    process->name = name;
    process->log_path = scratch_path(textf("%s.log", name));
    LL_APPEND(processes, process);
    return process;
}

/* Other threads may have held locks at the fork, so this makes system calls only. */
static _Noreturn void become(const char *const *argv, int log_fd, pid_t parent)
{
    static const char complaint[] = "This program cannot be run. Is it built, or installed?\n";
    sigset_t none;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_CANNOT_RUN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGINT, SIG_DFL); /* A shell has its background jobs ignore it. */
    dup2(log_fd, STDOUT_FILENO);
    dup2(log_fd, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    execvp(argv[0], (char *const *)argv);
    (void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
    _exit(EXIT_CANNOT_RUN);
}

void process_start(struct process *process, const char *const *argv)
{
    int log_fd = open(process->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    pid_t parent = getpid();

    INVARIANT(process->pid == 0);
    REQUIRE(log_fd >= 0);
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0)
        become(argv, log_fd, parent);
    close(log_fd);
    process->pid = pid;
    process->paused = false;
    process->may_exit = false;
}

static bool reap(struct process *process, int *exit_status)
{
    int status;

    if (waitpid(process->pid, &status, WNOHANG) != process->pid)
        return false;
    process->pid = 0;
    *exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
    return true;
}

int process_wait_within(struct process *process, int limit_ms)
{
    int64_t since_ms = clock_monotonic_ms() + limit_ms - PATIENCE_MS; /* When patience begins. */
    int exit_status;

    INVARIANT(process->pid != 0);
    process->may_exit = true;
    while (!reap(process, &exit_status))
        if (!keep_waiting(since_ms))
            FAIL("%s does not exit", process->name);
    return exit_status;
}

int process_wait(struct process *process)
{
    return process_wait_within(process, PATIENCE_MS);
}

static void send_signal(struct process *process, int signal)
{
    processes_check_alive();
    INVARIANT(process->pid != 0);
    REQUIRE(kill(process->pid, signal) == 0);
}

int process_end(struct process *process, int signal)
{
    if (process->paused && signal != SIGKILL)
        process_resume(process);
    send_signal(process, signal);
    return process_wait(process);
}

void process_pause(struct process *process)
{
    int status;

    send_signal(process, SIGSTOP);
    REQUIRE(waitpid(process->pid, &status, WUNTRACED) == process->pid && WIFSTOPPED(status));
    process->paused = true;
}

void process_resume(struct process *process)
{
    send_signal(process, SIGCONT);
    process->paused = false;
}

void processes_check_alive(void)
{
    int exit_status;

    for (struct process *process = processes; process != NULL; process = process->next)
        if (process->pid != 0 && !process->may_exit && reap(process, &exit_status))
            FAIL("%s exited by itself, with status %d", process->name, exit_status);
}

/* Where the first sign of a bug is, or NULL. */
static const char *find_bug(const char *log)
{
    static const char *const signs[] = {"runtime error:", "invariant broken", "Sanitizer"};

    for (size_t i = 0; i < ARRAY_LEN(signs); i++) {
        const char *found = strstr(log, signs[i]);
        if (found != NULL)
            return found;
    }
    return NULL;
}

void processes_check_logs(void)
{
    for (struct process *process = processes; process != NULL; process = process->next) {
        const char *bug = find_bug(file_text(process->log_path));
        if (bug != NULL)
            FAIL("%s reported: %.*s", process->name, (int)strcspn(bug, "\n"), bug);
    }
}

/* A report says the most at its start, so a log that has one is shown from there. */
static void show_log(const struct process *process)
{
    const char *log = file_text(process->log_path);
    const char *bug = find_bug(log);
    const char *from = bug ? bug : log + strlen(log);

    for (int lines = bug ? TAIL_LINES / 4 : TAIL_LINES; from > log; from--)
        if (from[-1] == '\n' && lines-- == 0)
            break;
    fprintf(stderr, "---- %s::%s: %s ----\n%.12000s", criterion_current_test->category,
            criterion_current_test->name, process->name, from);
}

void processes_show_logs(void)
{
    for (struct process *process = processes; process != NULL; process = process->next)
        show_log(process);
}

void processes_kill(void)
{
    for (struct process *process = processes; process != NULL; process = process->next) {
        if (process->pid != 0) {
            kill(process->pid, SIGKILL);
            /* A frozen thread is ours to reap, and its process does not end until we have. */
            while (waitpid(process->pid, NULL, WNOHANG) == 0) {
                if (frozen_thread != 0)
                    waitpid(frozen_thread, NULL, __WALL | WNOHANG);
                usleep(1000);
            }
            process->pid = 0;
        }
    }
}

static pid_t find_thread(const struct process *process, const char *name)
{
    glob_t comms;
    pid_t found = 0;

    REQUIRE(glob(textf("/proc/%d/task/*/comm", process->pid), 0, NULL, &comms) == 0);
    for (size_t i = 0; i < comms.gl_pathc; i++) {
        FILE *file = fopen(comms.gl_pathv[i], "re");
        char line[32];

        if (file == NULL)
            continue;
        if (fgets(line, sizeof line, file) != NULL && strcmp(line, textf("%s\n", name)) == 0)
            found = (pid_t)strtol(split(comms.gl_pathv[i], "/")[3], NULL, 10);
        fclose(file);
    }
    globfree(&comms);
    if (found == 0)
        FAIL("%s has no thread named %s", process->name, name);
    return found;
}

static bool sleeps(const struct process *process, pid_t thread)
{
    FILE *file = fopen(textf("/proc/%d/task/%d/stat", process->pid, thread), "re");
    char line[128] = "";

    REQUIRE(file != NULL && fgets(line, sizeof line, file) != NULL);
    fclose(file);
    return strstr(line, ") S ") != NULL;
}

pid_t process_freeze_thread(const struct process *process, const char *name)
{
    pid_t thread = find_thread(process, name);

    /* So that it is unlikely to hold a mutex, such as the allocator's, that every thread needs. */
    EVENTUALLY(sleeps(process, thread));
    REQUIRE(ptrace(PTRACE_SEIZE, thread, NULL, NULL) == 0);
    frozen_thread = thread;
    REQUIRE(ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0);
    REQUIRE(waitpid(thread, NULL, __WALL) == thread);
    return thread;
}

void process_thaw_thread(pid_t thread)
{
    REQUIRE(ptrace(PTRACE_DETACH, thread, NULL, NULL) == 0);
}

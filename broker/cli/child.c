#include "broker/cli/child.h"

#include "broker/cli/output.h"
#include "common/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 127,
    TAIL_BYTES = 2000,
    PAUSE_US = 10000,
};

static _Noreturn void become(const char *const *argv, const char *folder, int log_fd, pid_t parent)
{
    sigset_t none;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_CANNOT_RUN);
    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(log_fd, STDOUT_FILENO);
    dup2(log_fd, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (chdir(folder) == 0)
        execv(argv[0], (char *const *)argv);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

bool child_start(struct child *child, const char *folder, const char *const *argv,
                 struct error *err)
{
    int log_fd = open(child->log_path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    pid_t parent = getpid();

    if (log_fd < 0)
        return fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot write %s", child->log_path);
    child->log_start = lseek(log_fd, 0, SEEK_END);

    pid_t pid = fork();
    if (pid == 0)
        become(argv, folder, log_fd, parent);
    bool ok = pid > 0 || fail_errno(err, ERR_UNKNOWN_SERVER_ERROR, "cannot start %s", child->name);
    close(log_fd);
    child->pid = MAX(pid, 0);
    return ok;
}

static bool reap(struct child *child, int options)
{
    int status;

    if (child->pid == 0 || waitpid(child->pid, &status, options) != child->pid)
        return false;
    child->pid = 0;
    child->failed = status != 0;
    if (WIFEXITED(status))
        snprintf(child->ending, sizeof child->ending, "exited with status %d", WEXITSTATUS(status));
    else
        snprintf(child->ending, sizeof child->ending, "was ended by signal %d", WTERMSIG(status));
    return true;
}

bool child_reap(struct child *child)
{
    return reap(child, WNOHANG);
}

void child_signal(const struct child *child, int signal)
{
    if (child->pid != 0) {
        kill(child->pid, signal);
        kill(child->pid, SIGCONT); /* Someone may have paused it, to see what happens. */
    }
}

void child_await(struct child *child, int64_t deadline_ms)
{
    while (child->pid != 0 && !child_reap(child) && clock_monotonic_ms() < deadline_ms)
        usleep(PAUSE_US);
    child_signal(child, SIGKILL);
    reap(child, 0);
}

void child_show_log(const struct child *child)
{
    char tail[TAIL_BYTES + 1], *rest = tail;
    int fd = open(child->log_path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return;
    off_t from = MAX(lseek(fd, 0, SEEK_END) - TAIL_BYTES, child->log_start);
    ssize_t len = pread(fd, tail, TAIL_BYTES, from);
    close(fd);
    tail[MAX(len, 0)] = '\0';
    if (from > child->log_start)
        strsep(&rest, "\n"); /* It has lost its start. */
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
        if (line[0] != '\0') {
            fprintf(stderr, "%s | ", child->name);
            output_line(stderr, slice_of(line + strspn(line, "\t")));
        }
    }
}

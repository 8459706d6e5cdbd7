#include "tests/support/disk_faults.h"

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HELD_MAX = 64,
    QUOTA_SLACK_BYTES = 1024 * 1024, /* What a broker frees by giving up its ballast. */
};

static struct {
    int listener;
    sem_t listening;
    pthread_mutex_t mutex; /* Guards the rest. */
    char prefix[PATH_MAX + 1];
    enum disk_fault fault;
    uint64_t held[HELD_MAX];
    size_t held_count;
} faults = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* It fails if the caller has died meanwhile, which is no matter. */
static void answer(uint64_t id, int error)
{
    struct seccomp_notif_resp response = {
        .id = id, .error = -error, .flags = error == 0 ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};

    ioctl(faults.listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static enum disk_fault fault_for(const struct seccomp_notif *call)
{
    char path[64], target[PATH_MAX + 1] = "";

    snprintf(path, sizeof path, "/proc/%u/fd/%d", call->pid, (int)call->data.args[0]);
    ssize_t len = readlink(path, target, PATH_MAX - 1);
    if (len < 0)
        return DISK_WORKS;
    target[len] = '/';
    return strncmp(target, faults.prefix, strlen(faults.prefix)) == 0 ? faults.fault : DISK_WORKS;
}

static void judge(const struct seccomp_notif *call)
{
    bool syncs = call->data.nr == SYS_fsync || call->data.nr == SYS_fdatasync;
    enum disk_fault fault = fault_for(call);
    bool fits = call->data.nr == SYS_fallocate && call->data.args[3] <= QUOTA_SLACK_BYTES;

    if (syncs && fault == DISK_HOLDS_SYNCS && faults.held_count < HELD_MAX)
        faults.held[faults.held_count++] = call->id;
    else if (fault == (syncs ? DISK_FAILS_SYNCS : DISK_FAILS_WRITES))
        answer(call->id, EIO);
    else
        answer(call->id, !syncs && !fits && fault == DISK_IS_OVER_QUOTA ? EDQUOT : 0);
}

static void *supervise(void *unused)
{
    while (sem_wait(&faults.listening) != 0)
        continue;
    for (;;) {
        struct seccomp_notif call = {0};

        if (ioctl(faults.listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) {
            if (errno != EINTR && errno != ENOENT)
                return unused;
            continue;
        }
        pthread_mutex_lock(&faults.mutex);
        judge(&call);
        pthread_mutex_unlock(&faults.mutex);
    }
}

void disk_faults_enable(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fdatasync, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwrite64, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fallocate, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    struct sock_fprog program = {ARRAY_LEN(filter), filter};
    pthread_t supervisor;

    /* First, so that the filter, which is this thread's and its children's, does not cover it. */
    REQUIRE(sem_init(&faults.listening, 0, 0) == 0);
    REQUIRE(pthread_create(&supervisor, NULL, supervise, NULL) == 0);
    pthread_detach(supervisor);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    faults.listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                   SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    if (faults.listener < 0) {
        const char *why = textf("%m");

        scenario_finish();
        cr_skip_test("the kernel lets the test answer no system calls: %s", why);
    }
    sem_post(&faults.listening);
}

void disk_fault_set(const char *dir, enum disk_fault fault)
{
    char real[PATH_MAX];

    REQUIRE(realpath(dir, real) != NULL);
    pthread_mutex_lock(&faults.mutex);
    snprintf(faults.prefix, sizeof faults.prefix, "%s/", real);
    faults.fault = fault;
    while (faults.held_count > 0)
        answer(faults.held[--faults.held_count], 0);
    pthread_mutex_unlock(&faults.mutex);
}

size_t disk_syncs_held(void)
{
    pthread_mutex_lock(&faults.mutex);
    size_t count = faults.held_count;
    pthread_mutex_unlock(&faults.mutex);
    return count;
}

void small_disk_make(const char *path, int megabytes)
{
    static int count;
    const char *name = textf("disk-%d", ++count);
    const char *point = scratch_path(name);
    const char *mount = textf("mount -t tmpfs -o size=%dm none \"$0\"", megabytes);
    const char *user = geteuid() == 0 ? "--mount" : "--map-root-user";

    REQUIRE(mkdir(point, 0755) == 0);
    struct outcome trial =
        command_run((const char *[]){"unshare", "--mount", user, "sh", "-c", mount, point, NULL});
    if (strstr(trial.output, "not permitted") || strstr(trial.output, "ermission denied")) {
        scenario_finish();
        cr_skip_test("the kernel allows no file system of the test's own: %s", trial.output);
    }

    /* The mount exists only in the keeper's namespace, which /proc lets its owner reach. */
    struct process *keeper = process_new(name);
    process_start(keeper, (const char *[]){"unshare", "--mount", user, "sh", "-c",
                                           textf("%s && mkdir \"$0/top\" && exec sleep 600", mount),
                                           point, NULL});
    REQUIRE(symlink(textf("/proc/%d/root%s/top", keeper->pid, point), path) == 0);
    EVENTUALLY(file_exists(textf("%s/.", path)));
}

void small_disk_fill(const char *path)
{
    static const char zeros[4096];
    int fd = open(textf("%s/filler", path), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

    REQUIRE(fd >= 0);
    while (write(fd, zeros, sizeof zeros) > 0)
        continue;
    REQUIRE(errno == ENOSPC);
    close(fd);
}

void small_disk_relieve(const char *path)
{
    REQUIRE(unlink(textf("%s/filler", path)) == 0);
}

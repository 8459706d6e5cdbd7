/* kernel.c - Stands between the log and the C library's file calls, to count them and to fail them.
 */
#include "tests/unit/log/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int sync_errno;
int nowait_errno;
bool disk_is_full;
int calls_until_crash = -1;
bool syncs_are_skipped;

static _Atomic int64_t reads, writes, syncs;
static ino_t synced[64]; /* The latest, as a ring. */

static bool has_crashed(void)
{
    if (calls_until_crash == 0) {
        errno = EIO;
        return true;
    }
    calls_until_crash -= calls_until_crash > 0;
    return false;
}

static bool lacks_room(void)
{
    if (disk_is_full)
        errno = ENOSPC;
    return disk_is_full;
}

/* The C library's declarations of these disagree among themselves on the names.
 * NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    reads++;
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

ssize_t preadv2(int fp, const struct iovec *iovec, int count, off_t offset, int flags)
{
    reads++;
    errno = nowait_errno;
    return nowait_errno != 0 ? -1 : syscall(SYS_preadv2, fp, iovec, count, offset, 0L, flags);
}

ssize_t pwrite(int fd, const void *buf, size_t nbytes, off_t offset)
{
    writes++;
    return has_crashed() || lacks_room() ? -1 : syscall(SYS_pwrite64, fd, buf, nbytes, offset);
}

int rename(const char *old, const char *new)
{
    return has_crashed() || lacks_room() ? -1 : renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int unlink(const char *name)
{
    return has_crashed() ? -1 : unlinkat(AT_FDCWD, name, 0);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int fsync(int fd)
{
    struct stat info;

    if (has_crashed())
        return -1;
    if (sync_errno != 0 || fstat(fd, &info) != 0) {
        errno = sync_errno;
        return -1;
    }
    synced[syncs++ % ARRAY_LEN(synced)] = info.st_ino;
    return syncs_are_skipped ? 0 : (int)syscall(SYS_fsync, fd);
}

/* Counted only: the real one would wait for every other program's writes too. */
int syncfs(int fd)
{
    (void)fd;
    syncs++;
    return 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

struct io_counts io_now(void)
{
    return (struct io_counts){reads, writes, syncs};
}

struct io_counts io_since(struct io_counts earlier)
{
    return (struct io_counts){reads - earlier.reads, writes - earlier.writes,
                              syncs - earlier.syncs};
}

bool was_synced(const char *name)
{
    struct stat info;

    cr_assert_eq(stat(path_of(name).text, &info), 0, "%s", name);
    for (size_t i = 0; i < ARRAY_LEN(synced); i++) {
        if (synced[i] == info.st_ino)
            return true;
    }
    return false;
}

void forget_syncs(void)
{
    memset(synced, 0, sizeof synced);
}

static bool count_name(void *context, const char *name, struct error *error)
{
    (void)name;
    (void)error;
    ++*(size_t *)context;
    return true;
}

size_t open_descriptors(void)
{
    size_t count = 0;

    ASSERT_OK(disk_list("/proc/self/fd", count_name, &count, &err));
    return count;
}

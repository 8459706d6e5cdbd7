/* file_io.c - Whole reads and writes at a position. */
#include "common/base/file_io.h"

#include "common/base/clock.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    CONFIRM_ATTEMPTS = 3,
    DISTRUST_MS = 1000,
};

static _Atomic int64_t distrusted_until_ms;

static ssize_t read_cached(int fd, void *out, size_t len, int64_t position)
{
    return preadv2(fd, &(struct iovec){out, len}, 1, position, RWF_NOWAIT);
}

enum read_result file_read_at(int fd, void *out, size_t len, int64_t position, enum file_wait wait)
{
    uint8_t *next = out;

    while (len > 0) {
        ssize_t got = wait == FILE_WAIT ? pread(fd, next, len, position)
                                        : read_cached(fd, next, len, position);
        if (got > 0) {
            next += got;
            position += got;
            len -= (size_t)got;
        } else if (got < 0 && errno == EINTR) {
            continue;
        } else if (wait == FILE_NO_WAIT) {
            if (got < 0 && errno == EAGAIN && clock_monotonic_ms() >= distrusted_until_ms)
                return READ_COLD;
            /* tmpfs, overlayfs and old kernels refuse the flag, and Linux 5.9 answers 0 for a cold
             * page. A plain read tells these from a real failure. */
            wait = FILE_WAIT;
        } else {
            if (got == 0)
                errno = ENODATA;
            return READ_FAILED;
        }
    }
    return READ_DONE;
}

bool file_write_at(int fd, const void *data, size_t len, int64_t position)
{
    const uint8_t *next = data;

    while (len > 0) {
        ssize_t put = pwrite(fd, next, len, position);
        if (put < 0 && errno == EINTR)
            continue;
        if (put == 0)
            errno = ENOSPC;
        if (put <= 0)
            return false;
        next += put;
        position += put;
        len -= (size_t)put;
    }
    return true;
}

void file_confirm_warm(int fd, int64_t position)
{
    uint8_t byte;

    /* One refusal proves little: XFS also refuses while an append holds the inode's lock. */
    for (int i = 0; i < CONFIRM_ATTEMPTS; i++) {
        if (read_cached(fd, &byte, 1, position) >= 0 || errno != EAGAIN)
            return;
        if (pread(fd, &byte, 1, position) != 1)
            return;
    }
    distrusted_until_ms = clock_monotonic_ms() + DISTRUST_MS;
}

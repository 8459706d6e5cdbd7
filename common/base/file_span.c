/* file_span.c - Asks whether a span is in the page cache, copies it, and brings it there. */
#include "common/base/file_span.h"

#include "common/base/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    CACHESTAT_SYSCALL = 451, /* From Linux 6.5, so Debian 12's headers lack it. */
    PROBE_STRIDE_BYTES = 128 * 1024,
    WARM_CHUNK_BYTES = 64 * 1024,
};

static _Atomic bool cachestat_missing;

/* Zero also if the kernel cannot say. */
static uint64_t count_cached_pages(const struct file_span *span)
{
    uint64_t range[2] = {(uint64_t)span->position, span->len};
    uint64_t counts[5] = {0}; /* Cached, dirty, under writeback, evicted, recently evicted. */

    if (cachestat_missing)
        return 0;
    if (syscall(CACHESTAT_SYSCALL, span->fd, range, counts, 0) != 0 && errno == ENOSYS)
        cachestat_missing = true;
    return counts[0];
}

static bool byte_is_cold(int fd, int64_t position)
{
    uint8_t byte;

    return file_read_at(fd, &byte, 1, position, FILE_NO_WAIT) == READ_COLD;
}

bool file_span_resident(const struct file_span *span)
{
    if (span->fresh || span->len == 0)
        return true;

    int64_t page_bytes = sysconf(_SC_PAGESIZE);
    int64_t last = span->position + (int64_t)span->len - 1;
    if (count_cached_pages(span) > (uint64_t)(last / page_bytes - span->position / page_bytes))
        return true;

    /* Only a yes is believed, since on overlayfs cachestat counts nothing however warm the file is.
     * Pages come and go in runs, so a sample of them is nearly as good. */
    for (int64_t at = span->position; at < last; at += PROBE_STRIDE_BYTES) {
        if (byte_is_cold(span->fd, at))
            return false;
    }
    return !byte_is_cold(span->fd, last);
}

enum read_result file_span_copy(const struct file_span *span, uint8_t *out, struct error *err)
{
    if (span->len == 0)
        return READ_DONE;

    enum read_result result = file_read_at(span->fd, out, span->len, span->position,
                                           span->fresh ? FILE_WAIT : FILE_NO_WAIT);
    /* Asked after the read, because the mark falls before the file changes. */
    if (!file_span_intact(span)) {
        error_set(err, ERR_NOT_LEADER_OR_FOLLOWER, "the log was truncated while it was being read");
        return READ_FAILED;
    }
    if (result == READ_FAILED)
        error_set_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot read a log segment");
    return result;
}

bool file_span_warm(const struct file_span *span, struct error *err)
{
    uint8_t chunk[WARM_CHUNK_BYTES];

    if (span->len == 0)
        return true;

    /* The advice queues the whole range at once, but only reading it waits for it. */
    posix_fadvise(span->fd, span->position, (off_t)span->len, POSIX_FADV_WILLNEED);
    for (size_t done = 0; done < span->len; done += sizeof chunk) {
        if (file_read_at(span->fd, chunk, MIN(sizeof chunk, span->len - done),
                         span->position + (int64_t)done, FILE_WAIT) != READ_DONE)
            return !file_span_intact(span) ||
                   fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot read a log segment");
    }
    file_confirm_warm(span->fd, span->position);
    return true;
}

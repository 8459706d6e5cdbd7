/* file_span.h - A pinned range of an open file, on its way from a log to a socket.
 *
 * Owns:   a pin that keeps the descriptor open, until file_span_release.
 * Thread: any; a span needs no lock. Zeroed, it is empty.
 */
#pragma once

#include "common/base/error.h"

struct file_span {
    int fd;
    int64_t position;
    size_t len;
    bool fresh; /* Written moments ago, so it is in the page cache without asking. */
    /* Falls when the file is truncated: bytes from there on are no longer those that were pinned.
     */
    const _Atomic int64_t *intact_bytes;
    void (*release)(void *owner);
    void *owner;
};

enum read_result {
    READ_DONE,
    READ_COLD, /* It would have waited for the disk. */
    READ_FAILED,
};

static inline bool file_span_intact(const struct file_span *span)
{
    return span->position + (int64_t)span->len <= *span->intact_bytes;
}

/* Whether it can be sent without waiting for the disk. */
bool file_span_resident(const struct file_span *span);

/* Copies all of it to `out` without waiting for the disk. Fails with ERR_NOT_LEADER_OR_FOLLOWER if
 * it was truncated away, and otherwise with ERR_KAFKA_STORAGE_ERROR. */
enum read_result file_span_copy(const struct file_span *span, uint8_t *out, struct error *err);

/* Blocks until it is in the page cache. A truncated span is no failure. */
bool file_span_warm(const struct file_span *span, struct error *err);

/* Leaves it empty. */
static inline void file_span_release(struct file_span *span)
{
    if (span->release != NULL)
        span->release(span->owner);
    *span = (struct file_span){0};
}

/* journal.h - A stream of bytes that is checksummed and written to a series of files.
 *
 * Like a broker, it syncs each full file in the background. Any failure ends the process.
 *
 * Thread: one at a time.
 */
#pragma once

#include "common/base/macros.h"

#include <sys/uio.h>

struct journal_settings {
    const char *folder;
    uint64_t segment_bytes;
    bool recycles; /* Deletes a file once it is synced, as retention would. */
};

/* How far a stream has come. A follower sends this as its acknowledgement. */
struct mark {
    uint64_t bytes;
    uint64_t crc;
};

/* Start with only `settings` set. */
struct journal {
    const struct journal_settings *settings;
    struct mark mark;
    struct segment *active;
};

void journal_append(struct journal *journal, const struct iovec *parts, size_t count);

/* Ends the process unless `fd`, which blocks, takes all of it. */
void write_all(int fd, const struct iovec *parts, size_t count);

/* removal.h - Takes rolled segments out of a log, first in memory and then on disk.
 *
 * Thread: the one that keeps flushes and truncations away from the log.
 */
#pragma once

#include "broker/log/log_state.h"
#include "broker/log/retention.h"

struct log_removal {
    const char *dir; /* The log's. */
    VEC(struct segment *) segments;
    offset_list snapshots;
    bool durable;
};

/* Under the mutex. Replaces `count` flushed segments, from number `first` on, with `heir` or, if
 * that is NULL, with nothing. */
struct log_removal *removal_begin(struct log *log, size_t first, size_t count,
                                  struct segment *heir);

/* Blocks. Renames their files, oldest first, and does not sync the directory. */
bool removal_run(struct log_removal *removal, deleted_files *deleted, struct error *err);

void removal_free(struct log_removal *removal);

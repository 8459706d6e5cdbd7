/* ballast.h - A file that only takes up room, to be given up when the disk is full.
 *
 * Freeing space takes a little: a checkpoint, a snapshot, a directory entry. The reserve usually
 * has it, but another program may have used that up, and a quota does not show in the free space at
 * all.
 *
 * Thread: any. Both block.
 */
#pragma once

#include "common/base/error.h"

enum {
    BALLAST_BYTES = 1024 * 1024
};

/* The free space at which a directory that is full takes records again. The margin keeps a disk
 * that hovers at its reserve from changing the ISRs at every look. */
static inline int64_t ballast_resume_bytes(int64_t reserved_bytes)
{
    int64_t margin_bytes = MAX(reserved_bytes / 2, 2 * (int64_t)BALLAST_BYTES);

    return reserved_bytes + MIN(margin_bytes, INT64_MAX - reserved_bytes);
}

/* Fails with ERR_DISK_FULL, and leaves nothing, unless there is room for `proof_bytes`, which are
 * at least the ballast's. Under a quota, the room that dropping it made must not pass for enough.
 */
bool ballast_take(const char *dir, int64_t proof_bytes, struct error *err);
bool ballast_drop(const char *dir, struct error *err);

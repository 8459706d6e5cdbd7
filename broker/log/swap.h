/* swap.h - A compacted segment on its way into a log, and what a crash leaves of that.
 *
 * Its files are *.cleaned until they are whole and synced, then *.swap until the segments that they
 * replace are gone. Loading discards the former and finishes the latter.
 *
 * Thread: any. Everything here blocks.
 */
#pragma once

#include "broker/log/segment.h"

#define CLEANED_SUFFIX ".cleaned"
#define SWAP_SUFFIX ".swap"

/* The segment bears its final names from the start. Its files stay pinned, so nothing opens them by
 * those names before they have them. */
struct draft {
    struct segment *segment;
    size_t pinned;
    int dir_fd; /* Opened early, so that no lack of descriptors can stop a swap midway. */
    bool committed;
};

/* Close it even if this fails. */
bool draft_open(struct draft *draft, const char *dir, int64_t base_offset, struct error *err);

/* A lack of room is ERR_DISK_FULL, since a draft whose sync has failed is thrown away. */
bool draft_sync(const struct draft *draft, struct error *err);

/* Ends the indexes, sets the modification time and syncs. */
bool draft_finish(struct draft *draft, int64_t written_at_ms, struct error *err);

/* Writes the .txnindex, if there is to be one. The directory must still be the log's. */
bool draft_add_aborts(struct draft *draft, struct error *err);

/* Renames to *.swap. From here on the log must be given the segment, or never be changed again. */
bool draft_commit(struct draft *draft, struct error *err);

/* Drops the suffix, once the old segments' files are out of the way. */
bool draft_install(struct draft *draft, struct error *err);

/* Removes the files unless they were committed. The segment is the caller's. */
void draft_close(struct draft *draft);

/* A *.log.swap that loading found. */
struct swap {
    int64_t base_offset;
    int64_t end_offset;
    bool committed;
};

/* Finds where it ends. Changes nothing on disk. */
bool swap_measure(struct swap *swap, const char *dir, struct error *err);

/* Whether it replaces the segment with this base. Any later ones that it was made from kept no
 * record, so they can stay until the next compaction. */
static inline bool swap_replaces(const struct swap *swap, int64_t base_offset)
{
    return base_offset == swap->base_offset ||
           (base_offset > swap->base_offset && base_offset < swap->end_offset);
}

/* For one that was not committed. */
bool swap_discard(const struct swap *swap, const char *dir, struct error *err);

/* Once those segments are removed. It leaves the indexes to be rebuilt. */
bool swap_finish(const struct swap *swap, const char *dir, struct error *err);

/* log_state.h - The inside of a log, for the files of this folder that share its work.
 *
 * Thread: as log.h says.
 */
#pragma once

#include "broker/log/epochs.h"
#include "broker/log/marks.h"
#include "broker/log/segment.h"
#include "broker/log/snapshot.h"
#include "broker/log/tail.h"

typedef VEC(int64_t) offset_list;

struct log {
    struct log_identity identity;
    char *path;
    struct marks *marks; /* Its directory's. */
    struct topic_config config;

    VEC(struct segment *) segments; /* Never empty. The last is the active one. */
    int64_t start_offset;
    int64_t active_since_ms; /* Wall clock of the first append to it in this run, or 0. */
    uint64_t cuts;           /* How often it has been truncated. */
    int64_t compact_at_ms;   /* Wall clock. A round is due then, however clean the log is. */
    struct tail tail;
    struct epochs epochs;
    struct producers producers;

    offset_list snapshot_offsets; /* Of those on disk, rising. */
    VEC(struct snapshot) unwritten_snapshots;
    int64_t flushed_offset;
    size_t flushed_segments; /* So many rolled segments are synced, indexes and all. */
    bool names_unsynced;     /* Files have come or gone in its directory. */
    bool creation_unsynced;  /* Its own name, and partition.metadata. */
};

static inline struct segment *log_active(const struct log *log)
{
    return log->segments.items[log->segments.count - 1];
}

static inline int64_t log_newest_snapshot(const struct log *log)
{
    size_t count = log->snapshot_offsets.count;

    return count > 0 ? log->snapshot_offsets.items[count - 1] : 0;
}

/* log.c */

/* For qsort and bsearch. */
int compare_offsets(const void *left, const void *right);

/* It has no segment yet. */
struct log *log_new(const char *path, const struct log_identity *identity,
                    const struct topic_config *config, struct marks *marks);

/* Forgets the epochs before the start, except the last record's: elections compare logs by it. */
void log_fold_epochs(struct log *log);

/* Brings the mark and the leader epochs into line with the start and the first segment. */
void log_mark_start(struct log *log);

/* The number of the last segment whose base is at most `offset`, or else 0. */
size_t log_segment_at(const struct log *log, int64_t offset);

/* The first segment with a batch that ends after `offset`, or NULL. */
struct segment *log_segment_after(const struct log *log, int64_t offset);

/* isolation.c */

/* All that began before this offset. */
abort_list log_aborts_before(const struct log *log, int64_t limit_offset);

/* truncate.c */

/* Moves an empty log's segment back to a batch within which the log starts, and writes that batch
 * for the caller to note. It waits for the disk. */
bool log_write_straddler(struct log *log, int64_t base_offset, struct slice batch,
                         struct error *err);

/* append.c */

/* Begins an empty segment at the log's end. The active one must not be empty. */
bool log_roll(struct log *log, struct error *err);

/* flush.c */

/* Blocks. */
bool log_flush(struct log *log, enum log_flush_scope scope, struct error *err);

/* A flush of what lets the log start at `offset`, where a segment does: that segment's name, and
 * the producers and epochs as of then. It need not sync any record. */
struct log_flush *log_flush_begin_start(struct log *log, int64_t offset);

/* Notes that the first `count` unwritten snapshots are now on disk. */
void log_retire_snapshots(struct log *log, size_t count);

/* close.c. Blocks. `dir_fd` is any file in the logs' directory that was open before they were. */
bool logs_close(struct log *const *logs, size_t count, int dir_fd, struct error *err);

/* replay.c. These block. */

/* Visits the batches that end after `from_offset` and no later than `to_offset`: markers whole, and
 * of the others the headers. */
bool log_replay(struct log *log, int64_t from_offset, int64_t to_offset,
                void (*visit)(void *context, const struct batch *batch), void *context,
                struct error *err);

/* Fills `out` with the producers as of `offset`, from the best snapshot on disk and the batches
 * after it. Damaged snapshots are removed on the way. */
bool log_replay_producers(struct log *log, int64_t offset, struct producers *out,
                          struct error *err);

/* Brings producers that are as of one offset up to another. */
bool log_replay_producers_from(struct log *log, int64_t from_offset, int64_t to_offset,
                               struct producers *producers, struct error *err);

/* The producers as of an offset. Zeroed, it is at the very beginning. */
struct replay_cursor {
    struct producers producers;
    int64_t offset;
};

/* Works out a segment's aborts from its batches, going on from the cursor if no snapshot is nearer.
 * The segments before it must be sound, and the cursor among them. */
bool log_replay_aborts(struct log *log, struct segment *segment, struct replay_cursor *cursor,
                       struct error *err);

/* Durably removes the snapshots after `offset`, written or not. */
bool log_drop_snapshots_after(struct log *log, int64_t offset, struct error *err);

/* Keeps only the newest snapshot and those at which a segment starts. */
bool log_prune_snapshots(struct log *log, struct error *err);

/* The same, but it does not block: the caller removes the files of those that it gives. */
offset_list log_take_stale_snapshots(struct log *log);

/* Likewise, those at or before `offset`. */
offset_list log_take_snapshots_until(struct log *log, int64_t offset);

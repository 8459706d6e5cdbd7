/* segment.h - One file of record batches, with its indexes.
 *
 * Owns:   its three files, and a .txnindex if it needs one. The log owns the segment; a span may
 * pin a file. Thread: its log's.
 */
#pragma once

#include "broker/log/aborts.h"
#include "broker/log/index.h"
#include "broker/log/scan.h"

#define SEGMENT_LOG_SUFFIX ".log"
#define SEGMENT_INDEX_SUFFIX ".index"
#define SEGMENT_TIME_INDEX_SUFFIX ".timeindex"
#define DELETED_SUFFIX ".deleted"

enum {
    NO_TIMESTAMP = -1,
    SEGMENT_FILES = 3,
};

/* Between two batches. */
struct segment_place {
    int64_t position;
    int64_t offset; /* Where the one before ends. */
};

struct segment {
    int64_t base_offset;
    int64_t end_offset; /* The base, while it is empty. */
    int64_t size;
    struct cached_file *file;
    struct index offsets;
    struct index times;
    struct aborts aborts;

    int64_t first_timestamp; /* The first batch's greatest. */
    int64_t max_timestamp;
    int64_t max_timestamp_offset; /* The last offset of the first batch that has it. */
    int64_t indexed_position;     /* In the last entry of `offsets`, or 0. */
    int64_t indexed_timestamp;    /* In the last entry of `times`. */
    int64_t written_at_ms;        /* Wall clock of the last append, or the file's time. */
    int32_t last_epoch;           /* Of the last batch. */
    bool modified;                /* One of its files may be unsynced. */
    bool has_markers;             /* Among the batches that were noted in this run. */
    bool index_damaged;           /* A look-up met an entry that the log does not bear out. */
    bool unindexed;               /* Or it has none. Kafka indexes a whole fetch at most once. */
    bool damaged;                 /* A scrub found a bad batch, at the place below. */
    struct segment_place damage;
};

/* A record is as old as its timestamp says, but no younger than its arrival. */
static inline int64_t segment_time_ms(const struct segment *segment, int64_t timestamp)
{
    return timestamp >= 0 ? MIN(timestamp, segment->written_at_ms) : segment->written_at_ms;
}

static inline int64_t segment_oldest_at_ms(const struct segment *segment)
{
    return segment_time_ms(segment, segment->first_timestamp);
}

static inline int64_t segment_newest_at_ms(const struct segment *segment)
{
    return segment_time_ms(segment, segment->max_timestamp);
}

/* An empty segment, in memory only. */
struct segment *segment_new(const char *dir, int64_t base_offset);

/* An empty segment and its files, none of them synced or left open. */
struct segment *segment_create(const char *dir, int64_t base_offset, struct error *err);

void segment_free(struct segment *segment);

struct path segment_aborts_path(const struct segment *segment);

/* Removes the files, revoking their spans, and frees the segment even if that fails. */
bool segment_delete(struct segment *segment, struct error *err);

/* Writes batches after the last one, leaving nothing behind if it fails. They become part of the
 * segment as each is then noted. */
bool segment_write(struct segment *segment, struct slice batches, struct error *err);
void segment_note(struct segment *segment, const struct batch *batch, int32_t index_interval_bytes);

/* Whether a batch's offsets can be written relative to the base. */
static inline bool segment_can_index(const struct segment *segment, const struct batch *batch)
{
    return batch_end_offset(batch) - 1 - segment->base_offset <= INT32_MAX;
}

/* Whether the batch that an entry of the offset index points at starts after the entry's offset.
 * Early Kafkas indexed a wrapper by its first offset, which its header does not tell. */
static inline bool segment_belies_entry(const struct segment *segment, const struct batch *batch,
                                        struct index_entry entry)
{
    return batch->base_offset - segment->base_offset > entry.key && !batch_is_wrapper(batch);
}

bool segment_write_indexes(struct segment *segment, struct error *err);

/* Ends the time index with the greatest timestamp, as a roll and a close must, and writes both. */
bool segment_seal(struct segment *segment, struct error *err);

/* Blocks. Brings the .txnindex up to date, and does not sync the directory. */
bool segment_write_aborts(struct segment *segment, struct error *err);

/* Blocks. Syncs all three files. */
bool segment_sync(struct segment *segment, struct error *err);

/* Leaves `scan` on the first batch that ends after `offset`, which must be below the end. */
enum read_result segment_seek(struct segment *segment, int64_t offset, struct reading *reading,
                              struct scan *scan);

/* What a scan that expected a batch came to, with damage as a storage error. */
enum read_result segment_scan_result(const struct scan *scan, enum scan_step step);

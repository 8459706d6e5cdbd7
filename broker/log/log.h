/* log.h - One partition's records on disk.
 *
 * Owns:   its segments, leader epochs, producer state and aborted transactions.
 * Thread: it has no lock; the caller holds the partition's mutex. Workers call it, so nothing here
 *         waits for an fsync or a cold read unless it is marked "Blocks".
 *
 * An I/O error is ERR_KAFKA_STORAGE_ERROR. Running out of descriptors is ERR_REPLICA_NOT_AVAILABLE,
 * and out of room ERR_DISK_FULL: those leave the log whole, and the call may be made again.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/disk_errors.h"
#include "common/base/file_span.h"
#include "common/base/uuid.h"
#include "common/config/config.h"
#include "common/record/marker.h"

struct log;

struct log_identity {
    const char *topic;
    int32_t partition;
    struct uuid topic_id; /* Zero if the directory has no partition.metadata. */
};

const struct log_identity *log_identity(const struct log *log);

/* Copies the settings. */
void log_configure(struct log *log, const struct topic_config *config);

int64_t log_start_offset(const struct log *log);
int64_t log_end_offset(const struct log *log);

/* Hides the records below `offset`, which must be committed, if the log starts earlier. That
 * survives a restart after log_dir_write_marks; retention removes the files. */
void log_raise_start(struct log *log, int64_t offset);

/* Of its batches, hidden ones included. */
int64_t log_size_bytes(const struct log *log);

/* The recovery point: everything below it survives a power cut. */
int64_t log_flushed_offset(const struct log *log);

/* What to checkpoint for that. It stays within a segment whose .txnindex is out of date, since
 * Kafka rebuilds only those from there on. */
int64_t log_recovery_point(const struct log *log);

/* Leader epochs ------------------------------------------------------------------------------- */

struct epoch_end {
    int32_t epoch;
    int64_t end_offset;
};

/* Notes that this broker leads from the log's end on. */
void log_begin_epoch(struct log *log, int32_t epoch);

/* The greatest known epoch up to `epoch` and where it ends, as OffsetForLeaderEpoch answers. Both
 * are -1 if that is undefined. */
struct epoch_end log_epoch_end(const struct log *log, int32_t epoch);

/* The epoch that holds `offset`, or that would hold it at the log's end; -1 if none is known. Pass
 * the end offset minus one for the epoch of the last batch. */
int32_t log_epoch_at(const struct log *log, int64_t offset);

/* Appending ----------------------------------------------------------------------------------- */

struct log_appended {
    int64_t base_offset;
    int64_t end_offset;
    bool duplicate;             /* Nothing was written, and the offsets are the original's. */
    int64_t original_timestamp; /* A duplicate's max timestamp then, or -1 if it is forgotten. */
};

bool log_knows_producer(const struct log *log, int64_t producer_id);

/* Checks a validated batch's producer sequence, stamps it in place at `data`, and writes it. */
bool log_append_as_leader(struct log *log, uint8_t *data, const struct batch *batch, int32_t epoch,
                          int64_t wall_ms, struct log_appended *out, struct error *err);

/* The same for a batch that this broker made, which has no sequence: a marker, or what a
 * coordinator writes in a producer's transaction. */
bool log_append_unsequenced(struct log *log, uint8_t *data, const struct batch *batch,
                            int32_t epoch, int64_t wall_ms, struct log_appended *out,
                            struct error *err);

/* Stores a leader's batches, which passed batches_verify, as they are. Fails with
 * ERR_OFFSET_OUT_OF_RANGE, storing nothing, if offsets or epochs would go backwards. If they span a
 * roll, any other failure may leave the first of them stored; the end offset tells. */
bool log_append_as_follower(struct log *log, struct slice batches, int64_t wall_ms,
                            struct error *err);

/* Reading ------------------------------------------------------------------------------------- */

struct log_range {
    int64_t offset;       /* From the log's start to its end. */
    int64_t limit_offset; /* No batch that reaches past this is included. */
    size_t max_bytes;     /* The span may then end within a batch, as Kafka's may. */
    bool at_least_one;    /* Give the whole first batch, even if it is over max_bytes. */
};

/* Finds the bytes from the batch that holds `offset`, or else from the next, within one segment.
 * `more` tells whether anything below the limit was left out. With READ_COLD, `out` is instead what
 * to warm before asking again. Either way the caller releases it. */
enum read_result log_read(struct log *log, struct log_range range, struct file_span *out,
                          bool *more, struct error *err);

/* A search by time takes three steps, so that the mutex is not held while it waits for the disk. */
struct log_search;

struct log_match {
    int64_t offset; /* -1 if there is no such record. */
    int64_t timestamp;
    int32_t leader_epoch;
};

enum {
    LOG_SEARCH_MAX_TIMESTAMP = -3
};

/* For the first record whose timestamp is at least this, or is the greatest. */
struct log_search *log_search_begin(struct log *log, int64_t timestamp, struct error *err);

/* Blocks; needs no mutex, and the log may be gone. Frees the search. */
bool log_search_run(struct log_search *search, struct log_match *out, struct error *err);

/* Transactions -------------------------------------------------------------------------------- */

struct abort {
    int64_t producer_id;
    int64_t first_offset;
    int64_t marker_offset;
    int64_t stable_offset; /* No transaction that ends later began before this. */
};

typedef VEC(struct abort) abort_list;

struct open_transaction {
    int64_t producer_id;
    int64_t first_offset;
    int64_t opened_at_ms; /* Wall clock. After a restart it may be later than the truth. */
};

/* For producers.h's questions. */
const struct producers *log_producers(const struct log *log);

/* The last stable offset: below it, every transaction has ended with a committed marker. */
int64_t log_stable_offset(const struct log *log, int64_t high_watermark);

/* Lets it forget the transactions whose markers lie below the high watermark. */
void log_note_committed(struct log *log, int64_t high_watermark);

/* NULL if none is open. */
const struct open_transaction *log_oldest_transaction(const struct log *log);

/* Adds the aborts that a reader of these offsets must know. Where they would be too many for one
 * response it covers a shorter range, which is never empty. Returns where the range ends. */
int64_t log_list_aborts(const struct log *log, int64_t offset, int64_t limit_offset,
                        abort_list *out);

/* Flushing ------------------------------------------------------------------------------------ */

/* Also in three steps. Appends and reads go on meanwhile; another flush, a truncation or closing
 * must not. A flush writes the leader epochs and producer snapshots that it relies on. */
struct log_flush;

enum log_flush_scope {
    LOG_FLUSH_ROLLED, /* All but the active segment. */
    LOG_FLUSH_ALL,
};

/* Whether a segment has been rolled and not yet flushed. */
bool log_has_unflushed_segments(const struct log *log);

/* Whether leader-epoch-checkpoint is out of date. A flush of either scope writes it. */
bool log_has_unwritten_epochs(const struct log *log);

struct log_flush *log_flush_begin(struct log *log, enum log_flush_scope scope);

/* Blocks; needs no mutex. */
bool log_flush_run(struct log_flush *flush, struct error *err);

/* Advances the recovery point if the run succeeded, and frees the flush. */
void log_flush_end(struct log *log, struct log_flush *flush);

/* Cutting ------------------------------------------------------------------------------------- */

/* These block, so instead of holding the mutex the caller keeps everyone else out of the log. Spans
 * and searches that are already out stay safe. The cut is durable when they return. */

/* Drops the batch that holds `offset` and all after it. Below the log's start, it leaves an empty
 * log that starts at `offset`. If it cannot read what it must before it cuts, that is
 * ERR_CORRUPT_MESSAGE, and the log is as it was. */
bool log_truncate(struct log *log, int64_t offset, struct error *err);

/* Drops everything, leaving an empty log that starts at `offset`. */
bool log_restart_at(struct log *log, int64_t offset, struct error *err);

/* Blocks. Flushes, writes the producer snapshot, and frees the log even if that fails. */
bool log_close(struct log *log, struct error *err);

/* Frees the log without touching its files, as after a disk has failed. */
void log_abandon(struct log *log);

/* partition.h - A partition that this broker stores, as requests see it.
 *
 * Owns:   its log and its state machine, behind one mutex.
 * Thread: any. Nothing here waits for a disk unless it says so.
 */
#pragma once

#include "broker/log/log.h"
#include "broker/replica/marker_guard.h"
#include "common/base/buffer.h"
#include "common/net/loop.h"
#include "common/protocol/messages.h"

struct culprits;
struct log_dir;
struct partition;

void partition_retain(struct partition *partition);
void partition_release(struct partition *partition); /* Takes NULL. */

/* Where work on this partition may wait for the disk. */
struct loop *partition_disk(const struct partition *partition);

/* A one-shot wait on a partition. Embed it, zeroed but for the first two members; the task then
 * runs on that loop when the wait is over. The waiter holds a reference to the partition. */
struct watch {
    struct task task;
    struct loop *loop;

    enum error_code result; /* Of a wait for an offset. */
    int64_t offset;
    struct watch **list; /* NULL unless it is waiting. */
    struct watch *prev, *next;
};

/* On the watch's loop. Afterwards its task will not run. Returns whether it was still waiting. */
bool partition_unwatch(struct partition *partition, struct watch *watch);

/* Producing ----------------------------------------------------------------------------------- */

enum {
    ACKS_ALL = -1
};

/* Taken before a producer's coordinator is asked whether a transaction includes the partition. With
 * a yes, it admits the transaction's first batch, unless a marker has come meanwhile. Zeroed, it
 * admits nothing. */
struct txn_guard {
    int64_t tenure;
    int64_t end_offset;
    int32_t coordinator_epoch; /* A yes from an earlier one is a deposed coordinator's. */
};

struct append {
    uint8_t *data; /* One batch, which is stamped in place. */
    size_t len;
    int16_t acks;
    bool follows_refusal; /* It may then be neither its producer's first, nor blamed for a gap. */
    bool allow_zstd;
    bool allow_legacy; /* The data may instead be messages of format 0 or 1. */
    /* Unless 0, a coordinator made the batch, which has no sequence, and the append fails if this
     * spell of leadership is over. */
    int64_t tenure;
    struct txn_guard verified;
    struct culprits *culprits; /* As in struct batch_rules. */
};

struct appended {
    int64_t base_offset;
    int64_t log_start_offset;
    int64_t append_time_ms; /* -1 unless the topic has LogAppendTime. */
    bool waiting;           /* The watch will tell whether it may be acknowledged. */
    /* Set, with ERR_INVALID_TXN_STATE, if the batch needs verifying or needs it again. */
    struct txn_guard unverified;
};

bool partition_append(struct partition *partition, const struct append *append, struct watch *watch,
                      struct appended *out, struct error *err);

/* Transactions -------------------------------------------------------------------------------- */

/* The guard to verify under. Its tenure is 0 if there is no call to: the transaction is open here,
 * or an append would fail anyway. */
struct txn_guard partition_guard(struct partition *partition, int64_t producer_id, int16_t epoch);

/* As an append with acks=all. Those of __consumer_offsets must go through their group shard. */
bool partition_append_marker(struct partition *partition, const struct marker *marker,
                             const struct marker_stamp *stamp, int64_t tenure, struct watch *watch,
                             bool *waiting, struct error *err);

enum error_code partition_describe_producers(struct partition *partition, struct arena *arena,
                                             struct described_producer_list *out);

/* Fetching ------------------------------------------------------------------------------------ */

enum {
    ISOLATION_READ_COMMITTED = 1 /* As Fetch and ListOffsets say it. */
};

struct reader {
    int32_t replica_id; /* A follower's, or a REPLICA_ID_ constant. */
    int64_t broker_epoch;
};

struct read_query {
    int32_t leader_epoch;
    int32_t last_fetched_epoch;
    int64_t offset;
    size_t max_bytes;
    bool at_least_one;
    bool always_watch;        /* Otherwise the watch is set only if there is nothing to read. */
    int64_t log_start_offset; /* A follower's own. */
    bool refuses_zstd;
    bool downconverts;      /* The reader needs format 0 or 1, which a topic may forbid. */
    bool committed_only;    /* For a consumer: read_committed. */
    size_t throttled_bytes; /* A further limit, if this reader is throttled; with 0 it gets none. */
};

struct read_answer {
    enum error_code error;
    int64_t high_watermark;
    int64_t stable_offset;
    int64_t log_start_offset;
    abort_list aborts;          /* With `committed_only`, those in the span. The caller frees it. */
    struct epoch_end diverging; /* An end offset of -1 unless the reader must truncate. */
    struct file_span span;      /* The caller releases it. */
    bool cold;                  /* The span is what to warm before asking again, not records. */
    bool more;                  /* Something that this reader may see was left out. */
    bool quiet;                 /* The same query gets the same answer until the watch fires. */
    bool throttled; /* There were records for this reader, and `throttled_bytes` applied. */
};

struct read_answer partition_read(struct partition *partition, const struct reader *reader,
                                  const struct read_query *query, struct watch *watch);

/* Offsets ------------------------------------------------------------------------------------- */

struct offset_query {
    int32_t replica_id;
    int32_t leader_epoch;
    int64_t timestamp; /* Or a TIMESTAMP_ constant. */
    bool committed_only;
};

/* Whether partition_find_offset blocks, and so belongs on partition_disk. */
bool offset_query_blocks(const struct offset_query *query);

enum error_code partition_find_offset(struct partition *partition, const struct offset_query *query,
                                      struct log_match *out);

enum error_code partition_epoch_end(struct partition *partition, int32_t leader_epoch,
                                    int32_t wanted_epoch, struct epoch_end *out);

/* Deleting records ---------------------------------------------------------------------------- */

enum {
    TRIM_TO_HIGH_WATERMARK = -1
};

/* Makes the log start no earlier than `*offset`, which it replaces if that is the constant. */
enum error_code partition_trim(struct partition *partition, int64_t *offset);

/* Blocks until that survives a restart. */
enum error_code partition_save_trim(struct partition *partition);

/* The earliest start among the replicas that are alive. If that is below `wanted_offset`, it sets
 * the watch for a change. */
enum error_code partition_low_watermark(struct partition *partition, int64_t wanted_offset,
                                        struct watch *watch, int64_t *out);

struct partition_size {
    struct slice topic; /* The partition's. */
    int32_t index;
    const struct log_dir *dir;
    int64_t bytes;
};

/* Blocks. False if the log has been removed. */
bool partition_measure(struct partition *partition, struct partition_size *out);

/* Internal topics ----------------------------------------------------------------------------- */

/* Names this broker's unbroken spell as leader, across leader epochs; 0 if it does not lead. */
int64_t partition_tenure(struct partition *partition);

/* The same, with the leader epoch of that very moment. */
int64_t partition_tenure_and_epoch(struct partition *partition, int32_t *leader_epoch);

/* Sets the watch, and its offset, for the log's present end to be committed within this tenure,
 * or for the ISR to be too small for that. Returns the log's start. */
int64_t partition_await_committed(struct partition *partition, int64_t tenure, struct watch *watch);

/* Blocks. Appends a leader's batches from `offset` on to `out`: at least one, if there is one. */
bool partition_copy(struct partition *partition, int64_t offset, size_t max_bytes,
                    struct buffer *out, struct error *err);

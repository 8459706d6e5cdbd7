/* partition_private.h - The inside of a partition, and what only this layer may do with one.
 *
 * Locks are taken in this order: a partition's disk_mutex, the store's, the partition's mutex.
 */
#pragma once

#include "broker/log/scrub.h"
#include "broker/replica/partition.h"
#include "broker/replica/replica.h"
#include "broker/replica/store.h"
#include "common/base/containers.h"

#define PARTITION_FORMAT "%.*s-%d"
#define PARTITION_ARGS(partition) SLICE_ARGS((partition)->topic), (partition)->index

/* A hash key: it has no padding. */
struct partition_id {
    struct uuid topic_id;
    int32_t index;
};

struct flusher {
    struct task task;
    struct partition *partition;
    bool queued; /* It then holds a reference. */
};

struct partition {
    _Atomic size_t references;
    struct store *store;
    struct proposer *proposer;
    struct slice topic;
    int32_t index;
    _Atomic bool throttled_as_leader, throttled_as_follower;

    pthread_mutex_t disk_mutex;   /* Held throughout a flush, a cut or the log's removal. */
    pthread_mutex_t mutex;        /* Guards the members from here to the next comment. */
    int64_t bytes_in, records_in; /* Since the last report, as is the next, */
    _Atomic int64_t bytes_out;    /* which a fetch adds to just after it has held the mutex. */
    struct log *log;              /* NULL once it is removed. */
    struct replica replica;
    struct partition_id id;
    int64_t tenure; /* How many times it has begun to lead. */
    int64_t flushed_offset;
    struct topic_config config;
    int64_t flush_at_ms;
    int64_t wake_at_ms;
    bool cutting; /* A disk thread is changing the log without the mutex. Never on a leader. */
    pthread_cond_t cut_done;
    bool compacting;       /* Retention keeps away meanwhile. */
    bool flush_starved;    /* A flush found no room, so those that can wait do. */
    bool damaged;          /* The log knows where. */
    bool uncleanable;      /* A round of compaction failed, and no mend has come since. */
    bool scrub_owed;       /* The scrubber has yet to hear of that. */
    bool mending;          /* Damaged, and free to cut once the leader's copy has proved sound */
    int64_t mend_offset;   /* from here on, */
    int64_t proven_offset; /* which it has up to here. */
    bool doubting;         /* The last fetch began with a gap, and is being made again. */
    int64_t stuck_offset;  /* Where the transaction that has an alert begins, or -1. */
    uint64_t failed_reads;
    struct marker_guard marker_guard;
    struct flusher prompt_flush;
    struct flusher background_flush;
    struct watch *until_appended;  /* Followers' fetches. */
    struct watch *until_readable;  /* Consumers' fetches. */
    struct watch *until_committed; /* acks=all, in the order of their offsets. */
    struct watch *until_decided;   /* For a commit, or for the ISR to be too small for one. */
    struct watch *until_settled;   /* Those who wait for flush.messages, likewise. */
    struct watch *until_trimmed;   /* DeleteRecords, for a follower's start to rise. */

    /* The home loop's. */
    struct task set_alarm;
    struct timer alarm;

    /* The orders thread's. */
    _Atomic bool configured; /* Set after partition_configure. Until then nothing is deleted. */
    bool condemned;          /* The controller has announced the deletion of this very topic id. */
    bool doomed;             /* The order in hand erases it. */
    struct fetcher *fetcher;

    /* The store's and the table's. */
    struct partition *store_prev, *store_next;
    UT_hash_handle by_name, by_id;
    size_t name_key_len;
    uint8_t name_key[];
};

static inline void partition_lock(struct partition *partition)
{
    pthread_mutex_lock(&partition->mutex);
}

static inline void partition_unlock(struct partition *partition)
{
    pthread_mutex_unlock(&partition->mutex);
}

/* Whether its disk has room for its records. The groups' logs may use up the reserve, since without
 * them no group could go on reading. */
bool partition_check_room(const struct partition *partition, struct error *err);

/* Blocks. Takes the mutex once no cut is under way. */
void partition_lock_whole(struct partition *partition);

/* Holding the mutex --------------------------------------------------------------------------- */

void partition_act(struct partition *partition, struct replica_effects effects);

/* After anything that appended to the log or flushed it. */
void partition_note_stored(struct partition *partition);

/* Adds the watch, unless it is waiting already. */
void partition_watch(struct watch **list, struct watch *watch, int64_t offset);

/* Ends the waits for offsets up to this one. */
void partition_wake(struct watch **list, int64_t offset, enum error_code result);

void partition_flush_soon(struct flusher *flusher);

/* Whether retention and compaction may work on it: it is in use, under its topic's own settings. */
bool partition_may_shrink(const struct partition *partition);

/* After the log's start has risen. */
void partition_note_trimmed(struct partition *partition);

/* After the log has lost segments or its end, with which the damage may have gone. */
void partition_review_damage(struct partition *partition);

/* Either may raise a suspicion of damage at the query's offset. */
void partition_note_sent(struct partition *partition, int32_t follower,
                         const struct read_query *query);
void partition_note_unreadable(struct partition *partition, const struct read_query *query);

/* For metrics and alerts. The last is for after a change to `damaged`. */
void partition_count_appended(struct partition *partition, size_t bytes, int32_t records);
void partition_count_isr_change(const struct partition *partition, replica_set before);
void partition_show_damage(const struct partition *partition);

/* Raises or clears the alert for a stuck transaction. Returns when to call it again. */
int64_t partition_review_transactions(struct partition *partition, int64_t now_ms);

/* With an order that brings a new leader epoch. */
void partition_consider_mending(struct partition *partition,
                                const struct leader_and_isr_partition *order);

/* A disk thread ------------------------------------------------------------------------------- */

/* Takes the disk_mutex. If the prompt thread would have to wait for it, behind what may be a long
 * flush, it gives false instead, having moved `job` to the background thread. */
bool partition_claim_disk(struct partition *partition, struct task *job);

/* Runs and ends the flush. Called with both mutexes, and lets go of the partition's meanwhile. */
bool partition_flush(struct partition *partition, struct log_flush *plan, struct error *err);

/* These take the mutex themselves. The last gives -1 if no damage is known. */
void partition_resume_flushing(struct partition *partition);
struct log_scrub *partition_scrub_begin(struct partition *partition, int64_t offset);
enum scrub_verdict partition_scrub_judge(struct partition *partition,
                                         const struct log_scrub *scrub);
int64_t partition_damage_offset(struct partition *partition);

/* The orders thread, or start-up and shutdown ------------------------------------------------- */

/* Takes over the log. */
struct partition *partition_new(struct store *store, struct proposer *proposer, struct log *log,
                                int64_t high_watermark);
size_t partition_name_key(struct slice topic, int32_t index, uint8_t *key);

void partition_configure(struct partition *partition, const struct topic_config *config);

/* These wait for a cut that is under way. */
enum error_code partition_obey(struct partition *partition,
                               const struct leader_and_isr_partition *order);
bool partition_adopt_topic_id(struct partition *partition, struct uuid topic_id, struct error *err);
void partition_step_down(struct partition *partition);

/* What the controller is to know: ERR_KAFKA_STORAGE_ERROR, one of disk_errors.h, or ERR_NONE. */
enum error_code partition_condition(struct partition *partition);

/* False, and nothing happens, if the partition has moved on from `leader_epoch`, unless that is
 * negative. */
bool partition_stop(struct partition *partition, int32_t leader_epoch);

/* On the home loop, once it is stopped. */
void partition_silence(struct partition *partition);

/* Blocks. Takes the log away from a stopped partition. */
struct log *partition_take_log(struct partition *partition);

/* The home loop ------------------------------------------------------------------------------- */

/* Fills `out`, allocating from `arena`. False if no proposal is pending. */
bool partition_proposal(struct partition *partition, struct arena *arena, struct uuid *topic_id,
                        struct alter_partition_partition *out);
void partition_answered(struct partition *partition, const struct alter_partition_partition *asked,
                        const struct alter_partition_partition_result *answer);

/* A follower's fetcher ------------------------------------------------------------------------ */

/* Fills in whom it follows, and under which epoch. False if it follows nobody. */
bool partition_following(struct partition *partition, int32_t *leader, int32_t *leader_epoch,
                         struct partition_id *id);

/* These do nothing but say so once the partition has moved on from `leader_epoch`. */
enum follow_result {
    FOLLOW_DONE,
    FOLLOW_STALE,
    FOLLOW_WAIT, /* Not yet: the watch is set. */
    FOLLOW_MEND, /* It is time for CUT_DAMAGED. */
    FOLLOW_FAILED,
};

/* Where to fetch from. A fetch vouches for all below it, so it waits for flush.messages. */
enum follow_result partition_fetch_position(struct partition *partition, int32_t leader_epoch,
                                            struct watch *watch, struct fetch_partition *out);

/* Stores what a fetch from `offset` brought. */
enum follow_result partition_replicate(struct partition *partition, int32_t leader_epoch,
                                       int64_t offset, struct slice batches, int64_t high_watermark,
                                       int64_t start_offset, struct error *err);

/* Holding the mutex. What it does with verified batches instead, while it is mending. */
enum follow_result partition_prove(struct partition *partition, struct slice batches,
                                   int64_t high_watermark, struct error *err);

struct cut {
    enum {
        CUT_DIVERGED, /* The leader's log ends `epoch` at `offset`. */
        CUT_AHEAD,    /* It ends at `offset`. */
        CUT_BEHIND,   /* It starts at `offset`, past the end of ours. */
        CUT_DAMAGED,  /* It has sound copies of what follows our damage. */
    } kind;
    int32_t epoch;
    int64_t offset;
};

/* Blocks. Call it after partition_claim_disk, whose claim it gives up. */
enum follow_result partition_cut(struct partition *partition, int32_t leader_epoch, struct cut cut,
                                 struct error *err);

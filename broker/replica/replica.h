/* replica.h - What one replica decides: its role, the ISR that it asks for, the high watermark.
 *
 * A pure state machine: it is told what happened and when, and returns what must be done.
 *
 * Owns:   its list of members.
 * Thread: any, holding the partition's mutex.
 */
#pragma once

#include "broker/log/log.h"
#include "common/base/clock.h"
#include "common/base/replica_set.h"
#include "common/protocol/messages.h"

enum role {
    ROLE_NONE,
    ROLE_FOLLOWER,
    ROLE_LEADER,
};

/* What the leader knows of an assigned replica. Times are monotonic. */
struct member {
    int32_t id;
    int64_t broker_epoch; /* As of its last fetch. */
    int64_t end_offset;   /* -1 until it has fetched in this leader epoch. */
    int64_t start_offset; /* Of its log; 0 until then. */
    int64_t caught_up_at_ms;
    int64_t fetched_at_ms;
    int64_t leader_end_at_fetch;
    int64_t joining_until_ms; /* Outside the ISR, yet the high watermark waits for it; or 0. */
    int64_t sent_offset;      /* Where the last records that it was sent began, or -1; */
    int64_t sent_at_ms;       /* when it was first sent those; */
    uint64_t repeats;         /* and how often since. */
};

struct replica {
    int32_t self;
    int32_t min_insync_replicas;
    int64_t lag_max_ms;

    enum role role;
    int32_t leader;
    int32_t leader_epoch;
    int32_t partition_epoch;

    int64_t end_offset;
    int64_t settled_offset; /* What counts as stored here. flush.messages can hold it back. */
    int64_t high_watermark;

    /* A leader's. */
    SCHEMA_LIST(member, struct member) members;
    int32_t ordered_min_isr; /* The controller elects by it, so ours may be higher but not lower. */
    int32_t settled_count;   /* Of the members, those that a reassignment is not still adding. */
    replica_set isr;
    replica_set proposed; /* 0 unless the controller has yet to answer. */
    int64_t propose_after_ms;
    int64_t epoch_start_offset; /* An earlier leader's high watermark may have been this high. */
};

struct replica_effects {
    bool committed;     /* The high watermark rose. */
    bool propose;       /* Ask the controller for `proposed`. */
    int64_t wake_at_ms; /* Call replica_tick by then. */
};

struct replica replica_new(int32_t self, int64_t end_offset, int64_t high_watermark);
void replica_free(struct replica *replica);

/* Whether an order from the controller is well formed, names this broker and is news. */
enum error_code replica_check_order(const struct replica *replica,
                                    const struct leader_and_isr_partition *order);

/* Takes an order that passed that check. */
struct replica_effects replica_obey(struct replica *replica,
                                    const struct leader_and_isr_partition *order, int64_t now_ms);

/* Whether an order that is no news tells a leader that stepped down to go on in the same epoch.
 * Kafka's controller may send one, since its brokers do not step down on losing their session. */
bool replica_is_reinstated(const struct replica *replica,
                           const struct leader_and_isr_partition *order);

/* Takes an order that is no news. It may yet come from another kind of controller than the last:
 * Kafka's names no minimum, and sends no order when min.insync.replicas is lowered. */
struct replica_effects replica_reminded(struct replica *replica,
                                        const struct leader_and_isr_partition *order);

/* Whether an order to stop is not out of date. NO_EPOCH and LEADER_DURING_DELETE never are. */
bool replica_may_stop(const struct replica *replica, int32_t leader_epoch);
void replica_stop(struct replica *replica);

/* Whether a request made under `leader_epoch`, or NO_EPOCH, has come to the right place. */
enum error_code replica_check_leader(const struct replica *replica, int32_t leader_epoch);
int32_t replica_min_isr(const struct replica *replica);
bool replica_has_enough_insync(const struct replica *replica);

/* Whether a write that ends at `end_offset` may be acknowledged with acks=all. */
bool replica_has_committed(const struct replica *replica, int64_t end_offset);

/* The log grew, or more of it has settled. */
struct replica_effects replica_stored(struct replica *replica, int64_t end_offset,
                                      int64_t settled_offset, int64_t now_ms);

struct replica_effects replica_tick(struct replica *replica, int64_t now_ms);

/* The leader's side --------------------------------------------------------------------------- */

/* Whether this incarnation of this broker may fetch as a follower. */
enum error_code replica_check_follower(const struct replica *replica, int32_t id,
                                       int64_t broker_epoch);

/* A follower that passed that check, and has not diverged, holds everything below `offset`. */
struct replica_effects replica_fetched(struct replica *replica, int32_t id, int64_t broker_epoch,
                                       int64_t offset, int64_t now_ms);

/* Such a follower's log starts at `offset`. Returns whether that is later than was known. */
bool replica_learn_start(struct replica *replica, int32_t id, int64_t offset);

/* Such a follower is sent records from `offset`. Returns how often in a row that has happened
 * again, not counting the first `grace_ms`. */
uint64_t replica_note_sent(struct replica *replica, int32_t id, int64_t offset, int64_t grace_ms,
                           int64_t now_ms);
bool replica_was_sent(const struct replica *replica, int32_t id, int64_t offset);

bool replica_in_isr(const struct replica *replica, int32_t id);

/* Fills `out` with the pending proposal and `members` with its ISR. False if there is none. */
bool replica_proposal(const struct replica *replica, struct alter_partition_partition *out,
                      struct alter_partition_member members[REPLICAS_MAX]);

/* The controller's answer to `asked`. An answer that settles nothing leads to asking again. */
struct replica_effects replica_answered(struct replica *replica,
                                        const struct alter_partition_partition *asked,
                                        const struct alter_partition_partition_result *answer,
                                        int64_t now_ms);

/* Whether a log that ends at `offset` with a batch of `last_epoch` holds records that the leader's
 * does not. `leaders` is where that epoch ends on the leader. */
bool replica_diverges(struct epoch_end leaders, int32_t last_epoch, int64_t offset);

/* Judges where a fetch begins. `last_epoch` is that of the fetcher's last batch, or negative, and
 * `leaders` is where it ends here. Sets `diverging` if the fetcher must first cut its log. */
enum error_code replica_check_position(const struct replica *replica, int64_t offset,
                                       int32_t last_epoch, struct epoch_end leaders,
                                       struct epoch_end *diverging);

/* The follower's side ------------------------------------------------------------------------- */

bool replica_follows(const struct replica *replica, int32_t leader_epoch);

/* Returns whether the high watermark rose. */
bool replica_learn_high_watermark(struct replica *replica, int64_t leaders);

/* Where to cut, given where the leader's diverging epoch ends there and here. */
int64_t replica_cut_offset(const struct replica *replica, struct epoch_end leaders,
                           struct epoch_end ours);

/* The log was cut, or begun again, and now spans these offsets. */
void replica_was_cut(struct replica *replica, int64_t start_offset, int64_t end_offset);

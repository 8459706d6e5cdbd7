/* state.h - The coordinator's groups, and what its parts ask of each other. Private.
 *
 * Membership changes in memory first, and is stored once a generation has its assignment. Offsets
 * change only when their record has been committed, so what is served is what a successor loads.
 */
#pragma once

#include "broker/group/coordinator.h"
#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/protocol/versioned.h"

#define SAY_INFO(coordinator, ...) (coordinator)->spec.log("INFO", __VA_ARGS__)

/* For "%.*s": enough of a name that a client chose to know it by. */
#define NAME_ARGS(name) SLICE_ARGS(((struct slice){(name).data, MIN((name).len, 200)}))

enum group_state {
    STATE_EMPTY,
    STATE_PREPARING,  /* Waiting for the members to rejoin, and for the controller's trigger. */
    STATE_COMPLETING, /* Waiting for the leader's assignment to be committed. */
    STATE_STABLE,
    STATE_DEAD, /* Its tombstone is being written. */
};

/* Slices that are set with slice_replace are owned. */
struct member {
    struct slice id;
    struct slice instance_id; /* Null unless it is static. */
    struct slice client_id;
    struct slice client_host;
    int32_t session_timeout_ms;
    int32_t rebalance_timeout_ms;
    struct join_group_protocol_list protocols; /* In the arena. */
    struct slice assignment;

    int64_t expires_at_ms; /* Of no account while one of its calls waits. */
    struct group_call *joining;
    struct group_call *syncing;
    bool synced; /* It has asked for this generation's assignment. */
    bool stale_metadata;

    struct arena arena;
    UT_hash_handle hh, by_instance;
};

struct offset {
    struct slice topic; /* Points into the key. */
    int32_t partition;
    struct offset_record value; /* Its metadata is owned. */
    uint64_t serial;            /* Rises with its record's place in the log. */
    uint64_t erased_by; /* The last OffsetDelete that named it, which may do so many times. */
    UT_hash_handle hh;
    uint8_t key[];
};

/* What one transaction has committed for one group, and which counts only if it commits. */
struct pending {
    struct group *group;
    int64_t producer_id;
    struct offset *offsets;
    bool logged; /* Otherwise it belongs to a write in flight, and only says which are unstable. */
    struct pending *prev, *next;               /* The group's. */
    struct pending *logged_prev, *logged_next; /* The coordinator's. */
};

/* A topic that a member subscribes to. */
struct interest {
    struct slice topic;
    int32_t partitions; /* How many the group is taken to know of; -1 to go by its assignment. */
    bool deleted;       /* Since then. A namesake may have as many partitions. */
    int64_t grace_ends_at_ms; /* 0 until its deletion is noticed. */
};

struct group {
    struct slice id;
    enum group_state state;
    int64_t state_since_wall_ms; /* -1 if the log does not say. */
    int32_t generation;
    struct slice protocol_type; /* Null for a group that only stores offsets. */
    struct slice protocol_name;

    struct member *members;
    struct member *static_members; /* By instance id. */
    struct member *candidates;     /* Have been given an id, and have yet to join with it. */
    struct member *leader;
    size_t joining_count;

    struct slice rebalance_reason; /* Of the last one, or null. */
    int64_t rebalance_at_wall_ms;

    int64_t deadline_ms;     /* For everyone to join or, after that, to sync. */
    int64_t gather_until_ms; /* 0 unless this is the first rebalance after being empty. */
    bool gathered_more;
    int64_t released_at_ms; /* When the next generation may begin with no trigger. */
    bool assigned;          /* The leader has sent this generation's assignment. */
    bool replayed;          /* That came from the log, and may not be committed. */

    SCHEMA_LIST(interest, struct interest) interests; /* Sorted. NULL items if they are unknown. */
    struct arena interests_arena;
    int64_t ask_again_at_ms; /* 0 unless a change of topic has been asked about. */

    struct offset *offsets;
    struct pending *pendings;
    uint64_t offset_serial;
    size_t writes, commits; /* In flight; commits are among the writes. */

    int64_t show_at_ms;
    int64_t wake_at_ms; /* No deadline of the group's is earlier. */
    UT_hash_handle hh;
};

typedef void write_done(struct coordinator *c, struct group_write *write, enum error_code code);

struct group_write {
    struct group *group;
    VEC(struct record) records;
    size_t bytes; /* Of their keys and values. */
    struct arena arena;

    /* Runs once, when the write ends or times out. One that timed out may still be committed. */
    write_done *done;
    int64_t deadline_ms;
    struct group_call *call;
    int32_t generation;
    struct slice member_id;
    struct slice former_id; /* Of a static member that is back. */
    bool is_commit;
    bool is_burial;
    bool is_sequel;             /* It has the tombstones that did not fit in the write before it. */
    enum error_code prior_code; /* If one of those failed, this one is told to have failed too. */
    struct pending *pending;    /* NULL unless it is in a transaction. */

    struct group_write *prev, *next;
};

struct coordinator {
    struct coordinator_spec spec;
    struct moment now;
    struct cluster *cluster;
    struct group *groups;
    struct group_write *writes; /* Oldest first. */
    struct pending *pendings;   /* Those that are logged. */
    uint64_t offset_deletes;
    int64_t sweep_at_ms;
    int64_t wake_at_ms;

    VEC(struct group_effect) effects;
    size_t effects_taken;
    struct arena effects_arena;
};

/* coordinator.c */
void emit(struct coordinator *c, struct group_effect effect);
void emit_for(struct coordinator *c, int kind, struct slice group_id, struct rebalance rebalance);
void answer(struct coordinator *c, struct group_call *call, enum error_code code);
struct group_write *write_new(struct group *group, write_done *done);
void write_discard(struct group_write *write);
void write_submit(struct coordinator *c, struct group_write *write);
void group_wake_by(struct coordinator *c, struct group *group, int64_t at_ms);
void group_show_soon(struct coordinator *c, struct group *group);

/* group.c */
void slice_replace(struct slice *owned, struct slice value);
struct group *group_find(const struct coordinator *c, struct slice id);
struct group *group_get(struct coordinator *c, struct slice id);
void group_free(struct coordinator *c, struct group *group);
void group_enter(struct coordinator *c, struct group *group, enum group_state state);
const char *group_state_name(const struct group *group);
void group_drop_members(struct group *group);
bool group_supports(const struct group *group, struct slice protocol);
struct slice group_choose_protocol(const struct group *group);

struct member *member_find(const struct member *table, struct slice id);
struct member *member_find_static(const struct group *group, struct slice instance_id);
struct member *member_new(struct slice id);
void member_add(struct group *group, struct member *member);
void member_rename(struct group *group, struct member *member, struct slice id);
void member_remove(struct group *group, struct member *member);
void member_free(struct member *member);
void member_set_protocols(struct member *member, struct join_group_protocol_list protocols);
struct slice member_metadata(const struct member *member, struct slice protocol);
void member_keep_alive(struct coordinator *c, struct group *group, struct member *member);

/* NULL, with the reason in `code`, unless the ids are those of a current member. */
struct member *member_identify(const struct group *group, struct slice id, struct slice instance_id,
                               enum error_code *code);

/* Likewise, and the generation must be the current one. */
struct member *member_of_generation(const struct group *group, int32_t generation, struct slice id,
                                    struct slice instance_id, enum error_code *code);

/* rebalance.c */
void rebalance_for(struct coordinator *c, struct group *group, const struct member *member,
                   const char *deed);
void rebalance_advance(struct coordinator *c, struct group *group);
void rebalance_triggered(struct coordinator *c, struct group *group,
                         const struct rebalance *trigger);
bool rebalance_on_demand(struct coordinator *c, struct group *group, struct error *err);
void member_evict(struct coordinator *c, struct group *group, struct member *member,
                  const char *deed);
void members_expire(struct coordinator *c, struct group *group);
void answer_join(struct coordinator *c, struct group *group, struct member *member,
                 enum error_code code);
void answer_sync(struct coordinator *c, struct group *group, struct member *member,
                 enum error_code code);

/* These answer the call, now or later. `group` is NULL if there is none by that name. */
typedef void call_handler(struct coordinator *c, struct group *group, struct group_call *call);

/* membership.c */
call_handler take_join, take_sync, take_heartbeat, take_leave;

/* offsets.c */
call_handler take_commit, take_offset_fetch, take_offset_delete, take_delete;
void offset_store(struct group *group, struct slice topic, int32_t partition,
                  const struct offset_record *value);
void offsets_erase_topic(struct coordinator *c, struct group *group, struct slice topic);
void offsets_sweep(struct coordinator *c, struct group *group);

/* Whether it was committed in an earlier topic by that name, and escaped being erased with it. */
bool offset_is_orphan(const struct coordinator *c, const struct offset *offset);

/* offset_table.c. A name that no topic can have is never found, and is not put. */
struct offset *offset_find(const struct offset *table, struct slice topic, int32_t partition);
void offset_put(struct offset **table, struct slice topic, int32_t partition,
                const struct offset_record *value, uint64_t serial);
void offset_drop(struct offset **table, struct slice topic, int32_t partition);
void offsets_free(struct offset **table);

/* pending.c */
struct pending *pending_new(struct group *group, int64_t producer_id);
void pending_discard(struct pending *pending); /* One that is not logged. Takes NULL. */
void pending_store(struct coordinator *c, struct group *group, int64_t producer_id,
                   struct slice topic, int32_t partition, const struct offset_record *value);
bool pending_covers(const struct group *group, struct slice topic, int32_t partition);
void pending_end(struct coordinator *c, struct pending *pending, bool commit);

/* Ends the producer's transaction in one group, and returns that; NULL if there is none left. */
struct group *pending_end_next(struct coordinator *c, const struct marker *marker);

/* interests.c */
void interests_update(struct coordinator *c, struct group *group);
void interests_restore(struct coordinator *c, struct group *group);
void interests_review(struct coordinator *c, struct group *group);
void interests_lose(struct coordinator *c, struct group *group, struct slice topic);
void interests_catch_up(struct coordinator *c, struct group *group);
bool interested_in(const struct group *group, struct slice topic);

/* records.c. A NULL value, or no group, makes a tombstone. */
void record_offset(struct coordinator *c, struct group_write *write, struct slice topic,
                   int32_t partition, const struct offset_record *value);
void record_group(struct coordinator *c, struct group_write *write, const struct group *group);
void records_apply_offsets(struct coordinator *c, struct group_write *write);

/* describe.c */
call_handler take_describe;
struct group_report *group_report(const struct coordinator *c, const struct group *group);

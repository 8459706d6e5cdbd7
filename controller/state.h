/* state.h - The machine's picture of the cluster, and what its parts ask of each other. Private.
 *
 * Events only mark things: a znode as stale, a partition as dirty. Whenever ZooKeeper is free, the
 * most urgent marks become the next step, one batch of reads or one fenced write. Nothing that a
 * step relies on changes while it is under way, and brokers are told only what has been committed.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/protocol/codec.h"
#include "common/zk/admin_znodes.h"
#include "common/zk/alert_znodes.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/stored_settings.h"
#include "controller/assignment.h"
#include "controller/machine.h"

#define SAY_INFO(machine, ...) (machine)->spec.log("INFO", __VA_ARGS__)
#define SAY_WARN(machine, ...) (machine)->spec.log("WARN", __VA_ARGS__)

/* `at` points to a pointer to each partition in turn. */
#define EACH_PARTITION(at, machine)                                                             \
    for (const struct topic *topic_ = (machine)->topics; topic_; topic_ = topic_->by_name.next) \
        EACH(at, topic_->partitions)

enum {
    /* With the longest chroot, a write of this size is still under ZooKeeper's limit. */
    STEP_MAX_BYTES = 400 * 1000,
    STEP_MAX_OPS = 1500,
    TOPIC_MAX_BYTES = 900 * 1000, /* A topic over STEP_MAX_BYTES gets a write to itself. */
    REFUSAL_PAUSE_MS = 5000,      /* Before trying again what ZooKeeper has refused. */
};

/* What a broker has been told, as positions in the machine's sequence of changes. A request is made
 * from these when the broker is ready for it, so nothing queues behind one that hangs. */
struct channel {
    uint64_t metadata_seq;
    uint64_t leaders_seq;
    uint64_t erased_seq;
    bool ask_again; /* It has news of its disks, to give in answer to every partition's state. */
    bool withheld;  /* Part of an erasure waits for its answer to LeaderAndIsr. */
    bool busy;
    enum api_key sent_api;
    uint64_t sent_seq;
    int64_t retry_at_ms;
    int64_t ask_at_ms; /* When to look for partitions that wait for its log ends. */
    bool failing;
    bool vouched; /* A fenced write has succeeded since its registration was read. */
};

/* Any id that is registered or is assigned a replica. */
struct broker {
    int32_t id;
    size_t leaders, replicas; /* As assigned. */
    size_t displaced;         /* Of `leaders`, those that it did not lead at the last check. */

    bool live;
    bool leaving; /* It has asked for a controlled shutdown, under this epoch. */
    int64_t epoch;
    uint64_t live_seq; /* The change at which it came, under this epoch. */
    int64_t seen_zxid; /* Of the last registration that was read, usable or not. */
    struct broker_znode znode;
    const struct broker_endpoint *endpoint; /* On the inter-broker listener. */
    struct arena arena;                     /* Holds the znode. */

    struct channel channel;
    bool hang_up;
    bool listed;
    UT_hash_handle hh;
};

/* An election that has been asked for. */
enum wish {
    WISH_NONE,
    WISH_PREFERRED,
    WISH_UNCLEAN,
};

struct partition {
    struct topic *topic;
    int32_t index;
    struct int32_list replicas;
    struct assignment *moved; /* NULL if it has never been reassigned. In the topic's arena. */
    struct int32_list copied; /* What the topic's copy says instead, until the state is read. */
    struct int32_list wanted; /* A new target, until the state has it. */

    bool known;     /* Its znode has been looked for, so `state` means something. */
    bool doubted;   /* No state has been found, and yet it may not be new. */
    bool inherited; /* An earlier controller had taken it on. */
    struct leadership state;
    int32_t partition_epoch;
    int32_t controller_epoch;

    /* How its znodes stand. They differ from the above only after an edit by hand. */
    bool has_parent;
    bool stored;
    int32_t version;
    int32_t padding;              /* Writes before the proposal's, only to raise the version. */
    const char *rewrite_reason;   /* NULL unless it must be written even with no change. */
    const char *rewrite_proposed; /* The one that the proposal serves for. */

    struct leadership proposal;             /* Being written, or perhaps written. */
    struct assignment *proposed_assignment; /* NULL unless the proposal changes it. */
    const char *reason;                     /* NULL if there is no proposal. */

    enum wish wish;            /* Until it has been granted, or found impossible. */
    replica_set lost;          /* Losses that the state has yet to take in. */
    replica_set failed;        /* On a live broker, but in a directory that is offline. */
    replica_set usurped;       /* Of those, Java brokers that hold a deleted namesake's log. */
    replica_set full, damaged; /* As their brokers last said. */
    replica_set excused;       /* The damaged that the state, or the one proposed, does without. */
    replica_set ask;
    struct log_end *log_ends;

    bool unread, dirty;
    uint64_t placed_seq; /* When this controller last gave it new replicas, or 0. */
    uint64_t changed_seq;
    uint64_t elected_seq;          /* The last change that its replicas must be told of. */
    struct partition *prev, *next; /* In the journal. */
};

/* A new or grown topic that has been accepted, until ZooKeeper is seen to hold it. */
struct draft {
    struct topic_znode znode;
    size_t kept; /* How many of those partitions the topic has already. */
    struct slice data;
    struct slice config_data; /* Null to leave its settings alone. */
    struct call *call;        /* NULL once that has been answered. */
    size_t index;             /* Of the topic, in the call's request. */
    struct arena arena;
};

struct draft_terms {
    size_t topics;
    int32_t timeout_ms;
    bool validate_only;
};

struct topic {
    struct slice name;
    const char *folded;    /* With '_' for '.', since such names collide in metrics. */
    struct uuid id;        /* Zero until it has partitions. */
    struct uuid minted_id; /* One that this controller made up, so no broker has a log of it. */
    struct stored_settings settings;
    struct topic_config config; /* Those, over the defaults. */
    VEC(struct partition *) partitions;
    struct draft *draft;

    bool stored, config_stored, copy_stored, has_partitions_znode;
    int32_t version;
    int64_t seen_zxid, config_zxid;
    char *wanted;        /* What its znode must be set to, or NULL. */
    bool wanted_in_copy; /* That is for its copy instead. */

    bool marked;   /* It has a znode under /admin/delete_topics. */
    bool doomed;   /* It is to get a tombstone. */
    bool deleting; /* It has no id or partitions any more, and its znodes are to be swept. */
    const struct tombstone *held_by; /* NULL unless that sweep waits for the brokers. */

    bool stale;
    int failures; /* Of writes, in a row. */
    bool parked;  /* Set aside for a while, so that it cannot hold up the others. */

    struct arena arena;
    UT_hash_handle by_name, by_id, by_folded;
};

struct tombstone {
    struct uuid id;
    struct tombstone_znode znode;
    uint64_t seq;
    bool stored, changed, writing;
    bool outdated; /* A controller of Kafka's has come between, and may have kept the topic. */
    bool served;   /* Its znode is being swept. */
    struct arena arena;
    UT_hash_handle hh;
};

struct backoff {
    int failures;
    int64_t until_ms;
};

enum admin_kind {
    ADMIN_REASSIGN,
    ADMIN_ELECT,
    ADMIN_KINDS,
};

struct admin_request {
    bool stale, present;
    int64_t created_zxid; /* With `version`, the value that has been acted on. */
    int32_t version;
    bool must_write;
    char *pruned; /* What to write, or NULL to delete it. */
    struct backoff backoff;
};

/* A controller_call in progress. */
struct call {
    struct controller_call *outer;
    int64_t deadline_ms;
    bool admitted;
    uint64_t awaited_seq; /* What the brokers must have applied; 0 until that is known. */

    const struct errand *errand; /* NULL unless it is one. */
    bool begun;

    struct alter_cursor {
        size_t topic, partition;
    } done, planned; /* AlterPartition: how far its answers are final, and will be. */

    const struct drafter *drafter; /* NULL unless it asks for drafts, which the rest is about. */
    struct draft_terms terms;
    bool *failed;  /* For each topic. */
    size_t drafts; /* How many are not stored yet. */

    struct call *prev, *next;
};

/* A change of leader or ISR that has been committed, and is yet to be logged. */
struct noted_change {
    const struct partition *partition;
    bool alarming;
    struct slice text;
};

struct step {
    void (*read_done)(struct machine *machine, const struct znode *nodes);
    void (*write_done)(struct machine *machine, struct zk_outcome outcome);
    VEC(struct zk_read) reads;
    VEC(struct zk_op) ops;
    VEC(struct topic *) op_topics; /* For each op, whose it is, or NULL. */
    size_t bytes;
    VEC(struct topic *) topics;
    VEC(struct partition *) partitions;
    struct call *call;
    VEC(struct noted_change) changes;
    enum admin_kind admin_kind;
    struct arena arena;
};

struct complaint {
    enum alert_kind kind;
    char *subject;
    char *message;
};

typedef VEC(struct complaint) complaint_list;

struct machine {
    struct machine_spec spec;
    int64_t now_ms;
    bool loaded;
    bool resigned;

    struct step step;
    bool writes_first; /* Gives writes a turn, however fast znodes are being changed. */
    bool paths_missing;
    int64_t paused_until_ms;

    struct {
        bool known;
        bool was_last;     /* The controller before this one was Kafka's. */
        int64_t left_zxid; /* When such a one was last replaced, or 0. */
    } kafka;

    struct broker *brokers;
    bool brokers_stale;
    bool brokers_listed; /* Their registrations are to be read next. */
    int64_t serial;      /* Of the last order to any of them. */

    struct topic *topics, *topics_by_id, *topics_by_folded;
    bool topics_stale;
    struct stored_settings defaults;
    bool defaults_stale;
    int64_t list_topics_at_ms;
    size_t illegal_names;
    VEC(struct topic *) stale_topics;
    VEC(struct topic *) unwritten_topics;
    int64_t unpark_at_ms;

    VEC(struct partition *) unread;
    VEC(struct partition *) dirty;
    int64_t balance_at_ms; /* When to look for preferred replicas that do not lead. */

    uint64_t seq;              /* Counts the changes that brokers must hear of. */
    uint64_t joined_seq;       /* The last at which one came or moved. */
    struct partition *journal; /* Each known partition, by its last change. */
    struct arena request_arena;

    struct {
        bool known, stored;
        int32_t version;
        int64_t next;
    } producer_ids;

    struct {
        struct tombstone *tombstones;
        bool stale;
        VEC(struct uuid) unread;
        size_t doomed; /* How many topics are. */
        struct backoff backoff;
    } graves;

    struct {
        bool stale;
        struct backoff backoff;
    } markers; /* Of /admin/delete_topics. */

    struct disk_notices {
        bool stale;
        VEC(char *) unread;
        struct backoff backoff;
    } disk_notices;

    struct admin_request admin[ADMIN_KINDS];
    struct sweep *sweeps;

    struct audit {
        struct topic *topic; /* NULL between rounds. */
        int32_t index;
        int64_t at_ms;
    } audit;

    struct ceiling {
        bool stale, stored;
        int32_t value;
        int32_t inherited; /* No earlier controller's epochs were higher. */
        int32_t highest;   /* Of any partition's epochs. */
        struct backoff backoff;
    } ceiling;

    struct {
        complaint_list standing;
        complaint_list past; /* Until the next diagnosis. */
        uint64_t changes;    /* With `seq`, all that a diagnosis rests on. */
    } complaints;

    struct call *calls;
    struct call *answered;
};

/* A function named plan_... fills in the step and returns true, or has nothing to do. */

/* machine.c */
void step_read(struct machine *machine, const char *path, bool children, bool watch);
void step_write(struct machine *machine, struct topic *topic, struct zk_op op);
bool step_full(const struct machine *machine);
bool listing_usable(struct machine *machine, const char *path, const struct znode *node);
struct call *call_first(struct machine *machine, enum api_key api);
void call_answer(struct machine *machine, struct call *call);
void call_refuse(struct machine *machine, struct call *call, enum error_code code);

/* Whether every decision that is due has been committed. */
bool machine_settled(const struct machine *machine);

/* brokers.c */
struct broker *broker_live(const struct machine *machine, int32_t id);
struct broker *broker_staying(const struct machine *machine, int32_t id); /* Live, not leaving. */
void broker_leave(struct machine *machine, struct broker *broker);
void brokers_count_replicas(struct machine *machine, struct int32_list replicas, bool add);
bool plan_broker_reads(struct machine *machine);
void brokers_free(struct machine *machine);

/* java.c */
bool plan_kafka_epoch_read(struct machine *machine);
bool kafka_outdated(const struct machine *machine, const struct znode *node);
void java_arrives(struct machine *machine, const struct broker *broker);

/* As it last registered. One that this controller has never seen is taken to be like the last. */
bool java_runs(const struct machine *machine, int32_t id);

/* Whether a Java broker is live, and so may become the controller, or is among these. */
bool java_involved(const struct machine *machine, struct int32_list ids);

/* Kafka's controller takes a state's version for its partition epoch, and its brokers ignore one
 * that goes back. This is how many writes of nothing should now help the version to catch up. */
int32_t java_padding(const struct machine *machine, const struct partition *partition);

/* topics.c */
struct topic *topic_find(const struct machine *machine, struct slice name);
struct topic *topic_find_id(const struct machine *machine, struct uuid id);
struct topic *topic_find_colliding(const struct machine *machine, struct slice name);
struct topic *topic_get(struct machine *machine, struct slice name);
bool topic_exists(const struct topic *topic);
struct partition *topic_partition(const struct topic *topic, int32_t index);
void topic_mark_stale(struct machine *machine, struct topic *topic);
void topic_compare_again(struct machine *machine, struct topic *topic); /* With its znode. */
bool topics_current(const struct machine *machine); /* None is to be read or written. */
void topic_park(struct machine *machine, struct topic *topic, const char *path,
                enum zk_status status);
void topics_blame(struct machine *machine, struct zk_outcome outcome);
void topics_unpark(struct machine *machine);
bool plan_topic_listing(struct machine *machine);
bool plan_topic_reads(struct machine *machine);
bool plan_topic_writes(struct machine *machine);
void topics_free(struct machine *machine);

/* settings.c */
void topic_take_settings(struct machine *machine, struct topic *topic, const struct znode *node);
bool plan_defaults_read(struct machine *machine);

/* reconcile.c */
void topic_reconcile(struct machine *machine, struct topic *topic, const struct znode *node,
                     const struct znode *copy);

/* partitions.c */
int32_t partition_leader_id(const struct partition *partition, const struct leadership *state);
struct situation partition_situation(const struct machine *machine,
                                     const struct partition *partition,
                                     const struct assignment *assignment);
int32_t partition_next_epoch(const struct partition *partition);
void partition_forget_log_ends(struct partition *partition);
replica_set partition_live(const struct machine *machine, const struct partition *partition);
void partition_mark_dirty(struct machine *machine, struct partition *partition);
void partition_mark_unread(struct machine *machine, struct partition *partition);
void partition_propose(struct machine *machine, struct partition *partition,
                       struct leadership proposal, const char *reason);
void partitions_written(struct machine *machine, struct zk_outcome outcome);
bool plan_state_reads(struct machine *machine);
bool plan_elections(struct machine *machine);

/* change_log.c. `replicas` is the list that the proposal's places are in. */
void change_log_note(struct machine *machine, const struct partition *partition,
                     struct int32_list replicas);
void change_log_write(struct machine *machine);

/* moves.c */
struct assignment partition_assignment(const struct partition *partition);
bool partition_moving(const struct partition *partition);
bool partition_narrow(const struct machine *machine, const struct partition *partition);
bool partition_retarget(struct machine *machine, struct partition *partition,
                        struct int32_list target, struct error *err);
bool partition_plan_move(struct machine *machine, struct partition *partition);

/* The caller brings `state` into line. */
void partition_assign(struct machine *machine, struct partition *partition,
                      struct assignment *assignment);

/* repair.c */
bool plan_audit(struct machine *machine);
bool plan_ceiling_read(struct machine *machine);
bool plan_ceiling_write(struct machine *machine);
void ceiling_note(struct machine *machine, const struct partition *partition);

/* Nothing says who was in sync, so every replica is stopped and asked for its log. */
void partition_distrust(struct machine *machine, struct partition *partition, int32_t seen_epoch);

/* Clears `doubted` if it can. Returns the replicas that have yet to say whether they have a log. */
replica_set partition_resolve_doubt(struct machine *machine, struct partition *partition,
                                    const struct situation *situation);

/* deletion.c */
void topic_bury(struct machine *machine, struct topic *topic, const struct tombstone *tombstone);
void topic_sweep(struct machine *machine, struct topic *topic);
void topic_swept(struct machine *machine, struct topic *topic);
bool plan_marker_reads(struct machine *machine);

/* tombstones.c */
struct tombstone *tombstone_find(const struct machine *machine, struct uuid id);

/* Takes an outdated one up again, for the topic as it is now. */
void tombstone_renew(struct tombstone *tombstone, const struct topic *topic);

/* Whether the topic's znodes must stay, and its name with them. */
bool tombstone_holds(const struct machine *machine, const struct tombstone *tombstone);

/* Once the markers have been read: drops those of topics that Kafka's controller has kept. */
void tombstones_revoke(struct machine *machine);
bool plan_tombstone_reads(struct machine *machine);
bool plan_tombstone_writes(struct machine *machine);
void tombstones_free(struct machine *machine);

/* disks.c */
void disks_take_answers(struct machine *machine, const struct broker *broker,
                        const struct leader_and_isr_response *response);
bool plan_disk_notice_reads(struct machine *machine);
void disk_notices_free(struct machine *machine);

/* sweeps.c. `topic`, unless it is NULL, is given to topic_swept at the end. */
void sweep_start(struct machine *machine, const char *const *roots, size_t count,
                 struct topic *topic);
bool sweep_running(const struct machine *machine, const char *first_root);
bool plan_sweep_reads(struct machine *machine);
bool plan_sweep_writes(struct machine *machine);
void sweeps_free(struct machine *machine);

/* admin.c */
void admin_znode_changed(struct machine *machine, const char *path);
bool plan_admin_reads(struct machine *machine);
bool plan_admin_writes(struct machine *machine);
void admin_free(struct machine *machine);

/* backoff.c. The last two take in an answer, and return whether it is a good one. */
bool backoff_waits(const struct machine *machine, const struct backoff *backoff);
bool backoff_read(struct machine *machine, struct backoff *backoff, const char *path,
                  const struct znode *node);
bool backoff_write(struct machine *machine, struct backoff *backoff, struct zk_outcome outcome);

/* complaints.c */
enum edit_fate {
    EDIT_STANDS, /* Until edit_forgive. */
    EDIT_UNDONE,
};

/* Logs a warning, and has it shown as an alert about that znode. */
void edit_reject(struct machine *machine, enum edit_fate fate, const char *path, const char *format,
                 ...) PRINTF_LIKE(4);
void edit_forgive(struct machine *machine, const char *path);

/* Just before the proposal, which names this leader, becomes the state. */
void election_note(struct machine *machine, const struct partition *partition, int32_t leader);
void complaint_list_free(complaint_list *list);

/* journal.c */
void partition_publish(struct machine *machine, struct partition *partition, bool elected);

/* Partitions sorted by topic and index. */
struct selection {
    struct partition **items;
    size_t count;
    size_t topic_count;
};

typedef bool selector(const struct partition *partition, const struct broker *broker);

/* In the request arena. A NULL `wanted` takes all. */
struct selection select_changed(struct machine *machine, uint64_t after_seq, selector *wanted,
                                const struct broker *broker);

/* How many partitions from `first` on are of its topic. */
size_t selection_run(const struct selection *selection, size_t first);

/* erasures.c. The request is NULL if there is nothing to erase. */
const void *erasures_request(struct machine *machine, const struct broker *broker);
void erasures_confirmed(struct machine *machine, struct broker *broker);

/* The broker has answered that its log of this name has another topic id. */
void erasures_note_namesake(struct machine *machine, struct partition *partition,
                            const struct broker *broker);

/* channels.c */
bool channels_next_effect(struct machine *machine, struct effect *effect);
void channel_response(struct machine *machine, struct broker *broker, const void *response,
                      const char *problem);
bool channels_vouched(const struct machine *machine);
void channels_vouch(struct machine *machine);
uint64_t channels_applied_seq(const struct machine *machine);
int64_t channels_wake_at_ms(const struct machine *machine);

/* alter_partition.c */
bool plan_alter_partition(struct machine *machine);

/* producer_ids.c */
bool plan_producer_ids(struct machine *machine);

/* errands.c */
void errands_open(struct call *call);
bool errands_begin_one(struct machine *machine);
void errands_review(struct machine *machine);

/* elect_leaders.c */
void partition_wish(struct machine *machine, struct partition *partition, enum wish wish);
void leaders_check_balance(struct machine *machine);

/* drafts.c */
void drafts_open(struct call *call);
void drafts_admit(struct machine *machine);
void drafts_review(struct machine *machine);
void drafts_refuse(struct controller_call *call, enum error_code code);
void drafts_abandon(struct machine *machine, struct call *call, enum error_code code);

/* Ends the topic's draft if the znode shows that it was stored, or that someone else came first.
 * `stored` is NULL if the znode is unusable. */
void draft_judge(struct machine *machine, struct topic *topic, const struct topic_znode *stored);

/* Ends the topic's draft. `err` is NULL if it has been stored. */
void draft_end(struct machine *machine, struct topic *topic, const struct error *err);

/* broker.h - The model of a broker: the shell around the product's machines, without its I/O.
 *
 * Each part says which of the product's files it stands in for, and must change when they do.
 */
#pragma once

#include "broker/log/epochs.h"
#include "broker/metadata/cluster.h"
#include "broker/replica/fence.h"
#include "broker/replica/replica.h"
#include "common/record/records.h"
#include "tests/sim/network.h"
#include "tests/sim/plan.h"
#include "tests/sim/session.h"

/* A batch, which takes one offset. Logs share it. */
struct entry {
    uint64_t id;
    int32_t epoch;
    uint32_t stored_by; /* Every broker that has ever had it. */
    const struct record *records;
    size_t record_count;
    const struct batch *batch; /* Only of a transaction's records, or of a marker. */
    struct attempt *attempt;   /* Of the former. */
};

struct cell {
    struct entry *entry;
    uint64_t chain; /* A hash of the entries so far, so that two logs compare in one step. */
};

typedef VEC(struct cell) cells;

/* As a partition's watch. `run` is given `context`, in an event of its own. */
struct waiter {
    action *run;
    void *context;
    int64_t offset;
    enum error_code result;
    struct waiter *next;
};

/* A broker's replica of one partition. */
struct copy {
    struct broker *broker;
    int slot;
    struct history *history; /* Which also says whose topic id it has. */

    /* On disk, or on the way there. */
    cells log;
    struct epochs epochs;
    int64_t synced_offset;
    int64_t checkpointed_high_watermark;

    /* The rest goes with the process. */
    struct replica replica;
    struct {
        int64_t tenure;
        struct alarm tick, sync;
        struct waiter *until_appended, *until_committed, *until_decided;
        bool submitted; /* To the proposer. */
        struct fetching *fetching;
    } live;
};

struct broker {
    int32_t id;
    struct host *host;

    /* On disk. */
    struct copy *copies[SLOT_COUNT];
    bool lossy;

    /* The rest goes with the process. */
    struct process {
        struct session *session;
        struct fence fence;
        struct cluster *cluster;
        int64_t epoch; /* The latest that it registered under. */
        bool stopping;
        uint32_t offline_slots; /* Those in a directory that has failed. */
        struct registration *registration;
        struct office *office; /* While it is registered. */
        struct proposer *proposer;
        struct shard *shard;
        struct liaison *liaison;
        struct txn_shard *txn_shard;
    } live;
};

extern struct broker brokers[BROKERS_MAX + 1];

#define EACH_BROKER(at) \
    for (struct broker *at = &brokers[1]; (at) <= &brokers[plan.broker_count]; (at)++)

static inline struct broker *server_of(const struct rpc *rpc)
{
    return &brokers[rpc->to->id];
}

/* A broker, from 1, that is up or not. */
static inline struct broker *any_broker(void)
{
    return &brokers[between(1, plan.broker_count)];
}

/* broker.c ------------------------------------------------------------------------------------ */

enum ending {
    END_CLEAN,
    END_KILL,
    END_POWER_CUT,
    END_WIPE,
};

void brokers_begin(void);
void brokers_end(void);
void broker_start(struct broker *broker);

/* It may be down already, and then only its disk suffers. */
void broker_halt(struct broker *broker, enum ending ending);

/* Stops the replicas in those slots until the next start, and tells the controller. */
void broker_lose_directory(struct broker *broker, uint32_t offline_slots);

static inline bool is_offline(const struct broker *broker, int slot)
{
    return (broker->live.offline_slots & 1U << slot) != 0;
}

/* Hands its work over, halts, and calls `halted` with the broker. */
void broker_shut_down(struct broker *broker, action *halted);

/* registration.c ------------------------------------------------------------------------------ */

void registration_begin(struct broker *broker);

/* Brings the znode into line with `lossy` and `stopping`. */
void registration_review(struct broker *broker);
bool registration_stands(const struct broker *broker);

/* office.c ------------------------------------------------------------------------------------ */

void office_open(struct broker *broker);
void office_close(struct broker *broker);
bool office_held(const struct broker *broker);

/* It concludes, rightly or not, that the controller is dead. */
void office_usurp(struct broker *broker);

/* A request for the controller. `done` gets the API's response. */
struct rpc *office_call(struct rpc draft, enum api_key api, int64_t timeout_ms);

/* orders.c ------------------------------------------------------------------------------------ */

struct order {
    enum api_key api;
    const void *request;
};

void orders_serve(struct rpc *rpc);

/* copy.c -------------------------------------------------------------------------------------- */

static inline int64_t copy_end(const struct copy *copy)
{
    return (int64_t)copy->log.count;
}

/* Takes NULL. */
static inline bool copy_leads(const struct copy *copy)
{
    return copy != NULL && copy->replica.role == ROLE_LEADER;
}

struct copy *copy_create(struct broker *broker, int slot, struct history *history);
void copy_load(struct copy *copy);
void copy_erase(struct copy *copy);
void copy_truncate(struct copy *copy, int64_t offset);
void copy_store(struct copy *copy, struct entry *entry);
void copy_note_stored(struct copy *copy);
void copy_act(struct copy *copy, struct replica_effects effects);
void copy_wake_fetches(struct copy *copy);
enum error_code copy_obey(struct copy *copy, const struct leader_and_isr_partition *order);
void copy_stop(struct copy *copy);

/* With a copy of a coordinator's records. */
struct entry *entry_of(const struct record *records, size_t count);

/* With acks=all. The waiter is run in any case, and on success its offset is the entry's end. */
void copy_append(struct copy *copy, struct entry *entry, struct waiter *waiter);

/* Runs the waiter once the whole log is committed, or cannot be for want of replicas. */
void copy_await_decided(struct copy *copy, struct waiter *waiter);

/* fetch.c ------------------------------------------------------------------------------------- */

/* Starts or stops fetching, as its role now demands. */
void fetch_review(struct copy *copy);

/* proposer.c ---------------------------------------------------------------------------------- */

void proposer_begin(struct broker *broker);
void proposer_want(struct copy *copy);
void proposer_see_cluster(struct broker *broker);

/* shard.c ------------------------------------------------------------------------------------- */

#define GROUP_ID "group"

struct group_request {
    enum api_key api;
    void *message;
    void *response;
    int32_t leader_epoch; /* Of the coordinator that took it. */
};

struct group_answer {
    enum error_code error;
    const void *response;
};

void shard_begin(struct broker *broker);
void shard_end(struct broker *broker);

/* After any order, and after the loss of the registration. */
void shard_review(struct broker *broker);
void shard_tell_deleted(struct broker *broker, struct slice topic);
void shard_serve(struct rpc *rpc);

/* coordinator.h - The groups of one __consumer_offsets partition, as a pure state machine.
 *
 * It lasts for one spell of leadership: replay the log into it, start it, and after each event take
 * effects until there are none. It touches no socket, file, ZooKeeper handle or clock.
 *
 * Owns:   its groups, their members and their offsets.
 * Thread: one at a time.
 */
#pragma once

#include "broker/group/report.h"
#include "broker/metadata/cluster.h"
#include "common/config/config.h"
#include "common/record/marker.h"
#include "common/record/records.h"
#include "common/zk/group_znodes.h"

struct coordinator;
struct group_write;

struct coordinator_spec {
    const struct config *config;
    struct uuid (*random_id)(void); /* The only source of chance. */
    void (*log)(const char *level, const char *format, ...) PRINTF_LIKE(2);
    int32_t partition;
    int32_t leader_epoch; /* In which this spell of leadership began. */
};

/* How things stand when an event happens. */
struct moment {
    int64_t ms; /* Monotonic. */
    int64_t wall_ms;
    bool expects_triggers; /* Otherwise no generation waits for the controller. */
};

/* A small request can name a large group, or long metadata, over and over. Once its arena holds
 * this much, the rest is refused. */
enum {
    GROUP_ANSWER_MAX_BYTES = 256 << 20
};

/* A request, as far as it concerns one group. It and its arena are the coordinator's until it is
 * answered. `request` and `response` are the API's whole messages, but for these:
 *
 *   OffsetFetch      offset_fetch_group and offset_fetch_group_result
 *   TxnOffsetCommit  those of OffsetCommit, and `producer`
 *   DescribeGroups   none, and described_group
 *   DeleteGroups     neither
 *
 * The responses to OffsetCommit and OffsetDelete come laid out, and partitions that already have an
 * error are passed over. */
struct group_call {
    enum api_key api;
    int16_t version;
    struct slice group_id;
    struct slice client_id;
    struct slice client_host;
    const void *request;
    void *response;
    struct arena *arena;
    struct batch_producer producer;
    bool require_stable; /* For OffsetFetch. */

    enum error_code error; /* For the whole call; the caller puts it into the response. */
    bool stale_metadata;   /* The member should fetch metadata before it rejoins. */
};

/* What it points to lasts until the next call of the coordinator, unless it says otherwise. */
struct group_effect {
    enum {
        GROUP_ANSWER,  /* `call` is the caller's again. */
        GROUP_APPEND,  /* One batch of `records`. Tell coordinator_written how `write` ended. */
        GROUP_REQUEST, /* Ask the controller to trigger `rebalance`. */
        GROUP_DECLINE, /* Refuse the operator's request, for `rebalance.reason`. */
        GROUP_SHOW,    /* `report` is the caller's to free. */
        GROUP_RELEASE, /* The group is no longer coordinated here. */
        GROUP_ERASE,   /* The group no longer exists. */
    } kind;
    struct group_call *call;
    struct group_write *write;
    SCHEMA_LIST(record, struct record) records;
    bool transactional; /* The batch is in the transaction of the producer of `call`. */
    struct slice group_id;
    struct rebalance rebalance;
    struct group_report *report;
};

struct coordinator *coordinator_new(const struct coordinator_spec *spec);

/* Only one that was never started, or has resigned and has no effects left. */
void coordinator_free(struct coordinator *coordinator);

/* False, and nothing changes, for a record that cannot be read. */
bool coordinator_replay(struct coordinator *coordinator, const struct record *record,
                        struct error *err);

/* Likewise for one in a transaction, which counts once its marker is replayed or told. */
bool coordinator_replay_pending(struct coordinator *coordinator, int64_t producer_id,
                                const struct record *record, struct error *err);
void coordinator_replay_marker(struct coordinator *coordinator, const struct marker *marker);

void coordinator_start(struct coordinator *coordinator, struct cluster *cluster, struct moment now);

/* Answers every call with NOT_COORDINATOR. Writes are forgotten. */
void coordinator_resign(struct coordinator *coordinator);

void coordinator_submit(struct coordinator *coordinator, struct group_call *call,
                        struct moment now);

/* ERR_NONE means committed. Those must be told in the order of their appends. */
void coordinator_written(struct coordinator *coordinator, struct group_write *write,
                         enum error_code code, struct moment now);

/* A marker is committed. It must be told in its place among those writes. */
void coordinator_marked(struct coordinator *coordinator, const struct marker *marker,
                        struct moment now);

void coordinator_see_cluster(struct coordinator *coordinator, struct cluster *cluster,
                             struct moment now);
/* Erases every offset in that topic, so that a namesake is read from its start. */
void coordinator_topic_deleted(struct coordinator *coordinator, struct slice topic,
                               struct moment now);
void coordinator_triggered(struct coordinator *coordinator, struct slice group_id,
                           const struct rebalance *trigger, struct moment now);
void coordinator_asked(struct coordinator *coordinator, struct slice group_id, struct moment now);

/* Call it by coordinator_wake_at_ms. */
void coordinator_tick(struct coordinator *coordinator, struct moment now);
int64_t coordinator_wake_at_ms(const struct coordinator *coordinator);

bool coordinator_next_effect(struct coordinator *coordinator, struct group_effect *effect);

typedef VEC(struct listed_group) group_listing;

/* Adds the groups that pass the request's filters. Their strings are copied into `arena`. */
void coordinator_list(const struct coordinator *coordinator,
                      const struct list_groups_request *request, struct arena *arena,
                      group_listing *out);

/* Adds every group. These reports live in `arena`, and not in their own. */
void coordinator_report(const struct coordinator *coordinator, struct arena *arena,
                        group_reports *out);

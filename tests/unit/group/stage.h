/* stage.h - A coordinator of the group "g", with its log, its clock and its controller played here.
 */
#pragma once

#include "broker/group/coordinator.h"
#include "common/protocol/versioned.h"

#include <criterion/criterion.h>

enum {
    SESSION_MS = 10000,
    REBALANCE_MS = 60000,
    RETENTION_MS = 1000000,
    SWEEP_MS = 100000,
};

struct call {
    struct group_call inner;
    bool answered;
};

struct logged {
    struct record record; /* With no key, this is the producer's marker. */
    int64_t producer_id;  /* -1 outside a transaction. */
    bool commit;
};

struct stage {
    struct config config;
    struct coordinator *coordinator;
    struct moment now;
    int32_t leader_epoch; /* That of the next coordinator. */
    struct arena arena;

    bool holds_writes; /* Otherwise each is committed at once. */
    VEC(struct group_effect) writes;
    VEC(struct logged) log;

    size_t request_count;
    struct rebalance request; /* The last. */
    size_t erasures;
};

extern struct stage stage;

void stage_set_up(void);
void stage_tear_down(void);

void pass_ms(int64_t ms);
void finish_write(enum error_code code); /* The oldest. */
void finish_writes(enum error_code code);
void move_coordinator(void);
void topic_has(int32_t partitions); /* The topic "t". */
void topic_deleted(void);
void topic_leaves_cluster(void);

/* A snapshot in which "t" has an id made from this number, and the log has that leader epoch. */
void cluster_shows(uint8_t topic_id, int32_t leader_epoch);

void trigger(int32_t generation, enum rebalance_cause cause);

struct call *submit(enum api_key api, int version, const void *request, void *response);

/* Subscribes to "t". Version 3 gets its id without a round trip. */
struct join_group_request *new_join(struct slice member_id);
struct call *join_as(int version, const struct join_group_request *request);
struct call *join(struct slice member_id);
struct join_group_response *joined(const struct call *call);

/* A leader gives itself partitions 0 to `partitions` - 1. */
struct call *sync_as(const struct join_group_response *who, int32_t partitions);
enum error_code heartbeat(const struct join_group_response *who);
enum error_code leave(const struct join_group_response *who);

/* A NULL member commits with no generation. */
struct call *commit(const struct join_group_response *who, const char *topic, int64_t offset);
int64_t committed(const char *topic);

/* Likewise, in a transaction, which `mark` ends. */
struct call *commit_in(int64_t producer_id, const struct join_group_response *who,
                       const char *topic, int64_t offset);
void mark(int64_t producer_id, bool commits);

enum {
    UNSTABLE = -2
};

int64_t committed_stably(const char *topic);
const char *group_state(void);

/* Takes the group to Stable with one more member. `members` has room for it. */
void add_member(struct join_group_response *members, size_t present);

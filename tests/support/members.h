/* members.h - Members of groups that send each request only when the test says so.
 *
 * Owns:   the members, each with a connection to its coordinator.
 * Thread: the test's.
 */
#pragma once

#include "tests/support/client.h"
#include "tests/support/groups.h"

struct member {
    const char *group;
    const char *topics;        /* "orders" unless given. */
    const char *protocol_type; /* "consumer" unless given. */
    const char *instance_id;
    int32_t session_timeout_ms; /* Unless given, both are longer than any test. */
    int32_t rebalance_timeout_ms;

    const char *id; /* Empty at first. */
    int32_t generation;
    struct slice assignment;
    bool absent; /* group_rejoin passes over it. A test sets this to let it fall silent. */
    struct client *client;
    const struct request_header *joining; /* The ticket of a JoinGroup that is not answered yet. */
    struct join_group_response *joined;   /* The last answer. */
    struct member *next;
};

/* A member that has connected and sent nothing. */
#define MEMBER(...) member_new(&(struct member){.group = __VA_ARGS__})
struct member *member_new(const struct member *spec);

/* Connects again, to whichever broker is the coordinator now. */
void member_reconnect(struct member *member);

/* Takes the member and the rest of its group through a whole rebalance. Returns the member. */
struct member *member_enter(struct member *member);

/* Completes a rebalance that has begun: all but the absent join, and then sync. */
void group_rejoin(const char *group);

/* The steps of that. The first gets an id if one is needed, and does not wait for the answer. */
void member_send_join(struct member *member);
int16_t member_await_join(struct member *member);
int16_t member_sync(struct member *member);

int16_t member_heartbeat(struct member *member);
int16_t member_commit(struct member *member, struct topic_partition partition, int64_t offset);
int16_t member_leave(struct member *member);

/* Each request is good for every version. A leader's sync deals the partitions out in turn. */
struct join_group_request *new_join(const struct member *member);
struct sync_group_request *new_sync(const struct member *member);
struct heartbeat_request *new_heartbeat(const struct member *member);
struct leave_group_request *new_leave(const struct member *member);

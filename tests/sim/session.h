/* session.h - A broker's session with ZooKeeper, both ends of it, as common/zk/session.h behaves.
 *
 * Requests and answers keep their order. When a connection breaks, writes end with ZK_LOST, reads
 * are repeated, and every watch is spent.
 */
#pragma once

#include "common/zk/znode.h"
#include "tests/sim/sim.h"

struct session;

/* Either callback may be NULL. */
struct scope {
    struct session *session;
    void *context;
    void (*changed)(void *context, const char *path); /* A NULL path follows a reconnection. */
    void (*expired)(void *context);
    bool closed; /* Set it to hear no more. A write that has been sent may still happen. */
    struct scope *next;
};

void sessions_begin(void);
void sessions_end(void);

/* ZooKeeper serves nobody for a time, and then gives every session its whole timeout again. */
void sessions_suspend(int64_t for_ms);

struct session *session_open(struct host *host);
int64_t session_id(const struct session *session);
bool session_connected(const struct session *session);

/* As the client sees it. What it has sent may yet arrive. */
void session_break(struct session *session);

/* As ZooKeeper does it. The client learns when it next connects. */
void session_expire(struct session *session);

struct scope *scope_open(struct scope draft);
void scope_read(struct scope *scope, const struct zk_read *reads, size_t count,
                void (*done)(void *context, const struct znode *nodes));
void scope_write(struct scope *scope, const struct zk_op *ops, size_t count,
                 void (*done)(void *context, struct zk_outcome outcome));

static inline bool concerns(const char *changed, const char *path)
{
    return changed == NULL || strcmp(changed, path) == 0;
}

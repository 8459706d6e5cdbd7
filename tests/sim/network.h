/* network.h - Requests and responses between hosts, and all that can befall them.
 *
 * Each request has a connection of its own, so one that was given up may arrive after its
 * successors, or at its target's next life.
 */
#pragma once

#include "tests/sim/sim.h"

struct rpc {
    struct host *from, *to;
    const void *request;
    void (*serve)(struct rpc *rpc); /* On `to`. It calls rpc_reply, then or later. */
    void (*done)(struct rpc *rpc);  /* On `from`, once. `response` is NULL after a failure. */
    void *context;
    const void *response;

    /* The network's. */
    uint32_t from_life;
    bool over;
    struct rpc *prev, *next; /* While it is being served. */
};

void network_begin(void);

/* How long a message would take that was sent now. */
int64_t network_delay_ms(const struct host *from, const struct host *to);
bool network_is_cut(const struct host *from, const struct host *to);

/* Messages in that direction wait, as TCP's do, for the cut to end. */
void network_cut(const struct host *from, const struct host *to, int64_t for_ms);

/* Breaks the connections on which a host is serving requests. */
void network_reset(const struct host *host);

struct rpc *rpc_send(struct rpc draft, int64_t timeout_ms);
void rpc_reply(struct rpc *rpc, const void *response);

/* `done` will not be called, though the request may still arrive. Sets it to NULL, and takes it. */
void rpc_abandon(struct rpc **rpc);

#include "tests/sim/network.h"

#include "common/base/containers.h"
#include "tests/sim/plan.h"

static struct network {
    int64_t cut_until_ms[HOST_COUNT][HOST_COUNT];
    struct rpc *serving[HOST_COUNT];
} network;

void network_begin(void)
{
    network = (struct network){0};
}

int64_t network_delay_ms(const struct host *from, const struct host *to)
{
    int64_t held_ms = MAX(network.cut_until_ms[from->id][to->id] - sim.now_ms, 0);

    if (sim.calm || !one_in(plan.delay_odds))
        return held_ms + between(0, 3);
    if (!one_in(5))
        return held_ms + between(5, 100);
    tally(TALLY_DELAY);
    return held_ms + between(100, 2500);
}

bool network_is_cut(const struct host *from, const struct host *to)
{
    return network.cut_until_ms[from->id][to->id] > sim.now_ms;
}

void network_cut(const struct host *from, const struct host *to, int64_t for_ms)
{
    int64_t *until_ms = &network.cut_until_ms[from->id][to->id];

    if (from != to)
        *until_ms = MAX(*until_ms, sim.now_ms + for_ms);
}

static void finish(void *context)
{
    struct rpc *rpc = context;

    if (rpc->over)
        return;
    rpc->over = true;
    rpc->done(rpc);
}

static void time_out(void *context)
{
    struct rpc *rpc = context;

    if (!rpc->over)
        rpc->response = NULL;
    finish(rpc);
}

static void send_back(struct rpc *rpc, action *outcome)
{
    if (!rpc->over && rpc->from->life == rpc->from_life)
        after(rpc->from, network_delay_ms(rpc->to, rpc->from), outcome, rpc);
}

static bool breaks(void)
{
    if (sim.calm || !one_in(plan.break_odds))
        return false;
    tally(TALLY_BREAK);
    return true;
}

static void stop_serving(struct rpc *rpc)
{
    DL_DELETE(network.serving[rpc->to->id], rpc);
    rpc->prev = NULL;
}

void network_reset(const struct host *host)
{
    struct rpc *rpc, *next;

    DL_FOREACH_SAFE(network.serving[host->id], rpc, next) {
        stop_serving(rpc);
        if (!host->dark)
            send_back(rpc, time_out);
    }
}

static void serve(void *context)
{
    struct rpc *rpc = context;

    rpc->serve(rpc);
}

static void arrive(void *context)
{
    struct rpc *rpc = context;

    if (rpc->to->up) {
        DL_APPEND(network.serving[rpc->to->id], rpc);
        after(rpc->to, 0, serve, rpc);
    } else if (!rpc->to->dark) {
        send_back(rpc, time_out);
    }
}

struct rpc *rpc_send(struct rpc draft, int64_t timeout_ms)
{
    struct rpc *rpc = arena_memdup(&sim.arena, &draft, sizeof draft);
    bool broken = breaks();

    rpc->from_life = rpc->from->life;
    if (!broken || one_in(2))
        after(NULL, network_delay_ms(rpc->from, rpc->to), arrive, rpc);
    after(rpc->from, broken ? between(0, 3) : timeout_ms, time_out, rpc);
    return rpc;
}

void rpc_reply(struct rpc *rpc, const void *response)
{
    if (rpc->prev == NULL)
        return;
    stop_serving(rpc);
    rpc->response = response;
    send_back(rpc, breaks() ? time_out : finish);
}

void rpc_abandon(struct rpc **rpc)
{
    if (*rpc != NULL)
        (*rpc)->over = true;
    *rpc = NULL;
}

/* fetch.c - Both sides of a follower's fetching, a partition at a time.
 *
 * Stands in for broker/replica/fetcher.c, partition_follow.c and the reading in partition_lead.c.
 */
#include "common/base/containers.h"
#include "tests/sim/broker.h"
#include "tests/sim/ledger.h"

enum {
    FIRST_BACKOFF_MS = 8
};

/* A spell of following under one leader epoch. */
struct fetching {
    struct copy *copy;
    int32_t backoff_ms;
    int64_t cut_offset;         /* Where to cut, */
    struct epoch_end diverging; /* unless this has an end. */
};

struct fetch {
    struct rpc *rpc;
    const struct history *history;
    int32_t follower;
    int64_t broker_epoch;
    int32_t leader_epoch;
    int32_t last_epoch;
    int64_t offset;
    bool waited;
    bool answered;

    enum error_code error;
    int64_t high_watermark;
    int64_t end_offset; /* For a follower whose offset is out of range. */
    struct epoch_end diverging;
    const struct cell *cells;
    size_t cell_count;
};

/* The leader's side --------------------------------------------------------------------------- */

static enum error_code find_leading(const struct fetch *fetch, struct copy **copy)
{
    *copy = server_of(fetch->rpc)->copies[fetch->history->slot];
    if (*copy == NULL || (*copy)->history != fetch->history)
        return ERR_UNKNOWN_TOPIC_ID;
    return replica_check_leader(&(*copy)->replica, fetch->leader_epoch);
}

static enum error_code check_position(const struct copy *copy, struct fetch *fetch)
{
    enum error_code code =
        replica_check_follower(&copy->replica, fetch->follower, fetch->broker_epoch);
    struct epoch_end end = epochs_end(&copy->epochs, fetch->last_epoch, copy_end(copy));

    if (code != ERR_NONE)
        return code;
    return replica_check_position(&copy->replica, fetch->offset, fetch->last_epoch, end,
                                  &fetch->diverging);
}

static void try_fetch(void *context)
{
    struct fetch *fetch = context;
    struct copy *copy;

    if (fetch->answered)
        return;
    fetch->error = find_leading(fetch, &copy);
    if (fetch->error == ERR_NONE)
        fetch->error = check_position(copy, fetch);
    if (fetch->error == ERR_NONE && fetch->diverging.end_offset < 0) {
        copy_act(copy, replica_fetched(&copy->replica, fetch->follower, fetch->broker_epoch,
                                       fetch->offset, sim.now_ms));
        fetch->cell_count = (size_t)MIN(copy_end(copy) - fetch->offset, plan.fetch_max_records);
        if (fetch->cell_count == 0 && !fetch->waited) {
            struct waiter *waiter = NEW(struct waiter, try_fetch, .context = fetch);

            LL_PREPEND(copy->live.until_appended, waiter);
            return;
        }
        if (fetch->cell_count > 0)
            fetch->cells = arena_memdup(&sim.arena, &copy->log.items[fetch->offset],
                                        fetch->cell_count * sizeof(struct cell));
        fetch->high_watermark = copy->replica.high_watermark;
    }
    fetch->answered = true;
    rpc_reply(fetch->rpc, fetch);
}

static void end_wait(void *context)
{
    struct fetch *fetch = context;

    fetch->waited = true;
    try_fetch(fetch);
}

static void serve_fetch(struct rpc *rpc)
{
    struct fetch *fetch = (struct fetch *)rpc->request;

    try_fetch(fetch);
    if (!fetch->answered)
        after(rpc->to, plan.config.replica_fetch_wait_max_ms, end_wait, fetch);
}

static void serve_end_offset(struct rpc *rpc)
{
    struct fetch *fetch = (struct fetch *)rpc->request;
    struct copy *copy;

    fetch->error = find_leading(fetch, &copy);
    if (fetch->error == ERR_NONE)
        fetch->end_offset = copy_end(copy);
    rpc_reply(rpc, fetch);
}

/* The follower's side ------------------------------------------------------------------------- */

static void fetch_next(void *context);

static bool is_current(const struct fetching *fetching)
{
    return fetching->copy->live.fetching == fetching;
}

static void back_off(struct fetching *fetching)
{
    fetching->backoff_ms =
        MIN(MAX(2 * fetching->backoff_ms, FIRST_BACKOFF_MS), plan.config.replica_fetch_backoff_ms);
    after(fetching->copy->broker->host, fetching->backoff_ms, fetch_next, fetching);
}

static void ask(struct fetching *fetching, void (*serve)(struct rpc *), void (*done)(struct rpc *))
{
    const struct copy *copy = fetching->copy;
    struct fetch *fetch =
        NEW(struct fetch, .history = copy->history, .follower = copy->broker->id,
            .broker_epoch = copy->broker->live.epoch, .leader_epoch = copy->replica.leader_epoch,
            .last_epoch = epochs_at(&copy->epochs, copy_end(copy) - 1), .offset = copy_end(copy),
            .diverging = {-1, -1});

    fetch->rpc = rpc_send((struct rpc){copy->broker->host, &sim.hosts[copy->replica.leader], fetch,
                                       serve, done, .context = fetching},
                          plan.config.replica_socket_timeout_ms);
}

static void cut(void *context)
{
    struct fetching *fetching = context;
    struct copy *copy = fetching->copy;
    struct epoch_end leaders = fetching->diverging;
    int64_t offset = fetching->cut_offset;

    if (!is_current(fetching))
        return;
    if (leaders.end_offset >= 0)
        offset = replica_cut_offset(&copy->replica, leaders,
                                    epochs_end(&copy->epochs, leaders.epoch, copy_end(copy)));
    if (offset >= copy_end(copy)) {
        back_off(fetching);
        return;
    }
    tally(TALLY_TRUNCATION);
    copy_truncate(copy, offset);
    copy_note_stored(copy);
    fetch_next(fetching);
}

/* It is the disk thread's work, so an order may come first. */
static void cut_soon(struct fetching *fetching, const struct fetch *fetch)
{
    fetching->diverging = fetch->diverging;
    fetching->cut_offset = fetch->end_offset;
    after(fetching->copy->broker->host, between(0, 10), cut, fetching);
}

static void on_end_offset(struct rpc *rpc)
{
    const struct fetch *fetch = rpc->response;

    if (fetch == NULL || fetch->error != ERR_NONE)
        back_off(rpc->context);
    else
        cut_soon(rpc->context, fetch);
}

static void on_fetched(struct rpc *rpc)
{
    struct fetching *fetching = rpc->context;
    const struct fetch *fetch = rpc->response;
    struct copy *copy = fetching->copy;

    if (!is_current(fetching))
        return;
    if (fetch != NULL && fetch->error == ERR_OFFSET_OUT_OF_RANGE) {
        ask(fetching, serve_end_offset, on_end_offset);
    } else if (fetch == NULL || fetch->error != ERR_NONE) {
        back_off(fetching);
    } else if (fetch->diverging.end_offset >= 0) {
        cut_soon(fetching, fetch);
    } else {
        for (size_t i = 0; i < fetch->cell_count; i++)
            copy_store(copy, fetch->cells[i].entry);
        if (fetch->cell_count > 0)
            copy_note_stored(copy);
        replica_learn_high_watermark(&copy->replica, fetch->high_watermark);
        fetching->backoff_ms = 0;
        fetch_next(fetching);
    }
}

static void fetch_next(void *context)
{
    struct fetching *fetching = context;
    const struct copy *copy = fetching->copy;

    if (!is_current(fetching))
        return;
    if (copy->replica.settled_offset < copy->replica.end_offset ||
        cluster_broker(copy->broker->live.cluster, copy->replica.leader) == NULL)
        back_off(fetching);
    else
        ask(fetching, serve_fetch, on_fetched);
}

void fetch_review(struct copy *copy)
{
    copy->live.fetching = NULL;
    if (copy->replica.role != ROLE_FOLLOWER || copy->replica.leader < 0)
        return;
    copy->live.fetching = NEW(struct fetching, .copy = copy);
    after(copy->broker->host, between(0, 2), fetch_next, copy->live.fetching);
}

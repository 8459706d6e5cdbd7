#include "tests/sim/session.h"

#include "common/base/containers.h"
#include "tests/sim/ledger.h"
#include "tests/sim/network.h"
#include "tests/sim/tree.h"

enum {
    TICK_MS = 200
};

struct job {
    struct scope *scope;
    struct zk_read *reads;
    struct zk_op *ops;
    size_t count;
    void (*read_done)(void *context, const struct znode *nodes);
    void (*write_done)(void *context, struct zk_outcome outcome);
    struct znode *nodes;
    struct zk_outcome outcome;
    struct job *prev, *next;
};

struct session {
    struct host *host;
    uint32_t life;
    int64_t id;

    /* The client's end. */
    uint32_t connection; /* 0 while there is none. */
    struct scope *scopes;
    struct job *jobs;
    int64_t up_at_ms; /* When its latest message arrives. */

    /* ZooKeeper's. */
    uint32_t served_connection;
    bool alive;
    int64_t heard_at_ms;
    int64_t down_at_ms;
    struct session *next;
};

/* Part of a job on its way up. On the way down: its answer, a watch's path, or else a reset. */
struct packet {
    struct session *session;
    uint32_t connection;
    struct job *job;
    size_t first, end;
    const char *path;
};

static struct ensemble {
    struct session *sessions;
    struct session *latest[HOST_COUNT];
    uint32_t connections;
    int64_t suspended_until_ms;
} ensemble;

static struct host *const zookeeper = &sim.hosts[HOST_ZOOKEEPER];

static bool has_client(const struct session *session)
{
    return session->host->life == session->life;
}

static void tell_scopes(struct session *session, const char *path)
{
    for (struct scope **at = &session->scopes; *at != NULL;) {
        struct scope *scope = *at;

        if (scope->closed) {
            *at = scope->next;
            continue;
        }
        if (scope->changed != NULL)
            scope->changed(scope->context, path);
        at = &scope->next;
    }
}

static void complete(const struct job *job)
{
    if (job->scope->closed)
        return;
    if (job->ops != NULL)
        job->write_done(job->scope->context, job->outcome);
    else
        job->read_done(job->scope->context, job->nodes);
}

static void receive(void *context)
{
    struct packet *packet = context;

    if (packet->connection != packet->session->connection)
        return;
    if (packet->job != NULL) {
        DL_DELETE(packet->session->jobs, packet->job);
        complete(packet->job);
    } else if (packet->path != NULL) {
        tell_scopes(packet->session, packet->path);
    } else {
        session_break(packet->session);
    }
}

static void send_down(struct session *session, struct job *job, const char *path)
{
    if (session->served_connection == 0 || !has_client(session))
        return;
    int64_t at_ms = sim.now_ms + network_delay_ms(zookeeper, session->host);
    session->down_at_ms = MAX(session->down_at_ms, at_ms);
    after(session->host, session->down_at_ms - sim.now_ms, receive,
          NEW(struct packet, session, session->served_connection, job, .path = path));
}

static void drop_connection(struct session *session)
{
    send_down(session, NULL, NULL);
    session->served_connection = 0;
}

static void notify(uint32_t hosts, const char *path)
{
    EACH_ID(id)
        if (hosts & host_bit(id))
            send_down(ensemble.latest[id], NULL, path);
}

static void serve_write(struct session *session, struct job *job)
{
    bool lost = !sim.calm && one_in(plan.zk_loss_odds);
    bool applied = !lost || one_in(2);

    if (lost) {
        TRACE("drops broker %d %s its write", session->host->id, applied ? "after" : "before");
        tally(applied ? TALLY_REPLY_LOST : TALLY_WRITE_LOST);
        drop_connection(session);
    }
    if (!applied)
        return;
    job->outcome = tree_write(job->ops, job->count, session->id);
    if (job->outcome.status == ZK_OK)
        ledger_written(session->host->id, job->ops, job->count);
    send_down(session, job, NULL);
}

static void serve(void *context)
{
    struct packet *packet = context;
    struct session *session = packet->session;
    struct job *job = packet->job;

    if (packet->connection != session->served_connection)
        return;
    if (job->ops != NULL) {
        serve_write(session, job);
        return;
    }
    for (size_t i = packet->first; i < packet->end; i++)
        job->nodes[i] = tree_read(&job->reads[i], session->host->id);
    if (packet->end == job->count)
        send_down(session, job, NULL);
}

/* Reads are pipelined, not atomic, so another session's write may come between two. */
static void send_up(struct session *session, struct job *job)
{
    size_t first = 0;

    do {
        bool splits = job->reads != NULL && job->count - first > 1 && one_in(4);
        size_t end = splits ? (size_t)between((int32_t)first + 1, (int32_t)job->count) : job->count;
        int64_t at_ms = sim.now_ms + network_delay_ms(session->host, zookeeper);

        session->up_at_ms = MAX(session->up_at_ms, at_ms);
        after(zookeeper, session->up_at_ms - sim.now_ms, serve,
              NEW(struct packet, session, session->connection, job, first, end, NULL));
        first = end;
    } while (first < job->count);
}

static void submit(struct job *job)
{
    struct session *session = job->scope->session;

    DL_APPEND(session->jobs, job);
    if (session->connection != 0)
        send_up(session, job);
}

void scope_read(struct scope *scope, const struct zk_read *reads, size_t count,
                void (*done)(void *context, const struct znode *nodes))
{
    struct job *job = NEW(struct job, scope, arena_memdup(&sim.arena, reads, count * sizeof *reads),
                          .count = count, .read_done = done,
                          .nodes = arena_array(&sim.arena, count, sizeof(struct znode)));

    for (size_t i = 0; i < count; i++)
        job->reads[i].path = arena_memdup(&sim.arena, reads[i].path, strlen(reads[i].path) + 1);
    submit(job);
}

void scope_write(struct scope *scope, const struct zk_op *ops, size_t count,
                 void (*done)(void *context, struct zk_outcome outcome))
{
    struct job *job =
        NEW(struct job, scope, .ops = arena_memdup(&sim.arena, ops, count * sizeof *ops),
            .count = count, .write_done = done);

    for (size_t i = 0; i < count; i++) {
        job->ops[i].path = arena_memdup(&sim.arena, ops[i].path, strlen(ops[i].path) + 1);
        job->ops[i].data = arena_copy(&sim.arena, ops[i].data);
    }
    submit(job);
}

struct scope *scope_open(struct scope draft)
{
    struct scope *scope = arena_memdup(&sim.arena, &draft, sizeof draft);

    LL_APPEND(scope->session->scopes, scope);
    return scope;
}

static bool can_talk(const struct session *session)
{
    return !network_is_cut(session->host, zookeeper) && !network_is_cut(zookeeper, session->host);
}

static void reconnect(void *context)
{
    struct session *session = context;
    struct scope *scope;
    struct job *job;

    if (sim.now_ms < ensemble.suspended_until_ms || !can_talk(session)) {
        after(session->host, between(50, 200), reconnect, session);
        return;
    }
    if (!session->alive && session->id != 0)
        LL_FOREACH(session->scopes, scope)
            if (!scope->closed && scope->expired != NULL)
                scope->expired(scope->context);
    session->connection = session->served_connection = ++ensemble.connections;
    if (!session->alive)
        session->id = session->connection;
    session->alive = true;
    session->heard_at_ms = session->up_at_ms = session->down_at_ms = sim.now_ms;
    ensemble.latest[session->host->id] = session;
    tree_forget_watches(session->host->id);
    DL_FOREACH(session->jobs, job)
        if (!job->scope->closed)
            send_up(session, job);
    tell_scopes(session, NULL);
}

void session_break(struct session *session)
{
    struct job *sent = session->jobs, *job, *next;

    if (session->connection == 0)
        return;
    TRACE("has lost its connection to ZooKeeper");
    session->connection = 0;
    session->jobs = NULL;
    DL_FOREACH_SAFE(sent, job, next) {
        /* A copy, since ZooKeeper may yet carry out the original. */
        struct job *left = arena_memdup(&sim.arena, job, sizeof *job);

        left->outcome = (struct zk_outcome){.status = ZK_LOST};
        if (left->ops != NULL || left->scope->closed)
            complete(left);
        else
            DL_APPEND(session->jobs, left);
    }
    after(session->host, between(1, 100), reconnect, session);
}

void session_expire(struct session *session)
{
    if (!session->alive)
        return;
    TRACE("a session of broker %d ends", session->host->id);
    session->alive = false;
    drop_connection(session);
    tree_end_session(session->id);
}

struct session *session_open(struct host *host)
{
    struct session *session = NEW(struct session, host, host->life, .id = 0);

    LL_PREPEND(ensemble.sessions, session);
    after(host, between(1, 20), reconnect, session);
    return session;
}

int64_t session_id(const struct session *session)
{
    return session->id;
}

bool session_connected(const struct session *session)
{
    return session->connection != 0;
}

static void give_up(void *context)
{
    session_break(context);
}

/* Stands in for the pings in both directions. */
static void tick(void *context)
{
    int64_t timeout_ms = plan.config.zookeeper_session_timeout_ms;
    struct session *session;

    LL_FOREACH(ensemble.sessions, session) {
        bool pings = has_client(session) && session->host->paused_until_ms <= sim.now_ms &&
                     session->connection != 0 && session->connection == session->served_connection;
        int64_t silent_ms = sim.now_ms - session->heard_at_ms;

        if ((pings && can_talk(session)) || sim.now_ms < ensemble.suspended_until_ms) {
            session->heard_at_ms = sim.now_ms;
        } else if (session->alive && silent_ms > timeout_ms) {
            tally(TALLY_EXPIRY);
            session_expire(session);
        } else if (pings && silent_ms > timeout_ms * 2 / 3) {
            after(session->host, 0, give_up, session);
        }
    }
    after(zookeeper, TICK_MS, tick, context);
}

void sessions_suspend(int64_t for_ms)
{
    struct session *session;

    ensemble.suspended_until_ms = MAX(ensemble.suspended_until_ms, sim.now_ms + for_ms);
    LL_FOREACH(ensemble.sessions, session)
        drop_connection(session);
}

void sessions_begin(void)
{
    ensemble = (struct ensemble){0};
    tree_begin(notify);
    tree_make_base_paths();
    after(zookeeper, TICK_MS, tick, NULL);
}

void sessions_end(void)
{
    tree_end();
}

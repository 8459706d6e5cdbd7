#include "broker/cli/zookeeper.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>

enum {
    SESSION_TIMEOUT_MS = 30000,
    /* With the longest chroot, a write of this size is still under ZooKeeper's limit. */
    WRITE_MAX_BYTES = 400 * 1000,
    WRITE_MAX_OPS = 1500,
};

struct zookeeper {
    const char *connect;
    struct logins logins;
    bool protects;
    int64_t timeout_ms;
    struct arena *arena;
    struct loop *loop;
    struct zk *zk;
    struct timer deadline;
    sem_t done;

    /* The call under way, which the loop's thread has to itself until `done`. */
    struct zk_scope *scope;
    const struct zk_read *reads;
    const struct zk_op *ops;
    const char *const *paths;
    struct protection_report *report; /* NULL again once the call has ended. */
    size_t count;
    struct znode *nodes;
    struct error *err;
    bool ok;
};

static void end_call(struct zookeeper *zookeeper, bool ok)
{
    timer_stop(&zookeeper->deadline);
    zk_scope_free(zookeeper->scope);
    zookeeper->report = NULL;
    zookeeper->reads = NULL;
    zookeeper->ops = NULL;
    zookeeper->ok = ok;
    sem_post(&zookeeper->done);
}

static void on_deadline(struct timer *timer)
{
    struct zookeeper *zookeeper = CONTAINER_OF(timer, struct zookeeper, deadline);
    const char *trouble = zk_trouble(zookeeper->zk);

    error_set(zookeeper->err, ERR_REQUEST_TIMED_OUT,
              "ZooKeeper at %s did not answer within %" PRId64 " ms (%s)", zookeeper->connect,
              zookeeper->timeout_ms, trouble ? trouble : "it is connected; raise --timeout");
    end_call(zookeeper, false);
}

static struct znode copy_node(struct znode node, struct arena *arena)
{
    node.data = arena_copy(arena, node.data);
    node.children.items =
        arena_memdup(arena, node.children.items, node.children.count * sizeof(char *));
    EACH(name, node.children)
        *name = arena_memdup(arena, *name, strlen(*name) + 1);
    return node;
}

static void on_read(void *context, const struct znode *nodes)
{
    struct zookeeper *zookeeper = context;
    bool ok = true;

    zookeeper->nodes = arena_array(zookeeper->arena, zookeeper->count, sizeof *nodes);
    for (size_t i = 0; ok && i < zookeeper->count; i++) {
        zookeeper->nodes[i] = copy_node(nodes[i], zookeeper->arena);
        if (nodes[i].status != ZK_OK && nodes[i].status != ZK_NO_NODE)
            ok = fail(zookeeper->err, ERR_UNKNOWN_SERVER_ERROR, "cannot read %s: %s",
                      zookeeper->reads[i].path, zk_status_text(nodes[i].status));
    }
    end_call(zookeeper, ok);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct zookeeper *zookeeper = context;

    if (outcome.status != ZK_OK)
        error_set(zookeeper->err, ERR_UNKNOWN_SERVER_ERROR, "cannot write %s: %s",
                  zookeeper->ops ? zookeeper->ops[outcome.failed_op].path
                                 : zookeeper->paths[outcome.failed_op],
                  zk_status_text(outcome.status));
    end_call(zookeeper, outcome.status == ZK_OK);
}

static void on_progress(void *context)
{
    struct zookeeper *zookeeper = context;

    if (zookeeper->report != NULL)
        timer_start(&zookeeper->deadline, zookeeper->timeout_ms);
}

static void on_protected(void *context, const struct protection_report *report,
                         const struct error *err)
{
    struct zookeeper *zookeeper = context;

    if (zookeeper->report == NULL)
        return;
    if (report != NULL)
        *zookeeper->report = *report;
    else
        *zookeeper->err = *err;
    end_call(zookeeper, report != NULL);
}

static void begin_call(void *argument)
{
    static const struct zk_listener listener = {0};
    struct zookeeper *zookeeper = argument;

    zookeeper->scope = zk_scope_new(zookeeper->zk, &listener, zookeeper);
    timer_start(&zookeeper->deadline, zookeeper->timeout_ms);
    if (zookeeper->report != NULL)
        protection_apply(zookeeper->zk, PROTECT_ALL, on_protected, on_progress, zookeeper);
    else if (zookeeper->reads != NULL)
        zk_read(zookeeper->scope, zookeeper->reads, zookeeper->count, on_read);
    else if (zookeeper->ops != NULL)
        zk_write(zookeeper->scope, zookeeper->ops, zookeeper->count, on_written);
    else
        zk_make_paths(zookeeper->scope, zookeeper->paths, zookeeper->count, on_written);
}

static bool call(struct zookeeper *zookeeper, size_t count, struct error *err)
{
    zookeeper->count = count;
    zookeeper->err = err;
    loop_call(zookeeper->loop, begin_call, zookeeper);
    while (sem_wait(&zookeeper->done) != 0)
        INVARIANT(errno == EINTR);
    return zookeeper->ok;
}

static void open_session(void *argument)
{
    struct zookeeper *zookeeper = argument;

    timer_init(&zookeeper->deadline, zookeeper->loop, on_deadline);
    zookeeper->zk = zk_new(zookeeper->loop, zookeeper->connect, SESSION_TIMEOUT_MS, zookeeper->err);
    if (zookeeper->zk == NULL)
        return;
    zk_log_in(zookeeper->zk, zookeeper->logins, zookeeper->protects);
    zk_make_secondary(zookeeper->zk);
}

static struct zookeeper *open_for(struct invocation *invocation, bool protects, struct error *err)
{
    struct zookeeper *zookeeper = arena_alloc(&invocation->arena, sizeof *zookeeper);
    struct logins logins = {0};

    EACH(path, invocation->values[OPTION_ZOOKEEPER_CREDENTIALS])
        if (!logins_load(*path, &invocation->arena, &logins, err))
            return NULL;
    *zookeeper = (struct zookeeper){.connect = invocation->values[OPTION_ZOOKEEPER].items[0],
                                    .logins = logins,
                                    .protects = protects && logins.count > 0,
                                    .timeout_ms = invocation->numbers[OPTION_TIMEOUT],
                                    .arena = &invocation->arena,
                                    .loop = loop_new("zookeeper", LOOP_EVENTS),
                                    .err = err};
    sem_init(&zookeeper->done, 0, 0);
    loop_call(zookeeper->loop, open_session, zookeeper);
    if (zookeeper->zk != NULL)
        return zookeeper;
    zookeeper_finish(zookeeper);
    return NULL;
}

struct zookeeper *zookeeper_open_for(struct invocation *invocation, struct error *err)
{
    return open_for(invocation, true, err);
}

struct zookeeper *zookeeper_open_unprotecting(struct invocation *invocation, struct error *err)
{
    return open_for(invocation, false, err);
}

static void close_session(void *zk)
{
    zk_free(zk);
}

void zookeeper_finish(struct zookeeper *zookeeper)
{
    if (zookeeper == NULL)
        return;
    loop_call(zookeeper->loop, close_session, zookeeper->zk);
    loop_free(zookeeper->loop);
    sem_destroy(&zookeeper->done);
}

const struct znode *zookeeper_read(struct zookeeper *zookeeper, const struct zk_read *reads,
                                   size_t count, struct error *err)
{
    if (count == 0)
        return arena_array(zookeeper->arena, 0, sizeof(struct znode));
    zookeeper->reads = reads;
    return call(zookeeper, count, err) ? zookeeper->nodes : NULL;
}

bool zookeeper_write(struct zookeeper *zookeeper, const struct zk_op *ops, size_t count,
                     struct error *err)
{
    zookeeper->ops = ops;
    return call(zookeeper, count, err);
}

bool zookeeper_write_many(struct zookeeper *zookeeper, const struct zk_op *ops, size_t count,
                          struct error *err)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t bytes = zk_op_bytes(&ops[end++]);

        while (end < count && end - first < WRITE_MAX_OPS &&
               bytes + zk_op_bytes(&ops[end]) <= WRITE_MAX_BYTES)
            bytes += zk_op_bytes(&ops[end++]);
        if (!zookeeper_write(zookeeper, ops + first, end - first, err))
            return false;
    }
    return true;
}

bool zookeeper_make_paths(struct zookeeper *zookeeper, const char *const *paths, size_t count,
                          struct error *err)
{
    zookeeper->paths = paths;
    return call(zookeeper, count, err);
}

bool zookeeper_protect(struct zookeeper *zookeeper, struct protection_report *report,
                       struct error *err)
{
    zookeeper->report = report;
    return call(zookeeper, 0, err);
}

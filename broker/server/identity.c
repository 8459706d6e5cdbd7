#include "broker/server/identity.h"

#include "common/base/logging.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/session.h"

struct inquiry {
    struct zk *zk;
    struct zk_scope *scope;
    const struct config *config;
    struct identity identity;
    bool paths_made;
    struct timer deadline;
    identity_done *done;
    void *context;
    struct error err;
    struct arena arena;
};

static void finish(struct inquiry *inquiry, bool ok)
{
    timer_stop(&inquiry->deadline);
    zk_scope_free(inquiry->scope);
    inquiry->done(inquiry->context, ok ? &inquiry->identity : NULL, ok ? NULL : &inquiry->err);
    arena_free(&inquiry->arena);
    free(inquiry);
}

static void give_up(struct inquiry *inquiry, const char *path, enum zk_status status)
{
    error_set(&inquiry->err, ERR_UNKNOWN_SERVER_ERROR, "cannot use %s in ZooKeeper at %s: %s", path,
              inquiry->config->zookeeper_connect, zk_status_text(status));
    finish(inquiry, false);
}

static void settle_broker_id(struct inquiry *inquiry);

static void on_sequence_bumped(void *context, struct zk_outcome outcome)
{
    struct inquiry *inquiry = context;
    int64_t id = (int64_t)inquiry->config->reserved_broker_max_id + outcome.version;

    if (outcome.status == ZK_LOST) {
        settle_broker_id(inquiry); /* A number may go unused, which does no harm. */
    } else if (outcome.status != ZK_OK) {
        give_up(inquiry, PATH_BROKER_SEQUENCE, outcome.status);
    } else if (id > INT32_MAX) {
        error_set(&inquiry->err, ERR_INVALID_CONFIG,
                  "no broker id is left above reserved.broker.max.id; lower it or set broker.id");
        finish(inquiry, false);
    } else {
        inquiry->identity.broker_id = (int32_t)id;
        LOG_INFO("generated broker id %d", inquiry->identity.broker_id);
        finish(inquiry, true);
    }
}

static void settle_broker_id(struct inquiry *inquiry)
{
    struct zk_op bump = {ZK_SET, PATH_BROKER_SEQUENCE, SLICE_EMPTY, ZK_ANY_VERSION};

    if (inquiry->identity.broker_id >= 0) {
        finish(inquiry, true);
    } else if (inquiry->config->broker_id_generation) {
        zk_write(inquiry->scope, &bump, 1, on_sequence_bumped);
    } else {
        error_set(&inquiry->err, ERR_INVALID_CONFIG,
                  "this broker has no id; set broker.id, or broker.id.generation.enable=true");
        finish(inquiry, false);
    }
}

static bool accept_cluster_id(struct inquiry *inquiry, const struct znode *node)
{
    const char *ours = inquiry->identity.cluster_id;
    const char *connect = inquiry->config->zookeeper_connect;

    if (node->status == ZK_NO_NODE)
        return ours == NULL ||
               fail(&inquiry->err, ERR_INCONSISTENT_CLUSTER_ID,
                    "the log directories belong to cluster %s, but ZooKeeper at %s holds no "
                    "cluster. Check zookeeper.connect and its chroot, or restore ZooKeeper's data. "
                    "Nothing was changed",
                    ours, connect);
    const char *theirs = cluster_id_decode(node->data, &inquiry->arena, &inquiry->err);
    if (theirs == NULL) {
        error_prefix(&inquiry->err, "repair " PATH_CLUSTER_ID " in ZooKeeper at %s", connect);
        return false;
    }
    if (ours != NULL && strcmp(ours, theirs) != 0)
        return fail(&inquiry->err, ERR_INCONSISTENT_CLUSTER_ID,
                    "the log directories belong to cluster %s, but ZooKeeper at %s holds cluster "
                    "%s. Check zookeeper.connect, its chroot and log.dirs. Nothing was changed",
                    ours, connect, theirs);
    inquiry->identity.cluster_id = theirs;
    return true;
}

static void read_cluster_id(struct inquiry *inquiry);

static void on_cluster_founded(void *context, struct zk_outcome outcome)
{
    if (outcome.status == ZK_OK || outcome.status == ZK_NODE_EXISTS || outcome.status == ZK_LOST)
        read_cluster_id(context);
    else
        give_up(context, PATH_CLUSTER_ID, outcome.status);
}

static void on_paths_made(void *context, struct zk_outcome outcome)
{
    struct inquiry *inquiry = context;
    size_t count;

    inquiry->paths_made = true;
    if (outcome.status == ZK_OK)
        read_cluster_id(inquiry);
    else
        give_up(inquiry, paths_base(&count)[outcome.failed_op], outcome.status);
}

static void on_cluster_id(void *context, const struct znode *node)
{
    struct inquiry *inquiry = context;

    if (node->status != ZK_OK && node->status != ZK_NO_NODE) {
        give_up(inquiry, PATH_CLUSTER_ID, node->status);
    } else if (!accept_cluster_id(inquiry, node)) {
        finish(inquiry, false);
    } else if (!inquiry->paths_made) {
        size_t count;
        const char *const *paths = paths_base(&count);
        zk_make_paths(inquiry->scope, paths, count, on_paths_made);
    } else if (node->status == ZK_NO_NODE) {
        struct slice data = cluster_id_encode(uuid_format(uuid_random()).text, &inquiry->arena);
        struct zk_op create = {.kind = ZK_CREATE, .path = PATH_CLUSTER_ID, .data = data};
        zk_write(inquiry->scope, &create, 1, on_cluster_founded);
    } else {
        settle_broker_id(inquiry);
    }
}

static void read_cluster_id(struct inquiry *inquiry)
{
    zk_read(inquiry->scope, &(struct zk_read){.path = PATH_CLUSTER_ID}, 1, on_cluster_id);
}

static void on_deadline(struct timer *timer)
{
    struct inquiry *inquiry = CONTAINER_OF(timer, struct inquiry, deadline);
    const struct config *config = inquiry->config;
    const char *trouble = zk_trouble(inquiry->zk);

    if (trouble == NULL) { /* It is only slow. */
        timer_start(timer, config->zookeeper_connection_timeout_ms);
        return;
    }
    error_set(&inquiry->err, ERR_REQUEST_TIMED_OUT,
              "cannot reach ZooKeeper at %s within %d ms (%s); check that it is running, and "
              "zookeeper.connect and zookeeper.connection.timeout.ms",
              config->zookeeper_connect, config->zookeeper_connection_timeout_ms, trouble);
    finish(inquiry, false);
}

static void on_closing(void *context)
{
    struct inquiry *inquiry = context;

    error_set(&inquiry->err, ERR_BROKER_NOT_AVAILABLE, "stopped while waiting for ZooKeeper");
    finish(inquiry, false);
}

void identity_resolve(struct zk *zk, const struct config *config, const struct identity *known,
                      identity_done *done, void *context)
{
    static const struct zk_listener listener = {.closing = on_closing};
    struct inquiry *inquiry = xmalloc(sizeof *inquiry);

    *inquiry = (struct inquiry){
        .zk = zk, .config = config, .identity = *known, .done = done, .context = context};
    if (known->broker_id < 0)
        inquiry->identity.broker_id = config->broker_id;
    inquiry->scope = zk_scope_new(zk, &listener, inquiry);
    timer_init(&inquiry->deadline, zk_loop(zk), on_deadline);
    timer_start(&inquiry->deadline, config->zookeeper_connection_timeout_ms);
    read_cluster_id(inquiry);
}

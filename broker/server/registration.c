/* Every step starts from a fresh look at the znode, so a lost reply, an expired session and an edit
 * by hand all take the same path. One look or write is under way at a time. */
#include "broker/server/registration.h"

#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/eviction.h"
#include "common/zk/paths.h"
#include "common/zk/peers.h"

#include <inttypes.h>

enum {
    NOT_REGISTERED = -1,
    /* Whatever made a live broker look dead would do so again. */
    WARY_MS = 10 * 60 * 1000,
};

enum look {
    LOOK_CLUSTER_ID,
    LOOK_SELF,
    LOOK_INCARNATION,
    LOOK_BROKERS,
    LOOK_COUNT,
};

struct registration {
    struct zk *zk;
    struct zk_scope *scope; /* NULL after a failure. */
    struct registration_spec spec;
    const char *path;
    const char *incarnation_path;
    const char *cluster_id; /* As first seen. */
    int64_t timestamp_ms;
    struct arena arena;

    int64_t epoch;
    int64_t lost_epoch;  /* Until it is known why that one went, and otherwise NOT_REGISTERED. */
    struct timer wary;   /* Pending after a wrong eviction. */
    int64_t own_session; /* The last one that tried to create the znode, or 0. */
    int64_t spent_epoch; /* A znode of ours that has it is to be replaced. */
    bool ever_registered;
    bool stopping;
    bool withdrawn;
    bool busy;
    bool look_again;

    int64_t rival_zxid; /* Of the other broker's znode that is being waited out. */
    struct timer patience;

    bool replacing; /* The next creation deletes a znode of `replaced_version` first. */
    int32_t replaced_version;
    peer_ids others; /* The brokers whose addresses are being read. */
};

static void look(struct registration *registration);

/* Like the other callbacks, `failed` may stop the registration, so nothing may follow it. */
static void give_up(struct registration *registration, const struct error *err)
{
    zk_scope_free(registration->scope);
    registration->scope = NULL;
    timer_stop(&registration->patience);
    registration->spec.failed(registration->spec.context, err);
}

static void rest(struct registration *registration)
{
    registration->busy = false;
    if (registration->look_again)
        look(registration);
}

static bool encode(const struct registration *registration, struct arena *arena, struct slice *out,
                   struct error *err)
{
    const struct registration_spec *spec = &registration->spec;
    struct broker_znode znode = {
        .endpoints = {arena_array(arena, spec->endpoint_count, sizeof(struct broker_endpoint)),
                      spec->endpoint_count},
        .rack = spec->config->rack,
        .directory_ids = {spec->directory_ids, spec->directory_count},
        .lossy = spec->lossy,
        .stopping = registration->stopping,
        .fast_failover = spec->config->fast_failover && !timer_pending(&registration->wary),
    };

    for (size_t i = 0; i < spec->endpoint_count; i++)
        znode.endpoints.items[i] =
            (struct broker_endpoint){.listener = spec->endpoints[i].listener,
                                     .host = spec->endpoints[i].host,
                                     .port = spec->endpoints[i].port,
                                     .security_protocol = (int16_t)spec->endpoints[i].protocol};
    return broker_znode_encode(&znode, registration->timestamp_ms, arena, out, err);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct registration *registration = context;
    struct error err;

    if (outcome.status == ZK_DENIED || outcome.status == ZK_REFUSED ||
        outcome.status == ZK_TOO_LARGE || outcome.status == ZK_NOT_EMPTY) {
        error_set(&err, ERR_UNKNOWN_SERVER_ERROR, "cannot register at %s: %s", registration->path,
                  zk_status_text(outcome.status));
        give_up(registration, &err);
        return;
    }
    registration->look_again = true;
    rest(registration);
}

static bool check_address(const struct registration *registration, int32_t other_id,
                          const struct znode *node, struct arena *arena, struct error *err)
{
    const struct registration_spec *spec = &registration->spec;
    struct broker_znode other;

    if (node->status != ZK_OK || !broker_znode_decode(node->data, arena, &other, err))
        return true;
    EACH(theirs, other.endpoints)
        for (size_t i = 0; i < spec->endpoint_count; i++)
            if (theirs->port == spec->endpoints[i].port &&
                strcasecmp(theirs->host, spec->endpoints[i].host) == 0)
                return fail(err, ERR_INVALID_CONFIG,
                            "broker %d already advertises %s:%d; give each broker its own "
                            "advertised.listeners",
                            other_id, theirs->host, theirs->port);
    return true;
}

static void on_others_read(void *context, const struct znode *nodes)
{
    struct registration *registration = context;
    struct arena arena = {0};
    struct error err;
    struct zk_op ops[] = {
        {.kind = ZK_DELETE, .path = registration->path, .version = registration->replaced_version},
        {.kind = ZK_CREATE_EPHEMERAL, .path = registration->path},
        {.kind = ZK_SET, .path = registration->incarnation_path, .version = ZK_ANY_VERSION},
    };

    registration->timestamp_ms = clock_wall_ms();
    bool ok = encode(registration, &arena, &ops[1].data, &err);
    for (size_t i = 0; ok && i < registration->others.count; i++)
        ok = check_address(registration, registration->others.items[i], &nodes[i], &arena, &err);
    if (ok) {
        size_t first = registration->replacing ? 0 : 1;
        registration->own_session = zk_session_id(registration->zk);
        zk_write(registration->scope, ops + first, ARRAY_LEN(ops) - first, on_written);
    }
    arena_free(&arena);
    if (!ok)
        give_up(registration, &err);
}

static void claim(struct registration *registration, const struct znode *nodes)
{
    const struct znode *brokers = &nodes[LOOK_BROKERS];

    timer_stop(&registration->patience);
    if (brokers->status == ZK_NO_NODE || nodes[LOOK_INCARNATION].status == ZK_NO_NODE) {
        const char *paths[] = {PATH_BROKERS, registration->incarnation_path};
        zk_make_paths(registration->scope, paths, ARRAY_LEN(paths), on_written);
        return;
    }
    registration->replacing = nodes[LOOK_SELF].status == ZK_OK;
    registration->replaced_version = nodes[LOOK_SELF].version;
    peers_read(registration->scope, brokers, registration->spec.broker_id, &registration->others,
               on_others_read);
}

/* We hold the lock of our directories, so at start-up a znode that names one is a dead process's.
 * Later it may be that of a broker started on a copy of them, and evicting it would never end. */
static bool is_left_over(const struct registration *registration, const struct znode *node,
                         struct arena *arena)
{
    struct broker_znode holder;
    struct error err;

    /* One that no session owns was made by hand, and no broker stands behind it. */
    if (node->owner == 0 || node->owner == registration->own_session)
        return true;
    if (registration->ever_registered || !broker_znode_decode(node->data, arena, &holder, &err))
        return false;
    EACH(id, holder.directory_ids)
        for (size_t i = 0; i < registration->spec.directory_count; i++)
            if (!uuid_is_zero(*id) && uuid_equal(*id, registration->spec.directory_ids[i]))
                return true;
    return false;
}

static bool wait_out(struct registration *registration, const struct znode *node,
                     struct arena *arena, struct error *err)
{
    struct broker_znode holder;
    struct slice where = slice_of("an unknown address");
    int32_t id = registration->spec.broker_id;

    if (broker_znode_decode(node->data, arena, &holder, err))
        where = arena_printf(arena, "%s:%d", holder.endpoints.items[0].host,
                             holder.endpoints.items[0].port);
    if (node->created_zxid != registration->rival_zxid) {
        /* Two, because ZooKeeper rounds an expiry up to its next tick. */
        int64_t wait_ms = 2 * (int64_t)zk_session_timeout_ms(registration->zk);
        LOG_WARN("broker id %d is held by %.*s; waiting up to %" PRId64 " ms for it to go", id,
                 SLICE_ARGS(where), wait_ms);
        registration->rival_zxid = node->created_zxid;
        timer_start(&registration->patience, wait_ms);
    } else if (!timer_pending(&registration->patience)) {
        return fail(err, ERR_DUPLICATE_BROKER_REGISTRATION,
                    "broker id %d is already registered by a live broker at %.*s; give each broker "
                    "its own broker.id",
                    id, SLICE_ARGS(where));
    }
    rest(registration);
    return true;
}

/* Joining a ZooKeeper that has lost its data would start epochs and topics over again. */
static bool check_cluster(struct registration *registration, const struct znode *node,
                          struct arena *arena, struct error *err)
{
    const char *id = cluster_id_decode(node->data, arena, err);

    if (id == NULL && err->code == ERR_INCONSISTENT_CLUSTER_ID)
        return false; /* It is being restored. */
    if (registration->cluster_id == NULL && id != NULL)
        registration->cluster_id = arena_memdup(&registration->arena, id, strlen(id) + 1);
    if (node->status == ZK_NO_NODE || (id != NULL && strcmp(id, registration->cluster_id) != 0))
        return fail(err, ERR_INCONSISTENT_CLUSTER_ID,
                    "ZooKeeper at %s no longer holds this cluster (" PATH_CLUSTER_ID " is %s). "
                    "Restore ZooKeeper's data; the logs are untouched",
                    registration->spec.config->zookeeper_connect, id ? id : "missing");
    return true;
}

static void note_eviction(struct registration *registration, const struct znode *incarnation)
{
    int32_t evictor_id;

    if (eviction_recorded(incarnation->data, registration->lost_epoch, &evictor_id)) {
        LOG_WARN("broker %d took this broker for crashed, because its advertised address refused a "
                 "connection; check what stands between them. Fast failover of this broker is off "
                 "for ten minutes",
                 evictor_id);
        timer_start(&registration->wary, WARY_MS);
    }
    registration->lost_epoch = NOT_REGISTERED;
}

static bool pursue(struct registration *registration, const struct znode *nodes,
                   struct arena *arena, struct error *err)
{
    const struct znode *self = &nodes[LOOK_SELF];

    if (!check_cluster(registration, &nodes[LOOK_CLUSTER_ID], arena, err))
        return false;
    note_eviction(registration, &nodes[LOOK_INCARNATION]);
    if (self->status != ZK_OK && self->status != ZK_NO_NODE)
        return fail(err, ERR_UNKNOWN_SERVER_ERROR, "cannot read %s: %s", registration->path,
                    zk_status_text(self->status));
    if (self->status == ZK_OK && !is_left_over(registration, self, arena))
        return wait_out(registration, self, arena, err);
    if (self->status == ZK_OK)
        LOG_INFO("replacing the registration that this broker left behind");
    claim(registration, nodes);
    return true;
}

static bool keep_current(struct registration *registration, const struct znode *self,
                         struct arena *arena, struct error *err)
{
    struct zk_op set = {.kind = ZK_SET, .path = registration->path, .version = self->version};

    if (!encode(registration, arena, &set.data, err))
        return false;
    if (slice_equal(set.data, self->data))
        rest(registration);
    else
        zk_write(registration->scope, &set, 1, on_written);
    return true;
}

static void lose(struct registration *registration)
{
    if (!registration->withdrawn && registration->epoch != registration->spent_epoch)
        LOG_WARN("%s is gone; registering again", registration->path);
    registration->lost_epoch = registration->epoch;
    registration->epoch = NOT_REGISTERED;
    look(registration);
    registration->spec.lost(registration->spec.context);
}

static void stay_out(struct registration *registration, const struct znode *self, bool ours)
{
    const struct zk_op delete = {ZK_DELETE, registration->path, {0}, self->version};

    if (ours)
        zk_write(registration->scope, &delete, 1, on_written);
    else
        rest(registration);
}

static void on_looked(void *context, const struct znode *nodes)
{
    struct registration *registration = context;
    const struct znode *self = &nodes[LOOK_SELF];
    bool ours = self->owner != 0 && self->owner == zk_session_id(registration->zk);
    struct arena arena = {0};
    struct error err;

    if (registration->epoch != NOT_REGISTERED &&
        (!ours || self->created_zxid != registration->epoch)) {
        registration->busy = false;
        lose(registration);
        return;
    }
    if (registration->withdrawn || (ours && self->created_zxid == registration->spent_epoch)) {
        stay_out(registration, self, ours);
        return;
    }
    bool ok = ours ? keep_current(registration, self, &arena, &err)
                   : pursue(registration, nodes, &arena, &err);
    arena_free(&arena);
    if (!ok) {
        give_up(registration, &err);
    } else if (ours && registration->epoch == NOT_REGISTERED) {
        registration->epoch = self->created_zxid;
        registration->own_session = self->owner;
        registration->ever_registered = true;
        registration->spec.registered(registration->spec.context, registration->epoch);
    }
}

static void look(struct registration *registration)
{
    const struct zk_read reads[LOOK_COUNT] = {
        [LOOK_CLUSTER_ID] = {.path = PATH_CLUSTER_ID},
        [LOOK_SELF] = {.path = registration->path, .watch = true},
        [LOOK_INCARNATION] = {.path = registration->incarnation_path},
        [LOOK_BROKERS] = {.path = PATH_BROKERS, .children = true},
    };

    registration->look_again = registration->busy;
    if (registration->busy || registration->scope == NULL)
        return;
    registration->busy = true;
    zk_read(registration->scope, reads, LOOK_COUNT, on_looked);
}

static void on_changed(void *context, const char *path)
{
    struct registration *registration = context;

    /* A ZooKeeper that restarts gives every session its full timeout again. */
    if (path == NULL)
        registration->rival_zxid = 0;
    if (path == NULL || strcmp(path, registration->path) == 0)
        look(registration);
}

static void on_expired(void *context)
{
    struct registration *registration = context;

    if (registration->epoch != NOT_REGISTERED)
        lose(registration);
}

static void on_patience_over(struct timer *timer)
{
    look(CONTAINER_OF(timer, struct registration, patience));
}

static void on_wary_over(struct timer *timer)
{
    look(CONTAINER_OF(timer, struct registration, wary));
}

struct registration *registration_start(struct loop *loop, struct zk *zk,
                                        const struct registration_spec *spec)
{
    static const struct zk_listener listener = {.changed = on_changed, .expired = on_expired};
    struct registration *registration = xmalloc(sizeof *registration);

    *registration = (struct registration){
        .zk = zk, .spec = *spec, .epoch = NOT_REGISTERED, .lost_epoch = NOT_REGISTERED};
    registration->path = path_broker(&registration->arena, spec->broker_id);
    registration->incarnation_path = path_incarnation(&registration->arena, spec->broker_id);
    registration->scope = zk_scope_new(zk, &listener, registration);
    timer_init(&registration->patience, loop, on_patience_over);
    timer_init(&registration->wary, loop, on_wary_over);
    look(registration);
    return registration;
}

void registration_clear_lossy(struct registration *registration)
{
    if (!registration->spec.lossy)
        return;
    registration->spec.lossy = false;
    look(registration);
}

void registration_renew(struct registration *registration, int64_t broker_epoch)
{
    registration->spent_epoch = broker_epoch;
    look(registration);
}

void registration_announce_stop(struct registration *registration)
{
    registration->stopping = true;
    look(registration);
}

void registration_withdraw(struct registration *registration, bool withdrawn)
{
    registration->withdrawn = withdrawn;
    look(registration);
}

void registration_stop(struct registration *registration)
{
    if (registration == NULL)
        return;
    zk_scope_free(registration->scope);
    timer_stop(&registration->patience);
    timer_stop(&registration->wary);
    VEC_FREE(registration->others);
    arena_free(&registration->arena);
    free(registration);
}

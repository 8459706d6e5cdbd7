#include "controller/lookout.h"

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/logging.h"
#include "common/net/peer.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "controller/vigil.h"

#include <inttypes.h>

/* In this order, a registration that falls between the two fails the eviction. */
enum look {
    LOOK_INCARNATION,
    LOOK_REGISTRATION,
    LOOK_COUNT,
};

/* One other broker. */
struct ward {
    struct lookout *lookout;
    int32_t broker_id;
    struct zk_scope *scope;
    struct zk_read looks[LOOK_COUNT];
    struct vigil vigil;
    struct peer *peer;
    struct timer pause;
    bool listed;
    struct arena arena;
    struct ward *prev, *next;
};

struct lookout {
    struct zk *zk;
    struct zk_scope *scope;
    const struct config *config;
    struct client_security *security;
    int32_t broker_id;
    char *client_id;
    const struct lookout_events *events;
    void *context;
    struct ward *wards;
};

static void look(struct ward *ward);

static void on_ended(void *context)
{
    struct ward *ward = context;
    struct vigil_effects fx =
        vigil_ended(&ward->vigil, peer_was_refused(ward->peer), clock_monotonic_ms());

    if (fx.crashed)
        ward->lookout->events->crashed(ward->lookout->context, &ward->vigil.probed);
    if (fx.read)
        timer_start(&ward->pause, fx.pause_ms);
}

static void on_broken(void *context)
{
    struct ward *ward = context;

    ward->lookout->events->silence(ward->lookout->context, ward->broker_id, true);
    on_ended(ward);
}

static void on_probed(void *context, void *response, const struct error *err)
{
    struct ward *ward = context;

    (void)err;
    if (response == NULL) {
        on_ended(ward);
        return;
    }
    ward->lookout->events->silence(ward->lookout->context, ward->broker_id, false);
    if (vigil_answered(&ward->vigil, clock_monotonic_ms()))
        LOG_INFO("watching broker %d, of epoch %" PRId64 ", for a crash", ward->broker_id,
                 ward->vigil.probed.epoch);
}

static void hang_up(struct ward *ward)
{
    peer_free(ward->peer);
    ward->peer = NULL;
}

/* A request, and not only a connection: the kernel may drop a handshake's last packet without a
 * word as the listener closes, and only sending shows that. */
static void probe(struct ward *ward, const struct broker_endpoint *endpoint, int64_t timeout_ms)
{
    struct lookout *lookout = ward->lookout;

    timer_stop(&ward->pause);
    if (ward->peer == NULL) {
        ward->peer = peer_new(zk_loop(lookout->zk), lookout->security, lookout->client_id,
                              endpoint->host, endpoint->port);
        peer_on_idle_close(ward->peer, on_broken, ward);
    }
    peer_send(ward->peer, API_API_VERSIONS, 0, &(struct api_versions_request){0}, timeout_ms,
              on_probed, ward);
}

/* NULL unless the registration is one that may be evicted. */
static const struct broker_endpoint *endpoint_to_hold(const struct lookout *lookout,
                                                      const struct znode *node, struct arena *arena)
{
    struct broker_znode znode;

    if (node->owner == 0 || !broker_znode_decode(node->data, arena, &znode, &(struct error){0}) ||
        !znode.fast_failover)
        return NULL;
    EACH(endpoint, znode.endpoints)
        if (strcmp(endpoint->listener, lookout->config->inter_broker_listener) == 0)
            return endpoint;
    return NULL;
}

static void keep_vigil(struct ward *ward, const struct sighting *sighting,
                       const struct broker_endpoint *endpoint)
{
    struct vigil_effects fx = vigil_read(&ward->vigil, sighting);

    if (fx.hang_up)
        hang_up(ward);
    if (fx.probe && endpoint != NULL)
        probe(ward, endpoint, fx.probe_timeout_ms);
}

static void on_incarnation_made(void *context, struct zk_outcome outcome)
{
    if (outcome.status == ZK_OK)
        look(context);
}

static void on_looked(void *context, const struct znode *nodes)
{
    struct ward *ward = context;
    const struct znode *incarnation = &nodes[LOOK_INCARNATION], *node = &nodes[LOOK_REGISTRATION];
    const struct sighting sighting = {.broker_id = ward->broker_id,
                                      .epoch = node->created_zxid,
                                      .session = node->owner,
                                      .version = node->version,
                                      .incarnation = incarnation->version};
    struct arena arena = {0};
    const struct broker_endpoint *endpoint = endpoint_to_hold(ward->lookout, node, &arena);

    /* What one address has answered is no evidence about another. */
    if (endpoint == NULL || (ward->peer && !peer_is_at(ward->peer, endpoint->host, endpoint->port)))
        keep_vigil(ward, NULL, NULL);
    if (endpoint != NULL && incarnation->status == ZK_OK)
        keep_vigil(ward, &sighting, endpoint);
    else if (endpoint != NULL && incarnation->status == ZK_NO_NODE) /* Deleted by hand. */
        zk_make_paths(ward->scope, &ward->looks[LOOK_INCARNATION].path, 1, on_incarnation_made);
    arena_free(&arena);
}

static void look(struct ward *ward)
{
    timer_stop(&ward->pause);
    zk_read(ward->scope, ward->looks, LOOK_COUNT, on_looked);
}

static void on_pause_over(struct timer *timer)
{
    look(CONTAINER_OF(timer, struct ward, pause));
}

static void on_registration_changed(void *context, const char *path)
{
    struct ward *ward = context;

    if (path == NULL || strcmp(path, ward->looks[LOOK_REGISTRATION].path) == 0)
        look(ward);
}

static struct ward *ward_get(struct lookout *lookout, int32_t broker_id)
{
    static const struct zk_listener listener = {.changed = on_registration_changed};
    struct ward *ward;

    DL_SEARCH_SCALAR(lookout->wards, ward, broker_id, broker_id);
    if (ward != NULL)
        return ward;
    ward = xmalloc(sizeof *ward);
    *ward = (struct ward){.lookout = lookout, .broker_id = broker_id};
    ward->looks[LOOK_INCARNATION].path = path_incarnation(&ward->arena, broker_id);
    ward->looks[LOOK_REGISTRATION] =
        (struct zk_read){.path = path_broker(&ward->arena, broker_id), .watch = true};
    ward->scope = zk_scope_new(lookout->zk, &listener, ward);
    timer_init(&ward->pause, zk_loop(lookout->zk), on_pause_over);
    DL_APPEND(lookout->wards, ward);
    look(ward);
    return ward;
}

static void ward_free(struct lookout *lookout, struct ward *ward)
{
    INVARIANT(lookout->wards != NULL);
    DL_DELETE(lookout->wards, ward);
    hang_up(ward);
    zk_scope_free(ward->scope);
    timer_stop(&ward->pause);
    arena_free(&ward->arena);
    free(ward);
}

static void on_listed(void *context, const struct znode *node)
{
    struct lookout *lookout = context;
    struct ward *ward, *next;

    DL_FOREACH(lookout->wards, ward)
        ward->listed = false;
    EACH(name, node->children) {
        int32_t id;
        if (path_number(*name, &id) && id != lookout->broker_id)
            ward_get(lookout, id)->listed = true;
    }
    DL_FOREACH_SAFE(lookout->wards, ward, next)
        if (!ward->listed)
            ward_free(lookout, ward);
}

static void on_brokers_changed(void *context, const char *path)
{
    static const struct zk_read listing = {.path = PATH_BROKERS, .children = true, .watch = true};
    struct lookout *lookout = context;

    if (path == NULL || strcmp(path, PATH_BROKERS) == 0)
        zk_read(lookout->scope, &listing, 1, on_listed);
}

struct lookout *lookout_start(struct zk *zk, const struct config *config,
                              struct client_security *security, int32_t broker_id,
                              const struct lookout_events *events, void *context)
{
    static const struct zk_listener listener = {.changed = on_brokers_changed};
    struct lookout *lookout = xmalloc(sizeof *lookout);

    *lookout = (struct lookout){.zk = zk,
                                .config = config,
                                .security = security,
                                .broker_id = broker_id,
                                .client_id = xasprintf("rookery-lookout-%d", broker_id),
                                .events = events,
                                .context = context};
    lookout->scope = zk_scope_new(zk, &listener, lookout);
    on_brokers_changed(lookout, NULL);
    return lookout;
}

void lookout_hurry(struct lookout *lookout)
{
    struct ward *ward;

    DL_FOREACH(lookout->wards, ward)
        if (timer_pending(&ward->pause))
            look(ward);
}

void lookout_stop(struct lookout *lookout)
{
    while (lookout->wards != NULL)
        ward_free(lookout, lookout->wards);
    zk_scope_free(lookout->scope);
    free(lookout->client_id);
    free(lookout);
}

#include "broker/monitor/herald.h"

#include "broker/group/groups.h"
#include "broker/metadata/alerts.h"
#include "broker/monitor/bulletin.h"
#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/base/metrics.h"
#include "common/zk/session.h"
#include "controller/controller.h"

enum {
    /* Changes are not acted on as they happen, so they coalesce, and a failover goes first. A tick
     * with no change looks at a few numbers, and at no partition. */
    TICK_MS = 500
};

struct herald {
    const struct monitor_spec *spec;
    struct liaison *liaison;
    struct zk_scope *scope;      /* In the views' session. */
    struct zk_scope *main_scope; /* Only to hear how the main one fares. */
    struct bulletin *bulletin;
    struct diagnosis diagnosis;
    uint64_t raised_version;
    struct timer tick;
};

static struct instant now(void)
{
    return (struct instant){clock_monotonic_ms(), clock_wall_ms()};
}

static void check_directories(const struct node *node, const struct replicas *replicas)
{
    for (size_t i = 0; i < replicas_dir_count(replicas); i++) {
        const char *path = log_dir_path(replicas_dir(replicas, i));
        bool failed = replicas_dir_failed(replicas, i);

        if (failed)
            alerts_raise(node->alerts, ALERT_DIRECTORY_LOST, slice_of(path),
                         "log directory %s of broker %d has failed; mend the disk and restart",
                         path, node->id);
        if (!failed && replicas_dir_full(replicas, i))
            alerts_raise(node->alerts, ALERT_DIRECTORY_FULL, slice_of(path),
                         "log directory %s of broker %d is full, and takes no records", path,
                         node->id);
        else
            alerts_clear(node->alerts, ALERT_DIRECTORY_FULL, slice_of(path));
    }
}

static void note_unread_directories(const struct node *node, const struct replicas *replicas)
{
    for (size_t i = 0; i < replicas_unread_count(replicas); i++)
        alerts_raise(node->alerts, ALERT_DIRECTORY_LOST,
                     slice_of(replicas_unread_path(replicas, i)),
                     "log directory %s of broker %d could not be read; mend the disk and restart",
                     replicas_unread_path(replicas, i), node->id);
}

static bool check_zookeeper(const struct node *node)
{
    struct slice subject = slice_of("session");

    if (node->zk == NULL)
        return false; /* Stopping. */
    if (zk_trouble(node->zk) == NULL) {
        alerts_clear(node->alerts, ALERT_ZOOKEEPER_AWAY, subject);
        return true;
    }
    alerts_raise(node->alerts, ALERT_ZOOKEEPER_AWAY, subject,
                 "broker %d cannot reach ZooKeeper, so other alerts may be out of date: %s",
                 node->id, zk_trouble(node->zk));
    return false;
}

static void take_raised(struct herald *herald)
{
    const struct node *node = herald->spec->node;
    uint64_t version = alerts_raised_version(node->alerts);
    struct arena arena = {0};

    if (version == herald->raised_version)
        return;
    herald->raised_version = version;
    bulletin_raised(herald->bulletin, alerts_raised(node->alerts, node->id, &arena), now());
    arena_free(&arena);
}

static void publish(struct herald *herald)
{
    struct arena arena = {0};
    struct alert_list current;

    if (bulletin_news(herald->bulletin, &arena, &current))
        alerts_set_current(herald->spec->node->alerts, current);
    arena_free(&arena);
}

struct standing herald_look(struct herald *herald)
{
    const struct monitor_spec *spec = herald->spec;
    struct controller *controller = *spec->controller;
    bool connected = check_zookeeper(spec->node);
    bool in_office = controller_in_office(controller);

    check_directories(spec->node, spec->replicas);
    take_raised(herald);
    if (in_office && controller_diagnose(controller, &herald->diagnosis)) {
        bulletin_diagnosed(herald->bulletin, &herald->diagnosis, now());
    } else if (!in_office && herald->diagnosis.epoch != 0) {
        bulletin_deposed(herald->bulletin);
        arena_free(&herald->diagnosis.arena);
        herald->diagnosis = (struct diagnosis){0};
    }
    bulletin_under_java(herald->bulletin, controller_is_java(controller));
    bulletin_expire(herald->bulletin, now());
    publish(herald);
    return (struct standing){connected, in_office, herald->diagnosis.health.offline};
}

static void take_turn(struct herald *herald);

static void on_read(void *context, const struct znode *nodes)
{
    struct herald *herald = context;

    bulletin_read_done(herald->bulletin, nodes, now());
    take_turn(herald);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    bulletin_write_done(((struct herald *)context)->bulletin, outcome, now());
}

static void take_turn(struct herald *herald)
{
    static const char *const parent[] = {PATH_ALERTS};
    struct bulletin_effect effect;

    if (liaison_at_home(herald->liaison) &&
        bulletin_next_effect(herald->bulletin, now(), &effect)) {
        if (effect.kind == BULLETIN_READ)
            zk_read(herald->scope, effect.reads, effect.count, on_read);
        else if (effect.kind == BULLETIN_WRITE)
            zk_write(herald->scope, effect.ops, effect.count, on_written);
        else
            zk_make_paths(herald->scope, parent, ARRAY_LEN(parent), on_written);
    }
    publish(herald);
}

static void on_tick(struct timer *timer)
{
    struct herald *herald = CONTAINER_OF(timer, struct herald, tick);

    herald_look(herald);
    take_turn(herald);
    timer_start(timer, TICK_MS);
}

static void on_changed(void *context, const char *path)
{
    bulletin_znode_changed(((struct herald *)context)->bulletin, path);
}

static void on_disconnected(void *unused)
{
    (void)unused;
    metric_add(METRIC_ZK_DISCONNECTS, 1);
}

static void on_expired(void *unused)
{
    (void)unused;
    metric_add(METRIC_ZK_EXPIRIES, 1);
}

static void on_closing(void *context)
{
    struct herald *herald = context;

    zk_scope_free(herald->main_scope);
    herald->main_scope = NULL;
}

struct herald *herald_new(const struct monitor_spec *spec)
{
    static const struct zk_listener listener = {.changed = on_changed};
    static const struct zk_listener main_listener = {
        .disconnected = on_disconnected, .expired = on_expired, .closing = on_closing};
    struct herald *herald = xmalloc(sizeof *herald);

    *herald = (struct herald){.spec = spec,
                              .liaison = groups_liaison(spec->groups),
                              .bulletin = bulletin_new(spec->node->id, logging_write)};
    herald->scope = zk_scope_new(liaison_session(herald->liaison), &listener, herald);
    herald->main_scope = zk_scope_new(spec->node->zk, &main_listener, herald);
    note_unread_directories(spec->node, spec->replicas);
    timer_init(&herald->tick, spec->node->control, on_tick);
    timer_start(&herald->tick, TICK_MS);
    return herald;
}

void herald_free(struct herald *herald)
{
    timer_stop(&herald->tick);
    zk_scope_free(herald->scope);
    zk_scope_free(herald->main_scope);
    bulletin_free(herald->bulletin);
    arena_free(&herald->diagnosis.arena);
    free(herald);
}

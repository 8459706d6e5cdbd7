/* server.c - Wires the layers together. The main thread only starts them, waits, and stops them. */
#include "broker/server/server.h"

#include "broker/api/keyring.h"
#include "broker/http/http.h"
#include "broker/metadata/alerts.h"
#include "broker/metadata/client_settings.h"
#include "broker/metadata/credentials.h"
#include "broker/metadata/extents.h"
#include "broker/metadata/quotas.h"
#include "broker/metadata/roll.h"
#include "broker/preflight/preflight.h"
#include "broker/server/defences.h"
#include "broker/server/handover.h"
#include "broker/server/identity.h"
#include "broker/server/listeners.h"
#include "broker/server/registration.h"
#include "broker/server/supervisor.h"
#include "broker/server/watchdog.h"
#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/net/client_security.h"
#include "common/zk/session.h"
#include "controller/controller.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>

/* Sent to the main thread when one of the flags that it waits for may have changed. */
#define SIGNAL_PROGRESS SIGRTMIN

struct server {
    struct node node;
    struct service service;
    struct listeners *listeners;
    struct readiness readiness;
    struct http *http; /* NULL without http.listener. */
    struct preflight preflight;
    struct identity known;
    struct defences defences;
    VEC(struct uuid) directory_ids;
    struct registration_spec spec;
    struct registration *registration; /* The control thread's. */
    struct handover *handover;         /* Likewise. */
    struct watchdog *watchdog;         /* Likewise. */
    bool resigned;                     /* Likewise: it stays out of elections for good. */
    struct task clear_lossy;
    struct task renew;
    _Atomic int64_t spent_epoch; /* The registration that `renew` replaces. */

    pthread_t main_thread;
    sigset_t signals;
    _Atomic bool tree_reviewed;
    _Atomic bool identified;
    _Atomic bool knows_clients;
    _Atomic bool has_keys;
    _Atomic bool registered;
    _Atomic bool handed_over;
    _Atomic bool halted;
    atomic_flag has_failure;
    struct error failure; /* The first; readable once `halted`. */
};

static void announce(struct server *server, _Atomic bool *flag)
{
    *flag = true;
    pthread_kill(server->main_thread, SIGNAL_PROGRESS);
}

static void halt(struct node *node, const struct error *why)
{
    struct server *server = CONTAINER_OF(node, struct server, node);

    if (atomic_flag_test_and_set(&server->has_failure))
        return;
    server->failure = *why;
    announce(server, &server->halted);
}

/* False if the broker must stop instead. */
static bool await(struct server *server, const _Atomic bool *flag)
{
    while (!*flag && !server->halted) {
        int signal = sigwaitinfo(&server->signals, NULL);

        if (signal == SIGTERM || signal == SIGINT) {
            LOG_INFO("stopping on SIG%s", sigabbrev_np(signal));
            return false;
        }
    }
    return !server->halted;
}

/* On the control thread ----------------------------------------------------------------------- */

static void on_clients_loaded(void *context)
{
    struct server *server = context;

    announce(server, &server->knows_clients);
}

static void on_defended(struct defences *defences)
{
    struct server *server = CONTAINER_OF(defences, struct server, defences);

    announce(server, &server->identified);
}

static void on_identity(void *context, const struct identity *identity, const struct error *err)
{
    struct server *server = context;

    if (server->node.zk == NULL)
        return; /* Stopping. */
    if (err != NULL) {
        halt(&server->node, err);
        return;
    }
    server->node.id = identity->broker_id;
    server->node.cluster_id = xstrdup(identity->cluster_id);
    server->node.client_settings = client_settings_follow(&server->node, on_clients_loaded, server);
    server->defences = (struct defences){.node = &server->node, .ready = on_defended};
    defences_raise(&server->defences);
}

static void resolve_identity(void *argument)
{
    struct server *server = argument;

    identity_resolve(server->node.zk, server->node.config, &server->known, on_identity, server);
}

static void on_tree_reviewed(struct preflight *preflight)
{
    struct server *server = CONTAINER_OF(preflight, struct server, preflight);

    announce(server, &server->tree_reviewed);
}

static void connect_to_zookeeper(void *argument)
{
    struct server *server = argument;
    struct node *node = &server->node;
    struct error err;

    node->zk = zk_new(node->control, node->config->zookeeper_connect,
                      node->config->zookeeper_session_timeout_ms, &err);
    if (node->zk == NULL) {
        halt(node, &err);
        return;
    }
    zk_log_in(node->zk, node->config->zookeeper_logins, node->config->zookeeper_set_acl);
    preflight_review_tree(&server->preflight, node->zk,
                          node->config->zookeeper_connection_timeout_ms, on_tree_reviewed);
}

struct epoch_change {
    struct task task;
    struct service *service;
    int64_t broker_epoch; /* NO_EPOCH for a lost registration. */
};

static void apply_epoch_change(struct task *task)
{
    struct epoch_change *change = CONTAINER_OF(task, struct epoch_change, task);

    if (change->broker_epoch == NO_EPOCH)
        service_unregistered(change->service);
    else
        service_registered(change->service, change->broker_epoch);
    free(change);
}

static void tell_orders(struct server *server, int64_t broker_epoch)
{
    struct epoch_change change = {{.run = apply_epoch_change}, &server->service, broker_epoch};
    struct epoch_change *copy = xmemdup(&change, sizeof change);

    loop_post(server->node.orders, &copy->task);
}

static void stop_controller(struct server *server)
{
    struct controller *controller = server->service.controller;

    server->service.controller = NULL;
    controller_stop(controller);
}

static void on_silence(void *context, int32_t broker_id, bool silent)
{
    node_note_silence(context, broker_id, silent, clock_monotonic_ms());
}

static void on_registered(void *context, int64_t broker_epoch)
{
    struct server *server = context;
    struct node *node = &server->node;

    node->epoch = broker_epoch;
    server->readiness.registered = true;
    tell_orders(server, broker_epoch);
    stop_controller(server);
    if (!server->resigned)
        server->service.controller = controller_start(node->control, node->zk, node->config,
                                                      node->security, node->id, on_silence, node);
    announce(server, &server->registered);
}

static void on_lost(void *context)
{
    struct server *server = context;

    server->readiness.registered = false;
    server->service.lost_epoch = server->node.epoch;
    tell_orders(server, NO_EPOCH);
    stop_controller(server);
}

static void on_registration_failed(void *context, const struct error *err)
{
    halt(&((struct server *)context)->node, err);
}

static void on_stall(void *context, bool stalled)
{
    struct server *server = context;

    server->readiness.stalled = stalled;
    registration_withdraw(server->registration, stalled);
}

static void start_registering(void *argument)
{
    struct server *server = argument;

    extents_read(&server->node);
    roll_start(&server->node);
    server->registration = registration_start(server->node.control, server->node.zk, &server->spec);
    server->watchdog = watchdog_start(server->node.control, server->node.config->stall_timeout_ms,
                                      on_stall, server);
}

static void clear_lossy(struct task *task)
{
    struct server *server = CONTAINER_OF(task, struct server, clear_lossy);

    if (server->registration != NULL)
        registration_clear_lossy(server->registration);
}

static void renew(struct task *task)
{
    struct server *server = CONTAINER_OF(task, struct server, renew);

    if (server->registration != NULL)
        registration_renew(server->registration, server->spent_epoch);
}

static void resign(void *context)
{
    struct server *server = context;

    server->resigned = true;
    stop_controller(server);
}

static void on_handed_over(void *context)
{
    struct server *server = context;

    announce(server, &server->handed_over);
}

static void start_handover(void *argument)
{
    static const struct handover_events events = {.resign = resign, .done = on_handed_over};
    struct server *server = argument;

    server->service.orders.leaving = true;
    registration_announce_stop(server->registration);
    server->handover = handover_start(&server->node, &events, server);
}

static void leave_zookeeper(void *argument)
{
    struct server *server = argument;
    struct zk *zk = server->node.zk;

    watchdog_stop(server->watchdog);
    handover_free(server->handover);
    server->node.zk = NULL;
    stop_controller(server);
    registration_stop(server->registration);
    server->registration = NULL;
    zk_free(zk);
}

/* On the orders thread ------------------------------------------------------------------------ */

static void on_loss_recorded(struct orders *orders)
{
    struct server *server = CONTAINER_OF(orders, struct server, service.orders);

    loop_post(server->node.control, &server->clear_lossy);
}

static void on_registration_spent(struct orders *orders, int64_t broker_epoch)
{
    struct server *server = CONTAINER_OF(orders, struct server, service.orders);

    server->spent_epoch = broker_epoch;
    loop_post(server->node.control, &server->renew);
}

/* On the main thread -------------------------------------------------------------------------- */

/* The service shares out whatever this achieves. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    INVARIANT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void start_threads(struct server *server)
{
    struct node *node = &server->node;

    /* Threads inherit the mask, which leaves these to sigwaitinfo. */
    sigemptyset(&server->signals);
    sigaddset(&server->signals, SIGTERM);
    sigaddset(&server->signals, SIGINT);
    sigaddset(&server->signals, SIGNAL_PROGRESS);
    pthread_sigmask(SIG_BLOCK, &server->signals, NULL);
    signal(SIGPIPE, SIG_IGN); /* sendfile has no MSG_NOSIGNAL. */
    signal(SIGXFSZ, SIG_IGN);

    node->control = loop_new("control", LOOP_EVENTS);
    node->orders = loop_new("orders", LOOP_BLOCKING);
    for (int32_t i = 0; i < node->config->network_threads; i++) {
        char name[32];

        snprintf(name, sizeof name, "worker-%d", i);
        struct loop *worker = loop_new(name, LOOP_EVENTS);
        loop_allow_polling(worker, node->config->network_poll_us);
        VEC_PUSH(node->workers, worker);
    }
    INVARIANT(node->workers.items != NULL);
    node->home = node->workers.items[0];
}

/* What the settings and the directories say of who we are. They must agree before ZooKeeper is
 * touched. */
static bool gather_identity(struct server *server, struct error *err)
{
    const struct replicas *replicas = server->service.replicas;
    struct identity *known = &server->known;

    known->broker_id = server->node.config->broker_id;
    for (size_t i = 0; i < replicas_dir_count(replicas); i++) {
        const struct log_dir_meta *meta = log_dir_meta(replicas_dir(replicas, i));

        if (known->broker_id < 0)
            known->broker_id = meta->broker_id;
        if (known->cluster_id == NULL)
            known->cluster_id = meta->cluster_id;
        if (meta->broker_id >= 0 && meta->broker_id != known->broker_id)
            return fail(err, ERR_INVALID_CONFIG,
                        "%s/meta.properties belongs to broker %d, but this is broker %d; correct "
                        "broker.id or log.dirs",
                        log_dir_path(replicas_dir(replicas, i)), meta->broker_id, known->broker_id);
    }
    return true;
}

static void on_keys_loaded(void *context)
{
    struct server *server = context;

    announce(server, &server->has_keys);
}

static bool load_logs(struct server *server, struct error *err)
{
    struct replicas *replicas = server->service.replicas;

    for (size_t i = 0; i < replicas_dir_count(replicas); i++) {
        struct log_dir *dir = replicas_dir(replicas, i);

        if (!log_dir_stamp(dir, server->node.id, server->node.cluster_id, err))
            return false;
        VEC_PUSH(server->directory_ids, log_dir_meta(dir)->directory_id);
    }
    return replicas_load(replicas, err);
}

static void register_broker(struct server *server)
{
    server->spec = (struct registration_spec){
        .config = server->node.config,
        .broker_id = server->node.id,
        .directory_ids = server->directory_ids.items,
        .directory_count = server->directory_ids.count,
        .lossy = replicas_lossy(server->service.replicas),
        .context = server,
        .registered = on_registered,
        .lost = on_lost,
        .failed = on_registration_failed,
    };
    server->spec.endpoints = listeners_advertised(server->listeners, &server->spec.endpoint_count);
    loop_call(server->node.control, start_registering, server);
}

static bool start_http(struct server *server, struct error *err)
{
    if (server->node.config->http_host == NULL)
        return true;
    server->http = http_start(&server->readiness, err);
    return server->http != NULL;
}

/* The first step that may write anything. */
static bool open_directories(struct server *server, struct error *err)
{
    struct replicas *replicas = replicas_open(&server->node, err);

    server->service.replicas = server->readiness.replicas = replicas;
    server->service.orders = (struct orders){.node = &server->node,
                                             .replicas = replicas,
                                             .loss_recorded = on_loss_recorded,
                                             .register_again = on_registration_spent};
    return replicas != NULL && gather_identity(server, err);
}

/* Returns when it is time to stop; false for a failure of its own rather than another thread's. */
static bool serve(struct server *server, struct error *err)
{
    server->listeners = listeners_open(&server->service, err);
    if (server->listeners == NULL || !start_http(server, err))
        return false;
    preflight_review_disks(&server->preflight);
    loop_call(server->node.control, connect_to_zookeeper, server);
    if (!await(server, &server->tree_reviewed))
        return true;
    preflight_review_listeners(&server->preflight);
    if (!preflight_admits(&server->preflight, err) || !open_directories(server, err))
        return false;
    loop_call(server->node.control, resolve_identity, server);
    if (!await(server, &server->identified))
        return true;
    keyring_load(server->service.keyring, on_keys_loaded, server);
    if (!await(server, &server->has_keys))
        return true;
    server->readiness.phase = PHASE_LOADING;
    if (!load_logs(server, err))
        return false;
    if (!await(server, &server->knows_clients))
        return true;
    if (!listeners_listen(server->listeners, err))
        return false;
    server->readiness.phase = PHASE_REGISTERING;
    register_broker(server);
    if (!await(server, &server->registered))
        return true;

    /* Only now can an order meant for our previous life be told from one meant for us. */
    service_start(&server->service);
    http_set_monitor(server->http, server->service.monitor);
    server->readiness.phase = PHASE_SERVING;
    listeners_start(server->listeners);
    LOG_INFO("broker %d of cluster %s is serving", server->node.id, server->node.cluster_id);
    supervisor_tell("READY=1");
    await(server, &server->halted);
    supervisor_tell("STOPPING=1");
    server->readiness.phase = PHASE_STOPPING;
    if (!server->halted && server->node.config->controlled_shutdown) {
        loop_call(server->node.control, start_handover, server);
        await(server, &server->handed_over); /* Or a second signal. */
    }
    return true;
}

static void shut_down(struct server *server)
{
    struct error err;

    server->readiness.phase = PHASE_STOPPING;
    /* First, so that the others elect new leaders while we flush. */
    loop_call(server->node.control, leave_zookeeper, server);
    http_set_monitor(server->http, NULL);
    listeners_close(server->listeners);
    if (server->service.producer_ids != NULL)
        service_stop(&server->service);
    if (server->service.replicas != NULL)
        replicas_stop(server->service.replicas);
    service_free(&server->service);
    if (server->service.replicas != NULL && !replicas_close(server->service.replicas, &err))
        halt(&server->node, &err);
    http_stop(server->http);
}

static void free_server(struct server *server)
{
    struct node *node = &server->node;

    EACH(worker, node->workers)
        loop_free(*worker);
    loop_free(node->orders);
    loop_free(node->control);
    VEC_FREE(node->workers);
    VEC_FREE(server->directory_ids);
    preflight_free(&server->preflight);
    credentials_free(node->credentials);
    quotas_free(node->quotas);
    cluster_release(node->cluster);
    alerts_free(node->alerts);
    authorizer_free(node->authorizer);
    client_security_free(node->security);
    free(node->cluster_id);
}

bool server_run(const struct config *config, struct error *err)
{
    struct server server = {
        .node = {.config = config,
                 .epoch = NO_EPOCH,
                 .halt = halt,
                 .alerts = alerts_new(),
                 .credentials = credentials_new(),
                 .quotas = quotas_new(
                     &(struct quota_meter_options){.window_count = config->quota_window_count,
                                                   .window_seconds = config->quota_window_seconds}),
                 .cluster_mutex = PTHREAD_MUTEX_INITIALIZER,
                 .cluster = cluster_new()},
        .service.node = &server.node,
        .readiness.node = &server.node,
        .clear_lossy.run = clear_lossy,
        .renew.run = renew,
        .main_thread = pthread_self(),
        .has_failure = ATOMIC_FLAG_INIT,
    };

    raise_descriptor_limit();
    start_threads(&server);
    preflight_init(&server.preflight, config, PREFLIGHT_TO_START);
    if (!serve(&server, err))
        halt(&server.node, err);
    shut_down(&server);
    free_server(&server);

    if (server.halted)
        *err = server.failure;
    else
        LOG_INFO("stopped cleanly");
    return !server.halted;
}

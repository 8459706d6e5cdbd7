/* The shell around the two machines: it feeds them events, and carries out their effects. */
#include "controller/controller.h"

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/logging.h"
#include "common/base/metrics.h"
#include "common/net/peer.h"
#include "common/zk/paths.h"
#include "controller/diagnosis.h"
#include "controller/election.h"
#include "controller/lookout.h"
#include "controller/machine.h"
#include "controller/rebalances.h"

#include <stdio.h>

struct line {
    struct controller *controller;
    int32_t broker_id;
    struct peer *peer;
    struct line *prev, *next;
};

struct controller {
    struct loop *loop;
    struct zk *zk;
    const struct config *config;
    struct client_security *security;
    int32_t broker_id;
    struct election *election;
    struct lookout *lookout;
    controller_silence *silence;
    void *context;

    /* For the length of a tenure. */
    int32_t epoch_version;
    struct machine *machine;
    struct rebalances *rebalances;
    struct zk_scope *scope;
    struct line *lines;
    struct task turn; /* Effects are taken from here, so that no callback re-enters the machine. */
    struct timer wake;
};

static void take_turn_soon(struct controller *controller)
{
    loop_post(controller->loop, &controller->turn);
}

static void on_changed(void *context, const char *path)
{
    struct controller *controller = context;

    machine_znode_changed(controller->machine, path);
    rebalances_znode_changed(controller->rebalances, path);
    take_turn_soon(controller);
}

static void on_read(void *context, const struct znode *nodes)
{
    struct controller *controller = context;

    machine_read_done(controller->machine, nodes, clock_monotonic_ms());
    take_turn_soon(controller);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct controller *controller = context;

    machine_write_done(controller->machine, outcome, clock_monotonic_ms());
    take_turn_soon(controller);
}

static struct moment this_moment(const struct controller *controller)
{
    return (struct moment){clock_monotonic_ms(), clock_wall_ms(),
                           machine_progress(controller->machine)};
}

static void on_requests_read(void *context, const struct znode *nodes)
{
    struct controller *controller = context;

    rebalances_read_done(controller->rebalances, nodes, this_moment(controller));
    take_turn_soon(controller);
}

static void on_triggers_written(void *context, struct zk_outcome outcome)
{
    struct controller *controller = context;

    rebalances_write_done(controller->rebalances, outcome, this_moment(controller));
    take_turn_soon(controller);
}

static void on_response(void *context, void *response, const struct error *err)
{
    struct line *line = context;

    machine_response(line->controller->machine, line->broker_id, response,
                     response == NULL ? err->message : NULL, clock_monotonic_ms());
    take_turn_soon(line->controller);
}

static struct line *find_line(struct controller *controller, int32_t broker_id)
{
    struct line *line;

    DL_SEARCH_SCALAR(controller->lines, line, broker_id, broker_id);
    return line;
}

static void hang_up(struct controller *controller, struct line *line)
{
    if (line == NULL)
        return;
    DL_DELETE(controller->lines, line);
    peer_free(line->peer);
    free(line);
}

static void send_request(struct controller *controller, const struct effect *effect)
{
    struct line *line = find_line(controller, effect->broker_id);

    if (line == NULL || !peer_is_at(line->peer, effect->host, effect->port)) {
        char client_id[32];
        snprintf(client_id, sizeof client_id, "controller-%d", controller->broker_id);
        hang_up(controller, line);
        line = xmalloc(sizeof *line);
        *line = (struct line){
            .controller = controller,
            .broker_id = effect->broker_id,
            .peer = peer_new(controller->loop, controller->security, client_id, effect->host,
                             effect->port),
        };
        DL_APPEND(controller->lines, line);
    }
    peer_send(line->peer, effect->api, effect->version, effect->request,
              controller->config->request_timeout_ms, on_response, line);
}

static void end_tenure(void *context)
{
    struct controller *controller = context;
    struct machine *machine = controller->machine;
    struct effect effect;

    if (machine == NULL)
        return;
    LOG_INFO("this broker is no longer the controller");
    controller->machine = NULL;
    zk_scope_free(controller->scope);
    rebalances_free(controller->rebalances);
    while (controller->lines != NULL)
        hang_up(controller, controller->lines);
    loop_cancel(controller->loop, &controller->turn);
    timer_stop(&controller->wake);

    machine_resign(machine);
    while (machine_next_effect(machine, clock_monotonic_ms(), &effect) &&
           effect.kind == EFFECT_ANSWER)
        effect.call->done(effect.call);
    machine_free(machine);
}

static void carry_out(struct controller *controller, const struct effect *effect)
{
    size_t count;

    switch (effect->kind) {
    case EFFECT_READ:
        zk_read(controller->scope, effect->reads, effect->count, on_read);
        break;
    case EFFECT_WRITE:
        zk_write(controller->scope, effect->ops, effect->count, on_written);
        break;
    case EFFECT_MAKE_PATHS: {
        const char *const *paths = paths_base(&count);
        zk_make_paths(controller->scope, paths, count, on_written);
        break;
    }
    case EFFECT_SEND:
        send_request(controller, effect);
        break;
    case EFFECT_HANG_UP:
        hang_up(controller, find_line(controller, effect->broker_id));
        break;
    case EFFECT_ANSWER:
        effect->call->done(effect->call);
        break;
    case EFFECT_RESIGN:
        end_tenure(controller);
        election_stand_again(controller->election);
        break;
    }
}

static void take_turn(struct task *task)
{
    struct controller *controller = CONTAINER_OF(task, struct controller, turn);
    struct effect effect;

    while (machine_next_effect(controller->machine, clock_monotonic_ms(), &effect)) {
        carry_out(controller, &effect);
        if (controller->machine == NULL)
            return;
    }
    /* Second, so that an election's write goes ahead of the triggers. */
    if (rebalances_next_effect(controller->rebalances, this_moment(controller), &effect)) {
        if (effect.kind == EFFECT_READ)
            zk_read(controller->scope, effect.reads, effect.count, on_requests_read);
        else
            zk_write(controller->scope, effect.ops, effect.count, on_triggers_written);
    }
    int64_t wake_at_ms =
        MIN(machine_wake_at_ms(controller->machine), rebalances_wake_at_ms(controller->rebalances));
    int64_t now_ms = clock_monotonic_ms();
    if (wake_at_ms == INT64_MAX)
        timer_stop(&controller->wake);
    else
        timer_start(&controller->wake, MAX(wake_at_ms - now_ms, 1));
}

static void on_wake(struct timer *timer)
{
    take_turn_soon(CONTAINER_OF(timer, struct controller, wake));
}

static struct uuid random_id(void *context)
{
    (void)context;
    return uuid_random();
}

static void begin_tenure(void *context, int32_t epoch, int32_t epoch_version)
{
    static const struct zk_listener listener = {.changed = on_changed};
    struct controller *controller = context;

    LOG_INFO("this broker is the controller, with epoch %d", epoch);
    metric_add(METRIC_CONTROLLER_ELECTIONS, 1);
    const struct machine_spec spec = {.config = controller->config,
                                      .broker_id = controller->broker_id,
                                      .epoch = epoch,
                                      .epoch_version = epoch_version,
                                      .random_id = random_id,
                                      .log = logging_write};
    controller->epoch_version = epoch_version;
    controller->machine = machine_new(&spec);
    controller->rebalances = rebalances_new(&spec);
    controller->scope = zk_scope_new(controller->zk, &listener, controller);
    election_fence(controller->election, controller->scope);
    lookout_hurry(controller->lookout);
    take_turn_soon(controller);
}

/* The machine learns of an eviction from its watch, as of any other departure. After a failure or a
 * lost reply, the lookout reports the crash again if the registration is still there. */
static void on_evicted(void *context, struct zk_outcome outcome)
{
    (void)context;
    if (outcome.status == ZK_DENIED || outcome.status == ZK_REFUSED)
        LOG_WARN("cannot evict a crashed broker: %s; it stays until its session expires",
                 zk_status_text(outcome.status));
}

static void evict(struct controller *controller, const struct sighting *victim)
{
    struct arena arena = {0};
    struct zk_op ops[1 + EVICTION_OPS] = {
        {.kind = ZK_CHECK, .path = PATH_CONTROLLER_EPOCH, .version = controller->epoch_version}};

    LOG_WARN("broker %d refuses connections, so it has crashed; evicting it", victim->broker_id);
    eviction_ops(victim, controller->broker_id, &arena, ops + 1);
    zk_write(controller->scope, ops, ARRAY_LEN(ops), on_evicted);
    arena_free(&arena);
}

static void on_crashed(void *context, const struct sighting *victim)
{
    struct controller *controller = context;

    /* A write would wait for the connection, and by then the evidence would be stale. */
    if (zk_trouble(controller->zk) != NULL)
        return;
    if (controller->machine != NULL)
        evict(controller, victim);
    else
        election_take_over(controller->election, victim);
}

static void on_silence(void *context, int32_t broker_id, bool silent)
{
    struct controller *controller = context;

    controller->silence(controller->context, broker_id, silent);
}

struct controller *controller_start(struct loop *loop, struct zk *zk, const struct config *config,
                                    struct client_security *security, int32_t broker_id,
                                    controller_silence *silence, void *context)
{
    static const struct lookout_events sightings = {.silence = on_silence, .crashed = on_crashed};
    static const struct election_events events = {.elected = begin_tenure, .deposed = end_tenure};
    struct controller *controller = xmalloc(sizeof *controller);

    *controller = (struct controller){.loop = loop,
                                      .zk = zk,
                                      .config = config,
                                      .security = security,
                                      .broker_id = broker_id,
                                      .silence = silence,
                                      .context = context,
                                      .turn.run = take_turn};
    timer_init(&controller->wake, loop, on_wake);
    controller->election = election_start(zk, broker_id, &events, controller);
    controller->lookout = lookout_start(zk, config, security, broker_id, &sightings, controller);
    return controller;
}

void controller_stop(struct controller *controller)
{
    if (controller == NULL)
        return;
    end_tenure(controller);
    lookout_stop(controller->lookout);
    election_stop(controller->election);
    free(controller);
}

void controller_submit(struct controller *controller, struct controller_call *call)
{
    if (controller == NULL || controller->machine == NULL) {
        call->response = NULL;
        machine_refuse(call, ERR_NOT_CONTROLLER);
        call->done(call);
        return;
    }
    machine_submit(controller->machine, call, clock_monotonic_ms());
    take_turn_soon(controller);
}

bool controller_in_office(const struct controller *controller)
{
    return controller != NULL && controller->machine != NULL;
}

bool controller_diagnose(struct controller *controller, struct diagnosis *last)
{
    return machine_diagnose(controller->machine, last);
}

bool controller_is_java(const struct controller *controller)
{
    return controller != NULL && election_lost_to_java(controller->election);
}

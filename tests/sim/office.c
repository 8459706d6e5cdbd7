/* office.c - Stands for controller, and drives the controller's two machines while elected.
 *
 * Stands in for controller/election.c and controller.c. The product also guards a tenure's writes
 * with a znode of its own, against edits by hand. Here the machines' own check has to suffice. */
#include "common/protocol/codec.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "controller/rebalances.h"
#include "tests/sim/broker.h"
#include "tests/sim/ledger.h"

enum look {
    LOOK_EPOCH,
    LOOK_CONTROLLER,
    LOOK_COUNT,
};

struct office {
    struct broker *broker;
    struct scope *election;
    bool busy;
    bool look_again;
    bool usurping;
    int32_t epoch; /* Of the last claim. */

    /* For the length of a tenure. */
    struct machine *machine;
    struct rebalances *rebalances;
    struct scope *scope;
    struct rpc *lines[BROKERS_MAX + 1];
    struct alarm turn;
};

struct visit {
    struct controller_call call;
    struct rpc *rpc;
};

static void look(struct office *office);

/* The tenure ---------------------------------------------------------------------------------- */

static void take_turn_soon(struct office *office)
{
    alarm_by(&office->turn, sim.now_ms);
}

static struct moment this_moment(const struct office *office)
{
    return (struct moment){sim.now_ms, sim.now_ms, machine_progress(office->machine)};
}

static void on_changed(void *context, const char *path)
{
    struct office *office = context;

    machine_znode_changed(office->machine, path);
    rebalances_znode_changed(office->rebalances, path);
    take_turn_soon(office);
}

static void on_read(void *context, const struct znode *nodes)
{
    struct office *office = context;

    machine_read_done(office->machine, nodes, sim.now_ms);
    take_turn_soon(office);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct office *office = context;

    machine_write_done(office->machine, outcome, sim.now_ms);
    take_turn_soon(office);
}

static void on_requests_read(void *context, const struct znode *nodes)
{
    struct office *office = context;

    rebalances_read_done(office->rebalances, nodes, this_moment(office));
    take_turn_soon(office);
}

static void on_triggers_written(void *context, struct zk_outcome outcome)
{
    struct office *office = context;

    rebalances_write_done(office->rebalances, outcome, this_moment(office));
    take_turn_soon(office);
}

static void on_response(struct rpc *rpc)
{
    struct office *office = rpc->context;

    office->lines[rpc->to->id] = NULL;
    machine_response(office->machine, rpc->to->id, rpc->response, "no answer", sim.now_ms);
    take_turn_soon(office);
}

/* Through the codec, so that the broker gets only what the wire can carry. */
static const void *transmit(const struct effect *effect)
{
    const struct api *api = api_find((int)effect->api);
    struct layout layout = {effect->version, effect->version >= api->flexible_since};
    struct encoded encoded = {0};

    codec_encode(api->request(), layout, effect->request, &encoded);
    struct slice bytes = arena_copy(&sim.arena, buffer_slice(&encoded.bytes));
    encoded_free(&encoded);
    const void *request =
        codec_decode(api->request(), layout, &bytes, &sim.arena, &(struct error){0});
    INVARIANT(request != NULL);
    return request;
}

static void send_order(struct office *office, const struct effect *effect)
{
    struct order *order = NEW(struct order, effect->api, transmit(effect));

    INVARIANT(office->lines[effect->broker_id] == NULL);
    if (order->api == API_LEADER_AND_ISR)
        ledger_announced(order->request);
    office->lines[effect->broker_id] =
        rpc_send((struct rpc){office->broker->host, &sim.hosts[effect->broker_id], order,
                              orders_serve, on_response, .context = office},
                 plan.config.request_timeout_ms);
}

static void end_tenure(struct office *office)
{
    struct effect effect;

    if (office->machine == NULL)
        return;
    office->scope->closed = true;
    rebalances_free(office->rebalances);
    EACH_ID(id)
        rpc_abandon(&office->lines[id]);
    machine_resign(office->machine);
    while (machine_next_effect(office->machine, sim.now_ms, &effect) &&
           effect.kind == EFFECT_ANSWER)
        effect.call->done(effect.call);
    machine_free(office->machine);
    office->machine = NULL;
}

static void carry_out(struct office *office, const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_READ:
        scope_read(office->scope, effect->reads, effect->count, on_read);
        break;
    case EFFECT_WRITE:
        scope_write(office->scope, effect->ops, effect->count, on_written);
        break;
    case EFFECT_MAKE_PATHS: /* Nothing here removes them. */
        scope_write(office->scope, NULL, 0, on_written);
        break;
    case EFFECT_SEND:
        send_order(office, effect);
        break;
    case EFFECT_HANG_UP:
        rpc_abandon(&office->lines[effect->broker_id]);
        break;
    case EFFECT_ANSWER:
        effect->call->done(effect->call);
        break;
    case EFFECT_RESIGN:
        tally(TALLY_FENCED_WRITE);
        end_tenure(office);
        look(office);
        break;
    }
}

static void take_turn(void *context)
{
    struct office *office = context;
    struct effect effect;

    while (office->machine != NULL && machine_next_effect(office->machine, sim.now_ms, &effect))
        carry_out(office, &effect);
    if (office->machine == NULL)
        return;
    if (rebalances_next_effect(office->rebalances, this_moment(office), &effect)) {
        if (effect.kind == EFFECT_READ)
            scope_read(office->scope, effect.reads, effect.count, on_requests_read);
        else
            scope_write(office->scope, effect.ops, effect.count, on_triggers_written);
    }
    int64_t wake_at_ms =
        MIN(machine_wake_at_ms(office->machine), rebalances_wake_at_ms(office->rebalances));
    alarm_by(&office->turn, MAX(wake_at_ms, sim.now_ms + 1));
}

static struct uuid random_id(void *context)
{
    (void)context;
    return sim_random_id();
}

static void begin_tenure(struct office *office, int32_t epoch_version)
{
    const struct machine_spec spec = {.config = &plan.config,
                                      .broker_id = office->broker->id,
                                      .epoch = office->epoch,
                                      .epoch_version = epoch_version,
                                      .random_id = random_id,
                                      .log = sim_log};

    TRACE("is the controller, with epoch %d", office->epoch);
    tally(TALLY_TENURE);
    office->machine = machine_new(&spec);
    office->rebalances = rebalances_new(&spec);
    office->scope =
        scope_open((struct scope){office->broker->live.session, office, .changed = on_changed});
    take_turn_soon(office);
}

static void on_answer(struct controller_call *call)
{
    rpc_reply(CONTAINER_OF(call, struct visit, call)->rpc, call->response);
}

static void serve_call(struct rpc *rpc)
{
    const struct order *order = rpc->request;
    struct office *office = server_of(rpc)->live.office;
    struct visit *visit = NEW(struct visit, .rpc = rpc);

    visit->call = (struct controller_call){order->api, api_find((int)order->api)->version_max,
                                           order->request, &sim.arena, .done = on_answer};
    if (!office_held(server_of(rpc))) {
        machine_refuse(&visit->call, ERR_NOT_CONTROLLER);
        on_answer(&visit->call);
        return;
    }
    machine_submit(office->machine, &visit->call, sim.now_ms);
    take_turn_soon(office);
}

struct rpc *office_call(struct rpc draft, enum api_key api, int64_t timeout_ms)
{
    draft.request = NEW(struct order, api, draft.request);
    draft.serve = serve_call;
    return rpc_send(draft, timeout_ms);
}

/* The election -------------------------------------------------------------------------------- */

static void on_claimed(void *context, struct zk_outcome outcome)
{
    struct office *office = context;

    if (outcome.status == ZK_OK)
        begin_tenure(office, outcome.version);
    office->busy = false;
    look(office);
}

static void claim(struct office *office, const struct znode *nodes)
{
    struct zk_op ops[4];
    size_t count = 0;

    office->epoch = nodes[LOOK_EPOCH].version + 1;
    if (nodes[LOOK_EPOCH].status == ZK_NO_NODE)
        ops[count++] = (struct zk_op){.kind = ZK_CREATE, .path = PATH_CONTROLLER_EPOCH};
    ops[count++] = (struct zk_op){ZK_SET, PATH_CONTROLLER_EPOCH,
                                  slice_of(TEXT("%d", office->epoch)), nodes[LOOK_EPOCH].version};
    if (nodes[LOOK_CONTROLLER].status == ZK_OK)
        ops[count++] = (struct zk_op){ZK_DELETE, PATH_CONTROLLER, {0}, ZK_ANY_VERSION};
    ops[count++] = (struct zk_op){ZK_CREATE_EPHEMERAL, PATH_CONTROLLER,
                                  slice_of(TEXT("%d", office->broker->id)), 0};
    scope_write(office->election, ops, count, on_claimed);
}

static void on_looked(void *context, const struct znode *nodes)
{
    struct office *office = context;
    const struct znode *seat = &nodes[LOOK_CONTROLLER];
    int64_t holder = NO_BROKER;
    bool vacant = !slice_to_int64(seat->data, &holder) || holder == office->broker->id;

    if (seat->owner != session_id(office->broker->live.session) ||
        nodes[LOOK_EPOCH].version != office->epoch)
        end_tenure(office);
    vacant |= office->usurping;
    office->usurping = false;
    if (office->machine == NULL && vacant) {
        claim(office, nodes);
        return;
    }
    office->busy = false;
    if (office->look_again)
        look(office);
}

static void look(struct office *office)
{
    static const struct zk_read looks[LOOK_COUNT] = {
        [LOOK_EPOCH] = {PATH_CONTROLLER_EPOCH, .watch = true},
        [LOOK_CONTROLLER] = {PATH_CONTROLLER, .watch = true},
    };

    office->look_again = office->busy;
    if (office->busy)
        return;
    office->busy = true;
    scope_read(office->election, looks, LOOK_COUNT, on_looked);
}

static void on_seat_changed(void *context, const char *path)
{
    if (concerns(path, PATH_CONTROLLER) || concerns(path, PATH_CONTROLLER_EPOCH))
        look(context);
}

void office_open(struct broker *broker)
{
    struct office *office = NEW(struct office, .broker = broker);

    office->turn = (struct alarm){broker->host, take_turn, office, 0};
    office->election =
        scope_open((struct scope){broker->live.session, office, .changed = on_seat_changed});
    broker->live.office = office;
    look(office);
}

void office_close(struct broker *broker)
{
    struct office *office = broker->live.office;

    if (office == NULL)
        return;
    end_tenure(office);
    office->election->closed = true;
    broker->live.office = NULL;
}

bool office_held(const struct broker *broker)
{
    return broker->live.office != NULL && broker->live.office->machine != NULL;
}

void office_usurp(struct broker *broker)
{
    if (broker->live.office == NULL)
        return;
    broker->live.office->usurping = true;
    look(broker->live.office);
}

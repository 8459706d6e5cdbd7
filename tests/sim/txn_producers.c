/* txn_producers.c - Transactional producers: each adds a partition, writes to it, goes on to the
 * next, and then commits or aborts.
 *
 * A producer asks for a new epoch after it has given up on a batch, as real ones do, and also after
 * an EndTxn got no answer: nothing in the protocol tells a late one from the next. */
#include "tests/sim/clients.h"
#include "tests/sim/txn.h"

enum {
    ID_COUNT = 2,
    TIMEOUT_MS = 500,
    RETRY_MS = 60,
};

struct instance {
    struct slice id;
    enum {
        INITIATING,
        ADDING,
        WRITING,
        COMMITTING,
        ABORTING,
    } step;
    int32_t timeout_ms;
    int64_t producer_id;
    int16_t epoch;
    int32_t sequences[SLOT_COUNT];

    struct attempt *attempt;
    uint32_t unwritten; /* The slots that the transaction has yet to write to, lowest first. */
    bool needs_epoch;
    bool replaced, dead;
    bool done; /* It has committed since the storm. */
};

static struct instance *instances[ID_COUNT];

static void ask(void *context);

static int next_slot(const struct instance *instance)
{
    return __builtin_ctz(instance->unwritten);
}

static void begin(struct instance *instance)
{
    if (instance->needs_epoch) {
        instance->step = INITIATING;
        return;
    }
    instance->attempt = txn_ledger_attempt(instance->producer_id, instance->epoch);
    instance->unwritten = (uint32_t)between(1, (1 << (SLOT_COUNT - SLOT_KEPT)) - 1) << SLOT_KEPT;
    instance->step = ADDING;
}

static void end(struct instance *instance)
{
    instance->step = !sim.calm && one_in(4) ? ABORTING : COMMITTING;
}

/* Returns how long to wait before the next request. */
static int32_t succeed(struct instance *instance, const struct txn_call *answer)
{
    switch (instance->step) {
    case INITIATING:
        *instance = (struct instance){
            instance->id, .timeout_ms = instance->timeout_ms, .producer_id = answer->producer_id,
            .epoch = answer->producer_epoch, .replaced = instance->replaced};
        txn_ledger_initiated(instance->producer_id, instance->epoch);
        begin(instance);
        return 0;
    case ADDING:
        instance->step = WRITING;
        return 0;
    case WRITING:
        instance->sequences[next_slot(instance)]++;
        instance->attempt->written |= 1U << next_slot(instance);
        instance->unwritten &= instance->unwritten - 1;
        instance->step = ADDING;
        if (instance->unwritten == 0)
            end(instance);
        return !sim.calm && one_in(25) ? between(0, 2 * instance->timeout_ms) : between(0, 10);
    case COMMITTING:
        txn_ledger_committed(instance->attempt);
        instance->done = sim.calm;
        break;
    case ABORTING:
        break;
    }
    begin(instance);
    return one_in(2) ? 0 : between(0, 2 * plan.write_gap_ms);
}

static int32_t stumble(struct instance *instance, enum error_code code)
{
    switch (code) {
    case ERR_PRODUCER_FENCED:
    case ERR_INVALID_PRODUCER_EPOCH:
    case ERR_INVALID_PRODUCER_ID_MAPPING:
    case ERR_INVALID_TXN_STATE:
    case ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
        TRACE("%.*s in epoch %d gets %s", SLICE_ARGS(instance->id), instance->epoch,
              error_name(code));
        if (code == ERR_PRODUCER_FENCED)
            tally(TALLY_TXN_FENCED);
        instance->dead = instance->replaced;
        instance->producer_id = instance->epoch = -1;
        instance->step = INITIATING;
        return between(0, RETRY_MS);
    default:
        break;
    }
    if (instance->step == WRITING && one_in(3)) {
        instance->step = ABORTING;
        instance->needs_epoch = true;
    } else if (instance->step == COMMITTING || instance->step == ABORTING) {
        instance->needs_epoch |= code == ERR_NETWORK_EXCEPTION;
    }
    return between(1, RETRY_MS);
}

static void on_answer(struct rpc *rpc)
{
    struct instance *instance = rpc->context;
    const struct txn_call *answer = instance->step == WRITING ? NULL : rpc->response;
    enum error_code code = ERR_NETWORK_EXCEPTION;

    if (instance->dead)
        return;
    if (rpc->response != NULL)
        code = answer != NULL ? answer->error : *(const enum error_code *)rpc->response;
    after(clients, code == ERR_NONE ? succeed(instance, answer) : stumble(instance, code), ask,
          instance);
}

static const void *new_request(struct instance *instance)
{
    struct txn_call call = {TXN_INIT, instance->id, instance->producer_id, instance->epoch,
                            .timeout_ms = instance->timeout_ms};

    switch (instance->step) {
    case INITIATING:
        break;
    case ADDING:
        call.kind = TXN_ADD;
        return txn_call_new(call, next_slot(instance));
    case WRITING:
        return NEW(struct txn_produce, instance->id, instance->attempt, next_slot(instance),
                   instance->sequences[next_slot(instance)]);
    case COMMITTING:
        call.kind = TXN_COMMIT;
        txn_ledger_committing(instance->attempt);
        break;
    case ABORTING:
        call.kind = TXN_ABORT;
        break;
    }
    return txn_call_new(call, -1);
}

static void ask(void *context)
{
    struct instance *instance = context;
    bool writes = instance->step == WRITING;

    if (instance->dead || instance->done || (instance->replaced && sim.calm))
        return;

    struct host *host = find_leader(writes ? next_slot(instance) : SLOT_TRANSACTIONS);
    if (host == NULL)
        after(clients, RETRY_MS, ask, instance);
    else
        rpc_send((struct rpc){clients, host, new_request(instance),
                              writes ? txn_leader_serve_produce : txn_shard_serve, on_answer,
                              .context = instance},
                 TIMEOUT_MS);
}

static struct instance *start_instance(struct slice id)
{
    struct instance *instance = NEW(struct instance, id, .producer_id = -1, .epoch = -1);

    instance->timeout_ms = between(300, 3000);
    after(clients, between(0, 200), ask, instance);
    return instance;
}

void txn_producers_begin(void)
{
    for (int i = 0; i < ID_COUNT; i++)
        instances[i] = start_instance(arena_printf(&sim.arena, "writer-%d", i));
}

void txn_producers_replace_one(void)
{
    struct instance **place = &instances[between(0, ID_COUNT - 1)];

    TRACE("%.*s gets a new instance", SLICE_ARGS((*place)->id));
    tally(TALLY_PRODUCER_REPLACED);
    (*place)->replaced = true;
    (*place)->dead = one_in(3);
    *place = start_instance((*place)->id);
}

bool txn_producers_done(void)
{
    for (int i = 0; i < ID_COUNT; i++)
        if (!instances[i]->done)
            return false;
    return true;
}

/* coordinator.c - Takes in events, and moves each id on as far as it can go. */
#include "broker/txn/state.h"

enum {
    RETRY_FIRST_MS = 5,
    RETRY_MAX_MS = 1000,
    /* Ids that expire together are buried in steps, so that other work gets its turn. */
    SWEEP_STEP_IDS = 500,
    SWEEP_PAUSE_MS = 20,
};

struct txn_coordinator *txn_coordinator_new(const struct txn_coordinator_spec *spec)
{
    struct txn_coordinator *c = xmalloc(sizeof *c);

    *c = (struct txn_coordinator){.spec = *spec, .wake_at_ms = NEVER};
    return c;
}

void txn_coordinator_free(struct txn_coordinator *c)
{
    INVARIANT(c->writes == NULL && c->effects.count == 0);
    while (c->txns != NULL)
        txn_forget(c, c->txns);
    VEC_FREE(c->effects);
    free(c);
}

struct txn *txn_get(struct txn_coordinator *c, struct slice id)
{
    struct txn *txn;

    HASH_FIND(hh, c->txns, id.data, (unsigned)id.len, txn);
    if (txn != NULL)
        return txn;
    txn = xcalloc(1, sizeof *txn + id.len);
    txn->standing =
        (struct standing){.state = TXN_STATE_DEAD, .producer = NO_IDENTITY, .asker = NO_IDENTITY};
    txn->id_len = (uint16_t)id.len;
    memcpy(txn->id, id.data, id.len);
    HASH_ADD_KEYPTR(hh, c->txns, txn->id, txn->id_len, txn);
    return txn;
}

static void set_active(struct txn_coordinator *c, struct txn *txn, bool active)
{
    if (active && txn->prev == NULL) {
        DL_APPEND(c->active, txn);
    } else if (!active && txn->prev != NULL) {
        DL_DELETE(c->active, txn);
        txn->prev = NULL;
    }
}

void txn_forget(struct txn_coordinator *c, struct txn *txn)
{
    set_active(c, txn, false);
    HASH_DEL(c->txns, txn);
    places_free(&txn->places);
    free(txn);
}

void txn_answer(struct txn_coordinator *c, struct txn_call *call, enum error_code code)
{
    call->error = code;
    call->coordinator_epoch = c->spec.epoch;
    VEC_PUSH(c->effects, (struct txn_effect){.kind = TXN_ANSWER, .call = call});
}

bool txn_next_effect(struct txn_coordinator *c, struct txn_effect *effect)
{
    if (c->effects_taken < c->effects.count) {
        *effect = c->effects.items[c->effects_taken++];
        return true;
    }
    c->effects_taken = c->effects.count = 0;
    return false;
}

static void wake_by(struct txn_coordinator *c, int64_t at_ms)
{
    c->wake_at_ms = MIN(c->wake_at_ms, at_ms);
}

void txn_back_off(struct txn_coordinator *c, struct txn *txn)
{
    txn->retry_ms = MIN(MAX(2 * txn->retry_ms, RETRY_FIRST_MS), RETRY_MAX_MS);
    txn->retry_at_ms = c->now.ms + txn->retry_ms;
}

/* Writes -------------------------------------------------------------------------------------- */

/* Nothing waits for the record of a completion: were it lost, the next coordinator would only send
 * the markers again, and no later transaction can begin before a later record is committed. So it
 * shares a batch with the id's next change, if that is ready. */
static struct txn_write *write_begin(struct txn_coordinator *c, struct txn *txn)
{
    struct txn_write *write = xcalloc(1, sizeof *write);

    if (txn->owes_completion)
        txn_add_record(c, write, txn_id(txn), &txn->standing, txn->places);
    txn->owes_completion = false;
    return write;
}

static void write_submit(struct txn_coordinator *c, struct txn_write *write)
{
    DL_APPEND2(c->writes, write, prev_write, next_write);
    VEC_PUSH(c->effects, (struct txn_effect){.kind = TXN_APPEND,
                                             .write = write,
                                             .records = write->records,
                                             .record_count = write->record_count});
}

static void write_free(struct txn_coordinator *c, struct txn_write *write)
{
    DL_DELETE2(c->writes, write, prev_write, next_write);
    places_free(&write->places);
    arena_free(&write->arena);
    free(write);
}

static struct txn_write *write_standing(struct txn_coordinator *c, struct txn *txn,
                                        struct standing next, struct places places,
                                        struct txn_call *call)
{
    struct txn_write *write = write_begin(c, txn);

    INVARIANT(txn->write == NULL);
    txn->write = write;
    write->txn = txn;
    write->call = call;
    write->next = next;
    write->places = places;
    if (call != NULL)
        call->deadline_ms = c->now.ms + TXN_WRITE_PATIENCE_MS;
    txn_add_record(c, write, txn_id(txn), &next, places.count > 0 ? places : txn->places);
    write_submit(c, write);
    return write;
}

struct txn_write *txn_change(struct txn_coordinator *c, struct txn *txn, struct standing next,
                             struct places places, struct txn_call *call)
{
    next.updated_wall_ms = c->now.wall_ms;
    return write_standing(c, txn, next, places, call);
}

void txn_confirm(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    write_standing(c, txn, txn->standing, (struct places){0}, call)->resumes = true;
    if (call->kind == TXN_VERIFY) /* Other producers' verifications queue behind it. */
        call->deadline_ms = c->now.ms + TXN_HOLD_MS;
}

/* The wall clock may have been another broker's, so it can only shorten the time that is left. */
static void note_begun(struct txn_coordinator *c, struct txn *txn)
{
    const struct standing *standing = &txn->standing;
    int64_t started_wall_ms = MIN(MAX(standing->started_wall_ms, 0), c->now.wall_ms);

    txn->abort_at_ms = c->now.ms + standing->timeout_ms - (c->now.wall_ms - started_wall_ms);
    c->spec.count(TXN_BEGAN);
}

static void apply(struct txn_coordinator *c, struct txn *txn, struct txn_write *write)
{
    bool was_open = txn_is_open(txn);

    txn->standing = write->next;
    txn->unconfirmed = false;
    txn->retry_at_ms = txn->retry_ms = 0;
    if (write->places.count > 0) {
        places_free(&txn->places);
        txn->places = write->places;
        write->places = (struct places){0};
    }
    if (!was_open && txn_is_open(txn))
        note_begun(c, txn);
    if (write->times_out) {
        c->spec.count(TXN_TIMED_OUT);
        c->spec.log("INFO",
                    "aborting the transaction of %.*s, which outlasted its timeout of %d ms",
                    SLICE_ARGS(txn_id(txn)), txn->standing.timeout_ms);
    }
}

/* What a client can act on: look for the coordinator again, or try again. */
static enum error_code as_coordinator_error(enum error_code code)
{
    switch (code) {
    case ERR_NONE:
        return code;
    case ERR_NOT_LEADER_OR_FOLLOWER:
    case ERR_KAFKA_STORAGE_ERROR:
        return ERR_NOT_COORDINATOR;
    case ERR_MESSAGE_TOO_LARGE:
    case ERR_RECORD_LIST_TOO_LARGE:
        return ERR_UNKNOWN_SERVER_ERROR;
    default:
        return ERR_COORDINATOR_NOT_AVAILABLE;
    }
}

static void tell_caller(struct txn_coordinator *c, struct txn_write *write, enum error_code code)
{
    struct txn_call *call = write->call;

    write->call = NULL;
    if (call == NULL)
        return;
    if (code == ERR_NONE && write->resumes) {
        call->confirmed = true;
        call->deadline_ms = c->now.ms + TXN_HOLD_MS;
        DL_PREPEND(write->txn->held, call);
        return;
    }
    if (code == ERR_NONE) {
        call->producer_id = write->next.producer.id;
        call->producer_epoch = write->next.producer.epoch;
    }
    txn_answer(c, call, as_coordinator_error(code));
}

/* A record that failed may be in the log all the same. Nobody was told of it, and each record holds
 * the whole state, so the next one simply replaces it. */
void txn_written(struct txn_coordinator *c, struct txn_write *write, enum error_code code,
                 struct txn_moment now)
{
    struct txn *txn = write->txn;

    c->now = now;
    if (txn == NULL) {
        write_free(c, write);
        return;
    }
    if (code == ERR_NONE)
        apply(c, txn, write);
    else if (write->next.state == TXN_STATE_DEAD && !write->resumes)
        /* The rest of the sweep would fare no better. */
        c->sweep_at_ms = now.ms + c->spec.config->transaction_sweep_interval_ms;
    else
        txn_back_off(c, txn);
    tell_caller(c, write, code);
    write_free(c, write);
    txn->write = NULL;
    txn_advance(c, txn);
}

/* Moving on ----------------------------------------------------------------------------------- */

static void complete(struct txn_coordinator *c, struct txn *txn)
{
    bool committed = txn->standing.state == TXN_STATE_PREPARE_COMMIT;

    txn->standing.state = committed ? TXN_STATE_COMPLETE_COMMIT : TXN_STATE_COMPLETE_ABORT;
    txn->standing.updated_wall_ms = c->now.wall_ms;
    txn->owes_completion = true;
    txn->marker_lost = false;
    places_free(&txn->places);
    c->spec.count(committed ? TXN_COMMITTED : TXN_ABORTED);
}

/* When the coordinator has a step of its own to take. */
static int64_t step_at_ms(const struct txn *txn)
{
    if (txn->write != NULL || txn->errands != NULL || !txn_is_open(txn))
        return NEVER;
    return txn_is_decided(txn) ? txn->retry_at_ms : MAX(txn->abort_at_ms, txn->retry_at_ms);
}

static void step(struct txn_coordinator *c, struct txn *txn)
{
    if (!txn_is_decided(txn)) {
        txn_fence(c, txn, NULL)->times_out = true;
    } else if (txn->unconfirmed) {
        /* Markers must not go out for a decision that a later leader of this log could lack. */
        txn_change(c, txn, txn->standing, (struct places){0}, NULL);
    } else {
        txn_send_markers(c, txn);
        if (txn->places.count == 0)
            complete(c, txn);
    }
}

static void serve_held(struct txn_coordinator *c, struct txn *txn)
{
    struct txn_call *calls = txn->held;

    txn->held = NULL;
    while (calls != NULL) {
        struct txn_call *call = calls;

        DL_DELETE(calls, call);
        if (txn_take_call(c, txn, call))
            continue;
        if (call->deadline_ms <= c->now.ms) {
            txn_answer(c, call, ERR_CONCURRENT_TRANSACTIONS);
        } else {
            DL_APPEND(txn->held, call);
            wake_by(c, call->deadline_ms);
        }
    }
}

void txn_advance(struct txn_coordinator *c, struct txn *txn)
{
    if (step_at_ms(txn) <= c->now.ms)
        step(c, txn);
    serve_held(c, txn);
    if (txn->owes_completion)
        write_submit(c, write_begin(c, txn));

    struct txn_write *write = txn->write;
    if (write != NULL && write->call != NULL && write->call->deadline_ms <= c->now.ms)
        tell_caller(c, write, ERR_REQUEST_TIMED_OUT);
    if (write != NULL && write->call != NULL)
        wake_by(c, write->call->deadline_ms);
    wake_by(c, step_at_ms(txn));

    if (write == NULL && txn->standing.state == TXN_STATE_DEAD)
        txn_forget(c, txn);
    else
        set_active(c, txn, write != NULL || txn_is_open(txn));
}

/* Events -------------------------------------------------------------------------------------- */

void txn_submit(struct txn_coordinator *c, struct txn_call *call, struct txn_moment now)
{
    enum error_code flaw = txn_call_flaw(call, c->spec.config);

    c->now = now;
    call->wants_id = call->confirmed = false;
    if (flaw != ERR_NONE) {
        txn_answer(c, call, flaw);
        return;
    }
    struct txn *txn = txn_get(c, call->transactional_id);
    call->deadline_ms = now.ms + TXN_HOLD_MS;
    DL_APPEND(txn->held, call);
    txn_advance(c, txn);
}

void txn_start(struct txn_coordinator *c, struct txn_moment now)
{
    struct txn *txn, *next;

    c->now = now;
    c->wake_at_ms = c->sweep_at_ms = now.ms + c->spec.config->transaction_sweep_interval_ms;
    HASH_ITER(hh, c->txns, txn, next) {
        txn->unconfirmed = txn_is_decided(txn);
        if (txn_is_open(txn))
            note_begun(c, txn);
        txn_advance(c, txn);
    }
}

void txn_see_cluster(struct txn_coordinator *c, int32_t epoch, struct txn_moment now)
{
    struct txn *txn, *next;

    c->now = now;
    c->spec.epoch = epoch;
    DL_FOREACH_SAFE(c->active, txn, next) {
        txn->retry_at_ms = txn->retry_ms = 0;
        txn_advance(c, txn);
    }
}

static void sweep(struct txn_coordinator *c)
{
    const struct config *config = c->spec.config;
    int64_t stale_wall_ms = c->now.wall_ms - config->transactional_id_expiration_ms;
    size_t buried = 0;

    for (struct txn *txn = c->txns; txn != NULL && buried < SWEEP_STEP_IDS; txn = txn->hh.next) {
        if (txn->write != NULL || txn_is_open(txn) || txn->standing.updated_wall_ms > stale_wall_ms)
            continue;
        txn_change(c, txn,
                   (struct standing){
                       .state = TXN_STATE_DEAD, .producer = NO_IDENTITY, .asker = NO_IDENTITY},
                   (struct places){0}, NULL);
        set_active(c, txn, true);
        buried++;
    }
    c->sweep_at_ms = c->now.ms + (buried == SWEEP_STEP_IDS ? SWEEP_PAUSE_MS
                                                           : config->transaction_sweep_interval_ms);
}

void txn_tick(struct txn_coordinator *c, struct txn_moment now)
{
    struct txn *txn, *next;

    c->now = now;
    if (now.ms >= c->sweep_at_ms)
        sweep(c);
    c->wake_at_ms = c->sweep_at_ms;
    DL_FOREACH_SAFE(c->active, txn, next)
        txn_advance(c, txn);
}

int64_t txn_wake_at_ms(const struct txn_coordinator *c)
{
    return c->wake_at_ms;
}

void txn_resign(struct txn_coordinator *c)
{
    INVARIANT(c->effects.count == 0);
    while (c->writes != NULL) {
        tell_caller(c, c->writes, ERR_NOT_LEADER_OR_FOLLOWER);
        write_free(c, c->writes);
    }
    for (struct txn *txn = c->active; txn != NULL; txn = txn->next) {
        for (struct txn_call *call = txn->held; call != NULL; call = call->next)
            txn_answer(c, call, ERR_NOT_COORDINATOR);
        txn_drop_errands(txn);
        if (txn_is_open(txn))
            c->spec.count(TXN_RELEASED);
    }
}

/* calls.c - What each call may do in each state. */
#include "broker/txn/state.h"

static struct identity caller_of(const struct txn_call *call)
{
    return (struct identity){call->producer_id, call->producer_epoch};
}

static bool same_identity(struct identity a, struct identity b)
{
    return a.id == b.id && a.epoch == b.epoch;
}

static bool is_busy(const struct txn *txn)
{
    return txn->write != NULL || txn_is_decided(txn);
}

/* Each take_ function returns false if the call has to wait. */
static bool answer_now(struct txn_coordinator *c, struct txn_call *call, enum error_code code)
{
    txn_answer(c, call, code);
    return true;
}

static bool confirm_first(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    if (txn->write != NULL)
        return false;
    txn_confirm(c, txn, call);
    return true;
}

/* For a refusal that is the end of a producer, and that a successor might not give. */
static bool refuse(struct txn_coordinator *c, struct txn *txn, struct txn_call *call,
                   enum error_code code)
{
    return call->confirmed ? answer_now(c, call, code) : confirm_first(c, txn, call);
}

/* Epochs only rise, so an older one is fenced whoever coordinates. */
static bool refuse_as_fenced(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    struct identity current = txn->standing.producer;

    if (call->producer_id == current.id && call->producer_epoch < current.epoch)
        return answer_now(c, call, ERR_PRODUCER_FENCED);
    return refuse(c, txn, call, ERR_PRODUCER_FENCED);
}

enum error_code txn_call_flaw(const struct txn_call *call, const struct config *config)
{
    if (call->transactional_id.len == 0)
        return ERR_INVALID_REQUEST;
    if (call->kind != TXN_INIT)
        return ERR_NONE;
    if ((call->producer_id < 0) != (call->producer_epoch < 0))
        return ERR_INVALID_REQUEST;
    if (call->timeout_ms <= 0 || call->timeout_ms > config->transaction_max_timeout_ms)
        return ERR_INVALID_TRANSACTION_TIMEOUT;
    return ERR_NONE;
}

/* InitProducerId ------------------------------------------------------------------------------ */

struct txn_write *txn_fence(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    struct standing next = txn->standing;

    next.state = TXN_STATE_PREPARE_ABORT;
    next.producer.epoch = (int16_t)MIN(next.producer.epoch + 1, TXN_EPOCH_LAST);
    next.asker = call != NULL && call->producer_id >= 0 ? caller_of(call) : NO_IDENTITY;
    return txn_change(c, txn, next, (struct places){0}, call);
}

/* A caller that names itself wants a new epoch after an error, and may have it only while it is
 * still the id's producer. One that does not is a new instance, and replaces whoever is. */
static bool take_init(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    const struct standing *standing = &txn->standing;
    bool known = standing->state != TXN_STATE_DEAD, named = call->producer_id >= 0;
    bool repeats = named && same_identity(caller_of(call), standing->asker);

    if (txn->write != NULL)
        return false;
    if (known && named && !repeats && !same_identity(caller_of(call), standing->producer))
        return refuse_as_fenced(c, txn, call);
    if (is_busy(txn))
        return false;
    if (standing->state == TXN_STATE_ONGOING) {
        txn_fence(c, txn, call)->resumes = true;
        return true;
    }

    struct standing next = {.state = TXN_STATE_EMPTY,
                            .timeout_ms = call->timeout_ms,
                            .started_wall_ms = -1,
                            .producer = {call->unused_id, 0},
                            .asker = named ? caller_of(call) : NO_IDENTITY};
    int epoch = standing->producer.epoch + !repeats;
    if (known && epoch < TXN_EPOCH_LAST)
        next.producer = (struct identity){standing->producer.id, (int16_t)epoch};
    call->wants_id = next.producer.id < 0;
    if (call->wants_id)
        return answer_now(c, call, ERR_COORDINATOR_LOAD_IN_PROGRESS);
    txn_change(c, txn, next, (struct places){0}, call);
    return true;
}

/* Within a transaction ------------------------------------------------------------------------ */

static struct places with_added(struct places had, struct topic_outcome_list topics)
{
    VEC(struct place) all = {0};

    EACH(place, had)
        VEC_PUSH(all, *place);
    EACH(topic, topics)
        EACH(partition, topic->partitions)
            VEC_PUSH(all, (struct place){topic->name, .index = partition->index});

    struct places places = places_new((struct place_list){all.items, all.count});
    VEC_FREE(all);
    return places;
}

static bool take_add(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    struct standing next = txn->standing;

    if (is_busy(txn))
        return false;
    if (next.state != TXN_STATE_ONGOING)
        next.started_wall_ms = c->now.wall_ms;
    next.state = TXN_STATE_ONGOING;
    next.asker = NO_IDENTITY; /* It evidently has its answer. */
    txn_change(c, txn, next, with_added(txn->places, call->topics), call);
    return true;
}

static bool take_verify(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    if (txn_is_decided(txn))
        return answer_now(c, call, ERR_CONCURRENT_TRANSACTIONS);
    EACH(topic, call->topics) {
        EACH(partition, topic->partitions) {
            if (places_find(txn->places, topic->name, partition->index) != NULL)
                continue;
            if (!call->confirmed)
                return confirm_first(c, txn, call);
            partition->error_code = ERR_TRANSACTION_ABORTABLE;
        }
    }
    return answer_now(c, call, ERR_NONE);
}

/* The same outcome may be asked for again, by a producer that lost the answer. */
static bool take_end(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    bool commits = call->kind == TXN_COMMIT;
    enum txn_state prepared = commits ? TXN_STATE_PREPARE_COMMIT : TXN_STATE_PREPARE_ABORT;
    enum txn_state completed = commits ? TXN_STATE_COMPLETE_COMMIT : TXN_STATE_COMPLETE_ABORT;
    struct standing next = txn->standing;

    if (txn->write != NULL || next.state == prepared)
        return false;
    if (next.state == TXN_STATE_ONGOING)
        next.state = prepared;
    else if (next.state != completed)
        return refuse(c, txn, call, ERR_INVALID_TXN_STATE);
    txn_change(c, txn, next, (struct places){0}, call);
    return true;
}

bool txn_take_call(struct txn_coordinator *c, struct txn *txn, struct txn_call *call)
{
    const struct standing *standing = &txn->standing;
    bool known = standing->state != TXN_STATE_DEAD;

    if (call->kind == TXN_INIT)
        return take_init(c, txn, call);
    if (call->kind == TXN_DESCRIBE) {
        if (known)
            txn_describe(txn, call->description, call->arena);
        return answer_now(c, call, known ? ERR_NONE : ERR_TRANSACTIONAL_ID_NOT_FOUND);
    }
    if (!known || call->producer_id != standing->producer.id)
        return refuse(c, txn, call, ERR_INVALID_PRODUCER_ID_MAPPING);
    if (call->producer_epoch != standing->producer.epoch || call->producer_epoch == TXN_EPOCH_LAST)
        return refuse_as_fenced(c, txn, call);
    if (call->kind == TXN_VERIFY)
        return take_verify(c, txn, call);
    return call->kind == TXN_ADD ? take_add(c, txn, call) : take_end(c, txn, call);
}

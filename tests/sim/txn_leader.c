/* txn_leader.c - What a leader does with a transaction's batches and markers. The producers' state
 * and the guard on markers are the product's.
 *
 * Stands in for the verification in broker/api, broker/api/markers.c, and their appends in
 * broker/replica. */
#include "broker/log/producers.h"
#include "broker/replica/marker_guard.h"
#include "common/protocol/codec.h"
#include "common/record/marker.h"
#include "tests/sim/txn.h"

/* What one broker keeps for one slot. */
static struct desk {
    struct copy *copy;
    uint32_t life;
    int64_t tenure;
    struct producers producers;
    size_t noted; /* How much of the log they have taken in. */
    struct marker_guard guard;
} desks[BROKERS_MAX + 1][SLOT_COUNT];

static void clear(struct desk *desk)
{
    producers_clear(&desk->producers);
    marker_guard_free(&desk->guard);
    *desk = (struct desk){0};
}

void txn_leaders_end(void)
{
    EACH_ID(id)
        for (int slot = 0; slot < SLOT_COUNT; slot++)
            clear(&desks[id][slot]);
}

/* NULL unless the broker leads. Within a tenure the log only grows. */
static struct desk *desk_of(const struct broker *broker, int slot)
{
    struct desk *desk = &desks[broker->id][slot];
    struct copy *copy = broker->copies[slot];

    if (!copy_leads(copy))
        return NULL;
    if (desk->copy != copy || desk->life != broker->host->life)
        clear(desk);
    if (desk->tenure != copy->live.tenure) {
        producers_clear(&desk->producers);
        *desk = (struct desk){copy, broker->host->life, copy->live.tenure, .guard = desk->guard};
    }
    for (; desk->noted < copy->log.count; desk->noted++) {
        const struct batch *batch = copy->log.items[desk->noted].entry->batch;

        if (batch != NULL)
            producers_note(&desk->producers, batch, sim.now_ms, NULL);
    }
    return desk;
}

/* Batches ------------------------------------------------------------------------------------- */

struct production {
    struct rpc *rpc;
    struct waiter waiter;
    /* How the partition stood when the coordinator was asked. */
    const struct copy *copy;
    int64_t tenure, end_offset;
};

static void reply(const struct production *production, enum error_code code)
{
    rpc_reply(production->rpc, arena_memdup(&sim.arena, &code, sizeof code));
}

static void on_appended(void *context)
{
    struct production *production = context;

    reply(production, production->waiter.result);
}

static void append(struct production *production, struct desk *desk)
{
    const struct txn_produce *in = production->rpc->request;
    struct batch *batch =
        NEW(struct batch, .base_offset = copy_end(desk->copy),
            .producer_id = in->attempt->producer_id, .producer_epoch = in->attempt->producer_epoch,
            .base_sequence = in->sequence, .attributes = BATCH_TRANSACTIONAL);
    struct log_appended original = {0};
    struct error err;

    production->waiter = (struct waiter){on_appended, .context = production};
    if (!producers_check(&desk->producers, batch, sim.now_ms, &original, &err))
        reply(production, err.code);
    else if (!original.duplicate)
        copy_append(desk->copy, NEW(struct entry, .batch = batch, .attempt = in->attempt),
                    &production->waiter);
    else if (replica_has_committed(&desk->copy->replica, original.end_offset))
        reply(production, ERR_NONE);
    else
        reply(production, ERR_REQUEST_TIMED_OUT);
}

static bool is_final(enum error_code code)
{
    return code == ERR_PRODUCER_FENCED || code == ERR_INVALID_PRODUCER_ID_MAPPING ||
           code == ERR_TRANSACTION_ABORTABLE;
}

static bool is_deposed(const struct desk *desk, int64_t producer_id, int32_t coordinator_epoch)
{
    const struct producer *producer;

    HASH_FIND(hh, desk->producers.by_id, &producer_id, sizeof producer_id, producer);
    return producer != NULL && coordinator_epoch < producer->coordinator_epoch;
}

static void on_verified(struct rpc *rpc)
{
    struct production *production = rpc->context;
    const struct txn_produce *in = production->rpc->request;
    const struct attempt *attempt = in->attempt;
    const struct txn_call *answer = rpc->response;
    struct desk *desk = desk_of(server_of(production->rpc), in->slot);

    if (desk == NULL || desk->copy != production->copy || desk->tenure != production->tenure) {
        reply(production, ERR_NOT_LEADER_OR_FOLLOWER);
    } else if (answer == NULL || (answer->error != ERR_NONE && !is_final(answer->error)) ||
               is_deposed(desk, attempt->producer_id, answer->coordinator_epoch)) {
        reply(production, ERR_NOT_ENOUGH_REPLICAS);
    } else if (answer->error == ERR_NONE &&
               producers_may_join(&desk->producers, attempt->producer_id, attempt->producer_epoch,
                                  production->end_offset)) {
        append(production, desk);
    } else {
        tally(TALLY_TXN_UNVERIFIED);
        reply(production, ERR_INVALID_TXN_STATE);
    }
}

void txn_leader_serve_produce(struct rpc *rpc)
{
    const struct txn_produce *in = rpc->request;
    const struct attempt *attempt = in->attempt;
    const struct broker *broker = server_of(rpc);
    struct desk *desk = desk_of(broker, in->slot);
    struct production *production = NEW(struct production, .rpc = rpc);
    const struct cluster_partition *state = cluster_partition(
        cluster_topic(broker->live.cluster, slice_of(slots[SLOT_TRANSACTIONS].topic)), 0);

    if (desk == NULL) {
        reply(production, ERR_NOT_LEADER_OR_FOLLOWER);
    } else if (producers_may_join(&desk->producers, attempt->producer_id, attempt->producer_epoch,
                                  UNVERIFIED)) {
        append(production, desk);
    } else if (state == NULL || state->leader <= 0) {
        reply(production, ERR_NOT_ENOUGH_REPLICAS);
    } else {
        struct txn_call call = {TXN_VERIFY, in->transactional_id, attempt->producer_id,
                                .producer_epoch = attempt->producer_epoch};

        production->copy = desk->copy;
        production->tenure = desk->tenure;
        production->end_offset = copy_end(desk->copy);
        rpc_send((struct rpc){broker->host, &sim.hosts[state->leader], txn_call_new(call, in->slot),
                              txn_shard_serve, on_verified, .context = production},
                 plan.config.request_timeout_ms);
    }
}

/* Markers ------------------------------------------------------------------------------------- */

struct marking {
    struct rpc *rpc;
    struct topic_outcome_list outcomes;
    size_t unsettled;
};

struct mark {
    struct marking *marking;
    struct partition_outcome *outcome;
    struct waiter waiter;
};

static void on_settled(void *context)
{
    struct mark *mark = context;

    mark->outcome->error_code = (int16_t)mark->waiter.result;
    if (--mark->marking->unsettled == 0)
        rpc_reply(mark->marking->rpc, &mark->marking->outcomes);
}

static const struct batch *batch_of(const struct txn_marker *marker, int64_t offset)
{
    struct batch *batch = arena_alloc(&sim.arena, sizeof *batch);
    struct buffer bytes = {0};

    marker_build(&(struct marker){marker->producer_id, marker->producer_epoch,
                                  marker->coordinator_epoch, marker->committed},
                 sim.now_ms, &bytes);
    INVARIANT(
        batch_read_header(arena_copy(&sim.arena, buffer_slice(&bytes)), batch, &(struct error){0}));
    buffer_free(&bytes);
    batch->base_offset = offset;
    return batch;
}

/* Unless the result is ERR_NONE, the waiter will not run. */
static enum error_code append_marker(struct desk *desk, const struct txn_marker *marker,
                                     size_t position, struct waiter *waiter)
{
    struct marker_stamp stamp = marker_stamp_of(marker, position);
    struct error err;

    if (desk == NULL)
        return ERR_NOT_LEADER_OR_FOLLOWER;
    err.code = marker_guard_admit(&desk->guard, desk->copy->replica.leader_epoch, &stamp);
    if (err.code == ERR_TRANSACTION_COORDINATOR_FENCED)
        tally(TALLY_TXN_LATE_MARKER);

    const struct batch *batch = batch_of(marker, copy_end(desk->copy));
    if (err.code != ERR_NONE || !producers_check_unsequenced(&desk->producers, batch, &err))
        return err.code;
    copy_append(desk->copy, NEW(struct entry, .batch = batch), waiter);
    return ERR_NONE;
}

void txn_leader_serve_marker(struct rpc *rpc)
{
    const struct txn_marker *marker = rpc->request;
    struct marking *marking =
        NEW(struct marking, rpc, MESSAGE_LIST(&sim.arena, topic_outcome, marker->topics.count), 0);
    struct topic_outcome *out = marking->outcomes.items;

    EACH(topic, marker->topics) {
        *out = (struct topic_outcome){
            topic->name, MESSAGE_LIST(&sim.arena, partition_outcome, topic->partitions.count)};
        for (size_t i = 0; i < topic->partitions.count; i++) {
            struct mark *mark = NEW(struct mark, marking, .outcome = &out->partitions.items[i]);
            int slot = slot_of(topic->name, topic->partitions.items[i]);

            mark->outcome->index = slots[slot].index;
            mark->waiter = (struct waiter){on_settled, .context = mark};
            enum error_code code = append_marker(desk_of(server_of(rpc), slot), marker,
                                                 marking->unsettled++, &mark->waiter);
            if (code != ERR_NONE) {
                mark->waiter.result = code;
                after(rpc->to, 0, on_settled, mark);
            }
        }
        out++;
    }
}

/* txn_shard.c - Drives the transaction coordinator while its broker leads the state partition.
 *
 * Stands in for broker/steward, broker/txn/transactions.c and courier.c, and for
 * broker/api/transactions.c. */
#include "common/protocol/codec.h"
#include "tests/sim/txn.h"

struct txn_shard {
    struct broker *broker;
    struct copy *copy;
    int64_t tenure;
    struct waiter decided;
    struct txn_coordinator *coordinator; /* NULL until it is loaded, and after it has resigned. */
    struct alarm tick;
};

/* An append or a marker that is under way. */
struct pending {
    struct waiter waiter;
    struct txn_shard *shard;
    struct txn_effect effect;
};

struct visit {
    struct txn_call call;
    struct rpc *rpc;
};

static void act(struct txn_shard *shard);

static struct txn_moment now(const struct txn_shard *shard)
{
    return (struct txn_moment){sim.now_ms, sim.now_ms, shard->broker->live.cluster};
}

static bool still_leads(const struct txn_shard *shard)
{
    return copy_leads(shard->copy) && shard->copy->live.tenure == shard->tenure;
}

static void count(enum txn_milestone milestone)
{
    if (milestone == TXN_TIMED_OUT)
        tally(TALLY_TXN_TIMEOUT);
    else if (milestone == TXN_RELEASED)
        tally(TALLY_TXN_RELEASED);
}

static void on_appended(void *context)
{
    struct pending *pending = context;
    struct txn_shard *shard = pending->shard;

    if (shard->coordinator == NULL)
        return;
    txn_written(shard->coordinator, pending->effect.write, pending->waiter.result, now(shard));
    act(shard);
}

static void append(struct pending *pending)
{
    const struct txn_effect *effect = &pending->effect;

    pending->waiter = (struct waiter){on_appended, pending, .result = ERR_NOT_LEADER_OR_FOLLOWER};
    if (still_leads(pending->shard))
        copy_append(pending->shard->copy, entry_of(effect->records, effect->record_count),
                    &pending->waiter);
    else
        after(pending->shard->broker->host, 0, on_appended, pending);
}

static void on_marked(struct rpc *rpc)
{
    struct pending *pending = rpc->context;
    struct txn_shard *shard = pending->shard;
    const struct topic_outcome_list *outcomes = rpc->response;

    if (shard->coordinator == NULL)
        return;
    txn_marked(shard->coordinator, pending->effect.errand,
               outcomes ? *outcomes : (struct topic_outcome_list){0}, now(shard));
    act(shard);
}

/* Through the codec, since it may arrive after the coordinator has let go of it. */
static void send_marker(struct pending *pending)
{
    const struct txn_effect *effect = &pending->effect;
    struct layout layout = {api_find(API_WRITE_TXN_MARKERS)->version_max, true};
    struct encoded encoded = {0};

    TRACE("sends broker %d the %s marker %lld of producer %lld", effect->broker_id,
          effect->marker->committed ? "commit" : "abort", (long long)effect->marker->serial,
          (long long)effect->marker->producer_id);
    tally(TALLY_TXN_MARKER);
    codec_encode(txn_marker_schema(), layout, effect->marker, &encoded);
    struct slice bytes = arena_copy(&sim.arena, buffer_slice(&encoded.bytes));
    encoded_free(&encoded);
    rpc_send((struct rpc){pending->shard->broker->host, &sim.hosts[effect->broker_id],
                          codec_decode(txn_marker_schema(), layout, &bytes, &sim.arena,
                                       &(struct error){0}),
                          txn_leader_serve_marker, on_marked, .context = pending},
             plan.config.request_timeout_ms);
}

static void answer(struct visit *visit)
{
    struct txn_call *call = &visit->call;

    if (call->error == ERR_NONE && call->topics.count > 0)
        call->error = call->topics.items->partitions.items->error_code;
    rpc_reply(visit->rpc, call);
}

static void act(struct txn_shard *shard)
{
    struct txn_effect effect;

    while (txn_next_effect(shard->coordinator, &effect)) {
        if (effect.kind == TXN_ANSWER)
            answer(CONTAINER_OF(effect.call, struct visit, call));
        else
            (effect.kind == TXN_APPEND ? append : send_marker)(
                NEW(struct pending, .shard = shard, .effect = effect));
    }
    alarm_by(&shard->tick, MAX(txn_wake_at_ms(shard->coordinator), sim.now_ms + 1));
}

static void on_tick(void *context)
{
    struct txn_shard *shard = context;

    if (shard->coordinator == NULL)
        return;
    txn_tick(shard->coordinator, now(shard));
    act(shard);
}

static void load(void *context)
{
    struct txn_shard *shard = context;

    if (shard != shard->broker->live.txn_shard || !still_leads(shard))
        return;
    TRACE("loads the transactions");
    shard->coordinator = txn_coordinator_new(&(struct txn_coordinator_spec){
        &plan.config, 0, shard->copy->replica.leader_epoch, sim_log, count});
    EACH(cell, shard->copy->log)
        for (size_t i = 0; i < cell->entry->record_count; i++)
            INVARIANT(txn_replay(shard->coordinator, &cell->entry->records[i], &(struct error){0}));
    txn_start(shard->coordinator, now(shard));
    act(shard);
}

void txn_shard_end(struct broker *broker)
{
    struct txn_shard *shard = broker->live.txn_shard;

    broker->live.txn_shard = NULL;
    if (shard == NULL || shard->coordinator == NULL)
        return;
    txn_resign(shard->coordinator);
    act(shard);
    txn_coordinator_free(shard->coordinator);
    shard->coordinator = NULL;
}

static void review(void *context)
{
    struct broker *broker = context;
    struct copy *copy = broker->copies[SLOT_TRANSACTIONS];

    if (broker->live.txn_shard != NULL && !still_leads(broker->live.txn_shard))
        txn_shard_end(broker);

    struct txn_shard *shard = broker->live.txn_shard;
    if (shard == NULL && copy_leads(copy)) {
        shard = NEW(struct txn_shard, broker, copy, .tenure = copy->live.tenure);
        shard->decided = (struct waiter){load, .context = shard};
        shard->tick = (struct alarm){broker->host, on_tick, shard, 0};
        broker->live.txn_shard = shard;
        copy_await_decided(copy, &shard->decided);
    } else if (shard != NULL && shard->coordinator != NULL) {
        txn_see_cluster(shard->coordinator, copy->replica.leader_epoch, now(shard));
        act(shard);
    }
}

void txn_shard_review(struct broker *broker)
{
    after(broker->host, between(0, 1), review, broker);
}

struct txn_call *txn_call_new(struct txn_call call, int slot)
{
    if (slot >= 0)
        call.topics = (struct topic_outcome_list){
            NEW(struct topic_outcome, slice_of(slots[slot].topic),
                {NEW(struct partition_outcome, slots[slot].index, ERR_NONE), 1}),
            1};
    return arena_memdup(&sim.arena, &call, sizeof call);
}

static bool knows_partitions(const struct broker *broker, struct topic_outcome_list topics)
{
    return topics.count == 0 ||
           cluster_partition(cluster_topic(broker->live.cluster, topics.items->name),
                             topics.items->partitions.items->index) != NULL;
}

void txn_shard_serve(struct rpc *rpc)
{
    struct txn_shard *shard = server_of(rpc)->live.txn_shard;
    struct visit *visit = NEW(struct visit, *(const struct txn_call *)rpc->request, rpc);

    visit->call.unused_id = (int64_t)sim.steps;
    if (shard == NULL || shard->coordinator == NULL)
        visit->call.error = ERR_NOT_COORDINATOR;
    else if (!knows_partitions(shard->broker, visit->call.topics))
        visit->call.error = ERR_UNKNOWN_TOPIC_OR_PARTITION;
    if (shard == NULL || visit->call.error != ERR_NONE) {
        answer(visit);
        return;
    }
    txn_submit(shard->coordinator, &visit->call, now(shard));
    act(shard);
}

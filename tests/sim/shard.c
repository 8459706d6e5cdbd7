/* shard.c - Drives the group coordinator while its broker leads the offsets partition.
 *
 * Stands in for broker/steward, broker/group/shard.c and requests.c. The view is not modelled. */
#include "broker/group/coordinator.h"
#include "common/zk/paths.h"
#include "tests/sim/broker.h"
#include "tests/sim/group_ledger.h"

#define PATH_REQUEST PATH_REBALANCE_REQUESTS "/" GROUP_ID
#define PATH_TRIGGER PATH_CONSUMERS "/" GROUP_ID "/" NAME_TRIGGER

struct shard {
    struct broker *broker;
    struct copy *copy;
    int64_t tenure;
    int32_t leader_epoch; /* At its start. */
    struct waiter decided;
    struct coordinator *coordinator; /* NULL until it is loaded, and after it has resigned. */
    struct alarm tick;
};

struct liaison {
    struct broker *broker;
    struct scope *scope;
    struct slice request; /* That is still to be written, or null. */
    struct slice written;
    bool posting;
};

struct appending {
    struct waiter waiter;
    struct shard *shard;
    struct group_write *write;
};

struct visit {
    struct group_call call;
    struct rpc *rpc;
};

static void act(struct shard *shard);

static struct moment now(const struct shard *shard)
{
    return (struct moment){sim.now_ms, sim.now_ms, session_connected(shard->broker->live.session)};
}

static struct shard *loaded_shard(const struct broker *broker)
{
    struct shard *shard = broker->live.shard;

    return shard != NULL && shard->coordinator != NULL ? shard : NULL;
}

/* Requests and triggers ----------------------------------------------------------------------- */

static void post_request(struct liaison *liaison);

static void on_posted(void *context, struct zk_outcome outcome)
{
    struct liaison *liaison = context;

    if (outcome.status == ZK_OK && liaison->request.data == liaison->written.data)
        liaison->request = (struct slice){0};
    liaison->posting = false;
    post_request(liaison);
}

static void on_request_read(void *context, const struct znode *node)
{
    struct liaison *liaison = context;

    liaison->written = liaison->request;
    scope_write(liaison->scope,
                &(struct zk_op){node->status == ZK_OK ? ZK_SET : ZK_CREATE, PATH_REQUEST,
                                liaison->request, ZK_ANY_VERSION},
                1, on_posted);
}

static void post_request(struct liaison *liaison)
{
    if (liaison->posting || liaison->request.data == NULL)
        return;
    liaison->posting = true;
    scope_read(liaison->scope, &(struct zk_read){.path = PATH_REQUEST}, 1, on_request_read);
}

static void on_trigger_read(void *context, const struct znode *node)
{
    struct liaison *liaison = context;
    struct shard *shard = loaded_shard(liaison->broker);
    struct rebalance trigger;

    if (shard == NULL || node->status != ZK_OK)
        return;
    INVARIANT(rebalance_decode(node->data, &sim.arena, &trigger, &(struct error){0}));
    tally(TALLY_TRIGGER);
    coordinator_triggered(shard->coordinator, slice_of(GROUP_ID), &trigger, now(shard));
    act(shard);
}

static void on_changed(void *context, const char *path)
{
    struct liaison *liaison = context;

    if (concerns(path, PATH_TRIGGER) && loaded_shard(liaison->broker) != NULL)
        scope_read(liaison->scope, &(struct zk_read){PATH_TRIGGER, .watch = true}, 1,
                   on_trigger_read);
}

/* The coordinator ----------------------------------------------------------------------------- */

static bool still_leads(const struct shard *shard)
{
    return copy_leads(shard->copy) && shard->copy->live.tenure == shard->tenure;
}

static void on_appended(void *context)
{
    struct appending *appending = context;
    struct shard *shard = appending->shard;

    if (shard->coordinator == NULL)
        return;
    coordinator_written(shard->coordinator, appending->write, appending->waiter.result, now(shard));
    act(shard);
}

static void append(struct shard *shard, const struct group_effect *effect)
{
    struct appending *appending = NEW(struct appending, .shard = shard, .write = effect->write);

    appending->waiter =
        (struct waiter){on_appended, appending, .result = ERR_NOT_LEADER_OR_FOLLOWER};
    if (still_leads(shard))
        copy_append(shard->copy, entry_of(effect->records.items, effect->records.count),
                    &appending->waiter);
    else
        after(shard->broker->host, 0, on_appended, appending);
}

static void act(struct shard *shard)
{
    struct liaison *liaison = shard->broker->live.liaison;
    struct group_effect effect;

    while (coordinator_next_effect(shard->coordinator, &effect)) {
        if (effect.kind == GROUP_ANSWER) {
            struct rpc *rpc = CONTAINER_OF(effect.call, struct visit, call)->rpc;

            if (effect.call->error == ERR_NONE)
                group_ledger_answered(rpc->request, &shard->copy->log);
            rpc_reply(rpc, NEW(struct group_answer, effect.call->error, effect.call->response));
        } else if (effect.kind == GROUP_APPEND) {
            append(shard, &effect);
        } else if (effect.kind == GROUP_REQUEST) {
            liaison->request = rebalance_request_encode(&effect.rebalance, &sim.arena);
            post_request(liaison);
        }
        group_report_free(effect.report);
    }
    alarm_by(&shard->tick, MAX(coordinator_wake_at_ms(shard->coordinator), sim.now_ms + 1));
}

static void on_tick(void *context)
{
    struct shard *shard = context;

    if (shard->coordinator == NULL)
        return;
    coordinator_tick(shard->coordinator, now(shard));
    act(shard);
}

static void load(void *context)
{
    struct shard *shard = context;

    if (shard != shard->broker->live.shard || !still_leads(shard))
        return;
    TRACE("loads the group");
    tally(TALLY_LOAD);
    shard->coordinator = coordinator_new(&(struct coordinator_spec){
        &plan.config, sim_random_id, sim_log, .leader_epoch = shard->leader_epoch});
    EACH(cell, shard->copy->log)
        for (size_t i = 0; i < cell->entry->record_count; i++)
            INVARIANT(coordinator_replay(shard->coordinator, &cell->entry->records[i],
                                         &(struct error){0}));
    coordinator_start(shard->coordinator, shard->broker->live.cluster, now(shard));
    act(shard);
    on_changed(shard->broker->live.liaison, NULL);
}

void shard_end(struct broker *broker)
{
    struct shard *shard = loaded_shard(broker);

    broker->live.shard = NULL;
    if (shard == NULL)
        return;
    coordinator_resign(shard->coordinator);
    act(shard);
    coordinator_free(shard->coordinator);
    shard->coordinator = NULL;
}

static void review(void *context)
{
    struct broker *broker = context;
    struct copy *copy = broker->copies[SLOT_OFFSETS];
    struct shard *shard = broker->live.shard;

    if (shard != NULL && !still_leads(shard))
        shard_end(broker);
    if (broker->live.shard == NULL && copy_leads(copy)) {
        shard = NEW(struct shard, broker, copy, copy->live.tenure,
                    .leader_epoch = copy->replica.leader_epoch);
        shard->decided = (struct waiter){load, .context = shard};
        shard->tick = (struct alarm){broker->host, on_tick, shard, 0};
        broker->live.shard = shard;
        copy_await_decided(copy, &shard->decided);
    } else if (loaded_shard(broker) != NULL) {
        coordinator_see_cluster(shard->coordinator, broker->live.cluster, now(shard));
        act(shard);
    }
}

void shard_review(struct broker *broker)
{
    after(broker->host, between(0, 1), review, broker);
}

void shard_tell_deleted(struct broker *broker, struct slice topic)
{
    struct shard *shard = loaded_shard(broker);

    if (shard == NULL)
        return;
    coordinator_topic_deleted(shard->coordinator, topic, now(shard));
    act(shard);
}

void shard_serve(struct rpc *rpc)
{
    struct group_request *request = (struct group_request *)rpc->request;
    struct shard *shard = loaded_shard(server_of(rpc));

    if (shard == NULL) {
        rpc_reply(rpc, NEW(struct group_answer, ERR_NOT_COORDINATOR, NULL));
        return;
    }
    struct visit *visit = NEW(struct visit, .rpc = rpc);
    visit->call = (struct group_call){
        .api = request->api,
        .version = request->api == API_LEAVE_GROUP ? 2 : 5,
        .group_id = slice_of(GROUP_ID),
        .client_id = slice_of("member"),
        .client_host = slice_of("/sim"),
        .request = request->message,
        .response = request->response,
        .arena = &sim.arena,
    };
    request->leader_epoch = shard->leader_epoch;
    group_ledger_taken(request);
    coordinator_submit(shard->coordinator, &visit->call, now(shard));
    act(shard);
}

void shard_begin(struct broker *broker)
{
    struct liaison *liaison = NEW(struct liaison, .broker = broker);

    liaison->scope =
        scope_open((struct scope){broker->live.session, liaison, .changed = on_changed});
    broker->live.liaison = liaison;
}

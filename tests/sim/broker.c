/* broker.c - Starting and stopping, and what each way of stopping does to the disk.
 *
 * Stands in for broker/server/server.c and handover.c, for broker/replica/warden.c and
 * notifier.c, and for recovery in broker/log. */
#include "tests/sim/broker.h"

#include "common/zk/disk_znodes.h"
#include "tests/sim/ledger.h"
#include "tests/sim/txn.h"

#include <inttypes.h>

enum {
    CHECKPOINT_MS = 700,
    HANDOVER_TIMEOUT_MS = 500,
};

struct broker brokers[BROKERS_MAX + 1];

static void write_checkpoints(struct broker *broker)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        struct copy *copy = broker->copies[slot];
        if (copy != NULL)
            copy->checkpointed_high_watermark = copy->replica.high_watermark;
    }
}

static void on_checkpoint(void *context)
{
    struct broker *broker = context;

    write_checkpoints(broker);
    after(broker->host, CHECKPOINT_MS, on_checkpoint, broker);
}

void broker_start(struct broker *broker)
{
    if (broker->host->up)
        return;
    TRACE("broker %d starts%s", broker->id, broker->lossy ? ", and may have lost data" : "");
    broker->host->up = true;
    broker->host->dark = false;
    broker->live = (struct process){
        .session = session_open(broker->host), .cluster = cluster_new(), .epoch = NO_EPOCH};
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (broker->copies[slot] != NULL)
            copy_load(broker->copies[slot]);
    registration_begin(broker);
    proposer_begin(broker);
    shard_begin(broker);
    after(broker->host, CHECKPOINT_MS, on_checkpoint, broker);
}

static void end_process(struct broker *broker)
{
    struct host *host = broker->host;

    /* First, so that nothing that the rest would say gets out. */
    network_reset(host);
    shard_end(broker);
    txn_shard_end(broker);
    office_close(broker);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (broker->copies[slot] != NULL)
            replica_stop(&broker->copies[slot]->replica);
    cluster_release(broker->live.cluster);
    broker->live = (struct process){0};
    *host = (struct host){.id = host->id, .life = host->life + 1, .dark = host->dark};
}

static void damage(struct copy *copy, enum ending ending)
{
    if (ending == END_CLEAN) {
        copy->synced_offset = copy_end(copy);
    } else if (ending == END_WIPE) {
        ledger_damaged(copy);
        copy_erase(copy);
    } else if (ending == END_POWER_CUT) {
        int32_t kept = between((int32_t)copy->synced_offset, (int32_t)copy_end(copy));

        if (kept < copy_end(copy) && !one_in(4)) {
            tally(TALLY_UNSYNCED_LOST);
            ledger_damaged(copy);
            copy_truncate(copy, kept);
        }
        copy->synced_offset = copy_end(copy);
    }
}

void broker_halt(struct broker *broker, enum ending ending)
{
    broker->host->dark = ending == END_POWER_CUT;
    if (broker->host->up && ending == END_CLEAN) {
        write_checkpoints(broker);
        session_expire(broker->live.session);
    }
    if (broker->host->up)
        end_process(broker);
    broker->lossy |= ending == END_POWER_CUT || ending == END_WIPE;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (broker->copies[slot] != NULL)
            damage(broker->copies[slot], ending);
}

static void post_notice(struct broker *broker);

static void on_notice_posted(void *context, struct zk_outcome outcome)
{
    if (outcome.status != ZK_OK)
        post_notice(context);
}

static void post_notice(struct broker *broker)
{
    struct zk_op op = {ZK_CREATE, TEXT(PATH_LOG_DIR_EVENT_PREFIX "%" PRIu64, sim.steps),
                       log_dir_event_encode(broker->id, &sim.arena), 0};

    scope_write(scope_open((struct scope){broker->live.session, .context = broker}), &op, 1,
                on_notice_posted);
}

void broker_lose_directory(struct broker *broker, uint32_t offline_slots)
{
    broker->live.offline_slots |= offline_slots;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (is_offline(broker, slot) && broker->copies[slot] != NULL)
            copy_stop(broker->copies[slot]);
    shard_review(broker);
    txn_shard_review(broker);
    post_notice(broker);
}

struct handover {
    struct broker *broker;
    action *halted;
};

static void finish_handover(void *context)
{
    struct handover *handover = context;

    TRACE("stops");
    broker_halt(handover->broker, END_CLEAN);
    handover->halted(handover->broker);
}

static void on_handed_over(struct rpc *rpc)
{
    finish_handover(rpc->context);
}

void broker_shut_down(struct broker *broker, action *halted)
{
    struct handover *handover = NEW(struct handover, broker, halted);
    int32_t controller_id = broker->live.cluster->controller_id;

    broker->live.stopping = true;
    registration_review(broker);
    if (controller_id == NO_BROKER) {
        after(broker->host, HANDOVER_TIMEOUT_MS, finish_handover, handover);
        return;
    }
    office_call(
        (struct rpc){broker->host, &sim.hosts[controller_id],
                     NEW(struct controlled_shutdown_request, broker->id, broker->live.epoch),
                     .done = on_handed_over, .context = handover},
        API_CONTROLLED_SHUTDOWN, HANDOVER_TIMEOUT_MS);
}

void brokers_begin(void)
{
    EACH_ID(id) {
        /* An empty directory is a sign of loss. */
        brokers[id] = (struct broker){.id = id, .host = &sim.hosts[id], .lossy = true};
        broker_start(&brokers[id]);
    }
}

void brokers_end(void)
{
    EACH_BROKER(broker)
        broker_halt(broker, END_WIPE);
}

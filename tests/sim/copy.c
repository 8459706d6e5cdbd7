/* copy.c - One replica's log, and the shell around its machine.
 *
 * Stands in for broker/replica/partition.c, partition_flush.c and the appending in
 * partition_lead.c. The log is an array, beside the product's own list of epochs. */
#include "common/base/containers.h"
#include "tests/sim/broker.h"
#include "tests/sim/ledger.h"

#include <inttypes.h>

static void post(const struct copy *copy, struct waiter *waiter, enum error_code result)
{
    waiter->result = result;
    after(copy->broker->host, 0, waiter->run, waiter->context);
}

static void wake(const struct copy *copy, struct waiter **list, int64_t offset,
                 enum error_code result)
{
    for (; *list != NULL && (*list)->offset <= offset; *list = (*list)->next)
        post(copy, *list, result);
}

void copy_wake_fetches(struct copy *copy)
{
    wake(copy, &copy->live.until_appended, INT64_MAX, ERR_NONE);
}

void copy_act(struct copy *copy, struct replica_effects effects)
{
    const struct replica *replica = &copy->replica;

    if (effects.committed)
        wake(copy, &copy->live.until_committed, replica->high_watermark, ERR_NONE);
    if (copy_leads(copy))
        wake(copy, &copy->live.until_decided,
             replica_has_enough_insync(replica) ? replica->high_watermark : INT64_MAX, ERR_NONE);
    if (effects.propose)
        proposer_want(copy);
    alarm_by(&copy->live.tick, MAX(effects.wake_at_ms, sim.now_ms + 1));
}

void copy_note_stored(struct copy *copy)
{
    int64_t settled_offset = plan.syncs_every_record ? copy->synced_offset : copy_end(copy);

    if (copy_end(copy) > copy->replica.end_offset)
        copy_wake_fetches(copy);
    copy_act(copy, replica_stored(&copy->replica, copy_end(copy), settled_offset, sim.now_ms));
    if (copy->synced_offset < copy_end(copy) && copy->live.sync.at_ms == 0)
        alarm_by(&copy->live.sync, sim.now_ms + between(1, plan.syncs_every_record ? 10 : 3000));
}

static void on_tick(void *context)
{
    struct copy *copy = context;

    copy_act(copy, replica_tick(&copy->replica, sim.now_ms));
}

static void on_synced(void *context)
{
    struct copy *copy = context;

    copy->synced_offset = copy_end(copy);
    if (copy->replica.role != ROLE_NONE)
        copy_note_stored(copy);
}

void copy_load(struct copy *copy)
{
    struct host *host = copy->broker->host;

    epochs_truncate(&copy->epochs, copy_end(copy));
    copy->replica = replica_new(copy->broker->id, copy_end(copy),
                                MIN(copy->checkpointed_high_watermark, copy_end(copy)));
    copy->replica.lag_max_ms = plan.config.replica_lag_time_max_ms;
    copy->replica.min_insync_replicas = plan.config.topic_defaults.min_insync_replicas;
    memset(&copy->live, 0, sizeof copy->live);
    copy->live.tick = (struct alarm){host, on_tick, copy, 0};
    copy->live.sync = (struct alarm){host, on_synced, copy, 0};
}

struct copy *copy_create(struct broker *broker, int slot, struct history *history)
{
    struct copy *copy = NEW(struct copy, broker, slot, .history = history);

    copy_load(copy);
    broker->copies[slot] = copy;
    return copy;
}

void copy_erase(struct copy *copy)
{
    VEC_FREE(copy->log);
    VEC_FREE(copy->epochs.starts);
    copy->broker->copies[copy->slot] = NULL;
}

void copy_store(struct copy *copy, struct entry *entry)
{
    uint64_t chain = copy->log.count > 0 ? copy->log.items[copy->log.count - 1].chain : 0;

    epochs_assign(&copy->epochs, entry->epoch, copy_end(copy));
    entry->stored_by |= host_bit(copy->broker->id);
    VEC_PUSH(copy->log, (struct cell){entry, mix(chain, entry->id)});
}

void copy_truncate(struct copy *copy, int64_t offset)
{
    TRACE("%s: the log of broker %d is cut from %" PRId64 " to %" PRId64, slots[copy->slot].name,
          copy->broker->id, copy_end(copy), offset);
    copy->log.count = (size_t)offset;
    epochs_truncate(&copy->epochs, offset);
    copy->synced_offset = MIN(copy->synced_offset, offset);
    copy->checkpointed_high_watermark = MIN(copy->checkpointed_high_watermark, offset);
    replica_was_cut(&copy->replica, 0, offset);
}

static void after_change(struct copy *copy)
{
    copy_wake_fetches(copy);
    if (!copy_leads(copy)) {
        wake(copy, &copy->live.until_committed, INT64_MAX, ERR_NOT_LEADER_OR_FOLLOWER);
        wake(copy, &copy->live.until_decided, INT64_MAX, ERR_NOT_LEADER_OR_FOLLOWER);
    }
    fetch_review(copy);
}

enum error_code copy_obey(struct copy *copy, const struct leader_and_isr_partition *order)
{
    enum error_code code = replica_check_order(&copy->replica, order);
    bool leads = order->leader == copy->broker->id;

    if (code != ERR_NONE)
        return code;
    TRACE("%s: takes leader %d in epoch %d, with LEO %" PRId64 " and HW %" PRId64,
          slots[copy->slot].name, order->leader, order->leader_epoch, copy_end(copy),
          copy->replica.high_watermark);
    copy->live.tenure += leads && !copy_leads(copy);
    if (leads && order->leader_epoch != copy->replica.leader_epoch) {
        ledger_leading(copy, order->leader_epoch);
        epochs_assign(&copy->epochs, order->leader_epoch, copy_end(copy));
    }
    copy_act(copy, replica_obey(&copy->replica, order, sim.now_ms));
    after_change(copy);
    copy_note_stored(copy);
    return ERR_NONE;
}

void copy_stop(struct copy *copy)
{
    replica_stop(&copy->replica);
    after_change(copy);
}

struct entry *entry_of(const struct record *records, size_t count)
{
    struct record *copies = arena_array(&sim.arena, count, sizeof *copies);

    for (size_t i = 0; i < count; i++) {
        copies[i].key = arena_copy(&sim.arena, records[i].key);
        copies[i].value = arena_copy(&sim.arena, records[i].value);
    }
    return NEW(struct entry, .records = copies, .record_count = count);
}

void copy_append(struct copy *copy, struct entry *entry, struct waiter *waiter)
{
    if (!copy_leads(copy)) {
        post(copy, waiter, ERR_NOT_LEADER_OR_FOLLOWER);
        return;
    }
    if (!replica_has_enough_insync(&copy->replica)) {
        tally(TALLY_TOO_FEW);
        post(copy, waiter, ERR_NOT_ENOUGH_REPLICAS);
        return;
    }
    entry->id = mix(sim.steps, (uint64_t)copy_end(copy));
    entry->epoch = copy->replica.leader_epoch;
    TRACE("%s: appends offset %" PRId64 " in epoch %d", slots[copy->slot].name, copy_end(copy),
          entry->epoch);
    copy_store(copy, entry);
    copy_note_stored(copy);
    waiter->offset = copy_end(copy);
    if (replica_has_committed(&copy->replica, waiter->offset))
        post(copy, waiter, ERR_NONE);
    else
        LL_APPEND(copy->live.until_committed, waiter);
}

void copy_await_decided(struct copy *copy, struct waiter *waiter)
{
    waiter->offset = copy_end(copy);
    if (replica_has_committed(&copy->replica, waiter->offset) ||
        !replica_has_enough_insync(&copy->replica))
        post(copy, waiter, ERR_NONE);
    else
        LL_APPEND(copy->live.until_decided, waiter);
}

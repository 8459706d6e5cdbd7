#include "tests/sim/healing.h"

#include "common/zk/paths.h"
#include "tests/sim/clients.h"
#include "tests/sim/ledger.h"
#include "tests/sim/tree.h"
#include "tests/sim/txn.h"

static const char *replica_complaint(const struct history *history, const struct broker *broker)
{
    const struct state *state = state_of(history);
    const struct slot *slot = &slots[history->slot];
    const struct copy *copy = broker->copies[history->slot];
    const struct cluster_topic *topic = cluster_topic(broker->live.cluster, slice_of(slot->topic));
    const struct cluster_partition *known = cluster_partition(topic, slot->index);

    if (known == NULL || !uuid_equal(topic->id, history->topic_id) ||
        known->leader_epoch != state->leader_epoch)
        return "has stale metadata";
    if (!(state->isr & host_bit(broker->id)))
        return copy != NULL ? "keeps a log, though it is no replica" : NULL;
    if (copy == NULL || copy->history != history || copy->replica.role == ROLE_NONE ||
        copy->replica.leader_epoch != state->leader_epoch)
        return "does not serve the current leader epoch";
    if (copy->log.count != history->committed.count ||
        !cells_agree(&copy->log, &history->committed, copy->log.count))
        return "has a log that is not the committed one";
    return copy->replica.high_watermark < copy_end(copy) ? "has a HW below its LEO" : NULL;
}

static const char *partition_complaint(const struct history *history)
{
    if (history == NULL)
        return "it does not exist";

    const struct state *state = state_of(history);
    if (state->leader == NO_BROKER)
        return "it has no leader";
    if (!state->settled)
        return "its move has not finished";
    if ((size_t)__builtin_popcount(state->isr) < state->replicas.count)
        return "its ISR is not full";
    if (history->slot >= SLOT_KEPT && history->acked_epoch != state->leader_epoch)
        return "it takes no writes";
    EACH_BROKER(broker) {
        const char *complaint = replica_complaint(history, broker);
        if (complaint != NULL)
            return TEXT("broker %d %s", broker->id, complaint);
    }
    return NULL;
}

const char *healing_complaint(void)
{
    int controllers = 0;

    EACH_BROKER(broker) {
        if (!registration_stands(broker) || broker->lossy || broker->live.stopping ||
            broker->live.offline_slots != 0)
            return TEXT("broker %d is not back at work", broker->id);
        controllers += office_held(broker);
    }
    if (controllers != 1)
        return TEXT("there are %d controllers", controllers);
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        const char *complaint = partition_complaint(ledger_current(slot));
        if (complaint != NULL)
            return TEXT("%s: %s", slots[slot].name, complaint);
    }
    if (tree_peek(PATH_TOMBSTONES)->child_count > 0)
        return "a deletion has not finished";
    if (tree_peek(PATH_REBALANCE_REQUESTS)->child_count > 0)
        return "a request for a rebalance has no answer";
    if (!members_stable())
        return "the group is not stable";
    return txn_producers_done() ? txn_ledger_complaint() : "a transactional id cannot commit";
}

#include "tests/sim/ledger.h"

#include "common/base/containers.h"
#include "common/zk/paths.h"
#include "controller/leadership.h"
#include "tests/sim/tree.h"

#include <inttypes.h>

#define NAME(history) (slots[(history)->slot].name)

static struct ledger {
    struct history *histories; /* Newest first. */
    struct history *current[SLOT_COUNT];
    struct obeyed {
        uint32_t life;
        int32_t controller_epoch;
    } obeyed[BROKERS_MAX + 1];
} ledger;

void ledger_begin(void)
{
    ledger = (struct ledger){0};
}

void ledger_end(void)
{
    struct history *history;

    LL_FOREACH(ledger.histories, history) {
        VEC_FREE(history->states);
        VEC_FREE(history->committed);
    }
}

struct history *ledger_current(int slot)
{
    return ledger.current[slot];
}

struct history *ledger_find(int slot, struct uuid topic_id)
{
    struct history *history;

    LL_FOREACH(ledger.histories, history)
        if (history->slot == slot && uuid_equal(history->topic_id, topic_id))
            return history;
    sim_fail("rule 7", "an order names %s before ZooKeeper has its state", slots[slot].name);
}

/* Logs ---------------------------------------------------------------------------------------- */

bool cells_agree(const cells *a, const cells *b, size_t count)
{
    return count == 0 || (count <= a->count && count <= b->count &&
                          a->items[count - 1].chain == b->items[count - 1].chain);
}

static const struct copy *copy_at(const struct history *history, int32_t id)
{
    const struct copy *copy = brokers[id].copies[history->slot];

    return copy != NULL && copy->history == history ? copy : NULL;
}

/* How many of the committed records a broker holds. */
static size_t held_by(const struct history *history, int32_t id)
{
    const struct copy *copy = copy_at(history, id);
    size_t count = copy != NULL ? MIN(copy->log.count, history->committed.count) : 0;

    while (count > 0 && !cells_agree(&copy->log, &history->committed, count))
        count--;
    return count;
}

/* From now on, only what these brokers hold has to survive. */
static void excuse(struct history *history, uint32_t keepers, int32_t first_epoch)
{
    size_t kept = 0;

    EACH_ID(id)
        if (keepers & host_bit(id))
            kept = MAX(kept, held_by(history, id));
    history->first_epoch = first_epoch;
    history->outdated = UINT32_MAX;
    if (kept == history->committed.count)
        return;
    TRACE("%s: the loss of offsets %zu to %zu is excused", NAME(history), kept,
          history->committed.count - 1);
    tally(TALLY_EXCUSED_LOSS);
    history->committed.count = kept;
    history->losses++;
}

static void commit(struct history *history, const struct copy *leader)
{
    cells *committed = &history->committed;

    while (committed->count < (size_t)leader->replica.high_watermark) {
        struct cell cell = leader->log.items[committed->count];
        int holders = __builtin_popcount(cell.entry->stored_by);

        TRACE("%s: broker %d commits offset %zu", NAME(history), leader->broker->id,
              committed->count);
        REQUIRE(holders >= plan.config.topic_defaults.min_insync_replicas, "rule 2",
                "%s: offset %zu is committed though only %d replicas have had it", NAME(history),
                committed->count, holders);
        VEC_PUSH(*committed, cell);
    }
}

static void check_high_watermark(struct history *history, const struct copy *copy)
{
    size_t high_watermark = (size_t)copy->replica.high_watermark;
    int32_t id = copy->broker->id;

    REQUIRE(high_watermark <= copy->log.count, "rule 2", "%s: broker %d has its HW past its LEO",
            NAME(history), id);
    if (copy_leads(copy) && copy->replica.leader_epoch >= history->first_epoch) {
        REQUIRE(cells_agree(&copy->log, &history->committed,
                            MIN(high_watermark, history->committed.count)),
                "rule 2", "%s: leader %d shows other records below its HW than were committed",
                NAME(history), id);
        commit(history, copy);
    }
    bool agrees = cells_agree(&copy->log, &history->committed, high_watermark);
    REQUIRE(agrees || history->outdated & host_bit(id), "rule 4",
            "%s: below its HW of %zu, the log of broker %d is not what was committed",
            NAME(history), high_watermark, id);
    if (agrees && copy->replica.leader_epoch >= history->first_epoch &&
        copy->checkpointed_high_watermark <= copy->replica.high_watermark)
        history->outdated &= ~host_bit(id);
}

static void check_holder(const struct history *history, int32_t id, const char *rule)
{
    size_t held = held_by(history, id);

    REQUIRE(held == history->committed.count || history->damaged & host_bit(id), rule,
            "%s: broker %d is in the %s, but holds only %zu of the %zu committed records",
            NAME(history), id, state_of(history)->isr & host_bit(id) ? "ISR" : "ELR", held,
            history->committed.count);
}

static void check(struct history *history)
{
    const struct state *state = state_of(history);
    uint32_t holders = state->isr | state->elr;

    if ((holders & ~history->damaged) == 0)
        excuse(history, holders | state->lossy, state->leader_epoch + 1);
    EACH_ID(id)
        if (copy_at(history, id) != NULL && sim.hosts[id].up)
            check_high_watermark(history, copy_at(history, id));
    EACH_ID(id)
        if (holders & host_bit(id))
            check_holder(history, id, history->recovered & host_bit(id) ? "rule 6" : "rule 1");
    history->recovered = 0;
}

void ledger_check(void)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (ledger.current[slot] != NULL)
            check(ledger.current[slot]);
}

void ledger_acknowledged(const struct copy *copy, const struct entry *entry, int64_t offset)
{
    struct history *history = copy->history;

    tally(TALLY_ACK);
    history->acked_epoch = MAX(history->acked_epoch, entry->epoch);
    REQUIRE(history->deleted || entry->epoch < history->first_epoch ||
                ((size_t)offset < history->committed.count &&
                 history->committed.items[offset].entry == entry),
            "rule 1", "%s: broker %d acknowledges offset %" PRId64 ", which is not committed",
            NAME(history), copy->broker->id, offset);
}

void ledger_damaged(const struct copy *copy)
{
    if (copy->log.count > 0)
        copy->history->damaged |= host_bit(copy->broker->id);
}

void ledger_loss_forgotten(const struct broker *broker)
{
    struct history *history;

    LL_FOREACH(ledger.histories, history) {
        history->recovered = history->damaged & host_bit(broker->id);
        /* It may have been elected since it was damaged, and then its epoch has yet to begin. */
        if (history->recovered & state_of(history)->isr)
            history->first_epoch = MIN(history->first_epoch, state_of(history)->leader_epoch);
        history->damaged &= ~host_bit(broker->id);
    }
}

/* The order was right, but on its way the broker was made a replica again and elected uncleanly,
 * and has heard of neither. Had it come at once, the same election would have found no log. */
static bool is_overtaken(const struct copy *copy, int32_t order_epoch)
{
    const struct history *history = copy->history;
    int32_t id = copy->broker->id;
    bool was_retired = false;

    EACH(state, history->states)
        if (state->leader_epoch == order_epoch)
            was_retired = replica_place(state->replicas, id) == NO_REPLICA;
    return was_retired && plan.config.topic_defaults.unclean_leader_election &&
           order_epoch < history->first_epoch &&
           (state_of(history)->isr | state_of(history)->elr) == host_bit(id);
}

void ledger_erasing(const struct copy *copy, int32_t order_epoch)
{
    struct history *history = copy->history;
    const struct state *state = state_of(history);

    tally(TALLY_ERASURE);
    if (is_overtaken(copy, order_epoch)) {
        excuse(history, 0, history->first_epoch);
        return;
    }
    REQUIRE(history->deleted || copy->log.count == 0 ||
                !((state->isr | state->elr | state->lossy) & host_bit(copy->broker->id)),
            "rule 9", "%s: broker %d erases a log that the partition relies on", NAME(history),
            copy->broker->id);
}

/* States -------------------------------------------------------------------------------------- */

static uint32_t set_of(struct int32_list ids)
{
    uint32_t set = 0;

    EACH(id, ids)
        set |= host_bit(*id);
    return set;
}

static void check_election(struct history *history, const struct state *was,
                           const struct state *now, bool recovering)
{
    uint32_t leader = host_bit(now->leader);
    uint32_t passed_over = (was->isr | was->elr) & ~now->lossy & ~leader;

    if (was->isr & leader) {
        tally(TALLY_ELECTION);
    } else if (was->elr & leader) {
        tally(TALLY_ELR_ELECTION);
    } else if (recovering && plan.config.topic_defaults.unclean_leader_election) {
        tally(TALLY_UNCLEAN_ELECTION);
    } else {
        REQUIRE(was->lossy & leader && passed_over == 0, "rule 5",
                "%s: broker %d is elected, though it was in neither the ISR nor the ELR",
                NAME(history), now->leader);
        tally(TALLY_LOSSY_ELECTION);
    }
    for (const int32_t *id = now->replicas.items; *id != now->leader; id++)
        REQUIRE(!(now->isr & host_bit(*id)), "rule 5",
                "%s: broker %d is elected, though %d is in the ISR and comes before it",
                NAME(history), now->leader, *id);
}

static void check_change(struct history *history, const struct state *was, const struct state *now,
                         bool recovering)
{
    bool same_epoch = now->leader_epoch == was->leader_epoch;

    REQUIRE(now->leader_epoch > was->leader_epoch || (same_epoch && now->leader == was->leader),
            "rule 8", "%s: leader epoch %d of broker %d follows %d of broker %d", NAME(history),
            now->leader_epoch, now->leader, was->leader_epoch, was->leader);
    if (now->leader == NO_BROKER && was->leader != NO_BROKER)
        tally(TALLY_OFFLINE);
    if (now->leader != NO_BROKER && now->leader != was->leader)
        check_election(history, was, now, recovering);
    if (recovering && now->leader != NO_BROKER && !same_epoch &&
        plan.config.topic_defaults.unclean_leader_election &&
        (!((was->isr | was->elr) & host_bit(now->leader)) ||
         history->damaged & host_bit(now->leader)))
        excuse(history, host_bit(now->leader), now->leader_epoch);
    if (same_epoch && was->isr & ~now->isr)
        tally(TALLY_SHRINK);
    if (now->settled && !was->settled)
        tally(TALLY_MOVE);
    EACH_ID(id) {
        if (!(now->isr & ~was->isr & host_bit(id)))
            continue;
        if (same_epoch)
            tally(TALLY_EXPANSION);
        check_holder(history, id,
                     same_epoch                  ? "rule 3"
                     : was->lossy & host_bit(id) ? "rule 6"
                                                 : "rule 5");
    }
}

static struct history *begin_history(int slot, struct int32_list *replicas)
{
    const struct znode *node = tree_peek(path_topic(&sim.arena, slice_of(slots[slot].topic)));
    struct topic_znode topic;

    INVARIANT(topic_znode_decode(node->data, &sim.arena, &topic, &(struct error){0}));
    REQUIRE(ledger.current[slot] == NULL, "rule 9", "%s is begun again, though it was not deleted",
            slots[slot].name);
    *replicas = topic.partitions.items[slots[slot].index];
    ledger.current[slot] = NEW(struct history, slot, topic.id, .acked_epoch = NO_EPOCH);
    LL_PREPEND(ledger.histories, ledger.current[slot]);
    return ledger.current[slot];
}

static void note_state(int slot, const struct zk_op *op)
{
    struct history *history = ledger.histories;
    struct state_znode znode;

    INVARIANT(state_znode_decode(op->data, &sim.arena, &znode, &(struct error){0}));
    struct state now = {
        .leader = znode.leader,
        .leader_epoch = znode.leader_epoch,
        .partition_epoch = MAX(tree_peek(op->path)->version, znode.partition_epoch),
        .isr = set_of(znode.isr),
        .elr = set_of(znode.elr),
        .lossy = set_of(znode.lossy),
        .settled = znode.assignment.target.count + znode.assignment.retired.count == 0,
    };

    if (op->kind == ZK_CREATE)
        history = begin_history(slot, &now.replicas);
    while (history->slot != slot)
        history = history->next;
    if (op->kind == ZK_SET)
        now.replicas = state_of(history)->replicas;
    if (znode.assignment.replicas.count > 0)
        now.replicas = znode.assignment.replicas;
    VEC_PUSH(history->states, now);
    if (op->kind == ZK_SET && !history->deleted)
        check_change(history, state_of(history) - 1, &now, znode.recovering);
}

static void note_tombstone(const char *name)
{
    struct history *history = ledger.current[SLOT_DOOMED];

    if (history == NULL || strcmp(name, uuid_format(history->topic_id).text) != 0)
        return;
    tally(TALLY_DELETION);
    history->deleted = true;
    ledger.current[SLOT_DOOMED] = NULL;
}

void ledger_written(int32_t writer, const struct zk_op *ops, size_t count)
{
    for (const struct zk_op *op = ops; op < ops + count; op++) {
        const char *buried = path_child_name(op->path, PATH_TOMBSTONES);
        int64_t controller_id = NO_BROKER;

        if (op->kind == ZK_CREATE && buried != NULL)
            note_tombstone(buried);
        for (int slot = 0; slot < SLOT_COUNT; slot++) {
            if (op->data.len == 0 || strcmp(op->path, slots[slot].state_path) != 0)
                continue;
            /* A controller whose session has ended has no successor yet, and no way to write. */
            REQUIRE(!slice_to_int64(tree_peek(PATH_CONTROLLER)->data, &controller_id) ||
                        controller_id == writer,
                    "rule 7", "broker %d writes the state of %s, but %" PRId64 " is the controller",
                    writer, slots[slot].name, controller_id);
            note_state(slot, op);
        }
    }
}

/* Orders -------------------------------------------------------------------------------------- */

static bool was_stored(const struct history *history, const struct leader_and_isr_partition *order)
{
    EACH(state, history->states)
        if (state->partition_epoch == order->partition_epoch)
            return state->leader_epoch == order->leader_epoch && state->leader == order->leader &&
                   state->isr == set_of(order->isr);
    return false;
}

void ledger_announced(const struct leader_and_isr_request *request)
{
    EACH(topic, request->topics) {
        EACH(order, topic->partitions) {
            const struct history *history =
                ledger_find(slot_of(topic->name, order->index), topic->topic_id);

            REQUIRE(was_stored(history, order), "rule 7",
                    "%s: brokers are told of leader %d in epoch %d, which ZooKeeper has never had",
                    NAME(history), order->leader, order->leader_epoch);
        }
    }
}

void ledger_admitted(const struct broker *broker, int32_t controller_epoch, int64_t broker_epoch)
{
    struct obeyed *obeyed = &ledger.obeyed[broker->id];

    REQUIRE(obeyed->life != broker->host->life || controller_epoch >= obeyed->controller_epoch,
            "rule 8", "broker %d obeys controller epoch %d after %d", broker->id, controller_epoch,
            obeyed->controller_epoch);
    REQUIRE(broker_epoch >= broker->live.epoch, "rule 8",
            "broker %d obeys an order for its earlier registration %" PRId64, broker->id,
            broker_epoch);
    *obeyed = (struct obeyed){broker->host->life, controller_epoch};
}

void ledger_leading(const struct copy *copy, int32_t leader_epoch)
{
    int32_t *led_epoch = &copy->history->led_epoch[copy->broker->id];

    REQUIRE(copy->history->deleted || leader_epoch >= *led_epoch, "rule 6",
            "%s: broker %d begins to lead in epoch %d, having led in %d before",
            NAME(copy->history), copy->broker->id, leader_epoch, *led_epoch - 1);
    *led_epoch = leader_epoch + 1;
}

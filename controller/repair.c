/* Keeps partitions' states true though people edit them, and epochs from going back.
 *
 * A controller that knows a state finds an edit by reading all of them in turn, and writes it
 * again. One that finds a state missing or out of date as it takes over must ask the replicas, and
 * starts from /rookery/epoch_ceiling, which no partition's epochs have passed. */
#include "common/zk/paths.h"
#include "controller/state.h"

enum {
    /* An idle cluster reads at this pace for ever, so it is kept to a few thousandths of a core. */
    AUDIT_BATCH = 250,
    AUDIT_BATCH_GAP_MS = 1000,
    AUDIT_ROUND_GAP_MS = 3000,
    CEILING_STEP = 100, /* Also its value while there is no znode. */
    CEILING_MAX = INT32_MAX / 4,
};

bool plan_audit(struct machine *machine)
{
    struct audit *audit = &machine->audit;

    if (machine->now_ms < audit->at_ms)
        return false;
    if (audit->topic == NULL && audit->at_ms != 0)
        audit->topic = machine->topics;
    while (audit->topic != NULL && machine->unread.count < AUDIT_BATCH) {
        struct partition *partition = topic_partition(audit->topic, audit->index++);
        if (partition != NULL && !audit->topic->parked)
            partition_mark_unread(machine, partition);
        else
            *audit = (struct audit){.topic = audit->topic->by_name.next};
    }
    audit->at_ms = machine->now_ms + (audit->topic ? AUDIT_BATCH_GAP_MS : AUDIT_ROUND_GAP_MS);
    return plan_state_reads(machine);
}

static void on_ceiling_read(struct machine *machine, const struct znode *node)
{
    struct ceiling *ceiling = &machine->ceiling;
    int64_t value = CEILING_STEP;

    if (!listing_usable(machine, PATH_EPOCH_CEILING, node)) {
        ceiling->stale = true;
        return;
    }
    ceiling->stored = node->status == ZK_OK;
    if (ceiling->stored &&
        (!slice_to_int64(node->data, &value) || value < 0 || value > CEILING_MAX)) {
        SAY_WARN(machine, "replacing " PATH_EPOCH_CEILING ": it is not a usable number");
        value = 0;
    }
    ceiling->value = (int32_t)value;
    if (!machine->loaded)
        ceiling->inherited = MAX(ceiling->value, CEILING_STEP);
}

bool plan_ceiling_read(struct machine *machine)
{
    if (!machine->ceiling.stale)
        return false;
    machine->ceiling.stale = false;
    step_read(machine, PATH_EPOCH_CEILING, false, true);
    machine->step.read_done = on_ceiling_read;
    return true;
}

static void on_ceiling_written(struct machine *machine, struct zk_outcome outcome)
{
    backoff_write(machine, &machine->ceiling.backoff, outcome);
    machine->ceiling.stale = true;
}

/* It goes before the writes of states, each of which adds one to an epoch. */
bool plan_ceiling_write(struct machine *machine)
{
    struct ceiling *ceiling = &machine->ceiling;
    int32_t highest = MIN(ceiling->highest, CEILING_MAX - CEILING_STEP);

    if (highest < ceiling->value || backoff_waits(machine, &ceiling->backoff))
        return false;
    step_write(machine, NULL,
               (struct zk_op){ceiling->stored ? ZK_SET : ZK_CREATE, PATH_EPOCH_CEILING,
                              arena_printf(&machine->step.arena, "%d", highest + CEILING_STEP),
                              ZK_ANY_VERSION});
    machine->step.write_done = on_ceiling_written;
    return true;
}

void ceiling_note(struct machine *machine, const struct partition *partition)
{
    int32_t epoch = MAX(partition->state.leader_epoch, partition->partition_epoch);

    machine->ceiling.highest = MAX(machine->ceiling.highest, epoch);
}

void partition_distrust(struct machine *machine, struct partition *partition, int32_t seen_epoch)
{
    int32_t epoch = MAX(machine->ceiling.inherited, seen_epoch);

    partition->state.leader_epoch = partition->partition_epoch = epoch;
    partition->state.lossy = replica_set_of(partition->replicas, partition->replicas);
    partition->rewrite_reason = "its state was lost, so its replicas' logs are to be compared";
    partition->doubted = false;
    partition_forget_log_ends(partition);
    ceiling_note(machine, partition);
}

replica_set partition_resolve_doubt(struct machine *machine, struct partition *partition,
                                    const struct situation *situation)
{
    replica_set all = replica_set_of(partition->replicas, partition->replicas), ask = 0;
    bool was_led = false;
    int32_t seen_epoch = 0;

    for (size_t i = 0; i < partition->replicas.count; i++) {
        if ((situation->live & replica_bit((int)i)) == 0)
            continue;
        const struct log_end *end = partition->log_ends ? &partition->log_ends[i] : NULL;
        if (end == NULL || end->broker_epoch != situation->broker_epochs[i]) {
            ask |= replica_bit((int)i);
            continue;
        }
        /* A replica that has lost its disk cannot speak for those that are away. */
        was_led |=
            end->offset >= 0 || (situation->live != all &&
                                 broker_live(machine, partition->replicas.items[i])->znode.lossy);
        seen_epoch = MAX(seen_epoch, MIN(end->leader_epoch, CEILING_MAX));
    }
    if (situation->live == 0 || ask != 0)
        return ask;
    /* Those that are away may hold records, and these have been away or lost theirs. */
    if (!was_led && partition->inherited && situation->live != all && !situation->unclean_allowed)
        return 0;
    partition->doubted = false;
    if (was_led) {
        SAY_WARN(machine, "the state of %.*s-%d is missing, so the longest log will lead",
                 SLICE_ARGS(partition->topic->name), partition->index);
        partition_distrust(machine, partition, seen_epoch);
    }
    return 0;
}

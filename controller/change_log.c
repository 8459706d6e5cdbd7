/* Logs every change of leader or ISR. Partitions that changed alike in one step share a line, so
 * that a failover of thousands costs few writes and still names each. */
#include "common/base/buffer.h"
#include "controller/state.h"

enum {
    NAMES_MAX_BYTES = 1000, /* With one more name and the change, a line is still written whole. */
};

static const char *describe(struct int32_list replicas, replica_set set, struct arena *arena)
{
    return ids_format(replica_set_ids(replicas, set, arena), arena);
}

void change_log_note(struct machine *machine, const struct partition *partition,
                     struct int32_list replicas)
{
    const struct leadership *was = &partition->state, *now = &partition->proposal;
    struct arena *arena = &machine->step.arena;
    struct slice move = SLICE_EMPTY;

    if (partition->proposed_assignment != NULL)
        move = arena_printf(arena, ", replicas [%s] -> [%s]",
                            ids_format(partition->replicas, arena), ids_format(replicas, arena));
    struct noted_change change = {
        .partition = partition,
        .alarming = now->leader == NO_REPLICA || (now->recovering && !was->recovering),
        .text = arena_printf(arena, "leader %d -> %d, ISR [%s] -> [%s]%.*s, leader epoch %d: %s",
                             partition_leader_id(partition, was),
                             now->leader == NO_REPLICA ? NO_BROKER : replicas.items[now->leader],
                             describe(partition->replicas, was->isr, arena),
                             describe(replicas, now->isr, arena), SLICE_ARGS(move),
                             now->leader_epoch, partition->reason),
    };
    VEC_PUSH(machine->step.changes, change);
}

static int compare_kinds(const struct noted_change *a, const struct noted_change *b)
{
    return a->alarming != b->alarming ? b->alarming - a->alarming : slice_compare(a->text, b->text);
}

static int compare_changes(const void *left, const void *right)
{
    const struct noted_change *a = left, *b = right;
    int order = compare_kinds(a, b);

    if (order == 0)
        order = slice_compare(a->partition->topic->name, b->partition->topic->name);
    return order != 0 ? order : a->partition->index - b->partition->index;
}

void change_log_write(struct machine *machine)
{
    struct noted_change *changes = machine->step.changes.items;
    size_t count = machine->step.changes.count;
    struct buffer names = {0};

    if (count > 0)
        qsort(changes, count, sizeof *changes, compare_changes);
    for (size_t i = 0; i < count; i++) {
        const struct noted_change *change = &changes[i];

        buffer_printf(&names, "%s%.*s-%d", names.len > 0 ? " " : "",
                      SLICE_ARGS(change->partition->topic->name), change->partition->index);
        if (i + 1 < count && names.len < NAMES_MAX_BYTES && compare_kinds(change, change + 1) == 0)
            continue;
        machine->spec.log(change->alarming ? "WARN" : "INFO", "%.*s: %.*s",
                          SLICE_ARGS(buffer_slice(&names)), SLICE_ARGS(change->text));
        names.len = 0;
    }
    buffer_free(&names);
    machine->step.changes.count = 0;
}

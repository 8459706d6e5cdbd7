/* Takes partitions to the replicas that are wanted for them, and widens internal topics.
 *
 * Each stage of a move is one write of the partition's state, which then holds its replicas too.
 * So the sets always fit the list, and any controller carries on from there. The topic's znode is
 * brought into line afterwards. */
#include "common/base/topic_name.h"
#include "controller/state.h"

struct assignment partition_assignment(const struct partition *partition)
{
    return partition->moved != NULL ? *partition->moved
                                    : (struct assignment){.replicas = partition->replicas};
}

bool partition_moving(const struct partition *partition)
{
    return partition->moved != NULL && assignment_moving(partition->moved);
}

void partition_assign(struct machine *machine, struct partition *partition,
                      struct assignment *assignment)
{
    struct int32_list from = partition->replicas, to = assignment->replicas;

    brokers_count_replicas(machine, from, false);
    brokers_count_replicas(machine, to, true);
    partition->lost = replica_set_move(partition->lost, from, to);
    partition->failed = replica_set_move(partition->failed, from, to);
    partition->usurped = replica_set_move(partition->usurped, from, to);
    partition->full = replica_set_move(partition->full, from, to);
    partition->damaged = replica_set_move(partition->damaged, from, to);
    partition->excused = replica_set_move(partition->excused, from, to);
    partition_forget_log_ends(partition);
    partition->replicas = to;
    partition->moved = assignment;
    topic_compare_again(machine, partition->topic);
    machine->admin[ADMIN_REASSIGN].stale |= machine->admin[ADMIN_REASSIGN].present;
}

static bool check_target(const struct machine *machine, const struct partition *partition,
                         struct int32_list target, struct error *err)
{
    size_t total = partition->replicas.count;

    if (!replica_list_check(target, err))
        return false;
    EACH(id, target) {
        if (replica_place(partition->replicas, *id) != NO_REPLICA)
            continue;
        if (broker_staying(machine, *id) == NULL)
            return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                        "Replica assignment has brokers that are not alive: broker %d is %s.", *id,
                        broker_live(machine, *id) ? "shutting down" : "not registered");
        total++;
    }
    if (total > REPLICAS_MAX)
        return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                    "The old and new replicas come to %zu, and the limit is %d; move in two steps.",
                    total, REPLICAS_MAX);
    if (partition->doubted)
        return fail(err, ERR_REPLICA_NOT_AVAILABLE,
                    "The partition has no state, and no replica has said what it holds.");
    return true;
}

bool partition_retarget(struct machine *machine, struct partition *partition,
                        struct int32_list target, struct error *err)
{
    if (!check_target(machine, partition, target, err))
        return false;
    partition->wanted = ids_copy(target, &partition->topic->arena);
    partition_mark_dirty(machine, partition);
    return true;
}

/* How many replicas it is to have, if it is one that widens by itself. */
static size_t full_width(const struct machine *machine, const struct partition *partition)
{
    const struct config *config = machine->spec.config;
    int32_t replicas = slice_is(partition->topic->name, TOPIC_CONSUMER_OFFSETS)
                           ? config->offsets_topic_replication_factor
                           : config->transaction_topic_replication_factor;

    return topic_name_is_internal(partition->topic->name) ? MIN((size_t)replicas, REPLICAS_MAX) : 0;
}

bool partition_narrow(const struct machine *machine, const struct partition *partition)
{
    return partition->replicas.count < full_width(machine, partition);
}

static bool rack_is_used(const struct machine *machine, struct int32_list replicas,
                         const char *rack)
{
    EACH(id, replicas) {
        const struct broker *broker = broker_live(machine, *id);
        if (rack && broker && broker->znode.rack && strcmp(broker->znode.rack, rack) == 0)
            return true;
    }
    return false;
}

/* One on another rack if there is one. Partitions take turns among equals. */
static int32_t choose_newcomer(const struct machine *machine, const struct partition *partition,
                               struct int32_list taken, struct arena *arena)
{
    struct int32_list passed_over = partition_assignment(partition).passed_over;
    struct int32_list best = {arena_array(arena, HASH_COUNT(machine->brokers), sizeof(int32_t)), 0};
    bool found_new_rack = false;

    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next) {
        if (!broker->live || broker->leaving || replica_place(taken, broker->id) != NO_REPLICA ||
            replica_place(passed_over, broker->id) != NO_REPLICA)
            continue;
        bool new_rack = !rack_is_used(machine, taken, broker->znode.rack);
        if (new_rack && !found_new_rack)
            best.count = 0;
        found_new_rack |= new_rack;
        if (new_rack == found_new_rack)
            best.items[best.count++] = broker->id;
    }
    return best.count > 0 ? best.items[(size_t)partition->index % best.count] : NO_BROKER;
}

static struct int32_list widen(const struct machine *machine, const struct partition *partition,
                               struct arena *arena)
{
    struct int32_list target = partition->replicas;

    while (target.count < full_width(machine, partition)) {
        int32_t id = choose_newcomer(machine, partition, target, arena);
        if (id == NO_BROKER)
            break;
        target = ids_union(target, (struct int32_list){&id, 1}, arena);
    }
    return target;
}

/* An operator who leaves an internal partition narrow has chosen against every other broker that
 * there is. Widening keeps to that. */
static struct int32_list list_passed_over(const struct machine *machine,
                                          const struct partition *partition, struct arena *arena)
{
    struct int32_list known = {arena_array(arena, HASH_COUNT(machine->brokers), sizeof(int32_t)),
                               0};

    if (partition->wanted.count >= full_width(machine, partition))
        return known;
    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        if (broker->live || broker->replicas > 0)
            known.items[known.count++] = broker->id;
    return ids_minus(ids_union(partition_assignment(partition).passed_over, known, arena),
                     partition->wanted, arena);
}

static struct int32_list choose_target(const struct machine *machine,
                                       const struct partition *partition, struct arena *arena)
{
    if (partition->wanted.count > 0)
        return partition->wanted;
    if (partition_moving(partition))
        return partition->moved->target;
    if (partition->state.leader == NO_REPLICA || !partition_narrow(machine, partition) ||
        java_involved(machine, partition->replicas))
        return partition->replicas;
    return widen(machine, partition, arena);
}

bool partition_plan_move(struct machine *machine, struct partition *partition)
{
    struct arena *arena = &machine->step.arena;
    struct assignment now = partition_assignment(partition);
    struct int32_list target = choose_target(machine, partition, arena);

    if (!assignment_moving(&now) && replica_list_equal(target, now.replicas))
        return false;
    struct situation situation = partition_situation(machine, partition, &now);
    struct assignment next =
        assignment_advance(&now, target, &partition->state, situation.live & ~situation.leaving,
                           partition->topic->config.min_insync_replicas, arena);
    if (replica_list_equal(next.replicas, now.replicas) &&
        replica_list_equal(next.target, now.target))
        return false;
    if (partition->wanted.count > 0)
        next.passed_over = list_passed_over(machine, partition, arena);

    struct leadership moved = leadership_move(&partition->state, now.replicas, next.replicas);
    situation = partition_situation(machine, partition, &next);
    situation.log_ends = NULL;
    struct leadership proposal = leadership_decide(&moved, &situation).next;
    if (moved.leader_epoch < 0 && proposal.leader == NO_REPLICA)
        return false;
    proposal.leader_epoch = moved.leader_epoch + 1;
    partition->proposed_assignment = assignment_copy(&next, &partition->topic->arena);
    partition_propose(machine, partition, proposal,
                      assignment_moving(&next) ? "its replicas are moving"
                                               : "its replicas have been reassigned");
    return true;
}

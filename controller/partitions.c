/* Keeps each partition's state znode: reads it, has it decided, writes it, and says what changed.
 */
#include "common/zk/paths.h"
#include "controller/state.h"

static const char EDITED[] = "its znode was changed by hand";

static int32_t leader_id(struct int32_list replicas, const struct leadership *state)
{
    return state->leader == NO_REPLICA ? NO_BROKER : replicas.items[state->leader];
}

int32_t partition_leader_id(const struct partition *partition, const struct leadership *state)
{
    return leader_id(partition->replicas, state);
}

void partition_forget_log_ends(struct partition *partition)
{
    free(partition->log_ends);
    partition->log_ends = NULL;
    partition->ask = 0;
}

/* The list that the proposal's places are in. */
static struct int32_list proposed_replicas(const struct partition *partition)
{
    return partition->proposed_assignment != NULL ? partition->proposed_assignment->replicas
                                                  : partition->replicas;
}

replica_set partition_live(const struct machine *machine, const struct partition *partition)
{
    replica_set live = 0;

    for (size_t i = 0; i < partition->replicas.count; i++)
        if (broker_live(machine, partition->replicas.items[i]) != NULL)
            live |= replica_bit((int)i);
    return live & ~partition->failed;
}

void partition_mark_dirty(struct machine *machine, struct partition *partition)
{
    if (!partition->dirty)
        VEC_PUSH(machine->dirty, partition);
    partition->dirty = true;
}

void partition_mark_unread(struct machine *machine, struct partition *partition)
{
    if (!partition->unread)
        VEC_PUSH(machine->unread, partition);
    partition->unread = true;
}

static int32_t next_version(const struct partition *partition)
{
    return partition->stored ? partition->version + partition->padding + 1 : 0;
}

/* It runs ahead of the version once the znode has been deleted and made again. */
int32_t partition_next_epoch(const struct partition *partition)
{
    if (partition->state.leader_epoch < 0)
        return next_version(partition);
    return MAX(partition->partition_epoch + 1, next_version(partition));
}

static void commit(struct machine *machine, struct partition *partition)
{
    bool elected = partition->proposal.leader_epoch != partition->state.leader_epoch;

    change_log_note(machine, partition, proposed_replicas(partition));
    election_note(machine, partition,
                  leader_id(proposed_replicas(partition), &partition->proposal));
    partition_publish(machine, partition, elected);
    if (partition->state.leader_epoch < 0 || partition->proposed_assignment != NULL)
        partition->placed_seq = machine->seq;
    if (partition->proposed_assignment != NULL) {
        partition_assign(machine, partition, partition->proposed_assignment);
        partition->wanted.count = 0;
    }
    partition->partition_epoch = partition_next_epoch(partition);
    partition->version = next_version(partition);
    partition->padding = 0;
    partition->state = partition->proposal;
    ceiling_note(machine, partition);
    partition->controller_epoch = machine->spec.epoch;
    partition->stored = partition->has_parent = partition->topic->has_partitions_znode = true;
    partition->rewrite_proposed = NULL;
    partition->reason = NULL;
    partition->proposed_assignment = NULL;
    if (partition->state.leader != NO_REPLICA)
        partition_forget_log_ends(partition);
}

static struct leadership leadership_of(struct int32_list replicas, const struct state_znode *znode)
{
    int leader = replica_place(replicas, znode->leader);

    return (struct leadership){
        .leader = leader,
        .leader_epoch = znode->leader_epoch,
        .leader_broker_epoch = leader == NO_REPLICA ? -1 : znode->leader_broker_epoch,
        .recovering = znode->recovering,
        .min_isr = znode->min_isr,
        .isr = replica_set_of(replicas, znode->isr),
        .elr = replica_set_of(replicas, znode->elr),
        .lossy = replica_set_of(replicas, znode->lossy),
    };
}

/* Kafka's controller has gone by the topic's znode, and may have moved the partition since. */
static struct assignment outdated_assignment(struct machine *machine, struct partition *partition,
                                             const struct assignment *stated)
{
    struct assignment assignment = partition_assignment(partition);

    assignment.retired = ids_minus(stated->retired, assignment.replicas, &machine->step.arena);
    assignment.passed_over = stated->passed_over;
    partition->rewrite_reason = "Kafka's controller has had charge of its replicas";
    return assignment;
}

static void load(struct machine *machine, struct partition *partition, const struct znode *node,
                 const struct state_znode *znode)
{
    struct leadership *state = &partition->state;
    const struct broker *leader = broker_live(machine, znode->leader);
    bool outdated = kafka_outdated(machine, node);

    if (znode->assignment.replicas.count > 0) {
        struct assignment assignment =
            outdated ? outdated_assignment(machine, partition, &znode->assignment)
                     : znode->assignment;
        partition_assign(machine, partition,
                         assignment_copy(&assignment, &partition->topic->arena));
    }
    *state = leadership_of(partition->replicas, znode);
    /* Meanwhile the leader was not held to the minimum, and no loss was recorded. */
    if (outdated)
        partition->lost |= state->elr;
    partition->doubted = false;
    partition->partition_epoch = MAX(node->version, znode->partition_epoch);
    ceiling_note(machine, partition);
    if (znode->writes > 0 && znode->writes == node->version)
        partition->rewrite_reason = EDITED;
    partition->controller_epoch = znode->controller_epoch;
    /* Kafka does not record it. A registration older than the state is the one that was elected. */
    if (state->leader != NO_REPLICA && state->leader_broker_epoch < 0 && leader != NULL &&
        leader->epoch < node->modified_zxid)
        state->leader_broker_epoch = leader->epoch;
    for (size_t i = 0; i < partition->replicas.count; i++) {
        const struct broker *broker = broker_live(machine, partition->replicas.items[i]);
        if (broker != NULL &&
            (broker->znode.lossy || (broker->znode.java && broker->epoch > node->modified_zxid)))
            partition->lost |= replica_bit((int)i);
    }
}

/* Saving a znode counts as a write. One more than the state knows of is its own value saved again,
 * unless the checksum says otherwise. With any other count, later values may have been written
 * over. */
static bool check_current(const struct state_znode *znode, const struct znode *node,
                          struct error *err)
{
    if (znode->writes == 0 || znode->writes - 1 == node->version)
        return true;
    if (znode->writes == node->version)
        return znode->unaltered || fail(err, ERR_INVALID_UPDATE_VERSION, "it was changed by hand");
    return fail(err, ERR_INVALID_UPDATE_VERSION, "it was written as version %d, and is now at %d",
                znode->writes - 1, node->version);
}

/* The topic's znode has changed since a controller copied it. Only a state can bear that out. */
static void restore_replicas(struct machine *machine, struct partition *partition)
{
    partition_assign(machine, partition,
                     assignment_copy(&(struct assignment){.replicas = partition->copied},
                                     &partition->topic->arena));
    partition->copied.count = 0;
    topic_compare_again(machine, partition->topic);
}

static void read_first(struct machine *machine, struct partition *partition,
                       const struct znode *node, const char *path)
{
    struct state_znode znode = {0};
    struct error err;
    bool usable = state_znode_decode(node->data, &machine->step.arena, &znode, &err) &&
                  check_current(&znode, node, &err);

    partition->known = true;
    partition_publish(machine, partition, true);
    if (partition->copied.count > 0)
        restore_replicas(machine, partition);
    if (usable) {
        load(machine, partition, node, &znode);
    } else if (node->status != ZK_NO_NODE) {
        edit_reject(machine, EDIT_UNDONE, path, "%s is unusable, so the longest log will lead: %s",
                    path, err.message);
        partition_distrust(machine, partition,
                           MAX(node->version, MIN(znode.leader_epoch, INT32_MAX / 4)));
    }
}

/* After a write that failed or whose reply was lost. Only the controller may write a state, so what
 * anyone else has put there is overwritten. */
static void read_back(struct machine *machine, struct partition *partition,
                      const struct znode *node, const char *path)
{
    bool stored = node->status == ZK_OK;
    struct state_znode znode;
    struct error err;

    if (stored == partition->stored && node->version == partition->version)
        return;
    if (stored && partition->reason != NULL && node->version == next_version(partition) &&
        state_znode_decode(node->data, &machine->step.arena, &znode, &err)) {
        struct leadership found = leadership_of(proposed_replicas(partition), &znode);
        if (leadership_equal(&found, &partition->proposal)) {
            commit(machine, partition);
            return;
        }
    }
    edit_reject(machine, EDIT_UNDONE, path, "%s was changed by someone else; writing it again",
                path);
    if (partition->state.leader_epoch >= 0)
        partition->rewrite_reason = EDITED;
    if (!stored)
        topic_mark_stale(machine, partition->topic); /* Its parents may have gone with it. */
}

static void on_states(struct machine *machine, const struct znode *nodes)
{
    for (size_t i = 0; i < machine->step.partitions.count; i++) {
        struct partition *partition = machine->step.partitions.items[i];
        const char *path = machine->step.reads.items[i].path;
        if (nodes[i].status != ZK_OK && nodes[i].status != ZK_NO_NODE) {
            topic_park(machine, partition->topic, path, nodes[i].status);
            continue;
        }
        if (partition->known)
            read_back(machine, partition, &nodes[i], path);
        else
            read_first(machine, partition, &nodes[i], path);
        partition->stored = nodes[i].status == ZK_OK;
        partition->version = nodes[i].version;
        partition->padding = 0;
        partition->reason = NULL;
        partition->proposed_assignment = NULL;
        if (partition->rewrite_proposed != NULL)
            partition->rewrite_reason = partition->rewrite_proposed;
        partition->rewrite_proposed = NULL;
        partition_mark_dirty(machine, partition);
    }
    change_log_write(machine);
}

bool plan_state_reads(struct machine *machine)
{
    struct step *step = &machine->step;

    while (machine->unread.count > 0 && !step_full(machine)) {
        struct partition *partition = machine->unread.items[--machine->unread.count];
        partition->unread = false;
        VEC_PUSH(step->partitions, partition);
        step_read(machine,
                  path_partition_state(&step->arena, partition->topic->name, partition->index),
                  false, false);
        step->read_done = on_states;
    }
    return step->read_done != NULL;
}

static void create_parents(struct machine *machine, struct partition *partition)
{
    struct topic *topic = partition->topic;
    struct arena *arena = &machine->step.arena;

    if (!topic->has_partitions_znode)
        step_write(machine, topic,
                   (struct zk_op){.kind = ZK_CREATE, .path = path_partitions(arena, topic->name)});
    if (!partition->has_parent)
        step_write(machine, topic,
                   (struct zk_op){.kind = ZK_CREATE,
                                  .path = path_partition(arena, topic->name, partition->index)});
    topic->has_partitions_znode = true; /* If the write fails, the topic is read again. */
}

static void write_state(struct machine *machine, struct partition *partition, struct slice data)
{
    const char *path =
        path_partition_state(&machine->step.arena, partition->topic->name, partition->index);
    struct zk_op op = {partition->stored ? ZK_SET : ZK_CREATE, path, {0}, partition->version};

    if (!partition->stored)
        create_parents(machine, partition);
    for (int32_t i = 0; i < partition->padding; i++) {
        step_write(machine, partition->topic, op);
        op.version = ZK_ANY_VERSION;
    }
    op.data = data;
    step_write(machine, partition->topic, op);
}

void partition_propose(struct machine *machine, struct partition *partition,
                       struct leadership proposal, const char *reason)
{
    struct arena *arena = &machine->step.arena;
    struct int32_list replicas = proposed_replicas(partition);
    const struct assignment *assignment =
        partition->proposed_assignment != NULL ? partition->proposed_assignment : partition->moved;
    struct state_znode znode = {
        .leader = leader_id(replicas, &proposal),
        .leader_epoch = proposal.leader_epoch,
        .controller_epoch = machine->spec.epoch,
        .recovering = proposal.recovering,
        .min_isr = proposal.min_isr,
        .isr = replica_set_ids(replicas, proposal.isr, arena),
        .elr = replica_set_ids(replicas, proposal.elr, arena),
        .lossy = replica_set_ids(replicas, proposal.lossy, arena),
        .leader_broker_epoch = proposal.leader_broker_epoch,
    };

    partition->padding = java_padding(machine, partition);
    znode.writes = next_version(partition) + 1;
    if (assignment != NULL)
        znode.assignment = *assignment;
    if (partition_next_epoch(partition) != next_version(partition))
        znode.partition_epoch = partition_next_epoch(partition);
    partition->proposal = proposal;
    partition->rewrite_proposed = partition->rewrite_reason;
    partition->rewrite_reason = NULL;
    partition->reason = reason;
    write_state(machine, partition, state_znode_encode(&znode, arena));
    VEC_PUSH(machine->step.partitions, partition);
}

void partitions_written(struct machine *machine, struct zk_outcome outcome)
{
    topics_blame(machine, outcome);
    EACH(at, machine->step.partitions) {
        struct partition *partition = *at;
        if (outcome.status == ZK_OK) {
            commit(machine, partition);
            partition->lost = 0;
            partition_mark_dirty(machine, partition); /* One change may allow the next. */
        } else {
            partition_mark_unread(machine, partition);
            topic_mark_stale(machine, partition->topic);
        }
    }
    change_log_write(machine);
}

struct situation partition_situation(const struct machine *machine,
                                     const struct partition *partition,
                                     const struct assignment *assignment)
{
    struct int32_list replicas = assignment->replicas;
    const struct topic_config *config = &partition->topic->config;
    struct situation situation = {
        /* A disk that fails may drop what it had been given, and be unable to record that. */
        .lost =
            replica_set_move(partition->lost | partition->failed, partition->replicas, replicas),
        .full = replica_set_move(partition->full, partition->replicas, replicas),
        .damaged = replica_set_move(partition->damaged, partition->replicas, replicas),
        .adding = ~replica_set_of(replicas, assignment_origin(assignment)),
        .log_ends = partition->log_ends,
        /* Replicas that are being added raise the cap only once the move is complete. */
        .min_isr = MIN(config->min_insync_replicas, (int)assignment_origin(assignment).count),
        .unclean_allowed = config->unclean_leader_election || partition->wish == WISH_UNCLEAN,
        .preferred_wanted = partition->wish == WISH_PREFERRED,
    };

    for (size_t i = 0; i < replicas.count; i++) {
        const struct broker *broker = broker_live(machine, replicas.items[i]);
        situation.broker_epochs[i] = broker != NULL ? broker->epoch : -1;
        if (broker != NULL)
            situation.live |= replica_bit((int)i);
        if (broker != NULL && broker->leaving)
            situation.leaving |= replica_bit((int)i);
        if (broker != NULL && broker->znode.java)
            situation.java |= replica_bit((int)i);
    }
    situation.live &= ~replica_set_move(partition->failed, partition->replicas, replicas);
    return situation;
}

static struct decision consider(struct machine *machine, struct partition *partition)
{
    struct assignment assignment = partition_assignment(partition);
    struct situation situation = partition_situation(machine, partition, &assignment);

    if (partition->doubted) {
        replica_set ask = partition_resolve_doubt(machine, partition, &situation);
        if (partition->doubted)
            return (struct decision){.ask = ask};
        situation.log_ends = NULL; /* The logs were not standing still. */
    }
    /* Only a new leader epoch fences a proposal that would bring a damaged replica back in. */
    replica_set excused = leadership_excused(&partition->state, &situation);
    if (excused != partition->excused)
        partition->rewrite_reason = "a replica's damage or its repair calls for a new epoch";
    partition->excused = excused;
    if (java_padding(machine, partition) > 0)
        partition->rewrite_reason = "Kafka would take its znode's version for its partition epoch";
    return leadership_decide(&partition->state, &situation);
}

/* Proposes one change at most; the partition is looked at again after each. */
static void decide(struct machine *machine, struct partition *partition)
{
    struct decision decision = consider(machine, partition);

    partition->ask = decision.ask;
    for (size_t i = 0; i < partition->replicas.count; i++)
        if (decision.ask & replica_bit((int)i))
            broker_live(machine, partition->replicas.items[i])->channel.ask_at_ms = 0;

    if (decision.reason == NULL && partition->rewrite_reason != NULL) {
        decision.next.leader_epoch++;
        decision.reason = partition->rewrite_reason;
    }
    if (decision.reason != NULL) {
        partition_propose(machine, partition, decision.next, decision.reason);
        return;
    }
    partition->lost = 0;
    if (decision.ask == 0)
        partition->wish = WISH_NONE;
    if (partition->doubted || !partition_plan_move(machine, partition))
        partition->wanted.count = 0;
}

bool plan_elections(struct machine *machine)
{
    while (machine->dirty.count > 0 && !step_full(machine)) {
        struct partition *partition = machine->dirty.items[--machine->dirty.count];
        partition->dirty = false;
        if (!partition->topic->parked && partition->known) {
            decide(machine, partition);
        } else {
            partition->wish = WISH_NONE;
            partition->wanted.count = 0;
        }
    }
    if (machine->step.partitions.count == 0)
        return false;
    machine->step.write_done = partitions_written;
    return true;
}

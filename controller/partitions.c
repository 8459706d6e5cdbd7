/* Keeps each partition's state znode: reads it, has it decided, writes it, and says what changed.
 */
#include "common/zk/paths.h"
#include "controller/state.h"

enum {
    LOG_WINDOW_MS = 1000,
    LOG_WINDOW_LINES = 100,
};

int32_t partition_leader_id(const struct partition *partition, const struct leadership *state)
{
    return state->leader == NO_REPLICA ? NO_BROKER : partition->replicas.items[state->leader];
}

static int partition_min_isr(const struct partition *partition)
{
    return MIN(partition->topic->config.min_insync_replicas, (int)partition->replicas.count);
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

void partition_publish(struct machine *machine, struct partition *partition, bool elected)
{
    if (partition->changed_seq != 0)
        DL_DELETE(machine->journal, partition);
    DL_APPEND(machine->journal, partition);
    partition->changed_seq = ++machine->seq;
    if (elected)
        partition->elected_seq = machine->seq;
}

void partitions_close_log_window(struct machine *machine)
{
    if (machine->log_window.changes > LOG_WINDOW_LINES)
        SAY_INFO(machine, "%zu more partitions changed leader or ISR, %zu of them to no leader",
                 machine->log_window.changes - LOG_WINDOW_LINES, machine->log_window.offline);
    machine->log_window.changes = machine->log_window.offline = 0;
}

static const char *describe(const struct partition *partition, replica_set set, struct arena *arena)
{
    struct int32_list ids = replica_set_ids(partition->replicas, set, arena);
    struct slice text = SLICE_EMPTY;

    EACH(id, ids)
        text = arena_printf(arena, "%.*s%s%d", SLICE_ARGS(text), text.len > 0 ? "," : "", *id);
    return (const char *)text.data;
}

static void log_change(struct machine *machine, const struct partition *partition)
{
    const struct leadership *was = &partition->state, *now = &partition->proposal;
    bool alarming = now->leader == NO_REPLICA || (now->recovering && !was->recovering);
    struct arena arena = {0};

    if (machine->log_window.changes++ == 0)
        machine->log_window.ends_at_ms = machine->now_ms + LOG_WINDOW_MS;
    if (machine->log_window.changes > LOG_WINDOW_LINES) {
        machine->log_window.offline += now->leader == NO_REPLICA;
        return;
    }
    machine->spec.log(alarming ? "WARN" : "INFO",
                      "%.*s-%d: leader %d -> %d, ISR [%s] -> [%s], leader epoch %d: %s",
                      SLICE_ARGS(partition->topic->name), partition->index,
                      partition_leader_id(partition, was), partition_leader_id(partition, now),
                      describe(partition, was->isr, &arena), describe(partition, now->isr, &arena),
                      now->leader_epoch, partition->reason);
    arena_free(&arena);
}

static int32_t next_version(const struct partition *partition)
{
    return partition->stored ? partition->version + 1 : 0;
}

static void commit(struct machine *machine, struct partition *partition)
{
    log_change(machine, partition);
    partition_publish(machine, partition,
                      partition->proposal.leader_epoch != partition->state.leader_epoch);
    partition->state = partition->proposal;
    partition->partition_epoch = partition->version = next_version(partition);
    partition->controller_epoch = machine->spec.epoch;
    partition->stored = partition->has_parent = partition->topic->has_partitions_znode = true;
    partition->must_rewrite = false;
    partition->reason = NULL;
    if (partition->state.leader != NO_REPLICA) {
        free(partition->log_ends);
        partition->log_ends = NULL;
    }
}

static struct leadership leadership_of(const struct partition *partition,
                                       const struct state_znode *znode)
{
    int leader = replica_place(partition->replicas, znode->leader);

    return (struct leadership){
        .leader = leader,
        .leader_epoch = znode->leader_epoch,
        .leader_broker_epoch = leader == NO_REPLICA ? -1 : znode->leader_broker_epoch,
        .recovering = znode->recovering,
        .min_isr = znode->min_isr,
        .isr = replica_set_of(partition->replicas, znode->isr),
        .elr = replica_set_of(partition->replicas, znode->elr),
        .lossy = replica_set_of(partition->replicas, znode->lossy),
    };
}

static void load(struct machine *machine, struct partition *partition, const struct znode *node,
                 const struct state_znode *znode)
{
    struct leadership *state = &partition->state;
    const struct broker *leader = broker_live(machine, znode->leader);

    *state = leadership_of(partition, znode);
    partition->controller_epoch = znode->controller_epoch;
    /* Kafka does not record it. A registration older than the state is the one that was elected. */
    if (state->leader != NO_REPLICA && state->leader_broker_epoch < 0 && leader != NULL &&
        leader->epoch < node->modified_zxid)
        state->leader_broker_epoch = leader->epoch;
    for (size_t i = 0; i < partition->replicas.count; i++) {
        const struct broker *broker = broker_live(machine, partition->replicas.items[i]);
        if (broker != NULL && broker->znode.lossy)
            partition->lost |= replica_bit((int)i);
    }
}

/* Nothing says who was in sync, so every replica is stopped and asked for its log. The leader epoch
 * rises only with a write, so it cannot have passed the znode's version. */
static void load_garbage(struct partition *partition, const struct znode *node)
{
    partition->state.leader_epoch = node->version;
    partition->state.lossy = replica_set_of(partition->replicas, partition->replicas);
    partition->must_rewrite = true;
}

static void read_first(struct machine *machine, struct partition *partition,
                       const struct znode *node, const char *path)
{
    struct state_znode znode;
    struct error err;

    partition->known = true;
    partition->partition_epoch = node->version;
    partition_publish(machine, partition, true);
    if (node->status == ZK_NO_NODE)
        return;
    if (state_znode_decode(node->data, &machine->step.arena, &znode, &err)) {
        load(machine, partition, node, &znode);
    } else {
        SAY_WARN(machine, "%s is unusable, so the longest log will lead: %s", path, err.message);
        load_garbage(partition, node);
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
        struct leadership found = leadership_of(partition, &znode);
        if (leadership_equal(&found, &partition->proposal)) {
            commit(machine, partition);
            return;
        }
    }
    SAY_WARN(machine, "%s was changed by someone else; writing it again", path);
    partition->must_rewrite = partition->state.leader_epoch >= 0;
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
        partition->reason = NULL;
        partition_mark_dirty(machine, partition);
    }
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

void partition_propose(struct machine *machine, struct partition *partition,
                       struct leadership proposal, const char *reason)
{
    struct arena *arena = &machine->step.arena;
    struct state_znode znode = {
        .leader = partition_leader_id(partition, &proposal),
        .leader_epoch = proposal.leader_epoch,
        .controller_epoch = machine->spec.epoch,
        .recovering = proposal.recovering,
        .min_isr = proposal.min_isr,
        .isr = replica_set_ids(partition->replicas, proposal.isr, arena),
        .elr = replica_set_ids(partition->replicas, proposal.elr, arena),
        .lossy = replica_set_ids(partition->replicas, proposal.lossy, arena),
        .leader_broker_epoch = proposal.leader_broker_epoch,
    };

    partition->proposal = proposal;
    partition->reason = reason;
    if (!partition->stored)
        create_parents(machine, partition);
    step_write(machine, partition->topic,
               (struct zk_op){partition->stored ? ZK_SET : ZK_CREATE,
                              path_partition_state(arena, partition->topic->name, partition->index),
                              state_znode_encode(&znode, arena), partition->version});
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
}

static void decide(struct machine *machine, struct partition *partition)
{
    struct situation situation = {
        .live = partition_live(machine, partition),
        .lost = partition->lost,
        .log_ends = partition->log_ends,
        .min_isr = partition_min_isr(partition),
        .unclean_allowed =
            partition->topic->config.unclean_leader_election || partition->wish == WISH_UNCLEAN,
        .preferred_wanted = partition->wish == WISH_PREFERRED,
    };

    for (size_t i = 0; i < partition->replicas.count; i++) {
        const struct broker *broker = broker_live(machine, partition->replicas.items[i]);
        situation.broker_epochs[i] = broker != NULL ? broker->epoch : -1;
        if (broker != NULL && broker->leaving)
            situation.leaving |= replica_bit((int)i);
    }
    struct decision decision = leadership_decide(&partition->state, &situation);
    partition->ask = decision.ask;
    for (size_t i = 0; i < partition->replicas.count; i++)
        if (decision.ask & replica_bit((int)i))
            broker_live(machine, partition->replicas.items[i])->channel.ask_at_ms = 0;

    if (decision.reason == NULL && partition->must_rewrite) {
        decision.next.leader_epoch++;
        decision.reason = "its znode was changed by hand";
    }
    if (decision.reason != NULL) {
        partition_propose(machine, partition, decision.next, decision.reason);
        return;
    }
    partition->lost = 0;
    if (decision.ask == 0)
        partition->wish = WISH_NONE;
}

bool plan_elections(struct machine *machine)
{
    while (machine->dirty.count > 0 && !step_full(machine)) {
        struct partition *partition = machine->dirty.items[--machine->dirty.count];
        partition->dirty = false;
        if (!partition->topic->parked && partition->known)
            decide(machine, partition);
        else
            partition->wish = WISH_NONE;
    }
    if (machine->step.partitions.count == 0)
        return false;
    machine->step.write_done = partitions_written;
    return true;
}

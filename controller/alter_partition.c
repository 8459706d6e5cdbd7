/* AlterPartition: a leader's request to change its ISR.
 *
 * Every answer waits for a fenced write, even an empty one. A leader acts on a refusal too, so a
 * deposed controller must not give one from what it remembers. If the write fails or its reply is
 * lost, the same partitions are judged again once they have been read back. */
#include "controller/state.h"

struct change {
    replica_set isr;
    replica_set java;
    bool recovering;
    bool well_formed;
    bool eligible;
};

static void add_member(const struct machine *machine, const struct partition *partition, int32_t id,
                       int64_t broker_epoch, struct change *change)
{
    replica_set bit = replica_bit(replica_place(partition->replicas, id));
    const struct broker *broker = broker_live(machine, id);

    if (bit == 0 || (change->isr & bit) != 0)
        change->well_formed = false;
    if (broker == NULL || (partition->failed & bit) != 0 ||
        (broker->leaving && (partition->state.isr & bit) == 0) ||
        (broker_epoch != NO_EPOCH && broker_epoch != broker->epoch))
        change->eligible = false;
    change->isr |= bit;
}

static struct change read_change(const struct machine *machine, const struct partition *partition,
                                 const struct alter_partition_partition *asked)
{
    struct change change = {
        .recovering = asked->leader_recovery_state == 1,
        .well_formed = asked->leader_recovery_state == 0 || asked->leader_recovery_state == 1,
        .eligible = true,
    };

    EACH(id, asked->new_isr)
        add_member(machine, partition, *id, NO_EPOCH, &change);
    EACH(member, asked->new_isr_with_epochs)
        add_member(machine, partition, member->broker_id, member->broker_epoch, &change);

    struct assignment assignment = partition_assignment(partition);
    struct situation situation = partition_situation(machine, partition, &assignment);
    if (change.isr & ~partition->state.isr & leadership_unfit(&partition->state, &situation))
        change.eligible = false;
    change.java = situation.java;
    return change;
}

/* Proposes the change if it is both allowed and new. */
static enum error_code judge(struct machine *machine, const struct controller_call *call,
                             struct partition *partition,
                             const struct alter_partition_partition *asked)
{
    const struct alter_partition_request *request = call->request;
    const struct leadership *state = &partition->state;
    struct change change = read_change(machine, partition, asked);

    /* The one answer that has the leader try again, and assume nothing meanwhile. */
    if (partition->topic->parked)
        return ERR_UNKNOWN_SERVER_ERROR;
    if (asked->leader_epoch > state->leader_epoch ||
        asked->partition_epoch > partition->partition_epoch)
        return ERR_NOT_CONTROLLER;
    if (asked->leader_epoch < state->leader_epoch)
        return ERR_FENCED_LEADER_EPOCH;
    if (request->broker_id != partition_leader_id(partition, state) || !change.well_formed ||
        (change.isr & replica_bit(state->leader)) == 0)
        return ERR_INVALID_REQUEST;
    if (change.isr == state->isr && change.recovering == state->recovering)
        return ERR_NONE;
    if (asked->partition_epoch < partition->partition_epoch)
        return ERR_INVALID_UPDATE_VERSION;
    if (change.recovering && (change.isr != replica_bit(state->leader) || !state->recovering))
        return ERR_INVALID_REQUEST;
    if (!change.eligible)
        return call->version >= 2 ? ERR_INELIGIBLE_REPLICA : ERR_OPERATION_NOT_ATTEMPTED;

    const char *reason = "the leader has recovered";
    if (change.isr != state->isr)
        reason = (change.isr & ~state->isr) ? "a follower caught up" : "a follower fell behind";
    partition_propose(machine, partition,
                      leadership_alter(state, change.isr, change.recovering, change.java), reason);
    return ERR_NONE;
}

static void report(const struct partition *partition, struct arena *arena,
                   struct alter_partition_partition_result *result)
{
    bool proposed = partition->reason != NULL;
    const struct leadership *state = proposed ? &partition->proposal : &partition->state;

    result->leader_id = partition_leader_id(partition, state);
    result->leader_epoch = state->leader_epoch;
    result->isr = replica_set_ids(partition->replicas, state->isr, arena);
    result->leader_recovery_state = (int8_t)state->recovering;
    result->partition_epoch =
        proposed ? partition_next_epoch(partition) : partition->partition_epoch;
}

/* False if the rest must wait for another write. */
static bool plan_topic(struct machine *machine, struct call *call)
{
    const struct controller_call *outer = call->outer;
    const struct alter_partition_request *request = outer->request;
    const struct alter_partition_response *response = outer->response;
    struct alter_cursor *at = &call->planned;
    const struct alter_partition_topic *named = &request->topics.items[at->topic];
    bool by_id = outer->version >= 2;
    const struct topic *topic =
        by_id ? topic_find_id(machine, named->topic_id) : topic_find(machine, named->name);

    for (; at->partition < named->partitions.count; at->partition++) {
        const struct alter_partition_partition *asked = &named->partitions.items[at->partition];
        struct partition *partition = topic_partition(topic, asked->index);
        enum error_code code =
            topic == NULL && by_id ? ERR_UNKNOWN_TOPIC_ID : ERR_UNKNOWN_TOPIC_OR_PARTITION;

        if (partition != NULL) {
            bool named_twice = partition->reason != NULL && !partition->topic->parked;
            if (step_full(machine) || named_twice)
                return false;
            code = judge(machine, outer, partition, asked);
        }
        struct alter_partition_partition_result *result =
            &response->topics.items[at->topic].partitions.items[at->partition];
        *result = (struct alter_partition_partition_result){.index = asked->index,
                                                            .error_code = (int16_t)code};
        if (code == ERR_NONE)
            report(partition, outer->arena, result);
    }
    return true;
}

static struct alter_partition_response *new_response(const struct controller_call *call)
{
    const struct alter_partition_request *request = call->request;
    struct alter_partition_response *response = MESSAGE_NEW(call->arena, alter_partition_response);

    response->topics =
        MESSAGE_LIST(call->arena, alter_partition_topic_result, request->topics.count);
    for (size_t i = 0; i < request->topics.count; i++) {
        const struct alter_partition_topic *topic = &request->topics.items[i];
        response->topics.items[i] = (struct alter_partition_topic_result){
            .name = topic->name,
            .topic_id = topic->topic_id,
            .partitions = MESSAGE_LIST(call->arena, alter_partition_partition_result,
                                       topic->partitions.count),
        };
    }
    return response;
}

static void on_written(struct machine *machine, struct zk_outcome outcome)
{
    struct call *call = machine->step.call;
    const struct alter_partition_request *request = call->outer->request;

    partitions_written(machine, outcome);
    if (outcome.status != ZK_OK)
        return;
    call->done = call->planned;
    if (call->done.topic == request->topics.count)
        call_answer(machine, call);
}

bool plan_alter_partition(struct machine *machine)
{
    struct call *call;

    while ((call = call_first(machine, API_ALTER_PARTITION)) != NULL) {
        const struct alter_partition_request *request = call->outer->request;
        const struct broker *sender = broker_live(machine, request->broker_id);
        if (sender == NULL || sender->epoch != request->broker_epoch) {
            call_refuse(machine, call, ERR_STALE_BROKER_EPOCH);
            continue;
        }
        if (call->outer->response == NULL)
            call->outer->response = new_response(call->outer);
        call->planned = call->done;
        while (call->planned.topic < request->topics.count && plan_topic(machine, call))
            call->planned = (struct alter_cursor){.topic = call->planned.topic + 1};
        machine->step.call = call;
        machine->step.write_done = on_written;
        return true;
    }
    return false;
}

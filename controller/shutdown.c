/* ControlledShutdown: a broker's notice that it is about to stop.
 *
 * The broker is marked as leaving for the rest of its registration, and leadership_decide does the
 * rest. A later controller learns of it from the registration, which says "stopping". */
#include "controller/errands.h"

static bool begin(struct machine *machine, struct call *call)
{
    const struct controlled_shutdown_request *request = call->outer->request;
    struct broker *broker = broker_live(machine, request->broker_id);

    if (broker == NULL) {
        machine_refuse(call->outer, ERR_BROKER_NOT_AVAILABLE);
    } else if (request->broker_epoch != NO_EPOCH && request->broker_epoch != broker->epoch) {
        machine_refuse(call->outer, ERR_STALE_BROKER_EPOCH);
    } else {
        broker_leave(machine, broker);
    }
    return true;
}

/* Other brokers are not waited for, so that one that hangs cannot hold up a shutdown. */
static bool leaders_told(const struct machine *machine, const struct broker *leaver, uint64_t seq)
{
    EACH_PARTITION(at, machine) {
        const struct partition *partition = *at;
        if (replica_place(partition->replicas, leaver->id) == NO_REPLICA)
            continue;
        const struct broker *leader =
            broker_live(machine, partition_leader_id(partition, &partition->state));
        if (leader != NULL && leader->channel.leaders_seq < MIN(partition->elected_seq, seq))
            return false;
    }
    return true;
}

static struct remaining_partition_list still_led(const struct machine *machine,
                                                 const struct broker *leaver, struct arena *arena)
{
    struct remaining_partition_list list =
        MESSAGE_LIST(arena, remaining_partition, leaver->replicas);

    list.count = 0;
    EACH_PARTITION(at, machine) {
        const struct partition *partition = *at;
        /* As in Kafka, a sole replica is not reported: asking again could not help it. */
        if (partition->replicas.count > 1 &&
            partition_leader_id(partition, &partition->state) == leaver->id)
            list.items[list.count++] = (struct remaining_partition){
                arena_copy(arena, partition->topic->name), partition->index};
    }
    return list;
}

static bool finish(struct machine *machine, struct call *call)
{
    struct controller_call *outer = call->outer;
    const struct controlled_shutdown_request *request = outer->request;
    const struct broker *broker = broker_live(machine, request->broker_id);

    if (outer->response != NULL)
        return true;
    if (broker == NULL || !broker->leaving) {
        machine_refuse(outer, ERR_BROKER_NOT_AVAILABLE);
        return true;
    }
    if (call->awaited_seq == 0 && machine_settled(machine))
        call->awaited_seq = machine->seq;
    if (call->awaited_seq == 0 ||
        MIN(broker->channel.leaders_seq, broker->channel.metadata_seq) < call->awaited_seq ||
        !leaders_told(machine, broker, call->awaited_seq))
        return false;

    struct controlled_shutdown_response *response =
        MESSAGE_NEW(outer->arena, controlled_shutdown_response);
    response->remaining = still_led(machine, broker, outer->arena);
    outer->response = response;
    return true;
}

const struct errand shutdown_errand = {
    .api = API_CONTROLLED_SHUTDOWN, .begin = begin, .finish = finish};

/* Elections that no failure forces: ElectLeaders, and the periodic return of preferred leaders. */
#include "controller/errands.h"

enum {
    TYPE_PREFERRED = 0,
    TYPE_UNCLEAN = 1,
    PREFERRED = 0, /* The place of the preferred replica. */
};

void partition_wish(struct machine *machine, struct partition *partition, enum wish wish)
{
    partition->wish = wish;
    partition_mark_dirty(machine, partition);
}

static bool fulfilled(const struct partition *partition, enum wish wish)
{
    return wish == WISH_PREFERRED ? partition->state.leader == PREFERRED
                                  : partition->state.leader != NO_REPLICA;
}

static enum wish wish_of(const struct controller_call *call)
{
    const struct elect_leaders_request *request = call->request;

    return request->election_type == TYPE_PREFERRED ? WISH_PREFERRED : WISH_UNCLEAN;
}

static int32_t timeout_ms(const struct controller_call *call)
{
    return ((const struct elect_leaders_request *)call->request)->timeout_ms;
}

/* A request for every partition hears only of those that needed an election. */
static struct topic_verdict_list list_needy(const struct machine *machine, enum wish wish,
                                            struct arena *arena)
{
    struct topic_verdict_list list =
        MESSAGE_LIST(arena, topic_verdict, HASH_CNT(by_name, machine->topics));

    list.count = 0;
    for (const struct topic *topic = machine->topics; topic != NULL; topic = topic->by_name.next) {
        struct partition_verdict_list needy =
            MESSAGE_LIST(arena, partition_verdict, topic->partitions.count);
        needy.count = 0;
        EACH(partition, topic->partitions)
            if (!fulfilled(*partition, wish))
                needy.items[needy.count++] =
                    (struct partition_verdict){.index = (*partition)->index};
        if (needy.count > 0)
            list.items[list.count++] =
                (struct topic_verdict){arena_copy(arena, topic->name), needy};
    }
    return list;
}

static bool begin(struct machine *machine, struct call *call)
{
    struct controller_call *outer = call->outer;
    const struct elect_leaders_request *request = outer->request;
    enum wish wish = wish_of(outer);
    bool valid = request->election_type == TYPE_PREFERRED || request->election_type == TYPE_UNCLEAN;

    machine_refuse(outer, valid ? ERR_NONE : ERR_INVALID_REQUEST);
    struct elect_leaders_response *response = outer->response;
    if (valid && request->topics.items == NULL)
        response->topics = list_needy(machine, wish, outer->arena);
    EACH(topic, response->topics) {
        EACH(verdict, topic->partitions) {
            struct error err;
            struct partition *partition =
                partition_named(machine, topic->name, verdict->index, &err);
            if (!valid) {
                error_set(&err, ERR_INVALID_REQUEST,
                          "Election type %d is neither 0 (preferred) nor 1 (unclean).",
                          request->election_type);
            } else if (partition != NULL && fulfilled(partition, wish)) {
                error_set(&err, ERR_ELECTION_NOT_NEEDED,
                          "Leader election not needed for topic partition.");
            } else if (partition != NULL) {
                partition_wish(machine, partition, wish);
                continue;
            }
            verdict_set(verdict, &err, outer->arena);
        }
    }
    return true;
}

/* False while the election is still open. */
static bool judge(const struct machine *machine, struct controller_call *call, struct slice topic,
                  struct partition_verdict *verdict)
{
    enum wish wish = wish_of(call);
    struct error err;
    const struct partition *partition = partition_named(machine, topic, verdict->index, &err);

    if (partition != NULL && (partition->wish == wish || fulfilled(partition, wish)))
        return partition->wish != wish;
    if (partition != NULL && wish == WISH_PREFERRED)
        error_set(&err, ERR_PREFERRED_LEADER_NOT_AVAILABLE,
                  "The preferred replica, broker %d, is down, shutting down or out of sync.",
                  partition->replicas.items[PREFERRED]);
    else if (partition != NULL)
        error_set(&err, ERR_ELIGIBLE_LEADERS_NOT_AVAILABLE, "None of its replicas is live.");
    verdict_set(verdict, &err, call->arena);
    return true;
}

static bool finish(struct machine *machine, struct call *call)
{
    struct elect_leaders_response *response = call->outer->response;
    bool closed = true;

    /* Judged as soon as the elections are over, before a later failure can blur the outcome. */
    if (call->awaited_seq == 0) {
        if (!machine_settled(machine))
            return false;
        EACH(topic, response->topics)
            EACH(verdict, topic->partitions)
                if (verdict->error_code == ERR_NONE)
                    closed &= judge(machine, call->outer, topic->name, verdict);
    }
    return closed && errand_applied(machine, call);
}

const struct errand election_errand = {
    .api = API_ELECT_LEADERS, .timeout_ms = timeout_ms, .begin = begin, .finish = finish};

/* The broker that should lead it and does not, if that one is live. */
static struct broker *displaced(const struct machine *machine, const struct partition *partition)
{
    return partition->known && partition->state.leader != PREFERRED
               ? broker_live(machine, partition->replicas.items[PREFERRED])
               : NULL;
}

static void restore_preferred_leaders(struct machine *machine)
{
    size_t percentage = (size_t)machine->spec.config->leader_imbalance_per_broker_percentage;

    for (struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        broker->displaced = 0;
    EACH_PARTITION(partition, machine) {
        struct broker *broker = displaced(machine, *partition);
        if (broker != NULL)
            broker->displaced++;
    }
    EACH_PARTITION(partition, machine) {
        const struct broker *broker = displaced(machine, *partition);
        if (broker != NULL && broker->displaced * 100 > broker->leaders * percentage &&
            (*partition)->wish == WISH_NONE)
            partition_wish(machine, *partition, WISH_PREFERRED);
    }
}

void leaders_check_balance(struct machine *machine)
{
    const struct config *config = machine->spec.config;

    if (!config->auto_leader_rebalance || machine->now_ms < machine->balance_at_ms)
        return;
    if (machine->balance_at_ms != 0)
        restore_preferred_leaders(machine);
    machine->balance_at_ms =
        machine->now_ms + MIN(config->leader_imbalance_check_interval_ms, NEVER - machine->now_ms);
}

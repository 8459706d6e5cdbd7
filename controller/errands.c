/* Takes errands from their admission to their answer. */
#include "controller/errands.h"

static const struct errand *const errands[] = {
    &shutdown_errand, &election_errand, &reassignment_errand, &listing_errand, &deletion_errand,
};

void errands_open(struct call *call)
{
    for (size_t i = 0; i < ARRAY_LEN(errands); i++)
        if (errands[i]->api == call->outer->api)
            call->errand = errands[i];
    if (call->errand != NULL && call->errand->timeout_ms != NULL)
        call->terms.timeout_ms = call->errand->timeout_ms(call->outer);
}

bool errands_begin_one(struct machine *machine)
{
    for (struct call *call = machine->calls; call != NULL; call = call->next) {
        if (call->errand == NULL || call->begun || !call->errand->begin(machine, call))
            continue;
        call->begun = true;
        if (call->errand->finish == NULL)
            call_answer(machine, call);
        return true;
    }
    return false;
}

void errands_review(struct machine *machine)
{
    struct call *call, *next;

    DL_FOREACH_SAFE(machine->calls, call, next)
        if (call->begun && call->errand->finish(machine, call))
            call_answer(machine, call);
}

bool errand_applied(struct machine *machine, struct call *call)
{
    if (call->awaited_seq == 0 && machine_settled(machine))
        call->awaited_seq = machine->seq;
    return call->awaited_seq != 0 && channels_applied_seq(machine) >= call->awaited_seq;
}

void verdict_set(struct partition_verdict *verdict, const struct error *err, struct arena *arena)
{
    verdict->error_code = (int16_t)err->code;
    verdict->error_message = arena_copy(arena, slice_of(err->message));
}

struct partition *partition_named(const struct machine *machine, struct slice topic, int32_t index,
                                  struct error *err)
{
    struct partition *partition = topic_partition(topic_find(machine, topic), index);

    if (partition == NULL)
        error_set(err, ERR_UNKNOWN_TOPIC_OR_PARTITION, "The partition does not exist.");
    else if (partition->topic->parked || !partition->known)
        error_set(err, ERR_UNKNOWN_SERVER_ERROR,
                  "ZooKeeper refuses the controller this topic's znodes; see its log.");
    else
        return partition;
    return NULL;
}

/* proposer.c - Takes leaders' proposals to the controller. Stands in for broker/replica/proposer.c.
 */
#include "common/protocol/codec.h"
#include "tests/sim/broker.h"
#include "tests/sim/ledger.h"

enum {
    RETRY_MS = 100
};

struct question {
    struct copy *copy;
    struct alter_partition_partition asked;
    struct alter_partition_member members[REPLICAS_MAX];
};

struct proposer {
    struct broker *broker;
    struct alarm send;
    struct rpc *rpc;
    struct question *questions[SLOT_COUNT]; /* In flight, in the order of the request. */
    size_t count;
};

static void conclude(struct proposer *proposer, const struct alter_partition_response *response)
{
    static const struct alter_partition_partition_result none = {.error_code =
                                                                     ERR_REQUEST_TIMED_OUT};
    bool failed = response == NULL || response->error_code != ERR_NONE;
    bool refused = false;

    for (size_t i = 0; i < proposer->count; i++) {
        struct question *question = proposer->questions[i];
        struct copy *copy = question->copy;
        const struct alter_partition_partition_result *answer =
            failed ? &none : response->topics.items[i].partitions.items;

        TRACE("%s: its proposal gets %s", slots[copy->slot].name, error_name(answer->error_code));
        refused |= answer->error_code != ERR_NONE;
        if (answer->error_code == ERR_INELIGIBLE_REPLICA)
            tally(TALLY_INELIGIBLE);
        copy_act(copy, replica_answered(&copy->replica, &question->asked, answer, sim.now_ms));
        copy_wake_fetches(copy);
    }
    rpc_abandon(&proposer->rpc);
    proposer->count = 0;
    alarm_by(&proposer->send, sim.now_ms + (refused ? RETRY_MS : 0));
}

static void on_response(struct rpc *rpc)
{
    conclude(rpc->context, rpc->response);
}

static void ask(struct proposer *proposer, struct copy *copy, struct alter_partition_topic *topic)
{
    struct question *question = NEW(struct question, .copy = copy);

    copy->live.submitted = false;
    if (!replica_proposal(&copy->replica, &question->asked, question->members))
        return;
    TRACE("%s: proposes an ISR of %zu", slots[copy->slot].name,
          question->asked.new_isr_with_epochs.count);
    tally(TALLY_PROPOSAL);
    question->asked.index = slots[copy->slot].index;
    *topic = (struct alter_partition_topic){.topic_id = copy->history->topic_id,
                                            .partitions = {&question->asked, 1}};
    proposer->questions[proposer->count++] = question;
}

static void send_submitted(void *context)
{
    struct proposer *proposer = context;
    struct broker *broker = proposer->broker;
    int32_t controller_id = broker->live.cluster->controller_id;
    struct alter_partition_topic_list topics =
        MESSAGE_LIST(&sim.arena, alter_partition_topic, SLOT_COUNT);

    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (broker->copies[slot] != NULL && broker->copies[slot]->live.submitted)
            ask(proposer, broker->copies[slot], &topics.items[proposer->count]);
    topics.count = proposer->count;
    if (topics.count == 0)
        return;
    if (controller_id == NO_BROKER) {
        conclude(proposer, NULL);
        return;
    }
    proposer->rpc = office_call(
        (struct rpc){broker->host, &sim.hosts[controller_id],
                     NEW(struct alter_partition_request, broker->id, broker->live.epoch, topics),
                     .done = on_response, .context = proposer},
        API_ALTER_PARTITION, plan.config.request_timeout_ms);
}

void proposer_want(struct copy *copy)
{
    struct proposer *proposer = copy->broker->live.proposer;

    copy->live.submitted = true;
    if (proposer->count == 0 && proposer->send.at_ms == 0)
        alarm_by(&proposer->send, sim.now_ms);
}

void proposer_see_cluster(struct broker *broker)
{
    struct proposer *proposer = broker->live.proposer;

    if (proposer->rpc != NULL && proposer->rpc->to->id != broker->live.cluster->controller_id)
        conclude(proposer, NULL);
}

void proposer_begin(struct broker *broker)
{
    struct proposer *proposer = NEW(struct proposer, .broker = broker);

    proposer->send = (struct alarm){broker->host, send_submitted, proposer, 0};
    broker->live.proposer = proposer;
}

#include "broker/api/verifier.h"

#include "broker/api/outcomes.h"
#include "broker/metadata/link.h"
#include "broker/txn/transactions.h"
#include "common/base/containers.h"

enum {
    /* A coordinator vouches from memory, and a producer's connection stands still meanwhile. */
    TIMEOUT_MS = 5000,
    PER_REQUEST_MAX = 64,
};

/* The way to one broker. What comes while a request is in flight shares the next. */
struct channel {
    int32_t broker_id;
    struct link *link;
    struct verification *asked;
    struct verification *waiting;
    struct channel *next;
};

static _Thread_local struct channel *channels;
static _Thread_local bool stopped;

static enum error_code for_producer(const struct verification *v, int code)
{
    switch (code) {
    case ERR_NONE:
    case ERR_INVALID_PRODUCER_ID_MAPPING:
    case ERR_INVALID_TXN_STATE:
        return (enum error_code)code;
    case ERR_PRODUCER_FENCED:
    case ERR_INVALID_PRODUCER_EPOCH:
        return ERR_INVALID_PRODUCER_EPOCH;
    case ERR_TRANSACTION_ABORTABLE:
        return v->knows_abortable ? ERR_TRANSACTION_ABORTABLE : ERR_INVALID_TXN_STATE;
    case ERR_INVALID_REQUEST:
    case ERR_CLUSTER_AUTHORIZATION_FAILED:
        return ERR_INVALID_TXN_STATE;
    default:
        return ERR_COORDINATOR_NOT_AVAILABLE;
    }
}

static void tell_asker(struct task *task)
{
    struct verification *v = CONTAINER_OF(task, struct verification, task);

    v->done(v);
}

static void conclude(struct verification *v)
{
    v->task.run = tell_asker;
    loop_post(v->request->worker, &v->task);
}

static void refuse_all(struct verification *v, int code)
{
    for (struct txn_claim *claim = v->claims; claim != NULL; claim = claim->next)
        claim->verdict = for_producer(v, code);
    conclude(v);
}

static bool begins_topic(const struct verification *v, const struct txn_claim *claim)
{
    return claim == v->claims || !slice_equal(claim->topic, claim->prev->topic);
}

static struct topic_partitions_list list_topics(const struct verification *v, struct arena *arena)
{
    const struct txn_claim *claim;
    size_t count;

    DL_COUNT(v->claims, claim, count);
    struct topic_partitions_list topics = {arena_array(arena, count, sizeof *topics.items), 0};
    int32_t *index = arena_array(arena, count, sizeof *index);

    DL_FOREACH(v->claims, claim) {
        if (begins_topic(v, claim))
            topics.items[topics.count++] = (struct topic_partitions){claim->topic, {index, 0}};
        topics.items[topics.count - 1].partitions.count++;
        *index++ = claim->index;
    }
    return topics;
}

/* We answer in the order of the question, so it is tried first at `t` and `i`. Kafka does not. */
static int find_outcome(struct topic_outcome_list topics, size_t t, size_t i,
                        const struct txn_claim *claim)
{
    if (t < topics.count && i < topics.items[t].partitions.count &&
        topics.items[t].partitions.items[i].index == claim->index &&
        slice_equal(topics.items[t].name, claim->topic))
        return topics.items[t].partitions.items[i].error_code;
    EACH(topic, topics) {
        if (!slice_equal(topic->name, claim->topic))
            continue;
        EACH(outcome, topic->partitions)
            if (outcome->index == claim->index)
                return outcome->error_code;
    }
    return ERR_UNKNOWN_SERVER_ERROR;
}

static void judge(struct verification *v, struct topic_outcome_list topics,
                  int32_t coordinator_epoch)
{
    size_t t = 0, i = 0;

    for (struct txn_claim *claim = v->claims; claim != NULL; claim = claim->next, i++) {
        bool deposed = coordinator_epoch >= 0 && coordinator_epoch < claim->guard.coordinator_epoch;

        if (claim != v->claims && begins_topic(v, claim)) {
            t++;
            i = 0;
        }
        claim->verdict =
            for_producer(v, deposed ? ERR_NOT_COORDINATOR : find_outcome(topics, t, i, claim));
    }
    conclude(v);
}

static void take_answer(struct verification *v,
                        const struct add_partitions_to_txn_response *response)
{
    EACH(result, response->transactions) {
        if (slice_equal(result->transactional_id, v->transactional_id)) {
            judge(v, result->topics, result->coordinator_epoch);
            return;
        }
    }
    refuse_all(v, response->error_code ? response->error_code : ERR_UNKNOWN_SERVER_ERROR);
}

static void give_up(struct channel *channel)
{
    struct verification *v;

    DL_CONCAT(channel->asked, channel->waiting);
    DL_FOREACH(channel->asked, v)
        refuse_all(v, ERR_NETWORK_EXCEPTION);
    channel->asked = channel->waiting = NULL;
}

static void ask(struct channel *channel);

static void on_answer(void *context, void *response, const struct error *err)
{
    struct channel *channel = context;
    struct verification *v;

    if (err != NULL) {
        give_up(channel);
        return;
    }
    DL_FOREACH(channel->asked, v)
        take_answer(v, response);
    channel->asked = NULL;
    ask(channel);
}

static bool is_asked(const struct channel *channel, struct slice transactional_id)
{
    for (const struct verification *v = channel->asked; v != NULL; v = v->next)
        if (slice_equal(v->transactional_id, transactional_id))
            return true;
    return false;
}

/* The answers are told apart by their ids, so a request names each once. */
static void ask(struct channel *channel)
{
    struct add_partitions_transaction items[PER_REQUEST_MAX];
    struct add_partitions_to_txn_request request = {.transactions.items = items};
    struct arena arena = {0};
    struct verification *v, *next;

    if (channel->asked != NULL || channel->waiting == NULL)
        return;
    DL_FOREACH_SAFE(channel->waiting, v, next) {
        if (request.transactions.count == PER_REQUEST_MAX)
            break;
        if (is_asked(channel, v->transactional_id))
            continue;
        DL_DELETE(channel->waiting, v);
        DL_APPEND(channel->asked, v);
        items[request.transactions.count++] = (struct add_partitions_transaction){
            v->transactional_id, v->producer_id, v->producer_epoch, true, list_topics(v, &arena)};
    }
    link_send(channel->link, API_ADD_PARTITIONS_TO_TXN, &request, TIMEOUT_MS, on_answer, channel);
    arena_free(&arena);
}

static struct channel *channel_to(const struct request *request, int32_t broker_id)
{
    struct channel *channel;

    LL_SEARCH_SCALAR(channels, channel, broker_id, broker_id);
    if (channel == NULL) {
        channel = xmalloc(sizeof *channel);
        *channel = (struct channel){
            .broker_id = broker_id,
            .link = link_new(request->service->node, request->worker, "verifier", broker_id)};
        LL_PREPEND(channels, channel);
    }
    return channel;
}

struct local_visit {
    struct txn_visit visit;
    struct verification *verification;
};

/* On the coordinator's worker. Nothing else touches the claims until they are handed back. */
static void on_visited(struct txn_visit *visit)
{
    struct verification *v = CONTAINER_OF(visit, struct local_visit, visit)->verification;

    if (visit->call.error != ERR_NONE)
        refuse_all(v, visit->call.error);
    else
        judge(v, visit->call.topics, visit->call.coordinator_epoch);
}

static void ask_here(struct verification *v)
{
    struct arena *arena = &v->request->arena;
    struct local_visit *local = arena_alloc(arena, sizeof *local);

    local->verification = v;
    local->visit.done = on_visited;
    local->visit.call = (struct txn_call){.kind = TXN_VERIFY,
                                          .transactional_id = v->transactional_id,
                                          .producer_id = v->producer_id,
                                          .producer_epoch = v->producer_epoch,
                                          .topics = outcomes_for(list_topics(v, arena), arena)};
    transactions_submit(v->request->service->transactions, &local->visit);
}

void verification_start(struct verification *v)
{
    struct node *node = v->request->service->node;
    struct cluster *cluster = node_cluster(node);
    int32_t broker_id = transactions_coordinator(cluster, v->transactional_id);

    cluster_release(cluster);
    if (stopped || broker_id < 0) {
        refuse_all(v, ERR_COORDINATOR_NOT_AVAILABLE);
    } else if (broker_id == node->id) {
        ask_here(v);
    } else {
        struct channel *channel = channel_to(v->request, broker_id);

        DL_APPEND(channel->waiting, v);
        ask(channel);
    }
}

void verifications_stop(void *unused)
{
    (void)unused;
    stopped = true;
    while (channels != NULL) {
        struct channel *channel = channels;

        channels = channel->next;
        link_free(channel->link);
        give_up(channel);
        free(channel);
    }
}

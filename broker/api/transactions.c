/* transactions.c - Carries the transaction APIs to the coordinators, and their answers back. */
#include "broker/txn/transactions.h"
#include "broker/api/dispatch.h"
#include "broker/api/outcomes.h"
#include "broker/api/producer_ids.h"
#include "broker/group/groups.h"
#include "broker/steward/placement.h"
#include "common/base/clock.h"
#include "common/base/topic_name.h"

enum {
    /* Before these, a fenced producer is told INVALID_PRODUCER_EPOCH. */
    FENCED_SINCE = 2,
    INIT_FENCED_SINCE = 4,
    BATCHED_SINCE = 4,
    /* A small request can name a large transaction over and over. */
    DESCRIPTIONS_MAX_BYTES = 256 << 20,
};

struct errand {
    struct txn_visit visit;
    struct request *request;
};

static struct errand *errand_of(struct txn_visit *visit)
{
    return CONTAINER_OF(visit, struct errand, visit);
}

static struct errand *errand_new(struct request *request, struct txn_call call,
                                 void (*done)(struct txn_visit *visit))
{
    struct errand *errand = arena_alloc(&request->arena, sizeof *errand);

    call.coordinator_epoch = NO_EPOCH;
    *errand = (struct errand){{call, .done = done}, request};
    return errand;
}

static void refuse(struct errand *errand, enum error_code code)
{
    errand->visit.call.error = code;
    errand->visit.call.wants_id = false;
    errand->visit.done(&errand->visit);
}

static void set_out(struct errand *errand)
{
    const struct service *service = errand->request->service;

    if (service_is_deposed(service))
        refuse(errand, ERR_NOT_COORDINATOR);
    else
        transactions_submit(service->transactions, &errand->visit);
}

static int16_t error_of(const struct errand *errand, int16_t fenced_since)
{
    enum error_code code = errand->visit.call.error;
    bool too_old = errand->request->header.api_version < fenced_since;

    return (int16_t)(code == ERR_PRODUCER_FENCED && too_old ? ERR_INVALID_PRODUCER_EPOCH : code);
}

/* InitProducerId ------------------------------------------------------------------------------ */

struct initiation {
    struct id_order order;
    struct errand *errand;
};

static void on_initiated(struct txn_visit *visit)
{
    struct request *request = errand_of(visit)->request;

    if (visit->call.wants_id) {
        producer_ids_take(request);
        return;
    }
    struct init_producer_id_response *out = MESSAGE_NEW(&request->arena, init_producer_id_response);
    out->error_code = error_of(errand_of(visit), INIT_FENCED_SINCE);
    if (out->error_code == ERR_NONE) {
        out->producer_id = visit->call.producer_id;
        out->producer_epoch = visit->call.producer_epoch;
    }
    request_reply_from_afar(request, out);
}

static void on_id(struct request *request, int64_t id)
{
    struct errand *errand = ((struct initiation *)request->state)->errand;
    struct txn_call *call = &errand->visit.call;

    if (id < 0) {
        refuse(errand, ERR_COORDINATOR_LOAD_IN_PROGRESS);
    } else if (call->transactional_id.data != NULL) {
        call->unused_id = id;
        set_out(errand);
    } else {
        call->producer_id = id;
        call->producer_epoch = 0;
        on_initiated(&errand->visit);
    }
}

void handle_init_producer_id(struct request *request)
{
    const struct init_producer_id_request *in = request->message;
    struct initiation *initiation = arena_alloc(&request->arena, sizeof *initiation);
    struct txn_call call = {TXN_INIT,
                            in->transactional_id,
                            in->producer_id,
                            in->producer_epoch,
                            .timeout_ms = in->transaction_timeout_ms,
                            .unused_id = -1};

    *initiation = (struct initiation){{on_id}, errand_new(request, call, on_initiated)};
    request->state = initiation;
    if (in->transactional_id.data != NULL)
        set_out(initiation->errand);
    else if ((in->producer_id < 0) != (in->producer_epoch < 0))
        refuse(initiation->errand, ERR_INVALID_REQUEST);
    else
        producer_ids_take(request);
}

/* AddPartitionsToTxn -------------------------------------------------------------------------- */

/* The transactions of one request go to their coordinators side by side. None uses the arena. */
struct additions {
    struct add_partitions_to_txn_response *response;
    SCHEMA_LIST(errand, struct errand *) errands;
    _Atomic size_t unanswered;
};

static void count_answer(struct request *request)
{
    struct additions *additions = request->state;
    struct add_partitions_to_txn_response *response = additions->response;

    if (--additions->unanswered > 0)
        return;
    for (size_t i = 0; i < additions->errands.count; i++)
        response->transactions.items[i].coordinator_epoch =
            additions->errands.items[i]->visit.call.coordinator_epoch;
    request_reply_from_afar(request, response);
}

static void on_added(struct txn_visit *visit)
{
    int16_t code = error_of(errand_of(visit), FENCED_SINCE);

    EACH(topic, visit->call.topics)
        EACH(outcome, topic->partitions)
            if (outcome->error_code == ERR_NONE)
                outcome->error_code = code;
    count_answer(errand_of(visit)->request);
}

/* Only AddOffsetsToTxn brings an internal topic into a client's transaction. */
static enum error_code check_partition(const struct request *request, struct slice name,
                                       const struct cluster_topic *topic, int32_t index)
{
    if (request->header.api_version < BATCHED_SINCE && topic_name_is_internal(name))
        return ERR_TOPIC_AUTHORIZATION_FAILED;
    return cluster_partition(topic, index) != NULL ? ERR_NONE : ERR_UNKNOWN_TOPIC_OR_PARTITION;
}

/* The call already has an error if one of its partitions does. */
static struct txn_call lay_out(struct request *request, const struct cluster *cluster,
                               const struct add_partitions_transaction *asked)
{
    struct txn_call call = {asked->verify_only ? TXN_VERIFY : TXN_ADD, asked->transactional_id,
                            asked->producer_id, asked->producer_epoch,
                            .topics = outcomes_for(asked->topics, &request->arena)};

    EACH(out, call.topics) {
        const struct cluster_topic *topic = cluster_topic(cluster, out->name);

        EACH(outcome, out->partitions) {
            outcome->error_code =
                (int16_t)check_partition(request, out->name, topic, outcome->index);
            if (outcome->error_code != ERR_NONE)
                call.error = ERR_OPERATION_NOT_ATTEMPTED;
        }
    }
    return call;
}

void handle_add_partitions_to_txn(struct request *request)
{
    const struct add_partitions_to_txn_request *in = request->message;
    struct add_partitions_transaction only = {in->transactional_id, in->producer_id,
                                              in->producer_epoch, .topics = in->topics};
    struct add_partitions_transaction_list asked =
        request->header.api_version >= BATCHED_SINCE
            ? in->transactions
            : (struct add_partitions_transaction_list){&only, 1};
    struct arena *arena = &request->arena;
    struct additions *additions = request->state = arena_alloc(arena, sizeof *additions);
    struct add_partitions_to_txn_response *response =
        MESSAGE_NEW(arena, add_partitions_to_txn_response);
    struct cluster *cluster = node_cluster(request->service->node);

    additions->response = response;
    additions->errands =
        (struct errand_list){arena_array(arena, asked.count, sizeof(struct errand *)), asked.count};
    response->transactions = MESSAGE_LIST(arena, add_partitions_result, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        struct txn_call call = lay_out(request, cluster, &asked.items[i]);

        additions->errands.items[i] = errand_new(request, call, on_added);
        response->transactions.items[i].transactional_id = call.transactional_id;
        response->topics = response->transactions.items[i].topics = call.topics;
    }
    cluster_release(cluster);

    additions->unanswered = asked.count + 1; /* And this loop. */
    EACH(errand, additions->errands) {
        if ((*errand)->visit.call.error != ERR_NONE)
            on_added(&(*errand)->visit);
        else
            set_out(*errand);
    }
    count_answer(request);
}

/* AddOffsetsToTxn and EndTxn ------------------------------------------------------------------ */

static void on_offsets_added(struct txn_visit *visit)
{
    struct request *request = errand_of(visit)->request;
    struct add_offsets_to_txn_response *out =
        MESSAGE_NEW(&request->arena, add_offsets_to_txn_response);

    out->error_code = error_of(errand_of(visit), FENCED_SINCE);
    request_reply_from_afar(request, out);
}

/* A producer may get here before anyone has looked for a group's coordinator. */
static int32_t offsets_partition(const struct node *node, const struct cluster *cluster,
                                 struct slice group_id)
{
    int32_t partition = groups_partition_of(cluster, group_id);

    return partition >= 0
               ? partition
               : placement_of_name(group_id, (size_t)node->config->offsets_topic_partitions);
}

void handle_add_offsets_to_txn(struct request *request)
{
    const struct add_offsets_to_txn_request *in = request->message;
    struct cluster *cluster = node_cluster(request->service->node);
    struct txn_call call = {TXN_ADD, in->transactional_id, in->producer_id, in->producer_epoch,
                            .topics = MESSAGE_LIST(&request->arena, topic_outcome, 1)};

    *call.topics.items = (struct topic_outcome){
        slice_of(TOPIC_CONSUMER_OFFSETS), MESSAGE_LIST(&request->arena, partition_outcome, 1)};
    call.topics.items->partitions.items->index =
        offsets_partition(request->service->node, cluster, in->group_id);
    cluster_release(cluster);
    set_out(errand_new(request, call, on_offsets_added));
}

static void on_ended(struct txn_visit *visit)
{
    struct request *request = errand_of(visit)->request;
    struct end_txn_response *out = MESSAGE_NEW(&request->arena, end_txn_response);

    out->error_code = error_of(errand_of(visit), FENCED_SINCE);
    request_reply_from_afar(request, out);
}

void handle_end_txn(struct request *request)
{
    const struct end_txn_request *in = request->message;
    struct txn_call call = {in->committed ? TXN_COMMIT : TXN_ABORT, in->transactional_id,
                            in->producer_id, .producer_epoch = in->producer_epoch};

    set_out(errand_new(request, call, on_ended));
}

/* Administration ------------------------------------------------------------------------------ */

/* The ids are visited one after another, so that the arena is in one place at a time. */
struct descriptions {
    struct describe_transactions_response response;
    struct errand *errand;
};

static void describe_next(struct request *request)
{
    const struct describe_transactions_request *in = request->message;
    struct descriptions *descriptions = request->state;
    struct described_transaction_list *described = &descriptions->response.transactions;
    struct txn_call *call = &descriptions->errand->visit.call;

    if (described->count == in->transactional_ids.count) {
        request_reply(request, &descriptions->response);
        return;
    }
    call->transactional_id = in->transactional_ids.items[described->count];
    call->description = &described->items[described->count++];
    call->description->transactional_id = call->transactional_id;
    if (request->arena.total_bytes > DESCRIPTIONS_MAX_BYTES)
        refuse(descriptions->errand, ERR_INVALID_REQUEST);
    else
        set_out(descriptions->errand);
}

static void on_described(struct txn_visit *visit)
{
    struct request *request = errand_of(visit)->request;

    visit->call.description->error_code = (int16_t)visit->call.error;
    request_move(request, request->worker, describe_next);
}

void handle_describe_transactions(struct request *request)
{
    const struct describe_transactions_request *in = request->message;
    struct arena *arena = &request->arena;
    struct descriptions *descriptions = request->state = arena_alloc(arena, sizeof *descriptions);

    descriptions->response.transactions.items =
        MESSAGE_LIST(arena, described_transaction, in->transactional_ids.count).items;
    descriptions->errand =
        errand_new(request, (struct txn_call){TXN_DESCRIBE, .arena = arena}, on_described);
    describe_next(request);
}

struct round {
    size_t worker;
    struct txn_filter filter;
    txn_listing listing;
    struct list_transactions_response response;
};

static void list_here(struct request *request)
{
    const struct node *node = request->service->node;
    struct round *round = request->state;
    struct list_transactions_response *response = &round->response;

    if (!transactions_list(request->service->transactions, round->worker, &round->filter,
                           &request->arena, &round->listing))
        response->error_code = ERR_COORDINATOR_LOAD_IN_PROGRESS;
    if (++round->worker < node->workers.count && response->error_code == ERR_NONE) {
        request_move(request, node->workers.items[round->worker], list_here);
        return;
    }
    if (response->error_code == ERR_NONE && round->listing.count > 0)
        response->transactions = (struct listed_transaction_list){
            arena_memdup(&request->arena, round->listing.items,
                         round->listing.count * sizeof *round->listing.items),
            round->listing.count};
    VEC_FREE(round->listing);
    request_reply_from_afar(request, response);
}

void handle_list_transactions(struct request *request)
{
    struct round *round = request->state = arena_alloc(&request->arena, sizeof *round);

    round->filter = txn_filter_of(request->message, clock_wall_ms(), &request->arena);
    round->response.unknown_states = round->filter.unknown_states;
    request_move(request, request->service->node->workers.items[0], list_here);
}

/* groups.c - Carries the group APIs to the coordinators, and their answers back.
 *
 * A request that names several groups visits their shards one after another, so that it and its
 * arena are in one place at a time.
 */
#include "broker/group/groups.h"
#include "broker/api/dispatch.h"
#include "broker/api/redirect.h"
#include "broker/api/verifier.h"
#include "common/base/containers.h"
#include "common/base/topic_name.h"

enum {
    SYNC_NAMES_PROTOCOL_SINCE = 5,
    BATCHED_OFFSET_FETCH_SINCE = 8,
    OFFSET_FETCH_ERROR_SINCE = 2,
    GROUP_OPERATIONS = 0x0148, /* Every ACL operation that applies; see amend_group_operations. */
    TXN_COMMIT_LOADING_SINCE = 2,
    TXN_COMMIT_ABORTABLE_SINCE = 4,
};

struct tour {
    struct shard_call stop;
    struct request *request;
    int32_t partition;
    size_t visited, count;
    void *response;

    /* For stop number `visited`: `aim` fills in the call, if there are several, and `land` takes
     * its error into the response. */
    void (*aim)(struct tour *tour, struct group_call *call);
    void (*land)(struct tour *tour, struct group_call *call);
};

static void arrive(struct request *request)
{
    struct tour *tour = request->state;
    const struct service *service = request->service;

    shard_submit(service_is_deposed(service) ? NULL
                                             : groups_shard(service->groups, tour->partition),
                 &tour->stop);
}

/* The empty id is still good for offsets, as it was before there were members. */
static bool id_allowed(const struct group_call *call)
{
    return call->group_id.len > 0 || call->api == API_OFFSET_COMMIT ||
           call->api == API_OFFSET_FETCH || call->api == API_DESCRIBE_GROUPS ||
           call->api == API_DELETE_GROUPS;
}

static void travel(struct tour *tour)
{
    struct request *request = tour->request;
    struct group_call *call = &tour->stop.call;

    for (; tour->visited < tour->count; tour->visited++) {
        if (tour->aim != NULL)
            tour->aim(tour, call);

        struct cluster *cluster = node_cluster(request->service->node);
        tour->partition = groups_partition_of(cluster, call->group_id);
        cluster_release(cluster);
        if (tour->partition >= 0 && id_allowed(call)) {
            request_move(request, groups_worker(request->service->groups, tour->partition), arrive);
            return;
        }
        call->error = id_allowed(call) ? ERR_NOT_COORDINATOR : ERR_INVALID_GROUP_ID;
        tour->land(tour, call);
    }
    request_reply_from_afar(request, tour->response);
}

static void on_answered(struct shard_call *stop)
{
    struct tour *tour = CONTAINER_OF(stop, struct tour, stop);

    tour->land(tour, &stop->call);
    tour->visited++;
    travel(tour);
}

static void set_out(struct request *request, struct slice group_id, struct tour plan)
{
    struct tour *tour = request->state = arena_memdup(&request->arena, &plan, sizeof plan);

    tour->request = request;
    tour->stop.done = on_answered;
    tour->stop.call = (struct group_call){
        .api = (enum api_key)request->header.api_key,
        .version = request->header.api_version,
        .group_id = group_id,
        .client_id = request->header.client_id,
        .request = request->message,
        .response = plan.response,
        .arena = &request->arena,
    };
    if (tour->stop.call.api == API_JOIN_GROUP)
        tour->stop.call.client_host =
            arena_printf(&request->arena, "/%.*s", SLICE_ARGS(request_host(request)));
    travel(tour);
}

static void visit_one(struct request *request, struct slice group_id, void *response,
                      void (*land)(struct tour *tour, struct group_call *call))
{
    set_out(request, group_id, (struct tour){.count = 1, .response = response, .land = land});
}

/* Membership ---------------------------------------------------------------------------------- */

static void land_join(struct tour *tour, struct group_call *call)
{
    struct join_group_response *response = tour->response;

    response->error_code = (int16_t)call->error;
    if (response->member_id.data == NULL && call->error != ERR_UNKNOWN_MEMBER_ID)
        response->member_id = ((const struct join_group_request *)call->request)->member_id;
}

void handle_join_group(struct request *request)
{
    visit_one(request, ((const struct join_group_request *)request->message)->group_id,
              MESSAGE_NEW(&request->arena, join_group_response), land_join);
}

/* The generation that was being completed is not in the log, so the member must join again. */
static void land_sync(struct tour *tour, struct group_call *call)
{
    bool loading = call->error == ERR_COORDINATOR_LOAD_IN_PROGRESS;

    ((struct sync_group_response *)tour->response)->error_code =
        (int16_t)(loading ? ERR_REBALANCE_IN_PROGRESS : call->error);
}

void handle_sync_group(struct request *request)
{
    const struct sync_group_request *in = request->message;
    struct sync_group_response *response = MESSAGE_NEW(&request->arena, sync_group_response);

    if (request->header.api_version >= SYNC_NAMES_PROTOCOL_SINCE &&
        (in->protocol_type.data == NULL || in->protocol_name.data == NULL)) {
        response->error_code = ERR_INCONSISTENT_GROUP_PROTOCOL;
        request_reply(request, response);
        return;
    }
    visit_one(request, in->group_id, response, land_sync);
}

static void land_heartbeat(struct tour *tour, struct group_call *call)
{
    bool loading = call->error == ERR_COORDINATOR_LOAD_IN_PROGRESS;

    ((struct heartbeat_response *)tour->response)->error_code =
        (int16_t)(loading ? ERR_NONE : call->error);
    /* Java assigns from metadata up to five minutes old, unless a connection breaks. */
    tour->request->last_for_java = call->stale_metadata;
}

void handle_heartbeat(struct request *request)
{
    visit_one(request, ((const struct heartbeat_request *)request->message)->group_id,
              MESSAGE_NEW(&request->arena, heartbeat_response), land_heartbeat);
}

static void land_leave(struct tour *tour, struct group_call *call)
{
    ((struct leave_group_response *)tour->response)->error_code = (int16_t)call->error;
}

void handle_leave_group(struct request *request)
{
    visit_one(request, ((const struct leave_group_request *)request->message)->group_id,
              MESSAGE_NEW(&request->arena, leave_group_response), land_leave);
}

static void land_rebalance(struct tour *tour, struct group_call *call)
{
    ((struct rebalance_group_response *)tour->response)->error_code = (int16_t)call->error;
}

void handle_rebalance_group(struct request *request)
{
    visit_one(request, ((const struct rebalance_group_request *)request->message)->group_id,
              MESSAGE_NEW(&request->arena, rebalance_group_response), land_rebalance);
}

/* Offsets ------------------------------------------------------------------------------------- */

static struct partition_outcome check_exists(const struct cluster_topic *topic, int32_t index)
{
    return (struct partition_outcome){
        index, cluster_partition(topic, index) ? ERR_NONE : ERR_UNKNOWN_TOPIC_OR_PARTITION};
}

static void fail_the_rest(struct topic_outcome_list topics, enum error_code code)
{
    EACH(topic, topics)
        EACH(outcome, topic->partitions)
            if (outcome->error_code == ERR_NONE)
                outcome->error_code = (int16_t)code;
}

static void land_commit(struct tour *tour, struct group_call *call)
{
    fail_the_rest(((const struct offset_commit_response *)tour->response)->topics, call->error);
}

static struct topic_outcome_list lay_out_commit(struct request *request,
                                                const struct offset_commit_request *in)
{
    struct topic_outcome_list topics =
        MESSAGE_LIST(&request->arena, topic_outcome, in->topics.count);
    struct cluster *cluster = node_cluster(request->service->node);

    for (size_t t = 0; t < in->topics.count; t++) {
        const struct offset_commit_topic *asked = &in->topics.items[t];
        const struct cluster_topic *topic = cluster_topic(cluster, asked->name);
        struct topic_outcome *out = &topics.items[t];

        out->name = asked->name;
        out->partitions = MESSAGE_LIST(&request->arena, partition_outcome, asked->partitions.count);
        for (size_t i = 0; i < asked->partitions.count; i++)
            out->partitions.items[i] = check_exists(topic, asked->partitions.items[i].index);
    }
    cluster_release(cluster);
    return topics;
}

/* If not, the coordinator is spared the request, for which it would create the group. */
static bool any_exists(struct topic_outcome_list topics)
{
    EACH(topic, topics)
        EACH(outcome, topic->partitions)
            if (outcome->error_code == ERR_NONE)
                return true;
    return false;
}

void handle_offset_commit(struct request *request)
{
    const struct offset_commit_request *in = request->message;
    struct offset_commit_response *response = MESSAGE_NEW(&request->arena, offset_commit_response);

    response->topics = lay_out_commit(request, in);
    if (any_exists(response->topics))
        visit_one(request, in->group_id, response, land_commit);
    else
        request_reply(request, response);
}

/* The coordinator takes a TxnOffsetCommit in the shape of an OffsetCommit. */
struct txn_commit {
    struct txn_offset_commit_response response;
    struct offset_commit_request plain_request;
    struct offset_commit_response plain_response;
    struct verification verification;
    struct txn_claim claim;
};

static struct offset_commit_request as_plain_commit(const struct txn_offset_commit_request *in,
                                                    struct arena *arena)
{
    struct offset_commit_topic_list topics =
        MESSAGE_LIST(arena, offset_commit_topic, in->topics.count);

    for (size_t t = 0; t < topics.count; t++) {
        const struct txn_offset_commit_topic *given = &in->topics.items[t];
        struct offset_commit_partition_list partitions =
            MESSAGE_LIST(arena, offset_commit_partition, given->partitions.count);
        struct offset_commit_partition *out = partitions.items;

        EACH(each, given->partitions)
            *out++ = (struct offset_commit_partition){each->index, each->offset, each->leader_epoch,
                                                      -1, each->metadata};
        topics.items[t] = (struct offset_commit_topic){given->name, partitions};
    }
    return (struct offset_commit_request){.group_id = in->group_id,
                                          .generation = in->generation,
                                          .member_id = in->member_id,
                                          .instance_id = in->instance_id,
                                          .retention_time_ms = -1,
                                          .topics = topics};
}

static void aim_txn_commit(struct tour *tour, struct group_call *call)
{
    struct txn_commit *commit = CONTAINER_OF(tour->response, struct txn_commit, response);

    call->request = &commit->plain_request;
    call->response = &commit->plain_response;
    call->producer = (struct batch_producer){commit->verification.producer_id,
                                             commit->verification.producer_epoch, 0};
    tour->stop.verified = commit->claim.guard;
}

static void fail_txn_commit(const struct request *request, struct txn_commit *commit,
                            enum error_code code)
{
    bool too_new = code == ERR_COORDINATOR_LOAD_IN_PROGRESS &&
                   request->header.api_version < TXN_COMMIT_LOADING_SINCE;

    fail_the_rest(commit->response.topics, too_new ? ERR_COORDINATOR_NOT_AVAILABLE : code);
}

static void land_txn_commit(struct tour *tour, struct group_call *call)
{
    fail_txn_commit(tour->request, CONTAINER_OF(tour->response, struct txn_commit, response),
                    call->error);
}

static void on_commit_verified(struct verification *verification)
{
    struct txn_commit *commit = CONTAINER_OF(verification, struct txn_commit, verification);
    struct request *request = verification->request;
    enum error_code code = commit->claim.verdict;

    if (code == ERR_NONE) {
        set_out(request, commit->plain_request.group_id,
                (struct tour){.count = 1,
                              .response = &commit->response,
                              .aim = aim_txn_commit,
                              .land = land_txn_commit});
        return;
    }
    /* It is not the group's coordinator that the client should look for again. */
    fail_txn_commit(request, commit,
                    code == ERR_COORDINATOR_NOT_AVAILABLE ? ERR_COORDINATOR_LOAD_IN_PROGRESS
                                                          : code);
    request_reply(request, &commit->response);
}

static struct txn_claim claim_for_group(const struct request *request,
                                        const struct txn_offset_commit_request *in)
{
    struct cluster *cluster = node_cluster(request->service->node);
    struct txn_claim claim = {.topic = slice_of(TOPIC_CONSUMER_OFFSETS),
                              .index = groups_partition_of(cluster, in->group_id)};
    enum error_code ignored; /* The tour finds that this is not the coordinator. */
    struct partition *partition =
        redirect_find(request, (struct topic_ref){.name = claim.topic}, claim.index, &ignored);

    if (partition != NULL)
        claim.guard = partition_guard(partition, in->producer_id, in->producer_epoch);
    partition_release(partition);
    cluster_release(cluster);
    return claim;
}

void handle_txn_offset_commit(struct request *request)
{
    const struct txn_offset_commit_request *in = request->message;
    struct txn_commit *commit = arena_alloc(&request->arena, sizeof *commit);

    commit->plain_request = as_plain_commit(in, &request->arena);
    commit->response.topics = commit->plain_response.topics =
        lay_out_commit(request, &commit->plain_request);
    if (!any_exists(commit->response.topics)) {
        request_reply(request, &commit->response);
        return;
    }
    commit->claim = claim_for_group(request, in);
    commit->verification = (struct verification){.request = request,
                                                 .transactional_id = in->transactional_id,
                                                 .producer_id = in->producer_id,
                                                 .producer_epoch = in->producer_epoch,
                                                 .knows_abortable = request->header.api_version >=
                                                                    TXN_COMMIT_ABORTABLE_SINCE,
                                                 .done = on_commit_verified};
    DL_APPEND(commit->verification.claims, &commit->claim);
    if (in->producer_id < 0)
        commit->claim.verdict = ERR_INVALID_PRODUCER_ID_MAPPING;
    if (commit->claim.verdict == ERR_NONE && commit->claim.guard.tenure != 0)
        verification_start(&commit->verification);
    else
        on_commit_verified(&commit->verification);
}

static void land_offset_delete(struct tour *tour, struct group_call *call)
{
    struct offset_delete_response *response = tour->response;

    response->error_code = (int16_t)call->error;
    if (call->error != ERR_NONE)
        response->topics.count = 0;
}

void handle_offset_delete(struct request *request)
{
    const struct offset_delete_request *in = request->message;
    struct offset_delete_response *response = MESSAGE_NEW(&request->arena, offset_delete_response);
    struct cluster *cluster = node_cluster(request->service->node);

    response->topics = MESSAGE_LIST(&request->arena, topic_outcome, in->topics.count);
    for (size_t t = 0; t < in->topics.count; t++) {
        const struct topic_partitions *asked = &in->topics.items[t];
        const struct cluster_topic *topic = cluster_topic(cluster, asked->name);
        struct topic_outcome *out = &response->topics.items[t];

        out->name = asked->name;
        out->partitions = MESSAGE_LIST(&request->arena, partition_outcome, asked->partitions.count);
        for (size_t i = 0; i < asked->partitions.count; i++)
            out->partitions.items[i] = check_exists(topic, asked->partitions.items[i]);
    }
    cluster_release(cluster);
    visit_one(request, in->group_id, response, land_offset_delete);
}

static void aim_offset_fetch(struct tour *tour, struct group_call *call)
{
    const struct offset_fetch_request *in = tour->request->message;
    struct offset_fetch_group_result *result =
        &((struct offset_fetch_response *)tour->response)->groups.items[tour->visited];

    call->request = &in->groups.items[tour->visited];
    call->response = result;
    call->require_stable = in->require_stable;
    call->group_id = result->group_id = in->groups.items[tour->visited].group_id;
}

/* The first versions have no error of their own, and an empty success would reset the consumer. */
static struct offset_fetch_topic_result_list refuse_each(struct topic_partitions_list asked,
                                                         enum error_code code, struct arena *arena)
{
    struct offset_fetch_topic_result_list topics =
        MESSAGE_LIST(arena, offset_fetch_topic_result, asked.count);

    for (size_t t = 0; t < asked.count; t++) {
        struct int32_list indexes = asked.items[t].partitions;

        topics.items[t].name = asked.items[t].name;
        topics.items[t].partitions =
            MESSAGE_LIST(arena, offset_fetch_partition_result, indexes.count);
        for (size_t i = 0; i < indexes.count; i++)
            topics.items[t].partitions.items[i] = (struct offset_fetch_partition_result){
                indexes.items[i], -1, NO_EPOCH, SLICE_EMPTY, (int16_t)code};
    }
    return topics;
}

static void land_offset_fetch(struct tour *tour, struct group_call *call)
{
    const struct offset_fetch_group *asked = call->request;
    struct offset_fetch_group_result *result = call->response;
    struct offset_fetch_response *response = tour->response;

    if (call->error != ERR_NONE && call->version < OFFSET_FETCH_ERROR_SINCE)
        result->topics = refuse_each(asked->topics, call->error, call->arena);
    response->error_code = result->error_code = (int16_t)call->error;
    response->topics = result->topics;
}

void handle_offset_fetch(struct request *request)
{
    struct offset_fetch_request *in = request->message;
    struct offset_fetch_response *response = MESSAGE_NEW(&request->arena, offset_fetch_response);

    if (request->header.api_version < BATCHED_OFFSET_FETCH_SINCE) {
        in->groups = MESSAGE_LIST(&request->arena, offset_fetch_group, 1);
        in->groups.items->group_id = in->group_id;
        in->groups.items->topics = in->topics;
    }
    response->groups = MESSAGE_LIST(&request->arena, offset_fetch_group_result, in->groups.count);
    set_out(request, SLICE_EMPTY,
            (struct tour){.count = in->groups.count,
                          .response = response,
                          .aim = aim_offset_fetch,
                          .land = land_offset_fetch});
}

/* Administration ------------------------------------------------------------------------------ */

static void aim_describe(struct tour *tour, struct group_call *call)
{
    const struct describe_groups_request *in = call->request;
    struct described_group *out =
        &((struct describe_groups_response *)tour->response)->groups.items[tour->visited];

    call->response = out;
    call->group_id = out->group_id = in->groups.items[tour->visited];
}

static void land_describe(struct tour *tour, struct group_call *call)
{
    const struct describe_groups_request *in = tour->request->message;
    struct described_group *out = call->response;

    out->error_code = (int16_t)call->error;
    if (in->include_authorized_operations && call->error == ERR_NONE)
        out->authorized_operations = GROUP_OPERATIONS;
}

void handle_describe_groups(struct request *request)
{
    const struct describe_groups_request *in = request->message;
    struct describe_groups_response *response =
        MESSAGE_NEW(&request->arena, describe_groups_response);

    response->groups = MESSAGE_LIST(&request->arena, described_group, in->groups.count);
    set_out(request, SLICE_EMPTY,
            (struct tour){.count = in->groups.count,
                          .response = response,
                          .aim = aim_describe,
                          .land = land_describe});
}

static void aim_delete(struct tour *tour, struct group_call *call)
{
    call->group_id =
        ((const struct delete_groups_request *)call->request)->groups.items[tour->visited];
}

static void land_delete(struct tour *tour, struct group_call *call)
{
    ((struct delete_groups_response *)tour->response)->results.items[tour->visited] =
        (struct delete_groups_result){call->group_id, (int16_t)call->error};
}

void handle_delete_groups(struct request *request)
{
    const struct delete_groups_request *in = request->message;
    struct delete_groups_response *response = MESSAGE_NEW(&request->arena, delete_groups_response);

    response->results = MESSAGE_LIST(&request->arena, delete_groups_result, in->groups.count);
    set_out(request, SLICE_EMPTY,
            (struct tour){.count = in->groups.count,
                          .response = response,
                          .aim = aim_delete,
                          .land = land_delete});
}

struct round {
    size_t worker;
    group_listing groups;
    struct list_groups_response response;
};

static void list_here(struct request *request)
{
    const struct node *node = request->service->node;
    struct round *round = request->state;

    if (!groups_list(request->service->groups, round->worker, request->message, &request->arena,
                     &round->groups))
        round->response.error_code = ERR_COORDINATOR_LOAD_IN_PROGRESS;
    if (++round->worker < node->workers.count) {
        request_move(request, node->workers.items[round->worker], list_here);
        return;
    }
    round->response.groups =
        (struct listed_group_list){arena_memdup(&request->arena, round->groups.items,
                                                round->groups.count * sizeof *round->groups.items),
                                   round->groups.count};
    VEC_FREE(round->groups);
    request_reply_from_afar(request, &round->response);
}

void handle_list_groups(struct request *request)
{
    request->state = arena_alloc(&request->arena, sizeof(struct round));
    request_move(request, request->service->node->workers.items[0], list_here);
}

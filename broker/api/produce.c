/* produce.c - Produce: append each batch now, and answer once its acks are met.
 *
 * Only a transaction's first batch in a partition waits, for its coordinator's word. The
 * connection's later requests then wait behind it.
 */
#include "broker/api/authorize.h"
#include "broker/api/dispatch.h"
#include "broker/api/redirect.h"
#include "broker/api/verifier.h"
#include "common/base/containers.h"
#include "common/base/logging_rare.h"
#include "common/base/topic_name.h"
#include "common/record/compression.h"
#include "common/record/validate.h"

enum {
    BATCH_V2_SINCE = 3,
    STORAGE_ERROR_SINCE = 4,
    ZSTD_SINCE = 7,
    ABORTABLE_SINCE = 11,
    EXPLAINED_MAX =
        16, /* Errors with a message. Beyond that, a response could dwarf its request. */
    CULPRITS_MAX = 10000,           /* In one response, for the same reason. */
    INFLATED_MAX_BYTES = 256 << 20, /* No batch is begun beyond this. */
};

struct pending_ack {
    struct watch watch;
    struct request *request;
    struct partition *partition;
    const struct produce_topic_result *topic;
    struct produce_partition_result *result;
    struct pending_ack *prev, *next;
};

/* One partition's batch, and where its answer goes. */
struct part {
    struct offer offer;
    const struct produce_topic_result *topic;
    struct produce_partition_result *result;
    bool denied;
    struct txn_guard verified;
};

/* It has its own copy of the records, since the frame is gone when the handler returns. */
struct held_part {
    struct txn_claim claim;
    struct part part;
};

struct produce {
    struct produce_response response;
    struct pending_ack *pending;
    struct verification *verification; /* NULL unless parts are held. */
    struct error *first_error;
    size_t errors;
    size_t culprits;
    uint64_t inflated_before_bytes;
};

static void refuse(struct request *request, const struct produce_topic_result *topic,
                   struct produce_partition_result *result, enum error_code code)
{
    struct produce *produce = request->state;

    redirect_hint(request, (struct topic_ref){.name = topic->name}, result->index, code,
                  &result->current_leader, &produce->response.node_endpoints);
    if (code == ERR_KAFKA_STORAGE_ERROR && request->header.api_version < STORAGE_ERROR_SINCE)
        code = ERR_NOT_LEADER_OR_FOLLOWER;
    result->error_code = (int16_t)code;
    result->base_offset = -1;
    result->log_append_time_ms = -1;
}

static void settle(struct pending_ack *ack, enum error_code code)
{
    struct produce *produce = ack->request->state;

    if (code != ERR_NONE)
        refuse(ack->request, ack->topic, ack->result, code);
    partition_release(ack->partition);
    DL_DELETE(produce->pending, ack);
}

static void on_acked(struct task *task)
{
    struct pending_ack *ack = CONTAINER_OF(task, struct pending_ack, watch.task);
    struct produce *produce = ack->request->state;

    settle(ack, ack->watch.result);
    if (produce->pending == NULL && produce->verification == NULL)
        request_reply(ack->request, &produce->response);
}

static void expire(struct request *request)
{
    struct produce *produce = request->state;

    while (produce->pending != NULL) {
        struct pending_ack *ack = produce->pending;
        bool waiting = partition_unwatch(ack->partition, &ack->watch);

        settle(ack, waiting ? ERR_REQUEST_TIMED_OUT : ack->watch.result);
    }
    request_reply(request, &produce->response);
}

static size_t inflated_bytes(const struct produce *produce)
{
    return (size_t)(decompress_total_bytes() - produce->inflated_before_bytes);
}

static void log_if_over_limit(const struct request *request, const struct offer *offer,
                              const struct error *err)
{
    static const enum error_code codes[] = {ERR_MESSAGE_TOO_LARGE, ERR_POLICY_VIOLATION,
                                            ERR_REQUEST_TIMED_OUT};
    static struct log_allowance allowances[ARRAY_LEN(codes)];
    struct slice host = request_host(request);

    for (size_t i = 0; i < ARRAY_LEN(codes); i++)
        if (err->code == codes[i])
            logging_warn_within(&allowances[i], 1, "refusing a batch from %.*s for %.*s-%d: %s",
                                SLICE_ARGS(host), SLICE_ARGS(offer->topic), offer->partition,
                                err->message);
}

static void on_verified(struct verification *verification);

static bool hold(struct request *request, const struct part *part, struct txn_guard guard,
                 struct error *err)
{
    struct produce_request *in = request->message;
    struct produce *produce = request->state;
    struct verification *verification = produce->verification;
    struct slice records = part->offer.records;
    struct batch batch;

    if (!batch_decode_header(records, &batch, err))
        return false;
    if (verification == NULL) {
        in->transactional_id = arena_copy(&request->arena, in->transactional_id);
        verification = produce->verification = arena_alloc(&request->arena, sizeof *verification);
        *verification =
            (struct verification){.request = request,
                                  .transactional_id = in->transactional_id,
                                  .producer_id = batch.producer_id,
                                  .producer_epoch = batch.producer_epoch,
                                  .knows_abortable = request->header.api_version >= ABORTABLE_SINCE,
                                  .done = on_verified};
    }
    if (batch.producer_id != verification->producer_id ||
        batch.producer_epoch != verification->producer_epoch)
        return fail(err, ERR_INVALID_PRODUCER_ID_MAPPING,
                    "the transactional batches of one request must be of one producer and epoch");

    struct held_part *held = arena_alloc(&request->arena, sizeof *held);
    *held = (struct held_part){
        {.topic = part->topic->name, .index = part->offer.partition, .guard = guard}, *part};
    held->part.offer.topic = part->topic->name;
    held->part.offer.records.data = xmemdup(records.data, records.len);
    DL_APPEND(verification->claims, &held->claim);
    return true;
}

/* So that the client can tell the records that are at fault from those that shared their batch. */
static void name_culprits(struct request *request, const struct culprits *culprits,
                          struct produce_partition_result *result)
{
    struct produce *produce = request->state;

    produce->culprits += culprits->list.count;
    result->record_errors =
        MESSAGE_LIST(&request->arena, produce_record_error, culprits->list.count);
    for (size_t i = 0; i < culprits->list.count; i++) {
        const struct culprit *culprit = &culprits->list.items[i];
        const char *reason = culprit->code == ERR_INVALID_TIMESTAMP
                                 ? "the timestamp is beyond the topic's limits"
                                 : "a compacted topic needs a key in every record";

        result->record_errors.items[i] =
            (struct produce_record_error){culprit->index, slice_of(reason)};
    }
}

static bool append(struct request *request, const struct part *part, struct error *err)
{
    const struct produce_request *in = request->message;
    struct produce *produce = request->state;
    const struct produce_topic_result *topic = part->topic;
    const struct offer *offer = &part->offer;
    struct produce_partition_result *result = part->result;
    enum error_code code;

    if (part->denied)
        return fail(err, ERR_TOPIC_AUTHORIZATION_FAILED, "the ACLs do not allow %.*s to write here",
                    SLICE_ARGS(request_principal(request)));
    if (in->acks < ACKS_ALL || in->acks > 1)
        return fail(err, ERR_INVALID_REQUIRED_ACKS, "acks is %d, not 0, 1 or -1", in->acks);
    if (topic_name_is_internal(topic->name))
        return fail(err, ERR_INVALID_TOPIC_EXCEPTION, "only brokers write to %.*s",
                    SLICE_ARGS(topic->name));
    if (in->transactional_id.data == NULL && batch_is_transactional(offer->records))
        return fail(err, ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                    "a request with a transactional batch must give its transactional id");
    /* Every client retries after this code, so one that means well gets through in several goes. */
    if (inflated_bytes(produce) >= INFLATED_MAX_BYTES)
        return fail(err, ERR_REQUEST_TIMED_OUT,
                    "the batches before it in the request decompress to the %d MiB that one "
                    "request may; send it again",
                    INFLATED_MAX_BYTES >> 20);

    struct partition *partition =
        redirect_find(request, (struct topic_ref){.name = topic->name}, result->index, &code);
    if (partition == NULL)
        return fail(err, code, "this broker does not store %.*s-%d", SLICE_ARGS(topic->name),
                    result->index);

    struct pending_ack *ack = arena_alloc(&request->arena, sizeof *ack);
    *ack = (struct pending_ack){.watch = {.task.run = on_acked, .loop = request->worker},
                                .request = request,
                                .partition = partition,
                                .topic = topic,
                                .result = result};
    struct culprits culprits = {.max = CULPRITS_MAX - produce->culprits};
    /* The records lie in the receive buffer, which is ours to change. */
    struct append batch = {
        .data = (uint8_t *)offer->records.data,
        .len = offer->records.len,
        .acks = in->acks,
        .follows_refusal = refusals_precede(&request_memory(request)->refusals, offer),
        .allow_zstd = request->header.api_version >= ZSTD_SINCE,
        .allow_legacy = request->header.api_version < BATCH_V2_SINCE,
        .verified = part->verified,
        .culprits = &culprits,
    };
    struct appended appended = {.base_offset = -1, .log_start_offset = -1, .append_time_ms = -1};
    bool ok = partition_append(partition, &batch, &ack->watch, &appended, err);

    if (!ok && (err->code == ERR_INVALID_RECORD || err->code == ERR_INVALID_TIMESTAMP))
        name_culprits(request, &culprits, result);
    VEC_FREE(culprits.list);
    result->base_offset = appended.base_offset;
    result->log_start_offset = appended.log_start_offset;
    result->log_append_time_ms = appended.append_time_ms;
    if (appended.waiting)
        DL_APPEND(produce->pending, ack);
    else
        partition_release(partition);
    return appended.unverified.tenure != 0 ? hold(request, part, appended.unverified, err) : ok;
}

static void refuse_part(struct request *request, const struct part *part, const struct error *err)
{
    struct produce *produce = request->state;

    refusals_note(&request_memory(request)->refusals, &part->offer, err->code);
    log_if_over_limit(request, &part->offer, err);
    refuse(request, part->topic, part->result, err->code);
    if (produce->errors++ < EXPLAINED_MAX)
        part->result->error_message = arena_copy(&request->arena, slice_of(err->message));
    if (produce->first_error == NULL)
        produce->first_error = arena_memdup(&request->arena, err, sizeof *err);
}

static void append_topic(struct request *request, const struct produce_topic *topic,
                         struct produce_topic_result *out)
{
    struct arena *arena = &request->arena;
    struct error err;

    bool denied = authorizer_is_on(request) &&
                  authorize(request, ACL_WRITE, ACL_TOPIC, topic->name) != ERR_NONE;
    out->name = arena_copy(arena, topic->name);
    out->partitions = MESSAGE_LIST(arena, produce_partition_result, topic->partitions.count);
    for (size_t i = 0; i < topic->partitions.count; i++) {
        struct produce_partition_result *result = &out->partitions.items[i];
        const struct produce_partition *given = &topic->partitions.items[i];
        struct part part = {.offer = {topic->name, given->index, given->records.bytes},
                            .topic = out,
                            .result = result,
                            .denied = denied};

        result->index = given->index;
        if (!append(request, &part, &err))
            refuse_part(request, &part, &err);
    }
}

static void conclude(struct request *request)
{
    const struct produce_request *in = request->message;
    struct produce *produce = request->state;

    request_note_inflated(request, inflated_bytes(produce));
    request_bar_others(request, produce->verification != NULL);
    if (produce->verification != NULL) {
        verification_start(produce->verification);
    } else if (produce->pending != NULL) {
        request_park(request, in->timeout_ms, expire);
    } else if (in->acks != 0) {
        request_reply(request, &produce->response);
    } else if (produce->first_error == NULL) {
        request_reply(request, NULL);
    } else {
        error_prefix(produce->first_error, "a Produce with acks=0 has no other way to fail");
        request_disconnect(request, produce->first_error);
    }
}

static bool check_verdict(enum error_code verdict, struct error *err)
{
    switch (verdict) {
    case ERR_NONE:
        return true;
    case ERR_COORDINATOR_NOT_AVAILABLE:
        /* Every client retries after this code, and without looking for another leader. */
        return fail(err, ERR_NOT_ENOUGH_REPLICAS,
                    "the coordinator cannot say just now whether the partition is in the "
                    "transaction");
    case ERR_INVALID_PRODUCER_EPOCH:
        return fail(err, verdict, "the producer has been fenced, or its transaction timed out");
    case ERR_INVALID_PRODUCER_ID_MAPPING:
        return fail(err, verdict, "the transactional id does not belong to this producer id");
    default:
        return fail(err, verdict, "the partition is not in an open transaction of this producer");
    }
}

/* A part that a marker has overtaken is held again, and so gets the coordinator's latest word. */
static void on_verified(struct verification *verification)
{
    struct request *request = verification->request;
    struct produce *produce = request->state;
    struct error err;

    produce->verification = NULL;
    produce->inflated_before_bytes = decompress_total_bytes();
    for (struct txn_claim *claim = verification->claims; claim != NULL; claim = claim->next) {
        struct part *part = &CONTAINER_OF(claim, struct held_part, claim)->part;

        part->verified = claim->guard;
        if (!check_verdict(claim->verdict, &err) || !append(request, part, &err))
            refuse_part(request, part, &err);
        free((void *)part->offer.records.data);
    }
    conclude(request);
}

void handle_produce(struct request *request)
{
    const struct produce_request *in = request->message;
    struct produce *produce = request->state = arena_alloc(&request->arena, sizeof *produce);

    produce->inflated_before_bytes = decompress_total_bytes();
    produce->response.topics =
        MESSAGE_LIST(&request->arena, produce_topic_result, in->topics.count);
    for (size_t i = 0; i < in->topics.count; i++)
        append_topic(request, &in->topics.items[i], &produce->response.topics.items[i]);
    conclude(request);
}

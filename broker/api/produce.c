/* produce.c - Produce: append each batch now, and answer once its acks are met. */
#include "broker/api/authorize.h"
#include "broker/api/dispatch.h"
#include "broker/api/redirect.h"
#include "common/base/containers.h"
#include "common/base/logging_rare.h"
#include "common/base/topic_name.h"
#include "common/record/compression.h"

enum {
    STORAGE_ERROR_SINCE = 4,
    ZSTD_SINCE = 7,
    EXPLAINED_MAX =
        16, /* Errors with a message. Beyond that, a response could dwarf its request. */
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

struct produce {
    struct produce_response response;
    struct pending_ack *pending;
    struct error *first_error;
    size_t errors;
    bool denied; /* For the topic in hand. */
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
    if (produce->pending == NULL)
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

static bool append(struct request *request, const struct produce_topic_result *topic,
                   const struct offer *offer, struct produce_partition_result *result,
                   struct error *err)
{
    const struct produce_request *in = request->message;
    struct produce *produce = request->state;
    enum error_code code;

    if (produce->denied)
        return fail(err, ERR_TOPIC_AUTHORIZATION_FAILED, "the ACLs do not allow %.*s to write here",
                    SLICE_ARGS(request_principal(request)));
    if (in->acks < ACKS_ALL || in->acks > 1)
        return fail(err, ERR_INVALID_REQUIRED_ACKS, "acks is %d, not 0, 1 or -1", in->acks);
    if (topic_name_is_internal(topic->name))
        return fail(err, ERR_INVALID_TOPIC_EXCEPTION, "only brokers write to %.*s",
                    SLICE_ARGS(topic->name));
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
    /* The records lie in the receive buffer, which is ours to change. */
    struct append batch = {
        .data = (uint8_t *)offer->records.data,
        .len = offer->records.len,
        .acks = in->acks,
        .follows_refusal = refusals_precede(&request_memory(request)->refusals, offer),
        .allow_zstd = request->header.api_version >= ZSTD_SINCE,
    };
    struct appended appended = {.base_offset = -1, .log_start_offset = -1, .append_time_ms = -1};
    bool ok = partition_append(partition, &batch, &ack->watch, &appended, err);

    result->base_offset = appended.base_offset;
    result->log_start_offset = appended.log_start_offset;
    result->log_append_time_ms = appended.append_time_ms;
    if (appended.waiting)
        DL_APPEND(produce->pending, ack);
    else
        partition_release(partition);
    return ok;
}

static void append_topic(struct request *request, const struct produce_topic *topic,
                         struct produce_topic_result *out)
{
    struct produce *produce = request->state;
    struct arena *arena = &request->arena;
    struct error err;

    produce->denied = authorizer_is_on(request) &&
                      authorize(request, ACL_WRITE, ACL_TOPIC, topic->name) != ERR_NONE;
    out->name = arena_copy(arena, topic->name);
    out->partitions = MESSAGE_LIST(arena, produce_partition_result, topic->partitions.count);
    for (size_t i = 0; i < topic->partitions.count; i++) {
        struct produce_partition_result *result = &out->partitions.items[i];
        const struct produce_partition *given = &topic->partitions.items[i];
        struct offer offer = {topic->name, given->index, given->records.bytes};

        result->index = given->index;
        if (append(request, out, &offer, result, &err))
            continue;
        refusals_note(&request_memory(request)->refusals, &offer, err.code);
        log_if_over_limit(request, &offer, &err);
        refuse(request, out, result, err.code);
        if (produce->errors++ < EXPLAINED_MAX)
            result->error_message = arena_copy(arena, slice_of(err.message));
        if (produce->first_error == NULL)
            produce->first_error = arena_memdup(arena, &err, sizeof err);
    }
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
    request_note_inflated(request, inflated_bytes(produce));

    if (produce->pending != NULL) {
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

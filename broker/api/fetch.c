/* fetch.c - Fetch: read the session's dirty partitions, then answer, or park until more change. */
#include "broker/api/authorize.h"
#include "broker/api/dispatch.h"
#include "broker/api/fetch_session.h"
#include "broker/api/metering.h"
#include "broker/replica/partition_report.h"
#include "common/base/clock.h"
#include "common/base/logging_rare.h"
#include "common/base/topic_name.h"
#include "common/record/compression.h"
#include "common/record/legacy.h"

#include <inttypes.h>

enum {
    SET_ASIDE_WAIT_MIN_MS = 2,
    MESSAGE_V1_SINCE = 2,
    BATCH_V2_SINCE = 4,
    STORAGE_ERROR_SINCE = 6,
    ZSTD_SINCE = 10,

    COPY_MAX_BYTES = 16 << 10, /* Up to here, copying beats the extra system calls of sendfile. */
    SPANS_MAX = 64,            /* Each pins a descriptor; the rest wait for the next fetch. */
    /* While the responses that clients have yet to read are short of one thing or the other. */
    FEW_DESCRIPTORS_ROOM_BYTES = 1 << 20,
    LITTLE_MEMORY_ROOM_BYTES = 64 << 10,
    FEW_DESCRIPTORS_COPY_MAX_BYTES = 2 << 20,
    CONVERTED_ROOM_BYTES = 8 << 20, /* For an old consumer, counted before compression. */
    SKIP_MIN_BYTES = 4 << 10,       /* The least of that room which passing over markers takes. */
    RESPONSE_MAX_BYTES = 1 << 30, /* Whatever fetch.max.bytes says, a frame must fit its length. */
    WARMINGS_MAX = 16,            /* Rounds. Pages that do not stay that long are left out. */
};

struct reading {
    struct fetch_entry *entry;
    struct read_answer answer;
    struct records records;
    struct fetch_aborted_transaction_list aborted;
    bool skipped; /* It read only what an old consumer cannot be sent, and more lies beyond. */
};

/* One look at the dirty partitions. A fetch that parks takes another when it wakes. */
struct pass {
    struct arena arena;
    SCHEMA_LIST(reading, struct reading) readings;
    size_t room_bytes;
    size_t copy_max_bytes;
    size_t found_bytes;
    size_t spans;
    struct allowance allowance; /* What is left of it, for throttled partitions. */
    bool throttled;
    bool cold;
    bool skipped;  /* One did, and there was no room left to read on. */
    bool impostor; /* It claims to be a follower, and the ACLs do not bear that out. */
    bool urgent;   /* Waiting would not improve the answer. */
};

struct fetch {
    struct request *request;
    const struct fetch_request *in;
    struct fetch_session *session;
    struct reader reader;
    struct task task;
    int32_t min_bytes;
    bool due;
    bool downconverts;
    bool withheld; /* By a quota. */
    int warming_rounds;
    size_t warming; /* Spans that the disk threads have yet to return. */
};

struct warming {
    struct task task;
    struct fetch *fetch;
    struct fetch_entry *entry;
    struct file_span span;
    enum error_code failure;
};

static void attempt(struct fetch *fetch);

/* Attempts it again, outside its handler. */
static void resume(struct fetch *fetch)
{
    struct client *client = fetch->request->client; /* Which outlasts this turn. */

    metering_resume(client);
    attempt(fetch);
    metering_pause(client);
}

static void finish_warming(struct task *task)
{
    struct warming *warming = CONTAINER_OF(task, struct warming, task);
    struct fetch *fetch = warming->fetch;

    warming->entry->disk_error = warming->failure;
    free(warming);
    if (--fetch->warming == 0)
        resume(fetch);
}

static void run_warming(struct task *task)
{
    struct warming *warming = CONTAINER_OF(task, struct warming, task);
    struct error err;

    if (!file_span_warm(&warming->span, &err)) {
        LOG_ERROR("cannot read a log: %s", err.message);
        warming->failure = err.code;
    }
    file_span_release(&warming->span);
    task->run = finish_warming;
    loop_post(warming->fetch->request->worker, task);
}

static void warm(struct fetch *fetch, struct pass *pass)
{
    fetch->warming_rounds++;
    EACH(reading, pass->readings) {
        if (!reading->answer.cold)
            continue;

        struct warming *warming = xmalloc(sizeof *warming);
        *warming = (struct warming){
            {.run = run_warming}, fetch, reading->entry, reading->answer.span, ERR_NONE};
        reading->answer.span = (struct file_span){0};
        fetch->warming++;
        loop_post(partition_disk(reading->entry->partition), &warming->task);
    }
}

static struct read_answer ask(struct fetch *fetch, const struct pass *pass,
                              struct fetch_entry *entry)
{
    const struct fetch_partition *wanted = &entry->wanted;
    struct read_answer refusal = {.error = entry->disk_error, .diverging = {-1, -1}};

    if (pass->impostor)
        refusal.error = ERR_TOPIC_AUTHORIZATION_FAILED;
    else if (entry->partition == NULL && fetch->reader.replica_id < 0 && refusal.error == ERR_NONE)
        refusal.error = authorize_topic(fetch->request, ACL_READ, entry->topic);
    if (entry->partition == NULL && refusal.error == ERR_NONE)
        entry->partition =
            redirect_find(fetch->request, entry->topic, wanted->index, &refusal.error);
    /* A follower must have the batches as they are. */
    if (entry->partition != NULL && fetch->downconverts && fetch->reader.replica_id >= 0)
        refusal.error = ERR_UNSUPPORTED_VERSION;
    if (refusal.error != ERR_NONE)
        return refusal;

    size_t max_bytes = MIN((size_t)MAX(wanted->max_bytes, 0), pass->room_bytes);
    struct read_query query = {
        .leader_epoch = MAX(wanted->current_leader_epoch, NO_EPOCH),
        .last_fetched_epoch = wanted->last_fetched_epoch,
        .offset = wanted->fetch_offset,
        .max_bytes = pass->spans < SPANS_MAX ? max_bytes : 0,
        .at_least_one = pass->found_bytes == 0 && pass->spans == 0 && !fetch->withheld,
        .always_watch = fetch->in->min_bytes > 1 || fetch->downconverts,
        .downconverts = fetch->downconverts,
        .refuses_zstd = fetch->request->header.api_version < ZSTD_SINCE,
        .committed_only = fetch->in->isolation_level == ISOLATION_READ_COMMITTED,
        .throttled_bytes = pass->allowance.bytes,
        .log_start_offset = wanted->log_start_offset,
    };
    struct read_answer answer =
        partition_read(entry->partition, &fetch->reader, &query, &entry->watch);

    /* A follower that is not one of the replicas, and may be too old to know of epochs. */
    if (answer.error == ERR_UNKNOWN_LEADER_EPOCH && query.leader_epoch == NO_EPOCH)
        answer.error = ERR_NOT_LEADER_OR_FOLLOWER;
    return answer;
}

/* Turns the span into records that can be sent without waiting for the disk, or finds it cold. */
static void load(struct pass *pass, struct reading *reading)
{
    struct read_answer *answer = &reading->answer;
    size_t len = answer->span.len;
    struct error err;

    if (len > pass->copy_max_bytes) {
        answer->cold = !file_span_resident(&answer->span);
        if (!answer->cold)
            reading->records = (struct records){.bytes.len = len, .external = &answer->span};
        return;
    }

    uint8_t *copy = arena_alloc(&pass->arena, len);
    enum read_result result = file_span_copy(&answer->span, copy, &err);
    answer->cold = result == READ_COLD;
    if (result == READ_DONE)
        reading->records.bytes = (struct slice){copy, len};
    if (result == READ_FAILED)
        answer->error = err.code;
    if (answer->error == ERR_KAFKA_STORAGE_ERROR)
        LOG_ERROR("cannot read a log: %s", err.message);
    if (!answer->cold)
        file_span_release(&answer->span);
}

/* An old consumer's fetch waits for its minimum of stored bytes, and only then converts them. */
static bool only_measures(const struct fetch *fetch)
{
    return fetch->downconverts && fetch->min_bytes > 1;
}

/* As `load`, for a consumer of format 0 or 1. Returns how much of the pass's room that took. */
static size_t load_converted(struct fetch *fetch, struct pass *pass, struct reading *reading)
{
    struct read_answer *answer = &reading->answer;
    struct fetch_partition *wanted = &reading->entry->wanted;
    struct downconversion job = {
        .magic = fetch->request->header.api_version >= MESSAGE_V1_SINCE ? 1 : 0,
        .max_bytes = (size_t)MAX(wanted->max_bytes, 0),
        .max_plain_bytes = pass->room_bytes,
        .offset = wanted->fetch_offset,
    };
    uint64_t inflated_before_bytes = decompress_total_bytes();
    struct buffer stored = {0}, messages = {0};
    struct error err;
    enum read_result result =
        file_span_copy(&answer->span, buffer_extend(&stored, answer->span.len), &err);

    answer->cold = result == READ_COLD;
    if (result == READ_DONE && !legacy_downconvert(buffer_slice(&stored), &job, &messages, &err))
        result = READ_FAILED;
    if (result == READ_FAILED) {
        answer->error = err.code;
        if (err.code == ERR_KAFKA_STORAGE_ERROR)
            LOG_ERROR("cannot read a log: %s", err.message);
        else if (err.code != ERR_UNSUPPORTED_COMPRESSION_TYPE &&
                 err.code != ERR_NOT_LEADER_OR_FOLLOWER)
            LOG_WARN_RARELY("cannot read %.*s-%d from offset %" PRId64 " for an old consumer: %s",
                            SLICE_ARGS(reading->entry->topic.name), wanted->index, job.offset,
                            err.message);
    } else if (messages.len > 0) {
        reading->records.bytes = arena_copy(&pass->arena, buffer_slice(&messages));
        answer->more |= job.full;
    } else if (job.offset > wanted->fetch_offset) {
        /* The consumer cannot be told of this, and would ask for the same offset for ever. */
        wanted->fetch_offset = job.offset;
        reading->skipped = answer->more;
    }
    if (!answer->cold)
        file_span_release(&answer->span);

    size_t inflated_bytes = (size_t)(decompress_total_bytes() - inflated_before_bytes);
    size_t read_bytes = MAX(stored.len, inflated_bytes);
    request_note_inflated(fetch->request, inflated_bytes);
    buffer_free(&stored);
    buffer_free(&messages);
    return MAX(read_bytes, job.plain_bytes);
}

static void take_aborts(struct pass *pass, struct reading *reading)
{
    abort_list *aborts = &reading->answer.aborts;

    reading->aborted = MESSAGE_LIST(&pass->arena, fetch_aborted_transaction, aborts->count);
    for (size_t i = 0; i < aborts->count; i++)
        reading->aborted.items[i] = (struct fetch_aborted_transaction){
            aborts->items[i].producer_id, aborts->items[i].first_offset};
    pass->room_bytes -= MIN(aborts->count * sizeof *reading->aborted.items, pass->room_bytes);
    VEC_FREE(*aborts);
}

static bool has_news(const struct reading *reading)
{
    const struct read_answer *answer = &reading->answer;

    return reading->records.bytes.len > 0 || answer->error != ERR_NONE ||
           answer->diverging.end_offset >= 0 ||
           answer->high_watermark != reading->entry->sent_high_watermark ||
           answer->log_start_offset != reading->entry->sent_log_start_offset;
}

/* Returns false if the entry is to be read again, from further on. */
static bool read_entry(struct fetch *fetch, struct pass *pass, struct fetch_entry *entry)
{
    struct reading *reading = &pass->readings.items[pass->readings.count];
    struct read_answer *answer = &reading->answer;

    *reading = (struct reading){.entry = entry, .answer = ask(fetch, pass, entry)};
    size_t len = answer->cold ? 0 : answer->span.len;
    if (answer->aborts.count > 0)
        take_aborts(pass, reading);
    if (len > 0 && fetch->downconverts && !only_measures(fetch))
        len = load_converted(fetch, pass, reading);
    else if (len > 0)
        load(pass, reading);
    if (answer->span.len == 0)
        file_span_release(&answer->span);
    if (answer->quiet && !has_news(reading)) {
        fetch_entry_clean(entry);
        return true;
    }
    if (reading->skipped && MAX(len, SKIP_MIN_BYTES) < pass->room_bytes) {
        pass->room_bytes -= MAX(len, SKIP_MIN_BYTES);
        return false;
    }

    pass->readings.count++;
    pass->room_bytes -= MIN(len, pass->room_bytes);
    pass->found_bytes += reading->records.bytes.len;
    pass->spans += answer->span.len > 0;
    if (answer->throttled)
        pass->allowance.bytes -= MIN(len, pass->allowance.bytes);
    pass->throttled |= answer->throttled;
    pass->cold |= answer->cold;
    pass->skipped |= reading->skipped;
    pass->urgent |= answer->more || answer->error != ERR_NONE || answer->diverging.end_offset >= 0;
    /* A DeleteRecords may be waiting for this follower to hear of it. */
    pass->urgent |= fetch->reader.replica_id >= 0 && entry->wanted.log_start_offset >= 0 &&
                    answer->log_start_offset >
                        MAX(entry->wanted.log_start_offset, entry->sent_log_start_offset);
    return true;
}

/* Consumers that do not read make the others' responses smaller, and never make them wait. */
static void economize(const struct backlog *backlog, struct pass *pass)
{
    if (backlog_lacks_descriptors(backlog)) {
        pass->room_bytes = MIN(pass->room_bytes, FEW_DESCRIPTORS_ROOM_BYTES);
        pass->copy_max_bytes = FEW_DESCRIPTORS_COPY_MAX_BYTES;
    }
    if (backlog_lacks_memory(backlog))
        pass->room_bytes = MIN(pass->room_bytes, LITTLE_MEMORY_ROOM_BYTES);
}

static void look_up_afresh(struct fetch_session *session)
{
    for (struct fetch_entry *entry = session->entries; entry != NULL; entry = entry->hh.next) {
        fetch_entry_detach(entry);
        fetch_entry_soil(entry);
    }
}

/* A consumer's entry is judged when it finds its partition, and so only again if the ACLs change.
 * No record leaves but through a pass, so a revocation also reaches a fetch that is parked. */
static void apply_acls(struct fetch *fetch, struct pass *pass)
{
    int64_t version = authorize_version(fetch->request);

    if (fetch->session->acl_version != version)
        look_up_afresh(fetch->session);
    fetch->session->acl_version = version;
    pass->impostor =
        fetch->reader.replica_id >= 0 &&
        authorize(fetch->request, ACL_CLUSTER_ACTION, ACL_CLUSTER, CLUSTER_NAME) != ERR_NONE;
}

static void read_dirty(struct fetch *fetch, struct pass *pass)
{
    int32_t limit_bytes =
        MIN(fetch->request->service->node->config->fetch_max_bytes, RESPONSE_MAX_BYTES);
    struct fetch_session *session = fetch->session;
    struct fetch_entry *entry, *next;

    pass->room_bytes = (size_t)MAX(MIN(fetch->in->max_bytes, limit_bytes), 0);
    if (fetch->downconverts)
        pass->room_bytes = MIN(pass->room_bytes, CONVERTED_ROOM_BYTES);
    pass->copy_max_bytes = COPY_MAX_BYTES;
    if (!request_from_broker(fetch->request))
        economize(&fetch->request->service->limits.output, pass);
    if (authorizer_is_on(fetch->request))
        apply_acls(fetch, pass);
    if (service_is_deposed(fetch->request->service))
        look_up_afresh(session);
    pass->readings.items = arena_array(&pass->arena, session->dirty_count, sizeof(struct reading));
    pass->urgent = session->entries == NULL;
    if (fetch->reader.replica_id >= 0)
        pass->allowance = throttle_allowance(&fetch->request->service->node->leader_throttle);
    DL_FOREACH_SAFE(session->dirty, entry, next)
        while (!read_entry(fetch, pass, entry))
            continue;
}

static void describe(struct fetch *fetch, const struct reading *reading,
                     struct fetch_partition_result *result, struct fetch_response *response)
{
    static struct fetch_aborted_transaction none_aborted[1];
    const struct read_answer *answer = &reading->answer;
    struct fetch_entry *entry = reading->entry;

    result->index = entry->wanted.index;
    if (answer->error != ERR_NONE) {
        bool too_new = answer->error == ERR_KAFKA_STORAGE_ERROR &&
                       fetch->request->header.api_version < STORAGE_ERROR_SINCE;
        result->error_code = (int16_t)(too_new ? ERR_NOT_LEADER_OR_FOLLOWER : answer->error);
        redirect_hint(fetch->request, entry->topic, result->index, answer->error,
                      &result->current_leader, &response->node_endpoints);
        entry->disk_error = ERR_NONE;
        fetch_entry_detach(entry);
    } else {
        result->high_watermark = answer->high_watermark;
        result->last_stable_offset = answer->stable_offset;
        result->log_start_offset = answer->log_start_offset;
        result->diverging_epoch =
            (struct fetch_diverging_epoch){answer->diverging.epoch, answer->diverging.end_offset};
        result->records = reading->records;
        if (result->records.bytes.len > 0)
            partition_count_sent(entry->partition, fetch->reader.replica_id,
                                 result->records.bytes.len);
        if (answer->throttled)
            throttle_spend(&fetch->request->service->node->leader_throttle,
                           result->records.bytes.len);
        if (reading->aborted.count > 0)
            result->aborted_transactions = reading->aborted;
        else if (fetch->in->isolation_level == ISOLATION_READ_COMMITTED)
            result->aborted_transactions.items = none_aborted;
    }
    entry->behind = answer->more;
    entry->sent_high_watermark = result->high_watermark;
    entry->sent_log_start_offset = result->log_start_offset;

    /* One that was served goes to the back, so that none starves when the response is full. */
    if (answer->quiet || result->records.bytes.len > 0)
        fetch_entry_clean(entry);
    if (!answer->quiet)
        fetch_entry_soil(entry);
}

static struct fetch_response build_response(struct fetch *fetch, struct pass *pass)
{
    size_t count = pass->readings.count;
    struct fetch_partition_result *result =
        MESSAGE_LIST(&pass->arena, fetch_partition_result, count).items;
    struct fetch_response response = {
        .session_id = fetch->session->id,
        .topics.items = arena_array(&pass->arena, count, sizeof(struct fetch_topic_result)),
    };
    struct fetch_topic_result *group = NULL;

    EACH(reading, pass->readings) {
        struct topic_ref topic = reading->entry->topic;

        if (!has_news(reading))
            continue;
        if (group == NULL || !slice_equal(group->name, topic.name) ||
            !uuid_equal(group->topic_id, topic.id)) {
            group = &response.topics.items[response.topics.count++];
            *group = (struct fetch_topic_result){topic.name, topic.id, {result, 0}};
        }
        group->partitions.count++;
        describe(fetch, reading, result++, &response);
    }
    return response;
}

static void finish(struct fetch *fetch, const struct fetch_response *response)
{
    struct fetch_session *session = fetch->session;

    session->on_dirty = NULL;
    loop_cancel(session->worker, &fetch->task);
    request_reply(fetch->request, response);
    if (session->id == 0)
        fetch_session_free(session);
}

static void expire(struct request *request)
{
    struct fetch *fetch = request->state;

    fetch->due = true;
    resume(fetch);
}

static int32_t wait_ms(const struct fetch *fetch, const struct pass *pass)
{
    int64_t set_aside_at_ms = fetch->session->set_aside_at_ms;
    int64_t limit_ms = INT32_MAX;

    /* Java's consumer leaves a partition out while it has records of it in hand, and cannot ask for
     * more until this request is answered. These waits double, so a real pause costs only a few. */
    if (set_aside_at_ms != 0 && fetch->reader.replica_id < 0 && fetch->in->min_bytes <= 1)
        limit_ms = MAX(clock_monotonic_ms() - set_aside_at_ms, SET_ASIDE_WAIT_MIN_MS);
    /* No watch fires when a throttle lets go, so the wait ends then. */
    if (pass->throttled && pass->allowance.wait_ms > 0)
        limit_ms = MIN(limit_ms, pass->allowance.wait_ms);
    return (int32_t)MIN(fetch->in->max_wait_ms, limit_ms);
}

static void attempt(struct fetch *fetch)
{
    struct request *request = fetch->request;
    struct pass pass = {0};

    if (fetch->warming > 0)
        return;
    if (request_abandoned(request)) {
        finish(fetch, NULL);
        return;
    }

    read_dirty(fetch, &pass);
    bool warms = pass.cold && fetch->warming_rounds < WARMINGS_MAX;
    bool enough = (int64_t)pass.found_bytes >= fetch->min_bytes;
    bool ready = !warms && (enough || fetch->due || pass.urgent || pass.cold);
    /* It reads on past markers only with empty hands, or it would convert the same again. */
    bool repeats = pass.skipped && pass.found_bytes == 0;
    if (ready && only_measures(fetch)) {
        fetch->min_bytes = 1;
        repeats = true;
    }
    if (ready && !repeats) {
        struct fetch_response response = build_response(fetch, &pass);
        finish(fetch, &response);
    } else {
        if (warms)
            warm(fetch, &pass);
        else if (repeats)
            loop_post(request->worker, &fetch->task);
        fetch->session->on_dirty = &fetch->task;
        if (!request->parked)
            request_park(request, wait_ms(fetch, &pass), expire);
    }

    EACH(reading, pass.readings)
        file_span_release(&reading->answer.span);
    arena_free(&pass.arena);
}

static void on_dirty(struct task *task)
{
    resume(CONTAINER_OF(task, struct fetch, task));
}

/* Each of a session's entries keeps its topic's name. */
static bool check_names(const struct fetch_request *in, struct error *err)
{
    EACH(topic, in->topics)
        if (topic->name.len > TOPIC_NAME_MAX)
            return fail(err, ERR_INVALID_REQUEST, "a Fetch has a topic name of %zu bytes",
                        topic->name.len);
    return true;
}

void handle_fetch(struct request *request)
{
    const struct fetch_request *in = request->message;
    enum error_code code;
    struct error err;

    if (!check_names(in, &err)) {
        request_disconnect(request, &err);
        return;
    }
    struct fetch_session *session = fetch_session_enter(request, &code);
    if (session == NULL) {
        request_reply(request, &(struct fetch_response){.error_code = (int16_t)code});
        return;
    }

    struct fetch *fetch = request->state = arena_alloc(&request->arena, sizeof *fetch);
    *fetch = (struct fetch){
        .request = request,
        .in = in,
        .session = session,
        /* Each version has one of the two ids and the other is -1, so no client is an inspector. */
        .reader = {MAX(in->replica_id, in->replica_state.replica_id),
                   in->replica_state.replica_epoch},
        .task.run = on_dirty,
        .min_bytes = in->min_bytes,
        .due = in->max_wait_ms <= 0,
        .downconverts = request->header.api_version < BATCH_V2_SINCE,
        .withheld = metering_withholds(request),
    };
    /* A follower that has been given another partition should not sit out this wait. */
    request->yields = fetch->reader.replica_id >= 0;
    /* News of a write that was acknowledged before this request was sent may still be in the
     * mailbox, so a consumer's session queues behind it. A follower just hears on its next pass. */
    if (in->session_epoch > 0 && fetch->reader.replica_id < 0)
        loop_post(request->worker, &fetch->task);
    else
        attempt(fetch);
}

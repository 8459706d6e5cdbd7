/* partition_lead.c - What a leader does for requests: append, read, look up offsets. */
#include "broker/log/producers.h"
#include "broker/replica/partition_private.h"
#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/protocol/codec.h"
#include "common/record/legacy.h"
#include "common/record/validate.h"

enum {
    DESERTED_MS = 500 /* A follower that has something to fetch comes far sooner. */
};

static int64_t tenure_of(const struct partition *p)
{
    return p->replica.role == ROLE_LEADER ? p->tenure : 0;
}

static bool check_writable(const struct partition *p, const struct append *append,
                           struct error *err)
{
    if (p->store->failed)
        return fail(err, ERR_KAFKA_STORAGE_ERROR, "the log directory is offline");
    if (tenure_of(p) == 0 || (append->tenure != 0 && append->tenure != p->tenure))
        return fail(err, ERR_NOT_LEADER_OR_FOLLOWER, "broker %d does not lead " PARTITION_FORMAT,
                    p->replica.self, PARTITION_ARGS(p));
    if (!partition_check_room(p, err))
        return false;
    if (append->acks == ACKS_ALL && !replica_has_enough_insync(&p->replica))
        return fail(err, ERR_NOT_ENOUGH_REPLICAS,
                    PARTITION_FORMAT " has %d in-sync replicas, and min.insync.replicas is %d",
                    PARTITION_ARGS(p), __builtin_popcountll(p->replica.isr),
                    replica_min_isr(&p->replica));
    return true;
}

/* Not OUT_OF_ORDER_SEQUENCE_NUMBER: librdkafka would take a new epoch, in which it sends again what
 * other partitions have stored and not yet acknowledged. After this code, clients only retry. */
static void blame_refusal(struct error *err)
{
    error_set(err, ERR_NOT_ENOUGH_REPLICAS,
              "an earlier batch of this producer was refused; send that one first");
}

static bool check_not_overtaking(const struct partition *p, const struct append *append,
                                 const struct batch *batch, struct error *err)
{
    if (append->follows_refusal && !log_knows_producer(p->log, batch->producer_id)) {
        blame_refusal(err);
        return false;
    }
    return true;
}

static bool may_join(const struct partition *p, int64_t producer_id, int16_t epoch,
                     struct txn_guard verified)
{
    return producers_may_join(log_producers(p->log), producer_id, epoch,
                              verified.tenure == p->tenure ? verified.end_offset : UNVERIFIED);
}

static struct txn_guard guard_of(const struct partition *p, int64_t producer_id)
{
    return (struct txn_guard){p->tenure, log_end_offset(p->log),
                              producers_coordinator_epoch(log_producers(p->log), producer_id)};
}

/* A batch that came after its transaction's marker would open one that nobody ends. What is no
 * batch at all is left for validation to refuse. */
static bool check_verified(const struct partition *p, const struct append *append,
                           struct appended *out, struct error *err)
{
    struct batch batch;

    if (!batch_decode_header((struct slice){append->data, append->len}, &batch, err) ||
        batch.producer_id < 0 || (batch.attributes & BATCH_CONTROL) ||
        may_join(p, batch.producer_id, batch.producer_epoch, append->verified))
        return true;
    out->unverified = guard_of(p, batch.producer_id);
    return fail(err, ERR_INVALID_TXN_STATE, "the producer has no transaction open here");
}

static bool is_deserted(const struct replica *replica, int64_t now_ms)
{
    EACH(member, replica->members)
        if (member->id != replica->self && replica_in_isr(replica, member->id) &&
            member->end_offset < replica->end_offset &&
            now_ms - MAX(member->fetched_at_ms, member->caught_up_at_ms) > DESERTED_MS)
            return true;
    return false;
}

/* A leader that was deposed behind its back lacks what the producer has since written elsewhere,
 * and librdkafka gives up for good if its very next batch is called out of order. */
static void doubt_sequence_error(const struct partition *p, struct error *err)
{
    if (err->code != ERR_OUT_OF_ORDER_SEQUENCE_NUMBER ||
        !is_deserted(&p->replica, clock_monotonic_ms()))
        return;
    err->code = ERR_NOT_LEADER_OR_FOLLOWER;
    error_prefix(err, "broker %d may no longer lead, as a follower has stopped fetching",
                 p->replica.self);
}

/* A duplicate waits like its original, which may not be committed yet. */
static bool await_append(struct partition *p, int16_t acks, int64_t end_offset, struct watch *watch)
{
    if (acks == ACKS_ALL && !replica_has_committed(&p->replica, end_offset))
        partition_watch(&p->until_committed, watch, end_offset);
    else if (acks == 1 && end_offset > p->replica.settled_offset)
        partition_watch(&p->until_settled, watch, end_offset);
    return watch->list != NULL;
}

_Static_assert((int)TOPIC_COMPRESSION_ZSTD == COMPRESSION_ZSTD &&
                   (int)TOPIC_COMPRESSION_NONE == COMPRESSION_NONE,
               "a topic's codec is numbered as a batch's is");

static int64_t timestamp_limit_ms(const struct topic_config *config, int64_t own_ms)
{
    return own_ms != INT64_MAX ? own_ms : config->timestamp_difference_max_ms;
}

static struct batch_rules rules_of(const struct topic_config *config, int64_t now_ms,
                                   struct buffer *recoded)
{
    int64_t before_ms = timestamp_limit_ms(config, config->timestamp_before_max_ms);
    int64_t after_ms = timestamp_limit_ms(config, config->timestamp_after_max_ms);
    struct batch_rules rules = {.max_bytes = (size_t)config->max_message_bytes,
                                .needs_keys = config->cleanup_policy & CLEANUP_COMPACT};

    if (config->timestamp_type == TOPIC_LOG_APPEND_TIME) {
        rules.append_time_ms = now_ms;
    } else if (before_ms != INT64_MAX || after_ms != INT64_MAX) {
        rules.limits_timestamps = true;
        rules.earliest_timestamp = now_ms - before_ms;
        rules.latest_timestamp = now_ms + MIN(after_ms, INT64_MAX - now_ms);
    }
    if (config->compression != TOPIC_COMPRESSION_PRODUCER) {
        rules.recoded = recoded;
        rules.codec = (enum compression)config->compression;
        rules.level = rules.codec == COMPRESSION_GZIP  ? config->gzip_level
                      : rules.codec == COMPRESSION_LZ4 ? config->lz4_level
                                                       : config->zstd_level;
    }
    return rules;
}

static int64_t append_time_of(const struct batch_rules *rules, const struct log_appended *written)
{
    if (rules->append_time_ms == 0)
        return -1;
    return written->duplicate ? written->original_timestamp : rules->append_time_ms;
}

/* Clients know one code for a disk that is full or failing, and try again on it. */
static bool refuse(struct error *err)
{
    if (err->code == ERR_DISK_FULL)
        err->code = ERR_KAFKA_STORAGE_ERROR;
    return false;
}

static bool validate(const struct append *append, const struct batch_rules *rules,
                     struct buffer *converted, struct batch *out, struct error *err)
{
    struct slice bytes = {append->data, append->len};

    if (!append->allow_legacy || !legacy_is_message_set(bytes))
        return batch_validate(append->data, append->len, rules, out, err);
    return legacy_upconvert(bytes, rules, converted, err) &&
           batch_validate(converted->data, converted->len, rules, out, err);
}

bool partition_append(struct partition *p, const struct append *append, struct watch *watch,
                      struct appended *out, struct error *err)
{
    struct batch batch;
    struct log_appended written;
    struct buffer converted = {0};
    struct buffer recoded = {0};
    int64_t now_ms = clock_wall_ms();
    bool transactional = batch_is_transactional((struct slice){append->data, append->len});

    partition_lock(p);
    struct batch_rules rules = rules_of(&p->config, now_ms, &recoded);
    bool writable =
        check_writable(p, append, err) && (!transactional || check_verified(p, append, out, err));
    partition_unlock(p);

    /* A broker that does not lead may not know the topic's limits, and need not recompress. */
    if (!writable)
        return refuse(err);

    rules.allow_zstd = append->allow_zstd;
    rules.culprits = append->culprits;
    bool valid = validate(append, &rules, &converted, &batch, err);
    uint8_t *data = recoded.data ? recoded.data : converted.data ? converted.data : append->data;

    partition_lock(p);
    /* Leadership may have moved meanwhile, or a marker come. */
    writable = check_writable(p, append, err);
    bool ok = writable && valid && (!transactional || check_verified(p, append, out, err)) &&
              check_not_overtaking(p, append, &batch, err) &&
              (append->tenure != 0 ? log_append_unsequenced : log_append_as_leader)(
                  p->log, data, &batch, p->replica.leader_epoch, now_ms, &written, err);
    if (ok) {
        if (!written.duplicate)
            partition_count_appended(p, batch.size, batch.record_count);
        partition_note_stored(p);
        *out =
            (struct appended){.base_offset = written.base_offset,
                              .log_start_offset = log_start_offset(p->log),
                              .append_time_ms = append_time_of(&rules, &written),
                              .waiting = await_append(p, append->acks, written.end_offset, watch)};
    } else if (append->follows_refusal && err->code == ERR_OUT_OF_ORDER_SEQUENCE_NUMBER) {
        blame_refusal(err);
    } else {
        doubt_sequence_error(p, err);
    }
    partition_unlock(p);
    buffer_free(&converted);
    buffer_free(&recoded);
    if (!ok && writable)
        store_check_error(p->store, err);
    return ok || refuse(err);
}

struct txn_guard partition_guard(struct partition *p, int64_t producer_id, int16_t epoch)
{
    struct txn_guard guard = {0};

    partition_lock(p);
    if (tenure_of(p) != 0 && !may_join(p, producer_id, epoch, guard))
        guard = guard_of(p, producer_id);
    partition_unlock(p);
    return guard;
}

static bool check_timely(struct partition *p, const struct marker_stamp *stamp, struct error *err)
{
    enum error_code code = marker_guard_admit(&p->marker_guard, p->replica.leader_epoch, stamp);

    return code == ERR_NONE || fail(err, code, "the marker is not meant for this moment");
}

bool partition_append_marker(struct partition *p, const struct marker *marker,
                             const struct marker_stamp *stamp, int64_t tenure, struct watch *watch,
                             bool *waiting, struct error *err)
{
    int64_t now_ms = clock_wall_ms();
    struct log_appended written;
    struct buffer bytes = {0};
    struct batch batch;

    marker_build(marker, now_ms, &bytes);
    INVARIANT(batch_read_header(buffer_slice(&bytes), &batch, err));

    partition_lock(p);
    bool writable = check_writable(p, &(struct append){.acks = ACKS_ALL, .tenure = tenure}, err);
    bool ok = writable && check_timely(p, stamp, err) &&
              log_append_unsequenced(p->log, bytes.data, &batch, p->replica.leader_epoch, now_ms,
                                     &written, err);
    if (ok)
        partition_note_stored(p);
    *waiting = ok && await_append(p, ACKS_ALL, written.end_offset, watch);
    partition_unlock(p);
    buffer_free(&bytes);
    if (!ok && writable)
        store_check_error(p->store, err);
    return ok || refuse(err);
}

static enum error_code check_leader(const struct partition *p, int32_t leader_epoch)
{
    return p->store->failed ? ERR_KAFKA_STORAGE_ERROR
                            : replica_check_leader(&p->replica, leader_epoch);
}

static struct described_producer describe_producer(const struct producer *producer)
{
    size_t count = producer->batch_count;

    return (struct described_producer){
        .producer_id = producer->id,
        .producer_epoch = producer->epoch,
        .last_sequence = count > 0 ? producer->batches[count - 1].last_sequence : -1,
        .last_timestamp = producer->timestamp,
        .coordinator_epoch = producer->coordinator_epoch,
        .txn_start_offset = producer->transaction ? producer->transaction->open.first_offset : -1,
    };
}

enum error_code partition_describe_producers(struct partition *p, struct arena *arena,
                                             struct described_producer_list *out)
{
    partition_lock(p);
    enum error_code code = check_leader(p, NO_EPOCH);
    const struct producer *each = code == ERR_NONE ? log_producers(p->log)->by_id : NULL;

    *out = MESSAGE_LIST(arena, described_producer, HASH_COUNT(each));
    for (size_t i = 0; each != NULL; each = each->hh.next)
        out->items[i++] = describe_producer(each);
    partition_unlock(p);
    return code;
}

/* The end of what this reader may see. */
static int64_t limit_for(const struct partition *p, int32_t replica_id, bool committed_only)
{
    if (replica_id != REPLICA_ID_CONSUMER)
        return p->replica.end_offset;
    return committed_only ? log_stable_offset(p->log, p->replica.high_watermark)
                          : p->replica.high_watermark;
}

static enum error_code check_position(const struct partition *p, const struct reader *reader,
                                      const struct read_query *query, struct epoch_end *diverging)
{
    enum error_code code = check_leader(p, query->leader_epoch);

    if (code == ERR_NONE && reader->replica_id >= 0)
        code = replica_check_follower(&p->replica, reader->replica_id, reader->broker_epoch);
    if (code != ERR_NONE)
        return code;
    if (query->refuses_zstd && p->config.compression == TOPIC_COMPRESSION_ZSTD)
        return ERR_UNSUPPORTED_COMPRESSION_TYPE;
    if (query->downconverts && !p->config.downconversion)
        return ERR_UNSUPPORTED_VERSION;
    if (query->offset < log_start_offset(p->log))
        return ERR_OFFSET_OUT_OF_RANGE;
    return replica_check_position(&p->replica, query->offset, query->last_fetched_epoch,
                                  log_epoch_end(p->log, query->last_fetched_epoch), diverging);
}

/* A follower cannot tell a gap from a damaged offset in the first batch that it is sent. One that
 * keeps up costs no read for that, and asks again if it does meet a gap. */
static bool must_vouch(const struct partition *p, const struct reader *reader, int64_t offset)
{
    return reader->replica_id >= 0 && (offset < p->replica.high_watermark ||
                                       replica_was_sent(&p->replica, reader->replica_id, offset));
}

static void read_records(struct partition *p, const struct reader *reader,
                         const struct read_query *query, int64_t limit_offset,
                         struct read_answer *answer)
{
    struct log_range range = {query->offset, limit_offset, query->max_bytes, query->at_least_one};
    struct error err;

    if (answer->throttled) {
        if (query->throttled_bytes == 0)
            return;
        range.max_bytes = MIN(range.max_bytes, query->throttled_bytes);
    }
    answer->more = true;
    if (range.max_bytes == 0 && !range.at_least_one)
        return;

    if (query->committed_only)
        range.limit_offset = log_list_aborts(p->log, query->offset, limit_offset, &answer->aborts);

    enum read_result result = must_vouch(p, reader, query->offset)
                                  ? log_check_stamps(p->log, query->offset, &answer->span, &err)
                                  : READ_DONE;
    if (result == READ_DONE)
        result = log_read(p->log, range, &answer->span, &answer->more, &err);
    answer->cold = result == READ_COLD;
    answer->more |= range.limit_offset < limit_offset;
    if (answer->span.len == 0 || answer->cold)
        VEC_FREE(answer->aborts);
    if (result == READ_FAILED) {
        LOG_ERROR("cannot read " PARTITION_FORMAT ": %s", PARTITION_ARGS(p), err.message);
        answer->error = err.code;
    }
}

static void serve(struct partition *p, const struct reader *reader, const struct read_query *query,
                  struct watch *watch, struct read_answer *answer)
{
    struct replica *replica = &p->replica;
    bool follower = reader->replica_id >= 0;

    if (follower)
        partition_act(p, replica_fetched(replica, reader->replica_id, reader->broker_epoch,
                                         query->offset, clock_monotonic_ms()));
    if (follower && replica_learn_start(replica, reader->replica_id, query->log_start_offset))
        partition_wake(&p->until_trimmed, INT64_MAX, ERR_NONE);

    int64_t limit_offset = limit_for(p, reader->replica_id, query->committed_only);
    /* A follower that is in the ISR, or that the high watermark waits for, is never below it. */
    answer->throttled = follower && p->throttled_as_leader &&
                        query->offset < replica->high_watermark &&
                        !replica_in_isr(replica, reader->replica_id);
    if (query->offset < limit_offset)
        read_records(p, reader, query, limit_offset, answer);
    if (answer->error == ERR_KAFKA_STORAGE_ERROR)
        partition_note_unreadable(p, query);
    else if (follower && answer->span.len > 0 && !answer->cold)
        partition_note_sent(p, reader->replica_id, query);

    bool empty =
        answer->span.len == 0 && !answer->more && !answer->throttled && answer->error == ERR_NONE;
    if (watch != NULL && (empty || query->always_watch))
        partition_watch(follower ? &p->until_appended : &p->until_readable, watch, 0);
    /* A rising high watermark is not worth waking a follower for; it learns on its next answer. */
    answer->quiet = empty && (!follower || (replica->high_watermark == replica->end_offset &&
                                            replica_in_isr(replica, reader->replica_id)));
}

struct read_answer partition_read(struct partition *p, const struct reader *reader,
                                  const struct read_query *query, struct watch *watch)
{
    struct read_answer answer = {
        .high_watermark = -1, .stable_offset = -1, .log_start_offset = -1, .diverging = {-1, -1}};

    partition_lock(p);
    answer.error = check_position(p, reader, query, &answer.diverging);
    if (answer.error == ERR_NONE && answer.diverging.end_offset < 0)
        serve(p, reader, query, watch, &answer);
    if (answer.error == ERR_NONE) {
        answer.high_watermark = p->replica.high_watermark;
        answer.stable_offset = log_stable_offset(p->log, answer.high_watermark);
        answer.log_start_offset = log_start_offset(p->log);
    }
    partition_unlock(p);
    return answer;
}

bool offset_query_blocks(const struct offset_query *query)
{
    return query->timestamp >= 0 || query->timestamp == TIMESTAMP_MAX;
}

static enum error_code check_askable(const struct partition *p, const struct offset_query *query)
{
    if (query->replica_id != REPLICA_ID_INSPECTOR || p->store->failed)
        return check_leader(p, query->leader_epoch);
    if (p->log == NULL)
        return ERR_UNKNOWN_TOPIC_OR_PARTITION;
    if (p->cutting)
        return ERR_REPLICA_NOT_AVAILABLE;

    enum error_code code = replica_check_leader(&p->replica, query->leader_epoch);
    return code == ERR_NOT_LEADER_OR_FOLLOWER ? ERR_NONE : code; /* Any replica will do. */
}

static struct log_match find_bound(const struct partition *p, const struct offset_query *query,
                                   int64_t limit_offset)
{
    int64_t start_offset = log_start_offset(p->log);

    switch (query->timestamp) {
    case TIMESTAMP_EARLIEST:
    case TIMESTAMP_EARLIEST_LOCAL:
        return (struct log_match){start_offset, -1, log_epoch_at(p->log, start_offset)};
    case TIMESTAMP_LATEST:
        /* The controller compares logs by what they hold, not by who last claimed to lead. */
        return (struct log_match){limit_offset, -1,
                                  query->replica_id == REPLICA_ID_INSPECTOR
                                      ? log_epoch_at(p->log, limit_offset - 1)
                                      : p->replica.leader_epoch};
    default:
        return (struct log_match){-1, -1, NO_EPOCH};
    }
}

enum error_code partition_find_offset(struct partition *p, const struct offset_query *query,
                                      struct log_match *out)
{
    bool consumer = query->replica_id == REPLICA_ID_CONSUMER;
    struct log_search *search = NULL;
    struct error err;

    partition_lock(p);
    enum error_code code = check_askable(p, query);
    int64_t limit_offset =
        code == ERR_NONE ? limit_for(p, query->replica_id, query->committed_only) : 0;
    /* The last leader may have shown consumers more than we yet know to be committed. */
    bool limit_trails = consumer && p->replica.high_watermark < p->replica.epoch_start_offset;
    if (code == ERR_NONE && offset_query_blocks(query))
        search = log_search_begin(p->log, query->timestamp, &err);
    else if (code == ERR_NONE)
        *out = find_bound(p, query, limit_offset);
    partition_unlock(p);

    if (code != ERR_NONE)
        return code;
    if (!offset_query_blocks(query))
        return limit_trails && query->timestamp == TIMESTAMP_LATEST ? ERR_OFFSET_NOT_AVAILABLE
                                                                    : ERR_NONE;
    if (search == NULL || !log_search_run(search, out, &err)) {
        LOG_ERROR("cannot search " PARTITION_FORMAT ": %s", PARTITION_ARGS(p), err.message);
        return err.code;
    }
    if (out->offset >= 0 && out->offset < limit_offset)
        return ERR_NONE;
    *out = (struct log_match){-1, -1, NO_EPOCH};
    return limit_trails ? ERR_OFFSET_NOT_AVAILABLE : ERR_NONE;
}

enum error_code partition_epoch_end(struct partition *p, int32_t leader_epoch, int32_t wanted_epoch,
                                    struct epoch_end *out)
{
    partition_lock(p);
    enum error_code code = check_leader(p, leader_epoch);
    if (code == ERR_NONE)
        *out = log_epoch_end(p->log, wanted_epoch);
    partition_unlock(p);
    return code;
}

int64_t partition_tenure(struct partition *p)
{
    return partition_tenure_and_epoch(p, &(int32_t){0});
}

int64_t partition_tenure_and_epoch(struct partition *p, int32_t *leader_epoch)
{
    partition_lock(p);
    int64_t tenure = tenure_of(p);
    *leader_epoch = p->replica.leader_epoch;
    partition_unlock(p);
    return tenure;
}

int64_t partition_await_committed(struct partition *p, int64_t tenure, struct watch *watch)
{
    partition_lock(p);
    bool leads = tenure_of(p) == tenure;
    int64_t start_offset = leads ? log_start_offset(p->log) : -1;

    watch->offset = p->replica.end_offset;
    watch->result = leads ? ERR_NONE : ERR_NOT_LEADER_OR_FOLLOWER;
    if (leads && watch->offset > p->replica.high_watermark &&
        replica_has_enough_insync(&p->replica))
        partition_watch(&p->until_decided, watch, watch->offset);
    else
        loop_post(watch->loop, &watch->task);
    partition_unlock(p);
    return start_offset;
}

bool partition_copy(struct partition *p, int64_t offset, size_t max_bytes, struct buffer *out,
                    struct error *err)
{
    struct reader reader = {REPLICA_ID_INSPECTOR, NO_EPOCH};
    struct read_query query = {NO_EPOCH, NO_EPOCH, offset, max_bytes, .at_least_one = true};
    enum read_result result = READ_COLD;

    while (result == READ_COLD) {
        struct read_answer answer = partition_read(p, &reader, &query, NULL);
        size_t len = answer.span.len;

        if (answer.error != ERR_NONE)
            return fail(err, answer.error, "%s", error_name(answer.error));
        buffer_reserve(out, len);
        if (len == 0)
            result = READ_DONE;
        else if (!answer.cold)
            result = file_span_copy(&answer.span, out->data + out->len, err);
        if (result == READ_COLD && !file_span_warm(&answer.span, err))
            result = READ_FAILED;
        if (result == READ_DONE)
            out->len += len;
        file_span_release(&answer.span);
    }
    return result == READ_DONE;
}

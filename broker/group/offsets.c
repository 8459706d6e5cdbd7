/* offsets.c - Committing, fetching, deleting and expiring offsets, and with the last, the group. */
#include "broker/group/state.h"
#include "common/base/topic_name.h"

/* Keeps each write of tombstones well under max.message.bytes. */
enum {
    TOMBSTONE_BYTES_MAX = 128 << 10
};

/* The partition's number, then the topic's name. */
struct offset_key {
    uint8_t bytes[sizeof(int32_t) + TOPIC_NAME_MAX];
};

/* Returns the key's length, or 0 for a name that no topic can have. */
static unsigned make_key(struct slice topic, int32_t partition, struct offset_key *key)
{
    if (topic.len == 0 || topic.len > TOPIC_NAME_MAX)
        return 0;
    memcpy(key->bytes, &partition, sizeof partition);
    memcpy(key->bytes + sizeof partition, topic.data, topic.len);
    return (unsigned)(sizeof partition + topic.len);
}

static struct offset *offset_find(const struct group *group, struct slice topic, int32_t partition)
{
    struct offset_key key = {0};
    unsigned len = make_key(topic, partition, &key);
    struct offset *offset = NULL;

    if (group != NULL && len > 0)
        HASH_FIND(hh, group->offsets, key.bytes, len, offset);
    return offset;
}

static void offset_remove(struct group *group, struct offset *offset)
{
    HASH_DEL(group->offsets, offset);
    free((void *)offset->value.metadata.data);
    free(offset);
}

void offset_store(struct group *group, struct slice topic, int32_t partition,
                  const struct offset_record *value)
{
    struct offset *offset = offset_find(group, topic, partition);
    struct offset_key key = {0};
    unsigned len = make_key(topic, partition, &key);

    if (value == NULL || len == 0) {
        if (offset != NULL)
            offset_remove(group, offset);
        return;
    }
    if (offset == NULL) {
        offset = xcalloc(1, sizeof *offset + len);
        memcpy(offset->key, &key, len);
        offset->topic = (struct slice){offset->key + sizeof partition, topic.len};
        offset->partition = partition;
        HASH_ADD_KEYPTR(hh, group->offsets, offset->key, len, offset);
    }
    struct slice metadata = offset->value.metadata;
    if (!slice_equal(metadata, value->metadata))
        slice_replace(&metadata, value->metadata);
    offset->value = *value;
    offset->value.metadata = metadata;
}

void offsets_free(struct group *group)
{
    while (group->offsets != NULL)
        offset_remove(group, group->offsets);
}

static void answer_when_stored(struct coordinator *c, struct group_write *write,
                               enum error_code code)
{
    answer(c, write->call, code);
}

/* Answers the call once the write is committed, or now if it has no records. */
static void submit_for(struct coordinator *c, struct group_write *write, struct group_call *call)
{
    write->call = call;
    write->done = call ? answer_when_stored : NULL;
    if (write->records.count > 0) {
        write_submit(c, write);
        return;
    }
    write_discard(write);
    if (call != NULL)
        answer(c, call, ERR_NONE);
}

/* Adds a tombstone. Returns the write to go on with, having submitted this one if it was full. */
static struct group_write *erase(struct coordinator *c, struct group_write *write,
                                 const struct offset *offset)
{
    if (write->bytes >= TOMBSTONE_BYTES_MAX) {
        write_submit(c, write);
        write = write_new(write->group, NULL);
    }
    record_offset(c, write, offset->topic, offset->partition, NULL);
    return write;
}

/* OffsetCommit -------------------------------------------------------------------------------- */

static enum error_code check_committer(struct coordinator *c, struct group *group,
                                       const struct offset_commit_request *in)
{
    enum error_code code;

    /* A consumer that assigns its own partitions uses a group only to store offsets. */
    if (in->generation < 0 && (group == NULL || group->state == STATE_EMPTY))
        return ERR_NONE;
    if (group == NULL)
        return ERR_ILLEGAL_GENERATION;

    struct member *member =
        member_of_generation(group, in->generation, in->member_id, in->instance_id, &code);
    if (member == NULL)
        return code;
    if (group->state == STATE_COMPLETING)
        return ERR_REBALANCE_IN_PROGRESS;
    member_keep_alive(c, group, member);
    return ERR_NONE;
}

static struct offset_record value_of(const struct coordinator *c,
                                     const struct offset_commit_request *in,
                                     const struct offset_commit_partition *commit)
{
    struct offset_record value = {
        .offset = commit->offset,
        .leader_epoch = commit->leader_epoch,
        .metadata = commit->metadata,
        .commit_timestamp =
            commit->commit_timestamp == -1 ? c->now.wall_ms : commit->commit_timestamp,
        .expire_timestamp = -1,
    };

    if (in->retention_time_ms != -1 &&
        __builtin_add_overflow(c->now.wall_ms, in->retention_time_ms, &value.expire_timestamp))
        value.expire_timestamp = INT64_MAX;
    return value;
}

void take_commit(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct offset_commit_request *in = call->request;
    const struct offset_commit_response *response = call->response;
    enum error_code code = check_committer(c, group, in);

    if (code != ERR_NONE) {
        answer(c, call, code);
        return;
    }

    struct group_write *write = write_new(group_get(c, call->group_id), NULL);
    write->is_commit = true;
    for (size_t t = 0; t < in->topics.count; t++) {
        const struct offset_commit_topic *topic = &in->topics.items[t];

        for (size_t i = 0; i < topic->partitions.count; i++) {
            const struct offset_commit_partition *commit = &topic->partitions.items[i];
            struct partition_outcome *outcome = &response->topics.items[t].partitions.items[i];
            struct offset_record value = value_of(c, in, commit);

            if (outcome->error_code != ERR_NONE)
                continue;
            if (commit->metadata.len > (size_t)c->spec.config->offset_metadata_max_bytes)
                outcome->error_code = ERR_OFFSET_METADATA_TOO_LARGE;
            else
                record_offset(c, write, topic->name, commit->index, &value);
            /* Each record repeats the group's id, so a small request can make a huge batch. */
            if (write->bytes > (size_t)c->spec.config->topic_defaults.max_message_bytes) {
                write_discard(write);
                answer(c, call, ERR_INVALID_COMMIT_OFFSET_SIZE);
                return;
            }
        }
    }
    submit_for(c, write, call);
}

/* OffsetFetch --------------------------------------------------------------------------------- */

static struct offset_fetch_partition_result show(const struct offset *offset, int32_t partition,
                                                 struct arena *arena)
{
    struct offset_fetch_partition_result result = {partition, -1, NO_EPOCH, SLICE_EMPTY, ERR_NONE};

    if (offset != NULL) {
        result.offset = offset->value.offset;
        result.leader_epoch = offset->value.leader_epoch;
        if (offset->value.metadata.len > 0)
            result.metadata = arena_copy(arena, offset->value.metadata);
    }
    return result;
}

static int compare_offsets(const struct offset *a, const struct offset *b)
{
    int order = slice_compare(a->topic, b->topic);

    return order != 0 ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

static struct offset_fetch_topic_result_list show_all(struct group *group, struct arena *arena)
{
    size_t count = HASH_COUNT(group->offsets);
    struct offset_fetch_partition_result *result = arena_array(arena, count, sizeof *result);
    struct offset_fetch_topic_result_list topics = {arena_array(arena, count, sizeof *topics.items),
                                                    0};

    HASH_SORT(group->offsets, compare_offsets);
    for (const struct offset *offset = group->offsets; offset != NULL; offset = offset->hh.next) {
        if (topics.count == 0 || !slice_equal(topics.items[topics.count - 1].name, offset->topic))
            topics.items[topics.count++] =
                (struct offset_fetch_topic_result){arena_copy(arena, offset->topic), {result, 0}};
        topics.items[topics.count - 1].partitions.count++;
        *result++ = show(offset, offset->partition, arena);
    }
    return topics;
}

void take_offset_fetch(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct offset_fetch_group *in = call->request;
    struct offset_fetch_group_result *out = call->response;

    out->topics = MESSAGE_LIST(call->arena, offset_fetch_topic_result, in->topics.count);
    for (size_t t = 0; t < in->topics.count; t++) {
        const struct topic_partitions *asked = &in->topics.items[t];
        struct offset_fetch_topic_result *topic = &out->topics.items[t];

        topic->name = asked->name;
        topic->partitions =
            MESSAGE_LIST(call->arena, offset_fetch_partition_result, asked->partitions.count);
        for (size_t i = 0; i < asked->partitions.count; i++) {
            int32_t partition = asked->partitions.items[i];

            if (call->arena->total_bytes > GROUP_ANSWER_MAX_BYTES) {
                out->topics.count = 0;
                answer(c, call, ERR_INVALID_REQUEST);
                return;
            }
            topic->partitions.items[i] =
                show(offset_find(group, asked->name, partition), partition, call->arena);
        }
    }
    if (in->topics.items == NULL && group != NULL)
        out->topics = show_all(group, call->arena);
    answer(c, call, ERR_NONE);
}

/* Deleting and expiring ----------------------------------------------------------------------- */

static bool is_of_consumers(const struct group *group)
{
    return slice_is(group->protocol_type, CONSUMER_PROTOCOL_TYPE);
}

void take_offset_delete(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct offset_delete_response *response = call->response;

    if (group == NULL || (group->state != STATE_EMPTY && !is_of_consumers(group))) {
        answer(c, call, group ? ERR_NON_EMPTY_GROUP : ERR_GROUP_ID_NOT_FOUND);
        return;
    }

    struct group_write *write = write_new(group, NULL);
    uint64_t serial = ++c->offset_deletes;
    EACH(topic, response->topics) {
        EACH(outcome, topic->partitions) {
            struct offset *offset = offset_find(group, topic->name, outcome->index);

            if (outcome->error_code != ERR_NONE)
                continue;
            if (group->state != STATE_EMPTY && interested_in(group, topic->name)) {
                outcome->error_code = ERR_GROUP_SUBSCRIBED_TO_TOPIC;
            } else if (offset != NULL && offset->erased_by != serial) {
                offset->erased_by = serial;
                write = erase(c, write, offset);
            }
        }
    }
    submit_for(c, write, call);
}

void offsets_erase_topic(struct coordinator *c, struct group *group, struct slice topic)
{
    struct group_write *write = write_new(group, NULL);

    for (const struct offset *offset = group->offsets; offset != NULL; offset = offset->hh.next)
        if (slice_equal(offset->topic, topic))
            write = erase(c, write, offset);
    submit_for(c, write, NULL);
}

/* Nobody may join or commit until the tombstone is in, or it would erase what they did. */
static void bury(struct coordinator *c, struct group_write *write, struct group_call *call)
{
    group_drop_members(write->group);
    write->group->state = STATE_DEAD;
    write->is_burial = true;
    record_group(c, write, NULL);
    submit_for(c, write, call);
}

void take_delete(struct coordinator *c, struct group *group, struct group_call *call)
{
    if (group == NULL || group->state != STATE_EMPTY) {
        answer(c, call, group ? ERR_NON_EMPTY_GROUP : ERR_GROUP_ID_NOT_FOUND);
        return;
    }
    /* Its offsets are not in the table yet, so they would get no tombstone. */
    if (group->commits > 0) {
        answer(c, call, ERR_COORDINATOR_LOAD_IN_PROGRESS);
        return;
    }

    struct group_write *write = write_new(group, NULL);
    for (const struct offset *offset = group->offsets; offset != NULL; offset = offset->hh.next)
        write = erase(c, write, offset);
    SAY_INFO(c, "group %.*s is being deleted", NAME_ARGS(group->id));
    bury(c, write, call);
}

static bool has_expired(const struct coordinator *c, const struct group *group,
                        const struct offset *offset)
{
    int64_t idle_since_ms = offset->value.commit_timestamp;

    if (group->state != STATE_EMPTY &&
        (group->state != STATE_STABLE || interested_in(group, offset->topic)))
        return false;
    if (offset->value.expire_timestamp != -1)
        return offset->value.expire_timestamp <= c->now.wall_ms;
    /* Kafka counts from the last member's leaving alone, and so drops offsets just reset. */
    if (group->state == STATE_EMPTY)
        idle_since_ms = MAX(idle_since_ms, group->state_since_wall_ms);
    return idle_since_ms <= c->now.wall_ms - c->spec.config->offsets_retention_ms;
}

void offsets_sweep(struct coordinator *c, struct group *group)
{
    size_t kept = 0, expired = 0;

    /* A tombstone would land after the commit, and erase it. */
    if (group->commits > 0 || group->state == STATE_DEAD)
        return;

    struct group_write *write = write_new(group, NULL);
    for (const struct offset *offset = group->offsets; offset != NULL; offset = offset->hh.next) {
        bool goes = has_expired(c, group, offset);

        if (goes)
            write = erase(c, write, offset);
        expired += goes;
        kept += !goes;
    }
    if (expired > 0)
        SAY_INFO(c, "group %.*s: %zu offsets have expired", NAME_ARGS(group->id), expired);
    if (kept == 0 && group->state == STATE_EMPTY && group->candidates == NULL)
        bury(c, write, NULL);
    else
        submit_for(c, write, NULL);
}

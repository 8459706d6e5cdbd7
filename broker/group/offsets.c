/* offsets.c - Committing, fetching, deleting and expiring offsets, and with the last, the group. */
#include "broker/group/state.h"
#include "common/base/topic_name.h"
#include "common/base/utf8.h"

/* Keeps each write of tombstones well under max.message.bytes. */
enum {
    TOMBSTONE_BYTES_MAX = 128 << 10
};

void offset_store(struct group *group, struct slice topic, int32_t partition,
                  const struct offset_record *value)
{
    if (value != NULL) {
        offset_put(&group->offsets, topic, partition, value, ++group->offset_serial);
        return;
    }
    offset_drop(&group->offsets, topic, partition);
    for (struct pending *each = group->pendings; each != NULL; each = each->next)
        if (each->logged)
            offset_drop(&each->offsets, topic, partition);
}

/* Zero if there is no such topic. */
static struct uuid topic_id_of(const struct coordinator *c, struct slice name)
{
    const struct cluster_topic *topic = cluster_topic(c->cluster, name);

    return topic ? topic->id : (struct uuid){0};
}

static bool names_another_id(const struct coordinator *c, const struct offset *offset)
{
    struct uuid id = topic_id_of(c, offset->topic);

    return !uuid_is_zero(id) && !uuid_is_zero(offset->value.topic_id) &&
           !uuid_equal(id, offset->value.topic_id);
}

/* Until it shows this leadership, its topic may be the earlier of two by one name. */
static bool snapshot_trails(const struct coordinator *c)
{
    const struct cluster_partition *led = cluster_partition(
        cluster_topic(c->cluster, slice_of(TOPIC_CONSUMER_OFFSETS)), c->spec.partition);

    return led == NULL || led->leader_epoch < c->spec.leader_epoch;
}

bool offset_is_orphan(const struct coordinator *c, const struct offset *offset)
{
    return names_another_id(c, offset) && !snapshot_trails(c);
}

static bool may_have_orphans(const struct coordinator *c, const struct group *group)
{
    for (const struct offset *offset = group->offsets; offset != NULL; offset = offset->hh.next)
        if (names_another_id(c, offset))
            return true;
    return false;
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
        write->is_sequel = true;
    }
    record_offset(c, write, offset->topic, offset->partition, NULL);
    return write;
}

static struct group_write *erase_table(struct coordinator *c, struct group_write *write,
                                       const struct offset *table, struct slice topic)
{
    for (const struct offset *offset = table; offset != NULL; offset = offset->hh.next)
        if (topic.data == NULL || slice_equal(offset->topic, topic))
            write = erase(c, write, offset);
    return write;
}

/* Those of a topic or, if that is null, all. A transaction's must not come back when it commits. */
static struct group_write *erase_all(struct coordinator *c, struct group *group, struct slice topic)
{
    struct group_write *write = erase_table(c, write_new(group, NULL), group->offsets, topic);

    for (const struct pending *each = group->pendings; each != NULL; each = each->next)
        write = erase_table(c, write, each->offsets, topic);
    return write;
}

/* OffsetCommit and TxnOffsetCommit ------------------------------------------------------------ */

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

static enum error_code check_txn_committer(const struct group *group,
                                           const struct offset_commit_request *in)
{
    /* The first versions do not say which member the offsets are of. */
    bool anonymous = in->member_id.len == 0 && in->instance_id.data == NULL;
    enum error_code code = ERR_NONE;

    if (in->generation >= 0 || !(anonymous || group == NULL || group->state == STATE_EMPTY))
        member_of_generation(group, in->generation, in->member_id, in->instance_id, &code);
    return code;
}

static struct offset_record value_of(const struct coordinator *c,
                                     const struct offset_commit_request *in, struct uuid topic_id,
                                     const struct offset_commit_partition *commit)
{
    struct offset_record value = {
        .offset = commit->offset,
        .leader_epoch = commit->leader_epoch,
        .metadata = commit->metadata,
        .commit_timestamp =
            commit->commit_timestamp == -1 ? c->now.wall_ms : commit->commit_timestamp,
        .expire_timestamp = -1,
        .topic_id = topic_id,
    };

    if (in->retention_time_ms != -1 &&
        __builtin_add_overflow(c->now.wall_ms, in->retention_time_ms, &value.expire_timestamp))
        value.expire_timestamp = INT64_MAX;
    return value;
}

/* For all its name, Kafka's limit is on the length of a Java string. */
static bool is_too_long(struct slice metadata, size_t limit)
{
    size_t units = 0;
    uint32_t code;

    for (struct slice taken; metadata.len > 0 && units + metadata.len > limit;) {
        size_t len = utf8_decode(metadata, &code);

        units += len == 4 ? 2 : 1;
        INVARIANT(slice_take(&metadata, MAX(len, 1), &taken));
    }
    return units > limit;
}

void take_commit(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct offset_commit_request *in = call->request;
    const struct offset_commit_response *response = call->response;
    bool transactional = call->api == API_TXN_OFFSET_COMMIT;
    enum error_code code =
        transactional ? check_txn_committer(group, in) : check_committer(c, group, in);

    if (code != ERR_NONE) {
        answer(c, call, code);
        return;
    }

    struct group_write *write = write_new(group_get(c, call->group_id), NULL);
    write->is_commit = true;
    if (transactional)
        write->pending = pending_new(write->group, call->producer.id);
    for (size_t t = 0; t < in->topics.count; t++) {
        const struct offset_commit_topic *topic = &in->topics.items[t];
        struct uuid topic_id = topic_id_of(c, topic->name);

        for (size_t i = 0; i < topic->partitions.count; i++) {
            const struct offset_commit_partition *commit = &topic->partitions.items[i];
            struct partition_outcome *outcome = &response->topics.items[t].partitions.items[i];
            struct offset_record value = value_of(c, in, topic_id, commit);

            if (outcome->error_code != ERR_NONE)
                continue;
            if (is_too_long(commit->metadata, (size_t)c->spec.config->offset_metadata_max_bytes)) {
                outcome->error_code = ERR_OFFSET_METADATA_TOO_LARGE;
                continue;
            }
            record_offset(c, write, topic->name, commit->index, &value);
            if (transactional)
                offset_put(&write->pending->offsets, topic->name, commit->index, &value, 0);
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

static struct offset_fetch_partition_result show(const struct coordinator *c,
                                                 const struct group *group, struct slice topic,
                                                 int32_t partition, const struct group_call *call)
{
    struct offset_fetch_partition_result result = {partition, -1, NO_EPOCH, SLICE_EMPTY, ERR_NONE};
    const struct offset *offset = group ? offset_find(group->offsets, topic, partition) : NULL;

    if (group != NULL && call->require_stable && pending_covers(group, topic, partition)) {
        result.error_code = ERR_UNSTABLE_OFFSET_COMMIT;
    } else if (offset != NULL && !offset_is_orphan(c, offset)) {
        result.offset = offset->value.offset;
        result.leader_epoch = offset->value.leader_epoch;
        if (offset->value.metadata.len > 0)
            result.metadata = arena_copy(call->arena, offset->value.metadata);
    }
    return result;
}

static int compare_offsets(const struct offset *a, const struct offset *b)
{
    int order = slice_compare(a->topic, b->topic);

    return order != 0 ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

static struct offset_fetch_topic_result_list
show_all(const struct coordinator *c, struct group *group, const struct group_call *call)
{
    struct arena *arena = call->arena;
    size_t count = HASH_COUNT(group->offsets);
    struct offset_fetch_partition_result *result = arena_array(arena, count, sizeof *result);
    struct offset_fetch_topic_result_list topics = {arena_array(arena, count, sizeof *topics.items),
                                                    0};

    HASH_SORT(group->offsets, compare_offsets);
    for (const struct offset *offset = group->offsets; offset != NULL; offset = offset->hh.next) {
        if (offset_is_orphan(c, offset))
            continue;
        if (topics.count == 0 || !slice_equal(topics.items[topics.count - 1].name, offset->topic))
            topics.items[topics.count++] =
                (struct offset_fetch_topic_result){arena_copy(arena, offset->topic), {result, 0}};
        topics.items[topics.count - 1].partitions.count++;
        *result++ = show(c, group, offset->topic, offset->partition, call);
    }
    return topics;
}

void take_offset_fetch(struct coordinator *c, struct group *group, struct group_call *call)
{
    const struct offset_fetch_group *in = call->request;
    struct offset_fetch_group_result *out = call->response;

    if (group != NULL && snapshot_trails(c) && may_have_orphans(c, group)) {
        answer(c, call, ERR_COORDINATOR_LOAD_IN_PROGRESS);
        return;
    }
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
            topic->partitions.items[i] = show(c, group, asked->name, partition, call);
        }
    }
    if (in->topics.items == NULL && group != NULL)
        out->topics = show_all(c, group, call);
    answer(c, call, ERR_NONE);
}

/* Deleting and expiring ----------------------------------------------------------------------- */

static bool is_of_consumers(const struct group *group)
{
    return slice_is(group->protocol_type, CONSUMER_PROTOCOL_TYPE);
}

static struct offset *find_erasable(const struct group *group, struct slice topic,
                                    int32_t partition)
{
    struct offset *offset = offset_find(group->offsets, topic, partition);

    for (const struct pending *each = group->pendings; each && !offset; each = each->next)
        offset = offset_find(each->offsets, topic, partition);
    return offset;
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

static bool has_only_offsets(const struct group *group)
{
    return group->state == STATE_EMPTY && group->candidates == NULL && group->pendings == NULL &&
           group->commits == 0;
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
    size_t erased = 0;
    EACH(topic, response->topics) {
        EACH(outcome, topic->partitions) {
            struct offset *offset = find_erasable(group, topic->name, outcome->index);

            if (outcome->error_code != ERR_NONE)
                continue;
            if (group->state != STATE_EMPTY && interested_in(group, topic->name)) {
                outcome->error_code = ERR_GROUP_SUBSCRIBED_TO_TOPIC;
            } else if (offset != NULL && offset->erased_by != serial) {
                offset->erased_by = serial;
                write = erase(c, write, offset);
                erased++;
            }
        }
    }
    if (erased == HASH_COUNT(group->offsets) && has_only_offsets(group))
        bury(c, write, call);
    else
        submit_for(c, write, call);
}

void offsets_erase_topic(struct coordinator *c, struct group *group, struct slice topic)
{
    submit_for(c, erase_all(c, group, topic), NULL);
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

    SAY_INFO(c, "group %.*s is being deleted", NAME_ARGS(group->id));
    bury(c, erase_all(c, group, (struct slice){0}), call);
}

static bool has_expired(const struct coordinator *c, const struct group *group,
                        const struct offset *offset)
{
    int64_t idle_since_ms = offset->value.commit_timestamp;

    if (pending_covers(group, offset->topic, offset->partition))
        return false;
    if (offset_is_orphan(c, offset))
        return true;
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
    if (kept == 0 && has_only_offsets(group))
        bury(c, write, NULL);
    else
        submit_for(c, write, NULL);
}

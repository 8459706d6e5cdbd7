/* records.c - Groups and offsets as Kafka's records in __consumer_offsets, in both directions. */
#include "broker/group/state.h"

enum {
    KEY_OF_OFFSET = 1, /* And 0, which is the same. */
    KEY_OF_GROUP = 2,
    VALUE_VERSION = 3,
    VALUE_WITH_EXPIRY = 1,
    VALUE_FLEXIBLE_SINCE = 4,
};

/* Version 4 of an offset's value has room for its topic's id, but not everything that reads this
 * topic knows that version. They all pass over a header. Name and id each follow their length. */
#define TOPIC_ID_HEADER "\x10topic.id\x20"

struct topic_id_header {
    char start[sizeof TOPIC_ID_HEADER - 1];
    struct uuid id;
};

static void put_topic_id(struct record *record, struct uuid id, struct arena *arena)
{
    struct topic_id_header header = {TOPIC_ID_HEADER, id};

    record->header_count = 1;
    record->headers = arena_copy(arena, (struct slice){(const uint8_t *)&header, sizeof header});
}

static void find_topic_id(const struct record *record, struct uuid *id)
{
    const struct topic_id_header *header = (const void *)record->headers.data;

    if (record->headers.len == sizeof *header &&
        memcmp(header->start, TOPIC_ID_HEADER, sizeof header->start) == 0)
        *id = header->id;
}

static void add_record(struct coordinator *c, struct group_write *write, int16_t key_version,
                       const struct group_record_key *key, struct record record)
{
    record.timestamp = c->now.wall_ms;
    record.key = versioned_encode(group_record_key_schema(), key_version, key, &write->arena);
    VEC_PUSH(write->records, record);
    write->bytes += record.key.len + record.value.len + record.headers.len;
}

void record_offset(struct coordinator *c, struct group_write *write, struct slice topic,
                   int32_t partition, const struct offset_record *value)
{
    struct record record = {0};

    if (value != NULL)
        record.value =
            versioned_encode(offset_record_schema(),
                             value->expire_timestamp == -1 ? VALUE_VERSION : VALUE_WITH_EXPIRY,
                             value, &write->arena);
    if (value != NULL && !uuid_is_zero(value->topic_id))
        put_topic_id(&record, value->topic_id, &write->arena);
    add_record(c, write, KEY_OF_OFFSET,
               &(struct group_record_key){write->group->id, topic, partition}, record);
}

static struct slice encode_group(const struct group *group, struct arena *arena)
{
    struct group_record value = {
        .protocol_type = group->protocol_type,
        .generation = group->generation,
        .protocol_name = group->protocol_name,
        .leader = group->leader ? group->leader->id : (struct slice){0},
        .state_timestamp = group->state_since_wall_ms,
        .members = MESSAGE_LIST(arena, member_record, HASH_COUNT(group->members)),
    };
    struct member_record *out = value.members.items;

    for (const struct member *member = group->members; member != NULL; member = member->hh.next)
        *out++ = (struct member_record){
            member->id,
            member->instance_id,
            member->client_id,
            member->client_host,
            member->rebalance_timeout_ms,
            member->session_timeout_ms,
            member_metadata(member, group->protocol_name),
            member->assignment,
        };
    return versioned_encode(group_record_schema(), VALUE_VERSION, &value, arena);
}

void record_group(struct coordinator *c, struct group_write *write, const struct group *group)
{
    struct slice value = group ? encode_group(group, &write->arena) : (struct slice){0};

    add_record(c, write, KEY_OF_GROUP, &(struct group_record_key){.group_id = write->group->id},
               (struct record){.value = value});
}

static void restore_member(struct group *group, const struct member_record *stored)
{
    struct join_group_protocol protocol = {group->protocol_name, stored->subscription};

    if (stored->member_id.len == 0 || member_find(group->members, stored->member_id) != NULL ||
        member_find_static(group, stored->instance_id) != NULL)
        return;

    struct member *member = member_new(stored->member_id);
    slice_replace(&member->instance_id, stored->instance_id);
    slice_replace(&member->client_id, stored->client_id);
    slice_replace(&member->client_host, stored->client_host);
    slice_replace(&member->assignment, stored->assignment);
    member->session_timeout_ms = stored->session_timeout_ms;
    member->rebalance_timeout_ms = stored->rebalance_timeout_ms < 0 ? stored->session_timeout_ms
                                                                    : stored->rebalance_timeout_ms;
    member_set_protocols(member, (struct join_group_protocol_list){&protocol, 1});
    member_add(group, member);
}

static void restore_group(struct group *group, const struct group_record *stored)
{
    group_drop_members(group);
    group->generation = MAX(stored->generation, 0);
    group->state_since_wall_ms = stored->state_timestamp;
    slice_replace(&group->protocol_type,
                  stored->protocol_type.len > 0 ? stored->protocol_type : (struct slice){0});
    slice_replace(&group->protocol_name, stored->protocol_name);
    EACH(member, stored->members)
        restore_member(group, member);

    struct member *leader = member_find(group->members, stored->leader);
    group->leader = leader ? leader : group->members;
    group->state = group->members ? STATE_STABLE : STATE_EMPTY;
}

struct decoded {
    const struct group_record_key *key; /* NULL for a kind of record that is not ours. */
    bool of_group;
    void *value; /* NULL for a tombstone. */
};

static bool decode(const struct record *record, struct arena *arena, struct decoded *out,
                   struct error *err)
{
    int16_t key_version = versioned_version(record->key);

    *out = (struct decoded){.of_group = key_version == KEY_OF_GROUP};
    if (key_version > KEY_OF_GROUP)
        return true;
    out->key = versioned_decode(group_record_key_schema(), NEVER_FLEXIBLE, record->key, arena, err);
    if (out->key == NULL || record->value.data == NULL)
        return out->key != NULL;
    out->value = versioned_decode(out->of_group ? group_record_schema() : offset_record_schema(),
                                  VALUE_FLEXIBLE_SINCE, record->value, arena, err);
    if (out->value != NULL && !out->of_group)
        find_topic_id(record, &((struct offset_record *)out->value)->topic_id);
    return out->value != NULL;
}

void records_apply_offsets(struct coordinator *c, struct group_write *write)
{
    struct decoded decoded;
    struct error err;

    EACH(record, write->records) {
        if (versioned_version(record->key) == KEY_OF_GROUP)
            continue;
        INVARIANT(decode(record, &write->arena, &decoded, &err) && decoded.key != NULL);
        if (write->pending != NULL)
            pending_store(c, write->group, write->pending->producer_id, decoded.key->topic,
                          decoded.key->partition, decoded.value);
        else
            offset_store(write->group, decoded.key->topic, decoded.key->partition, decoded.value);
    }
}

bool coordinator_replay(struct coordinator *c, const struct record *record, struct error *err)
{
    static const struct group_record nothing = {.state_timestamp = -1};
    struct arena arena = {0};
    struct decoded decoded;
    bool ok = decode(record, &arena, &decoded, err);

    if (ok && decoded.key != NULL) {
        struct group *group = group_get(c, decoded.key->group_id);

        if (decoded.of_group)
            restore_group(group, decoded.value ? decoded.value : &nothing);
        else
            offset_store(group, decoded.key->topic, decoded.key->partition, decoded.value);
    }
    arena_free(&arena);
    return ok;
}

bool coordinator_replay_pending(struct coordinator *c, int64_t producer_id,
                                const struct record *record, struct error *err)
{
    struct arena arena = {0};
    struct decoded decoded;
    bool ok = decode(record, &arena, &decoded, err);

    if (ok && decoded.key != NULL && (decoded.of_group || decoded.value == NULL))
        ok = fail(err, ERR_CORRUPT_MESSAGE, "a transaction can only commit offsets");
    if (ok && decoded.key != NULL)
        pending_store(c, group_get(c, decoded.key->group_id), producer_id, decoded.key->topic,
                      decoded.key->partition, decoded.value);
    arena_free(&arena);
    return ok;
}

void coordinator_replay_marker(struct coordinator *c, const struct marker *marker)
{
    while (pending_end_next(c, marker) != NULL)
        continue;
}

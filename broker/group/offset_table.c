/* offset_table.c - A table of offsets, by topic and partition. */
#include "broker/group/state.h"
#include "common/base/topic_name.h"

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

struct offset *offset_find(const struct offset *table, struct slice topic, int32_t partition)
{
    struct offset_key key = {0};
    unsigned len = make_key(topic, partition, &key);
    struct offset *offset = NULL;

    if (len > 0)
        HASH_FIND(hh, table, key.bytes, len, offset);
    return offset;
}

void offset_put(struct offset **table, struct slice topic, int32_t partition,
                const struct offset_record *value, uint64_t serial)
{
    struct offset *offset = offset_find(*table, topic, partition);
    struct offset_key key = {0};
    unsigned len = make_key(topic, partition, &key);

    if (len == 0)
        return;
    if (offset == NULL) {
        offset = xcalloc(1, sizeof *offset + len);
        memcpy(offset->key, &key, len);
        offset->topic = (struct slice){offset->key + sizeof partition, topic.len};
        offset->partition = partition;
        HASH_ADD_KEYPTR(hh, *table, offset->key, len, offset);
    }
    struct slice metadata = offset->value.metadata;
    if (!slice_equal(metadata, value->metadata))
        slice_replace(&metadata, value->metadata);
    offset->value = *value;
    offset->value.metadata = metadata;
    offset->serial = serial;
}

static void offset_remove(struct offset **table, struct offset *offset)
{
    HASH_DEL(*table, offset);
    free((void *)offset->value.metadata.data);
    free(offset);
}

void offset_drop(struct offset **table, struct slice topic, int32_t partition)
{
    struct offset *offset = offset_find(*table, topic, partition);

    if (offset != NULL)
        offset_remove(table, offset);
}

void offsets_free(struct offset **table)
{
    while (*table != NULL)
        offset_remove(table, *table);
}

#include "common/zk/admin_znodes.h"

#include "common/base/topic_name.h"
#include "common/zk/id_lists.h"

struct slice admin_znode_encode(struct admin_znode znode, struct arena *arena)
{
    json_t *entries = json_array();

    EACH(entry, znode)
        json_array_append_new(entries,
                              json_pack("{ss# si so}", "topic", entry->topic.data,
                                        (int)entry->topic.len, "partition", entry->partition,
                                        "replicas", ids_encode(entry->replicas)));
    return znode_json_finish(json_pack("{si so}", "version", 1, "partitions", entries), arena);
}

static bool decode_entries(const json_t *entries, struct arena *arena, struct admin_znode *out,
                           struct error *err)
{
    size_t count = json_array_size(entries);

    if (!json_is_array(entries))
        return malformed(err, "it has no \"partitions\" list");
    *out = (struct admin_znode){arena_array(arena, count, sizeof *out->items), count};
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *replicas = json_object_get(entry, "replicas");
        struct admin_entry *to = &out->items[i];
        to->topic = arena_copy(arena, znode_json_text(json_object_get(entry, "topic")));
        if (to->topic.data == NULL ||
            !znode_json_int32(json_object_get(entry, "partition"), 0, &to->partition))
            return malformed(err, "entry %zu lacks a usable \"topic\" or \"partition\"", i + 1);
        if (replicas != NULL && !ids_decode(replicas, arena, &to->replicas))
            return malformed(err, "the \"replicas\" of entry %zu are not broker ids", i + 1);
    }
    return true;
}

bool admin_znode_decode(struct slice data, struct arena *arena, struct admin_znode *out,
                        struct error *err)
{
    json_t *root = znode_json_parse(data, err);
    bool ok = root != NULL && decode_entries(json_object_get(root, "partitions"), arena, out, err);

    json_decref(root);
    return ok;
}

struct slice tombstone_znode_encode(const struct tombstone_znode *znode, struct arena *arena)
{
    return znode_json_finish(json_pack("{si ss# si so}", "version", 1, "topic", znode->topic.data,
                                       (int)znode->topic.len, "partitions", znode->partitions,
                                       "brokers", ids_encode(znode->brokers)),
                             arena);
}

static bool decode_tombstone(const json_t *root, struct arena *arena, struct tombstone_znode *out,
                             struct error *err)
{
    out->topic = arena_copy(arena, znode_json_text(json_object_get(root, "topic")));
    if (!znode_json_int32(json_object_get(root, "partitions"), 1, &out->partitions) ||
        out->partitions > TOPIC_PARTITIONS_MAX ||
        !ids_decode(json_object_get(root, "brokers"), arena, &out->brokers))
        return malformed(err, "it lacks a usable \"partitions\" or \"brokers\"");
    return topic_name_check(out->topic, err);
}

bool tombstone_znode_decode(struct slice data, struct arena *arena, struct tombstone_znode *out,
                            struct error *err)
{
    json_t *root = znode_json_parse(data, err);
    bool ok = root != NULL && decode_tombstone(root, arena, out, err);

    json_decref(root);
    return ok;
}

#include "common/zk/topic_znodes.h"

#include "common/zk/json.h"
#include "common/zk/paths.h"

#include <stdio.h>

bool replica_list_check(struct int32_list replicas, struct error *err)
{
    if (replicas.count == 0 || replicas.count > REPLICAS_MAX)
        return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                    "A partition has 1 to %d replicas, not %zu", REPLICAS_MAX, replicas.count);
    for (size_t i = 0; i < replicas.count; i++) {
        if (replicas.items[i] < 0)
            return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT, "Broker id %d is negative",
                        replicas.items[i]);
        for (size_t j = 0; j < i; j++)
            if (replicas.items[j] == replicas.items[i])
                return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                            "Duplicate replica assignment found: broker %d is listed twice",
                            replicas.items[i]);
    }
    return true;
}

bool replica_list_equal(struct int32_list a, struct int32_list b)
{
    return a.count == b.count && memcmp(a.items, b.items, a.count * sizeof(int32_t)) == 0;
}

static json_t *encode_ids(struct int32_list ids)
{
    json_t *array = json_array();

    EACH(id, ids)
        json_array_append_new(array, json_integer(*id));
    return array;
}

static bool decode_ids(const json_t *array, struct arena *arena, struct int32_list *out)
{
    size_t count = json_array_size(array);

    *out = (struct int32_list){arena_array(arena, count, sizeof(int32_t)), count};
    for (size_t i = 0; i < count; i++)
        if (!znode_json_int32(json_array_get(array, i), INT32_MIN, &out->items[i]))
            return false;
    return json_is_array(array);
}

struct slice topic_znode_encode(const struct topic_znode *topic, struct arena *arena)
{
    json_t *partitions = json_object();

    for (size_t i = 0; i < topic->partitions.count; i++) {
        char key[24];
        snprintf(key, sizeof key, "%zu", i);
        json_object_set_new(partitions, key, encode_ids(topic->partitions.items[i]));
    }
    return znode_json_finish(json_pack("{si ss so s{} s{}}", "version", 3, "topic_id",
                                       uuid_format(topic->id).text, "partitions", partitions,
                                       "adding_replicas", "removing_replicas"),
                             arena);
}

static bool decode_topic(json_t *root, struct arena *arena, struct topic_znode *out,
                         struct error *err)
{
    json_t *id = json_object_get(root, "topic_id");
    json_t *partitions = json_object_get(root, "partitions");
    size_t count = json_object_size(partitions);
    const char *key;
    json_t *replicas;

    if (id != NULL && !json_is_null(id) && !uuid_parse(znode_json_text(id), &out->id))
        return malformed(err, "its \"topic_id\" is not a UUID");
    if (partitions != NULL && !json_is_object(partitions))
        return malformed(err, "its \"partitions\" is not an object");
    if (count > TOPIC_PARTITIONS_MAX)
        return malformed(err, "it has %zu partitions, and the limit is %d", count,
                         TOPIC_PARTITIONS_MAX);
    out->partitions.items = arena_array(arena, count, sizeof *out->partitions.items);
    out->partitions.count = count;
    json_object_foreach(partitions, key, replicas) {
        int32_t index;
        if (!path_number(key, &index) || (size_t)index >= count)
            return malformed(err, "its partitions are not numbered 0 to %zu", count - 1);
        if (!decode_ids(replicas, arena, &out->partitions.items[index]))
            return malformed(err, "partition %d is not a list of broker ids", index);
        if (!replica_list_check(out->partitions.items[index], err)) {
            error_prefix(err, "partition %d", index);
            return false;
        }
    }
    return true;
}

bool topic_znode_decode(struct slice data, struct arena *arena, struct topic_znode *out,
                        struct error *err)
{
    *out = (struct topic_znode){0};
    if (data.len == 0)
        return true;
    json_t *root = znode_json_parse(data, err);
    bool ok = root != NULL && decode_topic(root, arena, out, err);
    json_decref(root);
    return ok;
}

struct slice state_znode_encode(const struct state_znode *state, struct arena *arena)
{
    json_t *root = json_pack("{si si si si so}", "version", 1, "leader", state->leader,
                             "leader_epoch", state->leader_epoch, "controller_epoch",
                             state->controller_epoch, "isr", encode_ids(state->isr));

    if (state->recovering)
        json_object_set_new(root, "leader_recovery_state", json_integer(1));
    if (state->min_isr > 1)
        json_object_set_new(root, "min_isr", json_integer(state->min_isr));
    if (state->elr.count > 0)
        json_object_set_new(root, "elr", encode_ids(state->elr));
    if (state->lossy.count > 0)
        json_object_set_new(root, "lossy", encode_ids(state->lossy));
    if (state->leader_broker_epoch >= 0)
        json_object_set_new(root, "leader_broker_epoch",
                            znode_json_quote(state->leader_broker_epoch));
    return znode_json_finish(root, arena);
}

static bool decode_state(const json_t *root, struct arena *arena, struct state_znode *out,
                         struct error *err)
{
    const json_t *elr = json_object_get(root, "elr");
    const json_t *lossy = json_object_get(root, "lossy");

    *out = (struct state_znode){
        .recovering = json_integer_value(json_object_get(root, "leader_recovery_state")) == 1,
    };
    if (!znode_json_int32(json_object_get(root, "leader"), -1, &out->leader) ||
        !znode_json_int32(json_object_get(root, "leader_epoch"), 0, &out->leader_epoch) ||
        !znode_json_int32(json_object_get(root, "controller_epoch"), 0, &out->controller_epoch))
        return malformed(err, "it lacks a usable \"leader\", \"leader_epoch\" or "
                              "\"controller_epoch\"");
    if (out->leader_epoch > INT32_MAX / 2)
        return malformed(err, "its \"leader_epoch\" leaves no room to rise");
    if (!decode_ids(json_object_get(root, "isr"), arena, &out->isr) ||
        (elr != NULL && !decode_ids(elr, arena, &out->elr)) ||
        (lossy != NULL && !decode_ids(lossy, arena, &out->lossy)))
        return malformed(err, "its \"isr\", \"elr\" or \"lossy\" is not a list of broker ids");
    if (!znode_json_int32(json_object_get(root, "min_isr"), 1, &out->min_isr))
        out->min_isr = 1;
    if (!znode_json_unquote(json_object_get(root, "leader_broker_epoch"),
                            &out->leader_broker_epoch))
        out->leader_broker_epoch = -1;
    return true;
}

bool state_znode_decode(struct slice data, struct arena *arena, struct state_znode *out,
                        struct error *err)
{
    json_t *root = znode_json_parse(data, err);
    bool ok = root != NULL && decode_state(root, arena, out, err);

    json_decref(root);
    return ok;
}

struct slice config_znode_encode(const struct topic_override *overrides, size_t count,
                                 struct arena *arena)
{
    json_t *config = json_object();

    for (const struct topic_override *at = overrides; at < overrides + count; at++)
        json_object_setn_new(config, (const char *)at->name.data, at->name.len,
                             json_stringn((const char *)at->value.data, at->value.len));
    return znode_json_finish(json_pack("{si so}", "version", 1, "config", config), arena);
}

static bool apply_overrides(struct slice topic, json_t *overrides, struct topic_config *config,
                            struct error *err)
{
    size_t unusable = 0;
    const char *name;
    json_t *value;

    json_object_foreach(overrides, name, value) {
        struct error problem;
        if (!json_is_string(value))
            error_set(&problem, ERR_INVALID_CONFIG, "the value of %s is not a string", name);
        else if (topic_config_set(config, topic, slice_of(name), znode_json_text(value), &problem))
            continue;
        if (unusable++ == 0)
            *err = problem;
    }
    if (unusable > 1)
        error_prefix(err, "%zu settings are unusable, the first", unusable);
    return unusable == 0;
}

bool config_znode_apply(struct slice topic, struct slice data, struct topic_config base,
                        struct topic_config *out, struct error *err)
{
    json_t *root = data.len > 0 ? znode_json_parse(data, err) : json_pack("{s{}}", "config");

    if (root == NULL)
        return false;
    json_t *overrides = json_object_get(root, "config");
    bool ok = json_is_object(overrides) || malformed(err, "it has no \"config\" object");
    if (ok) {
        *out = base;
        ok = apply_overrides(topic, overrides, out, err);
    }
    json_decref(root);
    return ok;
}

#include "common/zk/topic_znodes.h"

#include "common/zk/id_lists.h"
#include "common/zk/paths.h"

#include <stdio.h>
#include <zlib.h>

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
    return a.count == b.count &&
           (a.count == 0 || memcmp(a.items, b.items, a.count * sizeof(int32_t)) == 0);
}

static void set_ids_if_any(json_t *object, const char *key, struct int32_list ids)
{
    if (ids.count > 0)
        json_object_set_new(object, key, ids_encode(ids));
}

static bool get_ids_if_any(const json_t *object, const char *key, struct arena *arena,
                           struct int32_list *out)
{
    const json_t *array = json_object_get(object, key);

    return array == NULL || ids_decode(array, arena, out);
}

struct slice topic_znode_encode(const struct topic_znode *topic, struct arena *arena)
{
    json_t *partitions = json_object(), *adding = json_object(), *removing = json_object();

    for (size_t i = 0; i < topic->partitions.count; i++) {
        char key[24];
        snprintf(key, sizeof key, "%zu", i);
        json_object_set_new(partitions, key, ids_encode(topic->partitions.items[i]));
        if (topic->moves != NULL) {
            set_ids_if_any(adding, key, topic->moves[i].adding);
            set_ids_if_any(removing, key, topic->moves[i].removing);
        }
    }
    return znode_json_finish(json_pack("{si ss so so so}", "version", 3, "topic_id",
                                       uuid_format(topic->id).text, "partitions", partitions,
                                       "adding_replicas", adding, "removing_replicas", removing),
                             arena);
}

static bool decode_topic(json_t *root, struct arena *arena, struct topic_znode *out,
                         struct error *err)
{
    json_t *id = json_object_get(root, "topic_id");
    json_t *partitions = json_object_get(root, "partitions");
    const json_t *adding = json_object_get(root, "adding_replicas");
    const json_t *removing = json_object_get(root, "removing_replicas");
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
    if (json_object_size(adding) + json_object_size(removing) > 0)
        out->moves = arena_array(arena, count, sizeof *out->moves);
    json_object_foreach(partitions, key, replicas) {
        int32_t index;
        if (!path_number(key, &index) || (size_t)index >= count)
            return malformed(err, "its partitions are not numbered 0 to %zu", count - 1);
        if (!ids_decode(replicas, arena, &out->partitions.items[index]))
            return malformed(err, "partition %d is not a list of broker ids", index);
        if (!replica_list_check(out->partitions.items[index], err)) {
            error_prefix(err, "partition %d", index);
            return false;
        }
        if (out->moves != NULL &&
            !(get_ids_if_any(adding, key, arena, &out->moves[index].adding) &&
              get_ids_if_any(removing, key, arena, &out->moves[index].removing)))
            return malformed(err, "what partition %d adds or removes is not a list of broker ids",
                             index);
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

static json_t *describe_state(const struct state_znode *state)
{
    json_t *root = json_pack("{si si si si so}", "version", 1, "leader", state->leader,
                             "leader_epoch", state->leader_epoch, "controller_epoch",
                             state->controller_epoch, "isr", ids_encode(state->isr));

    if (state->recovering)
        json_object_set_new(root, "leader_recovery_state", json_integer(1));
    if (state->min_isr > 1)
        json_object_set_new(root, "min_isr", json_integer(state->min_isr));
    set_ids_if_any(root, "elr", state->elr);
    set_ids_if_any(root, "lossy", state->lossy);
    if (state->leader_broker_epoch >= 0)
        json_object_set_new(root, "leader_broker_epoch",
                            znode_json_quote(state->leader_broker_epoch));
    set_ids_if_any(root, "replicas", state->assignment.replicas);
    set_ids_if_any(root, "moving_from", state->assignment.origin);
    set_ids_if_any(root, "moving_to", state->assignment.target);
    set_ids_if_any(root, "retired", state->assignment.retired);
    set_ids_if_any(root, "passed_over", state->assignment.passed_over);
    if (state->partition_epoch > 0)
        json_object_set_new(root, "partition_epoch", json_integer(state->partition_epoch));
    if (state->writes > 0)
        json_object_set_new(root, "writes", json_integer(state->writes));
    return root;
}

/* Over our own spelling of it, so that a browser's reformatting does not count as a change. */
static json_int_t state_checksum(const struct state_znode *state, struct arena *arena)
{
    struct slice text = znode_json_finish(describe_state(state), arena);

    return (json_int_t)crc32_z(0, text.data, text.len);
}

struct slice state_znode_encode(const struct state_znode *state, struct arena *arena)
{
    json_t *root = describe_state(state);

    if (state->writes > 0)
        json_object_set_new(root, "crc", json_integer(state_checksum(state, arena)));
    return znode_json_finish(root, arena);
}

static size_t count_among(struct int32_list ids, struct int32_list others)
{
    size_t count = 0;

    EACH(id, ids)
        EACH(other, others)
            count += *id == *other;
    return count;
}

static bool check_part(struct int32_list part, struct int32_list replicas, struct error *err)
{
    return replica_list_check(part, err) &&
           (count_among(part, replicas) == part.count ||
            malformed(err, "it is moving to or from a broker that is not among its \"replicas\""));
}

static bool decode_assignment(const json_t *root, struct arena *arena, struct assignment *out,
                              struct error *err)
{
    if (json_object_get(root, "replicas") == NULL)
        return true;
    if (!get_ids_if_any(root, "replicas", arena, &out->replicas) ||
        !get_ids_if_any(root, "moving_from", arena, &out->origin) ||
        !get_ids_if_any(root, "moving_to", arena, &out->target) ||
        !get_ids_if_any(root, "retired", arena, &out->retired) ||
        !get_ids_if_any(root, "passed_over", arena, &out->passed_over))
        return malformed(err, "one of its lists of replicas is not a list of broker ids");
    if (!replica_list_check(out->replicas, err))
        return false;
    if (count_among(out->retired, out->replicas) > 0)
        return malformed(err, "one of its \"replicas\" is also \"retired\"");
    return out->origin.count + out->target.count == 0 ||
           (check_part(out->origin, out->replicas, err) &&
            check_part(out->target, out->replicas, err));
}

static bool decode_state(const json_t *root, struct arena *arena, struct state_znode *out,
                         struct error *err)
{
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
    if (!ids_decode(json_object_get(root, "isr"), arena, &out->isr) ||
        !get_ids_if_any(root, "elr", arena, &out->elr) ||
        !get_ids_if_any(root, "lossy", arena, &out->lossy))
        return malformed(err, "its \"isr\", \"elr\" or \"lossy\" is not a list of broker ids");
    if (!znode_json_int32(json_object_get(root, "min_isr"), 1, &out->min_isr))
        out->min_isr = 1;
    if (!znode_json_unquote(json_object_get(root, "leader_broker_epoch"),
                            &out->leader_broker_epoch))
        out->leader_broker_epoch = -1;
    if (!znode_json_int32(json_object_get(root, "writes"), 0, &out->writes))
        out->writes = 0;
    if (!znode_json_int32(json_object_get(root, "partition_epoch"), 0, &out->partition_epoch) ||
        out->partition_epoch > INT32_MAX / 2)
        out->partition_epoch = 0;
    if (!decode_assignment(root, arena, &out->assignment, err))
        return false;

    const json_t *crc = json_object_get(root, "crc");
    out->unaltered = json_is_integer(crc) && json_integer_value(crc) == state_checksum(out, arena);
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

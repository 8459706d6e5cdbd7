#include "broker/cli/backup.h"

#include "broker/log/disk.h"
#include "broker/metadata/quota.h"
#include "common/base/clock.h"
#include "common/base/topic_name.h"
#include "common/zk/acl_znodes.h"
#include "common/zk/admin_znodes.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/stored_settings.h"
#include "common/zk/topic_znodes.h"

#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    FORMAT_VERSION = 1,
    EPOCH_MAX = INT32_MAX / 2,
    BROKER_SEQUENCE_MAX = 1000 * 1000,
};

/* The parents under /config of what is kept. */
static const char *const entity_kinds[] = {"topics", "brokers", "clients", "users", "ips"};

typedef VEC(struct zk_read) read_list;

void backup_add_replica(json_t *topic, size_t index, json_int_t broker_id)
{
    json_t *partitions = json_object_get(topic, "replicas"), *id;
    size_t place;

    while (json_array_size(partitions) <= index)
        json_array_append_new(partitions, json_array());
    json_array_foreach(json_array_get(partitions, index), place, id)
        if (json_integer_value(id) == broker_id)
            return;
    json_array_append_new(json_array_get(partitions, index), json_integer(broker_id));
}

/* From ZooKeeper ------------------------------------------------------------------------------ */

static int64_t epoch_in(const struct znode *node)
{
    int64_t epoch;

    return slice_to_int64(node->data, &epoch) && epoch >= 0 && epoch <= EPOCH_MAX ? epoch : 0;
}

static bool take_counters(struct backup *backup, struct zookeeper *zookeeper, struct arena *arena,
                          struct error *err)
{
    enum {
        ID,
        BROKERS,
        EPOCH,
        TENURE,
        PRODUCER_IDS,
        SEQUENCE
    };
    static const struct zk_read reads[] = {
        [ID] = {.path = PATH_CLUSTER_ID},
        [BROKERS] = {.path = PATH_BROKERS, .children = true},
        [EPOCH] = {.path = PATH_CONTROLLER_EPOCH},
        [TENURE] = {.path = PATH_TENURE},
        [PRODUCER_IDS] = {.path = PATH_PRODUCER_IDS},
        [SEQUENCE] = {.path = PATH_BROKER_SEQUENCE},
    };
    const struct znode *nodes = zookeeper_read(zookeeper, reads, ARRAY_LEN(reads), err);
    struct error ignored;

    if (nodes == NULL)
        return false;
    backup->identity = nodes[ID];
    backup->brokers = nodes[BROKERS];
    backup->cluster_id = cluster_id_decode(nodes[ID].data, arena, &ignored);
    backup->controller_epoch = MAX(epoch_in(&nodes[EPOCH]), epoch_in(&nodes[TENURE]));
    backup->broker_sequence = nodes[SEQUENCE].version;
    if (!producer_ids_decode(nodes[PRODUCER_IDS].data, &backup->next_producer_id, &ignored))
        backup->next_producer_id = 0;
    return true;
}

/* Reads each child of `parent`, and leaves in `reads` what was asked for. */
static const struct znode *read_children(struct zookeeper *zookeeper, const char *parent,
                                         read_list *reads, struct arena *arena, struct error *err)
{
    const struct znode *listing =
        zookeeper_read(zookeeper, &(struct zk_read){.path = parent, .children = true}, 1, err);

    if (listing == NULL)
        return NULL;
    reads->count = 0;
    EACH(name, listing->children)
        VEC_PUSH(*reads, (struct zk_read){.path = path_child(arena, parent, *name)});
    return zookeeper_read(zookeeper, reads->items, reads->count, err);
}

static bool take_tombstones(struct backup *backup, struct zookeeper *zookeeper, struct arena *arena,
                            struct error *err)
{
    read_list reads = {0};
    const struct znode *nodes = read_children(zookeeper, PATH_TOMBSTONES, &reads, arena, err);

    for (size_t i = 0; nodes != NULL && i < reads.count; i++) {
        const char *path = reads.items[i].path, *id = path_child_name(path, PATH_TOMBSTONES);
        struct tombstone_znode tombstone;
        struct uuid parsed;

        if (uuid_parse(slice_of(id), &parsed) && !uuid_is_zero(parsed) &&
            tombstone_znode_decode(nodes[i].data, arena, &tombstone, &(struct error){0})) {
            json_object_set_new(backup->tombstones, id,
                                json_sprintf("%.*s", SLICE_ARGS(tombstone.topic)));
            json_object_set_new(backup->modified_at_ms, path,
                                json_integer(nodes[i].modified_at_ms));
        } else if (nodes[i].status == ZK_OK) {
            json_array_append_new(backup->unusable, json_string(path));
        }
    }
    VEC_FREE(reads);
    return nodes != NULL;
}

static json_t *describe_topic(const struct topic_znode *topic)
{
    json_t *partitions = json_array();

    EACH(replicas, topic->partitions) {
        json_t *ids = json_array();
        EACH(id, *replicas)
            json_array_append_new(ids, json_integer(*id));
        json_array_append_new(partitions, ids);
    }
    return json_pack("{ss so}", "id", uuid_format(topic->id).text, "replicas", partitions);
}

static void take_state(struct backup *backup, json_t *topic, size_t index, const struct znode *node,
                       struct arena *arena)
{
    struct state_znode state;

    if (!state_znode_decode(node->data, arena, &state, &(struct error){0}))
        return;
    backup->leader_epoch = MAX(backup->leader_epoch, state.leader_epoch);
    if (state.controller_epoch <= EPOCH_MAX)
        backup->controller_epoch = MAX(backup->controller_epoch, state.controller_epoch);
    /* A reassignment reaches the state before the topic's znode. */
    EACH(id, state.assignment.replicas)
        backup_add_replica(topic, index, *id);
}

static bool take_states(struct backup *backup, struct zookeeper *zookeeper, struct arena *arena,
                        struct error *err)
{
    read_list reads = {0};
    json_t *topic, *replicas;
    const char *name;
    size_t index;

    json_object_foreach(backup->topics, name, topic) {
        json_array_foreach(json_object_get(topic, "replicas"), index, replicas) {
            const char *path = path_partition_state(arena, slice_of(name), (int32_t)index);
            VEC_PUSH(reads, (struct zk_read){.path = path});
        }
    }
    const struct znode *node = zookeeper_read(zookeeper, reads.items, reads.count, err);
    VEC_FREE(reads);
    if (node == NULL)
        return false;
    json_object_foreach(backup->topics, name, topic) {
        json_array_foreach(json_object_get(topic, "replicas"), index, replicas) {
            take_state(backup, topic, index, node++, arena);
        }
    }
    return true;
}

static bool take_topics(struct backup *backup, struct zookeeper *zookeeper, struct arena *arena,
                        struct error *err)
{
    read_list reads = {0};
    const struct znode *nodes = read_children(zookeeper, PATH_TOPICS, &reads, arena, err);

    for (size_t i = 0; nodes != NULL && i < reads.count; i++) {
        const char *path = reads.items[i].path, *name = path_child_name(path, PATH_TOPICS);
        struct topic_znode topic;
        struct error ignored;

        if (!topic_name_check(slice_of(name), &ignored) ||
            !topic_znode_decode(nodes[i].data, arena, &topic, &ignored)) {
            json_array_append_new(backup->unusable, json_string(path));
        } else if (topic.partitions.count > 0 &&
                   json_object_get(backup->tombstones, uuid_format(topic.id).text) == NULL) {
            json_object_set_new(backup->topics, name, describe_topic(&topic));
            json_object_set_new(backup->modified_at_ms, path,
                                json_integer(nodes[i].modified_at_ms));
        }
    }
    VEC_FREE(reads);
    return nodes != NULL && take_states(backup, zookeeper, arena, err);
}

static bool holds_only_text(json_t *object)
{
    const char *key;
    json_t *value;

    json_object_foreach(object, key, value)
        if (!json_is_string(value))
            return false;
    return json_is_object(object);
}

static bool take_settings(struct backup *backup, struct zookeeper *zookeeper, const char *kind,
                          struct arena *arena, struct error *err)
{
    read_list reads = {0};
    const struct znode *nodes =
        read_children(zookeeper, path_child(arena, PATH_CONFIG, kind), &reads, arena, err);

    for (size_t i = 0; nodes != NULL && i < reads.count; i++) {
        const char *path = reads.items[i].path;
        json_t *root = json_loadb((const char *)nodes[i].data.data, nodes[i].data.len, 0, NULL);
        json_t *settings = json_object_get(root, "config");

        if (holds_only_text(settings)) {
            json_object_set(backup->settings, path + sizeof PATH_CONFIG, settings);
            json_object_set_new(backup->modified_at_ms, path,
                                json_integer(nodes[i].modified_at_ms));
        } else if (nodes[i].data.len > 0) {
            json_array_append_new(backup->unusable, json_string(path));
        }
        json_decref(root);
    }
    VEC_FREE(reads);
    return nodes != NULL;
}

/* A broken one is kept too, as a znode that denies: it may have been meant to. */
static bool take_acls(struct backup *backup, struct zookeeper *zookeeper, const char *folder,
                      struct arena *arena, struct error *err)
{
    read_list reads = {0};
    const struct znode *nodes = read_children(zookeeper, folder, &reads, arena, err);

    for (size_t i = 0; nodes != NULL && i < reads.count; i++) {
        json_t *text = nodes[i].data.data != NULL
                           ? json_stringn((const char *)nodes[i].data.data, nodes[i].data.len)
                           : NULL;

        if (nodes[i].status != ZK_OK)
            continue;
        json_object_set_new(backup->acls, reads.items[i].path,
                            json_string(text != NULL ? json_string_value(text) : ""));
        json_object_set_new(backup->modified_at_ms, reads.items[i].path,
                            json_integer(nodes[i].modified_at_ms));
        json_decref(text);
    }
    VEC_FREE(reads);
    return nodes != NULL;
}

/* The quotas of pairs of a user and a client id. */
static bool take_users_clients(struct backup *backup, struct zookeeper *zookeeper,
                               struct arena *arena, struct error *err)
{
    read_list reads = {0};
    const struct znode *users = read_children(zookeeper, PATH_USER_CONFIGS, &reads, arena, err);
    bool ok = users != NULL;

    for (size_t i = 0; ok && i < reads.count; i++)
        if (users[i].child_count > 0)
            ok = take_settings(
                backup, zookeeper,
                path_child(arena, reads.items[i].path + sizeof PATH_CONFIG, "clients"), arena, err);
    VEC_FREE(reads);
    return ok;
}

bool backup_take(struct backup *backup, struct zookeeper *zookeeper, struct arena *arena,
                 struct error *err)
{
    *backup = (struct backup){.taken_at_ms = clock_wall_ms(),
                              .topics = json_object(),
                              .settings = json_object(),
                              .acls = json_object(),
                              .tombstones = json_object(),
                              .modified_at_ms = json_object(),
                              .unusable = json_array()};
    bool ok = take_counters(backup, zookeeper, arena, err) &&
              take_tombstones(backup, zookeeper, arena, err) &&
              take_topics(backup, zookeeper, arena, err);

    for (size_t i = 0; ok && i < ARRAY_LEN(entity_kinds); i++)
        ok = take_settings(backup, zookeeper, entity_kinds[i], arena, err);
    ok = ok && take_users_clients(backup, zookeeper, arena, err);
    for (enum acl_type type = ACL_TOPIC; ok && type < ACL_TYPE_END; type++)
        ok = take_acls(backup, zookeeper, path_acl_folder(arena, type, ACL_LITERAL), arena, err) &&
             take_acls(backup, zookeeper, path_acl_folder(arena, type, ACL_PREFIXED), arena, err);
    return ok;
}

/* The file ------------------------------------------------------------------------------------ */

#define FILE_LAYOUT "{si ss sI sI sI sI sI sO sO}"

bool backup_save(const struct backup *backup, const char *path, struct error *err)
{
    json_t *root = json_pack(FILE_LAYOUT, "version", FORMAT_VERSION, "cluster_id",
                             backup->cluster_id, "taken_at_ms", (json_int_t)backup->taken_at_ms,
                             "controller_epoch", (json_int_t)backup->controller_epoch,
                             "leader_epoch", (json_int_t)backup->leader_epoch, "next_producer_id",
                             (json_int_t)backup->next_producer_id, "broker_sequence",
                             (json_int_t)backup->broker_sequence, "topics", backup->topics,
                             "settings", backup->settings);
    json_object_set(root, "acls", backup->acls);

    mode_t mask = umask(S_IRWXG | S_IRWXO);
    char *text = json_dumps(root, JSON_INDENT(1));
    char *lines = xasprintf("%s\n", text);
    char *copy = xstrdup(path);
    bool ok = disk_replace(path, slice_of(lines), err) && disk_sync(dirname(copy), err);

    umask(mask);
    free(copy);
    free(lines);
    free(text);
    json_decref(root);
    return ok;
}

json_t *backup_read_json(const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    json_error_t problem;

    if (file == NULL) {
        error_set_errno(err, ERR_INVALID_REQUEST, "cannot open %s", path);
        return NULL;
    }
    json_t *root = json_loadf(file, JSON_REJECT_DUPLICATES, &problem);
    fclose(file);
    if (root == NULL)
        error_set(err, ERR_INVALID_REQUEST, "%s:%d: %s", path, problem.line, problem.text);
    return root;
}

struct slice backup_topic_znode(json_t *topic, struct arena *arena)
{
    json_t *partitions = json_object(), *replicas;
    size_t index;

    json_array_foreach(json_object_get(topic, "replicas"), index, replicas) {
        char key[24];
        snprintf(key, sizeof key, "%zu", index);
        json_object_set(partitions, key, replicas);
    }
    json_t *root =
        json_pack("{si sO? so s{} s{}}", "version", 3, "topic_id", json_object_get(topic, "id"),
                  "partitions", partitions, "adding_replicas", "removing_replicas");
    char *text = json_dumps(root, JSON_COMPACT);
    struct slice data = arena_copy(arena, slice_of(text));

    free(text);
    json_decref(root);
    return data;
}

static bool check_topics(json_t *topics, struct arena *arena, struct error *err)
{
    const char *name;
    json_t *topic;

    json_object_foreach(topics, name, topic) {
        struct topic_znode znode;
        bool ok = topic_name_check(slice_of(name), err) &&
                  topic_znode_decode(backup_topic_znode(topic, arena), arena, &znode, err) &&
                  ((znode.partitions.count > 0 && json_is_string(json_object_get(topic, "id"))) ||
                   fail(err, ERR_INVALID_REQUEST, "it needs an \"id\" and \"replicas\""));
        if (!ok) {
            error_prefix(err, "topic %.249s", name);
            return false;
        }
    }
    return json_is_object(topics) || fail(err, ERR_INVALID_REQUEST, "\"topics\" is not an object");
}

static bool is_znode_name(const char *name)
{
    return name[0] != '\0' && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static bool is_entity(const char *key, struct arena *arena)
{
    for (size_t i = 0; i < ARRAY_LEN(entity_kinds); i++) {
        const char *name = path_child_name(key, entity_kinds[i]);
        if (name != NULL)
            return is_znode_name(name);
    }
    return quota_entity_parse(key, arena, &(struct quota_entity){0}, &(struct error){0});
}

static bool check_settings(json_t *all, struct arena *arena, struct error *err)
{
    const char *key;
    json_t *settings;

    json_object_foreach(all, key, settings)
        if (!is_entity(key, arena) || !holds_only_text(settings))
            return fail(err, ERR_INVALID_REQUEST,
                        "the settings of \"%.300s\" must be named as in \"topics/orders\", and be "
                        "an object of strings",
                        key);
    return json_is_object(all) || fail(err, ERR_INVALID_REQUEST, "\"settings\" is not an object");
}

static bool is_acl_path(const char *path, struct arena *arena)
{
    for (enum acl_type type = ACL_TOPIC; type < ACL_TYPE_END; type++) {
        for (enum acl_pattern_type kind = ACL_LITERAL; kind < ACL_PATTERN_TYPE_END; kind++) {
            const char *name = path_child_name(path, path_acl_folder(arena, type, kind));

            if (name != NULL)
                return is_znode_name(name);
        }
    }
    return false;
}

static bool check_acls(json_t *acls, struct arena *arena, struct error *err)
{
    const char *path;
    json_t *text;

    json_object_foreach(acls, path, text)
        if (!is_acl_path(path, arena))
            return fail(err, ERR_INVALID_REQUEST, "\"%.300s\" is not the path of an ACL", path);
    return holds_only_text(acls) ||
           fail(err, ERR_INVALID_REQUEST, "\"acls\" is not an object of strings");
}

static bool unpack(struct backup *backup, json_t *root, struct arena *arena, struct error *err)
{
    json_int_t taken_at_ms, controller_epoch, leader_epoch, producer_id, sequence;
    const char *id;
    int version;
    json_error_t problem;

    if (json_unpack_ex(root, &problem, 0, FILE_LAYOUT, "version", &version, "cluster_id", &id,
                       "taken_at_ms", &taken_at_ms, "controller_epoch", &controller_epoch,
                       "leader_epoch", &leader_epoch, "next_producer_id", &producer_id,
                       "broker_sequence", &sequence, "topics", &backup->topics, "settings",
                       &backup->settings) != 0)
        return fail(err, ERR_INVALID_REQUEST, "%s", problem.text);
    if (version != FORMAT_VERSION)
        return fail(err, ERR_INVALID_REQUEST, "its version is %d, not %d", version, FORMAT_VERSION);
    if (id[0] == '\0' || MIN(MIN(controller_epoch, leader_epoch), MIN(producer_id, sequence)) < 0 ||
        MAX(controller_epoch, leader_epoch) > EPOCH_MAX || producer_id > INT64_MAX / 4 ||
        sequence > BROKER_SEQUENCE_MAX || taken_at_ms < 0)
        return fail(err, ERR_INVALID_REQUEST, "its cluster id is empty, or a number out of range");
    backup->cluster_id = arena_memdup(arena, id, strlen(id) + 1);
    backup->tombstones = json_object();
    backup->acls = json_incref(json_object_get(root, "acls"));
    if (backup->acls == NULL)
        backup->acls = json_object();
    backup->taken_at_ms = taken_at_ms;
    backup->controller_epoch = controller_epoch;
    backup->leader_epoch = leader_epoch;
    backup->next_producer_id = producer_id;
    backup->broker_sequence = sequence;
    return check_topics(backup->topics, arena, err) &&
           check_settings(backup->settings, arena, err) && check_acls(backup->acls, arena, err);
}

bool backup_load(struct backup *backup, const char *path, struct arena *arena, struct error *err)
{
    json_t *root = backup_read_json(path, err);
    bool ok = root != NULL && unpack(backup, root, arena, err);

    if (root != NULL && !ok)
        error_prefix(err, "%s is not a usable backup", path);
    json_decref(root);
    return ok;
}

void backup_free(struct backup *backup)
{
    json_decref(backup->topics);
    json_decref(backup->settings);
    json_decref(backup->acls);
    json_decref(backup->tombstones);
    json_decref(backup->modified_at_ms);
    json_decref(backup->unusable);
}

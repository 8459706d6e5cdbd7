/* restore_write.c - Puts a plan into ZooKeeper, behind a /cluster/id that keeps the brokers out. */
#include "broker/cli/restore.h"
#include "common/zk/acl_znodes.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/stored_settings.h"
#include "common/zk/topic_znodes.h"

struct writing {
    struct zookeeper *zookeeper;
    struct arena *arena;
    VEC(struct zk_op) ops;
};

static void add(struct writing *writing, enum zk_op_kind kind, const char *path, struct slice data)
{
    VEC_PUSH(writing->ops, (struct zk_op){kind, path, data, ZK_ANY_VERSION});
}

static bool flush(struct writing *writing, struct error *err)
{
    size_t count = writing->ops.count;

    writing->ops.count = 0;
    return zookeeper_write_many(writing->zookeeper, writing->ops.items, count, err);
}

/* Only an empty /brokers/ids can be deleted, so this fails if a broker has registered meanwhile. */
static bool lock(struct writing *writing, const struct backup *plan, const struct backup *server,
                 struct error *err)
{
    const struct zk_op ops[] = {
        {ZK_DELETE, PATH_BROKERS, {0}, ZK_ANY_VERSION},
        {.kind = ZK_CREATE, .path = PATH_BROKERS},
        {server->identity.status == ZK_OK ? ZK_SET : ZK_CREATE, PATH_CLUSTER_ID,
         cluster_id_encode_restoring(plan->cluster_id, writing->arena), server->identity.version},
    };

    return zookeeper_write(writing->zookeeper, ops, ARRAY_LEN(ops), err);
}

static bool is_kept(const struct backup *plan, const char *path)
{
    const char *id = path_child_name(path, PATH_TOMBSTONES);

    return id != NULL ? json_object_get(plan->tombstones, id) != NULL
                      : strcmp(path, PATH_TOMBSTONES) == 0;
}

/* Deletes all that is under the znode, but for the plan's tombstones. */
static bool empty_tree(struct writing *writing, const struct backup *plan, const char *root,
                       struct error *err)
{
    VEC(struct zk_read) tree = {0};
    bool ok = true;

    VEC_PUSH(tree, (struct zk_read){.path = root, .children = true});
    for (size_t first = 0, end = 1; ok && first < end; first = end, end = tree.count) {
        const struct znode *nodes =
            zookeeper_read(writing->zookeeper, tree.items + first, end - first, err);

        ok = nodes != NULL;
        for (size_t i = first; ok && i < end; i++) {
            EACH(name, nodes[i - first].children) {
                const char *path = path_child(writing->arena, tree.items[i].path, *name);
                VEC_PUSH(tree, (struct zk_read){.path = path, .children = true});
            }
        }
    }
    for (size_t i = tree.count; ok && i-- > 1;)
        if (!is_kept(plan, tree.items[i].path))
            add(writing, ZK_DELETE, tree.items[i].path, (struct slice){0});
    VEC_FREE(tree);
    return ok && flush(writing, err);
}

/* The ops must all be sets. Nothing is deleted to make way for them, so an interruption loses
 * nothing that only the server knew. */
static bool flush_creating(struct writing *writing, struct error *err)
{
    size_t count = writing->ops.count;
    struct zk_read *reads = arena_array(writing->arena, count, sizeof *reads);

    for (size_t i = 0; i < count; i++)
        reads[i].path = writing->ops.items[i].path;
    const struct znode *nodes = zookeeper_read(writing->zookeeper, reads, count, err);
    for (size_t i = 0; nodes != NULL && i < count; i++)
        if (nodes[i].status == ZK_NO_NODE)
            writing->ops.items[i].kind = ZK_CREATE;
    return nodes != NULL && flush(writing, err);
}

/* No replica is taken to be in sync, so the controller asks them all and elects the longest log. */
static void put_topic(struct writing *writing, const struct backup *plan, struct slice name,
                      json_t *topic)
{
    struct arena *arena = writing->arena;
    struct slice data = backup_topic_znode(topic, arena);
    struct topic_znode znode;

    INVARIANT(topic_znode_decode(data, arena, &znode, &(struct error){0}));
    add(writing, ZK_SET, path_topic(arena, name), data);
    add(writing, ZK_SET, path_partitions(arena, name), (struct slice){0});
    for (int32_t index = 0; (size_t)index < znode.partitions.count; index++) {
        const struct state_znode state = {.leader = -1,
                                          .leader_epoch = (int32_t)plan->leader_epoch,
                                          .controller_epoch = (int32_t)plan->controller_epoch,
                                          .lossy = znode.partitions.items[index],
                                          .leader_broker_epoch = -1};

        add(writing, ZK_SET, path_partition(arena, name, index), (struct slice){0});
        add(writing, ZK_SET, path_partition_state(arena, name, index),
            state_znode_encode(&state, arena));
    }
}

static void put_settings(struct writing *writing, const char *entity, json_t *settings)
{
    json_t *root = json_pack("{si sO}", "version", 1, "config", settings);
    char *text = json_dumps(root, JSON_COMPACT);

    add(writing, ZK_SET, path_child(writing->arena, PATH_CONFIG, entity),
        arena_copy(writing->arena, slice_of(text)));
    free(text);
    json_decref(root);
}

/* A user's clients are in a folder of their own, and the user may have no settings. */
static bool make_client_folders(struct writing *writing, json_t *all, struct error *err)
{
    const char **paths = arena_array(writing->arena, json_object_size(all), sizeof(char *)), *key;
    size_t count = 0;
    json_t *settings;

    json_object_foreach(all, key, settings)
        if (strchr(key, '/') != strrchr(key, '/'))
            paths[count++] = path_child(writing->arena, PATH_CONFIG, key);
    return count == 0 || zookeeper_make_paths(writing->zookeeper, paths, count, err);
}

static bool put_plan(struct writing *writing, const struct backup *plan,
                     const struct backup *server, struct error *err)
{
    struct arena *arena = writing->arena;
    struct slice epoch = arena_printf(arena, "%d", (int32_t)plan->controller_epoch);
    int64_t last_id = plan->next_producer_id - 1;
    const char *key;
    json_t *value;

    add(writing, ZK_SET, PATH_CONTROLLER_EPOCH, epoch);
    add(writing, ZK_SET, PATH_TENURE, epoch); /* Or it would pass for an epoch of Kafka's. */
    add(writing, ZK_SET, PATH_PRODUCER_IDS, producer_ids_encode(-1, last_id, last_id, arena));
    for (int64_t version = server->broker_sequence; version < plan->broker_sequence; version++)
        add(writing, ZK_SET, PATH_BROKER_SEQUENCE, SLICE_EMPTY);
    json_object_foreach(plan->settings, key, value)
        put_settings(writing, key, value);
    json_object_foreach(plan->acls, key, value)
        add(writing, ZK_SET, key, slice_of(json_string_value(value)));
    json_object_foreach(plan->topics, key, value)
        put_topic(writing, plan, slice_of(key), value);
    return make_client_folders(writing, plan->settings, err) && flush_creating(writing, err);
}

bool restore_write(const struct backup *plan, const struct backup *server,
                   struct zookeeper *zookeeper, struct arena *arena, struct error *err)
{
    struct writing writing = {.zookeeper = zookeeper, .arena = arena};
    const struct zk_op unlock = {ZK_SET, PATH_CLUSTER_ID,
                                 cluster_id_encode(plan->cluster_id, arena), ZK_ANY_VERSION};
    size_t count, acl_count;
    const char *const *paths = paths_base(&count);
    const char *const *acl_paths = acl_base_paths(arena, &acl_count);

    if (!zookeeper_make_paths(zookeeper, paths, count, err) || !lock(&writing, plan, server, err))
        return false;
    /* These two hold every order to delete or to move. */
    bool ok = empty_tree(&writing, plan, "/admin", err) &&
              empty_tree(&writing, plan, "/rookery", err) &&
              zookeeper_make_paths(zookeeper, paths, count, err) &&
              (json_object_size(plan->acls) == 0 ||
               zookeeper_make_paths(zookeeper, acl_paths, acl_count, err)) &&
              put_plan(&writing, plan, server, err) && zookeeper_write(zookeeper, &unlock, 1, err);
    if (!ok)
        error_prefix(err, "the restore is unfinished, and no broker starts until it is run again");
    VEC_FREE(writing.ops);
    return ok;
}

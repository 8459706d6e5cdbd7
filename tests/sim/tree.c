#include "tests/sim/tree.h"

#include "common/base/containers.h"
#include "common/zk/disk_znodes.h"
#include "common/zk/paths.h"

struct tree_node {
    const char *path;
    struct znode znode; /* Its status says whether it exists. */
    uint32_t data_watchers;
    uint32_t child_watchers;
    struct tree_node *parent, *children, *next;
    UT_hash_handle hh;
};

static struct tree {
    struct tree_node *nodes;
    int64_t zxid;
    void (*notify)(uint32_t hosts, const char *path);
} tree;

void tree_begin(void (*notify)(uint32_t hosts, const char *path))
{
    tree = (struct tree){.notify = notify};
}

void tree_end(void)
{
    HASH_CLEAR(hh, tree.nodes);
}

static struct tree_node *node_at(const char *path)
{
    struct tree_node *node;

    HASH_FIND_STR(tree.nodes, path, node);
    if (node != NULL)
        return node;
    node = NEW(struct tree_node, .path = arena_memdup(&sim.arena, path, strlen(path) + 1));
    if (path[0] != '\0') {
        struct slice above = {(const uint8_t *)path, (size_t)(strrchr(path, '/') - path)};
        node->znode.status = ZK_NO_NODE;
        node->parent = node_at((const char *)arena_copy(&sim.arena, above).data);
        LL_PREPEND(node->parent->children, node);
    }
    HASH_ADD_KEYPTR(hh, tree.nodes, node->path, strlen(path), node);
    return node;
}

static bool exists(const struct tree_node *node)
{
    return node->znode.status == ZK_OK;
}

const struct znode *tree_peek(const char *path)
{
    return &node_at(path)->znode;
}

struct znode tree_read(const struct zk_read *read, int32_t host)
{
    struct tree_node *node = node_at(read->path), *child;
    struct znode value = node->znode;

    if (read->watch && read->children && exists(node))
        node->child_watchers |= host_bit(host);
    else if (read->watch)
        node->data_watchers |= host_bit(host);
    if (!read->children)
        return value;
    value.data = (struct slice){0};
    value.children.items = arena_array(&sim.arena, (size_t)value.child_count, sizeof(char *));
    LL_FOREACH(node->children, child)
        if (exists(child))
            value.children.items[value.children.count++] = strrchr(child->path, '/') + 1;
    return value;
}

static void replace(struct tree_node *node, struct znode znode)
{
    node->parent->znode.child_count += (znode.status == ZK_OK) - exists(node);
    node->znode = znode;
}

static enum zk_status apply(struct tree_node *node, const struct zk_op *op, int64_t session_id)
{
    struct znode znode = node->znode;

    INVARIANT(op->kind != ZK_CREATE_SEQUENTIAL);
    if (op->kind == ZK_CREATE || op->kind == ZK_CREATE_EPHEMERAL) {
        if (!exists(node->parent))
            return ZK_NO_NODE;
        if (exists(node))
            return ZK_NODE_EXISTS;
        znode = (struct znode){.version = -1,
                               .created_zxid = tree.zxid,
                               .owner = op->kind == ZK_CREATE ? 0 : session_id};
    } else if (!exists(node)) {
        return ZK_NO_NODE;
    } else if (op->version != ZK_ANY_VERSION && op->version != znode.version) {
        return ZK_BAD_VERSION;
    } else if (op->kind == ZK_DELETE && znode.child_count > 0) {
        return ZK_NOT_EMPTY;
    } else if (op->kind == ZK_CHECK) {
        return ZK_OK;
    }
    znode.data = op->data;
    znode.version++;
    znode.modified_zxid = tree.zxid;
    znode.modified_at_ms = sim.now_ms;
    replace(node, op->kind == ZK_DELETE ? (struct znode){.status = ZK_NO_NODE} : znode);
    return ZK_OK;
}

static void fire(uint32_t *watchers, const struct tree_node *node)
{
    if (*watchers != 0)
        tree.notify(*watchers, node->path);
    *watchers = 0;
}

static void announce(struct tree_node *node, const struct zk_op *op)
{
    if (op->kind == ZK_CHECK)
        return;
    TRACE("%s %s %.*s", op->kind == ZK_DELETE ? "delete" : "write", op->path, SLICE_ARGS(op->data));
    fire(&node->data_watchers, node);
    if (op->kind == ZK_DELETE)
        fire(&node->child_watchers, node);
    if (op->kind != ZK_SET)
        fire(&node->parent->child_watchers, node->parent);
}

struct zk_outcome tree_write(const struct zk_op *ops, size_t count, int64_t session_id)
{
    struct undo {
        struct tree_node *node;
        struct znode before;
    } *undos = arena_array(&sim.arena, count, sizeof *undos);
    struct zk_outcome outcome = {0};

    tree.zxid++;
    for (size_t i = 0; i < count; i++) {
        struct tree_node *node = node_at(ops[i].path);

        undos[i] = (struct undo){node, node->znode};
        outcome.status = apply(node, &ops[i], session_id);
        if (outcome.status != ZK_OK) {
            outcome.failed_op = i;
            while (i-- > 0)
                replace(undos[i].node, undos[i].before);
            return outcome;
        }
        if (ops[i].kind == ZK_SET)
            outcome.version = node->znode.version;
    }
    for (size_t i = 0; i < count; i++)
        announce(undos[i].node, &ops[i]);
    return outcome;
}

static void make(struct tree_node *node)
{
    if (exists(node))
        return;
    make(node->parent);
    replace(node, (struct znode){0});
}

void tree_make_base_paths(void)
{
    size_t count;
    const char *const *paths = paths_base(&count);

    for (size_t i = 0; i < count; i++)
        make(node_at(paths[i]));
    make(node_at(PATH_LOG_DIR_EVENTS));
}

void tree_forget_watches(int32_t host)
{
    for (struct tree_node *node = tree.nodes; node != NULL; node = node->hh.next) {
        node->data_watchers &= ~host_bit(host);
        node->child_watchers &= ~host_bit(host);
    }
}

void tree_end_session(int64_t session_id)
{
    for (struct tree_node *node = tree.nodes; node != NULL; node = node->hh.next)
        if (node->znode.owner == session_id)
            tree_write(&(struct zk_op){ZK_DELETE, node->path, {0}, ZK_ANY_VERSION}, 1, 0);
}

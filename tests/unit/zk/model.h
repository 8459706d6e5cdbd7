/* model.h - ZooKeeper's tree in memory, for the tests of machines that read and write it.
 *
 * Each test runs in a process of its own, so there is one tree. Its memory goes in model_free.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/containers.h"
#include "common/zk/znode.h"

#include <criterion/criterion.h>

struct model_node {
    const char *path;
    struct znode znode; /* Its status says whether it exists. */
    struct model_node *parent, *children, *next;
    UT_hash_handle hh;
};

static struct {
    struct model_node *nodes;
    const char *read_only_path;
    int64_t zxid;
    struct arena arena;
} model;

static inline void model_free(void)
{
    HASH_CLEAR(hh, model.nodes);
    arena_free(&model.arena);
}

static inline struct model_node *model_at(const char *path)
{
    struct model_node *node;

    HASH_FIND_STR(model.nodes, path, node);
    if (node != NULL)
        return node;
    node = arena_alloc(&model.arena, sizeof *node);
    node->path = arena_memdup(&model.arena, path, strlen(path) + 1);
    if (path[0] != '\0') {
        struct slice above = {(const uint8_t *)path, (size_t)(strrchr(path, '/') - path)};
        node->znode.status = ZK_NO_NODE;
        node->parent = model_at((const char *)arena_copy(&model.arena, above).data);
        LL_PREPEND(node->parent->children, node);
    }
    HASH_ADD_KEYPTR(hh, model.nodes, node->path, strlen(path), node);
    return node;
}

static inline void model_replace(struct model_node *node, struct znode znode)
{
    node->parent->znode.child_count += (znode.status == ZK_OK) - (node->znode.status == ZK_OK);
    node->znode = znode;
}

static inline enum zk_status model_apply(const struct zk_op *op)
{
    struct model_node *node = model_at(op->path);
    struct znode znode = node->znode;

    if (model.read_only_path != NULL && strcmp(op->path, model.read_only_path) == 0)
        return ZK_DENIED;
    if ((op->kind == ZK_CREATE ? node->parent : node)->znode.status != ZK_OK)
        return ZK_NO_NODE;
    if (op->kind == ZK_CREATE && znode.status == ZK_OK)
        return ZK_NODE_EXISTS;
    if (op->kind != ZK_CREATE && op->version != ZK_ANY_VERSION && op->version != znode.version)
        return ZK_BAD_VERSION;
    if (op->kind == ZK_DELETE && znode.child_count > 0)
        return ZK_NOT_EMPTY;
    if (op->kind == ZK_CHECK)
        return ZK_OK;
    znode.status = ZK_OK;
    znode.data = arena_copy(&model.arena, op->data);
    znode.version += op->kind == ZK_SET;
    znode.modified_zxid = ++model.zxid;
    model_replace(node, op->kind == ZK_DELETE ? (struct znode){.status = ZK_NO_NODE} : znode);
    return ZK_OK;
}

static inline struct zk_outcome model_write(const struct zk_op *ops, size_t count)
{
    struct znode *before = arena_array(&model.arena, count, sizeof *before);

    for (size_t i = 0; i < count; i++) {
        before[i] = model_at(ops[i].path)->znode;
        struct zk_outcome outcome = {.status = model_apply(&ops[i]), .failed_op = i};
        if (outcome.status == ZK_OK)
            continue;
        while (i-- > 0)
            model_replace(model_at(ops[i].path), before[i]);
        return outcome;
    }
    return (struct zk_outcome){.status = ZK_OK};
}

static inline const struct znode *model_read(const struct zk_read *reads, size_t count)
{
    struct znode *answers = arena_array(&model.arena, count, sizeof *answers);

    for (size_t i = 0; i < count; i++) {
        struct model_node *node = model_at(reads[i].path), *child;
        answers[i] = node->znode;
        if (!reads[i].children)
            continue;
        answers[i].data = (struct slice){0};
        answers[i].children.items =
            arena_array(&model.arena, node->znode.child_count, sizeof(char *));
        LL_FOREACH(node->children, child)
            if (child->znode.status == ZK_OK)
                answers[i].children.items[answers[i].children.count++] =
                    strrchr(child->path, '/') + 1;
    }
    return answers;
}

/* Creates or overwrites it, and creates its missing ancestors. */
static inline void model_put(const char *path, const char *data)
{
    struct model_node *node = model_at(path);

    if (node->parent->znode.status != ZK_OK)
        model_put(node->parent->path, "");
    cr_assert_eq(model_apply(&(struct zk_op){node->znode.status == ZK_OK ? ZK_SET : ZK_CREATE, path,
                                             slice_of(data), ZK_ANY_VERSION}),
                 ZK_OK);
}

/* With its descendants. */
static inline void model_remove(const char *path)
{
    struct model_node *node = model_at(path), *child;

    LL_FOREACH(node->children, child)
        model_remove(child->path);
    model_replace(node, (struct znode){.status = ZK_NO_NODE});
}

static inline const char *model_text(const char *path)
{
    const struct znode *znode = &model_at(path)->znode;

    return znode->status == ZK_OK ? (const char *)znode->data.data : "(missing)";
}

#define assert_znode(path, expected) \
    cr_assert_str_eq(model_text(path), expected, "%s is %s", path, model_text(path))
#define assert_missing(path) assert_znode(path, "(missing)")

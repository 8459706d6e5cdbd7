#include "broker/group/view_tree.h"

#include "common/base/containers.h"
#include "common/zk/group_znodes.h"
#include "common/zk/names.h"
#include "common/zk/paths.h"

#include <inttypes.h>

struct view_node {
    struct view_node *parent;
    char *wanted;        /* Its value, or NULL if it should not exist. */
    const char *drafted; /* The same, while a report is being taken in. */
    int32_t children;    /* In the tree, whether they exist or not. */
    int32_t children_known;
    int32_t children_counted; /* By ZooKeeper, when it was last read. */
    enum view_part part;
    bool exists;
    bool is_right; /* It holds the wanted value. */
    bool unread;
    bool is_trigger;
    UT_hash_handle hh;
    char path[];
};

bool view_batch_full(const struct view_batch *batch)
{
    return batch->reads.count >= VIEW_BATCH_MAX_READS || batch->ops.count >= VIEW_BATCH_MAX_OPS ||
           batch->bytes >= VIEW_BATCH_MAX_BYTES;
}

void view_batch_free(struct view_batch *batch)
{
    VEC_FREE(batch->steps);
    VEC_FREE(batch->reads);
    VEC_FREE(batch->ops);
    batch->bytes = 0;
}

/* Finds or adds a child of `parent`, or with none the group's own znode. */
static struct view_node *node_at(struct view_tree *tree, struct view_node *parent, const char *name)
{
    char *path = xasprintf("%s/%s", parent != NULL ? parent->path : PATH_CONSUMERS, name);
    size_t size = strlen(path) + 1;
    struct view_node *node;

    HASH_FIND_STR(tree->nodes, path, node);
    if (node == NULL) {
        node = xcalloc(1, sizeof *node + size);
        memcpy(node->path, path, size);
        node->parent = parent;
        if (parent != NULL) {
            bool is_top = parent->parent == NULL;
            parent->children++;
            node->part = is_top && strcmp(name, "offsets") == 0 ? VIEW_OFFSETS : parent->part;
            node->is_trigger = is_top && strcmp(name, NAME_TRIGGER) == 0;
        }
        HASH_ADD_STR(tree->nodes, path, node);
    }
    free(path);
    return node;
}

static struct view_node *last_node(const struct view_tree *tree)
{
    const UT_hash_table *table = tree->nodes->hh.tbl;

    return ELMT_FROM_HH(table, table->tail);
}

/* Drops the nodes that are neither wanted nor there. */
static void prune(struct view_tree *tree)
{
    for (struct view_node *node = last_node(tree), *earlier; node != tree->nodes; node = earlier) {
        earlier = node->hh.prev;
        if (node->wanted != NULL || node->exists || node->children > 0)
            continue;
        INVARIANT(earlier != NULL);
        node->parent->children--;
        HASH_DEL(tree->nodes, node);
        free(node);
    }
}

void view_tree_init(struct view_tree *tree, const char *name)
{
    *tree = (struct view_tree){.in_doubt = true};
    node_at(tree, NULL, name);
}

void view_tree_free(struct view_tree *tree)
{
    struct view_node *node = tree->nodes;

    HASH_CLEAR(hh, tree->nodes);
    while (node != NULL) {
        struct view_node *next = node->hh.next;
        free(node->wanted);
        free(node);
        node = next;
    }
}

const char *view_tree_path(const struct view_tree *tree)
{
    return tree->nodes->path;
}

size_t view_tree_size(const struct view_tree *tree)
{
    return HASH_COUNT(tree->nodes);
}

bool view_tree_is_gone(const struct view_tree *tree)
{
    return !tree->in_doubt && tree->nodes->wanted == NULL && !tree->nodes->exists;
}

/* Of two claims to one znode the same must win in every report, or it would flicker. */
static struct view_node *draft(struct view_tree *tree, struct view_node *parent, const char *name,
                               const char *value)
{
    struct view_node *node = node_at(tree, parent, name);

    if (node->drafted == NULL || strcmp(value, node->drafted) < 0)
        node->drafted = value;
    return node;
}

static const char *decimal(int64_t number, struct arena *arena)
{
    return (const char *)arena_printf(arena, "%" PRId64, number).data;
}

static void draft_partition(struct view_tree *tree, struct view_node *folder, struct slice topic,
                            int32_t partition, const char *value, struct arena *arena)
{
    draft(tree, draft(tree, folder, znode_name_encode(topic, arena), ""), decimal(partition, arena),
          value);
}

static void draft_details(struct view_tree *tree, const struct group_report *report,
                          struct arena *arena)
{
    struct view_node *ids = draft(tree, tree->nodes, "ids", "");
    struct view_node *owners = draft(tree, tree->nodes, "owners", "");
    struct view_node *offsets = draft(tree, tree->nodes, "offsets", "");

    EACH(member, report->members) {
        struct member_znode znode = {
            .client_id = member->client_id,
            .host = member->host,
            .instance_id = member->instance_id,
            .is_leader = report->leader.data != NULL && slice_equal(member->id, report->leader),
            .topics = member->subscription.items,
            .topic_count = member->subscription.count,
        };
        draft(tree, ids, znode_name_encode(member->id, arena),
              (const char *)member_znode_encode(&znode, arena).data);
    }
    EACH(owner, report->owners)
        draft_partition(tree, owners, owner->topic, owner->partition,
                        znode_name_encode(owner->member_id, arena), arena);
    EACH(offset, report->offsets)
        draft_partition(tree, offsets, offset->topic, offset->partition,
                        decimal(offset->offset, arena), arena);
}

static void adopt_drafts(struct view_tree *tree)
{
    for (struct view_node *node = tree->nodes; node != NULL; node = node->hh.next) {
        if (node->drafted == NULL || node->wanted == NULL ||
            strcmp(node->drafted, node->wanted) != 0) {
            free(node->wanted);
            node->wanted = node->drafted != NULL ? xstrdup(node->drafted) : NULL;
            node->is_right = false;
        }
        node->drafted = NULL;
    }
    prune(tree);
}

void view_tree_want(struct view_tree *tree, const struct group_report *report,
                    int32_t coordinator_id, bool summary_only)
{
    struct arena arena = {0};
    struct group_znode summary = {
        .state = report->state,
        .generation = report->generation,
        .protocol_type = report->protocol_type,
        .protocol_name = report->protocol_name,
        .coordinator_id = coordinator_id,
        .member_count = report->members.count,
        .summary_only = summary_only,
    };

    tree->nodes->drafted = (const char *)group_znode_encode(&summary, &arena).data;
    if (!summary_only)
        draft_details(tree, report, &arena);
    adopt_drafts(tree);
    arena_free(&arena);
}

void view_tree_want_nothing(struct view_tree *tree)
{
    adopt_drafts(tree);
}

/* What is not known to exist needs no read: its parent's count of children gives it away. */
void view_tree_begin_survey(struct view_tree *tree)
{
    for (struct view_node *node = tree->nodes; node != NULL; node = node->hh.next)
        node->unread = node->exists || node->parent == NULL;
}

static bool plan_reads(struct view_tree *tree, bool listing, struct view_batch *batch)
{
    size_t before = batch->steps.count;

    for (struct view_node *node = tree->nodes; node != NULL && !view_batch_full(batch);
         node = node->hh.next) {
        if (listing ? !node->exists || node->children_counted <= node->children_known
                    : !node->unread)
            continue;
        VEC_PUSH(batch->steps, (struct view_step){tree, node});
        VEC_PUSH(batch->reads, (struct zk_read){.path = node->path, .children = listing});
    }
    return batch->steps.count > before;
}

bool view_tree_plan_reads(struct view_tree *tree, struct view_batch *batch)
{
    INVARIANT(!view_batch_full(batch));
    if (plan_reads(tree, false, batch) || plan_reads(tree, true, batch))
        return true;
    tree->in_doubt = false;
    prune(tree);
    return false;
}

static void set_exists(struct view_node *node, bool exists)
{
    if (node->parent != NULL)
        node->parent->children_known += (int)exists - (int)node->exists;
    node->exists = exists;
}

/* One that we may not read is taken to be right, since we could never tell that it is. */
static void settle_value(struct view_tree *tree, struct view_node *node, const struct znode *answer)
{
    bool exists = answer->status != ZK_NO_NODE;

    node->unread = false;
    node->children_counted = answer->child_count;
    node->is_right =
        answer->status != ZK_OK || (node->wanted != NULL && slice_is(answer->data, node->wanted));
    tree->in_doubt |= exists != node->exists;
    set_exists(node, exists);
}

static void settle_listing(struct view_tree *tree, struct view_node *node,
                           const struct znode *answer)
{
    EACH(name, answer->children) {
        struct view_node *child = node_at(tree, node, *name);
        if (child->exists)
            continue;
        set_exists(child, true);
        child->unread = true;
        tree->in_doubt = true;
    }
    node->children_counted = node->children_known;
}

void view_batch_settle_reads(const struct view_batch *batch, const struct znode *answers)
{
    for (size_t i = 0; i < batch->steps.count; i++) {
        const struct view_step *step = &batch->steps.items[i];
        if (batch->reads.items[i].children)
            settle_listing(step->tree, step->node, &answers[i]);
        else
            settle_value(step->tree, step->node, &answers[i]);
    }
}

static bool add_op(struct view_batch *batch, struct view_tree *tree, struct view_node *node,
                   enum zk_op_kind kind)
{
    struct zk_op op = {kind, node->path, slice_of(node->wanted), ZK_ANY_VERSION};

    if (view_batch_full(batch))
        return false;
    VEC_PUSH(batch->steps, (struct view_step){tree, node});
    VEC_PUSH(batch->ops, op);
    batch->bytes += zk_op_bytes(&op);
    return true;
}

/* Deletions go first, so that a member never shows beside the one that replaced it. */
bool view_tree_plan_writes(struct view_tree *tree, enum view_part part, struct view_batch *batch)
{
    bool erasing = tree->nodes->wanted == NULL;

    INVARIANT(!tree->in_doubt);
    if (erasing && part != VIEW_MEMBERSHIP)
        return true;
    for (struct view_node *node = last_node(tree); node != NULL; node = node->hh.prev) {
        bool doomed = erasing || (node->wanted == NULL && node->part == part && !node->is_trigger);
        if (node->exists && doomed && !add_op(batch, tree, node, ZK_DELETE))
            return false;
    }
    for (struct view_node *node = tree->nodes; node != NULL; node = node->hh.next) {
        bool wrong = node->wanted != NULL && !(node->exists && node->is_right);
        if (wrong && node->part == part &&
            !add_op(batch, tree, node, node->exists ? ZK_SET : ZK_CREATE))
            return false;
    }
    return true;
}

void view_batch_settle_writes(const struct view_batch *batch)
{
    EACH(step, batch->steps) {
        struct view_node *node = step->node;
        bool exists = node->wanted != NULL;

        if (node->parent != NULL)
            node->parent->children_counted += (int)exists - (int)node->exists;
        set_exists(node, exists);
        node->is_right = true;
        node->unread = node->unread && exists;
    }
}

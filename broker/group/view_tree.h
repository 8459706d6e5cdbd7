/* view_tree.h - One group's znodes: those that it should have, and those that it is known to have.
 *
 * The difference is what must be written. Between planning steps and settling them, call nothing
 * else on the tree.
 *
 * Owns:   its nodes.
 * Thread: one at a time. It is pure.
 */
#pragma once

#include "broker/group/report.h"
#include "common/zk/znode.h"

struct view_node;

struct view_tree {
    struct view_node *nodes; /* The group's own znode, then each parent before its children. */
    bool in_doubt;           /* Nothing may be written until the survey is over. */
};

struct view_step {
    struct view_tree *tree;
    struct view_node *node;
};

/* Reads or writes, never both, each with its step. Zeroed, it is empty. */
struct view_batch {
    VEC(struct view_step) steps;
    VEC(struct zk_read) reads;
    VEC(struct zk_op) ops;
    size_t bytes;
};

enum {
    VIEW_BATCH_MAX_READS = 250,
    VIEW_BATCH_MAX_OPS = 500,
    VIEW_BATCH_MAX_BYTES = 250 * 1000,
};

enum view_part {
    VIEW_MEMBERSHIP, /* Everything but the offsets. */
    VIEW_OFFSETS,
    VIEW_PART_COUNT,
};

bool view_batch_full(const struct view_batch *batch);
void view_batch_free(struct view_batch *batch);

/* `name` is the group's, encoded. The tree starts in doubt, and wants nothing. */
void view_tree_init(struct view_tree *tree, const char *name);
void view_tree_free(struct view_tree *tree);

const char *view_tree_path(const struct view_tree *tree);
size_t view_tree_size(const struct view_tree *tree);

/* Whether nothing is wanted, and nothing is there. */
bool view_tree_is_gone(const struct view_tree *tree);

void view_tree_want(struct view_tree *tree, const struct group_report *report,
                    int32_t coordinator_id, bool summary_only);
void view_tree_want_nothing(struct view_tree *tree);

/* A survey reads every znode that should be or was there, and lists those with unknown children. */
void view_tree_begin_survey(struct view_tree *tree);

/* Adds the survey's next reads to a batch that has room. False if the survey is over. */
bool view_tree_plan_reads(struct view_tree *tree, struct view_batch *batch);
void view_batch_settle_reads(const struct view_batch *batch, const struct znode *answers);

/* Returns whether all of that part's writes fitted. Membership must be planned first. */
bool view_tree_plan_writes(struct view_tree *tree, enum view_part part, struct view_batch *batch);

/* For a batch that was written. One that failed has changed nothing in its trees. */
void view_batch_settle_writes(const struct view_batch *batch);

/* protection.c - Lists the tree breadth first, and then changes it in the reverse order. */
#include "common/zk/protection.h"

#include "common/zk/acl_znodes.h"
#include "common/zk/paths.h"

enum {
    BATCH_MAX = 256
};

struct walk {
    struct zk *zk;
    struct zk_scope *scope;
    protection_done *done;
    void (*progress)(void *context);
    void *context;
    bool only_exposed; /* It changes just those that anyone may read. */
    bool takes_root;
    VEC(const char *) paths;
    size_t listed; /* The paths before this have had their children added. */
    size_t batch;  /* How many the call under way is about. */
    const char *changing[BATCH_MAX];
    struct protection_report report;
    struct arena arena;
};

enum {
    LOOK_ROOT,
    LOOK_ROOT_ACCESS,
    LOOK_BROKERS,
    LOOK_BROKERS_ACCESS,
};

/* Without a chroot, these are what a cluster has at the top. Kafka's brokers make the last two. */
static bool is_ours(const char *path)
{
    static const char *const tops[] = {
        "/admin",
        "/brokers",
        "/config",
        "/isr_change_notification",
        "/log_dir_event_notification",
        "/rookery",
        PATH_CLUSTER,
        PATH_CONSUMERS,
        PATH_CONTROLLER,
        PATH_CONTROLLER_EPOCH,
        PATH_PRODUCER_IDS,
        PATH_ACLS,
        PATH_EXTENDED_ACLS,
        PATH_ACL_CHANGES,
        PATH_EXTENDED_ACL_CHANGES,
        "/delegation_token",
        "/feature",
    };

    for (size_t i = 0; i < ARRAY_LEN(tops); i++)
        if (strcmp(path, tops[i]) == 0)
            return true;
    return false;
}

static void finish(struct walk *walk, const struct error *err)
{
    zk_scope_free(walk->scope);
    walk->done(walk->context, err == NULL ? &walk->report : NULL, err);
    VEC_FREE(walk->paths);
    arena_free(&walk->arena);
    free(walk);
}

/* False if that has ended the walk. A znode that has gone meanwhile needs nothing. */
static bool accept_answer(struct walk *walk, const char *path, enum zk_status status)
{
    struct error err;

    if (status == ZK_OK || status == ZK_NO_NODE)
        return true;
    error_set(&err, ERR_UNKNOWN_SERVER_ERROR, "cannot set the permissions of %.300s: %s", path,
              zk_status_text(status));
    finish(walk, &err);
    return false;
}

static void step(struct walk *walk);

static void on_changed(void *context, struct zk_outcome outcome)
{
    struct walk *walk = context;

    if (accept_answer(walk, walk->changing[outcome.failed_op], outcome.status))
        step(walk);
}

/* Takes the batch off the end. With `access`, it passes over those that are private already. */
static void change(void *context, const struct znode *access)
{
    struct walk *walk = context;
    size_t count = 0;

    for (size_t i = 0; i < walk->batch; i++) {
        const char *path = walk->paths.items[--walk->paths.count];

        if (access == NULL || access[i].anyone_reads || access[i].anyone_writes)
            walk->changing[count++] = path;
    }
    walk->listed = walk->paths.count;
    walk->report.changed += count;
    zk_protect(walk->scope, walk->changing, count, on_changed);
}

static void on_listed(void *context, const struct znode *nodes)
{
    struct walk *walk = context;

    for (size_t i = 0; i < walk->batch; i++) {
        const char *parent = walk->paths.items[walk->listed++];

        if (!accept_answer(walk, parent, nodes[i].status))
            return;
        EACH(name, nodes[i].children) {
            const char *path = path_child(&walk->arena, parent, *name);

            if (strcmp(path, PATH_BROKERS) != 0) /* The plan has it already. */
                VEC_PUSH(walk->paths, path);
        }
    }
    step(walk);
}

static void step(struct walk *walk)
{
    struct zk_read reads[BATCH_MAX];
    const char **paths = walk->paths.items;
    size_t count = walk->paths.count;

    if (walk->progress != NULL)
        walk->progress(walk->context);
    if (count == 0) {
        finish(walk, NULL);
    } else if (walk->listed < count) {
        walk->batch = MIN(count - walk->listed, BATCH_MAX);
        for (size_t i = 0; i < walk->batch; i++)
            reads[i] = (struct zk_read){.path = paths[walk->listed + i], .children = true};
        zk_read(walk->scope, reads, walk->batch, on_listed);
    } else if (walk->only_exposed) {
        walk->batch = MIN(count, BATCH_MAX);
        for (size_t i = 0; i < walk->batch; i++)
            reads[i] = (struct zk_read){.path = paths[count - 1 - i], .access = true};
        zk_read(walk->scope, reads, walk->batch, change);
    } else {
        walk->batch = MIN(count, BATCH_MAX);
        change(walk, NULL);
    }
}

static void plan_whole_tree(struct walk *walk, const struct znode *root)
{
    bool chrooted = zk_has_chroot(walk->zk);

    EACH(name, root->children) {
        const char *path = path_child(&walk->arena, "", *name);

        walk->takes_root &= chrooted || is_ours(path) || strcmp(path, "/zookeeper") == 0;
    }
    if (walk->takes_root) {
        VEC_PUSH(walk->paths, "/");
        walk->listed = 1;
    }
    /* It stands for the whole tree in on_looked, so a walk that is cut short must leave it open. */
    VEC_PUSH(walk->paths, PATH_BROKERS);
    EACH(name, root->children) {
        const char *path = path_child(&walk->arena, "", *name);

        if (chrooted || is_ours(path))
            VEC_PUSH(walk->paths, path);
    }
}

static void on_looked(void *context, const struct znode *nodes)
{
    struct walk *walk = context;
    bool chrooted = zk_has_chroot(walk->zk), root_open = nodes[LOOK_ROOT_ACCESS].anyone_writes;
    bool tree_open = nodes[LOOK_BROKERS_ACCESS].anyone_writes || (chrooted && root_open);

    if (!accept_answer(walk, "/", nodes[LOOK_ROOT].status))
        return;
    if (tree_open && nodes[LOOK_BROKERS].children.count == 0)
        walk->only_exposed = false;
    walk->takes_root |= chrooted;
    if (walk->only_exposed) {
        EACH(path, private_paths)
            VEC_PUSH(walk->paths, *path);
    } else {
        plan_whole_tree(walk, &nodes[LOOK_ROOT]);
    }
    walk->report.tree_left_open = tree_open && walk->only_exposed;
    walk->report.root_left_open = root_open && !walk->takes_root;
    step(walk);
}

static void on_closing(void *context)
{
    finish(context, &(struct error){ERR_BROKER_NOT_AVAILABLE, "stopped amid setting permissions"});
}

void protection_apply(struct zk *zk, enum protection_extent extent, protection_done *done,
                      void (*progress)(void *context), void *context)
{
    static const struct zk_listener listener = {.closing = on_closing};
    static const struct zk_read looks[] = {
        [LOOK_ROOT] = {.path = "/", .children = true},
        [LOOK_ROOT_ACCESS] = {.path = "/", .access = true},
        [LOOK_BROKERS] = {.path = PATH_BROKERS, .children = true},
        [LOOK_BROKERS_ACCESS] = {.path = PATH_BROKERS, .access = true},
    };
    struct walk *walk = xmalloc(sizeof *walk);

    *walk = (struct walk){.zk = zk,
                          .done = done,
                          .progress = progress,
                          .context = context,
                          .only_exposed = extent == PROTECT_WHAT_IS_SAFE,
                          .takes_root = extent == PROTECT_ALL};
    walk->scope = zk_scope_new(zk, &listener, walk);
    zk_read_fresh(walk->scope, looks, ARRAY_LEN(looks), on_looked);
}

/* tree.c - Walks ZooKeeper's tree for the reviews, and finds out whether its ACLs let us work.
 *
 * A glance comes first, which is all that a start in a cluster of Rookery's own pays for.
 */
#include "broker/metadata/quota.h"
#include "broker/preflight/reviews.h"
#include "common/zk/acl_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/session.h"
#include "common/zk/stored_settings.h"

#include <inttypes.h>

#define PATH_MIGRATION "/migration"
#define PATH_TOKENS "/delegation_token/tokens"

enum {
    BATCH_MAX = 256,
    PROBES_MAX = 256, /* Each is an entry in ZooKeeper's own log, so a large tree is sampled. */
    DROPS_MAX = 20,
    NO_SUCH_VERSION = -2,
};

struct walk;
struct look;

/* Gets a znode that was read, or that is missing. */
typedef void look_done(struct walk *walk, const struct look *look, const struct znode *node);

struct look {
    struct zk_read read;
    look_done *done;
    znode_review *review; /* For the value, or for each child's. */
};

struct walk {
    struct preflight *preflight;
    struct zk *zk;
    struct zk_scope *scope;
    struct timer deadline;
    int64_t timeout_ms;
    void (*done)(struct preflight *preflight);

    VEC(struct look) looks;
    size_t answered; /* The looks before this are over. */
    size_t batch;
    bool has_cluster;
    bool went_deep;
    VEC(const char *) probes; /* Znodes that not everyone may change. */
    size_t probed;
    int drops; /* Of the connection, since the last answer. */
    struct arena arena;
};

static void finish(void *context)
{
    struct walk *walk = context;

    timer_stop(&walk->deadline);
    zk_scope_free(walk->scope);
    walk->done(walk->preflight);
    VEC_FREE(walk->looks);
    VEC_FREE(walk->probes);
    arena_free(&walk->arena);
    free(walk);
}

/* No broker gets anywhere without its registration. Others may be shut on purpose. */
static void note_denial(struct walk *walk, const char *verb, const char *path)
{
    findings_add(&walk->preflight->findings, FINDING_ZOOKEEPER_ACLS,
                 strcmp(path, PATH_BROKERS) == 0 ? ALWAYS : ON_TAKEOVER, "cannot %s %s: %s", verb,
                 path, zk_status_text(ZK_DENIED));
}

/* What to look at ----------------------------------------------------------------------------- */

static void on_value(struct walk *walk, const struct look *look, const struct znode *node)
{
    if (node->status == ZK_OK)
        look->review(walk->preflight, look->read.path, node->data);
}

static void read_value(struct walk *walk, const char *path, znode_review *review)
{
    VEC_PUSH(walk->looks, (struct look){{.path = path}, on_value, review});
}

static void list(struct walk *walk, const char *path, look_done *done, znode_review *review)
{
    VEC_PUSH(walk->looks, (struct look){{.path = path, .children = true}, done, review});
}

static void on_access(struct walk *walk, const struct look *look, const struct znode *node)
{
    if (node->status == ZK_OK && !node->anyone_writes && walk->probes.count < PROBES_MAX)
        VEC_PUSH(walk->probes, look->read.path);
}

static void test_access(struct walk *walk, const char *path)
{
    VEC_PUSH(walk->looks, (struct look){{.path = path, .access = true}, on_access, NULL});
}

static void read_children(struct walk *walk, const struct look *look, const struct znode *node)
{
    EACH(name, node->children)
        read_value(walk, path_child(&walk->arena, look->read.path, *name), look->review);
}

/* One that no session holds was made by hand, and stands for no broker. */
static void on_registration(struct walk *walk, const struct look *look, const struct znode *node)
{
    if (node->status == ZK_OK && node->owner != 0)
        review_registration(walk->preflight, look->read.path, node->data);
}

static void read_registrations(struct walk *walk, const struct look *look, const struct znode *node)
{
    EACH(name, node->children) {
        const char *path = path_child(&walk->arena, look->read.path, *name);

        VEC_PUSH(walk->looks, (struct look){{.path = path}, on_registration, NULL});
    }
}

static void test_children(struct walk *walk, const struct look *look, const struct znode *node)
{
    EACH(name, node->children)
        test_access(walk, path_child(&walk->arena, look->read.path, *name));
}

static void on_users(struct walk *walk, const struct look *look, const struct znode *node)
{
    read_children(walk, look, node);
    EACH(name, node->children) {
        const char *user = path_child(&walk->arena, look->read.path, *name);

        list(walk, path_child(&walk->arena, user, "clients"), read_children, look->review);
    }
}

static void on_cluster_id(struct walk *walk, const struct look *look, const struct znode *node)
{
    struct preflight *preflight = walk->preflight;
    const char *connect = preflight->config->zookeeper_connect;

    walk->has_cluster = node->status == ZK_OK;
    if (walk->has_cluster)
        review_cluster_id(preflight, look->read.path, node->data);
    else if (preflight->cluster_id != NULL)
        FOUND(preflight, IDENTITY,
              "the log directories belong to cluster %s, but ZooKeeper at %s holds no cluster",
              preflight->cluster_id, connect);
    else
        FOUND(preflight, DIRECTORY, "neither log.dirs nor ZooKeeper at %s holds a cluster",
              connect);
}

/* Rookery makes its folder before it founds a cluster, and this look comes after that one. */
static void on_own_folder(struct walk *walk, const struct look *look, const struct znode *node)
{
    (void)look;
    walk->preflight->takeover |= walk->has_cluster && node->status == ZK_NO_NODE;
}

/* Kafka's tool for ZooKeeper's ACLs leaves an empty one. */
static void on_migration(struct walk *walk, const struct look *look, const struct znode *node)
{
    if (node->status == ZK_OK && node->data.len > 0)
        FOUND_ON_TAKEOVER(walk->preflight, KRAFT, "ZooKeeper has %s, so a migration has begun",
                          look->read.path);
}

/* The file has their key, and is refused for it, if they are still of any use. */
static void on_tokens(struct walk *walk, const struct look *look, const struct znode *node)
{
    if (node->children.count > 0)
        FOUND(walk->preflight, IGNORED_ZNODE, "%s: no one can log in with these %zu tokens",
              look->read.path, node->children.count);
}

static void plan_glance(struct walk *walk)
{
    int32_t id = walk->preflight->broker_id;

    VEC_PUSH(walk->looks, (struct look){{.path = PATH_CLUSTER_ID}, on_cluster_id, NULL});
    VEC_PUSH(walk->looks, (struct look){{.path = "/rookery"}, on_own_folder, NULL});
    VEC_PUSH(walk->looks, (struct look){{.path = PATH_MIGRATION}, on_migration, NULL});
    read_value(walk, PATH_CONTROLLER, review_controller);
    list(walk, PATH_BROKERS, read_registrations, NULL);
    test_access(walk, PATH_BROKERS);
    if (id >= 0)
        read_value(walk, path_broker_config(&walk->arena, id), review_broker_settings);
}

static void test_each(struct walk *walk, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(paths[i], PATH_BROKERS) != 0)
            test_access(walk, paths[i]);
}

static void plan_takeover(struct walk *walk)
{
    static const char *const others[] = {"/", "/admin", PATH_CONTROLLER_EPOCH};
    size_t count;
    const char *const *paths = paths_base(&count);

    test_each(walk, others, ARRAY_LEN(others));
    test_each(walk, paths, count);
    if (walk->preflight->config->authorizer) {
        paths = acl_base_paths(&walk->arena, &count);
        test_each(walk, paths, count);
    }
    list(walk, PATH_TOPICS, test_children, NULL);
    list(walk, PATH_TOPIC_CONFIGS, read_children, review_topic_settings);
    read_value(walk, PATH_CLUSTER_CONFIG, review_broker_settings);
    if (!walk->preflight->reports)
        return;
    list(walk, PATH_USER_CONFIGS, on_users, review_quotas);
    list(walk, PATH_CLIENT_CONFIGS, read_children, review_quotas);
    list(walk, "/config/ips", read_children, review_quotas);
    list(walk, PATH_TOKENS, on_tokens, NULL);
}

/* The walk ------------------------------------------------------------------------------------ */

static void note_progress(struct walk *walk)
{
    walk->drops = 0;
    timer_start(&walk->deadline, walk->timeout_ms);
}

static void on_probed(void *context, struct zk_outcome outcome)
{
    struct walk *walk = context;

    if (outcome.status == ZK_DENIED)
        note_denial(walk, "change", walk->probes.items[walk->probed]);
    note_progress(walk);
    if (++walk->probed == walk->probes.count)
        finish(walk);
}

/* Only the server knows whom it takes us for: there are digests, addresses, a proxy's certificate
 * and super users. It looks at the ACL before the version, so its refusal of a write that cannot
 * succeed tells. Were the first version right after all, the second would then be wrong. */
static void probe(struct walk *walk, const char *path)
{
    struct zk_op ops[] = {{ZK_SET, path, SLICE_EMPTY, NO_SUCH_VERSION},
                          {ZK_CHECK, path, SLICE_EMPTY, NO_SUCH_VERSION}};

    zk_write(walk->scope, ops, ARRAY_LEN(ops), on_probed);
}

static void step(struct walk *walk);

static void on_read(void *context, const struct znode *nodes)
{
    struct walk *walk = context;

    for (size_t i = 0; i < walk->batch; i++) {
        struct look look = walk->looks.items[walk->answered++]; /* The list may move. */

        if (nodes[i].status == ZK_OK || nodes[i].status == ZK_NO_NODE)
            look.done(walk, &look, &nodes[i]);
        else if (nodes[i].status == ZK_DENIED)
            note_denial(walk, look.read.access ? "use" : "read", look.read.path);
        else
            FOUND_ON_TAKEOVER(walk->preflight, UNREADABLE, "%s: %s", look.read.path,
                              zk_status_text(nodes[i].status));
    }
    step(walk);
}

static void step(struct walk *walk)
{
    struct zk_read reads[BATCH_MAX];

    note_progress(walk);
    if (walk->answered == walk->looks.count && walk->preflight->takeover && !walk->went_deep) {
        walk->went_deep = true;
        plan_takeover(walk);
    }
    walk->batch = MIN(walk->looks.count - walk->answered, BATCH_MAX);
    for (size_t i = 0; i < walk->batch; i++)
        reads[i] = walk->looks.items[walk->answered + i].read;

    if (walk->batch > 0) {
        zk_read(walk->scope, reads, walk->batch, on_read);
    } else if (walk->probes.count > 0) {
        EACH(path, walk->probes)
            probe(walk, *path);
    } else {
        finish(walk);
    }
}

static void on_disconnected(void *context)
{
    struct walk *walk = context;

    if (++walk->drops < DROPS_MAX)
        return;
    FOUND(
        walk->preflight, ZOOKEEPER_SASL,
        "ZooKeeper at %s ends each session at its first request, as it does if it demands a login",
        walk->preflight->config->zookeeper_connect);
    finish(walk);
}

static void on_deadline(struct timer *timer)
{
    struct walk *walk = CONTAINER_OF(timer, struct walk, deadline);
    const char *trouble = zk_trouble(walk->zk);

    if (trouble == NULL && !walk->preflight->reports) { /* It is only slow. */
        timer_start(timer, walk->timeout_ms);
        return;
    }
    FOUND(walk->preflight, ZOOKEEPER_AWAY,
          "cannot reach ZooKeeper at %s within %" PRId64 " ms (%s)",
          walk->preflight->config->zookeeper_connect, walk->timeout_ms,
          trouble ? trouble : "it is connected; raise --timeout");
    finish(walk);
}

void preflight_review_tree(struct preflight *preflight, struct zk *zk, int64_t timeout_ms,
                           void (*done)(struct preflight *preflight))
{
    static const struct zk_listener listener = {.disconnected = on_disconnected, .closing = finish};
    struct walk *walk = xmalloc(sizeof *walk);

    *walk = (struct walk){.preflight = preflight, .zk = zk, .timeout_ms = timeout_ms, .done = done};
    walk->scope = zk_scope_new(zk, &listener, walk);
    timer_init(&walk->deadline, zk_loop(zk), on_deadline);
    plan_glance(walk);
    step(walk);
}

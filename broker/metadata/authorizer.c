/* authorizer.c - A table of the ACLs' znodes and folders, and a queue of those to read again.
 *
 * Changes are gathered until nothing is left to read, and then take effect together. ZooKeeper
 * reports a change before it shows any later one, so a permission does not overtake the denial
 * that was written to limit it. */
#include "broker/metadata/authorizer.h"

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/logging.h"
#include "common/zk/acl_znodes.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/session.h"

enum {
    READS_MAX = 256, /* In slices, so that a failover can get in between. */
    RETRY_MS = 1000,
    GATHER_MAX_MS = 1000, /* A stream of changes must not put off a revocation for ever. */
};

struct entry {
    char *path;
    struct acl_pattern pattern; /* Its name is the end of `path`, and is empty for a folder. */
    bool is_folder;
    bool forbidden;            /* ZooKeeper's own ACLs keep us out, and then it sets no watch. */
    int64_t zxid;              /* Of the value last read; 0 for none. */
    struct entry *prev, *next; /* `prev` is NULL unless it is stale. */
    UT_hash_handle hh;
};

struct authorizer {
    struct acl_options options;
    const char *cluster_id;

    /* The control thread's. */
    struct loop *loop;
    struct zk_scope *scope;
    struct task read_stale;
    struct timer retry;
    struct entry *entries, *stale;
    struct entry *reading[READS_MAX];
    size_t reading_count;
    bool busy;
    bool wants_round;  /* Even if nothing is stale. */
    bool reconnected;  /* Perhaps to a server that has lost its data. */
    const char *doubt; /* Why that server is not believed, as last logged. */
    VEC(struct acl_resource) changes;
    struct arena gathered;
    int64_t gathering_since_ms;
    struct acl_waiter *waiters;

    pthread_mutex_t mutex; /* Guards `set`, which only the control thread changes. */
    struct acl_set *set;
    _Atomic int64_t version;
    size_t view_count;
    struct acl_view views[];
};

static struct entry *find(const struct authorizer *authorizer, const char *path)
{
    struct entry *entry;

    HASH_FIND_STR(authorizer->entries, path, entry);
    return entry;
}

static void mark_stale(struct authorizer *authorizer, struct entry *entry)
{
    if (entry->prev == NULL)
        DL_APPEND(authorizer->stale, entry);
    loop_post(authorizer->loop, &authorizer->read_stale);
}

static struct entry *add(struct authorizer *authorizer, const char *path,
                         struct acl_pattern pattern)
{
    struct entry *entry = xmalloc(sizeof *entry);
    size_t len = strlen(path);

    *entry = (struct entry){.path = xstrdup(path), .pattern = pattern};
    entry->pattern.name.data = (const uint8_t *)entry->path + len - pattern.name.len;
    HASH_ADD_KEYPTR(hh, authorizer->entries, entry->path, len, entry);
    mark_stale(authorizer, entry);
    return entry;
}

static void drop(struct authorizer *authorizer, struct entry *entry)
{
    HASH_DEL(authorizer->entries, entry);
    free(entry->path);
    free(entry);
}

static void gather(struct authorizer *authorizer, struct acl_resource change)
{
    if (authorizer->changes.count == 0)
        authorizer->gathering_since_ms = clock_monotonic_ms();
    change.pattern.name = arena_copy(&authorizer->gathered, change.pattern.name);
    VEC_PUSH(authorizer->changes, change);
}

static void complain(const struct entry *entry, const char *why)
{
    LOG_ERROR("cannot use the ACLs in %s: %s; until that is mended, all but super.users are denied "
              "what they cover",
              entry->path, why);
}

/* A folder that cannot be listed may hold any denial. The empty prefix covers every name. */
static void gather_folders(struct authorizer *authorizer, enum acl_type type, struct arena *arena)
{
    gather(
        authorizer,
        (struct acl_resource){
            .pattern = {type, ACL_PREFIXED, SLICE_EMPTY},
            .unreadable = find(authorizer, path_acl_folder(arena, type, ACL_LITERAL))->forbidden ||
                          find(authorizer, path_acl_folder(arena, type, ACL_PREFIXED))->forbidden});
}

static void take_folder(struct authorizer *authorizer, const struct entry *folder,
                        const struct znode *node, bool was_forbidden)
{
    struct arena arena = {0};

    if (folder->forbidden != was_forbidden)
        gather_folders(authorizer, folder->pattern.type, &arena);
    EACH(name, node->children) {
        const char *path = path_child(&arena, folder->path, *name);
        struct acl_pattern pattern = folder->pattern;

        pattern.name = slice_of(*name);
        if (find(authorizer, path) == NULL)
            add(authorizer, path, pattern);
    }
    arena_free(&arena);
}

static void take_pattern(struct authorizer *authorizer, struct entry *entry,
                         const struct znode *node, bool was_forbidden)
{
    struct acl_resource change = {.pattern = entry->pattern, .unreadable = entry->forbidden};
    struct error err;

    if (node->modified_zxid != entry->zxid || entry->forbidden != was_forbidden) {
        if (node->status == ZK_OK &&
            !acl_znode_decode(&entry->pattern, node->data, &authorizer->gathered, &change, &err))
            complain(entry, err.message);
        entry->zxid = node->modified_zxid;
        gather(authorizer, change);
    }
    if (node->status == ZK_NO_NODE && entry->prev == NULL)
        drop(authorizer, entry);
}

static void take(struct authorizer *authorizer, struct entry *entry, const struct znode *node)
{
    bool was_forbidden = entry->forbidden;

    entry->forbidden = node->status != ZK_OK && node->status != ZK_NO_NODE;
    if (entry->forbidden && !was_forbidden)
        complain(entry, zk_status_text(node->status));
    if (entry->forbidden && !timer_pending(&authorizer->retry))
        timer_start(&authorizer->retry, RETRY_MS);
    if (entry->is_folder)
        take_folder(authorizer, entry, node, was_forbidden);
    else
        take_pattern(authorizer, entry, node, was_forbidden);
}

static void publish(struct authorizer *authorizer)
{
    struct acl_set *old = authorizer->set;

    if (old != NULL && authorizer->changes.count == 0)
        return;

    struct acl_set *set = acl_set_update(old, authorizer->changes.items, authorizer->changes.count);
    pthread_mutex_lock(&authorizer->mutex);
    authorizer->set = set;
    authorizer->version++;
    pthread_mutex_unlock(&authorizer->mutex);
    acl_set_release(old);
    authorizer->changes.count = 0;
    arena_free(&authorizer->gathered);
}

void authorizer_cancel(struct authorizer *authorizer, struct acl_waiter *waiter)
{
    if (waiter->prev == NULL)
        return;
    INVARIANT(authorizer->waiters != NULL);
    DL_DELETE(authorizer->waiters, waiter);
    waiter->prev = NULL;
}

/* One that is woken may wait again, and then it and the rest have another round to wait for. */
static void wake_waiters(struct authorizer *authorizer)
{
    while (authorizer->waiters != NULL && !authorizer->wants_round) {
        struct acl_waiter *waiter = authorizer->waiters;

        authorizer_cancel(authorizer, waiter);
        waiter->done(waiter);
    }
}

/* NULL if the server holds this cluster. A garbled id passes, as it does for the registration. */
static const char *doubt_of(const struct authorizer *authorizer, const struct znode *cluster_id)
{
    struct arena arena = {0};
    const char *id = cluster_id_decode(cluster_id->data, &arena, &(struct error){0});
    const char *doubt = NULL;

    if (cluster_id->status == ZK_NO_NODE)
        doubt = "is missing";
    else if (cluster_id_being_restored(cluster_id->data, &arena) != NULL)
        doubt = "shows a restore under way";
    else if (id != NULL && strcmp(id, authorizer->cluster_id) != 0)
        doubt = "is another cluster's";
    arena_free(&arena);
    return doubt;
}

static void on_read(void *context, const struct znode *nodes)
{
    struct authorizer *authorizer = context;
    const char *doubt = authorizer->reconnected ? doubt_of(authorizer, &nodes[0]) : NULL;

    if (doubt != NULL && doubt != authorizer->doubt)
        LOG_WARN("keeping the ACLs as they were, and following no change, while " PATH_CLUSTER_ID
                 " in ZooKeeper %s",
                 doubt);
    authorizer->doubt = doubt;
    /* A server that lost its data is no sign that ACLs were deleted, which could let anyone in. */
    if (doubt != NULL) {
        for (size_t i = 0; i < authorizer->reading_count; i++)
            mark_stale(authorizer, authorizer->reading[i]);
        authorizer->wants_round = true;
        authorizer->busy = false;
        loop_cancel(authorizer->loop, &authorizer->read_stale);
        timer_start(&authorizer->retry, RETRY_MS);
        return;
    }
    authorizer->busy = authorizer->reconnected = false;
    for (size_t i = 0; i < authorizer->reading_count; i++)
        take(authorizer, authorizer->reading[i], &nodes[1 + i]);
    if (authorizer->stale == NULL) {
        publish(authorizer);
        wake_waiters(authorizer);
    } else if (authorizer->set != NULL &&
               clock_monotonic_ms() - authorizer->gathering_since_ms > GATHER_MAX_MS) {
        publish(authorizer);
    }
    loop_post(authorizer->loop, &authorizer->read_stale);
}

static void read_stale(struct task *task)
{
    struct authorizer *authorizer = CONTAINER_OF(task, struct authorizer, read_stale);
    struct zk_read reads[1 + READS_MAX] = {{.path = PATH_CLUSTER_ID}};
    size_t count = 0;

    if (authorizer->scope == NULL || authorizer->busy ||
        (authorizer->stale == NULL && !authorizer->wants_round))
        return;
    while (authorizer->stale != NULL && count < READS_MAX) {
        struct entry *entry = authorizer->stale;

        DL_DELETE(authorizer->stale, entry);
        entry->prev = NULL;
        authorizer->reading[count++] = entry;
        reads[count] = (struct zk_read){entry->path, .children = entry->is_folder, .watch = true};
    }
    authorizer->reading_count = count;
    authorizer->busy = true;
    authorizer->wants_round = false;
    zk_read_fresh(authorizer->scope, reads, 1 + count, on_read);
}

static void on_retry(struct timer *timer)
{
    struct authorizer *authorizer = CONTAINER_OF(timer, struct authorizer, retry);

    for (struct entry *entry = authorizer->entries; entry != NULL; entry = entry->hh.next)
        if (entry->forbidden)
            mark_stale(authorizer, entry);
    loop_post(authorizer->loop, &authorizer->read_stale);
}

static void on_changed(void *context, const char *path)
{
    struct authorizer *authorizer = context;
    struct entry *entry = path != NULL ? find(authorizer, path) : NULL;

    if (entry != NULL)
        mark_stale(authorizer, entry);
    authorizer->reconnected |= path == NULL;
    for (entry = authorizer->entries; path == NULL && entry != NULL; entry = entry->hh.next)
        mark_stale(authorizer, entry);
}

static void on_closing(void *context)
{
    struct authorizer *authorizer = context;

    zk_scope_free(authorizer->scope);
    authorizer->scope = NULL;
    timer_stop(&authorizer->retry);
    loop_cancel(authorizer->loop, &authorizer->read_stale);
}

/* If it failed, a missing folder holds no ACLs, and whoever first adds one is told why. */
static void on_folders_made(void *context, struct zk_outcome outcome)
{
    (void)context;
    (void)outcome;
}

struct authorizer *authorizer_new(struct node *node)
{
    static const struct zk_listener listener = {.changed = on_changed, .closing = on_closing};
    struct authorizer *authorizer =
        xcalloc(1, sizeof *authorizer + node->workers.count * sizeof *authorizer->views);
    struct arena arena = {0};
    size_t count;
    const char *const *folders = acl_base_paths(&arena, &count);

    authorizer->options =
        (struct acl_options){node->config->super_users, node->config->allow_everyone_if_no_acl};
    authorizer->cluster_id = node->cluster_id;
    authorizer->loop = node->control;
    authorizer->scope = zk_scope_new(node->zk, &listener, authorizer);
    authorizer->read_stale.run = read_stale;
    authorizer->view_count = node->workers.count;
    pthread_mutex_init(&authorizer->mutex, NULL);
    timer_init(&authorizer->retry, node->control, on_retry);

    zk_make_paths(authorizer->scope, folders, count, on_folders_made);
    for (enum acl_type type = ACL_TOPIC; type < ACL_TYPE_END; type++)
        for (enum acl_pattern_type kind = ACL_LITERAL; kind < ACL_PATTERN_TYPE_END; kind++)
            add(authorizer, path_acl_folder(&arena, type, kind),
                (struct acl_pattern){type, kind, SLICE_EMPTY})
                ->is_folder = true;
    arena_free(&arena);
    return authorizer;
}

void authorizer_await(struct authorizer *authorizer, struct acl_waiter *waiter)
{
    DL_APPEND(authorizer->waiters, waiter);
    authorizer->wants_round = true;
    loop_post(authorizer->loop, &authorizer->read_stale);
}

void authorizer_free(struct authorizer *authorizer)
{
    if (authorizer == NULL)
        return;
    while (authorizer->entries != NULL)
        drop(authorizer, authorizer->entries);
    for (size_t i = 0; i < authorizer->view_count; i++)
        acl_set_release(authorizer->views[i].set);
    acl_set_release(authorizer->set);
    VEC_FREE(authorizer->changes);
    arena_free(&authorizer->gathered);
    free(authorizer);
}

/* The caller releases its set. */
static struct acl_view current(struct authorizer *authorizer)
{
    pthread_mutex_lock(&authorizer->mutex);
    INVARIANT(authorizer->set != NULL);
    struct acl_view view = {acl_set_retain(authorizer->set), authorizer->version};
    pthread_mutex_unlock(&authorizer->mutex);
    return view;
}

struct acl_view authorizer_view(struct authorizer *authorizer, size_t worker)
{
    struct acl_view *view = &authorizer->views[worker];

    if (view->set == NULL || view->version != authorizer->version) {
        acl_set_release(view->set);
        *view = current(authorizer);
    }
    return *view;
}

struct acl_client authorizer_client(const struct authorizer *authorizer, struct slice principal,
                                    const char *host)
{
    return acl_client_of(&authorizer->options, principal, host);
}

bool authorizer_trusts_as_broker(struct authorizer *authorizer, struct slice principal,
                                 const char *host)
{
    if (authorizer == NULL)
        return true;

    struct acl_set *set = current(authorizer).set;
    struct acl_client client = authorizer_client(authorizer, principal, host);
    bool trusted =
        acl_allows(set, &client, ACL_CLUSTER_ACTION, ACL_CLUSTER, slice_of(ACL_CLUSTER_NAME));

    acl_set_release(set);
    return trusted;
}

struct acl_resources authorizer_find(struct authorizer *authorizer, const struct acl_filter *filter,
                                     struct arena *arena)
{
    struct acl_set *set = current(authorizer).set;
    struct acl_resources found = acl_set_find(set, filter, arena);

    acl_set_release(set);
    return found;
}

/* live_settings.c - A table of znodes by path, and a queue of those to read again. */
#include "broker/metadata/live_settings.h"

#include "broker/metadata/alerts.h"
#include "common/base/containers.h"
#include "common/base/logging.h"
#include "common/base/topic_name.h"
#include "common/config/inert.h"
#include "common/zk/paths.h"
#include "common/zk/session.h"

#include <stdio.h>

enum {
    /* After a reconnection all are read again. In slices, a failover can get in between. */
    READS_MAX = 256,
    PATH_MAX_BYTES = sizeof PATH_TOPIC_CONFIGS + TOPIC_NAME_MAX + 1,
};

struct entry {
    char *path;
    enum config_scope scope;
    struct uuid topic_id;
    struct stored_settings stored;
    int64_t zxid;    /* Of the value last read; 0 for none. */
    int64_t version; /* At its last change; 0 until it has been read. */
    bool wanted;     /* Since the last sweep. */
    bool vanished;   /* Its znode is missing, and the next read is to ask if its topic is too. */

    struct entry *prev, *next; /* `prev` is NULL unless it is stale. */
    bool reading;              /* The read in flight is this entry's, and not a namesake's. */
    bool reading_topic;        /* The read after that one is of the topic's own znode. */
    UT_hash_handle hh;
};

struct live_settings {
    struct node *node;
    struct task *on_change;

    /* The control thread's. */
    struct zk_scope *scope;
    struct task read_stale;
    struct zk_read reads[READS_MAX];
    size_t read_count;
    struct arena read_paths;

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t progress;
    struct entry *entries;
    struct entry *cluster, *broker;
    struct entry *stale;
    size_t unread;
    int64_t version;
    bool closed;
};

static struct entry *find(const struct live_settings *live, const char *path)
{
    struct entry *entry;

    HASH_FIND_STR(live->entries, path, entry);
    return entry;
}

static void mark_stale(struct live_settings *live, struct entry *entry)
{
    if (entry->prev != NULL)
        return;
    /* An order is waiting for one that was never read. */
    if (entry->version == 0)
        DL_PREPEND(live->stale, entry);
    else
        DL_APPEND(live->stale, entry);
    loop_post(live->node->control, &live->read_stale);
}

static void unmark_stale(struct live_settings *live, struct entry *entry)
{
    if (entry->prev == NULL)
        return;
    INVARIANT(live->stale != NULL);
    DL_DELETE(live->stale, entry);
    entry->prev = NULL;
}

static struct entry *add(struct live_settings *live, enum config_scope scope, const char *path)
{
    struct entry *entry = xmalloc(sizeof *entry);

    *entry = (struct entry){.path = xstrdup(path), .scope = scope};
    HASH_ADD_KEYPTR(hh, live->entries, entry->path, strlen(path), entry);
    live->unread++;
    mark_stale(live, entry);
    return entry;
}

static void drop(struct live_settings *live, struct entry *entry)
{
    live->unread -= entry->version == 0;
    unmark_stale(live, entry);
    HASH_DEL(live->entries, entry);
    overrides_free(&entry->stored.overrides);
    free(entry->path);
    free(entry);
}

/* The control thread -------------------------------------------------------------------------- */

static int64_t rate_of(const struct live_settings *live, const char *name)
{
    const struct override *found = overrides_find(&live->broker->stored.overrides, slice_of(name));

    if (found == NULL)
        found = overrides_find(&live->cluster->stored.overrides, slice_of(name));
    return found != NULL ? strtoll(found->value, NULL, 10) : RATE_UNLIMITED;
}

static void warn(const struct entry *entry, const char *why)
{
    LOG_WARN("ignoring what is unusable in %s: %s; %s", entry->path, why,
             entry->stored.complete
                 ? "the last good values hold"
                 : "nothing that it covers is deleted or compacted until that is mended");
}

static void take(struct live_settings *live, struct entry *entry, const struct znode *node)
{
    struct error err;

    if (entry->version != 0 && node->modified_zxid == entry->zxid)
        return;

    bool usable = stored_settings_take(&entry->stored, entry->scope, node, &err);
    entry->vanished = entry->scope == SCOPE_TOPIC && node->status == ZK_NO_NODE;
    if (!usable && !entry->vanished)
        warn(entry, err.message);
    else if (usable && entry->version != 0)
        LOG_INFO("applying the settings in %s", entry->path);
    EACH(item, entry->stored.overrides)
        if (inert_setting_find(slice_of(item->name)) != NULL)
            LOG_WARN("%s in %s has no effect on a Rookery broker", item->name, entry->path);

    /* The controller raises the alert for the others. */
    if (entry == live->broker && !usable)
        alerts_raise(live->node->alerts, ALERT_REJECTED_EDIT, slice_of(entry->path),
                     "ignoring what is unusable in %s: %s", entry->path, err.message);
    else if (entry == live->broker)
        alerts_clear(live->node->alerts, ALERT_REJECTED_EDIT, slice_of(entry->path));

    if (entry->scope == SCOPE_BROKER) {
        throttle_set_rate(&live->node->leader_throttle, rate_of(live, LEADER_THROTTLED_RATE));
        throttle_set_rate(&live->node->follower_throttle, rate_of(live, FOLLOWER_THROTTLED_RATE));
    }
    if (entry->version != 0)
        loop_post(live->node->orders, live->on_change);
    else if (--live->unread == 0)
        pthread_cond_broadcast(&live->progress);
    entry->zxid = node->modified_zxid;
    entry->version = ++live->version;
    if (entry->vanished)
        mark_stale(live, entry);
}

static void on_read(void *context, const struct znode *nodes)
{
    struct live_settings *live = context;

    pthread_mutex_lock(&live->mutex);
    for (size_t i = 0; i < live->read_count; i++) {
        struct entry *entry = find(live, live->reads[i].path);

        if (entry != NULL && entry->reading) {
            entry->reading = false;
            take(live, entry, &nodes[i]);
            /* A deletion removes the topic's own znode first. */
            if (entry->reading_topic && nodes[i].status == ZK_NO_NODE &&
                nodes[i + 1].status != ZK_NO_NODE)
                warn(entry, "it is missing");
        }
    }
    pthread_mutex_unlock(&live->mutex);
    live->read_count = 0;
    arena_free(&live->read_paths);
    loop_post(live->node->control, &live->read_stale);
}

static void read_stale(struct task *task)
{
    struct live_settings *live = CONTAINER_OF(task, struct live_settings, read_stale);

    if (live->scope == NULL || live->read_count > 0)
        return;
    pthread_mutex_lock(&live->mutex);
    while (live->stale != NULL && live->read_count + 2 <= READS_MAX) {
        struct entry *entry = live->stale;
        struct slice path = arena_copy(&live->read_paths, slice_of(entry->path));

        live->reads[live->read_count++] =
            (struct zk_read){.path = (const char *)path.data, .watch = true};
        if (entry->vanished) {
            struct slice topic = slice_of(path_child_name(entry->path, PATH_TOPIC_CONFIGS));

            live->reads[live->read_count++] =
                (struct zk_read){.path = path_topic(&live->read_paths, topic)};
        }
        entry->reading_topic = entry->vanished;
        entry->vanished = false;
        entry->reading = true;
        unmark_stale(live, entry);
    }
    pthread_mutex_unlock(&live->mutex);
    if (live->read_count > 0)
        zk_read_fresh(live->scope, live->reads, live->read_count, on_read);
}

static void on_changed(void *context, const char *path)
{
    struct live_settings *live = context;

    pthread_mutex_lock(&live->mutex);
    struct entry *entry = path != NULL ? find(live, path) : NULL;
    if (entry != NULL)
        mark_stale(live, entry);
    for (entry = live->entries; path == NULL && entry != NULL; entry = entry->hh.next)
        mark_stale(live, entry);
    pthread_mutex_unlock(&live->mutex);
}

static void on_closing(void *context)
{
    struct live_settings *live = context;

    zk_scope_free(live->scope);
    live->scope = NULL;
    pthread_mutex_lock(&live->mutex);
    live->closed = true;
    pthread_cond_broadcast(&live->progress);
    pthread_mutex_unlock(&live->mutex);
}

static void start(void *argument)
{
    static const struct zk_listener listener = {.changed = on_changed, .closing = on_closing};
    struct live_settings *live = argument;
    struct arena arena = {0};

    live->scope = zk_scope_new(live->node->zk, &listener, live);
    live->cluster = add(live, SCOPE_BROKER, PATH_CLUSTER_CONFIG);
    live->broker = add(live, SCOPE_BROKER, path_broker_config(&arena, live->node->id));
    arena_free(&arena);
}

void live_settings_note(struct live_settings *live, const char *path, const struct znode *node)
{
    pthread_mutex_lock(&live->mutex);
    struct entry *entry = find(live, path);
    /* An entry's first read must be one that began after it was made. */
    if (entry != NULL && entry->version != 0)
        take(live, entry, node);
    pthread_mutex_unlock(&live->mutex);
}

bool live_settings_copy(struct live_settings *live, const char *path, struct stored_settings *out)
{
    *out = (struct stored_settings){0};
    pthread_mutex_lock(&live->mutex);
    const struct entry *entry = find(live, path);
    bool known = entry != NULL && entry->version != 0;
    if (known)
        *out = (struct stored_settings){overrides_copy(&entry->stored.overrides),
                                        entry->stored.complete};
    pthread_mutex_unlock(&live->mutex);
    return known;
}

/* The orders thread --------------------------------------------------------------------------- */

struct topic_path {
    char text[PATH_MAX_BYTES];
};

static struct topic_path path_of(struct slice topic)
{
    struct topic_path path;

    snprintf(path.text, sizeof path.text, PATH_TOPIC_CONFIGS "/%.*s", SLICE_ARGS(topic));
    return path;
}

static bool is_of(const struct entry *entry, struct uuid id)
{
    return uuid_is_zero(id) || uuid_is_zero(entry->topic_id) || uuid_equal(id, entry->topic_id);
}

void live_settings_follow(struct live_settings *live, struct slice topic, struct uuid id)
{
    struct topic_path path = path_of(topic);

    pthread_mutex_lock(&live->mutex);
    struct entry *entry = find(live, path.text);
    if (entry != NULL && !is_of(entry, id)) {
        drop(live, entry);
        entry = NULL;
    }
    if (entry == NULL)
        entry = add(live, SCOPE_TOPIC, path.text);
    if (!uuid_is_zero(id))
        entry->topic_id = id;
    pthread_mutex_unlock(&live->mutex);
}

bool live_settings_await(struct live_settings *live)
{
    pthread_mutex_lock(&live->mutex);
    loop_excuse(true);
    while (live->unread > 0 && !live->closed)
        pthread_cond_wait(&live->progress, &live->mutex);
    loop_excuse(false);
    bool ok = live->unread == 0;
    pthread_mutex_unlock(&live->mutex);
    return ok;
}

int64_t live_settings_version(struct live_settings *live)
{
    pthread_mutex_lock(&live->mutex);
    int64_t version = live->version;
    pthread_mutex_unlock(&live->mutex);
    return version;
}

static bool is_listed(const struct live_settings *live, const struct entry *entry, const char *name,
                      int32_t index)
{
    const struct override *list = overrides_find(&entry->stored.overrides, slice_of(name));

    return list != NULL && throttled_replicas_include(slice_of(list->value), index, live->node->id);
}

static struct partition_settings resolve(const struct live_settings *live,
                                         const struct entry *entry, int32_t index)
{
    struct layers layers = {&entry->stored.overrides, &live->broker->stored.overrides,
                            &live->cluster->stored.overrides, live->node->config};
    struct partition_settings settings = {
        .config = layers_resolve(&layers),
        .throttled_as_leader = is_listed(live, entry, LEADER_THROTTLED_REPLICAS, index),
        .throttled_as_follower = is_listed(live, entry, FOLLOWER_THROTTLED_REPLICAS, index),
    };

    /* What could not be read may have said to keep everything. */
    if (!entry->stored.complete || !live->broker->stored.complete ||
        !live->cluster->stored.complete)
        settings.config.cleanup_held = true;
    return settings;
}

bool live_settings_get(struct live_settings *live, struct slice topic, struct uuid id,
                       int32_t index, int64_t since, struct partition_settings *out)
{
    struct topic_path path = path_of(topic);
    bool changed = false;

    pthread_mutex_lock(&live->mutex);
    struct entry *entry = find(live, path.text);
    if (entry != NULL && is_of(entry, id)) {
        entry->wanted = true;
        changed = entry->version > since || live->broker->version > since ||
                  live->cluster->version > since;
    }
    if (changed)
        *out = resolve(live, entry, index);
    pthread_mutex_unlock(&live->mutex);
    return changed;
}

void live_settings_sweep(struct live_settings *live)
{
    struct entry *entry, *next;

    pthread_mutex_lock(&live->mutex);
    HASH_ITER(hh, live->entries, entry, next) {
        if (entry->wanted || entry->scope == SCOPE_BROKER)
            entry->wanted = false;
        else
            drop(live, entry);
    }
    pthread_mutex_unlock(&live->mutex);
}

/* A thread that may block --------------------------------------------------------------------- */

struct live_settings *live_settings_new(struct node *node, struct task *on_change)
{
    struct live_settings *live = xmalloc(sizeof *live);

    *live = (struct live_settings){.node = node,
                                   .on_change = on_change,
                                   .read_stale.run = read_stale,
                                   .mutex = PTHREAD_MUTEX_INITIALIZER,
                                   .progress = PTHREAD_COND_INITIALIZER};
    loop_call(node->control, start, live);
    return live;
}

void live_settings_free(struct live_settings *live)
{
    if (live == NULL)
        return;
    while (live->entries != NULL)
        drop(live, live->entries);
    arena_free(&live->read_paths);
    free(live);
}

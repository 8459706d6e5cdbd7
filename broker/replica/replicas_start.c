/* replicas_start.c - Opens the log directories, and fills the table from those that can be read. */
#include "broker/replica/cleaner.h"
#include "broker/replica/proposer.h"
#include "broker/replica/replicas_private.h"
#include "broker/replica/warden.h"
#include "common/base/logging.h"

/* False if the error is not the disk's, or no other directory could take over. */
static bool leave_unread(struct replicas *replicas, const char *path, const struct error *err)
{
    if ((err->code != ERR_KAFKA_STORAGE_ERROR && err->code != ERR_DISK_FULL) ||
        replicas->unread.count + 1 == replicas->node->config->log_dirs.count)
        return false;
    LOG_ERROR("log directory %s is offline: %s. Repair or replace the disk, and restart the broker",
              path, err->message);
    VEC_PUSH(replicas->unread, log_dir_make_absolute(path));
    return true;
}

/* With only blank directories, it could start as a new broker, or join another cluster. */
static bool check_identified(const struct replicas *replicas, struct error *err)
{
    EACH(store, replicas->stores)
        if (log_dir_meta((*store)->dir)->cluster_id != NULL)
            return true;
    return replicas->unread.count == 0 ||
           fail(err, ERR_KAFKA_STORAGE_ERROR,
                "%s is offline, and no other log directory says which broker and cluster this is; "
                "repair it, or take it out of log.dirs",
                replicas->unread.items[0]);
}

static bool open_dirs(struct replicas *replicas, struct error *err)
{
    EACH(path, replicas->node->config->log_dirs) {
        struct log_dir *dir = log_dir_open(*path, err);

        if (dir != NULL)
            VEC_PUSH(replicas->stores,
                     store_new(replicas->node, replicas->warden, dir, replicas->stores.count));
        else if (!leave_unread(replicas, *path, err))
            return false;
    }
    return check_identified(replicas, err);
}

struct replicas *replicas_open(struct node *node, struct error *err)
{
    struct replicas *replicas = xcalloc(1, sizeof *replicas);

    replicas->node = node;
    replicas->warden = warden_new(replicas);
    pthread_rwlock_init(&replicas->lock, NULL);
    if (open_dirs(replicas, err))
        return replicas;
    replicas_close(replicas, &(struct error){0});
    return NULL;
}

struct loading {
    struct replicas *replicas;
    struct store *store;
    partition_list outdated; /* Unlisted, to be erased once every directory is loaded. */
};

/* If the other directory has been used without this one, its log may have been written later. */
static bool supersedes(const struct log *log, const struct store *store,
                       const struct log *other_log, const struct store *other_store)
{
    return log_is_marked_newest(log) && !log_is_marked_newest(other_log) &&
           siblings_include(log_dir_path(other_store->dir), log_dir_meta(store->dir)->directory_id);
}

static bool adopt(void *context, struct log *log, int64_t high_watermark, struct error *err)
{
    struct loading *loading = context;
    struct replicas *replicas = loading->replicas;
    struct store *store = loading->store;
    const struct log_identity *identity = log_identity(log);
    struct partition *twin =
        replicas_peek(replicas, slice_of(identity->topic), identity->partition);

    if (twin != NULL && supersedes(twin->log, twin->store, log, store)) {
        VEC_PUSH(loading->outdated, partition_new(store, replicas->proposer, log, high_watermark));
        store_touch(store, CHECKPOINT_HIGH_WATERMARK);
        store_touch(store, CHECKPOINT_RECOVERY_POINT);
        return true;
    }
    if (twin != NULL && !supersedes(log, store, twin->log, twin->store))
        return fail(err, ERR_INVALID_CONFIG,
                    PARTITION_FORMAT " is in both %s (topic id %s) and %s (topic id %s); move away "
                                     "the copy that is out of date",
                    PARTITION_ARGS(twin), log_dir_path(twin->store->dir),
                    uuid_format(twin->id.topic_id).text, log_dir_path(store->dir),
                    uuid_format(identity->topic_id).text);
    if (twin != NULL) {
        replicas_unlist(replicas, twin);
        VEC_PUSH(loading->outdated, twin);
    }
    replicas_add(replicas, store, log, high_watermark);
    return true;
}

/* A disk's failure comes before any of its logs is adopted. */
static bool load_dirs(struct loading *loading, struct error *err)
{
    struct replicas *replicas = loading->replicas;
    struct store **stores = replicas->stores.items;

    for (size_t i = 0; i < replicas->stores.count;) {
        struct store *store = stores[i];

        loading->store = store;
        if (log_dir_load(store->dir, &replicas->node->config->topic_defaults, adopt, loading,
                         err)) {
            i++;
            continue;
        }
        if (err->code == ERR_KAFKA_STORAGE_ERROR)
            log_dir_mark_failed(store->dir, &(struct error){0});
        if (!leave_unread(replicas, log_dir_path(store->dir), err))
            return false;
        memmove(stores + i, stores + i + 1,
                (--replicas->stores.count - i) * sizeof(struct store *));
        store_stop(store);
        store_free(store);
    }
    return true;
}

/* A disk that fails here has its directory taken offline, and is seen to at the next start. */
static void erase_outdated(struct replicas *replicas, partition_list outdated)
{
    bool settled = replicas->unread.count == 0;
    struct error err;

    EACH(partition, outdated) {
        LOG_INFO(PARTITION_FORMAT ": erasing its log in %s, since it was assigned anew while that "
                                  "directory was offline",
                 PARTITION_ARGS(*partition), log_dir_path((*partition)->store->dir));
        settled &= replicas_erase(*partition, &err);
    }
    for (struct partition *p = replicas->by_name; settled && p != NULL; p = p->by_name.next)
        if (!log_unmark_newest(p->log, &err))
            store_check_error(p->store, &err);
}

static bool meet_siblings(const struct replicas *replicas, struct error *err)
{
    VEC(struct uuid) ids = {0};
    bool ok = true;

    EACH(store, replicas->stores)
        VEC_PUSH(ids, log_dir_meta((*store)->dir)->directory_id);
    struct siblings siblings = {ids.items, ids.count, .all_read = replicas->unread.count == 0};
    EACH(store, replicas->stores)
        ok = ok && log_dir_meet_siblings((*store)->dir, siblings, err);
    VEC_FREE(ids);
    return ok;
}

static bool load_logs(struct replicas *replicas, struct error *err)
{
    struct loading loading = {.replicas = replicas};
    bool ok = load_dirs(&loading, err) && meet_siblings(replicas, err);

    if (ok) {
        erase_outdated(replicas, loading.outdated);
    } else {
        EACH(partition, loading.outdated) {
            log_abandon(partition_take_log(*partition));
            partition_release(*partition);
        }
    }
    VEC_FREE(loading.outdated);
    return ok;
}

bool replicas_load(struct replicas *replicas, struct error *err)
{
    replicas->proposer = proposer_new(replicas->node);
    if (!load_logs(replicas, err))
        return false;
    /* Recovery may have cut a log below its old checkpoints. If they cannot be written now, they
     * can only make the next start suspect a loss again. */
    EACH(store, replicas->stores) {
        if (log_dir_loss((*store)->dir) != NULL) {
            LOG_INFO("%s. Whatever this broker lacks it will fetch from other replicas, before it "
                     "is trusted to lead",
                     log_dir_loss((*store)->dir));
            store_checkpoint(*store, &(struct error){0});
        }
        store_start(*store);
    }
    replicas->janitor = janitor_start(replicas);
    if (replicas->node->config->cleaner_enable)
        replicas->cleaner = cleaner_start(replicas, replicas->janitor);
    replicas->loaded = true;
    warden_start(replicas->warden);
    return true;
}

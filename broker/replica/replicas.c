#include "broker/replica/cleaner.h"
#include "broker/replica/fetcher.h"
#include "broker/replica/proposer.h"
#include "broker/replica/replicas_private.h"
#include "broker/replica/warden.h"
#include "common/base/logging.h"
#include "common/base/topic_name.h"

/* The table ----------------------------------------------------------------------------------- */

struct partition *replicas_peek(const struct replicas *replicas, struct slice topic, int32_t index)
{
    uint8_t key[TOPIC_NAME_MAX + sizeof index];
    struct partition *partition;

    if (topic.len == 0 || topic.len > TOPIC_NAME_MAX)
        return NULL;
    unsigned len = (unsigned)partition_name_key(topic, index, key);
    HASH_FIND(by_name, replicas->by_name, key, len, partition);
    return partition;
}

struct partition *replicas_find(struct replicas *replicas, struct slice topic, int32_t index)
{
    pthread_rwlock_rdlock(&replicas->lock);
    struct partition *partition = replicas_peek(replicas, topic, index);
    if (partition != NULL)
        partition_retain(partition);
    pthread_rwlock_unlock(&replicas->lock);
    return partition;
}

struct partition *replicas_find_by_id(struct replicas *replicas, struct uuid topic_id,
                                      int32_t index)
{
    struct partition_id id = {topic_id, index};
    struct partition *partition;

    pthread_rwlock_rdlock(&replicas->lock);
    HASH_FIND(by_id, replicas->by_id, &id, sizeof id, partition);
    if (partition != NULL)
        partition_retain(partition);
    pthread_rwlock_unlock(&replicas->lock);
    return partition;
}

partition_list replicas_list(struct replicas *replicas)
{
    partition_list list = {0};

    pthread_rwlock_rdlock(&replicas->lock);
    for (struct partition *p = replicas->by_name; p != NULL; p = p->by_name.next) {
        partition_retain(p);
        VEC_PUSH(list, p);
    }
    pthread_rwlock_unlock(&replicas->lock);
    return list;
}

void partition_list_free(partition_list *list)
{
    EACH(partition, *list)
        partition_release(*partition);
    VEC_FREE(*list);
}

static void index_by_id(struct replicas *replicas, struct partition *partition)
{
    if (uuid_is_zero(partition->id.topic_id))
        return;
    pthread_rwlock_wrlock(&replicas->lock);
    HASH_ADD(by_id, replicas->by_id, id, sizeof partition->id, partition);
    pthread_rwlock_unlock(&replicas->lock);
}

struct partition *replicas_add(struct replicas *replicas, struct store *store, struct log *log,
                               int64_t high_watermark)
{
    struct partition *partition = partition_new(store, replicas->proposer, log, high_watermark);

    store_add(store, partition);
    pthread_rwlock_wrlock(&replicas->lock);
    HASH_ADD_KEYPTR(by_name, replicas->by_name, partition->name_key,
                    (unsigned)partition->name_key_len, partition);
    pthread_rwlock_unlock(&replicas->lock);
    index_by_id(replicas, partition);
    return partition;
}

void replicas_unlist(struct replicas *replicas, struct partition *partition)
{
    pthread_rwlock_wrlock(&replicas->lock);
    HASH_DELETE(by_name, replicas->by_name, partition);
    if (!uuid_is_zero(partition->id.topic_id))
        HASH_DELETE(by_id, replicas->by_id, partition);
    pthread_rwlock_unlock(&replicas->lock);
    store_remove(partition->store, partition);
}

static bool is_better_home(const struct store *store, const struct store *than)
{
    if (store->failed || than == NULL)
        return !store->failed;
    if (store->full != than->full)
        return than->full;
    return store->partition_count < than->partition_count;
}

struct partition *replicas_create(struct replicas *replicas, struct slice topic,
                                  struct partition_id id, struct error *err)
{
    struct store *emptiest = NULL;

    EACH(store, replicas->stores)
        if (is_better_home(*store, emptiest))
            emptiest = *store;
    if (emptiest == NULL) {
        error_set(err, ERR_KAFKA_STORAGE_ERROR, "every log directory is offline");
        return NULL;
    }

    char *name = slice_dup(topic);
    struct log *log =
        log_dir_create_log(emptiest->dir, &(struct log_identity){name, id.index, id.topic_id},
                           &replicas->node->config->topic_defaults, err);
    free(name);
    if (log == NULL) {
        store_check_error(emptiest, err);
        return NULL;
    }
    if (replicas->unread.count > 0 && !log_mark_newest(log, err))
        store_check_error(emptiest, err);
    return replicas_add(replicas, emptiest, log, 0);
}

bool replicas_adopt_topic_id(struct replicas *replicas, struct partition *partition,
                             struct uuid topic_id, struct error *err)
{
    pthread_mutex_lock(&partition->store->checkpoint_mutex);
    bool ok = partition_adopt_topic_id(partition, topic_id, err);
    pthread_mutex_unlock(&partition->store->checkpoint_mutex);
    if (ok)
        index_by_id(replicas, partition);
    else
        store_check_error(partition->store, err);
    return ok;
}

static void silence(void *partition)
{
    partition_silence(partition);
}

bool replicas_erase(struct partition *partition, struct error *err)
{
    struct store *store = partition->store;
    struct log *log = partition_take_log(partition);

    loop_call(store->node->home, silence, partition);
    partition_release(partition);
    /* If the checkpoints must wait, a crash before the next ones only looks like a loss. */
    if (!store_checkpoint(store, err) && store->failed) {
        log_abandon(log);
        return false;
    }
    pthread_mutex_lock(&store->checkpoint_mutex);
    bool ok = log_dir_delete_log(store->dir, log, err);
    pthread_mutex_unlock(&store->checkpoint_mutex);
    if (!ok)
        store_check_error(store, err);
    return ok;
}

bool replicas_delete(struct replicas *replicas, struct partition *const *partitions, size_t count,
                     struct error *err)
{
    bool ok = true;

    /* All are unlisted first, so that the checkpoints are written once. */
    for (size_t i = 0; i < count; i++)
        replicas_unlist(replicas, partitions[i]);
    for (size_t i = 0; i < count; i++)
        ok &= replicas_erase(partitions[i], err);
    return ok;
}

bool replicas_check_online(const struct replicas *replicas, struct error *err)
{
    EACH(store, replicas->stores)
        if ((*store)->failed)
            return fail(err, ERR_KAFKA_STORAGE_ERROR, "%s is offline", log_dir_path((*store)->dir));
    return replicas->unread.count == 0 ||
           fail(err, ERR_KAFKA_STORAGE_ERROR, "%s is offline", replicas->unread.items[0]);
}

/* Fetchers ------------------------------------------------------------------------------------ */

static struct fetcher *fetcher_for(struct replicas *replicas, int32_t leader)
{
    struct node *node = replicas->node;

    EACH(fetcher, replicas->fetchers)
        if (fetcher_leader(*fetcher) == leader)
            return *fetcher;

    struct loop *worker = node->workers.items[replicas->fetchers.count % node->workers.count];
    struct fetcher *fetcher = fetcher_new(node, worker, leader);
    VEC_PUSH(replicas->fetchers, fetcher);
    return fetcher;
}

void replicas_route(struct replicas *replicas, struct partition *partition)
{
    struct partition_id id;
    int32_t leader, leader_epoch;
    struct fetcher *fetcher = partition_following(partition, &leader, &leader_epoch, &id)
                                  ? fetcher_for(replicas, leader)
                                  : NULL;

    if (fetcher != NULL && uuid_is_zero(id.topic_id))
        LOG_WARN(PARTITION_FORMAT ": not replicating, because the controller gave no topic id; it "
                                  "needs inter.broker.protocol.version 2.8 or later",
                 PARTITION_ARGS(partition));
    if (partition->fetcher != NULL && partition->fetcher != fetcher)
        fetcher_review(partition->fetcher, partition);
    if (fetcher != NULL)
        fetcher_review(fetcher, partition);
    partition->fetcher = fetcher;
}

void replicas_commit_routes(struct replicas *replicas)
{
    EACH(fetcher, replicas->fetchers)
        fetcher_commit(*fetcher);
}

/* Directories ---------------------------------------------------------------------------------- */

size_t replicas_unread_count(const struct replicas *replicas)
{
    return replicas->unread.count;
}

const char *replicas_unread_path(const struct replicas *replicas, size_t index)
{
    return replicas->unread.items[index];
}

bool replicas_dir_failed(const struct replicas *replicas, size_t index)
{
    return replicas->stores.items[index]->failed;
}

bool replicas_dir_full(const struct replicas *replicas, size_t index)
{
    return replicas->stores.items[index]->full;
}

size_t replicas_dir_count(const struct replicas *replicas)
{
    return replicas->stores.count;
}

struct log_dir *replicas_dir(const struct replicas *replicas, size_t index)
{
    return replicas->stores.items[index]->dir;
}

struct loop *replicas_disk(const struct replicas *replicas)
{
    EACH(store, replicas->stores)
        if (!(*store)->failed)
            return (*store)->prompt;
    return replicas->stores.items[0]->prompt;
}

bool replicas_lossy(const struct replicas *replicas)
{
    EACH(store, replicas->stores)
        if (!(*store)->failed && log_dir_loss((*store)->dir) != NULL)
            return true;
    return false;
}

bool replicas_forget_loss(struct replicas *replicas)
{
    struct error err;

    EACH(store, replicas->stores) {
        pthread_mutex_lock(&(*store)->checkpoint_mutex);
        bool ok = (*store)->failed || log_dir_loss((*store)->dir) == NULL ||
                  log_dir_forget_loss((*store)->dir, &err);
        pthread_mutex_unlock(&(*store)->checkpoint_mutex);
        if (!ok) {
            store_check_error(*store, &err);
            return false;
        }
    }
    return true;
}

/* Stopping ------------------------------------------------------------------------------------ */

static void drain(const struct replicas *replicas)
{
    const struct node *node = replicas->node;
    VEC(struct loop *) loops = {0};

    VEC_PUSH(loops, node->control);
    VEC_PUSH(loops, node->orders);
    EACH(worker, node->workers)
        VEC_PUSH(loops, *worker);
    EACH(store, replicas->stores) {
        VEC_PUSH(loops, (*store)->prompt);
        VEC_PUSH(loops, (*store)->background);
    }
    loops_drain(loops.items, loops.count);
    VEC_FREE(loops);
}

static void silence_all(void *argument)
{
    struct replicas *replicas = argument;

    for (struct partition *p = replicas->by_name; p != NULL; p = p->by_name.next)
        partition_silence(p);
    if (replicas->proposer != NULL)
        proposer_free(replicas->proposer);
}

void replicas_stop(struct replicas *replicas)
{
    warden_stop(replicas->warden);
    if (replicas->cleaner != NULL)
        cleaner_stop(replicas->cleaner);
    if (replicas->janitor != NULL)
        janitor_stop(replicas->janitor);
    drain(replicas);
    for (struct partition *p = replicas->by_name; p != NULL; p = p->by_name.next) {
        partition_stop(p, NO_EPOCH);
        replicas_route(replicas, p);
    }
    replicas_commit_routes(replicas);
    loop_call(replicas->node->home, silence_all, replicas);
    drain(replicas);
    EACH(fetcher, replicas->fetchers)
        fetcher_free(*fetcher);
    VEC_FREE(replicas->fetchers);
}

/* A directory that has failed, or was not loaded whole, is left exactly as it is. */
static bool close_logs(struct store *store, bool loaded, struct error *err)
{
    VEC(struct log *) logs = {0};
    struct partition *partition;
    bool ok = true;

    DL_FOREACH2(store->partitions, partition, store_next) {
        VEC_PUSH(logs, partition_take_log(partition));
        partition->flushed_offset = partition->replica.end_offset;
    }
    if (loaded && !store->failed) {
        store_touch(store, CHECKPOINT_RECOVERY_POINT);
        ok = log_dir_close_logs(store->dir, logs.items, logs.count, err) &&
             store_checkpoint(store, err) &&
             log_dir_mark_clean(store->dir, store->node->epoch, err);
    } else {
        EACH(log, logs)
            log_abandon(*log);
    }
    VEC_FREE(logs);
    if (!ok && err->code == ERR_DISK_FULL) {
        LOG_WARN("the next start will have to check the logs in %s: %s", log_dir_path(store->dir),
                 err->message);
        return true;
    }
    if (!ok)
        store_check_error(store, err);
    return ok;
}

bool replicas_close(struct replicas *replicas, struct error *err)
{
    bool ok = true;

    EACH(store, replicas->stores) {
        store_stop(*store);
        ok &= close_logs(*store, replicas->loaded, ok ? err : &(struct error){0});
    }
    while (replicas->by_name != NULL) {
        struct partition *partition = replicas->by_name;

        replicas_unlist(replicas, partition);
        partition_release(partition);
    }
    EACH(store, replicas->stores)
        store_free(*store);
    VEC_FREE(replicas->stores);
    EACH(path, replicas->unread)
        free(*path);
    VEC_FREE(replicas->unread);
    warden_free(replicas->warden);
    pthread_rwlock_destroy(&replicas->lock);
    free(replicas);
    return ok;
}

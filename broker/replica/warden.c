#include "broker/replica/warden.h"

#include "broker/log/ballast.h"
#include "broker/replica/janitor.h"
#include "broker/replica/notifier.h"
#include "broker/replica/replicas_private.h"
#include "common/base/logging.h"

#include <inttypes.h>

enum {
    /* Free space is looked at again before the fastest writer could have used it up. */
    FASTEST_BYTES_PER_MS = 1000 * 1000,
    LOOK_MIN_MS = 100,
    LOOK_MAX_MS = 2000,
    LOOK_FULL_MS = 500,
    PROOF_MAX_BYTES = 64 * 1024 * 1024,
};

struct gauge {
    struct warden *warden;
    struct store *store;
    struct timer timer;
    bool has_ballast;
};

struct warden {
    struct replicas *replicas;
    struct notifier *notifier;
    VEC(struct gauge) gauges;
    struct task review;
    pthread_mutex_t mutex;
    bool active;
};

/* Failed directories, on the orders thread ---------------------------------------------------- */

static void take_offline(struct replicas *replicas, struct store *store)
{
    struct partition *partition;

    DL_FOREACH2(store->partitions, partition, store_next) {
        partition_stop(partition, NO_EPOCH);
        replicas_route(replicas, partition);
    }
    replicas_commit_routes(replicas);
    store->offline = true;
}

static void review(struct task *task)
{
    struct warden *warden = CONTAINER_OF(task, struct warden, review);
    struct node *node = warden->replicas->node;
    bool any_left = false;
    struct error why;

    notifier_post(warden->notifier);
    EACH(store, warden->replicas->stores) {
        if ((*store)->failed && !(*store)->offline)
            take_offline(warden->replicas, *store);
        any_left |= !(*store)->offline;
    }
    if (any_left)
        return;
    error_set(&why, ERR_KAFKA_STORAGE_ERROR,
              "every log directory is offline; repair or replace the disks, and start again");
    node->halt(node, &why);
}

void warden_alert(struct warden *warden)
{
    pthread_mutex_lock(&warden->mutex);
    if (warden->active)
        loop_post(warden->replicas->node->orders, &warden->review);
    pthread_mutex_unlock(&warden->mutex);
}

/* Free space, on a directory's prompt thread -------------------------------------------------- */

static void set_ballast(struct gauge *gauge, bool wanted)
{
    const char *path = log_dir_path(gauge->store->dir);
    int64_t reserved_bytes = gauge->store->node->config->reserved_disk_bytes;
    int64_t margin_bytes = ballast_resume_bytes(reserved_bytes) - reserved_bytes;
    int64_t proof_bytes = gauge->store->full ? MIN(margin_bytes, PROOF_MAX_BYTES) : BALLAST_BYTES;
    struct error err;

    if (wanted == gauge->has_ballast)
        return;
    if (wanted ? ballast_take(path, proof_bytes, &err) : ballast_drop(path, &err))
        gauge->has_ballast = wanted;
    else
        store_check_error(gauge->store, &err);
}

static void resume(struct store *store, int64_t usable_bytes)
{
    struct partition *partition;

    LOG_INFO("log directory %s has room again, %" PRId64 " bytes, and takes records",
             log_dir_path(store->dir), usable_bytes);
    store->full = false;
    pthread_mutex_lock(&store->partitions_mutex);
    DL_FOREACH2(store->partitions, partition, store_next)
        partition_resume_flushing(partition);
    pthread_mutex_unlock(&store->partitions_mutex);
    warden_alert(store->warden);
}

/* Returns how long it may wait before it looks again. */
static int64_t measure(struct gauge *gauge)
{
    struct store *store = gauge->store;
    int64_t reserved_bytes = store->node->config->reserved_disk_bytes;
    int64_t total_bytes, usable_bytes;
    struct error why;

    /* Where the file system will not say, only the ballast tells. */
    if (!log_dir_space(store->dir, &total_bytes, &usable_bytes) || total_bytes == 0)
        usable_bytes = INT64_MAX;
    int64_t spare_bytes = usable_bytes - reserved_bytes;
    if (spare_bytes < 0) {
        error_set(&why, ERR_DISK_FULL,
                  "it has %" PRId64 " bytes free, and log.dir.reserved.bytes is %" PRId64,
                  usable_bytes, reserved_bytes);
        store_check_error(store, &why);
    }
    if (!store->full) {
        set_ballast(gauge, true);
        return MIN(MAX(spare_bytes / FASTEST_BYTES_PER_MS, LOOK_MIN_MS), LOOK_MAX_MS);
    }

    set_ballast(gauge, false);
    if (usable_bytes >= ballast_resume_bytes(reserved_bytes))
        set_ballast(gauge, true);
    if (gauge->has_ballast)
        resume(store, usable_bytes);
    else
        janitor_hurry(gauge->warden->replicas->janitor);
    return LOOK_FULL_MS;
}

static void on_timer(struct timer *timer)
{
    struct gauge *gauge = CONTAINER_OF(timer, struct gauge, timer);

    if (!gauge->store->failed)
        timer_start(timer, measure(gauge));
}

static void start_gauge(void *argument)
{
    struct gauge *gauge = argument;

    timer_init(&gauge->timer, gauge->store->prompt, on_timer);
    on_timer(&gauge->timer);
}

static void stop_gauge(void *argument)
{
    timer_stop(&((struct gauge *)argument)->timer);
}

/* Starting and stopping ----------------------------------------------------------------------- */

struct warden *warden_new(struct replicas *replicas)
{
    struct warden *warden = xmalloc(sizeof *warden);

    *warden = (struct warden){
        .replicas = replicas, .notifier = notifier_new(replicas->node), .review.run = review};
    pthread_mutex_init(&warden->mutex, NULL);
    return warden;
}

static void set_active(struct warden *warden, bool active)
{
    pthread_mutex_lock(&warden->mutex);
    warden->active = active;
    pthread_mutex_unlock(&warden->mutex);
}

void warden_start(struct warden *warden)
{
    EACH(store, warden->replicas->stores)
        VEC_PUSH(warden->gauges, (struct gauge){.warden = warden, .store = *store});
    EACH(gauge, warden->gauges)
        loop_call(gauge->store->prompt, start_gauge, gauge);
    set_active(warden, true);
    EACH(store, warden->replicas->stores)
        if ((*store)->failed)
            warden_alert(warden);
}

void warden_stop(struct warden *warden)
{
    set_active(warden, false);
    EACH(gauge, warden->gauges)
        loop_call(gauge->store->prompt, stop_gauge, gauge);
}

void warden_free(struct warden *warden)
{
    notifier_free(warden->notifier);
    VEC_FREE(warden->gauges);
    pthread_mutex_destroy(&warden->mutex);
    free(warden);
}

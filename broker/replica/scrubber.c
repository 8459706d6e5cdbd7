#include "broker/replica/scrubber.h"

#include "broker/log/bookmark.h"
#include "broker/replica/partition_private.h"
#include "common/base/logging.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    STEP_MAX_BYTES = 1024 * 1024,
    SEEK_BYTES = 64 * 1024, /* What a step is charged at least, since it moves a disk's head. */
    QUIET_START_MS = 60000, /* A broker that has just started has better use for its disks. */
    SAVE_EVERY_MS = 60000,
    NAP_MAX_MS = 3600 * 1000,
};

/* The reading of one segment after another, from `offset` on. */
struct visit {
    struct partition *partition; /* A reference, or NULL if there is no visit. */
    int64_t offset;
    int64_t until_offset; /* Or the pass would never get past a busy log. */
    struct log_scrub *scrub;
};

struct scrubber {
    struct store *store;
    struct timer timer;
    struct task wake;
    bool pacing; /* The timer is running to pay for a read. */

    struct bookmark bookmark;
    VEC(struct visit) route; /* What is left of the pass, the next one last. */
    int64_t pass_bytes;
    int64_t save_at_ms;

    struct visit detour;
    pthread_mutex_t mutex; /* Guards the next member. It is taken after a partition's. */
    struct visit suspect;
};

static void visit_end(struct visit *visit)
{
    log_scrub_free(visit->scrub);
    partition_release(visit->partition);
    *visit = (struct visit){0};
}

static int compare_names(struct slice topic, int32_t index, const struct partition *p)
{
    int order = slice_compare(topic, p->topic);

    return order != 0 ? order : (index > p->index) - (index < p->index);
}

static int compare_backwards(const void *left, const void *right)
{
    const struct visit *a = left, *b = right;

    return compare_names(b->partition->topic, b->partition->index, a->partition);
}

/* How the bookmark lies to a partition. */
static int compare_bookmark(const struct bookmark *bookmark, const struct partition *p)
{
    return compare_names(slice_of(bookmark->topic), bookmark->partition, p);
}

static void point_at(struct bookmark *bookmark, const struct partition *p, int64_t offset)
{
    snprintf(bookmark->topic, sizeof bookmark->topic, "%.*s", SLICE_ARGS(p->topic));
    bookmark->partition = p->index;
    bookmark->offset = offset;
    bookmark->under_way = true;
}

/* Never past damage that is still there, which the next start could not know of otherwise. */
static void save(struct scrubber *scrubber)
{
    struct store *store = scrubber->store;
    struct bookmark bookmark = scrubber->bookmark;
    struct partition *p;
    struct error err;

    pthread_mutex_lock(&store->partitions_mutex);
    DL_FOREACH2(store->partitions, p, store_next) {
        int64_t offset = partition_damage_offset(p);
        if (offset >= 0 && (!bookmark.under_way || compare_bookmark(&bookmark, p) >= 0))
            point_at(&bookmark, p, offset);
    }
    pthread_mutex_unlock(&store->partitions_mutex);
    if (!store->failed && !bookmark_write(log_dir_path(store->dir), &bookmark, &err))
        store_check_error(store, &err);
    scrubber->save_at_ms = clock_monotonic_ms() + SAVE_EVERY_MS;
}

static void plan_route(struct scrubber *scrubber)
{
    struct store *store = scrubber->store;
    const struct bookmark *bookmark = &scrubber->bookmark;
    struct partition *p;

    pthread_mutex_lock(&store->partitions_mutex);
    DL_FOREACH2(store->partitions, p, store_next) {
        int order = bookmark->under_way ? compare_bookmark(bookmark, p) : -1;
        if (order > 0)
            continue;
        partition_lock(p);
        struct visit visit = {p, order == 0 ? bookmark->offset : 0, p->replica.end_offset, NULL};
        partition_unlock(p);
        if (visit.offset < visit.until_offset) {
            partition_retain(p);
            VEC_PUSH(scrubber->route, visit);
        }
    }
    pthread_mutex_unlock(&store->partitions_mutex);
    if (scrubber->route.count > 0)
        qsort(scrubber->route.items, scrubber->route.count, sizeof(struct visit),
              compare_backwards);
}

/* Reads a little more, and ends the visit if it is over. Returns how many bytes it read. */
static int64_t advance(struct scrubber *scrubber, struct visit *visit)
{
    int64_t rate = scrubber->store->node->config->scrub_bytes_per_second;
    struct partition *p = visit->partition;

    if (visit->scrub == NULL && visit->offset < visit->until_offset)
        visit->scrub = partition_scrub_begin(p, visit->offset);
    if (visit->scrub == NULL) {
        visit_end(visit);
        return 0;
    }

    int64_t bytes = log_scrub_run(visit->scrub, MIN(rate, (int64_t)STEP_MAX_BYTES));
    enum scrub_verdict verdict = partition_scrub_judge(p, visit->scrub);
    if (verdict == SCRUB_DAMAGED) {
        visit_end(visit); /* What follows the damage is fetched again with it. */
        save(scrubber);
    } else if (verdict != SCRUB_UNFINISHED) {
        visit->offset = log_scrub_end_offset(visit->scrub);
        log_scrub_free(visit->scrub);
        visit->scrub = NULL;
    }
    return MAX(bytes, (int64_t)SEEK_BYTES);
}

static void end_pass(struct scrubber *scrubber)
{
    if (scrubber->pass_bytes > 0)
        LOG_DEBUG("finished a scrub of %s", log_dir_path(scrubber->store->dir));
    VEC_FREE(scrubber->route);
    scrubber->bookmark.under_way = false;
    scrubber->pass_bytes = 0;
    save(scrubber);
}

static int64_t advance_pass(struct scrubber *scrubber)
{
    struct visit *visit = &scrubber->route.items[scrubber->route.count - 1];

    point_at(&scrubber->bookmark, visit->partition, visit->offset);
    int64_t bytes = advance(scrubber, visit);
    scrubber->pass_bytes += bytes;
    if (visit->partition == NULL && --scrubber->route.count == 0)
        end_pass(scrubber);
    else if (clock_monotonic_ms() >= scrubber->save_at_ms)
        save(scrubber);
    return bytes;
}

/* Returns how long it is until there is one. A clock that was set back makes it due at once. */
static int64_t await_pass(struct scrubber *scrubber)
{
    struct bookmark *bookmark = &scrubber->bookmark;
    int64_t interval_ms = scrubber->store->node->config->scrub_interval_ms;
    int64_t age_ms = clock_wall_ms() - bookmark->began_at_ms;

    if (!bookmark->under_way) {
        if (age_ms >= 0 && age_ms < interval_ms)
            return MIN(interval_ms - age_ms, (int64_t)NAP_MAX_MS);
        bookmark->began_at_ms = clock_wall_ms();
    }
    plan_route(scrubber);
    if (scrubber->route.count == 0)
        end_pass(scrubber);
    return 0;
}

static void step(struct timer *timer)
{
    struct scrubber *scrubber = CONTAINER_OF(timer, struct scrubber, timer);
    int64_t rate = scrubber->store->node->config->scrub_bytes_per_second;

    if (scrubber->store->failed)
        return;
    pthread_mutex_lock(&scrubber->mutex);
    if (scrubber->detour.partition == NULL) {
        scrubber->detour = scrubber->suspect;
        scrubber->suspect = (struct visit){0};
    }
    pthread_mutex_unlock(&scrubber->mutex);

    scrubber->pacing = scrubber->detour.partition != NULL || scrubber->route.count > 0;
    if (scrubber->detour.partition != NULL)
        timer_start(timer, advance(scrubber, &scrubber->detour) * 1000 / rate);
    else if (scrubber->route.count > 0)
        timer_start(timer, advance_pass(scrubber) * 1000 / rate);
    else
        timer_start(timer, await_pass(scrubber));
}

static void wake(struct task *task)
{
    struct scrubber *scrubber = CONTAINER_OF(task, struct scrubber, wake);

    if (!scrubber->pacing)
        timer_start(&scrubber->timer, 0);
}

bool scrubber_suspect(struct scrubber *scrubber, struct partition *partition, int64_t offset,
                      int64_t until_offset)
{
    if (scrubber == NULL)
        return true;
    pthread_mutex_lock(&scrubber->mutex);
    bool taken = scrubber->suspect.partition == NULL;
    if (taken) {
        partition_retain(partition);
        scrubber->suspect = (struct visit){partition, offset, until_offset, NULL};
        loop_post(scrubber->store->background, &scrubber->wake);
    }
    pthread_mutex_unlock(&scrubber->mutex);
    return taken;
}

static void start(void *argument)
{
    struct scrubber *scrubber = argument;
    int64_t interval_ms = scrubber->store->node->config->scrub_interval_ms;

    timer_init(&scrubber->timer, scrubber->store->background, step);
    timer_start(&scrubber->timer, MIN(interval_ms, (int64_t)QUIET_START_MS));
}

struct scrubber *scrubber_start(struct store *store)
{
    if (store->node->config->scrub_bytes_per_second == 0)
        return NULL;

    struct scrubber *scrubber = xmalloc(sizeof *scrubber);
    *scrubber = (struct scrubber){.store = store,
                                  .wake.run = wake,
                                  .bookmark = bookmark_read(log_dir_path(store->dir)),
                                  .save_at_ms = clock_monotonic_ms() + SAVE_EVERY_MS};
    pthread_mutex_init(&scrubber->mutex, NULL);
    loop_call(store->background, start, scrubber);
    return scrubber;
}

static void stop(void *argument)
{
    struct scrubber *scrubber = argument;

    timer_stop(&scrubber->timer);
    if (scrubber->route.count > 0)
        save(scrubber);
    EACH(visit, scrubber->route)
        visit_end(visit);
    visit_end(&scrubber->detour);
    visit_end(&scrubber->suspect);
    VEC_FREE(scrubber->route);
    pthread_mutex_destroy(&scrubber->mutex);
    free(scrubber);
}

void scrubber_stop(struct scrubber *scrubber)
{
    if (scrubber != NULL)
        loop_call(scrubber->store->background, stop, scrubber);
}

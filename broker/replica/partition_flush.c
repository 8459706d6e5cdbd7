/* partition_flush.c - Gets a partition's log onto the disk, on the store's threads.
 *
 * Appends go on during a flush and ask for the next, which is what makes it a group commit.
 */
#include "broker/replica/partition_private.h"
#include "common/base/clock.h"

#include <unistd.h>

/* After a failure that says nothing about the disk, such as a lack of descriptors. */
enum {
    RETRY_PAUSE_US = 10000
};

bool partition_claim_disk(struct partition *p, struct task *job)
{
    if (loop_is_current(p->store->background)) {
        loop_lock_excused(&p->disk_mutex);
        return true;
    }
    if (pthread_mutex_trylock(&p->disk_mutex) == 0)
        return true;
    loop_post(p->store->background, job);
    return false;
}

bool partition_flush(struct partition *p, struct log_flush *plan, struct error *err)
{
    partition_unlock(p);
    bool ok = log_flush_run(plan, err);
    if (!ok)
        store_check_error(p->store, err);
    partition_lock(p);
    log_flush_end(p->log, plan);
    p->flush_starved = !ok && err->code == ERR_DISK_FULL;

    if (p->flushed_offset != log_flushed_offset(p->log))
        store_touch(p->store, CHECKPOINT_RECOVERY_POINT);
    p->flushed_offset = log_flushed_offset(p->log);
    partition_note_stored(p);
    return ok;
}

static void run_flusher(struct task *task)
{
    struct flusher *flusher = CONTAINER_OF(task, struct flusher, task);
    struct partition *p = flusher->partition;
    struct error err;

    if (!partition_claim_disk(p, task))
        return;
    partition_lock(p);
    flusher->queued = false;
    bool all = flusher == &p->prompt_flush || p->flush_at_ms <= clock_monotonic_ms();
    bool ok = true, rolled = false;
    if (p->log != NULL && !p->store->failed) {
        rolled = log_has_unflushed_segments(p->log);
        if (all)
            p->flush_at_ms = NEVER;
        ok = partition_flush(p, log_flush_begin(p->log, all ? LOG_FLUSH_ALL : LOG_FLUSH_ROLLED),
                             &err);
    }
    partition_unlock(p);
    pthread_mutex_unlock(&p->disk_mutex);
    if (rolled && loop_is_current(p->store->background))
        store_hurry_recovery_points(p->store);
    partition_release(p);
    if (!ok)
        usleep(RETRY_PAUSE_US);
}

void partition_flush_soon(struct flusher *flusher)
{
    struct partition *p = flusher->partition;

    /* After a failed fsync a second one would report success for pages that were dropped. */
    if (flusher->queued || p->store->failed)
        return;
    if (flusher == &p->background_flush && p->flush_starved && p->store->full)
        return;
    flusher->queued = true;
    flusher->task.run = run_flusher;
    partition_retain(p);
    loop_post(flusher == &p->prompt_flush ? p->store->prompt : p->store->background,
              &flusher->task);
}

void partition_resume_flushing(struct partition *p)
{
    partition_lock(p);
    if (p->flush_starved)
        partition_flush_soon(&p->background_flush);
    partition_unlock(p);
}

/* partition_follow.c - What a follower does with its leader's answers: append, or cut. */
#include "broker/replica/partition_private.h"
#include "common/base/clock.h"
#include "common/base/logging.h"

#include <inttypes.h>

bool partition_following(struct partition *p, int32_t *leader, int32_t *leader_epoch,
                         struct partition_id *id)
{
    partition_lock(p);
    bool following = p->replica.role == ROLE_FOLLOWER && p->replica.leader >= 0;
    *leader = p->replica.leader;
    *leader_epoch = p->replica.leader_epoch;
    *id = p->id;
    partition_unlock(p);
    return following;
}

/* An order waits for a cut to end, so while one runs, only the fetcher that asked for it, which
 * keeps away meanwhile, has the current epoch. */
static bool is_current(const struct partition *p, int32_t leader_epoch)
{
    return replica_follows(&p->replica, leader_epoch) && !p->cutting && !p->store->failed;
}

enum follow_result partition_fetch_position(struct partition *p, int32_t leader_epoch,
                                            struct watch *watch, struct fetch_partition *out)
{
    enum follow_result result = FOLLOW_DONE;

    partition_lock(p);
    if (!is_current(p, leader_epoch)) {
        result = FOLLOW_STALE;
    } else if (p->replica.settled_offset < p->replica.end_offset) {
        partition_watch(&p->until_settled, watch, p->replica.end_offset);
        result = FOLLOW_WAIT;
    } else {
        out->index = p->index;
        out->current_leader_epoch = leader_epoch;
        out->fetch_offset = p->replica.end_offset;
        out->last_fetched_epoch = log_epoch_at(p->log, p->replica.end_offset - 1);
        out->log_start_offset = log_start_offset(p->log);
    }
    partition_unlock(p);
    return result;
}

static void adopt_start(struct partition *p, int64_t offset)
{
    if (offset <= log_start_offset(p->log))
        return;
    log_raise_start(p->log, offset);
    partition_note_trimmed(p);
    store_write_marks_soon(p->store);
}

enum follow_result partition_replicate(struct partition *p, int32_t leader_epoch, int64_t offset,
                                       struct slice batches, int64_t high_watermark,
                                       int64_t start_offset, struct error *err)
{
    enum follow_result result = FOLLOW_DONE;

    if (!batches_verify(&batches, err))
        return FOLLOW_FAILED;

    partition_lock(p);
    if (!is_current(p, leader_epoch) || offset != p->replica.end_offset) {
        result = FOLLOW_STALE;
    } else if (batches.len > 0) {
        if (!log_append_as_follower(p->log, batches, clock_wall_ms(), err))
            result = FOLLOW_FAILED;
        partition_note_stored(p);
    }
    if (result == FOLLOW_DONE && replica_learn_high_watermark(&p->replica, high_watermark))
        store_touch(p->store, CHECKPOINT_HIGH_WATERMARK);
    if (result == FOLLOW_DONE)
        adopt_start(p, MIN(start_offset, p->replica.high_watermark));
    partition_unlock(p);

    if (result == FOLLOW_FAILED)
        store_check_error(p->store, err);
    return result;
}

static void log_cut(const struct partition *p, struct cut cut, int64_t offset)
{
    const struct replica *replica = &p->replica;

    if (cut.kind == CUT_BEHIND)
        LOG_WARN(PARTITION_FORMAT ": starting again at offset %" PRId64
                                  ", where the log of broker %d starts; ours ended at %" PRId64,
                 PARTITION_ARGS(p), offset, replica->leader, replica->end_offset);
    else if (offset < replica->high_watermark)
        LOG_WARN(PARTITION_FORMAT ": truncating from offset %" PRId64 " to %" PRId64
                                  ", below the high watermark %" PRId64
                                  ": broker %d was elected without those committed records",
                 PARTITION_ARGS(p), replica->end_offset, offset, replica->high_watermark,
                 replica->leader);
    else
        LOG_INFO(PARTITION_FORMAT ": truncating from offset %" PRId64 " to %" PRId64
                                  " to match broker %d",
                 PARTITION_ARGS(p), replica->end_offset, offset, replica->leader);
}

/* Called with both mutexes, and lets go of the partition's while the disk works. Sets `receded` if
 * a checkpoint now claims more than the log holds. */
static bool cut_log(struct partition *p, struct cut cut, bool *receded, struct error *err)
{
    int64_t offset = cut.offset;

    if (cut.kind == CUT_DIVERGED)
        offset = replica_cut_offset(&p->replica, (struct epoch_end){cut.epoch, cut.offset},
                                    log_epoch_end(p->log, cut.epoch));
    if ((cut.kind == CUT_BEHIND) != (offset > p->replica.end_offset) ||
        offset == p->replica.end_offset)
        return fail(err, ERR_OFFSET_OUT_OF_RANGE,
                    "the leader refuses offset %" PRId64 ", yet shows no reason to truncate",
                    p->replica.end_offset);
    log_cut(p, cut, offset);

    p->cutting = true;
    partition_unlock(p);
    bool ok = cut.kind == CUT_BEHIND ? log_restart_at(p->log, offset, err)
                                     : log_truncate(p->log, offset, err);
    partition_lock(p);
    p->cutting = false;
    pthread_cond_broadcast(&p->cut_done);

    int64_t end_offset = log_end_offset(p->log);
    *receded =
        log_flushed_offset(p->log) < p->flushed_offset || end_offset < p->replica.high_watermark;
    p->flushed_offset = log_flushed_offset(p->log);
    replica_was_cut(&p->replica, log_start_offset(p->log), end_offset);
    store_touch(p->store, CHECKPOINT_HIGH_WATERMARK);
    store_touch(p->store, CHECKPOINT_RECOVERY_POINT);
    partition_note_stored(p);
    return ok;
}

enum follow_result partition_cut(struct partition *p, int32_t leader_epoch, struct cut cut,
                                 struct error *err)
{
    enum follow_result result = FOLLOW_STALE;
    bool receded = false;

    partition_lock(p);
    if (is_current(p, leader_epoch))
        result = cut_log(p, cut, &receded, err) ? FOLLOW_DONE : FOLLOW_FAILED;
    partition_unlock(p);
    pthread_mutex_unlock(&p->disk_mutex);

    if (result == FOLLOW_FAILED)
        store_check_error(p->store, err);
    else if (receded && !store_checkpoint(p->store, err))
        result = FOLLOW_FAILED;
    return result;
}

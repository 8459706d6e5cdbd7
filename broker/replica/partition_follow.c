/* partition_follow.c - What a follower does with its leader's answers: append, or cut. */
#include "broker/replica/partition_private.h"
#include "broker/replica/scrubber.h"
#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/base/metrics.h"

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

static int64_t fetch_offset(const struct partition *p)
{
    return p->mending ? p->proven_offset : p->replica.end_offset;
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
        out->fetch_offset = fetch_offset(p);
        out->last_fetched_epoch = log_epoch_at(p->log, out->fetch_offset - 1);
        out->log_start_offset = log_start_offset(p->log);
    }
    partition_unlock(p);
    return result;
}

static void adopt_bounds(struct partition *p, int64_t high_watermark, int64_t start_offset)
{
    if (replica_learn_high_watermark(&p->replica, high_watermark))
        store_touch(p->store, CHECKPOINT_HIGH_WATERMARK);

    int64_t offset = MIN(start_offset, p->replica.high_watermark);
    if (offset <= log_start_offset(p->log))
        return;
    log_raise_start(p->log, offset);
    partition_note_trimmed(p);
    store_write_marks_soon(p->store);
}

/* No CRC covers a batch's offset or epoch, and any log may have gaps, if it ever was compacted. So
 * a jump in either is believed only if the next batch bears it out, or in the first batch, for
 * which the leader vouches (see must_vouch). This shortens `batches` to what is believed. The rest
 * comes again, and first. */
static bool vet_stamps(struct partition *p, struct slice *batches, int64_t high_watermark,
                       struct error *err)
{
    int64_t end_offset = fetch_offset(p);
    bool vouched = end_offset < high_watermark || p->doubting;
    int32_t epoch = NO_EPOCH;
    size_t believed = 0;

    for (struct slice rest = *batches, bytes; rest.len > 0;) {
        bool first = rest.len == batches->len;
        struct batch batch;

        if (!batch_read_header(rest, &batch, err) || !slice_take(&rest, batch.size, &bytes))
            return false;
        if (batch.leader_epoch > p->replica.leader_epoch ||
            (!first && (batch.base_offset < end_offset ||
                        (batch.leader_epoch >= 0 && batch.leader_epoch < epoch))))
            return fail(err, ERR_CORRUPT_MESSAGE,
                        "its batch at offset %" PRId64 " in epoch %" PRId32
                        " is out of order, and was not stored",
                        batch.base_offset, batch.leader_epoch);

        bool gap = batch.base_offset > end_offset;
        p->doubting = first && gap && !vouched;
        if (p->doubting)
            break;
        if (first || rest.len > 0 || (!gap && batch.leader_epoch == epoch))
            believed += batch.size;
        end_offset = batch_end_offset(&batch);
        epoch = MAX(epoch, batch.leader_epoch);
    }
    batches->len = believed;
    return true;
}

enum follow_result partition_replicate(struct partition *p, int32_t leader_epoch, int64_t offset,
                                       struct slice batches, int64_t high_watermark,
                                       int64_t start_offset, struct error *err)
{
    enum follow_result result = FOLLOW_DONE;
    bool offered = batches.len > 0; /* If only a part of a batch. */
    bool written = true;

    if (!batches_verify(&batches, err)) {
        error_prefix(err, "what it sent from offset %" PRId64 " is damaged, and was not stored",
                     offset);
        return FOLLOW_FAILED;
    }

    partition_lock(p);
    if (!is_current(p, leader_epoch) || offset != fetch_offset(p)) {
        result = FOLLOW_STALE;
    } else if (!vet_stamps(p, &batches, high_watermark, err)) {
        result = FOLLOW_FAILED;
    } else if (p->mending) {
        result = partition_prove(p, batches, high_watermark, err);
    } else {
        if (offered && !partition_check_room(p, err)) {
            result = FOLLOW_FAILED;
        } else if (batches.len > 0) {
            written = log_append_as_follower(p->log, batches, clock_wall_ms(), err);
            result = written ? FOLLOW_DONE : FOLLOW_FAILED;
            metric_add(METRIC_REPLICATION_BYTES_IN, written ? (int64_t)batches.len : 0);
            partition_note_stored(p);
        }
        /* Also on a full disk, where the leader's start may be what makes room. */
        if (result == FOLLOW_DONE || err->code == ERR_DISK_FULL)
            adopt_bounds(p, high_watermark, start_offset);
    }
    partition_unlock(p);

    if (!written)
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
    else if (cut.kind == CUT_DAMAGED)
        LOG_WARN(PARTITION_FORMAT ": cutting the damaged log from offset %" PRId64 " to %" PRId64
                                  ", to fetch it again from broker %d",
                 PARTITION_ARGS(p), replica->end_offset, offset, replica->leader);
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

    /* What the leader has deleted need not be proved. */
    if (p->mending && cut.kind == CUT_BEHIND && offset <= p->replica.end_offset) {
        if (offset > p->proven_offset && offset < p->replica.high_watermark) {
            p->proven_offset = offset;
            return true;
        }
        cut.kind = offset > p->proven_offset ? CUT_DAMAGED : CUT_BEHIND;
    }
    if (cut.kind == CUT_DAMAGED && !p->mending)
        return true;
    if (cut.kind == CUT_DIVERGED)
        offset = replica_cut_offset(&p->replica, (struct epoch_end){cut.epoch, cut.offset},
                                    log_epoch_end(p->log, cut.epoch));
    /* Only so much had to be proved, and a cut there would have to read through the damage. */
    if (p->mending && cut.kind != CUT_BEHIND && offset > p->mend_offset &&
        offset <= p->proven_offset)
        cut.kind = CUT_DAMAGED;
    if (cut.kind == CUT_DAMAGED)
        offset = p->mend_offset;
    if ((cut.kind == CUT_BEHIND) != (offset > p->replica.end_offset) ||
        offset == p->replica.end_offset)
        return fail(err, ERR_OFFSET_OUT_OF_RANGE,
                    "the leader refuses offset %" PRId64 ", yet shows no reason to truncate",
                    p->replica.end_offset);
    log_cut(p, cut, offset);

    bool everything =
        cut.kind == CUT_BEHIND || (cut.kind == CUT_DAMAGED && offset <= log_start_offset(p->log));
    p->cutting = true;
    partition_unlock(p);
    bool ok = everything ? log_restart_at(p->log, offset, err) : log_truncate(p->log, offset, err);
    partition_lock(p);
    p->cutting = false;
    pthread_cond_broadcast(&p->cut_done);
    if (!ok && err->code == ERR_CORRUPT_MESSAGE && !p->damaged)
        scrubber_suspect(p->store->scrubber, p, offset - 1, offset + 1);

    int64_t end_offset = log_end_offset(p->log);
    *receded =
        log_flushed_offset(p->log) < p->flushed_offset || end_offset < p->replica.high_watermark;
    p->flushed_offset = log_flushed_offset(p->log);
    replica_was_cut(&p->replica, log_start_offset(p->log), end_offset);
    store_touch(p->store, CHECKPOINT_HIGH_WATERMARK);
    store_touch(p->store, CHECKPOINT_RECOVERY_POINT);
    partition_review_damage(p);
    p->proven_offset = MIN(p->proven_offset, end_offset);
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

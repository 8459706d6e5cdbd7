/* partition_mend.c - A damaged replica's way back.
 *
 * It reports the damage and carries on. If a sound replica is in sync, the controller takes this
 * one out of every set and says so under a new leader epoch. It then fetches, without storing them,
 * the committed records that a cut would drop, and cuts only once the leader has shown them all
 * sound. So where two replicas are damaged in different places, neither gives up what the other
 * lacks.
 *
 * Those fetches vouch for nothing: they are below the high watermark, from where no replica joins.
 */
#include "broker/replica/partition_private.h"
#include "broker/replica/scrubber.h"
#include "broker/replica/warden.h"
#include "common/base/logging.h"

#include <inttypes.h>

enum {
    /* A follower that is sent the same records this often is refusing them. */
    SUSPICIOUS_REPEATS = 8
};

static bool can_look(const struct partition *p)
{
    return p->log != NULL && !p->cutting;
}

struct log_scrub *partition_scrub_begin(struct partition *p, int64_t offset)
{
    struct error err = {.code = ERR_NONE};

    partition_lock(p);
    struct log_scrub *scrub =
        can_look(p) && !p->damaged ? log_scrub_begin(p->log, offset, &err) : NULL;
    partition_unlock(p);
    if (err.code != ERR_NONE)
        LOG_WARN(PARTITION_FORMAT ": cannot scrub it: %s", PARTITION_ARGS(p), err.message);
    return scrub;
}

static void report(const struct partition *p, const struct error *why)
{
    if (p->replica.role == ROLE_LEADER && __builtin_popcountll(p->replica.isr) == 1)
        LOG_ERROR(PARTITION_FORMAT
                  ": %s. No other replica is in sync, so nothing is cut and it goes on serving; "
                  "readers will fail there. Start a replica that has those records, or give them "
                  "up with DeleteRecords. Check the disk",
                  PARTITION_ARGS(p), why->message);
    else if (p->store->node->under_kafka)
        LOG_ERROR(PARTITION_FORMAT
                  ": %s. It stays in the ISR, and is not mended, while the controller is Kafka's. "
                  "If another replica is in sync, stop this broker and move this log away. Check "
                  "the disk",
                  PARTITION_ARGS(p), why->message);
    else
        LOG_ERROR(PARTITION_FORMAT
                  ": %s. It will leave the ISR and fetch again if a sound replica is in sync; "
                  "until then nothing is cut. Check the disk",
                  PARTITION_ARGS(p), why->message);
}

enum scrub_verdict partition_scrub_judge(struct partition *p, const struct log_scrub *scrub)
{
    struct error why;

    partition_lock(p);
    enum scrub_verdict verdict =
        can_look(p) && !p->damaged ? log_scrub_judge(p->log, scrub, &why) : SCRUB_OVERTAKEN;
    if (verdict == SCRUB_DAMAGED) {
        report(p, &why);
        p->damaged = true;
        partition_show_damage(p);
        warden_alert(p->store->warden);
    }
    partition_unlock(p);
    return verdict;
}

int64_t partition_damage_offset(struct partition *p)
{
    partition_lock(p);
    int64_t offset = p->damaged && can_look(p) ? log_damage_offset(p->log) : -1;
    partition_unlock(p);
    return offset;
}

void partition_review_damage(struct partition *p)
{
    if (!p->damaged || log_damage_offset(p->log) >= 0)
        return;
    LOG_INFO(PARTITION_FORMAT ": the damaged part of its log is gone", PARTITION_ARGS(p));
    p->damaged = p->mending = p->uncleanable = p->scrub_owed = false;
    partition_show_damage(p);
    p->failed_reads = 0;
    warden_alert(p->store->warden);
}

/* Again ever more rarely, since the scrubber takes only one suspicion at a time. */
static void suspect(struct partition *p, int64_t offset, uint64_t times)
{
    if (!p->damaged && (times & (times - 1)) == 0)
        scrubber_suspect(p->store->scrubber, p, offset, offset + 1);
}

void partition_note_sent(struct partition *p, int32_t follower, const struct read_query *query)
{
    /* A fetch that waits for more bytes reads the same ones at each look. */
    int64_t grace_ms = query->always_watch ? p->store->node->config->replica_fetch_wait_max_ms : 0;
    uint64_t repeats =
        replica_note_sent(&p->replica, follower, query->offset, 2 * grace_ms, clock_monotonic_ms());

    if (repeats >= SUSPICIOUS_REPEATS)
        suspect(p, query->offset, repeats);
}

void partition_note_unreadable(struct partition *p, const struct read_query *query)
{
    suspect(p, query->offset, ++p->failed_reads);
}

/* The records before the damage may include some whose tombstones the leader no longer has. */
static int64_t choose_mend_offset(const struct partition *p)
{
    bool compacted = !p->configured || (p->config.cleanup_policy & CLEANUP_COMPACT);

    return compacted ? MIN(log_start_offset(p->log), log_damage_offset(p->log))
                     : log_damage_offset(p->log);
}

void partition_consider_mending(struct partition *p, const struct leader_and_isr_partition *order)
{
    bool excused = p->damaged && order->is_new && order->leader >= 0;

    EACH(id, order->isr)
        excused &= *id != p->replica.self;
    if (excused && !p->mending)
        LOG_INFO(PARTITION_FORMAT ": out of the ISR; checking the copy on broker %d before cutting "
                                  "the damaged log",
                 PARTITION_ARGS(p), order->leader);
    /* Each notice from this broker, about whichever partition, brings a new epoch. */
    if (excused && !(p->mending && order->leader == p->replica.leader))
        p->proven_offset = p->mend_offset = choose_mend_offset(p);
    p->mending = excused;
}

enum follow_result partition_prove(struct partition *p, struct slice batches,
                                   int64_t high_watermark, struct error *err)
{
    int64_t committed = MAX(high_watermark, p->replica.high_watermark);
    int64_t offset = p->proven_offset;
    struct batch batch;
    struct slice bytes;

    for (bool first = true; batches.len > 0; first = false) {
        if (!batch_read_header(batches, &batch, err) || !slice_take(&batches, batch.size, &bytes))
            return FOLLOW_FAILED;
        /* The first may start earlier, where the leader's log starts within it. */
        if (first ? batch_end_offset(&batch) <= offset : batch.base_offset < offset) {
            error_set(err, ERR_CORRUPT_MESSAGE, "its batch at offset %" PRId64 " is out of order",
                      batch.base_offset);
            return FOLLOW_FAILED;
        }
        offset = batch_end_offset(&batch);
    }
    if (offset >= MIN(committed, p->replica.end_offset))
        return FOLLOW_MEND;
    p->proven_offset = offset;
    return FOLLOW_DONE;
}

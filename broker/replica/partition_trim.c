/* partition_trim.c - What deleting old records asks of a partition, and how much it holds. */
#include "broker/replica/partition_private.h"

bool partition_may_shrink(const struct partition *p)
{
    return p->configured && p->replica.role != ROLE_NONE && !p->cutting && !p->store->failed;
}

void partition_note_trimmed(struct partition *p)
{
    partition_wake(&p->until_appended, INT64_MAX, ERR_NONE);
    partition_wake(&p->until_readable, INT64_MAX, ERR_NONE);
    partition_review_damage(p);
    partition_note_stored(p);
}

static enum error_code check_trim(const struct partition *p, int64_t offset)
{
    if (p->store->failed)
        return ERR_KAFKA_STORAGE_ERROR;
    if (p->replica.role != ROLE_LEADER || !p->configured)
        return ERR_NOT_LEADER_OR_FOLLOWER;
    if (!cleanup_allows(&p->config, CLEANUP_DELETE))
        return ERR_POLICY_VIOLATION;
    return offset < 0 || offset > p->replica.high_watermark ? ERR_OFFSET_OUT_OF_RANGE : ERR_NONE;
}

enum error_code partition_trim(struct partition *p, int64_t *offset)
{
    partition_lock(p);
    if (*offset == TRIM_TO_HIGH_WATERMARK)
        *offset = p->replica.high_watermark;

    enum error_code code = check_trim(p, *offset);
    if (code == ERR_NONE && *offset > log_start_offset(p->log)) {
        log_raise_start(p->log, *offset);
        partition_note_trimmed(p);
    }
    partition_unlock(p);
    return code;
}

enum error_code partition_save_trim(struct partition *p)
{
    struct error err;

    if (store_write_marks(p->store, &err))
        return ERR_NONE;
    /* The records are hidden all the same, so the janitor makes room for the client's next try. */
    return err.code == ERR_DISK_FULL ? ERR_KAFKA_STORAGE_ERROR : err.code;
}

enum error_code partition_low_watermark(struct partition *p, int64_t wanted_offset,
                                        struct watch *watch, int64_t *out)
{
    struct cluster *cluster = node_cluster(p->store->node);

    partition_lock(p);
    enum error_code code = replica_check_leader(&p->replica, NO_EPOCH);
    if (code == ERR_NONE) {
        *out = log_start_offset(p->log);
        EACH(member, p->replica.members) {
            if (member->id != p->replica.self && cluster_broker(cluster, member->id) != NULL)
                *out = MIN(*out, member->start_offset);
        }
        if (*out < wanted_offset)
            partition_watch(&p->until_trimmed, watch, 0);
    }
    partition_unlock(p);
    cluster_release(cluster);
    return code;
}

bool partition_measure(struct partition *p, struct partition_size *out)
{
    partition_lock_whole(p);
    bool stored = p->log != NULL;
    if (stored)
        *out = (struct partition_size){p->topic, p->index, p->store->dir, log_size_bytes(p->log)};
    partition_unlock(p);
    return stored;
}

/* partition.c - A partition's life, its roles, and the carrying out of its machine's effects. */
#include "broker/replica/partition_private.h"
#include "broker/replica/proposer.h"
#include "common/base/clock.h"
#include "common/base/topic_name.h"

void partition_retain(struct partition *p)
{
    p->references++;
}

void partition_release(struct partition *p)
{
    if (p == NULL || --p->references > 0)
        return;
    INVARIANT(p->log == NULL);
    replica_free(&p->replica);
    marker_guard_free(&p->marker_guard);
    pthread_cond_destroy(&p->cut_done);
    pthread_mutex_destroy(&p->mutex);
    pthread_mutex_destroy(&p->disk_mutex);
    free(p);
}

struct loop *partition_disk(const struct partition *p)
{
    return p->store->prompt;
}

void partition_watch(struct watch **list, struct watch *watch, int64_t offset)
{
    if (watch->list != NULL)
        return;
    watch->list = list;
    watch->offset = offset;

    /* Only a duplicate, waiting for its original, does not belong at the end. */
    struct watch *before = *list ? (*list)->prev : NULL;
    while (before != NULL && before->offset > offset)
        before = before == *list ? NULL : before->prev;
    DL_APPEND_ELEM(*list, before, watch);
}

void partition_wake(struct watch **list, int64_t offset, enum error_code result)
{
    while (*list != NULL && (*list)->offset <= offset) {
        struct watch *watch = *list;

        DL_DELETE(*list, watch);
        watch->list = NULL;
        watch->result = result;
        loop_post(watch->loop, &watch->task);
    }
}

bool partition_unwatch(struct partition *p, struct watch *watch)
{
    partition_lock(p);
    bool waiting = watch->list != NULL;
    if (waiting)
        DL_DELETE(*watch->list, watch);
    watch->list = NULL;
    partition_unlock(p);
    loop_cancel(watch->loop, &watch->task);
    return waiting;
}

/* One timer serves the lag check, flush.ms and the alert for a stuck transaction. It is moved only
 * to an earlier time, so a busy partition touches it once a lag time and an idle one never. */
static void wake_by(struct partition *p, int64_t at_ms)
{
    if (at_ms < p->wake_at_ms) {
        p->wake_at_ms = at_ms;
        loop_post(p->store->node->home, &p->set_alarm);
    }
}

static void set_alarm(struct task *task)
{
    struct partition *p = CONTAINER_OF(task, struct partition, set_alarm);

    partition_lock(p);
    if (p->wake_at_ms != NEVER)
        timer_start(&p->alarm, MAX(p->wake_at_ms - clock_monotonic_ms(), 1));
    partition_unlock(p);
}

static void on_alarm(struct timer *timer)
{
    struct partition *p = CONTAINER_OF(timer, struct partition, alarm);
    int64_t now_ms = clock_monotonic_ms();

    partition_lock(p);
    p->wake_at_ms = NEVER;
    if (p->flush_at_ms <= now_ms)
        partition_flush_soon(&p->background_flush);
    else
        wake_by(p, p->flush_at_ms);
    partition_act(p, replica_tick(&p->replica, now_ms));
    wake_by(p, partition_review_transactions(p, now_ms));
    partition_unlock(p);
}

void partition_silence(struct partition *p)
{
    partition_lock(p);
    p->wake_at_ms = INT64_MIN; /* No time is earlier, so it is never set again. */
    loop_cancel(p->store->node->home, &p->set_alarm);
    timer_stop(&p->alarm);
    partition_unlock(p);
}

void partition_act(struct partition *p, struct replica_effects effects)
{
    if (effects.committed) {
        /* Readers first, so that whoever hears of an acknowledgement can then read the record. */
        partition_wake(&p->until_readable, INT64_MAX, ERR_NONE);
        partition_wake(&p->until_committed, p->replica.high_watermark, ERR_NONE);
        store_touch(p->store, CHECKPOINT_HIGH_WATERMARK);
    }
    if (p->until_decided != NULL && p->replica.role == ROLE_LEADER)
        partition_wake(&p->until_decided,
                       replica_has_enough_insync(&p->replica) ? p->replica.high_watermark
                                                              : INT64_MAX,
                       ERR_NONE);
    if (effects.propose)
        proposer_submit(p->proposer, p);
    wake_by(p, effects.wake_at_ms);
}

void partition_note_stored(struct partition *p)
{
    int64_t now_ms = clock_monotonic_ms();
    int64_t end_offset = log_end_offset(p->log);
    int64_t unflushed = end_offset - p->flushed_offset;
    bool must_flush = unflushed >= p->config.flush_messages;

    if (end_offset > p->replica.end_offset)
        partition_wake(&p->until_appended, INT64_MAX, ERR_NONE);
    partition_act(p, replica_stored(&p->replica, end_offset,
                                    must_flush ? p->flushed_offset : end_offset, now_ms));
    log_note_committed(p->log, p->replica.high_watermark);
    partition_wake(&p->until_settled, p->replica.settled_offset, ERR_NONE);
    wake_by(p, partition_review_transactions(p, now_ms));

    /* A new epoch asks for no flush: recovery finds it in the batches, and a failover would
     * otherwise cost several syncs for every partition. */
    if (must_flush)
        partition_flush_soon(&p->prompt_flush);
    else if (log_has_unflushed_segments(p->log))
        partition_flush_soon(&p->background_flush);
    if (unflushed > 0 && p->flush_at_ms == NEVER && p->config.flush_ms < NEVER - now_ms) {
        p->flush_at_ms = now_ms + p->config.flush_ms;
        wake_by(p, p->flush_at_ms);
    }
}

size_t partition_name_key(struct slice topic, int32_t index, uint8_t *key)
{
    memcpy(key, topic.data, topic.len);
    memcpy(key + topic.len, &index, sizeof index);
    return topic.len + sizeof index;
}

struct partition *partition_new(struct store *store, struct proposer *proposer, struct log *log,
                                int64_t high_watermark)
{
    const struct log_identity *identity = log_identity(log);
    struct slice topic = slice_of(identity->topic);
    struct partition *p = xcalloc(1, sizeof *p + topic.len + sizeof(int32_t));

    p->references = 1;
    p->store = store;
    p->proposer = proposer;
    p->name_key_len = partition_name_key(topic, identity->partition, p->name_key);
    p->topic = (struct slice){p->name_key, topic.len};
    p->index = identity->partition;
    p->id = (struct partition_id){identity->topic_id, identity->partition};

    pthread_mutex_init(&p->disk_mutex, NULL);
    pthread_mutex_init(&p->mutex, NULL);
    pthread_cond_init(&p->cut_done, NULL);
    p->log = log;
    p->replica = replica_new(store->node->id, log_end_offset(log), high_watermark);
    p->replica.lag_max_ms = store->node->config->replica_lag_time_max_ms;
    p->flushed_offset = log_flushed_offset(log);
    p->flush_at_ms = p->wake_at_ms = NEVER;
    p->stuck_offset = -1;
    p->prompt_flush.partition = p->background_flush.partition = p;
    p->set_alarm.run = set_alarm;
    timer_init(&p->alarm, store->node->home, on_alarm);
    partition_configure(p, &store->node->config->topic_defaults);
    return p;
}

void partition_lock_whole(struct partition *p)
{
    partition_lock(p);
    if (!p->cutting)
        return;
    loop_excuse(true); /* If the cut is stuck, its own thread shows that. */
    while (p->cutting)
        pthread_cond_wait(&p->cut_done, &p->mutex);
    loop_excuse(false);
}

void partition_configure(struct partition *p, const struct topic_config *config)
{
    partition_lock_whole(p);
    log_configure(p->log, config);
    if (config->flush_ms != p->config.flush_ms)
        p->flush_at_ms = NEVER;
    p->config = *config;
    p->replica.min_insync_replicas = config->min_insync_replicas;
    /* What waits for a flush or for the high watermark may be due under the new settings. */
    if (p->replica.role != ROLE_NONE)
        partition_note_stored(p);
    partition_unlock(p);
}

bool partition_adopt_topic_id(struct partition *p, struct uuid topic_id, struct error *err)
{
    loop_lock_excused(&p->disk_mutex);
    bool ok = log_dir_assign_topic_id(p->store->dir, p->log, topic_id, err);
    pthread_mutex_unlock(&p->disk_mutex);
    if (!ok)
        return false;
    partition_lock(p);
    p->id.topic_id = topic_id;
    partition_unlock(p);
    return true;
}

/* Fetches look again, and find that their epoch has passed. Writes wait on if we still lead. */
static void wake_after_change(struct partition *p)
{
    partition_wake(&p->until_appended, INT64_MAX, ERR_NONE);
    partition_wake(&p->until_readable, INT64_MAX, ERR_NONE);
    partition_wake(&p->until_trimmed, INT64_MAX, ERR_NONE);
    if (p->replica.role != ROLE_LEADER) {
        partition_wake(&p->until_committed, INT64_MAX, ERR_NOT_LEADER_OR_FOLLOWER);
        partition_wake(&p->until_decided, INT64_MAX, ERR_NOT_LEADER_OR_FOLLOWER);
        partition_wake(&p->until_settled, INT64_MAX, ERR_NOT_LEADER_OR_FOLLOWER);
    }
}

enum error_code partition_obey(struct partition *p, const struct leader_and_isr_partition *order)
{
    partition_lock_whole(p);
    enum error_code code = replica_check_order(&p->replica, order);
    if (code == ERR_STALE_CONTROLLER_EPOCH && p->store->node->under_kafka &&
        replica_is_reinstated(&p->replica, order))
        code = ERR_NONE;
    if (code == ERR_STALE_CONTROLLER_EPOCH)
        partition_act(p, replica_reminded(&p->replica, order));
    if (code == ERR_NONE) {
        p->tenure += order->leader == p->replica.self && p->replica.role != ROLE_LEADER;
        if (order->leader == p->replica.self && order->leader_epoch != p->replica.leader_epoch)
            log_begin_epoch(p->log, order->leader_epoch);
        if (order->leader_epoch != p->replica.leader_epoch) {
            p->doubting = false;
            partition_consider_mending(p, order);
        }
        replica_set isr = p->replica.isr;
        partition_act(p, replica_obey(&p->replica, order, clock_monotonic_ms()));
        partition_count_isr_change(p, isr);
        wake_after_change(p);
        partition_note_stored(p);
    }
    partition_unlock(p);
    return code;
}

enum error_code partition_condition(struct partition *p)
{
    partition_lock(p);
    bool damaged = p->damaged;
    partition_unlock(p);
    if (p->store->failed)
        return ERR_KAFKA_STORAGE_ERROR;
    if (damaged)
        return ERR_LOG_DAMAGED;
    return p->store->full ? ERR_DISK_FULL : ERR_NONE;
}

bool partition_check_room(const struct partition *p, struct error *err)
{
    return !p->store->full || topic_name_is_internal(p->topic) ||
           fail(err, ERR_DISK_FULL, "the disk of broker %d is full", p->store->node->id);
}

static void stop(struct partition *p)
{
    replica_stop(&p->replica);
    partition_review_transactions(p, clock_monotonic_ms());
    wake_after_change(p);
}

void partition_step_down(struct partition *p)
{
    partition_lock(p);
    if (p->replica.role == ROLE_LEADER)
        stop(p);
    partition_unlock(p);
}

bool partition_stop(struct partition *p, int32_t leader_epoch)
{
    partition_lock_whole(p);
    bool current = replica_may_stop(&p->replica, leader_epoch);
    if (current)
        stop(p);
    partition_unlock(p);
    return current;
}

struct log *partition_take_log(struct partition *p)
{
    loop_lock_excused(&p->disk_mutex);
    partition_lock(p);
    INVARIANT(p->replica.role == ROLE_NONE);
    struct log *log = p->log;
    p->log = NULL;
    if (p->damaged)
        partition_show_damage(p);
    partition_unlock(p);
    pthread_mutex_unlock(&p->disk_mutex);
    return log;
}

bool partition_proposal(struct partition *p, struct arena *arena, struct uuid *topic_id,
                        struct alter_partition_partition *out)
{
    struct alter_partition_member members[REPLICAS_MAX];

    partition_lock(p);
    bool pending = replica_proposal(&p->replica, out, members);
    *topic_id = p->id.topic_id;
    partition_unlock(p);
    out->index = p->index;
    out->new_isr_with_epochs.items =
        arena_memdup(arena, members, out->new_isr_with_epochs.count * sizeof *members);
    return pending;
}

void partition_answered(struct partition *p, const struct alter_partition_partition *asked,
                        const struct alter_partition_partition_result *answer)
{
    partition_lock(p);
    replica_set isr = p->replica.isr;
    partition_act(p, replica_answered(&p->replica, asked, answer, clock_monotonic_ms()));
    partition_count_isr_change(p, isr);
    /* A follower that has just left must be looked at on each fetch, or it could not return. */
    partition_wake(&p->until_appended, INT64_MAX, ERR_NONE);
    partition_unlock(p);
}

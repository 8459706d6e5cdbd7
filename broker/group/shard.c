#include "broker/group/shard.h"

#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/base/topic_name.h"

static struct liaison *liaison_of(const struct steward *shard)
{
    return *(struct liaison * _Atomic *)shard->spec.owner;
}

static struct moment now(const struct steward *shard)
{
    return (struct moment){clock_monotonic_ms(), clock_wall_ms(),
                           liaison_expects_triggers(liaison_of(shard))};
}

static void append(struct steward *shard, const struct group_effect *effect)
{
    struct buffer batch = {0};

    if (!effect->transactional) {
        steward_append(shard, effect->records.items, effect->records.count, effect->write);
        return;
    }
    batch_build_with(BATCH_TRANSACTIONAL, effect->records.items, effect->records.count,
                     &effect->call->producer, &batch);
    steward_append_batch(shard, &batch,
                         CONTAINER_OF(effect->call, struct shard_call, call)->verified,
                         effect->write);
    buffer_free(&batch);
}

static void carry_out(struct steward *shard, const struct group_effect *effect)
{
    struct liaison *liaison = liaison_of(shard);
    struct shard_call *call;

    switch (effect->kind) {
    case GROUP_ANSWER:
        call = CONTAINER_OF(effect->call, struct shard_call, call);
        call->done(call);
        break;
    case GROUP_APPEND:
        append(shard, effect);
        break;
    case GROUP_REQUEST:
        liaison_request(liaison, effect->group_id, &effect->rebalance);
        break;
    case GROUP_DECLINE:
        liaison_decline(liaison, effect->group_id, (const char *)effect->rebalance.reason.data);
        break;
    case GROUP_SHOW:
        liaison_show(liaison, effect->report);
        break;
    case GROUP_RELEASE:
        liaison_release(liaison, effect->group_id);
        break;
    case GROUP_ERASE:
        liaison_erase(liaison, effect->group_id);
        break;
    }
}

static void act(struct steward *shard)
{
    struct group_effect effect;

    while (coordinator_next_effect(shard->machine, &effect))
        carry_out(shard, &effect);
    steward_wake_by(shard, coordinator_wake_at_ms(shard->machine));
}

static void *create(const struct steward *shard)
{
    return coordinator_new(&(struct coordinator_spec){shard->spec.node->config, uuid_random,
                                                      logging_write, shard->spec.index,
                                                      shard->spec.leader_epoch});
}

static bool replay(void *machine, const struct batch *batch, const struct record *record,
                   struct error *err)
{
    struct marker marker;

    if (batch->attributes & BATCH_CONTROL) {
        if (marker_read(batch, &marker))
            coordinator_replay_marker(machine, &marker);
        return true;
    }
    if ((batch->attributes & BATCH_TRANSACTIONAL) && batch->producer_id >= 0)
        return coordinator_replay_pending(machine, batch->producer_id, record, err);
    return coordinator_replay(machine, record, err);
}

static void destroy(void *machine)
{
    coordinator_free(machine);
}

static void start(struct steward *shard)
{
    struct cluster *cluster = node_cluster(shard->spec.node);

    coordinator_start(shard->machine, cluster, now(shard));
    cluster_release(cluster);
    act(shard);
}

static void written(struct steward *shard, void *write, enum error_code code)
{
    coordinator_written(shard->machine, write, code, now(shard));
    act(shard);
}

static void marked(struct steward *shard, const struct marker *marker)
{
    coordinator_marked(shard->machine, marker, now(shard));
    act(shard);
}

static void review(struct steward *shard)
{
    struct cluster *cluster = node_cluster(shard->spec.node);

    coordinator_see_cluster(shard->machine, cluster, now(shard));
    cluster_release(cluster);
    act(shard);
}

static void tick(struct steward *shard)
{
    coordinator_tick(shard->machine, now(shard));
    act(shard);
}

static void resign(struct steward *shard)
{
    coordinator_resign(shard->machine);
    act(shard);
}

const struct steward_kind shard_kind = {
    TOPIC_CONSUMER_OFFSETS, create, replay, destroy, start, written, marked, review, tick, resign,
};

void shard_submit(struct steward *shard, struct shard_call *call)
{
    if (steward_readiness(shard) != ERR_NONE) {
        call->call.error = steward_readiness(shard);
        call->done(call);
        return;
    }
    review(shard); /* The caller may have seen a snapshot whose news is still on its way here. */
    coordinator_submit(shard->machine, &call->call, now(shard));
    act(shard);
}

void shard_topic_deleted(struct steward *shard, struct slice topic)
{
    if (steward_readiness(shard) != ERR_NONE)
        return;
    coordinator_topic_deleted(shard->machine, topic, now(shard));
    act(shard);
}

void shard_triggered(struct steward *shard, struct slice group_id, const struct rebalance *trigger)
{
    if (steward_readiness(shard) != ERR_NONE)
        return;
    if (trigger == NULL)
        coordinator_asked(shard->machine, group_id, now(shard));
    else
        coordinator_triggered(shard->machine, group_id, trigger, now(shard));
    act(shard);
}

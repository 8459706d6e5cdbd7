#include "tests/unit/txn/stage.h"

#include "common/base/topic_name.h"
#include "common/protocol/codec.h"

struct stage stage;

struct pending_call {
    struct txn_call call;
    struct txn_call *shown; /* The test's copy, which changes only with the answer. */
};

static void count(enum txn_milestone milestone)
{
    stage.counts[milestone]++;
}

static void ignore(const char *level, const char *format, ...)
{
    (void)level;
    (void)format;
}

static void take_effects(void)
{
    struct txn_effect effect;

    while (txn_next_effect(stage.coordinator, &effect)) {
        if (effect.kind == TXN_ANSWER) {
            *CONTAINER_OF(effect.call, struct pending_call, call)->shown = *effect.call;
        } else if (effect.kind == TXN_MARK) {
            VEC_PUSH(stage.markers, effect);
        } else {
            VEC_PUSH(stage.writes, effect);
            stage.batches++;
        }
        for (size_t i = 0; i < effect.record_count; i++)
            VEC_PUSH(stage.log,
                     (struct record){.key = arena_copy(&stage.arena, effect.records[i].key),
                                     .value = arena_copy(&stage.arena, effect.records[i].value)});
    }
}

#define SHIFT(queue) \
    memmove((queue).items, (queue).items + 1, --(queue).count * sizeof *(queue).items)

static void write_one(enum error_code code)
{
    cr_assert_gt(stage.writes.count, 0);
    struct txn_write *write = stage.writes.items->write;

    SHIFT(stage.writes);
    txn_written(stage.coordinator, write, code, stage.now);
    take_effects();
}

static void settle(void)
{
    take_effects();
    while (!stage.holds_writes && stage.writes.count > 0)
        write_one(ERR_NONE);
}

void finish_write(enum error_code code)
{
    write_one(code);
    settle();
}

void finish_marker(enum error_code code)
{
    cr_assert_gt(stage.markers.count, 0);
    struct txn_effect sent = stage.markers.items[0];
    struct topic_outcome_list outcomes =
        MESSAGE_LIST(&stage.arena, topic_outcome, sent.marker->topics.count);
    struct topic_outcome *out = outcomes.items;

    SHIFT(stage.markers);
    EACH(topic, sent.marker->topics) {
        *out = (struct topic_outcome){
            arena_copy(&stage.arena, topic->name),
            MESSAGE_LIST(&stage.arena, partition_outcome, topic->partitions.count)};
        for (size_t i = 0; i < topic->partitions.count; i++)
            out->partitions.items[i] = (struct partition_outcome){topic->partitions.items[i], code};
        out++;
    }
    if (code == ERR_NETWORK_EXCEPTION)
        outcomes.count = 0;
    txn_marked(stage.coordinator, sent.errand, outcomes, stage.now);
    settle();
}

void finish_markers(void)
{
    while (stage.markers.count > 0)
        finish_marker(ERR_NONE);
}

void set_leader(const char *topic, int32_t index, int32_t leader, int32_t leader_epoch)
{
    struct update_metadata_broker brokers[] = {{.id = 1}, {.id = 2}};
    struct update_metadata_partition state = {
        .index = index, .leader = leader, .leader_epoch = leader_epoch};
    struct update_metadata_topic update = {slice_of(topic), .partitions = {&state, 1}};
    struct cluster *old = stage.now.cluster;

    stage.now.cluster =
        cluster_update(old, &(struct update_metadata_request){.topics = {&update, 1},
                                                              .live_brokers = {brokers, 2}});
    cluster_release(old);
    if (stage.coordinator != NULL) {
        txn_see_cluster(stage.coordinator, stage.epoch, stage.now);
        settle();
    }
}

static void resign(void)
{
    if (stage.coordinator == NULL)
        return;
    txn_resign(stage.coordinator);
    take_effects();
    txn_coordinator_free(stage.coordinator);
    stage.writes.count = stage.markers.count = 0;
}

void fail_over(void)
{
    resign();
    stage.coordinator = txn_coordinator_new(
        &(struct txn_coordinator_spec){&stage.config, 0, ++stage.epoch, ignore, count});
    EACH(record, stage.log)
        cr_assert(txn_replay(stage.coordinator, record, &(struct error){0}));
    txn_start(stage.coordinator, stage.now);
    settle();
}

/* It ticks only when it asked to, so a deadline that it forgot shows. */
void pass_time(int64_t ms)
{
    for (int64_t until_ms = stage.now.ms + ms; stage.now.ms < until_ms;) {
        int64_t wake_at_ms = MAX(txn_wake_at_ms(stage.coordinator), stage.now.ms + 1);
        int64_t step_ms = MIN(wake_at_ms, until_ms) - stage.now.ms;

        stage.now.ms += step_ms;
        stage.now.wall_ms += step_ms;
        if (stage.now.ms == wake_at_ms)
            txn_tick(stage.coordinator, stage.now);
        settle();
    }
}

struct txn_call *submit(struct txn_call call)
{
    struct pending_call *pending = arena_alloc(&stage.arena, sizeof *pending);

    if (call.transactional_id.data == NULL)
        call.transactional_id = slice_of("t");
    *pending = (struct pending_call){call, arena_alloc(&stage.arena, sizeof call)};
    pending->shown->error = (enum error_code)UNANSWERED;
    txn_submit(stage.coordinator, &pending->call, stage.now);
    settle();
    return pending->shown;
}

struct txn_call *renew(const struct txn_call *as)
{
    return submit((struct txn_call){TXN_INIT, as->transactional_id, as->producer_id,
                                    as->producer_epoch, .timeout_ms = TIMEOUT_MS,
                                    .unused_id = ++stage.next_id});
}

struct txn_call *init(void)
{
    return renew(&(struct txn_call){.producer_id = -1, .producer_epoch = -1});
}

static struct txn_call naming(const struct txn_call *as, const char *partitions)
{
    struct txn_call call = {
        TXN_ADD, as->transactional_id, as->producer_id, as->producer_epoch,
        MESSAGE_LIST(&stage.arena, topic_outcome, (strlen(partitions) + 1) / 3)};

    EACH(topic, call.topics) {
        *topic = (struct topic_outcome){{(const uint8_t *)partitions, 1},
                                        MESSAGE_LIST(&stage.arena, partition_outcome, 1)};
        topic->partitions.items->index = partitions[1] - '0';
        partitions += 3;
    }
    return call;
}

struct txn_call *add(const struct txn_call *as, const char *partitions)
{
    return submit(naming(as, partitions));
}

struct txn_call *verify(const struct txn_call *as, const char *partitions)
{
    struct txn_call call = naming(as, partitions);

    call.kind = TXN_VERIFY;
    return submit(call);
}

struct txn_call *end(const struct txn_call *as, bool commits)
{
    return submit((struct txn_call){commits ? TXN_COMMIT : TXN_ABORT, as->transactional_id,
                                    as->producer_id, as->producer_epoch});
}

const char *summary(void)
{
    struct described_transaction found;

    if (submit((struct txn_call){TXN_DESCRIBE, .description = &found, .arena = &stage.arena})
            ->error)
        return "none";

    struct slice text =
        arena_printf(&stage.arena, "%.*s %d", SLICE_ARGS(found.state), found.producer_epoch);
    EACH(topic, found.topics)
        EACH(index, topic->partitions)
            text = arena_printf(&stage.arena, "%.*s %.*s%d", SLICE_ARGS(text),
                                SLICE_ARGS(topic->name), *index);
    return (const char *)text.data;
}

void stage_set_up(void)
{
    stage = (struct stage){.config = {.transaction_max_timeout_ms = TIMEOUT_MS,
                                      .transactional_id_expiration_ms = EXPIRY_MS,
                                      .transaction_sweep_interval_ms = SWEEP_MS},
                           .now = {1000, 1700000000000, cluster_new()}};
    set_leader(TOPIC_TRANSACTION_STATE, 0, 1, 1);
    set_leader("a", 0, 1, 0);
    set_leader("a", 1, 1, 7);
    set_leader("b", 0, 2, 0);
    fail_over();
}

void stage_tear_down(void)
{
    resign();
    cluster_release(stage.now.cluster);
    VEC_FREE(stage.writes);
    VEC_FREE(stage.markers);
    VEC_FREE(stage.log);
    arena_free(&stage.arena);
}

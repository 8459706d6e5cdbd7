/* producers.c - The last batches and the open transaction of each producer. */
#include "broker/log/producers.h"

#include <inttypes.h>

enum {
    SWEEP_INTERVAL_MS = 10 * 60 * 1000,
    /* Clients give up on a batch after two to five minutes, unless they are told otherwise. */
    CROWDED_EXPIRY_MS = 30 * 60 * 1000,
    CROWDED_SWEEP_INTERVAL_MS = 60 * 1000,
    SWEEP_STEP = 1024, /* Producers looked at in one call, which holds up a worker. */
};

static struct {
    _Atomic int32_t expiry_ms;
    _Atomic int32_t max_ids;
} limits = {24 * 60 * 60 * 1000, INT32_MAX};

void producers_set_limits(int32_t expiry_ms, int32_t max_ids)
{
    limits.expiry_ms = expiry_ms;
    limits.max_ids = max_ids;
}

/* Sequences wrap from INT32_MAX to 0. */
static int32_t sequence_after(int32_t sequence, int32_t steps)
{
    return (int32_t)(((uint32_t)sequence + (uint32_t)steps) & INT32_MAX);
}

static struct producer *find(const struct producers *producers, int64_t id)
{
    struct producer *producer;

    HASH_FIND(hh, producers->by_id, &id, sizeof id, producer);
    return producer;
}

static void forget(struct producers *producers, struct producer *producer)
{
    if (producers->unswept == producer)
        producers->unswept = producer->hh.next;
    HASH_DEL(producers->by_id, producer);
    free(producer);
}

static bool has_expired(const struct producer *producer, int64_t expiry_ms, int64_t wall_ms)
{
    return producer->transaction == NULL && producer->seen_at_ms <= wall_ms - expiry_ms;
}

static bool check_epoch(const struct producer *producer, const struct batch *batch,
                        struct error *err)
{
    return batch->producer_epoch >= producer->epoch ||
           fail(err, ERR_INVALID_PRODUCER_EPOCH,
                "producer %" PRId64 " sent epoch %d, but has already written with epoch %d",
                producer->id, batch->producer_epoch, producer->epoch);
}

static bool find_original(const struct producer *producer, const struct batch *batch,
                          struct log_appended *out)
{
    int32_t last_sequence = sequence_after(batch->base_sequence, batch->last_offset_delta);

    for (size_t i = 0; i < producer->batch_count; i++) {
        const struct producer_batch *known = &producer->batches[i];
        if (known->last_sequence == last_sequence &&
            known->offset_delta == batch->last_offset_delta) {
            *out = (struct log_appended){
                .base_offset = known->last_offset - known->offset_delta,
                .end_offset = known->last_offset + 1,
                .duplicate = true,
                .original_timestamp = i + 1 == producer->batch_count ? producer->timestamp : -1};
            return true;
        }
    }
    return false;
}

bool producers_know(const struct producers *producers, int64_t id)
{
    return find(producers, id) != NULL;
}

int32_t producers_coordinator_epoch(const struct producers *producers, int64_t id)
{
    const struct producer *producer = find(producers, id);

    return producer ? producer->coordinator_epoch : -1;
}

bool producers_check(struct producers *producers, const struct batch *batch, int64_t wall_ms,
                     struct log_appended *out, struct error *err)
{
    struct producer *producer = batch->producer_id < 0 ? NULL : find(producers, batch->producer_id);
    int32_t expected = 0;

    if (producer == NULL && batch->producer_id >= 0 &&
        HASH_COUNT(producers->by_id) >= (unsigned)limits.max_ids)
        return fail(err, ERR_POLICY_VIOLATION,
                    "the partition has the %d recent producers that max.producer.ids.per.partition "
                    "allows; reuse producers instead of making new ones, or raise it",
                    limits.max_ids);
    /* An unknown producer may start anywhere: its earlier batches may have been forgotten. */
    if (producer == NULL)
        return true;
    if (has_expired(producer, limits.expiry_ms, wall_ms)) {
        forget(producers, producer);
        return true;
    }
    if (!check_epoch(producer, batch, err))
        return false;
    if (batch->producer_epoch == producer->epoch && producer->batch_count > 0) {
        if (find_original(producer, batch, out)) {
            producer->seen_at_ms = wall_ms; /* It may have to retry yet again. */
            return true;
        }
        expected = sequence_after(producer->batches[producer->batch_count - 1].last_sequence, 1);
    }
    if (batch->base_sequence != expected && producer->epoch != -1) /* As Kafka allows. */
        return fail(err, ERR_OUT_OF_ORDER_SEQUENCE_NUMBER,
                    "producer %" PRId64 " sent sequence %" PRId32 " in epoch %d, where %" PRId32
                    " comes next",
                    producer->id, batch->base_sequence, batch->producer_epoch, expected);
    if (producer->transaction != NULL && !(batch->attributes & BATCH_TRANSACTIONAL))
        return fail(err, ERR_INVALID_TXN_STATE,
                    "producer %" PRId64 " has a transaction open, and this batch is outside it",
                    producer->id);
    return true;
}

bool producers_check_unsequenced(const struct producers *producers, const struct batch *batch,
                                 struct error *err)
{
    const struct producer *producer = find(producers, batch->producer_id);
    struct marker marker;

    if (producer == NULL)
        return true;
    if (!check_epoch(producer, batch, err))
        return false;
    if (marker_read(batch, &marker) && marker.coordinator_epoch < producer->coordinator_epoch)
        return fail(err, ERR_TRANSACTION_COORDINATOR_FENCED,
                    "the marker of producer %" PRId64 " has coordinator epoch %" PRId32
                    ", and an earlier one had %" PRId32,
                    producer->id, marker.coordinator_epoch, producer->coordinator_epoch);
    return true;
}

bool producers_may_join(const struct producers *producers, int64_t id, int16_t epoch,
                        int64_t verified_offset)
{
    const struct producer *producer = find(producers, id);

    if (producer != NULL && producer->transaction != NULL && producer->epoch == epoch)
        return true;
    return verified_offset >= (producer ? producer->marked_offset : 0);
}

struct producer *producers_enter(struct producers *producers, int64_t id, int16_t epoch)
{
    struct producer *producer = find(producers, id);

    if (producer == NULL) {
        producer = xcalloc(1, sizeof *producer);
        producer->id = id;
        producer->coordinator_epoch = -1;
        HASH_ADD(hh, producers->by_id, id, sizeof id, producer);
    }
    if (producer->epoch != epoch)
        producer->batch_count = 0;
    producer->epoch = epoch;
    return producer;
}

void producer_add_batch(struct producer *producer, struct producer_batch batch)
{
    struct producer_batch *batches = producer->batches;

    if (producer->batch_count > 0 &&
        batches[producer->batch_count - 1].last_offset == batch.last_offset)
        return;
    if (producer->batch_count == PRODUCER_BATCHES)
        memmove(batches, batches + 1, --producer->batch_count * sizeof *batches);
    batches[producer->batch_count++] = batch;
}

void producer_open(struct producers *producers, struct producer *producer, int64_t first_offset,
                   int64_t wall_ms)
{
    if (producer->transaction != NULL)
        return;
    producer->transaction = xmalloc(sizeof *producer->transaction);
    producer->transaction->open = (struct open_transaction){producer->id, first_offset, wall_ms};
    DL_APPEND(producers->open, producer->transaction);
}

static int compare_transactions(const struct transaction *a, const struct transaction *b)
{
    return (a->open.first_offset > b->open.first_offset) -
           (a->open.first_offset < b->open.first_offset);
}

void producers_sort_open(struct producers *producers)
{
    DL_SORT(producers->open, compare_transactions);
}

static void note_ended(struct producers *producers, struct ended_transaction ended)
{
    /* One that began later and ended sooner holds back nothing that this does not. */
    while (producers->ended.count > 0 &&
           producers->ended.items[producers->ended.count - 1].first_offset >= ended.first_offset)
        producers->ended.count--;
    VEC_PUSH(producers->ended, ended);
}

static void note_control(struct producers *producers, struct producer *producer,
                         const struct batch *batch, abort_list *aborts)
{
    struct transaction *transaction = producer->transaction;
    struct marker marker;
    bool is_marker = marker_read(batch, &marker);

    producer->marked_offset = batch_end_offset(batch);
    /* Never -1, by which a snapshot says that there has been no marker. */
    producer->coordinator_epoch =
        MAX(is_marker ? marker.coordinator_epoch : producer->coordinator_epoch, 0);
    if (!is_marker || transaction == NULL)
        return;

    int64_t first_offset = transaction->open.first_offset;
    DL_DELETE(producers->open, transaction);
    free(transaction);
    producer->transaction = NULL;
    note_ended(producers, (struct ended_transaction){first_offset, batch->base_offset});
    if (!marker.commit && aborts != NULL)
        VEC_PUSH(*aborts, (struct abort){producer->id, first_offset, batch->base_offset,
                                         producers->open ? producers->open->open.first_offset
                                                         : producer->marked_offset});
}

void producers_note(struct producers *producers, const struct batch *batch, int64_t wall_ms,
                    abort_list *aborts)
{
    if (batch->producer_id < 0)
        return;

    struct producer *producer =
        producers_enter(producers, batch->producer_id, batch->producer_epoch);
    producer->timestamp = batch->max_timestamp;
    producer->seen_at_ms = wall_ms;
    if (batch->attributes & BATCH_CONTROL) {
        note_control(producers, producer, batch, aborts);
        return;
    }
    if (batch->attributes & BATCH_TRANSACTIONAL)
        producer_open(producers, producer, batch->base_offset, wall_ms);
    producer_add_batch(producer, (struct producer_batch){
                                     .last_offset = batch_end_offset(batch) - 1,
                                     .last_sequence = sequence_after(batch->base_sequence,
                                                                     batch->last_offset_delta),
                                     .offset_delta = batch->last_offset_delta,
                                 });
}

static size_t count_committed(const struct producers *producers, int64_t high_watermark)
{
    size_t count = 0;

    while (count < producers->ended.count &&
           producers->ended.items[count].marker_offset < high_watermark)
        count++;
    return count;
}

int64_t producers_stable_offset(const struct producers *producers, int64_t high_watermark)
{
    size_t committed = count_committed(producers, high_watermark);
    int64_t offset = high_watermark;

    if (committed < producers->ended.count)
        offset = MIN(offset, producers->ended.items[committed].first_offset);
    return producers->open ? MIN(offset, producers->open->open.first_offset) : offset;
}

void producers_note_committed(struct producers *producers, int64_t high_watermark)
{
    size_t committed = count_committed(producers, high_watermark);

    if (committed == 0)
        return;
    producers->ended.count -= committed;
    memmove(producers->ended.items, producers->ended.items + committed,
            producers->ended.count * sizeof *producers->ended.items);
    if (producers->ended.count == 0)
        VEC_FREE(producers->ended); /* A replay may have made it large. */
}

void producers_expire(struct producers *producers, int64_t wall_ms)
{
    bool crowded = HASH_COUNT(producers->by_id) >= (unsigned)limits.max_ids / 4;
    int64_t expiry_ms = MIN(limits.expiry_ms, crowded ? CROWDED_EXPIRY_MS : INT32_MAX);
    int64_t interval_ms = crowded ? CROWDED_SWEEP_INTERVAL_MS : SWEEP_INTERVAL_MS;

    if (producers->unswept == NULL &&
        llabs(wall_ms - producers->swept_at_ms) >= MIN(interval_ms, expiry_ms)) {
        producers->swept_at_ms = wall_ms;
        producers->unswept = producers->by_id;
    }
    for (int i = 0; i < SWEEP_STEP && producers->unswept != NULL; i++) {
        struct producer *producer = producers->unswept;

        producers->unswept = producer->hh.next;
        if (has_expired(producer, expiry_ms, wall_ms))
            forget(producers, producer);
    }
}

bool producers_reach(const struct producers *producers, int64_t offset)
{
    for (const struct producer *each = producers->by_id; each != NULL; each = each->hh.next) {
        /* One without a batch got its epoch from a marker. */
        if (each->batch_count == 0 || each->marked_offset > offset ||
            each->batches[each->batch_count - 1].last_offset >= offset)
            return true;
    }
    return false;
}

void producers_clear(struct producers *producers)
{
    struct producer *producer = producers->by_id;

    /* The table goes first and whole, which leaves the producers linked in order. */
    HASH_CLEAR(hh, producers->by_id);
    producers->unswept = NULL;
    producers->open = NULL;
    VEC_FREE(producers->ended);
    while (producer != NULL) {
        struct producer *next = producer->hh.next;

        free(producer->transaction);
        free(producer);
        producer = next;
    }
}

/* producers.c - The last batches of each idempotent producer. */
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

static bool has_expired(const struct producer *producer, int64_t wall_ms)
{
    return producer->seen_at_ms <= wall_ms - limits.expiry_ms;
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
    if (producer == NULL || producer->epoch < 0)
        return true;
    if (has_expired(producer, wall_ms)) {
        forget(producers, producer);
        return true;
    }
    if (batch->producer_epoch < producer->epoch)
        return fail(err, ERR_INVALID_PRODUCER_EPOCH,
                    "producer %" PRId64 " sent epoch %d, but has already written with epoch %d",
                    producer->id, batch->producer_epoch, producer->epoch);
    if (batch->producer_epoch == producer->epoch && producer->batch_count > 0) {
        if (find_original(producer, batch, out)) {
            producer->seen_at_ms = wall_ms; /* It may have to retry yet again. */
            return true;
        }
        expected = sequence_after(producer->batches[producer->batch_count - 1].last_sequence, 1);
    }
    if (batch->base_sequence != expected)
        return fail(err, ERR_OUT_OF_ORDER_SEQUENCE_NUMBER,
                    "producer %" PRId64 " sent sequence %" PRId32 " in epoch %d, where %" PRId32
                    " comes next",
                    producer->id, batch->base_sequence, batch->producer_epoch, expected);
    return true;
}

struct producer *producers_enter(struct producers *producers, int64_t id, int16_t epoch)
{
    struct producer *producer = find(producers, id);

    if (producer == NULL) {
        producer = xcalloc(1, sizeof *producer);
        producer->id = id;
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

void producers_note(struct producers *producers, const struct batch *batch, int64_t wall_ms)
{
    if (batch->producer_id < 0)
        return;

    struct producer *producer =
        producers_enter(producers, batch->producer_id, batch->producer_epoch);
    producer->timestamp = batch->max_timestamp;
    producer->seen_at_ms = wall_ms;
    if (batch->attributes & BATCH_CONTROL)
        return;
    producer_add_batch(producer, (struct producer_batch){
                                     .last_offset = batch_end_offset(batch) - 1,
                                     .last_sequence = sequence_after(batch->base_sequence,
                                                                     batch->last_offset_delta),
                                     .offset_delta = batch->last_offset_delta,
                                 });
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
        if (producer->seen_at_ms <= wall_ms - expiry_ms)
            forget(producers, producer);
    }
}

bool producers_reach(const struct producers *producers, int64_t offset)
{
    for (const struct producer *each = producers->by_id; each != NULL; each = each->hh.next) {
        /* One without a batch got its epoch from a marker, whose offset is not kept. */
        if (each->batch_count == 0 || each->batches[each->batch_count - 1].last_offset >= offset)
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
    while (producer != NULL) {
        struct producer *next = producer->hh.next;

        free(producer);
        producer = next;
    }
}

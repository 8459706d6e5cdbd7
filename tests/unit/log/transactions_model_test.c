/* transactions_model_test.c - Holds what read_committed shows to a list of batches, through seeded
 * histories of truncation, retention and compaction, in which the process may die at any call that
 * changes the disk. */
#include "tests/unit/log/transacting.h"

#include <stdio.h>

#define CHECK(condition) cr_assert(condition, "seed %d, step %d: %s", seed, step, #condition)

LOG_SUITE(transactions_model);

enum {
    SEEDS = 12,
    STEPS = 200,
    BURST_MAX = 6,
    KEYS = 10,
    PRODUCERS = 3,
    BATCHES_MAX = STEPS * BURST_MAX + PRODUCERS,
};

enum kind {
    RECORD,
    COMMIT,
    ABORT,
};

struct modelled {
    enum kind kind;
    int64_t producer_id;
    char key;
    bool seen;
};

static struct {
    struct modelled batches[BATCHES_MAX]; /* By offset. */
    int64_t start_offset;
    int64_t end_offset;
    /* A replay from a snapshot does not know that the markers before it are unreplicated. */
    int64_t replayed_offset;
} model;

static int seed, step;
static unsigned short random_state[3];

static int64_t below(int64_t bound)
{
    return nrand48(random_state) % bound;
}

/* Where the record's transaction ends; at the model's end if it is open. */
static int64_t marker_after(int64_t offset)
{
    int64_t producer_id = model.batches[offset].producer_id;

    while (offset < model.end_offset && (model.batches[offset].kind == RECORD ||
                                         model.batches[offset].producer_id != producer_id))
        offset++;
    return offset;
}

static bool is_transactional(int64_t offset)
{
    return model.batches[offset].kind == RECORD && model.batches[offset].producer_id != NO_PRODUCER;
}

static bool counts(int64_t offset)
{
    if (!is_transactional(offset))
        return model.batches[offset].kind == RECORD;

    int64_t marker = marker_after(offset);
    return marker < model.end_offset && model.batches[marker].kind == COMMIT;
}

/* If markers are believed from this offset down. */
static int64_t modelled_stable_offset(int64_t believed_offset)
{
    for (int64_t offset = 0; offset < high_watermark; offset++)
        if (is_transactional(offset) && marker_after(offset) >= believed_offset)
            return MAX(offset, model.start_offset);
    return high_watermark;
}

static bool may_be_compacted_away(int64_t offset)
{
    for (int64_t later = offset + 1; later < high_watermark; later++)
        if (model.batches[later].key == model.batches[offset].key && counts(later))
            return config.cleanup_policy & CLEANUP_COMPACT;
    return false;
}

static bool see(void *context, const struct record *record)
{
    int64_t value;

    (void)context;
    CHECK(record->offset < stable_offset() && counts(record->offset));
    CHECK(slice_to_int64(record->value, &value) && value == record->offset);
    model.batches[record->offset].seen = true;
    return true;
}

static void check_from(int64_t from_offset, size_t max_bytes)
{
    for (int64_t offset = from_offset; offset < model.end_offset; offset++)
        model.batches[offset].seen = false;
    read_committed(from_offset, max_bytes, see, NULL);
    for (int64_t offset = from_offset; offset < stable_offset(); offset++)
        CHECK(model.batches[offset].seen || !counts(offset) || may_be_compacted_away(offset));
}

static void check_log(void)
{
    CHECK(log_start_offset(orders) == model.start_offset);
    CHECK(log_end_offset(orders) == model.end_offset);
    log_note_committed(orders, high_watermark);
    CHECK(stable_offset() >= modelled_stable_offset(high_watermark));
    CHECK(stable_offset() <= modelled_stable_offset(MAX(high_watermark, model.replayed_offset)));
    check_from(model.start_offset, INT32_MAX);
    check_from(model.start_offset + below(model.end_offset - model.start_offset + 1),
               1 + below(500));
}

static void add(enum kind kind, int64_t producer_id)
{
    struct modelled batch = {kind, producer_id, kind == RECORD ? (char)('a' + below(KEYS)) : 0};
    char pair[32];

    snprintf(pair, sizeof pair, "%c=%d", batch.key, (int)model.end_offset);
    model.batches[model.end_offset++] = batch;
    if (kind == RECORD)
        write_in(producer_id, pair);
    else if (kind == COMMIT)
        commit(producer_id);
    else
        abort_transaction(producer_id);
}

static void add_some(void)
{
    as_follower = below(2) == 0;
    for (int64_t count = 1 + below(BURST_MAX); count > 0; count--) {
        int64_t producer_id = below(PRODUCERS + 1) - 1;
        /* The first producer's transactions are long, and span segments. */
        bool ends = producer_id != NO_PRODUCER && below(producer_id == 0 ? 6 : 2) == 0;

        add(ends ? (enum kind)(COMMIT + below(2)) : RECORD, producer_id);
    }
    high_watermark += below(model.end_offset - high_watermark + 1);
}

static void crash_and_recover(void)
{
    crash();
    calls_until_crash = (int)below(20);
    bool started = try_start();
    calls_until_crash = -1;
    if (!started)
        start();
    CHECK(log_dir_loss(dir) == NULL);
    model.replayed_offset = model.end_offset;
}

static void maybe_crash_in(bool (*work)(void))
{
    calls_until_crash = below(2) == 0 ? (int)below(50) : -1;
    bool finished = work();
    bool crashed = calls_until_crash == 0;

    calls_until_crash = -1;
    ASSERT_OK(finished || crashed);
    if (crashed)
        crash_and_recover();
}

static bool compact_once(void)
{
    return try_compact() == COMPACTION_DONE && log_dir_write_marks(dir, &err);
}

static void apply_compaction(void)
{
    /* A real coordinator would write a marker that was cut again, and ours may change its mind. */
    high_watermark = MAX(high_watermark, model.replayed_offset);
    flush(LOG_FLUSH_ROLLED);
    if (config.cleanup_policy & CLEANUP_COMPACT)
        maybe_crash_in(compact_once);
}

static void apply_retention(void)
{
    if (config.cleanup_policy & CLEANUP_DELETE) {
        log_raise_start(orders,
                        model.start_offset + below((high_watermark - model.start_offset) / 4 + 1));
        ASSERT_OK(log_dir_write_marks(dir, &err));
    }
    maybe_crash_in(try_expire);
    CHECK(log_start_offset(orders) >= model.start_offset);
    model.start_offset = log_start_offset(orders);
}

static bool cut(void)
{
    return log_truncate(orders, model.end_offset, &err);
}

static void apply_truncation(void)
{
    model.end_offset = high_watermark + below(model.end_offset - high_watermark + 1);
    maybe_crash_in(cut);
    ASSERT_OK(cut());
    model.replayed_offset = model.end_offset;
}

static bool close_cleanly(void)
{
    struct log *closing = orders;

    orders = NULL;
    return log_close(closing, &err) && log_dir_mark_clean(dir, 7, &err);
}

static void restart(void)
{
    maybe_crash_in(close_cleanly);
    if (orders == NULL)
        crash_and_recover();
}

static void take_step(void)
{
    int64_t choice = below(20);

    wall_ms += below(150);
    if (choice < 10) {
        add_some();
    } else if (choice < 13) {
        apply_compaction();
    } else if (choice == 13) {
        apply_retention();
    } else if (choice < 16) {
        apply_truncation();
    } else if (choice == 16) {
        flush(LOG_FLUSH_ALL);
        checkpoint(CHECKPOINT_RECOVERY_POINT, log_flushed_offset(orders));
    } else if (choice < 19) {
        crash_and_recover();
    } else {
        restart();
    }
    check_log();
}

/* No aborted record is left, and no marker but behind a batch of its producer. */
static void check_what_compaction_leaves(void)
{
    bool unmarked[PRODUCERS] = {0};
    struct marker marker;

    for (int pass = 0; pass < 3; pass++, wall_ms += config.delete_retention_ms)
        compact_all();
    check_log();

    struct buffer bytes = read_all();
    for (struct slice rest = buffer_slice(&bytes); rest.len > 0;) {
        struct batch batch = next_batch(&rest);

        if (marker_read(&batch, &marker))
            CHECK(unmarked[batch.producer_id] || model.start_offset > 0);
        else if (batch.record_count > 0)
            CHECK(counts(batch.base_offset) && !may_be_compacted_away(batch.base_offset));
        if (batch.producer_id != NO_PRODUCER)
            unmarked[batch.producer_id] = !(batch.attributes & BATCH_CONTROL);
    }
    buffer_free(&bytes);
}

Test(transactions_model, a_transaction_is_seen_whole_or_not_at_all_whatever_befalls_the_log)
{
    syncs_are_skipped = true;
    use_compaction();
    config.retention_ms = 6000;
    config.retention_bytes = -1;
    for (seed = 1; seed <= SEEDS; seed++) {
        memcpy(random_state, (unsigned short[]){0x330e, seed, 1}, sizeof random_state);
        memset(&model, 0, sizeof model);
        config.cleanup_policy = 1 + seed % 3;
        wall_ms = 1000000;
        high_watermark = 0;
        ASSERT_OK(log_dir_delete_log(dir, orders, &err));
        orders = create_log("orders", 0);

        for (step = 0; step < STEPS; step++)
            take_step();
        for (int64_t producer_id = 0; producer_id < PRODUCERS; producer_id++)
            add(ABORT, producer_id);
        high_watermark = model.end_offset;
        CHECK(stable_offset() == model.end_offset);
        if (config.cleanup_policy & CLEANUP_COMPACT)
            check_what_compaction_leaves();
    }
}

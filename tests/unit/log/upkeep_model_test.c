/* upkeep_model_test.c - Holds retention and compaction to a list of records, through seeded
 * histories in which the process may die at any call that changes the disk.
 *
 * The model does not say when a record goes, only whether it may have. What must go is checked
 * after each compaction that runs to its end, and when the history is over.
 */
#include "broker/log/log_state.h"
#include "tests/unit/log/upkeep.h"

#define CHECK(condition) cr_assert(condition, "seed %d, step %d: %s", seed, step, #condition)

LOG_SUITE(upkeep_model);

enum {
    SEEDS = 9,
    STEPS = 160,
    KEYS = 12,
    BATCH_RECORDS_MAX = 6,
    RECORDS_MAX = STEPS * 4 * BATCH_RECORDS_MAX,
    RETENTION_MS = 4000,
    RETENTION_BYTES = 2500,
    PRODUCER = 7,
};

struct modelled {
    uint8_t key;
    int value; /* 0 for a tombstone. */
    int64_t timestamp;
    bool present; /* When the log was last read. */
    bool seen;
};

static struct {
    struct modelled records[RECORDS_MAX];
    int64_t start_offset;
    int64_t end_offset;
    int32_t sequence;
    int values;
} model;

static int seed, step;
static unsigned short random_state[3];

static int below(int bound)
{
    return (int)(nrand48(random_state) % bound);
}

static void append_batch(void)
{
    struct batch_producer producer = {PRODUCER, 0, model.sequence};
    struct buffer pairs = {0};
    int count = 1 + below(BATCH_RECORDS_MAX);
    bool idempotent = below(4) == 0;

    for (int i = 0; i < count; i++) {
        /* Some keys are rare, so that their records grow old. */
        struct modelled record = {(uint8_t)('a' + below(1 + below(KEYS))),
                                  below(4) == 0 ? 0 : ++model.values, wall_ms, .present = true};

        buffer_printf(&pairs, "%c=%.0d ", record.key, record.value);
        model.records[model.end_offset++] = record;
    }
    CHECK(offer_pairs((char *)pairs.data, (enum compression)below(COMPRESSION_ZSTD + 1),
                      idempotent ? &producer : NULL) == ERR_NONE);
    model.sequence += idempotent ? count : 0;
    if (idempotent || below(3) == 0)
        high_watermark = model.end_offset;
    buffer_free(&pairs);
}

static bool see(void *context, const struct record *record)
{
    int64_t *next_offset = context;
    int64_t value = 0;

    CHECK(record->offset >= *next_offset && record->offset < model.end_offset);
    *next_offset = record->offset + 1;
    if (record->offset < model.start_offset)
        return true;

    struct modelled *expected = &model.records[record->offset];
    CHECK(expected->present);
    CHECK(record->value.data == NULL || slice_to_int64(record->value, &value));
    CHECK(record->key.len == 1 && record->key.data[0] == expected->key);
    CHECK(value == expected->value && record->timestamp == expected->timestamp);
    expected->seen = true;
    return true;
}

static bool may_be_compacted_away(int64_t offset)
{
    const struct modelled *record = &model.records[offset];

    if (!(config.cleanup_policy & CLEANUP_COMPACT) || offset >= high_watermark)
        return false;
    for (int64_t later = offset + 1; later < high_watermark; later++) {
        if (model.records[later].key == record->key)
            return true;
    }
    for (int64_t earlier = model.start_offset; earlier < offset; earlier++) {
        if (model.records[earlier].key == record->key && model.records[earlier].seen)
            return false;
    }
    return record->value == 0 && wall_ms >= record->timestamp + config.delete_retention_ms;
}

static void check_records(void)
{
    struct buffer bytes = read_all();
    int64_t next_offset = 0;

    CHECK(log_start_offset(orders) == model.start_offset);
    CHECK(log_end_offset(orders) == model.end_offset);
    for (int64_t offset = model.start_offset; offset < model.end_offset; offset++)
        model.records[offset].seen = false;
    for (struct slice rest = buffer_slice(&bytes); rest.len > 0;) {
        struct batch batch = next_batch(&rest);
        ASSERT_OK(batch_each_record(&batch, see, &next_offset, &err));
    }
    for (int64_t offset = model.start_offset; offset < model.end_offset; offset++) {
        struct modelled *record = &model.records[offset];

        CHECK(record->seen || !record->present || may_be_compacted_away(offset));
        record->present = record->seen;
    }
    buffer_free(&bytes);
}

static void check_producer(void)
{
    struct batch_producer skipping = {PRODUCER, 0, model.sequence + 1};

    CHECK(model.sequence == 0 ||
          offer_pairs("a=1", COMPRESSION_NONE, &skipping) == ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
}

static void crash_and_recover(void)
{
    crash();
    /* Recovery may be cut short too. */
    calls_until_crash = below(20);
    bool started = try_start();
    calls_until_crash = -1;
    if (!started)
        start();
    CHECK(log_dir_loss(dir) == NULL);
}

/* Returns whether the work ran to its end. */
static bool maybe_crash_in(bool (*work)(void))
{
    calls_until_crash = below(2) == 0 ? below(40) : -1;
    bool finished = work();
    bool crashed = calls_until_crash == 0;

    calls_until_crash = -1;
    ASSERT_OK(finished || crashed);
    if (crashed)
        crash_and_recover();
    return !crashed;
}

static void apply_retention(void)
{
    maybe_crash_in(try_expire);

    int64_t start_offset = log_start_offset(orders);
    CHECK(start_offset >= model.start_offset && start_offset <= high_watermark);
    for (; model.start_offset < start_offset; model.start_offset++) {
        const struct modelled *record = &model.records[model.start_offset];

        CHECK(config.cleanup_policy & CLEANUP_DELETE);
        CHECK(!record->present || wall_ms - record->timestamp > RETENTION_MS ||
              log_size_bytes(orders) >= RETENTION_BYTES);
    }
}

static bool compact_while_due(void)
{
    for (int rounds = 0; compaction_need() > 0; rounds++) {
        CHECK(rounds < RECORDS_MAX);
        if (try_compact() != COMPACTION_DONE || !log_dir_write_marks(dir, &err))
            return false;
    }
    return true;
}

static void apply_compaction(void)
{
    bool taken[KEYS] = {0};

    flush(LOG_FLUSH_ROLLED);
    if (!(config.cleanup_policy & CLEANUP_COMPACT) || !maybe_crash_in(compact_while_due))
        return;
    check_records();

    int64_t limit_offset =
        orders->segments.items[log_segment_at(orders, high_watermark)]->base_offset;
    for (int64_t offset = model.start_offset; offset < limit_offset; offset++) {
        const struct modelled *record = &model.records[offset];

        CHECK(!record->present || !taken[record->key - 'a']);
        taken[record->key - 'a'] |= record->present;
    }
}

static void delete_records(void)
{
    model.start_offset += below((int)(high_watermark - model.start_offset) / 4 + 1);
    log_raise_start(orders, model.start_offset);
    ASSERT_OK(log_dir_write_marks(dir, &err));
}

static void drop_uncommitted(void)
{
    ASSERT_OK(log_truncate(orders, high_watermark, &err));
    model.end_offset = high_watermark;
}

static void take_step(void)
{
    int choice = below(20);

    wall_ms += below(150);
    if (choice < 11) {
        for (int count = below(4); count >= 0; count--)
            append_batch();
    } else if (choice < 14) {
        apply_compaction();
    } else if (choice < 16) {
        apply_retention();
    } else if (choice == 16) {
        delete_records();
    } else if (choice == 17) {
        drop_uncommitted();
    } else if (choice == 18) {
        crash_and_recover();
    } else {
        stop_cleanly();
        start();
    }
    check_records();
    check_producer();
}

static void check_what_time_leaves(void)
{
    high_watermark = model.end_offset;
    for (int pass = 0; pass < 2 && (config.cleanup_policy & CLEANUP_COMPACT); pass++) {
        wall_ms += config.delete_retention_ms;
        compact_all();
        ASSERT_OK(compact_while_due());
        check_records();
    }
    for (int64_t offset = model.start_offset; offset < model.end_offset; offset++)
        CHECK(!model.records[offset].present || !may_be_compacted_away(offset));
    wall_ms += RETENTION_MS + 1;
    expire();
    CHECK(!(config.cleanup_policy & CLEANUP_DELETE) || log_size_bytes(orders) == 0);
}

Test(upkeep_model, only_what_the_settings_allow_is_lost_whenever_the_process_dies)
{
    syncs_are_skipped = true;
    use_compaction();
    config.retention_ms = RETENTION_MS;
    config.retention_bytes = RETENTION_BYTES;
    for (seed = 1; seed <= SEEDS; seed++) {
        memcpy(random_state, (unsigned short[]){0x330e, seed, 0}, sizeof random_state);
        memset(&model, 0, sizeof model);
        config.cleanup_policy = 1 + seed % 3;
        key_map_bytes = seed % 2 == 0 ? 1 << 20 : 200;
        /* In the past, so that no file's time is older than its records. */
        wall_ms = 1000000;
        high_watermark = 0;
        ASSERT_OK(log_dir_delete_log(dir, orders, &err));
        orders = create_log("orders", 0);

        for (step = 0; step < STEPS; step++)
            take_step();
        check_what_time_leaves();
    }
}

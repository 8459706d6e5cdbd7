/* upkeep.c - Retention and compaction of the fixture's log. */
#include "broker/log/log_state.h"
/* After that, whose parameters would shadow the fixture's globals. */
#include "tests/unit/log/upkeep.h"

#include <inttypes.h>

int64_t high_watermark = -1;
bool disk_was_blamed;
size_t key_map_bytes = 1 << 20;
void (*between_steps)(void);

static bool claimed;

static int64_t committed(void)
{
    return high_watermark >= 0 ? high_watermark : log_end_offset(orders);
}

static void forget(deleted_files *files)
{
    EACH(path, *files)
        free(*path);
    VEC_FREE(*files);
}

bool try_expire(void)
{
    deleted_files deleted = {0};

    if (!log_has_expired(orders, committed(), wall_ms))
        return true;
    if (!log_roll_expired(orders, committed(), wall_ms, &err))
        return false;

    struct log_flush *first = log_expire_prepare(orders, committed(), wall_ms);
    if (first != NULL) {
        bool prepared = log_flush_run(first, &err);
        log_flush_end(orders, first);
        if (!prepared)
            return false;
    }

    struct log_removal *removal = log_expire_begin(orders, committed(), wall_ms);
    bool ok = log_expire_run(removal, &deleted, &err);
    log_expire_end(orders, removal);
    forget(&deleted);
    return ok;
}

void expire(void)
{
    ASSERT_OK(try_expire());
}

static int64_t lock(struct log_guard *guard)
{
    (void)guard;
    if (between_steps != NULL && !claimed)
        between_steps();
    return orders != NULL ? committed() : -1;
}

static void unlock(struct log_guard *guard)
{
    (void)guard;
}

static void toggle_claim(struct log_guard *guard)
{
    (void)guard;
    claimed = !claimed;
}

static void broken(struct log_guard *guard, const struct error *why)
{
    (void)guard;
    cr_assert(claimed && (calls_until_crash == 0 || sync_errno != 0), "%s", why->message);
    disk_was_blamed = true;
}

enum compaction_result try_compact(void)
{
    struct log_guard guard = {lock, unlock, toggle_claim, toggle_claim, broken};
    struct compaction round = {.wall_ms = wall_ms, .key_map_bytes = key_map_bytes};
    enum compaction_result result = log_compact(orders, &guard, &round, &err);

    forget(&round.deleted);
    return result;
}

double compaction_need(void)
{
    return log_compaction_need(orders, committed(), wall_ms);
}

void compact_all(void)
{
    ASSERT_OK(log_active(orders)->size == 0 || log_roll(orders, &err));
    flush(LOG_FLUSH_ROLLED);
    ASSERT_OK(try_compact() == COMPACTION_DONE);
}

void use_compaction(void)
{
    config.cleanup_policy = CLEANUP_COMPACT;
    config.segment_bytes = 1000;
    config.index_interval_bytes = 100;
    config.delete_retention_ms = 1000;
    config.max_compaction_lag_ms = INT64_MAX;
    log_configure(orders, &config);
}

struct buffer build_pairs(const char *pairs, enum compression codec,
                          const struct batch_producer *producer)
{
    VEC(struct record) records = {0};
    struct buffer bytes = {0};

    for (const char *at = pairs; *at != '\0'; at += strspn(at, " ")) {
        struct record record = {.timestamp = wall_ms,
                                .key = {(const uint8_t *)at, strcspn(at, "=")}};

        at += record.key.len + 1;
        record.value.len = strcspn(at, " ");
        record.value.data = record.value.len > 0 ? (const uint8_t *)at : NULL;
        at += record.value.len;
        VEC_PUSH(records, record);
    }
    batch_build(records.items, records.count, codec, producer, &bytes);
    VEC_FREE(records);
    return bytes;
}

enum error_code offer_pairs(const char *pairs, enum compression codec,
                            const struct batch_producer *producer)
{
    struct buffer bytes = build_pairs(pairs, codec, producer);
    struct log_appended appended;
    struct batch batch;

    ASSERT_OK(batch_read_header(buffer_slice(&bytes), &batch, &err));
    bool ok = log_append_as_leader(orders, bytes.data, &batch, 0, wall_ms, &appended, &err);
    buffer_free(&bytes);
    return ok ? ERR_NONE : err.code;
}

void put(const char *pairs)
{
    ASSERT_OK(offer_pairs(pairs, COMPRESSION_NONE, NULL) == ERR_NONE);
}

struct batch next_batch(struct slice *batches)
{
    struct batch batch;
    struct slice taken;

    ASSERT_OK(batch_read_header(*batches, &batch, &err) &&
              slice_take(batches, batch.size, &taken) && batch_check_crc(&batch, &err));
    return batch;
}

struct buffer read_all(void)
{
    struct buffer bytes = {0};

    for (int64_t offset = log_start_offset(orders); offset < log_end_offset(orders);) {
        size_t known = bytes.len;

        read_bytes((struct log_range){offset, INT64_MAX, INT32_MAX, true}, &bytes);
        cr_assert_gt(bytes.len, known, "a reader is stuck at offset %" PRId64, offset);
        for (struct slice rest = {bytes.data + known, bytes.len - known}; rest.len > 0;) {
            struct batch batch = next_batch(&rest);
            offset = batch_end_offset(&batch);
        }
    }
    return bytes;
}

static bool print_pair(void *text, const struct record *record)
{
    if (record->offset >= log_start_offset(orders))
        buffer_printf(text, " %" PRId64 ":%.*s=%.*s", record->offset, SLICE_ARGS(record->key),
                      SLICE_ARGS(record->value));
    return true;
}

const char *pairs_in_log(void)
{
    static struct buffer text;
    struct buffer bytes = read_all();

    text.len = 0;
    for (struct slice rest = buffer_slice(&bytes); rest.len > 0;) {
        struct batch batch = next_batch(&rest);
        ASSERT_OK(batch_each_record(&batch, print_pair, &text, &err));
    }
    buffer_free(&bytes);
    return text.len > 0 ? (const char *)text.data + 1 : "";
}

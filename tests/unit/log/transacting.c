#include "tests/unit/log/transacting.h"

#include <inttypes.h>

bool as_follower;

static enum error_code offer_bytes(struct buffer *bytes)
{
    struct log_appended appended;
    struct batch batch;
    bool ok;

    batch_stamp(bytes->data, as_follower ? log_end_offset(orders) : 0, 0);
    ASSERT_OK(batch_read_header(buffer_slice(bytes), &batch, &err));
    if (as_follower)
        ok = log_append_as_follower(orders, buffer_slice(bytes), wall_ms, &err);
    else if (batch.attributes & BATCH_CONTROL)
        ok = log_append_unsequenced(orders, bytes->data, &batch, 0, wall_ms, &appended, &err);
    else
        ok = log_append_as_leader(orders, bytes->data, &batch, 0, wall_ms, &appended, &err);
    buffer_free(bytes);
    return ok ? ERR_NONE : err.code;
}

enum error_code offer_in_transaction(struct batch_producer producer, const char *pair)
{
    struct record record = {.timestamp = wall_ms,
                            .key = {(const uint8_t *)pair, strcspn(pair, "=")},
                            .value = slice_of(strchr(pair, '=') + 1)};
    struct buffer bytes = {0};

    batch_build_with(producer.id == NO_PRODUCER ? 0 : BATCH_TRANSACTIONAL, &record, 1, &producer,
                     &bytes);
    return offer_bytes(&bytes);
}

enum error_code offer_marker(struct marker marker)
{
    struct buffer bytes = {0};

    marker_build(&marker, wall_ms, &bytes);
    return offer_bytes(&bytes);
}

void write_in(int64_t producer_id, const char *pair)
{
    struct batch_producer producer = {producer_id, 0, 0};

    for (const struct producer *each = orders->producers.by_id; each != NULL; each = each->hh.next)
        if (each->id == producer_id && each->batch_count > 0)
            producer.base_sequence = each->batches[each->batch_count - 1].last_sequence + 1;
    ASSERT_OK(offer_in_transaction(producer, pair) == ERR_NONE);
}

void commit(int64_t producer_id)
{
    ASSERT_OK(offer_marker((struct marker){producer_id, .commit = true}) == ERR_NONE);
}

void abort_transaction(int64_t producer_id)
{
    ASSERT_OK(offer_marker((struct marker){producer_id, .commit = false}) == ERR_NONE);
}

int64_t stable_offset(void)
{
    return log_stable_offset(orders, high_watermark >= 0 ? high_watermark : log_end_offset(orders));
}

/* Returns whether the batch is to be skipped. An abort is spent once it has been reached. */
static bool track_aborts(const struct batch *batch, abort_list *aborts, bool *aborting)
{
    struct marker marker;

    if (batch->producer_id < 0)
        return false;
    EACH(each, *aborts) {
        if (each->first_offset < batch_end_offset(batch)) {
            aborting[each->producer_id] = true;
            each->first_offset = INT64_MAX;
        }
    }
    if (marker_read(batch, &marker) && !marker.commit)
        aborting[batch->producer_id] = false;
    return (batch->attributes & BATCH_CONTROL) || aborting[batch->producer_id];
}

void read_committed(int64_t offset, size_t max_bytes,
                    bool (*visit)(void *context, const struct record *record), void *context)
{
    while (offset < stable_offset()) {
        bool aborting[PRODUCERS_MAX] = {0};
        abort_list aborts = {0};
        struct buffer bytes = {0};
        int64_t limit_offset = log_list_aborts(orders, offset, stable_offset(), &aborts);

        read_bytes((struct log_range){offset, limit_offset, max_bytes, true}, &bytes);
        cr_assert_gt(bytes.len, 0, "a reader is stuck at offset %" PRId64, offset);
        for (struct slice rest = buffer_slice(&bytes); !batch_is_incomplete(rest);) {
            struct batch batch = next_batch(&rest);

            if (!track_aborts(&batch, &aborts, aborting))
                ASSERT_OK(batch_each_record(&batch, visit, context, &err));
            offset = batch_end_offset(&batch);
        }
        buffer_free(&bytes);
        VEC_FREE(aborts);
    }
}

static bool print_pair(void *text, const struct record *record)
{
    buffer_printf(text, " %" PRId64 ":%.*s=%.*s", record->offset, SLICE_ARGS(record->key),
                  SLICE_ARGS(record->value));
    return true;
}

const char *committed_pairs(void)
{
    static struct buffer text;

    text.len = 0;
    read_committed(log_start_offset(orders), INT32_MAX, print_pair, &text);
    return text.len > 0 ? (const char *)text.data + 1 : "";
}

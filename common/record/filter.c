/* filter.c - Rewrites a stored batch with fewer records.
 *
 * A first walk finds out whether anything changes. Most batches stay or go whole, and need no
 * second.
 */
#include "common/record/filter.h"

#include "common/record/compression.h"
#include "common/record/legacy_stored.h"

#include <inttypes.h>

struct filtering {
    const struct batch_filter *filter;
    struct batch header; /* Of the result. */
    bool keeps_tombstone;
    struct buffer records;
    struct buffer scratch;
};

static bool tally(void *context, const struct record *record)
{
    struct filtering *f = context;

    if (!f->filter->keeps(f->filter->context, record))
        return true;
    if (f->header.record_count++ == 0) {
        f->header.max_timestamp = record->timestamp;
        if (!(f->header.attributes & BATCH_DELETE_HORIZON))
            f->header.base_timestamp = record->timestamp;
    }
    f->header.max_timestamp = MAX(f->header.max_timestamp, record->timestamp);
    f->keeps_tombstone |= record->value.data == NULL || (f->header.attributes & BATCH_CONTROL);
    return true;
}

static bool copy(void *context, const struct record *record)
{
    struct filtering *f = context;

    if (f->filter->keeps(f->filter->context, record))
        record_put(&f->records, record, record->offset - f->header.base_offset,
                   f->header.base_timestamp, &f->scratch);
    return true;
}

static void put_empty(struct batch header, struct buffer *out)
{
    header.size = BATCH_HEADER_BYTES;
    header.base_timestamp = -1;
    header.attributes &= ~(BATCH_COMPRESSION_MASK | BATCH_DELETE_HORIZON);
    batch_seal(buffer_extend(out, BATCH_HEADER_BYTES), &header);
}

static bool rewrite(const struct batch *batch, struct filtering *f, struct buffer *out,
                    struct error *err)
{
    size_t start = out->len;
    /* Larger timestamp deltas make records grow. Half of what a length can say leaves the codec
     * room for its worst case. */
    bool ok = batch_each_record(batch, copy, f, err) &&
              (f->records.len <= INT32_MAX / 2 ||
               fail(err, ERR_MESSAGE_TOO_LARGE, "the batch at offset %" PRId64 " is too large",
                    batch->base_offset));

    if (ok) {
        buffer_extend(out, BATCH_HEADER_BYTES);
        compress_append((enum compression)(batch->attributes & BATCH_COMPRESSION_MASK),
                        buffer_slice(&f->records), out);
        f->header.size = out->len - start;
        batch_seal(out->data + start, &f->header);
    }
    buffer_free(&f->records);
    buffer_free(&f->scratch);
    return ok;
}

bool batch_filter(const struct batch *batch, const struct batch_filter *filter, struct buffer *out,
                  struct error *err)
{
    struct filtering f = {.filter = filter, .header = *batch};

    if (batch->legacy)
        return legacy_filter(batch, filter, out, err);
    f.header.record_count = 0;
    if (!batch_each_record(batch, tally, &f, err))
        return false;
    if (f.header.record_count == 0) {
        if (filter->keep_empty)
            put_empty(f.header, out);
        return true;
    }

    if (f.keeps_tombstone && !(batch->attributes & BATCH_DELETE_HORIZON) &&
        filter->delete_horizon_ms != NO_DELETE_HORIZON) {
        f.header.attributes |= BATCH_DELETE_HORIZON;
        f.header.base_timestamp = filter->delete_horizon_ms;
    } else if (f.header.record_count == batch->record_count) {
        buffer_append(out, batch->data, batch->size);
        return true;
    }
    return rewrite(batch, &f, out, err);
}

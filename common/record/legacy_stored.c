/* legacy_stored.c - Reads the records of a stored message, and rewrites it with fewer.
 *
 * It is never rewritten as a batch of magic 2. That would have no leader epoch, which stops a Java
 * follower.
 */
#include "common/record/legacy_stored.h"

#include "common/record/compression.h"
#include "common/record/cursor.h"
#include "common/record/legacy_message.h"

#include <inttypes.h>

enum {
    AT_MAGIC = 16
};

int legacy_format_of(const struct batch *batch)
{
    return batch->data[AT_MAGIC];
}

/* Checks a wrapper's messages, and finds what makes their offsets absolute. In format 0 they are
 * already. In format 1 only their distances count, and the last is at the wrapper's. */
static bool find_shift(const struct legacy_message *wrapper, struct slice inner, int64_t *shift,
                       struct error *err)
{
    int64_t first = -1, last = -1;

    do {
        struct legacy_message message;

        if (!legacy_message_take(&inner, &message, err))
            return false;
        if (message.attributes & BATCH_COMPRESSION_MASK)
            return fail(err, ERR_INVALID_RECORD, "a compressed message lies within another");
        if (message.offset <= last || message.offset > wrapper->offset)
            return fail(err, ERR_INVALID_RECORD,
                        "the compressed message at offset %" PRId64 " holds %" PRId64
                        " after %" PRId64,
                        wrapper->offset, message.offset, last);
        last = message.offset;
        first = first < 0 ? last : first;
    } while (inner.len > 0);

    *shift = wrapper->magic == 1 ? wrapper->offset - last : 0;
    return wrapper->offset - (first + *shift) <= INT32_MAX ||
           fail(err, ERR_INVALID_RECORD,
                "the compressed message at offset %" PRId64 " spans too many offsets",
                wrapper->offset);
}

static struct record record_of(const struct legacy_message *message)
{
    return (struct record){.offset = message->offset,
                           .timestamp = message->timestamp,
                           .key = message->key,
                           .value = message->value,
                           .headers = SLICE_EMPTY};
}

/* The messages need not have their wrapper's format: Kafka 0.10.0's cleaner could mix them. */
static bool visit_wrapped(const struct legacy_message *wrapper, struct slice inner,
                          bool (*visit)(void *context, const struct record *record), void *context,
                          struct error *err)
{
    bool shares_time = wrapper->magic == 0 || (wrapper->attributes & BATCH_LOG_APPEND_TIME);
    int64_t shift;

    if (!find_shift(wrapper, inner, &shift, err))
        return false;
    for (bool goes_on = true; goes_on && inner.len > 0;) {
        struct legacy_message message;

        if (!legacy_message_take(&inner, &message, err))
            return false;
        message.offset += shift;
        if (shares_time)
            message.timestamp = wrapper->timestamp;

        struct record record = record_of(&message);
        goes_on = visit(context, &record);
    }
    return true;
}

bool legacy_each_record(const struct batch *batch,
                        bool (*visit)(void *context, const struct record *record), void *context,
                        struct error *err)
{
    struct slice bytes = {batch->data, batch->size};
    struct legacy_message message;
    struct buffer inner;

    if (!legacy_message_take(&bytes, &message, err))
        return false;
    if (!batch_is_wrapper(batch)) {
        struct record record = record_of(&message);

        visit(context, &record);
        return true;
    }
    if (!legacy_unwrap(&message, RECORDS_MAX_BYTES, &inner, err))
        return false;

    bool ok = visit_wrapped(&message, buffer_slice(&inner), visit, context, err);
    decompress_release(&inner);
    return ok;
}

struct filtering {
    const struct batch_filter *filter;
    bool drops;
    int64_t first_offset;
    struct legacy_message wrapper; /* With the last offset and the greatest timestamp so far. */
    struct buffer kept;
};

static bool sift(void *context, const struct record *record)
{
    struct filtering *f = context;

    if (!f->filter->keeps(f->filter->context, record)) {
        f->drops = true;
        return true;
    }
    if (f->kept.len == 0) {
        f->first_offset = record->offset;
        f->wrapper.timestamp = record->timestamp;
    }
    f->wrapper.offset = record->offset;
    f->wrapper.timestamp = MAX(f->wrapper.timestamp, record->timestamp);

    struct legacy_message message = {
        .offset = record->offset - (f->wrapper.magic == 1 ? f->first_offset : 0),
        .magic = f->wrapper.magic,
        .attributes = f->wrapper.attributes & ~BATCH_COMPRESSION_MASK,
        .timestamp = record->timestamp,
        .key = record->key,
        .value = record->value,
    };
    legacy_message_put(&message, &f->kept);
    return true;
}

bool legacy_filter(const struct batch *batch, const struct batch_filter *filter, struct buffer *out,
                   struct error *err)
{
    struct filtering f = {
        .filter = filter,
        .wrapper = {.magic = legacy_format_of(batch), .attributes = batch->attributes},
    };
    bool ok = legacy_each_record(batch, sift, &f, err);

    if (ok && !f.drops)
        buffer_append(out, batch->data, batch->size);
    else if (ok && f.kept.len > 0)
        legacy_wrap(f.wrapper, buffer_slice(&f.kept), out);
    buffer_free(&f.kept);
    return ok;
}

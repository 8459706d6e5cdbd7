/* legacy_down.c - Makes messages of stored batches, for an old consumer.
 *
 * A limit may fall within a batch. The next fetch then starts there, and passes over what was sent.
 */
#include "common/record/legacy.h"
#include "common/record/legacy_message.h"
#include "common/record/records.h"

/* One batch on its way. */
struct conversion {
    struct downconversion *job;
    size_t sent_bytes; /* Made of the batches before it. */
    bool wraps;
    struct legacy_message wrapper; /* With the last offset and the greatest timestamp so far. */
    int64_t first_offset;
    struct buffer messages;
};

static bool convert_record(void *context, const struct record *record)
{
    struct conversion *conversion = context;
    struct downconversion *job = conversion->job;
    struct legacy_message message = {.offset = record->offset,
                                     .magic = job->magic,
                                     .timestamp = record->timestamp,
                                     .key = record->key,
                                     .value = record->value};
    size_t len = conversion->messages.len + legacy_message_size(&message);

    if (record->offset < job->offset)
        return true;
    job->full = conversion->sent_bytes + conversion->messages.len > 0 &&
                (job->plain_bytes + len > job->max_plain_bytes ||
                 (!conversion->wraps && conversion->sent_bytes + len > job->max_bytes));
    if (job->full)
        return false;

    if (conversion->messages.len == 0)
        conversion->first_offset = record->offset;
    if (conversion->wraps && job->magic == 1)
        message.offset -= conversion->first_offset;
    message.attributes = conversion->wrapper.attributes & ~BATCH_COMPRESSION_MASK;
    legacy_message_put(&message, &conversion->messages);
    conversion->wrapper.offset = record->offset;
    conversion->wrapper.timestamp = MAX(conversion->wrapper.timestamp, record->timestamp);
    return true;
}

static void deliver(const struct conversion *conversion, struct buffer *out)
{
    struct downconversion *job = conversion->job;

    job->plain_bytes += conversion->messages.len;
    if (conversion->wraps)
        legacy_wrap(conversion->wrapper, buffer_slice(&conversion->messages), out);
    else
        buffer_append(out, conversion->messages.data, conversion->messages.len);

    /* A wrapper's size is known only now. */
    if (conversion->sent_bytes > 0 && out->len > job->max_bytes) {
        out->len = conversion->sent_bytes;
        job->full = true;
    } else {
        job->offset = conversion->wrapper.offset + 1;
    }
}

static bool convert_batch(const struct batch *batch, struct downconversion *job, struct buffer *out,
                          struct error *err)
{
    int codec = batch->attributes & BATCH_COMPRESSION_MASK;
    int time_type = job->magic == 1 ? batch->attributes & BATCH_LOG_APPEND_TIME : 0;
    struct conversion conversion = {
        .job = job,
        .sent_bytes = out->len,
        .wraps = codec != COMPRESSION_NONE,
        .wrapper = {.magic = job->magic, .attributes = codec | time_type, .timestamp = -1},
    };

    if ((batch->attributes & BATCH_CONTROL) || batch->record_count == 0)
        return true;
    if (codec == COMPRESSION_ZSTD)
        return fail(err, ERR_UNSUPPORTED_COMPRESSION_TYPE, "message format %d has no zstd",
                    job->magic);

    bool ok = batch_each_record(batch, convert_record, &conversion, err);
    if (ok && conversion.messages.len > 0)
        deliver(&conversion, out);
    buffer_free(&conversion.messages);
    return ok;
}

bool legacy_downconvert(struct slice batches, struct downconversion *job, struct buffer *out,
                        struct error *err)
{
    while (!job->full && !batch_is_incomplete(batches)) {
        struct batch batch;

        /* The messages get new checksums, so the consumer could not find damage for itself. */
        if (!batch_read_header(batches, &batch, err) || !batch_check_crc(&batch, err) ||
            !convert_batch(&batch, job, out, err)) {
            job->full = true;
            return out->len > 0;
        }
        if (!job->full)
            job->offset = MAX(job->offset, batch_end_offset(&batch));
        batches = (struct slice){batches.data + batch.size, batches.len - batch.size};
    }
    return true;
}

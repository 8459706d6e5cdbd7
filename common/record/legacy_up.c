/* legacy_up.c - Makes one batch of the messages that an old client produced.
 *
 * Their offsets, absolute or relative, are the client's own invention, and are not looked at.
 */
#include "common/record/compression.h"
#include "common/record/legacy.h"
#include "common/record/legacy_message.h"
#include "common/record/records.h"

struct builder {
    struct batch header;
    struct buffer records;
    struct buffer scratch;
};

static bool is_compressed(const struct legacy_message *message)
{
    return (message->attributes & BATCH_COMPRESSION_MASK) != COMPRESSION_NONE;
}

static void add_record(struct builder *builder, const struct legacy_message *message)
{
    struct batch *header = &builder->header;
    struct record record = {
        .timestamp = message->timestamp, .key = message->key, .value = message->value};

    if (header->record_count == 0)
        header->base_timestamp = record.timestamp;
    header->max_timestamp = MAX(header->max_timestamp, record.timestamp);
    header->last_offset_delta = header->record_count++;
    record_put(&builder->records, &record, header->last_offset_delta, header->base_timestamp,
               &builder->scratch);
}

static bool add_messages(struct builder *builder, struct slice set, int magic, size_t max_bytes,
                         struct error *err)
{
    while (set.len > 0) {
        struct legacy_message message;

        if (!legacy_message_take(&set, &message, err))
            return false;
        if (message.magic != magic)
            return fail(err, ERR_INVALID_RECORD, "a message of format %d is among those of %d",
                        message.magic, magic);
        if (is_compressed(&message))
            return fail(err, ERR_INVALID_RECORD,
                        "a compressed message cannot follow another message, or lie within one");
        if (builder->records.len + message.key.len + message.value.len > max_bytes)
            return fail(err, ERR_MESSAGE_TOO_LARGE,
                        "the messages come to over %zu bytes; send fewer at a time or raise "
                        "max.message.bytes",
                        max_bytes);
        add_record(builder, &message);
    }
    if (builder->header.record_count == 0)
        return fail(err, ERR_INVALID_RECORD, "a compressed message holds no messages");
    return true;
}

static bool add_wrapped(struct builder *builder, const struct legacy_message *wrapper,
                        const struct batch_rules *rules, struct error *err)
{
    size_t size = legacy_message_size(wrapper);
    size_t plain_max_bytes = batch_plain_max_bytes(rules);
    struct buffer inner;

    if (size > rules->max_bytes)
        return fail(err, ERR_MESSAGE_TOO_LARGE,
                    "the compressed message has %zu bytes and the limit is %zu; send smaller "
                    "batches or raise max.message.bytes",
                    size, rules->max_bytes);
    if (!legacy_unwrap(wrapper, plain_max_bytes, &inner, err))
        return false;

    bool ok = add_messages(builder, buffer_slice(&inner), wrapper->magic, plain_max_bytes, err);
    decompress_release(&inner);
    return ok;
}

bool legacy_upconvert(struct slice set, const struct batch_rules *rules, struct buffer *out,
                      struct error *err)
{
    struct builder builder = {.header = {.max_timestamp = -1,
                                         .producer_id = -1,
                                         .producer_epoch = -1,
                                         .base_sequence = -1,
                                         .leader_epoch = -1}};
    struct legacy_message first;
    struct slice rest = set;

    if (!legacy_message_take(&rest, &first, err))
        return false;
    if (is_compressed(&first) && rest.len > 0)
        return fail(err, ERR_INVALID_RECORD,
                    "a compressed message must come alone, and %zu bytes follow it", rest.len);

    bool ok = is_compressed(&first)
                  ? add_wrapped(&builder, &first, rules, err)
                  : add_messages(&builder, set, first.magic, rules->max_bytes, err);
    if (ok) {
        builder.header.attributes = (int16_t)(first.attributes & BATCH_COMPRESSION_MASK);
        buffer_extend(out, BATCH_HEADER_BYTES);
        compress_append((enum compression)builder.header.attributes, buffer_slice(&builder.records),
                        out);
        builder.header.size = out->len;
        batch_seal(out->data, &builder.header);
    }
    buffer_free(&builder.records);
    buffer_free(&builder.scratch);
    return ok;
}

/* legacy_message.c - The layout of an old message, and the compression of a wrapper. */
#include "common/record/legacy_message.h"

#include "common/base/endian.h"
#include "common/record/compression.h"
#include "common/record/legacy.h"

#include <lz4frame.h>
#include <zlib.h>

enum {
    AT_LENGTH = 8,
    AT_CRC = 12, /* The length counts from here. */
    AT_MAGIC = 16,
    AT_ATTRIBUTES = 17,
    FIXED_BYTES = 18, /* Then the timestamp if any, the key and the value. */

    LZ4_MAGIC_BYTES = 4,
};

bool legacy_is_message_set(struct slice bytes)
{
    return bytes.len > AT_MAGIC && bytes.data[AT_MAGIC] <= 1;
}

size_t legacy_message_size(const struct legacy_message *message)
{
    return FIXED_BYTES + (message->magic == 1 ? sizeof(int64_t) : 0) + 2 * sizeof(int32_t) +
           message->key.len + message->value.len;
}

static int32_t checksum(const uint8_t *message, size_t size)
{
    return (int32_t)crc32_z(0, message + AT_MAGIC, size - AT_MAGIC);
}

static bool take_bytes(struct slice *rest, struct slice *out)
{
    struct slice len;

    *out = (struct slice){0};
    return slice_take(rest, sizeof(int32_t), &len) &&
           (load_be32(len.data) == -1 || slice_take(rest, (uint32_t)load_be32(len.data), out));
}

static bool read_fields(struct slice rest, struct legacy_message *out)
{
    struct slice timestamp;

    if (out->magic == 1) {
        if (!slice_take(&rest, sizeof(int64_t), &timestamp))
            return false;
        out->timestamp = load_be64(timestamp.data);
    }
    return take_bytes(&rest, &out->key) && take_bytes(&rest, &out->value) && rest.len == 0;
}

bool legacy_message_take(struct slice *set, struct legacy_message *out, struct error *err)
{
    struct slice bytes;

    if (set->len < FIXED_BYTES ||
        !slice_take(set, AT_CRC + (size_t)(uint32_t)load_be32(set->data + AT_LENGTH), &bytes))
        return fail(err, ERR_INVALID_RECORD, "the last %zu bytes are not a whole message",
                    set->len);
    if (bytes.len < FIXED_BYTES)
        return fail(err, ERR_CORRUPT_MESSAGE, "a message cannot have %zu bytes", bytes.len);
    if (!legacy_is_message_set(bytes))
        return fail(err, ERR_INVALID_RECORD, "magic %d is among messages of format 0 or 1",
                    bytes.data[AT_MAGIC]);
    if (load_be32(bytes.data + AT_CRC) != checksum(bytes.data, bytes.len))
        return fail(err, ERR_CORRUPT_MESSAGE, "a message does not match its checksum");

    *out = (struct legacy_message){.offset = load_be64(bytes.data),
                                   .magic = bytes.data[AT_MAGIC],
                                   .attributes = bytes.data[AT_ATTRIBUTES],
                                   .timestamp = -1};
    if (!read_fields((struct slice){bytes.data + FIXED_BYTES, bytes.len - FIXED_BYTES}, out))
        return fail(err, ERR_INVALID_RECORD, "a message's key and value do not match its length");
    return true;
}

static void put_bytes(struct buffer *out, struct slice bytes)
{
    store_be32(buffer_extend(out, sizeof(int32_t)), bytes.data == NULL ? -1 : (int32_t)bytes.len);
    if (bytes.data != NULL)
        buffer_append(out, bytes.data, bytes.len);
}

void legacy_message_put(const struct legacy_message *message, struct buffer *out)
{
    size_t start = out->len;

    buffer_extend(out, FIXED_BYTES);
    if (message->magic == 1)
        store_be64(buffer_extend(out, sizeof(int64_t)), message->timestamp);
    put_bytes(out, message->key);
    put_bytes(out, message->value);

    uint8_t *at = out->data + start;
    size_t size = out->len - start;
    store_be64(at, message->offset);
    store_be32(at + AT_LENGTH, (int32_t)(size - AT_CRC));
    at[AT_MAGIC] = (uint8_t)message->magic;
    at[AT_ATTRIBUTES] = (uint8_t)message->attributes;
    store_be32(at + AT_CRC, checksum(at, size));
}

/* An lz4 frame's header ends with the second byte of an xxHash32, which should leave out the
 * frame's magic. In format 0 Kafka took it in. `from` says where to start.
 *
 * liblz4 does not export the hash, but ends a frame with that of its content, little-endian. */
static void set_lz4_header_checksum(struct buffer *frame, size_t from)
{
    const LZ4F_preferences_t hashed = {.frameInfo.contentChecksumFlag =
                                           LZ4F_contentChecksumEnabled};
    size_t header_bytes = LZ4F_headerSize(frame->data, frame->len);
    uint8_t out[128];

    if (LZ4F_isError(header_bytes) || header_bytes > frame->len)
        return; /* The decoder will say what is wrong. */

    size_t len =
        LZ4F_compressFrame(out, sizeof out, frame->data + from, header_bytes - 1 - from, &hashed);
    INVARIANT(!LZ4F_isError(len));
    frame->data[header_bytes - 1] = out[len - sizeof(uint32_t) + 1];
}

bool legacy_unwrap(const struct legacy_message *wrapper, size_t max_bytes, struct buffer *out,
                   struct error *err)
{
    enum compression codec = (enum compression)(wrapper->attributes & BATCH_COMPRESSION_MASK);
    struct buffer mended = {0};

    if (codec > COMPRESSION_LZ4)
        return fail(err, ERR_UNSUPPORTED_COMPRESSION_TYPE,
                    "a message names codec %u; format %d has gzip, snappy and lz4", codec,
                    wrapper->magic);
    if (wrapper->value.len == 0)
        return fail(err, ERR_INVALID_RECORD, "a compressed message has no value");
    if (codec != COMPRESSION_LZ4 || wrapper->magic != 0)
        return decompress(codec, wrapper->value, max_bytes, out, err);

    /* Clients differ here, so any checksum will do. The message's own covers these bytes. */
    buffer_append(&mended, wrapper->value.data, wrapper->value.len);
    set_lz4_header_checksum(&mended, LZ4_MAGIC_BYTES);
    bool ok = decompress(codec, buffer_slice(&mended), max_bytes, out, err);
    buffer_free(&mended);
    return ok;
}

void legacy_wrap(struct legacy_message wrapper, struct slice inner, struct buffer *out)
{
    enum compression codec = (enum compression)(wrapper.attributes & BATCH_COMPRESSION_MASK);
    struct buffer packed = {0};

    compress_append(codec, inner, &packed);
    if (codec == COMPRESSION_LZ4 && wrapper.magic == 0)
        set_lz4_header_checksum(&packed, 0);
    wrapper.value = buffer_slice(&packed);
    legacy_message_put(&wrapper, out);
    buffer_free(&packed);
}

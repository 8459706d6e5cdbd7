/* compress.c - Writes each codec as Kafka's Java client does. */
#include "common/base/endian.h"
#include "common/record/compression.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

enum {
    XERIAL_CHUNK_BYTES = 32 << 10,
    ZLIB_GZIP_WINDOW = MAX_WBITS + 16,
    ZLIB_MEMORY_LEVEL = 8,
    LZ4_FAST_LEVEL = 9, /* Kafka takes its default level to mean the fast compressor. */
};

/* Each codec is given room for its worst case, so only a lack of memory can fail it. */

static void append_gzip(struct slice plain, int level, struct buffer *out)
{
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.len};

    INVARIANT(deflateInit2(&stream, level, Z_DEFLATED, ZLIB_GZIP_WINDOW, ZLIB_MEMORY_LEVEL,
                           Z_DEFAULT_STRATEGY) == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, plain.len);
    stream.next_out = buffer_extend(out, stream.avail_out);
    INVARIANT(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    out->len -= stream.avail_out;
    deflateEnd(&stream);
}

static void append_snappy(struct slice plain, struct buffer *out)
{
    struct slice chunk;

    buffer_append(out, XERIAL_HEADER, XERIAL_HEADER_BYTES);
    while (plain.len > 0 && slice_take(&plain, MIN(plain.len, XERIAL_CHUNK_BYTES), &chunk)) {
        size_t room = snappy_max_compressed_length(chunk.len);
        size_t len = room;
        uint8_t *at = buffer_extend(out, sizeof(int32_t) + room);

        INVARIANT(snappy_compress((const char *)chunk.data, chunk.len, (char *)at + sizeof(int32_t),
                                  &len) == SNAPPY_OK);
        store_be32(at, (int32_t)len);
        out->len -= room - len;
    }
}

static void append_lz4(struct slice plain, int level, struct buffer *out)
{
    const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max64KB, .blockMode = LZ4F_blockIndependent},
        .compressionLevel = level == LZ4_FAST_LEVEL ? 0 : level};
    size_t room = LZ4F_compressFrameBound(plain.len, &preferences);
    size_t len =
        LZ4F_compressFrame(buffer_extend(out, room), room, plain.data, plain.len, &preferences);

    INVARIANT(!LZ4F_isError(len));
    out->len -= room - len;
}

static void append_zstd(struct slice plain, int level, struct buffer *out)
{
    size_t room = ZSTD_compressBound(plain.len);
    size_t len = ZSTD_compress(buffer_extend(out, room), room, plain.data, plain.len, level);

    INVARIANT(!ZSTD_isError(len));
    out->len -= room - len;
}

void compress_append_level(enum compression codec, int level, struct slice plain,
                           struct buffer *out)
{
    INVARIANT(plain.len <= INT32_MAX);

    switch (codec) {
    case COMPRESSION_NONE:
        buffer_append(out, plain.data, plain.len);
        break;
    case COMPRESSION_GZIP:
        append_gzip(plain, level, out);
        break;
    case COMPRESSION_SNAPPY:
        append_snappy(plain, out);
        break;
    case COMPRESSION_LZ4:
        append_lz4(plain, level, out);
        break;
    case COMPRESSION_ZSTD:
        append_zstd(plain, level, out);
        break;
    }
}

void compress_append(enum compression codec, struct slice plain, struct buffer *out)
{
    int level = codec == COMPRESSION_GZIP  ? Z_DEFAULT_COMPRESSION
                : codec == COMPRESSION_LZ4 ? LZ4_FAST_LEVEL
                                           : ZSTD_CLEVEL_DEFAULT;

    compress_append_level(codec, level, plain, out);
}

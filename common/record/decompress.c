/* decompress.c - Reads each codec into a bounded buffer, with decoders that a thread reuses.
 *
 * A batch is stored as its client wrote it, so what a library would read but Kafka's Java consumer
 * would not is refused here: once stored, it would stop that consumer for good.
 */
#include "common/base/alloc.h"
#include "common/base/endian.h"
#include "common/record/compression.h"

#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <pthread.h>
#include <snappy-c.h>
#include <zstd.h>

enum {
    /* With room for a whole block, lz4 and zstd need not go through buffers of their own. */
    ROOM_BYTES = 128 << 10,
    /* What a thread holds on to between batches. A default Java zstd stream needs 2.5 MiB. */
    SCRATCH_KEPT_BYTES = 4 << 20,
    ZSTD_KEPT_BYTES = 5 << 20,
    /* Beyond this, output is only measured, and made again if it proves to be within the limit. */
    ON_TRUST_BYTES = 16 << 20,

    GZIP_AT_FLAGS = 3,
    GZIP_FLAGS_RESERVED = 0xe0,

    LZ4_AT_FLAGS = 4,
    LZ4_AT_BLOCK_SIZE = 5,
    LZ4_FLAG_DICTIONARY = 0x01,
    LZ4_FLAG_BLOCK_CHECKSUM = 0x10,
    LZ4_FLAG_INDEPENDENT = 0x20,
};

/* Each member is made when first needed. */
struct decoders {
    struct buffer scratch; /* Empty while it is lent, so that a borrower may decompress too. */
    struct inflate_state *gzip;
    LZ4F_dctx *lz4;
    ZSTD_DCtx *zstd;
};

struct job {
    struct decoders *decoders;
    struct slice in;
    struct buffer *out;
    size_t max_bytes;
    struct error *err;
    size_t kept_max_bytes;
    size_t dropped_bytes;
};

static _Thread_local uint64_t total_bytes;
static pthread_key_t decoders_key;
static pthread_once_t decoders_once = PTHREAD_ONCE_INIT;

static void decoders_free(void *value)
{
    struct decoders *decoders = value;

    buffer_free(&decoders->scratch);
    free(decoders->gzip);
    LZ4F_freeDecompressionContext(decoders->lz4);
    ZSTD_freeDCtx(decoders->zstd);
    free(decoders);
}

static void create_key(void)
{
    INVARIANT(pthread_key_create(&decoders_key, decoders_free) == 0);
}

static struct decoders *thread_decoders(void)
{
    pthread_once(&decoders_once, create_key);

    struct decoders *decoders = pthread_getspecific(decoders_key);
    if (decoders == NULL) {
        decoders = xcalloc(1, sizeof *decoders);
        INVARIANT(pthread_setspecific(decoders_key, decoders) == 0);
    }
    return decoders;
}

static bool damaged(struct job *job, const char *codec, const char *why)
{
    return fail(job->err, ERR_INVALID_RECORD, "the batch's %s data cannot be read: %s", codec, why);
}

static bool check_size(struct job *job, size_t len)
{
    if (job->dropped_bytes + len > job->max_bytes)
        return fail(job->err, ERR_MESSAGE_TOO_LARGE,
                    "the batch decompresses to over %zu bytes, a limit that grows with "
                    "max.message.bytes; send smaller batches",
                    job->max_bytes);
    return true;
}

/* Each decoder has its own copy of the history that it needs. */
static void drop_if_large(struct job *job)
{
    if (job->out->len < job->kept_max_bytes)
        return;
    job->dropped_bytes += job->out->len;
    job->out->len = 0;
}

/* How much a decoder may write next. One byte past the limit is enough to show that it is over. */
static size_t make_room(struct job *job)
{
    drop_if_large(job);

    size_t allowed =
        MIN(job->max_bytes + 1 - job->dropped_bytes, job->kept_max_bytes) - job->out->len;
    buffer_reserve(job->out, MIN(allowed, ROOM_BYTES));
    return MIN(allowed, job->out->capacity - job->out->len);
}

static bool advance(struct job *job, size_t consumed, size_t produced)
{
    job->in = (struct slice){job->in.data + consumed, job->in.len - consumed};
    job->out->len += produced;
    total_bytes += produced;
    return check_size(job, job->out->len);
}

static bool read_gzip_member(struct job *job, struct inflate_state *state)
{
    /* ISA-L overlooks these, but consumers that use zlib do not. */
    if (job->in.len > GZIP_AT_FLAGS && (job->in.data[GZIP_AT_FLAGS] & GZIP_FLAGS_RESERVED))
        return damaged(job, "gzip", "its header has reserved flags set");

    isal_inflate_init(state);
    state->crc_flag = ISAL_GZIP;
    while (state->block_state != ISAL_BLOCK_FINISH) {
        size_t room = make_room(job);

        state->next_in = (uint8_t *)job->in.data; /* ISA-L only reads it. */
        state->avail_in = (uint32_t)job->in.len;
        state->next_out = job->out->data + job->out->len;
        state->avail_out = (uint32_t)room;

        int result = isal_inflate(state);
        if (result != ISAL_DECOMP_OK)
            return damaged(job, "gzip",
                           result == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong"
                                                             : "it is not a valid stream");

        size_t consumed = job->in.len - state->avail_in;
        size_t produced = room - state->avail_out;
        if (consumed == 0 && produced == 0 && state->block_state != ISAL_BLOCK_FINISH)
            return damaged(job, "gzip", "it is cut short");
        if (!advance(job, consumed, produced))
            return false;
    }
    return true;
}

static bool read_gzip(struct job *job)
{
    if (job->decoders->gzip == NULL)
        job->decoders->gzip = xcalloc(1, sizeof(struct inflate_state));
    do {
        if (!read_gzip_member(job, job->decoders->gzip))
            return false;
    } while (job->in.len > 0);
    return true;
}

static bool read_snappy_block(struct job *job, struct slice block)
{
    const char *packed = (const char *)block.data;
    size_t len;

    if (snappy_uncompressed_length(packed, block.len, &len) != SNAPPY_OK)
        return damaged(job, "snappy", "a block has no valid length");
    if (!check_size(job, job->out->len + len))
        return false;
    drop_if_large(job);
    total_bytes += len;
    if (snappy_uncompress(packed, block.len, (char *)buffer_extend(job->out, len), &len) !=
        SNAPPY_OK)
        return damaged(job, "snappy", "a block is not valid");
    return true;
}

static bool at_xerial_header(struct slice in)
{
    return in.len >= XERIAL_HEADER_BYTES && memcmp(in.data, XERIAL_HEADER, XERIAL_MAGIC_BYTES) == 0;
}

static bool read_snappy(struct job *job)
{
    if (!at_xerial_header(job->in))
        return read_snappy_block(job, job->in);

    while (job->in.len > 0) {
        struct slice prefix, block;

        /* Streams may follow one another, each with its header. */
        if (at_xerial_header(job->in) && slice_take(&job->in, XERIAL_HEADER_BYTES, &prefix)) {
            if (load_be32(prefix.data + XERIAL_MAGIC_BYTES) < 1)
                return damaged(job, "snappy", "its header has a version below 1");
        } else if (!slice_take(&job->in, sizeof(int32_t), &prefix) ||
                   !slice_take(&job->in, (uint32_t)load_be32(prefix.data), &block)) {
            return damaged(job, "snappy", "it is cut short");
        } else if (!read_snappy_block(job, block)) {
            return false;
        }
    }
    return true;
}

static bool read_lz4_frame(struct job *job, LZ4F_dctx *context)
{
    for (size_t wanted = 1; wanted != 0;) {
        size_t produced = make_room(job);
        size_t consumed = job->in.len;

        wanted = LZ4F_decompress(context, job->out->data + job->out->len, &produced, job->in.data,
                                 &consumed, NULL);
        if (LZ4F_isError(wanted))
            return damaged(job, "lz4", LZ4F_getErrorName(wanted));
        if (wanted != 0 && consumed == 0 && produced == 0)
            return damaged(job, "lz4", "it is cut short");
        if (!advance(job, consumed, produced))
            return false;
    }
    /* Java stops at the end of the first frame. */
    return job->in.len == 0 || damaged(job, "lz4", "bytes follow its frame");
}

/* The library passes over a stored block of no bytes, where Java takes it for the frame's end. */
static bool has_empty_lz4_block(struct slice frame)
{
    const uint32_t stored_flag = UINT32_C(1) << 31;
    size_t checksum_bytes = frame.data[LZ4_AT_FLAGS] & LZ4_FLAG_BLOCK_CHECKSUM ? 4 : 0;
    size_t skip = LZ4F_headerSize(frame.data, frame.len);
    struct slice taken;

    while (slice_take(&frame, skip, &taken) && slice_take(&frame, sizeof(uint32_t), &taken)) {
        uint32_t size = __builtin_bswap32((uint32_t)load_be32(taken.data)); /* Little-endian. */

        if ((size & ~stored_flag) == 0)
            return size != 0;
        skip = (size & ~stored_flag) + checksum_bytes;
    }
    return false;
}

static bool read_lz4(struct job *job)
{
    LZ4F_dctx **context = &job->decoders->lz4;
    const uint8_t *header = job->in.data;

    if (job->in.len < LZ4F_HEADER_SIZE_MIN || memcmp(header, "\x04\x22\x4d\x18", 4) != 0)
        return damaged(job, "lz4", "it is not an lz4 frame");
    if ((header[LZ4_AT_FLAGS] & (LZ4_FLAG_INDEPENDENT | LZ4_FLAG_DICTIONARY)) !=
        LZ4_FLAG_INDEPENDENT)
        return damaged(job, "lz4", "Java clients need independent blocks and no dictionary");
    if (has_empty_lz4_block(job->in))
        return damaged(job, "lz4", "Java clients cannot read past its empty block");

    if (*context == NULL)
        INVARIANT(!LZ4F_isError(LZ4F_createDecompressionContext(context, LZ4F_VERSION)));
    bool ok = read_lz4_frame(job, *context);

    /* A reset after a failure leaves some of that frame's state behind, and a context keeps
     * buffers for the largest block size that it has met. */
    if (!ok || header[LZ4_AT_BLOCK_SIZE] >> 4 > LZ4F_max1MB) {
        LZ4F_freeDecompressionContext(*context);
        *context = NULL;
    }
    return ok;
}

/* Streaming, unlike the one-call decoder, holds a frame to the window that Java's reader allows. */
static bool read_zstd_frames(struct job *job, ZSTD_DCtx *context)
{
    for (size_t wanted = 1; wanted != 0 || job->in.len > 0;) {
        size_t room = make_room(job);
        ZSTD_outBuffer out = {job->out->data + job->out->len, room, 0};
        ZSTD_inBuffer in = {job->in.data, job->in.len, 0};

        wanted = ZSTD_decompressStream(context, &out, &in);
        if (ZSTD_isError(wanted))
            return damaged(job, "zstd", ZSTD_getErrorName(wanted));
        if (wanted != 0 && in.pos == 0 && out.pos == 0)
            return damaged(job, "zstd", "it is cut short");
        if (!advance(job, in.pos, out.pos))
            return false;
    }
    return true;
}

static bool read_zstd(struct job *job)
{
    ZSTD_DCtx **context = &job->decoders->zstd;

    if (*context == NULL)
        *context = ZSTD_createDCtx();
    INVARIANT(*context != NULL);

    bool ok = read_zstd_frames(job, *context);
    if (!ok || ZSTD_sizeof_DCtx(*context) > ZSTD_KEPT_BYTES) {
        ZSTD_freeDCtx(*context);
        *context = NULL;
    }
    return ok;
}

bool decompress(enum compression codec, struct slice packed, size_t max_bytes, struct buffer *out,
                struct error *err)
{
    static bool (*const readers[])(struct job *) = {
        [COMPRESSION_GZIP] = read_gzip,
        [COMPRESSION_SNAPPY] = read_snappy,
        [COMPRESSION_LZ4] = read_lz4,
        [COMPRESSION_ZSTD] = read_zstd,
    };

    INVARIANT(codec != COMPRESSION_NONE && packed.len <= INT32_MAX && max_bytes < INT32_MAX);
    if (codec >= ARRAY_LEN(readers))
        return fail(err, ERR_UNSUPPORTED_COMPRESSION_TYPE,
                    "the batch names codec %u; the known ones are gzip, snappy, lz4 and zstd",
                    codec);

    struct job job = {thread_decoders(), packed, out, max_bytes, err, ON_TRUST_BYTES, 0};
    *out = job.decoders->scratch;
    job.decoders->scratch = (struct buffer){0};

    bool ok = readers[codec](&job);
    if (ok && job.dropped_bytes > 0) {
        job = (struct job){job.decoders, packed, out, max_bytes, err, SIZE_MAX, 0};
        out->len = 0;
        ok = readers[codec](&job);
    }
    if (!ok)
        decompress_release(out);
    return ok;
}

uint64_t decompress_total_bytes(void)
{
    return total_bytes;
}

void decompress_release(struct buffer *out)
{
    struct decoders *decoders = thread_decoders();

    if (decoders->scratch.data == NULL && out->capacity <= SCRATCH_KEPT_BYTES)
        decoders->scratch = (struct buffer){out->data, 0, out->capacity};
    else
        buffer_free(out);
    *out = (struct buffer){0};
}

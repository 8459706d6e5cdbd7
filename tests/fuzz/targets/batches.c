/* batches.c - A batch in each codec: as a producer sends it, and as a leader or a log holds it.
 *
 * What validation lets in, a follower must accept and a reader must get through. Recoding and
 * compaction must leave alone every record that they keep. So must a conversion to format 0 or 1
 * and back, of what those formats can hold.
 */
#include "common/base/endian.h"
#include "common/record/compression.h"
#include "common/record/filter.h"
#include "common/record/legacy.h"
#include "common/record/legacy_message.h"
#include "tests/fuzz/harness.h"

#include <zlib.h>

enum mode {
    MODE_MEND = 1,     /* Makes the length and the checksum fit. */
    MODE_COMPRESS = 2, /* The records are given plain, so that mutations reach them in any codec. */
    MODE_TOPIC_RULES = 4,
    MODE_APPEND_TIME = 8,
    MODE_RECODE_SHIFT = 4, /* The rest, less one, is the topic's codec. */
};

enum {
    CODECS = COMPRESSION_ZSTD + 1,
    /* The product's limit is far higher, and a batch that comes near it takes seconds. */
    PLAIN_MAX_BYTES = 1 << 18,
    NOW_MS = 1500,

    OLD_AT_LENGTH = 8,
    OLD_AT_CRC = 12,
    OLD_AT_MAGIC = 16,
    OLD_WRAPPER_OFFSET = 1000,
};

static enum compression codec_of(const struct batch *batch)
{
    return (enum compression)(batch->attributes & BATCH_COMPRESSION_MASK);
}

struct digest {
    const struct batch_filter *only; /* May be NULL. */
    bool ignores_time;
    int32_t count;
    uint32_t crc;
};

static bool add_to_digest(void *context, const struct record *record)
{
    struct digest *digest = context;
    struct slice parts[] = {record->key, record->value, record->headers};
    int64_t numbers[] = {record->offset, digest->ignores_time ? 0 : record->timestamp,
                         record->header_count};

    if (digest->only != NULL && !digest->only->keeps(digest->only->context, record))
        return true;
    digest->count++;
    digest->crc = crc32c(digest->crc, numbers, sizeof numbers);
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        int64_t len = parts[i].data != NULL ? (int64_t)parts[i].len : -1;

        digest->crc = crc32c(crc32c(digest->crc, &len, sizeof len), parts[i].data, parts[i].len);
    }
    return true;
}

/* `bytes` must be one sound batch, with the records that `expected` was made from. */
static void check_holds(struct slice bytes, const struct digest *expected)
{
    struct digest found = {.ignores_time = expected->ignores_time};
    struct slice verified = bytes;
    struct batch batch;
    struct error err;

    REQUIRE_OK(batches_verify(&verified, &err) && batch_read_header(bytes, &batch, &err), &err);
    INVARIANT(verified.len == bytes.len && batch.size == bytes.len);
    REQUIRE_OK(batch_each_record(&batch, add_to_digest, &found, &err), &err);
    INVARIANT(found.count == expected->count && found.crc == expected->crc);
}

static void run_as_produced(uint8_t mode, struct slice sent, struct arena *arena)
{
    int topic_codec = (mode >> MODE_RECODE_SHIFT) % (CODECS + 1) - 1;
    struct buffer recoded = {0};
    struct batch_rules rules = {
        .max_bytes = mode & MODE_TOPIC_RULES ? 200 : 1 << 20,
        .allow_zstd = !(mode & MODE_TOPIC_RULES),
        .needs_keys = mode & MODE_TOPIC_RULES,
        .limits_timestamps = mode & MODE_TOPIC_RULES,
        .earliest_timestamp = NOW_MS - 1000,
        .latest_timestamp = NOW_MS + 1000,
        .append_time_ms = mode & MODE_APPEND_TIME ? NOW_MS : 0,
        .recoded = topic_codec >= 0 ? &recoded : NULL,
        .codec = (enum compression)MAX(topic_codec, 0),
        .level = 1,
    };
    struct digest records = {.ignores_time = mode & MODE_APPEND_TIME};
    uint8_t *data = arena_memdup(arena, sent.data, sent.len);
    struct batch stored, original;
    struct error err = {0};

    if (fuzz_verdict(batch_validate(data, sent.len, &rules, &stored, &err), &err)) {
        REQUIRE_OK(batch_read_header(sent, &original, &err), &err);
        original.attributes &= ~BATCH_LOG_APPEND_TIME; /* A client has no say in that. */
        REQUIRE_OK(batch_each_record(&original, add_to_digest, &records, &err), &err);
        INVARIANT(records.count == batch_end_offset(&stored) && stored.size <= rules.max_bytes);
        check_holds((struct slice){stored.data, stored.size}, &records);
    }
    buffer_free(&recoded);
}

static bool keeps_by_offset(void *context, const struct record *record)
{
    return *(uint8_t *)context >> record->offset % 4 & 1;
}

static void run_as_stored(uint8_t mode, const struct batch *batch)
{
    uint8_t kept_offsets = mode >> MODE_RECODE_SHIFT;
    struct batch_filter filter = {
        .keeps = keeps_by_offset,
        .context = &kept_offsets,
        .keep_empty = mode & MODE_TOPIC_RULES,
        .delete_horizon_ms = mode & MODE_APPEND_TIME ? NOW_MS : NO_DELETE_HORIZON,
    };
    struct digest kept = {.only = &filter};
    struct buffer filtered = {0};
    struct error err = {0};
    bool readable = fuzz_verdict(batch_each_record(batch, add_to_digest, &kept, &err), &err);

    INVARIANT(fuzz_verdict(batch_filter(batch, &filter, &filtered, &err), &err) == readable);
    if (readable && (kept.count > 0 || (filter.keep_empty && !batch->legacy)))
        check_holds(buffer_slice(&filtered), &kept);
    else
        INVARIANT(filtered.len == 0);
    buffer_free(&filtered);
}

static struct slice payload_of(struct slice batch)
{
    return (struct slice){batch.data + BATCH_HEADER_BYTES, batch.len - BATCH_HEADER_BYTES};
}

static bool inflates_too_far(struct slice bytes)
{
    struct buffer plain;
    struct batch batch;
    struct error err = {0};

    if (!batch_decode_header(bytes, &batch, &err) || batch.size > bytes.len ||
        codec_of(&batch) == COMPRESSION_NONE)
        return false;
    bytes.len = batch.size;
    if (!decompress(codec_of(&batch), payload_of(bytes), PLAIN_MAX_BYTES, &plain, &err))
        return err.code == ERR_MESSAGE_TOO_LARGE;
    INVARIANT(plain.len <= PLAIN_MAX_BYTES);
    decompress_release(&plain);
    return false;
}

/* The result fills its block exactly, so that ASan sees an over-read. */
static struct slice prepare(uint8_t mode, struct slice input, struct arena *arena)
{
    struct buffer bytes = {0};
    struct batch header;
    struct error err;

    if (!(mode & MODE_MEND) || !batch_decode_header(input, &header, &err))
        return input;
    buffer_extend(&bytes, BATCH_HEADER_BYTES);
    compress_append(mode & MODE_COMPRESS && (int)codec_of(&header) < CODECS ? codec_of(&header)
                                                                            : COMPRESSION_NONE,
                    payload_of(input), &bytes);
    header.size = bytes.len;
    batch_seal(bytes.data, &header);

    struct slice exact = {arena_memdup(arena, bytes.data, bytes.len), bytes.len};
    buffer_free(&bytes);
    return exact;
}

/* Makes each message's checksum fit, and with MODE_COMPRESS puts them all in a wrapper. */
static struct slice prepare_old(uint8_t mode, struct slice input, struct arena *arena)
{
    uint8_t *data = arena_memdup(arena, input.data, input.len);
    struct buffer set = {0};

    for (size_t at = 0; (mode & MODE_MEND) && at + OLD_AT_MAGIC < input.len;) {
        size_t size = OLD_AT_CRC + (size_t)(uint32_t)load_be32(data + at + OLD_AT_LENGTH);

        if (size < OLD_AT_MAGIC || size > input.len - at)
            break;
        store_be32(data + at + OLD_AT_CRC,
                   (int32_t)crc32_z(0, data + at + OLD_AT_MAGIC, size - OLD_AT_MAGIC));
        at += size;
    }
    if (!(mode & MODE_COMPRESS))
        return (struct slice){data, input.len};
    legacy_wrap((struct legacy_message){.offset = OLD_WRAPPER_OFFSET,
                                        .magic = data[OLD_AT_MAGIC],
                                        .attributes = (mode >> MODE_RECODE_SHIFT) % CODECS},
                (struct slice){data, input.len}, &set);

    struct slice exact = {arena_memdup(arena, set.data, set.len), set.len};
    buffer_free(&set);
    return exact;
}

static bool unwraps_too_far(struct slice set)
{
    struct legacy_message first;
    struct buffer plain;
    struct error err = {0};

    if (!legacy_message_take(&set, &first, &err) || !(first.attributes & BATCH_COMPRESSION_MASK))
        return false;
    if (!legacy_unwrap(&first, PLAIN_MAX_BYTES, &plain, &err))
        return err.code == ERR_MESSAGE_TOO_LARGE;
    decompress_release(&plain);
    return false;
}

static void run_as_old_messages(struct slice set)
{
    const struct batch_rules rules = {.max_bytes = 1 << 20};
    struct downconversion job = {
        .magic = set.data[OLD_AT_MAGIC], .max_bytes = SIZE_MAX, .max_plain_bytes = SIZE_MAX};
    struct buffer stored = {0}, fetched = {0}, again = {0};
    struct digest records = {0};
    struct batch batch;
    struct error err = {0};

    if (fuzz_verdict(legacy_upconvert(set, &rules, &stored, &err), &err)) {
        REQUIRE_OK(batch_validate(stored.data, stored.len, &rules, &batch, &err), &err);
        REQUIRE_OK(batch_each_record(&batch, add_to_digest, &records, &err), &err);
        REQUIRE_OK(legacy_downconvert(buffer_slice(&stored), &job, &fetched, &err), &err);
        REQUIRE_OK(legacy_upconvert(buffer_slice(&fetched), &rules, &again, &err), &err);
        check_holds(buffer_slice(&again), &records);
    }
    buffer_free(&stored);
    buffer_free(&fetched);
    buffer_free(&again);
}

static void add_old_seeds(struct slice batch)
{
    for (int magic = 0; magic <= 1; magic++) {
        struct downconversion job = {
            .magic = magic, .max_bytes = SIZE_MAX, .max_plain_bytes = SIZE_MAX};
        struct buffer set = {0};
        struct error err;

        REQUIRE_OK(legacy_downconvert(batch, &job, &set, &err), &err);
        fuzz_add_seed(MODE_MEND, buffer_slice(&set));
        fuzz_add_seed(MODE_MEND | 5 << MODE_RECODE_SHIFT, buffer_slice(&set));
        fuzz_add_seed(MODE_MEND | MODE_COMPRESS | COMPRESSION_LZ4 << MODE_RECODE_SHIFT,
                      buffer_slice(&set));
        buffer_free(&set);
    }
}

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    struct slice bytes = prepare(mode, input, arena);
    struct batch first;
    struct error err = {0};

    if (legacy_is_message_set(input)) {
        bytes = prepare_old(mode, input, arena);
        if (unwraps_too_far(bytes))
            return;
        run_as_old_messages(bytes);
    }
    if (inflates_too_far(bytes))
        return;
    run_as_produced(mode, bytes, arena);
    if (!fuzz_verdict(batches_verify(&bytes, &err), &err) || bytes.len == 0)
        return;
    REQUIRE_OK(batch_read_header(bytes, &first, &err), &err);
    run_as_stored(mode, &first);
}

void fuzz_make_seeds(struct arena *arena)
{
    const struct record records[] = {
        {.timestamp = 1000,
         .key = slice_of("key"),
         .value = slice_of("again, again, again, again")},
        {.timestamp = 1700, .key = SLICE_EMPTY, .header_count = 1, .headers = slice_of("\2h\2v")},
        {.timestamp = 900, .key = slice_of("k"), .value = SLICE_EMPTY},
    };

    (void)arena;
    for (int codec = 0; codec < CODECS; codec++) {
        uint8_t recoding = (uint8_t)((CODECS - codec) << MODE_RECODE_SHIFT);
        struct buffer packed = {0}, plain = {0};
        struct batch header;
        struct error err;

        batch_build(records, ARRAY_LEN(records), (enum compression)codec,
                    &(struct batch_producer){7, 1, 20}, &packed);
        fuzz_add_seed(0, buffer_slice(&packed));
        if (codec != COMPRESSION_ZSTD)
            add_old_seeds(buffer_slice(&packed));
        fuzz_add_seed(MODE_MEND | MODE_TOPIC_RULES, buffer_slice(&packed));
        fuzz_add_seed(MODE_MEND | MODE_APPEND_TIME | recoding, buffer_slice(&packed));

        batch_build(records, ARRAY_LEN(records), COMPRESSION_NONE, NULL, &plain);
        REQUIRE_OK(batch_read_header(buffer_slice(&plain), &header, &err), &err);
        header.attributes = (int16_t)codec;
        batch_seal(plain.data, &header);
        fuzz_add_seed(MODE_MEND | MODE_COMPRESS | recoding, buffer_slice(&plain));
        buffer_free(&packed);
        buffer_free(&plain);
    }
}

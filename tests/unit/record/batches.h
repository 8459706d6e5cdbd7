/* batches.h - Batches for the tests to start from, and ways to spoil them. */
#pragma once

#include "common/base/alloc.h"
#include "common/record/records.h"
#include "common/record/validate.h"

#include <criterion/criterion.h>

#define BYTES(literal) ((struct slice){(const uint8_t *)(literal), sizeof(literal) - 1})

static const struct batch_rules default_rules = {.max_bytes = 1048588, .allow_zstd = true};

static inline struct batch header_of(struct buffer bytes)
{
    struct batch batch;
    struct error err;

    cr_assert(batch_decode_header(buffer_slice(&bytes), &batch, &err), "%s", err.message);
    return batch;
}

/* Three records, at times 1000, 1700 and 900. */
static inline struct buffer given_batch(enum compression codec)
{
    const struct record records[] = {
        {.timestamp = 1000, .key = BYTES("k"), .value = BYTES("first")},
        {.timestamp = 1700, .value = SLICE_EMPTY, .header_count = 1, .headers = BYTES("\2h\2v")},
        {.timestamp = 900, .key = SLICE_EMPTY},
    };
    struct buffer bytes = {0};

    batch_build(records, ARRAY_LEN(records), codec, NULL, &bytes);
    return bytes;
}

/* A sound header and checksum around any payload. */
static inline struct buffer given_payload(int codec, int32_t count, struct slice payload)
{
    struct buffer bytes = {0};

    buffer_extend(&bytes, BATCH_HEADER_BYTES);
    buffer_append(&bytes, payload.data, payload.len);
    batch_seal(bytes.data, &(struct batch){.size = bytes.len,
                                           .producer_id = -1,
                                           .last_offset_delta = count - 1,
                                           .record_count = count,
                                           .attributes = (int16_t)codec});
    return bytes;
}

/* Frees the batch. It is validated in a block of its exact size, so that ASan sees an over-read. */
static inline enum error_code verdict_under(struct buffer bytes, struct batch_rules rules)
{
    uint8_t *exact = xmemdup(bytes.data, bytes.len);
    struct error err = {0};
    struct batch batch;
    bool ok = batch_validate(exact, bytes.len, &rules, &batch, &err);

    free(exact);
    buffer_free(&bytes);
    cr_assert_eq(ok, err.code == ERR_NONE);
    return err.code;
}

static inline enum error_code verdict(struct buffer bytes)
{
    return verdict_under(bytes, default_rules);
}

/* records.h - Reads the records inside a batch, and builds a batch from records.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/record/batch.h"

struct record {
    int64_t offset; /* Ignored when building: offsets count up from 0. */
    int64_t timestamp;
    struct slice key;
    struct slice value;
    int32_t header_count;
    struct slice headers; /* Still encoded. */
};

/* Calls `visit` for each record of a whole batch until it returns false, which is no failure. The
 * record's bytes last only for that call. */
bool batch_each_record(const struct batch *batch,
                       bool (*visit)(void *context, const struct record *record), void *context,
                       struct error *err);

/* Appends one record as it lies in a batch, before any compression. */
void record_put(struct buffer *out, const struct record *record, int64_t offset_delta,
                int64_t base_timestamp, struct buffer *scratch);

struct batch_producer {
    int64_t id;
    int16_t epoch;
    int32_t base_sequence;
};

/* Appends to `out` one batch of `count` records, at least one. `producer` may be NULL. */
void batch_build(const struct record *records, size_t count, enum compression compression,
                 const struct batch_producer *producer, struct buffer *out);

/* The same, with any attributes. They include the codec. */
void batch_build_with(int attributes, const struct record *records, size_t count,
                      const struct batch_producer *producer, struct buffer *out);

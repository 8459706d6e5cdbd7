/* batches.h - Records as words: "a b c" is three records with those values and no keys.
 *
 * Thread: the test's.
 */
#pragma once

#include "common/protocol/schema.h"
#include "common/record/records.h"

/* The words `from`, `from` + 1 and so on, stopping before `to`. */
const char *numbers(int from, int to);

/* A word of that many bytes. */
const char *long_word(size_t len);

struct batch_spec {
    const char *words;
    enum compression compression;
    const struct batch_producer *producer;
    int64_t timestamp; /* Of the first record; the others follow 10 ms apart. 0 is now. */
};

#define BATCH(...) make_batch(&(struct batch_spec){.words = __VA_ARGS__})
struct slice make_batch(const struct batch_spec *spec);

SCHEMA_LIST(batch, struct batch);

/* These check each checksum, and leave out an incomplete last batch. */
struct batch_list batches_in(struct slice bytes);
const char *words_in(struct slice bytes);

/* index.h - A segment's .index or .timeindex: sorted entries, the newest of them still in memory.
 *
 * Owns:   its file. What it reads from there may be damaged, so callers check it against the log.
 * Thread: its segment's.
 */
#pragma once

#include "broker/log/reading.h"
#include "common/base/alloc.h"

/* A kind's value is the size of its entries. */
enum index_kind {
    INDEX_OFFSETS = 8, /* From an offset, less the segment's base, to a position. */
    INDEX_TIMES = 12,  /* From a timestamp to an offset, less the segment's base. */
};

struct index_entry {
    int64_t key;
    int32_t value;
};

struct index {
    struct cached_file *file;
    enum index_kind kind;
    bool overlong;  /* The file may hold more than the entries that count. */
    size_t written; /* Entries in the file. */
    VEC(struct index_entry) buffered;
};

static inline size_t index_count(const struct index *index)
{
    return index->written + index->buffered.count;
}

static inline void index_add(struct index *index, int64_t key, int64_t value)
{
    VEC_PUSH(index->buffered, (struct index_entry){key, (int32_t)value});
}

/* Makes the file hold exactly the entries, creating it if it is overlong and missing. */
bool index_write(struct index *index, struct error *err);

/* Forgets the entries after the first `count`. The file follows at the next write. */
void index_keep(struct index *index, size_t count);

enum read_result index_get(const struct index *index, size_t slot, struct reading *reading,
                           struct index_entry *out);

/* Looks among the first `*count` entries for the last whose key is at most `key`, and sets `*count`
 * to the number up to and including it: 0 if there is none. */
enum read_result index_floor(const struct index *index, int64_t key, struct reading *reading,
                             size_t *count, struct index_entry *out);

void index_free(struct index *index);

/* reading.h - How one look-up reads its files, and what it leaves behind when it cannot finish. */
#pragma once

#include "broker/log/file_cache.h"
#include "common/base/file_io.h"

struct reading {
    enum file_wait wait;
    struct error *err; /* Filled in on READ_FAILED. */
    /* Filled in on READ_COLD: what to warm. */
    struct cached_file *cold_file;
    int64_t cold_position;
    int64_t cold_end;
};

static inline struct reading reading_blocking(struct error *err)
{
    return (struct reading){.wait = FILE_WAIT, .err = err};
}

/* Reads `len` bytes. If they are cold, it is they that are to be warmed, unless the caller widens
 * that. */
enum read_result reading_get(struct reading *reading, struct cached_file *file, void *out,
                             size_t len, int64_t position);

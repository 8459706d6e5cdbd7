/* start_offsets.h - A directory's log-start-offset-checkpoint, which Kafka may have left.
 *
 * It lists the logs that start after their first segment does. An entry that outlived its records
 * would hide those written later at the same offsets, so it is lowered when they go.
 *
 * Thread: any. Everything here blocks.
 */
#pragma once

#include "broker/log/checkpoint.h"

#include <pthread.h>

struct start_offsets {
    pthread_mutex_t mutex;
    const char *dir; /* Borrowed. */
    struct offset_table table;
};

void start_offsets_init(struct start_offsets *starts, const char *dir);
bool start_offsets_read(struct start_offsets *starts, struct error *err);

/* 0 if the log is not listed. */
int64_t start_offsets_get(struct start_offsets *starts, const struct log_identity *log);

/* Makes sure that the log is not listed above `offset`. */
bool start_offsets_lower(struct start_offsets *starts, const struct log_identity *log,
                         int64_t offset, struct error *err);

void start_offsets_free(struct start_offsets *starts);

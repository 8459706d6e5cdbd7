/* marks.h - A directory's log-start-offset-checkpoint and cleaner-offset-checkpoint.
 *
 * A mark that outlived its records would apply to those written later at the same offsets, so it is
 * lowered, durably, when they go.
 *
 * Thread: any. Getting and setting never wait for the disk; the rest blocks.
 */
#pragma once

#include "broker/log/checkpoint.h"

#include <pthread.h>

enum mark {
    MARK_START,   /* Listed only if the log starts after its first segment does. */
    MARK_CLEANED, /* The first offset that compaction has not taken into account. */
    MARK_KINDS,
};

struct marks {
    const char *dir;             /* Borrowed. */
    pthread_mutex_t write_mutex; /* Taken first. */
    pthread_mutex_t mutex;
    struct offset_table tables[MARK_KINDS];
    bool unwritten[MARK_KINDS];
    struct offset_table stored[MARK_KINDS]; /* The most that a file may list. Under write_mutex. */
};

void marks_init(struct marks *marks, const char *dir);
bool marks_read(struct marks *marks, struct error *err);

/* For both, 0 stands for a log that is not listed. */
int64_t marks_get(struct marks *marks, enum mark kind, const struct log_identity *log);
void marks_set(struct marks *marks, enum mark kind, const struct log_identity *log, int64_t offset);

/* Writes the files that are out of date. */
bool marks_write(struct marks *marks, struct error *err);

/* Makes sure that neither file lists the log above `offset`. It writes only if one may, and
 * if that fails the start is as it was. */
bool marks_lower(struct marks *marks, const struct log_identity *log, int64_t offset,
                 struct error *err);

void marks_free(struct marks *marks);

/* epochs.h - The offset at which each leader epoch starts: leader-epoch-checkpoint, in memory.
 *
 * Thread: its log's.
 */
#pragma once

#include "broker/log/checkpoint.h"

#define EPOCHS_FILE "leader-epoch-checkpoint"
#define EPOCHS_ALL_WRITTEN INT64_MAX

struct epoch_start {
    int32_t epoch;
    int64_t offset;
};

struct epochs {
    VEC(struct epoch_start) starts; /* Both fields rise. */
    int64_t unwritten_offset;       /* The file is right about the epochs that start below this. */
};

/* Does nothing if it is the latest epoch already, or is negative. */
void epochs_assign(struct epochs *epochs, int32_t epoch, int64_t offset);

/* Drops the epochs that start at or after `offset`. */
void epochs_truncate(struct epochs *epochs, int64_t offset);

/* Folds those that start at or before `offset` into the newest of them, starting there. */
void epochs_raise_start(struct epochs *epochs, int64_t offset);

int32_t epochs_at(const struct epochs *epochs, int64_t offset);
struct epoch_end epochs_end(const struct epochs *epochs, int32_t epoch, int64_t log_end_offset);
bool epochs_equal(const struct epochs *a, const struct epochs *b);

/* Leaves them empty unless the file is sound. */
bool epochs_read(struct epochs *epochs, const char *dir, enum checkpoint_state *state,
                 struct error *err);
void epochs_format(const struct epochs *epochs, struct buffer *text);

/* checkpoint.h - Kafka's checkpoint files: a version, a count, and that many lines of fields.
 *
 * Thread: any.
 */
#pragma once

#include "broker/log/log_dir.h"
#include "common/base/buffer.h"

enum checkpoint_state {
    CHECKPOINT_SOUND,
    CHECKPOINT_MISSING,
    CHECKPOINT_GARBLED,
};

/* Calls `take` with the `field_count` fields of each line, at most three. It returns false for a
 * line that makes no sense. What was taken from a garbled file is the caller's to discard. */
bool checkpoint_read(const char *path, size_t field_count,
                     bool (*take)(void *context, const struct slice *fields), void *context,
                     enum checkpoint_state *state, struct error *err);

void checkpoint_begin(struct buffer *text, size_t line_count);

/* A directory's checkpoint, which gives an offset for each partition. Zeroed, it is empty. */
struct offset_table {
    VEC(struct checkpoint_entry) entries; /* Sorted. */
    struct arena topics;
};

/* A garbled file is logged and read as empty. */
bool offset_table_read(struct offset_table *table, const char *dir, const char *name,
                       struct error *err);
struct checkpoint_entry *offset_table_find(const struct offset_table *table, const char *topic,
                                           int32_t partition);
/* For a partition that is not listed. It copies the topic's name. */
void offset_table_add(struct offset_table *table, struct checkpoint_entry entry);
void offset_table_free(struct offset_table *table);

/* Blocks. */
bool checkpoint_write_offsets(const char *dir, const char *name,
                              const struct checkpoint_entry *entries, size_t count,
                              struct error *err);

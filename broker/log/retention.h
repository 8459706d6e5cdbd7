/* retention.h - Lets go of a log's oldest segments: by age, by size, or because they are hidden.
 *
 * Thread: as log.h says. From log_expire_begin to log_expire_end, appends and reads go on; a flush,
 *         a truncation, a compaction or closing must not.
 */
#pragma once

#include "broker/log/log.h"

/* Files that have been renamed to *.deleted. Whoever takes them unlinks them and frees the paths;
 * loading removes any that are left. */
typedef VEC(char *) deleted_files;

struct log_removal;

/* Whether retention has anything to remove. It never passes the high watermark. */
bool log_has_expired(const struct log *log, int64_t high_watermark, int64_t wall_ms);

/* Rolls the active segment if that has expired too. */
bool log_roll_expired(struct log *log, int64_t high_watermark, int64_t wall_ms, struct error *err);

/* Begins the flush that must come before the expired segments go, or gives NULL if none must.
 * Unless they abort a transaction it leaves out their records, so that retention keeps up with
 * writers that outrun the disk. */
struct log_flush *log_expire_prepare(struct log *log, int64_t high_watermark, int64_t wall_ms);

/* Takes out of the log the expired segments that are ready to go, and raises its start. */
struct log_removal *log_expire_begin(struct log *log, int64_t high_watermark, int64_t wall_ms);

/* Blocks; needs no mutex. Spans and searches that are out stay whole. */
bool log_expire_run(struct log_removal *removal, deleted_files *deleted, struct error *err);

/* Frees the removal. */
void log_expire_end(struct log *log, struct log_removal *removal);

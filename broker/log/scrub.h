/* scrub.h - Reads a segment from the disk, and checks every byte of its batches that can be
 * checked.
 *
 * Owns:   a pin on the segment's file, and a descriptor that bypasses the page cache.
 * Thread: as log.h says. The log stays in use throughout, and may drop the segment meanwhile.
 */
#pragma once

#include "broker/log/log.h"

struct log_scrub;

/* For the first segment with a batch that ends after `offset`, as far as it is written now. NULL if
 * there is none, with ERR_NONE. */
struct log_scrub *log_scrub_begin(struct log *log, int64_t offset, struct error *err);

/* Blocks; needs no mutex. Checks whole batches until it has read about `max_bytes`, and returns how
 * many it did read. */
int64_t log_scrub_run(struct log_scrub *scrub, int64_t max_bytes);

enum scrub_verdict {
    SCRUB_UNFINISHED,
    SCRUB_SOUND,
    SCRUB_DAMAGED,   /* `why` says where and how, and the log remembers the place. */
    SCRUB_OVERTAKEN, /* The segment was cut, compacted or deleted, or could not be opened. */
};

/* After each run. */
enum scrub_verdict log_scrub_judge(struct log *log, const struct log_scrub *scrub,
                                   struct error *why);

/* Where the segment ended when the scrub began. */
int64_t log_scrub_end_offset(const struct log_scrub *scrub);

/* Needs no mutex. Takes NULL. */
void log_scrub_free(struct log_scrub *scrub);

/* Checks what no CRC covers in the batch that a read from `offset` begins with: its offsets against
 * its neighbours', and its epoch. So a gap there is compaction's, as far as this log can tell. It
 * answers as log_read does, and fills `cold` only with READ_COLD. */
enum read_result log_check_stamps(struct log *log, int64_t offset, struct file_span *cold,
                                  struct error *err);

/* Where the sound batches before the first known damage end, or -1 if none is known. Truncating to
 * exactly that offset removes it, whatever has become of its header. */
int64_t log_damage_offset(const struct log *log);

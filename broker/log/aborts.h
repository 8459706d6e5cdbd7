/* aborts.h - A segment's .txnindex: the transactions that its markers abort.
 *
 * The entries are all in memory. The file is written whole, when the segment is flushed after its
 * roll or the log is closed, and there is none without an entry. Recovery works them out again for
 * each segment that it reads.
 *
 * Thread: its segment's. Whatever touches the file blocks.
 */
#pragma once

#include "broker/log/disk.h"
#include "broker/log/log.h"

#define ABORTS_SUFFIX ".txnindex"

enum {
    ABORT_ENTRY_BYTES = 34
};

struct aborts {
    abort_list list; /* In the order of their markers. */
    bool unwritten;  /* The file is out of date. */
    bool on_disk;    /* There may be a file. */
    bool damaged;    /* What it held cannot be right. */
};

/* False if the entry's version is unknown. */
bool abort_decode(const uint8_t *entry, struct abort *out);

/* Takes the file's entries, or sets `damaged` unless their markers lie within these offsets. */
bool aborts_read(struct aborts *aborts, const char *path, int64_t base_offset, int64_t end_offset,
                 struct error *err);

void aborts_format(const struct aborts *aborts, struct buffer *out);

/* Replaces or removes the file, and does not sync the directory. It changes nothing in memory. */
bool aborts_write(const struct aborts *aborts, const char *path, struct error *err);

/* The number of the first entry whose marker lies at or after `offset`, or else their count. */
size_t aborts_find(const struct aborts *aborts, int64_t offset);

/* Takes over `list` as the entries. */
void aborts_replace(struct aborts *aborts, abort_list list);

/* scan.h - Walks the batches of a .log file through a small window.
 *
 * Thread: its segment's.
 */
#pragma once

#include "broker/log/reading.h"
#include "common/record/batch.h"

enum {
    /* Twice the usual distance between index entries, so that a look-up takes one read. */
    SCAN_WINDOW_BYTES = 8192
};

enum scan_step {
    SCAN_BATCH,
    SCAN_END,
    SCAN_DAMAGED, /* What is at `position` is no whole batch. The error says why. */
    SCAN_STOPPED, /* By the read's `result`. */
};

struct scan {
    struct cached_file *file;
    struct reading *reading;
    int64_t end;
    int64_t position;   /* Of `batch`. */
    struct batch batch; /* Only the header: `data` is NULL, but see scan_load. */
    enum read_result result;

    int64_t started_position;
    int64_t window_position;
    size_t window_len;
    uint8_t window[SCAN_WINDOW_BYTES];
};

void scan_start(struct scan *scan, struct cached_file *file, int64_t position, int64_t end,
                struct reading *reading);
enum scan_step scan_next(struct scan *scan);

/* Sets the current batch's `data` until the next step, if it is no larger than the window. */
enum scan_step scan_load(struct scan *scan);

/* Blocks. Checks the current batch's CRC, in constant memory. */
enum scan_step scan_check_crc(struct scan *scan);

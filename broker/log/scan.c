/* scan.c - Walks the batches of a .log file through a small window. */
#include "broker/log/scan.h"

#include <inttypes.h>

enum {
    WARM_MIN_BYTES = 256 * 1024,
    CHECKSUM_CHUNK_BYTES = 64 * 1024,
};

void scan_start(struct scan *scan, struct cached_file *file, int64_t position, int64_t end,
                struct reading *reading)
{
    /* Field by field, to leave the window untouched. */
    scan->file = file;
    scan->reading = reading;
    scan->end = end;
    scan->position = position;
    scan->batch = (struct batch){0};
    scan->result = READ_DONE;
    scan->started_position = position;
    scan->window_position = position;
    scan->window_len = 0;
}

/* What the window holds from the current position on. */
static struct slice in_window(const struct scan *scan)
{
    size_t skip = MIN((size_t)(scan->position - scan->window_position), scan->window_len);

    return (struct slice){scan->window + skip, scan->window_len - skip};
}

static bool fill_window(struct scan *scan)
{
    /* After a large batch, the window would probably hold a single header anyway. */
    int64_t wanted = scan->batch.size > SCAN_WINDOW_BYTES ? BATCH_HEADER_BYTES : SCAN_WINDOW_BYTES;
    size_t len = (size_t)MIN(wanted, scan->end - scan->position);

    scan->result = reading_get(scan->reading, scan->file, scan->window, len, scan->position);
    scan->window_position = scan->position;
    scan->window_len = scan->result == READ_DONE ? len : 0;
    if (scan->result == READ_COLD) {
        /* Each retry starts over, so a long walk doubles what it asks for. */
        int64_t ahead = MAX(scan->position - scan->started_position, WARM_MIN_BYTES);
        scan->reading->cold_end = MIN(scan->position + ahead, scan->end);
    }
    return scan->result == READ_DONE;
}

enum scan_step scan_next(struct scan *scan)
{
    struct error *err = scan->reading->err;

    scan->position += (int64_t)scan->batch.size;
    if (scan->position >= scan->end)
        return SCAN_END;
    if (in_window(scan).len < BATCH_HEADER_BYTES && !fill_window(scan))
        return SCAN_STOPPED;
    if (!batch_read_header(in_window(scan), &scan->batch, err))
        return SCAN_DAMAGED;
    scan->batch.data = NULL;
    if ((int64_t)scan->batch.size > scan->end - scan->position) {
        error_set(err, ERR_CORRUPT_MESSAGE, "a batch of %zu bytes has only %" PRId64,
                  scan->batch.size, scan->end - scan->position);
        return SCAN_DAMAGED;
    }
    return SCAN_BATCH;
}

enum scan_step scan_load(struct scan *scan)
{
    if (scan->batch.size > SCAN_WINDOW_BYTES)
        return SCAN_BATCH;
    if (in_window(scan).len < scan->batch.size && !fill_window(scan))
        return SCAN_STOPPED;
    scan->batch.data = in_window(scan).data;
    return SCAN_BATCH;
}

enum scan_step scan_check_crc(struct scan *scan)
{
    uint8_t chunk[CHECKSUM_CHUNK_BYTES];
    struct slice held = in_window(scan);
    struct batch_checksum sum = batch_checksum_of(held.data);
    size_t done = MIN(held.len, scan->batch.size);
    uint32_t crc = sum.update(0, held.data + sum.from, done - sum.from);

    while (done < scan->batch.size) {
        size_t len = MIN(sizeof chunk, scan->batch.size - done);
        scan->result =
            reading_get(scan->reading, scan->file, chunk, len, scan->position + (int64_t)done);
        if (scan->result != READ_DONE)
            return SCAN_STOPPED;
        crc = sum.update(crc, chunk, len);
        done += len;
    }
    if (crc != sum.stored) {
        error_set(scan->reading->err, ERR_CORRUPT_MESSAGE, "a batch does not match its CRC");
        return SCAN_DAMAGED;
    }
    return SCAN_BATCH;
}

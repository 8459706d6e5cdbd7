#include "broker/log/scrub.h"

#include "broker/log/disk.h"
#include "broker/log/log_state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 4096, /* O_DIRECT wants addresses, positions and lengths aligned. */
    WINDOW_BYTES = 256 * 1024,
};

struct log_scrub {
    /* The segment, as it was. */
    const struct cached_file *file; /* The span keeps its address from being used again. */
    struct file_span span;
    uint64_t cuts;
    int64_t base_offset, end_offset;
    int64_t start_offset;
    struct epochs epochs;

    int fd;
    uint8_t *window;
    int64_t window_position;
    size_t window_len;
    int64_t read_bytes;

    struct segment_place next;
    struct segment_place suspect; /* What to blame if the next batch's offsets do not follow. */
    enum scrub_verdict verdict;
    struct error why;
};

struct log_scrub *log_scrub_begin(struct log *log, int64_t offset, struct error *err)
{
    const struct segment *segment = log_segment_after(log, offset);
    struct file_span span;

    err->code = ERR_NONE;
    if (segment == NULL || !cached_file_span(segment->file, 0, (size_t)segment->size, &span, err))
        return NULL;

    struct log_scrub *scrub = xmalloc(sizeof *scrub);
    *scrub = (struct log_scrub){.file = segment->file,
                                .span = span,
                                .cuts = log->cuts,
                                .base_offset = segment->base_offset,
                                .end_offset = segment->end_offset,
                                .start_offset = log->start_offset,
                                .fd = -1,
                                .next.offset = segment->base_offset,
                                .suspect.offset = segment->base_offset};
    EACH(start, log->epochs.starts)
        VEC_PUSH(scrub->epochs.starts, *start);
    return scrub;
}

/* Direct reads see what the disk holds and not a sound copy in memory, and they evict nothing. The
 * file is named by its descriptor, since compaction may have given its path to another. */
static bool open_direct(struct log_scrub *scrub)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", scrub->span.fd);
    scrub->fd = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
    if (scrub->fd < 0 && errno == EINVAL)
        scrub->fd = open(path, O_RDONLY | O_CLOEXEC);
    scrub->window = aligned_alloc(BLOCK_BYTES, WINDOW_BYTES);
    return scrub->fd >= 0 && scrub->window != NULL;
}

static ssize_t fill_window(struct log_scrub *scrub)
{
    ssize_t got = pread(scrub->fd, scrub->window, WINDOW_BYTES, scrub->window_position);

    /* Some file systems take the flag, and then refuse the read. That is no damage. */
    if (got < 0 && errno == EINVAL && fcntl(scrub->fd, F_SETFL, 0) == 0)
        got = pread(scrub->fd, scrub->window, WINDOW_BYTES, scrub->window_position);
    return got;
}

/* Gives the bytes from `position` on, of which there are at least `min_len`. */
static bool look(struct log_scrub *scrub, int64_t position, size_t min_len, struct slice *out)
{
    int64_t wanted_end = position + (int64_t)min_len;

    if (wanted_end > scrub->window_position + (int64_t)scrub->window_len) {
        scrub->window_position = position - position % BLOCK_BYTES;
        ssize_t got = fill_window(scrub);
        if (got < 0)
            return fail_errno(&scrub->why, ERR_CORRUPT_MESSAGE, "it cannot be read");
        scrub->window_len = (size_t)got;
        scrub->read_bytes += got;
        if (wanted_end > scrub->window_position + got)
            return fail(&scrub->why, ERR_CORRUPT_MESSAGE, "the file ends too soon");
    }
    size_t skip = (size_t)(position - scrub->window_position);
    *out = (struct slice){scrub->window + skip, scrub->window_len - skip};
    return true;
}

static bool read_batch(struct log_scrub *scrub, struct batch *batch)
{
    int64_t position = scrub->next.position;
    size_t left = scrub->span.len - (size_t)position;
    struct slice bytes;
    uint32_t crc = 0;

    if (!look(scrub, position, MIN(left, (size_t)BATCH_HEADER_BYTES), &bytes) ||
        !batch_read_header(bytes, batch, &scrub->why))
        return false;

    struct batch_checksum sum = batch_checksum_of(bytes.data);
    int64_t end = position + (int64_t)batch->size;
    if (end > (int64_t)scrub->span.len)
        return fail(&scrub->why, ERR_CORRUPT_MESSAGE, "a batch's length runs past the end");
    for (position += (int64_t)sum.from; position < end; position += (int64_t)bytes.len) {
        if (!look(scrub, position, 1, &bytes))
            return false;
        bytes.len = MIN(bytes.len, (size_t)(end - position));
        crc = sum.update(crc, bytes.data, bytes.len);
    }
    return crc == sum.stored ||
           fail(&scrub->why, ERR_CORRUPT_MESSAGE, "a batch does not match its CRC");
}

/* Compaction leaves gaps, so a raised base offset shows only when it overlaps what comes next. */
static bool check_stamps(struct log_scrub *scrub, const struct batch *batch)
{
    bool last = scrub->next.position + (int64_t)batch->size == (int64_t)scrub->span.len;
    int64_t end_offset = batch_end_offset(batch);
    int32_t epoch = epochs_at(&scrub->epochs, batch->base_offset);

    if (batch->base_offset < scrub->next.offset) {
        scrub->next = scrub->suspect;
        return fail(&scrub->why, ERR_CORRUPT_MESSAGE, "two batches' offsets overlap");
    }
    if (last ? end_offset != scrub->end_offset : end_offset >= scrub->end_offset)
        return fail(&scrub->why, ERR_CORRUPT_MESSAGE, "a batch cannot be at offset %" PRId64,
                    batch->base_offset);
    if (batch->base_offset >= scrub->start_offset && epoch >= 0 && !batch->legacy &&
        batch->leader_epoch != epoch)
        return fail(&scrub->why, ERR_CORRUPT_MESSAGE,
                    "a batch of leader epoch %" PRId32 " lies among those of %" PRId32,
                    batch->leader_epoch, epoch);
    return true;
}

static enum scrub_verdict check_batch(struct log_scrub *scrub)
{
    struct batch batch;

    if (!read_batch(scrub, &batch) || !check_stamps(scrub, &batch))
        return SCRUB_DAMAGED;

    struct segment_place after = {scrub->next.position + (int64_t)batch.size,
                                  batch_end_offset(&batch)};
    scrub->suspect = batch.base_offset > scrub->next.offset ? scrub->next : after;
    scrub->next = after;
    return after.position == (int64_t)scrub->span.len ? SCRUB_SOUND : SCRUB_UNFINISHED;
}

int64_t log_scrub_run(struct log_scrub *scrub, int64_t max_bytes)
{
    scrub->read_bytes = 0;
    if (scrub->fd < 0 && !open_direct(scrub))
        scrub->verdict = SCRUB_OVERTAKEN;
    while (scrub->verdict == SCRUB_UNFINISHED && scrub->read_bytes < max_bytes)
        scrub->verdict = check_batch(scrub);
    return scrub->read_bytes;
}

enum scrub_verdict log_scrub_judge(struct log *log, const struct log_scrub *scrub,
                                   struct error *why)
{
    struct segment *segment = log->segments.items[log_segment_at(log, scrub->base_offset)];

    if (segment->file != scrub->file || log->cuts != scrub->cuts)
        return SCRUB_OVERTAKEN;
    if (scrub->verdict == SCRUB_DAMAGED) {
        segment->damaged = true;
        segment->damage = scrub->next;
        error_set(why, ERR_CORRUPT_MESSAGE,
                  "%s is damaged at byte %" PRId64 ", offset %" PRId64 ": %s",
                  cached_file_path(segment->file), scrub->next.position, scrub->next.offset,
                  scrub->why.message);
    }
    return scrub->verdict;
}

int64_t log_scrub_end_offset(const struct log_scrub *scrub)
{
    return scrub->end_offset;
}

void log_scrub_free(struct log_scrub *scrub)
{
    if (scrub == NULL)
        return;
    if (scrub->fd >= 0)
        close(scrub->fd);
    file_span_release(&scrub->span);
    VEC_FREE(scrub->epochs.starts);
    free(scrub->window);
    free(scrub);
}

static enum read_result out_of_order(const struct scan *scan)
{
    error_set(scan->reading->err, ERR_CORRUPT_MESSAGE,
              "a batch at offset %" PRId64 " in epoch %" PRId32 " is out of order",
              scan->batch.base_offset, scan->batch.leader_epoch);
    return segment_scan_result(scan, SCAN_DAMAGED);
}

static bool has_late_epoch(const struct log *log, const struct batch *batch)
{
    int32_t epoch = log_epoch_at(log, batch->base_offset);

    return batch->base_offset >= log->start_offset && epoch >= 0 && batch->leader_epoch > epoch;
}

/* The log remembers where this one ends, so damage to its neighbours need not stand in the way. */
static enum read_result check_recent(const struct log *log, struct segment *segment,
                                     const struct batch_place *place, struct reading *reading)
{
    struct scan scan;

    scan_start(&scan, segment->file, place->position, segment->size, reading);
    enum scan_step step = scan_next(&scan);
    if (step == SCAN_BATCH &&
        (batch_end_offset(&scan.batch) != place->end_offset || has_late_epoch(log, &scan.batch)))
        return out_of_order(&scan);
    return segment_scan_result(&scan, step);
}

/* It starts a batch early, since a seek passes over one whose offset was lowered. */
static enum read_result check_around(const struct log *log, struct segment *segment, int64_t offset,
                                     struct reading *reading)
{
    int64_t end_offset = segment->base_offset;
    enum scan_step step = SCAN_BATCH;
    struct scan scan;

    if (offset > segment->base_offset) {
        enum read_result result = segment_seek(segment, offset - 1, reading, &scan);
        if (result != READ_DONE)
            return result;
    } else {
        scan_start(&scan, segment->file, 0, segment->size, reading);
        step = scan_next(&scan);
    }
    for (; step == SCAN_BATCH; step = scan_next(&scan)) {
        const struct batch *batch = &scan.batch;
        bool last = scan.position + (int64_t)batch->size == segment->size;
        bool wanted = batch_end_offset(batch) > offset;

        if (batch->base_offset < end_offset)
            return out_of_order(&scan);
        if (end_offset > offset)
            return READ_DONE;
        if ((last && batch_end_offset(batch) != segment->end_offset) ||
            (wanted && has_late_epoch(log, batch)))
            return out_of_order(&scan);
        /* Only a batch that follows a gap can have been raised. */
        if (wanted && (last || batch->base_offset == end_offset))
            return READ_DONE;
        end_offset = batch_end_offset(batch);
    }
    return segment_scan_result(&scan, step);
}

enum read_result log_check_stamps(struct log *log, int64_t offset, struct file_span *cold,
                                  struct error *err)
{
    struct reading reading = {.wait = FILE_NO_WAIT, .err = err};
    struct segment *segment = log_segment_after(log, offset);
    const struct batch_place *recent = tail_find(&log->tail, offset);

    if (segment == NULL)
        return READ_DONE;

    enum read_result result = recent != NULL ? check_recent(log, segment, recent, &reading)
                                             : check_around(log, segment, offset, &reading);
    if (result == READ_COLD &&
        !cached_file_span(reading.cold_file, reading.cold_position,
                          (size_t)(reading.cold_end - reading.cold_position), cold, err))
        return READ_FAILED;
    return result;
}

int64_t log_damage_offset(const struct log *log)
{
    EACH(segment, log->segments)
        if ((*segment)->damaged)
            return (*segment)->damage.offset;
    return -1;
}

/* log.c - A log's life in memory, and what can be answered without its files. */
#include "broker/log/log_state.h"
#include "common/base/clock.h"

int compare_offsets(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

struct log *log_new(const char *path, const struct log_identity *identity,
                    const struct topic_config *config, struct marks *marks)
{
    struct log *log = xmalloc(sizeof *log);

    *log = (struct log){.identity = *identity,
                        .path = xstrdup(path),
                        .marks = marks,
                        .config = *config,
                        .compact_at_ms = NEVER,
                        .epochs.unwritten_offset = EPOCHS_ALL_WRITTEN};
    log->identity.topic = xstrdup(identity->topic);
    return log;
}

void log_abandon(struct log *log)
{
    EACH(segment, log->segments)
        segment_free(*segment);
    EACH(snapshot, log->unwritten_snapshots)
        snapshot_free(snapshot);
    VEC_FREE(log->segments);
    VEC_FREE(log->unwritten_snapshots);
    VEC_FREE(log->snapshot_offsets);
    VEC_FREE(log->epochs.starts);
    producers_clear(&log->producers);
    tail_clear(&log->tail);
    free((char *)log->identity.topic);
    free(log->path);
    free(log);
}

const struct log_identity *log_identity(const struct log *log)
{
    return &log->identity;
}

void log_configure(struct log *log, const struct topic_config *config)
{
    log->config = *config;
}

int64_t log_start_offset(const struct log *log)
{
    return log->start_offset;
}

int64_t log_end_offset(const struct log *log)
{
    return log_active(log)->end_offset;
}

void log_fold_epochs(struct log *log)
{
    epochs_raise_start(&log->epochs, MIN(log->start_offset, log_end_offset(log) - 1));
}

void log_mark_start(struct log *log)
{
    bool hides = log->start_offset > log->segments.items[0]->base_offset;

    marks_set(log->marks, MARK_START, &log->identity, hides ? log->start_offset : 0);
    log_fold_epochs(log);
}

void log_raise_start(struct log *log, int64_t offset)
{
    INVARIANT(offset <= log_end_offset(log));

    if (offset > log->start_offset) {
        log->start_offset = offset;
        log_mark_start(log);
    }
}

int64_t log_size_bytes(const struct log *log)
{
    int64_t size = 0;

    EACH(segment, log->segments)
        size += (*segment)->size;
    return size;
}

int64_t log_flushed_offset(const struct log *log)
{
    return log->flushed_offset;
}

int64_t log_recovery_point(const struct log *log)
{
    const struct segment *unflushed = log->segments.items[log->flushed_segments];

    return unflushed->aborts.unwritten ? MIN(log->flushed_offset, MAX(unflushed->end_offset - 1, 0))
                                       : log->flushed_offset;
}

void log_begin_epoch(struct log *log, int32_t epoch)
{
    epochs_assign(&log->epochs, epoch, log_end_offset(log));
}

struct epoch_end log_epoch_end(const struct log *log, int32_t epoch)
{
    return epochs_end(&log->epochs, epoch, log_end_offset(log));
}

int32_t log_epoch_at(const struct log *log, int64_t offset)
{
    return epochs_at(&log->epochs, offset);
}

size_t log_segment_at(const struct log *log, int64_t offset)
{
    size_t low = 0;
    size_t high = log->segments.count - 1;

    if (log_active(log)->base_offset <= offset)
        return high;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (log->segments.items[middle]->base_offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

struct segment *log_segment_after(const struct log *log, int64_t offset)
{
    for (size_t i = log_segment_at(log, offset); i < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];
        if (segment->size > 0 && segment->end_offset > offset)
            return segment;
    }
    return NULL;
}

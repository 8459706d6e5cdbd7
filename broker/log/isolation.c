/* isolation.c - What a reader of committed transactions may see of a log, and must skip. */
#include "broker/log/log_state.h"

enum {
    ABORTS_PER_READ = 1000 /* And those that overlap the last of them. */
};

const struct producers *log_producers(const struct log *log)
{
    return &log->producers;
}

int64_t log_stable_offset(const struct log *log, int64_t high_watermark)
{
    int64_t offset = producers_stable_offset(&log->producers, high_watermark);

    return MIN(MAX(offset, log->start_offset), high_watermark);
}

void log_note_committed(struct log *log, int64_t high_watermark)
{
    producers_note_committed(&log->producers, high_watermark);
}

const struct open_transaction *log_oldest_transaction(const struct log *log)
{
    return log->producers.open ? &log->producers.open->open : NULL;
}

static int64_t collect_aborts(const struct log *log, int64_t offset, int64_t limit_offset,
                              size_t enough, abort_list *out)
{
    for (size_t number = log_segment_at(log, offset); number < log->segments.count; number++) {
        const struct aborts *aborts = &log->segments.items[number]->aborts;

        for (size_t i = aborts_find(aborts, offset); i < aborts->list.count; i++) {
            const struct abort *entry = &aborts->list.items[i];

            if (entry->first_offset < limit_offset)
                VEC_PUSH(*out, *entry);
            if (out->count >= enough)
                limit_offset = MIN(limit_offset, entry->marker_offset + 1);
            if (entry->stable_offset >= limit_offset)
                return limit_offset;
        }
    }
    return limit_offset;
}

int64_t log_list_aborts(const struct log *log, int64_t offset, int64_t limit_offset,
                        abort_list *out)
{
    return collect_aborts(log, offset, limit_offset, ABORTS_PER_READ, out);
}

abort_list log_aborts_before(const struct log *log, int64_t limit_offset)
{
    abort_list aborts = {0};

    collect_aborts(log, 0, limit_offset, SIZE_MAX, &aborts);
    return aborts;
}

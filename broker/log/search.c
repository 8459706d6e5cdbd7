/* search.c - Finds a record by its timestamp, working on copies of segments while the log goes on.
 *
 * Owns: pins on the files of those segments, which therefore outlive the log if need be.
 */
#include "broker/log/log_state.h"
#include "common/record/records.h"

enum {
    /* The first segment that reaches the timestamp has the answer, unless that lies before the
     * log's start, or in a batch that compaction has emptied. Then a later one has. */
    CANDIDATES_MAX = 8
};

struct candidate {
    struct segment segment;
    struct file_span pins[SEGMENT_FILES];
};

struct log_search {
    int64_t timestamp;
    int64_t start_offset;
    bool greatest;
    bool climbing; /* Each match raises the timestamp, instead of ending the search. */
    struct log_match match;
    size_t count;
    struct candidate candidates[CANDIDATES_MAX];
};

static void search_free(struct log_search *search)
{
    for (size_t i = 0; i < search->count; i++) {
        for (size_t j = 0; j < SEGMENT_FILES; j++)
            file_span_release(&search->candidates[i].pins[j]);
    }
    free(search);
}

static bool pin_index(struct index *copy, struct file_span *pin, struct error *err)
{
    /* Going without the few entries in memory only lengthens the walk a little. */
    memset(&copy->buffered, 0, sizeof copy->buffered);
    return copy->written == 0 || cached_file_span(copy->file, 0, 0, pin, err);
}

static bool add_candidate(struct log_search *search, const struct segment *segment,
                          struct error *err)
{
    struct candidate *candidate = &search->candidates[search->count++];

    candidate->segment = *segment;
    return cached_file_span(segment->file, 0, (size_t)segment->size, &candidate->pins[0], err) &&
           pin_index(&candidate->segment.offsets, &candidate->pins[1], err) &&
           pin_index(&candidate->segment.times, &candidate->pins[2], err);
}

static bool has_live_records(const struct log *log, const struct segment *segment)
{
    return segment->size > 0 && segment->end_offset > log->start_offset;
}

struct log_search *log_search_begin(struct log *log, int64_t timestamp, struct error *err)
{
    struct log_search *search = xcalloc(1, sizeof *search);
    int64_t cleaned_offset = marks_get(log->marks, MARK_CLEANED, &log->identity);

    search->greatest = timestamp == LOG_SEARCH_MAX_TIMESTAMP;
    if (search->greatest) {
        timestamp = 0;
        EACH(segment, log->segments) {
            if ((*segment)->base_offset >= log->start_offset)
                timestamp = MAX(timestamp, (*segment)->max_timestamp);
        }
    }
    search->timestamp = timestamp;
    search->start_offset = log->start_offset;
    search->match = (struct log_match){.offset = -1, .timestamp = -1, .leader_epoch = -1};

    EACH(segment, log->segments) {
        if (!has_live_records(log, *segment) || (*segment)->max_timestamp < timestamp)
            continue;
        if (!add_candidate(search, *segment, err)) {
            search_free(search);
            return NULL;
        }
        if ((*segment)->base_offset >= MAX(log->start_offset, cleaned_offset) ||
            search->count == CANDIDATES_MAX)
            break;
    }
    return search;
}

static bool match_record(void *context, const struct record *record)
{
    struct log_search *search = context;

    if (record->timestamp < search->timestamp || record->offset < search->start_offset)
        return true;
    search->match.offset = record->offset;
    search->match.timestamp = record->timestamp;
    if (search->climbing)
        search->timestamp = record->timestamp + (record->timestamp < INT64_MAX);
    return search->climbing;
}

static bool search_batch(struct log_search *search, const struct scan *scan, struct error *err)
{
    struct batch batch = scan->batch;
    uint8_t *data = xmalloc(batch.size);

    batch.data = data;
    bool ok = reading_get(scan->reading, scan->file, data, batch.size, scan->position) == READ_DONE;
    if (ok &&
        !(batch_check_crc(&batch, err) && batch_each_record(&batch, match_record, search, err)))
        ok = segment_scan_result(scan, SCAN_DAMAGED) == READ_DONE;
    if (search->match.offset >= batch.base_offset)
        search->match.leader_epoch = batch.leader_epoch;
    free(data);
    return ok;
}

/* Leaves `scan` on a batch before which every timestamp is too small. */
static bool skip_earlier(struct segment *segment, int64_t timestamp, struct reading *reading,
                         struct scan *scan)
{
    size_t count = timestamp > 0 ? index_count(&segment->times) : 0;
    struct index_entry entry = {0};

    if (count > 0 &&
        index_floor(&segment->times, timestamp - 1, reading, &count, &entry) != READ_DONE)
        return false;
    if (count > 0 && entry.value >= 0 && entry.value < segment->end_offset - segment->base_offset) {
        if (segment_seek(segment, segment->base_offset + entry.value, reading, scan) != READ_DONE)
            return false;
        if (scan->batch.max_timestamp == entry.key)
            return true;
    }
    /* There is no entry, or the log does not bear it out. */
    scan_start(scan, segment->file, 0, segment->size, reading);
    return segment_scan_result(scan, scan_next(scan)) == READ_DONE;
}

static bool search_segment(struct log_search *search, struct segment *segment, struct error *err)
{
    struct reading reading = reading_blocking(err);
    enum scan_step step = SCAN_BATCH;
    struct scan scan;

    if (!skip_earlier(segment, search->timestamp, &reading, &scan))
        return false;
    for (; step == SCAN_BATCH; step = scan_next(&scan)) {
        if (scan.batch.max_timestamp < search->timestamp ||
            batch_end_offset(&scan.batch) <= search->start_offset)
            continue;
        if (!search_batch(search, &scan, err))
            return false;
        if (search->match.offset >= 0 && !search->climbing)
            return true;
    }
    return step == SCAN_END || segment_scan_result(&scan, step) == READ_DONE;
}

/* For a segment that holds the log's start, and so may have its greatest timestamp hidden. */
static bool search_greatest(struct log_search *search, struct segment *segment, struct error *err)
{
    int64_t elsewhere = search->timestamp;

    search->timestamp = segment->max_timestamp;
    bool ok = search_segment(search, segment, err);
    search->timestamp = elsewhere;
    if (!ok || search->match.offset >= 0)
        return ok;

    search->climbing = true;
    ok = search_segment(search, segment, err);
    search->climbing = false;
    return ok;
}

bool log_search_run(struct log_search *search, struct log_match *out, struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < search->count && search->match.offset < 0; i++) {
        struct candidate *candidate = &search->candidates[i];

        ok = search->greatest && candidate->segment.base_offset < search->start_offset
                 ? search_greatest(search, &candidate->segment, err)
                 : search_segment(search, &candidate->segment, err);
        if (!file_span_intact(&candidate->pins[0]))
            ok = fail(err, ERR_NOT_LEADER_OR_FOLLOWER,
                      "the log was truncated while it was being searched");
    }
    *out = search->match;
    search_free(search);
    return ok;
}

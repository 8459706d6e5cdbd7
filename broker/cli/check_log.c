/* check_log.c - `rookery check`: one partition's files.
 *
 * It takes the same first look as a start does, and so knows which segments a start would read
 * whole. It then reads them all. */
#include "broker/cli/inspect.h"
#include "broker/log/meta.h"
#include "broker/log/segment_repair.h"
#include "broker/log/survey.h"

#include <inttypes.h>

#define CUTS                                                                                   \
    "the log is cut there, later segments are set aside, and the broker copies the rest from " \
    "another replica"
#define OVERLOOKS                                                                                 \
    "nothing, and readers fail there; if another replica is sound, delete this segment's .index " \
    "to have the log cut and copied again"

struct log_check {
    struct check *check;
    const struct survey *survey;
    struct log *log;
    int64_t flushed_offset; /* A start doubts the segments that reach past it. */
    int32_t leader_epoch;   /* The highest that was seen. */
    bool damaged;
    struct producers producers; /* As of the segments that have been read, by the batches alone. */
};

static int64_t checkpointed(const struct offset_table *table, const struct log *log)
{
    const struct checkpoint_entry *entry =
        offset_table_find(table, log->identity.topic, log->identity.partition);

    return entry != NULL ? entry->offset : 0;
}

/* Whether each entry points at the start of a batch that begins at or before its offset. */
static bool offset_index_holds(struct segment *segment)
{
    struct error ignored;
    struct reading reading = reading_blocking(&ignored);
    struct index_entry entry, last = {.key = -1};
    struct scan scan;

    scan_start(&scan, segment->file, 0, segment->size, &reading);
    for (size_t slot = 0; slot < index_count(&segment->offsets); slot++, last = entry) {
        if (index_get(&segment->offsets, slot, &reading, &entry) != READ_DONE ||
            entry.key <= last.key)
            return false;
        do {
            if (scan_next(&scan) != SCAN_BATCH)
                return false;
        } while (scan.position < entry.value);
        if (scan.position != entry.value || segment_belies_entry(segment, &scan.batch, entry))
            return false;
    }
    return true;
}

static bool time_index_holds(const struct segment *segment)
{
    struct error ignored;
    struct reading reading = reading_blocking(&ignored);
    struct index_entry entry, last = {.key = NO_TIMESTAMP};

    for (size_t slot = 0; slot < index_count(&segment->times); slot++, last = entry)
        if (index_get(&segment->times, slot, &reading, &entry) != READ_DONE ||
            entry.key <= last.key || entry.value < last.value)
            return false;
    return true;
}

struct abort_replay {
    struct producers *producers;
    abort_list aborts;
};

static void replay_batch(void *context, const struct batch *batch)
{
    struct abort_replay *replay = context;

    producers_note(replay->producers, batch, 0, &replay->aborts);
}

/* Whether it lists each abort of which a batch is left. It may know of batches that are gone. */
static bool aborts_hold(struct log_check *at, const struct segment *segment)
{
    struct abort_replay replay = {.producers = &at->producers};
    const abort_list *listed = &segment->aborts.list;
    struct error ignored;
    bool holds = true;

    log_replay(at->log, segment->base_offset, segment->end_offset, replay_batch, &replay, &ignored);
    producers_note_committed(&at->producers, segment->end_offset);
    EACH(found, replay.aborts) {
        size_t i = aborts_find(&segment->aborts, found->marker_offset);

        holds &= i < listed->count && listed->items[i].marker_offset == found->marker_offset &&
                 listed->items[i].producer_id == found->producer_id &&
                 listed->items[i].first_offset <= found->first_offset;
    }
    VEC_FREE(replay.aborts);
    return holds;
}

static void check_aborts(struct log_check *at, const struct segment *segment, bool rebuilt)
{
    bool holds = aborts_hold(at, segment);
    struct path path = segment_aborts_path(segment);

    if (!rebuilt && segment->aborts.damaged)
        check_report(at->check, path.text, "it is damaged", "it is rebuilt");
    else if (!rebuilt && !holds)
        check_report(at->check, path.text, "it lacks an aborted transaction",
                     "nothing, and consumers are given its records; delete this segment's .index "
                     "to have it rebuilt");
}

static void check_segment(struct log_check *at, size_t number)
{
    struct log *log = at->log;
    struct segment *segment = log->segments.items[number];
    int64_t limit =
        segment == log_active(log) ? INT64_MAX : log->segments.items[number + 1]->base_offset;
    bool in_doubt = at->check->stop != STOP_CLEAN && limit > at->flushed_offset;
    bool noticed = segment->index_damaged || segment->end_offset > limit;
    bool offsets_hold = in_doubt || noticed || offset_index_holds(segment);
    bool times_hold = in_doubt || noticed || time_index_holds(segment);
    const char *path = cached_file_path(segment->file);
    struct error damage, err;

    if (!segment_rebuild(segment, limit, log->config.index_interval_bytes, &damage, &err)) {
        check_report(at->check, path, err.message, in_doubt || noticed ? REFUSES : OVERLOOKS);
        at->damaged = true;
    } else if (damage.code != ERR_NONE) {
        error_prefix(&damage, "at byte %" PRId64 ", offset %" PRId64, segment->size,
                     segment->end_offset);
        check_report(at->check, path, damage.message, in_doubt || noticed ? CUTS : OVERLOOKS);
        at->damaged = true;
    } else if (noticed && !in_doubt) {
        check_report(at->check, path, "its .index or .timeindex is missing or damaged",
                     "they are rebuilt");
    } else if (!offsets_hold || !times_hold) {
        check_report(
            at->check, cached_file_path((offsets_hold ? &segment->times : &segment->offsets)->file),
            "an entry does not fit the segment", "nothing; delete the file to have it rebuilt");
    }
    if (!at->damaged && at->survey->swaps.count == 0)
        check_aborts(at, segment, in_doubt || noticed);
    at->leader_epoch = MAX(at->leader_epoch, segment->last_epoch);
}

static void check_epochs(struct log_check *at)
{
    struct log *log = at->log;
    struct path path = path_join(log->path, EPOCHS_FILE);
    const struct segment *last = NULL;
    enum checkpoint_state state;
    struct error err;

    if (!epochs_read(&log->epochs, log->path, &state, &err)) {
        check_report(at->check, path.text, err.message, REFUSES);
        return;
    }
    EACH(start, log->epochs.starts)
        at->leader_epoch = MAX(at->leader_epoch, start->epoch);
    EACH(segment, log->segments)
        last = (*segment)->last_epoch >= 0 ? *segment : last;

    /* It trails the log until a clean stop, and forgets the records before the log's start. */
    bool comparable = at->check->stop == STOP_CLEAN && !at->damaged && last != NULL &&
                      last->end_offset > checkpointed(&at->check->start_offsets, log);
    if (state == CHECKPOINT_GARBLED ||
        (comparable && epochs_at(&log->epochs, last->end_offset - 1) != last->last_epoch))
        check_report(at->check, path.text, "it is missing or damaged",
                     "it is rebuilt from the log");
}

static void check_snapshots(const struct log_check *at)
{
    EACH(offset, at->log->snapshot_offsets) {
        struct path path = path_at_offset(at->log->path, *offset, SNAPSHOT_SUFFIX);
        struct producers producers = {0};
        struct error err;
        bool sound;

        if (!snapshot_load(at->log->path, *offset, &producers, &sound, &err))
            check_report(at->check, path.text, err.message, REFUSES);
        else if (!sound)
            check_report(at->check, path.text, "it is damaged",
                         "the producers' state is rebuilt from the log when it is needed");
        producers_clear(&producers);
    }
}

static void check_files(struct log_check *at)
{
    struct log *log = at->log;
    int64_t high_watermark = checkpointed(&at->check->high_watermarks, log);
    struct error problem;

    at->flushed_offset =
        MIN(checkpointed(&at->check->recovery_points, log), log_newest_snapshot(log));
    if (uuid_is_zero(log->identity.topic_id))
        check_report(at->check, path_join(log->path, PARTITION_METADATA_FILE).text,
                     "it is missing or garbled", "the log takes the id that the controller gives");
    EACH(swap, at->survey->swaps)
        check_report(
            at->check,
            path_at_offset(log->path, swap->base_offset, SEGMENT_LOG_SUFFIX SWAP_SUFFIX).text,
            "a compaction was interrupted", swap->committed ? "it is finished" : "it is undone");
    for (size_t i = 0; i < log->segments.count; i++)
        if (!survey_replaces(at->survey, log->segments.items[i]))
            check_segment(at, i);
    check_epochs(at);
    check_snapshots(at);

    int64_t end_offset = log->segments.count > 0 ? log_end_offset(log) : 0;
    if (!at->damaged && end_offset < high_watermark) {
        error_set(&problem, ERR_CORRUPT_MESSAGE,
                  "it ends at offset %" PRId64 ", short of its high watermark %" PRId64, end_offset,
                  high_watermark);
        check_report(at->check, log->path, problem.message, REPORTS_LOSS);
    } else if (log->segments.count == 0) {
        check_report(at->check, log->path, "it has no segment", "it starts empty");
    }
}

void check_log(struct check *check, const char *path, const struct log_identity *identity)
{
    /* The topic's own interval is unknown. None is too wide for this one, so no index is blamed. */
    static const struct topic_config config = {.index_interval_bytes = INT32_MAX};
    struct survey survey = {.log = log_new(path, identity, &config, NULL)};
    struct log_check at = {
        .check = check, .survey = &survey, .log = survey.log, .leader_epoch = -1};
    struct error err;

    if (survey_log(&survey, check->stop, &err))
        check_files(&at);
    else
        check_report(check, path, err.message, REFUSES);

    struct uuid id = survey.log->identity.topic_id;
    json_array_append_new(check->logs, json_pack("{ss si ss? si}", "topic", identity->topic,
                                                 "partition", identity->partition, "topic_id",
                                                 uuid_is_zero(id) ? NULL : uuid_format(id).text,
                                                 "leader_epoch", at.leader_epoch));
    producers_clear(&at.producers);
    survey_free(&survey);
    file_cache_shed();
}

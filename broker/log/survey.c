/* survey.c - The first look at a partition's directory. */
#include "broker/log/survey.h"

#include "broker/log/disk.h"
#include "broker/log/meta.h"
#include "broker/log/segment_repair.h"

/* An index or a .recent, which is litter without the file that it belongs to. */
struct companion {
    int64_t offset;
    char *name;
    bool of_snapshot;
};

struct listing {
    struct survey *survey;
    VEC(struct companion) companions;
    offset_list swap_offsets;
    offset_list with_aborts;
    offset_list with_swapped_aborts; /* A compaction got no further than *.txnindex.swap. */
    int64_t unfinished_offset;       /* The lowest of any *.cleaned. */
};

/* The suffix of a name that starts with an offset, or NULL. */
static const char *split_name(const char *name, int64_t *offset)
{
    if (strspn(name, "0123456789") != OFFSET_NAME_DIGITS ||
        !slice_to_int64((struct slice){(const uint8_t *)name, OFFSET_NAME_DIGITS}, offset))
        return NULL;
    return name + OFFSET_NAME_DIGITS;
}

static bool take_name(void *context, const char *name, struct error *err)
{
    (void)err;
    struct listing *listing = context;
    struct log *log = listing->survey->log;
    int64_t offset;
    const char *suffix = split_name(name, &offset);

    if (suffix != NULL && name_ends_with(name, CLEANED_SUFFIX))
        listing->unfinished_offset = MIN(listing->unfinished_offset, offset);
    if (suffix != NULL && strcmp(suffix, SEGMENT_LOG_SUFFIX SWAP_SUFFIX) == 0)
        VEC_PUSH(listing->swap_offsets, offset);
    else if (name_ends_with(name, DELETED_SUFFIX) || name_ends_with(name, CLEANED_SUFFIX) ||
             name_ends_with(name, SWAP_SUFFIX) || strcmp(name, EPOCHS_FILE ".tmp") == 0 ||
             name_ends_with(name, ABORTS_SUFFIX ".tmp") ||
             strcmp(name, PARTITION_METADATA_FILE ".tmp") == 0)
        VEC_PUSH(listing->survey->litter, xstrdup(name));
    if (suffix == NULL)
        return true;

    bool recent = strcmp(suffix, SNAPSHOT_RECENT_SUFFIX) == 0;
    if (strcmp(suffix, SEGMENT_LOG_SUFFIX) == 0)
        VEC_PUSH(log->segments, segment_new(log->path, offset));
    else if (strcmp(suffix, SNAPSHOT_SUFFIX) == 0)
        VEC_PUSH(log->snapshot_offsets, offset);
    else if (recent || strcmp(suffix, SEGMENT_INDEX_SUFFIX) == 0 ||
             strcmp(suffix, SEGMENT_TIME_INDEX_SUFFIX) == 0 || strcmp(suffix, ABORTS_SUFFIX) == 0)
        VEC_PUSH(listing->companions, (struct companion){offset, xstrdup(name), recent});

    if (strcmp(suffix, ABORTS_SUFFIX) == 0)
        VEC_PUSH(listing->with_aborts, offset);
    else if (strcmp(suffix, ABORTS_SUFFIX SWAP_SUFFIX) == 0)
        VEC_PUSH(listing->with_swapped_aborts, offset);
    return true;
}

static int compare_segments(const void *left, const void *right)
{
    return compare_offsets(&(*(struct segment *const *)left)->base_offset,
                           &(*(struct segment *const *)right)->base_offset);
}

static struct segment *segment_named(const struct log *log, int64_t offset)
{
    struct segment *segment =
        log->segments.count > 0 ? log->segments.items[log_segment_at(log, offset)] : NULL;

    return segment != NULL && segment->base_offset == offset ? segment : NULL;
}

static void note_abort_files(const struct listing *listing)
{
    struct segment *segment;

    EACH(offset, listing->with_aborts)
        if ((segment = segment_named(listing->survey->log, *offset)) != NULL)
            segment->aborts.on_disk = true;
    EACH(offset, listing->with_swapped_aborts)
        if ((segment = segment_named(listing->survey->log, *offset)) != NULL)
            segment->aborts.damaged = true;
}

static bool is_orphan(const struct log *log, const struct companion *companion)
{
    if (companion->of_snapshot)
        return log->snapshot_offsets.count == 0 ||
               bsearch(&companion->offset, log->snapshot_offsets.items, log->snapshot_offsets.count,
                       sizeof(int64_t), compare_offsets) == NULL;
    return segment_named(log, companion->offset) == NULL;
}

/* A swap with a *.cleaned at or below it was never committed. */
static bool take_swap(const struct listing *listing, int64_t offset, struct error *err)
{
    struct survey *survey = listing->survey;
    struct swap swap = {.base_offset = offset, .committed = offset < listing->unfinished_offset};

    if (swap.committed && !swap_measure(&swap, survey->log->path, err))
        return false;
    VEC_PUSH(survey->swaps, swap);
    return true;
}

static bool list_files(struct survey *survey, struct error *err)
{
    struct listing listing = {.survey = survey, .unfinished_offset = INT64_MAX};
    struct log *log = survey->log;
    bool ok = disk_list(log->path, take_name, &listing, err);

    if (log->segments.count > 0)
        qsort(log->segments.items, log->segments.count, sizeof(struct segment *), compare_segments);
    if (log->snapshot_offsets.count > 0)
        qsort(log->snapshot_offsets.items, log->snapshot_offsets.count, sizeof(int64_t),
              compare_offsets);
    EACH(companion, listing.companions) {
        if (is_orphan(log, companion))
            VEC_PUSH(survey->litter, companion->name);
        else
            free(companion->name);
    }
    EACH(offset, listing.swap_offsets)
        ok = ok && take_swap(&listing, *offset, err);
    note_abort_files(&listing);
    VEC_FREE(listing.with_aborts);
    VEC_FREE(listing.with_swapped_aborts);
    VEC_FREE(listing.swap_offsets);
    VEC_FREE(listing.companions);
    return ok;
}

bool survey_replaces(const struct survey *survey, const struct segment *segment)
{
    EACH(swap, survey->swaps)
        if (swap->committed && swap_replaces(swap, segment->base_offset))
            return true;
    return false;
}

static bool refuse_overflows(const struct survey *survey, struct error *err)
{
    const struct log *log = survey->log;

    for (size_t i = 0; i + 1 < log->segments.count; i++) {
        struct segment *segment = log->segments.items[i];

        if (segment->index_damaged && !survey_replaces(survey, segment) &&
            !segment_refuse_overflow(segment, log->segments.items[i + 1]->base_offset, err))
            return false;
    }
    return true;
}

bool survey_log(struct survey *survey, enum last_stop stop, struct error *err)
{
    struct log *log = survey->log;

    if (!list_files(survey, err) || !topic_id_read(log->path, &log->identity.topic_id, err))
        return false;
    EACH(each, log->segments) {
        struct segment *segment = *each;

        if (!segment_open(segment, err))
            return false;
        if (segment->index_damaged || (stop != STOP_CLEAN && segment == log_active(log)))
            continue;
        if (!segment_read_tail(segment, log->config.index_interval_bytes, err))
            return false;
        /* It was sealed, so its time index must end with its greatest timestamp. */
        segment->index_damaged |= segment->indexed_timestamp != segment->max_timestamp;
        if (segment->aborts.on_disk &&
            !aborts_read(&segment->aborts, segment_aborts_path(segment).text, segment->base_offset,
                         segment->end_offset, err))
            return false;
    }
    if (stop != STOP_CLEAN && log->segments.count > 0 &&
        !segment_is_padded(log_active(log), &survey->padded, err))
        return false;
    return refuse_overflows(survey, err);
}

static void forget_leftovers(struct survey *survey)
{
    EACH(name, survey->litter)
        free(*name);
    VEC_FREE(survey->litter);
    VEC_FREE(survey->swaps);
}

bool survey_again(struct survey *survey, enum last_stop stop, struct error *err)
{
    EACH(segment, survey->log->segments)
        segment_free(*segment);
    VEC_FREE(survey->log->segments);
    VEC_FREE(survey->log->snapshot_offsets);
    forget_leftovers(survey);
    return survey_log(survey, stop, err);
}

void survey_free(struct survey *survey)
{
    if (survey->log != NULL)
        log_abandon(survey->log);
    forget_leftovers(survey);
}

/* append.c - Adds batches to a log, rolling its segment when that is due.
 *
 * Whatever can fail comes before any change in memory, so a failure leaves the log as it was.
 */
#include "broker/log/log_state.h"

#include <inttypes.h>

/* What decides a roll. A follower plays it forward over batches that are not written yet, so that
 * it rolls where its leader did. */
struct fill {
    const struct segment *segment;
    int64_t size;
    int64_t first_timestamp;
    int64_t max_timestamp;
    int64_t indexed_position;
    int64_t indexed_timestamp;
    size_t offset_entries;
    size_t time_entries;
};

static struct fill fill_of(const struct segment *segment)
{
    return (struct fill){.segment = segment,
                         .size = segment->size,
                         .first_timestamp = segment->first_timestamp,
                         .max_timestamp = segment->max_timestamp,
                         .indexed_position = segment->indexed_position,
                         .indexed_timestamp = segment->indexed_timestamp,
                         .offset_entries = index_count(&segment->offsets),
                         .time_entries = index_count(&segment->times)};
}

/* Mirrors segment_note. */
static void fill_add(struct fill *fill, const struct batch *batch, int32_t index_interval_bytes)
{
    if (fill->size == 0)
        fill->first_timestamp = batch->max_timestamp;
    fill->max_timestamp = MAX(fill->max_timestamp, batch->max_timestamp);
    if (fill->size - fill->indexed_position > index_interval_bytes) {
        fill->offset_entries++;
        fill->time_entries += fill->max_timestamp > fill->indexed_timestamp;
        fill->indexed_position = fill->size;
        fill->indexed_timestamp = fill->max_timestamp;
    }
    fill->size += (int64_t)batch->size;
}

/* Drawn from the segment's name, so that replicas agree on it and a restart does not change it. */
static int64_t jitter_ms(const struct log *log, const struct segment *segment, int64_t bound_ms)
{
    const struct log_identity *identity = &log->identity;
    int64_t numbers[] = {identity->partition, segment->base_offset};
    uint32_t draw =
        crc32c(crc32c(0, identity->topic, strlen(identity->topic)), numbers, sizeof numbers);

    return (int64_t)((double)bound_ms * draw / 0x1p32);
}

static int64_t max_age_ms(const struct log *log, const struct segment *segment)
{
    const struct topic_config *config = &log->config;
    int64_t age_ms = config->cleanup_policy & CLEANUP_COMPACT
                         ? MIN(config->segment_ms, config->max_compaction_lag_ms)
                         : config->segment_ms;

    if (config->segment_jitter_ms > 0)
        age_ms -= jitter_ms(log, segment, MIN(config->segment_jitter_ms, age_ms));
    return age_ms;
}

static bool must_roll(const struct log *log, const struct fill *fill, const struct batch *batch,
                      int64_t wall_ms)
{
    const struct topic_config *config = &log->config;
    size_t index_bytes = (size_t)config->segment_index_bytes;

    if (!segment_can_index(fill->segment, batch))
        return true;
    if (fill->size == 0)
        return false;

    /* Age goes by the records' own clock where they have one, so replicas agree on it. */
    int64_t age_ms = fill->first_timestamp >= 0
                         ? MAX(batch->max_timestamp, 0) - fill->first_timestamp
                         : wall_ms - log->active_since_ms;
    /* A first record from the future must not hold the segment open until then. */
    if (fill->first_timestamp > wall_ms)
        age_ms = MAX(age_ms, wall_ms - log->active_since_ms);
    /* The time index keeps a slot for the entry that seals it. */
    return fill->size + (int64_t)batch->size > config->segment_bytes ||
           age_ms > max_age_ms(log, fill->segment) ||
           fill->offset_entries >= index_bytes / INDEX_OFFSETS ||
           fill->time_entries + 1 >= index_bytes / INDEX_TIMES;
}

/* Writes batches to a new segment, which becomes the active one only if that succeeds. */
static bool roll_and_write(struct log *log, int64_t base_offset, struct slice batches,
                           int64_t wall_ms, struct error *err)
{
    struct error ignored;

    if (!segment_seal(log_active(log), err))
        return false;
    log->names_unsynced = true;

    struct segment *segment = segment_create(log->path, base_offset, err);
    if (segment == NULL)
        return false;
    if (!segment_write(segment, batches, err)) {
        segment_delete(segment, &ignored);
        return false;
    }
    VEC_PUSH(log->unwritten_snapshots, snapshot_take(&log->producers, base_offset));
    VEC_PUSH(log->segments, segment);
    log->active_since_ms = wall_ms;
    return true;
}

bool log_roll(struct log *log, struct error *err)
{
    INVARIANT(log_active(log)->size > 0);

    /* Its age starts with its first batch. */
    return roll_and_write(log, log_end_offset(log), SLICE_EMPTY, 0, err);
}

static void note_batch(struct log *log, const struct batch *batch, int64_t wall_ms, int64_t now_ms)
{
    struct segment *segment = log_active(log);
    size_t aborts = segment->aborts.list.count;

    tail_add(&log->tail, segment->end_offset,
             (struct batch_place){.end_offset = batch_end_offset(batch),
                                  .written_at_ms = now_ms,
                                  .position = (int32_t)segment->size,
                                  .size = (int32_t)batch->size});
    segment_note(segment, batch, log->config.index_interval_bytes);
    segment->written_at_ms = wall_ms;
    epochs_assign(&log->epochs, batch->leader_epoch, batch->base_offset);
    producers_note(&log->producers, batch, wall_ms, &segment->aborts.list);
    segment->aborts.unwritten |= segment->aborts.list.count > aborts;
}

static void note_time(struct log *log, int64_t wall_ms)
{
    if (log->active_since_ms == 0)
        log->active_since_ms = wall_ms;
    producers_expire(&log->producers, wall_ms);
}

bool log_knows_producer(const struct log *log, int64_t producer_id)
{
    return producers_know(&log->producers, producer_id);
}

static bool check_size(const struct log *log, const struct batch *batch, struct error *err)
{
    return batch->size <= (size_t)log->config.segment_bytes ||
           fail(err, ERR_RECORD_LIST_TOO_LARGE,
                "the batch is %zu bytes and a segment holds %" PRId32
                "; send smaller batches or raise segment.bytes",
                batch->size, log->config.segment_bytes);
}

static bool stamp_and_write(struct log *log, uint8_t *data, const struct batch *batch,
                            int32_t epoch, int64_t wall_ms, struct log_appended *out,
                            struct error *err)
{
    struct slice bytes = {data, batch->size};
    struct batch stamped = *batch;

    stamped.base_offset = log_end_offset(log);
    stamped.leader_epoch = epoch;
    if (stamped.base_offset >= INT64_MAX - stamped.last_offset_delta - 1)
        return fail(err, ERR_OFFSET_OUT_OF_RANGE, "%s has run out of offsets", log->path);
    batch_stamp(data, stamped.base_offset, epoch);

    struct fill fill = fill_of(log_active(log));
    if (must_roll(log, &fill, &stamped, wall_ms)
            ? !roll_and_write(log, stamped.base_offset, bytes, wall_ms, err)
            : !segment_write(log_active(log), bytes, err))
        return false;
    note_batch(log, &stamped, wall_ms, tail_now_ms());
    out->base_offset = stamped.base_offset;
    out->end_offset = batch_end_offset(&stamped);
    return true;
}

bool log_append_as_leader(struct log *log, uint8_t *data, const struct batch *batch, int32_t epoch,
                          int64_t wall_ms, struct log_appended *out, struct error *err)
{
    *out = (struct log_appended){0};
    if (!check_size(log, batch, err))
        return false;
    note_time(log, wall_ms);
    return producers_check(&log->producers, batch, wall_ms, out, err) &&
           (out->duplicate || stamp_and_write(log, data, batch, epoch, wall_ms, out, err));
}

bool log_append_unsequenced(struct log *log, uint8_t *data, const struct batch *batch,
                            int32_t epoch, int64_t wall_ms, struct log_appended *out,
                            struct error *err)
{
    *out = (struct log_appended){0};
    /* No setting may keep a transaction from ending. */
    if (!(batch->attributes & BATCH_CONTROL) && !check_size(log, batch, err))
        return false;
    note_time(log, wall_ms);
    return producers_check_unsequenced(&log->producers, batch, err) &&
           stamp_and_write(log, data, batch, epoch, wall_ms, out, err);
}

/* For batches whose headers have been checked. */
static struct batch take_batch(struct slice *batches)
{
    struct error ignored;
    struct batch batch;
    struct slice bytes;

    bool whole =
        batch_read_header(*batches, &batch, &ignored) && slice_take(batches, batch.size, &bytes);
    INVARIANT(whole);
    return batch;
}

/* A leader's log may start within a batch. A follower that began again there gets all of it. */
static bool starts_within_first(const struct log *log, struct slice batches)
{
    if (batches.len == 0 || log->segments.count > 1 || log_active(log)->size > 0)
        return false;

    struct batch first = take_batch(&batches);
    return first.base_offset < log->start_offset && batch_end_offset(&first) > log->start_offset;
}

static bool append_straddler(struct log *log, struct slice *batches, int64_t wall_ms,
                             struct error *err)
{
    const uint8_t *data = batches->data;
    struct batch batch = take_batch(batches);

    if (!log_write_straddler(log, batch.base_offset, (struct slice){data, batch.size}, err))
        return false;
    note_batch(log, &batch, wall_ms, tail_now_ms());
    log_mark_start(log);
    return true;
}

static bool check_order(const struct log *log, struct slice batches, struct error *err)
{
    int64_t end_offset = starts_within_first(log, batches) ? 0 : log_end_offset(log);
    int32_t epoch = log_epoch_at(log, end_offset - 1);

    while (batches.len > 0) {
        struct batch batch = take_batch(&batches);
        if (batch.base_offset < end_offset ||
            (batch.leader_epoch >= 0 && batch.leader_epoch < epoch))
            return fail(err, ERR_OFFSET_OUT_OF_RANGE,
                        "a batch at offset %" PRId64 " in epoch %" PRId32
                        " cannot follow one that ends at %" PRId64 " in epoch %" PRId32,
                        batch.base_offset, batch.leader_epoch, end_offset, epoch);
        end_offset = batch_end_offset(&batch);
        epoch = MAX(epoch, batch.leader_epoch);
    }
    return true;
}

/* How many bytes of `batches` go into the active segment before a roll is due. */
static size_t bytes_before_roll(const struct log *log, struct slice batches, int64_t wall_ms)
{
    struct fill fill = fill_of(log_active(log));

    while (batches.len > 0) {
        struct batch batch = take_batch(&batches);
        if (must_roll(log, &fill, &batch, wall_ms))
            break;
        fill_add(&fill, &batch, log->config.index_interval_bytes);
    }
    return (size_t)(fill.size - log_active(log)->size);
}

/* The base of a segment that is to begin with this batch. */
static int64_t roll_offset(const struct log *log, const struct batch *batch)
{
    return batch_is_wrapper(batch) ? MAX(log_end_offset(log), batch->base_offset - INT32_MAX)
                                   : batch->base_offset;
}

bool log_append_as_follower(struct log *log, struct slice batches, int64_t wall_ms,
                            struct error *err)
{
    int64_t now_ms = tail_now_ms();

    if (!check_order(log, batches, err))
        return false;
    note_time(log, wall_ms);
    if (starts_within_first(log, batches) && !append_straddler(log, &batches, wall_ms, err))
        return false;
    while (batches.len > 0) {
        struct slice run = {batches.data, bytes_before_roll(log, batches, wall_ms)};

        if (run.len > 0) {
            if (!segment_write(log_active(log), run, err))
                return false;
        } else {
            struct slice rest = batches;
            struct batch first = take_batch(&rest);
            run.len = first.size;
            if (!roll_and_write(log, roll_offset(log, &first), run, wall_ms, err))
                return false;
        }
        batches = (struct slice){batches.data + run.len, batches.len - run.len};
        while (run.len > 0) {
            struct batch batch = take_batch(&run);
            note_batch(log, &batch, wall_ms, now_ms);
        }
    }
    return true;
}

/* flush.c - Makes a log durable, in three steps so that it stays in use meanwhile. */
#include "broker/log/disk.h"
#include "broker/log/log_state.h"
#include "broker/log/meta.h"

/* It borrows from the log only what appends leave alone. */
struct log_flush {
    const char *path;
    VEC(struct cached_file *) files;
    VEC(struct segment *) with_aborts; /* Rolled ones whose .txnindex is out of date. */
    VEC(struct snapshot) snapshots;
    struct buffer epochs; /* Empty if the file is up to date. */
    int64_t epochs_unwritten_offset;
    bool names;
    const char *parent; /* Set if the log's creation is to be synced, */
    bool has_topic_id;  /* and then this counts. */

    int64_t offset;
    size_t segment_count;
    struct error *early_failure;
    bool succeeded;
};

bool log_has_unflushed_segments(const struct log *log)
{
    return log->flushed_segments + 1 < log->segments.count;
}

bool log_has_unwritten_epochs(const struct log *log)
{
    return log->epochs.unwritten_offset != EPOCHS_ALL_WRITTEN;
}

static void add_rolled(struct log_flush *flush, struct segment *segment)
{
    VEC_PUSH(flush->files, segment->file);
    VEC_PUSH(flush->files, segment->offsets.file);
    VEC_PUSH(flush->files, segment->times.file);
    if (segment->aborts.unwritten) {
        VEC_PUSH(flush->with_aborts, segment);
        segment->aborts.on_disk = flush->names = true;
    }
}

/* The active segment's indexes are written but not synced. Recovery rebuilds them in any case, and
 * with flush.messages=1 two more syncs would be paid for every commit. */
static void add_active(struct log_flush *flush, struct log *log)
{
    struct segment *active = log_active(log);
    struct error err;

    flush->offset = active->end_offset;
    if (active->end_offset > log->flushed_offset)
        VEC_PUSH(flush->files, active->file);
    /* With no room they stay in memory, and must not hold up what waits for the records. */
    if (!segment_write_indexes(active, &err) && err.code != ERR_DISK_FULL)
        flush->early_failure = xmemdup(&err, sizeof err);
}

/* A flush of the names and the epochs, which leaves the recovery point where it is. */
static struct log_flush *flush_new(struct log *log)
{
    struct log_flush *flush = xmalloc(sizeof *flush);

    *flush = (struct log_flush){.path = log->path,
                                .epochs_unwritten_offset = log->epochs.unwritten_offset,
                                .names = log->names_unsynced,
                                .parent = log->creation_unsynced ? log->marks->dir : NULL,
                                .has_topic_id = !uuid_is_zero(log->identity.topic_id),
                                .offset = log->flushed_offset,
                                .segment_count = log->flushed_segments};
    if (log_has_unwritten_epochs(log))
        epochs_format(&log->epochs, &flush->epochs);

    /* Cleared now, so that what changes during the run is not taken for flushed. */
    log->epochs.unwritten_offset = EPOCHS_ALL_WRITTEN;
    log->names_unsynced = false;
    return flush;
}

struct log_flush *log_flush_begin(struct log *log, enum log_flush_scope scope)
{
    struct log_flush *flush = flush_new(log);

    flush->offset = log_active(log)->base_offset;
    flush->segment_count = log->segments.count - 1;
    for (size_t i = log->flushed_segments; i < flush->segment_count; i++)
        add_rolled(flush, log->segments.items[i]);
    if (scope == LOG_FLUSH_ALL)
        add_active(flush, log);
    EACH(snapshot, log->unwritten_snapshots)
        VEC_PUSH(flush->snapshots, *snapshot);
    return flush;
}

static void drop_unwritten_snapshots(struct log *log, size_t count)
{
    struct snapshot *snapshots = log->unwritten_snapshots.items;

    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        snapshot_free(&snapshots[i]);
    log->unwritten_snapshots.count -= count;
    memmove(snapshots, snapshots + count, log->unwritten_snapshots.count * sizeof *snapshots);
}

struct log_flush *log_flush_begin_start(struct log *log, int64_t offset)
{
    for (size_t i = 0; i < log->unwritten_snapshots.count; i++) {
        if (log->unwritten_snapshots.items[i].offset != offset)
            continue;

        struct log_flush *flush = flush_new(log);
        VEC_PUSH(flush->snapshots, log->unwritten_snapshots.items[i]);
        drop_unwritten_snapshots(log, i);
        return flush;
    }
    /* Recovery takes a snapshot only for the last roll. */
    return log_flush_begin(log, LOG_FLUSH_ROLLED);
}

static bool sync_records(const struct log_flush *flush, struct error *err)
{
    bool created = flush->parent != NULL;

    EACH(file, flush->files) {
        if (!cached_file_sync(*file, err))
            return false;
    }
    EACH(segment, flush->with_aborts) {
        if (!aborts_write(&(*segment)->aborts, segment_aborts_path(*segment).text, err))
            return false;
    }
    if (created && flush->has_topic_id &&
        !disk_sync(path_join(flush->path, PARTITION_METADATA_FILE).text, err))
        return false;
    if (flush->epochs.len > 0 &&
        !disk_replace(path_join(flush->path, EPOCHS_FILE).text, buffer_slice(&flush->epochs), err))
        return false;
    if ((flush->names || created || flush->epochs.len > 0) && !disk_sync(flush->path, err))
        return false;
    return !created || disk_sync(flush->parent, err);
}

bool log_flush_run(struct log_flush *flush, struct error *err)
{
    if (flush->early_failure != NULL) {
        *err = *flush->early_failure;
        return false;
    }
    if (!sync_records(flush, err))
        return false;
    /* Last, since a snapshot vouches for all below it that has not expired. */
    EACH(snapshot, flush->snapshots) {
        if (!snapshot_write(snapshot, flush->path, DISK_SYNCED, err))
            return false;
    }
    flush->succeeded = flush->snapshots.count == 0 || disk_sync(flush->path, err);
    return flush->succeeded;
}

void log_retire_snapshots(struct log *log, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t offset = log->unwritten_snapshots.items[i].offset;
        size_t known = log->snapshot_offsets.count;

        if (known == 0 || log->snapshot_offsets.items[known - 1] < offset)
            VEC_PUSH(log->snapshot_offsets, offset);
    }
    drop_unwritten_snapshots(log, count);
}

void log_flush_end(struct log *log, struct log_flush *flush)
{
    if (flush->succeeded) {
        log->flushed_offset = MAX(log->flushed_offset, flush->offset);
        log->flushed_segments = flush->segment_count;
        log->creation_unsynced = false;
        EACH(segment, flush->with_aborts)
            (*segment)->aborts.unwritten = false;
        log_retire_snapshots(log, flush->snapshots.count);
    } else {
        log->names_unsynced |= flush->names;
        log->epochs.unwritten_offset =
            MIN(log->epochs.unwritten_offset, flush->epochs_unwritten_offset);
    }
    VEC_FREE(flush->files);
    VEC_FREE(flush->with_aborts);
    VEC_FREE(flush->snapshots);
    buffer_free(&flush->epochs);
    free(flush->early_failure);
    free(flush);
}

bool log_flush(struct log *log, enum log_flush_scope scope, struct error *err)
{
    struct log_flush *flush = log_flush_begin(log, scope);
    bool ok = log_flush_run(flush, err);

    log_flush_end(log, flush);
    return ok;
}

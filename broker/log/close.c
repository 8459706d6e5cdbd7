/* close.c - Leaves logs on disk so that the next start need not read them.
 *
 * A log that was written to takes about ten syncs to close. For many logs, two syncs of the whole
 * file system do the same work. For a few they would not pay, since they also wait for whatever
 * other programs have written.
 */
#include "broker/log/log_state.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    TOGETHER_MIN_LOGS = 32
};

static bool needs_final_snapshot(const struct log *log)
{
    int64_t newest = log->segments.items[0]->base_offset;

    if (log->unwritten_snapshots.count > 0)
        newest = log->unwritten_snapshots.items[log->unwritten_snapshots.count - 1].offset;
    else if (log->snapshot_offsets.count > 0)
        newest = log->snapshot_offsets.items[log->snapshot_offsets.count - 1];
    return newest < log_end_offset(log);
}

static bool begin_closing(struct log *log, struct error *err)
{
    /* Loading drops an epoch that has no record, so an idle leader need not write one. */
    if (log->epochs.unwritten_offset >= log_end_offset(log))
        log->epochs.unwritten_offset = EPOCHS_ALL_WRITTEN;
    if (needs_final_snapshot(log))
        VEC_PUSH(log->unwritten_snapshots, snapshot_take(&log->producers, log_end_offset(log)));
    EACH(segment, log->segments) {
        log->names_unsynced |= (*segment)->aborts.unwritten;
        if (!segment_write_aborts(*segment, err))
            return false;
    }
    return segment_seal(log_active(log), err);
}

static bool sync_alone(struct log *log, struct error *err)
{
    struct segment *active = log_active(log);

    if (active->modified && active->size > 0) {
        if (!segment_sync(active, err))
            return false;
        log->flushed_offset = active->end_offset;
    }
    return log_flush(log, LOG_FLUSH_ALL, err);
}

static bool tidy_up(struct log *log, struct error *err)
{
    /* The next start's cheap check could miss what a read has found. */
    EACH(segment, log->segments) {
        if ((*segment)->index_damaged &&
            !disk_remove(cached_file_path((*segment)->offsets.file), err))
            return false;
    }
    return log_prune_snapshots(log, err);
}

bool log_close(struct log *log, struct error *err)
{
    bool ok = begin_closing(log, err) && sync_alone(log, err) && tidy_up(log, err);

    log_abandon(log);
    return ok;
}

/* In place, since recovery mends a torn one. */
static bool write_epochs(const struct log *log, struct error *err)
{
    struct buffer text = {0};

    if (!log_has_unwritten_epochs(log))
        return true;
    epochs_format(&log->epochs, &text);
    bool ok =
        disk_write(path_join(log->path, EPOCHS_FILE).text, buffer_slice(&text), DISK_CACHED, err);
    buffer_free(&text);
    return ok;
}

static bool write_snapshots(struct log *log, struct error *err)
{
    EACH(snapshot, log->unwritten_snapshots) {
        if (!snapshot_write(snapshot, log->path, DISK_CACHED, err))
            return false;
    }
    log_retire_snapshots(log, log->unwritten_snapshots.count);
    return true;
}

/* From Linux 5.8 this reports each write error on the file system since `dir_fd` was opened. */
static bool sync_together(const struct log *any, int dir_fd, struct error *err)
{
    return syncfs(dir_fd) == 0 || disk_fail_hard(err, "sync the file system of", any->marks->dir);
}

static bool close_together(struct log *const *logs, size_t count, int dir_fd, struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < count; i++)
        ok = begin_closing(logs[i], err) && write_epochs(logs[i], err);
    /* In between, since a snapshot vouches for all that is below it. */
    ok = ok && sync_together(logs[0], dir_fd, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = write_snapshots(logs[i], err) && tidy_up(logs[i], err);
    return ok && sync_together(logs[0], dir_fd, err);
}

/* A partition's directory can be a link to another disk. */
static bool shares_file_system(const struct log *log, int dir_fd)
{
    struct stat ours;
    struct stat theirs;

    return stat(log->path, &ours) == 0 && fstat(dir_fd, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev;
}

bool logs_close(struct log *const *logs, size_t count, int dir_fd, struct error *err)
{
    VEC(struct log *) together = {0};
    struct error later;
    bool ok = true;

    for (size_t i = 0; i < count; i++) {
        if (count >= TOGETHER_MIN_LOGS && shares_file_system(logs[i], dir_fd))
            VEC_PUSH(together, logs[i]);
        else if (!log_close(logs[i], ok ? err : &later))
            ok = false;
    }
    if (together.count > 0 &&
        !close_together(together.items, together.count, dir_fd, ok ? err : &later))
        ok = false;
    EACH(log, together)
        log_abandon(*log);
    VEC_FREE(together);
    return ok;
}

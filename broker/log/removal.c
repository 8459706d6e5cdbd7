/* removal.c - Takes rolled segments out of a log. */
#include "broker/log/removal.h"

#include <errno.h>
#include <stdio.h>

struct log_removal *removal_begin(struct log *log, size_t first, size_t count, struct segment *heir)
{
    struct log_removal *removal = xcalloc(1, sizeof *removal);
    struct segment **segments = log->segments.items;
    size_t kept = first;

    INVARIANT(first + count <= log->flushed_segments);
    removal->dir = log->path;
    for (size_t i = first; i < first + count; i++)
        VEC_PUSH(removal->segments, segments[i]);
    if (heir != NULL)
        segments[kept++] = heir;
    log->flushed_segments -= first + count - kept;
    for (size_t i = first + count; i < log->segments.count; i++)
        segments[kept++] = segments[i];
    log->segments.count = kept;
    removal->snapshots = log_take_stale_snapshots(log);
    return removal;
}

static bool retire(const char *path, deleted_files *deleted, struct error *err)
{
    char *retired = xasprintf("%s" DELETED_SUFFIX, path);

    if (rename(path, retired) == 0) {
        VEC_PUSH(*deleted, retired);
        return true;
    }
    bool ok = errno == ENOENT || disk_fail(err, "rename", path);
    free(retired);
    return ok;
}

bool removal_run(struct log_removal *removal, deleted_files *deleted, struct error *err)
{
    EACH(each, removal->segments) {
        const struct segment *segment = *each;

        if (!retire(cached_file_path(segment->file), deleted, err) ||
            !retire(cached_file_path(segment->offsets.file), deleted, err) ||
            !retire(cached_file_path(segment->times.file), deleted, err) ||
            (segment->aborts.on_disk && !retire(segment_aborts_path(segment).text, deleted, err)))
            return false;
    }
    EACH(offset, removal->snapshots) {
        if (!snapshot_remove(removal->dir, *offset, err))
            return false;
    }
    return true;
}

void removal_free(struct log_removal *removal)
{
    EACH(segment, removal->segments)
        segment_free(*segment);
    VEC_FREE(removal->segments);
    VEC_FREE(removal->snapshots);
    free(removal);
}

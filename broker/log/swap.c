/* swap.c - A compacted segment on its way into a log. */
#include "broker/log/swap.h"

#include "broker/log/disk.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The .log comes last. */
static struct cached_file *file_of(const struct draft *draft, size_t number)
{
    struct segment *segment = draft->segment;
    struct cached_file *files[] = {segment->offsets.file, segment->times.file, segment->file};

    INVARIANT(number < ARRAY_LEN(files));
    return files[number];
}

static struct path path_of(const struct draft *draft, size_t number, const char *suffix)
{
    return path_suffixed(cached_file_path(file_of(draft, number)), suffix);
}

bool draft_open(struct draft *draft, const char *dir, int64_t base_offset, struct error *err)
{
    *draft = (struct draft){.segment = segment_new(dir, base_offset)};
    draft->dir_fd = disk_open(dir, O_RDONLY | O_DIRECTORY);
    if (draft->dir_fd < 0)
        return disk_fail(err, "open", dir);
    for (; draft->pinned < SEGMENT_FILES; draft->pinned++) {
        if (!cached_file_create_as(file_of(draft, draft->pinned),
                                   path_of(draft, draft->pinned, CLEANED_SUFFIX).text, err))
            return false;
    }
    return true;
}

bool draft_sync(const struct draft *draft, struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < SEGMENT_FILES; i++) {
        struct path path = path_of(draft, i, CLEANED_SUFFIX);
        int fd = cached_file_pin(file_of(draft, i), err);

        if (fd < 0)
            return false;
        ok = fdatasync(fd) == 0 || disk_fail(err, "sync", path.text);
        cached_file_unpin(file_of(draft, i));
    }
    return ok;
}

bool draft_finish(struct draft *draft, int64_t written_at_ms, struct error *err)
{
    struct path path = path_of(draft, SEGMENT_FILES - 1, CLEANED_SUFFIX);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                               {written_at_ms / 1000, written_at_ms % 1000 * 1000000}};

    draft->segment->written_at_ms = written_at_ms;
    if (utimensat(AT_FDCWD, path.text, times, 0) != 0)
        return disk_fail(err, "set the time of", path.text);
    if (!segment_seal(draft->segment, err) || !draft_sync(draft, err))
        return false;
    draft->segment->modified = false;
    return true;
}

static struct path aborts_path_of(const struct draft *draft, const char *suffix)
{
    return path_suffixed(segment_aborts_path(draft->segment).text, suffix);
}

bool draft_add_aborts(struct draft *draft, struct error *err)
{
    struct aborts *aborts = &draft->segment->aborts;
    struct buffer file = {0};

    aborts_format(aborts, &file);
    aborts->on_disk = file.len > 0;
    bool ok = !aborts->on_disk || disk_write(aborts_path_of(draft, CLEANED_SUFFIX).text,
                                             buffer_slice(&file), DISK_SYNCED, err);
    buffer_free(&file);
    return ok;
}

static bool sync_names(const struct draft *draft, struct error *err)
{
    return fsync(draft->dir_fd) == 0 ||
           disk_fail_hard(err, "sync the directory of", cached_file_path(draft->segment->file));
}

static bool change_suffix(const char *path, const char *from, const char *to, struct error *err)
{
    struct path old = path_suffixed(path, from);

    return rename(old.text, path_suffixed(path, to).text) == 0 ||
           disk_fail(err, "rename", old.text);
}

static bool rename_log(const struct draft *draft, const char *from, const char *to,
                       struct error *err)
{
    return change_suffix(cached_file_path(draft->segment->file), from, to, err);
}

static bool rename_indexes(const struct draft *draft, const char *from, const char *to,
                           struct error *err)
{
    const struct segment *segment = draft->segment;

    return (!segment->aborts.on_disk ||
            change_suffix(segment_aborts_path(segment).text, from, to, err)) &&
           change_suffix(cached_file_path(segment->offsets.file), from, to, err) &&
           change_suffix(cached_file_path(segment->times.file), from, to, err);
}

bool draft_commit(struct draft *draft, struct error *err)
{
    draft->committed = true;
    return rename_indexes(draft, CLEANED_SUFFIX, SWAP_SUFFIX, err) &&
           rename_log(draft, CLEANED_SUFFIX, SWAP_SUFFIX, err) && sync_names(draft, err);
}

bool draft_install(struct draft *draft, struct error *err)
{
    /* No power cut may find the new segment beside old ones that it overlaps. The .log goes first,
     * since Kafka deletes, and does not rebuild, the indexes that it finds beside a .log.swap. */
    return sync_names(draft, err) && rename_log(draft, SWAP_SUFFIX, "", err) &&
           rename_indexes(draft, SWAP_SUFFIX, "", err) && sync_names(draft, err);
}

void draft_close(struct draft *draft)
{
    if (!draft->committed && draft->segment->aborts.on_disk)
        unlink(aborts_path_of(draft, CLEANED_SUFFIX).text);
    for (size_t i = 0; i < draft->pinned; i++) {
        if (!draft->committed)
            unlink(path_of(draft, i, CLEANED_SUFFIX).text);
        cached_file_unpin(file_of(draft, i));
    }
    if (draft->dir_fd >= 0)
        close(draft->dir_fd);
}

static struct path swap_path(const struct swap *swap, const char *dir)
{
    return path_at_offset(dir, swap->base_offset, SEGMENT_LOG_SUFFIX SWAP_SUFFIX);
}

bool swap_measure(struct swap *swap, const char *dir, struct error *err)
{
    struct path path = swap_path(swap, dir);
    struct reading reading = reading_blocking(err);
    struct stat info;
    struct scan scan;
    enum scan_step step;

    if (stat(path.text, &info) != 0)
        return disk_fail(err, "examine", path.text);

    struct cached_file *file = cached_file_new(path.text);
    swap->end_offset = swap->base_offset;
    scan_start(&scan, file, 0, info.st_size, &reading);
    while ((step = scan_next(&scan)) == SCAN_BATCH && (step = scan_check_crc(&scan)) == SCAN_BATCH)
        swap->end_offset = batch_end_offset(&scan.batch);
    cached_file_release(file);
    if (step == SCAN_DAMAGED)
        error_prefix(err,
                     "%s, from an unfinished compaction, is damaged; remove it if the .log of that "
                     "name is still there, or else move the partition's directory away",
                     path.text);
    return step == SCAN_END;
}

bool swap_discard(const struct swap *swap, const char *dir, struct error *err)
{
    /* Durably, before the *.cleaned that shows it up is removed. */
    return disk_remove(swap_path(swap, dir).text, err) && disk_sync(dir, err);
}

bool swap_finish(const struct swap *swap, const char *dir, struct error *err)
{
    struct path path = swap_path(swap, dir);
    int64_t offset = swap->base_offset;

    if (!disk_remove(path_at_offset(dir, offset, SEGMENT_INDEX_SUFFIX).text, err) ||
        !disk_remove(path_at_offset(dir, offset, SEGMENT_TIME_INDEX_SUFFIX).text, err) ||
        !disk_sync(dir, err))
        return false;
    if (rename(path.text, path_at_offset(dir, offset, SEGMENT_LOG_SUFFIX).text) != 0)
        return disk_fail(err, "rename", path.text);
    return disk_sync(dir, err);
}

/* disk.h - Paths, directories and small whole files, with failures coded as log.h promises.
 *
 * Thread: any. Whatever syncs blocks.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/disk_errors.h"

#include <limits.h>

/* Returned by value, so that `path_join(...).text` can be an argument. */
struct path {
    char text[PATH_MAX];
};

enum {
    /* Of a log directory's path. It leaves room for a partition's name and a file's. */
    LOG_DIR_PATH_MAX = PATH_MAX - 2 * (NAME_MAX + 2),
    OFFSET_NAME_DIGITS = 20,
};

struct path path_join(const char *dir, const char *name);

struct path path_suffixed(const char *path, const char *suffix);

/* A file that is named for an offset, as segments and snapshots are. */
struct path path_at_offset(const char *dir, int64_t offset, const char *suffix);

/* Fills in "cannot VERB PATH" and errno's text, and returns false. */
#define disk_fail(err, verb, path) (disk_set_error(err, verb, path), false)
void disk_set_error(struct error *err, const char *verb, const char *path);

/* The same, where no lack of room or descriptors makes it safe to try again. A sync that has failed
 * may have dropped its pages, and a second would report success. */
#define disk_fail_hard(err, verb, path) \
    fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot %s %s", verb, path)

/* open(2), which gives up the cached descriptors rather than run out. */
int disk_open(const char *path, int flags);

/* Appends the file to `out`. A missing file is no failure. */
bool disk_read(const char *path, struct buffer *out, bool *found, struct error *err);

enum disk_durability {
    DISK_CACHED,
    DISK_SYNCED,
};

/* Neither syncs the directory. A crash may tear a write, but not a replacement. */
bool disk_write(const char *path, struct slice content, enum disk_durability durability,
                struct error *err);
bool disk_replace(const char *path, struct slice content, struct error *err);

/* For a new file that a kill must not leave half written, though a power cut may. */
bool disk_replace_unsynced(const char *path, struct slice content, struct error *err);

/* Replaces a file and syncs its directory. */
bool disk_publish(const char *dir, const char *name, struct slice content, struct error *err);

/* For a file or a directory. */
bool disk_sync(const char *path, struct error *err);

/* What is already gone is no failure. */
bool disk_remove(const char *path, struct error *err);
bool disk_remove_tree(const char *path, struct error *err);

/* Also makes its parents, durably. */
bool disk_make_directory(const char *path, struct error *err);

/* Calls `visit` with each name in a directory but "." and "..", until it fails. */
bool disk_list(const char *dir, bool (*visit)(void *context, const char *name, struct error *err),
               void *context, struct error *err);

bool name_ends_with(const char *name, const char *suffix);

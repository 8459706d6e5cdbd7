/* disk.c - Paths, directories and small whole files. */
#include "broker/log/disk.h"

#include "broker/log/file_cache.h"
#include "common/base/file_io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_CHUNK_BYTES = 4096,
    WHOLE_FILE_MAX_BYTES = 1 << 30,
    TREE_DESCRIPTORS = 4,
};

PRINTF_LIKE(1) static struct path path_printf(const char *format, ...)
{
    struct path path;
    va_list args;

    va_start(args, format);
    int len = vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    INVARIANT(len >= 0 && (size_t)len < sizeof path.text);
    return path;
}

struct path path_join(const char *dir, const char *name)
{
    return path_printf("%s/%s", dir, name);
}

struct path path_suffixed(const char *path, const char *suffix)
{
    return path_printf("%s%s", path, suffix);
}

struct path path_at_offset(const char *dir, int64_t offset, const char *suffix)
{
    return path_printf("%s/%0*" PRId64 "%s", dir, OFFSET_NAME_DIGITS, offset, suffix);
}

static bool out_of_descriptors(void)
{
    return errno == EMFILE || errno == ENFILE;
}

void disk_set_error(struct error *err, const char *verb, const char *path)
{
    enum error_code code = ERR_KAFKA_STORAGE_ERROR;

    if (out_of_descriptors())
        code = ERR_REPLICA_NOT_AVAILABLE;
    else if (errno == ENOSPC || errno == EDQUOT)
        code = ERR_DISK_FULL;
    error_set_errno(err, code, "cannot %s %s", verb, path);
}

int disk_open(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, 0666);

    if (fd < 0 && out_of_descriptors()) {
        file_cache_shed();
        fd = open(path, flags | O_CLOEXEC, 0666);
    }
    return fd;
}

static bool read_to_end(int fd, struct buffer *out)
{
    /* Sizes are not asked for, since files under /proc have none. */
    while (out->len < WHOLE_FILE_MAX_BYTES) {
        buffer_reserve(out, READ_CHUNK_BYTES);
        ssize_t got = read(fd, out->data + out->len, out->capacity - out->len);
        if (got > 0)
            out->len += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return got == 0;
    }
    errno = EFBIG;
    return false;
}

bool disk_read(const char *path, struct buffer *out, bool *found, struct error *err)
{
    int fd = disk_open(path, O_RDONLY);

    *found = fd >= 0;
    if (fd < 0)
        return errno == ENOENT || disk_fail(err, "open", path);
    bool ok = read_to_end(fd, out) || disk_fail(err, "read", path);
    close(fd);
    return ok;
}

bool disk_write(const char *path, struct slice content, enum disk_durability durability,
                struct error *err)
{
    int fd = disk_open(path, O_WRONLY | O_CREAT | O_TRUNC);

    if (fd < 0)
        return disk_fail(err, "create", path);
    bool ok = file_write_at(fd, content.data, content.len, 0) || disk_fail(err, "write", path);
    if (ok && durability == DISK_SYNCED && fsync(fd) != 0)
        ok = disk_fail(err, "sync", path);
    close(fd);
    return ok;
}

static bool replace(const char *path, struct slice content, enum disk_durability durability,
                    struct error *err)
{
    struct path draft = path_printf("%s.tmp", path);

    if (disk_write(draft.text, content, durability, err) &&
        (rename(draft.text, path) == 0 || disk_fail(err, "replace", path)))
        return true;
    unlink(draft.text);
    return false;
}

bool disk_replace(const char *path, struct slice content, struct error *err)
{
    return replace(path, content, DISK_SYNCED, err);
}

bool disk_replace_unsynced(const char *path, struct slice content, struct error *err)
{
    return replace(path, content, DISK_CACHED, err);
}

bool disk_publish(const char *dir, const char *name, struct slice content, struct error *err)
{
    return disk_replace(path_join(dir, name).text, content, err) && disk_sync(dir, err);
}

bool disk_sync(const char *path, struct error *err)
{
    int fd = disk_open(path, O_RDONLY);

    if (fd < 0)
        return disk_fail(err, "open", path);
    bool ok = fsync(fd) == 0 || disk_fail_hard(err, "sync", path);
    close(fd);
    return ok;
}

bool disk_remove(const char *path, struct error *err)
{
    return unlink(path) == 0 || errno == ENOENT || disk_fail(err, "remove", path);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info;
    (void)kind;
    (void)walk;
    return remove(path);
}

bool disk_remove_tree(const char *path, struct error *err)
{
    return nftw(path, remove_entry, TREE_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) == 0 ||
           errno == ENOENT || disk_fail(err, "remove", path);
}

bool disk_make_directory(const char *path, struct error *err)
{
    struct path partial = path_printf("%s", path);
    size_t len = strlen(path);

    for (size_t end = 1; end <= len; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        partial.text[end] = '\0';
        if (mkdir(partial.text, 0777) == 0) {
            struct path parent = partial;
            if (!disk_sync(dirname(parent.text), err))
                return false;
        } else if (errno != EEXIST) {
            return disk_fail(err, "create", partial.text);
        }
        partial.text[end] = path[end];
    }
    return true;
}

bool disk_list(const char *dir, bool (*visit)(void *context, const char *name, struct error *err),
               void *context, struct error *err)
{
    int fd = disk_open(dir, O_RDONLY | O_DIRECTORY);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    bool ok = true;

    if (stream == NULL) {
        disk_set_error(err, "list", dir);
        if (fd >= 0)
            close(fd);
        return false;
    }
    while (ok) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (entry == NULL) {
            ok = errno == 0 || disk_fail(err, "list", dir);
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            ok = visit(context, entry->d_name, err);
    }
    closedir(stream);
    return ok;
}

bool name_ends_with(const char *name, const char *suffix)
{
    size_t len = strlen(name);
    size_t suffix_len = strlen(suffix);

    return len >= suffix_len && strcmp(name + len - suffix_len, suffix) == 0;
}

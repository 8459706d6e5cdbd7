/* file_cache.c - The files of all logs, of which only the recently used hold a descriptor.
 *
 * Recency is kept by second chance: a use sets a flag, and eviction moves a flagged file to the
 * back. Moving it on every use would put all workers through one mutex for each append and read.
 */
#include "broker/log/file_cache.h"

#include "broker/log/disk.h"
#include "common/base/containers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    DEFAULT_LIMIT = 256,
    CLOSED = -1,
};

/* Shared by the spans taken between two cuts. */
struct intact_mark {
    _Atomic int64_t bytes;
    struct intact_mark *older;
};

struct cached_file {
    _Atomic int references; /* The owner's, and one for each pin. */
    _Atomic int pins;       /* Or CLOSED, which it enters and leaves only under the mutex. */
    _Atomic bool used;
    int fd;
    struct intact_mark *marks; /* Newest first; NULL until a span is taken. */
    struct cached_file *prev, *next;
    char path[];
};

static struct {
    pthread_mutex_t mutex;
    struct cached_file *open; /* The next to be evicted comes first. */
    _Atomic size_t count;
    _Atomic size_t limit;
} cache = {.mutex = PTHREAD_MUTEX_INITIALIZER, .limit = DEFAULT_LIMIT};

/* Under the mutex. Takes the descriptor from an open file, or gives -1 if it is pinned. */
static int take_descriptor(struct cached_file *file)
{
    int unpinned = 0;

    if (!atomic_compare_exchange_strong(&file->pins, &unpinned, CLOSED))
        return -1;
    DL_DELETE(cache.open, file);
    cache.count--;
    return file->fd;
}

static bool evict_one(void)
{
    int fd = -1;

    pthread_mutex_lock(&cache.mutex);
    for (size_t turns = 2 * cache.count; turns > 0 && fd < 0; turns--) {
        struct cached_file *file = cache.open;
        if (!atomic_exchange(&file->used, false))
            fd = take_descriptor(file);
        if (fd < 0) {
            DL_DELETE(cache.open, file);
            DL_APPEND(cache.open, file);
        }
    }
    pthread_mutex_unlock(&cache.mutex);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static void evict_down_to(size_t count)
{
    while (cache.count > count && evict_one()) {
    }
}

void file_cache_set_limit(size_t count)
{
    cache.limit = count;
    evict_down_to(count);
}

void file_cache_shed(void)
{
    evict_down_to(0);
}

struct cached_file *cached_file_new(const char *path)
{
    size_t path_bytes = strlen(path) + 1;
    struct cached_file *file = xcalloc(1, sizeof *file + path_bytes);

    atomic_init(&file->references, 1);
    atomic_init(&file->pins, CLOSED);
    memcpy(file->path, path, path_bytes);
    return file;
}

static void free_marks(struct cached_file *file)
{
    while (file->marks != NULL) {
        struct intact_mark *mark = file->marks;
        file->marks = mark->older;
        free(mark);
    }
}

void cached_file_release(struct cached_file *file)
{
    if (atomic_fetch_sub(&file->references, 1) > 1)
        return;

    pthread_mutex_lock(&cache.mutex);
    int fd = take_descriptor(file);
    pthread_mutex_unlock(&cache.mutex);
    if (fd >= 0)
        close(fd);
    free_marks(file);
    free(file);
}

const char *cached_file_path(const struct cached_file *file)
{
    return file->path;
}

static bool pin_if_open(struct cached_file *file)
{
    int pins = file->pins;

    while (pins != CLOSED) {
        if (atomic_compare_exchange_weak(&file->pins, &pins, pins + 1))
            return true;
    }
    return false;
}

static void pin_opened(struct cached_file *file, int fd)
{
    pthread_mutex_lock(&cache.mutex);
    bool raced = pin_if_open(file);
    if (!raced) {
        file->fd = fd;
        file->pins = 1;
        DL_APPEND(cache.open, file);
        cache.count++;
    }
    pthread_mutex_unlock(&cache.mutex);
    if (raced)
        close(fd);
    evict_down_to(cache.limit);
}

static bool open_and_pin(struct cached_file *file, struct error *err)
{
    int fd = disk_open(file->path, O_RDWR);

    /* A broker cannot lock such a directory, but a snapshot of one may be checked. */
    if (fd < 0 && errno == EROFS)
        fd = disk_open(file->path, O_RDONLY);
    if (fd < 0)
        return disk_fail(err, "open", file->path);
    pin_opened(file, fd);
    return true;
}

bool cached_file_create_as(struct cached_file *file, const char *path, struct error *err)
{
    int fd = disk_open(path, O_RDWR | O_CREAT | O_TRUNC);

    if (fd < 0)
        return disk_fail(err, "create", path);
    pin_opened(file, fd);
    file->references++;
    return true;
}

int cached_file_pin(struct cached_file *file, struct error *err)
{
    if (pin_if_open(file))
        atomic_store_explicit(&file->used, true, memory_order_relaxed);
    else if (!open_and_pin(file, err))
        return -1;
    file->references++;
    return file->fd;
}

void cached_file_unpin(struct cached_file *file)
{
    bool idle = atomic_fetch_sub(&file->pins, 1) == 1;

    cached_file_release(file);
    if (idle)
        evict_down_to(cache.limit);
}

static void release_span(void *owner)
{
    cached_file_unpin(owner);
}

bool cached_file_span(struct cached_file *file, int64_t position, size_t len, struct file_span *out,
                      struct error *err)
{
    int fd = cached_file_pin(file, err);

    if (fd < 0)
        return false;
    if (file->marks == NULL || file->marks->bytes != INT64_MAX) {
        struct intact_mark *mark = xmalloc(sizeof *mark);
        atomic_init(&mark->bytes, INT64_MAX);
        mark->older = file->marks;
        file->marks = mark;
    }
    *out = (struct file_span){.fd = fd,
                              .position = position,
                              .len = len,
                              .intact_bytes = &file->marks->bytes,
                              .release = release_span,
                              .owner = file};
    return true;
}

void cached_file_revoke(struct cached_file *file, int64_t size)
{
    if (file->references == 1)
        free_marks(file);
    for (struct intact_mark *mark = file->marks; mark != NULL; mark = mark->older) {
        if (mark->bytes > size)
            mark->bytes = size;
    }
}

bool cached_file_cut(struct cached_file *file, int64_t size, struct error *err)
{
    cached_file_revoke(file, size);

    int fd = cached_file_pin(file, err);
    if (fd < 0)
        return false;
    bool ok = ftruncate(fd, size) == 0 || disk_fail(err, "truncate", file->path);
    cached_file_unpin(file);
    return ok;
}

bool cached_file_sync(struct cached_file *file, struct error *err)
{
    int fd = cached_file_pin(file, err);

    if (fd < 0)
        return false;
    bool ok = fdatasync(fd) == 0 || disk_fail_hard(err, "sync", file->path);
    cached_file_unpin(file);
    return ok;
}

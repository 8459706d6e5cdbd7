#include "tests/bench/floor/journal.h"

#include "common/base/alloc.h"
#include "common/record/batch.h"

#include <err.h>
#include <pthread.h>
#include <unistd.h>

struct segment {
    char *path;
    int fd;
    uint64_t started_at_bytes;
    bool is_recycled;
};

void write_all(int fd, const struct iovec *parts, size_t count)
{
    size_t len = 0;

    for (size_t i = 0; i < count; i++)
        len += parts[i].iov_len;
    if (writev(fd, parts, (int)count) != (ssize_t)len)
        err(1, "writing %zu bytes", len);
}

static void *retire(void *context)
{
    struct segment *segment = context;

    if (fdatasync(segment->fd) != 0 || (segment->is_recycled && unlink(segment->path) != 0))
        err(1, "retiring %s", segment->path);
    close(segment->fd);
    free(segment->path);
    free(segment);
    return NULL;
}

static void roll(struct journal *journal)
{
    struct segment *next = xmalloc(sizeof *next);
    pthread_t thread;

    *next = (struct segment){
        .path = xasprintf("%s/XXXXXX.log", journal->settings->folder),
        .started_at_bytes = journal->mark.bytes,
        .is_recycled = journal->settings->recycles,
    };
    next->fd = mkstemps(next->path, sizeof ".log" - 1);
    if (next->fd < 0)
        err(1, "creating %s", next->path);
    if (journal->active != NULL)
        INVARIANT(pthread_create(&thread, NULL, retire, journal->active) == 0 &&
                  pthread_detach(thread) == 0);
    journal->active = next;
}

void journal_append(struct journal *journal, const struct iovec *parts, size_t count)
{
    struct mark *mark = &journal->mark;

    if (journal->active == NULL ||
        mark->bytes - journal->active->started_at_bytes >= journal->settings->segment_bytes)
        roll(journal);
    for (size_t i = 0; i < count; i++) {
        mark->crc = crc32c((uint32_t)mark->crc, parts[i].iov_base, parts[i].iov_len);
        mark->bytes += parts[i].iov_len;
    }
    write_all(journal->active->fd, parts, count);
}

/* file_cache.h - The files of all logs, of which only the recently used hold a descriptor.
 *
 * Owns:   the descriptors. A file lasts until its owner and every pin have let go.
 * Thread: any. Pinning an open file takes no lock. Spans are taken, and cuts made, by one thread at
 *         a time for each file.
 */
#pragma once

#include "common/base/file_span.h"

struct cached_file;

void file_cache_set_limit(size_t count);

/* Closes every descriptor that is not pinned. */
void file_cache_shed(void);

/* Does not touch the disk. */
struct cached_file *cached_file_new(const char *path);
void cached_file_release(struct cached_file *file);
const char *cached_file_path(const struct cached_file *file);

/* A descriptor that stays open until it is unpinned, or -1. */
int cached_file_pin(struct cached_file *file, struct error *err);
void cached_file_unpin(struct cached_file *file);

/* Creates a new file under a provisional name, and pins it. It must have its own name, or be of no
 * more use, by the time that it is unpinned. */
bool cached_file_create_as(struct cached_file *file, const char *path, struct error *err);

bool cached_file_span(struct cached_file *file, int64_t position, size_t len, struct file_span *out,
                      struct error *err);

/* Tells the spans that are out that the bytes from `size` on are about to go. */
void cached_file_revoke(struct cached_file *file, int64_t size);

/* Revokes, then truncates. */
bool cached_file_cut(struct cached_file *file, int64_t size, struct error *err);

/* Blocks. Linux syncs the inode, so this covers what was written through an evicted descriptor. */
bool cached_file_sync(struct cached_file *file, struct error *err);

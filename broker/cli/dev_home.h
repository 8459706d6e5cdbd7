/* dev_home.h - The folder of `rookery dev`, with a folder in it for each server.
 *
 * Owns: a lock on it. A temporary one is removed at the end; one that the user named never is.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/arena.h"
#include "common/base/error.h"

struct dev_home {
    const char *path; /* Absolute. */
    bool temporary;
    int lock_fd;
    VEC(const char *) made; /* The paths in it that this run created. */
    struct arena *arena;
};

/* `path` is NULL for a temporary one. Otherwise it must be missing, empty, or a home already.
 * Close it whether or not this succeeds. */
bool dev_home_open(struct dev_home *home, const char *path, struct arena *arena, struct error *err);

const char *dev_home_path(const struct dev_home *home, const char *name);

/* Makes the folder, unless an earlier run has. */
bool dev_home_add(struct dev_home *home, const char *name, struct error *err);

void dev_home_close(struct dev_home *home);

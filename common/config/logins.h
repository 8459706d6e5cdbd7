/* logins.h - The file with which Rookery logs in to ZooKeeper: a user:password on each line.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

struct logins {
    const char **items; /* Each is a secret. */
    size_t count;
};

/* There is at least one. Fails with ERR_INVALID_CONFIG, and quotes nothing from the file. */
bool logins_load(const char *path, struct arena *arena, struct logins *out, struct error *err);

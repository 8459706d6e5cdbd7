/* names.h - Turns whatever bytes a client chose into a znode's name, or into text for people.
 *
 * Results live in the caller's arena, and are terminated.
 */
#pragma once

#include "common/base/arena.h"

enum {
    ZNODE_NAME_MAX_BYTES = 255
};

/* One legal part of a path, different for different bytes. `%`, `/` and what ZooKeeper forbids are
 * percent-encoded, and no bytes at all are `%`. What would be too long is abridged: its start is
 * followed by `%~` and a digest. */
const char *znode_name_encode(struct slice bytes, struct arena *arena);

/* Takes any spelling that a person may type: more may be encoded than needs to be, and a `%` that
 * starts no escape stands for itself. Null for an abridged name. */
struct slice znode_name_decode(const char *name, struct arena *arena);

/* Printable UTF-8, cut after `max_bytes` with "...". NULL for the null slice. */
const char *znode_printable(struct slice bytes, size_t max_bytes, struct arena *arena);

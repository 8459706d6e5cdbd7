/* acl_writer.h - Edits the ACLs of one pattern, and leaves Kafka's notification of it.
 *
 * It writes at the version that it read, and starts again if someone else came first.
 *
 * Thread: the session's.
 */
#pragma once

#include "common/auth/acl.h"
#include "common/zk/session.h"

struct acl_edit {
    struct acl_pattern pattern;
    struct acl_entries added; /* Each has passed acl_znode_check. */
    struct acl_entries removed;
};

/* `err` is NULL if the znode now has all of `added` and none of `removed`. */
typedef void acl_written(void *context, const struct error *err);

/* `done` runs exactly once, and never within this call. `edit` must last until then. */
void acl_write(struct zk *zk, const struct acl_edit *edit, acl_written *done, void *context);

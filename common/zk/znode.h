/* znode.h - Reads and writes of znodes as plain data, which a session or a model can carry out. */
#pragma once

#include "common/base/slice.h"

enum {
    ZK_ANY_VERSION = -1,
    /* ZooKeeper drops a connection that sends 1 MB at once. */
    ZK_WRITE_MAX_BYTES = 1000 * 1000,
};

enum zk_status {
    ZK_OK,
    ZK_NO_NODE,
    ZK_NODE_EXISTS,
    ZK_BAD_VERSION,
    ZK_NOT_EMPTY,
    ZK_DENIED,
    ZK_TOO_LARGE,
    ZK_REFUSED, /* For any other reason. */
    ZK_LOST,    /* The connection broke, and the write may or may not have happened. */
};

struct zk_read {
    const char *path;
    bool children; /* List them instead of fetching the data. */
    bool watch;    /* Report the next change, which may be the znode's creation. */
    bool access;   /* Tell only what ZooKeeper's ACLs let everyone do. */
};

/* The answer to a read. */
struct znode {
    enum zk_status status;
    struct slice data;
    struct {
        const char **items;
        size_t count;
    } children;
    int32_t child_count; /* Also when they were not listed. */
    int32_t version;
    int64_t created_zxid;
    int64_t modified_zxid;
    int64_t modified_at_ms; /* By ZooKeeper's wall clock. */
    int64_t owner;          /* The session that it will vanish with, or 0. */
    bool anyone_reads;      /* These two answer `access`. */
    bool anyone_writes;
};

enum zk_op_kind {
    ZK_CREATE,
    ZK_CREATE_EPHEMERAL,
    ZK_CREATE_SEQUENTIAL, /* ZooKeeper appends a number to the path. */
    ZK_SET,
    ZK_DELETE,
    ZK_CHECK,
};

struct zk_op {
    enum zk_op_kind kind;
    const char *path;
    struct slice data;
    int32_t version; /* That the znode must have, except to create it. */
};

/* The answer to a write, which is all or nothing. */
struct zk_outcome {
    enum zk_status status;
    size_t failed_op; /* Unless the status is ZK_OK, ZK_TOO_LARGE or ZK_LOST. */
    int32_t version;  /* The new version of the znode that the last ZK_SET wrote. */
};

/* At least what the operation takes on the wire. */
static inline size_t zk_op_bytes(const struct zk_op *op)
{
    return strlen(op->path) + op->data.len + 64;
}

static inline const char *zk_status_text(enum zk_status status)
{
    static const char *const texts[] = {
        [ZK_OK] = "done",
        [ZK_NO_NODE] = "the znode or its parent is missing",
        [ZK_NODE_EXISTS] = "the znode exists",
        [ZK_BAD_VERSION] = "someone else changed the znode",
        [ZK_NOT_EMPTY] = "the znode has children",
        [ZK_DENIED] = "ZooKeeper's ACLs forbid it, so the credentials are wrong or missing",
        [ZK_TOO_LARGE] = "it is over ZooKeeper's limit of 1 MB",
        [ZK_REFUSED] = "ZooKeeper refused it",
        [ZK_LOST] = "the connection to ZooKeeper broke",
    };
    return texts[status];
}

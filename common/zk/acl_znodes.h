/* acl_znodes.h - Where Kafka keeps ACLs in ZooKeeper, and in what form.
 *
 * Each child of path_acl_folder is one pattern. Only Kafka's brokers read the notices.
 *
 * To edit: read the znode, change its entries, and in one multi write it at the version read (or
 * delete it, if none are left) and create a notice. Add nothing to an unreadable znode: that would
 * silently drop the denials that it was meant to hold.
 *
 * Results live in the caller's arena. Errors are ERR_INVALID_REQUEST.
 */
#pragma once

#include "common/auth/acl.h"

#define PATH_ACLS "/kafka-acl"
#define PATH_EXTENDED_ACLS "/kafka-acl-extended"
#define PATH_PREFIXED_ACLS "/kafka-acl-extended/prefixed"
#define PATH_ACL_CHANGES "/kafka-acl-changes"
#define PATH_EXTENDED_ACL_CHANGES "/kafka-acl-extended-changes"

/* A notice's name, before its sequence number. Kafka deletes those over 15 minutes old. */
#define NAME_ACL_CHANGE "acl_changes_"

enum {
    ACL_ZNODE_MAX_BYTES = 1000000 /* ZooKeeper drops a connection that sends much more. */
};

/* Every folder that must exist, each after its parent. */
const char *const *acl_base_paths(struct arena *arena, size_t *count);

/* A child's name is the pattern's, unescaped. */
const char *path_acl_folder(struct arena *arena, enum acl_type type,
                            enum acl_pattern_type pattern_type);

/* The pattern came from ZooKeeper or acl_znode_check. */
const char *path_acl(struct arena *arena, const struct acl_pattern *pattern);

/* All that CreateAcls asks of one ACL, including that ZooKeeper can hold it. */
bool acl_znode_check(const struct acl_pattern *pattern, const struct acl_entry *entry,
                     struct error *err);

/* Fills in `out` even if it fails: as unreadable, which denies. Unlike Kafka, it takes an empty
 * value or broken JSON for unreadable too. For a missing znode, use no entries instead. */
bool acl_znode_decode(const struct acl_pattern *pattern, struct slice data, struct arena *arena,
                      struct acl_resource *out, struct error *err);

/* The entries were decoded or checked here. It fails if there are too many for a znode. */
bool acl_znode_encode(struct acl_entries entries, struct arena *arena, struct slice *out,
                      struct error *err);

struct acl_notice {
    const char *path; /* To create as a sequential znode. */
    struct slice data;
};

struct acl_notice acl_notice_encode(const struct acl_pattern *pattern, struct arena *arena);

/* acl.h - What an ACL is: an entry on a pattern of resources. The numbers are those on the wire.
 *
 * Owns:   nothing; names are borrowed.
 * Thread: any.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

#define ACL_WILDCARD "*" /* As a literal name, every resource; as a host, every host. */
#define ACL_CLUSTER_NAME "kafka-cluster"

/* Values of each of the four enums below; the second only in a filter. */
#define ACL_UNKNOWN 0
#define ACL_ANY 1

enum acl_type {
    ACL_TOPIC = 2,
    ACL_GROUP,
    ACL_CLUSTER,
    ACL_TRANSACTIONAL_ID,
    ACL_DELEGATION_TOKEN,
    ACL_USER,
    ACL_TYPE_END,
};

enum acl_pattern_type {
    ACL_MATCH = 2, /* In a filter: every pattern that covers the name. */
    ACL_LITERAL,
    ACL_PREFIXED,
    ACL_PATTERN_TYPE_END,
};

enum acl_operation {
    ACL_ALL = 2,
    ACL_READ,
    ACL_WRITE,
    ACL_CREATE,
    ACL_DELETE,
    ACL_ALTER,
    ACL_DESCRIBE,
    ACL_CLUSTER_ACTION,
    ACL_DESCRIBE_CONFIGS,
    ACL_ALTER_CONFIGS,
    ACL_IDEMPOTENT_WRITE,
    ACL_CREATE_TOKENS,
    ACL_DESCRIBE_TOKENS,
    ACL_OPERATION_END,
};

enum acl_permission {
    ACL_DENY = 2,
    ACL_ALLOW,
    ACL_PERMISSION_END,
};

struct acl_pattern {
    enum acl_type type;
    enum acl_pattern_type pattern_type;
    struct slice name;
};

struct acl_entry {
    struct slice principal;
    struct slice host;
    enum acl_operation operation;
    enum acl_permission permission;
};

struct acl_entries {
    const struct acl_entry *items;
    size_t count;
};

/* What one znode holds. */
struct acl_resource {
    struct acl_pattern pattern;
    struct acl_entries entries;
    bool unreadable; /* It has no entries then, and denies everything that it covers. */
};

/* ACL_ANY and null slices match everything. */
struct acl_filter {
    struct acl_pattern pattern;
    struct acl_entry entry;
};

/* Such as "TransactionalId" and "DescribeConfigs"; "Unknown" for any other number. */
const char *acl_type_name(enum acl_type number);
const char *acl_pattern_type_name(enum acl_pattern_type number);
const char *acl_operation_name(enum acl_operation number);
const char *acl_permission_name(enum acl_permission number);

/* These mind neither case nor "_" and "-". They give ACL_UNKNOWN for any other word. */
enum acl_type acl_type_parse(struct slice word);
enum acl_pattern_type acl_pattern_type_parse(struct slice word);
enum acl_operation acl_operation_parse(struct slice word);
enum acl_permission acl_permission_parse(struct slice word);

/* For what comes from outside, with any numbers in its enums. They fail with ERR_INVALID_REQUEST.
 * CreateAcls needs acl_znode_check, which includes the first two. */
bool acl_pattern_check(const struct acl_pattern *pattern, struct error *err);
bool acl_entry_check(const struct acl_entry *entry, struct error *err);
bool acl_filter_check(const struct acl_filter *filter, struct error *err);

/* Orders by type, then kind of pattern, then name. */
int acl_pattern_compare(const struct acl_pattern *a, const struct acl_pattern *b);

/* Whether the pattern applies to the resource of its type that is called `name`. */
bool acl_pattern_covers(const struct acl_pattern *pattern, struct slice name);

bool acl_filter_matches_pattern(const struct acl_filter *filter, const struct acl_pattern *pattern);

/* Edits of one znode's entries. The result borrows from the arguments. If its count is as before,
 * there is nothing to write. The filter's pattern is not looked at. */
struct acl_entries acl_entries_add(struct acl_entries old, struct acl_entries more,
                                   struct arena *arena);
struct acl_entries acl_entries_remove(struct acl_entries old, struct acl_entries gone,
                                      struct arena *arena);
struct acl_entries acl_entries_matching(struct acl_entries old, const struct acl_filter *filter,
                                        struct arena *arena);

/* acl_set.h - Every ACL at one moment, and the decisions of Kafka's AclAuthorizer.
 *
 * A decision takes a few binary searches, and no lock or allocation. Ask each time, of the newest
 * set, and a revoked ACL takes effect on open connections.
 *
 * Owns:   copies of its ACLs, which it shares with the sets made from it.
 * Thread: any; a set does not change.
 */
#pragma once

#include "common/auth/acl.h"

#include <netinet/in.h>

struct acl_set;

struct acl_options {
    const char *super_users; /* As in the setting, "User:a;User:b". May be NULL. */
    bool allow_everyone_if_no_acl_found;
};

/* Who is asking. Make one when a connection has its principal. */
struct acl_client {
    struct slice principal; /* Borrowed. */
    struct in6_addr address;
    bool has_address;
    bool is_super_user;
    bool allowed_if_no_acl;
};

/* For start-up. Fails with ERR_INVALID_CONFIG. */
bool acl_options_check(const struct acl_options *options, struct error *err);

/* `host` is the peer's IP address in any spelling; hosts in ACLs are compared as addresses too.
 * If it is not one, every denial for some host applies, and no such permission does. */
struct acl_client acl_client_of(const struct acl_options *options, struct slice principal,
                                const char *host);

/* A new set with one reference: `old`, which may be NULL, with each change in place of what it had
 * for that pattern. No entries remove a pattern, and the last change to one counts. It costs a
 * pass over the patterns, so hand over a whole load at once. */
struct acl_set *acl_set_update(const struct acl_set *old, const struct acl_resource *changes,
                               size_t count) ALLOCATES;

struct acl_set *acl_set_retain(struct acl_set *set);

/* Takes NULL. */
void acl_set_release(struct acl_set *set);

/* For ACL_CLUSTER the name is ACL_CLUSTER_NAME. */
bool acl_allows(const struct acl_set *set, const struct acl_client *client,
                enum acl_operation operation, enum acl_type type, struct slice name);

/* The value of a response's authorized_operations. */
int32_t acl_authorized_operations(const struct acl_set *set, const struct acl_client *client,
                                  enum acl_type type, struct slice name);

/* The same for one who may do anything. */
int32_t acl_all_operations(enum acl_type type);

/* Kafka's authorizeByResourceType: whether it is allowed on some resource of the type, as
 * InitProducerId asks of ACL_WRITE on topics. This one walks the type's patterns. */
bool acl_allows_some(const struct acl_set *set, const struct acl_client *client,
                     enum acl_operation operation, enum acl_type type);

struct acl_resources {
    struct acl_resource *items;
    size_t count;
};

/* The entries that match, by pattern, in order: the answer to DescribeAcls, and the znodes that
 * DeleteAcls must edit. Unreadable patterns have no entries, so are left out. It is a copy, which
 * may outlive the set. */
struct acl_resources acl_set_find(const struct acl_set *set, const struct acl_filter *filter,
                                  struct arena *arena);

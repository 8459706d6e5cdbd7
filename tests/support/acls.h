/* acls.h - Sets a secure cluster's ACLs, as User:admin.
 *
 * An ACL is written as "alice Read Topic orders", and a denial as "!alice ...". A name that ends in
 * "..." is a prefix, and the cluster needs none.
 *
 * Thread: the test's.
 */
#pragma once

#include "common/protocol/messages.h"

#define AUTHORIZER "authorizer.class.name=kafka.security.authorizer.AclAuthorizer "
#define ADMIN_RULES AUTHORIZER "super.users=User:admin "

struct acl_creation acl_parse(const char *acl);

/* The filter that matches just that ACL. */
struct describe_acls_request acl_filter_for(const char *acl);

/* These return once the change is in force on that broker. */
void acl_add(int broker, const char *acl);
void acl_remove(int broker, const char *acl);
void acls_clear(int broker);

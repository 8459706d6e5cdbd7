/* principal.h - Who a connection is. A principal is text of the form "Type:name", compared whole
 * and by case. The type of every connection is User.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/error.h"
#include "common/base/slice.h"

/* On PLAINTEXT, and on SSL without a client certificate. */
#define PRINCIPAL_ANONYMOUS "User:ANONYMOUS"

/* In an ACL, everyone. */
#define PRINCIPAL_ANYONE "User:*"

/* Not empty, and free of control characters, so that it is safe in a C string and a log line. */
bool principal_name_is_valid(struct slice name);

/* "User:<name>", on the heap. */
char *principal_of_user(struct slice name) ALLOCATES;

/* For what a person wrote. Fails with ERR_INVALID_REQUEST. */
bool principal_check(struct slice principal, struct error *err);

/* What follows the first colon: the user that quotas go by. */
struct slice principal_name(struct slice principal);

#include "broker/cli/acl_values.h"

#include "common/auth/acl.h"
#include "common/auth/principal.h"

#include <arpa/inet.h>

bool parse_principal(const char *text, int64_t *number, struct error *err)
{
    *number = 0;
    return principal_check(slice_of(text), err);
}

/* A broker would take a name too, but no client would ever match it. */
bool parse_acl_host(const char *text, int64_t *number, struct error *err)
{
    struct in6_addr address;

    *number = 0;
    return strcmp(text, ACL_WILDCARD) == 0 || inet_pton(AF_INET, text, &address) == 1 ||
           inet_pton(AF_INET6, text, &address) == 1 ||
           fail(err, ERR_INVALID_REQUEST, "needs an IP address, or *");
}

bool parse_operations(const char *text, int64_t *number, struct error *err)
{
    *number = 0;
    for (const char *at = text;; at++) {
        struct slice word = {(const uint8_t *)at, strcspn(at, ",")};
        enum acl_operation operation = acl_operation_parse(word);

        if (operation < ACL_ALL)
            return fail(err, ERR_INVALID_REQUEST,
                        "the operations are Read, Write, Create, Delete, Alter, Describe, "
                        "DescribeConfigs, AlterConfigs, ClusterAction, IdempotentWrite and All");
        *number |= INT64_C(1) << operation;
        at += word.len;
        if (*at == '\0')
            return true;
    }
}

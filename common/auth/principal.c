#include "common/auth/principal.h"

bool principal_name_is_valid(struct slice name)
{
    for (size_t i = 0; i < name.len; i++)
        if (name.data[i] < ' ' || name.data[i] == 0x7f)
            return false;
    return name.len > 0;
}

char *principal_of_user(struct slice name)
{
    return xasprintf("User:%.*s", SLICE_ARGS(name));
}

bool principal_check(struct slice principal, struct error *err)
{
    if (!principal_name_is_valid(principal))
        return fail(err, ERR_INVALID_REQUEST, "a principal is empty or has a control character");
    if (memchr(principal.data, ':', principal.len) == NULL)
        return fail(err, ERR_INVALID_REQUEST,
                    "the principal '%.*s' has no type; write it like User:alice",
                    (int)MIN(principal.len, 200), (const char *)principal.data);
    return true;
}

struct slice principal_name(struct slice principal)
{
    const uint8_t *colon = principal.len > 0 ? memchr(principal.data, ':', principal.len) : NULL;

    if (colon == NULL)
        return principal;
    return (struct slice){colon + 1, principal.len - (size_t)(colon + 1 - principal.data)};
}

/* access_test.c - Which addresses may be served without credentials. */
#include "broker/http/access.h"

#include <criterion/criterion.h>

static bool starts(bool authorizer, const char *address)
{
    const struct config config = {.authorizer = authorizer, .http_host = ""};
    struct error err;
    struct access *access = access_new(&config, address, &err);

    if (access == NULL) {
        cr_assert_not_null(strstr(err.message, "set http.credentials.file"), "%s", err.message);
        return false;
    }
    access_free(access);
    return true;
}

Test(access, with_an_authorizer_only_loopback_needs_no_credentials)
{
    cr_assert(starts(true, "127.0.0.1:8080"));
    cr_assert(starts(true, "[::1]:8080"));
    cr_assert_not(starts(true, "0.0.0.0:8080"));
    cr_assert_not(starts(true, "[::]:8080"));
    cr_assert_not(starts(true, "[::1:2]:8080"));
    cr_assert_not(starts(true, "192.0.2.127:8080"));
    cr_assert(starts(false, "0.0.0.0:8080"));
}

/* zookeeper.connect, as people write it. Nothing here resolves a name. */
#include "common/zk/ensemble.h"

#include <criterion/criterion.h>
#include <string.h>

Test(connect_string, hosts_ports_and_a_chroot_are_accepted)
{
    static const char *const cases[][2] = {
        {"a", ""},
        {"a:2181/", ""},
        {"a:1, b:2 ,[::1]:3,[::1]/apps/kafka", "/apps/kafka"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        struct ensemble *ensemble = ensemble_new(NULL, cases[i][0], NULL, NULL, &err);
        cr_assert_not_null(ensemble, "%s", err.message);
        cr_assert_str_eq(ensemble_chroot(ensemble), cases[i][1]);
        ensemble_free(ensemble);
    }
}

Test(connect_string, a_malformed_one_is_refused_with_its_reason)
{
    static const char *const cases[][2] = {
        {"", "host is missing"},   {"a:1,,b:2", "host is missing"}, {"a:x", "port"},
        {"a:65536", "port"},       {"a:1/kafka/", "chroot"},        {"a:1/x/../y", "chroot"},
        {"a:1/x,b:2/x", "chroot"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        cr_assert_null(ensemble_new(NULL, cases[i][0], NULL, NULL, &err), "%s", cases[i][0]);
        cr_assert_not_null(strstr(err.message, cases[i][1]), "%s", err.message);
    }
}

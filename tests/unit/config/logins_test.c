#include "common/config/logins.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct arena arena;
static struct logins logins;
static struct error err;

static void clean_up(void)
{
    arena_free(&arena);
}

TestSuite(logins, .fini = clean_up);

static bool load(const char *text)
{
    int fd = memfd_create("logins", 0);

    cr_assert_geq(dprintf(fd, "%s", text), 0);
    bool ok = logins_load((const char *)arena_printf(&arena, "/proc/self/fd/%d", fd).data, &arena,
                          &logins, &err);
    close(fd);
    return ok;
}

Test(logins, each_line_is_a_user_and_a_password)
{
    cr_assert(load("# old\r\nann:a b:c\r\n\n bob:#2"));
    cr_assert_eq(logins.count, 2);
    cr_assert_str_eq(logins.items[0], "ann:a b:c");
    cr_assert_str_eq(logins.items[1], "bob:#2");
}

Test(logins, a_bad_file_is_refused_without_being_quoted)
{
    const char *bad[] = {"", "# ann:hunter2", "hunter2", ":hunter2", "hunter2:", "a:b\nhunter2"};

    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        cr_assert_not(load(bad[i]), "%zu", i);
        cr_assert_null(strstr(err.message, "hunter2"));
    }
    cr_assert_not_null(strstr(err.message, ":2 is not of the form user:password"));
    cr_assert_not(load((const char *)arena_printf(&arena, "a:%05000d", 0).data));
    cr_assert_not(logins_load("/no/such/file", &arena, &logins, &err));
}

/* logging_test.c - The form of a line, the levels, and the limit on repeats. */
#include "common/base/logging_levels.h"
#include "common/base/logging_rare.h"

#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TIME_LEN = sizeof "2026-01-01T00:00:00.000Z" - 1
};

static char written[16384];

PRINTF_LIKE(3) static const char *say(const char *file, const char *level, const char *format, ...)
{
    int log = memfd_create("log", 0), real_stderr = dup(STDERR_FILENO);
    va_list args;

    dup2(log, STDERR_FILENO);
    va_start(args, format);
    logging_write_from(file, level, format, args);
    va_end(args);
    dup2(real_stderr, STDERR_FILENO);
    memset(written, 0, sizeof written);
    cr_assert_geq(pread(log, written, sizeof written - 1, 0), 0);
    close(log);
    close(real_stderr);
    return written;
}

#define ZK "common/zk/link.c"
#define CONTROLLER "../../controller/controller.c"

Test(logging, a_line_has_the_time_the_level_and_the_folder_as_its_subject)
{
    cr_assert_str_eq(say(ZK, "INFO", "a") + TIME_LEN - 1, "Z INFO  [zk] a\n");
    cr_assert_str_eq(say(CONTROLLER, "ERROR", "b") + TIME_LEN, " ERROR [controller] b\n");
    cr_assert_str_eq(say("broker/cli/main.c", "WARN", "c") + TIME_LEN, " WARN  [server] c\n");
    cr_assert_str_eq(say("main.c", "WARN", "d") + TIME_LEN, " WARN  [server] d\n");
}

Test(logging, no_name_can_break_a_line_or_reach_the_terminal)
{
    /* An escape, NEL, a line separator, a right-to-left override, and bytes that are not UTF-8. */
    const char name[] = {'\r',   0x1b,   '\xc2', '\x85', '\xe2', '\x80', '\xa8',
                         '\xe2', '\x80', '\xae', '\xff', '\xc3', 0};

    cr_assert_str_eq(say(ZK, "INFO", "café%s", name) + TIME_LEN, " INFO  [zk] café???????\n");
}

Test(logging, json_is_one_object_even_for_the_longest_and_worst_message)
{
    char quotes[5000] = {0};

    logging_set_format(FORMAT_JSON);
    cr_assert_str_eq(strstr(say(ZK, "WARN", "\",\"level\":\\\n\xff"), "Z\""),
                     "Z\",\"level\":\"WARN\",\"subject\":\"zk\","
                     "\"message\":\"\\\",\\\"level\\\":\\\\??\"}\n");
    memset(quotes, '"', sizeof quotes - 1);
    cr_assert_str_eq(strrchr(say(CONTROLLER, "ERROR", "%s", quotes), '\\'), "\\\"\"}\n");
}

Test(logging, a_subject_follows_the_root_unless_it_has_a_level_and_errors_always_show)
{
    struct logger *root = logger_find(slice_of("root")), *zk = logger_find(slice_of("zk"));

    cr_assert_str_empty(say(ZK, "DEBUG", "a"));
    logger_set_level(zk, LEVEL_DEBUG);
    logger_set_level(root, LEVEL_FATAL);
    cr_assert(logging_debugs);
    cr_assert_str_not_empty(say(ZK, "DEBUG", "a"));
    cr_assert_str_empty(say(CONTROLLER, "WARN", "a"));
    cr_assert_str_not_empty(say(CONTROLLER, "ERROR", "a"));
    logger_set_level(zk, LEVEL_OF_ROOT);
    cr_assert_not(logging_debugs);
    cr_assert_str_empty(say(ZK, "INFO", "a"));
}

Test(logging, identical_lines_are_limited_except_in_the_controllers_history)
{
    for (int i = 0; i < 30; i++) {
        cr_assert_eq(say(ZK, "WARN", "the same")[0] != '\0', i < 10);
        cr_assert_str_not_empty(say(ZK, "WARN", "another %d", i));
        cr_assert_str_not_empty(say(CONTROLLER, "INFO", "t-0: ISR [1,2] -> [1]"));
    }
}

Test(logging, the_next_line_after_a_limit_counts_those_left_out)
{
    for (int i = 0; i < 25; i++)
        cr_assert_eq(log_repeat_spend(slice_of("again"), 1000 + i), i < 10 ? 0 : -1);
    cr_assert_eq(log_repeat_spend(slice_of("again"), 61000), 15);
    cr_assert_eq(log_repeat_spend(slice_of("again"), 61000), 0);
}

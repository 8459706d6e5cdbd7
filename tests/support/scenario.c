#include "tests/support/scenario.h"

#include "common/base/error.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    POLL_INTERVAL_MS = 15
};

struct deferred {
    void (*action)(void *context);
    void *context;
};

static struct arena arena;
static VEC(struct deferred) deferred;
static char *scratch;
static char step[200];
static bool passed;

void defer(void (*action)(void *context), void *context)
{
    VEC_PUSH(deferred, (struct deferred){action, context});
}

void scenario_finish(void)
{
    scenario_step("ending the test");
    while (deferred.count > 0) {
        struct deferred last = deferred.items[--deferred.count];
        last.action(last.context);
    }
    processes_check_logs();
    passed = true;
}

void scenario_clean_up(void)
{
    processes_kill();
    if (scratch == NULL)
        return;
    if (passed) {
        tree_remove(scratch);
        return;
    }
    processes_show_logs();
    fprintf(stderr, "The failed test's files are in %s\n", scratch);
}

struct arena *test_arena(void)
{
    return &arena;
}

char *textf(const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    REQUIRE(len >= 0);

    char *kept = arena_memdup(&arena, text, (size_t)len + 1);
    free(text);
    return kept;
}

const char *text_of(struct slice bytes)
{
    return (const char *)arena_copy(&arena, bytes).data;
}

char **split(const char *text, const char *separators)
{
    char *rest = textf("%s", text ? text : "");
    char **parts = arena_array(&arena, strlen(rest) / 2 + 2, sizeof *parts);
    size_t count = 0;

    for (char *part; (part = strsep(&rest, separators)) != NULL;)
        if (*part != '\0')
            parts[count++] = part;
    return parts;
}

size_t count_of(char **texts)
{
    size_t count = 0;

    while (texts[count] != NULL)
        count++;
    return count;
}

const char *scratch_path(const char *name)
{
    if (scratch == NULL) {
        const char *parent = getenv("TMPDIR");

        scratch = textf("%s/rookery-test-XXXXXX", parent && *parent ? parent : "/tmp");
        REQUIRE(mkdtemp(scratch) != NULL);
    }
    return textf("%s/%s", scratch, name);
}

void scenario_step(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(step, sizeof step, format, args);
    va_end(args);
}

bool keep_waiting(int64_t since_ms)
{
    processes_check_alive();
    poll(NULL, 0, POLL_INTERVAL_MS);
    return clock_monotonic_ms() - since_ms < PATIENCE_MS;
}

void machine_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, condition, strerror(errno));
    abort();
}

void scenario_fail(const char *file, int line, const char *format, ...)
{
    char message[2000];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    cr_assert_fail("%s:%d: %s%s%s", file, line, step, *step ? ": " : "", message);
    abort();
}

void check_number(const char *file, int line, const char *what, int64_t actual, int64_t expected)
{
    if (actual != expected)
        scenario_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
}

void check_code(const char *file, int line, const char *what, int actual, int expected)
{
    if (actual != expected)
        scenario_fail(file, line, "%s is %s (%d), not %s", what, error_name(actual), actual,
                      error_name(expected));
}

void check_text(const char *file, int line, const char *what, const char *actual,
                const char *expected)
{
    if (actual == NULL || strcmp(actual, expected) != 0)
        scenario_fail(file, line, "%s is \"%.900s\", not \"%.900s\"", what,
                      actual ? actual : "(null)", expected);
}

void check_contains(const char *file, int line, const char *what, const char *actual,
                    const char *part)
{
    if (actual == NULL || strstr(actual, part) == NULL)
        scenario_fail(file, line, "%s lacks \"%s\": \"%s\"", what, part,
                      actual ? actual : "(null)");
}

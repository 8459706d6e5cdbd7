/* scenario.h - The frame of a cluster test: its checks, its waits, its memory and its end.
 *
 * Owns:   an arena and a scratch folder that last as long as the test. Criterion runs each test in
 *         a process of its own, so all of tests/support keeps its state in statics, and nothing
 *         that it returns needs freeing.
 * Thread: the test's.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/clock.h"

#include <criterion/criterion.h>

enum {
    /* How long anything that should happen may take. Only a failing test waits this long. */
    PATIENCE_MS = 20000,
    /* How long to watch for something that should not happen. */
    QUIET_MS = 300,
};

/* A Criterion test whose ending can fail it, which a .fini cannot. All have the same timeout,
 * because Criterion confuses different ones that run in parallel. */
#define SCENARIO(suite, name)                                    \
    static void suite##_##name##_story(void);                    \
    Test(suite, name, .timeout = 120, .fini = scenario_clean_up) \
    {                                                            \
        suite##_##name##_story();                                \
        scenario_finish();                                       \
    }                                                            \
    static void suite##_##name##_story(void)

void scenario_finish(void);
void scenario_clean_up(void);

/* Runs `action` when the story has ended well, the last deferred first. It may fail the test. */
void defer(void (*action)(void *context), void *context);

struct arena *test_arena(void);
char *textf(const char *format, ...) PRINTF_LIKE(1);
const char *text_of(struct slice bytes); /* NULL for the null slice. */

/* The parts of `text` between any of the `separators`, and then NULL. Takes NULL. */
char **split(const char *text, const char *separators);
size_t count_of(char **texts);

/* A path in the scratch folder, which is deleted unless the test fails. */
const char *scratch_path(const char *name);

/* Unlike Criterion's assertions, these show the values that they found. */
#define FAIL(...) scenario_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("false: %s", #condition))
#define CHECK_EQ(actual, expected) check_number(__FILE__, __LINE__, #actual, actual, expected)
#define CHECK_CODE(actual, expected) check_code(__FILE__, __LINE__, #actual, actual, expected)
#define CHECK_TEXT(actual, expected) check_text(__FILE__, __LINE__, #actual, actual, expected)
#define CHECK_CONTAINS(actual, part) check_contains(__FILE__, __LINE__, #actual, actual, part)

/* Names the row of a table that later failures belong to. */
void scenario_step(const char *format, ...) PRINTF_LIKE(1);

/* These evaluate their first argument again and again, for PATIENCE_MS at most. */
#define EVENTUALLY(condition)                                     \
    for (int64_t since_ms_ = clock_monotonic_ms(); !(condition);) \
    (keep_waiting(since_ms_) ? (void)0 : FAIL("never true: %s", #condition))

#define EVENTUALLY_EQ(actual, expected)                                                      \
    for (int64_t since_ms_ = clock_monotonic_ms(), seen_; (seen_ = (actual)) != (expected);) \
    (keep_waiting(since_ms_) ? (void)0 : check_number(__FILE__, __LINE__, #actual, seen_, expected))

#define EVENTUALLY_TEXT(actual, expected)                               \
    do {                                                                \
        int64_t since_ms_ = clock_monotonic_ms();                       \
        const char *seen_ = (actual);                                   \
        while (strcmp(seen_, expected) != 0 && keep_waiting(since_ms_)) \
            seen_ = (actual);                                           \
        check_text(__FILE__, __LINE__, #actual, seen_, expected);       \
    } while (0)

/* Pauses briefly; false once the wait has lasted too long. Fails the test if a child has died. */
bool keep_waiting(int64_t since_ms);

/* For a system call whose failure is the machine's and not the broker's. Works outside a test. */
#define REQUIRE(condition) ((condition) ? (void)0 : machine_failed(__FILE__, __LINE__, #condition))

_Noreturn void machine_failed(const char *file, int line, const char *condition);
_Noreturn void scenario_fail(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);
void check_number(const char *file, int line, const char *what, int64_t actual, int64_t expected);
void check_code(const char *file, int line, const char *what, int actual, int expected);
void check_text(const char *file, int line, const char *what, const char *actual,
                const char *expected);
void check_contains(const char *file, int line, const char *what, const char *actual,
                    const char *part);

/* logging_rare.h - Warnings that a client can cause at will, and so must not fill the log.
 *
 * Thread: any. Each place in the code has an allowance of its own.
 */
#pragma once

#include "common/base/logging.h"
#include "common/base/slice.h"

struct log_allowance {
    int64_t renews_at_ms;
    int lines_left;
    int64_t left_out;
};

/* At most `lines` in ten seconds. The next line that is written says how many were left out. */
#define LOG_WARN_AT_MOST(lines, ...)                          \
    do {                                                      \
        static struct log_allowance allowance_;               \
        logging_warn_within(&allowance_, lines, __VA_ARGS__); \
    } while (0)

#define LOG_WARN_RARELY(...) LOG_WARN_AT_MOST(1, __VA_ARGS__)

/* With no allowance, only identical lines are limited. */
void logging_write_within(const char *file, const char *level_name, struct log_allowance *allowance,
                          int lines, const char *format, va_list args)
    __attribute__((format(printf, 5, 0)));

PRINTF_LIKE(3)
static inline void logging_warn_within(struct log_allowance *allowance, int lines,
                                       const char *format, ...)
{
    va_list args;

    va_start(args, format);
    logging_write_within(__BASE_FILE__, "WARN", allowance, lines, format, args);
    va_end(args);
}

/* For logging.c. How many lines were left out before this one, or -1 if it is left out too. */
int64_t log_allowance_spend(struct log_allowance *allowance, int lines);
int64_t log_repeat_spend(struct slice message, int64_t now_ms);

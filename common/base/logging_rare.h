/* logging_rare.h - Warnings that a client can cause at will, and so must not fill the log.
 *
 * Thread: any. Each place in the code has an allowance of its own.
 */
#pragma once

#include "common/base/logging.h"

#include <stdint.h>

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

void logging_warn_within(struct log_allowance *allowance, int lines, const char *format, ...)
    PRINTF_LIKE(3);

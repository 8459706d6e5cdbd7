/* logging.h - The process's own log: one line per event, on stderr.
 *
 * Thread: any. Control characters are replaced, so a name that a client chose cannot forge a line.
 *
 * A line's subject is the folder of the file that writes it. Identical lines are rate-limited; for
 * those that a client can vary at will, see logging_rare.h.
 */
#pragma once

#include "common/base/macros.h"

#include <stdarg.h>
#include <stdatomic.h>

#define LOG_INFO(...) logging_write("INFO", __VA_ARGS__)
#define LOG_WARN(...) logging_write("WARN", __VA_ARGS__)
#define LOG_ERROR(...) logging_write("ERROR", __VA_ARGS__)

/* Costs one load, and does not evaluate its arguments, while no subject is at that level. */
#define LOG_DEBUG(...)                                           \
    (atomic_load_explicit(&logging_debugs, memory_order_relaxed) \
         ? logging_write("DEBUG", __VA_ARGS__)                   \
         : (void)0)

extern _Atomic bool logging_debugs;

void logging_write_from(const char *file, const char *level, const char *format, va_list args)
    __attribute__((format(printf, 3, 0)));

/* Each file has its own, so a state machine that is handed it logs under its shell's subject. */
PRINTF_LIKE(2) static inline void logging_write(const char *level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    logging_write_from(__BASE_FILE__, level, format, args);
    va_end(args);
}

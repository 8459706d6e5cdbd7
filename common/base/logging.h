/* logging.h - The process's own log: one line per event, on stderr.
 *
 * Thread: any. Control characters are replaced, so a name that a client chose cannot forge a line.
 */
#pragma once

#include "common/base/macros.h"

#define LOG_INFO(...) logging_write("INFO", __VA_ARGS__)
#define LOG_WARN(...) logging_write("WARN", __VA_ARGS__)
#define LOG_ERROR(...) logging_write("ERROR", __VA_ARGS__)

void logging_write(const char *level, const char *format, ...) PRINTF_LIKE(2);

#include "common/base/logging.h"

#include "common/base/clock.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void logging_write(const char *level, const char *format, ...)
{
    int saved_errno = errno;
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm utc;
    char line[2048];
    va_list args;

    size_t len = strftime(line, sizeof line, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    len += (size_t)snprintf(line + len, sizeof line - len, ".%03dZ %-5s ", (int)(now_ms % 1000),
                            level);
    va_start(args, format);
    vsnprintf(line + len, sizeof line - len, format, args);
    va_end(args);

    for (; line[len] != '\0'; len++)
        if ((unsigned char)line[len] < ' ' || line[len] == 0x7f)
            line[len] = '?';
    line[len++] = '\n';
    fwrite(line, 1, len, stderr);
    errno = saved_errno;
}

void invariant_broken(const char *file, int line, const char *condition)
{
    LOG_ERROR("%s:%d: invariant broken: %s; this is a bug in Rookery", file, line, condition);
    abort();
}

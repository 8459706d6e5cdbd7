#include "common/base/logging_rare.h"

#include "common/base/clock.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    PERIOD_MS = 10000
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* How many lines were left out before this one, or -1 if it is left out too. */
static int64_t spend(struct log_allowance *allowance, int lines)
{
    int64_t now_ms = clock_monotonic_ms();
    int64_t left_out = -1;

    pthread_mutex_lock(&mutex);
    if (now_ms >= allowance->renews_at_ms) {
        allowance->renews_at_ms = now_ms + PERIOD_MS;
        allowance->lines_left = lines;
    }
    if (allowance->lines_left > 0) {
        allowance->lines_left--;
        left_out = allowance->left_out;
        allowance->left_out = 0;
    } else {
        allowance->left_out++;
    }
    pthread_mutex_unlock(&mutex);
    return left_out;
}

void logging_warn_within(struct log_allowance *allowance, int lines, const char *format, ...)
{
    int64_t left_out = spend(allowance, lines);
    char text[1024];
    va_list args;

    if (left_out < 0)
        return;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (left_out == 0)
        LOG_WARN("%s", text);
    else
        LOG_WARN("%s (%" PRId64 " like this were left out)", text, left_out);
}

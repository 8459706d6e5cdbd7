/* logging.c - Nothing here allocates, since running out of memory is logged too. */
#include "common/base/logging.h"

#include "common/base/clock.h"
#include "common/base/logging_levels.h"
#include "common/base/logging_rare.h"
#include "common/base/utf8.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MESSAGE_MAX = 2048,
    FRAME_MAX = 192, /* The time, the level, the subject and a count of repeats. */
};

static _Atomic enum log_format line_format;

void logging_set_format(enum log_format format)
{
    line_format = format;
}

/* Writes at most two bytes for each one of `text`. */
static char *put_message(char *out, struct slice text, bool json)
{
    while (text.len > 0) {
        uint32_t code;
        size_t len = utf8_decode(text, &code);
        struct slice bytes = {text.data, MAX(len, 1)};

        text = (struct slice){text.data + bytes.len, text.len - bytes.len};
        if (len == 0 || utf8_is_invisible(code)) {
            *out++ = '?';
            continue;
        }
        if (json && (code == '"' || code == '\\'))
            *out++ = '\\';
        out = mempcpy(out, bytes.data, bytes.len);
    }
    return out;
}

static void write_line(const char *level, const char *subject, struct slice message,
                       int64_t left_out)
{
    bool json = line_format == FORMAT_JSON;
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm utc;
    char when[32], line[2 * MESSAGE_MAX + FRAME_MAX], *at = line;

    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    at +=
        snprintf(at, FRAME_MAX,
                 json ? "{\"time\":\"%s.%03dZ\",\"level\":\"%s\",\"subject\":\"%s\",\"message\":\""
                      : "%s.%03dZ %-5s [%s] ",
                 when, (int)(now_ms % 1000), level, subject);
    at = put_message(at, message, json);
    if (json)
        *at++ = '"';
    if (left_out > 0)
        at += snprintf(at, (size_t)(line + sizeof line - at),
                       json ? ",\"left_out\":%" PRId64 : " (%" PRId64 " like this were left out)",
                       left_out);
    if (json)
        *at++ = '}';
    *at++ = '\n';
    fwrite(line, 1, (size_t)(at - line), stderr);
}

/* What the controller has decided is the cluster's history, in which each line counts. */
static bool is_history(const struct logger *subject, enum log_level level)
{
    return level == LEVEL_INFO && strcmp(subject->name, "controller") == 0;
}

void logging_write_within(const char *file, const char *level_name, struct log_allowance *allowance,
                          int lines, const char *format, va_list args)
{
    const struct logger *subject = logger_of_file(file);
    enum log_level level = LEVEL_ERROR;
    int saved_errno = errno;
    char message[MESSAGE_MAX];
    int64_t left_out = 0;

    log_level_parse(slice_of(level_name), &level);
    if (level < LEVEL_ERROR && level < logger_level(subject))
        return;
    if (allowance != NULL && (left_out = log_allowance_spend(allowance, lines)) < 0)
        return;
    vsnprintf(message, sizeof message, format, args);
    if (allowance == NULL && level > LEVEL_DEBUG && !is_history(subject, level))
        left_out = log_repeat_spend(slice_of(message), clock_monotonic_ms());
    if (left_out >= 0)
        write_line(level_name, subject->name, slice_of(message), left_out);
    errno = saved_errno;
}

void logging_write_from(const char *file, const char *level, const char *format, va_list args)
{
    logging_write_within(file, level, NULL, 0, format, args);
}

void invariant_broken(const char *file, int line, const char *condition)
{
    LOG_ERROR("%s:%d: invariant broken: %s; this is a bug in Rookery", file, line, condition);
    abort();
}

#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct error *err, const char *cause)
{
    size_t len = strlen(err->message);
    snprintf(err->message + len, sizeof err->message - len, ": %.*s", (int)sizeof err->message - 3,
             cause);
}

void error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list args;

    err->code = code;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
}

void error_set_errno(struct error *err, enum error_code code, const char *format, ...)
{
    int cause = errno;
    char scratch[128];
    va_list args;

    err->code = code;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append_cause(err, strerror_r(cause, scratch, sizeof scratch));
    errno = cause;
}

void error_prefix(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list args;

    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append_cause(err, cause.message);
}

const char *error_name(int code)
{
    switch (code) {
#define ERROR_CODE(name, number) \
    case number:                 \
        return #name;
#include "common/base/error_codes.def"
#undef ERROR_CODE
    default:
        return "an unknown error code";
    }
}

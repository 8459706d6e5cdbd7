/* error.h - How a function fails: it returns false or NULL, and fills in a code and a message.
 *
 * Callers add context; whoever handles the error logs it, once. The codes are Kafka's, so an error
 * from any layer can go straight into a response.
 */
#pragma once

#include "common/base/macros.h"

enum error_code {
#define ERROR_CODE(name, number) ERR_##name = (number),
#include "common/base/error_codes.def"
#undef ERROR_CODE
};

struct error {
    enum error_code code;
    char message[508];
};

/* These return false, so that `return fail(...)` ends a function. fail_errno appends errno's text.
 * They are macros so that the compiler and the analyzer see that result. */
#define fail(err, code, ...) (error_set(err, code, __VA_ARGS__), false)
#define fail_errno(err, code, ...) (error_set_errno(err, code, __VA_ARGS__), false)

void error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
void error_set_errno(struct error *err, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3);

/* Puts "context: " before the message. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Kafka's name for a code, such as "CORRUPT_MESSAGE". Takes any number that a peer may send. */
const char *error_name(int code);

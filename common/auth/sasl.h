/* sasl.h - What the two sides of a SASL exchange share. See sasl_server.h and sasl_client.h. */
#pragma once

#include "common/base/error.h"
#include "common/base/slice.h"

/* The SCRAM ones have the numbers that Describe- and AlterUserScramCredentials use. */
enum sasl_mechanism {
    SASL_PLAIN = 0,
    SASL_SCRAM_SHA_256 = 1,
    SASL_SCRAM_SHA_512 = 2,
    SASL_MECHANISM_COUNT,
};

enum sasl_step {
    SASL_FAILED,
    SASL_CONTINUE,
    SASL_DONE,
};

enum {
    SASL_MESSAGE_MAX_BYTES = 16384 /* Either side refuses a longer one. */
};

/* Such as "SCRAM-SHA-256", which is also a credential's key in /config/users/<user>. */
const char *sasl_mechanism_name(enum sasl_mechanism mechanism);

/* Fails with ERR_UNSUPPORTED_SASL_MECHANISM. The message is safe to log, whatever `name` holds. */
bool sasl_mechanism_parse(struct slice name, enum sasl_mechanism *out, struct error *err);

/* Takes any number that a peer may send. */
static inline bool sasl_is_scram(int mechanism)
{
    return mechanism == SASL_SCRAM_SHA_256 || mechanism == SASL_SCRAM_SHA_512;
}

/* security_protocol.h - The four things that a listener may speak. */
#pragma once

#include "common/base/error.h"
#include "common/base/slice.h"

/* With the numbers that they have in UpdateMetadata. */
enum security_protocol {
    SECURITY_PLAINTEXT,
    SECURITY_SSL,
    SECURITY_SASL_PLAINTEXT,
    SECURITY_SASL_SSL,
};

static inline bool security_has_tls(enum security_protocol protocol)
{
    return protocol == SECURITY_SSL || protocol == SECURITY_SASL_SSL;
}

static inline bool security_has_sasl(enum security_protocol protocol)
{
    return protocol == SECURITY_SASL_PLAINTEXT || protocol == SECURITY_SASL_SSL;
}

const char *security_protocol_name(enum security_protocol protocol);

/* Whatever the case. Fails with ERR_INVALID_CONFIG. */
bool security_protocol_parse(struct slice name, enum security_protocol *out, struct error *err);

#include "common/config/security_protocol.h"

#include "common/config/text.h"

static const char *const names[] = {
    [SECURITY_PLAINTEXT] = "PLAINTEXT",
    [SECURITY_SSL] = "SSL",
    [SECURITY_SASL_PLAINTEXT] = "SASL_PLAINTEXT",
    [SECURITY_SASL_SSL] = "SASL_SSL",
};

const char *security_protocol_name(enum security_protocol protocol)
{
    return names[protocol];
}

bool security_protocol_parse(struct slice name, enum security_protocol *out, struct error *err)
{
    for (enum security_protocol each = 0; each < ARRAY_LEN(names); each++) {
        if (text_is(text_trim(name), names[each])) {
            *out = each;
            return true;
        }
    }
    return fail(err, ERR_INVALID_CONFIG,
                "'%.*s' is not allowed; use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
                SLICE_ARGS(text_excerpt(name)));
}

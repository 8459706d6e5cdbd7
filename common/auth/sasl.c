#include "common/auth/sasl.h"

#include "common/auth/principal.h"

enum {
    MECHANISM_NAME_MAX_BYTES = 20 /* RFC 4422. */
};

static const char *const names[SASL_MECHANISM_COUNT] = {
    [SASL_PLAIN] = "PLAIN",
    [SASL_SCRAM_SHA_256] = "SCRAM-SHA-256",
    [SASL_SCRAM_SHA_512] = "SCRAM-SHA-512",
};

const char *sasl_mechanism_name(enum sasl_mechanism mechanism)
{
    INVARIANT(mechanism < SASL_MECHANISM_COUNT);
    return names[mechanism];
}

bool sasl_mechanism_parse(struct slice name, enum sasl_mechanism *out, struct error *err)
{
    for (enum sasl_mechanism each = 0; each < SASL_MECHANISM_COUNT; each++) {
        if (slice_is(name, names[each])) {
            *out = each;
            return true;
        }
    }
    if (name.len > MECHANISM_NAME_MAX_BYTES || !principal_name_is_valid(name))
        name = slice_of("that was named");
    return fail(err, ERR_UNSUPPORTED_SASL_MECHANISM,
                "the SASL mechanism %.*s is not supported; use PLAIN, SCRAM-SHA-256 or "
                "SCRAM-SHA-512",
                SLICE_ARGS(name));
}

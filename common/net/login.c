#include "common/net/login.h"

enum {
    HANDSHAKE_VERSION = 1,
    AUTHENTICATE_VERSION = 1, /* The first to tell how long the session lasts. */
};

struct login {
    enum sasl_mechanism mechanism;
    struct sasl_client *exchange;
    bool authenticating;
    int64_t lifetime_ms;
    struct sasl_handshake_request handshake;
    struct sasl_authenticate_request authenticate;
};

struct login *login_new(struct sasl_login *credentials)
{
    struct login *login = xmalloc(sizeof *login);

    *login = (struct login){.mechanism = sasl_login_mechanism(credentials),
                            .exchange = sasl_client_new(credentials)};
    return login;
}

static bool check_handshake(const struct login *login,
                            const struct sasl_handshake_response *response, struct error *err)
{
    enum error_code code = (enum error_code)response->error_code;

    if (code == ERR_UNSUPPORTED_SASL_MECHANISM)
        return fail(err, code, "its listener does not have %s in sasl.enabled.mechanisms",
                    sasl_mechanism_name(login->mechanism));
    if (code == ERR_ILLEGAL_SASL_STATE)
        return fail(err, code, "its listener takes no SASL login; check the security protocol");
    return code == ERR_NONE || fail(err, code, "it refused to start a login: %s", error_name(code));
}

static bool check_answer(const struct sasl_authenticate_response *response, struct error *err)
{
    enum error_code code = (enum error_code)response->error_code;
    struct slice why = response->error_message;

    if (why.len == 0)
        why = slice_of(error_name(code));
    return code == ERR_NONE || fail(err, code, "it refused the login: %.*s", SLICE_ARGS(why));
}

enum sasl_step login_step(struct login *login, const void *response, struct login_request *next,
                          struct error *err)
{
    struct slice answer = SLICE_EMPTY;

    if (response == NULL) {
        login->handshake.mechanism = slice_of(sasl_mechanism_name(login->mechanism));
        *next = (struct login_request){API_SASL_HANDSHAKE, HANDSHAKE_VERSION, &login->handshake};
        return SASL_CONTINUE;
    }
    if (!(login->authenticating ? check_answer(response, err)
                                : check_handshake(login, response, err)))
        return SASL_FAILED;
    if (login->authenticating) {
        const struct sasl_authenticate_response *authenticated = response;

        answer = authenticated->auth_bytes;
        login->lifetime_ms = MAX(authenticated->session_lifetime_ms, 0);
    }
    login->authenticating = true;
    *next =
        (struct login_request){API_SASL_AUTHENTICATE, AUTHENTICATE_VERSION, &login->authenticate};
    return sasl_client_step(login->exchange, answer, &login->authenticate.auth_bytes, err);
}

int64_t login_lifetime_ms(const struct login *login)
{
    return login->lifetime_ms;
}

void login_free(struct login *login)
{
    if (login == NULL)
        return;
    sasl_client_free(login->exchange);
    free(login);
}

/* login.h - The requests with which a client logs in: SaslHandshake, then SaslAuthenticate until
 * the mechanism is done. It does no I/O.
 *
 * Thread: one at a time.
 */
#pragma once

#include "common/auth/sasl_client.h"
#include "common/protocol/messages.h"

struct login;

struct login_request {
    enum api_key api;
    int16_t version;
    const void *message; /* Lasts until the next step. */
};

struct login *login_new(struct sasl_login *credentials) ALLOCATES;

/* Call it first with NULL, and then with the response to each request that SASL_CONTINUE gives. A
 * refusal has the broker's code, such as ERR_SASL_AUTHENTICATION_FAILED. */
enum sasl_step login_step(struct login *login, const void *response, struct login_request *next,
                          struct error *err);

/* After SASL_DONE: how soon the broker wants another login, or 0 for never. */
int64_t login_lifetime_ms(const struct login *login);

/* Takes NULL. */
void login_free(struct login *login);

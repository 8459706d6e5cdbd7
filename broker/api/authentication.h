/* authentication.h - How a connection shows who it is: by its certificate, or by a SASL login.
 *
 * Until it has, it may send only small frames, and only those of the login.
 *
 * Thread: the client's worker. For client.c and admission.c.
 */
#pragma once

#include "broker/api/request.h"
#include "common/auth/sasl.h"

struct authentication {
    enum {
        AWAITING_NOTHING,
        AWAITING_TLS,
        AWAITING_HANDSHAKE,
        AWAITING_MESSAGE, /* In a SaslAuthenticate. */
        AWAITING_TOKEN,   /* The same with no header, after version 0 of the handshake. */
        AWAITING_REFUSAL,
    } stage;
    bool passed;  /* The principal is known. It stays so while a login is repeated. */
    bool settled; /* And for good, so frames need no look. */
    enum sasl_mechanism mechanism;
    struct exchange *exchange;
    int64_t expires_at_ms;
    int64_t waited_ms;
};

/* Once it has its `conn`. */
void authentication_begin(struct client *client);

/* For each frame until it is settled. True if that has dealt with the request. */
bool authentication_intercept(struct request *request, struct slice frame);

/* Closes one that has not passed, if that is taking too long. */
void authentication_review(struct client *client, int64_t elapsed_ms);

/* The one line for a connection that is turned away. */
void authentication_log_refusal(const struct client *client, const struct error *why);

void authentication_free(struct authentication *authentication);

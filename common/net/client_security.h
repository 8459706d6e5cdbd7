/* client_security.h - How outgoing connections are secured: with TLS, a SASL login, both or
 * neither.
 *
 * Every function takes NULL, which stands for PLAINTEXT.
 *
 * Owns:   its TLS context and its login. It must outlive the connections that log in with it.
 * Thread: any.
 */
#pragma once

#include "common/auth/sasl_client.h"
#include "common/config/properties.h"
#include "common/net/tls_context.h"

struct client_security;

/* Takes over both. Either may be NULL. */
struct client_security *client_security_new(struct tls_context *tls,
                                            struct sasl_login *login) ALLOCATES;

/* From a Java client's properties: security.protocol, ssl.*, sasl.mechanism and sasl.jaas.config.
 * Other keys are passed over. Fails with ERR_INVALID_CONFIG, and quotes no secret. */
struct client_security *client_security_from_properties(const struct properties *file,
                                                        struct error *err);

void client_security_free(struct client_security *security);

/* Sets `out` to what tls_context_connect gives, or to NULL if there is no TLS. */
bool client_security_connect(struct client_security *security, const char *host, SSL **out,
                             struct error *err);

/* For login_new. NULL if there is no SASL. */
struct sasl_login *client_security_login(const struct client_security *security);

/* For connections made from now on. Takes over the reference. */
void client_security_replace_tls(struct client_security *security, struct tls_context *tls);

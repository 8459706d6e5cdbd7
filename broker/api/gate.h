/* gate.h - What one listener asks of those who connect to it.
 *
 * Owns:   all but its name.
 * Thread: any. Only its TLS context changes, behind a mutex.
 */
#pragma once

#include "common/auth/jaas.h"
#include "common/auth/principal_rules.h"
#include "common/auth/sasl_client.h"
#include "common/config/config.h"
#include "common/net/tls_context.h"

#include <pthread.h>

struct gate_mechanism {
    bool enabled;
    struct jaas *jaas;  /* Or NULL, but for PLAIN. */
    int64_t session_ms; /* How long a login lasts; 0 for ever. */
};

struct gate {
    const char *name;
    enum security_protocol protocol;
    struct principal_rules *rules; /* For SSL. */
    struct gate_mechanism mechanisms[SASL_MECHANISM_COUNT];

    pthread_mutex_t mutex;
    struct tls_context *tls; /* From the keyring, before the first connection. */
};

/* Reads no file. Errors name the setting, and quote no secret. */
struct gate *gate_new(const struct config *config, const struct endpoint *listener,
                      struct error *err);

/* Takes NULL. */
void gate_free(struct gate *gate);

/* With SASL: how this broker logs in at the other brokers' listeners of that name. */
struct sasl_login *gate_own_login(const struct gate *gate, const struct config *config,
                                  struct error *err);

SSL *gate_accept_tls(struct gate *gate) ALLOCATES;

/* For connections accepted from now on. Takes over the reference. */
void gate_replace_tls(struct gate *gate, struct tls_context *tls);

/* security.h - The authority, users and settings of clusters whose listeners are not plaintext.
 *
 * With CLUSTER(.security = "SASL_SSL"), or "SASL_PLAINTEXT" or "SSL", each broker's one listener
 * has that protocol. The users admin, alice and bob can log in with PLAIN, and on SSL any name can,
 * by a certificate. The brokers, broker_connect and librdkafka are all User:admin.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/certificates.h"
#include "tests/support/client.h"

#define ADMIN "admin"

const struct certificate *test_authority(void);
const char *test_trust_store(void);

/* One that is good for the loopback addresses. */
const struct certificate *certificate_of(const char *user);

/* Writes it to a new PEM file, with its key, and returns the path. */
const char *key_store_of(const struct certificate *certificate);

const char *password_of(const char *user);

/* A JAAS entry with no blank in it, for a broker's settings. `options` are as in a="b" c="d". */
const char *jaas_entry(const char *module, const char *options);

/* A broker's settings for a listener of that name and protocol, but for where it listens. */
const char *listener_security(const char *listener, const char *protocol);

/* Stores a credential in ZooKeeper, for the brokers that start after this. */
void scram_user_write(const char *user, const char *password);

/* As the cluster's protocol has it. With NULL, it shows no certificate and does not log in. */
struct client *broker_connect_as(int id, const char *user);

/* librdkafka's settings, for the cluster's protocol or for another. */
const char *librdkafka_as(const char *user);
const char *librdkafka_over(const char *protocol, const char *user);

/* A handshake that trusts the test's authority. `own` may be NULL. In TLS 1.3 the broker judges a
 * certificate only after this has returned. */
void client_start_tls(struct client *client, const struct certificate *own);

struct login_result {
    int error_code;
    const char *error_message;
    int64_t lifetime_ms;
};

struct login_result client_log_in(struct client *client, const char *mechanism, const char *user,
                                  const char *password);

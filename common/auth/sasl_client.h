/* sasl_client.h - A client's side of SASL: a login, and one exchange for each connection.
 *
 * Salting a SCRAM password takes milliseconds. The login remembers the result, so only the first
 * connection pays, and the first after the password was set again.
 *
 * Owns:   a login copies its user and password. It must outlive its exchanges.
 * Thread: any number may share a login; an exchange is for one at a time.
 */
#pragma once

#include "common/auth/jaas.h"
#include "common/auth/sasl.h"

struct sasl_login_options {
    enum sasl_mechanism mechanism;
    const char *user;
    const char *password;
    const char *nonce; /* NULL, except to replay a test vector. Not copied. */
};

/* Both fail with ERR_INVALID_CONFIG. The second takes the options "username" and "password". */
struct sasl_login *sasl_login_new(const struct sasl_login_options *options, struct error *err);
struct sasl_login *sasl_login_from_jaas(enum sasl_mechanism mechanism, const struct jaas *jaas,
                                        struct error *err);

enum sasl_mechanism sasl_login_mechanism(const struct sasl_login *login);

/* How many times it has had to salt the password. */
uint64_t sasl_login_saltings(struct sasl_login *login);

/* Takes NULL. */
void sasl_login_free(struct sasl_login *login);

struct sasl_client *sasl_client_new(struct sasl_login *login) ALLOCATES;

/* Call it first with an empty `answer`, then with each of the server's. On SASL_CONTINUE send
 * `message`, which lasts until the next call; with PLAIN it holds the password, so wipe any copy.
 * On SASL_DONE there is nothing more to send. Failures are as in sasl_server_step. */
enum sasl_step sasl_client_step(struct sasl_client *client, struct slice answer,
                                struct slice *message, struct error *err);

/* Takes NULL. */
void sasl_client_free(struct sasl_client *client);

/* sasl_server.h - A server's side of one SASL exchange: a client's bytes in, the answer out.
 *
 * An unknown user and a wrong password get the same messages after the same work. No step does
 * more than a few hashes, so steps may run on an event loop.
 *
 * Owns:   its state and its answers. What the options point to must outlive it.
 * Thread: one at a time.
 */
#pragma once

#include "common/auth/jaas.h"
#include "common/auth/scram_credential.h"

struct sasl_server_options {
    enum sasl_mechanism mechanism;

    /* PLAIN: the listener's JAAS entry, with an option user_<name>="<password>" for each user. */
    const struct jaas *plain_users;

    /* SCRAM: copies the user's credential to `out`, or returns false. Look it up in memory,
     * already parsed, so that finding it takes about as long as not finding it. */
    bool (*find_credential)(void *context, enum sasl_mechanism mechanism, struct slice user,
                            struct scram_credential *out);
    void *context;

    /* SCRAM: 16 or more secret bytes, from which unknown users' salts are made. A real salt is the
     * same on every broker and after a restart, so share and keep this too. */
    struct slice decoy_key;

    const char *nonce; /* NULL, except to replay a test vector. */
};

struct sasl_server *sasl_server_new(const struct sasl_server_options *options) ALLOCATES;

/* Unless it fails, send `answer`, which may be empty and lasts until the next call. A failure is
 * final: ERR_SASL_AUTHENTICATION_FAILED, or ERR_ILLEGAL_SASL_STATE for a step after the end. Its
 * message is for both the client and the log. With PLAIN, `message` holds the password: wipe it. */
enum sasl_step sasl_server_step(struct sasl_server *server, struct slice message,
                                struct slice *answer, struct error *err);

/* The name to make the principal from. NULL until SASL_DONE. */
const char *sasl_server_user(const struct sasl_server *server);

/* Who the client said it was, for the log line of a refusal only; NULL if it did not get that far.
 * It has no control characters, but may be long. */
const char *sasl_server_claimed_user(const struct sasl_server *server);

/* Takes NULL. */
void sasl_server_free(struct sasl_server *server);

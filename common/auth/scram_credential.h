/* scram_credential.h - What a server keeps in place of a SCRAM user's password.
 *
 * Owns:   nothing. A credential is a plain value, and a secret: wipe a copy when done with it.
 * Thread: any. Every `mechanism` here must pass sasl_is_scram.
 */
#pragma once

#include "common/auth/sasl.h"
#include "common/base/alloc.h"

enum {
    SCRAM_ITERATIONS_MIN = 4096, /* Also the default. */
    SCRAM_ITERATIONS_MAX = 16384,
    SCRAM_KEY_MAX_BYTES = 64,
    SCRAM_SALT_MAX_BYTES = 256,
};

struct scram_key {
    uint8_t bytes[SCRAM_KEY_MAX_BYTES];
    size_t len;
};

struct scram_salt {
    uint8_t bytes[SCRAM_SALT_MAX_BYTES];
    size_t len;
};

/* A key or a salt as a slice. */
#define SCRAM_SLICE(value) ((struct slice){(value).bytes, (value).len})

struct scram_credential {
    struct scram_salt salt;
    struct scram_key stored_key;
    struct scram_key server_key;
    int32_t iterations;
};

/* The sender of an AlterUserScramCredentials calls these two. Salting takes milliseconds. Like
 * Kafka, it takes the password's bytes as they are, without SASLprep. `iterations` is positive. */
struct scram_salt scram_salt_random(void);
void scram_salt_password(enum sasl_mechanism mechanism, struct slice password, struct slice salt,
                         int32_t iterations, struct scram_key *out);

/* The receiver calls this one. Fails with ERR_UNACCEPTABLE_CREDENTIAL. */
bool scram_credential_from_salted(enum sasl_mechanism mechanism, struct slice salted_password,
                                  struct slice salt, int32_t iterations,
                                  struct scram_credential *out, struct error *err);

/* All three at once, for whoever writes to ZooKeeper directly. */
bool scram_credential_from_password(enum sasl_mechanism mechanism, struct slice password,
                                    int32_t iterations, struct scram_credential *out,
                                    struct error *err);

/* "salt=...,stored_key=...,server_key=...,iterations=4096", the value under the mechanism's name
 * in /config/users/<user>. Free it with secret_free_text. */
char *scram_credential_format(const struct scram_credential *credential) ALLOCATES;

/* Fails with ERR_UNACCEPTABLE_CREDENTIAL, quoting none of `text`. */
bool scram_credential_parse(enum sasl_mechanism mechanism, struct slice text,
                            struct scram_credential *out, struct error *err);

void scram_credential_wipe(struct scram_credential *credential);

/* credentials.h - Every user's SCRAM credentials, parsed and in memory, for logins to be checked
 * against. client_settings.h keeps them in step with ZooKeeper.
 *
 * Owns:   the credentials, which it wipes.
 * Thread: any. No call waits for more than a look-up.
 */
#pragma once

#include "common/auth/scram_credential.h"
#include "common/base/arena.h"
#include "common/config/overrides.h"

struct credentials;

/* What unknown users' salts are made from. SCRAM_SLICE takes it. */
struct decoy_key {
    uint8_t bytes[32];
    size_t len;
};

#define EACH_SCRAM_MECHANISM(mechanism)                                                         \
    for (enum sasl_mechanism mechanism = SASL_SCRAM_SHA_256; (mechanism) <= SASL_SCRAM_SHA_512; \
         (mechanism)++)

/* One user's, by mechanism. Where there is none, as always for PLAIN, `iterations` is 0. */
struct user_credentials {
    struct scram_credential of[SASL_MECHANISM_COUNT];
};

/* All that may be told of them. */
struct user_summary {
    struct slice user;
    int32_t iterations[SASL_MECHANISM_COUNT];
};

struct user_summaries {
    struct user_summary *items;
    size_t count;
};

/* Reads what settings_znode_decode found in a user's znode, passing over other keys. A bad
 * credential fails, and only that one is left out of `out`. */
bool user_credentials_read(const struct overrides *stored, struct user_credentials *out,
                           struct error *err);

/* Puts one among a user's settings, in Kafka's form. */
void user_credential_store(enum sasl_mechanism mechanism, const struct scram_credential *credential,
                           struct overrides *stored);

/* It starts with no users and a random decoy key. */
struct credentials *credentials_new(void) ALLOCATES;

/* Takes NULL. */
void credentials_free(struct credentials *credentials);

/* The `find_credential` of sasl_server_options, whose `context` is a struct credentials. */
bool credentials_find(void *credentials, enum sasl_mechanism mechanism, struct slice user,
                      struct scram_credential *out);

/* The cluster's, once it has a user. Keep the copy for as long as the exchange. */
struct decoy_key credentials_decoy_key(struct credentials *credentials);
void credentials_set_decoy_key(struct credentials *credentials, const struct decoy_key *key);

bool credentials_are_empty(struct credentials *credentials);

/* Replaces what the user had. With no credential left, the user is forgotten. */
void credentials_set(struct credentials *credentials, struct slice user,
                     const struct user_credentials *value);

/* Every user, in the order of their names. */
struct user_summaries credentials_summarize(struct credentials *credentials, struct arena *arena);

/* tls_store.h - Reads keys and certificates from PEM and PKCS12. Private to tls_context.c. */
#pragma once

#include "common/base/slice.h"
#include "common/net/tls_context.h"

/* Zeroed, it is empty. Free it after a failure too. */
struct tls_store {
    EVP_PKEY *key;
    STACK_OF(X509) * certificates;
};

static inline bool tls_is_set(const char *setting)
{
    return setting != NULL && setting[0] != '\0';
}

/* The key, its certificate, and then each issuer in turn. Empty if no setting names any. */
bool tls_store_read_identity(const struct tls_options *options, struct tls_store *out,
                             struct error *err);

/* Certificates only. Empty if no setting names any. */
bool tls_store_read_trust(const struct tls_options *options, struct tls_store *out,
                          struct error *err);

/* Puts the setting that the identity comes from before the message. */
void tls_store_name_identity(const struct tls_options *options, struct error *err);

void tls_store_free(struct tls_store *store);

/* What follows is for the readers of the two formats. */

struct tls_unlock {
    bool wants_key; /* Otherwise it is a trust store, whose keys are left alone. */
    const char *store_password;
    const char *store_setting; /* That password's, for messages. */
    const char *key_password;
};

bool tls_pem_read(struct slice text, const struct tls_unlock *unlock, struct tls_store *out,
                  struct error *err);
bool tls_pkcs12_read(struct slice bytes, const struct tls_unlock *unlock, struct tls_store *out,
                     struct error *err);

/* Takes over the reference. */
void tls_store_add(struct tls_store *store, X509 *certificate);

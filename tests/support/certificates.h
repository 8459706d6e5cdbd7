/* certificates.h - Keys and certificates made on the spot, in the forms that people keep them in.
 *
 * It needs no cluster, so unit tests use it too.
 *
 * Owns:   all that it returns, until the process ends.
 * Thread: the test's.
 */
#pragma once

#include "common/base/slice.h"

#include <openssl/x509.h>

#define LOOPBACK_HOSTS "DNS:localhost,IP:127.0.0.1,IP:::1"

struct certificate {
    X509 *x509;
    EVP_PKEY *key;
    const struct certificate *issuer; /* NULL if it signed itself. */
    const char *pem;                  /* This certificate alone, as for a trust store. */
    const char *chain_pem;            /* With its issuers, short of the root. */
    const char *key_pem;
};

struct certificate_plan {
    const char *subject; /* Most general first, as in "O=Acme/CN=ann". */
    const struct certificate *issuer;
    const char *hosts; /* Such as LOOPBACK_HOSTS. */
    const char *usage; /* Such as "serverAuth"; NULL for any. */
    bool is_authority;
    bool rsa;       /* Otherwise P-256, which is much quicker to make. */
    int shift_days; /* It is good from yesterday to tomorrow, moved by this much. */
};

/* ISSUE(.subject = "CN=broker", .issuer = ca, .hosts = LOOPBACK_HOSTS) */
#define ISSUE(...) certificate_issue(&(struct certificate_plan){__VA_ARGS__})
const struct certificate *certificate_issue(const struct certificate_plan *plan);

/* The key and then the chain, for ssl.keystore.location. With a password, the key is encrypted. */
const char *certificate_pem_store(const struct certificate *certificate, const char *password);

/* The key and all its issuers; or, for a trust store, the certificate alone. */
struct slice certificate_pkcs12_store(const struct certificate *certificate, const char *password);
struct slice certificate_pkcs12_trust(const struct certificate *certificate, const char *password);

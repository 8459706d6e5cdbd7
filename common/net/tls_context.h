/* tls_context.h - The keys, trust and rules for one side of TLS 1.2 and 1.3 connections.
 *
 * To replace certificates without a restart, poll tls_files_stamp, and when it differs from the
 * last one tried, make a new context. If that fails, log why and keep the old.
 *
 * Owns:   all that it needs; the options are not used after tls_context_new.
 * Thread: any; a context does not change. Making one reads files and may take 100 ms, and a stamp
 *         calls stat(), so do neither on a worker.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/error.h"

#include <openssl/ssl.h>

enum tls_role {
    TLS_SERVER,
    TLS_CLIENT,
};

enum tls_client_auth {
    TLS_CLIENT_AUTH_NONE,
    TLS_CLIENT_AUTH_REQUESTED, /* A certificate is optional, but one that is sent must be good. */
    TLS_CLIENT_AUTH_REQUIRED,
};

/* Each string is the value of Kafka's setting "ssl.<its name, with dots>"; NULL or empty is unset.
 * A store is PEM or PKCS12, told by its content, so ssl.*.type is not needed. */
struct tls_options {
    enum tls_role role;

    /* Our identity, which a client may go without: a file, or else the two PEM texts. Of several
     * keys, the first is used. */
    const char *keystore_location;
    const char *keystore_key;
    const char *keystore_certificate_chain;
    const char *keystore_password;
    const char *key_password; /* Unset, it is the store's. */

    /* Whom we trust: a file, or PEM text, or with neither the system's authorities. */
    const char *truststore_location;
    const char *truststore_certificates;
    const char *truststore_password;

    /* Lists of Java's names. Protocols before TLSv1.2 are passed over, and never spoken. */
    const char *enabled_protocols;
    const char *cipher_suites;

    enum tls_client_auth client_auth; /* For a server. */
    bool skip_host_check; /* For a client: ssl.endpoint.identification.algorithm is empty. */
};

/* Fills in all but `client_auth` from what `find` gives for each setting's name, or NULL. */
struct tls_options tls_options_gather(enum tls_role role,
                                      const char *(*find)(const void *source, const char *name),
                                      const void *source);

/* With one reference. Fails with ERR_INVALID_CONFIG, naming the setting and quoting no secret. */
struct tls_context *tls_context_new(const struct tls_options *options, struct error *err);

struct tls_context *tls_context_retain(struct tls_context *context);

/* Takes NULL. */
void tls_context_release(struct tls_context *context);

/* Our own, or NULL. */
const X509 *tls_context_certificate(const struct tls_context *context);

/* When our certificate runs out, by the wall clock; NEVER without one. */
int64_t tls_context_expires_at_ms(const struct tls_context *context);

/* One connection's state, which may outlive the context. Hand it to tls_stream_new; or give it a
 * socket with SSL_set_fd, drive it with SSL_do_handshake (then see tls_handshake.h), and end it
 * with SSL_free. Writes may be partial, and a retry may come from a buffer that has moved. An end
 * of file without close_notify reads as SSL_ERROR_ZERO_RETURN. Sessions are neither resumed nor
 * renegotiated.
 *
 * `host` is the name or IP address that was asked for, which the certificate must be for. */
SSL *tls_context_accept(const struct tls_context *context) ALLOCATES;
SSL *tls_context_connect(const struct tls_context *context, const char *host, struct error *err);

/* Whether the file is a JKS or JCEKS store, which tls_context_new refuses. Takes NULL. */
bool tls_file_needs_java(const char *path);

/* Changes when either file is written, replaced, relinked, removed or made readable. Take it
 * before tls_context_new, so that a change in between is seen at the next poll. */
uint64_t tls_files_stamp(const struct tls_options *options);

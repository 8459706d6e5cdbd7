/* tls_handshake.h - What a TLS handshake came to: who the peer is, or why it failed.
 *
 * Thread: the connection's.
 */
#pragma once

#include "common/base/error.h"

#include <openssl/ssl.h>

/* One sentence for the log, as ERR_NETWORK_EXCEPTION. Call it straight after SSL_get_error gave
 * `ssl_error`, other than WANT_READ or WANT_WRITE: it reads errno, and empties this thread's queue
 * of OpenSSL errors. It serves for reads and writes too, which matters in TLS 1.3, where a client
 * learns only at its first read that its certificate was refused.
 *
 * Returns false if the peer merely went away, as a health check does, which deserves no warning. */
bool tls_explain_failure(const SSL *ssl, int ssl_error, struct error *err);

/* After the handshake: the subject of the peer's verified certificate, on the heap, as Java spells
 * it for principals (RFC 2253, "CN=ann,O=Acme"). NULL if the peer sent none. */
char *tls_peer_subject(const SSL *ssl);

/* What follows is for tls_context.c. */

/* OpenSSL's verify callback. It keeps the reason for a refusal, while the certificate is at hand.
 */
int tls_note_verdict(int verified, X509_STORE_CTX *chain);

/* Puts an X509_V_ERR into words. Returns false, like fail(). */
bool tls_blame_certificate(X509 *certificate, int problem, enum error_code code, struct error *err);

/* The oldest entry in this thread's queue of OpenSSL errors. */
const char *tls_library_reason(void);

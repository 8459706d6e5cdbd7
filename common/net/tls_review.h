/* tls_review.h - Whether a context that could be made is also fit to be used.
 *
 * Thread: any that may spend some milliseconds. Failures are ERR_INVALID_CONFIG.
 */
#pragma once

#include "common/net/tls_context.h"

/* Holds a handshake between the two in memory, as if `client` had connected to `host`. */
bool tls_review_meeting(const struct tls_context *client, const struct tls_context *server,
                        const char *host, struct error *err);

/* For a server's replacement. Another subject is another principal, and a host name that has gone
 * is one that clients can no longer connect to. */
bool tls_review_subject(const struct tls_context *old, const struct tls_context *next,
                        struct error *err);
bool tls_review_hosts(const struct tls_context *old, const struct tls_context *next,
                      struct error *err);

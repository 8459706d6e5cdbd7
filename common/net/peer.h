/* peer.h - Requests to another broker, one at a time, over a connection made when needed.
 *
 * Any TLS handshake and SASL login come before the request, and within its timeout.
 *
 * Owns:   the connection.
 * Thread: the loop's.
 */
#pragma once

#include "common/net/loop.h"
#include "common/protocol/frame.h"

struct client_security;
struct peer;

/* Gets either the decoded response, which lasts for the call, or why there is none: the connection
 * could not be made, broke or timed out. It may send again, or free the peer. */
typedef void peer_done(void *context, void *response, const struct error *err);

/* `security` is NULL for plaintext, and must otherwise outlive the peer. */
struct peer *peer_new(struct loop *loop, struct client_security *security, const char *client_id,
                      const char *host, int32_t port);

/* Drops the request in flight without calling its `done`. */
void peer_free(struct peer *peer);

bool peer_is_at(const struct peer *peer, const char *host, int32_t port);
bool peer_busy(const struct peer *peer);

/* Whether the last attempt to connect met ECONNREFUSED at the address that was last connected to,
 * and at every other address of the name that this host has a route to. */
bool peer_was_refused(const struct peer *peer);

/* `closed` runs whenever the connection ends with no request in flight. It may free the peer. */
void peer_on_idle_close(struct peer *peer, void (*closed)(void *context), void *context);

/* Encodes the request before returning. `done` runs later, exactly once; nothing is retried. */
void peer_send(struct peer *peer, enum api_key api, int16_t version, const void *request,
               int64_t timeout_ms, peer_done *done, void *context);

/* Asks a Rookery broker to answer a parked fetch now, by sending a harmless request behind it. */
void peer_nudge(struct peer *peer);

/* connection.h - Blocking requests to one broker, at versions that both sides speak.
 *
 * Owns: the socket and its TLS, which any failure closes. All else lives in the arena.
 */
#pragma once

#include "common/net/client_security.h"
#include "common/protocol/frame.h"

struct connection {
    const char *host;
    int32_t port;
    struct arena *arena;
    struct client_security *security; /* Borrowed. NULL for plain text. */
    int fd;                           /* -1 while it is closed. */
    SSL *tls;
    int64_t renew_at_ms; /* When to connect afresh, before the login runs out. */
    int32_t correlation_id;
    bool turned_away; /* The server took the connection, and then dropped or refused it. */
    struct api_version_range_list versions;
};

/* Connects and logs in, unless it is open. Deadlines are on the monotonic clock. */
bool connection_open(struct connection *connection, int64_t deadline_ms, struct error *err);
void connection_close(struct connection *connection);

/* It must be open. Fails with ERR_NETWORK_EXCEPTION or ERR_REQUEST_TIMED_OUT if the request may
 * have been sent. */
void *connection_ask(struct connection *connection, enum api_key api, const void *request,
                     int64_t deadline_ms, struct error *err);

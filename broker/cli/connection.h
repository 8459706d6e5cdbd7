/* connection.h - Blocking requests to one broker, at versions that both sides speak.
 *
 * Owns: the socket, which any failure closes. All else lives in the arena.
 */
#pragma once

#include "common/protocol/frame.h"

struct connection {
    const char *host;
    int32_t port;
    struct arena *arena;
    int fd; /* -1 while it is closed. */
    int32_t correlation_id;
    struct api_version_range_list versions;
};

/* Does nothing if it is open. Deadlines are on the monotonic clock. */
bool connection_open(struct connection *connection, int64_t deadline_ms, struct error *err);
void connection_close(struct connection *connection);

/* It must be open. Fails with ERR_NETWORK_EXCEPTION or ERR_REQUEST_TIMED_OUT if the request may
 * have been sent. */
void *connection_ask(struct connection *connection, enum api_key api, const void *request,
                     int64_t deadline_ms, struct error *err);

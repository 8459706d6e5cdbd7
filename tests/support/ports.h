/* ports.h - TCP ports on loopback.
 *
 * Thread: any.
 */
#pragma once

#include <stdbool.h>

#define LOOPBACK "127.0.0.1"

/* A port that stays this process's until it exits. Connections to it are refused, except while a
 * server that sets SO_REUSEADDR listens there. */
int port_reserve(void);

/* Listens on a free port, and returns the socket. */
int port_listen(int *port);
int port_listen_on(int reserved_port);

/* A blocking socket, or -1 if nothing listens. */
int port_connect(int port);

bool socket_readable_within(int fd, int timeout_ms);

/* listener.h - A listening socket.
 *
 * Thread: opened on one that may wait for DNS; started and freed on the loop that accepts.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/slice.h"
#include "common/net/loop.h"

#include <netinet/in.h>

struct listener;

/* As in 127.0.0.1:9092 or [::1]:9092. */
struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

struct address_text address_format(const struct sockaddr *address, socklen_t len);

/* Without its port and brackets. */
struct slice address_host(const struct address_text *address);

struct listener_options {
    const char *host;          /* Empty for every interface. */
    int32_t port;              /* 0 for any free one. */
    int32_t send_buffer_bytes; /* For both, -1 lets the kernel tune it. */
    int32_t receive_buffer_bytes;
};

/* Takes over a non-blocking socket. */
typedef void listener_accept(void *context, int socket, const struct address_text *from);

/* Opening takes the port, while connections are still refused. They queue up once it listens, and
 * are accepted once it is started. */
struct listener *listener_open(const struct listener_options *options, struct error *err);
bool listener_listen(struct listener *listener, struct error *err);
void listener_start(struct listener *listener, struct loop *loop, listener_accept *accept,
                    void *context);

/* For one that is not started, because a library is to accept from it. */
int listener_socket(const struct listener *listener);

int32_t listener_port(const struct listener *listener);
const char *listener_address(const struct listener *listener);

void listener_free(struct listener *listener);

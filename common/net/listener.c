#include "common/net/listener.h"

#include "common/base/alloc.h"
#include "common/base/logging_rare.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 64,
    PAUSE_MS = 100,
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct listener {
    int socket;
    int32_t port;
    struct address_text address;
    listener_accept *accept; /* NULL until it is started. */
    void *context;
    struct event readable;
    struct timer pause;
};

static int32_t port_of(const union address *address)
{
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

static struct address_text format_address(const union address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    bool is_v6 = address->any.sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN];
    struct address_text out;

    if (is_v6 && !IN6_IS_ADDR_V4MAPPED(v6)) {
        evutil_inet_ntop(AF_INET6, v6, host, sizeof host);
        snprintf(out.text, sizeof out.text, "[%s]:%d", host, port_of(address));
    } else {
        const void *v4 = is_v6 ? (const void *)&v6->s6_addr[12] : &address->v4.sin_addr;
        evutil_inet_ntop(AF_INET, v4, host, sizeof host);
        snprintf(out.text, sizeof out.text, "%s:%d", host, port_of(address));
    }
    return out;
}

struct address_text address_format(const struct sockaddr *address, socklen_t len)
{
    union address copy = {0};

    memcpy(&copy, address, MIN(len, sizeof copy));
    return format_address(&copy);
}

struct slice address_host(const struct address_text *address)
{
    const char *text = address->text;
    size_t brackets = text[0] == '[';

    return (struct slice){(const uint8_t *)text + brackets,
                          (size_t)(strrchr(text, ':') - text) - 2 * brackets};
}

static void set_option(int socket, int level, int name, int value)
{
    if (value >= 0)
        setsockopt(socket, level, name, &value, sizeof value);
}

static int bind_to(const struct addrinfo *info, const struct listener_options *options)
{
    int fd = socket(info->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, SOL_SOCKET, SO_SNDBUF, options->send_buffer_bytes);
    set_option(fd, SOL_SOCKET, SO_RCVBUF, options->receive_buffer_bytes);
    if (info->ai_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(fd, info->ai_addr, info->ai_addrlen) == 0)
        return fd;
    close(fd);
    return -1;
}

/* As Java does it: a name means its IPv4 address if it has one, and "every interface" means both
 * families. */
static int bind_preferred(const struct addrinfo *addresses, const struct listener_options *options)
{
    int preferred = options->host[0] == '\0' ? AF_INET6 : AF_INET;

    for (const struct addrinfo *info = addresses; info != NULL; info = info->ai_next) {
        if (info->ai_family != preferred)
            continue;
        int fd = bind_to(info, options);
        if (fd >= 0 || errno != EAFNOSUPPORT)
            return fd;
    }
    for (const struct addrinfo *info = addresses; info != NULL; info = info->ai_next)
        if (info->ai_family != preferred)
            return bind_to(info, options);
    return -1;
}

struct listener *listener_open(const struct listener_options *options, struct error *err)
{
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses;
    char port[12];

    snprintf(port, sizeof port, "%d", options->port);
    int status = getaddrinfo(options->host[0] ? options->host : NULL, port, &hints, &addresses);
    if (status != 0) {
        error_set(err, ERR_NETWORK_EXCEPTION, "cannot listen on %s:%s: %s", options->host, port,
                  gai_strerror(status));
        return NULL;
    }
    int fd = bind_preferred(addresses, options);
    if (fd < 0)
        error_set_errno(err, ERR_NETWORK_EXCEPTION, "cannot listen on %s:%s", options->host, port);
    freeaddrinfo(addresses);
    if (fd < 0)
        return NULL;

    struct listener *listener = xmalloc(sizeof *listener);
    union address bound = {0};
    getsockname(fd, &bound.any, &(socklen_t){sizeof bound});
    *listener =
        (struct listener){.socket = fd, .port = port_of(&bound), .address = format_address(&bound)};
    return listener;
}

bool listener_listen(struct listener *listener, struct error *err)
{
    return listen(listener->socket, SOMAXCONN) == 0 ||
           fail_errno(err, ERR_NETWORK_EXCEPTION, "cannot listen on %s", listener->address.text);
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    struct listener *listener = argument;

    (void)what;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union address from = {0};
        int socket =
            accept4(fd, &from.any, &(socklen_t){sizeof from}, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (socket >= 0) {
            struct address_text text = format_address(&from);
            listener->accept(listener->context, socket, &text);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            /* The connection stays in the backlog, so without a pause this would spin. */
            LOG_WARN_RARELY("cannot accept on %s: %s; new connections wait until others close",
                            listener->address.text, strerror(errno));
            event_del(&listener->readable);
            timer_start(&listener->pause, PAUSE_MS);
            return;
        }
    }
}

static void end_pause(struct timer *timer)
{
    event_add(&CONTAINER_OF(timer, struct listener, pause)->readable, NULL);
}

void listener_start(struct listener *listener, struct loop *loop, listener_accept *accept,
                    void *context)
{
    listener->accept = accept;
    listener->context = context;
    timer_init(&listener->pause, loop, end_pause);
    event_assign(&listener->readable, loop_base(loop), listener->socket, EV_READ | EV_PERSIST,
                 on_readable, listener);
    event_add(&listener->readable, NULL);
}

int listener_socket(const struct listener *listener)
{
    return listener->socket;
}

int32_t listener_port(const struct listener *listener)
{
    return listener->port;
}

const char *listener_address(const struct listener *listener)
{
    return listener->address.text;
}

void listener_free(struct listener *listener)
{
    if (listener->accept != NULL) {
        event_del(&listener->readable);
        timer_stop(&listener->pause);
    }
    close(listener->socket);
    free(listener);
}

#include "common/net/peer.h"

#include "common/base/clock.h"
#include "common/net/client_security.h"
#include "common/net/conn.h"
#include "common/net/login.h"
#include "common/net/resolver.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

struct address {
    struct sockaddr_storage storage;
    socklen_t len;
};

struct peer {
    struct loop *loop;
    struct client_security *security;
    char *client_id;
    char *host;
    int32_t port;

    /* At most one of these three is under way. */
    struct lookup *lookup;
    int dialing; /* A socket, or -1. */
    struct conn *conn;

    struct event dialed;
    VEC(struct address) addresses;
    size_t addresses_tried;
    struct address reached; /* Where the last connection led. */
    bool refused_there;     /* These two are of the latest attempt. */
    bool failed_otherwise;

    struct login *login; /* While it is under way, the request stays unsent. */
    struct request_header login_header;
    int64_t login_began_at_ms;
    int64_t login_due_at_ms; /* When this connection needs its next. */

    void (*idle_closed)(void *context);
    void *idle_context;

    peer_done *done; /* NULL unless a request is in flight. */
    void *context;
    struct request_header header;
    struct encoded unsent;
    struct timer deadline;
    int64_t timeout_ms;
    bool nudged;      /* A nudge follows the request in flight. */
    bool skip_answer; /* The next frame answers a nudge. */
};

static void disconnect(struct peer *peer)
{
    if (peer->lookup != NULL)
        lookup_cancel(peer->lookup);
    if (peer->dialing >= 0) {
        event_del(&peer->dialed);
        close(peer->dialing);
    }
    conn_close(peer->conn);
    encoded_free(&peer->unsent);
    login_free(peer->login);
    peer->login = NULL;
    peer->lookup = NULL;
    peer->dialing = -1;
    peer->conn = NULL;
    peer->nudged = peer->skip_answer = false;
}

/* The peer may be gone when this returns. */
static void finish(struct peer *peer, void *response, const struct error *err)
{
    peer_done *done = peer->done;

    timer_stop(&peer->deadline);
    peer->done = NULL;
    if (done != NULL)
        done(peer->context, response, err);
}

static void give_up(struct peer *peer, const struct error *why)
{
    struct error err = *why;

    error_prefix(&err, "%s:%d", peer->host, peer->port);
    disconnect(peer);
    if (!peer_busy(peer) && peer->idle_closed != NULL)
        peer->idle_closed(peer->idle_context);
    else
        finish(peer, NULL, &err);
}

static void on_deadline(struct timer *timer)
{
    struct peer *peer = CONTAINER_OF(timer, struct peer, deadline);
    struct error err;

    peer->failed_otherwise = true;
    error_set(&err, ERR_REQUEST_TIMED_OUT, "no answer within %" PRId64 " ms", peer->timeout_ms);
    give_up(peer, &err);
}

static void send_unsent(struct peer *peer)
{
    if (peer->conn != NULL && peer->login == NULL) {
        conn_send_bytes(peer->conn, buffer_slice(&peer->unsent.bytes));
        encoded_free(&peer->unsent);
    }
}

/* A request that is sent before the time that this sets arrives while the session lasts. */
static void end_login(struct peer *peer)
{
    int64_t lifetime_ms = login_lifetime_ms(peer->login);

    peer->login_due_at_ms = lifetime_ms > 0 ? peer->login_began_at_ms + lifetime_ms / 2 : NEVER;
    login_free(peer->login);
    peer->login = NULL;
    send_unsent(peer);
}

static bool advance_login(struct peer *peer, const void *response, struct error *err)
{
    struct login_request next;
    enum sasl_step step = login_step(peer->login, response, &next, err);

    if (step == SASL_CONTINUE) {
        struct encoded frame = {0};

        /* Ids below zero, where no request's can be. */
        peer->login_header = (struct request_header){(int16_t)next.api, next.version,
                                                     -(int32_t)next.api, peer->header.client_id};
        frame_encode_request(&peer->login_header, next.message, &frame);
        conn_send_bytes(peer->conn, buffer_slice(&frame.bytes));
        encoded_free(&frame);
    } else if (step == SASL_DONE) {
        end_login(peer);
    }
    return step != SASL_FAILED;
}

static void send_when_logged_in(struct peer *peer)
{
    if (peer->login_due_at_ms == NEVER || clock_monotonic_ms() < peer->login_due_at_ms) {
        send_unsent(peer);
        return;
    }
    peer->login = login_new(client_security_login(peer->security));
    peer->login_began_at_ms = clock_monotonic_ms();
    advance_login(peer, NULL, &(struct error){0}); /* The first step cannot fail. */
}

static void take_login_frame(struct peer *peer, struct slice frame)
{
    struct arena arena = {0};
    struct error err;
    const void *response = frame_decode_response(&peer->login_header, frame, &arena, &err);

    if (response == NULL || !advance_login(peer, response, &err))
        give_up(peer, &err);
    arena_free(&arena);
}

static bool on_frame(void *context, uint8_t *frame, size_t len)
{
    struct peer *peer = context;
    struct arena arena = {0};
    struct error err;
    void *response = NULL;

    if (peer->skip_answer) {
        peer->skip_answer = false;
        return true;
    }
    if (peer->login != NULL) {
        take_login_frame(peer, (struct slice){frame, len});
        return true;
    }
    if (peer->done == NULL)
        error_set(&err, ERR_NETWORK_EXCEPTION, "it sent a frame that nobody asked for");
    else
        response = frame_decode_response(&peer->header, (struct slice){frame, len}, &arena, &err);

    if (response == NULL) {
        give_up(peer, &err);
    } else {
        peer->skip_answer = peer->nudged;
        peer->nudged = false;
        finish(peer, response, NULL);
    }
    arena_free(&arena);
    return true;
}

static void on_close(void *context, const struct error *why)
{
    struct peer *peer = context;

    peer->conn = NULL;
    give_up(peer, why);
}

static void start_talking(struct peer *peer, int socket)
{
    static const struct conn_handler handler = {on_frame, on_close};
    struct error err;
    SSL *ssl;

    if (!client_security_connect(peer->security, peer->host, &ssl, &err)) {
        close(socket);
        give_up(peer, &err);
        return;
    }
    peer->conn = conn_new(peer->loop, socket, INT32_MAX, &handler, peer);
    if (ssl != NULL)
        conn_secure(peer->conn, ssl, NULL);
    peer->login_due_at_ms = client_security_login(peer->security) != NULL ? 0 : NEVER;
    send_when_logged_in(peer);
}

static void on_dialed(evutil_socket_t fd, short what, void *argument);

static void note_failure(struct peer *peer, int failure)
{
    const struct address *address = &peer->addresses.items[peer->addresses_tried - 1];
    /* As with ::1 on a host that has no IPv6. */
    bool no_route = failure == EAFNOSUPPORT || failure == EADDRNOTAVAIL || failure == ENETUNREACH;

    if (failure == ECONNREFUSED)
        peer->refused_there |= address->len == peer->reached.len &&
                               memcmp(&address->storage, &peer->reached.storage, address->len) == 0;
    else if (!no_route)
        peer->failed_otherwise = true;
}

/* `errno` is why the last address failed. */
static void dial_next(struct peer *peer)
{
    struct error err;

    while (peer->addresses_tried < peer->addresses.count) {
        const struct address *address = &peer->addresses.items[peer->addresses_tried++];
        int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

        if (fd >= 0 &&
            (connect(fd, (const struct sockaddr *)&address->storage, address->len) == 0 ||
             errno == EINPROGRESS)) {
            peer->dialing = fd;
            event_assign(&peer->dialed, loop_base(peer->loop), fd, EV_WRITE, on_dialed, peer);
            event_add(&peer->dialed, NULL);
            return;
        }
        note_failure(peer, errno);
        if (fd >= 0)
            close(fd);
    }
    error_set_errno(&err, ERR_NETWORK_EXCEPTION, "cannot connect");
    give_up(peer, &err);
}

static void on_dialed(evutil_socket_t fd, short what, void *argument)
{
    struct peer *peer = argument;
    int failure = 0;

    (void)what;
    peer->dialing = -1;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    if (failure != 0) {
        close(fd);
        note_failure(peer, failure);
        errno = failure;
        dial_next(peer);
        return;
    }
    peer->reached = peer->addresses.items[peer->addresses_tried - 1];
    peer->refused_there = false;
    start_talking(peer, fd);
}

static void on_resolved(void *context, const struct addrinfo *addresses, const struct error *err)
{
    struct peer *peer = context;

    peer->lookup = NULL;
    if (err != NULL) {
        give_up(peer, err);
        return;
    }
    peer->addresses.count = peer->addresses_tried = 0;
    for (const struct addrinfo *info = addresses; info != NULL; info = info->ai_next) {
        struct address address = {.len = info->ai_addrlen};
        memcpy(&address.storage, info->ai_addr, info->ai_addrlen);
        VEC_PUSH(peer->addresses, address);
    }
    dial_next(peer);
}

struct peer *peer_new(struct loop *loop, struct client_security *security, const char *client_id,
                      const char *host, int32_t port)
{
    struct peer *peer = xmalloc(sizeof *peer);

    *peer = (struct peer){.loop = loop,
                          .security = security,
                          .client_id = xstrdup(client_id),
                          .host = xstrdup(host),
                          .port = port,
                          .dialing = -1};
    peer->header.client_id = slice_of(peer->client_id);
    timer_init(&peer->deadline, loop, on_deadline);
    return peer;
}

void peer_free(struct peer *peer)
{
    if (peer == NULL)
        return;
    disconnect(peer);
    timer_stop(&peer->deadline);
    VEC_FREE(peer->addresses);
    free(peer->client_id);
    free(peer->host);
    free(peer);
}

bool peer_is_at(const struct peer *peer, const char *host, int32_t port)
{
    return peer->port == port && strcmp(peer->host, host) == 0;
}

bool peer_busy(const struct peer *peer)
{
    return peer->done != NULL;
}

bool peer_was_refused(const struct peer *peer)
{
    return peer->refused_there && !peer->failed_otherwise;
}

void peer_on_idle_close(struct peer *peer, void (*closed)(void *context), void *context)
{
    peer->idle_closed = closed;
    peer->idle_context = context;
}

void peer_send(struct peer *peer, enum api_key api, int16_t version, const void *request,
               int64_t timeout_ms, peer_done *done, void *context)
{
    INVARIANT(!peer_busy(peer));
    peer->done = done;
    peer->context = context;
    peer->timeout_ms = timeout_ms;
    peer->header.api_key = (int16_t)api;
    peer->header.api_version = version;
    peer->header.correlation_id = peer->header.correlation_id % INT32_MAX + 1;
    frame_encode_request(&peer->header, request, &peer->unsent);
    timer_start(&peer->deadline, timeout_ms);

    if (peer->conn == NULL) {
        peer->refused_there = peer->failed_otherwise = false;
        peer->lookup = lookup_start(peer->loop, peer->host, peer->port, on_resolved, peer);
    } else {
        send_when_logged_in(peer);
    }
}

void peer_nudge(struct peer *peer)
{
    struct request_header header = {.api_key = API_API_VERSIONS,
                                    .client_id = peer->header.client_id};

    if (!peer_busy(peer) || peer->nudged)
        return;
    peer->nudged = true;
    frame_encode_request(&header, &(struct api_versions_request){0}, &peer->unsent);
    send_unsent(peer);
}

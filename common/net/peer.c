#include "common/net/peer.h"

#include "common/net/conn.h"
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

static void send_unsent(struct peer *peer)
{
    if (peer->conn != NULL) {
        conn_send_bytes(peer->conn, buffer_slice(&peer->unsent.bytes));
        encoded_free(&peer->unsent);
    }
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
    static const struct conn_handler handler = {on_frame, on_close};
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
    peer->conn = conn_new(peer->loop, fd, INT32_MAX, &handler, peer);
    send_unsent(peer);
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

struct peer *peer_new(struct loop *loop, const char *client_id, const char *host, int32_t port)
{
    struct peer *peer = xmalloc(sizeof *peer);

    *peer = (struct peer){.loop = loop,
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
    }
    send_unsent(peer);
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

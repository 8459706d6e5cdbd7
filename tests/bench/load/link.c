#include "tests/bench/load/link.h"

#include "common/base/endian.h"
#include "common/net/tls_context.h"
#include "common/net/tls_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 * 1024,
    REPLY_MAX_BYTES = 256 * 1024 * 1024,
};

static struct tls_context *tls_context; /* Until the program ends. */

bool link_use_tls(const char *trust_store, struct error *err)
{
    tls_context = tls_context_new(
        &(struct tls_options){.role = TLS_CLIENT, .truststore_location = trust_store}, err);
    return tls_context != NULL;
}

static bool await(const struct link *link, short events, struct error *err)
{
    return poll(&(struct pollfd){.fd = link->fd, .events = events}, 1, LINK_TIMEOUT_MS) == 1 ||
           fail(err, ERR_REQUEST_TIMED_OUT, "port %d has stalled", link->port);
}

static bool flush_tls(struct link *link, struct error *err)
{
    enum tls_progress progress;

    while ((progress = tls_stream_flush(link->tls, err)) == TLS_WAITING)
        if (!await(link, POLLOUT, err))
            return false;
    return progress == TLS_DONE;
}

static bool start_tls(struct link *link, struct error *err)
{
    SSL *ssl = tls_context_connect(tls_context, "127.0.0.1", err);
    enum tls_progress progress;

    if (ssl == NULL)
        return false;
    fcntl(link->fd, F_SETFL, O_NONBLOCK);
    link->tls = tls_stream_new(ssl, link->fd);
    while ((progress = tls_stream_handshake(link->tls, err)) == TLS_WAITING)
        if (!flush_tls(link, err) || !await(link, POLLIN, err))
            return false;
    return progress == TLS_DONE && flush_tls(link, err);
}

/* What arrives may be a message of TLS's own, which adds nothing. */
static bool receive_tls(struct link *link, struct error *err)
{
    struct buffer *in = &link->received;

    if (!tls_stream_has_input(link->tls) && !await(link, POLLIN, err))
        return false;
    do {
        buffer_reserve(in, READ_BYTES);

        ssize_t len =
            tls_stream_read(link->tls, in->data + in->len, in->capacity - in->len, true, err);
        if (len < 0) {
            error_prefix(err, "port %d", link->port);
            return false;
        }
        in->len += (size_t)len;
    } while (tls_stream_has_input(link->tls));
    return true;
}

static bool offer_tls(struct link *link, struct slice first, struct slice second,
                      size_t *sent_bytes, struct error *err)
{
    enum tls_progress progress = tls_stream_flush(link->tls, err);

    while (progress == TLS_DONE && first.len + second.len > 0) {
        struct slice *from = first.len > 0 ? &first : &second, piece = SLICE_EMPTY;

        slice_take(from, MIN(from->len, TLS_PIECE_BYTES), &piece);
        progress = tls_stream_write(link->tls, piece, false, err);
        *sent_bytes += piece.len;
    }
    return progress != TLS_ENDED;
}

bool link_open(struct link *link, uint16_t port, struct error *err)
{
    const int on = 1;
    const struct timeval timeout = {.tv_sec = LINK_TIMEOUT_MS / 1000};
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
    };

    *link = (struct link){.fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), .port = port};
    if (link->fd < 0 || setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
        setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) != 0 ||
        connect(link->fd, (const struct sockaddr *)&address, sizeof address) != 0)
        return fail_errno(err, ERR_NETWORK_EXCEPTION, "connecting to port %d", port);
    return tls_context == NULL || start_tls(link, err);
}

void link_close(struct link *link)
{
    if (link->fd >= 0)
        close(link->fd);
    tls_stream_free(link->tls);
    buffer_free(&link->received);
}

bool link_receive(struct link *link, struct error *err)
{
    struct buffer *in = &link->received;

    buffer_reserve(in, READ_BYTES);
    if (link->taken_bytes > 0) {
        in->len -= link->taken_bytes;
        memmove(in->data, in->data + link->taken_bytes, in->len);
        link->taken_bytes = 0;
    }
    if (in->len > REPLY_MAX_BYTES)
        return fail(err, ERR_NETWORK_EXCEPTION, "a reply from port %d is over %d bytes long",
                    link->port, REPLY_MAX_BYTES);
    if (link->tls != NULL)
        return receive_tls(link, err);

    ssize_t len = recv(link->fd, in->data + in->len, in->capacity - in->len, 0);
    if (len < 0)
        return fail_errno(err, ERR_NETWORK_EXCEPTION, "waiting for a reply from port %d",
                          link->port);
    if (len == 0)
        return fail(err, ERR_NETWORK_EXCEPTION, "port %d closed the connection", link->port);
    in->len += (size_t)len;
    return true;
}

bool link_offer(struct link *link, struct slice first, struct slice second, size_t *sent_bytes,
                struct error *err)
{
    if (link->tls != NULL)
        return offer_tls(link, first, second, sent_bytes, err);

    struct iovec parts[] = {{(void *)first.data, first.len}, {(void *)second.data, second.len}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts)};
    ssize_t sent = sendmsg(link->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent < 0 && errno != EAGAIN)
        return fail_errno(err, ERR_NETWORK_EXCEPTION, "sending to port %d", link->port);
    *sent_bytes += (size_t)MAX(sent, 0);
    return true;
}

bool link_is_backed_up(const struct link *link)
{
    return link->tls != NULL && tls_stream_unsent_bytes(link->tls) > 0;
}

bool link_take_frame(struct link *link, struct slice *frame)
{
    struct slice all = buffer_slice(&link->received);
    struct slice rest = {all.data + link->taken_bytes, all.len - link->taken_bytes};
    struct slice prefix;

    if (!slice_take(&rest, FRAME_PREFIX_BYTES, &prefix) ||
        !slice_take(&rest, (uint32_t)load_be32(prefix.data), frame))
        return false;
    link->taken_bytes = all.len - rest.len;
    return true;
}

bool link_send(struct link *link, const struct request_header *header, const void *request,
               struct error *err)
{
    struct encoded out = {0};
    bool ok = true;

    frame_encode_request(header, request, &out);
    for (size_t sent = 0; ok && (sent < out.bytes.len || link_is_backed_up(link));) {
        struct slice rest = {out.bytes.data + sent, out.bytes.len - sent};

        ok = link_offer(link, rest, SLICE_EMPTY, &sent, err) &&
             ((sent == out.bytes.len && !link_is_backed_up(link)) || await(link, POLLOUT, err));
    }
    encoded_free(&out);
    return ok;
}

bool link_await_frame(struct link *link, struct slice *frame, struct error *err)
{
    while (!link_take_frame(link, frame)) {
        if (!link_receive(link, err))
            return false;
    }
    return true;
}

void *link_call(uint16_t port, const struct request_header *header, const void *request,
                struct arena *arena, struct error *err)
{
    struct link link;
    struct slice reply;
    void *response = NULL;

    if (link_open(&link, port, err) && link_send(&link, header, request, err) &&
        link_await_frame(&link, &reply, err))
        response = frame_decode_response(header, arena_copy(arena, reply), arena, err);
    link_close(&link);
    return response;
}

#include "tests/bench/load/link.h"

#include "common/base/endian.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 * 1024,
    REPLY_MAX_BYTES = 256 * 1024 * 1024,
};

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
    return true;
}

void link_close(struct link *link)
{
    if (link->fd >= 0)
        close(link->fd);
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

    ssize_t len = recv(link->fd, in->data + in->len, in->capacity - in->len, 0);
    if (len < 0)
        return fail_errno(err, ERR_NETWORK_EXCEPTION, "waiting for a reply from port %d",
                          link->port);
    if (len == 0)
        return fail(err, ERR_NETWORK_EXCEPTION, "port %d closed the connection", link->port);
    in->len += (size_t)len;
    return true;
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

    frame_encode_request(header, request, &out);
    bool ok =
        send(link->fd, out.bytes.data, out.bytes.len, MSG_NOSIGNAL) == (ssize_t)out.bytes.len ||
        fail_errno(err, ERR_NETWORK_EXCEPTION, "sending to port %d", link->port);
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

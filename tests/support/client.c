#include "tests/support/client.h"

#include "common/base/endian.h"
#include "tests/support/ports.h"
#include "tests/support/scenario.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

struct client {
    int fd;
    SSL *ssl; /* Or NULL. */
    int port;
    const char *id;
    int32_t last_correlation_id;
};

static void close_socket(void *context)
{
    client_close(context);
}

static struct client *adopt(int fd, int port)
{
    struct client *client = arena_alloc(test_arena(), sizeof *client);

    if (fd < 0)
        FAIL("nothing listens on port %d", port);
    *client = (struct client){.fd = fd, .port = port, .id = "test"};
    defer(close_socket, client);
    return client;
}

struct client *client_connect(int port)
{
    return adopt(port_connect(port), port);
}

struct client *client_connect_from(const char *address, int port)
{
    struct sockaddr_in from = {AF_INET, 0, {inet_addr(address)}};
    struct sockaddr_in to = {AF_INET, htons(port), {inet_addr(LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    REQUIRE(fd >= 0 && bind(fd, (struct sockaddr *)&from, sizeof from) == 0);
    return adopt(connect(fd, (struct sockaddr *)&to, sizeof to) == 0 ? fd : -1, port);
}

void client_adopt_tls(struct client *client, SSL *ssl)
{
    const struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};

    signal(SIGPIPE, SIG_IGN); /* OpenSSL has no MSG_NOSIGNAL. */
    client->ssl = ssl;
    REQUIRE(setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    SSL_set_fd(ssl, client->fd);
    SSL_clear_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
    ERR_clear_error();
    if (SSL_connect(ssl) != 1)
        FAIL("no TLS with port %d: %s", client->port, ERR_error_string(ERR_get_error(), NULL));
}

const X509 *client_peer_certificate(const struct client *client)
{
    return SSL_get0_peer_certificate(client->ssl);
}

void client_set_id(struct client *client, const char *id)
{
    client->id = id;
}

void client_close(struct client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    SSL_free(client->ssl);
    client->fd = -1;
    client->ssl = NULL;
}

void client_send_bytes(struct client *client, struct slice bytes)
{
    ssize_t sent = client->ssl ? SSL_write(client->ssl, bytes.data, (int)bytes.len)
                               : send(client->fd, bytes.data, bytes.len, MSG_NOSIGNAL);

    if (sent != (ssize_t)bytes.len)
        FAIL("port %d hung up in the middle of a request", client->port);
}

struct slice client_offer_bytes(struct client *client, struct slice bytes)
{
    CHECK(client->ssl == NULL);

    ssize_t sent = send(client->fd, bytes.data, bytes.len, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0)
        return errno == EAGAIN ? bytes : SLICE_EMPTY;
    return (struct slice){bytes.data + sent, bytes.len - sent};
}

bool client_was_dropped(struct client *client)
{
    return poll(&(struct pollfd){.fd = client->fd, .events = POLLRDHUP}, 1, 0) == 1;
}

struct slice request_frame(const struct request_header *header, const void *request)
{
    struct encoded encoded = {0};

    frame_encode_request(header, request, &encoded);
    struct slice frame = arena_copy(test_arena(), buffer_slice(&encoded.bytes));
    encoded_free(&encoded);
    return frame;
}

const struct request_header *client_send(struct client *client, enum api_key api, int version,
                                         const void *request)
{
    struct request_header *header = MESSAGE_NEW(test_arena(), request_header);

    header->api_key = api;
    header->api_version = version == NEWEST ? api_find(api)->version_max : version;
    header->correlation_id = ++client->last_correlation_id;
    header->client_id = slice_of(client->id);
    client_send_bytes(client, request_frame(header, request));
    return header;
}

static bool has_input_within(struct client *client, int timeout_ms)
{
    return (client->ssl != NULL && SSL_pending(client->ssl) > 0) ||
           socket_readable_within(client->fd, timeout_ms);
}

static void await_input(struct client *client)
{
    if (!has_input_within(client, PATIENCE_MS))
        FAIL("port %d does not answer", client->port);
}

static const uint8_t *read_exactly(struct client *client, size_t len)
{
    uint8_t *data = arena_alloc(test_arena(), len);

    for (size_t done = 0; done < len;) {
        await_input(client);
        ssize_t got = client->ssl ? SSL_read(client->ssl, data + done, (int)(len - done))
                                  : recv(client->fd, data + done, len - done, 0);
        if (got <= 0)
            FAIL("port %d hung up instead of answering", client->port);
        done += got;
    }
    return data;
}

struct slice client_read_frame(struct client *client)
{
    int32_t len = load_be32(read_exactly(client, FRAME_PREFIX_BYTES));

    CHECK(len >= 0 && len < 256 << 20);
    return (struct slice){read_exactly(client, len), len};
}

void *client_receive(struct client *client, const struct request_header *ticket)
{
    struct error err;
    void *response = frame_decode_response(ticket, client_read_frame(client), test_arena(), &err);

    if (response == NULL)
        FAIL("port %d: %s", client->port, err.message);
    return response;
}

void *client_call(struct client *client, enum api_key api, int version, const void *request)
{
    return client_receive(client, client_send(client, api, version, request));
}

bool client_hears_nothing(struct client *client)
{
    return !has_input_within(client, QUIET_MS);
}

bool client_is_dropped(struct client *client)
{
    uint8_t byte;

    await_input(client);
    return (client->ssl ? SSL_peek(client->ssl, &byte, 1) : recv(client->fd, &byte, 1, MSG_PEEK)) <=
           0;
}

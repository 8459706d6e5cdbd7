#include "broker/cli/connection.h"

#include "common/base/clock.h"
#include "common/base/endian.h"
#include "common/net/login.h"
#include "common/net/tls_handshake.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    RESPONSE_MAX_BYTES = 256 * 1024 * 1024,
    READ_BYTES = 64 * 1024,
};

/* Where the commands rely on fewer versions than the codec has. */
static const struct api_version_range narrowed[] = {
    {API_METADATA, 4, INT16_MAX},      /* Before, asking about a topic may create it. */
    {API_LIST_OFFSETS, 1, INT16_MAX},  /* Before, the answer is a list. */
    {API_OFFSET_COMMIT, 1, INT16_MAX}, /* Before, Kafka commits to ZooKeeper. */
    {API_OFFSET_FETCH, 2, 7},          /* Before, topics must be named; after, groups are listed. */
    {API_FIND_COORDINATOR, 0, 3},      /* After, groups are listed. */
    {API_CREATE_TOPICS, 4, INT16_MAX}, /* Before, the counts have no defaults. */
    {API_DESCRIBE_CONFIGS, 1, INT16_MAX}, /* Before, settings have no sources. */
    {API_ELECT_LEADERS, 1, INT16_MAX},    /* Before, there is one kind of election. */
};

static bool await(int fd, short events, int64_t deadline_ms, struct error *err)
{
    for (;;) {
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        if (left_ms <= 0)
            return fail(err, ERR_REQUEST_TIMED_OUT, "no answer in time");
        int ready = poll(&(struct pollfd){.fd = fd, .events = events}, 1, (int)left_ms);
        if (ready > 0)
            return true;
        if (ready < 0 && errno != EINTR)
            return fail_errno(err, ERR_NETWORK_EXCEPTION, "cannot wait for it");
    }
}

static bool dial_address(struct connection *connection, const struct addrinfo *address,
                         int64_t deadline_ms, struct error *err)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    connection->fd = fd;
    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
        return fail_errno(err, ERR_NETWORK_EXCEPTION, "cannot connect");
    if (!await(fd, POLLOUT, deadline_ms, err))
        return false;

    int failure = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    errno = failure;
    return failure == 0 || fail_errno(err, ERR_NETWORK_EXCEPTION, "cannot connect");
}

static bool dial(struct connection *connection, int64_t deadline_ms, struct error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses;
    char port[12];

    snprintf(port, sizeof port, "%d", connection->port);
    int status = getaddrinfo(connection->host, port, &hints, &addresses);
    if (status != 0)
        return fail(err, ERR_NETWORK_EXCEPTION, "cannot find the host: %s", gai_strerror(status));
    for (const struct addrinfo *at = addresses; at != NULL && connection->fd < 0; at = at->ai_next)
        if (!dial_address(connection, at, deadline_ms, err))
            connection_close(connection);
    freeaddrinfo(addresses);
    return connection->fd >= 0;
}

enum operation {
    SHAKE_HANDS,
    SEND,
    RECEIVE,
};

/* OpenSSL writes without MSG_NOSIGNAL, and a closed stdout should still end the command. */
static int call_tls(SSL *tls, enum operation operation, void *bytes, size_t len, size_t *moved)
{
    struct sigaction before;

    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    errno = 0;
    int result = operation == SHAKE_HANDS ? SSL_do_handshake(tls)
                 : operation == SEND      ? SSL_write_ex(tls, bytes, len, moved)
                                          : SSL_read_ex(tls, bytes, len, moved);
    sigaction(SIGPIPE, &before, NULL);
    return SSL_get_error(tls, result);
}

static bool move_by_tls(struct connection *connection, enum operation operation, void *bytes,
                        size_t len, size_t *moved, int64_t deadline_ms, struct error *err)
{
    for (;;) {
        int status = call_tls(connection->tls, operation, bytes, len, moved);

        if (status == SSL_ERROR_NONE)
            return true;
        if (status != SSL_ERROR_WANT_READ && status != SSL_ERROR_WANT_WRITE) {
            tls_explain_failure(connection->tls, status, err);
            return false;
        }
        if (!await(connection->fd, status == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline_ms,
                   err))
            return false;
    }
}

/* Sends or receives up to `len` bytes, and perhaps none. */
static bool move(struct connection *connection, enum operation operation, void *bytes, size_t len,
                 size_t *moved, int64_t deadline_ms, struct error *err)
{
    if (connection->tls != NULL)
        return move_by_tls(connection, operation, bytes, len, moved, deadline_ms, err);
    if (!await(connection->fd, operation == SEND ? POLLOUT : POLLIN, deadline_ms, err))
        return false;

    ssize_t result = operation == SEND ? send(connection->fd, bytes, len, MSG_NOSIGNAL)
                                       : recv(connection->fd, bytes, len, 0);
    if (result == 0)
        return fail(err, ERR_NETWORK_EXCEPTION, "it closed the connection");
    if (result < 0 && errno != EAGAIN && errno != EINTR)
        return fail_errno(err, ERR_NETWORK_EXCEPTION, "cannot %s",
                          operation == SEND ? "send" : "receive");
    *moved = (size_t)MAX(result, 0);
    return true;
}

static bool send_all(struct connection *connection, const struct buffer *out, int64_t deadline_ms,
                     struct error *err)
{
    for (size_t sent = 0, moved = 0; sent < out->len; sent += moved)
        if (!move(connection, SEND, out->data + sent, out->len - sent, &moved, deadline_ms, err))
            return false;
    return true;
}

/* Until `in` holds `len` bytes. It grows as they arrive, and not as the length promises. */
static bool receive(struct connection *connection, struct buffer *in, size_t len,
                    int64_t deadline_ms, struct error *err)
{
    while (in->len < len) {
        size_t wanted = MIN(len - in->len, READ_BYTES), moved = 0;

        buffer_reserve(in, wanted);
        if (!move(connection, RECEIVE, in->data + in->len, wanted, &moved, deadline_ms, err))
            return false;
        in->len += moved;
    }
    return true;
}

static bool receive_frame(struct connection *connection, struct buffer *in, int64_t deadline_ms,
                          struct error *err)
{
    if (!receive(connection, in, FRAME_PREFIX_BYTES, deadline_ms, err))
        return false;
    int32_t len = load_be32(in->data);
    if (len < 0 || len > RESPONSE_MAX_BYTES)
        return fail(err, ERR_INVALID_REQUEST, "it does not speak Kafka's protocol %s",
                    connection->tls != NULL ? "over TLS" : "in plain text");
    in->len = 0;
    return receive(connection, in, (size_t)len, deadline_ms, err);
}

static void *exchange(struct connection *connection, enum api_key api, int16_t version,
                      const void *request, int64_t deadline_ms, struct error *err)
{
    struct request_header header = {(int16_t)api, version, ++connection->correlation_id,
                                    slice_of("rookery-cli")};
    struct encoded out = {0};
    struct buffer in = {0};
    void *response = NULL;

    frame_encode_request(&header, request, &out);
    if (send_all(connection, &out.bytes, deadline_ms, err) &&
        receive_frame(connection, &in, deadline_ms, err))
        response = frame_decode_response(&header, arena_copy(connection->arena, buffer_slice(&in)),
                                         connection->arena, err);
    connection->turned_away = response == NULL && err->code != ERR_REQUEST_TIMED_OUT;
    encoded_free(&out);
    buffer_free(&in);
    return response;
}

static bool start_tls(struct connection *connection, int64_t deadline_ms, struct error *err)
{
    if (!client_security_connect(connection->security, connection->host, &connection->tls, err))
        return false;
    if (connection->tls == NULL)
        return true;
    INVARIANT(SSL_set_fd(connection->tls, connection->fd) == 1);
    return move_by_tls(connection, SHAKE_HANDS, NULL, 0, NULL, deadline_ms, err);
}

static bool log_in(struct connection *connection, int64_t deadline_ms, struct error *err)
{
    struct sasl_login *credentials = client_security_login(connection->security);

    if (credentials == NULL)
        return true;

    struct login *login = login_new(credentials);
    struct login_request next;
    enum sasl_step step = login_step(login, NULL, &next, err);
    while (step == SASL_CONTINUE) {
        const void *response =
            exchange(connection, next.api, next.version, next.message, deadline_ms, err);

        step = response != NULL ? login_step(login, response, &next, err) : SASL_FAILED;
    }
    if (step == SASL_DONE && login_lifetime_ms(login) > 0)
        connection->renew_at_ms = clock_monotonic_ms() + login_lifetime_ms(login) / 2;
    login_free(login);
    return step == SASL_DONE;
}

static void give_up(struct connection *connection, struct error *err)
{
    error_prefix(err, "%.200s:%d", connection->host, connection->port);
    connection_close(connection);
}

bool connection_open(struct connection *connection, int64_t deadline_ms, struct error *err)
{
    const struct api_versions_response *response = NULL;

    if (connection->fd >= 0 && clock_monotonic_ms() < connection->renew_at_ms)
        return true;
    connection_close(connection);
    connection->renew_at_ms = NEVER;
    /* Version 0 is the one that needs no negotiating. */
    if (dial(connection, deadline_ms, err) && start_tls(connection, deadline_ms, err))
        response = exchange(connection, API_API_VERSIONS, 0, &(struct api_versions_request){0},
                            deadline_ms, err);
    if (response == NULL || !log_in(connection, deadline_ms, err)) {
        connection->turned_away = connection->fd >= 0 && err->code != ERR_REQUEST_TIMED_OUT;
        give_up(connection, err);
        return false;
    }
    connection->versions = response->api_keys;
    return true;
}

void connection_close(struct connection *connection)
{
    SSL_free(connection->tls);
    connection->tls = NULL;
    if (connection->fd >= 0)
        close(connection->fd);
    connection->fd = -1;
}

static bool choose_version(const struct connection *connection, const struct api *api,
                           int16_t *version, struct error *err)
{
    struct api_version_range ours = {(int16_t)api->key, 0, api->version_max};

    for (size_t i = 0; i < ARRAY_LEN(narrowed); i++)
        if (narrowed[i].api_key == ours.api_key)
            ours = narrowed[i];
    *version = (int16_t)MIN(ours.max_version, api->version_max);
    if (ours.api_key >= API_KEYS_OF_OUR_OWN)
        return true; /* They are not advertised. */

    EACH(theirs, connection->versions) {
        if (theirs->api_key != ours.api_key)
            continue;
        *version = (int16_t)MIN(*version, theirs->max_version);
        if (*version >= MAX(ours.min_version, theirs->min_version))
            return true;
    }
    return fail(err, ERR_UNSUPPORTED_VERSION, "it has no version of %s that this command speaks",
                api->name);
}

void *connection_ask(struct connection *connection, enum api_key api, const void *request,
                     int64_t deadline_ms, struct error *err)
{
    void *response = NULL;
    int16_t version;

    if (choose_version(connection, api_find(api), &version, err))
        response = exchange(connection, api, version, request, deadline_ms, err);
    if (response == NULL)
        give_up(connection, err);
    return response;
}

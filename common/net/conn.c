#include "common/net/conn.h"

#include "common/base/endian.h"
#include "common/net/tls_stream.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    SCRATCH_BYTES = 64 << 10,
    /* A large frame's buffer is at most this many times what has arrived, whatever was promised. */
    GROWTH = 8,
    GROWTH_MAX_BYTES = 8 << 20,
    /* A transfer has stalled if it takes this long over this many bytes. */
    STALL_MS = 3000,
    STRIDE_BYTES = 32 << 10,
    LARGE_OUTPUT_BYTES = 128 << 10,
};

struct pace {
    uint64_t mark_bytes; /* The total at its last stride. */
    int64_t since_ms;
};

struct conn {
    struct loop *loop;
    const struct conn_handler *handler;
    void *context;
    int socket; /* -1 once closed; the task then frees the rest. */
    size_t frame_max_bytes;
    const char *frame_max_name;
    struct event readable;
    struct event writable;
    struct task task;
    struct buffer unread; /* Starts at a frame's length. */
    struct outbox outbox;
    bool holding; /* `unread` starts with a whole frame that has to wait. */

    struct tls_stream *tls; /* Or NULL. */
    void (*secured)(void *context, const SSL *ssl);
    bool handshaking;
    bool draining; /* Reads take only what the stream has in hand. */

    struct conn_limits *limits; /* Or NULL. */
    size_t allowed_bytes;       /* How far a large frame may be read; 0 between them. */
    struct claim claim;
    bool deferred;   /* It does not read until the large frame could be taken. */
    bool starved;    /* It does not read until the claim is granted. */
    bool overflowed; /* Its output was dropped, so nothing more may be written. */
    int64_t claimed_ms;
    uint64_t received_bytes;
    uint64_t reviewed_bytes; /* In both directions. */
    struct pace input_pace;
    struct pace output_pace;
};

/* Small frames are handled where they land, in a buffer that stays in the processor's cache. */
static _Thread_local uint8_t scratch[SCRATCH_BYTES];

static void end_large_frame(struct conn *conn)
{
    if (conn->limits != NULL)
        budget_release(&conn->limits->input, &conn->claim);
    conn->allowed_bytes = 0;
    conn->claimed_ms = 0;
}

static void shut(struct conn *conn)
{
    end_large_frame(conn);
    conn_limit(conn, NULL);
    event_del(&conn->readable);
    event_del(&conn->writable);
    close(conn->socket);
    conn->socket = -1;
    loop_post(conn->loop, &conn->task);
}

static void break_off(struct conn *conn, const struct error *why)
{
    shut(conn);
    conn->handler->on_close(conn->context, why);
}

static enum outbox_state write_output(struct conn *conn, struct error *err)
{
    if (conn->tls == NULL)
        return outbox_write(&conn->outbox, conn->socket, err);
    if (!conn->handshaking)
        return outbox_write_tls(&conn->outbox, conn->tls, err);

    enum tls_progress progress = tls_stream_flush(conn->tls, err);
    if (progress == TLS_ENDED)
        return OUTBOX_BROKEN;
    return progress == TLS_DONE ? OUTBOX_EMPTY : OUTBOX_BLOCKED;
}

void conn_close(struct conn *conn)
{
    struct error ignored;

    if (conn == NULL)
        return;
    if (!conn->overflowed && write_output(conn, &ignored) == OUTBOX_EMPTY && conn->tls != NULL)
        tls_stream_say_goodbye(conn->tls);
    shut(conn);
}

/* Offers each whole frame to the handler, and returns the number of bytes that it took. */
static size_t deliver(struct conn *conn, uint8_t *data, size_t len)
{
    size_t used = 0;

    conn->holding = false;
    while (conn->socket >= 0 && len - used >= FRAME_PREFIX_BYTES) {
        int32_t claimed = load_be32(data + used);
        size_t size = (size_t)claimed;

        if (claimed < 0 || size > conn->frame_max_bytes) {
            struct error err;
            error_set(&err, ERR_INVALID_REQUEST, "a frame claims %d bytes, and %s is %zu%s",
                      claimed, conn->frame_max_name, conn->frame_max_bytes,
                      claimed >> 16 == 0x1603 ? "; this looks like TLS on a plaintext port" : "");
            break_off(conn, &err);
            break;
        }
        if (size > len - used - FRAME_PREFIX_BYTES)
            break;
        if (outbox_full(&conn->outbox) || conn->overflowed ||
            !conn->handler->on_frame(conn->context, data + used + FRAME_PREFIX_BYTES, size)) {
            conn->holding = true;
            break;
        }
        used += FRAME_PREFIX_BYTES + size;
    }
    return used;
}

static void deliver_unread(struct conn *conn)
{
    struct buffer *unread = &conn->unread;
    size_t used = deliver(conn, unread->data, unread->len);

    unread->len -= used;
    if (unread->len == 0) {
        buffer_free(unread);
        end_large_frame(conn);
    } else if (used > 0) {
        memmove(unread->data, unread->data + used, unread->len);
    }
}

static size_t receive_tls(struct conn *conn, uint8_t *into, size_t room)
{
    struct error err;
    ssize_t got = tls_stream_read(conn->tls, into, room, !conn->draining, &err);

    if (got < 0) {
        break_off(conn, &err);
        return 0;
    }
    if (tls_stream_unsent_bytes(conn->tls) > 0 && !event_pending(&conn->writable, EV_WRITE, NULL))
        event_add(&conn->writable, NULL);
    conn->received_bytes += (size_t)got;
    return (size_t)got;
}

/* Returns 0 if there is nothing to read, or the connection has ended. */
static size_t receive(struct conn *conn, uint8_t *into, size_t room)
{
    if (conn->tls != NULL)
        return receive_tls(conn, into, room);

    ssize_t got = recv(conn->socket, into, room, 0);
    struct error err;

    if (got > 0) {
        conn->received_bytes += (size_t)got;
        return (size_t)got;
    }
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (got < 0)
        error_set_errno(&err, ERR_NETWORK_EXCEPTION, "cannot receive");
    else
        error_set(&err, ERR_NETWORK_EXCEPTION, "the other side closed the connection");
    break_off(conn, &err);
    return 0;
}

static void read_small(struct conn *conn)
{
    size_t len = conn->unread.len;
    size_t got = receive(conn, scratch + len, SCRATCH_BYTES - len);

    if (got == 0)
        return;
    if (len > 0)
        memcpy(scratch, conn->unread.data, len);
    buffer_free(&conn->unread);
    len += got;

    size_t used = deliver(conn, scratch, len);
    buffer_append(&conn->unread, scratch + used, len - used);
}

/* A frame that drew on the budget and then waited for its own connection would hold up all others.
 */
static bool may_begin_to_draw(struct conn *conn)
{
    struct slice head = {conn->unread.data + FRAME_PREFIX_BYTES,
                         conn->unread.len - FRAME_PREFIX_BYTES};

    return !outbox_full(&conn->outbox) && conn->limits->on_large_frame(conn->context, head);
}

/* Lets a large frame be read further, unless it has to wait or has been closed. */
static bool allow_more(struct conn *conn, size_t frame_bytes)
{
    struct buffer *unread = &conn->unread;
    size_t grown = MIN(GROWTH * unread->len, unread->len + GROWTH_MAX_BYTES);
    size_t wanted = MIN(frame_bytes, MAX(grown, SCRATCH_BYTES));
    bool draws = wanted > SCRATCH_BYTES; /* Up to there it costs no more than a small frame. */

    conn->deferred =
        draws && conn->limits != NULL && conn->claim.lane == NULL && !may_begin_to_draw(conn);
    if (conn->socket < 0)
        return false;
    conn->starved = draws && conn->limits != NULL && !conn->deferred &&
                    !budget_claim(&conn->limits->input, &conn->claim, frame_bytes, wanted);
    if (conn->deferred || conn->starved) {
        event_del(&conn->readable);
        return false;
    }
    if (wanted > unread->capacity) {
        unread->data = xrealloc(unread->data, wanted);
        unread->capacity = wanted;
    }
    conn->allowed_bytes = wanted;
    return true;
}

/* Reads no further than the frame's end, so that the buffer is exactly that frame. */
static void read_large(struct conn *conn, size_t frame_bytes)
{
    struct buffer *unread = &conn->unread;

    while (unread->len < frame_bytes) {
        if (unread->len >= conn->allowed_bytes && !allow_more(conn, frame_bytes))
            return;

        size_t room = conn->allowed_bytes - unread->len;
        size_t got = receive(conn, unread->data + unread->len, room);
        unread->len += got;
        if (got < room)
            return;
    }
    deliver_unread(conn);
}

/* The size of the partly read frame if the scratch buffer cannot hold it, and otherwise 0. */
static size_t large_frame_bytes(const struct conn *conn)
{
    if (conn->socket < 0 || conn->holding || conn->unread.len < FRAME_PREFIX_BYTES)
        return 0;
    size_t size = FRAME_PREFIX_BYTES + (size_t)load_be32(conn->unread.data);
    return size > SCRATCH_BYTES ? size : 0;
}

static void read_frames(struct conn *conn)
{
    if (large_frame_bytes(conn) == 0)
        read_small(conn);

    size_t frame_bytes = large_frame_bytes(conn);
    if (frame_bytes > 0)
        read_large(conn, frame_bytes);
}

/* TLS comes in records, so the stream may have taken more from the socket than was asked for. No
 * event will tell of that. The socket is left alone, or a fast sender could keep us here. */
static void drain_tls(struct conn *conn)
{
    conn->draining = true;
    while (conn->socket >= 0 && !conn->handshaking && !conn->holding && !conn->deferred &&
           !conn->starved && tls_stream_has_input(conn->tls))
        read_frames(conn);
    conn->draining = false;
}

static void shake_hands(struct conn *conn)
{
    struct error err;
    enum tls_progress progress = tls_stream_handshake(conn->tls, &err);

    if (progress == TLS_ENDED) {
        break_off(conn, &err);
        return;
    }
    loop_post(conn->loop, &conn->task);
    conn->handshaking = progress == TLS_WAITING;
    if (progress == TLS_DONE && conn->secured != NULL)
        conn->secured(conn->context, tls_stream_ssl(conn->tls));
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    struct conn *conn = argument;

    (void)fd, (void)what;
    /* Stopping only now spares two system calls for each client that waits for its answer. */
    if (conn->holding) {
        event_del(&conn->readable);
        return;
    }
    if (conn->handshaking)
        shake_hands(conn);
    else
        read_frames(conn);
    if (conn->tls != NULL)
        drain_tls(conn);
}

static void on_writable(evutil_socket_t fd, short what, void *argument)
{
    struct conn *conn = argument;

    (void)fd, (void)what;
    loop_post(conn->loop, &conn->task);
}

static void service(struct task *task)
{
    struct conn *conn = CONTAINER_OF(task, struct conn, task);
    struct error err;

    if (conn->socket < 0) {
        buffer_free(&conn->unread);
        outbox_free(&conn->outbox);
        tls_stream_free(conn->tls);
        free(conn);
        return;
    }

    if (conn->overflowed) {
        error_set(&err, ERR_POLICY_VIOLATION,
                  "its response is large, and unread ones already take twice "
                  "queued.max.response.bytes");
        break_off(conn, &err);
        return;
    }

    enum outbox_state state = write_output(conn, &err);
    if (state == OUTBOX_BROKEN) {
        break_off(conn, &err);
        return;
    }
    if (conn->limits != NULL)
        outbox_count(&conn->outbox, &conn->limits->output);
    if (state == OUTBOX_BLOCKED)
        event_add(&conn->writable, NULL);
    if ((conn->deferred || conn->starved) && allow_more(conn, large_frame_bytes(conn)))
        event_add(&conn->readable, NULL);
    if (conn->holding) {
        deliver_unread(conn);
        if (conn->socket >= 0 && !conn->holding)
            event_add(&conn->readable, NULL);
    }
    if (conn->tls != NULL)
        drain_tls(conn);
}

struct conn *conn_new(struct loop *loop, int socket, size_t frame_max_bytes,
                      const struct conn_handler *handler, void *context)
{
    struct conn *conn = xmalloc(sizeof *conn);
    const int on = 1;

    *conn = (struct conn){.loop = loop,
                          .handler = handler,
                          .context = context,
                          .socket = socket,
                          .frame_max_bytes = frame_max_bytes,
                          .frame_max_name = "socket.request.max.bytes",
                          .task.run = service,
                          .claim = {.loop = loop, .granted = &conn->task}};
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    event_assign(&conn->readable, loop_base(loop), socket, EV_READ | EV_PERSIST, on_readable, conn);
    event_assign(&conn->writable, loop_base(loop), socket, EV_WRITE, on_writable, conn);
    event_add(&conn->readable, NULL);
    return conn;
}

void conn_secure(struct conn *conn, SSL *ssl, void (*secured)(void *context, const SSL *ssl))
{
    conn->tls = tls_stream_new(ssl, conn->socket);
    conn->secured = secured;
    conn->handshaking = true;
    event_active(&conn->readable, EV_READ, 0); /* A client speaks first. */
}

void conn_cap_frames(struct conn *conn, size_t max_bytes, const char *name)
{
    conn->frame_max_bytes = max_bytes;
    conn->frame_max_name = name;
}

void conn_limit(struct conn *conn, struct conn_limits *limits)
{
    INVARIANT(conn->claim.lane == NULL);
    outbox_uncount(&conn->outbox);
    conn->limits = limits;
}

static bool has_stalled(struct pace *pace, bool under_way, uint64_t total_bytes, int64_t elapsed_ms)
{
    if (!under_way || total_bytes - pace->mark_bytes >= STRIDE_BYTES)
        *pace = (struct pace){total_bytes, 0};
    else
        pace->since_ms += elapsed_ms;
    return pace->since_ms >= STALL_MS;
}

/* Our writes alone would hide a steady reader: a socket is writable again only once a good part of
 * its buffer, which may have megabytes, is free. */
static uint64_t taken_bytes(const struct conn *conn)
{
    int in_kernel_bytes = 0;

    if (conn->outbox.counted_bytes > 0)
        ioctl(conn->socket, SIOCOUTQ, &in_kernel_bytes);
    return conn->outbox.written_bytes - (uint64_t)in_kernel_bytes;
}

enum conn_health conn_review(struct conn *conn, int64_t elapsed_ms)
{
    const struct conn_limits *limits = conn->limits;
    const struct outbox *outbox = &conn->outbox;
    uint64_t output_bytes = taken_bytes(conn);
    uint64_t moved_bytes = conn->received_bytes + output_bytes;
    bool quiet = moved_bytes == conn->reviewed_bytes && !conn->starved;
    bool draws = conn->claim.lane != NULL && !conn->starved;
    bool input_stalled =
        has_stalled(&conn->input_pace, draws && !conn->holding, conn->received_bytes, elapsed_ms);
    bool output_stalled =
        has_stalled(&conn->output_pace, outbox->counted_bytes > 0, output_bytes, elapsed_ms);

    conn->reviewed_bytes = moved_bytes;
    conn->claimed_ms += draws ? elapsed_ms : 0;
    if (draws && (input_stalled || conn->claimed_ms > limits->frame_max_ms) &&
        budget_is_wanted(&limits->input, &conn->claim))
        return CONN_HOGS_INPUT;
    if (output_stalled &&
        (backlog_lacks_memory(&limits->output) ||
         (outbox_counts_spans(outbox) && backlog_lacks_descriptors(&limits->output))))
        return CONN_HOGS_OUTPUT;
    return quiet ? CONN_QUIET : CONN_ACTIVE;
}

void conn_resume(struct conn *conn)
{
    if (conn->holding || conn->deferred)
        loop_post(conn->loop, &conn->task);
}

/* Large output counts before it is written, since one turn of the loop may answer a whole crowd.
 * Reviews close those who do not read, but a burst could take any amount of memory before then. */
static void count_if_large(struct conn *conn)
{
    struct outbox *outbox = &conn->outbox;
    size_t own_bytes = outbox->queued.bytes.len;

    if (conn->limits == NULL || (own_bytes <= LARGE_OUTPUT_BYTES && outbox->splices_adopted == 0))
        return;

    struct backlog *backlog = &conn->limits->output;
    outbox_count(outbox, backlog);
    if (own_bytes <= LARGE_OUTPUT_BYTES || (backlog->bytes - own_bytes) / 2 <= backlog->max_bytes)
        return;
    /* What the socket takes at once is no burden. */
    if (!conn->overflowed && write_output(conn, &(struct error){0}) == OUTBOX_EMPTY) {
        outbox_count(outbox, backlog);
    } else {
        outbox_free(outbox);
        conn->overflowed = true;
    }
}

void conn_send_response(struct conn *conn, const struct request_header *header,
                        const void *response)
{
    frame_encode_response(header, response, &conn->outbox.queued);
    outbox_adopt_spans(&conn->outbox);
    count_if_large(conn);
    loop_post(conn->loop, &conn->task);
}

void conn_send_bytes(struct conn *conn, struct slice frames)
{
    buffer_append(&conn->outbox.queued.bytes, frames.data, frames.len);
    count_if_large(conn);
    loop_post(conn->loop, &conn->task);
}

#include "common/net/outbox.h"

#include "common/base/file_io.h"
#include "common/net/tls_stream.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

enum {
    FULL_BYTES = 256 << 10,
    KEPT_BYTES = 2 << 10, /* An idle connection holds no larger buffer. */
    SLOTS_MAX = 1 << 20,
};

void backlog_init(struct backlog *backlog, size_t max_bytes, size_t max_descriptors,
                  size_t descriptor_limit)
{
    size_t slots = MIN(descriptor_limit, SLOTS_MAX);

    /* Descriptors are numbered from the bottom, so few pages of this are ever touched. */
    *backlog = (struct backlog){.max_bytes = max_bytes,
                                .max_descriptors = MIN(max_descriptors, slots / 2),
                                .spans = xcalloc(slots, sizeof *backlog->spans),
                                .slots = slots};
}

void backlog_free(struct backlog *backlog)
{
    free((void *)backlog->spans);
}

static _Atomic uint32_t *spans_of_file(const struct outbox *outbox, size_t splice)
{
    const struct file_span *span = outbox->queued.splices.items[splice].external;

    return &outbox->backlog->spans[(size_t)span->fd % outbox->backlog->slots];
}

static void count_span(struct outbox *outbox, size_t splice)
{
    if ((*spans_of_file(outbox, splice))++ == 0)
        outbox->backlog->descriptors++;
}

static void uncount_span(struct outbox *outbox, size_t splice)
{
    if (--*spans_of_file(outbox, splice) == 0)
        outbox->backlog->descriptors--;
}

void outbox_adopt_spans(struct outbox *outbox)
{
    while (outbox->splices_adopted < outbox->queued.splices.count) {
        struct splice *splice = &outbox->queued.splices.items[outbox->splices_adopted++];
        struct file_span *original = splice->external;

        INVARIANT(original->len == splice->len);
        splice->external = xmemdup(original, sizeof *original);
        *original = (struct file_span){0};
    }
}

bool outbox_full(const struct outbox *outbox)
{
    return outbox->queued.bytes.len >= FULL_BYTES || outbox->queued.splices.count > 0;
}

static void drop_first_span(struct outbox *outbox)
{
    struct file_span *span = outbox->queued.splices.items[outbox->splices_sent++].external;

    file_span_release(span);
    free(span);
}

static void finish_first_span(struct outbox *outbox)
{
    if (outbox_counts_spans(outbox))
        uncount_span(outbox, outbox->splices_sent);
    drop_first_span(outbox);
}

static void start_afresh(struct outbox *outbox)
{
    struct encoded *queued = &outbox->queued;

    if (queued->bytes.capacity > KEPT_BYTES)
        encoded_free(queued);
    queued->bytes.len = queued->splices.count = 0;
    outbox->bytes_sent = outbox->splices_sent = outbox->splices_adopted = outbox->splices_counted =
        0;
}

/* The frame's length is already promised, so closing is the only way to take it back. */
static bool refuse_truncated(struct error *err)
{
    return fail(err, ERR_NOT_LEADER_OR_FOLLOWER, "the log was truncated during a response");
}

static enum outbox_state stopped(struct error *err)
{
    if (errno == EAGAIN || errno == EINTR)
        return OUTBOX_BLOCKED;
    error_set_errno(err, ERR_NETWORK_EXCEPTION, "cannot send");
    return OUTBOX_BROKEN;
}

static enum outbox_state write_bytes(struct outbox *outbox, int socket, size_t end, int flags,
                                     struct error *err)
{
    if (outbox->bytes_sent == end)
        return OUTBOX_EMPTY;

    ssize_t sent = send(socket, outbox->queued.bytes.data + outbox->bytes_sent,
                        end - outbox->bytes_sent, MSG_NOSIGNAL | flags);
    if (sent < 0)
        return stopped(err);
    outbox->bytes_sent += (size_t)sent;
    outbox->written_bytes += (size_t)sent;
    return outbox->bytes_sent == end ? OUTBOX_EMPTY : OUTBOX_BLOCKED;
}

static enum outbox_state write_span(struct outbox *outbox, struct file_span *span, int socket,
                                    struct error *err)
{
    ssize_t sent =
        file_span_intact(span) ? sendfile(socket, span->fd, &span->position, span->len) : 0;

    if (sent < 0)
        return stopped(err);
    if (sent == 0) {
        refuse_truncated(err);
        return OUTBOX_BROKEN;
    }
    span->len -= (size_t)sent;
    outbox->written_bytes += (size_t)sent;
    return span->len == 0 ? OUTBOX_EMPTY : OUTBOX_BLOCKED;
}

enum outbox_state outbox_write(struct outbox *outbox, int socket, struct error *err)
{
    struct encoded *queued = &outbox->queued;
    enum outbox_state state;

    while (outbox->splices_sent < queued->splices.count) {
        const struct splice *splice = &queued->splices.items[outbox->splices_sent];

        state = write_bytes(outbox, socket, splice->position, MSG_MORE, err);
        if (state == OUTBOX_EMPTY)
            state = write_span(outbox, splice->external, socket, err);
        if (state != OUTBOX_EMPTY)
            return state;
        finish_first_span(outbox);
    }
    state = write_bytes(outbox, socket, queued->bytes.len, 0, err);
    if (state == OUTBOX_EMPTY)
        start_afresh(outbox);
    return state;
}

static bool has_unsent_span(const struct outbox *outbox)
{
    return outbox->splices_sent < outbox->queued.splices.count;
}

static bool has_unsent(const struct outbox *outbox)
{
    return outbox->bytes_sent < outbox->queued.bytes.len || has_unsent_span(outbox);
}

/* Up to `max_bytes` of those that come before the next span. */
static struct slice take_bytes(struct outbox *outbox, size_t max_bytes)
{
    const struct encoded *queued = &outbox->queued;
    size_t end = has_unsent_span(outbox) ? queued->splices.items[outbox->splices_sent].position
                                         : queued->bytes.len;
    struct slice bytes = {queued->bytes.data + outbox->bytes_sent,
                          MIN(end - outbox->bytes_sent, max_bytes)};

    outbox->bytes_sent += bytes.len;
    return bytes;
}

/* Moves the front of the next span to the end of `piece`. */
static bool take_from_span(struct outbox *outbox, struct buffer *piece, struct error *err)
{
    struct file_span *span = outbox->queued.splices.items[outbox->splices_sent].external;
    size_t len = MIN(span->len, piece->capacity - piece->len);
    enum read_result result =
        file_read_at(span->fd, piece->data + piece->len, len, span->position, FILE_WAIT);

    /* Asked after the read, because the mark falls before the file changes. */
    if (!file_span_intact(span))
        return refuse_truncated(err);
    if (result != READ_DONE)
        return fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot read a log segment");
    piece->len += len;
    span->position += (int64_t)len;
    span->len -= len;
    if (span->len == 0)
        finish_first_span(outbox);
    return true;
}

/* Bytes and spans share records, so that all but the last of a response are full. */
static bool gather(struct outbox *outbox, struct buffer *piece, struct error *err)
{
    while (piece->len < piece->capacity && has_unsent(outbox)) {
        struct slice bytes = take_bytes(outbox, piece->capacity - piece->len);

        if (bytes.len > 0) {
            memcpy(piece->data + piece->len, bytes.data, bytes.len);
            piece->len += bytes.len;
        } else if (!take_from_span(outbox, piece, err)) {
            return false;
        }
    }
    return true;
}

static enum tls_progress write_piece(struct outbox *outbox, struct tls_stream *stream,
                                     struct error *err)
{
    uint8_t room[TLS_PIECE_BYTES];
    struct buffer gathered = {room, 0, sizeof room};

    if (has_unsent_span(outbox) && !gather(outbox, &gathered, err))
        return TLS_ENDED;

    struct slice piece =
        gathered.len > 0 ? buffer_slice(&gathered) : take_bytes(outbox, TLS_PIECE_BYTES);
    return piece.len > 0 ? tls_stream_write(stream, piece, has_unsent(outbox), err) : TLS_DONE;
}

enum outbox_state outbox_write_tls(struct outbox *outbox, struct tls_stream *stream,
                                   struct error *err)
{
    enum tls_progress progress = tls_stream_flush(stream, err);

    while (progress == TLS_DONE && has_unsent(outbox))
        progress = write_piece(outbox, stream, err);
    if (!has_unsent(outbox))
        start_afresh(outbox);
    outbox->written_bytes = tls_stream_sent_bytes(stream);
    outbox->sealed_bytes = tls_stream_unsent_bytes(stream);
    if (progress == TLS_ENDED)
        return OUTBOX_BROKEN;
    return progress == TLS_DONE ? OUTBOX_EMPTY : OUTBOX_BLOCKED;
}

static void count_bytes_as(struct outbox *outbox, size_t bytes)
{
    /* A fall wraps around, to the right sum. */
    if (bytes != outbox->counted_bytes)
        outbox->backlog->bytes += bytes - outbox->counted_bytes;
    outbox->counted_bytes = bytes;
}

void outbox_count(struct outbox *outbox, struct backlog *backlog)
{
    outbox->backlog = backlog;
    count_bytes_as(outbox, outbox->queued.bytes.len + outbox->sealed_bytes);
    for (size_t i = MAX(outbox->splices_sent, outbox->splices_counted); i < outbox->splices_adopted;
         i++)
        count_span(outbox, i);
    outbox->splices_counted = outbox->splices_adopted;
}

void outbox_uncount(struct outbox *outbox)
{
    count_bytes_as(outbox, 0);
    while (outbox_counts_spans(outbox))
        uncount_span(outbox, --outbox->splices_counted);
    outbox->backlog = NULL;
}

void outbox_free(struct outbox *outbox)
{
    outbox_uncount(outbox);
    while (outbox->splices_sent < outbox->splices_adopted)
        drop_first_span(outbox);
    encoded_free(&outbox->queued);
    *outbox = (struct outbox){0};
}

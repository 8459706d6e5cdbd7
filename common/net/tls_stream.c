#include "common/net/tls_stream.h"

#include "common/base/buffer.h"
#include "common/net/tls_handshake.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>
#include <sys/socket.h>

enum {
    RECORD_BYTES = 16 << 10,
    /* Ciphertext passes through the stack, in a buffer with room for a piece's headers and tags. */
    STAGE_BYTES = TLS_PIECE_BYTES + (2 << 10),
    /* Far above a piece or a handshake. A peer that provokes alerts and reads none gets here. */
    UNSENT_MAX_BYTES = 1 << 20,
    KEY_LIFE_RECORDS = 1 << 23,
};

struct tls_stream {
    SSL *ssl;
    int socket;
    struct error *end; /* Why it has ended, once it has. */

    struct slice input;   /* Received, and not yet asked for by OpenSSL. */
    uint8_t *kept_input;  /* What that points into between calls. */
    struct buffer unsent; /* From `unsent_from` on. */
    size_t unsent_from;
    uint64_t sent_bytes;
    uint64_t key_records;
    uint64_t key_life_records;

    /* For the length of a call. */
    uint8_t *stage;
    size_t receivable_bytes; /* 0 once the socket has run dry. */
    size_t staged_bytes;     /* Of output. */
    bool staging_output;
    bool socket_ended;
    int socket_errno;
};

/* What OpenSSL sees instead of the socket ------------------------------------------------------ */

static void receive(struct tls_stream *stream)
{
    size_t wanted = MIN(stream->receivable_bytes, STAGE_BYTES);
    ssize_t got = recv(stream->socket, stream->stage, wanted, 0);

    if (got > 0) {
        stream->input = (struct slice){stream->stage, (size_t)got};
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        stream->socket_ended = true;
        stream->socket_errno = got == 0 ? 0 : errno;
    }
    stream->receivable_bytes = got == (ssize_t)wanted ? stream->receivable_bytes - wanted : 0;
}

static int give_input(BIO *bio, char *out, size_t room, size_t *given)
{
    struct tls_stream *stream = BIO_get_data(bio);
    struct slice part;

    BIO_clear_retry_flags(bio);
    if (stream->input.len == 0 && stream->receivable_bytes > 0)
        receive(stream);
    *given = MIN(room, stream->input.len);
    if (*given == 0 || !slice_take(&stream->input, *given, &part)) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, part.data, part.len);
    return 1;
}

static int take_output(BIO *bio, const char *data, size_t len, size_t *taken)
{
    struct tls_stream *stream = BIO_get_data(bio);

    BIO_clear_retry_flags(bio);
    *taken = len;
    if (stream->staging_output && len <= STAGE_BYTES - stream->staged_bytes) {
        memcpy(stream->stage + stream->staged_bytes, data, len);
        stream->staged_bytes += len;
        return 1;
    }
    if (stream->staging_output) { /* The peer has asked for short records, which take more room. */
        buffer_append(&stream->unsent, stream->stage, stream->staged_bytes);
        stream->staged_bytes = 0;
        stream->staging_output = false;
    }
    buffer_append(&stream->unsent, data, len);
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *method;

static void make_method(void)
{
    method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "rookery");
    INVARIANT(method != NULL && BIO_meth_set_read_ex(method, give_input) &&
              BIO_meth_set_write_ex(method, take_output) && BIO_meth_set_ctrl(method, control));
}

/* ---------------------------------------------------------------------------------------------- */

struct tls_stream *tls_stream_new(SSL *ssl, int socket)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct tls_stream *stream = xmalloc(sizeof *stream);

    pthread_once(&once, make_method);
    BIO *bio = BIO_new(method);
    INVARIANT(bio != NULL);
    *stream =
        (struct tls_stream){.ssl = ssl, .socket = socket, .key_life_records = KEY_LIFE_RECORDS};
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_clear_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
    return stream;
}

void tls_stream_free(struct tls_stream *stream)
{
    if (stream == NULL)
        return;
    SSL_free(stream->ssl);
    buffer_free(&stream->unsent);
    free(stream->kept_input);
    free(stream->end);
    free(stream);
}

const SSL *tls_stream_ssl(const struct tls_stream *stream)
{
    return stream->ssl;
}

void tls_stream_set_key_life(struct tls_stream *stream, uint64_t records)
{
    stream->key_life_records = records;
}

/* Sends what the socket takes, and leaves the rest in `bytes`. */
static enum tls_progress transmit(struct tls_stream *stream, struct slice *bytes, int flags,
                                  struct error *err)
{
    if (bytes->len == 0)
        return TLS_DONE;

    ssize_t sent = send(stream->socket, bytes->data, bytes->len, MSG_NOSIGNAL | flags);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        error_set_errno(err, ERR_NETWORK_EXCEPTION, "cannot send");
        return TLS_ENDED;
    }
    if (sent > 0) {
        stream->sent_bytes += (size_t)sent;
        *bytes = (struct slice){bytes->data + sent, bytes->len - (size_t)sent};
    }
    return bytes->len == 0 ? TLS_DONE : TLS_WAITING;
}

enum tls_progress tls_stream_flush(struct tls_stream *stream, struct error *err)
{
    if (stream->unsent.len == 0)
        return TLS_DONE;

    struct slice rest = {stream->unsent.data + stream->unsent_from,
                         stream->unsent.len - stream->unsent_from};
    enum tls_progress progress = transmit(stream, &rest, 0, err);

    stream->unsent_from = rest.len > 0 ? stream->unsent.len - rest.len : 0;
    if (rest.len == 0)
        buffer_free(&stream->unsent);
    return progress;
}

static void end_with(struct tls_stream *stream, const struct error *why)
{
    if (stream->end == NULL)
        stream->end = xmemdup(why, sizeof *why);
    tls_stream_flush(stream, &(struct error){0}); /* An alert tells the other side why. */
}

static void note_failure(struct tls_stream *stream, int ssl_error)
{
    struct error why;

    errno = stream->socket_errno;
    if (tls_explain_failure(stream->ssl, ssl_error, &why))
        why.code = ERR_POLICY_VIOLATION;
    end_with(stream, &why);
}

/* After a call of OpenSSL's that did not succeed. */
static void note_stop(struct tls_stream *stream, int result)
{
    int ssl_error = SSL_get_error(stream->ssl, result);

    if (ssl_error != SSL_ERROR_WANT_READ)
        note_failure(stream, ssl_error);
    else if (stream->socket_ended)
        note_failure(stream, SSL_ERROR_SYSCALL);
}

static void begin_input(struct tls_stream *stream, uint8_t *stage, size_t receivable_bytes)
{
    stream->stage = stage;
    stream->receivable_bytes = receivable_bytes;
    ERR_clear_error();
}

static void end_input(struct tls_stream *stream)
{
    struct slice input = stream->input;
    uint8_t *kept = input.len > 0 ? xmemdup(input.data, input.len) : NULL;

    free(stream->kept_input);
    stream->kept_input = kept;
    stream->input.data = kept;
    stream->stage = NULL;
    stream->receivable_bytes = 0;
    if (stream->unsent.len > UNSENT_MAX_BYTES)
        end_with(stream, &(struct error){ERR_POLICY_VIOLATION, "the peer reads no TLS alerts"});
}

static enum tls_progress ended(const struct tls_stream *stream, struct error *err)
{
    *err = *stream->end;
    return TLS_ENDED;
}

enum tls_progress tls_stream_handshake(struct tls_stream *stream, struct error *err)
{
    uint8_t stage[RECORD_BYTES];

    begin_input(stream, stage, sizeof stage);
    int result = SSL_do_handshake(stream->ssl);
    if (result != 1)
        note_stop(stream, result);
    end_input(stream);
    if (stream->end != NULL)
        return ended(stream, err);
    return result == 1 ? TLS_DONE : TLS_WAITING;
}

ssize_t tls_stream_read(struct tls_stream *stream, uint8_t *into, size_t room, bool may_receive,
                        struct error *err)
{
    uint8_t stage[STAGE_BYTES];
    size_t len = 0;

    /* Enough to finish the record that fills the room, and so little more that keeping it is cheap.
     */
    begin_input(stream, stage, may_receive ? room + room / 256 + RECORD_BYTES : 0);
    while (len < room && stream->end == NULL) {
        size_t got = 0;
        int result = SSL_read_ex(stream->ssl, into + len, room - len, &got);

        if (result != 1) {
            note_stop(stream, result);
            break;
        }
        len += got;
        if (stream->receivable_bytes == 0 && !tls_stream_has_input(stream))
            break;
    }
    end_input(stream);
    if (len > 0 || stream->end == NULL)
        return (ssize_t)len;
    ended(stream, err);
    return -1;
}

bool tls_stream_has_input(const struct tls_stream *stream)
{
    return stream->input.len > 0 || stream->end != NULL || SSL_pending(stream->ssl) > 0;
}

static void age_key(struct tls_stream *stream, size_t bytes)
{
    stream->key_records += bytes / RECORD_BYTES + 1;
    if (stream->key_records > stream->key_life_records &&
        SSL_version(stream->ssl) == TLS1_3_VERSION &&
        SSL_key_update(stream->ssl, SSL_KEY_UPDATE_NOT_REQUESTED))
        stream->key_records = 0;
}

enum tls_progress tls_stream_write(struct tls_stream *stream, struct slice piece, bool more,
                                   struct error *err)
{
    uint8_t stage[STAGE_BYTES];
    size_t written;

    INVARIANT(stream->unsent.len == 0 && piece.len > 0 && piece.len <= TLS_PIECE_BYTES);
    if (stream->end != NULL)
        return ended(stream, err);

    age_key(stream, piece.len);
    ERR_clear_error();
    stream->stage = stage;
    stream->staging_output = true;
    int result = SSL_write_ex(stream->ssl, piece.data, piece.len, &written);
    struct slice sealed = {stage, stream->staged_bytes};
    stream->stage = NULL;
    stream->staging_output = false;
    stream->staged_bytes = 0;

    if (result != 1) {
        note_failure(stream, SSL_get_error(stream->ssl, result));
        return ended(stream, err);
    }
    if (stream->unsent.len > 0)
        return tls_stream_flush(stream, err);

    enum tls_progress progress = transmit(stream, &sealed, more ? MSG_MORE : 0, err);
    if (progress == TLS_WAITING)
        buffer_append(&stream->unsent, sealed.data, sealed.len);
    return progress;
}

size_t tls_stream_unsent_bytes(const struct tls_stream *stream)
{
    return stream->unsent.len - stream->unsent_from;
}

uint64_t tls_stream_sent_bytes(const struct tls_stream *stream)
{
    return stream->sent_bytes;
}

void tls_stream_say_goodbye(struct tls_stream *stream)
{
    if (stream->end != NULL || stream->unsent.len > 0 || !SSL_is_init_finished(stream->ssl))
        return;
    SSL_shutdown(stream->ssl);
    ERR_clear_error();
    tls_stream_flush(stream, &(struct error){0});
}

/* tls_stream.h - TLS over a non-blocking socket, with one system call for many records.
 *
 * OpenSSL by itself writes each record with a call of its own, and reading ahead makes it move all
 * that it has read after every record. So it is given memory to work on, and the socket is ours.
 *
 * Owns:   the SSL, but not the socket. While idle it holds no buffer.
 * Thread: one at a time.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/error.h"
#include "common/base/slice.h"

#include <openssl/types.h>

enum {
    /* The most to write at once: whole records, and few enough to stay in the processor's cache. */
    TLS_PIECE_BYTES = 128 << 10
};

/* With TLS_ENDED, the code is ERR_NETWORK_EXCEPTION if the other side simply left. */
enum tls_progress {
    TLS_DONE,
    TLS_WAITING,
    TLS_ENDED,
};

struct tls_stream;

/* `ssl` is from tls_context_accept or tls_context_connect. */
struct tls_stream *tls_stream_new(SSL *ssl, int socket) ALLOCATES;

/* Takes NULL. */
void tls_stream_free(struct tls_stream *stream);

const SSL *tls_stream_ssl(const struct tls_stream *stream);

/* Call it whenever the socket is readable, until it is done, and flush after each call. */
enum tls_progress tls_stream_handshake(struct tls_stream *stream, struct error *err);

/* Like recv(), but 0 means nothing for now and -1 the end. Unless `may_receive`, it gives only what
 * it has already taken from the socket. */
ssize_t tls_stream_read(struct tls_stream *stream, uint8_t *into, size_t room, bool may_receive,
                        struct error *err);

/* Whether a read would make progress that the socket does not announce. */
bool tls_stream_has_input(const struct tls_stream *stream);

/* Only after a flush that is done. Takes all of `piece`, and is TLS_WAITING if it had to keep some.
 * `more` says that another piece follows at once. */
enum tls_progress tls_stream_write(struct tls_stream *stream, struct slice piece, bool more,
                                   struct error *err);
enum tls_progress tls_stream_flush(struct tls_stream *stream, struct error *err);

/* Both are of ciphertext. A read too may leave something to send. */
size_t tls_stream_unsent_bytes(const struct tls_stream *stream);
uint64_t tls_stream_sent_bytes(const struct tls_stream *stream);

/* Tells the other side that the end is meant, if the socket takes that at once. */
void tls_stream_say_goodbye(struct tls_stream *stream);

/* In TLS 1.3 our key is replaced after this many records. The default is well within what AES-GCM
 * is good for, which a follower's connection would pass in a few hundred gigabytes. */
void tls_stream_set_key_life(struct tls_stream *stream, uint64_t records);

/* conn.h - A socket that carries length-prefixed frames, in the clear or through TLS.
 *
 * Owns:   the socket. An idle connection holds no receive buffer.
 * Thread: the loop's. No callback runs from within these calls.
 */
#pragma once

#include "common/net/budget.h"
#include "common/net/outbox.h"
#include "common/protocol/frame.h"

#include <openssl/types.h>

struct conn;

struct conn_handler {
    /* The frame, without its length, may be changed in place and lasts for the call. Return false
     * to be offered it again after conn_resume; nothing more is read until then. */
    bool (*on_frame)(void *context, uint8_t *frame, size_t len);

    /* The connection is gone. The code is ERR_NETWORK_EXCEPTION if the other side simply left. */
    void (*on_close)(void *context, const struct error *why);
};

struct conn *conn_new(struct loop *loop, int socket, size_t frame_max_bytes,
                      const struct conn_handler *handler, void *context);

/* Straight after conn_new: takes over `ssl`, and speaks TLS. Output waits for the handshake.
 * `secured`, unless it is NULL, runs between that and the first frame, and may close. */
void conn_secure(struct conn *conn, SSL *ssl, void (*secured)(void *context, const SSL *ssl));

/* Replaces `frame_max_bytes`. `name` is what the error calls that limit, and is not copied. */
void conn_cap_frames(struct conn *conn, size_t max_bytes, const char *name);

/* What the connections of clients share. */
struct conn_limits {
    struct budget input;
    struct backlog output;
    int64_t frame_max_ms; /* How long a frame may hold input that others wait for. */

    /* Sees the start of a frame before it draws on `input`. It may lift the limits, or close.
     * False if on_frame would not take it now: it is then left unread until conn_resume. */
    bool (*on_large_frame)(void *context, struct slice head);
};

/* Holds it to the limits, or with NULL to none, as at first. Not while a frame draws on them. */
void conn_limit(struct conn *conn, struct conn_limits *limits);

enum conn_health {
    CONN_ACTIVE,
    CONN_QUIET,      /* No byte has moved, and not because we have stopped it for lack of room. */
    CONN_HOGS_INPUT, /* For both: it holds what is in short supply, and is too slow to free it. */
    CONN_HOGS_OUTPUT,
};

/* For one that has limits: how it has done since the last review, `elapsed_ms` ago. */
enum conn_health conn_review(struct conn *conn, int64_t elapsed_ms);

/* Sends what it can of the queued output and lets go, without calling on_close. Takes NULL. */
void conn_close(struct conn *conn);

void conn_resume(struct conn *conn);

/* Output is written at the end of the loop's turn, so the replies to one read share one write.
 * External records are a struct file_span each, which the connection takes over. */
void conn_send_response(struct conn *conn, const struct request_header *header,
                        const void *response);
void conn_send_bytes(struct conn *conn, struct slice frames);

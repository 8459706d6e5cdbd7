/* link.h - A connection to a broker on loopback.
 *
 * Owns:   the socket, and the bytes received on it.
 * Thread: one at a time.
 */
#pragma once

#include "common/protocol/frame.h"

#define CLIENT_ID "bench"

enum {
    /* Under replica.lag.time.max.ms, so a follower cannot leave the ISR and return unnoticed. */
    LINK_TIMEOUT_MS = 20000
};

struct link {
    int fd;
    struct tls_stream *tls; /* Or NULL. */
    uint16_t port;
    struct buffer received;
    size_t taken_bytes; /* Of `received`. */
};

/* Makes all later links speak TLS, and trust what is in that file. */
bool link_use_tls(const char *trust_store, struct error *err);

/* Call link_close whether or not this succeeds. */
bool link_open(struct link *link, uint16_t port, struct error *err);
void link_close(struct link *link);

/* Reads once, waiting if nothing has arrived. Frames taken earlier become invalid. */
bool link_receive(struct link *link, struct error *err);

/* Sends what the socket takes of the two parts, and adds that to `sent_bytes`. */
bool link_offer(struct link *link, struct slice first, struct slice second, size_t *sent_bytes,
                struct error *err);

/* Whether bytes that were counted as sent need another offer, if only of nothing. */
bool link_is_backed_up(const struct link *link);

/* Takes the next frame, without its length; false until all of it has been received. */
bool link_take_frame(struct link *link, struct slice *frame);

/* The header of a request that has its connection to itself. */
static inline struct request_header link_header(enum api_key key, int16_t version)
{
    return (struct request_header){
        .api_key = (int16_t)key, .api_version = version, .client_id = slice_of(CLIENT_ID)};
}

/* Waits until the socket has taken all of it. */
bool link_send(struct link *link, const struct request_header *header, const void *request,
               struct error *err);

/* Waits for the next frame. */
bool link_await_frame(struct link *link, struct slice *frame, struct error *err);

/* Sends one request on a connection of its own. The response lives in `arena`. */
void *link_call(uint16_t port, const struct request_header *header, const void *request,
                struct arena *arena, struct error *err);

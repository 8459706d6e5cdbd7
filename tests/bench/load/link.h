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
    uint16_t port;
    struct buffer received;
    size_t taken_bytes; /* Of `received`. */
};

/* Call link_close whether or not this succeeds. */
bool link_open(struct link *link, uint16_t port, struct error *err);
void link_close(struct link *link);

/* Reads once, waiting if nothing has arrived. Frames taken earlier become invalid. */
bool link_receive(struct link *link, struct error *err);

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

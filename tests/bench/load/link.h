/* link.h - A connection to a broker on loopback.
 *
 * Owns:   the socket, and the bytes received on it.
 * Thread: the only one.
 */
#pragma once

#include "common/protocol/frame.h"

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

/* Sends one request on a connection of its own. The response lives in `arena`. */
void *link_call(uint16_t port, const struct request_header *header, const void *request,
                struct arena *arena, struct error *err);

/* frame.h - Whole requests and responses: a length, a header and a message.
 *
 * Encoding appends a frame with its length. Decoding takes a frame without it.
 */
#pragma once

#include "common/protocol/codec.h"
#include "common/protocol/messages.h"

enum {
    FRAME_PREFIX_BYTES = 4
};

/* The header's API and version must be in the table. */
void frame_encode_request(const struct request_header *header, const void *request,
                          struct encoded *out);

/* The response to the request that had `header`. */
void frame_encode_response(const struct request_header *header, const void *response,
                           struct encoded *out);

/* Reads the part of the header that every version shares, and leaves the rest in `frame`. */
struct request_header *frame_decode_header(struct slice *frame, struct arena *arena,
                                           struct error *err);

/* Reads that rest. Fails with ERR_UNSUPPORTED_VERSION for an API or version not in the table. */
void *frame_decode_request(const struct request_header *header, struct slice rest,
                           struct arena *arena, struct error *err);

/* Reads the response to the request that had `header`, and checks that it is that one. */
void *frame_decode_response(const struct request_header *header, struct slice frame,
                            struct arena *arena, struct error *err);

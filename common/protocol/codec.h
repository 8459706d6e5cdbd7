/* codec.h - Reads and writes every message, led by its schema.
 *
 * Owns:   nothing. A decoded message lives in the caller's arena, and its strings and records
 *         point into the input.
 * Thread: any.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/protocol/schema.h"

/* One message, or a list of `n`, with every field at its default. */
#define MESSAGE_NEW(arena, type) ((struct type *)codec_new(type##_schema(), 1, arena))
#define MESSAGE_LIST(arena, type, n) ((struct type##_list){codec_new(type##_schema(), n, arena), n})

struct layout {
    int16_t version;
    bool flexible; /* Compact lengths and tagged fields. */
};

/* Where external records belong: just before the byte at `position`. */
struct splice {
    size_t position;
    size_t len;
    void *external;
};

/* Zeroed, it is empty. Encoding appends to it. */
struct encoded {
    struct buffer bytes;
    VEC(struct splice) splices;
};

void *codec_new(const struct schema *schema, size_t count, struct arena *arena) ALLOCATES;

/* Consumes one message from the front of `input`. Fields that this version lacks get their
 * defaults. Fails with ERR_INVALID_REQUEST, naming the field. */
void *codec_decode(const struct schema *schema, struct layout layout, struct slice *input,
                   struct arena *arena, struct error *err);

/* Consumes a section of tagged fields without looking at them. */
bool codec_skip_tags(struct slice *input, struct error *err);

/* Fields that this version lacks are left out. A null where none is allowed is written as empty. */
void codec_encode(const struct schema *schema, struct layout layout, const void *message,
                  struct encoded *out);

void encoded_free(struct encoded *encoded);

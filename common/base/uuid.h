/* uuid.h - Kafka's 16-byte ids, written as unpadded URL-safe base64. */
#pragma once

#include "common/base/slice.h"

struct uuid {
    uint8_t bytes[16]; /* All zeros means "no id". */
};

/* Returned by value, so that `uuid_format(id).text` can be an argument. */
struct uuid_text {
    char text[23];
};

static inline bool uuid_equal(struct uuid a, struct uuid b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

static inline bool uuid_is_zero(struct uuid id)
{
    return uuid_equal(id, (struct uuid){0});
}

/* Its text never starts with '-', which a command line would take for a flag. */
struct uuid uuid_random(void);
struct uuid_text uuid_format(struct uuid id);
bool uuid_parse(struct slice text, struct uuid *out);

#include "common/base/uuid.h"

#include <openssl/evp.h>
#include <sys/random.h>

enum {
    TEXT_LEN = sizeof(struct uuid_text) - 1,
    PADDED_LEN = TEXT_LEN + 2
};

static void replace(uint8_t *text, uint8_t from, uint8_t to)
{
    for (size_t i = 0; i < TEXT_LEN; i++)
        if (text[i] == from)
            text[i] = to;
}

struct uuid uuid_random(void)
{
    struct uuid id;

    do {
        INVARIANT(getrandom(id.bytes, sizeof id.bytes, 0) == sizeof id.bytes);
        id.bytes[6] = (id.bytes[6] & 0x0f) | 0x40; /* Version 4. */
        id.bytes[8] = (id.bytes[8] & 0x3f) | 0x80; /* The IETF variant. */
    } while (uuid_format(id).text[0] == '-');
    return id;
}

struct uuid_text uuid_format(struct uuid id)
{
    uint8_t padded[PADDED_LEN + 1];
    struct uuid_text out = {0};

    EVP_EncodeBlock(padded, id.bytes, sizeof id.bytes);
    replace(padded, '+', '-');
    replace(padded, '/', '_');
    memcpy(out.text, padded, TEXT_LEN);
    return out;
}

bool uuid_parse(struct slice text, struct uuid *out)
{
    uint8_t padded[PADDED_LEN] = {[TEXT_LEN] = '=', '='};
    uint8_t bytes[PADDED_LEN / 4 * 3];

    if (text.len != TEXT_LEN)
        return false;
    memcpy(padded, text.data, TEXT_LEN);
    replace(padded, '-', '+');
    replace(padded, '_', '/');
    if (EVP_DecodeBlock(bytes, padded, PADDED_LEN) != sizeof bytes)
        return false;
    memcpy(out->bytes, bytes, sizeof out->bytes);
    /* OpenSSL forgives padding in the middle and the other alphabet; only our spelling counts. */
    return slice_is(text, uuid_format(*out).text);
}

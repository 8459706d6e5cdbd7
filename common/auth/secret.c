#include "common/auth/secret.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdlib.h>

bool secret_equal(struct slice a, struct slice b)
{
    uint8_t digests[2][SHA512_DIGEST_LENGTH];

    /* Digests have one length, so a wrong length is no quicker to refuse than a wrong byte. */
    INVARIANT(SHA512(a.data, a.len, digests[0]) && SHA512(b.data, b.len, digests[1]));
    bool equal = CRYPTO_memcmp(digests[0], digests[1], sizeof digests[0]) == 0;
    OPENSSL_cleanse(digests, sizeof digests);
    return equal;
}

void secret_free_text(char *text)
{
    if (text != NULL)
        OPENSSL_cleanse(text, strlen(text));
    free(text);
}

void secret_free_buffer(struct buffer *buffer)
{
    if (buffer->data != NULL)
        OPENSSL_cleanse(buffer->data, buffer->capacity);
    buffer_free(buffer);
}

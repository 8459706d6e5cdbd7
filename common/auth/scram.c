#include "common/auth/scram.h"

#include "common/auth/principal.h"

#include <ctype.h>
#include <openssl/bn.h>
#include <openssl/hmac.h>

enum {
    SALT_BITS = 130,
    SALT_RADIX = 36,
};

const EVP_MD *scram_digest(enum sasl_mechanism mechanism)
{
    INVARIANT(sasl_is_scram((int)mechanism));
    return mechanism == SASL_SCRAM_SHA_256 ? EVP_sha256() : EVP_sha512();
}

size_t scram_key_bytes(enum sasl_mechanism mechanism)
{
    return (size_t)EVP_MD_get_size(scram_digest(mechanism));
}

void scram_hash(enum sasl_mechanism mechanism, struct slice data, struct scram_key *out)
{
    INVARIANT(EVP_Digest(data.data, data.len, out->bytes, NULL, scram_digest(mechanism), NULL));
    out->len = scram_key_bytes(mechanism);
}

void scram_hmac(enum sasl_mechanism mechanism, struct slice key, struct slice data,
                struct scram_key *out)
{
    INVARIANT(HMAC(scram_digest(mechanism), key.data, (int)key.len, data.data, data.len, out->bytes,
                   NULL));
    out->len = scram_key_bytes(mechanism);
}

void scram_xor(struct scram_key *into, const struct scram_key *other)
{
    INVARIANT(into->len == other->len);
    for (size_t i = 0; i < into->len; i++)
        into->bytes[i] ^= other->bytes[i];
}

struct scram_salt scram_salt_from(const struct scram_key *entropy)
{
    static const uint8_t digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    BIGNUM *number = BN_bin2bn(entropy->bytes, (int)entropy->len, NULL);
    struct scram_salt salt = {0};

    INVARIANT(number != NULL && BN_rshift(number, number, (int)entropy->len * 8 - SALT_BITS));
    do {
        memmove(salt.bytes + 1, salt.bytes, salt.len++);
        salt.bytes[0] = digits[BN_div_word(number, SALT_RADIX)];
    } while (!BN_is_zero(number));
    BN_free(number);
    return salt;
}

void scram_append_base64(struct buffer *out, struct slice bytes)
{
    buffer_reserve(out, (bytes.len + 2) / 3 * 4 + 1);
    out->len += (size_t)EVP_EncodeBlock(out->data + out->len, bytes.data, (int)bytes.len);
}

bool scram_read_base64(struct slice text, uint8_t *out, size_t max_bytes, size_t *len)
{
    uint8_t bytes[SCRAM_SALT_MAX_BYTES + 2];

    if (text.len == 0 || text.len % 4 != 0 || text.len / 4 * 3 > sizeof bytes)
        return false;
    size_t padding = text.data[text.len - 1] != '=' ? 0 : text.data[text.len - 2] != '=' ? 1 : 2;

    /* OpenSSL forgives spaces, and padding in the middle. */
    for (size_t i = 0; i < text.len - padding; i++)
        if (!isalnum(text.data[i]) && text.data[i] != '+' && text.data[i] != '/')
            return false;
    *len = text.len / 4 * 3 - padding;
    bool ok = *len <= max_bytes && EVP_DecodeBlock(bytes, text.data, (int)text.len) >= 0;
    if (ok)
        memcpy(out, bytes, *len);
    OPENSSL_cleanse(bytes, sizeof bytes);
    return ok;
}

bool scram_read_key(enum sasl_mechanism mechanism, struct slice text, struct scram_key *out)
{
    return scram_read_base64(text, out->bytes, sizeof out->bytes, &out->len) &&
           out->len == scram_key_bytes(mechanism);
}

bool scram_next_field(struct slice *rest, char separator, struct slice *field)
{
    if (rest->data == NULL)
        return false;
    const uint8_t *end = memchr(rest->data, separator, rest->len);

    *field = (struct slice){rest->data, end ? (size_t)(end - rest->data) : rest->len};
    *rest = end ? (struct slice){end + 1, rest->len - field->len - 1} : (struct slice){0};
    return true;
}

bool scram_take(struct slice *rest, const char *prefix, struct slice *value)
{
    struct slice after = *rest, field, start;

    if (!scram_next_field(&after, ',', &field) || !slice_take(&field, strlen(prefix), &start) ||
        !slice_is(start, prefix))
        return false;
    *rest = after;
    *value = field;
    return true;
}

bool scram_take_extension(struct slice *rest, struct slice *name, struct slice *value)
{
    if (!scram_next_field(rest, ',', value) || !scram_next_field(value, '=', name))
        return false;
    for (size_t i = 0; i < name->len; i++)
        if (!isalpha(name->data[i]))
            return false;
    return name->len > 0 && value->len > 0;
}

bool scram_nonce_is_valid(struct slice nonce)
{
    for (size_t i = 0; i < nonce.len; i++)
        if (!isgraph(nonce.data[i]))
            return false;
    return nonce.len > 0;
}

void scram_append_name(struct buffer *out, struct slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        if (name.data[i] == ',' || name.data[i] == '=')
            buffer_printf(out, "=%02X", name.data[i]);
        else
            buffer_append(out, &name.data[i], 1);
    }
}

char *scram_read_name(struct slice text)
{
    if (!principal_name_is_valid(text))
        return NULL;
    char *name = slice_dup(text), *to = name;

    for (const char *from = name; *from != '\0'; to++) {
        if (*from != '=') {
            *to = *from++;
        } else if (strncmp(from, "=2C", 3) == 0 || strncmp(from, "=3D", 3) == 0) {
            *to = from[1] == '2' ? ',' : '=';
            from += 3;
        } else {
            free(name);
            return NULL;
        }
    }
    *to = '\0';
    return name;
}

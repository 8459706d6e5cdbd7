/* scram.h - The arithmetic and syntax of RFC 5802 that both sides use. Private to this folder. */
#pragma once

#include "common/auth/scram_credential.h"
#include "common/base/buffer.h"

#include <openssl/evp.h>

const EVP_MD *scram_digest(enum sasl_mechanism mechanism);
size_t scram_key_bytes(enum sasl_mechanism mechanism);

void scram_hash(enum sasl_mechanism mechanism, struct slice data, struct scram_key *out);
void scram_hmac(enum sasl_mechanism mechanism, struct slice key, struct slice data,
                struct scram_key *out);
void scram_xor(struct scram_key *into, const struct scram_key *other);

/* 130 bits of `entropy` in base 36, which is how Kafka spells its salts and nonces. */
struct scram_salt scram_salt_from(const struct scram_key *entropy);

/* Leaves a terminator, like buffer_printf. */
void scram_append_base64(struct buffer *out, struct slice bytes);

/* Takes only padded base64 of at most `max_bytes`, which is SCRAM_SALT_MAX_BYTES or less. */
bool scram_read_base64(struct slice text, uint8_t *out, size_t max_bytes, size_t *len);
bool scram_read_key(enum sasl_mechanism mechanism, struct slice text, struct scram_key *out);

/* Moves what precedes the first `separator`, or else everything, to `field`. After the last field
 * `rest` is null, and the next call fails. */
bool scram_next_field(struct slice *rest, char separator, struct slice *field);

/* Consumes the next field only if it starts with `prefix`, such as "r=", and gives the remainder.
 */
bool scram_take(struct slice *rest, const char *prefix, struct slice *value);

/* Splits the next field, which must be "letters=something". */
bool scram_take_extension(struct slice *rest, struct slice *name, struct slice *value);

bool scram_nonce_is_valid(struct slice nonce);

/* In a name, "=2C" stands for a comma and "=3D" for an equals sign. NULL for any other "=". */
void scram_append_name(struct buffer *out, struct slice name);
char *scram_read_name(struct slice text);

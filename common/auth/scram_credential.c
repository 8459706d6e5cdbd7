#include "common/auth/scram_credential.h"

#include "common/auth/scram.h"

#include <openssl/rand.h>

#define unacceptable(err, ...) fail(err, ERR_UNACCEPTABLE_CREDENTIAL, __VA_ARGS__)

enum {
    TEXT_MAX_BYTES = 2 * sizeof(struct scram_credential),
    TEXT_FIELDS = 4,
};

struct scram_salt scram_salt_random(void)
{
    struct scram_key entropy = {.len = sizeof entropy.bytes};

    INVARIANT(RAND_bytes(entropy.bytes, sizeof entropy.bytes) == 1);
    return scram_salt_from(&entropy);
}

void scram_salt_password(enum sasl_mechanism mechanism, struct slice password, struct slice salt,
                         int32_t iterations, struct scram_key *out)
{
    out->len = scram_key_bytes(mechanism);
    INVARIANT(PKCS5_PBKDF2_HMAC((const char *)password.data, (int)password.len, salt.data,
                                (int)salt.len, iterations, scram_digest(mechanism), (int)out->len,
                                out->bytes));
}

static bool check_iterations(int32_t iterations, struct error *err)
{
    if (iterations < SCRAM_ITERATIONS_MIN || iterations > SCRAM_ITERATIONS_MAX)
        return unacceptable(err, "%d is too %s iterations; use from %d to %d", iterations,
                            iterations < SCRAM_ITERATIONS_MIN ? "few" : "many",
                            SCRAM_ITERATIONS_MIN, SCRAM_ITERATIONS_MAX);
    return true;
}

bool scram_credential_from_salted(enum sasl_mechanism mechanism, struct slice salted_password,
                                  struct slice salt, int32_t iterations,
                                  struct scram_credential *out, struct error *err)
{
    struct scram_key client_key;

    if (!check_iterations(iterations, err))
        return false;
    if (salt.len == 0 || salt.len > SCRAM_SALT_MAX_BYTES)
        return unacceptable(err, "the salt has %zu bytes; use from 1 to %d", salt.len,
                            SCRAM_SALT_MAX_BYTES);
    if (salted_password.len != scram_key_bytes(mechanism))
        return unacceptable(err, "the salted password has %zu bytes, but %s makes %zu",
                            salted_password.len, sasl_mechanism_name(mechanism),
                            scram_key_bytes(mechanism));

    *out = (struct scram_credential){.salt.len = salt.len, .iterations = iterations};
    memcpy(out->salt.bytes, salt.data, salt.len);
    scram_hmac(mechanism, salted_password, slice_of("Client Key"), &client_key);
    scram_hash(mechanism, SCRAM_SLICE(client_key), &out->stored_key);
    scram_hmac(mechanism, salted_password, slice_of("Server Key"), &out->server_key);
    OPENSSL_cleanse(&client_key, sizeof client_key);
    return true;
}

bool scram_credential_from_password(enum sasl_mechanism mechanism, struct slice password,
                                    int32_t iterations, struct scram_credential *out,
                                    struct error *err)
{
    struct scram_salt salt = scram_salt_random();
    struct scram_key salted;

    if (password.len == 0)
        return unacceptable(err, "the password is empty");
    if (!check_iterations(iterations, err))
        return false;
    scram_salt_password(mechanism, password, SCRAM_SLICE(salt), iterations, &salted);
    bool ok = scram_credential_from_salted(mechanism, SCRAM_SLICE(salted), SCRAM_SLICE(salt),
                                           iterations, out, err);
    OPENSSL_cleanse(&salted, sizeof salted);
    return ok;
}

char *scram_credential_format(const struct scram_credential *credential)
{
    struct buffer text = {0};

    buffer_reserve(&text, TEXT_MAX_BYTES);
    buffer_printf(&text, "salt=");
    scram_append_base64(&text, SCRAM_SLICE(credential->salt));
    buffer_printf(&text, ",stored_key=");
    scram_append_base64(&text, SCRAM_SLICE(credential->stored_key));
    buffer_printf(&text, ",server_key=");
    scram_append_base64(&text, SCRAM_SLICE(credential->server_key));
    buffer_printf(&text, ",iterations=%d", credential->iterations);
    return (char *)text.data;
}

static bool read_field(enum sasl_mechanism mechanism, struct slice *rest,
                       struct scram_credential *out)
{
    struct slice value;
    int64_t number;

    if (out->salt.len == 0 && scram_take(rest, "salt=", &value))
        return scram_read_base64(value, out->salt.bytes, sizeof out->salt.bytes, &out->salt.len);
    if (out->stored_key.len == 0 && scram_take(rest, "stored_key=", &value))
        return scram_read_key(mechanism, value, &out->stored_key);
    if (out->server_key.len == 0 && scram_take(rest, "server_key=", &value))
        return scram_read_key(mechanism, value, &out->server_key);

    /* No upper bound: older tools had none, and it is the client that does the work. */
    if (out->iterations != 0 || !scram_take(rest, "iterations=", &value) ||
        !slice_to_int64(value, &number) || number < SCRAM_ITERATIONS_MIN || number > INT32_MAX)
        return false;
    out->iterations = (int32_t)number;
    return true;
}

bool scram_credential_parse(enum sasl_mechanism mechanism, struct slice text,
                            struct scram_credential *out, struct error *err)
{
    bool ok = true;

    *out = (struct scram_credential){0};
    for (int i = 0; ok && i < TEXT_FIELDS; i++)
        ok = read_field(mechanism, &text, out);
    if (ok && text.data == NULL)
        return true;
    scram_credential_wipe(out);
    return unacceptable(err,
                        "the %s credential is not a salt, a stored_key, a server_key and at least "
                        "%d iterations; set the user's password again",
                        sasl_mechanism_name(mechanism), SCRAM_ITERATIONS_MIN);
}

void scram_credential_wipe(struct scram_credential *credential)
{
    OPENSSL_cleanse(credential, sizeof *credential);
}

/* tls_pem.c - PEM blocks, also when a properties file has swallowed their line breaks. */
#include "common/auth/secret.h"
#include "common/net/tls_store.h"

#include <ctype.h>
#include <openssl/pem.h>

#define invalid(err, ...) fail(err, ERR_INVALID_CONFIG, __VA_ARGS__)

enum {
    LINE_BYTES = 64
};

/* Moves `text` past the next `marker`, and gives what came before. */
static bool take_until(struct slice *text, const char *marker, struct slice *before)
{
    const uint8_t *found = text->len ? memmem(text->data, text->len, marker, strlen(marker)) : NULL;
    struct slice skipped;

    return found != NULL && slice_take(text, (size_t)(found - text->data), before) &&
           slice_take(text, strlen(marker), &skipped);
}

static bool contains(struct slice text, const char *word)
{
    struct slice before;

    return take_until(&text, word, &before);
}

static void append_lines(struct buffer *out, struct slice body)
{
    size_t written = 0;

    for (size_t i = 0; i < body.len; i++) {
        if (body.data[i] == '\\') {
            i++; /* A line break that is still spelt \n, as from an environment variable. */
        } else if (!isspace(body.data[i])) {
            if (written++ % LINE_BYTES == 0)
                buffer_append(out, "\n", 1);
            buffer_append(out, &body.data[i], 1);
        }
    }
    buffer_append(out, "\n", 1);
}

static void rebuild(struct buffer *out, struct slice label, struct slice body)
{
    buffer_reserve(out, 2 * (label.len + body.len + LINE_BYTES));
    buffer_printf(out, "-----BEGIN %.*s-----", SLICE_ARGS(label));
    if (contains(body,
                 "Proc-Type:")) /* OpenSSL's older encryption, whose headers need their lines. */
        buffer_append(out, body.data, body.len);
    else
        append_lines(out, body);
    buffer_printf(out, "-----END %.*s-----\n", SLICE_ARGS(label));
}

struct password_request {
    const char *password;
    bool asked;
};

/* Without a callback, OpenSSL would ask at the terminal. */
static int give_password(char *out, int size, int is_writing, void *context)
{
    struct password_request *request = context;
    struct slice password = slice_of(request->password);

    (void)is_writing;
    request->asked = true;
    if (password.data == NULL || password.len > (size_t)size)
        return -1;
    memcpy(out, password.data, password.len);
    return (int)password.len;
}

static bool read_key(BIO *block, const char *password, struct tls_store *out, struct error *err)
{
    struct password_request request = {.password = password};

    out->key = PEM_read_bio_PrivateKey(block, NULL, give_password, &request);
    if (out->key != NULL)
        return true;
    if (!request.asked)
        return invalid(err, "the private key is damaged; copy it again");
    return invalid(err, "the private key is encrypted, and ssl.key.password is %s",
                   password ? "wrong" : "not set");
}

static bool read_certificate(BIO *block, struct tls_store *out, struct error *err)
{
    X509 *certificate =
        PEM_read_bio_X509_AUX(block, NULL, give_password, &(struct password_request){0});

    if (certificate == NULL)
        return invalid(err, "a certificate is damaged; copy it again");
    tls_store_add(out, certificate);
    return true;
}

static bool read_block(struct slice label, struct slice body, const struct tls_unlock *unlock,
                       struct tls_store *out, struct error *err)
{
    bool is_key = contains(label, "PRIVATE KEY") && unlock->wants_key && out->key == NULL;
    struct buffer text = {0};

    if (!is_key && !slice_is(label, "CERTIFICATE") && !slice_is(label, "TRUSTED CERTIFICATE"))
        return true;
    rebuild(&text, label, body);
    BIO *block = BIO_new_mem_buf(text.data, (int)text.len);
    INVARIANT(block != NULL);
    bool ok = is_key ? read_key(block, unlock->key_password, out, err)
                     : read_certificate(block, out, err);
    BIO_free(block);
    secret_free_buffer(&text);
    return ok;
}

bool tls_pem_read(struct slice text, const struct tls_unlock *unlock, struct tls_store *out,
                  struct error *err)
{
    struct slice comment, label, body;

    while (take_until(&text, "-----BEGIN ", &comment)) {
        if (!take_until(&text, "-----", &label) || !take_until(&text, "-----END ", &body))
            return invalid(err, "a PEM block has no END line; in a properties file, end each line "
                                "of the value with a backslash");
        if (!read_block(label, body, unlock, out, err))
            return false;
    }
    return true;
}

#include "common/net/tls_store.h"

#include "common/auth/secret.h"
#include "common/base/endian.h"
#include "common/base/file_io.h"

#include <fcntl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#define invalid(err, ...) fail(err, ERR_INVALID_CONFIG, __VA_ARGS__)

#define MAGIC_JKS 0xfeedfeedU
#define MAGIC_JCEKS 0xcecececeU
#define PEM_START "-----BEGIN "

enum {
    FILE_MAX_BYTES = 16 << 20
};

void tls_store_add(struct tls_store *store, X509 *certificate)
{
    if (store->certificates == NULL)
        store->certificates = sk_X509_new_null();
    INVARIANT(sk_X509_push(store->certificates, certificate) > 0);
}

void tls_store_free(struct tls_store *store)
{
    EVP_PKEY_free(store->key);
    sk_X509_pop_free(store->certificates, X509_free);
    *store = (struct tls_store){0};
}

static bool read_whole(int fd, struct buffer *out, struct error *err)
{
    struct stat file;

    if (fd < 0 || fstat(fd, &file) != 0)
        return fail_errno(err, ERR_INVALID_CONFIG, "cannot open it");
    if (!S_ISREG(file.st_mode) || file.st_size > FILE_MAX_BYTES)
        return invalid(err, "it is not an ordinary file of at most %d MiB", FILE_MAX_BYTES >> 20);
    size_t len = (size_t)file.st_size;
    return file_read_at(fd, buffer_extend(out, len), len, 0, FILE_WAIT) == READ_DONE ||
           fail_errno(err, ERR_INVALID_CONFIG, "cannot read it");
}

static uint32_t magic_of(struct slice bytes)
{
    return bytes.len >= sizeof(uint32_t) ? (uint32_t)load_be32(bytes.data) : 0;
}

bool tls_file_needs_java(const char *path)
{
    int fd = tls_is_set(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    uint8_t start[sizeof(uint32_t)];

    if (fd < 0)
        return false;
    ssize_t len = read(fd, start, sizeof start);
    uint32_t magic = magic_of((struct slice){start, (size_t)MAX(len, 0)});
    close(fd);
    return magic == MAGIC_JKS || magic == MAGIC_JCEKS;
}

static bool read_content(const char *path, struct slice bytes, const struct tls_unlock *unlock,
                         struct tls_store *out, struct error *err)
{
    uint32_t magic = magic_of(bytes);

    if (magic == MAGIC_JKS || magic == MAGIC_JCEKS)
        return invalid(err,
                       "only Java reads this format; convert it with: keytool -importkeystore "
                       "-srcstoretype %s -deststoretype PKCS12 -srckeystore '%s' "
                       "-destkeystore '%s.p12'",
                       magic == MAGIC_JKS ? "JKS" : "JCEKS", path, path);
    if (memmem(bytes.data, bytes.len, PEM_START, strlen(PEM_START)) != NULL)
        return tls_pem_read(bytes, unlock, out, err);
    return tls_pkcs12_read(bytes, unlock, out, err);
}

static bool read_file(const char *path, const struct tls_unlock *unlock, struct tls_store *out,
                      struct error *err)
{
    /* Without O_NONBLOCK, opening a pipe by mistake would hang. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct buffer bytes = {0};
    bool ok =
        read_whole(fd, &bytes, err) && read_content(path, buffer_slice(&bytes), unlock, out, err);

    if (fd >= 0)
        close(fd);
    secret_free_buffer(&bytes);
    return ok;
}

/* A location that holds PEM text by mistake may hold a key, and is not to be quoted. */
static void name_source(const char *setting, const char *path, struct error *err)
{
    if (strstr(path, PEM_START) != NULL)
        error_set(err, ERR_INVALID_CONFIG, "%s takes the path of a file, not PEM text", setting);
    else
        error_prefix(err, "%s %s", setting, path);
}

void tls_store_name_identity(const struct tls_options *options, struct error *err)
{
    if (tls_is_set(options->keystore_location))
        name_source("ssl.keystore.location", options->keystore_location, err);
    else
        error_prefix(err, "ssl.keystore.key and ssl.keystore.certificate.chain");
}

/* Stores list certificates in any order, and may hold some that have nothing to do with the key. */
static bool arrange_chain(struct tls_store *store, struct error *err)
{
    struct tls_store pool = {.certificates = store->certificates};
    X509 *last = NULL;

    if (store->key == NULL)
        return invalid(err, "there is no private key; give the key and its certificates together");
    if (pool.certificates == NULL)
        return invalid(err, "there is no certificate; give the key and its certificates together");
    store->certificates = NULL;
    for (int i = 0; i < sk_X509_num(pool.certificates); i++) {
        X509 *next = sk_X509_value(pool.certificates, i);

        if (last ? X509_check_issued(next, last) == X509_V_OK
                 : X509_check_private_key(next, store->key) == 1) {
            last = sk_X509_delete(pool.certificates, i);
            tls_store_add(store, last);
            i = -1;
        }
    }
    tls_store_free(&pool);
    return last != NULL || invalid(err, "the private key does not match any certificate; give the "
                                        "key that the certificate was issued for");
}

bool tls_store_read_identity(const struct tls_options *options, struct tls_store *out,
                             struct error *err)
{
    const char *password =
        tls_is_set(options->keystore_password) ? options->keystore_password : NULL;
    struct tls_unlock unlock = {
        .wants_key = true,
        .store_password = password,
        .store_setting = "ssl.keystore.password",
        .key_password = tls_is_set(options->key_password) ? options->key_password : password};
    bool in_file = tls_is_set(options->keystore_location);
    bool in_text =
        tls_is_set(options->keystore_key) || tls_is_set(options->keystore_certificate_chain);

    if (in_file && in_text)
        return invalid(err, "set either ssl.keystore.location, or ssl.keystore.key and "
                            "ssl.keystore.certificate.chain, but not both");
    if (!in_file && !in_text)
        return true;
    bool ok = in_file ? read_file(options->keystore_location, &unlock, out, err)
                      : tls_pem_read(slice_of(options->keystore_key), &unlock, out, err) &&
                            tls_pem_read(slice_of(options->keystore_certificate_chain), &unlock,
                                         out, err);
    if (ok && arrange_chain(out, err))
        return true;
    tls_store_name_identity(options, err);
    return false;
}

bool tls_store_read_trust(const struct tls_options *options, struct tls_store *out,
                          struct error *err)
{
    const char *password = options->truststore_password;
    struct tls_unlock unlock = {.store_password = tls_is_set(password) ? password : NULL,
                                .store_setting = "ssl.truststore.password"};
    bool in_file = tls_is_set(options->truststore_location);
    bool in_text = tls_is_set(options->truststore_certificates);

    if (in_file && in_text)
        return invalid(err, "set either ssl.truststore.location or ssl.truststore.certificates, "
                            "but not both");
    if (!in_file && !in_text)
        return true;
    bool ok = in_file ? read_file(options->truststore_location, &unlock, out, err)
                      : tls_pem_read(slice_of(options->truststore_certificates), &unlock, out, err);
    if (ok && (out->certificates != NULL ||
               invalid(err, "there is no certificate; add those of the authorities to trust")))
        return true;
    if (in_file)
        name_source("ssl.truststore.location", options->truststore_location, err);
    else
        error_prefix(err, "ssl.truststore.certificates");
    return false;
}

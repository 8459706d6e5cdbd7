#include "common/net/tls_context.h"

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/net/tls_handshake.h"
#include "common/net/tls_store.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define invalid(err, ...) fail(err, ERR_INVALID_CONFIG, __VA_ARGS__)

/* Forward secrecy only, and the cheapest for each byte first. */
#define SUITES_1_2 "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:!AESCCM"
#define SUITES_1_3 "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

#define LIST_SEPARATORS ", \t\r\n"

enum {
    /* With more, the request for a certificate could outgrow the 32 KiB that Java accepts. */
    AUTHORITIES_NAMED_MAX = 64
};

struct tls_context {
    atomic_size_t references;
    SSL_CTX *ssl;
    enum tls_role role;
    bool skip_host_check;
    int64_t expires_at_ms;
};

struct versions {
    bool v1_2;
    bool v1_3;
};

static bool next_item(const char **list, struct slice *item)
{
    *list += strspn(*list, LIST_SEPARATORS);
    *item = (struct slice){(const uint8_t *)*list, strcspn(*list, LIST_SEPARATORS)};
    *list += item->len;
    return item->len > 0;
}

static bool read_protocols(const char *list, struct versions *out, struct error *err)
{
    struct slice name;

    *out = (struct versions){0};
    while (next_item(&list, &name)) {
        if (slice_is(name, "TLSv1.2"))
            out->v1_2 = true;
        else if (slice_is(name, "TLSv1.3"))
            out->v1_3 = true;
        else if (!slice_is(name, "TLSv1.1") && !slice_is(name, "TLSv1") &&
                 !slice_is(name, "SSLv3") && !slice_is(name, "SSLv2Hello"))
            return invalid(err, "ssl.enabled.protocols: '%.*s' is unknown; use TLSv1.2 or TLSv1.3",
                           SLICE_ARGS(name));
    }
    return out->v1_2 || out->v1_3 ||
           invalid(err, "ssl.enabled.protocols has nothing safe; add TLSv1.2 or TLSv1.3");
}

/* Java's names are IANA's. OpenSSL has its own, and a list for each version. */
static bool add_suite(struct slice name, struct buffer *for_1_2, struct buffer *for_1_3,
                      struct error *err)
{
    if (slice_is(name, "TLS_EMPTY_RENEGOTIATION_INFO_SCSV"))
        return true;
    char *standard = slice_dup(name);
    const char *own = OPENSSL_cipher_name(standard);
    struct buffer *list = strstr(standard, "_WITH_") ? for_1_2 : for_1_3;
    bool ok = strcmp(own, "(NONE)") != 0 && !strstr(standard, "NULL") && !strstr(standard, "anon");

    free(standard);
    if (!ok)
        return invalid(err,
                       "ssl.cipher.suites: '%.*s' is unknown or unsafe; use names like "
                       "TLS_AES_128_GCM_SHA256 or TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
                       SLICE_ARGS(name));
    buffer_printf(list, "%s%s", list->len > 0 ? ":" : "", own);
    return true;
}

/* As in Java, a version for which no suite is listed is not spoken. */
static bool use_suites(SSL_CTX *ssl, const char *list, struct versions *versions, struct error *err)
{
    struct buffer for_1_2 = {0}, for_1_3 = {0};
    struct slice name;
    bool ok = true;

    while (ok && next_item(&list, &name))
        ok = add_suite(name, &for_1_2, &for_1_3, err);
    versions->v1_2 &= for_1_2.len > 0 && SSL_CTX_set_cipher_list(ssl, (char *)for_1_2.data);
    versions->v1_3 &= for_1_3.len > 0 && SSL_CTX_set_ciphersuites(ssl, (char *)for_1_3.data);
    buffer_free(&for_1_2);
    buffer_free(&for_1_3);
    return ok && (versions->v1_2 || versions->v1_3 ||
                  invalid(err, "ssl.cipher.suites has none for any of ssl.enabled.protocols"));
}

static bool use_protocols(SSL_CTX *ssl, const struct tls_options *options, struct error *err)
{
    struct versions versions = {true, true};

    INVARIANT(SSL_CTX_set_cipher_list(ssl, SUITES_1_2) &&
              SSL_CTX_set_ciphersuites(ssl, SUITES_1_3));
    if (tls_is_set(options->enabled_protocols) &&
        !read_protocols(options->enabled_protocols, &versions, err))
        return false;
    if (tls_is_set(options->cipher_suites) &&
        !use_suites(ssl, options->cipher_suites, &versions, err))
        return false;
    SSL_CTX_set_min_proto_version(ssl, versions.v1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
    SSL_CTX_set_max_proto_version(ssl, versions.v1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
    return true;
}

static int64_t instant_ms(const ASN1_TIME *time)
{
    struct tm parts;

    return ASN1_TIME_to_tm(time, &parts) ? (int64_t)timegm(&parts) * 1000 : 0;
}

static bool install_identity(struct tls_context *context, const struct tls_store *store,
                             struct error *err)
{
    X509 *ours = sk_X509_value(store->certificates, 0);
    int64_t now_ms = clock_wall_ms();

    context->expires_at_ms = instant_ms(X509_get0_notAfter(ours));
    if (now_ms > context->expires_at_ms)
        return tls_blame_certificate(ours, X509_V_ERR_CERT_HAS_EXPIRED, ERR_INVALID_CONFIG, err);
    if (now_ms < instant_ms(X509_get0_notBefore(ours)))
        return tls_blame_certificate(ours, X509_V_ERR_CERT_NOT_YET_VALID, ERR_INVALID_CONFIG, err);

    ERR_clear_error();
    bool ok = SSL_CTX_use_certificate(context->ssl, ours) == 1 &&
              SSL_CTX_use_PrivateKey(context->ssl, store->key) == 1;
    for (int i = 1; ok && i < sk_X509_num(store->certificates); i++)
        ok = SSL_CTX_add1_chain_cert(context->ssl, sk_X509_value(store->certificates, i)) == 1;
    return ok || invalid(err, "OpenSSL refuses the certificate (%s); have a new one issued",
                         tls_library_reason());
}

static bool use_identity(struct tls_context *context, const struct tls_options *options,
                         struct error *err)
{
    struct tls_store store = {0};
    bool ok = tls_store_read_identity(options, &store, err);

    if (ok && store.key == NULL && options->role == TLS_SERVER) {
        ok =
            invalid(err, "a TLS listener needs a key and a certificate; set ssl.keystore.location");
    } else if (ok && store.key != NULL && !install_identity(context, &store, err)) {
        tls_store_name_identity(options, err);
        ok = false;
    }
    tls_store_free(&store);
    return ok;
}

static bool use_trust(SSL_CTX *ssl, const struct tls_options *options, struct error *err)
{
    bool verifies = options->role == TLS_CLIENT || options->client_auth != TLS_CLIENT_AUTH_NONE;
    int mode = verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE;
    struct tls_store store = {0};
    bool ok = tls_store_read_trust(options, &store, err);
    int count = ok ? sk_X509_num(store.certificates) : 0;

    for (int i = 0; i < count; i++) {
        X509 *trusted = sk_X509_value(store.certificates, i);

        INVARIANT(X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl), trusted));
        /* Java's clients choose their certificate by these names. */
        if (options->role == TLS_SERVER && count <= AUTHORITIES_NAMED_MAX)
            INVARIANT(SSL_CTX_add_client_CA(ssl, trusted));
    }
    tls_store_free(&store);
    if (ok && verifies && count <= 0 && !SSL_CTX_set_default_verify_paths(ssl))
        return invalid(err, "the system's authorities are unreadable; set ssl.truststore.location");

    /* As in Java, whatever is in the trust store is trusted, whether or not it is a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    if (options->role == TLS_SERVER && options->client_auth == TLS_CLIENT_AUTH_REQUIRED)
        mode |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    SSL_CTX_set_verify(ssl, mode, tls_note_verdict);
    return ok;
}

struct tls_options tls_options_gather(enum tls_role role,
                                      const char *(*find)(const void *source, const char *name),
                                      const void *source)
{
    const char *identification = find(source, "ssl.endpoint.identification.algorithm");

    return (struct tls_options){
        .role = role,
        .keystore_location = find(source, "ssl.keystore.location"),
        .keystore_key = find(source, "ssl.keystore.key"),
        .keystore_certificate_chain = find(source, "ssl.keystore.certificate.chain"),
        .keystore_password = find(source, "ssl.keystore.password"),
        .key_password = find(source, "ssl.key.password"),
        .truststore_location = find(source, "ssl.truststore.location"),
        .truststore_certificates = find(source, "ssl.truststore.certificates"),
        .truststore_password = find(source, "ssl.truststore.password"),
        .enabled_protocols = find(source, "ssl.enabled.protocols"),
        .cipher_suites = find(source, "ssl.cipher.suites"),
        .skip_host_check = identification != NULL && identification[0] == '\0',
    };
}

struct tls_context *tls_context_new(const struct tls_options *options, struct error *err)
{
    SSL_CTX *ssl = SSL_CTX_new(TLS_method());
    struct tls_context *context = xmalloc(sizeof *context);

    INVARIANT(ssl != NULL);
    *context = (struct tls_context){.references = 1,
                                    .ssl = ssl,
                                    .role = options->role,
                                    .skip_host_check = options->skip_host_check,
                                    .expires_at_ms = NEVER};
    /* Frames carry their lengths, so a cut stream is noticed without close_notify. Connections
     * last too long for resumption to pay, and it would outlive a change of trust. */
    SSL_CTX_set_options(ssl, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION |
                                 SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_dh_auto(ssl, 1);

    bool ok = use_protocols(ssl, options, err) && use_identity(context, options, err) &&
              use_trust(ssl, options, err);
    /* SSL_get_error would take leftovers for a failure of this thread's next connection. */
    ERR_clear_error();
    if (ok)
        return context;
    tls_context_release(context);
    return NULL;
}

struct tls_context *tls_context_retain(struct tls_context *context)
{
    context->references++;
    return context;
}

void tls_context_release(struct tls_context *context)
{
    if (context == NULL || --context->references > 0)
        return;
    SSL_CTX_free(context->ssl);
    free(context);
}

const X509 *tls_context_certificate(const struct tls_context *context)
{
    return SSL_CTX_get0_certificate(context->ssl);
}

int64_t tls_context_expires_at_ms(const struct tls_context *context)
{
    return context->expires_at_ms;
}

SSL *tls_context_accept(const struct tls_context *context)
{
    SSL *ssl = SSL_new(context->ssl);

    INVARIANT(ssl != NULL && context->role == TLS_SERVER);
    SSL_set_accept_state(ssl);
    return ssl;
}

static bool expect_host(SSL *ssl, char *host, bool check)
{
    X509_VERIFY_PARAM *param = SSL_get0_param(ssl);
    size_t len = strlen(host);

    if (len > 0 && host[0] == '[' && host[len - 1] == ']') {
        host[len - 1] = '\0';
        host++;
    } else if (len > 0 && host[len - 1] == '.') {
        host[len - 1] = '\0';
    }
    host[strcspn(host, "%")] = '\0'; /* An IPv6 zone. */

    /* To OpenSSL no name means any host, and a leading dot any in that domain. */
    if (host[0] == '\0' || host[0] == '.')
        return false;
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(host);
    bool is_address = address != NULL;
    ASN1_OCTET_STRING_free(address);
    if (is_address)
        return !check || X509_VERIFY_PARAM_set1_ip_asc(param, host);
    return SSL_set_tlsext_host_name(ssl, host) &&
           (!check || X509_VERIFY_PARAM_set1_host(param, host, 0));
}

SSL *tls_context_connect(const struct tls_context *context, const char *host, struct error *err)
{
    SSL *ssl = SSL_new(context->ssl);
    char *copy = xstrdup(host);

    INVARIANT(ssl != NULL && context->role == TLS_CLIENT);
    SSL_set_connect_state(ssl);
    bool ok = expect_host(ssl, copy, !context->skip_host_check);
    free(copy);
    ERR_clear_error();
    if (ok)
        return ssl;
    error_set(err, ERR_INVALID_CONFIG, "'%.300s' is not a host's name or address", host);
    SSL_free(ssl);
    return NULL;
}

uint64_t tls_files_stamp(const struct tls_options *options)
{
    const char *paths[] = {options->keystore_location, options->truststore_location};
    int64_t facts[ARRAY_LEN(paths)][5] = {0};
    uint8_t digest[SHA256_DIGEST_LENGTH];
    uint64_t stamp;

    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        struct stat file;

        if (!tls_is_set(paths[i]) || stat(paths[i], &file) != 0)
            continue;
        /* Unlike the time of modification, the time of change cannot be carried over by cp -p. */
        int64_t found[] = {(int64_t)file.st_dev, (int64_t)file.st_ino, file.st_size,
                           file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
        memcpy(facts[i], found, sizeof facts[i]);
    }
    INVARIANT(SHA256((const uint8_t *)facts, sizeof facts, digest));
    memcpy(&stamp, digest, sizeof stamp);
    return stamp;
}

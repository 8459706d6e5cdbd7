#include "common/net/tls_review.h"

#include "common/net/tls_handshake.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

enum {
    FLIGHTS_MAX = 8
};

static bool advance(SSL *ssl, struct error *err)
{
    ERR_clear_error();
    int result = SSL_do_handshake(ssl);
    int ssl_error = SSL_get_error(ssl, result);

    if (result == 1 || ssl_error == SSL_ERROR_WANT_READ)
        return true;
    errno = 0;
    tls_explain_failure(ssl, ssl_error, err);
    err->code = ERR_INVALID_CONFIG;
    return false;
}

bool tls_review_meeting(const struct tls_context *client, const struct tls_context *server,
                        const char *host, struct error *err)
{
    SSL *caller = tls_context_connect(client, host, err);

    if (caller == NULL)
        return false;

    SSL *callee = tls_context_accept(server);
    BIO *there = BIO_new(BIO_s_mem()), *back = BIO_new(BIO_s_mem());
    bool ok = true;

    INVARIANT(there != NULL && back != NULL && BIO_up_ref(there) && BIO_up_ref(back));
    SSL_set_bio(caller, back, there);
    SSL_set_bio(callee, there, back);
    for (int i = 0; ok && i < FLIGHTS_MAX; i++)
        ok = advance(caller, err) && advance(callee, err);
    ok = ok && ((SSL_is_init_finished(caller) && SSL_is_init_finished(callee)) ||
                fail(err, ERR_INVALID_CONFIG, "the TLS handshake does not come to an end"));
    SSL_free(caller);
    SSL_free(callee);
    return ok;
}

bool tls_review_subject(const struct tls_context *old, const struct tls_context *next,
                        struct error *err)
{
    return X509_subject_name_cmp(tls_context_certificate(old), tls_context_certificate(next)) ==
               0 ||
           fail(err, ERR_INVALID_CONFIG,
                "the new certificate has another subject; restart the broker if that is meant, or "
                "run it with ssl.allow.dn.changes=true");
}

static GENERAL_NAMES *hosts_of(const struct tls_context *context)
{
    return X509_get_ext_d2i(tls_context_certificate(context), NID_subject_alt_name, NULL, NULL);
}

static bool has_host(const GENERAL_NAMES *hosts, GENERAL_NAME *wanted)
{
    for (int i = 0; i < sk_GENERAL_NAME_num(hosts); i++)
        if (GENERAL_NAME_cmp(sk_GENERAL_NAME_value(hosts, i), wanted) == 0)
            return true;
    return false;
}

bool tls_review_hosts(const struct tls_context *old, const struct tls_context *next,
                      struct error *err)
{
    GENERAL_NAMES *before = hosts_of(old), *after = hosts_of(next);
    bool ok = true;

    for (int i = 0; ok && i < sk_GENERAL_NAME_num(before); i++)
        ok = has_host(after, sk_GENERAL_NAME_value(before, i));
    GENERAL_NAMES_free(before);
    GENERAL_NAMES_free(after);
    return ok ||
           fail(err, ERR_INVALID_CONFIG,
                "the new certificate lacks a subject alternative name of the old; restart the "
                "broker if that is meant, or run it with ssl.allow.san.changes=true");
}

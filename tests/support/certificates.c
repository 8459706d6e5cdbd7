#include "tests/support/certificates.h"

#include "common/base/arena.h"

#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/x509v3.h>

enum {
    DAY_SECONDS = 86400
};

static struct arena kept;

/* The list keeps each certificate in the leak checker's sight. */
static VEC(struct certificate *) issued;

static BIO *new_sink(void)
{
    return BIO_new(BIO_s_mem());
}

static struct slice drain(BIO *sink)
{
    char *data;
    long len = BIO_get_mem_data(sink, &data);
    struct slice copy = arena_copy(&kept, (struct slice){(uint8_t *)data, len});

    BIO_free(sink);
    INVARIANT(len > 0);
    return copy;
}

static const char *join(const char *a, const char *b)
{
    return (const char *)arena_printf(&kept, "%s%s", a, b).data;
}

static const char *key_pem(EVP_PKEY *key, const char *password)
{
    BIO *sink = new_sink();

    INVARIANT(PEM_write_bio_PKCS8PrivateKey(sink, key, password ? EVP_aes_256_cbc() : NULL,
                                            password, slice_of(password).len, NULL, NULL));
    return (const char *)drain(sink).data;
}

static void set_subject(X509 *x509, const char *subject)
{
    char *copy = xstrdup(subject), *rest = copy;

    while (rest != NULL) {
        const char *type = strsep(&rest, "="), *value = strsep(&rest, "/");

        INVARIANT(X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), type, MBSTRING_UTF8,
                                             (const uint8_t *)value, -1, -1, 0));
    }
    free(copy);
}

static void extend(X509 *x509, int nid, const char *value)
{
    if (value == NULL)
        return;
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, nid, value);
    INVARIANT(extension != NULL && X509_add_ext(x509, extension, -1));
    X509_EXTENSION_free(extension);
}

const struct certificate *certificate_issue(const struct certificate_plan *plan)
{
    struct certificate *made = arena_alloc(&kept, sizeof *made);
    const struct certificate *signer = plan->issuer ? plan->issuer : made;
    X509 *x509 = X509_new();

    VEC_PUSH(issued, made);
    made->x509 = x509;
    made->key = plan->rsa ? EVP_RSA_gen(2048) : EVP_EC_gen("P-256");
    made->issuer = plan->issuer;

    X509_set_version(x509, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(x509), issued.count);
    X509_gmtime_adj(X509_getm_notBefore(x509), (plan->shift_days - 1L) * DAY_SECONDS);
    X509_gmtime_adj(X509_getm_notAfter(x509), (plan->shift_days + 1L) * DAY_SECONDS);
    set_subject(x509, plan->subject);
    X509_set_issuer_name(x509, X509_get_subject_name(signer->x509));
    extend(x509, NID_basic_constraints, plan->is_authority ? "critical,CA:TRUE" : "CA:FALSE");
    extend(x509, NID_key_usage, plan->is_authority ? "critical,keyCertSign" : NULL);
    extend(x509, NID_subject_alt_name, plan->hosts);
    extend(x509, NID_ext_key_usage, plan->usage);
    INVARIANT(X509_set_pubkey(x509, made->key) && X509_sign(x509, signer->key, EVP_sha256()));

    BIO *sink = new_sink();
    INVARIANT(PEM_write_bio_X509(sink, x509));
    made->pem = (const char *)drain(sink).data;
    made->chain_pem = join(made->pem, signer->issuer ? signer->chain_pem : "");
    made->key_pem = key_pem(made->key, NULL);
    return made;
}

const char *certificate_pem_store(const struct certificate *certificate, const char *password)
{
    return join(key_pem(certificate->key, password), certificate->chain_pem);
}

static struct slice pkcs12(EVP_PKEY *key, X509 *own, const struct certificate *others,
                           const char *password)
{
    STACK_OF(X509) *list = sk_X509_new_null();
    BIO *sink = new_sink();

    for (; others != NULL; others = key ? others->issuer : NULL)
        sk_X509_push(list, others->x509);
    PKCS12 *store = PKCS12_create(password, "test", key, own, list, 0, 0, 0, 0, 0);
    INVARIANT(store != NULL && i2d_PKCS12_bio(sink, store));
    PKCS12_free(store);
    sk_X509_free(list);
    return drain(sink);
}

struct slice certificate_pkcs12_store(const struct certificate *certificate, const char *password)
{
    return pkcs12(certificate->key, certificate->x509, certificate->issuer, password);
}

struct slice certificate_pkcs12_trust(const struct certificate *certificate, const char *password)
{
    return pkcs12(NULL, NULL, certificate, password);
}

/* tls_pkcs12.c - PKCS12 stores, read as Java reads them.
 *
 * PKCS12_parse would not do: it has one password for the store and the key, and cannot tell what
 * a store trusts from the issuers of a key that it holds.
 */
#include "common/net/tls_store.h"

#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <pthread.h>

#define invalid(err, ...) fail(err, ERR_INVALID_CONFIG, __VA_ARGS__)

/* The attribute with which keytool marks a trustedCertEntry. */
#define OID_TRUSTED_BY_JAVA "2.16.840.1.113894.746875.1.1"

typedef STACK_OF(PKCS12_SAFEBAG) bag_list;

static OSSL_PROVIDER *old_ciphers;

static void unload_old_ciphers(void)
{
    OSSL_PROVIDER_unload(old_ciphers);
}

/* Until 2021 keytool encrypted with 40-bit RC2. This adds nothing to the suites that we offer. */
static void load_old_ciphers(void)
{
    old_ciphers = OSSL_PROVIDER_try_load(NULL, "legacy", /* retain_fallbacks */ 1);
    if (old_ciphers != NULL)
        OPENSSL_atexit(unload_old_ciphers);
}

static bool refuse_password(const struct tls_unlock *unlock, struct error *err)
{
    return invalid(err, "the store has a password, and %s is %s", unlock->store_setting,
                   unlock->store_password ? "wrong" : "not set");
}

static bag_list *open_safe(PKCS7 *safe, const char *password)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!PKCS7_type_is_encrypted(safe))
        return PKCS12_unpack_p7data(safe);
    bag_list *bags = PKCS12_unpack_p7encdata(safe, password, -1);
    if (bags != NULL)
        return bags;
    pthread_once(&once, load_old_ciphers);
    return PKCS12_unpack_p7encdata(safe, password, -1);
}

static bool collect_bags(const PKCS12 *store, const char *password, bag_list *all)
{
    STACK_OF(PKCS7) *safes = PKCS12_unpack_authsafes(store);
    bool ok = safes != NULL;

    for (int i = 0; ok && i < sk_PKCS7_num(safes); i++) {
        bag_list *bags = open_safe(sk_PKCS7_value(safes, i), password);

        ok = bags != NULL;
        for (int j = 0; j < sk_PKCS12_SAFEBAG_num(bags); j++)
            INVARIANT(sk_PKCS12_SAFEBAG_push(all, sk_PKCS12_SAFEBAG_value(bags, j)) > 0);
        sk_PKCS12_SAFEBAG_free(bags);
    }
    sk_PKCS7_pop_free(safes, PKCS7_free);
    return ok;
}

static const PKCS12_SAFEBAG *first_key(const bag_list *bags)
{
    for (int i = 0; i < sk_PKCS12_SAFEBAG_num(bags); i++) {
        const PKCS12_SAFEBAG *bag = sk_PKCS12_SAFEBAG_value(bags, i);
        int kind = PKCS12_SAFEBAG_get_nid(bag);

        if (kind == NID_keyBag || kind == NID_pkcs8ShroudedKeyBag)
            return bag;
    }
    return NULL;
}

static bool read_key(const PKCS12_SAFEBAG *bag, const char *password, struct tls_store *out,
                     struct error *err)
{
    if (PKCS12_SAFEBAG_get_nid(bag) == NID_keyBag) {
        out->key = EVP_PKCS82PKEY(PKCS12_SAFEBAG_get0_p8inf(bag));
    } else {
        PKCS8_PRIV_KEY_INFO *info = PKCS12_decrypt_skey(bag, password, -1);

        if (info == NULL)
            return invalid(err, "the private key does not open; set ssl.key.password to its "
                                "password, or leave that out if it is the store's");
        out->key = EVP_PKCS82PKEY(info);
        PKCS8_PRIV_KEY_INFO_free(info);
    }
    return out->key != NULL || invalid(err, "the private key is damaged or of an unknown kind");
}

/* In a store with keys, Java trusts those keys' own certificates, but not their issuers. */
static bool is_trusted(const PKCS12_SAFEBAG *bag)
{
    ASN1_OBJECT *mark = OBJ_txt2obj(OID_TRUSTED_BY_JAVA, 1);
    bool marked = X509at_get_attr_by_OBJ(PKCS12_SAFEBAG_get0_attrs(bag), mark, -1) >= 0;

    ASN1_OBJECT_free(mark);
    return marked || PKCS12_SAFEBAG_get0_attr(bag, NID_localKeyID) != NULL;
}

static bool read_bags(const bag_list *bags, const struct tls_unlock *unlock, struct tls_store *out,
                      struct error *err)
{
    const PKCS12_SAFEBAG *key = first_key(bags);

    for (int i = 0; i < sk_PKCS12_SAFEBAG_num(bags); i++) {
        const PKCS12_SAFEBAG *bag = sk_PKCS12_SAFEBAG_value(bags, i);

        if (PKCS12_SAFEBAG_get_nid(bag) != NID_certBag ||
            (!unlock->wants_key && key != NULL && !is_trusted(bag)))
            continue;
        X509 *certificate = PKCS12_SAFEBAG_get1_cert(bag);
        if (certificate == NULL)
            return invalid(err, "a certificate is damaged; make the store again");
        tls_store_add(out, certificate);
    }
    return key == NULL || !unlock->wants_key || read_key(key, unlock->key_password, out, err);
}

static bool read_store(PKCS12 *store, struct tls_unlock unlock, struct tls_store *out,
                       struct error *err)
{
    const char *password = unlock.store_password;

    /* No password and an empty one make different keys, and tools use both. As in Java, a store
     * that is given none goes unchecked, and serves if nothing that we need is encrypted. */
    if (password == NULL && PKCS12_mac_present(store) && PKCS12_verify_mac(store, "", 0))
        password = "";
    if (unlock.key_password == NULL)
        unlock.key_password = password;
    if (password != NULL && PKCS12_mac_present(store) && !PKCS12_verify_mac(store, password, -1))
        return refuse_password(&unlock, err);

    bag_list *bags = sk_PKCS12_SAFEBAG_new_null();
    bool ok = collect_bags(store, password, bags);
    if (ok)
        ok = read_bags(bags, &unlock, out, err);
    else if (password == NULL || !PKCS12_mac_present(store))
        ok = refuse_password(&unlock, err);
    else
        ok = invalid(err, "the store is damaged, or uses a cipher that this OpenSSL lacks; write "
                          "it again with a recent keytool -importkeystore");
    sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
    return ok;
}

bool tls_pkcs12_read(struct slice bytes, const struct tls_unlock *unlock, struct tls_store *out,
                     struct error *err)
{
    PKCS12 *store = d2i_PKCS12(NULL, &bytes.data, (long)bytes.len);

    if (store == NULL)
        return invalid(err, "it is neither PEM nor a whole PKCS12 store");
    bool ok = read_store(store, *unlock, out, err);
    PKCS12_free(store);
    return ok;
}

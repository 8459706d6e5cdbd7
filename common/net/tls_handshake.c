#include "common/net/tls_handshake.h"

#include "common/base/alloc.h"
#include "common/base/buffer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#define PLAINTEXT_PEER \
    "the peer does not speak TLS; the client's security.protocol must match the listener's"
#define NO_VERSION "there is no TLS version in common; compare ssl.enabled.protocols on both sides"
#define NO_CERTIFICATE                                                                             \
    "the client sent no certificate, and ssl.client.auth requires one; give it a key store whose " \
    "issuer the listener trusts"

enum {
    OID_MAX_BYTES = 256
};

static const struct {
    int reason;
    const char *sentence;
} sentences[] = {
    {SSL_R_WRONG_VERSION_NUMBER, PLAINTEXT_PEER},
    {SSL_R_PACKET_LENGTH_TOO_LONG, PLAINTEXT_PEER},
    {SSL_R_UNKNOWN_PROTOCOL, PLAINTEXT_PEER},
    {SSL_R_HTTP_REQUEST, PLAINTEXT_PEER},
    {SSL_R_HTTPS_PROXY_REQUEST, PLAINTEXT_PEER},
    {SSL_R_UNSUPPORTED_PROTOCOL, NO_VERSION},
    {SSL_R_VERSION_TOO_LOW, NO_VERSION},
    {SSL_R_TLSV1_ALERT_PROTOCOL_VERSION, NO_VERSION},
    {SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE, NO_CERTIFICATE},
    {SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED, NO_CERTIFICATE},
    {SSL_R_NO_SHARED_CIPHER, "there is no cipher suite in common that fits the key; compare "
                             "ssl.cipher.suites on both sides"},
    {SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE,
     "the peer refused the handshake; it may require a certificate, or other cipher suites"},
    {SSL_R_TLSV1_ALERT_UNKNOWN_CA,
     "the peer does not trust our certificate; add its issuer to the peer's trust store"},
    {SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED,
     "the peer says that our certificate has expired; renew it, or check the peer's clock"},
    {SSL_R_SSLV3_ALERT_BAD_CERTIFICATE,
     "the peer refused our certificate; check its host names and dates"},
    {SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN,
     "the peer refused our certificate; check that it trusts the issuer, and the host names"},
    {SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE,
     "the peer refused our certificate; check that its extended key usage allows this role"},
};

/* Java has words for these attributes only. Any other is its number, and its encoding in hex. */
static const struct {
    int nid;
    const char *word;
} keywords[] = {
    {NID_commonName, "CN"},        {NID_countryName, "C"},
    {NID_localityName, "L"},       {NID_stateOrProvinceName, "ST"},
    {NID_organizationName, "O"},   {NID_organizationalUnitName, "OU"},
    {NID_streetAddress, "STREET"}, {NID_domainComponent, "DC"},
    {NID_userId, "UID"},
};

/* Java would leave control characters as they are, but these names go to the log. */
static void append_escaped(struct buffer *out, const uint8_t *text, size_t len)
{
    size_t start = 0, end = len;

    while (start < len && text[start] == ' ')
        start++;
    while (end > start && text[end - 1] == ' ')
        end--;
    for (size_t i = 0; i < len; i++) {
        if (text[i] < ' ' || text[i] == 0x7f)
            buffer_printf(out, "\\%02x", text[i]);
        else if (i < start || i >= end || strchr(",=+<>#;\"\\", text[i]) != NULL)
            buffer_printf(out, "\\%c", text[i]);
        else
            buffer_printf(out, "%c", text[i]);
    }
}

static void append_attribute(struct buffer *out, const X509_NAME_ENTRY *entry)
{
    const ASN1_OBJECT *type = X509_NAME_ENTRY_get_object(entry);
    const ASN1_STRING *value = X509_NAME_ENTRY_get_data(entry);
    const char *word = NULL;
    char oid[OID_MAX_BYTES] = "";
    uint8_t *bytes = NULL;

    for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
        if (keywords[i].nid == OBJ_obj2nid(type))
            word = keywords[i].word;
    OBJ_obj2txt(oid, sizeof oid, type, /* no_name */ 1);
    buffer_printf(out, "%s=", word ? word : oid);

    int len = word ? ASN1_STRING_to_UTF8(&bytes, value) : -1;
    if (len >= 0) {
        append_escaped(out, bytes, (size_t)len);
    } else {
        len = i2d_ASN1_PRINTABLE(value, &bytes);
        buffer_printf(out, "#");
        for (int i = 0; i < len; i++)
            buffer_printf(out, "%02x", bytes[i]);
    }
    OPENSSL_free(bytes);
}

static int part_of(const X509_NAME *name, int index)
{
    return X509_NAME_ENTRY_set(X509_NAME_get_entry(name, index));
}

/* The parts go last to first, but the attributes within one keep their order. */
static char *format_name(const X509_NAME *name)
{
    struct buffer out = {0};

    buffer_printf(&out, "%s", "");
    for (int end = X509_NAME_entry_count(name); end > 0;) {
        int start = end - 1;

        while (start > 0 && part_of(name, start - 1) == part_of(name, start))
            start--;
        for (int i = start; i < end; i++) {
            if (out.len > 0)
                buffer_printf(&out, "%c", i == start ? ',' : '+');
            append_attribute(&out, X509_NAME_get_entry(name, i));
        }
        end = start;
    }
    return (char *)out.data;
}

char *tls_peer_subject(const SSL *ssl)
{
    const X509 *certificate = SSL_get0_peer_certificate(ssl);

    if (certificate == NULL || SSL_get_verify_result(ssl) != X509_V_OK)
        return NULL;
    return format_name(X509_get_subject_name(certificate));
}

static void append_time(struct buffer *out, const ASN1_TIME *time)
{
    char text[32] = "an unreadable date";
    struct tm parts;

    if (ASN1_TIME_to_tm(time, &parts))
        strftime(text, sizeof text, "%F %T UTC", &parts);
    buffer_printf(out, "%s", text);
}

static void append_hosts(struct buffer *out, const X509 *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);

    if (sk_GENERAL_NAME_num(names) <= 0)
        buffer_printf(out, " none");
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type;
        const ASN1_STRING *name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);
        char address[INET6_ADDRSTRLEN];

        if (type == GEN_DNS) {
            buffer_printf(out, " ");
            append_escaped(out, name->data, (size_t)name->length);
        } else if (type == GEN_IPADD && (name->length == 4 || name->length == 16)) {
            inet_ntop(name->length == 4 ? AF_INET : AF_INET6, name->data, address, sizeof address);
            buffer_printf(out, " %s", address);
        }
    }
    GENERAL_NAMES_free(names);
}

static void append_problem(struct buffer *out, X509 *certificate, int problem)
{
    switch (problem) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        buffer_printf(out, "expired at ");
        append_time(out, X509_get0_notAfter(certificate));
        buffer_printf(out, "; renew it");
        break;
    case X509_V_ERR_CERT_NOT_YET_VALID:
        buffer_printf(out, "is not valid until ");
        append_time(out, X509_get0_notBefore(certificate));
        buffer_printf(out, "; check the clock");
        break;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        buffer_printf(out, "is for another host; add the one connected to, or use one of its "
                           "subject alternative names:");
        append_hosts(out, certificate);
        break;
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE: {
        char *issuer = format_name(X509_get_issuer_name(certificate));
        buffer_printf(out, "is not trusted; its issuer '%.150s' is not in the trust store", issuer);
        free(issuer);
        break;
    }
    case X509_V_ERR_INVALID_PURPOSE:
        buffer_printf(out, "is not for this role; a broker's needs the extended key usages "
                           "serverAuth and clientAuth, and a client's clientAuth");
        break;
    default:
        buffer_printf(out, "is refused: %s", X509_verify_cert_error_string(problem));
    }
}

bool tls_blame_certificate(X509 *certificate, int problem, enum error_code code, struct error *err)
{
    char *subject = format_name(X509_get_subject_name(certificate));
    struct buffer text = {0};

    append_problem(&text, certificate, problem);
    error_set(err, code, "the certificate '%.150s' %s", subject, (char *)text.data);
    buffer_free(&text);
    free(subject);
    return false;
}

static int verdict_slot;

static void free_verdict(void *ssl, void *verdict, CRYPTO_EX_DATA *data, int slot, long number,
                         void *context)
{
    (void)ssl, (void)data, (void)slot, (void)number, (void)context;
    free(verdict);
}

static void reserve_verdict_slot(void)
{
    verdict_slot = SSL_get_ex_new_index(0, NULL, NULL, NULL, free_verdict);
    INVARIANT(verdict_slot >= 0);
}

static const struct error *verdict_of(const SSL *ssl)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, reserve_verdict_slot);
    return SSL_get_ex_data(ssl, verdict_slot);
}

int tls_note_verdict(int verified, X509_STORE_CTX *chain)
{
    SSL *ssl = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());
    X509 *certificate = X509_STORE_CTX_get_current_cert(chain);

    if (!verified && certificate != NULL && verdict_of(ssl) == NULL) {
        struct error *verdict = xmalloc(sizeof *verdict);

        tls_blame_certificate(certificate, X509_STORE_CTX_get_error(chain), ERR_NETWORK_EXCEPTION,
                              verdict);
        INVARIANT(SSL_set_ex_data(ssl, verdict_slot, verdict));
    }
    return verified;
}

const char *tls_library_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    return reason ? reason : "no reason given";
}

static void explain_refusal(const SSL *ssl, struct error *err)
{
    const struct error *verdict = verdict_of(ssl);
    unsigned long cause = ERR_peek_error();

    if (verdict != NULL) {
        *err = *verdict;
        return;
    }
    error_set(err, ERR_NETWORK_EXCEPTION, "TLS failed: %s", tls_library_reason());
    for (size_t i = 0; i < ARRAY_LEN(sentences); i++)
        if (ERR_GET_LIB(cause) == ERR_LIB_SSL && ERR_GET_REASON(cause) == sentences[i].reason)
            error_set(err, ERR_NETWORK_EXCEPTION, "%s", sentences[i].sentence);
}

bool tls_explain_failure(const SSL *ssl, int ssl_error, struct error *err)
{
    bool hung_up = ssl_error == SSL_ERROR_ZERO_RETURN || errno == 0 || errno == ECONNRESET;
    /* A Kafka listener takes our greeting for a huge request, and closes. */
    bool unanswered = !SSL_is_server(ssl) && SSL_get_state(ssl) == TLS_ST_CW_CLNT_HELLO;

    if (ssl_error == SSL_ERROR_SSL)
        explain_refusal(ssl, err);
    else if (!hung_up)
        error_set_errno(err, ERR_NETWORK_EXCEPTION, "the TLS connection broke");
    else
        error_set(err, ERR_NETWORK_EXCEPTION, "the peer closed the connection%s",
                  unanswered ? " without a word of TLS; check that the port is a TLS listener's"
                             : "");
    ERR_clear_error();
    return ssl_error == SSL_ERROR_SSL;
}

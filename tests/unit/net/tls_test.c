/* tls_test.c - Contexts from each kind of store, and handshakes between them over a socket pair. */
#include "common/base/clock.h"
#include "common/net/tls_context.h"
#include "common/net/tls_handshake.h"
#include "tests/support/certificates.h"

#include <criterion/criterion.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PASSWORD "hunter22"
#define assert_says(error, words) \
    cr_assert_not_null(strstr((error).message, words), "it says: %s", (error).message)

/* Each test has a process and a folder of its own. */
static char folder[] = "/tmp/rookery-tls-XXXXXX";
static const struct certificate *root, *middle, *broker;
static struct tls_options server, client;
static struct error server_err, client_err;
static char subject[256], suite[64];

static void identify(struct tls_options *options, const struct certificate *certificate)
{
    options->keystore_key = certificate->key_pem;
    options->keystore_certificate_chain = certificate->chain_pem;
}

static void set_up(void)
{
    signal(SIGPIPE, SIG_IGN);
    cr_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);
    root = ISSUE(.subject = "CN=root", .is_authority = true);
    middle = ISSUE(.subject = "CN=middle", .issuer = root, .is_authority = true);
    broker = ISSUE(.subject = "CN=broker", .issuer = middle, .hosts = LOOPBACK_HOSTS);
    server = (struct tls_options){.role = TLS_SERVER, .truststore_certificates = root->pem};
    client = (struct tls_options){.role = TLS_CLIENT, .truststore_certificates = root->pem};
    identify(&server, broker);
}

static void clean_up(void)
{
    unlink("keys");
    unlink("trust");
    unlink("source");
    rmdir(folder);
}

TestSuite(tls, .init = set_up, .fini = clean_up);

static const char *save(const char *name, struct slice bytes)
{
    FILE *file = fopen(name, "w");

    cr_assert(file && fwrite(bytes.data, 1, bytes.len, file) == bytes.len && fclose(file) == 0);
    return name;
}

static void serve_from(const char *path, const char *password)
{
    server = (struct tls_options){.keystore_location = path, .keystore_password = password};
}

static void trust_file(const char *path, const char *password)
{
    client = (struct tls_options){
        .role = TLS_CLIENT, .truststore_location = path, .truststore_password = password};
}

static void assert_refused(const struct tls_options *options, const char *words)
{
    struct error err;

    cr_assert_null(tls_context_new(options, &err), "expected: %s", words);
    assert_says(err, words);
    cr_assert_null(strstr(err.message, "hunter"));
    cr_assert_null(strstr(err.message, "BEGIN"));
    cr_assert_eq(ERR_peek_error(), 0);
}

/* The context is released at once, as one that has been replaced would be. */
static SSL *open_side(const struct tls_options *options, const char *host, int fd)
{
    struct error err;
    struct tls_context *context = tls_context_new(options, &err);

    cr_assert_not_null(context, "%s", err.message);
    tls_context_release(tls_context_retain(context));
    SSL *ssl = host ? tls_context_connect(context, host, &err) : tls_context_accept(context);
    tls_context_release(context);
    SSL_set_bio(ssl, BIO_new_socket(fd, BIO_CLOSE), BIO_new_socket(dup(fd), BIO_CLOSE));
    return ssl;
}

/* Reads, which shakes hands first. Returns whether a failure was the kind to warn of. */
static bool advance(SSL *ssl, struct error *err)
{
    char byte;
    int status = err->code ? SSL_ERROR_WANT_READ : SSL_get_error(ssl, SSL_read(ssl, &byte, 1));

    return status != SSL_ERROR_WANT_READ && tls_explain_failure(ssl, status, err);
}

static void open_pair(int fds[2])
{
    server_err = client_err = (struct error){0};
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
}

static bool connects_to(const char *host)
{
    int fds[2];

    open_pair(fds);
    SSL *accepting = open_side(&server, NULL, fds[0]), *calling = open_side(&client, host, fds[1]);
    for (int flight = 0; flight < 4; flight++) {
        advance(calling, &client_err);
        advance(accepting, &server_err);
    }
    bool ok = !server_err.code && !client_err.code && SSL_is_init_finished(accepting);
    char *name = tls_peer_subject(accepting);
    snprintf(subject, sizeof subject, "%s", name ? name : "(none)");
    snprintf(suite, sizeof suite, "%s", ok ? SSL_get_cipher_name(calling) : "");
    free(name);
    SSL_free(accepting);
    SSL_free(calling);
    return ok;
}

#define assert_connects() \
    cr_assert(connects_to("localhost"), "%s / %s", server_err.message, client_err.message)

Test(tls, the_certificate_must_be_for_the_host)
{
    struct tls_context *context = tls_context_new(&client, &client_err);

    cr_assert(connects_to("localhost.") && connects_to("127.0.0.1") && connects_to("[::1]"));
    cr_assert_not(connects_to("127.0.0.2"));
    cr_assert_not(connects_to("other.test"));
    assert_says(client_err, "'CN=broker' is for another host");
    assert_says(client_err, "localhost 127.0.0.1 ::1");
    assert_says(server_err, "refused our certificate");
    client.skip_host_check = true;
    cr_assert(connects_to("other.test"));

    cr_assert_null(tls_context_connect(context, "", &client_err));
    cr_assert_null(tls_context_connect(context, ".test", &client_err));
    cr_assert_eq(tls_context_expires_at_ms(context), NEVER);
    tls_context_release(context);
}

Test(tls, only_what_the_trust_store_holds_is_trusted)
{
    client.truststore_certificates = middle->pem;
    assert_connects();
    client.skip_host_check = true;
    client.truststore_certificates = ISSUE(.subject = "CN=other", .is_authority = true)->pem;
    cr_assert_not(connects_to("localhost"));
    assert_says(client_err, "not trusted; its issuer 'CN=root'");
    assert_says(server_err, "does not trust our certificate");
    client.truststore_certificates = NULL;
    cr_assert_not(connects_to("localhost"));
}

Test(tls, clients_are_asked_for_certificates_as_configured)
{
    const struct certificate *stale =
        ISSUE(.subject = "CN=stale", .issuer = root, .is_authority = true, .shift_days = -5);

    for (int version = 0; version < 2; version++) {
        client.enabled_protocols = version ? "TLSv1.3" : "TLSv1.2";
        client.keystore_key = client.keystore_certificate_chain = NULL;
        server.client_auth = TLS_CLIENT_AUTH_REQUIRED;
        cr_assert_not(connects_to("localhost"));
        assert_says(server_err, "sent no certificate");
        assert_says(client_err, "certificate");

        server.client_auth = TLS_CLIENT_AUTH_REQUESTED;
        assert_connects();
        cr_assert_str_eq(subject, "(none)");
        identify(&client, ISSUE(.subject = "CN=ann"));
        cr_assert_not(connects_to("localhost"));
        assert_says(server_err, "not trusted");
        identify(&client, ISSUE(.subject = "CN=ann", .issuer = stale));
        cr_assert_not(connects_to("localhost"));
        assert_says(server_err, "'CN=stale' expired at 20");
        identify(&client, ISSUE(.subject = "CN=ann", .issuer = root, .usage = "serverAuth"));
        cr_assert_not(connects_to("localhost"));
        assert_says(server_err, "clientAuth");

        identify(&client, ISSUE(.subject = "CN=ann", .issuer = middle));
        assert_connects();
        cr_assert_str_eq(subject, "CN=ann");
        server.client_auth = TLS_CLIENT_AUTH_NONE;
        assert_connects();
        cr_assert_str_eq(subject, "(none)");
    }
}

Test(tls, a_subject_is_spelt_as_java_spells_it)
{
    server.client_auth = TLS_CLIENT_AUTH_REQUIRED;
    identify(&client, ISSUE(.subject = "DC=org/O=A, B=C /CN=Zoë/emailAddress=a@b", .issuer = root));
    assert_connects();
    cr_assert_str_eq(subject, "1.2.840.113549.1.9.1=#1603614062,CN=Zoë,O=A\\, B\\=C\\ ,DC=org");
}

Test(tls, plaintext_is_named_and_a_hang_up_is_no_warning)
{
    int fds[2];

    open_pair(fds);
    SSL *ssl = open_side(&server, NULL, fds[0]);
    cr_assert_eq(write(fds[1], "\0\0\0\x0a\0\x12\0\0\0\0\0\1\0\0", 14), 14);
    cr_assert(advance(ssl, &server_err));
    assert_says(server_err, "does not speak TLS");
    SSL_free(ssl);
    close(fds[1]);

    open_pair(fds);
    ssl = open_side(&client, "localhost", fds[0]);
    advance(ssl, &client_err);
    close(fds[1]);
    cr_assert_not(advance(ssl, &client_err));
    assert_says(client_err, "without a word of TLS");
    SSL_free(ssl);
}

Test(tls, protocols_and_suites_go_by_javas_names)
{
    assert_connects();
    cr_assert_str_eq(suite, "TLS_AES_128_GCM_SHA256");
    server.cipher_suites = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384";
    assert_connects();
    cr_assert_str_eq(suite, "ECDHE-ECDSA-AES256-GCM-SHA384");
    client.cipher_suites = "TLS_AES_256_GCM_SHA384, TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256";
    cr_assert_not(connects_to("localhost"));
    assert_says(server_err, "no cipher suite in common");
    client.enabled_protocols = "TLSv1.3,TLSv1.1";
    cr_assert_not(connects_to("localhost"));
    assert_says(server_err, "no TLS version in common");

    server.enabled_protocols = "TLSv1.3";
    assert_refused(&server, "none for any of");
    server.cipher_suites = "TLS_RSA_WITH_NULL_SHA256";
    assert_refused(&server, "unsafe");
    server.enabled_protocols = "TLSv1";
    assert_refused(&server, "nothing safe");
    server.enabled_protocols = "TLS13";
    assert_refused(&server, "'TLS13' is unknown");
}

Test(tls, pem_may_be_encrypted_out_of_order_or_on_one_line)
{
    char *line = xasprintf("%s%s%s%s", root->pem, middle->pem, broker->key_pem, broker->pem);

    for (char *c = line; (c = strchr(c, '\n')) != NULL;)
        memmove(c, c + 1, strlen(c));
    server.keystore_key = server.keystore_certificate_chain = line;
    assert_connects();
    free(line);

    serve_from(save("keys", slice_of(certificate_pem_store(broker, PASSWORD))), NULL);
    assert_refused(&server, "ssl.key.password is not set");
    server.key_password = "hunter3";
    assert_refused(&server, "ssl.key.password is wrong");
    server.key_password = PASSWORD;
    trust_file(save("trust", slice_of(root->pem)), NULL);
    assert_connects();
}

Test(tls, an_rsa_key_may_be_in_openssls_older_encrypted_form)
{
    const struct certificate *rsa = ISSUE(.subject = "CN=localhost", .issuer = root, .rsa = true);
    BIO *file = BIO_new_file("keys", "w");

    cr_assert(PEM_write_bio_PrivateKey_traditional(file, rsa->key, EVP_des_ede3_cbc(), NULL, 0,
                                                   NULL, (void *)PASSWORD));
    cr_assert(PEM_write_bio_X509(file, rsa->x509));
    BIO_free(file);
    serve_from("keys", "hunter3");
    assert_refused(&server, "ssl.key.password is wrong");
    server.key_password = PASSWORD;
    server.enabled_protocols = "TLSv1.2";
    assert_connects();
    cr_assert_str_eq(suite, "ECDHE-RSA-AES128-GCM-SHA256");
    cr_assert_not(connects_to("127.0.0.1"), "a common name stands for a host name only");
}

Test(tls, a_useless_identity_is_refused_with_its_reason)
{
    server.keystore_key = root->key_pem;
    assert_refused(&server, "does not match any certificate");
    server.keystore_key = "-----BEGIN PRIVATE KEY-----";
    assert_refused(&server, "backslash");
    server.keystore_key = "-----BEGIN PRIVATE KEY-----AAAA-----END PRIVATE KEY-----";
    assert_refused(&server, "damaged");
    server.keystore_key = NULL;
    assert_refused(&server, "no private key");
    identify(&server, ISSUE(.subject = "CN=a", .shift_days = -3));
    assert_refused(&server, "'CN=a' expired at");
    identify(&server, ISSUE(.subject = "CN=a", .shift_days = 3));
    assert_refused(&server, "not valid until");
    server.keystore_location = "keys";
    assert_refused(&server, "not both");

    serve_from(NULL, NULL);
    assert_refused(&server, "needs a key");
    serve_from("keys", NULL);
    assert_refused(&server, "ssl.keystore.location keys: cannot open");
    serve_from(".", NULL);
    assert_refused(&server, "ordinary file");
    serve_from(broker->key_pem, NULL);
    assert_refused(&server, "not PEM text");
    serve_from(save("keys", SLICE_EMPTY), NULL);
    assert_refused(&server, "neither PEM nor");
    trust_file(save("trust", slice_of(broker->key_pem)), NULL);
    assert_refused(&client, "no certificate");
}

Test(tls, pkcs12_stores_need_their_passwords)
{
    const char *passwords[] = {"", NULL, PASSWORD};

    for (size_t i = 0; i < ARRAY_LEN(passwords); i++) {
        serve_from(save("keys", certificate_pkcs12_store(broker, passwords[i])), passwords[i]);
        trust_file(save("trust", certificate_pkcs12_trust(root, passwords[i])), passwords[i]);
        assert_connects();
    }
    server.key_password = "hunter3";
    assert_refused(&server, "ssl.key.password");
    server.keystore_password = "hunter3";
    assert_refused(&server, "ssl.keystore.password is wrong");
    client.truststore_password = NULL;
    assert_refused(&client, "ssl.truststore.password is not set");
}

Test(tls, a_key_store_does_not_vouch_for_its_keys_issuers)
{
    trust_file(save("trust", certificate_pkcs12_store(broker, PASSWORD)), PASSWORD);
    assert_connects();
    identify(&server, ISSUE(.subject = "CN=sibling", .issuer = middle, .hosts = LOOPBACK_HOSTS));
    cr_assert_not(connects_to("localhost"));
}

static void keytool(const char *arguments)
{
    char *line = xasprintf("keytool -J-XX:TieredStopAtLevel=1 -noprompt %s", arguments);
    char *words[32] = {0}, *rest = line;
    int status;
    pid_t pid;

    for (size_t i = 0; rest != NULL; i++)
        words[i] = strsep(&rest, " ");
    cr_assert_eq(posix_spawnp(&pid, "keytool", NULL, NULL, words, environ), 0);
    cr_assert(waitpid(pid, &status, 0) == pid && status == 0);
    free(line);
}

Test(tls, keytools_stores_are_read_even_with_its_old_ciphers)
{
    save("source", certificate_pkcs12_store(broker, PASSWORD));
    keytool("-J-Dkeystore.pkcs12.legacy -importkeystore -srckeystore source -destkeystore keys "
            "-srcstorepass " PASSWORD " -deststorepass " PASSWORD);
    save("source", slice_of(root->pem));
    keytool("-importcert -file source -keystore trust -storepass " PASSWORD);
    serve_from("keys", PASSWORD);
    trust_file("trust", PASSWORD);
    assert_connects();
}

Test(tls, a_jks_store_is_refused_with_the_command_that_converts_it)
{
    trust_file(save("trust", slice_of("\xfe\xed\xfe\xed")), PASSWORD);
    assert_refused(&client, "keytool -importkeystore -srcstoretype JKS -deststoretype PKCS12 "
                            "-srckeystore 'trust' -destkeystore 'trust.p12'");
}

Test(tls, the_stamp_changes_when_a_file_does)
{
    serve_from(save("keys", slice_of("old")), NULL);
    server.truststore_location = "trust";
    uint64_t first = tls_files_stamp(&server);

    cr_assert_eq(tls_files_stamp(&server), first);
    cr_assert_eq(rename(save("source", slice_of("new")), "keys"), 0);
    uint64_t second = tls_files_stamp(&server);
    cr_assert_neq(second, first);
    save("trust", slice_of("new"));
    cr_assert_neq(tls_files_stamp(&server), second);
}

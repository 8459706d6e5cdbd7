#include "tests/support/security.h"

#include "common/auth/scram_credential.h"
#include "common/auth/secret.h"
#include "common/net/login.h"
#include "common/net/tls_context.h"
#include "tests/support/cluster.h"
#include "tests/support/files.h"
#include "tests/support/ports.h"
#include "tests/support/scenario.h"
#include "tests/support/znodes.h"

static bool has_tls(const char *protocol)
{
    return strstr(protocol, "SSL") != NULL;
}

static bool has_sasl(const char *protocol)
{
    return strstr(protocol, "SASL") != NULL;
}

const struct certificate *test_authority(void)
{
    static const struct certificate *authority;

    if (authority == NULL)
        authority = ISSUE(.subject = "CN=test authority", .is_authority = true);
    return authority;
}

static const char *new_pem_file(const char *text)
{
    static int count;
    const char *path = scratch_path(textf("store-%d.pem", ++count));

    file_replace(path, slice_of(text));
    return path;
}

const char *test_trust_store(void)
{
    static const char *path;

    if (path == NULL)
        path = new_pem_file(test_authority()->pem);
    return path;
}

const struct certificate *certificate_of(const char *user)
{
    return ISSUE(.subject = textf("O=Rookery/CN=%s", user), .issuer = test_authority(),
                 .hosts = LOOPBACK_HOSTS);
}

const char *key_store_of(const struct certificate *certificate)
{
    return new_pem_file(certificate_pem_store(certificate, NULL));
}

const char *password_of(const char *user)
{
    return textf("%s-secret", user);
}

const char *jaas_entry(const char *module, const char *options)
{
    const char *entry = textf("org.apache.kafka.common.security.%s\\trequired", module);

    for (char **option = split(options, " "); *option != NULL; option++)
        entry = textf("%s\\t%s", entry, *option);
    return textf("%s;", entry);
}

const char *listener_security(const char *listener, const char *protocol)
{
    const char *settings = "";

    if (has_tls(protocol))
        settings = textf("ssl.keystore.location=%s ssl.truststore.location=%s "
                         "ssl.principal.mapping.rules=RULE:^CN=([^,]+),.*$/$1/",
                         key_store_of(certificate_of(ADMIN)), test_trust_store());
    if (has_tls(protocol) && !has_sasl(protocol))
        settings = textf("%s listener.name.%s.ssl.client.auth=requested", settings, listener);
    if (has_sasl(protocol))
        settings = textf("%s sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512 "
                         "sasl.mechanism.inter.broker.protocol=PLAIN "
                         "listener.name.%s.plain.sasl.jaas.config=%s",
                         settings, listener,
                         jaas_entry("plain.PlainLoginModule",
                                    "username=\"admin\" password=\"admin-secret\" "
                                    "user_admin=\"admin-secret\" user_alice=\"alice-secret\" "
                                    "user_bob=\"bob-secret\""));
    return settings;
}

static const char *scram_text(enum sasl_mechanism mechanism, const char *password)
{
    struct scram_credential credential;
    struct error err;

    CHECK(scram_credential_from_password(mechanism, slice_of(password), SCRAM_ITERATIONS_MIN,
                                         &credential, &err));
    char *text = scram_credential_format(&credential);
    const char *kept = textf("\"%s\":\"%s\"", sasl_mechanism_name(mechanism), text);
    secret_free_text(text);
    return kept;
}

void scram_user_write(const char *user, const char *password)
{
    static const char *const parents[] = {"" /* The chroot. */, "/config", "/config/users"};

    for (size_t i = 0; i < ARRAY_LEN(parents); i++)
        if (!znode_exists(parents[i]))
            znode_write(parents[i], "");
    znode_write(textf("/config/users/%s", user), textf("{\"version\":1,\"config\":{%s,%s}}",
                                                       scram_text(SASL_SCRAM_SHA_256, password),
                                                       scram_text(SASL_SCRAM_SHA_512, password)));
}

void client_start_tls(struct client *client, const struct certificate *own)
{
    struct error err;
    struct tls_context *context = tls_context_new(
        &(struct tls_options){.role = TLS_CLIENT, .truststore_certificates = test_authority()->pem},
        &err);

    CHECK(context != NULL);
    SSL *ssl = tls_context_connect(context, LOOPBACK, &err);
    tls_context_release(context);
    /* Behind the context's back, which would not take one that has expired. */
    if (own != NULL)
        CHECK(SSL_use_certificate(ssl, own->x509) == 1 && SSL_use_PrivateKey(ssl, own->key) == 1);
    client_adopt_tls(client, ssl);
}

struct login_result client_log_in(struct client *client, const char *mechanism, const char *user,
                                  const char *password)
{
    struct sasl_login_options options = {.user = user, .password = password};
    struct login_request next;
    struct error err;
    const void *response = NULL;
    enum sasl_step step;

    CHECK(sasl_mechanism_parse(slice_of(mechanism), &options.mechanism, &err));
    struct sasl_login *credentials = sasl_login_new(&options, &err);
    CHECK(credentials != NULL);

    struct login *login = login_new(credentials);
    while ((step = login_step(login, response, &next, &err)) == SASL_CONTINUE)
        response = client_call(client, next.api, next.version, next.message);

    struct login_result result = {step == SASL_DONE ? ERR_NONE : err.code,
                                  step == SASL_DONE ? "" : textf("%s", err.message),
                                  login_lifetime_ms(login)};
    login_free(login);
    sasl_login_free(credentials);
    return result;
}

struct client *broker_connect_as(int id, const char *user)
{
    const char *protocol = cluster_protocol();
    struct client *client = client_connect(broker_port(id));

    if (has_tls(protocol))
        client_start_tls(client, user && !has_sasl(protocol) ? certificate_of(user) : NULL);
    if (has_sasl(protocol) && user != NULL)
        CHECK_TEXT(client_log_in(client, "PLAIN", user, password_of(user)).error_message, "");
    return client;
}

const char *librdkafka_over(const char *protocol, const char *user)
{
    const char *settings = textf("security.protocol=%s", protocol);

    if (has_tls(protocol))
        settings = textf("%s ssl.ca.location=%s", settings, test_trust_store());
    if (has_sasl(protocol))
        return textf("%s sasl.mechanism=PLAIN sasl.username=%s sasl.password=%s", settings, user,
                     password_of(user));
    if (!has_tls(protocol))
        return settings;

    const char *store = key_store_of(certificate_of(user));
    return textf("%s ssl.key.location=%s ssl.certificate.location=%s", settings, store, store);
}

const char *librdkafka_as(const char *user)
{
    return librdkafka_over(cluster_protocol(), user);
}

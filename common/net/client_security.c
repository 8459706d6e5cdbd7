#include "common/net/client_security.h"

#include "common/config/security_protocol.h"

#include <pthread.h>

struct client_security {
    pthread_mutex_t mutex; /* Guards `tls`. */
    struct tls_context *tls;
    struct sasl_login *login;
};

struct client_security *client_security_new(struct tls_context *tls, struct sasl_login *login)
{
    struct client_security *security = xmalloc(sizeof *security);

    *security = (struct client_security){PTHREAD_MUTEX_INITIALIZER, tls, login};
    return security;
}

static const char *value_of(const void *file, const char *key)
{
    const struct property *entry = properties_find(file, key);

    return entry ? entry->value : NULL;
}

static struct sasl_login *read_login(const struct properties *file, struct error *err)
{
    const char *name = value_of(file, "sasl.mechanism");
    const char *entry = value_of(file, "sasl.jaas.config");
    enum sasl_mechanism mechanism;

    if (name == NULL || entry == NULL) {
        error_set(err, ERR_INVALID_CONFIG, "a SASL security.protocol needs %s",
                  name == NULL ? "sasl.mechanism" : "sasl.jaas.config");
        return NULL;
    }
    if (!sasl_mechanism_parse(slice_of(name), &mechanism, err)) {
        error_prefix(err, "sasl.mechanism");
        err->code = ERR_INVALID_CONFIG;
        return NULL;
    }

    struct jaas *jaas = jaas_parse(slice_of(entry), err);
    struct sasl_login *login = jaas ? sasl_login_from_jaas(mechanism, jaas, err) : NULL;

    if (login == NULL)
        error_prefix(err, "sasl.jaas.config");
    jaas_free(jaas);
    return login;
}

struct client_security *client_security_from_properties(const struct properties *file,
                                                        struct error *err)
{
    const char *name = value_of(file, "security.protocol");
    enum security_protocol protocol = SECURITY_PLAINTEXT;

    if (name != NULL && !security_protocol_parse(slice_of(name), &protocol, err)) {
        error_prefix(err, "security.protocol");
        return NULL;
    }

    struct client_security *security = client_security_new(NULL, NULL);
    struct tls_options options = tls_options_gather(TLS_CLIENT, value_of, file);
    bool ok = true;

    if (security_has_tls(protocol)) {
        security->tls = tls_context_new(&options, err);
        ok = security->tls != NULL;
    }
    if (ok && security_has_sasl(protocol)) {
        security->login = read_login(file, err);
        ok = security->login != NULL;
    }
    if (ok)
        return security;
    client_security_free(security);
    return NULL;
}

void client_security_free(struct client_security *security)
{
    if (security == NULL)
        return;
    tls_context_release(security->tls);
    sasl_login_free(security->login);
    free(security);
}

bool client_security_connect(struct client_security *security, const char *host, SSL **out,
                             struct error *err)
{
    *out = NULL;
    if (security == NULL)
        return true;

    pthread_mutex_lock(&security->mutex);
    bool has_tls = security->tls != NULL;
    if (has_tls)
        *out = tls_context_connect(security->tls, host, err);
    pthread_mutex_unlock(&security->mutex);
    return !has_tls || *out != NULL;
}

struct sasl_login *client_security_login(const struct client_security *security)
{
    return security ? security->login : NULL;
}

void client_security_replace_tls(struct client_security *security, struct tls_context *tls)
{
    pthread_mutex_lock(&security->mutex);
    struct tls_context *old = security->tls;
    security->tls = tls;
    pthread_mutex_unlock(&security->mutex);
    tls_context_release(old);
}

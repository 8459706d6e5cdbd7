#include "broker/api/gate.h"

#include "common/config/listener_settings.h"

#include <ctype.h>

#define JAAS "sasl.jaas.config"
#define LIST_SEPARATORS ", \t"

/* Puts the whole key of a mechanism's JAAS entry before the message. */
static void blame_jaas(const struct gate *gate, enum sasl_mechanism mechanism, struct error *err)
{
    char *key = xasprintf("listener.name.%s.%s." JAAS, gate->name, sasl_mechanism_name(mechanism));

    for (char *c = key; *c != '\0'; c++)
        *c = (char)tolower((uint8_t)*c);
    error_prefix(err, "%s", key);
    free(key);
}

static bool read_jaas(struct gate_mechanism *out, enum sasl_mechanism mechanism, const char *text,
                      struct error *err)
{
    if (text == NULL)
        return mechanism != SASL_PLAIN ||
               fail(err, ERR_INVALID_CONFIG, "is not set, and PLAIN takes its users from it");
    out->jaas = jaas_parse(slice_of(text), err);
    return out->jaas != NULL && jaas_check_module(out->jaas, mechanism, err);
}

static bool enable(struct gate *gate, const struct config *config, struct slice name,
                   struct error *err)
{
    enum sasl_mechanism mechanism;

    if (!sasl_mechanism_parse(name, &mechanism, err)) {
        error_prefix(err, "sasl.enabled.mechanisms");
        return false;
    }

    struct gate_mechanism *out = &gate->mechanisms[mechanism];
    struct listener_scope scope = {config, NULL, gate->name, sasl_mechanism_name(mechanism)};

    if (out->enabled)
        return true;
    out->enabled = true;
    INVARIANT(slice_to_int64(slice_of(listener_value(&scope, "connections.max.reauth.ms")),
                             &out->session_ms));
    out->session_ms = MIN(out->session_ms, INT64_MAX / 2); /* It is added to the clock. */
    if (read_jaas(out, mechanism, listener_own_value(&scope, JAAS), err))
        return true;
    blame_jaas(gate, mechanism, err);
    return false;
}

static bool read_mechanisms(struct gate *gate, const struct listener_scope *scope,
                            struct error *err)
{
    const char *list = listener_value(scope, "sasl.enabled.mechanisms");

    if (list == NULL || list[strspn(list, LIST_SEPARATORS)] == '\0')
        return fail(err, ERR_INVALID_CONFIG,
                    "sasl.enabled.mechanisms is not set, and Kafka's default, GSSAPI, is not "
                    "supported; use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
    while (*(list += strspn(list, LIST_SEPARATORS)) != '\0') {
        struct slice name = {(const uint8_t *)list, strcspn(list, LIST_SEPARATORS)};

        if (!enable(gate, scope->config, name, err))
            return false;
        list += name.len;
    }
    return true;
}

static bool read_rules(struct gate *gate, const struct listener_scope *scope, struct error *err)
{
    gate->rules =
        principal_rules_parse(slice_of(listener_value(scope, "ssl.principal.mapping.rules")), err);
    if (gate->rules == NULL)
        error_prefix(err, "ssl.principal.mapping.rules");
    return gate->rules != NULL;
}

struct gate *gate_new(const struct config *config, const struct endpoint *listener,
                      struct error *err)
{
    struct gate *gate = xmalloc(sizeof *gate);
    struct listener_scope scope = {config, NULL, listener->listener, NULL};

    *gate = (struct gate){.name = listener->listener,
                          .protocol = listener->protocol,
                          .mutex = PTHREAD_MUTEX_INITIALIZER};
    if ((gate->protocol != SECURITY_SSL || read_rules(gate, &scope, err)) &&
        (!security_has_sasl(gate->protocol) || read_mechanisms(gate, &scope, err)))
        return gate;
    gate_free(gate);
    return NULL;
}

void gate_free(struct gate *gate)
{
    if (gate == NULL)
        return;
    for (size_t i = 0; i < ARRAY_LEN(gate->mechanisms); i++)
        jaas_free(gate->mechanisms[i].jaas);
    principal_rules_free(gate->rules);
    tls_context_release(gate->tls);
    free(gate);
}

static bool choose_own_mechanism(const struct gate *gate, const char *name,
                                 enum sasl_mechanism *out, struct error *err)
{
    if (name == NULL)
        return fail(err, ERR_INVALID_CONFIG,
                    "is not set, and Kafka's default, GSSAPI, is not supported; name one of "
                    "sasl.enabled.mechanisms");
    return sasl_mechanism_parse(slice_of(name), out, err) &&
           (gate->mechanisms[*out].enabled ||
            fail(err, ERR_INVALID_CONFIG, "%s is not in sasl.enabled.mechanisms", name));
}

struct sasl_login *gate_own_login(const struct gate *gate, const struct config *config,
                                  struct error *err)
{
    enum sasl_mechanism mechanism;

    if (!choose_own_mechanism(gate, config->inter_broker_mechanism, &mechanism, err)) {
        error_prefix(err, "sasl.mechanism.inter.broker.protocol");
        return NULL;
    }

    const struct jaas *jaas = gate->mechanisms[mechanism].jaas;
    struct sasl_login *login = jaas ? sasl_login_from_jaas(mechanism, jaas, err) : NULL;

    if (jaas == NULL)
        error_set(err, ERR_INVALID_CONFIG,
                  "is not set, and brokers log in with its username and password");
    if (login == NULL)
        blame_jaas(gate, mechanism, err);
    return login;
}

SSL *gate_accept_tls(struct gate *gate)
{
    pthread_mutex_lock(&gate->mutex);
    SSL *ssl = tls_context_accept(gate->tls);
    pthread_mutex_unlock(&gate->mutex);
    return ssl;
}

void gate_replace_tls(struct gate *gate, struct tls_context *tls)
{
    pthread_mutex_lock(&gate->mutex);
    struct tls_context *old = gate->tls;
    gate->tls = tls;
    pthread_mutex_unlock(&gate->mutex);
    tls_context_release(old);
}

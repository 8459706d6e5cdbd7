/* listeners.c - Reviews each listener's SASL and TLS.
 *
 * The verdict is that of the code which sets a listener up. That stops at its first obstacle, so
 * the ones that a Kafka broker is likely to have are then looked for one by one.
 */
#include "broker/api/keyring.h"
#include "broker/preflight/reviews.h"
#include "common/config/listener_settings.h"
#include "common/zk/stored_settings.h"

#include <ctype.h>

#define KEY_STORE "ssl.keystore.location"
#define SEPARATORS ", \t"

static bool is_inter_broker(const struct config *config, const struct endpoint *listener)
{
    return strcmp(listener->listener, config->inter_broker_listener) == 0;
}

/* SASL ---------------------------------------------------------------------------------------- */

static bool try_gate(const struct config *config, const struct endpoint *listener,
                     struct error *err)
{
    struct gate *gate = gate_new(config, listener, err);
    bool ok = gate != NULL;

    if (ok && security_has_sasl(listener->protocol) && is_inter_broker(config, listener)) {
        struct sasl_login *login = gate_own_login(gate, config, err);

        ok = login != NULL;
        sasl_login_free(login);
    }
    gate_free(gate);
    return ok;
}

static void review_jaas(struct preflight *preflight, const struct endpoint *listener,
                        enum sasl_mechanism mechanism)
{
    const struct config *config = preflight->config;
    const char *name = sasl_mechanism_name(mechanism);
    const char *text = listener_own_value(
        &(struct listener_scope){config, NULL, listener->listener, name}, "sasl.jaas.config");
    bool logs_in = is_inter_broker(config, listener) &&
                   slice_is(slice_of(config->inter_broker_mechanism), name);
    char *key = xasprintf("listener.name.%s.%s.sasl.jaas.config", listener->listener, name);
    struct error err;
    struct jaas *jaas = text != NULL ? jaas_parse(slice_of(text), &err) : NULL;

    for (char *c = key; *c != '\0'; c++)
        *c = (char)tolower((uint8_t)*c);
    if (text == NULL && (mechanism == SASL_PLAIN || logs_in))
        FOUND(preflight, JAAS_FILE, "%s is not set", key);
    else if (text != NULL && jaas == NULL)
        FOUND(preflight, BAD_SETTING, "%s: %s", key, err.message);
    else if (jaas != NULL && !jaas_check_module(jaas, mechanism, &err))
        FOUND(preflight, PLUG_IN, "%s: %s", key, err.message);
    jaas_free(jaas);
    free(key);
}

static void review_mechanisms(struct preflight *preflight, const struct endpoint *listener)
{
    const struct config *config = preflight->config;
    const char *list =
        listener_value(&(struct listener_scope){config, NULL, listener->listener, NULL},
                       "sasl.enabled.mechanisms");
    const char *own = config->inter_broker_mechanism;
    enum sasl_mechanism mechanism;
    struct error err;

    if (list == NULL)
        FOUND(preflight, MECHANISM,
              "listener %s: sasl.enabled.mechanisms is not set, which in Kafka means GSSAPI",
              listener->listener);
    while (list != NULL && *(list += strspn(list, SEPARATORS)) != '\0') {
        struct slice name = {(const uint8_t *)list, strcspn(list, SEPARATORS)};

        if (sasl_mechanism_parse(name, &mechanism, &err))
            review_jaas(preflight, listener, mechanism);
        else
            FOUND(preflight, MECHANISM, "listener %s: %s", listener->listener, err.message);
        list += name.len;
    }

    if (!is_inter_broker(config, listener))
        return;
    if (own == NULL)
        FOUND(preflight, MECHANISM,
              "sasl.mechanism.inter.broker.protocol is not set, which in Kafka means GSSAPI");
    else if (!sasl_mechanism_parse(slice_of(own), &mechanism, &err))
        FOUND(preflight, MECHANISM, "sasl.mechanism.inter.broker.protocol: %s", err.message);
}

static void review_gate(struct preflight *preflight, const struct endpoint *listener)
{
    size_t before = preflight->findings.all.count;
    struct error err;

    if (try_gate(preflight->config, listener, &err))
        return;
    if (security_has_sasl(listener->protocol))
        review_mechanisms(preflight, listener);
    if (preflight->findings.all.count == before)
        FOUND(preflight, BAD_SETTING, "listener %s: %s", listener->listener, err.message);
}

/* TLS ----------------------------------------------------------------------------------------- */

static const char *value_in(const void *scope, const char *name)
{
    return listener_value(scope, name);
}

/* The keyring lets the file's key store stand in for one that is named in ZooKeeper. */
static bool has_stand_in(const struct preflight *preflight, const struct endpoint *listener)
{
    struct overrides rest = {0};

    EACH(item, preflight->dynamic)
        if (strcmp(listener_setting_find(slice_of(item->name))->name, KEY_STORE) != 0)
            overrides_set(&rest, slice_of(item->name), slice_of(item->value));
    bool found = rest.count < preflight->dynamic.count &&
                 keyring_try(preflight->config, listener, &rest, &(struct error){0});

    overrides_free(&rest);
    return found;
}

/* `options` name one store, whose file is `location` if it has one. */
static void review_store(struct preflight *preflight, const char *place, enum finding_reach reach,
                         const struct tls_options *options, const char *location)
{
    struct error err;
    struct tls_context *context = tls_context_new(options, &err);

    if (context == NULL)
        findings_add(&preflight->findings,
                     tls_file_needs_java(location) ? FINDING_JAVA_STORE : FINDING_TLS, reach,
                     "%s: %s", place, err.message);
    tls_context_release(context);
}

static void review_tls(struct preflight *preflight, const struct endpoint *listener)
{
    struct listener_scope scope = {preflight->config, &preflight->dynamic, listener->listener,
                                   NULL};
    size_t before = preflight->findings.all.count;
    struct error err;

    if (keyring_try(preflight->config, listener, &preflight->dynamic, &err))
        return;

    enum finding_reach reach = has_stand_in(preflight, listener) ? ON_TAKEOVER : ALWAYS;
    char *source =
        preflight->dynamic.count == 0
            ? xstrdup("")
            : xasprintf("with the settings in " PATH_BROKER_CONFIGS "/%d: ", preflight->broker_id);
    char *place = xasprintf("%slistener %s", source, listener->listener);
    struct tls_options keys = tls_options_gather(TLS_CLIENT, value_in, &scope), trust = keys;

    keys.truststore_location = keys.truststore_certificates = NULL;
    keys.enabled_protocols = keys.cipher_suites = NULL;
    trust.keystore_location = trust.keystore_key = trust.keystore_certificate_chain = NULL;
    review_store(preflight, place, reach, &keys, keys.keystore_location);
    review_store(preflight, place, reach, &trust, trust.truststore_location);
    if (preflight->findings.all.count == before)
        findings_add(&preflight->findings, FINDING_TLS, reach, "%s%s", source, err.message);
    free(place);
    free(source);
}

void preflight_review_listeners(struct preflight *preflight)
{
    /* Key stores are slow to open, and a restart among Rookery's brokers opens them next anyway. */
    if (!preflight->takeover && preflight->cluster_id != NULL)
        return;
    EACH(listener, preflight->config->listeners) {
        review_gate(preflight, listener);
        if (security_has_tls(listener->protocol))
            review_tls(preflight, listener);
    }
}

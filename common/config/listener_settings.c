#include "common/config/listener_settings.h"

#include "common/config/text.h"

#define PREFIX "listener.name."

static bool check_words(struct slice value, const char *const *words, const char *advice,
                        struct error *err)
{
    for (; *words != NULL; words++)
        if (text_is(value, *words))
            return true;
    return fail(err, ERR_INVALID_CONFIG, "'%.*s' is not allowed; use %s",
                SLICE_ARGS(text_excerpt(value)), advice);
}

static bool check_client_auth(struct slice value, struct error *err)
{
    return check_words(value, (const char *[]){"none", "requested", "required", NULL},
                       "none, requested or required", err);
}

static bool check_identification(struct slice value, struct error *err)
{
    return check_words(value, (const char *[]){"https", "", NULL}, "https, or nothing", err);
}

static bool check_store_type(struct slice value, struct error *err)
{
    return check_words(value, (const char *[]){"PEM", "PKCS12", "JKS", NULL}, "PEM or PKCS12", err);
}

static bool check_bool(struct slice value, struct error *err)
{
    return check_words(value, (const char *[]){"true", "false", NULL}, "true or false", err);
}

static bool check_duration(struct slice value, struct error *err)
{
    int64_t number;

    return (slice_to_int64(value, &number) && number >= 0) ||
           fail(err, ERR_INVALID_CONFIG, "'%.*s' is not allowed; use a whole number from 0",
                SLICE_ARGS(text_excerpt(value)));
}

/* clang-format off */
static const struct listener_setting rows[] = {
    {.name = "ssl.keystore.location", .dynamic = true,
     .doc = "A PKCS12 store, or a PEM file with the key and its chain."},
    {.name = "ssl.keystore.type", .dynamic = true, .check = check_store_type,
     .doc = "Not needed: a store is recognised by its content."},
    {.name = "ssl.keystore.password", .secret = true,
     .doc = "That store's password."},
    {.name = "ssl.key.password", .secret = true,
     .doc = "The key's password. If unset, the store's."},
    {.name = "ssl.keystore.key", .secret = true,
     .doc = "The key as PEM text, instead of a file."},
    {.name = "ssl.keystore.certificate.chain", .secret = true,
     .doc = "Its certificate and that one's issuers, as PEM text."},
    {.name = "ssl.truststore.location", .dynamic = true,
     .doc = "The certificates to trust, in PKCS12 or PEM. If none are given, the system's."},
    {.name = "ssl.truststore.type", .dynamic = true, .check = check_store_type,
     .doc = "Not needed either."},
    {.name = "ssl.truststore.password", .secret = true,
     .doc = "That store's password."},
    {.name = "ssl.truststore.certificates", .secret = true,
     .doc = "The certificates to trust as PEM text, instead of a file."},
    {.name = "ssl.client.auth", .initial = "none", .check = check_client_auth,
     .doc = "Whether a client's certificate is `required`, `requested` or not asked for."},
    {.name = "ssl.principal.mapping.rules", .initial = "DEFAULT",
     .doc = "How the subject of a client's certificate becomes a user's name."},
    {.name = "ssl.endpoint.identification.algorithm", .initial = "https",
     .check = check_identification,
     .doc = "If empty, this broker does not check the host names of other brokers."},
    {.name = "ssl.enabled.protocols", .initial = "TLSv1.2,TLSv1.3",
     .doc = "The versions of TLS to speak. Older ones are never spoken."},
    {.name = "ssl.cipher.suites",
     .doc = "Java's names, between commas. If unset, those with forward secrecy."},
    {.name = "ssl.allow.dn.changes", .initial = "false", .check = check_bool,
     .doc = "Whether a certificate that is replaced at run time may have another subject."},
    {.name = "ssl.allow.san.changes", .initial = "false", .check = check_bool,
     .doc = "Whether it may lack some of the old one's host names."},
    {.name = "sasl.enabled.mechanisms",
     .doc = "Any of `PLAIN`, `SCRAM-SHA-256` and `SCRAM-SHA-512`, between commas."},
    {.name = "sasl.jaas.config", .secret = true, .per_mechanism = true,
     .doc = "PLAIN's users, and this broker's own login. It counts only with both prefixes."},
    {.name = "connections.max.reauth.ms", .initial = "0", .per_mechanism = true,
     .check = check_duration,
     .doc = "How long a SASL login lasts before the client must repeat it; 0 for ever."},
};
/* clang-format on */

const struct listener_setting_list listener_settings = {rows, ARRAY_LEN(rows)};

/* Whether the key is PREFIX, something, a dot and the name. That something is the `owner`. */
static bool split_key(struct slice key, const char *name, struct slice *owner)
{
    size_t tail = strlen(name) + 1;
    struct slice start;

    return slice_take(&key, strlen(PREFIX), &start) && slice_is(start, PREFIX) && key.len > tail &&
           slice_take(&key, key.len - tail, owner) && key.data[0] == '.' &&
           slice_is((struct slice){key.data + 1, key.len - 1}, name);
}

const struct listener_setting *listener_setting_find(struct slice key)
{
    EACH(row, listener_settings)
        if (slice_is(key, row->name) || split_key(key, row->name, &(struct slice){0}))
            return row;
    return NULL;
}

bool listener_setting_is_dynamic(struct slice key)
{
    const struct listener_setting *row = listener_setting_find(key);

    return row != NULL && row->dynamic && !slice_is(key, row->name);
}

/* With no `mechanism` to compare, any will do. */
static bool names_both(struct slice owner, const char *listener, const char *mechanism)
{
    struct slice first, second;

    return text_split_last(owner, '.', &first, &second) && text_is(first, listener) &&
           (mechanism == NULL || text_is(second, mechanism));
}

bool listener_setting_has_effect(const struct config *config, const char *key)
{
    const struct listener_setting *row = listener_setting_find(slice_of(key));
    bool needs_both = strcmp(row->name, "sasl.jaas.config") == 0;
    struct slice owner;

    if (!split_key(slice_of(key), row->name, &owner))
        return !needs_both;
    EACH(endpoint, config->listeners)
        if ((!needs_both && text_is(owner, endpoint->listener)) ||
            (row->per_mechanism && names_both(owner, endpoint->listener, NULL)))
            return true;
    return false;
}

/* From the end, since keys that differ in the case of their prefixes are the same setting. */
static const char *find_own(const struct overrides *layer, const struct listener_scope *scope,
                            const char *name)
{
    struct slice owner;

    for (size_t i = layer ? layer->count : 0; i-- > 0;)
        if (split_key(slice_of(layer->items[i].name), name, &owner) &&
            (scope->mechanism ? names_both(owner, scope->listener, scope->mechanism)
                              : text_is(owner, scope->listener)))
            return layer->items[i].value;
    return NULL;
}

const char *listener_own_value(const struct listener_scope *scope, const char *name)
{
    const char *value = find_own(scope->dynamic, scope, name);

    return value ? value : find_own(&scope->config->listener_settings, scope, name);
}

const char *listener_value(const struct listener_scope *scope, const char *name)
{
    const struct listener_setting *row = listener_setting_find(slice_of(name));
    const struct override *shared =
        overrides_find(&scope->config->listener_settings, slice_of(name));
    const char *value = listener_own_value(scope, name);

    INVARIANT(row != NULL);
    if (value == NULL && scope->mechanism != NULL)
        value = listener_own_value(
            &(struct listener_scope){scope->config, scope->dynamic, scope->listener, NULL}, name);
    if (value != NULL)
        return value;
    return shared ? shared->value : row->initial;
}

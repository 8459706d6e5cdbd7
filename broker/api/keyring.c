#include "broker/api/keyring.h"

#include "broker/metadata/live_settings.h"
#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/config/listener_settings.h"
#include "common/net/client_security.h"
#include "common/net/tls_review.h"
#include "common/zk/session.h"

#include <inttypes.h>
#include <strings.h>

#define KEY_STORE "ssl.keystore.location"

enum {
    RETRY_MS = 60000, /* Files that have not changed may yet become fit, as by their dates. */
    DAY_MS = 86400000,
};

/* One TLS listener. */
struct key {
    struct gate *gate;
    const char *own_host; /* As advertised, if brokers use this listener; otherwise NULL. */
    uint64_t stamp;       /* Of the files that were last tried. */
    int64_t retry_at_ms;  /* NEVER unless they were unfit. */
};

struct contexts {
    struct tls_context *server;
    struct tls_context *client; /* For the inter-broker listener. */
};

struct keyring {
    struct node *node;
    struct loop *loop;
    VEC(struct key) keys;
    char *path;                     /* Of this broker's dynamic settings. */
    struct stored_settings dynamic; /* As last seen. */
    struct timer check;

    /* For loading. */
    struct zk_scope *scope;
    struct task load;
    void (*loaded)(void *context);
    void *context;
};

static const char *value_in(const void *scope, const char *name)
{
    return listener_value(scope, name);
}

static bool is_word(const char *value, const char *word)
{
    return value != NULL && strcasecmp(value, word) == 0;
}

static struct tls_options server_options(const struct key *key, const struct listener_scope *scope)
{
    struct tls_options options = tls_options_gather(TLS_SERVER, value_in, scope);
    /* As in Kafka, a listener that has SASL asks for certificates only if it is itself told to. */
    const char *wanted = security_has_sasl(key->gate->protocol)
                             ? listener_own_value(scope, "ssl.client.auth")
                             : listener_value(scope, "ssl.client.auth");

    if (is_word(wanted, "required"))
        options.client_auth = TLS_CLIENT_AUTH_REQUIRED;
    else if (is_word(wanted, "requested"))
        options.client_auth = TLS_CLIENT_AUTH_REQUESTED;
    return options;
}

static struct listener_scope scope_of(const struct keyring *keyring, const struct key *key,
                                      const struct overrides *dynamic)
{
    return (struct listener_scope){keyring->node->config, dynamic, key->gate->name, NULL};
}

static void release(struct contexts *contexts)
{
    tls_context_release(contexts->server);
    tls_context_release(contexts->client);
    *contexts = (struct contexts){0};
}

/* Only this thread changes the gate's context, so it may look without the mutex. */
static bool may_succeed(const struct key *key, const struct listener_scope *scope,
                        const struct tls_context *next, struct error *err)
{
    const struct tls_context *old = key->gate->tls;

    return old == NULL || ((is_word(listener_value(scope, "ssl.allow.dn.changes"), "true") ||
                            tls_review_subject(old, next, err)) &&
                           (is_word(listener_value(scope, "ssl.allow.san.changes"), "true") ||
                            tls_review_hosts(old, next, err)));
}

/* The controller connects to its own broker too, and the others are likely to judge as it does. */
static bool make_client(const struct key *key, const struct listener_scope *scope,
                        struct contexts *out, struct error *err)
{
    struct tls_options options = tls_options_gather(TLS_CLIENT, value_in, scope);

    out->client = tls_context_new(&options, err);
    if (out->client == NULL)
        return false;
    if (tls_review_meeting(out->client, out->server, key->own_host, err))
        return true;
    error_prefix(err, "this broker could not connect to itself at %s", key->own_host);
    return false;
}

static bool make_contexts(const struct key *key, const struct listener_scope *scope,
                          struct contexts *out, struct error *err)
{
    struct tls_options options = server_options(key, scope);

    loop_excuse(true); /* A slow store is no reason to withdraw the broker. */
    *out = (struct contexts){.server = tls_context_new(&options, err)};
    bool ok = out->server != NULL && may_succeed(key, scope, out->server, err) &&
              (key->own_host == NULL || make_client(key, scope, out, err));
    loop_excuse(false);
    if (!ok) {
        error_prefix(err, "listener %s", key->gate->name);
        release(out);
    }
    return ok;
}

static uint64_t stamp_of(const struct key *key, const struct listener_scope *scope)
{
    struct tls_options options = server_options(key, scope);

    loop_excuse(true);
    uint64_t stamp = tls_files_stamp(&options);
    loop_excuse(false);
    return stamp;
}

static bool is_given(const char *value)
{
    return value != NULL && value[0] != '\0';
}

static void warn_of_surprises(const struct key *key, const struct listener_scope *scope)
{
    struct tls_options options = server_options(key, scope);
    bool asks = options.client_auth != TLS_CLIENT_AUTH_NONE;

    if ((asks || key->own_host != NULL) && !is_given(options.truststore_location) &&
        !is_given(options.truststore_certificates))
        LOG_WARN("listener %s has no trust store, so it trusts whomever the system's authorities "
                 "vouch for; set ssl.truststore.location",
                 key->gate->name);
    if (!asks && !is_word(listener_value(scope, "ssl.client.auth"), "none"))
        LOG_WARN("listener %s asks for no certificate: with SASL, ssl.client.auth counts only with "
                 "the listener's prefix",
                 key->gate->name);
}

static bool install(struct keyring *keyring, struct key *key, const struct listener_scope *scope,
                    struct error *err)
{
    bool first = key->gate->tls == NULL;
    struct contexts contexts;

    key->stamp = stamp_of(key, scope);
    key->retry_at_ms = clock_monotonic_ms() + RETRY_MS;
    if (!make_contexts(key, scope, &contexts, err))
        return false;
    key->retry_at_ms = NEVER;

    int64_t left_ms = tls_context_expires_at_ms(contexts.server) - clock_wall_ms();
    gate_replace_tls(key->gate, contexts.server);
    if (contexts.client != NULL)
        client_security_replace_tls(keyring->node->security, contexts.client);
    LOG_INFO("listener %s has %s its certificates; its own has %" PRId64 " days left",
             key->gate->name, first ? "loaded" : "reloaded", left_ms / DAY_MS);
    warn_of_surprises(key, scope);
    return true;
}

/* A key store that is named in ZooKeeper could not be mended through a broker that does not start.
 * The file's trust store is no stand-in, though: it may hold an authority that was dropped. */
static bool fall_back(struct keyring *keyring, struct key *key)
{
    struct overrides rest = {0};
    struct listener_scope scope = scope_of(keyring, key, &rest);

    EACH(item, keyring->dynamic.overrides) {
        const struct listener_setting *row = listener_setting_find(slice_of(item->name));

        if (row != NULL && item->value != NULL && strcmp(row->name, KEY_STORE) != 0)
            overrides_set(&rest, slice_of(item->name), slice_of(item->value));
    }
    bool ok =
        stamp_of(key, &scope) != key->stamp && install(keyring, key, &scope, &(struct error){0});

    overrides_free(&rest);
    return ok;
}

static bool load_key(struct keyring *keyring, struct key *key, struct error *err)
{
    struct listener_scope scope = scope_of(keyring, key, &keyring->dynamic.overrides);
    struct listener_scope of_file = scope_of(keyring, key, NULL);

    if (install(keyring, key, &scope, err))
        return true;
    if (stamp_of(key, &of_file) != key->stamp)
        error_prefix(err, "with the settings in %s", keyring->path);
    if (!fall_back(keyring, key))
        return false;
    LOG_WARN("%s; using the key store in this broker's file instead", err->message);
    return true;
}

static void load_all(struct task *task)
{
    struct keyring *keyring = CONTAINER_OF(task, struct keyring, load);
    struct error err;

    EACH(key, keyring->keys) {
        if (!load_key(keyring, key, &err)) {
            keyring->node->halt(keyring->node, &err);
            return;
        }
    }
    keyring->loaded(keyring->context);
}

static void end_reading(void *context)
{
    zk_scope_free(((struct keyring *)context)->scope);
}

static void on_read(void *context, const struct znode *node)
{
    struct keyring *keyring = context;

    /* What is wrong with the znode is logged once the settings are followed. */
    stored_settings_take(&keyring->dynamic, SCOPE_BROKER, node, &(struct error){0});
    end_reading(keyring);
    loop_post(keyring->loop, &keyring->load);
}

static void start_reading(void *argument)
{
    static const struct zk_listener listener = {.closing = end_reading};
    struct keyring *keyring = argument;

    keyring->scope = zk_scope_new(keyring->node->zk, &listener, keyring);
    zk_read_fresh(keyring->scope, &(struct zk_read){.path = keyring->path}, 1, on_read);
}

void keyring_load(struct keyring *keyring, void (*loaded)(void *context), void *context)
{
    if (keyring == NULL) {
        loaded(context);
        return;
    }
    keyring->path = xasprintf(PATH_BROKER_CONFIGS "/%d", keyring->node->id);
    keyring->loaded = loaded;
    keyring->context = context;
    loop_call(keyring->node->control, start_reading, keyring);
}

static void catch_up(struct keyring *keyring)
{
    struct stored_settings latest;

    if (live_settings_copy(keyring->node->settings, keyring->path, &latest)) {
        overrides_free(&keyring->dynamic.overrides);
        keyring->dynamic = latest;
    }
}

void keyring_refresh(struct keyring *keyring)
{
    struct error err;

    catch_up(keyring);
    EACH(key, keyring->keys) {
        struct listener_scope scope = scope_of(keyring, key, &keyring->dynamic.overrides);
        bool due = stamp_of(key, &scope) != key->stamp || clock_monotonic_ms() >= key->retry_at_ms;

        if (due && !install(keyring, key, &scope, &err))
            LOG_WARN("%s; the old certificates stay in use", err.message);
    }
}

static bool concerns(const struct key *key, const struct edit *edit)
{
    char *prefix = xasprintf("listener.name.%s.ssl.", key->gate->name);
    size_t len = strlen(prefix);
    bool found =
        edit->name.len > len && strncasecmp((const char *)edit->name.data, prefix, len) == 0;

    free(prefix);
    return found;
}

static bool check_key(struct keyring *keyring, struct key *key, const struct overrides *edited,
                      struct error *err)
{
    struct listener_scope scope = scope_of(keyring, key, edited);
    struct contexts contexts;

    if (!make_contexts(key, &scope, &contexts, err))
        return false;
    release(&contexts);
    if (key->retry_at_ms != NEVER)
        key->retry_at_ms = 0;
    return true;
}

static bool check_listener_is_known(const struct keyring *keyring, const struct edit *edit,
                                    struct error *err)
{
    if (edit->operation == EDIT_DELETE || !listener_setting_is_dynamic(edit->name))
        return true;
    EACH(key, keyring->keys)
        if (concerns(key, edit))
            return true;
    return fail(err, ERR_INVALID_REQUEST, "%.*s names none of this broker's TLS listeners",
                SLICE_ARGS(edit->name));
}

bool keyring_check_edits(struct keyring *keyring, const struct edit *edits, size_t count,
                         bool replaces, struct error *err)
{
    catch_up(keyring);

    struct overrides edited =
        replaces ? (struct overrides){0} : overrides_copy(&keyring->dynamic.overrides);
    bool ok = true;

    /* Whatever else is wrong with the edits is for the writer to find. */
    for (size_t i = 0; ok && i < count; i++) {
        ok = check_listener_is_known(keyring, &edits[i], err);
        if (!listener_setting_is_dynamic(edits[i].name))
            continue;
        if (edits[i].operation == EDIT_DELETE)
            overrides_remove(&edited, edits[i].name);
        else if (edits[i].value.data != NULL)
            overrides_set(&edited, edits[i].name, edits[i].value);
    }
    EACH(key, keyring->keys) {
        bool named = false;

        for (size_t i = 0; i < count; i++)
            named |= concerns(key, &edits[i]);
        ok = ok && (!named || check_key(keyring, key, &edited, err));
    }
    overrides_free(&edited);
    if (!ok)
        err->code = ERR_INVALID_REQUEST;
    return ok;
}

static void schedule(void *argument)
{
    struct keyring *keyring = argument;

    timer_start(&keyring->check, keyring->node->config->tls_check_interval_ms);
}

static void on_check(struct timer *timer)
{
    struct keyring *keyring = CONTAINER_OF(timer, struct keyring, check);

    keyring_refresh(keyring);
    schedule(keyring);
}

static void begin_checking(void *argument)
{
    struct keyring *keyring = argument;

    timer_init(&keyring->check, keyring->loop, on_check);
    schedule(keyring);
}

static void end_checking(void *argument)
{
    timer_stop(&((struct keyring *)argument)->check);
}

void keyring_start(struct keyring *keyring)
{
    if (keyring != NULL)
        loop_call(keyring->loop, begin_checking, keyring);
}

void keyring_stop(struct keyring *keyring)
{
    if (keyring != NULL)
        loop_call(keyring->loop, end_checking, keyring);
}

static const char *own_host_at(const struct config *config, const char *listener)
{
    EACH(endpoint, config->advertised_listeners)
        if (strcmp(endpoint->listener, listener) == 0 &&
            strcmp(config->inter_broker_listener, listener) == 0)
            return endpoint->host;
    return NULL;
}

bool keyring_try(const struct config *config, const struct endpoint *listener,
                 const struct overrides *dynamic, struct error *err)
{
    struct gate gate = {.name = listener->listener, .protocol = listener->protocol};
    struct key key = {.gate = &gate, .own_host = own_host_at(config, gate.name)};
    struct contexts contexts;
    bool ok = make_contexts(&key, &(struct listener_scope){config, dynamic, gate.name, NULL},
                            &contexts, err);

    release(&contexts);
    return ok;
}

struct keyring *keyring_new(struct node *node, struct gate *const *gates, size_t count)
{
    struct keyring keyring = {.node = node, .load.run = load_all};

    for (size_t i = 0; i < count; i++)
        if (security_has_tls(gates[i]->protocol))
            VEC_PUSH(keyring.keys,
                     (struct key){.gate = gates[i],
                                  .own_host = own_host_at(node->config, gates[i]->name)});
    if (keyring.keys.count == 0)
        return NULL;
    keyring.loop = loop_new("keyring", LOOP_BLOCKING);
    return xmemdup(&keyring, sizeof keyring);
}

struct loop *keyring_loop(const struct keyring *keyring)
{
    return keyring->loop;
}

void keyring_free(struct keyring *keyring)
{
    if (keyring == NULL)
        return;
    loop_free(keyring->loop);
    overrides_free(&keyring->dynamic.overrides);
    VEC_FREE(keyring->keys);
    free(keyring->path);
    free(keyring);
}

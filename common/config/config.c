/* config.c - Loads a broker's file: the defaults, its values, then the rules that join settings. */
#include "common/config/config.h"

#include "common/base/logging.h"
#include "common/base/logging_levels.h"
#include "common/config/addresses.h"
#include "common/config/environment.h"
#include "common/config/keys.h"
#include "common/config/listener_settings.h"
#include "common/config/settings.h"
#include "common/config/text.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

struct loader {
    const char *path;
    struct properties file;
    struct config *config;
    struct error err;
    bool bad_listeners;
};

/* Makes a finding of the error, with the file, the line and the key before it. */
static void blame_as(struct loader *l, enum finding_kind kind, const char *key)
{
    const struct property *entry = properties_find(&l->file, key);
    const char *place = entry ? property_place(entry, l->path, &l->config->arena) : l->path;

    findings_add(&l->config->findings, kind, ALWAYS, "%s: %s%s: %s", place, key,
                 entry ? "" : " (not set)", l->err.message);
}

static void blame(struct loader *l, const char *key)
{
    if (strcmp(key, "authorizer.class.name") == 0)
        blame_as(l, FINDING_PLUG_IN, key);
    else if (strcmp(key, "zookeeper.set.acl") == 0)
        blame_as(l, FINDING_ZOOKEEPER_ACLS, key);
    else
        blame_as(l, FINDING_BAD_SETTING, key);
}

#define REJECT(l, key, ...) (error_set(&(l)->err, ERR_INVALID_CONFIG, __VA_ARGS__), blame(l, key))

static bool is_set(const struct loader *l, const char *key)
{
    return properties_find(&l->file, key) != NULL;
}

static bool apply(struct loader *l, const struct setting *setting, const char *text)
{
    struct slice value = text_trim(slice_of(text));

    if (setting->type == SETTING_TEXT)
        return setting->parse(l->config, value, &l->err);
    return setting_store(setting, value, (char *)l->config + setting->offset, &l->err);
}

static bool shapes_listeners(const struct setting *setting)
{
    return setting->parse == parse_listeners || setting->parse == parse_advertised_listeners ||
           setting->parse == parse_protocol_map || setting->parse == parse_inter_broker_listener ||
           setting->parse == parse_inter_broker_protocol;
}

static void apply_all(struct loader *l)
{
    EACH(setting, settings)
        INVARIANT(setting->initial == NULL || apply(l, setting, setting->initial));

    /* Backwards, so that the first of the rows that share a field has the last word. */
    for (size_t i = settings.count; i-- > 0;) {
        const struct setting *setting = &settings.items[i];
        const struct property *entry = properties_find(&l->file, setting->name);

        if (entry == NULL)
            continue;
        if (!apply(l, setting, entry->value)) {
            blame(l, setting->name);
            l->bad_listeners |= shapes_listeners(setting);
        }
        overrides_set(&l->config->given, slice_of(setting->name), slice_of(entry->value));
    }
}

/* Once the listeners are known. */
static void keep_listener_settings(struct loader *l)
{
    EACH(entry, l->file.entries) {
        const struct listener_setting *row = listener_setting_find(slice_of(entry->key));
        struct slice value = text_trim(slice_of(entry->value));

        if (row == NULL || entry != properties_find(&l->file, entry->key))
            continue;
        if (row->check != NULL && !row->check(value, &l->err)) {
            if (value.len > 0) /* Otherwise it is as if it were not set. */
                blame(l, entry->key);
        } else if (l->bad_listeners || listener_setting_has_effect(l->config, entry->key)) {
            overrides_set(&l->config->listener_settings, slice_of(entry->key), value);
        } else {
            findings_add(
                &l->config->findings, FINDING_IGNORED_SETTING, ALWAYS,
                "%s: %s is ignored: no listener reads it; write listener.name.<listener>.%s%s",
                property_place(entry, l->path, &l->config->arena), entry->key,
                row->per_mechanism ? "<mechanism>." : "", row->name);
        }
    }
}

/* A container's CPU quota, rounded up to whole cores. */
static int64_t quota_cores(void)
{
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    char line[64];
    struct slice quota_text, period_text;
    int64_t quota, period;

    if (file == NULL)
        return INT64_MAX;

    bool limited = fgets(line, sizeof line, file) != NULL &&
                   text_split_last(text_trim(slice_of(line)), ' ', &quota_text, &period_text) &&
                   slice_to_int64(quota_text, &quota) && slice_to_int64(period_text, &period) &&
                   quota > 0 && period > 0;
    fclose(file);
    return limited ? (quota - 1) / period + 1 : INT64_MAX;
}

static int32_t usable_cores(void)
{
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    int64_t quota = quota_cores();

    return (int32_t)MAX(MIN(cores, quota), 1);
}

static void check_broker_id(struct loader *l)
{
    const struct config *config = l->config;
    const struct property *node = properties_find(&l->file, "node.id");
    const char *key = node != NULL && !is_set(l, "broker.id") ? "node.id" : "broker.id";
    int64_t node_id;

    if (node != NULL && slice_to_int64(text_trim(slice_of(node->value)), &node_id) &&
        node_id != config->broker_id)
        REJECT(l, "node.id", "%" PRId64 " differs from broker.id, %d; set only one of them",
               node_id, config->broker_id);
    if (config->broker_id_generation && config->broker_id > config->reserved_broker_max_id)
        REJECT(l, key,
               "%d is among the generated ids; use at most reserved.broker.max.id, %d, or "
               "raise that",
               config->broker_id, config->reserved_broker_max_id);
    if (!config->broker_id_generation && config->broker_id < 0)
        REJECT(l, key, "needs an id of 0 or more, as broker.id.generation.enable is false");
}

/* A follower that is parked for longer than `limit_ms` would be taken for lost. */
static void check_fetch_wait(struct loader *l, const char *limit_key, int64_t limit_ms)
{
    const char *key = "replica.fetch.wait.max.ms";
    int32_t wait_ms = l->config->replica_fetch_wait_max_ms;

    if (wait_ms > limit_ms)
        REJECT(l, is_set(l, key) ? key : limit_key, "%s (%d) must not exceed %s (%" PRId64 ")", key,
               wait_ms, limit_key, limit_ms);
}

static void finish_listeners(struct loader *l)
{
    const char *blamed;

    if (!l->bad_listeners && !listeners_finish(l->config, &blamed, &l->err)) {
        blame(l, blamed);
        l->bad_listeners = true;
    }
    if (l->bad_listeners)
        l->config->listeners.count = l->config->advertised_listeners.count = 0;
    keep_listener_settings(l);
}

static void finish(struct loader *l)
{
    struct config *config = l->config;

    if (config->network_threads == 0)
        config->network_threads = usable_cores();
    if (config->zookeeper_connection_timeout_ms == 0)
        config->zookeeper_connection_timeout_ms = config->zookeeper_session_timeout_ms;

    finish_listeners(l);
    if (!is_set(l, "zookeeper.connect"))
        REJECT(l, "zookeeper.connect", "is required; use host:port, such as localhost:2181");
    if (config->zookeeper_set_acl && config->zookeeper_logins.count == 0)
        REJECT(l, "zookeeper.set.acl",
               "needs zookeeper.digest.credentials.file, a file with a line user:password; "
               "Rookery logs in to ZooKeeper by digest, and reads no JAAS file");
    if (config->max_connections_per_ip == 0 && config->connection_overrides.count == 0)
        REJECT(l, "max.connections.per.ip",
               "0 lets no client in; name some in max.connections.per.ip.overrides");
    if (!topic_config_check(&config->topic_defaults, &l->err))
        blame(l, "log.cleaner.max.compaction.lag.ms");
    check_broker_id(l);
    check_fetch_wait(l, "replica.lag.time.max.ms", config->replica_lag_time_max_ms);
    check_fetch_wait(l, "replica.socket.timeout.ms", config->replica_socket_timeout_ms);
}

struct config *config_review(const struct config_sources *sources, struct error *err)
{
    const char *path = sources->path ? sources->path : "the KAFKA_* variables (there is no FILE)";
    struct loader l = {.path = path};
    bool ok = sources->path == NULL || properties_load(path, &l.file, err);

    if (ok && sources->environment != NULL)
        environment_read(sources->environment, &l.file);
    for (size_t i = 0; ok && i < sources->override_count; i++)
        ok = properties_override(&l.file, sources->overrides[i], err);
    if (ok) {
        l.config = xcalloc(1, sizeof *l.config);
        keys_review(&l.file, path, &l.config->findings);
        apply_all(&l);
        finish(&l);
    }
    properties_free(&l.file);
    return l.config;
}

struct config *config_load(const char *path, const char *const *overrides, size_t override_count,
                           struct error *err)
{
    return config_load_from(&(struct config_sources){path, NULL, overrides, override_count}, err);
}

struct config *config_load_from(const struct config_sources *sources, struct error *err)
{
    struct config *config = config_review(sources, err);
    bool ok = true;

    if (config == NULL)
        return NULL;
    logging_set_format((enum log_format)config->logging_format);
    logger_set_level(loggers.items, (enum log_level)config->logging_level);
    EACH(finding, config->findings.all) {
        if (!finding_refuses(finding, false))
            LOG_WARN("%s", finding->text);
        else if (ok)
            ok = fail(err, ERR_INVALID_CONFIG, "%s", finding->text);
        else
            LOG_ERROR("%s", finding->text);
    }
    if (ok)
        return config;
    config_free(config);
    return NULL;
}

void config_free(struct config *config)
{
    if (config == NULL)
        return;
    VEC_FREE(config->listeners);
    VEC_FREE(config->advertised_listeners);
    VEC_FREE(config->protocol_map);
    VEC_FREE(config->connection_overrides);
    VEC_FREE(config->log_dirs);
    overrides_free(&config->given);
    overrides_free(&config->listener_settings);
    findings_free(&config->findings);
    arena_free(&config->arena);
    free(config);
}

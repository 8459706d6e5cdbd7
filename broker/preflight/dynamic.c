/* dynamic.c - Reviews the settings under /config for those that Kafka obeys and Rookery would not.
 */
#include "broker/preflight/reviews.h"
#include "common/config/listener_settings.h"
#include "common/config/unsupported.h"
#include "common/zk/stored_settings.h"

#include <strings.h>

/* Whatever the case of a listener's name in it. */
static const char *value_in_file(const struct config *config, const char *name)
{
    EACH(item, config->listener_settings)
        if (strcasecmp(item->name, name) == 0)
            return item->value;
    const struct override *given = overrides_find(&config->given, slice_of(name));
    return given != NULL ? given->value : NULL;
}

static bool shapes_a_listener(const char *name)
{
    return listener_setting_find(slice_of(name)) != NULL || strcmp(name, "listeners") == 0 ||
           strcmp(name, "advertised.listeners") == 0 ||
           strcmp(name, "listener.security.protocol.map") == 0;
}

static void review_unheeded(struct preflight *preflight, const char *path,
                            const struct override *item)
{
    const struct listener_setting *row = listener_setting_find(slice_of(item->name));
    const struct unsupported *group = unsupported_find(item->name);
    const char *in_file = value_in_file(preflight->config, item->name);
    bool secret = row != NULL && row->secret;

    if (in_file != NULL && (secret || strcmp(in_file, item->value) == 0))
        FOUND(preflight, IGNORED_ZNODE, "%s: %s; the file's value counts", path, item->name);
    else if (secret)
        FOUND_ON_TAKEOVER(preflight, DYNAMIC_PASSWORD, "%s: %s", path, item->name);
    else if (shapes_a_listener(item->name))
        FOUND_ON_TAKEOVER(preflight, DYNAMIC_LISTENER, "%s: %s=%s", path, item->name, item->value);
    else if (group != NULL && finding_blocks(group->kind) && item->value[0] != '\0' &&
             !unsupported_is_harmless(item->name, item->value))
        findings_add(&preflight->findings, group->kind, ON_TAKEOVER, "%s: %s", path, item->name);
    else
        FOUND(preflight, IGNORED_ZNODE, "%s: %s", path, item->name);
}

/* The result has only the values that are text. */
static struct overrides decode(struct preflight *preflight, const char *path, struct slice data)
{
    struct overrides found, texts = {0};
    struct error err;

    if (!settings_znode_decode(data, &found, &err))
        FOUND(preflight, IGNORED_ZNODE, "%s: %s", path, err.message);
    EACH(item, found) {
        if (item->value != NULL)
            overrides_set(&texts, slice_of(item->name), slice_of(item->value));
        else
            FOUND(preflight, IGNORED_ZNODE, "%s: %s is not a string", path, item->name);
    }
    overrides_free(&found);
    return texts;
}

void review_broker_settings(struct preflight *preflight, const char *path, struct slice data)
{
    struct overrides stored = decode(preflight, path, data);
    bool is_own = strcmp(path, PATH_CLUSTER_CONFIG) != 0;
    struct error err;

    EACH(item, stored) {
        struct slice name = slice_of(item->name), value = slice_of(item->value);
        bool names_store = is_own && listener_setting_is_dynamic(name);

        if (!names_store && !dynamic_is_known(SCOPE_BROKER, name))
            review_unheeded(preflight, path, item);
        else if (!dynamic_check(SCOPE_BROKER, name, value, &err))
            FOUND(preflight, IGNORED_ZNODE, "%s: %s", path, err.message);
        else if (names_store)
            overrides_set(&preflight->dynamic, name, value);
    }
    overrides_free(&stored);
}

void review_topic_settings(struct preflight *preflight, const char *path, struct slice data)
{
    struct overrides stored = decode(preflight, path, data);
    struct error err;

    EACH(item, stored) {
        if (dynamic_check(SCOPE_TOPIC, slice_of(item->name), slice_of(item->value), &err))
            continue;
        if (strcmp(item->name, "remote.storage.enable") == 0)
            FOUND_ON_TAKEOVER(preflight, TIERED_STORAGE, "%s has remote.storage.enable", path);
        else
            FOUND(preflight, IGNORED_ZNODE, "%s: %s", path, err.message);
    }
    overrides_free(&stored);
}

void review_quotas(struct preflight *preflight, const char *path, struct slice data)
{
    struct overrides stored = decode(preflight, path, data);

    EACH(item, stored)
        if (strcmp(item->name, "connection_creation_rate") == 0 ||
            strcmp(item->name, "controller_mutation_rate") == 0)
            FOUND(preflight, IGNORED_ZNODE, "%s: Rookery has no quota %s", path, item->name);
    overrides_free(&stored);
}

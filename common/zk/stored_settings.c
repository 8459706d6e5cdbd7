/* stored_settings.c - From {"version":1,"config":{...}} to checked overrides, and back. */
#include "common/zk/stored_settings.h"

#include "common/zk/json.h"

enum {
    ENTRIES_MAX = 1000 /* Kafka has a few hundred names in all. */
};

const char *path_broker_config(struct arena *arena, int32_t id)
{
    return (const char *)arena_printf(arena, PATH_BROKER_CONFIGS "/%d", id).data;
}

bool settings_znode_decode(struct slice data, struct overrides *out, struct error *err)
{
    *out = (struct overrides){0};
    if (data.len == 0)
        return true;

    json_t *root = znode_json_parse(data, err), *value;
    if (root == NULL)
        return false;

    json_t *config = json_object_get(root, "config");
    const char *name;
    bool ok = json_is_object(config) || malformed(err, "it has no \"config\" object");

    if (ok && json_object_size(config) > ENTRIES_MAX)
        ok = malformed(err, "it has over %d settings", ENTRIES_MAX);
    if (ok) {
        json_object_foreach(config, name, value)
            overrides_set(out, slice_of(name), znode_json_text(value));
    }
    json_decref(root);
    return ok;
}

struct slice settings_znode_encode(const struct overrides *overrides, struct arena *arena)
{
    json_t *config = json_object();

    EACH(item, *overrides)
        json_object_set_new(config, item->name, json_string(item->value));
    return znode_json_finish(json_pack("{si so}", "version", 1, "config", config), arena);
}

static bool check(enum config_scope scope, const struct override *item, struct error *err)
{
    if (item->value == NULL)
        return malformed(err, "the value of %s is not a string; put it in quotes", item->name);
    return dynamic_check(scope, slice_of(item->name), slice_of(item->value), err);
}

bool stored_settings_take(struct stored_settings *stored, enum config_scope scope,
                          const struct znode *node, struct error *err)
{
    struct stored_settings next = {.complete = true};
    struct overrides found;
    size_t unusable = 0;
    bool misspelt = false;

    if (node->status == ZK_NO_NODE && scope == SCOPE_TOPIC) {
        /* Alike before and after a restart, when there is no last good value to go on with. */
        stored->complete = false;
        return malformed(err, "it is missing");
    }
    if (node->status != ZK_OK && node->status != ZK_NO_NODE)
        return malformed(err, "%s", zk_status_text(node->status));
    if (!settings_znode_decode(node->data, &found, err))
        return false;

    EACH(item, found) {
        struct slice name = slice_of(item->name);
        const struct override *good = item;
        struct error problem;

        if (!check(scope, item, &problem)) {
            if (unusable++ == 0)
                *err = problem;
            good = overrides_find(&stored->overrides, name);
            if (good == NULL && !stored->complete && dynamic_is_known(scope, name))
                next.complete = false;
            misspelt |= dynamic_is_misspelt(scope, name);
        }
        if (good != NULL)
            overrides_set(&next.overrides, name, slice_of(good->value));
    }
    if (misspelt) {
        /* It may stand for any setting that is no longer there. */
        EACH(old, stored->overrides)
            if (overrides_find(&found, slice_of(old->name)) == NULL)
                overrides_set(&next.overrides, slice_of(old->name), slice_of(old->value));
        if (scope == SCOPE_TOPIC && !stored->complete)
            next.complete = false;
    }
    if (unusable > 1)
        error_prefix(err, "%zu settings are unusable, the first", unusable);
    overrides_free(&found);
    overrides_free(&stored->overrides);
    *stored = next;
    return unusable == 0;
}

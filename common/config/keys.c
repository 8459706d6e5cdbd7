/* keys.c - What an operator is told about keys that are not in the table of settings. */
#include "common/config/keys.h"

#include "common/base/logging.h"
#include "common/config/listener_settings.h"
#include "common/config/settings.h"
#include "common/config/text.h"
#include "common/config/unsupported.h"

static const char *harmless_value(const char *key)
{
    EACH(fixed, fixed_settings)
        if (fixed->name != NULL && strcmp(fixed->name, key) == 0)
            return fixed->value;
    return NULL;
}

static struct nearest find_nearest(const char *key)
{
    struct nearest nearest = {.wanted = slice_of(key)};

    EACH(setting, settings)
        nearest_offer(&nearest, setting->name);
    EACH(setting, listener_settings)
        nearest_offer(&nearest, setting->name);
    EACH(group, unsupported_groups)
        for (const char *const *known = group->keys; *known != NULL; known++)
            if (strchr(*known, '*') == NULL)
                nearest_offer(&nearest, *known);
    return nearest;
}

/* A PEM or JAAS value that has lost a backslash turns its next line into a key. */
static bool is_safe_to_show(const char *key)
{
    return strchr(key, '.') != NULL || find_nearest(key).edits <= strlen(key) / 3;
}

static void warn_unknown(const struct property *entry, const char *place)
{
    EACH(setting, settings) {
        if (setting->topic_name != NULL && strcmp(setting->topic_name, entry->key) == 0) {
            LOG_WARN("%s: %s is ignored: it is a topic's setting, and the broker's is %s", place,
                     entry->key, setting->name);
            return;
        }
    }
    if (is_safe_to_show(entry->key))
        LOG_WARN("%s: unknown setting %s is ignored; the nearest known one is %s", place,
                 entry->key, find_nearest(entry->key).name);
    else
        LOG_WARN("%s: this line is ignored: it names no setting", place);
}

static bool review_unapplied(const struct property *entry, const char *place, struct error *err)
{
    const struct unsupported *group = unsupported_find(entry->key);
    const char *harmless = harmless_value(entry->key);
    struct slice value = text_trim(slice_of(entry->value));

    if (harmless != NULL && text_is(value, harmless))
        return true;
    if (group == NULL)
        warn_unknown(entry, place);
    else if (!group->refused || value.len == 0)
        LOG_WARN("%s: %s is ignored: %s", place, entry->key, group->reason);
    else
        return fail(err, ERR_INVALID_CONFIG, "%s: %s is refused: %s; remove it%s%s", place,
                    entry->key, group->reason, harmless ? " or set it to " : "",
                    harmless ? harmless : "");
    return true;
}

bool keys_review(const struct properties *file, const char *path, struct error *err)
{
    struct arena arena = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < file->entries.count; i++) {
        const struct property *entry = &file->entries.items[i];
        const struct property *last = properties_find(file, entry->key);
        const char *place = property_place(entry, path, &arena);

        if (entry == last)
            ok = setting_find(entry->key) != NULL ||
                 listener_setting_find(slice_of(entry->key)) != NULL ||
                 review_unapplied(entry, place, err);
        else if (last->line > 0 && is_safe_to_show(entry->key))
            LOG_WARN("%s: %s is set again on line %d, which wins", place, entry->key, last->line);
    }
    arena_free(&arena);
    return ok;
}

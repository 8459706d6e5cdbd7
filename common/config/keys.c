/* keys.c - What an operator is told about keys that are not in the table of settings. */
#include "common/config/keys.h"

#include "common/config/listener_settings.h"
#include "common/config/settings.h"
#include "common/config/text.h"
#include "common/config/unsupported.h"

#define WARN(findings, ...) findings_add(findings, FINDING_IGNORED_SETTING, ALWAYS, __VA_ARGS__)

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

static void warn_unknown(const struct property *entry, const char *place, struct findings *findings)
{
    EACH(setting, settings) {
        if (setting->topic_name != NULL && strcmp(setting->topic_name, entry->key) == 0) {
            WARN(findings, "%s: %s is ignored: it is a topic's setting, and the broker's is %s",
                 place, entry->key, setting->name);
            return;
        }
    }
    if (is_safe_to_show(entry->key))
        WARN(findings, "%s: unknown setting %s is ignored; the nearest known one is %s", place,
             entry->key, find_nearest(entry->key).name);
    else
        WARN(findings, "%s: this line is ignored: it names no setting", place);
}

static void review_unapplied(const struct property *entry, const char *place,
                             struct findings *findings)
{
    const struct unsupported *group = unsupported_find(entry->key);
    const char *fixed = unsupported_fixed_value(entry->key);

    if (unsupported_is_harmless(entry->key, entry->value))
        return;
    if (group == NULL)
        warn_unknown(entry, place, findings);
    else if (!finding_blocks(group->kind) || text_trim(slice_of(entry->value)).len == 0)
        WARN(findings, "%s: %s is ignored: %s", place, entry->key, group->reason);
    else if (group->reach == ON_TAKEOVER)
        findings_add(findings, group->kind, ON_TAKEOVER, "%s: %s has no effect: %s", place,
                     entry->key, group->reason);
    else
        findings_add(findings, group->kind, ALWAYS, "%s: %s is refused: %s; remove it%s%s", place,
                     entry->key, group->reason, fixed ? " or set it to " : "", fixed ? fixed : "");
}

void keys_review(const struct properties *file, const char *path, struct findings *findings)
{
    struct arena arena = {0};

    EACH(entry, file->entries) {
        const struct property *last = properties_find(file, entry->key);
        const char *place = property_place(entry, path, &arena);

        if (entry != last) {
            if (last->line > 0 && is_safe_to_show(entry->key))
                WARN(findings, "%s: %s is set again on line %d, which wins", place, entry->key,
                     last->line);
        } else if (setting_find(entry->key) == NULL &&
                   listener_setting_find(slice_of(entry->key)) == NULL) {
            review_unapplied(entry, place, findings);
        }
    }
    arena_free(&arena);
}

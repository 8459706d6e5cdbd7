/* dynamic.c - A broker may change its topics' defaults, its throttles and its TLS stores; a topic,
 * all its own. */
#include "common/config/dynamic.h"

#include "common/base/buffer.h"
#include "common/config/inert.h"
#include "common/config/listener_settings.h"
#include "common/config/settings.h"
#include "common/config/text.h"
#include "common/config/unsupported.h"

/* The row that may be set under this name at run time. */
static const struct setting *find_dynamic(enum config_scope scope, struct slice name)
{
    EACH(setting, settings)
        if (setting->topic_name != NULL &&
            slice_is(name, scope == SCOPE_TOPIC ? setting->topic_name : setting->name))
            return setting;
    return NULL;
}

bool dynamic_is_known(enum config_scope scope, struct slice name)
{
    return find_dynamic(scope, name) != NULL || throttle_setting_find(scope, name) != NULL;
}

bool dynamic_is_misspelt(enum config_scope scope, struct slice name)
{
    if (dynamic_is_known(scope, name))
        return false;
    EACH(fixed, fixed_settings) {
        const char *known = scope == SCOPE_TOPIC ? fixed->topic_name : fixed->name;

        if (known != NULL && slice_is(name, known))
            return false;
    }
    if (scope == SCOPE_TOPIC)
        return true;
    EACH(setting, settings)
        if (slice_is(name, setting->name))
            return false;
    if (listener_setting_find(name) != NULL)
        return false;

    char *key = slice_dup(name);
    bool misspelt = unsupported_find(key) == NULL;

    free(key);
    return misspelt;
}

static bool refuse_for_broker(struct slice name, struct error *err)
{
    struct nearest nearest = {.wanted = name};

    EACH(setting, settings) {
        if (slice_is(name, setting->name))
            return fail(err, ERR_INVALID_REQUEST,
                        "%s cannot change at run time; set it in the broker's file and restart",
                        setting->name);
        if (setting->topic_name == NULL)
            continue;
        if (slice_is(name, setting->topic_name))
            return fail(err, ERR_INVALID_REQUEST, "%s is a topic's setting; the broker's is %s",
                        setting->topic_name, setting->name);
        nearest_offer(&nearest, setting->name);
    }
    EACH(setting, throttle_settings)
        if (setting->name != NULL)
            nearest_offer(&nearest, setting->name);

    char *key = slice_dup(text_excerpt(name));
    const struct unsupported *group = unsupported_find(key);

    if (group != NULL)
        error_set(err, ERR_INVALID_REQUEST, "%s cannot be set: %s", key, group->reason);
    else
        error_set(err, ERR_INVALID_REQUEST, "unknown broker setting '%s'; the nearest is %s", key,
                  nearest.name);
    free(key);
    return false;
}

static bool check_for_listener(const struct listener_setting *row, struct slice name,
                               struct slice value, struct error *err)
{
    if (!row->dynamic)
        return fail(err, ERR_INVALID_REQUEST,
                    "%s cannot change at run time%s; set it in the broker's file and restart",
                    row->name, row->secret ? ", since ZooKeeper would hold it" : "");
    if (!listener_setting_is_dynamic(name))
        return fail(err, ERR_INVALID_REQUEST,
                    "%s changes for one listener at a time; use listener.name.<listener>.%s",
                    row->name, row->name);
    if (row->check == NULL || row->check(text_trim(value), err))
        return true;
    error_prefix(err, "%s", row->name);
    err->code = ERR_INVALID_REQUEST;
    return false;
}

static bool set_for_broker(struct topic_config *config, struct slice name, struct slice value,
                           struct error *err)
{
    const struct listener_setting *of_listener = listener_setting_find(name);
    const struct setting *inert = inert_setting_find(name);

    if (inert != NULL)
        return inert_setting_check(inert, text_trim(value), err);
    if (of_listener != NULL)
        return check_for_listener(of_listener, name, value, err);

    const struct setting *setting = find_dynamic(SCOPE_BROKER, name);
    int64_t rate;
    void *field = setting ? topic_config_field(config, setting) : &rate;

    if (setting == NULL)
        setting = throttle_setting_find(SCOPE_BROKER, name);
    if (setting == NULL)
        return refuse_for_broker(name, err);
    if (setting_store(setting, text_trim(value), field, err))
        return true;
    error_prefix(err, "%s", setting->name);
    err->code = ERR_INVALID_REQUEST;
    return false;
}

static bool set(enum config_scope scope, struct topic_config *config, struct slice name,
                struct slice value, struct error *err)
{
    if (scope == SCOPE_BROKER)
        return set_for_broker(config, name, value, err);
    return topic_config_set(config, name, value, err);
}

bool dynamic_check(enum config_scope scope, struct slice name, struct slice value,
                   struct error *err)
{
    return set(scope, &(struct topic_config){0}, name, value, err);
}

void dynamic_apply(enum config_scope scope, const struct overrides *overrides,
                   struct topic_config *config)
{
    struct error ignored;

    for (size_t i = 0; overrides != NULL && i < overrides->count; i++)
        set(scope, config, slice_of(overrides->items[i].name), slice_of(overrides->items[i].value),
            &ignored);
}

/* Edits --------------------------------------------------------------------------------------- */

enum {
    /* Lists are compared item by item, on a thread that has other work. */
    LIST_COMPARISONS_MAX = 1 << 24
};

static bool list_has(struct slice list, struct slice wanted)
{
    for (struct slice item; text_next_item(&list, &item);)
        if (slice_equal(item, wanted))
            return true;
    return false;
}

/* Adds the items of `list` that are not in `except`. */
static void list_add(struct buffer *out, struct slice list, struct slice except)
{
    for (struct slice item; text_next_item(&list, &item);)
        if (!list_has(except, item))
            buffer_printf(out, "%s%.*s", out->len > 0 ? "," : "", SLICE_ARGS(item));
}

static size_t list_count(struct slice list)
{
    size_t count = 0;

    for (struct slice item; text_next_item(&list, &item);)
        count++;
    return count;
}

static bool edit_list(enum config_scope scope, const struct edit *edit,
                      const struct topic_config *inherited, struct overrides *overrides,
                      struct error *err)
{
    const struct setting *row = find_dynamic(scope, edit->name);
    const struct setting *setting = row ? row : throttle_setting_find(scope, edit->name);

    if (setting == NULL && !dynamic_check(scope, edit->name, edit->value, err))
        return false;
    if (setting == NULL || (setting->type != SETTING_FLAGS && setting->type != SETTING_REPLICAS))
        return fail(err, ERR_INVALID_CONFIG, "%.*s is not a list; set it or delete it instead",
                    SLICE_ARGS(edit->name));

    const struct override *own = overrides_find(overrides, edit->name);
    struct topic_config base = *inherited;
    struct arena arena = {0};
    struct buffer list = {0};
    struct slice old = own   ? slice_of(own->value)
                       : row ? setting_format(row, topic_config_field(&base, row), &arena)
                             : SLICE_EMPTY;
    bool ok = list_count(old) * list_count(edit->value) <= LIST_COMPARISONS_MAX ||
              fail(err, ERR_INVALID_CONFIG, "%.*s is too long to edit; set the whole list instead",
                   SLICE_ARGS(edit->name));

    if (ok)
        list_add(&list, old, edit->operation == EDIT_SUBTRACT ? edit->value : SLICE_EMPTY);
    if (ok && edit->operation == EDIT_APPEND)
        list_add(&list, edit->value, old);
    ok = ok && dynamic_check(scope, edit->name, buffer_slice(&list), err);
    if (ok)
        overrides_set(overrides, edit->name, buffer_slice(&list));
    buffer_free(&list);
    arena_free(&arena);
    return ok;
}

static bool make_edit(enum config_scope scope, const struct edit *edit,
                      const struct topic_config *inherited, struct overrides *overrides,
                      struct error *err)
{
    struct slice name = text_excerpt(edit->name);

    if (edit->operation == EDIT_DELETE) {
        overrides_remove(overrides, edit->name);
        return true;
    }
    if (edit->operation < EDIT_SET || edit->operation > EDIT_SUBTRACT)
        return fail(err, ERR_INVALID_REQUEST, "%.*s has the unknown operation %d", SLICE_ARGS(name),
                    edit->operation);
    if (edit->value.data == NULL)
        return fail(err, ERR_INVALID_REQUEST, "%.*s needs a value, and has null", SLICE_ARGS(name));
    if (edit->operation != EDIT_SET)
        return edit_list(scope, edit, inherited, overrides, err);
    if (!dynamic_check(scope, edit->name, edit->value, err))
        return false;
    overrides_set(overrides, edit->name, text_trim(edit->value));
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return slice_compare(((const struct edit *)a)->name, ((const struct edit *)b)->name);
}

static bool check_distinct(const struct edit *edits, size_t count, struct error *err)
{
    if (count < 2)
        return true;

    struct edit *sorted = xmemdup(edits, count * sizeof *edits);
    bool ok = true;

    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; ok && i < count; i++)
        if (slice_equal(sorted[i - 1].name, sorted[i].name))
            ok = fail(err, ERR_INVALID_REQUEST, "%.*s is named twice; name each setting once",
                      SLICE_ARGS(text_excerpt(sorted[i].name)));
    free(sorted);
    return ok;
}

bool dynamic_edit(enum config_scope scope, const struct edit *edits, size_t count,
                  const struct topic_config *inherited, struct overrides *overrides,
                  struct error *err)
{
    struct topic_config result = *inherited;

    if (!check_distinct(edits, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!make_edit(scope, &edits[i], inherited, overrides, err))
            return false;
    dynamic_apply(scope, overrides, &result);
    return topic_config_check(&result, err);
}

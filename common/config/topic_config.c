/* topic_config.c - A topic's overrides, through the rows of the table that have a topic name. */
#include "common/base/topic_name.h"
#include "common/config/settings.h"
#include "common/config/text.h"
#include "common/config/unsupported.h"

#include <inttypes.h>

static size_t field_offset(const struct setting *setting)
{
    size_t offset = setting->offset - offsetof(struct config, topic_defaults);

    INVARIANT(offset < sizeof(struct topic_config));
    return offset;
}

static bool check_fixed(const struct fixed_setting *fixed, struct slice value, struct error *err)
{
    if (fixed->value == NULL)
        return fail(err, ERR_INVALID_CONFIG, "%s is not implemented; leave it out",
                    fixed->topic_name);
    if (!text_is(value, fixed->value))
        return fail(err, ERR_INVALID_CONFIG, "%s is not implemented; leave it out, or use '%s'",
                    fixed->topic_name, fixed->value);
    return true;
}

static bool refuse_unknown(struct slice name, struct error *err)
{
    struct nearest nearest = {.wanted = name};

    EACH(setting, settings) {
        if (setting->topic_name == NULL)
            continue;
        if (slice_is(name, setting->name))
            return fail(err, ERR_INVALID_CONFIG, "%s is the broker's setting; a topic's is %s",
                        setting->name, setting->topic_name);
        nearest_offer(&nearest, setting->topic_name);
    }
    EACH(fixed, fixed_settings)
        if (fixed->topic_name != NULL)
            nearest_offer(&nearest, fixed->topic_name);
    return fail(err, ERR_INVALID_CONFIG, "unknown topic setting '%.*s'; the nearest is %s",
                SLICE_ARGS(text_excerpt(name)), nearest.name);
}

/* Kafka compacts its internal topics, and one that took over from us would delete their records by
 * age unless their stored settings said so. Their readers need only the last record of each key,
 * so they lose nothing by our keeping every one. */
static bool compacts_internal_topic(struct slice topic, struct slice name, struct slice value)
{
    return topic_name_is_internal(topic) && slice_is(name, "cleanup.policy") &&
           slice_is(value, "compact");
}

bool topic_config_set(struct topic_config *config, struct slice topic, struct slice name,
                      struct slice value, struct error *err)
{
    if (value.data == NULL)
        return fail(err, ERR_INVALID_CONFIG, "%.*s needs a value, and has null",
                    SLICE_ARGS(text_excerpt(name)));

    value = text_trim(value);
    if (compacts_internal_topic(topic, name, value))
        return true;
    EACH(setting, settings) {
        if (setting->topic_name == NULL || !slice_is(name, setting->topic_name))
            continue;
        if (setting_store(setting, value, (char *)config + field_offset(setting), err))
            return true;
        error_prefix(err, "%s", setting->topic_name);
        return false;
    }
    EACH(fixed, fixed_settings)
        if (fixed->topic_name != NULL && slice_is(name, fixed->topic_name))
            return check_fixed(fixed, value, err);
    return refuse_unknown(name, err);
}

const char *topic_config_name(size_t index)
{
    const struct setting *setting = topic_setting(index);

    return setting ? setting->topic_name : NULL;
}

struct slice topic_config_value(const struct topic_config *config, size_t index,
                                struct arena *arena)
{
    const struct setting *setting = topic_setting(index);
    INVARIANT(setting != NULL);

    const void *field = (const char *)config + field_offset(setting);
    if (setting->type == SETTING_BOOL)
        return slice_of(*(const bool *)field ? "true" : "false");
    if (setting->type == SETTING_INT32)
        return arena_printf(arena, "%" PRId32, *(const int32_t *)field);
    return arena_printf(arena, "%" PRId64, *(const int64_t *)field);
}

bool topic_config_set_by_broker(const struct config *config, size_t index)
{
    INVARIANT(topic_setting(index) != NULL);
    return (config->topic_defaults_from_file >> index) & 1;
}

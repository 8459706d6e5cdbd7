/* topic_config.c - A topic's overrides, through the rows of the table that have a topic name. */
#include "common/config/inert.h"
#include "common/config/settings.h"
#include "common/config/text.h"
#include "common/config/unsupported.h"

#include <inttypes.h>

void *topic_config_field(struct topic_config *config, const struct setting *setting)
{
    size_t offset = setting->offset - offsetof(struct config, topic_defaults);

    INVARIANT(offset < sizeof *config);
    return (char *)config + offset;
}

static bool store(const struct setting *setting, struct slice value, void *field, struct error *err)
{
    if (setting_store(setting, value, field, err))
        return true;
    error_prefix(err, "%s", setting->topic_name);
    return false;
}

static bool check_fixed(const struct fixed_setting *fixed, struct slice value, struct error *err)
{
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
    EACH(setting, throttle_settings)
        if (setting->topic_name != NULL)
            nearest_offer(&nearest, setting->topic_name);
    EACH(fixed, fixed_settings)
        if (fixed->topic_name != NULL)
            nearest_offer(&nearest, fixed->topic_name);
    return fail(err, ERR_INVALID_CONFIG, "unknown topic setting '%.*s'; the nearest is %s",
                SLICE_ARGS(text_excerpt(name)), nearest.name);
}

bool topic_config_set(struct topic_config *config, struct slice name, struct slice value,
                      struct error *err)
{
    if (value.data == NULL)
        return fail(err, ERR_INVALID_CONFIG, "%.*s needs a value, and has null",
                    SLICE_ARGS(text_excerpt(name)));

    value = text_trim(value);
    EACH(setting, settings)
        if (setting->topic_name != NULL && slice_is(name, setting->topic_name))
            return store(setting, value, topic_config_field(config, setting), err);

    const struct setting *throttle = throttle_setting_find(SCOPE_TOPIC, name);
    if (throttle != NULL)
        return store(throttle, value, NULL, err);
    if (slice_is(name, MESSAGE_FORMAT_VERSION))
        return inert_format_version_check(value, err);
    EACH(fixed, fixed_settings)
        if (fixed->topic_name != NULL && slice_is(name, fixed->topic_name))
            return check_fixed(fixed, value, err);
    return refuse_unknown(name, err);
}

bool topic_config_check(const struct topic_config *config, struct error *err)
{
    if (config->min_compaction_lag_ms > config->max_compaction_lag_ms)
        return fail(err, ERR_INVALID_CONFIG,
                    "min.compaction.lag.ms (%" PRId64
                    ") must not exceed max.compaction.lag.ms (%" PRId64 ")",
                    config->min_compaction_lag_ms, config->max_compaction_lag_ms);
    return true;
}

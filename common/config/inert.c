/* inert.c - The tuning of machinery that Rookery lacks, and the names of Kafka's versions. */
#include "common/config/inert.h"

#include "common/config/settings.h"
#include "common/config/text.h"

/* clang-format off */
static const struct setting rows[] = {
    {.name = "background.threads", .type = SETTING_INT32, .min = 1},
    {.name = "num.io.threads", .type = SETTING_INT32, .min = 1},
    {.name = "num.recovery.threads.per.data.dir", .type = SETTING_INT32, .min = 1},
    {.name = "num.replica.fetchers", .type = SETTING_INT32, .min = 1},
    {.name = "log.cleaner.threads", .type = SETTING_INT32},
    {.name = "log.cleaner.io.buffer.size", .type = SETTING_INT32},
    {.name = "log.cleaner.io.buffer.load.factor", .type = SETTING_RATIO},
    {.name = "remote.fetch.max.wait.ms", .type = SETTING_INT32, .min = 1},
    {.name = "remote.log.index.file.cache.total.size.bytes", .type = SETTING_INT64, .min = 1},
    {.name = "remote.log.manager.copy.max.bytes.per.second", .type = SETTING_INT64, .min = 1},
    {.name = "remote.log.manager.fetch.max.bytes.per.second", .type = SETTING_INT64, .min = 1},
    {.name = "sasl.kerberos.kinit.cmd", .type = SETTING_TEXT},
    {.name = "sasl.kerberos.min.time.before.relogin", .type = SETTING_INT64},
    {.name = "sasl.kerberos.principal.to.local.rules", .type = SETTING_TEXT},
    {.name = "sasl.kerberos.service.name", .type = SETTING_TEXT},
    {.name = "sasl.kerberos.ticket.renew.jitter", .type = SETTING_RATIO},
    {.name = "sasl.kerberos.ticket.renew.window.factor", .type = SETTING_RATIO},
    {.name = "sasl.login.refresh.buffer.seconds", .type = SETTING_INT32, .max = INT16_MAX},
    {.name = "sasl.login.refresh.min.period.seconds", .type = SETTING_INT32, .max = INT16_MAX},
    {.name = "sasl.login.refresh.window.factor", .type = SETTING_RATIO},
    {.name = "sasl.login.refresh.window.jitter", .type = SETTING_RATIO},
};

/* A release goes by its own name, and by that name with -IV0, -IV1 and so on for each step. */
static const struct release {
    const char *name;
    int steps;
} releases[] = {
    {"0.8.0", 0}, {"0.8.1", 0}, {"0.8.2", 0}, {"0.9.0", 0}, {"0.10.0", 2}, {"0.10.1", 3},
    {"0.10.2", 1}, {"0.11.0", 3}, {"1.0", 1}, {"1.1", 1}, {"2.0", 2}, {"2.1", 3}, {"2.2", 2},
    {"2.3", 2}, {"2.4", 2}, {"2.5", 1}, {"2.6", 1}, {"2.7", 3}, {"2.8", 2}, {"3.0", 2}, {"3.1", 1},
    {"3.2", 1}, {"3.3", 4}, {"3.4", 1}, {"3.5", 3}, {"3.6", 3}, {"3.7", 5}, {"3.8", 1}, {"3.9", 1},
};
/* clang-format on */

const struct setting_list inert_settings = {rows, ARRAY_LEN(rows)};

const struct setting *inert_setting_find(struct slice name)
{
    EACH(setting, inert_settings)
        if (slice_is(name, setting->name))
            return setting;
    return NULL;
}

bool inert_setting_check(const struct setting *setting, struct slice value, struct error *err)
{
    union {
        int32_t small;
        int64_t large;
        double ratio;
    } unused;

    if (setting->type == SETTING_TEXT || setting_store(setting, value, &unused, err))
        return true;
    error_prefix(err, "%s", setting->name);
    err->code = ERR_INVALID_REQUEST;
    return false;
}

static bool take_prefix(struct slice *text, const char *prefix)
{
    struct slice front;

    return slice_take(text, strlen(prefix), &front) && slice_is(front, prefix);
}

/* Kafka does not look beyond a further dot, so 0.10.0.0 is 0.10.0. */
static bool names_release(struct slice text, const struct release *release)
{
    if (!take_prefix(&text, release->name))
        return false;
    if (text.len == 0 || text.data[0] == '.')
        return true;
    return take_prefix(&text, "-IV") && text.len == 1 && text.data[0] >= '0' &&
           text.data[0] < '0' + release->steps;
}

bool inert_format_version_check(struct slice value, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(releases); i++)
        if (names_release(value, &releases[i]))
            return true;
    return fail(err, ERR_INVALID_CONFIG,
                MESSAGE_FORMAT_VERSION ": '%.*s' is no version of Kafka from 0.8.0 to 3.9; leave "
                                       "it out, since it has no effect",
                SLICE_ARGS(text_excerpt(value)));
}

/* values.c - From a setting's text to its field, and back. */
#include "common/config/settings.h"
#include "common/config/text.h"

#include <inttypes.h>
#include <stdio.h>

int64_t setting_max(const struct setting *setting)
{
    if (setting->max != 0)
        return setting->max;
    return setting->type == SETTING_INT32 ? INT32_MAX : INT64_MAX;
}

static bool store_bool(struct slice value, bool *field, struct error *err)
{
    if (!text_is(value, "true") && !text_is(value, "false"))
        return fail(err, ERR_INVALID_CONFIG, "'%.*s' is not allowed; use true or false",
                    SLICE_ARGS(text_excerpt(value)));
    *field = text_is(value, "true");
    return true;
}

static bool store_integer(const struct setting *setting, struct slice value, void *field,
                          struct error *err)
{
    int64_t number;

    if (!slice_to_int64(value, &number) || number < setting->min || number > setting_max(setting) ||
        (number == 0 && setting->not_zero))
        return fail(err, ERR_INVALID_CONFIG,
                    "'%.*s' is not allowed; use a whole number from %" PRId64 " to %" PRId64 "%s",
                    SLICE_ARGS(text_excerpt(value)), setting->min, setting_max(setting),
                    setting->not_zero ? ", but not 0" : "");
    /* -1 stands for no limit in every unit. */
    if (number > 0)
        number *= MAX(setting->scale, 1);
    if (setting->type == SETTING_INT32)
        *(int32_t *)field = (int32_t)number;
    else
        *(int64_t *)field = number;
    return true;
}

static bool store_ratio(struct slice value, double *field, struct error *err)
{
    char *text = slice_dup(value), *end;
    double ratio = strtod(text, &end);
    /* strtod also reads hexadecimal, which Kafka would not read back. */
    bool ok = value.len > 0 && end == text + value.len && strpbrk(text, "xX") == NULL &&
              ratio >= 0 && ratio <= 1;

    free(text);
    if (!ok)
        return fail(err, ERR_INVALID_CONFIG, "'%.*s' is not allowed; use a number from 0 to 1",
                    SLICE_ARGS(text_excerpt(value)));
    *field = ratio;
    return true;
}

/* Case counts, since it does for any Kafka broker that reads what we store. */
static int32_t find_word(const struct setting *setting, struct slice word)
{
    for (int32_t i = 0; setting->words[i] != NULL; i++)
        if (slice_is(word, setting->words[i]))
            return i;
    return -1;
}

static struct slice join_words(const struct setting *setting, uint32_t bits, const char *separator,
                               struct arena *arena)
{
    struct slice joined = SLICE_EMPTY;

    for (int i = 0; setting->words[i] != NULL; i++)
        if ((bits >> i) & 1)
            joined = arena_printf(arena, "%.*s%s%s", SLICE_ARGS(joined),
                                  joined.len > 0 ? separator : "", setting->words[i]);
    return joined;
}

static bool store_words(const struct setting *setting, struct slice value, int32_t *field,
                        struct error *err)
{
    bool several = setting->type == SETTING_FLAGS;
    int32_t found = several ? -1 : find_word(setting, value), bits = 0;

    for (struct slice rest = value, word; several && text_next_item(&rest, &word);) {
        found = find_word(setting, word);
        if (found < 0)
            break;
        bits |= 1 << found;
    }
    if (found >= 0) {
        *field = several ? bits : found;
        return true;
    }

    struct arena arena = {0};
    struct slice allowed = join_words(setting, UINT32_MAX, ", ", &arena);

    error_set(err, ERR_INVALID_CONFIG, "'%.*s' is not allowed; use %s of %.*s",
              SLICE_ARGS(text_excerpt(value)), several ? "one or more" : "one",
              SLICE_ARGS(allowed));
    arena_free(&arena);
    return false;
}

bool setting_store(const struct setting *setting, struct slice value, void *field,
                   struct error *err)
{
    INVARIANT(setting->type != SETTING_TEXT);

    if (setting->type == SETTING_BOOL)
        return store_bool(value, field, err);
    if (setting->type == SETTING_REPLICAS)
        return throttled_replicas_check(value, err);
    if (setting->type == SETTING_RATIO)
        return store_ratio(value, field, err);
    if (setting->words != NULL)
        return store_words(setting, value, field, err);
    return store_integer(setting, value, field, err);
}

struct slice setting_format(const struct setting *setting, const void *field, struct arena *arena)
{
    INVARIANT(setting->type != SETTING_TEXT);

    switch (setting->type) {
    case SETTING_BOOL:
        return slice_of(*(const bool *)field ? "true" : "false");
    case SETTING_INT32:
        return arena_printf(arena, "%" PRId32, *(const int32_t *)field);
    case SETTING_RATIO:
        return arena_printf(arena, "%.15g", *(const double *)field);
    case SETTING_CHOICE:
        return slice_of(setting->words[*(const int32_t *)field]);
    case SETTING_FLAGS:
        return join_words(setting, (uint32_t) * (const int32_t *)field, ",", arena);
    default:
        return arena_printf(arena, "%" PRId64, *(const int64_t *)field);
    }
}

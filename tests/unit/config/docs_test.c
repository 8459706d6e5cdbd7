/* docs_test.c - Holds docs/configuration.md to the tables. A failure prints the table to paste. */
#include "common/base/buffer.h"
#include "common/config/listener_settings.h"
#include "common/config/settings.h"
#include "common/config/unsupported.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

#define CONFIGURATION ROOKERY_SOURCE_DIR "/docs/configuration.md"
#define MIGRATING ROOKERY_SOURCE_DIR "/docs/migrating.md"

static bool page_has(const char *path, const char *text)
{
    FILE *file = fopen(path, "re");
    char *page = NULL;
    size_t capacity = 0;

    cr_assert_not_null(file);
    cr_assert_gt(getdelim(&page, &capacity, '\0', file), 0);
    fclose(file);

    bool found = strstr(page, text) != NULL;
    free(page);
    return found;
}

static void assert_documented(struct buffer *table)
{
    /* With the blank line after it, so that the page can have no further row. */
    buffer_printf(table, "\n");
    bool found = page_has(CONFIGURATION, (char *)table->data);
    if (!found)
        fputs((char *)table->data, stderr);
    buffer_free(table);
    cr_assert(found, "docs/configuration.md lacks the table above");
}

static void put_code_cell(struct buffer *table, const char *text)
{
    if (text == NULL)
        buffer_printf(table, "| ");
    else
        buffer_printf(table, "| `%s` ", text);
}

static void put_words_cell(struct buffer *table, const struct setting *setting)
{
    buffer_printf(table, "| %s", setting->type == SETTING_FLAGS ? "one or more of " : "");
    for (const char *const *word = setting->words; *word != NULL; word++)
        buffer_printf(table, "%s%s ", *word, word[1] != NULL ? "," : "");
}

static void put_allowed_cell(struct buffer *table, const struct setting *setting)
{
    if (setting->words != NULL)
        put_words_cell(table, setting);
    else if (setting->type == SETTING_RATIO)
        buffer_printf(table, "| 0.0 to 1.0 ");
    else if (setting->not_zero)
        buffer_printf(table, "| %" PRId64 " to %" PRId64 ", not 0 ", setting->min, setting->max);
    else if (setting->type == SETTING_TEXT)
        buffer_printf(table, "| text ");
    else if (setting->type == SETTING_BOOL)
        buffer_printf(table, "| true, false ");
    else if (setting_max(setting) == INT64_MAX)
        buffer_printf(table, "| %" PRId64 " or more ", setting->min);
    else
        buffer_printf(table, "| %" PRId64 " to %" PRId64 " ", setting->min, setting_max(setting));
}

Test(docs, every_setting_is_listed)
{
    struct buffer table = {0};

    buffer_printf(&table, "| Setting | Default | Allowed | Meaning |\n| --- | --- | --- | --- |\n");
    EACH(setting, settings) {
        put_code_cell(&table, setting->name);
        put_code_cell(&table, setting->initial);
        put_allowed_cell(&table, setting);
        buffer_printf(&table, "| %s |\n", setting->doc);
    }
    assert_documented(&table);
}

Test(docs, every_listener_setting_is_listed)
{
    struct buffer table = {0};

    buffer_printf(&table, "| Listener setting | Default | Meaning |\n| --- | --- | --- |\n");
    EACH(setting, listener_settings) {
        put_code_cell(&table, setting->name);
        put_code_cell(&table, setting->initial);
        buffer_printf(&table, "| %s%s%s |\n", setting->doc, setting->secret ? " Never shown." : "",
                      setting->dynamic ? " May be set at run time." : "");
    }
    assert_documented(&table);
}

Test(docs, every_topic_setting_is_listed)
{
    struct buffer table = {0};

    buffer_printf(&table, "| Topic setting | Overrides |\n| --- | --- |\n");
    EACH(setting, settings)
        if (setting->topic_name != NULL)
            buffer_printf(&table, "| `%s` | `%s` |\n", setting->topic_name, setting->name);
    assert_documented(&table);
}

Test(docs, every_throttle_setting_is_listed)
{
    struct buffer table = {0};

    buffer_printf(&table, "| Throttle | Set on | Meaning |\n| --- | --- | --- |\n");
    EACH(setting, throttle_settings) {
        put_code_cell(&table, setting->name ? setting->name : setting->topic_name);
        buffer_printf(&table, "| %s | %s |\n", setting->name ? "brokers" : "a topic", setting->doc);
    }
    assert_documented(&table);
}

Test(docs, every_ignored_and_refused_key_is_listed)
{
    static const char *const headings[] = {"Ignored", "Refused", "Refused beside Kafka"};

    for (size_t i = 0; i < ARRAY_LEN(headings); i++) {
        struct buffer table = {0};

        buffer_printf(&table, "| %s | Because |\n| --- | --- |\n", headings[i]);
        EACH(group, unsupported_groups) {
            if (i != (size_t)finding_blocks(group->kind) + (group->reach == ON_TAKEOVER))
                continue;
            for (const char *const *key = group->keys; *key != NULL; key++) {
                cr_assert_null(setting_find(*key), "%s is implemented", *key);
                buffer_printf(&table, "%s`%s`", key == group->keys ? "| " : ", ", *key);
            }
            buffer_printf(&table, " | %s |\n", group->reason);
        }
        assert_documented(&table);
    }
}

Test(docs, every_fixed_value_is_listed)
{
    struct buffer table = {0};

    buffer_printf(&table, "| In the file | On a topic | Value |\n| --- | --- | --- |\n");
    EACH(fixed, fixed_settings) {
        put_code_cell(&table, fixed->name);
        put_code_cell(&table, fixed->topic_name);
        put_code_cell(&table, fixed->value);
        buffer_printf(&table, "|\n");
    }
    assert_documented(&table);
}

Test(docs, every_usual_value_is_listed)
{
    struct buffer table = {0};

    buffer_printf(&table, "| In the file | Usual value |\n| --- | --- |\n");
    EACH(usual, usual_values)
        buffer_printf(&table, "| `%s` | `%s` |\n", usual->key, usual->value);
    assert_documented(&table);
}

Test(docs, every_default_that_differs_is_listed_with_kafkas)
{
    EACH(setting, settings) {
        char *row =
            xasprintf("| `%s` | %s |", setting->name, setting->in_kafka ? setting->in_kafka : "");

        cr_expect(setting->in_kafka == NULL || page_has(CONFIGURATION, row), "%s", row);
        free(row);
    }
}

Test(docs, the_guide_has_every_kind_of_finding_with_its_severity)
{
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        char *row = xasprintf("| `%s` | %s |", finding_advice[kind].name,
                              finding_blocks(kind) ? "blocker" : "warning");

        cr_expect(page_has(MIGRATING, row), "docs/migrating.md lacks %s", row);
        free(row);
    }
}

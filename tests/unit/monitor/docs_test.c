/* docs_test.c - Holds the manual, the alert rules and the dashboard to the tables. */
#include "common/base/buffer.h"
#include "common/base/metrics.h"
#include "common/zk/alert_znodes.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define MANUAL "docs/monitoring.md"

static char *contents(const char *name)
{
    char *path = xasprintf(ROOKERY_SOURCE_DIR "/%s", name);
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t capacity = 0;

    cr_assert_not_null(file, "cannot open %s", path);
    cr_assert_gt(getdelim(&text, &capacity, '\0', file), 0);
    fclose(file);
    free(path);
    return text;
}

static bool is_series(struct slice name)
{
    for (enum metric_id id = 0; id < METRIC_COUNT; id++) {
        struct slice rest = name, stem;

        if (!slice_take(&rest, strlen(metric_table[id].name), &stem) ||
            !slice_is(stem, metric_table[id].name))
            continue;
        if (rest.len == 0 ||
            (metric_table[id].kind == METRIC_KIND_HISTOGRAM &&
             (slice_is(rest, "_bucket") || slice_is(rest, "_sum") || slice_is(rest, "_count"))))
            return true;
    }
    return false;
}

Test(docs, every_metric_that_the_rules_the_dashboard_or_the_manual_names_is_in_the_table)
{
    static const char *const names[] = {"deploy/monitoring/prometheus-rules.yml",
                                        "deploy/monitoring/grafana-dashboard.json", MANUAL,
                                        "docs/migrating.md"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        char *text = contents(names[i]);
        size_t found = 0;

        for (const char *at = text; (at = strstr(at, "rookery_")) != NULL; at++, found++) {
            struct slice name = {(const uint8_t *)at, strspn(at, "abcdefghijklmnopqrstuvwxyz_")};

            cr_expect(is_series(name), "%s names %.*s", names[i], SLICE_ARGS(name));
        }
        cr_expect_gt(found, 10, "%s names hardly any metric", names[i]);
        free(text);
    }
}

Test(docs, the_manual_has_the_table_of_metrics)
{
    char *page = contents(MANUAL);
    struct buffer table = {0};

    buffer_printf(&table, "| Metric | Type | Labels | Meaning |\n| --- | --- | --- | --- |\n");
    for (const struct metric *metric = metric_table; metric < metric_table + METRIC_COUNT; metric++)
        buffer_printf(&table, "| `%s` | %s | %s%s| %s |\n", metric->name, metric_type(metric),
                      metric->labels, *metric->labels != '\0' ? " " : "", metric->doc);
    buffer_printf(&table, "\n"); /* So that the page can have no further row. */
    bool found = strstr(page, (char *)table.data) != NULL;
    if (!found)
        fputs((char *)table.data, stderr);
    buffer_free(&table);
    free(page);
    cr_assert(found, MANUAL " lacks the table above");
}

Test(docs, the_manual_has_every_kind_of_alert_with_its_severity)
{
    char *page = contents(MANUAL);

    for (enum alert_kind kind = 0; kind < ALERT_KIND_COUNT; kind++) {
        char *row = xasprintf("| `%s` | %s |", alert_kind_name(kind), alert_severity(kind));

        cr_expect_not_null(strstr(page, row), MANUAL " lacks %s", row);
        free(row);
    }
    free(page);
}

#include "broker/monitor/exposition.h"

#include "broker/monitor/request_tallies.h"
#include "common/base/clock.h"
#include "common/base/metrics.h"
#include "common/zk/names.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* The values of a series' labels, in the order in which the table names them. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    PATH_SHOWN_MAX_BYTES = 4096
};

struct group_row {
    const struct census_group *group;
    struct slice topic; /* Null in a row about the whole group. */
    int64_t lag;
};

typedef VEC(struct group_row) group_rows;

struct scrape {
    const struct census *census;
    struct buffer *out;
    const struct metric *metric; /* The one being written. */
    VEC(struct request_totals) requests;
    group_rows groups, lags;
    size_t omitted;
    struct arena arena;
};

/* Lines --------------------------------------------------------------------------------------- */

static void put_label_value(struct buffer *out, const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text == '\\' || *text == '"' || *text == '\n')
            buffer_append(out, "\\", 1);
        buffer_append(out, *text == '\n' ? "n" : text, 1);
    }
}

/* `bound` is a histogram bucket's, or NULL. */
static void put_series(struct scrape *s, const char *suffix, const char *const *values,
                       const char *bound)
{
    const char *names = s->metric->labels;

    buffer_printf(s->out, "%s%s", s->metric->name, suffix);
    for (char before = '{'; *names != '\0'; before = ',') {
        size_t len = strcspn(names, ",");

        INVARIANT(values != NULL && *values != NULL);
        buffer_printf(s->out, "%c%.*s=\"", before, (int)len, names);
        put_label_value(s->out, *values++);
        buffer_printf(s->out, "\"");
        names += len + (names[len] == ',');
    }
    if (bound != NULL)
        buffer_printf(s->out, ",le=\"%s\"", bound);
    buffer_printf(s->out, "%s", *s->metric->labels != '\0' ? "} " : " ");
}

static void put(struct scrape *s, const char *const *values, int64_t number)
{
    put_series(s, "", values, NULL);
    buffer_printf(s->out, "%" PRId64 "\n", number);
}

static void put_seconds(struct scrape *s, const char *suffix, const char *const *values,
                        int64_t microseconds)
{
    put_series(s, suffix, values, NULL);
    buffer_printf(s->out, "%" PRId64 ".%06" PRId64 "\n", microseconds / 1000000,
                  microseconds % 1000000);
}

/* Different names stay different, and short, whatever bytes a client chose. */
static const char *label_of(struct scrape *s, struct slice name)
{
    return znode_name_encode(name, &s->arena);
}

/* Requests ------------------------------------------------------------------------------------ */

static void gather_requests(struct scrape *s)
{
    for (enum api_number number = 0; number < API_NUMBER_COUNT; number++) {
        struct request_totals totals;

        request_tallies_read(number, &totals);
        if (totals.requests > 0)
            VEC_PUSH(s->requests, totals);
    }
}

static void put_requests(struct scrape *s)
{
    EACH(totals, s->requests)
        put(s, LABELS(totals->api), totals->requests);
}

static void put_errors(struct scrape *s)
{
    EACH(totals, s->requests)
        for (int slot = 0; slot < ERROR_SLOTS; slot++)
            if (totals->errors[slot] > 0)
                put(s, LABELS(totals->api, error_name(slot - 1)), totals->errors[slot]);
}

static void put_latencies(struct scrape *s)
{
    EACH(totals, s->requests) {
        for (size_t i = 0; i < LATENCY_BOUNDS; i++) {
            char bound[32];

            snprintf(bound, sizeof bound, "%g", (double)latency_bounds_us[i] / 1e6);
            put_series(s, "_bucket", LABELS(totals->api), bound);
            buffer_printf(s->out, "%" PRId64 "\n", totals->within[i]);
        }
        put_series(s, "_bucket", LABELS(totals->api), "+Inf");
        buffer_printf(s->out, "%" PRId64 "\n", totals->requests);
        put_seconds(s, "_sum", LABELS(totals->api), totals->elapsed_us);
        put_series(s, "_count", LABELS(totals->api), NULL);
        buffer_printf(s->out, "%" PRId64 "\n", totals->requests);
    }
}

/* Topics and partitions ----------------------------------------------------------------------- */

static void put_topics(struct scrape *s, enum metric_id id)
{
    EACH(topic, s->census->topics)
        put(s, LABELS(label_of(s, topic->name)),
            id == METRIC_TOPIC_BYTES_IN     ? topic->traffic.bytes_in
            : id == METRIC_TOPIC_RECORDS_IN ? topic->traffic.records_in
            : id == METRIC_TOPIC_BYTES_OUT  ? topic->traffic.bytes_out
                                            : topic->size_bytes);
}

static int64_t count_short_of_replicas(const struct census *census, enum metric_id id)
{
    int64_t count = 0;

    EACH(led, census->led)
        count += id == METRIC_UNDER_MIN_ISR ? led->below_minimum : led->under_replicated;
    return count;
}

static int64_t worst_follower_lag(const struct census *census)
{
    int64_t worst = 0;

    EACH(led, census->led)
        EACH(replica, led->replicas)
            if (replica->end_offset >= 0)
                worst = MAX(worst, led->end_offset - replica->end_offset);
    return worst;
}

static int64_t worst_stable_lag(const struct census *census)
{
    int64_t worst = 0;

    EACH(led, census->led)
        worst = MAX(worst, led->high_watermark - led->stable_offset);
    return worst;
}

static void put_oldest_transaction(struct scrape *s)
{
    int64_t opened_at_ms = s->census->taken_at_ms;

    EACH(led, s->census->led)
        opened_at_ms = MIN(opened_at_ms, MAX(led->transaction_opened_at_ms, 0));
    put_seconds(s, "", NULL, (s->census->taken_at_ms - opened_at_ms) * 1000);
}

static void put_alerts(struct scrape *s)
{
    int64_t counts[ALERT_KIND_COUNT] = {0};

    EACH(alert, s->census->alerts)
        counts[alert->kind]++;
    for (enum alert_kind kind = 0; kind < ALERT_KIND_COUNT; kind++)
        put(s, LABELS(alert_kind_name(kind)), counts[kind]);
}

/* Groups -------------------------------------------------------------------------------------- */

/* The most lag first. Ties are settled, so that the same rows are kept each time. */
static int compare_rows(const void *left, const void *right)
{
    const struct group_row *a = left, *b = right;

    if (a->lag != b->lag)
        return a->lag > b->lag ? -1 : 1;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return slice_compare(a->topic, b->topic);
}

static void keep_worst(struct scrape *s, group_rows *rows)
{
    if (rows->count <= GROUP_SERIES_MAX)
        return;
    qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
    s->omitted += rows->count - GROUP_SERIES_MAX;
    rows->count = GROUP_SERIES_MAX;
}

static void gather_groups(struct scrape *s)
{
    EACH(group, s->census->groups) {
        struct group_row *row = NULL;

        VEC_PUSH(s->groups, (struct group_row){.group = group, .lag = group->lag});
        EACH(offset, group->offsets) {
            if (offset->lag < 0)
                continue;
            if (row == NULL || !slice_equal(row->topic, offset->topic)) {
                VEC_PUSH(s->lags, (struct group_row){group, offset->topic, 0});
                row = &s->lags.items[s->lags.count - 1];
            }
            row->lag += offset->lag;
        }
    }
    keep_worst(s, &s->groups);
    keep_worst(s, &s->lags);
}

static void put_group_states(struct scrape *s)
{
    static const char *const states[] = {"Empty", "PreparingRebalance", "CompletingRebalance",
                                         "Stable", "Dead"};

    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        int64_t count = 0;

        EACH(group, s->census->groups)
            count += strcmp(group->report->state, states[i]) == 0;
        put(s, LABELS(states[i]), count);
    }
}

static void put_members(struct scrape *s)
{
    EACH(row, s->groups)
        put(s, LABELS(label_of(s, row->group->report->id)),
            (int64_t)row->group->report->members.count);
}

static void put_lags(struct scrape *s)
{
    EACH(row, s->lags)
        put(s, LABELS(label_of(s, row->group->report->id), label_of(s, row->topic)), row->lag);
}

/* The machine. What it will not tell is left out. --------------------------------------------- */

static void put_dirs(struct scrape *s, enum metric_id id)
{
    EACH(dir, s->census->dirs) {
        int64_t number = id == METRIC_DIR_ONLINE ? dir->online
                         : id == METRIC_DIR_SIZE ? dir->size_bytes
                                                 : dir->free_bytes;

        if (number >= 0)
            put(s, LABELS(znode_printable(slice_of(dir->path), PATH_SHOWN_MAX_BYTES, &s->arena)),
                number);
    }
}

static void put_resident_memory(struct scrape *s)
{
    FILE *file = fopen("/proc/self/statm", "re");
    char line[128];

    if (file == NULL)
        return;
    const char *second = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (second != NULL)
        put(s, NULL, strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE));
    fclose(file);
}

static void put_open_files(struct scrape *s)
{
    DIR *listing = opendir("/proc/self/fd");
    int64_t count = 0;

    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(listing);
    put(s, NULL, count - 1); /* Less the listing's own. */
}

static void put_file_limit(struct scrape *s)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        put(s, NULL, (int64_t)MIN(limit.rlim_cur, (rlim_t)INT64_MAX));
}

static void put_info(struct scrape *s)
{
    const char *id = (const char *)arena_printf(&s->arena, "%d", s->census->broker_id).data;

    put(s, LABELS(id, label_of(s, slice_of(s->census->cluster_id)), ROOKERY_VERSION), 1);
}

/* The table ----------------------------------------------------------------------------------- */

/* For a metric that has no labels and is a whole number. */
static int64_t number_of(const struct scrape *s, enum metric_id id)
{
    const struct census *census = s->census;

    switch (id) {
    case METRIC_PARTITIONS:
        return (int64_t)census->stored_partitions;
    case METRIC_LEADERS:
        return (int64_t)census->led.count;
    case METRIC_UNDER_REPLICATED:
    case METRIC_UNDER_MIN_ISR:
        return count_short_of_replicas(census, id);
    case METRIC_FOLLOWER_LAG:
        return worst_follower_lag(census);
    case METRIC_STABLE_LAG:
        return worst_stable_lag(census);
    case METRIC_ACTIVE_CONTROLLER:
        return census->is_controller;
    case METRIC_OFFLINE_PARTITIONS:
        return (int64_t)census->offline_partitions;
    case METRIC_LIVE_BROKERS:
        return (int64_t)census->cluster->brokers.count;
    case METRIC_ZK_CONNECTED:
        return census->zookeeper_connected;
    case METRIC_START_TIME:
        return census->started_at_ms / 1000;
    case METRIC_SERIES_OMITTED:
        return (int64_t)s->omitted;
    default:
        INVARIANT(s->metric->kind == METRIC_KIND_COUNTER || s->metric->kind == METRIC_KIND_GAUGE);
        return metric_read(id);
    }
}

static void put_processor_time(struct scrape *s)
{
    put_seconds(s, "", NULL, clock_read_ms(CLOCK_PROCESS_CPUTIME_ID) * 1000);
}

static void (*const writers[METRIC_COUNT])(struct scrape *s) = {
    [METRIC_REQUESTS] = put_requests,
    [METRIC_REQUEST_ERRORS] = put_errors,
    [METRIC_REQUEST_SECONDS] = put_latencies,
    [METRIC_ALERTS] = put_alerts,
    [METRIC_GROUPS] = put_group_states,
    [METRIC_GROUP_MEMBERS] = put_members,
    [METRIC_GROUP_LAG] = put_lags,
    [METRIC_OLDEST_TXN] = put_oldest_transaction,
    [METRIC_RESIDENT_MEMORY] = put_resident_memory,
    [METRIC_CPU_SECONDS] = put_processor_time,
    [METRIC_OPEN_FILES] = put_open_files,
    [METRIC_MAX_FILES] = put_file_limit,
    [METRIC_INFO] = put_info,
};

void exposition_write(const struct census *census, struct buffer *out)
{
    struct scrape s = {.census = census, .out = out};

    gather_requests(&s);
    gather_groups(&s);
    for (enum metric_id id = 0; id < METRIC_COUNT; id++) {
        const struct metric *metric = s.metric = &metric_table[id];

        buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->doc, metric->name,
                      metric_type(metric));
        if (writers[id] != NULL)
            writers[id](&s);
        else if (strcmp(metric->labels, "topic") == 0)
            put_topics(&s, id);
        else if (strcmp(metric->labels, "dir") == 0)
            put_dirs(&s, id);
        else
            put(&s, NULL, number_of(&s, id));
    }
    VEC_FREE(s.requests);
    VEC_FREE(s.groups);
    VEC_FREE(s.lags);
    arena_free(&s.arena);
}

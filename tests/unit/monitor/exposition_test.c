/* The text is bounded and well formed, whatever there is to count and whatever it is called. */
#include "broker/monitor/exposition.h"

#include "broker/monitor/request_tallies.h"
#include "broker/monitor/topic_ledger.h"
#include "common/base/metrics.h"
#include "common/protocol/codec.h"

#include <criterion/criterion.h>
#include <pthread.h>

enum {
    MANY = 10000,
    THREADS = 4,
};

static struct census *census;
static struct topic_ledger ledger;
static struct buffer text;

static void begin(void)
{
    census = census_new();
    census->cluster = cluster_new();
    census->cluster_id = "id";
    census->groups.items = arena_array(&census->arena, MANY, sizeof(struct census_group));
}

static void finish(void)
{
    census_release(census);
    topic_ledger_free(&ledger);
    buffer_free(&text);
}

TestSuite(exposition, .init = begin, .fini = finish, .timeout = 120);

static void scrape(void)
{
    buffer_free(&text);
    exposition_write(census, &text);
    buffer_printf(&text, "%s", "");
}

#define assert_line(line) \
    cr_assert_not_null(strstr((char *)text.data, "\n" line "\n"), "there is no line %s", line)

static size_t count_lines(const char *start)
{
    size_t count = 0;

    for (const char *at = (char *)text.data; *at != '\0'; at = strchr(at, '\n') + 1)
        count += strncmp(at, start, strlen(start)) == 0;
    return count;
}

static void add_group(struct slice name, int64_t lag)
{
    struct group_report report = {.id = name, .state = "Empty"};
    struct census_offset offsets[] = {{slice_of("orders"), 0, .lag = lag - 1},
                                      {slice_of("orders"), 1, .lag = 1},
                                      {slice_of("orders"), 2, .lag = -1}};

    census->groups.items[census->groups.count++] = (struct census_group){
        arena_memdup(&census->arena, &report, sizeof report),
        {arena_memdup(&census->arena, offsets, sizeof offsets), ARRAY_LEN(offsets)},
        lag};
}

/* Topics `first` to `end`, each of one partition; those from `busy` on have taken one record. */
static void post_topics(int first, int busy, int end)
{
    struct partition_report_list reports = {arena_array(&census->arena, end, sizeof *reports.items),
                                            0};

    for (int i = first; i < end; i++)
        reports.items[reports.count++] =
            (struct partition_report){.topic = arena_printf(&census->arena, "t%05d", i),
                                      .traffic = {.bytes_in = i >= busy, .records_in = i >= busy}};
    census->topics = topic_ledger_post(&ledger, reports, &census->arena);
    scrape();
}

Test(exposition, of_ten_thousand_groups_those_with_the_most_lag_are_shown)
{
    for (int i = 1; i <= MANY; i++)
        add_group(arena_printf(&census->arena, "g%d", i), i);
    scrape();
    cr_assert_eq(count_lines("rookery_group_lag_records{"), GROUP_SERIES_MAX);
    cr_assert_eq(count_lines("rookery_group_members{"), GROUP_SERIES_MAX);
    assert_line("rookery_group_lag_records{group=\"g10000\",topic=\"orders\"} 10000");
    assert_line("rookery_group_lag_records{group=\"g9001\",topic=\"orders\"} 9001");
    assert_line("rookery_groups{state=\"Empty\"} 10000");
    assert_line("rookery_omitted_series 18000");
}

Test(exposition, of_ten_thousand_topics_the_rest_are_summed_and_no_sum_falls)
{
    post_topics(0, MANY, MANY);
    cr_assert_eq(count_lines("rookery_topic_records_in_total{"), LEDGER_TOPICS_MAX / 2 + 1);

    post_topics(0, MANY - 1, MANY);
    assert_line("rookery_topic_records_in_total{topic=\"t09999\"} 1");

    post_topics(0, 0, MANY);
    cr_assert_eq(count_lines("rookery_topic_records_in_total{"), LEDGER_TOPICS_MAX + 1);
    assert_line("rookery_topic_records_in_total{topic=\"t09999\"} 2");
    assert_line("rookery_topic_records_in_total{topic=\"(other)\"} 9500");

    post_topics(MANY - 2, 0, MANY);
    cr_assert_eq(count_lines("rookery_topic_records_in_total{"), 3);
    assert_line("rookery_topic_records_in_total{topic=\"t09998\"} 1");
    assert_line("rookery_topic_records_in_total{topic=\"t09999\"} 3");
    assert_line("rookery_topic_records_in_total{topic=\"(other)\"} 9500");
}

Test(exposition, a_name_stays_inside_its_label_and_differs_from_every_other)
{
    add_group(slice_of("a\"} 1\nrookery_active_controller 7\\"), 1);
    add_group((struct slice){(const uint8_t *)"\xff\0", 2}, 2);
    add_group(slice_of("%FF%00"), 3);
    add_group(slice_of("<script> café"), 4);
    scrape();
    assert_line("rookery_group_members{group=\"a\\\"} 1%0Arookery_active_controller 7\\\\\"} 0");
    assert_line("rookery_group_lag_records{group=\"%FF%00\",topic=\"orders\"} 2");
    assert_line("rookery_group_lag_records{group=\"%25FF%2500\",topic=\"orders\"} 3");
    assert_line("rookery_group_lag_records{group=\"<script> café\",topic=\"orders\"} 4");
    cr_assert_eq(count_lines("rookery_active_controller "), 1);
}

static void *count_some(void *unused)
{
    for (int i = 0; i < MANY; i++) {
        metric_add(METRIC_RECORDS_IN, 2);
        request_tallies_add(API_PRODUCE, 9, NULL, i % 2 == 0 ? 100 : 40000000);
    }
    return unused;
}

Test(exposition, threads_lose_no_count_even_once_they_have_ended)
{
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, count_some, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    scrape();
    assert_line("rookery_records_in_total 80000");
    assert_line("rookery_requests_total{api=\"Produce\"} 40000");
    assert_line("rookery_request_duration_seconds_bucket{api=\"Produce\",le=\"0.0001\"} 20000");
    assert_line("rookery_request_duration_seconds_bucket{api=\"Produce\",le=\"30\"} 20000");
    assert_line("rookery_request_duration_seconds_bucket{api=\"Produce\",le=\"+Inf\"} 40000");
    assert_line("rookery_request_duration_seconds_sum{api=\"Produce\"} 800002.000000");
}

Test(exposition, errors_are_found_at_any_depth_of_a_response)
{
    struct metadata_response *response = MESSAGE_NEW(&census->arena, metadata_response);

    response->topics = MESSAGE_LIST(&census->arena, metadata_topic, 2);
    response->topics.items[0].error_code = ERR_UNKNOWN_TOPIC_OR_PARTITION;
    response->topics.items[1].partitions = MESSAGE_LIST(&census->arena, metadata_partition, 3);
    response->topics.items[1].partitions.items[0].error_code = ERR_LEADER_NOT_AVAILABLE;
    response->topics.items[1].partitions.items[2].error_code = ERR_LEADER_NOT_AVAILABLE;
    request_tallies_add(API_METADATA, 12, response, 1);
    scrape();
    cr_assert_eq(count_lines("rookery_request_errors_total{"), 2);
    assert_line("rookery_request_errors_total{api=\"Metadata\",error=\"LEADER_NOT_AVAILABLE\"} 2");
}

Test(exposition, every_error_code_has_a_slot)
{
#define ERROR_CODE(name, number) cr_assert_lt((number) + 1, ERROR_SLOTS, #name);
#include "common/base/error_codes.def"
#undef ERROR_CODE
}

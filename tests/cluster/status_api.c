/* status_api.c - The JSON API of one broker shows the whole cluster. */
#include "tests/support/acls.h"
#include "tests/support/http.h"
#include "tests/support/security.h"
#include "tests/support/support.h"
#include "tests/support/usage.h"

#define CLUSTER_FIELD(where) http_field(1, "/api/cluster", where)
#define ORDERS_FIELD(where) http_field(1, "/api/partitions?search=ORDERS-0", "items.0." where)

static bool has_alert(const char *kind)
{
    return strstr(CLUSTER_FIELD("alerts"), textf("\"kind\":\"%s\"", kind)) != NULL;
}

static bool gauge_is(const char *line)
{
    return strstr(http_get(1, "/metrics").body, textf("\n%s\n", line)) != NULL;
}

SCENARIO(status_api, a_killed_broker_shows_and_clears_when_it_returns)
{
    CLUSTER(.brokers = 3, .settings_of[1] = http_setting(1));
    topic_create("orders", "1,2,3", NULL);
    topic_create("strict", "3,2", "min.insync.replicas=2");
    topic_create("unique", "2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    EVENTUALLY_TEXT(CLUSTER_FIELD("alerts"), "[]");
    CHECK_TEXT(CLUSTER_FIELD("controller"), "3");
    CHECK(gauge_is("rookery_under_replicated_partitions 0"));

    broker_await_watched(2);
    broker_kill(2);
    EVENTUALLY_TEXT(CLUSTER_FIELD("brokers.1.state"), "down");
    EVENTUALLY(has_alert("broker-lost"));
    EVENTUALLY(gauge_is("rookery_under_replicated_partitions 1"));
    EVENTUALLY_TEXT(CLUSTER_FIELD("totals"),
                    "{\"topics\":3,\"partitions\":3,\"offline\":1,\"below_minimum\":1,"
                    "\"under_replicated\":1,\"groups\":0}");
    CHECK_TEXT(http_field(1, "/api/partitions", "items.0.topic"), "unique");
    CHECK_TEXT(http_field(1, "/api/partitions", "items.0.leader"), "null");
    CHECK_TEXT(http_field(1, "/api/partitions?offset=1&limit=1", "items.0.state"), "below_minimum");
    CHECK_TEXT(http_field(1, "/api/partitions?offset=1&limit=1", "items.1"), MISSING);
    CHECK_TEXT(ORDERS_FIELD("isr"), "[1,3]");
    CHECK_TEXT(ORDERS_FIELD("osr"), "[2]");
    CHECK_TEXT(ORDERS_FIELD("replicas.1.online"), "false");

    broker_start(2);
    EVENTUALLY_TEXT(CLUSTER_FIELD("brokers.1.state"), "up");
    EVENTUALLY_TEXT(http_field(1, "/api/partitions?unhealthy=true", "matched"), "0");
    EVENTUALLY_TEXT(CLUSTER_FIELD("alerts"), "[]");
    EVENTUALLY(gauge_is("rookery_under_replicated_partitions 0"));

    /* One that hangs is still registered, and does not keep the others from being shown. */
    broker_pause(2);
    EVENTUALLY_TEXT(CLUSTER_FIELD("brokers.1.state"), "silent");
    CHECK_CONTAINS(CLUSTER_FIELD("brokers.1.problem"), "no answer within");
    EVENTUALLY_TEXT(ORDERS_FIELD("high_watermark"), "2");
    broker_resume(2);
    EVENTUALLY_TEXT(CLUSTER_FIELD("brokers.1.state"), "up");
}

static bool has_traffic(const char *series)
{
    for (char **rate = split(CLUSTER_FIELD(textf("throughput.%s", series)), "[],"); *rate; rate++)
        if (strtod(*rate, NULL) > 0)
            return true;
    return false;
}

SCENARIO(status_api, offsets_groups_and_traffic_come_from_brokers_that_have_no_listener)
{
    const char *odd = "<script>\"\n\xff", *odd_group = "/api/group?key=%3Cscript%3E%22%250A%25FF";

    CLUSTER(.brokers = 3, .proxied = true, .settings = QUICK_GROUPS,
            .settings_of[1] = http_setting(1));
    topic_create("orders", "2,3,1", NULL);
    topic_create(OFFSETS.topic, "3", NULL);
    write_words(2, ORDERS, ACKS_ALL, "a b c d e");
    CHECK_TEXT(read_words(2, ORDERS), "a b c d e");
    replication_hold(2, 3);
    write_words(2, ORDERS, ACKS_LEADER, "f g");
    struct member *member = member_enter(MEMBER(odd));
    CHECK_CODE(member_commit(member, ORDERS, 2), ERR_NONE);
    CHECK_CODE(commit("billing", ORDERS, 4), ERR_NONE);

    EVENTUALLY_TEXT(ORDERS_FIELD("replicas"), "[{\"broker\":2,\"online\":true,\"end_offset\":7},"
                                              "{\"broker\":3,\"online\":true,\"end_offset\":5},"
                                              "{\"broker\":1,\"online\":true,\"end_offset\":7}]");
    CHECK_TEXT(ORDERS_FIELD("high_watermark"), "5");

    EVENTUALLY_TEXT(http_field(1, "/api/groups", "items.0.lag"), "3");
    CHECK_TEXT(http_field(1, "/api/groups", "items.0.id"), "<script>\"%0A%FF");
    CHECK_TEXT(http_field(1, "/api/groups", "items.0.coordinator"), "3");
    CHECK_TEXT(http_field(1, "/api/groups", "items.0.protocol_type"), "consumer");
    CHECK_TEXT(http_field(1, "/api/groups", "items.1.protocol_type"), "null");
    CHECK_CONTAINS(http_field(1, "/api/groups", "items.0.rebalance.reason"), "joined");
    CHECK_TEXT(http_field(1, "/api/groups?search=bill", "matched"), "1");
    CHECK_TEXT(http_field(1, "/api/groups?search=orders", "matched"), "2");
    EVENTUALLY_TEXT(http_field(1, odd_group, "offsets.items"),
                    textf("[{\"topic\":\"orders\",\"partition\":0,\"member\":\"%s\","
                          "\"committed\":2,\"high_watermark\":5,\"lag\":3}]",
                          member->id));
    CHECK_TEXT(http_field(1, odd_group, "members.items.0.partitions"), "1");
    CHECK_TEXT(http_field(1, "/api/group?key=billing", "offsets.items.0.member"), "null");

    CHECK_EQ(http_get(1, "/api/group?key=nobody").status, 404);
    CHECK_TEXT(http_line(1, "/api/groups?limit=1001"),
               "400 limit: must be a number from 0 to 1000");
    CHECK_TEXT(http_line(1, "/api/groups?serach=x"), "400 serach: is not a parameter");
    CHECK_EQ(http_get(1, "/api/groups?search").status, 400);
    EVENTUALLY(has_traffic("bytes_in") && has_traffic("records_in") && has_traffic("bytes_out"));
    replication_release(2, 3);
}

SCENARIO(status_api, on_a_secure_cluster_only_brokers_get_reports)
{
    const struct report_status_request request = {.broker_id = 2};

    CLUSTER(.brokers = 2, .security = "SASL_SSL", .settings = AUTHORIZER "super.users=User:" ADMIN,
            .settings_of[1] = http_setting(1));
    topic_create("orders", "2", NULL);
    write_words(2, ORDERS, ACKS_ALL, "a b");
    EVENTUALLY_TEXT(ORDERS_FIELD("high_watermark"), "2");

    const struct report_status_response *refusal =
        client_call(broker_connect_as(2, "alice"), API_REPORT_STATUS, 0, &request);
    CHECK_CODE(refusal->error_code, ERR_CLUSTER_AUTHORIZATION_FAILED);
    CHECK_EQ(refusal->partitions.count, 0);
}

static int64_t status_requests(void)
{
    const char *series = "rookery_requests_total{api=\"ReportStatus\"} ";
    const char *line = strstr(http_get(1, "/metrics").body, series);

    return line != NULL ? strtoll(line + strlen(series), NULL, 10) : 0;
}

SCENARIO(status_api, brokers_are_asked_only_while_someone_looks)
{
    CLUSTER(.brokers = 1, .settings_of[1] = http_setting(1));
    EVENTUALLY_TEXT(http_line(1, "/ready"), "200 ready");
    CHECK_EQ(status_requests(), 0);

    int64_t since_ms = clock_monotonic_ms();
    for (int i = 0; i < 50; i++)
        CHECK_TEXT(CLUSTER_FIELD("broker"), "1");
    int64_t asked = status_requests();
    CHECK(asked >= 1 && asked <= 1 + (clock_monotonic_ms() - since_ms) / 1000);

    /* Both ends of the link close, and it has carried nothing more. */
    int descriptors = broker_descriptor_count(1);
    EVENTUALLY(broker_descriptor_count(1) <= descriptors - 2);
    CHECK_EQ(status_requests(), asked);
}

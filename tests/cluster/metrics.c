/* metrics.c - The numbers at /metrics are those of what the cluster has been through. */
#include "tests/support/alerts.h"
#include "tests/support/http.h"
#include "tests/support/isolation.h"
#include "tests/support/scrape.h"
#include "tests/support/security.h"
#include "tests/support/support.h"

#define ORDERS_1 ((struct topic_partition){"orders", 1})
#define LAG "group_lag_records{group=\"a\\\"b\",topic=\"orders\"}"

static void given_watched_cluster(int brokers, const char *settings, const char *own_zookeeper)
{
    struct cluster_spec spec = {brokers, settings, .own_zookeeper = own_zookeeper};

    for (int id = 1; id <= brokers; id++)
        spec.settings_of[id] = http_setting(id);
    cluster_start(&spec);
    for (int id = 1; id <= brokers; id++)
        EVENTUALLY_EQ(http_get(id, "/metrics").status, 200);
}

SCENARIO(metrics, traffic_errors_and_lag_are_counted_exactly)
{
    given_watched_cluster(2, QUICK_GROUPS, NULL);
    topic_create("orders", "1,2 2,1", NULL);
    topic_create(OFFSETS.topic, "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b c");
    write_words(2, ORDERS_1, ACKS_ALL, "d e f g h");
    CHECK_CODE(produce(1, ORDERS_1, ACKS_ALL, BATCH("x"))->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
    int64_t bytes = (int64_t)fetch(1, ORDERS, 0)->records.bytes.len;

    CHECK_EQ(metric_of(1, "topic_records_in_total{topic=\"orders\"}"), 3);
    CHECK_EQ(metric_of(1, "topic_bytes_in_total{topic=\"orders\"}"), bytes);
    CHECK_EQ(metric_of(1, "topic_bytes_out_total{topic=\"orders\"}"), bytes);
    CHECK_EQ(metric_of(1, "bytes_out_total"), bytes);
    CHECK_EQ(metric_of(2, "replication_bytes_in_total"), bytes);
    CHECK_EQ(metric_of(1, "requests_total{api=\"Produce\"}"), 4);
    CHECK_EQ(metric_of(1, "request_duration_seconds_count{api=\"Produce\"}"), 4);
    CHECK_EQ(metric_of(1, "request_errors_total{api=\"Produce\",error=\"NOT_LEADER_OR_FOLLOWER\"}"),
             1);
    CHECK_EQ(metric_of(1, "leader_partitions"), 2);
    CHECK_EQ(metric_of(1, "partitions"), 3);
    CHECK(metric_of(1, "resident_memory_bytes") > 1000 * 1000);
    CHECK(metric_of(1, textf("log_dir_free_bytes{dir=\"%s\"}", broker_data_dir(1))) > 0);

    /* The coordinator leads one partition, and has to ask about the other. */
    struct member *member = member_enter(MEMBER("a\"b"));
    CHECK_CODE(member_commit(member, ORDERS, 1), ERR_NONE);
    CHECK_CODE(member_commit(member, ORDERS_1, 2), ERR_NONE);
    CHECK_EQ(metric_of(1, LAG), 2 + 3);
    CHECK_EQ(metric_of(2, LAG), -1);
    CHECK_EQ(metric_of(1, "group_members{group=\"a\\\"b\"}"), 1);
    CHECK_EQ(metric_of(1, "group_rebalances_total"), 1);

    scenario_step("a leader and a worker that hang");
    broker_pause(2);
    CHECK_EQ(metric_of(1, LAG), 2);
    broker_resume(2);
    int thread = broker_freeze_thread(1, "worker-0");
    CHECK_EQ(metric_of(1, "leader_partitions"), 2);
    process_thaw_thread(thread);
    EVENTUALLY_EQ(metric_of(1, LAG), 5);
}

SCENARIO(metrics, a_killed_broker_and_a_lost_zookeeper_show_in_the_gauges_and_then_clear)
{
    given_watched_cluster(3, NULL, "");
    topic_create("orders", "2,1 1,2 2,3", NULL);
    topic_create("lonely", "2", NULL);
    CHECK_EQ(metric_of(3, "active_controller"), 1);
    CHECK_EQ(metric_of(1, "active_controller"), 0);
    CHECK_EQ(metric_of(1, "under_replicated_partitions"), 0);

    broker_await_watched(2);
    broker_kill(2);
    EVENTUALLY_EQ(metric_of(1, "under_replicated_partitions"), 2);
    EVENTUALLY_EQ(metric_of(3, "offline_partitions"), 1);
    EVENTUALLY_EQ(metric_of(1, "alerts{kind=\"broker-lost\"}"), 1);
    CHECK_EQ(metric_of(1, "live_brokers"), 2);
    CHECK_EQ(metric_of(1, "isr_shrinks_total"), 1);
    CHECK_EQ(metric_of(3, "leader_elections_total"), 2);

    broker_start(2);
    EVENTUALLY_EQ(metric_of(1, "under_replicated_partitions"), 0);
    EVENTUALLY_EQ(metric_of(3, "offline_partitions"), 0);
    EVENTUALLY_EQ(metric_of(1, "alerts{kind=\"broker-lost\"}"), 0);
    CHECK_EQ(metric_of(1, "isr_expansions_total"), 2);
    CHECK_EQ(metric_of(3, "unclean_leader_elections_total"), 0);

    zookeeper_kill();
    EVENTUALLY_EQ(metric_of(1, "zookeeper_connected"), 0);
    CHECK_EQ(metric_of(1, "alerts{kind=\"zookeeper-away\"}"), 1);
    zookeeper_restart();
    EVENTUALLY_EQ(metric_of(1, "zookeeper_connected"), 1);
    CHECK(metric_of(1, "zookeeper_disconnects_total") >= 1);
    EVENTUALLY_EQ(metric_of(1, "alerts{kind=\"zookeeper-away\"}"), 0);
}

SCENARIO(metrics, a_transaction_that_stays_open_has_an_alert_from_whoever_leads_until_it_ends)
{
    given_watched_cluster(3, ONE_TXN_PARTITION "transaction.stuck.alert.ms=1500", NULL);
    topic_create("orders", "1,2", NULL);
    topic_create(TXN_STATE.topic, "3", NULL);
    struct transactor transactor = transactor_start("shop", TXN_TIMEOUT_MS);

    write_words(1, ORDERS, ACKS_ALL, "before");
    CHECK_CODE(transactor_add(transactor, ORDERS), ERR_NONE);
    CHECK_CODE(txn_produce(1, transactor, ORDERS, 0, "a b"), ERR_NONE);
    EVENTUALLY_TEXT(alert_names(), "stuck-transaction@1:orders-0");
    CHECK_CONTAINS(alert_field("stuck", "message"), "consumers of orders-0 at offset 1");
    CHECK(metric_of(1, "oldest_transaction_seconds") >= 1);
    CHECK_EQ(metric_of(1, "last_stable_offset_max_lag_records"), 2);
    CHECK_EQ(metric_of(3, "transactions_open"), 1);

    broker_crash(1);
    EVENTUALLY(alert_path("stuck-transaction@2:orders-0") != NULL);
    broker_start(1);
    EVENTUALLY_TEXT(alert_names(), "stuck-transaction@2:orders-0");
    znode_write("/admin/preferred_replica_election",
                "{\"partitions\":[{\"topic\":\"orders\",\"partition\":0}]}");
    EVENTUALLY_TEXT(alert_names(), "stuck-transaction@1:orders-0");

    CHECK_CODE(transactor_end(transactor, true), ERR_NONE);
    EVENTUALLY_TEXT(alert_names(), "");
    EVENTUALLY_EQ(metric_of(3, "transactions_committed_total"), 1);
    CHECK_EQ(metric_of(1, "oldest_transaction_seconds"), 0);
    CHECK_EQ(metric_of(1, "last_stable_offset_max_lag_records"), 0);

    CHECK_CODE(transactor_add(transactor_start("brief", 100), ORDERS), ERR_NONE);
    EVENTUALLY_EQ(metric_of(3, "transactions_aborted_total"), 1);
    CHECK_EQ(metric_of(3, "transactions_timed_out_total"), 1);
    CHECK_EQ(metric_of(3, "transactions_open"), 0);
}

SCENARIO(metrics, a_secure_cluster_counts_refusals_and_still_measures_lag)
{
    CLUSTER(.brokers = 2, .security = "SASL_SSL", .settings_of[1] = http_setting(1),
            .settings =
                QUICK_GROUPS "super.users=User:" ADMIN " "
                             "authorizer.class.name=kafka.security.authorizer.AclAuthorizer");
    topic_create("orders", "2", NULL);
    topic_create(OFFSETS.topic, "1", NULL);
    write_words(2, ORDERS, ACKS_ALL, "a b c");
    CHECK_CODE(commit("a\"b", ORDERS, 1), ERR_NONE);
    EVENTUALLY_EQ(metric_of(1, LAG), 2);
    CHECK_EQ(metric_of(1, "authentication_failures_total"), 0);
    CHECK_EQ(metric_of(1, "authorization_denials_total"), 0);

    CHECK_CODE(client_log_in(broker_connect_as(1, NULL), "PLAIN", "alice", "wrong").error_code,
               ERR_SASL_AUTHENTICATION_FAILED);
    EVENTUALLY_EQ(metric_of(1, "authentication_failures_total"), 1);
    client_call(broker_connect_as(1, "alice"), API_FETCH, 12, new_fetch(ORDERS, 0));
    CHECK_EQ(metric_of(1, "authorization_denials_total"), 1);
    CHECK_EQ(
        metric_of(1, "request_errors_total{api=\"Fetch\",error=\"TOPIC_AUTHORIZATION_FAILED\"}"),
        1);
}

/* alerts.c - /rookery/alerts and /rookery/health follow what happens to the cluster. */
#include "tests/support/alerts.h"

#include "tests/support/support.h"

SCENARIO(alerts, they_follow_brokers_down_and_up_and_keep_their_times_under_a_new_controller)
{
    CLUSTER(.brokers = 4);
    topic_create("orders", "1,2", "min.insync.replicas=2");
    EVENTUALLY_TEXT(znode_text(HEALTH),
                    "{\"version\":1,\"status\":\"ok\",\"controller\":4,\"brokers\":[1,2,3,4],"
                    "\"topics\":1,\"partitions\":1,\"offline\":0,\"below_min_isr\":0,"
                    "\"under_replicated\":0}");
    CHECK_TEXT(alert_names(), "");

    broker_await_watched(2);
    broker_kill(2);
    EVENTUALLY_TEXT(alert_names(), "below-min-isr:orders broker-lost:2 under-replicated:orders");
    CHECK_TEXT(alert_field("broker-lost:2", "message"), "broker 2 is down, and has 1 replica");
    CHECK_TEXT(znode_field(HEALTH, "status"), "critical");
    const char *lost = alert_path("broker-lost:2");
    struct znode first = znode_read(lost);

    broker_crash(4);
    EVENTUALLY(alert_path("broker-lost:4") != NULL);
    broker_start(4);
    broker_crash(1);
    EVENTUALLY_TEXT(alert_names(), "broker-lost:1 broker-lost:2 partition-offline:orders");
    CHECK_EQ(znode_read(lost).created_zxid, first.created_zxid);
    CHECK_EQ(znode_read(lost).version, 0);

    scenario_step("edits by hand");
    znode_write(lost, "garbage");
    znode_write("/rookery/alerts/mine", "");
    EVENTUALLY_TEXT(znode_text(lost), first.data);
    EVENTUALLY(alert_path("mine") == NULL);
    znode_delete_tree("/rookery/alerts");
    znode_delete_tree(HEALTH);
    EVENTUALLY_TEXT(znode_text(lost), first.data);
    EVENTUALLY_TEXT(znode_field(HEALTH, "offline"), "1");

    broker_start(1);
    broker_start(2);
    EVENTUALLY_TEXT(alert_names(), "");
    EVENTUALLY_TEXT(znode_field(HEALTH, "status"), "ok");
}

SCENARIO(alerts, a_rejected_edit_shows_until_it_is_mended_or_dismissed)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1", NULL);
    znode_write("/config/topics/orders", "{\"config\":{\"retention.ms\":\"soon\"}}");
    znode_write("/config/brokers/1", "oops");
    znode_write("/admin/reassign_partitions", "oops");
    EVENTUALLY_TEXT(alert_names(), "rejected-edit:%2Fadmin%2Freassign_partitions "
                                   "rejected-edit:%2Fconfig%2Ftopics%2Forders "
                                   "rejected-edit@1:%2Fconfig%2Fbrokers%2F1");
    CHECK_CONTAINS(alert_field("rejected-edit:%2Fconfig", "message"), "retention.ms");
    CHECK_TEXT(alert_field("rejected-edit:%2Fconfig", "until"), MISSING);
    CHECK_CONTAINS(alert_field("rejected-edit:%2Fadmin", "until"), "Z");

    znode_write("/config/topics/orders", "{\"config\":{}}");
    znode_write("/config/brokers/1", "{\"config\":{}}");
    EVENTUALLY_TEXT(alert_names(), "rejected-edit:%2Fadmin%2Freassign_partitions");
    znode_delete_tree(alert_path("rejected-edit"));
    EVENTUALLY_TEXT(znode_field(HEALTH, "status"), "ok");
    CHECK_TEXT(alert_names(), "");
}

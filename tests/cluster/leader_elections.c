/* leader_elections.c - Leaders that move because someone asks, or because a broker says it stops.
 */
#include "tests/support/settings.h"
#include "tests/support/support.h"

enum {
    PREFERRED,
    UNCLEAN,
};

#define BY_ZNODE "/admin/preferred_replica_election"

static int elect(int8_t type, struct topic_partition partition)
{
    struct topic_partitions topic = {slice_of(partition.topic), {&partition.index, 1}};
    struct elect_leaders_request request = {type, {&topic, 1}, PATIENCE_MS};
    struct elect_leaders_response *response =
        broker_call(controller_id(), API_ELECT_LEADERS, NEWEST, &request);
    struct partition_verdict *verdict = response->topics.items->partitions.items;

    CHECK((verdict->error_code == ERR_NONE) == (verdict->error_message.len == 0));
    return verdict->error_code;
}

static void displace_broker_1(void)
{
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
}

SCENARIO(leader_elections, the_preferred_leader_returns_by_request_and_by_znode)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2 2,1", NULL);
    CHECK_CODE(elect(PREFERRED, ORDERS), ERR_ELECTION_NOT_NEEDED);
    CHECK_CODE(elect(UNCLEAN, ORDERS), ERR_ELECTION_NOT_NEEDED);
    CHECK_CODE(elect(PREFERRED, (struct topic_partition){"orders", 2}),
               ERR_UNKNOWN_TOPIC_OR_PARTITION);
    CHECK_CODE(elect(7, ORDERS), ERR_INVALID_REQUEST);

    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK_CODE(elect(PREFERRED, ORDERS), ERR_PREFERRED_LEADER_NOT_AVAILABLE);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");

    struct elect_leaders_request all = {.timeout_ms = PATIENCE_MS};
    struct elect_leaders_response *response = broker_call(1, API_ELECT_LEADERS, NEWEST, &all);
    CHECK_CODE(response->error_code, ERR_NOT_CONTROLLER);
    response = broker_call(2, API_ELECT_LEADERS, 0, &all);
    CHECK_EQ(response->topics.items->partitions.count, 1);
    CHECK_CODE(response->topics.items->partitions.items->error_code, ERR_NONE);
    write_words(1, ORDERS, ACKS_ALL, "at once");

    displace_broker_1();
    znode_write(BY_ZNODE, "{\"partitions\":[{\"topic\":\"orders\",\"partition\":0},{\"topic\":"
                          "\"none\",\"partition\":0}]}");
    AWAIT_LEADER(ORDERS, 1, "1,2");
    EVENTUALLY(!znode_exists(BY_ZNODE));
}

SCENARIO(leader_elections, the_preferred_leader_returns_by_itself)
{
    CLUSTER(.brokers = 2, .settings = "leader.imbalance.check.interval.seconds=1");
    topic_create("orders", "1,2", NULL);
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1,2");
}

SCENARIO(leader_elections, an_unclean_one_happens_on_request_or_when_the_cluster_default_allows)
{
    struct topic_partition other = {"other", 0};

    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2", NULL);
    topic_create("other", "1,2", NULL);
    broker_crash(2);
    AWAIT_LEADER(other, 1, "1");
    broker_crash(1);
    AWAIT_LEADER(ORDERS, -1, "1");
    CHECK_CODE(elect(UNCLEAN, ORDERS), ERR_ELIGIBLE_LEADERS_NOT_AVAILABLE);
    broker_start(2);

    CHECK_CODE(elect(UNCLEAN, ORDERS), ERR_NONE);
    CHECK_EQ(status_of(ORDERS).leader, 2);
    CHECK_EQ(status_of(other).leader, -1);
    settings_edit(3, OF_CLUSTER, "unclean.leader.election.enable=true");
    AWAIT_LEADER(other, 2, "2");
}

static struct controlled_shutdown_response *give_notice(int id, int64_t epoch)
{
    struct controlled_shutdown_request request = {id, epoch};

    return broker_call(controller_id(), API_CONTROLLED_SHUTDOWN, NEWEST, &request);
}

SCENARIO(leader_elections, a_broker_that_gives_notice_hands_over_and_takes_on_nothing)
{
    struct topic_partition stuck = {"stuck", 0};

    CLUSTER(.brokers = 3);
    topic_create("orders", "1,3", "min.insync.replicas=1");
    topic_create("stuck", "1,2", NULL);
    broker_crash(2);
    AWAIT_LEADER(stuck, 1, "1");
    CHECK_CODE(give_notice(1, broker_epoch(1) - 1)->error_code, ERR_STALE_BROKER_EPOCH);
    CHECK_CODE(give_notice(2, -1)->error_code, ERR_BROKER_NOT_AVAILABLE);
    CHECK_EQ(status_of(ORDERS).leader, 1);

    struct controlled_shutdown_response *response = give_notice(1, broker_epoch(1));
    CHECK_EQ(response->remaining.count, 1);
    CHECK_TEXT(text_of(response->remaining.items->topic_name), "stuck");
    write_words(3, ORDERS, ACKS_ALL, "at once");
    topic_create_spread("later", 2, 1);
    CHECK_TEXT(ids_text(replicas_of((struct topic_partition){"later", 1})), "3");

    broker_start(2);
    AWAIT_LEADER(stuck, 2, "2");
    CHECK_TEXT(status_of(ORDERS).summary, "leader 3, ISR 3");
}

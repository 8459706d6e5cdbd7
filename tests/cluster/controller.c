/* controller.c - One controller at a time, and no order from a former one is obeyed. */
#include "tests/support/support.h"

SCENARIO(controller, another_takes_over_from_a_killed_one_with_a_higher_epoch)
{
    CLUSTER(.brokers = 3, .settings_of[3] = SHORT_SESSION " " NO_FAST_FAILOVER);
    topic_create("orders", "3,1,2", NULL);
    write_words(3, ORDERS, ACKS_ALL, "a");
    CHECK_EQ(controller_id(), 3);
    int old_epoch = controller_epoch();

    broker_kill(3);
    AWAIT_LEADER(ORDERS, 1, "1,2");
    CHECK(controller_id() == 1 || controller_id() == 2);
    CHECK(controller_epoch() > old_epoch);
    CHECK_EQ(status_of(ORDERS).controller_epoch, controller_epoch());
    topic_create("later", "2,1", NULL);
    EVENTUALLY_TEXT(read_words(1, ORDERS), "a");
}

/* Broker 3 is paused and gets replaced. It wakes to a request that only a controller grants,
 * and to the death of a broker that it took for alive. */
static void expect_the_sleeper_changes_nothing(struct client *to_sleeper, int old_epoch)
{
    EVENTUALLY(controller_epoch() > old_epoch);
    int successor = controller_id();
    int other = successor == 1 ? 2 : 1;
    struct topic_partition moved = {"moved", 0};
    topic_create("moved", textf("%d,%d", other, successor), NULL);
    broker_crash(other);
    AWAIT_LEADER(moved, successor, textf("%d", successor));
    struct partition_status before = status_of(moved);
    int epoch = controller_epoch();

    const struct request_header *ticket =
        client_send(to_sleeper, API_CREATE_TOPICS, NEWEST, new_create_topic("ghost", "3", NULL));
    broker_resume(3);
    struct create_topics_response *response = client_receive(to_sleeper, ticket);
    CHECK_CODE(response->topics.items->error_code, ERR_NOT_CONTROLLER);

    AWAIT_LEADER(moved, successor, textf("%d", successor));
    CHECK(!znode_exists("/brokers/topics/ghost"));
    CHECK(!znode_exists("/config/topics/ghost"));
    CHECK_EQ(status_of(moved).partition_epoch, before.partition_epoch);
    CHECK_EQ(controller_id(), successor);
    CHECK_EQ(controller_epoch(), epoch);
}

SCENARIO(controller, one_that_slept_through_its_session_can_change_nothing)
{
    CLUSTER(.brokers = 3, .settings_of[3] = SHORT_SESSION);
    CHECK_EQ(controller_id(), 3);
    int epoch = controller_epoch();
    struct client *client = broker_connect(3);

    broker_pause(3);
    expect_the_sleeper_changes_nothing(client, epoch);
}

SCENARIO(controller, a_write_under_an_old_epoch_is_fenced_in_zookeeper)
{
    CLUSTER(.brokers = 1, .own_zookeeper = "");
    topic_create("orders", "1", NULL);
    controller_settle();
    struct client *client = broker_connect(1);

    /* Its session and /controller are intact, so only the check in its write can stop it. With
     * ZooKeeper silent, it cannot be elected afresh before the request comes. */
    broker_pause(1);
    znode_write("/controller_epoch", "41");
    zookeeper_pause();
    broker_resume(1);
    const struct request_header *ticket =
        client_send(client, API_CREATE_TOPICS, NEWEST, new_create_topic("ghost", "1", NULL));
    CHECK(client_hears_nothing(client));
    zookeeper_resume();
    const struct create_topics_response *response = client_receive(client, ticket);
    CHECK_CODE(response->topics.items->error_code, ERR_NOT_CONTROLLER);
    CHECK(!znode_exists("/brokers/topics/ghost"));

    EVENTUALLY_EQ(controller_epoch(), 42);
    topic_create("later", "1", NULL);
    CHECK_EQ(status_of((struct topic_partition){"later", 0}).controller_epoch, 42);
}

SCENARIO(controller, deleting_its_znode_causes_an_election_and_moves_no_leader)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2,3", NULL);
    int old_epoch = controller_epoch();

    znodes_delete((const char *[]){"/controller", NULL});
    EVENTUALLY(controller_epoch() > old_epoch);
    controller_settle();
    AWAIT_LEADER(ORDERS, 1, "1,2,3");
    write_words(1, ORDERS, ACKS_ALL, "a");
}

/* Broker 1 leads "a" alone, and its broker, controller and leader epochs all have predecessors. */
static void given_a_restarted_broker(void)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    broker_stop(1);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
}

static void expect_broker_1_serves_on(void)
{
    CHECK_EQ(metadata_of(1, "orders")->partitions.items->leader_id, 1);
    write_words(1, ORDERS, ACKS_ALL, "b");
    CHECK_TEXT(read_words(1, ORDERS), "a b");
}

struct epochs {
    int32_t controller;
    int64_t broker;
    int32_t leader;
};

/* The epochs of a genuine next order, with some of them moved back. */
static struct epochs epochs_behind(int controller, int broker, int leader)
{
    return (struct epochs){controller_epoch() - controller, broker_epoch(1) - broker,
                           status_of(ORDERS).leader_epoch + 1 - leader};
}

/* Tells broker 1 to follow broker 2. */
static struct leader_and_isr_response *send_leader_and_isr(struct epochs epochs)
{
    struct leader_and_isr_request *request = MESSAGE_NEW(test_arena(), leader_and_isr_request);

    request->controller_id = 2;
    request->controller_epoch = epochs.controller;
    request->broker_epoch = epochs.broker;
    request->topics = MESSAGE_LIST(test_arena(), leader_and_isr_topic, 1);
    *request->topics.items = (struct leader_and_isr_topic){
        .name = slice_of("orders"),
        .topic_id = topic_id_of("orders"),
        .partitions = MESSAGE_LIST(test_arena(), leader_and_isr_partition, 1),
    };
    *request->topics.items->partitions.items = (struct leader_and_isr_partition){
        .controller_epoch = epochs.controller,
        .leader = 2,
        .leader_epoch = epochs.leader,
        .isr = ids_parse("1,2"),
        .replicas = ids_parse("1,2"),
    };
    return broker_call(1, API_LEADER_AND_ISR, NEWEST, request);
}

SCENARIO(controller, a_stale_leader_and_isr_is_fenced)
{
    given_a_restarted_broker();

    CHECK_CODE(send_leader_and_isr(epochs_behind(1, 0, 0))->error_code, ERR_STALE_CONTROLLER_EPOCH);
    CHECK_CODE(send_leader_and_isr(epochs_behind(0, 1, 0))->error_code, ERR_STALE_BROKER_EPOCH);
    struct leader_and_isr_response *response = send_leader_and_isr(epochs_behind(0, 0, 2));
    CHECK_EQ(response->topics.count, 1);
    CHECK_CODE(response->topics.items->partitions.items->error_code, ERR_STALE_CONTROLLER_EPOCH);
    expect_broker_1_serves_on();
}

/* Tells broker 1 that no broker is alive. */
static int16_t send_update_metadata(struct epochs epochs)
{
    struct update_metadata_request *request = MESSAGE_NEW(test_arena(), update_metadata_request);

    request->controller_id = 2;
    request->controller_epoch = epochs.controller;
    request->broker_epoch = epochs.broker;
    struct update_metadata_response *response =
        broker_call(1, API_UPDATE_METADATA, NEWEST, request);
    return response->error_code;
}

SCENARIO(controller, a_stale_update_metadata_is_fenced)
{
    given_a_restarted_broker();

    CHECK_CODE(send_update_metadata(epochs_behind(1, 0, 0)), ERR_STALE_CONTROLLER_EPOCH);
    CHECK_CODE(send_update_metadata(epochs_behind(0, 1, 0)), ERR_STALE_BROKER_EPOCH);
    expect_broker_1_serves_on();
}

/* Returns the request's error, or else the partition's. */
static int16_t send_stop_replica(struct epochs epochs, bool erase)
{
    struct stop_replica_request *request = MESSAGE_NEW(test_arena(), stop_replica_request);

    request->controller_id = 1;
    request->controller_epoch = epochs.controller;
    request->broker_epoch = epochs.broker;
    request->topics = MESSAGE_LIST(test_arena(), stop_replica_topic, 1);
    request->topics.items->name = slice_of("orders");
    request->topics.items->partitions = MESSAGE_LIST(test_arena(), stop_replica_partition, 1);
    request->topics.items->partitions.items->leader_epoch = epochs.leader;
    request->topics.items->partitions.items->delete_partition = erase;

    struct stop_replica_response *response = broker_call(1, API_STOP_REPLICA, NEWEST, request);
    if (response->error_code != ERR_NONE)
        return response->error_code;
    CHECK_EQ(response->partitions.count, 1);
    return response->partitions.items->error_code;
}

SCENARIO(controller, a_stale_stop_replica_is_fenced)
{
    given_a_restarted_broker();

    CHECK_CODE(send_stop_replica(epochs_behind(1, 0, 0), true), ERR_STALE_CONTROLLER_EPOCH);
    CHECK_CODE(send_stop_replica(epochs_behind(0, 1, 0), true), ERR_STALE_BROKER_EPOCH);
    CHECK_CODE(send_stop_replica(epochs_behind(0, 0, 2), true), ERR_FENCED_LEADER_EPOCH);
    expect_broker_1_serves_on();
}

SCENARIO(controller, stop_replica_erases_the_log_only_when_it_says_so)
{
    given_a_restarted_broker();

    CHECK_CODE(send_stop_replica(epochs_behind(0, 0, 0), false), ERR_NONE);
    CHECK_TEXT(replica_words(1, ORDERS), "a");

    CHECK_CODE(send_stop_replica(epochs_behind(0, 0, 0), true), ERR_NONE);
    CHECK_CODE(produce(1, ORDERS, ACKS_LEADER, BATCH("b"))->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
    EVENTUALLY_EQ(count_of(files_matching(textf("%s/orders-0*", broker_data_dir(1)))), 0);
}

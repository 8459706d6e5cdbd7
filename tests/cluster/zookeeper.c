/* zookeeper.c - Registering in ZooKeeper, and living through what can happen to it. */
#include "tests/support/support.h"

SCENARIO(zookeeper, a_broker_registers_as_kafka_does)
{
    CLUSTER(.brokers = 1, .settings = "broker.rack=east");
    const char *path = "/brokers/ids/1";

    CHECK(znode_read(path).owner_session != 0);
    CHECK_EQ(znode_read("/controller").owner_session, znode_read(path).owner_session);
    CHECK_TEXT(json_string_value(znode_member(path, "host")), LOOPBACK);
    CHECK_EQ(json_integer_value(znode_member(path, "port")), broker_port(1));
    CHECK_EQ(json_integer_value(znode_member(path, "jmx_port")), -1);
    CHECK_TEXT(json_string_value(znode_member(path, "rack")), "east");
    CHECK_TEXT(json_string_value(json_array_get(znode_member(path, "endpoints"), 0)),
               textf("PLAINTEXT://%s", broker_address(1)));
    CHECK_EQ(controller_epoch(), 1);
}

SCENARIO(zookeeper, a_chroot_is_created_and_holds_everything)
{
    CLUSTER(.brokers = 1, .own_zookeeper = "/clusters/east");
    topic_create("orders", "1", NULL);

    CHECK(znode_read_outside_chroot("/clusters/east/brokers/ids/1").data != NULL);
    CHECK(znode_read_outside_chroot("/brokers").data == NULL);
    CHECK(znode_read_outside_chroot("/controller").data == NULL);
}

SCENARIO(zookeeper, one_dead_host_of_several_does_no_harm)
{
    CLUSTER(.brokers = 0);
    const char *dead = textf(LOOPBACK ":%d", port_reserve());

    broker_configure(
        1, textf("zookeeper.connect=%s,%s%s", dead, zookeeper_address(), zookeeper_chroot()));
    broker_configure(
        2, textf("zookeeper.connect=%s,%s%s", zookeeper_address(), dead, zookeeper_chroot()));
    broker_start(1);
    broker_start(2);
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
}

SCENARIO(zookeeper, with_none_to_reach_a_broker_gives_up_and_names_it)
{
    CLUSTER(.brokers = 0);
    const char *dead = textf(LOOPBACK ":%d", port_reserve());

    broker_configure(1, textf("zookeeper.connect=%s zookeeper.connection.timeout.ms=300", dead));
    CHECK_CONTAINS(broker_start_refused(1), dead);
}

SCENARIO(zookeeper, writes_go_on_while_it_restarts)
{
    CLUSTER(.brokers = 3, .own_zookeeper = "");
    topic_create("orders", "1,2,3", "min.insync.replicas=2");
    struct producer *producer = producer_start("enable.idempotence=true");
    int64_t registered = broker_epoch(1);
    int32_t leader_epoch = status_of(ORDERS).leader_epoch;

    producer_send(producer, ORDERS, numbers(0, 100));
    producer_flush(producer); /* Its producer id comes from a block that ZooKeeper records. */
    zookeeper_kill();
    producer_send(producer, ORDERS, numbers(100, 200));
    producer_flush(producer);
    CHECK_TEXT(consume_words(ORDERS), numbers(0, 200));

    producer_send(producer, ORDERS, numbers(200, 300));
    zookeeper_restart();
    producer_flush(producer);
    controller_settle();
    CHECK_EQ(broker_epoch(1), registered);
    CHECK_EQ(status_of(ORDERS).leader_epoch, leader_epoch);

    /* The controller's watches have survived too. */
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");
    EVENTUALLY_TEXT(read_words(2, ORDERS), numbers(0, 300));
}

SCENARIO(zookeeper, a_leader_whose_session_expired_registers_again_and_follows)
{
    CLUSTER(.brokers = 2, .settings_of[1] = SHORT_SESSION);
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    int64_t old_epoch = broker_epoch(1);
    struct client *client = broker_connect(1);

    broker_pause(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    write_words(2, ORDERS, ACKS_ALL, "b");

    /* It may append this before it learns that it no longer leads, but must not acknowledge it. */
    const struct request_header *ticket =
        client_send(client, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("zombie")));
    broker_resume(1);
    CHECK_CODE(produce_result(client_receive(client, ticket))->error_code,
               ERR_NOT_LEADER_OR_FOLLOWER);

    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK(broker_epoch(1) > old_epoch);
    CHECK_TEXT(replica_words(1, ORDERS), "a b");
}

SCENARIO(zookeeper, when_it_comes_back_empty_brokers_refuse_to_start_and_delete_nothing)
{
    CLUSTER(.brokers = 1, .own_zookeeper = "");
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    const char *cluster_id = json_string_value(znode_member("/cluster/id", "id"));
    broker_stop(1);

    zookeeper_kill();
    zookeeper_wipe();
    zookeeper_restart();
    CHECK_CONTAINS(broker_start_refused(1), cluster_id);
    CHECK_TEXT(replica_words(1, ORDERS), "a b");
    CHECK(!znode_exists("/brokers/ids/1"));
}

SCENARIO(zookeeper, a_missing_topic_znode_erases_no_data)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");

    znodes_delete((const char *[]){
        "/brokers/topics/orders/partitions/0/state", "/brokers/topics/orders/partitions/0",
        "/brokers/topics/orders/partitions", "/brokers/topics/orders", NULL});
    controller_settle();
    broker_stop(1);
    broker_start(1);
    controller_settle();
    CHECK_TEXT(replica_words(1, ORDERS), "a b");
}

SCENARIO(zookeeper, a_second_broker_with_a_live_id_exits_naming_the_holder)
{
    CLUSTER(.brokers = 1);
    int64_t registered = broker_epoch(1);

    broker_configure(2, "broker.id=1 zookeeper.session.timeout.ms=1500");
    CHECK_CONTAINS(broker_start_refused(2), broker_address(1));
    CHECK_EQ(broker_epoch(1), registered);
    topic_create("orders", "1", NULL);
}

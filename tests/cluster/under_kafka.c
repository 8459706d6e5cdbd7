/* under_kafka.c - A broker under Kafka's controller and beside its brokers, which the test plays.
 *
 * tests/interop has the same with the real ones.
 */
#include "tests/support/disk_faults.h"
#include "tests/support/http.h"
#include "tests/support/isolation.h"
#include "tests/support/support.h"

#include <sys/resource.h>

enum {
    KAFKA = 9 /* Its broker id. */
};

static void kafka_registers(int port)
{
    znode_seize(textf("/brokers/ids/%d", KAFKA),
                textf("{\"version\":5,\"endpoints\":[\"PLAINTEXT://" LOOPBACK ":%d\"]}", port));
}

static void kafka_takes_office(void)
{
    int epoch = controller_epoch();

    znode_seize("/controller", textf("{\"version\":2,\"brokerid\":%d,\"timestamp\":\"1\"}", KAFKA));
    znode_write("/controller_epoch", textf("%d", epoch + 1));
}

/* These tell broker 1 what ZooKeeper has. This one names only the topic's first partitions. */
static int16_t send_metadata(const char *name, int partitions)
{
    struct update_metadata_endpoint endpoint = {broker_port(1), slice_of(LOOPBACK),
                                                slice_of("PLAINTEXT")};
    struct update_metadata_broker broker = {.id = 1, .endpoints = {&endpoint, 1}};
    struct update_metadata_topic topic = {
        slice_of(name), topic_id_of(name),
        MESSAGE_LIST(test_arena(), update_metadata_partition, partitions)};
    struct update_metadata_request request = {.controller_id = KAFKA,
                                              .controller_epoch = controller_epoch(),
                                              .broker_epoch = broker_epoch(1),
                                              .topics = {&topic, 1},
                                              .live_brokers = {&broker, 1}};

    for (int32_t i = 0; i < partitions; i++) {
        struct topic_partition partition = {name, i};
        struct partition_status status = status_of(partition);

        topic.partitions.items[i] =
            (struct update_metadata_partition){.index = i,
                                               .leader = status.leader,
                                               .leader_epoch = status.leader_epoch,
                                               .isr = status.isr,
                                               .replicas = replicas_of(partition)};
    }
    struct update_metadata_response *response =
        broker_call(1, API_UPDATE_METADATA, NEWEST, &request);
    return response->error_code;
}

/* Returns the request's error, or else the partition's. */
static int16_t send_order(struct client *client, struct topic_partition partition,
                          struct partition_status status)
{
    struct leader_and_isr_partition state = {.index = partition.index,
                                             .leader = status.leader,
                                             .leader_epoch = status.leader_epoch,
                                             .isr = status.isr,
                                             .partition_epoch = status.partition_epoch,
                                             .replicas = replicas_of(partition)};
    struct leader_and_isr_topic topic = {
        slice_of(partition.topic), topic_id_of(partition.topic), {&state, 1}};
    struct leader_and_isr_request request = {.controller_id = KAFKA,
                                             .controller_epoch = controller_epoch(),
                                             .broker_epoch = broker_epoch(1),
                                             .topics = {&topic, 1}};
    struct leader_and_isr_response *response =
        client_call(client, API_LEADER_AND_ISR, NEWEST, &request);

    if (response->error_code != ERR_NONE)
        return response->error_code;
    return response->topics.items->partitions.items->error_code;
}

static int16_t send_state(struct topic_partition partition)
{
    return send_order(broker_connect(1), partition, status_of(partition));
}

static int16_t send_erasure(struct topic_partition partition)
{
    struct stop_replica_partition order = {partition.index, LEADER_DURING_DELETE, true};
    struct stop_replica_topic topic = {slice_of(partition.topic), {&order, 1}};
    struct stop_replica_request request = {.controller_id = KAFKA,
                                           .controller_epoch = controller_epoch(),
                                           .broker_epoch = broker_epoch(1),
                                           .topics = {&topic, 1}};
    struct stop_replica_response *response = broker_call(1, API_STOP_REPLICA, NEWEST, &request);

    CHECK_CODE(response->error_code, ERR_NONE);
    return response->partitions.items->error_code;
}

static void launch_broker_1(void)
{
    size_t logged = strlen(broker_log(1));

    broker_launch(1);
    EVENTUALLY(strstr(broker_log(1) + logged, "is serving") != NULL);
}

/* As after an outage of ZooKeeper, which no controller has outlived. */
SCENARIO(under_kafka, a_leader_that_lost_its_session_leads_on_in_the_same_epoch)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    kafka_takes_office();

    int64_t epoch = broker_epoch(1);
    znodes_delete((const char *[]){"/brokers/ids/1", NULL});
    EVENTUALLY(broker_epoch(1) > epoch);
    CHECK_CODE(send_state(ORDERS), ERR_NONE);
    EVENTUALLY_EQ(produce(1, ORDERS, ACKS_ALL, BATCH("b"))->error_code, ERR_NONE);
    CHECK_TEXT(read_words(1, ORDERS), "a b");
    CHECK_CONTAINS(broker_log(1), "obeying Kafka's controller on broker 9");
}

SCENARIO(under_kafka, a_lossy_broker_obeys_only_once_the_controller_has_seen_it_go)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b c");
    kafka_takes_office();
    broker_kill(1);
    broker_expire(1);
    replica_tear(1, ORDERS, 1);
    launch_broker_1();

    int64_t epoch = broker_epoch(1);
    CHECK_CODE(send_state(ORDERS), ERR_STALE_BROKER_EPOCH);
    EVENTUALLY(broker_epoch(1) > epoch);
    CHECK_TEXT(znode_field("/brokers/ids/1", "lossy"), "true");
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, BATCH("x"))->error_code, ERR_NOT_LEADER_OR_FOLLOWER);

    CHECK_CODE(send_state(ORDERS), ERR_NONE);
    EVENTUALLY_TEXT(znode_field("/brokers/ids/1", "lossy"), MISSING);
}

SCENARIO(under_kafka, a_lowered_minimum_takes_effect_without_a_new_epoch)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", "min.insync.replicas=2");
    broker_stop(2);
    AWAIT_LEADER(ORDERS, 1, "1");
    kafka_takes_office();
    CHECK_CODE(send_state(ORDERS), ERR_STALE_CONTROLLER_EPOCH);
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, BATCH("a"))->error_code, ERR_NOT_ENOUGH_REPLICAS);

    znode_write("/config/topics/orders",
                "{\"version\":1,\"config\":{\"min.insync.replicas\":\"1\"}}");
    EVENTUALLY_EQ(produce(1, ORDERS, ACKS_ALL, BATCH("a"))->error_code, ERR_NONE);
}

SCENARIO(under_kafka, a_directory_that_is_offline_holds_up_only_its_own_erasures)
{
    struct topic_partition other = {"other", 0};

    disk_faults_enable();
    CLUSTER(.brokers = 0);
    broker_configure(1, textf("log.dirs=%s/one,%s/two", broker_home(1), broker_home(1)));
    broker_start(1);
    topic_create("orders", "1", NULL);
    topic_create(other.topic, "1", NULL);
    kafka_takes_office();
    disk_fault_set(textf("%s/one", broker_home(1)), DISK_FAILS_WRITES);
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, BATCH("a"))->error_code, ERR_KAFKA_STORAGE_ERROR);

    CHECK_CODE(send_erasure(ORDERS), ERR_KAFKA_STORAGE_ERROR);
    CHECK_CODE(send_erasure(other), ERR_NONE);
    EVENTUALLY(replica_dir(1, other) == NULL);
}

SCENARIO(under_kafka, an_order_that_lacked_a_descriptor_is_asked_for_again)
{
    struct rlimit usual;

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    kafka_takes_office();
    CHECK_CODE(send_erasure(ORDERS), ERR_NONE);
    struct client *controller = broker_connect(1);
    client_call(controller, API_API_VERSIONS, 0, &(struct api_versions_request){0});
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, NULL, &usual) == 0);
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL) == 0);

    CHECK_CODE(send_order(controller, ORDERS, status_of(ORDERS)), ERR_REPLICA_NOT_AVAILABLE);
    EVENTUALLY(*znode_children("/log_dir_event_notification") != '\0');
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, &usual, NULL) == 0);
    CHECK_CODE(send_order(controller, ORDERS, status_of(ORDERS)), ERR_NONE);
    write_words(1, ORDERS, ACKS_ALL, "a");
}

SCENARIO(under_kafka, a_stopping_broker_does_not_follow_what_it_has_handed_over)
{
    int port;

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    kafka_takes_office();
    port_listen(&port); /* It never answers, so the handover goes on. */
    kafka_registers(port);
    broker_begin_stop(1);
    EVENTUALLY_TEXT(znode_field("/brokers/ids/1", "stopping"), "true");

    struct partition_status before = status_of(ORDERS), after = before;
    after.leader = KAFKA;
    after.leader_epoch++;
    after.isr = ids_parse(textf("%d", KAFKA));
    CHECK_CODE(send_order(broker_connect(1), ORDERS, after), ERR_NONE);

    /* A follower would say that this epoch is fenced. */
    struct fetch_request *request = new_fetch(ORDERS, 0);
    request->topics.items->partitions.items->current_leader_epoch = before.leader_epoch;
    struct fetch_response *response = broker_call(1, API_FETCH, 12, request);
    CHECK_CODE(response->topics.items->partitions.items->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
    broker_kill(1);
}

static int16_t offset_fetch_error(const char *group)
{
    struct offset_fetch_response *response =
        broker_call(1, API_OFFSET_FETCH, 7, new_offset_fetch(group, ORDERS));

    return response->error_code;
}

/* Of three partitions, group "b" lives in the last, and "c" in the first. Of two, "b" would. */
SCENARIO(under_kafka, a_group_is_not_looked_for_elsewhere_until_its_partition_is_named)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    topic_create(OFFSETS.topic, "1 1 1", NULL);
    CHECK_CODE(commit("b", ORDERS, 7), ERR_NONE);
    kafka_takes_office();
    broker_stop(1);
    launch_broker_1();

    for (int32_t i = 0; i < 2; i++)
        CHECK_CODE(send_state((struct topic_partition){OFFSETS.topic, i}), ERR_NONE);
    CHECK_CODE(send_metadata(OFFSETS.topic, 2), ERR_NONE);
    EVENTUALLY_EQ(offset_fetch_error("c"), ERR_NONE);
    CHECK_CODE(offset_fetch_error("b"), ERR_NOT_COORDINATOR);

    CHECK_CODE(send_state((struct topic_partition){OFFSETS.topic, 2}), ERR_NONE);
    CHECK_CODE(send_metadata(OFFSETS.topic, 3), ERR_NONE);
    CHECK_EQ(committed("b", ORDERS), 7);
}

SCENARIO(under_kafka, groups_rebalance_without_triggers)
{
    CLUSTER(.brokers = 1, .settings = QUICK_GROUPS);
    topic_create("orders", "1", NULL);
    topic_create(OFFSETS.topic, "1", NULL);
    kafka_takes_office();
    broker_await_log(1, "Kafka's controller writes no triggers");
    struct member *member = member_enter(MEMBER("billing"));

    znode_write("/admin/rebalance_groups/billing", "");
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);
    EVENTUALLY_TEXT(znode_children("/admin/rebalance_groups"), "");
    group_rejoin("billing");

    CHECK_CODE(send_metadata("orders", 3), ERR_NONE);
    EVENTUALLY_EQ(member_heartbeat(member), ERR_REBALANCE_IN_PROGRESS);
    CHECK_CONTAINS(broker_log(1), "topic orders grew from 1 to 3 partitions");
    CHECK_TEXT(znode_children("/rookery/rebalance_requests"), "");
}

SCENARIO(under_kafka, the_markers_of_one_producer_share_one_result)
{
    struct write_txn_markers_request request = {MESSAGE_LIST(test_arena(), txn_marker, 3)};
    const int64_t producer_ids[] = {7, 8, 7};

    CLUSTER(.brokers = 1);
    topic_create("orders", "1 1 1", NULL);
    for (int32_t i = 0; i < 3; i++)
        request.markers.items[i] =
            *new_abort_marker((struct transactor){.producer_id = producer_ids[i]},
                              (struct topic_partition){"orders", i})
                 ->markers.items;
    struct write_txn_markers_response *response =
        broker_call(1, API_WRITE_TXN_MARKERS, NEWEST, &request);

    CHECK_EQ(response->markers.count, 2);
    EACH(result, response->markers) {
        unsigned written = 0;

        EACH(topic, result->topics)
            EACH(outcome, topic->partitions)
                written |= (unsigned)(outcome->error_code == ERR_NONE) << outcome->index;
        CHECK_EQ(written, result->producer_id == 7 ? 0x5 : 0x2);
    }
}

SCENARIO(under_kafka, the_status_page_does_not_take_a_java_broker_for_silent)
{
    CLUSTER(.brokers = 1, .settings_of[1] = http_setting(1));
    kafka_registers(port_reserve());

    broker_await_log(1, "broker 9 runs Kafka");
    EVENTUALLY_TEXT(http_field(1, "/api/cluster", "brokers.1.state"), "kafka");
}

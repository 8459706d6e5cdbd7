/* topics.c - The ways to make a topic, where its replicas go, and its own settings. */
#include "tests/support/support.h"

SCENARIO(topics, a_bad_request_is_refused_with_its_reason)
{
    static const struct {
        const char *name;
        int partitions;
        int replication_factor;
        const char *assignment;
        const char *settings;
        enum error_code code;
    } rows[] = {
        {"orders", 1, 1, .code = ERR_TOPIC_ALREADY_EXISTS},
        {"no spaces", 1, 1, .code = ERR_INVALID_TOPIC_EXCEPTION},
        {"..", 1, 1, .code = ERR_INVALID_TOPIC_EXCEPTION},
        {"a_b", 1, 1, .code = ERR_INVALID_TOPIC_EXCEPTION}, /* Collides with "a.b". */
        {"empty", 0, 1, .code = ERR_INVALID_PARTITIONS},
        {"unreplicated", 1, 0, .code = ERR_INVALID_REPLICATION_FACTOR},
        {"too-wide", 1, 3, .code = ERR_INVALID_REPLICATION_FACTOR},
        {"twice", -1, -1, "1,1", .code = ERR_INVALID_REPLICA_ASSIGNMENT},
        {"uneven", -1, -1, "1,2 1", .code = ERR_INVALID_REPLICA_ASSIGNMENT},
        {"both-ways", 1, 1, "1", .code = ERR_INVALID_REQUEST},
        {"unknown-key", 1, 1, NULL, "no.such.key=1", ERR_INVALID_CONFIG},
        {"bad-value", 1, 1, NULL, "min.insync.replicas=many", ERR_INVALID_CONFIG},
    };

    CLUSTER(.brokers = 2);
    topic_create("orders", "1", NULL);
    topic_create("a.b", "1", NULL);

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct create_topics_request *request =
            new_create_topic(rows[i].name, rows[i].assignment, rows[i].settings);

        scenario_step("%s", rows[i].name);
        request->topics.items->num_partitions = rows[i].partitions;
        request->topics.items->replication_factor = rows[i].replication_factor;
        struct create_topics_result *result = create_topic_result(request);
        CHECK_CODE(result->error_code, rows[i].code);
        CHECK(result->error_message.len > 0);
    }
    struct metadata_response *all =
        broker_call(2, API_METADATA, NEWEST, MESSAGE_NEW(test_arena(), metadata_request));
    CHECK_EQ(all->topics.count, 2);
}

SCENARIO(topics, only_the_controller_creates_and_validate_only_does_not)
{
    CLUSTER(.brokers = 2);
    struct create_topics_request *request = new_create_topic("orders", "1,2", NULL);

    struct create_topics_response *response = broker_call(1, API_CREATE_TOPICS, NEWEST, request);
    CHECK_CODE(response->topics.items->error_code, ERR_NOT_CONTROLLER);

    request->validate_only = true;
    CHECK_CODE(create_topic_result(request)->error_code, ERR_NONE);
    CHECK(!znode_exists("/brokers/topics/orders"));
}

SCENARIO(topics, a_created_topic_takes_writes_as_soon_as_the_reply_comes)
{
    CLUSTER(.brokers = 3);

    for (int i = 0; i < 10; i++) {
        struct topic_partition partition = {textf("topic-%d", i), 0};
        struct create_topics_result *result =
            create_topic_result(new_create_topic(partition.topic, "1,2,3", NULL));

        CHECK_CODE(result->error_code, ERR_NONE);
        CHECK_EQ(metadata_of(2, partition.topic)->partitions.count, 1);
        write_words(1, partition, ACKS_ALL, "a");
        CHECK(uuid_equal(result->topic_id, topic_id_of(partition.topic)));
    }
}

SCENARIO(topics, a_producer_creates_its_topic_with_the_brokers_defaults)
{
    CLUSTER(.brokers = 3, .settings = "auto.create.topics.enable=true num.partitions=4 "
                                      "default.replication.factor=2");
    struct producer *producer = producer_start(NULL);

    producer_send(producer, ORDERS, "a b");
    producer_flush(producer);
    CHECK_TEXT(consume_words(ORDERS), "a b");
    topic_await("orders", 4);
    CHECK_EQ(metadata_of(1, "orders")->partitions.count, 4);
    CHECK_EQ(replicas_of(ORDERS).count, 2);
}

SCENARIO(topics, auto_creation_needs_the_consent_of_both_broker_and_client)
{
    CLUSTER(.brokers = 2, .settings_of[1] = "auto.create.topics.enable=true");

    CHECK_CODE(metadata_of(1, "unasked")->error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);
    struct metadata_response *response =
        broker_call(2, API_METADATA, NEWEST, new_metadata("disabled", true));
    CHECK_CODE(response->topics.items->error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);

    broker_call(1, API_METADATA, NEWEST, new_metadata("wanted", true));
    topic_await("wanted", 1);
    CHECK(!znode_exists("/brokers/topics/unasked"));
    CHECK(!znode_exists("/brokers/topics/disabled"));
}

SCENARIO(topics, one_written_as_a_znode_is_served_with_its_settings)
{
    CLUSTER(.brokers = 2);

    znode_write("/config/topics/orders",
                "{\"version\":1,\"config\":{\"max.message.bytes\":\"500\"}}");
    znode_write("/brokers/topics/orders",
                "{\"version\":1,\"partitions\":{\"0\":[1,2],\"1\":[2,1]}}");
    topic_await("orders", 2);

    CHECK(!uuid_is_zero(topic_id_of("orders")));
    write_words(1, ORDERS, ACKS_ALL, "a");
    CHECK_TEXT(replica_words(2, ORDERS), "a");
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, BATCH(long_word(600)))->error_code,
               ERR_MESSAGE_TOO_LARGE);
}

SCENARIO(topics, a_znode_of_garbage_stops_no_other_topic)
{
    CLUSTER(.brokers = 1);

    znode_write("/brokers/topics/garbage", "{\"partitions\":");
    broker_await_log(1, "garbage");
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
}

SCENARIO(topics, replicas_and_leaders_are_spread_evenly_across_racks)
{
    int leaders[5] = {0};
    int replicas[5] = {0};

    CLUSTER(.brokers = 4, .settings_of = {NULL, "broker.rack=east", "broker.rack=east",
                                          "broker.rack=west", "broker.rack=west"});
    topic_create_spread("orders", 8, 2);

    for (struct topic_partition partition = ORDERS; partition.index < 8; partition.index++) {
        const int32_t *ids = replicas_of(partition).items;

        CHECK((ids[0] <= 2) != (ids[1] <= 2));
        leaders[ids[0]]++;
        replicas[ids[0]]++;
        replicas[ids[1]]++;
    }
    for (int id = 1; id <= 4; id++) {
        CHECK_EQ(leaders[id], 2);
        CHECK_EQ(replicas[id], 4);
    }
    struct metadata_response *response =
        broker_call(1, API_METADATA, NEWEST, new_metadata("orders", false));
    EACH(broker, response->brokers)
        CHECK_TEXT(text_of(broker->rack), broker->node_id <= 2 ? "east" : "west");
}

SCENARIO(topics, overrides_apply_to_their_topic_alone_and_survive_a_restart)
{
    struct topic_partition plain = {"plain", 0};

    CLUSTER(.brokers = 1, .settings = "message.max.bytes=1000");
    topic_create("orders", "1", "max.message.bytes=5000 segment.bytes=4096");
    topic_create("plain", "1", NULL);
    CHECK_CONTAINS(znode_read("/config/topics/orders").data, "\"max.message.bytes\":\"5000\"");

    for (int start = 1; start <= 2; start++) {
        scenario_step("start %d", start);
        write_words(1, ORDERS, ACKS_ALL, long_word(3000));
        CHECK_EQ(count_of(replica_files(1, ORDERS, ".log")), start);
        CHECK_CODE(produce(1, plain, ACKS_ALL, BATCH(long_word(3000)))->error_code,
                   ERR_MESSAGE_TOO_LARGE);
        broker_stop(1);
        broker_start(1);
        AWAIT_LEADER(ORDERS, 1, "1");
        AWAIT_LEADER(plain, 1, "1");
    }
}

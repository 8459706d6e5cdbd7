/* deletion.c - A deleted topic is gone from every broker, and its data never comes back. */
#include "tests/support/support.h"

static struct delete_topics_result *delete_result(const char *name, struct uuid id)
{
    struct delete_topics_topic topic = {slice_of(name), id};
    struct delete_topics_request request = {.topics = {&topic, 1}, .timeout_ms = PATIENCE_MS};
    struct delete_topics_response *response =
        broker_call(controller_id(), API_DELETE_TOPICS, NEWEST, &request);

    return response->results.items;
}

static int delete_named(const char *name, int version)
{
    struct slice text = slice_of(name);
    struct delete_topics_request request = {.topic_names = {&text, 1}, .timeout_ms = PATIENCE_MS};
    struct delete_topics_response *response =
        broker_call(controller_id(), API_DELETE_TOPICS, version, &request);

    return response->results.items->error_code;
}

static void create(const char *assignment)
{
    CHECK_CODE(create_topic_result(new_create_topic("orders", assignment, NULL))->error_code,
               ERR_NONE);
}

static const char *tombstone(struct uuid id)
{
    return textf("/rookery/deleted_topics/%s", uuid_format(id).text);
}

static bool gone_from(int broker)
{
    return replica_dir(broker, ORDERS) == NULL &&
           metadata_of(broker, "orders")->error_code == ERR_UNKNOWN_TOPIC_OR_PARTITION;
}

SCENARIO(deletion, create_produce_delete_and_create_again_need_no_pause)
{
    CLUSTER(.brokers = 3);
    for (int round = 0; round < 6; round++) {
        create("1,2 2,3");
        struct uuid id = topic_id_of("orders");
        write_words(1, ORDERS, ACKS_ALL, textf("r%d", round));
        CHECK_TEXT(read_words(1, ORDERS), textf("r%d", round));
        if (round < 5)
            CHECK_CODE(delete_named("orders", round), ERR_NONE);
        else
            CHECK_TEXT(text_of(delete_result(NULL, id)->name), "orders");
        CHECK(gone_from(1) && gone_from(2) && gone_from(3));
        CHECK(!znode_exists("/brokers/topics/orders") && !znode_exists("/config/topics/orders"));
        if (round == 5)
            EVENTUALLY(!znode_exists(tombstone(id)));
    }
}

SCENARIO(deletion, a_broker_that_was_down_cannot_revive_old_data)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "old");
    struct uuid id = topic_id_of("orders");
    broker_stop(1);

    CHECK_CODE(delete_named("orders", 5), ERR_NONE);
    create("1,2");
    write_words(2, ORDERS, ACKS_ALL, "new");
    EVENTUALLY(strstr(znode_read(tombstone(id)).data, "\"brokers\":[1]") != NULL);
    broker_crash(3);

    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK_TEXT(replica_words(1, ORDERS), "new");
    EVENTUALLY(!znode_exists(tombstone(id)));
}

SCENARIO(deletion, it_completes_though_the_controller_dies_and_a_broker_sleeps_through_it)
{
    CLUSTER(.brokers = 4);
    topic_create("orders", "2,3", NULL);
    topic_create("kept", "1", NULL);
    struct uuid id = topic_id_of("orders");
    broker_pause(1);
    broker_pause(2);
    znode_write("/admin/delete_topics/orders", "");
    EVENTUALLY(znode_exists(tombstone(id)));
    broker_crash(4);
    EVENTUALLY_EQ(controller_id(), 3);

    /* The one that has no replica is owed nothing by the tombstone. */
    broker_expire(1);
    broker_resume(2);
    EVENTUALLY(gone_from(2) && gone_from(3) && !znode_exists(tombstone(id)));
    CHECK(!znode_exists("/admin/delete_topics/orders") && !znode_exists("/brokers/topics/orders"));
    broker_resume(1);
    EVENTUALLY(gone_from(1));
    AWAIT_LEADER(((struct topic_partition){"kept", 0}), 1, "1");
}

SCENARIO(deletion, a_topic_can_be_deleted_in_mid_move)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1", NULL);
    replication_hold(1, 2);
    znode_write("/admin/reassign_partitions",
                "{\"partitions\":[{\"topic\":\"orders\",\"partition\":0,\"replicas\":[2]}]}");
    EVENTUALLY(replica_dir(2, ORDERS) != NULL);
    CHECK_CODE(delete_named("orders", 5), ERR_NONE);
    CHECK(gone_from(1) && gone_from(2));
    EVENTUALLY(!znode_exists("/admin/reassign_partitions"));
}

static void expect_refused(const char *name, struct uuid id, enum error_code code, const char *why)
{
    struct delete_topics_result *result = delete_result(name, id);

    CHECK_CODE(result->error_code, code);
    CHECK_CONTAINS(text_of(result->error_message), why);
}

SCENARIO(deletion, what_must_not_be_deleted_is_refused_with_a_reason)
{
    struct uuid none = {0};

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    topic_create("__consumer_offsets", "1", NULL);
    expect_refused("other", none, ERR_UNKNOWN_TOPIC_OR_PARTITION, "does not host");
    expect_refused(NULL, uuid_random(), ERR_UNKNOWN_TOPIC_ID, "topic ID");
    expect_refused("orders", topic_id_of("orders"), ERR_INVALID_REQUEST, "either");
    expect_refused("__consumer_offsets", none, ERR_INVALID_TOPIC_EXCEPTION, "Internal");

    broker_stop(1);
    broker_configure(1, "delete.topic.enable=false");
    broker_start(1);
    expect_refused("orders", none, ERR_TOPIC_DELETION_DISABLED, "delete.topic.enable");
    CHECK_CODE(delete_named("orders", 2), ERR_INVALID_REQUEST);
    znode_write("/admin/delete_topics/orders", "");
    EVENTUALLY(!znode_exists("/admin/delete_topics/orders"));
    write_words(1, ORDERS, ACKS_ALL, "still here");
}

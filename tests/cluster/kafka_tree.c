/* kafka_tree.c - The tree as Kafka's controller leaves it. The test plays that controller's part.
 */
#include "tests/support/support.h"

#define TOPIC "/brokers/topics/orders"
#define STATE TOPIC "/partitions/0/state"
#define KAFKA_EPOCH "/rookery/kafka_epoch"

/* Returns the epoch. */
static int kafka_is_elected(void)
{
    int epoch = controller_epoch() + 1;

    znode_write("/controller_epoch", textf("%d", epoch));
    return epoch;
}

static void stop_both(void)
{
    broker_stop(1);
    broker_stop(2);
}

static void start_both(void)
{
    broker_start(1);
    broker_start(2);
}

SCENARIO(kafka_tree, only_an_epoch_that_rookery_did_not_record_is_noted)
{
    CLUSTER(.brokers = 1);
    broker_stop(1);
    broker_start(1);
    CHECK(!znode_exists(KAFKA_EPOCH));

    for (int round = 0; round < 2; round++) {
        broker_stop(1);
        int epoch = kafka_is_elected();
        broker_start(1);
        CHECK_TEXT(znode_text(KAFKA_EPOCH), textf("%d", epoch));
        CHECK_EQ(controller_epoch(), epoch + 1);
    }
}

SCENARIO(kafka_tree, a_topic_that_kafka_deleted_is_not_revived)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    EVENTUALLY(znode_exists("/rookery/topics/orders"));
    broker_stop(1);
    kafka_is_elected();
    znode_delete_tree(TOPIC);
    znode_delete_tree("/config/topics/orders");

    broker_start(1);
    EVENTUALLY(!znode_exists("/rookery/topics/orders"));
    CHECK(!znode_exists(TOPIC));
    CHECK_CODE(metadata_of(1, "orders")->error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);
}

SCENARIO(kafka_tree, a_move_that_kafka_began_is_finished_with_its_records)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    struct uuid id = topic_id_of("orders");
    stop_both();
    int epoch = kafka_is_elected();
    znode_write(TOPIC, textf("{\"partitions\":{\"0\":[2,1]},\"topic_id\":\"%s\","
                             "\"adding_replicas\":{\"0\":[2]},\"removing_replicas\":{\"0\":[1]},"
                             "\"version\":3}",
                             uuid_format(id).text));
    znode_write(STATE, textf("{\"controller_epoch\":%d,\"leader\":1,\"version\":1,"
                             "\"leader_epoch\":9,\"isr\":[1]}",
                             epoch));

    start_both();
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK_TEXT(read_words(2, ORDERS), "a b");
    EVENTUALLY(replica_dir(1, ORDERS) == NULL);
    CHECK(strstr(broker_log(1), "by someone else") == NULL);
}

SCENARIO(kafka_tree, a_deletion_that_kafka_began_holds_the_name_until_its_last_broker_is_back)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", NULL);
    stop_both();
    kafka_is_elected();
    znode_write("/admin/delete_topics/orders", "");

    broker_start(1);
    EVENTUALLY(replica_dir(1, ORDERS) == NULL);
    CHECK_CODE(metadata_of(1, "orders")->error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);
    CHECK_CODE(create_topic_result(new_create_topic("orders", "1", NULL))->error_code,
               ERR_TOPIC_ALREADY_EXISTS);

    broker_start(2);
    EVENTUALLY(!znode_exists(TOPIC) && !znode_exists("/admin/delete_topics/orders"));
    CHECK(replica_dir(2, ORDERS) == NULL);
    topic_create("orders", "1,2", NULL);
}

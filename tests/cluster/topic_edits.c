/* topic_edits.c - Topics' znodes, their states and /admin, as a browser can leave them. */
#include "tests/support/steady_writer.h"
#include "tests/support/support.h"

#define TOPIC "/brokers/topics/orders"
#define STATE TOPIC "/partitions/0/state"
#define TREE STATE, TOPIC "/partitions/0", TOPIC "/partitions", TOPIC
#define DELETE(...) znodes_delete((const char *[]){__VA_ARGS__, NULL})

enum edit {
    SAVE_STATE_AGAIN,
    SAVE_OLDER_STATE,
    DELETE_STATE,
    SAVE_OLDER_TOPIC,
    DELETE_ALL_TOPICS,
};

static const char *older_state, *older_topic;

/* Its history has a move in it, so that older values name a broker that no longer has the data. */
static struct steady_writer *given_load(void)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "3,1", "min.insync.replicas=2");
    older_state = znode_read(STATE).data;
    older_topic = znode_read(TOPIC).data;
    znode_write("/admin/reassign_partitions",
                "{\"partitions\":[{\"topic\":\"orders\",\"partition\":0,\"replicas\":[1,2]}]}");
    EVENTUALLY(replica_dir(3, ORDERS) == NULL && znode_member(STATE, "retired") == NULL);
    AWAIT_LEADER(ORDERS, 1, "1,2");
    EVENTUALLY_TEXT(znode_read("/rookery/topics/orders").data, znode_read(TOPIC).data);
    return steady_writer_start("orders", 1);
}

static void make(enum edit edit)
{
    scenario_step("edit %d", edit);
    if (edit == SAVE_STATE_AGAIN)
        znode_write(STATE, znode_read(STATE).data);
    else if (edit == SAVE_OLDER_STATE)
        znode_write(STATE, older_state);
    else if (edit == DELETE_STATE)
        DELETE(STATE);
    else if (edit == SAVE_OLDER_TOPIC)
        znode_write(TOPIC, older_topic);
    else
        DELETE(TREE, "/brokers/topics");
}

static int64_t partition_epoch(void)
{
    return MAX(znode_read(STATE).version,
               json_integer_value(znode_member(STATE, "partition_epoch")));
}

struct before {
    const char *topic;
    int32_t leader_epoch;
    int64_t partition_epoch;
};

static struct before look(void)
{
    return (struct before){znode_read(TOPIC).data, status_of(ORDERS).leader_epoch,
                           partition_epoch()};
}

static void expect_repair(enum edit edit, struct before before, struct steady_writer *writer)
{
    EVENTUALLY(znode_exists(TOPIC));
    EVENTUALLY_TEXT(znode_read(TOPIC).data, before.topic);
    if (edit != SAVE_OLDER_TOPIC) {
        EVENTUALLY(status_of(ORDERS).leader_epoch > before.leader_epoch);
        CHECK(partition_epoch() > before.partition_epoch);
    }
    EVENTUALLY_EQ(status_of(ORDERS).isr.count, 2);
    steady_writer_await(writer);
}

SCENARIO(topic_edits, each_is_repaired_under_load_and_no_epoch_goes_back)
{
    struct steady_writer *writer = given_load();

    for (enum edit edit = SAVE_OLDER_STATE; edit <= DELETE_ALL_TOPICS; edit++) {
        struct before before = look();
        make(edit);
        expect_repair(edit, before, writer);
        CHECK_EQ(status_of(ORDERS).leader, 1);
    }

    /* The leader and the controller still agree on the partition epoch. */
    broker_stop(2);
    broker_start(2);
    AWAIT_LEADER(ORDERS, 1, "1,2");
    steady_writer_stop(writer);
}

SCENARIO(topic_edits, so_it_is_if_the_controller_dies_before_it_notices)
{
    struct steady_writer *writer = given_load();

    for (enum edit edit = SAVE_STATE_AGAIN; edit <= DELETE_ALL_TOPICS; edit++) {
        struct before before = look();
        int controller = controller_id(), epoch = controller_epoch();
        broker_pause(controller);
        make(edit);
        broker_crash(controller);
        EVENTUALLY(controller_epoch() > epoch);
        broker_start(controller);
        expect_repair(edit, before, writer);
    }
    steady_writer_stop(writer);
}

SCENARIO(topic_edits, a_topic_that_a_tool_writes_with_an_id_starts_at_epoch_0)
{
    CLUSTER(.brokers = 2);
    znode_write(TOPIC, textf("{\"topic_id\":\"%s\",\"partitions\":{\"0\":[1,2]}}",
                             uuid_format(uuid_random()).text));
    AWAIT_LEADER(ORDERS, 1, "1,2");
    CHECK_EQ(status_of(ORDERS).leader_epoch, 0);
}

SCENARIO(topic_edits, garbage_under_admin_is_logged_and_removed)
{
    static const char *const paths[] = {
        "/admin/reassign_partitions", "/admin/preferred_replica_election",
        "/admin/delete_topics/no good", "/rookery/deleted_topics/oops"};
    static const char *const values[] = {
        "", "oops", "{\"partitions\":[7]}",
        "{\"partitions\":[{\"topic\":\"orders\",\"partition\":0,\"replicas\":[1,1]}]}"};

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        for (size_t j = 0; j < ARRAY_LEN(values); j++) {
            scenario_step("%s: %s", paths[i], values[j]);
            znode_write(paths[i], values[j]);
            EVENTUALLY(!znode_exists(paths[i]));
        }
        CHECK_CONTAINS(broker_log(1), textf("removing %s", paths[i]));
    }
    CHECK_EQ(status_of(ORDERS).partition_epoch, 0);
    write_words(1, ORDERS, ACKS_ALL, "a");
}

/* reassignment.c - Replicas move between brokers, and no record or write is lost on the way. */
#include "tests/support/steady_writer.h"
#include "tests/support/support.h"

#define BY_ZNODE "/admin/reassign_partitions"

/* NULL cancels. */
static struct partition_verdict *try_move(struct topic_partition partition, const char *target)
{
    struct reassignment_partition asked = {.index = partition.index};
    struct reassignment_topic topic = {slice_of(partition.topic), {&asked, 1}};
    struct alter_reassignments_request request = {PATIENCE_MS, {&topic, 1}};

    if (target != NULL)
        asked.replicas =
            target[0] != '\0' ? ids_parse(target) : (struct int32_list){&asked.index, 0};
    struct alter_reassignments_response *response =
        broker_call(controller_id(), API_ALTER_REASSIGNMENTS, NEWEST, &request);
    CHECK_CODE(response->error_code, ERR_NONE);
    return response->topics.items->partitions.items;
}

static void move(struct topic_partition partition, const char *target)
{
    CHECK_CODE(try_move(partition, target)->error_code, ERR_NONE);
}

/* The first partition that is moving, as in "3,2,1 +3 -1". */
static const char *moving(void)
{
    struct list_reassignments_request request = {.timeout_ms = PATIENCE_MS};
    struct list_reassignments_response *response =
        broker_call(controller_id(), API_LIST_REASSIGNMENTS, NEWEST, &request);

    CHECK_CODE(response->error_code, ERR_NONE);
    if (response->topics.count == 0)
        return "none";
    struct moving_partition *first = response->topics.items->partitions.items;
    return textf("%s +%s -%s", ids_text(first->replicas), ids_text(first->adding_replicas),
                 ids_text(first->removing_replicas));
}

static void await_replicas(struct topic_partition partition, const char *replicas)
{
    EVENTUALLY_TEXT(ids_text(replicas_of(partition)), replicas);
}

SCENARIO(reassignment, replicas_move_grow_shrink_and_reorder_under_load)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2", "min.insync.replicas=2");
    struct steady_writer *writer = steady_writer_start("orders", 1);
    const char *targets[] = {"3,2", "2,3", "1,2,3", "1", "3,2"};

    for (size_t i = 0; i < ARRAY_LEN(targets); i++) {
        scenario_step("to %s", targets[i]);
        move(ORDERS, targets[i]);
        EVENTUALLY_TEXT(moving(), "none");
        await_replicas(ORDERS, targets[i]);
        for (int id = 1; id <= 3; id++)
            EVENTUALLY((replica_dir(id, ORDERS) != NULL) == (strchr(targets[i], '0' + id) != NULL));
        steady_writer_await(writer);
    }
    steady_writer_stop(writer);
}

SCENARIO(reassignment, a_move_can_be_redirected_and_cancelled_while_a_sole_replica_takes_writes)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1", "min.insync.replicas=2");
    replication_hold(1, 2);
    replication_hold(1, 3);

    move(ORDERS, "2");
    CHECK_TEXT(moving(), "2,1 +2 -1");
    CHECK_CONTAINS(znode_read("/brokers/topics/orders").data,
                   "\"adding_replicas\":{\"0\":[2]},\"removing_replicas\":{\"0\":[1]}");
    write_words(1, ORDERS, ACKS_ALL, "a");
    move(ORDERS, "1,3");
    CHECK_TEXT(moving(), "1,3 +3 -");
    CHECK(replica_dir(2, ORDERS) == NULL);
    write_words(1, ORDERS, ACKS_ALL, "b");

    move(ORDERS, NULL);
    CHECK_TEXT(moving(), "none");
    CHECK_TEXT(ids_text(replicas_of(ORDERS)), "1");
    CHECK(replica_dir(3, ORDERS) == NULL);
    CHECK_TEXT(read_words(1, ORDERS), "a b");
}

SCENARIO(reassignment, a_move_by_znode_outlives_its_controller_and_erases_a_replica_that_was_down)
{
    CLUSTER(.brokers = 4, .proxied = true);
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    replication_hold(1, 3);
    replication_hold(2, 3);
    znode_write(BY_ZNODE, "{\"partitions\":[{\"topic\":\"orders\",\"partition\":0,\"replicas\":[3,"
                          "1]},{\"topic\":\"none\",\"partition\":0,\"replicas\":[1]}]}");
    EVENTUALLY_TEXT(znode_read(BY_ZNODE).data, "{\"version\":1,\"partitions\":[{\"topic\":"
                                               "\"orders\",\"partition\":0,\"replicas\":[3,1]}]}");

    broker_crash(2);
    broker_crash(4);
    AWAIT_LEADER(ORDERS, 1, "1");
    replication_release(1, 3);
    await_replicas(ORDERS, "3,1");
    EVENTUALLY(!znode_exists(BY_ZNODE));
    CHECK_TEXT(replica_words(3, ORDERS), "a b");

    int epoch = controller_epoch();
    znodes_delete((const char *[]){"/controller", NULL});
    EVENTUALLY(controller_epoch() > epoch);
    CHECK(replica_dir(2, ORDERS) != NULL);
    broker_start(2);
    EVENTUALLY(replica_dir(2, ORDERS) == NULL);
    EVENTUALLY(znode_member("/brokers/topics/orders/partitions/0/state", "retired") == NULL);
}

SCENARIO(reassignment, a_bad_plan_is_refused_with_a_reason_and_changes_nothing)
{
    static const struct {
        int32_t index;
        const char *target;
        enum error_code code;
        const char *phrase;
    } bad[] = {
        {0, "", ERR_INVALID_REPLICA_ASSIGNMENT, "1 to 64"},
        {0, "1,1", ERR_INVALID_REPLICA_ASSIGNMENT, "twice"},
        {0, "-1", ERR_INVALID_REPLICA_ASSIGNMENT, "negative"},
        {0, "1,9", ERR_INVALID_REPLICA_ASSIGNMENT, "broker 9"},
        {0, NULL, ERR_NO_REASSIGNMENT_IN_PROGRESS, "in progress"},
        {1, "1", ERR_UNKNOWN_TOPIC_OR_PARTITION, "does not exist"},
    };

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        struct partition_verdict *verdict =
            try_move((struct topic_partition){"orders", bad[i].index}, bad[i].target);
        CHECK_CODE(verdict->error_code, bad[i].code);
        CHECK_CONTAINS(text_of(verdict->error_message), bad[i].phrase);
    }
    CHECK_EQ(status_of(ORDERS).partition_epoch, 0);
}

SCENARIO(reassignment, the_offsets_topic_widens_as_brokers_join_but_not_against_a_drain)
{
    struct topic_partition offsets = {"__consumer_offsets", 0};
    int64_t offset = 0;

    CLUSTER(.brokers = 1, .settings = "offsets.topic.replication.factor=3 "
                                      "offsets.topic.num.partitions=1 min.insync.replicas=2");
    topic_create("orders", "1", NULL);
    topic_create(offsets.topic, "1", NULL);
    EVENTUALLY_EQ(commit("g", ORDERS, offset), ERR_NONE);

    broker_start(2);
    do
        CHECK_CODE(commit("g", ORDERS, ++offset), ERR_NONE);
    while (status_of(offsets).leader_epoch < 2 && offset < 5000);
    await_replicas(offsets, "1,2");
    CHECK_CODE(commit("g", ORDERS, ++offset), ERR_NONE);

    move(offsets, "2");
    await_replicas(offsets, "2");
    broker_start(3);
    await_replicas(offsets, "2,3");
    EVENTUALLY_TEXT(moving(), "none");
    CHECK_TEXT(ids_text(replicas_of(offsets)), "2,3");
}

/* transaction_commands.c - `rookery transactions`, against a cluster. */
#include "tests/support/acls.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

static void write_in(struct transactor transactor, const char *word)
{
    struct record record = {.timestamp = clock_wall_ms(), .value = slice_of(word)};
    struct buffer batch = {0};

    CHECK_CODE(transactor_add(transactor, ORDERS), ERR_NONE);
    batch_build_with(BATCH_TRANSACTIONAL, &record, 1,
                     &(struct batch_producer){transactor.producer_id, transactor.epoch, 0}, &batch);
    struct produce_request *request = new_produce(ORDERS, ACKS_ALL, buffer_slice(&batch));
    request->transactional_id = slice_of(transactor.id);
    CHECK_CODE(produce_result(broker_call(1, API_PRODUCE, NEWEST, request))->error_code, ERR_NONE);
    buffer_free(&batch);
}

SCENARIO(transaction_commands, list_and_describe_show_ids_and_abort_fences_one)
{
    CLUSTER(.brokers = 2, .settings = "transaction.state.log.replication.factor=1");
    CHECK_TEXT(column_of(tool_json("transactions list"), "id"), "");
    topic_create(TXN_STATE.topic, "2 1", NULL);
    topic_create("orders", "1 2", NULL);
    struct transactor a = transactor_start("a", 70000), b = transactor_start("b", 80000);
    write_in(a, "x");
    CHECK_CODE(transactor_add(a, (struct topic_partition){"orders", 1}), ERR_NONE);

    CHECK_TEXT(tool(0, "transactions list"),
               textf("ID STATE PRODUCER COORDINATOR\na Ongoing %lld 1\nb Empty %lld 2\n",
                     (long long)a.producer_id, (long long)b.producer_id));
    json_t *rows = tool_json("transactions describe a b");
    CHECK_TEXT(column_of(rows, "timeout_ms"), "70000 80000");
    CHECK_TEXT(column_of(rows, "partitions"), "[\"orders-0\",\"orders-1\"] []");
    CHECK_CONTAINS(tool(0, "transactions describe a"), " orders-0,orders-1\n");
    CHECK_CONTAINS(tool(1, "transactions describe c"), "transactional id 'c' does not exist");
    CHECK_CONTAINS(tool(0, "transactions list --topic orders"),
                   textf("orders 0 0 %lld 0 a Ongoing\n", (long long)a.producer_id));

    CHECK_CONTAINS(tool(1, "transactions abort --execute"), "either transactional ids or --topic");
    CHECK_CONTAINS(tool(1, "transactions abort b --execute"), "nothing to abort");
    CHECK_CONTAINS(tool(0, "transactions abort --topic orders --execute"), "no transaction hangs");
    CHECK_CONTAINS(tool(0, "transactions abort a"), "This is a preview");
    CHECK_TEXT(txn_summary("a"), "Ongoing 0 orders-0 orders-1");

    CHECK_TEXT(column_of(tool_json("transactions abort a --execute"), "fenced"), "true");
    CHECK_CODE(transactor_end(a, true), ERR_PRODUCER_FENCED);
    CHECK_TEXT(column_of(tool_json("transactions list --topic orders"), "id"), "");

    broker_crash(2);
    EVENTUALLY(strstr(tool(0, "transactions list"), "is offline in 1 of its partitions") != NULL);
}

SCENARIO(transaction_commands, abort_frees_a_partition_whose_coordinator_lost_its_log)
{
    CLUSTER(.brokers = 2, .settings = "transaction.state.log.replication.factor=1");
    topic_create(TXN_STATE.topic, "2", NULL);
    topic_create("orders", "1", NULL);
    write_in(transactor_start("lost", TXN_TIMEOUT_MS), "never");
    write_words(1, ORDERS, ACKS_ALL, "behind");

    broker_crash(2);
    EVENTUALLY_EQ(metadata_of(1, TXN_STATE.topic)->partitions.items->leader_id, NO_BROKER);
    CHECK_CONTAINS(tool(1, "transactions abort --topic orders --execute"), "is partly offline");
    replica_tear(2, TXN_STATE, 0);
    broker_start(2);
    CHECK_TEXT(txn_summary("lost"), "TRANSACTIONAL_ID_NOT_FOUND");
    struct transactor alive = transactor_start("alive", TXN_TIMEOUT_MS);
    write_in(alive, "later");

    CHECK_TEXT(column_of(tool_json("transactions list --topic orders:0"), "state"),
               "\"Hanging\" \"Ongoing\"");
    CHECK_CONTAINS(tool(0, "transactions abort --topic orders"), "This is a preview");
    CHECK_TEXT(column_of(tool_json("transactions abort --topic orders --execute"), "first_offset"),
               "0");
    CHECK_CODE(transactor_end(alive, true), ERR_NONE);
    EVENTUALLY_TEXT(consume_words(ORDERS), "behind later");
}

SCENARIO(transaction_commands, what_the_caller_may_not_see_is_not_taken_for_hanging)
{
    const char *config = scratch_path("bob.properties");

    CLUSTER(.brokers = 1, .security = "SASL_PLAINTEXT", .settings = ADMIN_RULES ONE_TXN_PARTITION);
    topic_create("orders", "1", NULL);
    write_in(transactor_start("secret", TXN_TIMEOUT_MS), "x");
    file_replace(config, slice_of(textf("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"
                                        "sasl.username=bob\nsasl.password=%s\n",
                                        password_of("bob"))));
    acl_add(1, "bob Read Topic orders");
    acl_add(1, "bob Alter Cluster");
    acl_add(1, "bob Describe Topic __transaction_state");

    const char *list = textf("transactions list --topic orders --command-config %s", config);
    CHECK_CONTAINS(tool(1, list), "without Describe on every transactional id");
    acl_add(1, "bob Describe TransactionalId *");
    CHECK_CONTAINS(tool(0, list), " secret Ongoing\n");
}

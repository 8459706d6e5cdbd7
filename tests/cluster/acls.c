/* acls.c - ACLs in ZooKeeper, on open connections, between brokers and on the command line. */
#include "tests/support/acls.h"
#include "common/auth/acl.h"
#include "tests/support/coordinators.h"
#include "tests/support/security.h"
#include "tests/support/settings.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <unistd.h>

#define SECURE .security = "SASL_PLAINTEXT"
#define SECRETS ((struct topic_partition){"secrets", 0})
#define ORDERS_ACLS "/kafka-acl/Topic/orders"
#define ALLOWS(user, operation)                                                               \
    "{\"version\":1,\"acls\":[{\"principal\":\"User:" user "\",\"permissionType\":\"Allow\"," \
    "\"operation\":\"" operation "\",\"host\":\"*\"}]}"

static int16_t reads(struct client *client, struct topic_partition partition)
{
    return fetch_result(client_call(client, API_FETCH, NEWEST, new_fetch(partition, 0)))
        ->error_code;
}

static int16_t writes(struct client *client, struct topic_partition partition, struct slice batch)
{
    return produce_result(
               client_call(client, API_PRODUCE, NEWEST, new_produce(partition, ACKS_ALL, batch)))
        ->error_code;
}

static struct metadata_topic *looks_up(struct client *client, const char *topic, bool auto_create)
{
    struct metadata_request *request = new_metadata(topic, auto_create);

    request->include_topic_authorized_operations = true;
    return ((struct metadata_response *)client_call(client, API_METADATA, NEWEST, request))
        ->topics.items;
}

static bool listens(int broker)
{
    int socket = port_connect(broker_port(broker));

    return socket >= 0 && close(socket) == 0;
}

static void try_version(int version)
{
    struct acl_creation creations[] = {acl_parse("bob Read Topic orders"),
                                       acl_parse("bob Read Topic a/b"),
                                       acl_parse("bob Read Topic orders")};
    struct describe_acls_request filter = acl_filter_for("bob Any Topic orders");

    struct create_acls_response *created =
        broker_call(1, API_CREATE_ACLS, version, &(struct create_acls_request){{creations, 3}});
    CHECK_CODE(created->results.items[0].error_code, ERR_NONE);
    CHECK_CONTAINS(text_of(created->results.items[1].error_message), "slash");
    CHECK_CODE(created->results.items[2].error_code, ERR_NONE);
    CHECK_TEXT(znode_text(ORDERS_ACLS), ALLOWS("bob", "Read"));

    struct describe_acls_response *listed = broker_call(1, API_DESCRIBE_ACLS, version, &filter);
    CHECK_EQ(listed->resources.count, 1);
    CHECK_EQ(listed->resources.items->acls.count, 1);
    CHECK_EQ(listed->resources.items->acls.items->operation, ACL_READ);

    struct delete_acls_response *deleted =
        broker_call(2, API_DELETE_ACLS, version, &(struct delete_acls_request){{&filter, 1}});
    CHECK_EQ(deleted->results.items->acls.count, 1);
    CHECK_TEXT(text_of(deleted->results.items->acls.items->principal), "User:bob");
    CHECK(!znode_exists(ORDERS_ACLS));
}

SCENARIO(acls, they_are_kept_in_kafkas_form_and_a_broken_znode_denies)
{
    CLUSTER(.brokers = 2, SECURE, .settings = ADMIN_RULES "allow.everyone.if.no.acl.found=true");
    topic_create("orders", "1", NULL);
    for (int version = 0; version <= 3; version++) {
        scenario_step("v%d", version);
        try_version(version);
    }
    CHECK_TEXT(znode_text("/kafka-acl-changes/acl_changes_0000000000"), "TOPIC:orders");
    broker_await_log(1, "User:admin added the ACL that allows User:bob");

    scenario_step("through another broker");
    struct client *bob = broker_connect_as(1, "bob");
    EVENTUALLY_EQ(writes(bob, ORDERS, BATCH("a")), ERR_NONE);
    acl_add(2, "alice Read Topic ord...");
    EVENTUALLY_EQ(reads(bob, ORDERS), ERR_TOPIC_AUTHORIZATION_FAILED);
    CHECK_TEXT(znode_text("/kafka-acl-extended/prefixed/Topic/ord"), ALLOWS("alice", "Read"));

    scenario_step("by hand");
    znode_write(ORDERS_ACLS, ALLOWS("bob", "Read"));
    EVENTUALLY_EQ(reads(bob, ORDERS), ERR_NONE);
    znode_write(ORDERS_ACLS, "{\"version\":1,\"acls\":[");
    EVENTUALLY_EQ(reads(bob, ORDERS), ERR_TOPIC_AUTHORIZATION_FAILED);
    CHECK_CODE(reads(broker_connect_as(1, "alice"), ORDERS), ERR_TOPIC_AUTHORIZATION_FAILED);
    broker_await_log(1, "cannot use the ACLs in " ORDERS_ACLS);
    struct acl_creation more = acl_parse("bob Read Topic orders");
    struct create_acls_response *refused =
        broker_call(1, API_CREATE_ACLS, NEWEST, &(struct create_acls_request){{&more, 1}});
    CHECK_CONTAINS(text_of(refused->results.items->error_message), "mend or delete it");
    acl_remove(1, "alice Read Topic ord...");

    scenario_step("from the first request after a start, with more to load than one read takes");
    struct create_acls_request many = {MESSAGE_LIST(test_arena(), acl_creation, 300)};
    for (size_t i = 0; i < many.creations.count; i++)
        many.creations.items[i] = acl_parse(textf("alice Read Topic t%zu", i));
    broker_call(1, API_CREATE_ACLS, NEWEST, &many);
    broker_stop(1);
    broker_launch(1);
    EVENTUALLY(listens(1));
    bob = broker_connect_as(1, "bob");
    CHECK_CODE(writes(bob, ORDERS, BATCH("b")), ERR_TOPIC_AUTHORIZATION_FAILED);
    for (int i = 0; i < 300; i++)
        CHECK_CODE(writes(bob, (struct topic_partition){textf("t%d", i), 0}, BATCH("b")),
                   ERR_TOPIC_AUTHORIZATION_FAILED);
    znode_delete_tree(ORDERS_ACLS);
    EVENTUALLY_EQ(reads(bob, ORDERS), ERR_NONE);

    scenario_step("a folder that cannot be listed");
    znode_hide("/kafka-acl-extended/prefixed/Topic", true);
    broker_stop(1);
    broker_start(1);
    bob = broker_connect_as(1, "bob");
    CHECK_CODE(reads(bob, ORDERS), ERR_TOPIC_AUTHORIZATION_FAILED);
    znode_hide("/kafka-acl-extended/prefixed/Topic", false);
    EVENTUALLY_EQ(reads(bob, ORDERS), ERR_NONE);
}

/* The session survives here. One that did not would stop the broker too soon to ask it anything. */
SCENARIO(acls, they_hold_while_zookeeper_comes_back_without_the_cluster)
{
    CLUSTER(.brokers = 1, SECURE, .own_zookeeper = "",
            .settings = ADMIN_RULES "allow.everyone.if.no.acl.found=true");
    topic_create("orders", "1", NULL);
    acl_add(1, "alice Read Topic orders");
    struct client *bob = broker_connect_as(1, "bob");
    const char *ours = znode_text("/cluster/id");

    broker_pause(1);
    zookeeper_kill();
    zookeeper_restart();
    znodes_delete((const char *[]){"/cluster/id", ORDERS_ACLS, NULL});
    broker_resume(1);
    broker_await_log(1, "/cluster/id in ZooKeeper is missing");
    CHECK_CODE(reads(bob, ORDERS), ERR_TOPIC_AUTHORIZATION_FAILED);

    znode_write("/cluster/id", "{\"version\":\"1\",\"restoring\":\"some\"}");
    broker_await_log(1, "shows a restore under way");
    CHECK_CODE(reads(bob, ORDERS), ERR_TOPIC_AUTHORIZATION_FAILED);

    znode_write("/cluster/id", "{\"version\":\"1\",\"id\":\"other\"}");
    broker_await_log(1, "is another cluster's");
    CHECK_CODE(reads(bob, ORDERS), ERR_TOPIC_AUTHORIZATION_FAILED);

    znode_write("/cluster/id", ours);
    EVENTUALLY_EQ(reads(bob, ORDERS), ERR_NONE);
}

static void revoke_amid_a_fetch(struct client *bob)
{
    struct fetch_request *request = new_fetch(ORDERS, log_end(1, ORDERS));

    acl_add(1, "bob Read Topic orders");
    request->session_epoch = 0;
    struct fetch_response *opened = client_call(bob, API_FETCH, NEWEST, request);
    CHECK_CODE(fetch_result(opened)->error_code, ERR_NONE);
    CHECK(opened->session_id != 0);

    request->session_id = opened->session_id;
    request->session_epoch = 1;
    request->topics.count = 0;
    request->min_bytes = 1;
    request->max_wait_ms = 3 * PATIENCE_MS;
    const struct request_header *ticket = client_send(bob, API_FETCH, NEWEST, request);
    CHECK(client_hears_nothing(bob));
    acl_remove(1, "bob Read Topic orders");
    write_words(1, ORDERS, ACKS_ALL, "unseen");
    struct fetch_partition_result *result = fetch_result(client_receive(bob, ticket));
    CHECK_CODE(result->error_code, ERR_TOPIC_AUTHORIZATION_FAILED);
    CHECK_EQ(result->records.bytes.len, 0);
    CHECK_EQ(result->high_watermark, -1);

    acl_add(1, "bob Read Topic orders");
    request->session_epoch = 2;
    result = fetch_result(client_call(bob, API_FETCH, NEWEST, request));
    CHECK_TEXT(words_in(result->records.bytes), "unseen");

    /* The session is open to the topic, and now the consumer claims to be a follower. */
    write_words(1, ORDERS, ACKS_ALL, "more");
    request->session_epoch = 3;
    request->replica_state.replica_id = 2;
    CHECK_CODE(fetch_result(client_call(bob, API_FETCH, NEWEST, request))->error_code,
               ERR_TOPIC_AUTHORIZATION_FAILED);
}

static void revoke_amid_a_join(struct client *bob)
{
    struct join_group_protocol range = {slice_of("range"), SLICE_EMPTY};
    struct join_group_request join = {.group_id = slice_of("shop"),
                                      .session_timeout_ms = 3 * PATIENCE_MS,
                                      .rebalance_timeout_ms = 3 * PATIENCE_MS,
                                      .protocol_type = slice_of("test"),
                                      .protocols = {&range, 1}};
    struct join_group_response *first = coordinator_call("shop", API_JOIN_GROUP, 3, &join);

    CHECK_CODE(first->error_code, ERR_NONE);
    acl_add(1, "bob Read Group shop");
    const struct request_header *ticket = client_send(bob, API_JOIN_GROUP, 3, &join);
    EVENTUALLY_EQ(group_describe("shop")->members.count, 2);
    acl_remove(1, "bob Read Group shop");
    join.member_id = first->member_id;
    coordinator_call("shop", API_JOIN_GROUP, 3, &join);

    struct join_group_response *joined = client_receive(bob, ticket);
    CHECK_CODE(joined->error_code, ERR_GROUP_AUTHORIZATION_FAILED);
    CHECK_EQ(joined->leader.len, 0);
}

SCENARIO(acls, a_revocation_reaches_open_connections_sessions_and_parked_requests)
{
    CLUSTER(.brokers = 1, SECURE, .settings = ADMIN_RULES QUICK_GROUPS);
    topic_create("orders", "1", NULL);
    struct client *bob = broker_connect_as(1, "bob");

    acl_add(1, "bob Write Topic *");
    CHECK_CODE(writes(bob, ORDERS, BATCH("a")), ERR_NONE);
    acl_add(1, "!* All Topic or...");
    CHECK_CODE(writes(bob, ORDERS, BATCH("b")), ERR_TOPIC_AUTHORIZATION_FAILED);
    broker_await_log(1, "denying User:bob at 127.0.0.1 the operation Write on Topic orders");
    struct client *unacknowledged = broker_connect_as(1, "bob");
    client_send(unacknowledged, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_NONE, BATCH("c")));
    CHECK(client_is_dropped(unacknowledged));
    CHECK_TEXT(read_words(1, ORDERS), "a");
    acls_clear(1);

    revoke_amid_a_fetch(bob);
    revoke_amid_a_join(bob);
}

static void check_offsets(struct client *bob)
{
    struct offset_commit_request *both = new_commit("shop", SECRETS, 7);
    struct offset_commit_topic topics[] = {*both->topics.items,
                                           *new_commit("shop", ORDERS, 7)->topics.items};

    CHECK_CODE(commit("shop", SECRETS, 1), ERR_NONE);
    CHECK_CODE(commit("board", SECRETS, 1), ERR_NONE);
    both->topics = (struct offset_commit_topic_list){topics, 2};
    struct offset_commit_response *response = client_call(bob, API_OFFSET_COMMIT, NEWEST, both);
    CHECK_EQ(response->topics.count, 2);
    EACH(topic, response->topics)
        CHECK_CODE(topic->partitions.items->error_code,
                   slice_is(topic->name, "orders") ? ERR_NONE : ERR_TOPIC_AUTHORIZATION_FAILED);
    CHECK_EQ(committed("shop", ORDERS), 7);
    CHECK_EQ(committed("shop", SECRETS), 1);

    struct offset_fetch_group groups[] = {{slice_of("board")}, {slice_of("shop")}};
    struct offset_fetch_request all = {.group_id = slice_of("shop"), .groups = {groups, 2}};
    struct offset_fetch_response *old = client_call(bob, API_OFFSET_FETCH, 7, &all);
    CHECK_EQ(old->topics.count, 1);
    CHECK_TEXT(text_of(old->topics.items->name), "orders");
    struct offset_fetch_response *batched = client_call(bob, API_OFFSET_FETCH, NEWEST, &all);
    CHECK_EQ(batched->groups.count, 2);
    EACH(group, batched->groups) {
        bool his = slice_is(group->group_id, "shop");

        CHECK_CODE(group->error_code, his ? ERR_NONE : ERR_GROUP_AUTHORIZATION_FAILED);
        CHECK_EQ(group->topics.count, his);
    }
}

static void check_groups(struct client *bob)
{
    struct list_groups_response *listed =
        client_call(bob, API_LIST_GROUPS, NEWEST, &(struct list_groups_request){0});
    CHECK_EQ(listed->groups.count, 1);
    CHECK_TEXT(text_of(listed->groups.items->group_id), "shop");

    struct describe_groups_response *described =
        client_call(bob, API_DESCRIBE_GROUPS, NEWEST,
                    &(struct describe_groups_request){names_parse("shop"), true});
    CHECK_EQ(described->groups.items->authorized_operations, 1 << ACL_READ | 1 << ACL_DESCRIBE);

    struct find_coordinator_response *found =
        client_call(bob, API_FIND_COORDINATOR, NEWEST,
                    &(struct find_coordinator_request){.key_type = 1, .keys = names_parse("shop")});
    CHECK_CODE(found->coordinators.items->error_code, ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
}

static void check_topics(struct client *bob)
{
    struct metadata_response *all =
        client_call(bob, API_METADATA, NEWEST, MESSAGE_NEW(test_arena(), metadata_request));
    CHECK_EQ(all->topics.count, 1);
    CHECK_EQ(looks_up(bob, "orders", false)->authorized_operations,
             1 << ACL_READ | 1 << ACL_DESCRIBE);
    CHECK_CODE(reads(bob, OFFSETS), ERR_TOPIC_AUTHORIZATION_FAILED);

    /* A consumer whose topic has been deleted must hear that, and not a denial. */
    struct fetch_request *gone = new_fetch(ORDERS, 0);
    gone->topics.items->topic_id = uuid_random();
    CHECK_CODE(fetch_result(client_call(bob, API_FETCH, NEWEST, gone))->error_code,
               ERR_UNKNOWN_TOPIC_ID);

    acl_add(1, "bob Delete Topic orders");
    struct delete_topics_topic disguised = {slice_of("orders"), topic_id_of("secrets")};
    struct delete_topics_response *deleted = client_call(
        bob, API_DELETE_TOPICS, NEWEST, &(struct delete_topics_request){.topics = {&disguised, 1}});
    CHECK_CODE(deleted->results.items->error_code, ERR_TOPIC_AUTHORIZATION_FAILED);

    acl_add(1, "bob Create Topic new");
    struct create_topics_response *created =
        client_call(bob, API_CREATE_TOPICS, NEWEST, new_create_topic("new", "1", NULL));
    CHECK_CODE(created->topics.items->error_code, ERR_NONE);
    CHECK_CODE(created->topics.items->topic_config_error_code, ERR_TOPIC_AUTHORIZATION_FAILED);
    CHECK_EQ(created->topics.items->configs.count, 0);
    CHECK(uuid_is_zero(created->topics.items->topic_id));

    acl_add(1, "bob AlterConfigs Topic *");
    struct incremental_alter_configs_response *altered =
        client_call(bob, API_INCREMENTAL_ALTER_CONFIGS, NEWEST,
                    new_settings_edit(OF_CLUSTER, "log.retention.ms=1"));
    CHECK_CODE(altered->results.items->error_code, ERR_CLUSTER_AUTHORIZATION_FAILED);
}

static void check_producers(struct client *bob)
{
    struct init_producer_id_request *init = MESSAGE_NEW(test_arena(), init_producer_id_request);
    struct init_producer_id_response *id = client_call(bob, API_INIT_PRODUCER_ID, NEWEST, init);
    CHECK_CODE(id->error_code, ERR_CLUSTER_AUTHORIZATION_FAILED);

    acl_add(1, "bob Write Topic orders");
    struct producer *producer =
        producer_start(textf("%s enable.idempotence=true", librdkafka_as("bob")));
    producer_send(producer, ORDERS, "a b");
    producer_flush(producer);
    CHECK_TEXT(read_words(1, ORDERS), "a b");

    struct batch batch = *batches_in(BATCH("c", .producer = &(struct batch_producer){0})).items;
    batch.attributes |= BATCH_TRANSACTIONAL;
    batch_seal((uint8_t *)batch.data, &batch);
    struct produce_request *in_transaction =
        new_produce(ORDERS, ACKS_ALL, (struct slice){batch.data, batch.size});
    for (int named = 0; named <= 1; named++) {
        in_transaction->transactional_id = slice_of(named ? "ledger" : NULL);
        CHECK_CODE(
            produce_result(client_call(bob, API_PRODUCE, NEWEST, in_transaction))->error_code,
            ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
    }
}

static void check_transactions(struct client *bob)
{
    struct transactor ledger = transactor_start("ledger", TXN_TIMEOUT_MS);
    struct add_partitions_to_txn_request *add = new_add_partitions(ledger, ORDERS);
    struct topic_partitions both[] = {*add->topics.items,
                                      *new_add_partitions(ledger, SECRETS)->topics.items};

    transactor_start("payroll", TXN_TIMEOUT_MS);
    acl_add(1, "bob Write TransactionalId ledger");
    add->topics = (struct topic_partitions_list){both, 2};
    struct topic_outcome_list added =
        added_topics(client_call(bob, API_ADD_PARTITIONS_TO_TXN, 3, add));
    CHECK_CODE(added.items[0].partitions.items->error_code, ERR_OPERATION_NOT_ATTEMPTED);
    CHECK_CODE(added.items[1].partitions.items->error_code, ERR_TOPIC_AUTHORIZATION_FAILED);
    CHECK_EQ(txn_description("ledger")->topics.count, 0);

    CHECK_CODE(transactor_add(ledger, ORDERS), ERR_NONE);
    CHECK_CODE(transactor_add(ledger, SECRETS), ERR_NONE);
    struct describe_transactions_response *described =
        client_call(bob, API_DESCRIBE_TRANSACTIONS, NEWEST,
                    &(struct describe_transactions_request){names_parse("ledger")});
    CHECK_EQ(described->transactions.items->topics.count, 1);
    CHECK_TEXT(text_of(described->transactions.items->topics.items->name), "orders");

    struct list_transactions_response *listed = client_call(
        bob, API_LIST_TRANSACTIONS, NEWEST, MESSAGE_NEW(test_arena(), list_transactions_request));
    CHECK_EQ(listed->transactions.count, 1);
    CHECK_TEXT(text_of(listed->transactions.items->transactional_id), "ledger");
}

SCENARIO(acls, a_user_gets_its_own_part_of_a_request_and_of_a_listing)
{
    CLUSTER(.brokers = 1, SECURE, .settings = ADMIN_RULES QUICK_GROUPS ONE_TXN_PARTITION);
    topic_create("orders", "1", NULL);
    topic_create("secrets", "1", NULL);
    struct client *bob = broker_connect_as(1, "bob");

    acl_add(1, "bob Read Topic orders");
    acl_add(1, "bob Read Group shop");
    check_offsets(bob);
    check_groups(bob);
    check_topics(bob);
    check_producers(bob);
    check_transactions(bob);
}

SCENARIO(acls, brokers_need_no_more_than_cluster_action)
{
    CLUSTER(.brokers = 0, SECURE,
            .settings =
                AUTHORIZER "super.users=User:alice default.replication.factor=2 " ONE_TXN_PARTITION
                           "min.insync.replicas=2 auto.create.topics.enable=true");
    znode_write("", "");
    znode_write("/kafka-acl", "");
    znode_write("/kafka-acl/Cluster", "");
    znode_write("/kafka-acl/Cluster/kafka-cluster", ALLOWS("admin", "ClusterAction"));
    broker_start(1);
    broker_start(2);

    /* It takes two topics made on demand, a producer id, replication, a verification and markers.
     */
    rd_kafka_t *producer = librdkafka_new(
        RD_KAFKA_PRODUCER,
        librdkafka_conf(textf("%s transactional.id=ledger", librdkafka_as("alice"))));
    CHECK(rd_kafka_init_transactions(producer, PATIENCE_MS) == NULL);
    for (int i = 0; i < 2; i++) {
        CHECK(rd_kafka_begin_transaction(producer) == NULL);
        CHECK_EQ(rd_kafka_producev(producer, RD_KAFKA_V_TOPIC("orders"), RD_KAFKA_V_END), 0);
        CHECK(rd_kafka_commit_transaction(producer, PATIENCE_MS) == NULL);
    }
    rd_kafka_destroy(producer);
    CHECK_EQ(status_of(ORDERS).isr.count, 2);
    CHECK(strstr(broker_log(1), "denying") == NULL && strstr(broker_log(2), "denying") == NULL);
    CHECK_CODE(create_topic_result(new_create_topic("more", "1", NULL))->error_code,
               ERR_TOPIC_AUTHORIZATION_FAILED);
}

SCENARIO(acls, the_command_adds_lists_and_removes_them)
{
    CLUSTER(.brokers = 1, .settings = AUTHORIZER "super.users=User:ANONYMOUS");

    CHECK_CONTAINS(tool(0, "acls list"), "No ACL matches.");
    json_t *added = tool_json("acls add User:ann --producer --topic orders --transactional-id t");
    CHECK_TEXT(column_of(added, "operation"),
               "\"Write\" \"Create\" \"Describe\" \"Write\" \"Describe\"");
    tool(0, "acls add User:bob --consumer --topic ord --group shop. --prefix");
    tool(0, "acls add User:bob --deny --operation read --host ::1 --topic *");
    tool(0, "acls add User:ops --cluster --operation Describe,Alter");
    CHECK_EQ(json_array_size(tool_json("acls list")), 11);
    CHECK_EQ(json_array_size(tool_json("acls list --topic orders --topic orders2")), 6);
    CHECK_CONTAINS(tool(0, "acls list --deny"), "Topic * Literal User:bob ::1 Read Deny");

    CHECK_CONTAINS(tool(0, "acls remove User:bob"), "Nothing was changed");
    CHECK_EQ(json_array_size(tool_json("acls remove User:bob --execute")), 3);
    CHECK_TEXT(column_of(tool_json("acls list User:bob"), "permission"), "\"Deny\"");

    CHECK_CONTAINS(tool(2, "acls add ann --producer --topic orders"), "User:");
    CHECK_CONTAINS(tool(2, "acls add User:ann --operation Raed --topic orders"), "Read, Write");
    CHECK_CONTAINS(tool(2, "acls add User:ann --producer --topic a --host web1"), "IP address");
    CHECK_CONTAINS(tool(1, "acls add User:ann --topic orders"), "--operation");
    CHECK_CONTAINS(tool(1, "acls add User:ann --consumer --topic orders"), "--group");
    CHECK_CONTAINS(tool(1, "acls add User:ann --operation Read --group a/b"), "slash");
    CHECK_CONTAINS(tool(1, "acls remove --execute"), "name a principal or a resource");

    broker_stop(1);
    broker_configure(1, "authorizer.class.name=");
    broker_start(1);
    CHECK_CONTAINS(tool(1, "acls list"), "set authorizer.class.name");
}

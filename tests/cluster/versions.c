/* versions.c - Every API that ApiVersions lists works, at every version that Kafka 3.9 serves. */
#include "common/base/endian.h"
#include "tests/cluster/versions_admin.h"
#include "tests/cluster/versions_clients.h"
#include "tests/cluster/versions_markers.h"
#include "tests/cluster/versions_transactions.h"
#include "tests/support/acls.h"
#include "tests/support/support.h"

static struct api_versions_request *new_api_versions(void)
{
    struct api_versions_request *request = MESSAGE_NEW(test_arena(), api_versions_request);

    request->client_software_name = slice_of("test");
    request->client_software_version = slice_of("1");
    return request;
}

static void try_api_versions(int version)
{
    struct api_versions_response *response =
        broker_call(1, API_API_VERSIONS, version, new_api_versions());

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK(response->api_keys.count > 0);
}

static void try_produce(int version)
{
    int64_t end = log_end(1, ORDERS);
    struct produce_partition_result *result = produce_result(
        broker_call(1, API_PRODUCE, version, new_produce(ORDERS, ACKS_ALL, BATCH("more"))));

    CHECK_CODE(result->error_code, ERR_NONE);
    CHECK_EQ(result->base_offset, end);
}

static void try_fetch(int version)
{
    struct fetch_partition_result *result =
        fetch_result(broker_call(1, API_FETCH, version, new_fetch(ORDERS, 0)));

    CHECK_CODE(result->error_code, ERR_NONE);
    CHECK_EQ(result->high_watermark, log_end(1, ORDERS));
    if (version < 4) {
        const size_t magic_position = 16;

        CHECK(result->records.bytes.len > magic_position);
        CHECK_EQ(result->records.bytes.data[magic_position], version / 2);
        return;
    }
    CHECK_EQ(result->last_stable_offset, result->high_watermark);
    CHECK(slice_equal(result->records.bytes, replica_bytes(1, ORDERS)));
}

static void try_list_offsets(int version)
{
    struct list_offsets_partition_result *result = list_offsets_result(
        broker_call(1, API_LIST_OFFSETS, version, new_list_offsets(ORDERS, TIMESTAMP_LATEST)));

    CHECK_CODE(result->error_code, ERR_NONE);
    CHECK_EQ(result->old_style_offsets.count, version == 0);
    CHECK_EQ(version == 0 ? result->old_style_offsets.items[0] : result->offset,
             log_end(1, ORDERS));
}

static void try_metadata(int version)
{
    struct metadata_response *response =
        broker_call(1, API_METADATA, version, new_metadata("orders", false));

    CHECK_EQ(response->brokers.count, 1);
    CHECK_TEXT(text_of(response->brokers.items->host), LOOPBACK);
    CHECK_EQ(response->brokers.items->port, broker_port(1));
    CHECK_EQ(response->controller_id, version >= 1 ? 1 : NO_BROKER);
    CHECK_EQ(response->topics.count, 1);
    CHECK_EQ(response->topics.items->partitions.count, 1);
    CHECK_EQ(response->topics.items->partitions.items->leader_id, 1);
    CHECK(version < 10 || uuid_equal(response->topics.items->topic_id, topic_id_of("orders")));
}

/* Repeats the partition's state, so the answer is that it is no news. */
static void try_leader_and_isr(int version)
{
    struct leader_and_isr_request *request = MESSAGE_NEW(test_arena(), leader_and_isr_request);
    struct leader_and_isr_partition partition = {
        .topic_name = slice_of("orders"),
        .controller_epoch = controller_epoch(),
        .leader = 1,
        .leader_epoch = status_of(ORDERS).leader_epoch,
        .isr = ids_parse("1"),
        .replicas = ids_parse("1"),
    };
    struct leader_and_isr_topic topic = {
        slice_of("orders"), topic_id_of("orders"), {&partition, 1}};

    request->controller_id = 1;
    request->controller_epoch = controller_epoch();
    request->broker_epoch = broker_epoch(1);
    request->ungrouped_partitions = topic.partitions;
    request->topics = (struct leader_and_isr_topic_list){&topic, 1};
    struct leader_and_isr_response *response = broker_call(1, API_LEADER_AND_ISR, version, request);

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->topics.count, version >= 5);
    struct leader_and_isr_partition_result_list results =
        version >= 5 ? response->topics.items->partitions : response->ungrouped_partitions;
    CHECK_EQ(results.count, 1);
    CHECK_CODE(results.items->error_code, ERR_STALE_CONTROLLER_EPOCH);
}

/* Stops a topic of its own. */
static void try_stop_replica(int version)
{
    struct topic_partition stopped = {textf("stopped-%d", version), 0};
    struct slice name = slice_of(stopped.topic);
    struct stop_replica_request request = {
        .controller_id = 1,
        .controller_epoch = controller_epoch(),
        .broker_epoch = broker_epoch(1),
        .delete_partitions = true,
        .v0_partitions = {&(struct stop_replica_v0_partition){name, 0}, 1},
        .v1_topics = {&(struct stop_replica_v1_topic){name, ids_parse("0")}, 1},
        .topics = {&(struct stop_replica_topic){
                       name, {&(struct stop_replica_partition){0, LEADER_DURING_DELETE, true}, 1}},
                   1},
    };

    topic_create(stopped.topic, "1", NULL);
    struct stop_replica_response *response = broker_call(1, API_STOP_REPLICA, version, &request);
    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->partitions.count, 1);
    CHECK_CODE(response->partitions.items->error_code, ERR_NONE);
    EVENTUALLY(replica_dir(1, stopped) == NULL);
}

/* Announces a topic of its own. */
static void try_update_metadata(int version)
{
    const char *name = textf("announced-%d", version);
    struct update_metadata_partition partition = {
        .topic_name = slice_of(name),
        .leader = 1,
        .isr = ids_parse("1"),
        .replicas = ids_parse("1"),
    };
    struct update_metadata_topic topic = {slice_of(name), uuid_random(), {&partition, 1}};
    struct update_metadata_endpoint endpoint = {broker_port(1), slice_of(LOOPBACK),
                                                slice_of("PLAINTEXT")};
    struct update_metadata_broker broker = {1, endpoint.host, endpoint.port, {&endpoint, 1}};
    struct update_metadata_request request = {
        .controller_id = 1,
        .controller_epoch = controller_epoch(),
        .broker_epoch = broker_epoch(1),
        .ungrouped_partitions = topic.partitions,
        .topics = {&topic, 1},
        .live_brokers = {&broker, 1},
    };

    struct update_metadata_response *response =
        broker_call(1, API_UPDATE_METADATA, version, &request);
    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(metadata_of(1, name)->partitions.count, 1);
    CHECK_EQ(metadata_of(1, name)->partitions.items->leader_id, 1);
}

static void try_find_coordinator(int version)
{
    struct slice group = slice_of("readers");
    struct find_coordinator_request request = {.key = group, .keys = {&group, 1}};
    struct find_coordinator_response *response =
        coordinator_call("readers", API_FIND_COORDINATOR, version, &request);
    struct find_coordinator_result found = {group, response->node_id, response->host,
                                            response->port, response->error_code};

    CHECK_EQ(response->coordinators.count, version >= 4);
    if (version >= 4)
        found = response->coordinators.items[0];
    CHECK_CODE(found.error_code, ERR_NONE);
    CHECK_TEXT(text_of(found.key), "readers");
    CHECK_EQ(found.node_id, 1);
    CHECK_TEXT(textf("%s:%d", text_of(found.host), found.port), broker_address(1));
}

static const char *fresh_group(void)
{
    static int count;

    return textf("group-%d", ++count);
}

static void try_offset_commit(int version)
{
    const char *group = fresh_group();

    CHECK_CODE(commit_result(coordinator_call(group, API_OFFSET_COMMIT, version,
                                              new_commit(group, ORDERS, 7))),
               ERR_NONE);
    CHECK_EQ(committed(group, ORDERS), 7);
}

static void try_offset_fetch(int version)
{
    const char *group = fresh_group();
    struct offset_commit_request *request = new_commit(group, ORDERS, 7);

    request->topics.items->partitions.items->leader_epoch = 3;
    request->topics.items->partitions.items->metadata = slice_of("note");
    CHECK_CODE(commit_result(coordinator_call(group, API_OFFSET_COMMIT, NEWEST, request)),
               ERR_NONE);
    struct offset_fetch_partition_result *result = offset_fetch_result(
        broker_call(1, API_OFFSET_FETCH, version, new_offset_fetch(group, ORDERS)));
    CHECK_CODE(result->error_code, ERR_NONE);
    CHECK_EQ(result->offset, 7);
    CHECK_EQ(result->leader_epoch, version >= 5 ? 3 : NO_EPOCH);
    CHECK_TEXT(text_of(result->metadata), "note");
}

static void try_join_group(int version)
{
    struct member *member = MEMBER(fresh_group());
    struct join_group_response *response =
        broker_call(1, API_JOIN_GROUP, version, new_join(member));

    if (version >= 4) {
        CHECK_CODE(response->error_code, ERR_MEMBER_ID_REQUIRED);
        member->id = text_of(response->member_id);
        response = broker_call(1, API_JOIN_GROUP, version, new_join(member));
    }
    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->generation, 1);
    CHECK_TEXT(text_of(response->protocol_name), "in-turn");
    CHECK(version < 7 || slice_is(response->protocol_type, "consumer"));
    CHECK_TEXT(text_of(response->leader), text_of(response->member_id));
    CHECK_EQ(response->members.count, 1);
    CHECK(slice_equal(response->members.items->metadata,
                      new_join(member)->protocols.items->metadata));
}

static void try_heartbeat(int version)
{
    struct member *member = member_enter(MEMBER(fresh_group()));
    struct heartbeat_response *response =
        broker_call(1, API_HEARTBEAT, version, new_heartbeat(member));

    CHECK_CODE(response->error_code, ERR_NONE);
    member->generation++;
    response = broker_call(1, API_HEARTBEAT, version, new_heartbeat(member));
    CHECK_CODE(response->error_code, ERR_ILLEGAL_GENERATION);
}

static void try_leave_group(int version)
{
    struct member *member = member_enter(MEMBER(fresh_group()));
    struct leave_group_response *response =
        broker_call(1, API_LEAVE_GROUP, version, new_leave(member));

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->members.count, version >= 3);
    CHECK_TEXT(group_state(member->group), "Empty");
}

static void try_sync_group(int version)
{
    struct member *member = MEMBER(fresh_group());

    member_send_join(member);
    CHECK_CODE(member_await_join(member), ERR_NONE);
    struct sync_group_request *request = new_sync(member);
    struct sync_group_response *response = broker_call(1, API_SYNC_GROUP, version, request);
    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK(slice_equal(response->assignment, request->assignments.items->assignment));
    CHECK(version < 5 || slice_is(response->protocol_name, "in-turn"));
}

static void try_describe_groups(int version)
{
    struct member *member = member_enter(MEMBER(fresh_group(), .instance_id = "one"));
    struct describe_groups_request request = {names_parse(textf("%s unknown", member->group))};
    struct describe_groups_response *response =
        broker_call(1, API_DESCRIBE_GROUPS, version, &request);

    CHECK_EQ(response->groups.count, 2);
    CHECK_TEXT(text_of(response->groups.items[0].state), "Stable");
    CHECK_TEXT(text_of(response->groups.items[1].state), "Dead");
    CHECK_EQ(response->groups.items->members.count, 1);
    struct described_member *described = response->groups.items->members.items;
    CHECK_TEXT(text_of(described->member_id), member->id);
    CHECK_TEXT(text_of(described->client_host), "/" LOOPBACK);
    CHECK(version < 4 || slice_is(described->instance_id, "one"));
    CHECK(slice_equal(described->assignment, member->assignment));
}

static void try_list_groups(int version)
{
    struct member *member = member_enter(MEMBER(fresh_group()));
    struct list_groups_response *response =
        broker_call(1, API_LIST_GROUPS, version, MESSAGE_NEW(test_arena(), list_groups_request));
    int mentions = 0;

    CHECK_CODE(response->error_code, ERR_NONE);
    EACH(group, response->groups) {
        if (!slice_is(group->group_id, member->group))
            continue;
        mentions++;
        CHECK_TEXT(text_of(group->protocol_type), "consumer");
        CHECK(version < 4 || slice_is(group->state, "Stable"));
        CHECK(version < 5 || slice_is(group->type, "classic"));
    }
    CHECK_EQ(mentions, 1);
}

static void try_delete_groups(int version)
{
    const char *group = fresh_group();
    struct delete_groups_request request = {names_parse(textf("%s unknown", group))};

    CHECK_CODE(commit(group, ORDERS, 7), ERR_NONE);
    struct delete_groups_response *response = broker_call(1, API_DELETE_GROUPS, version, &request);
    CHECK_EQ(response->results.count, 2);
    CHECK_CODE(response->results.items[0].error_code, ERR_NONE);
    CHECK_CODE(response->results.items[1].error_code, ERR_GROUP_ID_NOT_FOUND);
    CHECK_EQ(committed(group, ORDERS), -1);
}

static void try_offset_delete(int version)
{
    const char *group = fresh_group();

    CHECK_EQ(version, api_find(API_OFFSET_DELETE)->version_max); /* The one that is sent. */
    CHECK_CODE(commit(group, ORDERS, 7), ERR_NONE);
    CHECK_CODE(offset_delete(group, ORDERS), ERR_NONE);
    CHECK_EQ(committed(group, ORDERS), -1);
}

static void try_create_partitions(int version)
{
    const char *name = textf("grown-%d", version);

    topic_create(name, "1", NULL);
    struct create_partitions_response *response =
        broker_call(1, API_CREATE_PARTITIONS, version, new_create_partitions(name, 3));
    CHECK_EQ(response->results.count, 1);
    CHECK_CODE(response->results.items->error_code, ERR_NONE);
    topic_await(name, 3);
}

static void try_create_topics(int version)
{
    const char *name = textf("created-%d", version);
    struct create_topics_response *response =
        broker_call(1, API_CREATE_TOPICS, version, new_create_topic(name, "1 1", NULL));

    CHECK_EQ(response->topics.count, 1);
    CHECK_CODE(response->topics.items->error_code, ERR_NONE);
    CHECK_EQ(response->topics.items->num_partitions, version >= 5 ? 2 : -1);
    topic_await(name, 2);
}

static void try_init_producer_id(int version)
{
    int64_t earlier_id = new_idempotent_producer(1).id;
    struct init_producer_id_response *response = broker_call(
        1, API_INIT_PRODUCER_ID, version, MESSAGE_NEW(test_arena(), init_producer_id_request));

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK(response->producer_id > earlier_id);
    CHECK_EQ(response->producer_epoch, 0);
}

static void try_offset_for_leader_epoch(int version)
{
    struct epoch_end_partition_result *result =
        epoch_end_result(broker_call(1, API_OFFSET_FOR_LEADER_EPOCH, version,
                                     new_epoch_end(ORDERS, status_of(ORDERS).leader_epoch)));

    CHECK_CODE(result->error_code, ERR_NONE);
    CHECK_EQ(result->end_offset, log_end(1, ORDERS));
}

/* Asks for the ISR that the partition has. */
static void try_alter_partition(int version)
{
    struct partition_status status = status_of(ORDERS);
    struct alter_partition_partition partition = {
        .leader_epoch = status.leader_epoch,
        .new_isr = status.isr,
        .new_isr_with_epochs = {&(struct alter_partition_member){1, broker_epoch(1)}, 1},
        .partition_epoch = status.partition_epoch,
    };
    struct alter_partition_topic topic = {
        slice_of("orders"), topic_id_of("orders"), {&partition, 1}};
    struct alter_partition_request request = {1, broker_epoch(1), {&topic, 1}};
    struct alter_partition_response *response =
        broker_call(1, API_ALTER_PARTITION, version, &request);

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->topics.count, 1);
    CHECK_CODE(response->topics.items->partitions.items->error_code, ERR_NONE);
    CHECK_TEXT(ids_text(response->topics.items->partitions.items->isr), "1");
}

static void try_describe_cluster(int version)
{
    struct describe_cluster_response *response = broker_call(
        1, API_DESCRIBE_CLUSTER, version, MESSAGE_NEW(test_arena(), describe_cluster_request));

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_TEXT(text_of(response->cluster_id), json_string_value(znode_member("/cluster/id", "id")));
    CHECK_EQ(response->controller_id, 1);
    CHECK_EQ(response->brokers.count, 1);
}

static void try_allocate_producer_ids(int version)
{
    struct allocate_producer_ids_request request = {1, broker_epoch(1)};
    struct allocate_producer_ids_response *response =
        broker_call(1, API_ALLOCATE_PRODUCER_IDS, version, &request);

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->producer_id_len, 1000);
    CHECK_TEXT(json_string_value(znode_member("/latest_producer_id_block", "block_start")),
               textf("%lld", (long long)response->producer_id_start));
}

/* These three find no authorizer. acls.c tries each version with one. */
static void try_describe_acls(int version)
{
    struct describe_acls_request filter = acl_filter_for("bob Read Topic orders");
    struct describe_acls_response *response = broker_call(1, API_DESCRIBE_ACLS, version, &filter);

    CHECK_CODE(response->error_code, ERR_SECURITY_DISABLED);
}

static void try_create_acls(int version)
{
    struct acl_creation acl = acl_parse("bob Read Topic orders");
    struct create_acls_response *response =
        broker_call(1, API_CREATE_ACLS, version, &(struct create_acls_request){{&acl, 1}});

    CHECK_CODE(response->results.items->error_code, ERR_SECURITY_DISABLED);
}

static void try_delete_acls(int version)
{
    struct describe_acls_request filter = acl_filter_for("bob Read Topic orders");
    struct delete_acls_response *response =
        broker_call(1, API_DELETE_ACLS, version, &(struct delete_acls_request){{&filter, 1}});

    CHECK_CODE(response->results.items->error_code, ERR_SECURITY_DISABLED);
}

/* A plaintext listener takes no login. authentication.c has those that do. */
static void try_sasl_handshake(int version)
{
    struct sasl_handshake_response *response = broker_call(
        1, API_SASL_HANDSHAKE, version, &(struct sasl_handshake_request){slice_of("PLAIN")});

    CHECK_CODE(response->error_code, ERR_ILLEGAL_SASL_STATE);
}

static void try_sasl_authenticate(int version)
{
    struct sasl_authenticate_response *response = broker_call(
        1, API_SASL_AUTHENTICATE, version, &(struct sasl_authenticate_request){slice_of("hello")});

    CHECK_CODE(response->error_code, ERR_ILLEGAL_SASL_STATE);
}

/* The versions are Kafka 3.9's, on purpose not taken from the broker's own table. */
static const struct trial {
    enum api_key key;
    int version_max;
    void (*run)(int version);
} trials[] = {
    {API_PRODUCE, 11, try_produce},
    {API_FETCH, 17, try_fetch},
    {API_LIST_OFFSETS, 9, try_list_offsets},
    {API_METADATA, 12, try_metadata},
    {API_LEADER_AND_ISR, 7, try_leader_and_isr},
    {API_STOP_REPLICA, 4, try_stop_replica},
    {API_UPDATE_METADATA, 8, try_update_metadata},
    {API_OFFSET_COMMIT, 9, try_offset_commit},
    {API_OFFSET_FETCH, 9, try_offset_fetch},
    {API_FIND_COORDINATOR, 6, try_find_coordinator},
    {API_JOIN_GROUP, 9, try_join_group},
    {API_HEARTBEAT, 4, try_heartbeat},
    {API_LEAVE_GROUP, 5, try_leave_group},
    {API_SYNC_GROUP, 5, try_sync_group},
    {API_DESCRIBE_GROUPS, 5, try_describe_groups},
    {API_LIST_GROUPS, 5, try_list_groups},
    {API_SASL_HANDSHAKE, 1, try_sasl_handshake},
    {API_SASL_AUTHENTICATE, 2, try_sasl_authenticate},
    {API_API_VERSIONS, 4, try_api_versions},
    {API_CREATE_TOPICS, 7, try_create_topics},
    {API_INIT_PRODUCER_ID, 5, try_init_producer_id},
    {API_OFFSET_FOR_LEADER_EPOCH, 4, try_offset_for_leader_epoch},
    {API_DESCRIBE_ACLS, 3, try_describe_acls},
    {API_CREATE_ACLS, 3, try_create_acls},
    {API_DELETE_ACLS, 3, try_delete_acls},
    {API_ADD_PARTITIONS_TO_TXN, 5, try_add_partitions_to_txn},
    {API_ADD_OFFSETS_TO_TXN, 4, try_add_offsets_to_txn},
    {API_END_TXN, 4, try_end_txn},
    {API_DESCRIBE_TRANSACTIONS, 0, try_describe_transactions},
    {API_LIST_TRANSACTIONS, 1, try_list_transactions},
    {API_CREATE_PARTITIONS, 3, try_create_partitions},
    {API_DELETE_GROUPS, 2, try_delete_groups},
    {API_OFFSET_DELETE, 0, try_offset_delete},
    {API_ALTER_PARTITION, 3, try_alter_partition},
    {API_DESCRIBE_CLUSTER, 1, try_describe_cluster},
    {API_ALLOCATE_PRODUCER_IDS, 0, try_allocate_producer_ids},
    {API_CONTROLLED_SHUTDOWN, 3, try_controlled_shutdown},
    {API_DELETE_TOPICS, 6, try_delete_topics},
    {API_DELETE_RECORDS, 2, try_delete_records},
    {API_DESCRIBE_CONFIGS, 4, try_describe_configs},
    {API_ALTER_CONFIGS, 2, try_alter_configs},
    {API_DESCRIBE_LOG_DIRS, 4, try_describe_log_dirs},
    {API_ELECT_LEADERS, 2, try_elect_leaders},
    {API_INCREMENTAL_ALTER_CONFIGS, 1, try_incremental_alter_configs},
    {API_ALTER_REASSIGNMENTS, 0, try_alter_reassignments},
    {API_LIST_REASSIGNMENTS, 0, try_list_reassignments},
    {API_WRITE_TXN_MARKERS, 1, try_write_txn_markers},
    {API_TXN_OFFSET_COMMIT, 4, try_txn_offset_commit},
    {API_DESCRIBE_PRODUCERS, 0, try_describe_producers},
    {API_DESCRIBE_CLIENT_QUOTAS, 1, try_describe_client_quotas},
    {API_ALTER_CLIENT_QUOTAS, 1, try_alter_client_quotas},
    {API_DESCRIBE_USER_SCRAM_CREDENTIALS, 0, try_describe_user_scram_credentials},
    {API_ALTER_USER_SCRAM_CREDENTIALS, 0, try_alter_user_scram_credentials},
};

static const struct trial *trial_for(int key)
{
    for (size_t i = 0; i < ARRAY_LEN(trials); i++)
        if ((int)trials[i].key == key)
            return &trials[i];
    FAIL("API %d is listed, but has no trial", key);
}

SCENARIO(versions, every_listed_api_works_at_every_version_from_0)
{
    CLUSTER(.brokers = 1, .settings = QUICK_GROUPS ONE_TXN_PARTITION);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    struct api_versions_response *listed = broker_call(1, API_API_VERSIONS, 0, new_api_versions());

    CHECK_EQ(listed->api_keys.count, ARRAY_LEN(trials));
    EACH(range, listed->api_keys) {
        const struct trial *trial = trial_for(range->api_key);

        for (int version = 0; version <= trial->version_max; version++) {
            scenario_step("%s v%d", api_find(trial->key)->name, version);
            trial->run(version);
        }
        CHECK_EQ(range->min_version, 0);
        CHECK_EQ(range->max_version, trial->version_max);
    }
}

SCENARIO(versions, rebalance_group_is_answered_but_not_advertised)
{
    CLUSTER(.brokers = 1, .settings = QUICK_GROUPS);
    struct api_versions_response *listed =
        broker_call(1, API_API_VERSIONS, NEWEST, new_api_versions());

    EACH(range, listed->api_keys)
        CHECK(range->api_key != API_REBALANCE_GROUP);
    struct rebalance_group_response *response = coordinator_call(
        "unknown", API_REBALANCE_GROUP, 0, &(struct rebalance_group_request){slice_of("unknown")});
    CHECK_CODE(response->error_code, ERR_GROUP_ID_NOT_FOUND);
}

SCENARIO(versions, too_new_an_api_versions_gets_the_range_in_the_v0_layout)
{
    CLUSTER(.brokers = 1);
    struct client *client = broker_connect(1);
    struct slice frame =
        request_frame(&(struct request_header){API_API_VERSIONS, 4, 77}, new_api_versions());

    store_be16((uint8_t *)frame.data + FRAME_PREFIX_BYTES + sizeof(int16_t), 99);
    client_send_bytes(client, frame);
    struct api_versions_response *response =
        client_receive(client, &(struct request_header){API_API_VERSIONS, 0, 77});
    CHECK_CODE(response->error_code, ERR_UNSUPPORTED_VERSION);
    CHECK_EQ(response->api_keys.count, 1);
    CHECK_EQ(response->api_keys.items->api_key, API_API_VERSIONS);
    CHECK_EQ(response->api_keys.items->max_version, 4);

    response = client_call(client, API_API_VERSIONS, 4, new_api_versions());
    CHECK_CODE(response->error_code, ERR_NONE);
}

SCENARIO(versions, metadata_v0_may_come_right_behind_api_versions_v0)
{
    struct request_header first = {API_API_VERSIONS, 0, 1};
    struct request_header second = {API_METADATA, 0, 2};
    struct encoded both = {0};

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    struct client *client = broker_connect(1);
    frame_encode_request(&first, new_api_versions(), &both);
    frame_encode_request(&second, MESSAGE_NEW(test_arena(), metadata_request), &both);
    client_send_bytes(client, buffer_slice(&both.bytes));
    encoded_free(&both);

    struct api_versions_response *versions = client_receive(client, &first);
    CHECK_CODE(versions->error_code, ERR_NONE);
    struct metadata_response *metadata = client_receive(client, &second);
    CHECK_EQ(metadata->topics.count, 1); /* In v0 an empty list means every topic. */
}

SCENARIO(versions, the_feature_transaction_version_is_not_advertised)
{
    static const char feature[] = "transaction.version";

    CLUSTER(.brokers = 1);
    struct client *client = broker_connect(1);

    client_send(client, API_API_VERSIONS, NEWEST, new_api_versions());
    struct slice response = client_read_frame(client);
    CHECK(memmem(response.data, response.len, feature, sizeof feature - 1) == NULL);
}

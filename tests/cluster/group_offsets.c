/* group_offsets.c - Committed offsets: how they are stored, replicated, deleted and expired. */
#include "tests/support/support.h"

#define REFUNDS ((struct topic_partition){"refunds", 0})

static void given_broker(const char *settings)
{
    CLUSTER(.brokers = 1, .settings = textf(QUICK_GROUPS "%s", settings));
    topic_create("orders", "1 1", NULL);
    topic_create("refunds", "1", NULL);
}

/* Broker 1 is the coordinator, 2 is next, and 3 is the controller. */
static void given_three_replicas(const char *settings)
{
    CLUSTER(.brokers = 3, .proxied = true,
            .settings = textf(QUICK_GROUPS "offsets.commit.timeout.ms=100000 %s", settings));
    topic_create("orders", "3", NULL);
    topic_create("refunds", "3", NULL);
    topic_create(OFFSETS.topic, "1,2,3", NULL);
    CHECK_EQ(coordinator_of("billing"), 1);
}

static int16_t send_commit(int version, const struct offset_commit_request *request)
{
    return commit_result(
        coordinator_call(text_of(request->group_id), API_OFFSET_COMMIT, version, request));
}

SCENARIO(group_offsets, oversized_metadata_and_unknown_partitions_are_refused)
{
    given_broker("");
    struct offset_commit_request *request = new_commit("billing", ORDERS, 1);
    struct offset_commit_partition *partition = request->topics.items->partitions.items;

    partition->metadata = slice_of(long_word(4096));
    CHECK_CODE(send_commit(NEWEST, request), ERR_NONE);
    partition->metadata = slice_of(long_word(4097));
    partition->offset = 2;
    CHECK_CODE(send_commit(NEWEST, request), ERR_OFFSET_METADATA_TOO_LARGE);
    CHECK_EQ(committed("billing", ORDERS), 1);

    CHECK_CODE(commit("billing", (struct topic_partition){"orders", 2}, 1),
               ERR_UNKNOWN_TOPIC_OR_PARTITION);
    CHECK_CODE(commit("billing", (struct topic_partition){"absent", 0}, 1),
               ERR_UNKNOWN_TOPIC_OR_PARTITION);
}

SCENARIO(group_offsets, a_commit_is_neither_acknowledged_nor_visible_until_it_is_replicated)
{
    given_three_replicas("");
    CHECK_CODE(commit("billing", ORDERS, 1), ERR_NONE);
    struct client *client = broker_connect(1);

    replication_hold(1, 2);
    const struct request_header *ticket =
        client_send(client, API_OFFSET_COMMIT, NEWEST, new_commit("billing", ORDERS, 2));
    EVENTUALLY_EQ(log_end(3, OFFSETS), 2);
    CHECK(client_hears_nothing(client));
    CHECK_EQ(committed("billing", ORDERS), 1);

    replication_release(1, 2);
    CHECK_CODE(commit_result(client_receive(client, ticket)), ERR_NONE);
    broker_crash(1);
    CHECK_EQ(committed("billing", ORDERS), 2);
}

SCENARIO(group_offsets, a_commit_in_flight_fails_when_the_coordinator_is_deposed)
{
    given_three_replicas("");
    CHECK_CODE(commit("billing", ORDERS, 1), ERR_NONE);
    struct client *client = broker_connect(1);
    replication_hold(1, 2);
    replication_hold(1, 3);
    const struct request_header *ticket =
        client_send(client, API_OFFSET_COMMIT, NEWEST, new_commit("billing", ORDERS, 2));
    EVENTUALLY_EQ(log_end(1, OFFSETS), 2);

    broker_pause(1);
    broker_expire(1);
    CHECK_EQ(coordinator_of("billing"), 2);
    broker_resume(1);
    CHECK_CODE(commit_result(client_receive(client, ticket)), ERR_NOT_COORDINATOR);
    CHECK_EQ(committed("billing", ORDERS), 1);
}

static struct offset_fetch_response *fetch_offsets(int broker, int version)
{
    struct offset_fetch_request *request = new_offset_fetch("billing", ORDERS);

    request->topics.items->partitions = ids_parse("0,1");
    return broker_call(broker, API_OFFSET_FETCH, version, request);
}

SCENARIO(group_offsets, while_loading_offset_fetch_v1_has_the_error_on_every_partition)
{
    given_three_replicas("");
    CHECK_CODE(commit("billing", ORDERS, 1), ERR_NONE);
    replication_hold(1, 3);
    replication_hold(2, 3);
    client_send(broker_connect(1), API_OFFSET_COMMIT, NEWEST, new_commit("billing", ORDERS, 2));
    EVENTUALLY_EQ(log_end(2, OFFSETS), 2);

    broker_crash(1); /* Broker 2 cannot commit its last record without broker 3. */
    EVENTUALLY_EQ(fetch_offsets(2, 2)->error_code, ERR_COORDINATOR_LOAD_IN_PROGRESS);
    struct offset_fetch_topic_result_list topics = fetch_offsets(2, 1)->topics;
    CHECK_EQ(topics.count, 1);
    CHECK_EQ(topics.items->partitions.count, 2);
    EACH(partition, topics.items->partitions)
        CHECK_CODE(partition->error_code, ERR_COORDINATOR_LOAD_IN_PROGRESS);
    CHECK_CODE(fetch_offsets(2, NEWEST)->groups.items->error_code,
               ERR_COORDINATOR_LOAD_IN_PROGRESS);

    replication_release(2, 3);
    CHECK_EQ(committed("billing", ORDERS), 2);
}

SCENARIO(group_offsets, a_topic_made_anew_while_the_coordinator_is_down_inherits_none)
{
    struct slice name = slice_of("orders");
    struct delete_topics_request request = {.topic_names = {&name, 1}, .timeout_ms = PATIENCE_MS};

    CLUSTER(.brokers = 2, .settings = QUICK_GROUPS "offsets.topic.replication.factor=1");
    topic_create("orders", "2", NULL);
    topic_create("refunds", "2", NULL);
    topic_create(OFFSETS.topic, "1", NULL);
    CHECK_CODE(commit("billing", ORDERS, 1), ERR_NONE);
    CHECK_CODE(commit("billing", REFUNDS, 2), ERR_NONE);

    broker_crash(1);
    struct delete_topics_response *response = broker_call(2, API_DELETE_TOPICS, 5, &request);
    CHECK_CODE(response->results.items->error_code, ERR_NONE);
    topic_create("orders", "2", NULL);
    broker_start(1);
    CHECK_EQ(committed("billing", ORDERS), -1);
    CHECK_EQ(committed("billing", REFUNDS), 2);
}

SCENARIO(group_offsets, groups_and_offsets_survive_a_restart)
{
    given_broker("");
    struct member *member = member_enter(MEMBER("billing"));
    CHECK_CODE(member_commit(member, ORDERS, 5), ERR_NONE);

    broker_stop(1);
    broker_start(1);
    member_reconnect(member);
    CHECK_EQ(committed("billing", ORDERS), 5);
    CHECK_CODE(member_heartbeat(member), ERR_NONE);
    CHECK(slice_equal(group_describe("billing")->members.items->assignment, member->assignment));
}

SCENARIO(group_offsets, an_offset_expires_after_its_retention_unless_a_member_subscribes)
{
    given_broker("offsets.retention.check.interval.ms=50");
    struct member *member = member_enter(MEMBER("billing"));
    CHECK_CODE(commit("keeper", ORDERS, 1), ERR_NONE);

    for (int version = 2; version <= 4; version++) {
        const struct topic_partition partitions[] = {ORDERS, REFUNDS};
        int64_t since_ms = clock_monotonic_ms();

        scenario_step("OffsetCommit v%d", version);
        for (size_t i = 0; i < ARRAY_LEN(partitions); i++) {
            struct offset_commit_request *request = new_commit("billing", partitions[i], version);

            request->generation = member->generation;
            request->member_id = slice_of(member->id);
            request->retention_time_ms = 300;
            CHECK_CODE(send_commit(version, request), ERR_NONE);
        }
        EVENTUALLY_EQ(committed("billing", REFUNDS), -1);
        CHECK(clock_monotonic_ms() - since_ms >= 299); /* The two clocks round apart. */
        CHECK_EQ(committed("billing", ORDERS), version);
    }

    CHECK_CODE(member_leave(member), ERR_NONE);
    EVENTUALLY_TEXT(group_state("billing"), "Dead");
    EVENTUALLY(!znode_exists(view_path("billing", "")));
    broker_stop(1);
    broker_configure(1, "offsets.retention.check.interval.ms=600000");
    broker_start(1);
    CHECK_EQ(committed("billing", ORDERS), -1);
    CHECK_EQ(committed("keeper", ORDERS), 1);
}

SCENARIO(group_offsets, only_an_empty_group_is_deleted_and_it_stays_so_across_a_move)
{
    given_three_replicas("");
    struct member *member = member_enter(MEMBER("billing"));
    CHECK_CODE(member_commit(member, ORDERS, 5), ERR_NONE);
    CHECK_CODE(commit("keeper", ORDERS, 1), ERR_NONE);
    EVENTUALLY(znode_exists(view_path("billing", "/offsets/orders/0")));

    CHECK_CODE(group_delete("billing"), ERR_NON_EMPTY_GROUP);
    CHECK_CODE(member_leave(member), ERR_NONE);
    CHECK_CODE(group_delete("billing"), ERR_NONE);
    EVENTUALLY(!znode_exists(view_path("billing", "")));

    broker_crash(1);
    CHECK_TEXT(group_state("billing"), "Dead");
    CHECK_EQ(committed("billing", ORDERS), -1);
    CHECK_CODE(group_delete("billing"), ERR_GROUP_ID_NOT_FOUND);
    CHECK_EQ(committed("keeper", ORDERS), 1);
    CHECK_EQ(member_enter(MEMBER("billing"))->generation, 1);
}

SCENARIO(group_offsets, only_an_unsubscribed_offset_is_deleted_and_it_stays_so_across_a_move)
{
    given_three_replicas("");
    struct member *member = member_enter(MEMBER("billing"));
    CHECK_CODE(member_commit(member, ORDERS, 5), ERR_NONE);
    CHECK_CODE(member_commit(member, REFUNDS, 6), ERR_NONE);
    EVENTUALLY(znode_exists(view_path("billing", "/offsets/refunds/0")));

    CHECK_CODE(offset_delete("unknown", ORDERS), ERR_GROUP_ID_NOT_FOUND);
    CHECK_CODE(offset_delete("billing", ORDERS), ERR_GROUP_SUBSCRIBED_TO_TOPIC);
    CHECK_CODE(offset_delete("billing", REFUNDS), ERR_NONE);

    broker_crash(1);
    CHECK_EQ(committed("billing", REFUNDS), -1);
    CHECK_EQ(committed("billing", ORDERS), 5);
    CHECK_CODE(offset_delete("billing", ORDERS), ERR_GROUP_SUBSCRIBED_TO_TOPIC);
    EVENTUALLY_TEXT(znode_children(view_path("billing", "/offsets")), "orders");
}

/* The expected records are spelled in hex, so that they owe nothing to the broker's own codec. */
static const char *hex(struct slice bytes)
{
    const char *text = "";

    for (size_t i = 0; i < bytes.len; i++)
        text = textf("%s%02x", text, bytes.data[i]);
    return text;
}

static const char *hex_string(const char *text)
{
    return textf("%04zx%s", strlen(text), hex(slice_of(text)));
}

static const char *hex_bytes(struct slice bytes)
{
    return textf("%08zx%s", bytes.len, hex(bytes));
}

static bool note_record(void *context, const struct record *record)
{
    const char **lines = context;

    *lines = textf("%s%s=%s\n", *lines, hex(record->key),
                   record->value.data ? hex(record->value) : "null");
    return true;
}

static char **records_in(struct topic_partition partition)
{
    struct batch_list batches = batches_in(replica_bytes(1, partition));
    const char *lines = "";
    struct error err;

    EACH(batch, batches)
        CHECK(batch_each_record(batch, note_record, &lines, &err));
    return split(lines, "\n");
}

/* A record is `before`, a time since `since_ms`, and `after`. */
static void check_record(const char *record, const char *before, int64_t since_ms,
                         const char *after)
{
    CHECK(strlen(record) >= strlen(before) + 16);
    const char *stamp = textf("%.16s", record + strlen(before));
    int64_t stamp_ms = strtoll(stamp, NULL, 16);

    CHECK_TEXT(record, textf("%s%s%s", before, stamp, after));
    CHECK(stamp_ms >= since_ms && stamp_ms <= clock_wall_ms());
}

SCENARIO(group_offsets, the_log_holds_kafkas_records_in_the_partition_that_kafka_would_pick)
{
    given_broker("offsets.topic.num.partitions=7");
    int64_t since_ms = clock_wall_ms();
    struct member *member = member_enter(MEMBER("ab"));
    CHECK_CODE(member_commit(member, (struct topic_partition){"orders", 1}, 0x1234), ERR_NONE);
    CHECK_CODE(member_leave(member), ERR_NONE);
    CHECK_CODE(group_delete("ab"), ERR_NONE);

    /* Java's "ab".hashCode() is 3105. */
    char **records = records_in((struct topic_partition){OFFSETS.topic, 3105 % 7});
    const char *group_key = textf("0002%s", hex_string("ab"));
    const char *offset_key = textf("0001%s%s00000001", hex_string("ab"), hex_string("orders"));
    const char *group_start = textf("%s=0003%s", group_key, hex_string("consumer"));
    CHECK_EQ(count_of(records), 5);
    check_record(
        records[0],
        textf("%s00000001%s%s", group_start, hex_string("in-turn"), hex_string(member->id)),
        since_ms,
        textf("00000001%sffff%s%s%08x%08x%s%s", hex_string(member->id), hex_string("test"),
              hex_string("/" LOOPBACK), member->rebalance_timeout_ms, member->session_timeout_ms,
              hex_bytes(new_join(member)->protocols.items->metadata),
              hex_bytes(member->assignment)));
    check_record(records[1], textf("%s=0003%016xffffffff%s", offset_key, 0x1234, hex_string("")),
                 since_ms, "");
    check_record(records[2], textf("%s00000002ffffffff", group_start), since_ms, "00000000");
    CHECK_TEXT(records[3], textf("%s=null", offset_key));
    CHECK_TEXT(records[4], textf("%s=null", group_key));
}

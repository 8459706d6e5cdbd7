/* settings.c - Dynamic settings: reading them, changing them, and editing their znodes by hand. */
#include "tests/support/settings.h"

#include "tests/support/support.h"

#define TOPIC OF_TOPIC("orders")
#define TOPIC_ZNODE "/config/topics/orders"
#define CLUSTER_ZNODE "/config/brokers/<default>"
#define VALUE(config) "{\"version\":1,\"config\":{" config "}}"

static int write_bytes(int broker, size_t len)
{
    return produce(broker, ORDERS, ACKS_LEADER, BATCH(long_word(len)))->error_code;
}

SCENARIO(settings, every_setting_is_described_with_its_true_source)
{
    CLUSTER(.brokers = 1, .settings = "log.retention.minutes=5");
    topic_create("orders", "1", "segment.ms=7000");

    CHECK_EQ(settings_describe(1, TOPIC)->configs.count, 36); /* As many as Kafka 3.9 has. */
    CHECK_TEXT(settings_show(1, TOPIC, "segment.ms"), "7000 from topic");
    CHECK_TEXT(settings_show(1, TOPIC, "retention.ms"), "300000 from file");
    CHECK_TEXT(settings_show(1, TOPIC, "cleanup.policy"), "delete from default");
    CHECK_TEXT(settings_show(1, TOPIC, "min.cleanable.dirty.ratio"), "0.5 from default");
    CHECK_TEXT(settings_show(1, OF_BROKER(1), "broker.id"), "1 from file");
    CHECK_TEXT(settings_show(1, OF_BROKER(1), "log.retention.minutes"), "5 from file");
    CHECK_TEXT(settings_show(1, OF_BROKER(1), "log.retention.ms"), "null from default");
    CHECK(settings_find(1, OF_BROKER(1), "log.dirs")->read_only);
    CHECK_EQ(settings_describe(1, OF_CLUSTER)->configs.count, 0);

    struct described_config *retention = settings_find(1, TOPIC, "retention.ms");
    CHECK_EQ(retention->type, 5);
    CHECK_CONTAINS(text_of(retention->documentation), "deleted");
    CHECK_EQ(retention->synonyms.count, 2);
    CHECK_TEXT(text_of(retention->synonyms.items[0].name), "log.retention.minutes");
    CHECK_TEXT(text_of(retention->synonyms.items[1].value), "168");

    CHECK_CODE(settings_describe(1, OF_TOPIC("nothing"))->error_code,
               ERR_UNKNOWN_TOPIC_OR_PARTITION);
    CHECK_CODE(settings_describe(1, OF_BROKER(2))->error_code, ERR_INVALID_REQUEST);
}

SCENARIO(settings, the_topic_beats_the_broker_which_beats_the_cluster_which_beats_the_file)
{
    CLUSTER(.brokers = 2, .settings = "message.max.bytes=1000");
    topic_create("orders", "1", NULL);
    CHECK_CODE(write_bytes(1, 1500), ERR_MESSAGE_TOO_LARGE);

    settings_edit(2, OF_CLUSTER, "message.max.bytes=2000");
    CHECK_TEXT(settings_show(1, TOPIC, "max.message.bytes"), "2000 from cluster");
    CHECK_TEXT(settings_show(1, OF_CLUSTER, "message.max.bytes"), "2000 from cluster");
    EVENTUALLY_EQ(write_bytes(1, 1500), ERR_NONE);

    settings_edit(1, OF_BROKER(1), "message.max.bytes=3000");
    CHECK_CODE(write_bytes(1, 2500), ERR_NONE);
    CHECK_TEXT(settings_show(1, TOPIC, "max.message.bytes"), "3000 from broker");
    CHECK_TEXT(settings_show(2, OF_BROKER(2), "message.max.bytes"), "2000 from cluster");

    settings_edit(1, TOPIC, "max.message.bytes=500");
    CHECK_CODE(write_bytes(1, 600), ERR_MESSAGE_TOO_LARGE);
    CHECK_TEXT(settings_show(2, TOPIC, "max.message.bytes"), "500 from topic");
    CHECK_TEXT(znode_read(TOPIC_ZNODE).data, VALUE("\"max.message.bytes\":\"500\""));
    CHECK_TEXT(znode_read("/config/changes/config_change_0000000002").data,
               "{\"version\":2,\"entity_path\":\"topics/orders\"}");

    settings_edit(2, TOPIC, "max.message.bytes");
    broker_stop(1);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    CHECK_CODE(write_bytes(1, 2500), ERR_NONE);
    CHECK_CODE(write_bytes(1, 3500), ERR_MESSAGE_TOO_LARGE);
}

SCENARIO(settings, lists_are_edited_in_place_and_alter_configs_replaces_everything)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", "segment.ms=7000");

    settings_edit(1, TOPIC, "cleanup.policy+=compact,delete");
    CHECK_TEXT(settings_show(1, TOPIC, "cleanup.policy"), "delete,compact from topic");
    settings_edit(1, TOPIC, "cleanup.policy-=delete");
    CHECK_TEXT(settings_show(1, TOPIC, "cleanup.policy"), "compact from topic");
    CHECK_TEXT(settings_show(1, TOPIC, "segment.ms"), "7000 from topic");

    struct create_topics_config config = {slice_of("retention.ms"), slice_of("9")};
    struct alter_configs_resource resource = {TOPIC.type, slice_of("orders"), {&config, 1}};
    struct alter_configs_response *response = broker_call(
        1, API_ALTER_CONFIGS, NEWEST, &(struct alter_configs_request){.resources = {&resource, 1}});
    CHECK_CODE(response->results.items->error_code, ERR_NONE);
    CHECK_TEXT(znode_read(TOPIC_ZNODE).data, VALUE("\"retention.ms\":\"9\""));
}

SCENARIO(settings, a_bad_edit_gets_kafkas_code_and_a_reason_and_changes_nothing)
{
    const struct {
        struct settings_of of;
        const char *edits;
        enum error_code code;
        const char *reason;
    } cases[] = {
        {TOPIC, "segment.ms=5 retention.ms=soon", ERR_INVALID_CONFIG, "retention.ms: 'soon'"},
        {TOPIC, "retention.sm=1", ERR_INVALID_CONFIG, "the nearest is retention.ms"},
        {TOPIC, "preallocate=true", ERR_INVALID_CONFIG, "preallocate is not implemented"},
        {TOPIC, "compression.type=brotli", ERR_INVALID_CONFIG, "use one of uncompressed, gzip"},
        {TOPIC, "cleanup.policy-=delete", ERR_INVALID_CONFIG, "one or more of delete, compact"},
        {TOPIC, "retention.ms+=1", ERR_INVALID_CONFIG, "retention.ms is not a list"},
        {TOPIC, "leader.replication.throttled.replicas=0", ERR_INVALID_CONFIG, "partition:broker"},
        {TOPIC, "min.compaction.lag.ms=9 max.compaction.lag.ms=8", ERR_INVALID_CONFIG, "exceed"},
        {TOPIC, "segment.ms=5 segment.ms=6", ERR_INVALID_REQUEST, "named twice"},
        {OF_TOPIC("nothing"), "segment.ms=5", ERR_UNKNOWN_TOPIC_OR_PARTITION, "does not exist"},
        {OF_TOPIC("a/b"), "segment.ms=5", ERR_INVALID_TOPIC_EXCEPTION, "name"},
        {OF_BROKER(1), "log.dirs=/a", ERR_INVALID_REQUEST, "log.dirs cannot change at run time"},
        {OF_BROKER(2), "log.roll.ms=5", ERR_INVALID_REQUEST, "this is broker 1"},
        {OF_CLUSTER, "retention.ms=5", ERR_INVALID_REQUEST, "the broker's is log.retention.ms"},
        {OF_CLUSTER, "num.io.threads=0", ERR_INVALID_REQUEST, "num.io.threads: '0' is not"},
        {OF_CLUSTER, "max.connection.creation.rate=5", ERR_INVALID_REQUEST, "rate cannot be set"},
        {{16, "1"}, "interval.ms=5", ERR_INVALID_REQUEST, "only topics, brokers and their loggers"},
    };

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        scenario_step("%s", cases[i].edits);
        struct alter_configs_result *result =
            settings_edit_result(1, new_settings_edit(cases[i].of, cases[i].edits));
        CHECK_CODE(result->error_code, cases[i].code);
        CHECK_CONTAINS(text_of(result->error_message), cases[i].reason);
    }

    scenario_step("validate_only");
    struct incremental_alter_configs_request *request = new_settings_edit(TOPIC, "segment.ms=5");
    request->validate_only = true;
    CHECK_CODE(settings_edit_result(1, request)->error_code, ERR_NONE);

    CHECK_TEXT(znode_read(TOPIC_ZNODE).data, VALUE(""));
    CHECK(!znode_exists(CLUSTER_ZNODE) && !znode_exists("/config/brokers/1"));
    CHECK(!znode_exists("/config/changes/config_change_0000000000"));
}

SCENARIO(settings, what_tunes_only_kafka_is_stored_described_and_warned_of)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", "message.format.version=0.10.0.0");
    CHECK(settings_find(1, OF_BROKER(1), "num.io.threads") == NULL);

    settings_edit(1, OF_CLUSTER, "num.io.threads=9 message.max.bytes=1000");
    settings_edit(1, OF_BROKER(1), "sasl.kerberos.service.name=logs");
    CHECK_TEXT(settings_show(1, OF_BROKER(1), "num.io.threads"), "9 from cluster");
    CHECK_TEXT(settings_show(1, OF_BROKER(1), "sasl.kerberos.service.name"), "logs from broker");
    CHECK_TEXT(settings_show(1, TOPIC, "message.format.version"), "0.10.0.0 from topic");
    CHECK_CONTAINS(znode_read(CLUSTER_ZNODE).data, "\"num.io.threads\":\"9\"");
    CHECK_CONTAINS(broker_log(1), "num.io.threads in " CLUSTER_ZNODE " has no effect");
    CHECK(strstr(broker_log(1), "unusable") == NULL);
    CHECK_CODE(write_bytes(1, 500), ERR_NONE);
    CHECK_CODE(write_bytes(1, 1500), ERR_MESSAGE_TOO_LARGE);

    settings_edit(1, OF_CLUSTER, "num.io.threads");
    CHECK(settings_find(1, OF_BROKER(1), "num.io.threads") == NULL);
}

SCENARIO(settings, edits_that_race_through_two_brokers_all_count)
{
    enum {
        EDITS = 16
    };
    const char *name = "leader.replication.throttled.replicas";
    struct client *clients[EDITS];
    const struct request_header *tickets[EDITS];

    CLUSTER(.brokers = 2);
    topic_create("orders", "1", NULL);
    for (int i = 0; i < EDITS; i++)
        clients[i] = broker_connect(1 + i % 2);
    for (int i = 0; i < EDITS; i++)
        tickets[i] = client_send(clients[i], API_INCREMENTAL_ALTER_CONFIGS, NEWEST,
                                 new_settings_edit(TOPIC, textf("%s+=%d:1", name, i)));
    for (int i = 0; i < EDITS; i++) {
        struct incremental_alter_configs_response *response =
            client_receive(clients[i], tickets[i]);
        CHECK_CODE(response->results.items->error_code, ERR_NONE);
    }
    CHECK_EQ(count_of(split(text_of(settings_find(2, TOPIC, name)->value), ",")), EDITS);
}

SCENARIO(settings, an_edit_in_a_browser_is_applied_and_garbage_keeps_the_last_good_value)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);

    znode_write(TOPIC_ZNODE, "{\n  \"config\": {\n    \"max.message.bytes\": \"500\"\n  }\n}\n");
    EVENTUALLY_EQ(write_bytes(1, 600), ERR_MESSAGE_TOO_LARGE);

    znode_write(TOPIC_ZNODE, VALUE("\"max.message.bytes\":\"lots\""));
    broker_await_log(1, "'lots' is not allowed");
    znode_write(TOPIC_ZNODE, "{\"config\":");
    broker_await_log(1, "it is not a JSON object");
    CHECK_TEXT(settings_show(1, TOPIC, "max.message.bytes"), "500 from topic");

    settings_edit(1, TOPIC, "segment.ms=7000");
    CHECK_TEXT(znode_read(TOPIC_ZNODE).data,
               VALUE("\"max.message.bytes\":\"500\",\"segment.ms\":\"7000\""));
    CHECK_CODE(write_bytes(1, 600), ERR_MESSAGE_TOO_LARGE);

    znode_write(CLUSTER_ZNODE, VALUE("\"log.cleanup.policy\":\"compact\""));
    EVENTUALLY_EQ(write_bytes(1, 10), ERR_INVALID_RECORD);
}

static int64_t start_of(const char *topic)
{
    return list_offsets(1, (struct topic_partition){topic, 0}, TIMESTAMP_EARLIEST)->offset;
}

SCENARIO(settings, a_broker_that_starts_on_garbage_deletes_nothing_under_its_defaults)
{
    const char *topics[] = {"garbage", "bad-value", "missing", "sound"};

    CLUSTER(.brokers = 1, .settings = "log.retention.ms=1 log.initial.task.delay.ms=0 "
                                      "log.retention.check.interval.ms=20");
    for (size_t i = 0; i < ARRAY_LEN(topics); i++) {
        topic_create(topics[i], "1", "retention.ms=-1 segment.bytes=100");
        write_words(1, (struct topic_partition){topics[i], 0}, ACKS_ALL, "a b c");
    }
    broker_stop(1);
    znode_write("/config/topics/garbage", "retention.ms=-1");
    znode_write("/config/topics/bad-value", VALUE("\"retention.ms\":\"for ever\""));
    znodes_delete((const char *[]){"/config/topics/missing", NULL});
    broker_start(1);
    broker_await_log(1, "nothing that it covers is deleted or compacted");
    for (size_t i = 0; i < ARRAY_LEN(topics); i++)
        AWAIT_LEADER(((struct topic_partition){topics[i], 0}), 1, "1");

    settings_edit(1, OF_TOPIC("sound"), "retention.ms");
    EVENTUALLY_EQ(start_of("sound"), 3);
    CHECK(client_hears_nothing(broker_connect(1))); /* Many more checks pass. */
    CHECK_EQ(start_of("garbage") + start_of("bad-value") + start_of("missing"), 0);

    znode_write("/config/topics/garbage", VALUE(""));
    EVENTUALLY_EQ(start_of("garbage"), 3);
}

SCENARIO(settings, an_edit_of_one_setting_does_not_stand_in_for_a_missing_znode)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", "retention.ms=-1");
    broker_stop(1);
    znodes_delete((const char *[]){TOPIC_ZNODE, NULL});
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");

    struct alter_configs_result *result = settings_edit_result(
        1, new_settings_edit(TOPIC, "leader.replication.throttled.replicas=0:1"));
    CHECK_CODE(result->error_code, ERR_INVALID_CONFIG);
    CHECK_CONTAINS(text_of(result->error_message), "AlterConfigs");
    CHECK(!znode_exists(TOPIC_ZNODE));

    struct create_topics_config config = {slice_of("retention.ms"), slice_of("-1")};
    struct alter_configs_resource resource = {TOPIC.type, slice_of("orders"), {&config, 1}};
    broker_call(1, API_ALTER_CONFIGS, NEWEST,
                &(struct alter_configs_request){.resources = {&resource, 1}});
    CHECK_TEXT(znode_read(TOPIC_ZNODE).data, VALUE("\"retention.ms\":\"-1\""));
}

SCENARIO(settings, a_compacted_topic_needs_keys_while_its_cleanup_is_held_off)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", "cleanup.policy=compact");
    broker_stop(1);
    znode_write(TOPIC_ZNODE, VALUE("\"cleanup.policy\":\"compact\",\"retention.ms\":\"soon\""));
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    broker_await_log(1, "nothing that it covers is deleted or compacted");
    CHECK_CODE(write_bytes(1, 10), ERR_INVALID_RECORD);
}

SCENARIO(settings, a_missing_znode_is_warned_of_unless_its_topic_was_deleted)
{
    struct slice name = slice_of("orders");
    struct delete_topics_request request = {.topic_names = {&name, 1}, .timeout_ms = PATIENCE_MS};

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    topic_create("kept", "1", NULL);
    broker_call(1, API_DELETE_TOPICS, 3, &request);
    EVENTUALLY(!znode_exists(TOPIC_ZNODE));

    znodes_delete((const char *[]){"/config/topics/kept", NULL});
    broker_await_log(1, "/config/topics/kept: it is missing");
    CHECK(strstr(broker_log(1), TOPIC_ZNODE ": it is missing") == NULL);
}

SCENARIO(settings, a_recreated_topic_has_its_own_settings)
{
    struct slice name = slice_of("orders");
    struct delete_topics_request request = {.topic_names = {&name, 1}, .timeout_ms = PATIENCE_MS};

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", "max.message.bytes=500");
    broker_call(1, API_DELETE_TOPICS, 3, &request);
    EVENTUALLY(!znode_exists("/brokers/topics/orders"));
    topic_create("orders", "1", "cleanup.policy=delete");

    CHECK_CODE(write_bytes(1, 600), ERR_NONE);
    settings_edit(1, TOPIC, "max.message.bytes=400");
    CHECK_CODE(write_bytes(1, 450), ERR_MESSAGE_TOO_LARGE);
}

SCENARIO(settings, lowering_min_insync_replicas_commits_what_was_waiting)
{
    CLUSTER(.brokers = 2);
    settings_edit(2, OF_CLUSTER, "min.insync.replicas=2");
    topic_create("orders", "2,1", NULL);
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK_CODE(produce(2, ORDERS, ACKS_ALL, BATCH("a"))->error_code, ERR_NOT_ENOUGH_REPLICAS);
    write_words(2, ORDERS, ACKS_LEADER, "b");
    CHECK_EQ(high_watermark(2, ORDERS), 0);

    settings_edit(2, OF_CLUSTER, "min.insync.replicas=1");
    EVENTUALLY_EQ(high_watermark(2, ORDERS), 1);
    write_words(2, ORDERS, ACKS_ALL, "c");
}

SCENARIO(settings, they_are_described_while_zookeeper_is_down_and_watched_again_afterwards)
{
    CLUSTER(.brokers = 2, .own_zookeeper = "");
    topic_create("orders", "1", "max.message.bytes=500");

    zookeeper_kill();
    CHECK_TEXT(settings_show(1, TOPIC, "max.message.bytes"), "500 from topic");
    CHECK_CODE(settings_describe(2, TOPIC)->error_code, ERR_REQUEST_TIMED_OUT);

    zookeeper_restart();
    controller_settle();
    znode_write(TOPIC_ZNODE, VALUE("\"max.message.bytes\":\"700\""));
    EVENTUALLY_EQ(write_bytes(1, 600), ERR_NONE);
}

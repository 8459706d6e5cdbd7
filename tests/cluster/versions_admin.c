/* versions_admin.c - The administrative APIs' part of versions.c. Each trial has a topic to itself.
 */
#include "tests/cluster/versions_admin.h"

#include "tests/support/support.h"

enum {
    TOPIC_RESOURCE = 2
};

static struct topic_partition fresh_topic(const char *settings)
{
    static int count;
    struct topic_partition partition = {textf("admin-%d", ++count), 0};

    topic_create(partition.topic, "1", settings);
    return partition;
}

static const char *setting_of(struct topic_partition partition, int version, const char *name)
{
    struct describe_configs_resource resource = {TOPIC_RESOURCE, slice_of(partition.topic),
                                                 names_parse(name)};
    struct describe_configs_response *response = broker_call(
        1, API_DESCRIBE_CONFIGS, version, &(struct describe_configs_request){{&resource, 1}});

    CHECK_EQ(response->results.count, 1);
    CHECK_CODE(response->results.items->error_code, ERR_NONE);
    CHECK_EQ(response->results.items->configs.count, 1);
    return text_of(response->results.items->configs.items->value);
}

/* Under an epoch that is over, so that the broker goes on serving the other trials. */
void try_controlled_shutdown(int version)
{
    struct controlled_shutdown_request request = {version >= 2 ? 1 : 99, broker_epoch(1) - 1};
    struct controlled_shutdown_response *response =
        broker_call(1, API_CONTROLLED_SHUTDOWN, version, &request);

    CHECK_CODE(response->error_code,
               version >= 2 ? ERR_STALE_BROKER_EPOCH : ERR_BROKER_NOT_AVAILABLE);
}

void try_delete_topics(int version)
{
    struct topic_partition partition = fresh_topic(NULL);
    struct delete_topics_request request = {
        {&(struct delete_topics_topic){slice_of(partition.topic)}, 1},
        names_parse(partition.topic),
        PATIENCE_MS};
    struct delete_topics_response *response = broker_call(1, API_DELETE_TOPICS, version, &request);

    CHECK_EQ(response->results.count, 1);
    CHECK_CODE(response->results.items->error_code, ERR_NONE);
    CHECK_CODE(metadata_of(1, partition.topic)->error_code, ERR_UNKNOWN_TOPIC_OR_PARTITION);
}

void try_delete_records(int version)
{
    struct topic_partition partition = fresh_topic(NULL);
    struct delete_records_topic topic = {slice_of(partition.topic),
                                         {&(struct delete_records_partition){0, 2}, 1}};

    write_words(1, partition, ACKS_ALL, "a b c");
    struct delete_records_response *response = broker_call(
        1, API_DELETE_RECORDS, version, &(struct delete_records_request){{&topic, 1}, PATIENCE_MS});
    CHECK_CODE(response->topics.items->partitions.items->error_code, ERR_NONE);
    CHECK_EQ(response->topics.items->partitions.items->low_watermark, 2);
}

void try_describe_configs(int version)
{
    CHECK_TEXT(setting_of(fresh_topic("retention.ms=123456789"), version, "retention.ms"),
               "123456789");
}

void try_alter_configs(int version)
{
    struct topic_partition partition = fresh_topic(NULL);
    struct create_topics_config setting = {slice_of("retention.bytes"), slice_of("777")};
    struct alter_configs_resource resource = {
        TOPIC_RESOURCE, slice_of(partition.topic), {&setting, 1}};
    struct alter_configs_response *response =
        broker_call(1, API_ALTER_CONFIGS, version, &(struct alter_configs_request){{&resource, 1}});

    CHECK_CODE(response->results.items->error_code, ERR_NONE);
    CHECK_TEXT(setting_of(partition, NEWEST, "retention.bytes"), "777");
}

void try_incremental_alter_configs(int version)
{
    struct topic_partition partition = fresh_topic("retention.ms=123456789");
    struct config_edit edit = {.name = slice_of("retention.bytes"), .value = slice_of("777")};
    struct incremental_alter_configs_resource resource = {
        TOPIC_RESOURCE, slice_of(partition.topic), {&edit, 1}};
    struct incremental_alter_configs_response *response =
        broker_call(1, API_INCREMENTAL_ALTER_CONFIGS, version,
                    &(struct incremental_alter_configs_request){{&resource, 1}});

    CHECK_CODE(response->results.items->error_code, ERR_NONE);
    CHECK_TEXT(setting_of(partition, NEWEST, "retention.bytes"), "777");
    CHECK_TEXT(setting_of(partition, NEWEST, "retention.ms"), "123456789");
}

void try_describe_log_dirs(int version)
{
    struct topic_partitions topic = {slice_of(ORDERS.topic), ids_parse("0")};
    struct describe_log_dirs_response *response = broker_call(
        1, API_DESCRIBE_LOG_DIRS, version, &(struct describe_log_dirs_request){{&topic, 1}});

    CHECK_EQ(response->results.count, 1);
    CHECK_EQ(response->results.items->topics.count, 1);
    CHECK_EQ(response->results.items->topics.items->partitions.items->size,
             replica_bytes(1, ORDERS).len);
    CHECK_EQ(response->results.items->total_bytes > 0, version >= 4);
}

void try_elect_leaders(int version)
{
    struct topic_partitions topic = {slice_of(ORDERS.topic), ids_parse("0")};
    struct elect_leaders_response *response = broker_call(
        1, API_ELECT_LEADERS, version,
        &(struct elect_leaders_request){.topics = {&topic, 1}, .timeout_ms = PATIENCE_MS});

    CHECK_EQ(response->topics.count, 1);
    CHECK_CODE(response->topics.items->partitions.items->error_code, ERR_ELECTION_NOT_NEEDED);
}

void try_alter_reassignments(int version)
{
    struct reassignment_topic cancellation = {slice_of(ORDERS.topic),
                                              {&(struct reassignment_partition){0}, 1}};
    struct alter_reassignments_response *response =
        broker_call(1, API_ALTER_REASSIGNMENTS, version,
                    &(struct alter_reassignments_request){PATIENCE_MS, {&cancellation, 1}});

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_CODE(response->topics.items->partitions.items->error_code,
               ERR_NO_REASSIGNMENT_IN_PROGRESS);
}

void try_list_reassignments(int version)
{
    struct list_reassignments_response *response = broker_call(
        1, API_LIST_REASSIGNMENTS, version, &(struct list_reassignments_request){PATIENCE_MS});

    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->topics.count, 0);
}

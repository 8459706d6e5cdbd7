/* retention.c - Old records leave every replica, by the topic's settings or on request. */
#include "tests/support/support.h"

#define PROMPT "log.retention.check.interval.ms=20 log.initial.task.delay.ms=0"
#define STARTS "log-start-offset-checkpoint"

static int64_t log_start(int broker, struct topic_partition partition)
{
    struct list_offsets_request *request = new_list_offsets(partition, TIMESTAMP_EARLIEST);

    request->replica_id = REPLICA_ID_INSPECTOR;
    return list_offsets_result(broker_call(broker, API_LIST_OFFSETS, NEWEST, request))->offset;
}

static struct delete_records_partition_result *
delete_records(int broker, struct topic_partition partition, int64_t offset, int32_t timeout_ms)
{
    struct delete_records_partition asked = {partition.index, offset};
    struct delete_records_topic topic = {slice_of(partition.topic), {&asked, 1}};
    struct delete_records_response *response =
        broker_call(broker, API_DELETE_RECORDS, NEWEST,
                    &(struct delete_records_request){{&topic, 1}, timeout_ms});

    CHECK(response->topics.count == 1 && response->topics.items->partitions.count == 1);
    return response->topics.items->partitions.items;
}

SCENARIO(retention, expired_records_leave_every_replica_but_only_once_committed)
{
    CLUSTER(.brokers = 2, .settings = PROMPT, .proxied = true);
    topic_create("orders", "1,2", "retention.ms=60000 file.delete.delay.ms=50");
    topic_create("witness", "1", "retention.ms=0");
    replication_hold(1, 2);
    produce(1, ORDERS, ACKS_LEADER, BATCH("a b", .timestamp = 1000));
    for (int pass = 1; pass <= 2; pass++) {
        write_words(1, (struct topic_partition){"witness", 0}, ACKS_ALL, "x");
        EVENTUALLY_EQ(log_start(1, (struct topic_partition){"witness", 0}), pass);
    }
    CHECK_EQ(log_start(1, ORDERS), 0);

    replication_release(1, 2);
    for (int broker = 1; broker <= 2; broker++) {
        EVENTUALLY_EQ(log_start(broker, ORDERS), 2);
        EVENTUALLY(!file_exists(textf("%s/%020d.log", replica_dir(broker, ORDERS), 0)));
        EVENTUALLY(count_of(replica_files(broker, ORDERS, ".deleted")) == 0);
    }
    CHECK_CODE(fetch(1, ORDERS, 1)->error_code, ERR_OFFSET_OUT_OF_RANGE);
    write_words(1, ORDERS, ACKS_ALL, "c");
    CHECK_TEXT(words_in(fetch(1, ORDERS, 2)->records.bytes), "c");
}

SCENARIO(retention, the_brokers_defaults_never_touch_a_topic_that_has_its_own)
{
    struct topic_partition witness = {"witness", 0};

    CLUSTER(.brokers = 1, .settings = "log.retention.ms=1 log.retention.check.interval.ms=1 "
                                      "log.initial.task.delay.ms=0");
    topic_create("orders", "1", "retention.ms=-1");
    topic_create("witness", "1", NULL);
    produce(1, ORDERS, ACKS_ALL, BATCH("a b", .timestamp = 1000));
    broker_stop(1);
    broker_start(1);
    AWAIT_LEADER(witness, 1, "1");
    write_words(1, witness, ACKS_ALL, "x");
    EVENTUALLY_EQ(log_start(1, witness), 1);
    CHECK_TEXT(read_words(1, ORDERS), "a b");
}

SCENARIO(retention, a_follower_that_fell_behind_the_start_catches_up)
{
    CLUSTER(.brokers = 2, .settings = PROMPT);
    topic_create("orders", "2,1", "segment.bytes=1024 retention.bytes=1024");
    write_words(2, ORDERS, ACKS_ALL, "0");
    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    write_words(2, ORDERS, ACKS_ALL, numbers(1, 50));
    EVENTUALLY(replica_bytes(2, ORDERS).len < 2048);
    CHECK(replica_bytes(2, ORDERS).len >= 1024);

    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    EVENTUALLY(replicas_identical(ORDERS, "1,2"));
    CHECK_EQ(log_start(1, ORDERS), log_start(2, ORDERS));
}

SCENARIO(delete_records, the_new_start_survives_a_failover_and_a_restart)
{
    CLUSTER(.brokers = 3, .settings = "replica.fetch.wait.max.ms=25000");
    topic_create("orders", "1,2,3", NULL);
    broker_stop(2);
    AWAIT_LEADER(ORDERS, 1, "1,3");
    produce(1, ORDERS, ACKS_ALL, BATCH("a b", .timestamp = 1000));
    produce(1, ORDERS, ACKS_ALL, BATCH("c d e", .timestamp = 2000));

    /* Within a batch, and with one replica away. */
    struct delete_records_partition_result *result = delete_records(1, ORDERS, 3, PATIENCE_MS / 2);
    CHECK_CODE(result->error_code, ERR_NONE);
    CHECK_EQ(result->low_watermark, 3);
    CHECK_EQ(log_start(3, ORDERS), 3);
    CHECK_EQ(replica_checkpoint(1, ORDERS, STARTS), 3);
    CHECK_EQ(list_offsets(1, ORDERS, 0)->offset, 3);
    CHECK_CODE(fetch(1, ORDERS, 2)->error_code, ERR_OFFSET_OUT_OF_RANGE);

    broker_start(2);
    AWAIT_LEADER(ORDERS, 1, "1,2,3");
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");
    CHECK_EQ(list_offsets(2, ORDERS, TIMESTAMP_EARLIEST)->offset, 3);
    CHECK_TEXT(words_in(fetch(2, ORDERS, 3)->records.bytes), "c d e");
    CHECK_EQ(delete_records(2, ORDERS, 1, PATIENCE_MS / 2)->low_watermark, 3);

    CHECK_EQ(delete_records(2, ORDERS, -1, PATIENCE_MS / 2)->low_watermark, 5);
    broker_start(1);
    EVENTUALLY_EQ(log_start(1, ORDERS), 5);
}

SCENARIO(delete_records, it_waits_for_a_live_follower_and_refuses_what_kafka_does)
{
    struct topic_partition table = {"table", 0};

    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    topic_create("table", "1", "cleanup.policy=compact");
    write_words(1, ORDERS, ACKS_ALL, "a b");
    replication_hold(1, 2);
    write_words(1, ORDERS, ACKS_LEADER, "c");

    CHECK_CODE(delete_records(1, ORDERS, 3, 0)->error_code, ERR_OFFSET_OUT_OF_RANGE);
    CHECK_CODE(delete_records(1, ORDERS, -2, 0)->error_code, ERR_OFFSET_OUT_OF_RANGE);
    CHECK_CODE(delete_records(2, ORDERS, 1, 0)->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
    CHECK_CODE(delete_records(1, table, 0, 0)->error_code, ERR_POLICY_VIOLATION);
    CHECK_CODE(delete_records(1, (struct topic_partition){"orders", 1}, 0, 0)->error_code,
               ERR_UNKNOWN_TOPIC_OR_PARTITION);
    CHECK_CODE(
        delete_records(1, (struct topic_partition){"__consumer_offsets", 0}, 0, 0)->error_code,
        ERR_INVALID_TOPIC_EXCEPTION);
    CHECK_EQ(log_start(1, ORDERS), 0);

    CHECK_CODE(delete_records(1, ORDERS, -1, QUIET_MS)->error_code, ERR_REQUEST_TIMED_OUT);
    CHECK_EQ(log_start(1, ORDERS), 2);
    replication_release(1, 2);
    CHECK_CODE(delete_records(1, ORDERS, 2, PATIENCE_MS / 2)->error_code, ERR_NONE);
}

SCENARIO(log_dirs, each_directory_lists_its_replicas_at_their_real_sizes)
{
    CLUSTER(.brokers = 1,
            .settings = textf("log.dirs=%s,%s", scratch_path("one"), scratch_path("two")));
    topic_create("orders", "1 1", "segment.bytes=1024");
    write_words(1, ORDERS, ACKS_ALL, numbers(0, 30));

    struct describe_log_dirs_request request = {0};
    struct describe_log_dirs_response *all =
        broker_call(1, API_DESCRIBE_LOG_DIRS, NEWEST, &request);
    CHECK_EQ(all->results.count, 2);
    EACH(dir, all->results) {
        CHECK(dir->usable_bytes > 0 && dir->total_bytes >= dir->usable_bytes);
        CHECK(dir->topics.count == 1 && dir->topics.items->partitions.count == 1);

        const struct log_dir_partition *replica = dir->topics.items->partitions.items;
        int64_t size = 0;
        for (char **path =
                 files_matching(textf("%s/orders-%d/*.log", text_of(dir->path), replica->index));
             *path != NULL; path++)
            size += (int64_t)file_bytes(*path).len;
        CHECK_EQ(replica->size, size);
        CHECK_EQ(size > 1024, replica->index == 0);
    }

    struct topic_partitions asked[] = {{slice_of("orders"), {(int32_t[]){1, 1, 9}, 3}},
                                       {slice_of("unknown"), {(int32_t[]){0}, 1}}};
    request.topics = (struct topic_partitions_list){asked, ARRAY_LEN(asked)};
    struct describe_log_dirs_response *some = broker_call(1, API_DESCRIBE_LOG_DIRS, 1, &request);
    size_t listed = 0;
    EACH(dir, some->results)
        EACH(topic, dir->topics)
            listed += topic->partitions.count;
    CHECK_EQ(listed, 1);
}

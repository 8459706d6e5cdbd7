/* disk_full.c - A log directory that runs out of room, and gets some back. */
#include "tests/support/alerts.h"
#include "tests/support/disk_faults.h"
#include "tests/support/settings.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#define RESERVE "log.dir.reserved.bytes=1000000"
#define NO_RESERVE "log.dir.reserved.bytes=0"
#define SEGMENTS "segment.bytes=500000"

enum {
    DISK_MEGABYTES = 8,
    RECORD_BYTES = 100000,
    RECORDS_MAX = 2000,
};

/* Broker 1 has the small disk. */
static void given_brokers(int count, const char *settings)
{
    CLUSTER(.brokers = 0, .settings = settings);
    small_disk_make(broker_data_dir(1), DISK_MEGABYTES);
    for (int id = count; id >= 1; id--)
        broker_start(id);
}

static int16_t offer(struct topic_partition partition, const char *word)
{
    return produce(1, partition, ACKS_ALL, BATCH(word))->error_code;
}

/* Returns how many records were acknowledged. */
static int64_t write_until_refused(struct topic_partition partition)
{
    const char *word = long_word(RECORD_BYTES);
    int64_t count = 0;
    int16_t code;

    while ((code = offer(partition, word)) == ERR_NONE)
        CHECK(++count < RECORDS_MAX);
    CHECK_CODE(code, ERR_KAFKA_STORAGE_ERROR);
    broker_await_log(1, "is full, and refuses records");
    return count;
}

static void expect_whole(int64_t count)
{
    struct slice bytes = replica_bytes(1, ORDERS);
    struct batch_list batches = batches_in(bytes);

    CHECK_EQ(batches.count, count);
    CHECK(batches.items[count - 1].data + batches.items[count - 1].size == bytes.data + bytes.len);
    CHECK_EQ(high_watermark(1, ORDERS), count);
    CHECK_EQ(batches_in(fetch(1, ORDERS, count - 1)->records.bytes).count, 1);
}

static int16_t delete_all_records(int broker)
{
    struct delete_records_partition asked = {0, -1};
    struct delete_records_topic topic = {slice_of("orders"), {&asked, 1}};
    struct delete_records_response *response = broker_call(
        broker, API_DELETE_RECORDS, NEWEST, &(struct delete_records_request){{&topic, 1}, 5000});

    return response->topics.items->partitions.items->error_code;
}

SCENARIO(disk_full, the_log_stays_whole_and_deleting_records_lets_writes_resume)
{
    given_brokers(1, NO_RESERVE);
    topic_create("orders", "1", SEGMENTS);
    int64_t count = write_until_refused(ORDERS);
    expect_whole(count);
    CHECK_CONTAINS(tool(1, "doctor"), "directory-full");

    EVENTUALLY_EQ(delete_all_records(1), ERR_NONE);
    EVENTUALLY_EQ(offer(ORDERS, "again"), ERR_NONE);
    CHECK_TEXT(words_in(fetch(1, ORDERS, count)->records.bytes), "again");
    CHECK_CONTAINS(broker_log(1), "has room again");
}

SCENARIO(disk_full, retention_makes_room_without_waiting_for_its_interval_or_the_delay)
{
    given_brokers(1, RESERVE);
    topic_create("orders", "1", SEGMENTS);
    write_until_refused(ORDERS);
    small_disk_fill(broker_data_dir(1));
    settings_edit(1, OF_TOPIC("orders"), "retention.bytes=1000000");
    EVENTUALLY_EQ(offer(ORDERS, "again"), ERR_NONE);
}

SCENARIO(disk_full, deleting_a_topic_makes_room_even_with_no_byte_free)
{
    given_brokers(1, RESERVE);
    topic_create("orders", "1", NULL);
    topic_create("hog", "1", NULL);
    write_until_refused((struct topic_partition){"hog", 0});
    EVENTUALLY(!file_exists(textf("%s/rookery-ballast", broker_data_dir(1))));
    small_disk_fill(broker_data_dir(1));
    CHECK_CODE(offer(ORDERS, "refused"), ERR_KAFKA_STORAGE_ERROR);

    EVENTUALLY(alert_path("directory-full@1:") != NULL);
    znode_write("/admin/delete_topics/hog", "");
    EVENTUALLY_EQ(offer(ORDERS, "a"), ERR_NONE);
    EVENTUALLY_TEXT(alert_names(), "");
    CHECK_TEXT(read_words(1, ORDERS), "a");
}

SCENARIO(disk_full, a_broker_stops_and_starts_on_a_disk_with_no_byte_free)
{
    given_brokers(1, RESERVE);
    topic_create("orders", "1", SEGMENTS);
    for (int i = 0; i < 12; i++)
        CHECK_CODE(offer(ORDERS, long_word(RECORD_BYTES)), ERR_NONE);
    small_disk_fill(broker_data_dir(1));
    EVENTUALLY(!file_exists(textf("%s/rookery-ballast", broker_data_dir(1))));

    for (int killed = 0; killed <= 1; killed++) {
        small_disk_fill(broker_data_dir(1));
        (killed ? broker_crash : broker_stop)(1);
        small_disk_fill(broker_data_dir(1));
        broker_start(1);
        AWAIT_LEADER(ORDERS, 1, "1");
        CHECK_CODE(offer(ORDERS, "refused"), ERR_KAFKA_STORAGE_ERROR);
        expect_whole(12);
    }
    small_disk_relieve(broker_data_dir(1));
    EVENTUALLY_EQ(offer(ORDERS, "again"), ERR_NONE);
}

/* The lag time is two minutes, so only the follower's own word can have taken it out. */
SCENARIO(disk_full, a_full_follower_leaves_the_isr_at_once_and_returns_when_it_has_room)
{
    given_brokers(2, RESERVE);
    topic_create("orders", "2,1", NULL);
    write_words(2, ORDERS, ACKS_ALL, "a");
    small_disk_fill(broker_data_dir(1));
    write_words(2, ORDERS, ACKS_ALL, long_word(RECORD_BYTES));
    AWAIT_LEADER(ORDERS, 2, "2");

    small_disk_relieve(broker_data_dir(1));
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK(replicas_identical(ORDERS, "1,2"));
}

SCENARIO(disk_full, a_full_leader_hands_over_and_gets_room_from_its_new_leaders_deletions)
{
    given_brokers(2, RESERVE);
    topic_create("orders", "1,2", SEGMENTS);
    EVENTUALLY(offer(ORDERS, long_word(RECORD_BYTES)) != ERR_NONE);
    AWAIT_LEADER(ORDERS, 2, "2");
    write_words(2, ORDERS, ACKS_ALL, "a");

    EVENTUALLY_EQ(delete_all_records(2), ERR_NONE);
    AWAIT_LEADER(ORDERS, 2, "1,2");
}

SCENARIO(disk_full, a_partition_that_found_no_room_is_made_once_there_is_some)
{
    given_brokers(1, RESERVE);
    small_disk_fill(broker_data_dir(1));
    EVENTUALLY(!file_exists(textf("%s/rookery-ballast", broker_data_dir(1))));
    small_disk_fill(broker_data_dir(1));
    znode_write("/brokers/topics/orders", "{\"partitions\":{\"0\":[1]}}");
    broker_await_log(1, "orders-0 is not served");

    small_disk_relieve(broker_data_dir(1));
    EVENTUALLY_EQ(offer(ORDERS, "a"), ERR_NONE);
}

SCENARIO(disk_full, a_quota_counts_as_full_though_the_disk_has_room)
{
    disk_faults_enable();
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    topic_create("witness", "1", "segment.bytes=100 flush.messages=1");
    write_words(1, (struct topic_partition){"witness", 0}, ACKS_ALL, "x y z");
    disk_fault_set(broker_data_dir(1), DISK_IS_OVER_QUOTA);
    CHECK_CODE(offer(ORDERS, "refused"), ERR_KAFKA_STORAGE_ERROR);
    CHECK_TEXT(read_words(1, ORDERS), "a");

    /* Only a look at the disk that finds it still full hurries retention. */
    settings_edit(1, OF_TOPIC("witness"), "retention.ms=0");
    broker_await_log(1, "witness-0: deleted");
    CHECK(strstr(broker_log(1), "has room again") == NULL);

    disk_fault_set(broker_data_dir(1), DISK_WORKS);
    EVENTUALLY_EQ(offer(ORDERS, "b"), ERR_NONE);
    CHECK_TEXT(read_words(1, ORDERS), "a b");
}

/* storage.c - The files of a log: how they grow, where they go, and how they are repaired. */
#include "common/base/endian.h"
#include "tests/support/support.h"

#include <sys/resource.h>

#define RECOVERY_POINTS "recovery-point-offset-checkpoint"

enum {
    INDEX_ENTRY_BYTES = 8
};

/* Records 0 to 99, a batch each, stamped a second apart, over several well-indexed segments. */
static void given_a_rolled_log(void)
{
    /* Logs are repaired before the topics' own settings are known, so this one is the broker's. */
    CLUSTER(.brokers = 1, .settings = "log.index.interval.bytes=200");
    topic_create("orders", "1", "segment.bytes=2048");
    for (int i = 0; i < 100; i++) {
        struct slice batch = BATCH(numbers(i, i + 1), .timestamp = 1000 * (i + 1));
        CHECK_EQ(produce(1, ORDERS, ACKS_ALL, batch)->base_offset, i);
    }
}

static void expect_every_record_is_found(void)
{
    for (int i = 0; i < 100; i++) {
        struct batch_list batches = batches_in(fetch(1, ORDERS, i)->records.bytes);

        CHECK(batches.count > 0);
        CHECK_EQ(batches.items->base_offset, i);
        CHECK_EQ(list_offsets(1, ORDERS, 1000 * (i + 1))->offset, i);
    }
    CHECK_TEXT(read_words(1, ORDERS), numbers(0, 100));
}

static void start_again(void)
{
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
}

SCENARIO(storage, segments_roll_at_their_size_and_read_as_one_log)
{
    given_a_rolled_log();
    char **segments = replica_files(1, ORDERS, ".log");

    CHECK(count_of(segments) >= 4);
    for (char **path = segments; *path != NULL; path++) {
        struct slice bytes = file_bytes(*path);

        CHECK(bytes.len <= 2048);
        CHECK_CONTAINS(*path, textf("/%020d.log", (int)batches_in(bytes).items->base_offset));
    }
    expect_every_record_is_found();
    CHECK_TEXT(consume_words(ORDERS), numbers(0, 100));

    broker_stop(1);
    start_again();
    expect_every_record_is_found();
}

SCENARIO(storage, a_clean_stop_leaves_the_files_that_kafka_would)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b c");
    const char *marker = textf("%s/.kafka_cleanshutdown", broker_data_dir(1));
    const char *dir = replica_dir(1, ORDERS);

    broker_stop(1);
    CHECK(file_exists(marker));
    const char *meta = file_text(textf("%s/meta.properties", broker_data_dir(1)));
    CHECK_CONTAINS(meta, "broker.id=1\n");
    CHECK_CONTAINS(meta, json_string_value(znode_member("/cluster/id", "id")));
    CHECK_EQ(replica_checkpoint(1, ORDERS, "replication-offset-checkpoint"), 3);
    CHECK_EQ(replica_checkpoint(1, ORDERS, RECOVERY_POINTS), 3);
    CHECK_TEXT(file_text(textf("%s/leader-epoch-checkpoint", dir)), "0\n1\n0 0\n");
    CHECK_TEXT(file_text(textf("%s/partition.metadata", dir)),
               textf("version: 0\ntopic_id: %s", uuid_format(topic_id_of("orders")).text));

    start_again();
    CHECK(!file_exists(marker));
}

SCENARIO(storage, partitions_spread_over_several_directories_and_stay_there)
{
    CLUSTER(.brokers = 0);
    broker_configure(1, textf("log.dirs=%s/one,%s/two", broker_home(1), broker_home(1)));
    broker_start(1);
    topic_create("orders", "1 1 1 1", NULL);
    for (struct topic_partition partition = ORDERS; partition.index < 4; partition.index++)
        write_words(1, partition, ACKS_ALL, textf("%d", partition.index));

    broker_stop(1);
    broker_configure(1, textf("log.dirs=%s/two,%s/one", broker_home(1), broker_home(1)));
    broker_start(1);
    topic_await("orders", 4);
    for (struct topic_partition partition = ORDERS; partition.index < 4; partition.index++)
        CHECK_TEXT(read_words(1, partition), textf("%d", partition.index));
    CHECK_EQ(count_of(files_matching(textf("%s/one/orders-*", broker_home(1)))), 2);
    CHECK_EQ(count_of(files_matching(textf("%s/two/orders-*", broker_home(1)))), 2);
}

SCENARIO(storage, a_directory_in_use_is_refused)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);

    broker_configure(2, textf("broker.id=1 log.dirs=%s", broker_data_dir(1)));
    const char *complaint = broker_start_refused(2);
    CHECK_CONTAINS(complaint, broker_data_dir(1));
    CHECK_CONTAINS(complaint, "lock");
    write_words(1, ORDERS, ACKS_ALL, "a");
}

SCENARIO(storage, another_brokers_directory_is_refused)
{
    CLUSTER(.brokers = 1);
    broker_stop(1);

    broker_configure(1, "broker.id=7");
    CHECK_CONTAINS(broker_start_refused(1), "broker.id");
}

SCENARIO(storage, a_torn_tail_is_cut_and_writing_goes_on)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b torn");
    broker_crash(1);
    replica_tear(1, ORDERS, 2);

    start_again();
    CHECK_CONTAINS(broker_log(1), textf("cutting %s at byte", replica_files(1, ORDERS, ".log")[0]));
    write_words(1, ORDERS, ACKS_ALL, "c");
    CHECK_TEXT(consume_words(ORDERS), "a b c");
    CHECK_TEXT(replica_words(1, ORDERS), "a b c");
}

SCENARIO(storage, recovery_cuts_at_the_first_bad_checksum)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a flipped later");
    broker_crash(1);
    const char *segment = replica_files(1, ORDERS, ".log")[0];
    struct slice bytes = file_bytes(segment);
    *(uint8_t *)memmem(bytes.data, bytes.len, "flipped", 7) ^= 1;
    file_replace(segment, bytes);

    start_again();
    write_words(1, ORDERS, ACKS_ALL, "b");
    CHECK_TEXT(read_words(1, ORDERS), "a b");
}

/* Whether it has entries, and each gives the position of the batch with its offset. */
static bool index_is_sound(const char *index_path, const char *segment_path)
{
    struct slice index = file_bytes(index_path);
    struct slice segment = file_bytes(segment_path);
    struct batch_list batches = batches_in(segment);
    struct slice entry;

    if (index.len == 0)
        return false;
    while (slice_take(&index, INDEX_ENTRY_BYTES, &entry)) {
        uint32_t number = load_be32(entry.data);

        if (number >= batches.count ||
            batches.items[number].data - segment.data != load_be32(entry.data + 4))
            return false;
    }
    return index.len == 0;
}

SCENARIO(storage, a_missing_or_damaged_index_is_rebuilt)
{
    given_a_rolled_log();
    broker_stop(1);
    char **segments = replica_files(1, ORDERS, ".log");
    char **indexes = replica_files(1, ORDERS, ".index");
    char **time_indexes = replica_files(1, ORDERS, ".timeindex");

    CHECK(count_of(indexes) >= 4);
    tree_remove(indexes[0]);
    file_replace(indexes[1], slice_of(long_word(5 * INDEX_ENTRY_BYTES)));
    file_append(indexes[2], slice_of("odd"));
    tree_remove(time_indexes[3]);

    start_again();
    expect_every_record_is_found();
    broker_stop(1);
    for (int i = 0; i < 3; i++) {
        scenario_step("%s", indexes[i]);
        CHECK(index_is_sound(indexes[i], segments[i]));
    }
    CHECK(file_bytes(time_indexes[3]).len > 0);
    CHECK_CONTAINS(broker_log(1),
                   textf("rebuilt the missing or damaged indexes of %s", segments[0]));
}

SCENARIO(storage, missing_or_garbled_checkpoints_are_made_again)
{
    given_a_rolled_log();
    broker_stop(1);
    const char *epochs = textf("%s/leader-epoch-checkpoint", replica_dir(1, ORDERS));
    const char *recovery_points = textf("%s/" RECOVERY_POINTS, broker_data_dir(1));

    tree_remove(epochs);
    tree_remove(textf("%s/replication-offset-checkpoint", broker_data_dir(1)));
    file_replace(recovery_points, slice_of("nonsense"));
    start_again();
    expect_every_record_is_found();
    CHECK_CONTAINS(broker_log(1), textf("%s is missing or damaged; rebuilding it", epochs));
    CHECK_CONTAINS(broker_log(1), recovery_points);
    CHECK_CONTAINS(broker_log(1), "replication-offset-checkpoint is missing");

    broker_stop(1);
    CHECK_CONTAINS(file_text(epochs), "\n0 0\n");
    CHECK_EQ(replica_checkpoint(1, ORDERS, RECOVERY_POINTS), 100);
    CHECK_EQ(replica_checkpoint(1, ORDERS, "replication-offset-checkpoint"), 100);
}

SCENARIO(storage, a_roll_is_checkpointed_without_waiting_for_the_interval)
{
    CLUSTER(.brokers = 1, .settings = "log.flush.offset.checkpoint.interval.ms=3600000");
    topic_create("orders", "1", "segment.bytes=2048");
    write_words(1, ORDERS, ACKS_ALL, long_word(1500));
    write_words(1, ORDERS, ACKS_ALL, long_word(1500));

    EVENTUALLY_EQ(replica_checkpoint(1, ORDERS, RECOVERY_POINTS), 1);
}

/* The recovery point is how far a log has been synced. A topic with no setting stays behind. */
static void expect_flushing(const char *topic_settings)
{
    struct topic_partition lazy = {"lazy", 0};

    CLUSTER(.brokers = 2, .settings = "log.flush.offset.checkpoint.interval.ms=100");
    topic_create("orders", "1,2", topic_settings);
    topic_create("lazy", "1,2", NULL);
    write_words(1, lazy, ACKS_ALL, "a b c");
    write_words(1, ORDERS, ACKS_ALL, "a b c");

    CHECK_TEXT(read_words(1, ORDERS), "a b c");
    for (int id = 1; id <= 2; id++) {
        EVENTUALLY_EQ(replica_checkpoint(id, ORDERS, RECOVERY_POINTS), 3);
        CHECK_EQ(replica_checkpoint(id, lazy, RECOVERY_POINTS), 0);
    }
}

SCENARIO(storage, flush_messages_1_syncs_every_record_on_leader_and_follower)
{
    expect_flushing("flush.messages=1");
}

SCENARIO(storage, flush_ms_syncs_a_log_that_has_gone_quiet)
{
    expect_flushing("flush.ms=200");
}

SCENARIO(storage, a_log_that_lacked_a_descriptor_is_created_once_there_is_one)
{
    struct rlimit usual;

    CLUSTER(.brokers = 2);
    topic_create("earlier", "1,2", NULL);
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, NULL, &usual) == 0);
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL) == 0);
    znode_write("/brokers/topics/orders", "{\"partitions\":{\"0\":[1,2]}}");
    broker_await_log(1, "orders-0 is not served");

    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, &usual, NULL) == 0);
    AWAIT_LEADER(ORDERS, 1, "1,2");
    write_words(1, ORDERS, ACKS_ALL, "a");
}

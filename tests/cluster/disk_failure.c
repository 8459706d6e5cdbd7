/* disk_failure.c - A log directory whose writes or syncs fail or hang. */
#include "common/zk/disk_znodes.h"
#include "tests/support/alerts.h"
#include "tests/support/disk_faults.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#define OTHER ((struct topic_partition){"other", 0})

static const char *dir_named(const char *name)
{
    return textf("%s/%s", broker_home(1), name);
}

/* Broker 1 leads orders-0 from its directory "one", and other-0 from "two". */
static void given_two_directories(const char *own_zookeeper, const char *topic_settings)
{
    disk_faults_enable();
    CLUSTER(.brokers = 0, .own_zookeeper = own_zookeeper);
    broker_configure(1, textf("log.dirs=%s,%s", dir_named("one"), dir_named("two")));
    for (int id = 3; id >= 1; id--)
        broker_start(id);
    topic_create("orders", "1,2", topic_settings);
    topic_create("other", "1,2", NULL);
    CHECK_CONTAINS(replica_dir(1, ORDERS), "/one/");
    write_words(1, ORDERS, ACKS_ALL, "a b");
    write_words(1, OTHER, ACKS_ALL, "x");
}

static const char *offline_replicas(int broker)
{
    return ids_text(metadata_of(broker, "orders")->partitions.items->offline_replicas);
}

static int16_t dir_error(const char *name)
{
    struct describe_log_dirs_response *response = broker_call(
        1, API_DESCRIBE_LOG_DIRS, NEWEST, MESSAGE_NEW(test_arena(), describe_log_dirs_request));

    EACH(result, response->results)
        if (slice_is(result->path, dir_named(name)))
            return result->error_code;
    FAIL("%s is not described", name);
}

static void expect_one_is_offline_and_two_works(const char *other_words)
{
    AWAIT_LEADER(ORDERS, 2, "2");
    EVENTUALLY_TEXT(offline_replicas(2), "1");
    CHECK_CODE(dir_error("one"), ERR_KAFKA_STORAGE_ERROR);
    CHECK_CODE(dir_error("two"), ERR_NONE);
    CHECK_CONTAINS(broker_log(1), textf("log directory %s is offline", dir_named("one")));
    CHECK(!file_exists(dir_named("two/orders-0")));
    write_words(status_of(OTHER).leader, OTHER, ACKS_ALL, "y");
    EVENTUALLY_TEXT(replica_words(1, OTHER), other_words);
}

static void fail_a_write(void)
{
    disk_fault_set(dir_named("one"), DISK_FAILS_WRITES);
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, BATCH("refused"))->error_code, ERR_KAFKA_STORAGE_ERROR);
    disk_fault_set(dir_named("one"), DISK_WORKS);
}

SCENARIO(disk_failure, a_failed_write_takes_one_directory_offline_until_a_restart)
{
    given_two_directories(NULL, NULL);
    fail_a_write();
    expect_one_is_offline_and_two_works("x y");
    CHECK_EQ(status_of(OTHER).leader, 1);
    CHECK_CODE(fetch(1, ORDERS, 0)->error_code, ERR_KAFKA_STORAGE_ERROR);
    CHECK_CONTAINS(tool(1, "doctor"), "directory-offline");
    EVENTUALLY_TEXT(alert_field("directory-lost@1:", "subject"), dir_named("one"));
    EVENTUALLY_TEXT(znode_children(PATH_LOG_DIR_EVENTS), "");
    topic_create("later", "1 1 1", NULL);
    CHECK_EQ(count_of(files_matching(dir_named("two/later-*"))), 3);

    broker_crash(3);
    controller_settle();
    expect_one_is_offline_and_two_works("x y y");
    write_words(2, ORDERS, ACKS_ALL, "c");

    broker_stop(1);
    CHECK(!file_exists(dir_named("one/.kafka_cleanshutdown")));
    CHECK(file_exists(dir_named("two/.kafka_cleanshutdown")));
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK_TEXT(replica_words(1, ORDERS), "a b c");
    EVENTUALLY(alert_path("directory-lost") == NULL);
}

SCENARIO(disk_failure, a_failed_sync_is_never_acknowledged)
{
    given_two_directories(NULL, "flush.messages=1");
    disk_fault_set(dir_named("one"), DISK_FAILS_SYNCS);
    CHECK_CODE(produce(1, ORDERS, ACKS_LEADER, BATCH("unsynced"))->error_code,
               ERR_NOT_LEADER_OR_FOLLOWER);
    expect_one_is_offline_and_two_works("x y");
}

SCENARIO(disk_failure, a_follower_whose_directory_fails_does_not_hold_up_writers)
{
    given_two_directories(NULL, NULL);
    topic_create("followed", "2,1", NULL);
    struct topic_partition followed = {"followed", 0};

    disk_fault_set(replica_dir(1, followed), DISK_FAILS_WRITES);
    write_words(2, followed, ACKS_ALL, "a");
    AWAIT_LEADER(followed, 2, "2");
}

SCENARIO(disk_failure, the_controller_is_told_once_zookeeper_is_back)
{
    given_two_directories("", NULL);
    zookeeper_kill();
    fail_a_write();
    broker_await_log(1, "is offline");
    write_words(1, OTHER, ACKS_ALL, "w");
    zookeeper_restart();
    expect_one_is_offline_and_two_works("x w y");
}

SCENARIO(disk_failure, a_topic_deleted_meanwhile_is_erased_when_the_directory_is_back)
{
    given_two_directories(NULL, NULL);
    fail_a_write();
    AWAIT_LEADER(ORDERS, 2, "2");
    znode_write("/admin/delete_topics/orders", "");
    EVENTUALLY(replica_dir(2, ORDERS) == NULL);
    topic_create("later", "1", NULL);
    CHECK(replica_dir(1, ORDERS) != NULL);

    broker_stop(1);
    broker_start(1);
    EVENTUALLY(replica_dir(1, ORDERS) == NULL);
}

SCENARIO(disk_failure, with_its_last_directory_the_broker_exits_and_counts_as_lossy)
{
    disk_faults_enable();
    CLUSTER(.brokers = 2);
    topic_create("orders", "1", "flush.messages=1");
    write_words(1, ORDERS, ACKS_ALL, "a");
    broker_stop(1);

    /* A start that fails is the only kind of exit that the harness expects, so this one is ours. */
    struct process *broker = process_new("doomed");
    process_start(broker, (const char *[]){ROOKERY_BINARY, "serve",
                                           textf("%s/server.properties", broker_home(1)), NULL});
    broker->may_exit = true;
    EVENTUALLY(strstr(file_text(broker->log_path), "1 partitions to lead") != NULL);
    disk_fault_set(broker_data_dir(1), DISK_FAILS_SYNCS);
    client_send(broker_connect(1), API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("b")));
    CHECK_EQ(process_wait(broker), 1);
    CHECK_CONTAINS(file_text(broker->log_path), "every log directory is offline");

    disk_fault_set(broker_data_dir(1), DISK_WORKS);
    size_t logged = strlen(broker_log(2));
    broker_start(1);
    CHECK_CONTAINS(broker_log(2) + logged, "and may have lost data");
    AWAIT_LEADER(ORDERS, 1, "1");
}

/* No mode of a file stops root, so a file takes the directory's place. */
static void make_unopenable(const char *name)
{
    REQUIRE(rename(dir_named(name), scratch_path(name)) == 0);
    file_replace(dir_named(name), slice_of(""));
}

SCENARIO(disk_failure, a_directory_that_cannot_be_opened_is_offline_and_its_logs_are_not_made_anew)
{
    given_two_directories(NULL, NULL);
    broker_stop(1);
    make_unopenable("one");
    broker_start(1);
    expect_one_is_offline_and_two_works("x y");
    CHECK_CODE(list_offsets(1, ORDERS, TIMESTAMP_LATEST)->error_code, ERR_KAFKA_STORAGE_ERROR);
    topic_create("later", "1", NULL);

    broker_stop(1);
    tree_remove(dir_named("one"));
    REQUIRE(rename(scratch_path("one"), dir_named("one")) == 0);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
}

SCENARIO(disk_failure, a_directory_that_fails_while_it_is_loaded_is_offline)
{
    given_two_directories(NULL, NULL);
    broker_stop(1);
    disk_fault_set(dir_named("one"), DISK_FAILS_SYNCS);
    broker_start(1);
    expect_one_is_offline_and_two_works("x y");
}

SCENARIO(disk_failure, a_broker_does_not_start_from_blank_directories_beside_an_offline_one)
{
    CLUSTER(.brokers = 1);
    broker_stop(1);
    make_unopenable("data");
    CHECK_CONTAINS(broker_start_refused(1), broker_data_dir(1));
    broker_configure(1, textf("log.dirs=%s,%s", broker_data_dir(1), dir_named("blank")));
    CHECK_CONTAINS(broker_start_refused(1), "no other log directory says which broker");
}

static void expect_the_acknowledgement_waits_for(int syncing_broker, enum acks acks)
{
    disk_faults_enable();
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", "flush.messages=1");
    write_words(1, ORDERS, ACKS_ALL, "a");
    struct client *writer = broker_connect(1);

    disk_fault_set(replica_dir(syncing_broker, ORDERS), DISK_HOLDS_SYNCS);
    const struct request_header *ticket =
        client_send(writer, API_PRODUCE, NEWEST, new_produce(ORDERS, acks, BATCH("b")));
    EVENTUALLY(disk_syncs_held() > 0);
    EVENTUALLY_TEXT(replica_words(2, ORDERS), "a b");
    CHECK(client_hears_nothing(writer));
    CHECK_EQ(high_watermark(1, ORDERS), 1);

    disk_fault_set(replica_dir(syncing_broker, ORDERS), DISK_WORKS);
    CHECK_CODE(produce_result(client_receive(writer, ticket))->error_code, ERR_NONE);
}

SCENARIO(flush_messages_1, acks_1_waits_for_the_leaders_sync)
{
    expect_the_acknowledgement_waits_for(1, ACKS_LEADER);
}

SCENARIO(flush_messages_1, acks_all_waits_for_the_leaders_sync)
{
    expect_the_acknowledgement_waits_for(1, ACKS_ALL);
}

SCENARIO(flush_messages_1, acks_all_waits_for_the_followers_sync)
{
    expect_the_acknowledgement_waits_for(2, ACKS_ALL);
}

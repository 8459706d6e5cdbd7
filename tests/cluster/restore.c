/* restore.c - `rookery metadata backup` and `restore`, when the disks are newer than either. */
#include "tests/support/support.h"

#define BACKUP scratch_path("backup.json")
#define ZOOKEEPER "--zookeeper", textf("%s%s", zookeeper_address(), zookeeper_chroot())
#define RESTORE(status, ...) OFFLINE(status, "metadata", "restore", BACKUP, ZOOKEEPER, __VA_ARGS__)
#define LATER ((struct topic_partition){"later", 0})

struct high_marks {
    int controller_epoch;
    int32_t leader_epoch;
    int64_t producer_id;
};

/* In the backup, broker 1 leads and both are in sync. */
static void given_a_backup(void)
{
    CLUSTER(.brokers = 2, .own_zookeeper = "/east");
    topic_create("orders", "1,2", "retention.ms=86400000");
    write_words(1, ORDERS, ACKS_ALL, "a");
    CHECK_CONTAINS(OFFLINE(0, "metadata", "backup", BACKUP, ZOOKEEPER), "CLUSTER-ID");
}

/* Then broker 2 alone acknowledges a record, and gets a new topic. Both end up stopped. */
static struct high_marks move_on_and_stop(void)
{
    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    broker_stop(2);
    broker_start(2);
    AWAIT_LEADER(ORDERS, 2, "2");
    struct batch_producer producer = new_idempotent_producer(2);
    CHECK_CODE(produce(2, ORDERS, ACKS_ALL, BATCH("b", .producer = &producer))->error_code,
               ERR_NONE);
    topic_create("later", "2", NULL);
    write_words(2, LATER, ACKS_ALL, "x");

    struct high_marks marks = {controller_epoch(), status_of(ORDERS).leader_epoch, producer.id};
    broker_stop(2);
    return marks;
}

static void expect_nothing_lost_or_repeated(struct high_marks marks)
{
    /* The backup's leader comes first, and must wait. */
    broker_start(1);
    controller_settle();
    CHECK_EQ(status_of(ORDERS).leader, -1);
    broker_start(2);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    write_words(2, ORDERS, ACKS_ALL, "c");
    CHECK_TEXT(read_words(2, ORDERS), "a b c");
    CHECK(replicas_identical(ORDERS, "1,2"));

    CHECK(controller_epoch() > marks.controller_epoch);
    CHECK(status_of(ORDERS).leader_epoch > marks.leader_epoch);
    CHECK(new_idempotent_producer(1).id > marks.producer_id);
    CHECK_CONTAINS(znode_read("/config/topics/orders").data, "86400000");
    CHECK_TEXT(replica_words(2, LATER), "x");
}

static const char *report_of(int broker)
{
    const char *path = scratch_path(textf("report-%d.json", broker));

    file_replace(path, slice_of(OFFLINE(0, "check", broker_data_dir(broker), "--json")));
    return path;
}

SCENARIO(restore, into_an_empty_zookeeper_loses_nothing_and_the_disks_bring_back_later_topics)
{
    given_a_backup();
    struct high_marks marks = move_on_and_stop();
    zookeeper_kill();
    zookeeper_wipe();
    zookeeper_restart();

    const char *preview = RESTORE(0, "--dry-run");
    CHECK_CONTAINS(preview, "add --execute");
    CHECK_CONTAINS(preview, "topics/orders has retention.ms=86400000");
    CHECK(znode_read_outside_chroot("/east").data == NULL);

    RESTORE(0, "--execute");
    expect_nothing_lost_or_repeated(marks);
    CHECK(!znode_exists("/brokers/topics/later"));

    broker_stop(1);
    broker_stop(2);
    CHECK_CONTAINS(RESTORE(0, "--disk", report_of(1), "--disk", report_of(2), "--execute"),
                   "topic later is known only from the disks");
    broker_start(1);
    broker_start(2);
    AWAIT_LEADER(LATER, 2, "2");
    EVENTUALLY_TEXT(read_words(2, LATER), "x");
    CHECK_CONTAINS(znode_read("/config/topics/later").data, "\"retention.ms\":\"-1\"");
    EVENTUALLY_EQ(status_of(ORDERS).isr.count, 2);
    EVENTUALLY_TEXT(read_words(status_of(ORDERS).leader, ORDERS), "a b c");
}

static const char *tombstone_of(const char *topic)
{
    return textf("/rookery/deleted_topics/%s", uuid_format(topic_id_of(topic)).text);
}

static void copy_tree(const char *from, const char *to)
{
    const char *argv[] = {"cp", "-a", scratch_path(from), scratch_path(to), NULL};

    CHECK_EQ(command_run(argv).exit_status, 0);
}

SCENARIO(restore, into_a_stale_zookeeper_loses_nothing_and_obeys_no_old_order)
{
    given_a_backup();
    const char *tombstone = tombstone_of("orders");
    copy_tree("zookeeper", "stale");
    struct high_marks marks = move_on_and_stop();
    zookeeper_kill();
    zookeeper_wipe();
    copy_tree("stale", "zookeeper");
    zookeeper_restart();

    /* The old sessions are back, with their registrations. */
    CHECK_CONTAINS(RESTORE(1, "--execute"), "is registered");
    broker_expire(1);
    broker_expire(2);
    znode_write("/admin/delete_topics/orders", "");
    znode_write(
        "/admin/reassign_partitions",
        "{\"version\":1,\"partitions\":[{\"topic\":\"orders\",\"partition\":0,\"replicas\":[1]}]}");
    znode_write("/rookery/deleted_topics", "");
    znode_write(tombstone, "");

    RESTORE(0, "--execute");
    expect_nothing_lost_or_repeated(marks);
    CHECK_TEXT(ids_text(replicas_of(ORDERS)), "1,2");
}

SCENARIO(restore, refuses_what_it_cannot_trust_and_finishes_what_was_interrupted)
{
    CLUSTER(.brokers = 0);
    CHECK_CONTAINS(OFFLINE(1, "metadata", "backup", BACKUP, ZOOKEEPER), "holds no cluster");
    CHECK(!file_exists(BACKUP));
    const char *dead = textf(LOOPBACK ":%d", port_reserve());
    CHECK_CONTAINS(
        OFFLINE(1, "metadata", "backup", BACKUP, "--zookeeper", dead, "--timeout", "300"), dead);

    broker_start(1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    OFFLINE(0, "metadata", "backup", BACKUP, ZOOKEEPER);
    CHECK_CONTAINS(RESTORE(1, "--execute"), "broker 1 is registered");
    broker_stop(1);

    const char *sound = file_text(BACKUP);
    const char *id = json_string_value(znode_member("/cluster/id", "id"));
    const char *replicas = strstr(sound, "\"replicas\"");
    file_replace(BACKUP, slice_of(textf("%.100s", sound)));
    CHECK_CONTAINS(RESTORE(1, "--execute"), "backup.json:");
    file_replace(BACKUP, slice_of(textf("%.*s\"replicas\":[[1,1]],\"was%s", (int)(replicas - sound),
                                        sound, replicas + 1)));
    CHECK_CONTAINS(RESTORE(1, "--execute"), "topic orders: partition 0: Duplicate");
    file_replace(BACKUP, slice_of(sound));
    CHECK_CONTAINS(RESTORE(1, "--disk", BACKUP, "--execute"), "not from `rookery check --json`");
    znode_write("/cluster/id", "{\"version\":\"1\",\"id\":\"another\"}");
    CHECK_CONTAINS(RESTORE(1, "--execute"), "holds cluster another");
    CHECK_EQ(controller_epoch(), 1);

    znode_write("/cluster/id", textf("{\"version\":\"1\",\"restoring\":\"%s\"}", id));
    CHECK_CONTAINS(broker_start_refused(1), "has not finished");
    CHECK_CONTAINS(RESTORE(0, "--execute", "--json"), "\"executed\": true");
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    EVENTUALLY_TEXT(read_words(1, ORDERS), "a");
}

SCENARIO(restore, follows_a_partition_that_has_moved_and_erases_no_later_namesake)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1", NULL);
    topic_create("later", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    OFFLINE(0, "metadata", "backup", BACKUP, ZOOKEEPER);

    znode_write(
        "/admin/reassign_partitions",
        "{\"version\":1,\"partitions\":[{\"topic\":\"orders\",\"partition\":0,\"replicas\":[2]}]}");
    AWAIT_LEADER(ORDERS, 2, "2");
    write_words(2, ORDERS, ACKS_ALL, "b");
    znode_write("/admin/delete_topics/later", "");
    EVENTUALLY(!znode_exists("/brokers/topics/later") &&
               !znode_exists("/admin/delete_topics/later"));
    topic_create("later", "1", NULL);
    write_words(1, LATER, ACKS_ALL, "x");
    broker_stop(1);
    broker_stop(2);

    zookeeper_use_shared(); /* A new chroot is as empty as a new server. */
    for (int id = 1; id <= 2; id++)
        broker_configure(id,
                         textf("zookeeper.connect=%s%s", zookeeper_address(), zookeeper_chroot()));

    /* Without the reports, broker 1 is told of the deleted topic, and holds its namesake. */
    RESTORE(0, "--execute");
    broker_start(1);
    broker_await_log(1, "later-0 is not served");
    broker_stop(1);
    CHECK_TEXT(replica_words(1, LATER), "x");

    RESTORE(0, "--disk", report_of(1), "--disk", report_of(2), "--execute");
    broker_start(1);
    broker_start(2);
    EVENTUALLY_TEXT(consume_words(ORDERS), "a b");
    EVENTUALLY_TEXT(consume_words(LATER), "x");
}

SCENARIO(restore, finishes_a_deletion_that_a_replica_has_missed)
{
    given_a_backup();
    const char *tombstone = tombstone_of("orders");
    broker_stop(2);
    znode_write("/admin/delete_topics/orders", "");
    EVENTUALLY(!znode_exists("/brokers/topics/orders") && !znode_exists("/config/topics/orders"));
    broker_stop(1);

    const char *output = RESTORE(0, "--disk", report_of(1), "--disk", report_of(2), "--execute");
    CHECK(!znode_exists("/brokers/topics/orders"));
    CHECK(!znode_exists("/config/topics/orders"));
    CHECK(znode_exists(tombstone));
    CHECK_CONTAINS(output, "topic orders was deleted");

    const char *log = textf("%s/orders-0", broker_data_dir(2));
    CHECK(file_exists(log));
    broker_start(1);
    broker_start(2);
    EVENTUALLY(!file_exists(log) && !znode_exists(tombstone));
}

/* As when an earlier restore, to another server, has brought the topic back. */
SCENARIO(restore, keeps_a_topic_that_has_outlived_its_tombstone)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
    const char *tombstone = tombstone_of("orders");
    broker_stop(1);
    OFFLINE(0, "metadata", "backup", BACKUP, ZOOKEEPER);
    znode_write(tombstone, "{\"version\":1,\"topic\":\"orders\",\"partitions\":1,\"brokers\":[1]}");

    json_t *backup = json_load_file(BACKUP, 0, NULL);
    json_object_set_new(backup, "taken_at_ms", json_integer(clock_wall_ms()));
    CHECK_EQ(json_dump_file(backup, BACKUP, 0), 0);
    json_decref(backup);

    CHECK_CONTAINS(RESTORE(0, "--execute"), "topic orders is kept");
    CHECK(!znode_exists(tombstone));
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    EVENTUALLY_TEXT(read_words(1, ORDERS), "a");
}

SCENARIO(restore, no_producer_id_is_repeated_when_the_restored_block_is_spoilt)
{
    CLUSTER(.brokers = 1);
    OFFLINE(0, "metadata", "backup", BACKUP, ZOOKEEPER);
    broker_stop(1);
    RESTORE(0, "--execute");
    broker_start(1);
    int64_t highest = new_idempotent_producer(1).id;

    const char *garbage[] = {"oops", ""};
    for (size_t i = 0; i < ARRAY_LEN(garbage); i++) {
        broker_stop(1);
        znode_write("/latest_producer_id_block", garbage[i]);
        broker_start(1);
        int64_t id = new_idempotent_producer(1).id;
        CHECK(id > highest);
        highest = id;
    }
}

/* log_dirs.c - Log directories that leave, join or come back between two starts of a broker. */
#include "tests/support/support.h"

#define LOSSY "before it is trusted to lead"

static const char *dir_named(const char *name)
{
    return textf("%s/%s", broker_home(1), name);
}

static void list_dirs(const char *first, const char *second)
{
    broker_configure(1, second == NULL
                            ? textf("log.dirs=%s", dir_named(first))
                            : textf("log.dirs=%s,%s", dir_named(first), dir_named(second)));
}

/* Broker 1 leads orders-0 from the first of its two directories. */
static void given_orders_in(const char *first, const char *second)
{
    CLUSTER(.brokers = 0);
    list_dirs(first, second);
    broker_start(2);
    broker_start(1);
    topic_create("orders", "1,2", "min.insync.replicas=2");
    CHECK_CONTAINS(replica_dir(1, ORDERS), dir_named(first));
    write_words(1, ORDERS, ACKS_ALL, "a b");
}

/* Starts broker 1, and returns once the controller has dealt with any loss. */
static bool starts_lossy(void)
{
    size_t logged = strlen(broker_log(1));

    broker_start(1);
    EVENTUALLY(count_of(files_matching(dir_named("*/rookery-loss"))) == 0);
    return strstr(broker_log(1) + logged, LOSSY) != NULL;
}

/* No mode of a file stops root, so a file takes the directory's place. */
static void take_away(const char *name)
{
    REQUIRE(rename(dir_named(name), scratch_path(name)) == 0);
    file_replace(dir_named(name), slice_of(""));
}

static void bring_back(const char *name)
{
    tree_remove(dir_named(name));
    REQUIRE(rename(scratch_path(name), dir_named(name)) == 0);
}

static void lose_orders_with_the_last_in_sync(void)
{
    given_orders_in("one", "two");
    broker_stop(2);
    AWAIT_LEADER(ORDERS, 1, "1");
    broker_stop(1);
    tree_remove(dir_named("one"));
}

static void expect_the_other_replica_restores_orders(void)
{
    CHECK(starts_lossy());
    broker_start(2);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK_TEXT(replica_words(1, ORDERS), "a b");
    broker_stop(1);
    CHECK(!starts_lossy());
}

SCENARIO(log_dirs, one_that_is_no_longer_listed_is_a_loss)
{
    lose_orders_with_the_last_in_sync();
    list_dirs("two", NULL);
    expect_the_other_replica_restores_orders();
}

SCENARIO(log_dirs, one_that_is_replaced_by_an_empty_one_is_a_loss)
{
    lose_orders_with_the_last_in_sync();
    expect_the_other_replica_restores_orders();
}

SCENARIO(log_dirs, one_that_was_added_is_missed_too_but_not_while_it_is_only_offline)
{
    given_orders_in("one", NULL);
    broker_stop(1);
    list_dirs("one", "two");
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    broker_stop(1);
    take_away("two");
    CHECK(!starts_lossy());
    broker_stop(1);
    list_dirs("one", NULL);
    CHECK(starts_lossy());
}

SCENARIO(log_dirs, those_with_no_record_of_each_other_open_whole_and_then_keep_one)
{
    given_orders_in("one", "two");
    broker_stop(1);
    for (char **path = files_matching(dir_named("*/rookery-sibling-*")); *path != NULL; path++)
        tree_remove(*path);
    list_dirs("two", "one");
    CHECK(!starts_lossy());
    broker_stop(1);
    list_dirs("one", NULL);
    CHECK(starts_lossy());
}

static void expect_the_log_made_meanwhile_wins(const char *first, const char *second)
{
    given_orders_in("one", "two");
    broker_stop(1);
    take_away("one");
    broker_start(1);
    znode_write("/admin/delete_topics/orders", "");
    EVENTUALLY_TEXT(znode_children("/brokers/topics"), "");
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "new");

    broker_stop(1);
    bring_back("one");
    list_dirs(first, second);
    CHECK(!starts_lossy());
    CHECK(!file_exists(dir_named("one/orders-0")));
    AWAIT_LEADER(ORDERS, 1, "1");
    write_words(1, ORDERS, ACKS_ALL, "newer");
    CHECK_TEXT(replica_words(1, ORDERS), "new newer");
    broker_stop(1);
    CHECK(!starts_lossy());
}

SCENARIO(log_dirs, a_topic_made_again_replaces_the_old_log_that_is_loaded_before_it)
{
    expect_the_log_made_meanwhile_wins("one", "two");
}

SCENARIO(log_dirs, a_topic_made_again_replaces_the_old_log_that_is_loaded_after_it)
{
    expect_the_log_made_meanwhile_wins("two", "one");
}

static void reassign_orders(const char *replicas)
{
    znode_write("/admin/reassign_partitions",
                textf("{\"version\":1,\"partitions\":[{\"topic\":\"orders\",\"partition\":0,"
                      "\"replicas\":[%s]}]}",
                      replicas));
    EVENTUALLY(!znode_exists("/admin/reassign_partitions"));
}

SCENARIO(log_dirs, a_log_that_was_used_while_its_successor_was_offline_is_not_erased)
{
    given_orders_in("one", "two");
    broker_stop(1);
    take_away("one");
    broker_start(1);
    reassign_orders("2");
    reassign_orders("2,1");
    CHECK(file_exists(dir_named("two/orders-0")));
    broker_stop(1);

    bring_back("one");
    take_away("two");
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    write_words(2, ORDERS, ACKS_ALL, "c");
    broker_stop(1);

    bring_back("two");
    CHECK_CONTAINS(broker_start_refused(1), "is in both");
    tree_remove(dir_named("two/orders-0"));
    broker_start(1);
    CHECK_TEXT(replica_words(1, ORDERS), "a b c");
    CHECK_EQ(count_of(files_matching(dir_named("*/rookery-absent-*"))), 0);
}

SCENARIO(log_dirs, a_log_that_comes_back_after_it_was_given_up_replaces_nothing)
{
    given_orders_in("one", "two");
    broker_stop(1);
    REQUIRE(rename(dir_named("one"), scratch_path("one")) == 0);
    list_dirs("two", NULL);
    broker_start(1);
    EVENTUALLY(replica_dir(1, ORDERS) != NULL);
    broker_stop(1);

    REQUIRE(rename(scratch_path("one"), dir_named("one")) == 0);
    file_replace(dir_named("one/orders-0/rookery-newest"), slice_of(""));
    list_dirs("one", "two");
    CHECK_CONTAINS(broker_start_refused(1), "is in both");
    CHECK(file_exists(dir_named("one/orders-0")) && file_exists(dir_named("two/orders-0")));
}

/* lossy.c - A broker that may have lost records is trusted again only after it has caught up. */
#include "tests/support/support.h"

/* Broker 1 dies as leader and last ISR member. Broker 2 holds every record, but is down. */
static void given_both_replicas_are_down(void)
{
    CLUSTER(.brokers = 3, .settings = "replica.high.watermark.checkpoint.interval.ms=100");
    topic_create("orders", "1,2", "min.insync.replicas=2");
    write_words(1, ORDERS, ACKS_ALL, numbers(0, 10));
    EVENTUALLY_EQ(replica_checkpoint(1, ORDERS, "replication-offset-checkpoint"), 10);
    broker_crash(2);
    AWAIT_LEADER(ORDERS, 1, "1");
    broker_crash(1);
    EVENTUALLY_EQ(status_of(ORDERS).leader, NO_BROKER);
}

static void expect_broker_1_waits_and_catches_up(void)
{
    broker_start(1);
    controller_settle();
    CHECK_EQ(status_of(ORDERS).leader, NO_BROKER);

    broker_start(2);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    EVENTUALLY_TEXT(read_words(2, ORDERS), numbers(0, 10));
    CHECK(replicas_identical(ORDERS, "1,2"));
}

SCENARIO(lossy, a_wiped_broker_does_not_lead_and_catches_up)
{
    given_both_replicas_are_down();
    tree_remove(broker_data_dir(1));
    size_t logged = strlen(broker_log(1));
    expect_broker_1_waits_and_catches_up();
    CHECK_CONTAINS(broker_log(1) + logged, textf("%s was empty. ", broker_data_dir(1)));
}

SCENARIO(lossy, a_broker_missing_one_log_does_not_lead_and_catches_up)
{
    given_both_replicas_are_down();
    tree_remove(replica_dir(1, ORDERS));
    expect_broker_1_waits_and_catches_up();
    CHECK_CONTAINS(broker_log(1), "orders-0 is missing, though it has a checkpoint");
}

SCENARIO(lossy, a_log_shorter_than_its_high_watermark_does_not_lead_and_catches_up)
{
    given_both_replicas_are_down();
    const char *segment = replica_files(1, ORDERS, ".log")[0];
    struct slice bytes = file_bytes(segment);

    bytes.len = batches_in(bytes).items[4].data - bytes.data; /* Nothing looks torn. */
    file_replace(segment, bytes);
    expect_broker_1_waits_and_catches_up();
}

SCENARIO(lossy, a_leader_that_restarts_at_once_with_a_cut_log_hands_over)
{
    CLUSTER(.brokers = 3, .settings_of[1] = NO_FAST_FAILOVER);
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, numbers(0, 10));

    broker_kill(1);
    replica_tear(1, ORDERS, 4);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    EVENTUALLY_TEXT(read_words(2, ORDERS), numbers(0, 10));
    CHECK(replicas_identical(ORDERS, "1,2"));
}

SCENARIO(lossy, when_all_are_lossy_the_longest_log_leads_once_all_are_back)
{
    CLUSTER(.brokers = 3, .settings = NO_FAST_FAILOVER);
    topic_create("orders", "1,2,3", "min.insync.replicas=2");
    write_words(1, ORDERS, ACKS_ALL, numbers(0, 10));
    for (int id = 3; id >= 1; id--)
        broker_kill(id);
    znodes_delete((const char *[]){"/brokers/ids/1", "/brokers/ids/2", "/brokers/ids/3",
                                   "/controller", NULL});
    replica_tear(1, ORDERS, 3);
    replica_tear(2, ORDERS, 9);
    replica_tear(3, ORDERS, 6);

    broker_start(1);
    broker_start(3);
    controller_settle();
    CHECK_EQ(status_of(ORDERS).leader, NO_BROKER);

    broker_start(2);
    AWAIT_LEADER(ORDERS, 2, "1,2,3");
    EVENTUALLY_TEXT(read_words(2, ORDERS), numbers(0, 9));
    EVENTUALLY(replicas_identical(ORDERS, "1,2,3"));
}

SCENARIO(lossy, a_broker_that_caught_up_is_trusted_again)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "2,1", NULL);
    write_words(2, ORDERS, ACKS_ALL, "a b");
    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    tree_remove(broker_data_dir(1));
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");

    /* A new controller reads every registration afresh. */
    broker_crash(3);
    controller_settle();
    broker_crash(2);
    AWAIT_LEADER(ORDERS, 1, "1");
    CHECK_TEXT(read_words(1, ORDERS), "a b");
}

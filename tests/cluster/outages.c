/* outages.c - ZooKeeper goes away for longer than a session, or every broker dies at once. */
#include "tests/support/proxy.h"
#include "tests/support/steady_writer.h"
#include "tests/support/support.h"

#define REFUNDS ((struct topic_partition){"refunds", 0})

struct load {
    struct steady_writer *writer;
    struct member *member;
    const char *trigger;
};

static struct load start_load(void)
{
    topic_create("orders", "1,2,3 2,3,1 3,1,2", "min.insync.replicas=2");
    topic_create("refunds", "1,2,3", "min.insync.replicas=2");
    topic_create(OFFSETS.topic, "2,3,1", NULL);
    struct member *member = member_enter(MEMBER("billing"));
    const char *trigger = textf("0 member: member %s joined", member->id);
    EVENTUALLY_TEXT(trigger_of("billing"), trigger);

    /* Each broker has taken a block, though no producer has asked. */
    EVENTUALLY(znode_read("/latest_producer_id_block").version >= 3);
    return (struct load){steady_writer_start("orders", 3), member, trigger};
}

static void expect_service(struct load load)
{
    struct producer *newcomer = producer_start("enable.idempotence=true");

    producer_send(newcomer, REFUNDS, "a b");
    producer_flush(newcomer);
    for (int id = 1; id <= 3; id++)
        CHECK(new_idempotent_producer(id).id >= 0);
    steady_writer_await(load.writer);
    CHECK_CODE(member_commit(load.member, ORDERS, 7), ERR_NONE);
}

static int16_t heartbeat_anew(struct member *member)
{
    member_reconnect(member);
    return member_heartbeat(member);
}

static void expect_no_failed_write_and_no_rebalance(struct load load)
{
    for (struct topic_partition each = {"orders", 0}; each.index < 3; each.index++)
        EVENTUALLY_EQ(status_of(each).isr.count, 3);
    steady_writer_stop(load.writer);
    EVENTUALLY_EQ(heartbeat_anew(load.member), ERR_NONE); /* In its old generation. */
    CHECK_TEXT(trigger_of("billing"), load.trigger);
    CHECK_EQ(committed("billing", ORDERS), 7);
    CHECK_TEXT(consume_words(REFUNDS), "a b");
}

SCENARIO(outages, zookeeper_is_down_for_longer_than_a_session)
{
    CLUSTER(.brokers = 3, .own_zookeeper = "", .settings = QUICK_GROUPS SHORT_SESSION);
    struct load load = start_load();

    zookeeper_kill();
    for (int64_t until_ms = clock_monotonic_ms() + SHORT_SESSION_MS;
         clock_monotonic_ms() <= until_ms;)
        steady_writer_await(load.writer);
    expect_service(load);

    /* A server gives each session its full timeout again, but a slow start may use that up. */
    zookeeper_restart();
    for (int id = 1; id <= 3; id++)
        EVENTUALLY(strstr(broker_log(id), "resumed ZooKeeper session") ||
                   strstr(broker_log(id), "has expired"));
    EVENTUALLY_TEXT(znode_children("/brokers/ids"), "1 2 3");
    expect_no_failed_write_and_no_rebalance(load);
}

SCENARIO(outages, every_session_expires_while_zookeeper_is_out_of_reach)
{
    CLUSTER(.brokers = 0, .settings = QUICK_GROUPS SHORT_SESSION);
    struct proxy *proxy = proxy_start(zookeeper_port());
    for (int id = 3; id >= 1; id--) {
        broker_configure(id, textf("zookeeper.connect=" LOOPBACK ":%d%s", proxy_port(proxy),
                                   zookeeper_chroot()));
        broker_start(id);
    }
    struct load load = start_load();

    proxy_cut(proxy, true);
    EVENTUALLY_TEXT(znode_children("/brokers/ids"), "");
    expect_service(load);

    proxy_cut(proxy, false);
    EVENTUALLY_TEXT(znode_children("/brokers/ids"), "1 2 3");
    controller_settle();
    expect_no_failed_write_and_no_rebalance(load);
}

/* The leader is killed last, so the others' evictions may leave it alone in the ISR. It is also the
 * first one back. */
static void kill_all_and_return(void (*damage)(void))
{
    CLUSTER(.brokers = 3, .settings = SHORT_SESSION);
    topic_create("orders", "3,2,1", "min.insync.replicas=2");
    write_words(3, ORDERS, ACKS_ALL, numbers(0, 10));
    for (int id = 1; id <= 3; id++)
        broker_await_watched(id);

    broker_kill(1);
    broker_kill(2);
    broker_kill(3);
    damage();
    for (int id = 3; id >= 1; id--)
        broker_start(id);
    EVENTUALLY_EQ(status_of(ORDERS).isr.count, 3);
    EVENTUALLY_TEXT(read_words(status_of(ORDERS).leader, ORDERS), numbers(0, 10));
    EVENTUALLY(replicas_identical(ORDERS, "1,2,3"));
}

static void tear_the_leaders_tail(void)
{
    replica_tear(3, ORDERS, 4);
}

static void wipe_the_leaders_disk(void)
{
    tree_remove(broker_data_dir(3));
}

SCENARIO(outages, all_are_killed_and_the_leader_returns_with_a_torn_tail)
{
    kill_all_and_return(tear_the_leaders_tail);
}

SCENARIO(outages, all_are_killed_and_the_leader_returns_with_an_empty_disk)
{
    kill_all_and_return(wipe_the_leaders_disk);
}

/* wrong_guesses.c - Who must not be evicted, and what becomes of one that is by mistake. */
#include "tests/support/proxy.h"
#include "tests/support/support.h"

#define EVICTION "evicted_epoch" /* Only that write holds it. */

static const char *fast_failover_of(int id)
{
    return znode_field(textf("/brokers/ids/%d", id), "fast_failover");
}

/* Broker 3, which holds no replica, is killed. Once that is dealt with, so is what came before. */
static void await_a_later_eviction(void)
{
    broker_kill(3);
    EVENTUALLY_EQ(broker_epoch(3), -1);
}

static void given_four_watched_brokers(const char *settings_of_1, bool proxied)
{
    CLUSTER(.brokers = 4, .settings_of[1] = settings_of_1, .proxied = proxied);
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    broker_await_watched(3);
}

SCENARIO(wrong_guesses, a_registration_without_the_flag_as_javas_are_is_never_deleted)
{
    given_four_watched_brokers(NO_FAST_FAILOVER, false);
    int64_t epoch = broker_epoch(1);
    CHECK_TEXT(fast_failover_of(1), MISSING);

    broker_kill(1);
    await_a_later_eviction();
    CHECK_EQ(broker_epoch(1), epoch);

    broker_start(1); /* Nor does it wait for its old session. */
    AWAIT_LEADER(ORDERS, 1, "1,2");
}

SCENARIO(wrong_guesses, a_connection_that_breaks_is_no_evidence_and_is_made_again)
{
    given_four_watched_brokers(NULL, true);
    int64_t epoch = broker_epoch(1);
    broker_await_watched(1);

    proxy_trap(broker_proxy(1), "rookery-lookout-4");
    proxy_cut(broker_proxy(1), false);
    proxy_decide(broker_proxy(1), PROXY_LOSE_REQUEST); /* Accepted, and then reset. */
    proxy_cut(broker_proxy(1), false);
    controller_settle();
    CHECK_EQ(broker_epoch(1), epoch);

    proxy_cut(broker_proxy(1), true);
    broker_await_log(4, "broker 1 refuses connections");
    proxy_cut(broker_proxy(1), false);
}

SCENARIO(wrong_guesses, an_address_that_never_answered_is_no_evidence)
{
    given_four_watched_brokers(NULL, false);
    broker_configure(5, textf("advertised.listeners=PLAINTEXT://" LOOPBACK ":%d", port_reserve()));
    broker_launch(5);
    broker_await_log(4, "to broker 5 failed");
    int64_t epoch = broker_epoch(5);

    broker_kill(5);
    await_a_later_eviction();
    CHECK_EQ(broker_epoch(5), epoch);
}

static void refuse_in_front_of(int id)
{
    int64_t epoch = broker_epoch(id);

    write_words(id, ORDERS, ACKS_ALL, "a b");
    broker_await_watched(id);
    proxy_cut(broker_proxy(id), true);
    EVENTUALLY(broker_epoch(id) > epoch);
    epoch = broker_epoch(id);
    CHECK_TEXT(fast_failover_of(id), MISSING);
    broker_await_log(id, "took this broker for crashed");
    EVENTUALLY_EQ(
        fetch_result(broker_call(id, API_FETCH, NEWEST, new_fetch(ORDERS, 0)))->error_code,
        ERR_NOT_LEADER_OR_FOLLOWER);

    /* If it was back before the controller looked, it leads again, in a new epoch. */
    proxy_cut(broker_proxy(id), false);
    controller_settle();
    int leader = status_of(ORDERS).leader;
    AWAIT_LEADER(ORDERS, leader, "1,2,3");
    CHECK(status_of(ORDERS).leader_epoch > 0);
    write_words(leader, ORDERS, ACKS_ALL, "c");

    broker_start(4);
    broker_await_watched(4);
    proxy_cut(broker_proxy(id), true);
    broker_kill(4);
    proxy_cut(broker_proxy(4), true); /* While it accepts, it hides the crash. */
    EVENTUALLY_EQ(broker_epoch(4), -1);
    proxy_cut(broker_proxy(id), false);
    CHECK_EQ(broker_epoch(id), epoch);
    CHECK_TEXT(consume_words(ORDERS), "a b c");
}

SCENARIO(wrong_guesses, a_wrongly_evicted_leader_steps_down_returns_and_is_not_evicted_again)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2,3", NULL);
    refuse_in_front_of(1);
}

SCENARIO(wrong_guesses, so_does_a_wrongly_deposed_controller)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "3,2,1", NULL);
    refuse_in_front_of(3);
    CHECK(controller_epoch() > 1);
}

SCENARIO(wrong_guesses, edits_by_hand_do_not_turn_fast_failover_off)
{
    CLUSTER(.brokers = 2);
    int64_t epoch = broker_epoch(1);

    znodes_delete((const char *[]){"/brokers/ids/1", NULL});
    EVENTUALLY(broker_epoch(1) > epoch);
    broker_await_watched(1);
    znode_delete_tree("/rookery/incarnations");
    broker_kill(1);
    EVENTUALLY_EQ(broker_epoch(1), -1);
}

SCENARIO(wrong_guesses, a_clean_stop_is_no_crash)
{
    given_four_watched_brokers(NULL, false);
    broker_await_watched(1);

    broker_stop(1);
    await_a_later_eviction();
    CHECK(strstr(broker_log(4), "broker 1 refuses") == NULL);
}

SCENARIO(wrong_guesses, a_hung_leader_is_left_to_its_session)
{
    given_four_watched_brokers(SHORT_SESSION, false);
    broker_await_watched(1);

    broker_pause(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK(strstr(broker_log(4), "broker 1 refuses") == NULL);
    broker_resume(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK_TEXT(fast_failover_of(1), "true");
}

/* Broker 2 has seen broker 1 die, and its write is held up on the way to ZooKeeper. */
static struct proxy *given_an_eviction_on_its_way(int controller)
{
    CLUSTER(.brokers = 0);
    struct proxy *proxy = proxy_start(zookeeper_port());

    broker_configure(
        2, textf("zookeeper.connect=" LOOPBACK ":%d%s", proxy_port(proxy), zookeeper_chroot()));
    /* In its first life a broker is lossy, and rewrites its znode. Later ones stay at version 0. */
    broker_start(1);
    topic_create("first", "1", NULL);
    broker_stop(1);
    broker_start(controller);
    broker_start(controller == 1 ? 2 : 1);
    topic_create("orders", "1,2", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    broker_await_watched(1);
    proxy_trap(proxy, EVICTION);
    broker_kill(1);
    EVENTUALLY(proxy_has_caught(proxy));
    return proxy;
}

static void restart_ahead_of_the_eviction(int controller)
{
    struct proxy *proxy = given_an_eviction_on_its_way(controller);
    int64_t epoch = broker_epoch(1);
    int32_t version = znode_read("/brokers/ids/1").version;

    broker_launch(1);
    EVENTUALLY(broker_epoch(1) > epoch);
    epoch = broker_epoch(1);
    CHECK_EQ(znode_read("/brokers/ids/1").version, version); /* So that cannot tell them apart. */

    proxy_decide(proxy, PROXY_DELIVER);
    broker_await_watched(1); /* By a read that was behind the write. */
    CHECK_EQ(broker_epoch(1), epoch);
    AWAIT_LEADER(ORDERS, 1, "1,2");
}

SCENARIO(wrong_guesses, a_late_eviction_spares_a_restarted_broker)
{
    restart_ahead_of_the_eviction(2);
}

SCENARIO(wrong_guesses, a_late_takeover_spares_a_restarted_controller)
{
    restart_ahead_of_the_eviction(1);
}

SCENARIO(wrong_guesses, an_eviction_by_a_deposed_controller_is_fenced)
{
    struct proxy *proxy = given_an_eviction_on_its_way(2);

    /* The next controller has never heard from broker 1, so it has no evidence of its own. */
    broker_launch(3);
    broker_await_log(3, "is serving");
    znodes_delete((const char *[]){"/controller", NULL});
    EVENTUALLY_EQ(controller_id(), 3);
    proxy_decide(proxy, PROXY_DELIVER);
    broker_await_log(2, "no longer the controller");
    CHECK(broker_epoch(1) != -1);
}

static void lose_the_eviction(int controller, enum proxy_fate fate)
{
    proxy_decide(given_an_eviction_on_its_way(controller), fate);
    AWAIT_LEADER(ORDERS, 2, "2");
    CHECK_CONTAINS(broker_log(2), "lost the connection to ZooKeeper");
    EVENTUALLY_TEXT(read_words(2, ORDERS), "a b");
}

SCENARIO(wrong_guesses, a_lost_eviction_is_repeated)
{
    lose_the_eviction(2, PROXY_LOSE_REQUEST);
}

SCENARIO(wrong_guesses, an_eviction_whose_reply_is_lost_takes_effect)
{
    lose_the_eviction(2, PROXY_LOSE_REPLY);
}

SCENARIO(wrong_guesses, a_lost_takeover_is_repeated)
{
    lose_the_eviction(1, PROXY_LOSE_REQUEST);
}

SCENARIO(wrong_guesses, a_takeover_whose_reply_is_lost_takes_effect)
{
    lose_the_eviction(1, PROXY_LOSE_REPLY);
}

/* throttles.c - Replication throttles, on the leader's side and on the follower's. */
#include "tests/support/settings.h"
#include "tests/support/support.h"

#define PAYMENTS ((struct topic_partition){"payments", 0})

enum {
    BATCHES = 20,
    BATCH_BYTES = 10000,
};

/* Broker 2 leads two topics, and broker 1 is behind on both. Only orders is throttled. */
static void given_a_throttled_follower_behind(const char *side, int replica, int64_t rate)
{
    CLUSTER(.brokers = 2, .settings = "auto.leader.rebalance.enable=false");
    topic_create("orders", "2,1", textf("%s.replication.throttled.replicas=0:%d", side, replica));
    topic_create("payments", "2,1", textf("%s.replication.throttled.replicas=1:%d", side, replica));
    settings_edit(2, OF_CLUSTER, textf("%s.replication.throttled.rate=%ld", side, rate));

    broker_stop(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    AWAIT_LEADER(PAYMENTS, 2, "2");
    for (int i = 0; i < BATCHES; i++) {
        write_words(2, ORDERS, ACKS_ALL, long_word(BATCH_BYTES));
        write_words(2, PAYMENTS, ACKS_ALL, long_word(BATCH_BYTES));
    }
}

static void check_only_the_lagging_replica_is_held(const char *side, int replica)
{
    given_a_throttled_follower_behind(side, replica, 1);
    broker_start(1);
    AWAIT_LEADER(PAYMENTS, 2, "1,2");
    write_words(2, PAYMENTS, ACKS_ALL, numbers(0, 50));
    CHECK(client_hears_nothing(broker_connect(1))); /* Time in which to overstep. */
    CHECK(log_end(1, ORDERS) <= 1);

    scenario_step("the rate is lifted");
    settings_edit(2, OF_CLUSTER, textf("%s.replication.throttled.rate", side));
    AWAIT_LEADER(ORDERS, 2, "1,2");

    scenario_step("it is in sync");
    settings_edit(1, OF_CLUSTER, textf("%s.replication.throttled.rate=1", side));
    for (int i = 0; i < BATCHES; i++)
        write_words(2, ORDERS, ACKS_ALL, long_word(BATCH_BYTES));
    CHECK_EQ(log_end(1, ORDERS), 2 * BATCHES);
}

static void check_the_rate_is_kept(const char *side, int replica)
{
    given_a_throttled_follower_behind(side, replica, BATCHES * BATCH_BYTES / 2);
    int64_t started_at_ms = clock_monotonic_ms();

    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK(clock_monotonic_ms() - started_at_ms >= 1700); /* Two seconds, less a portion or two. */
}

SCENARIO(throttles, a_leader_holds_back_only_a_listed_follower_that_is_behind)
{
    check_only_the_lagging_replica_is_held("leader", 2);
}

SCENARIO(throttles, a_follower_holds_back_only_a_listed_replica_that_is_behind)
{
    check_only_the_lagging_replica_is_held("follower", 1);
}

SCENARIO(throttles, a_leader_sends_no_faster_than_its_rate)
{
    check_the_rate_is_kept("leader", 2);
}

SCENARIO(throttles, a_follower_fetches_no_faster_than_its_rate)
{
    check_the_rate_is_kept("follower", 1);
}

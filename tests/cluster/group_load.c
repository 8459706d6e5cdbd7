/* group_load.c - Many members in one group, and many groups. */
#include "tests/support/support.h"

#include <sys/resource.h>

enum {
    SEED = 1,
    CROWD = 200,
    CROWD_PARTITIONS = 48,
    CHURN_MS = 60000,

    GROUPS = 1000,
    CONNECTIONS = 50,
    BUSY_MS = 6000,

    /* The limits in docs/zookeeper.md. */
    VIEW_WRITES_PER_SECOND = 10,
    WRITES_PER_REBALANCE = 4,
};

/* Each of librdkafka's handles takes about ten. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;

    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static struct consumer *join_crowd(void)
{
    return consumer_start("crowd", "orders",
                          "session.timeout.ms=10000 heartbeat.interval.ms=500 "
                          "auto.commit.interval.ms=500 fetch.wait.max.ms=500 "
                          "topic.metadata.refresh.interval.ms=300000");
}

static void poll_for(int duration_ms)
{
    int64_t since_ms = clock_monotonic_ms();

    do
        consumers_poll();
    while (clock_monotonic_ms() - since_ms < duration_ms && keep_waiting(since_ms));
}

SCENARIO(group_load, after_200_members_come_and_go_each_partition_has_an_owner_and_all_is_read)
{
    struct consumer *crowd[CROWD];
    unsigned random = SEED;
    int written = 0;

    allow_many_descriptors();
    CLUSTER(.brokers = 1, .settings = QUICK_GROUPS);
    topic_create_spread("orders", CROWD_PARTITIONS, 1);
    struct producer *producer = producer_start(NULL);
    scenario_step("seed %d", SEED);

    int64_t until_ms = clock_monotonic_ms() + CHURN_MS;
    for (int i = 0; i < CROWD; i++)
        crowd[i] = join_crowd();
    /* In bursts, so that some changes land in a rebalance and some in a stable group. */
    while (clock_monotonic_ms() < until_ms) {
        for (int changes = 1 + rand_r(&random) % 10; changes > 0; changes--) {
            struct consumer **chosen = &crowd[rand_r(&random) % CROWD];

            if (*chosen != NULL)
                consumer_dismiss(*chosen);
            *chosen = *chosen ? NULL : join_crowd();
        }
        write_numbers(producer, CROWD_PARTITIONS, written, written + CROWD_PARTITIONS);
        written += CROWD_PARTITIONS;
        poll_for(rand_r(&random) % 2000);
    }

    const char *shares = "";
    int present = 0;
    for (int i = 0; i < CROWD; i++) {
        if (crowd[i] == NULL)
            continue;
        shares = textf("%s%s%d", shares, present > 0 ? " " : "", present < CROWD_PARTITIONS);
        present++;
    }
    CHECK(present >= CROWD_PARTITIONS);
    EVENTUALLY_TEXT(consumers_shares("crowd"), shares);
    EVENTUALLY_EQ(consumers_progress("crowd"), written);
    EVENTUALLY_EQ(count_of(split(znode_children(view_path("crowd", "/ids")), " ")), present);
}

struct mark {
    int64_t zxid;
    int64_t at_ms;
};

/* Each transaction takes the next zxid, even one that fails. */
static int64_t next_zxid(void)
{
    static int count;
    const char *path = textf("/mark-%d", ++count);

    znode_write(path, "");
    return znode_read(path).created_zxid;
}

static struct mark mark_now(void)
{
    int64_t at_ms = clock_monotonic_ms();

    return (struct mark){next_zxid(), at_ms};
}

static void check_writes_since(struct mark mark, int rebalances)
{
    int64_t writes = next_zxid() - mark.zxid - 2; /* A mark is a failed set, and then a create. */
    int64_t elapsed_ms = clock_monotonic_ms() - mark.at_ms;
    int64_t bound =
        elapsed_ms * VIEW_WRITES_PER_SECOND / 1000 + 2 + rebalances * WRITES_PER_REBALANCE;

    if (writes < 1 || writes > bound)
        FAIL("%lld writes in %lld ms, where the bound is %lld", (long long)writes,
             (long long)elapsed_ms, (long long)bound);
}

static void await_offsets_shown(struct member **members, int64_t offset)
{
    for (int i = 0; i < GROUPS; i++)
        EVENTUALLY_TEXT(znode_text(view_path(members[i]->group, "/offsets/orders/0")),
                        textf("%lld", (long long)offset));
}

SCENARIO(group_load, a_thousand_busy_groups_keep_zookeepers_writes_within_the_bound)
{
    static struct member *members[GROUPS];
    struct client *clients[CONNECTIONS];
    int64_t offset = 0;

    CLUSTER(.brokers = 1, .own_zookeeper = "", .settings = QUICK_GROUPS);
    topic_create("orders", "1", NULL);
    for (int i = 0; i < CONNECTIONS; i++)
        clients[i] = broker_connect(coordinator_of("any"));

    struct mark start = mark_now();
    for (int first = 0; first < GROUPS; first += CONNECTIONS) {
        for (int i = first; i < first + CONNECTIONS; i++) {
            members[i] = MEMBER(textf("group-%d", i), .client = clients[i - first]);
            member_send_join(members[i]);
        }
        for (int i = first; i < first + CONNECTIONS; i++)
            group_rejoin(members[i]->group);
    }
    for (int i = 0; i < GROUPS; i++)
        EVENTUALLY(znode_exists(view_path(members[i]->group, "/rebalance")));
    check_writes_since(start, GROUPS);

    struct mark busy = mark_now();
    while (clock_monotonic_ms() - busy.at_ms < BUSY_MS) {
        offset++;
        for (int i = 0; i < GROUPS; i++)
            CHECK_CODE(member_commit(members[i], ORDERS, offset), ERR_NONE);
    }
    check_writes_since(busy, 0);
    await_offsets_shown(members, offset);
}

/* group_sharing.c - Real consumers share a topic, and take over from each other. */
#include "tests/support/support.h"

#include <signal.h>

#define SHORT_MEMBERSHIP "session.timeout.ms=3000 "

static void check_sharing(const char *assignor)
{
    static const char *const shares[] = {"6", "3 3", "2 2 2"};
    const char *settings = textf("partition.assignment.strategy=%s", assignor);
    struct consumer *first = NULL;
    int written = 0;

    CLUSTER(.brokers = 2, .settings = QUICK_GROUPS);
    topic_create_spread("orders", 6, 2);
    struct producer *producer = producer_start(NULL);
    for (size_t i = 0; i < ARRAY_LEN(shares); i++, written += 60) {
        struct consumer *newest = consumer_start("billing", "orders", settings);

        first = first ? first : newest;
        EVENTUALLY_TEXT(consumers_shares("billing"), shares[i]);
        write_numbers(producer, 6, written, written + 60);
        EVENTUALLY_EQ(consumers_progress("billing"), written + 60);
        CHECK(*consumer_words(newest) != '\0');
    }
    CHECK_TEXT(text_of(group_describe("billing")->protocol_name), assignor);

    for (int i = 0; i < 5; i++)
        consumer_start("billing", "orders", settings);
    EVENTUALLY_TEXT(consumers_shares("billing"), "1 1 1 1 1 1 0 0");
    consumer_close(first);
    EVENTUALLY_TEXT(consumers_shares("billing"), "1 1 1 1 1 1 0");
    write_numbers(producer, 6, written, written + 60);
    EVENTUALLY_EQ(consumers_progress("billing"), written + 60);
}

SCENARIO(group_sharing, range_shares_evenly_and_spare_members_idle)
{
    check_sharing("range");
}

SCENARIO(group_sharing, round_robin_shares_evenly_and_spare_members_idle)
{
    check_sharing("roundrobin");
}

SCENARIO(group_sharing, cooperative_sticky_shares_evenly_and_spare_members_idle)
{
    check_sharing("cooperative-sticky");
}

static void given_orders(const char *assignment, const char *words)
{
    CLUSTER(.brokers = 1, .settings = QUICK_GROUPS);
    topic_create("orders", assignment, NULL);
    write_words(1, ORDERS, ACKS_ALL, words);
}

SCENARIO(group_sharing, two_groups_each_get_every_record)
{
    given_orders("1 1", "");
    for (int i = 0; i < 2; i++) {
        consumer_start("billing", "orders", NULL);
        consumer_start("audit", "orders", NULL);
    }
    EVENTUALLY_TEXT(consumers_shares("billing"), "1 1");
    EVENTUALLY_TEXT(consumers_shares("audit"), "1 1");

    write_numbers(producer_start(NULL), 2, 0, 100);
    EVENTUALLY_EQ(consumers_progress("billing"), 100);
    EVENTUALLY_EQ(consumers_progress("audit"), 100);
}

SCENARIO(group_sharing, one_broker_with_default_settings_serves_a_group)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    struct consumer *consumer = consumer_start("billing", "orders", NULL);

    EVENTUALLY_TEXT(consumer_words(consumer), "a b");
    EVENTUALLY_EQ(committed("billing", ORDERS), 2);
    CHECK_EQ(metadata_of(1, OFFSETS.topic)->partitions.count, 50);
    CHECK(metadata_of(1, OFFSETS.topic)->is_internal);
    CHECK_TEXT(ids_text(replicas_of(OFFSETS)), "1");
}

SCENARIO(group_sharing, a_member_that_closes_is_replaced_at_once_from_its_last_commit)
{
    struct consumer *pair[2];

    given_orders("1", "");
    for (int i = 0; i < 2; i++)
        pair[i] = consumer_start("billing", "orders", "session.timeout.ms=200000");
    EVENTUALLY_TEXT(consumers_shares("billing"), "1 0");
    struct consumer *owner = consumer_owning("billing", ORDERS);
    struct consumer *successor = pair[owner == pair[0]];
    write_words(1, ORDERS, ACKS_ALL, "a b c");
    EVENTUALLY_TEXT(consumer_words(owner), "a b c");
    EVENTUALLY_EQ(committed("billing", ORDERS), 3);

    consumer_close(owner);
    write_words(1, ORDERS, ACKS_ALL, "d e");
    EVENTUALLY_TEXT(consumer_words(successor), "d e");
}

SCENARIO(group_sharing, a_killed_member_is_replaced_after_its_session_from_its_last_commit)
{
    given_orders("1", "a b c");
    struct process *doomed = kcat_start("", "doomed", "billing", SHORT_MEMBERSHIP);
    EVENTUALLY_EQ(committed("billing", ORDERS), 3);

    process_end(doomed, SIGKILL);
    CHECK_EQ(group_describe("billing")->members.count, 1); /* A closed socket is no leave. */
    write_words(1, ORDERS, ACKS_ALL, "d e");
    struct consumer *successor = consumer_start("billing", "orders", NULL);
    EVENTUALLY_TEXT(consumer_words(successor), "d e");
    CHECK_EQ(group_describe("billing")->members.count, 1);
}

SCENARIO(group_sharing, a_consumer_that_seeks_back_gets_the_record_again_with_no_rebalance)
{
    given_orders("1", "");
    for (int i = 0; i < 2; i++)
        consumer_start("billing", "orders", NULL);
    EVENTUALLY_TEXT(consumers_shares("billing"), "1 0");
    struct consumer *owner = consumer_owning("billing", ORDERS);
    int rebalances = consumer_rebalances(owner);

    consumer_fail_once(owner, "b");
    write_words(1, ORDERS, ACKS_ALL, "a b c");
    EVENTUALLY_TEXT(consumer_words(owner), "a b b c");
    EVENTUALLY_EQ(committed("billing", ORDERS), 3);
    CHECK_TEXT(group_state("billing"), "Stable");
    CHECK_EQ(consumer_rebalances(owner), rebalances);
}

SCENARIO(group_sharing, a_record_that_its_reader_died_on_goes_to_the_next_owner)
{
    given_orders("1", "a b");
    CHECK_CODE(commit("billing", ORDERS, 1), ERR_NONE);
    struct process *doomed =
        kcat_start("", "doomed", "billing", SHORT_MEMBERSHIP "enable.auto.offset.store=false");
    EVENTUALLY(strstr(file_text(doomed->log_path), "<b>") != NULL);

    process_end(doomed, SIGKILL);
    struct consumer *successor = consumer_start("billing", "orders", NULL);
    EVENTUALLY_TEXT(consumer_words(successor), "b");
}

/* How many of the six partitions the view gives to a member on this host. */
static int owned_from(struct host host)
{
    int count = 0;

    for (int index = 0; index < 6; index++) {
        const char *owner = znode_text(view_path("billing", textf("/owners/orders/%d", index)));

        count += strcmp(znode_field(view_path("billing", textf("/ids/%s", owner)), "host"),
                        host.address) == 0;
    }
    return count;
}

static bool has_read(struct process **readers, size_t count, int number)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(file_text(readers[i]->log_path), textf("<%d>", number)) != NULL)
            return true;
    return false;
}

static void three_hosts_share_a_topic(void)
{
    struct host hosts[3];
    struct process *readers[3];

    CLUSTER(.brokers = 0, .settings = QUICK_GROUPS);
    const char *hub = textf(HUB_ADDRESS ":%d", broker_port(1));
    broker_configure(1,
                     textf("listeners=PLAINTEXT://0.0.0.0:%d advertised.listeners=PLAINTEXT://%s",
                           broker_port(1), hub));
    broker_start(1);
    topic_create_spread("orders", 6, 1);
    struct producer *producer = producer_start(NULL);
    for (int i = 0; i < 3; i++) {
        hosts[i] = host_add();
        readers[i] = kcat_start(hosts[i].enter, textf("reader-%d", i), "billing",
                                textf(SHORT_MEMBERSHIP "bootstrap.servers=%s", hub));
    }
    EVENTUALLY(owned_from(hosts[0]) == 2 && owned_from(hosts[1]) == 2 && owned_from(hosts[2]) == 2);
    write_numbers(producer, 6, 0, 6);
    for (int number = 0; number < 6; number++)
        EVENTUALLY(has_read(readers, 3, number));

    process_end(readers[2], SIGTERM);
    EVENTUALLY(owned_from(hosts[0]) == 3 && owned_from(hosts[1]) == 3);
    process_end(readers[1], SIGKILL);
    EVENTUALLY_EQ(owned_from(hosts[0]), 6);
    CHECK_CONTAINS(trigger_of("billing"), "expired");
    write_numbers(producer, 6, 6, 12);
    for (int number = 6; number < 12; number++)
        EVENTUALLY(has_read(readers, 1, number));
    process_end(readers[0], SIGTERM);
}

SCENARIO(group_sharing, members_on_separate_hosts_behave_the_same_and_the_view_names_each_host)
{
    in_own_network(three_hosts_share_a_topic);
}

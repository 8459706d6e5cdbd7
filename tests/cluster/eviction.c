/* eviction.c - A crash is acted on at once. No session here expires unless a test shortens it. */
#include "tests/support/proxy.h"
#include "tests/support/steady_writer.h"
#include "tests/support/support.h"

#include <inttypes.h>
#include <stdio.h>

static void kill_while_writing(int victim, int successor, const char *isr, const char *what)
{
    struct steady_writer *writer = steady_writer_start("orders", 1);

    steady_writer_await(writer);
    broker_await_watched(victim);
    broker_kill(victim);
    AWAIT_LEADER(ORDERS, successor, isr);
    steady_writer_await(writer);
    fprintf(stderr, "%s: the longest gap between acknowledgements was %" PRId64 " ms\n", what,
            steady_writer_stop(writer));
}

SCENARIO(eviction, a_killed_leader_is_replaced_before_its_session_expires)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2,3", "min.insync.replicas=2");
    CHECK_TEXT(znode_field("/brokers/ids/1", "fast_failover"), "true");

    kill_while_writing(1, 2, "2,3", "a killed leader");
    CHECK(!znode_exists("/brokers/ids/1"));
    CHECK_EQ(controller_epoch(), 1);

    /* It was no wrong guess, so its next life is watched as closely. */
    broker_start(1);
    CHECK_TEXT(znode_field("/brokers/ids/1", "fast_failover"), "true");
}

SCENARIO(eviction, of_the_brokers_that_race_to_replace_a_killed_controller_one_wins)
{
    CLUSTER(.brokers = 4);
    topic_create("orders", "4,1,2", "min.insync.replicas=2");

    kill_while_writing(4, 1, "1,2", "a killed leader and controller");
    CHECK(!znode_exists("/brokers/ids/4"));
    CHECK_EQ(controller_epoch(), 2);
}

SCENARIO(eviction, a_new_controller_evicts_a_broker_that_died_with_the_last)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "3,2,1", NULL);
    write_words(3, ORDERS, ACKS_ALL, "a b");
    broker_await_watched(2);
    broker_await_watched(3);

    broker_pause(3);
    broker_kill(2);
    broker_kill(3);
    AWAIT_LEADER(ORDERS, 1, "1");
    CHECK_TEXT(znode_children("/brokers/ids"), "1");
    EVENTUALLY_TEXT(read_words(1, ORDERS), "a b");
}

/* The name may also have an IPv6 address, which the broker does not listen on. */
SCENARIO(eviction, a_broker_that_is_advertised_by_name_is_evicted_too)
{
    CLUSTER(.brokers = 1);
    broker_configure(2, textf("advertised.listeners=PLAINTEXT://localhost:%d", broker_port(2)));
    broker_start(2);
    broker_await_watched(2);

    broker_kill(2);
    EVENTUALLY_EQ(broker_epoch(2), -1);
}

SCENARIO(eviction, a_client_that_asks_as_its_leader_dies_is_not_told_of_the_old_one_at_once)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    broker_await_watched(1);
    int64_t since_ms = clock_monotonic_ms();

    /* The next probe hangs, so no failover comes, and the wait runs to its limit. */
    proxy_trap(broker_proxy(1), "rookery-lookout-2");
    broker_pause(1);
    proxy_cut(broker_proxy(1), false);
    EVENTUALLY(proxy_has_caught(broker_proxy(1)));
    CHECK_EQ(metadata_of(2, "orders")->partitions.items->leader_id, 1);
    CHECK(clock_monotonic_ms() - since_ms >= 500);
    broker_resume(1);
}

SCENARIO(eviction, a_crowd_that_was_held_is_answered_within_the_memory_for_responses)
{
    CLUSTER(.brokers = 2, .proxied = true,
            .settings = "queued.max.response.bytes=100000 num.network.threads=1");
    struct metadata_request *request = new_metadata("orders", false);
    const struct request_header *tickets[30];
    struct client *crowd[ARRAY_LEN(tickets)];

    request->topics = MESSAGE_LIST(test_arena(), metadata_request_topic, 560);
    for (size_t i = 0; i < request->topics.count; i++)
        request->topics.items[i].name = slice_of(textf("%0240zu", i));
    for (size_t i = 0; i < ARRAY_LEN(crowd); i++)
        crowd[i] = broker_connect(2);
    broker_await_watched(1);
    proxy_trap(broker_proxy(1), "rookery-lookout-2");
    broker_pause(1);
    proxy_cut(broker_proxy(1), false);
    EVENTUALLY(proxy_has_caught(broker_proxy(1)));

    for (size_t i = 0; i < ARRAY_LEN(crowd); i++)
        tickets[i] = client_send(crowd[i], API_METADATA, NEWEST, request);
    for (size_t i = 0; i < ARRAY_LEN(crowd); i++) {
        const struct metadata_response *response = client_receive(crowd[i], tickets[i]);

        CHECK_EQ(response->topics.count, request->topics.count);
    }
    broker_resume(1);
}

static struct client *connect_as(int broker, const char *software)
{
    struct client *client = broker_connect(broker);
    struct api_versions_request hello = {.client_software_name = slice_of(software),
                                         .client_software_version = slice_of("2.16.0")};

    client_call(client, API_API_VERSIONS, NEWEST, &hello);
    return client;
}

static struct metadata_response *ask_of_orders(struct client *client)
{
    return client_call(client, API_METADATA, NEWEST, new_metadata("orders", false));
}

SCENARIO(eviction, librdkafka_hears_of_the_new_leader_before_it_hears_that_the_old_one_is_gone)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", NULL);
    struct client *client = connect_as(2, "confluent-kafka-python");
    struct metadata_response *answer;
    broker_await_watched(1);

    broker_kill(1);
    EVENTUALLY((answer = ask_of_orders(client))->topics.items->partitions.items->leader_id == 2);
    CHECK_EQ(answer->brokers.count, 2);
    CHECK_EQ(ask_of_orders(connect_as(2, "apache-kafka-java"))->brokers.count, 1);
    EVENTUALLY_EQ(ask_of_orders(client)->brokers.count, 1);
}

SCENARIO(eviction, librdkafka_is_kept_a_moment_in_case_it_has_seen_a_death_first)
{
    CLUSTER(.brokers = 2);
    topic_create("orders", "1,2", NULL);
    struct client *client = connect_as(2, "librdkafka");
    int64_t since_ms = clock_monotonic_ms();

    CHECK_EQ(ask_of_orders(client)->topics.items->partitions.items->leader_id, 1);
    CHECK(clock_monotonic_ms() - since_ms >= 25);
}

/* connections.c - How many clients may connect, and for how long they may do nothing. */
#include "tests/support/support.h"
#include "tests/support/usage.h"

#include <sys/resource.h>

/* Waits for the answer or the hang-up. */
static bool is_served(struct client *client)
{
    struct slice frame = request_frame(&(struct request_header){API_API_VERSIONS},
                                       &(struct api_versions_request){0});

    client_offer_bytes(client, frame);
    if (client_is_dropped(client)) {
        client_close(client);
        return false;
    }
    client_read_frame(client);
    return true;
}

static struct client *connect_from(const char *address)
{
    return client_connect_from(address, broker_port(1));
}

static int mentions(const char *text)
{
    int count = 0;

    for (const char *at = broker_log(1); (at = strstr(at, text)) != NULL; at++)
        count++;
    return count;
}

/* Connects until broker 1 turns one away, and returns how many it took. */
static int fill_up(int at_most)
{
    int count = 0;

    while (is_served(broker_connect(1)))
        CHECK(++count <= at_most);
    return count;
}

SCENARIO(connections, one_over_the_limit_is_accepted_and_closed_until_another_leaves)
{
    CLUSTER(.brokers = 1, .settings = "max.connections=20");
    struct client *first = broker_connect(1);

    CHECK(is_served(first));
    CHECK(fill_up(19) >= 10);
    EVENTUALLY(fill_up(19) == 0);
    for (int i = 0; i < 20; i++)
        CHECK(!is_served(broker_connect(1)));
    CHECK(mentions("the 20 connections that max.connections allows") >= 1);
    CHECK(mentions("max.connections") < 20);

    CHECK(is_served(first));
    client_close(first);
    EVENTUALLY(is_served(broker_connect(1)));
}

SCENARIO(connections, each_address_has_its_own_limit_or_its_override)
{
    CLUSTER(.brokers = 1, .settings = "max.connections.per.ip=2 max.connections.per.ip.overrides="
                                      "localhost:100,127.0.0.3:3,127.0.0.4:0");
    const int allowed[] = {[2] = 2, [3] = 3, [4] = 0, [5] = 2};

    for (int host = 2; host <= 5; host++) {
        for (int i = 0; i <= allowed[host]; i++) {
            scenario_step("connection %d from 127.0.0.%d", i + 1, host);
            CHECK_EQ(is_served(connect_from(textf("127.0.0.%d", host))), i < allowed[host]);
        }
    }
    broker_await_log(1, "127.0.0.2 has the 2 connections that max.connections.per.ip allows");
}

static void expect_a_broker_gets_in(struct client *writer)
{
    broker_start(2);
    struct produce_request *request = new_produce(ORDERS, ACKS_ALL, BATCH("a"));
    CHECK_CODE(produce_result(client_call(writer, API_PRODUCE, NEWEST, request))->error_code,
               ERR_NONE);
    EVENTUALLY_TEXT(replica_words(2, ORDERS), "a");
    EVENTUALLY_TEXT(status_of(ORDERS).summary, "leader 1, ISR 1,2");
}

SCENARIO(connections, brokers_get_in_past_a_full_house_and_a_silent_crowd)
{
    limit_descriptors(1024);
    CLUSTER(.brokers = 2, .settings_of[1] = "max.connections=20");
    topic_create("orders", "1,2", NULL);
    broker_stop(2);
    AWAIT_LEADER(ORDERS, 1, "1");

    struct client *writer = broker_connect(1);
    struct client *silent = NULL;
    CHECK(is_served(writer));
    fill_up(20);
    for (int i = 0; i < 200; i++)
        silent = broker_connect(1);

    struct client *follower = broker_connect(1);
    client_set_id(follower, "broker-3-fetcher-0");
    client_call(follower, API_FETCH, 12, new_fetch(ORDERS, 0));
    expect_a_broker_gets_in(writer);
    CHECK(client_is_dropped(silent));
}

static struct client *greet_as(const char *id)
{
    struct client *client = broker_connect(1);

    client_set_id(client, id);
    client_send(client, API_API_VERSIONS, 0, &(struct api_versions_request){0});
    if (client_is_dropped(client))
        return NULL;
    client_read_frame(client);
    return client;
}

SCENARIO(connections, a_java_broker_may_ask_for_versions_before_it_shows_what_it_is)
{
    CLUSTER(.brokers = 1, .settings = "max.connections.per.ip.overrides=127.0.0.1:20");
    EVENTUALLY(fill_up(20) == 0);
    CHECK(greet_as("controller-0") == NULL);

    struct client *broker = greet_as("3");
    CHECK(broker != NULL);
    client_call(broker, API_ALTER_PARTITION, NEWEST,
                MESSAGE_NEW(test_arena(), alter_partition_request));
    CHECK(is_served(broker));

    struct client *other = greet_as("3");
    CHECK(other != NULL);
    client_send(other, API_METADATA, NEWEST, new_metadata("orders", false));
    CHECK(client_is_dropped(other));
}

SCENARIO(connections, clients_cannot_take_the_descriptors_that_logs_need)
{
    enum {
        PARTITIONS = 300
    };

    limit_descriptors(1024);
    CLUSTER(.brokers = 1);
    topic_create_spread("orders", PARTITIONS, 1);
    struct client *writer = broker_connect(1);

    CHECK(fill_up(700) > 300);
    broker_await_log(1, "a limit of 1024 descriptors");
    for (int i = 0; i < PARTITIONS; i++) {
        struct produce_request *request =
            new_produce((struct topic_partition){"orders", i}, ACKS_ALL, BATCH("a"));
        CHECK_CODE(produce_result(client_call(writer, API_PRODUCE, NEWEST, request))->error_code,
                   ERR_NONE);
    }
    CHECK(broker_descriptor_count(1) < 900);
}

SCENARIO(connections, with_no_descriptor_left_accepting_pauses_and_then_resumes)
{
    CLUSTER(.brokers = 1);
    struct client *early = broker_connect(1);
    struct rlimit usual;

    CHECK(is_served(early));
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, NULL, &usual) == 0);
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL) == 0);
    struct client *late = broker_connect(1);
    broker_await_log(1, "cannot accept");

    int64_t cpu_ms = broker_cpu_ms(1);
    CHECK(client_hears_nothing(late));
    CHECK(broker_cpu_ms(1) - cpu_ms < QUIET_MS / 6);
    CHECK(is_served(early));
    REQUIRE(prlimit(broker_pid(1), RLIMIT_NOFILE, &usual, NULL) == 0);
    CHECK(is_served(late));
}

SCENARIO(connections, ten_thousand_idle_ones_cost_under_50_mb)
{
    struct rlimit limit;

    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit_descriptors(MIN(limit.rlim_max, 20000));
    CLUSTER(.brokers = 1);
    int64_t before_bytes = broker_resident_bytes(1);
    int count = limit.rlim_max >= 20000 ? 10000 : limit.rlim_max / 3;

    for (int i = 0; i < count; i++)
        CHECK(is_served(connect_from(textf("127.0.1.%d", 1 + i % 200))));
    check_growth(1, before_bytes, 50 * count / 10000 + 1);
}

SCENARIO(connections, an_idle_one_is_closed_but_not_one_that_awaits_an_answer_or_a_brokers)
{
    CLUSTER(.brokers = 1, .settings = "connections.max.idle.ms=1500");
    topic_create("orders", "1", NULL);
    struct fetch_request *request = new_fetch(ORDERS, 0);

    request->max_wait_ms = 2 * PATIENCE_MS;
    request->min_bytes = 1;
    struct client *parked = broker_connect(1);
    const struct request_header *ticket = client_send(parked, API_FETCH, NEWEST, request);
    struct client *lookout = broker_connect(1);
    client_set_id(lookout, "rookery-lookout-2");
    client_call(lookout, API_METADATA, NEWEST, new_metadata("orders", false));

    int64_t since_ms = clock_monotonic_ms();
    struct client *busy = broker_connect(1);
    struct client *idle = broker_connect(1);
    EVENTUALLY((CHECK(is_served(busy)), client_was_dropped(idle)));
    CHECK(clock_monotonic_ms() - since_ms >= 1400);
    broker_await_log(1, "connections.max.idle.ms");

    CHECK(client_hears_nothing(parked) && is_served(busy) && is_served(lookout));
    write_words(1, ORDERS, ACKS_ALL, "a");
    CHECK_TEXT(words_in(fetch_result(client_receive(parked, ticket))->records.bytes), "a");
}

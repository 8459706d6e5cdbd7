/* quotas.c - Client quotas: who is slowed, by how much, and how they are kept. */
#include "tests/support/support.h"
#include "tests/support/tool.h"

/* A client may be one second ahead. */
#define SHORT_BURST "quota.window.num=2"

enum {
    BURST_MS = 1000,
    RATE = 20000,
    BATCH_BYTES = 2 * RATE,
};

static struct client *connect_as(const char *client_id)
{
    struct client *client = broker_connect(1);

    client_set_id(client, client_id);
    return client;
}

static struct produce_request *new_write(void)
{
    return new_produce(ORDERS, ACKS_ALL, BATCH(long_word(BATCH_BYTES)));
}

/* Both return the throttle time, which they do not heed. */
static int32_t write_batch(struct client *client)
{
    struct produce_response *response = client_call(client, API_PRODUCE, NEWEST, new_write());

    CHECK_CODE(produce_result(response)->error_code, ERR_NONE);
    return response->throttle_time_ms;
}

static int32_t read_on(struct client *client, int64_t *offset)
{
    struct fetch_response *response =
        client_call(client, API_FETCH, NEWEST, new_fetch(ORDERS, *offset));

    CHECK_CODE(fetch_result(response)->error_code, ERR_NONE);
    *offset += (int64_t)batches_in(fetch_result(response)->records.bytes).count;
    return response->throttle_time_ms;
}

static int32_t ask_for_metadata(struct client *client)
{
    return ((struct metadata_response *)client_call(client, API_METADATA, NEWEST,
                                                    new_metadata("orders", false)))
        ->throttle_time_ms;
}

SCENARIO(quotas, one_client_over_its_quota_is_slowed_to_it_and_its_neighbour_is_not)
{
    enum {
        BATCHES = 3,
        /* The last is let through once those before it have been paid for. */
        LEAST_MS = (BATCHES - 1) * 1000 * BATCH_BYTES / RATE - BURST_MS - 100,
        TOLD_MAX_MS = BATCHES * 1000 * BATCH_BYTES / RATE - BURST_MS + 100,
    };

    CLUSTER(.brokers = 2, .settings = SHORT_BURST);
    topic_create("orders", "1,2", NULL);
    struct client *greedy = connect_as("greedy"), *neighbour = connect_as("neighbour");
    CHECK_EQ(write_batch(greedy), 0);
    tool(0, textf("quotas set producer_byte_rate=%d consumer_byte_rate=%d --client-id greedy", RATE,
                  RATE));

    scenario_step("writing");
    int64_t started_at_ms = clock_monotonic_ms(), told_ms = 0;
    for (int i = 0; i < BATCHES; i++) {
        told_ms += write_batch(greedy);
        CHECK_EQ(write_batch(neighbour), 0);
    }
    CHECK(clock_monotonic_ms() - started_at_ms >= LEAST_MS);
    CHECK(told_ms > 0 && told_ms <= TOLD_MAX_MS);

    scenario_step("reading");
    struct client *reader = connect_as("greedy");
    started_at_ms = clock_monotonic_ms();
    told_ms = 0;
    for (int64_t offset = 0; offset < BATCHES;) {
        int64_t from = offset, neighbours_offset = 0;

        told_ms += read_on(reader, &offset);
        CHECK(offset - from <= 1); /* No response is far over a burst. */
        CHECK_EQ(read_on(neighbour, &neighbours_offset), 0);
        CHECK_EQ(neighbours_offset, 2 * BATCHES + 1);
    }
    CHECK(clock_monotonic_ms() - started_at_ms >= LEAST_MS);
    CHECK(told_ms > 0 && told_ms <= TOLD_MAX_MS);

    scenario_step("a limit that takes hours to pay off, for each client id");
    tool(0, "quotas set producer_byte_rate=1 consumer_byte_rate=1 --default-client-id");
    struct client *debtor = connect_as("debtor");
    CHECK(write_batch(debtor) > 3600 * 1000);
    client_send(debtor, API_PRODUCE, NEWEST, new_write());
    CHECK(client_hears_nothing(debtor));
    CHECK_EQ(ask_for_metadata(neighbour), 0);

    scenario_step("a new connection gets no more");
    int64_t offset = 0;
    CHECK(read_on(connect_as("debtor"), &offset) > 3600 * 1000);
    CHECK(read_on(connect_as("debtor"), &offset) > 3600 * 1000);
    CHECK_EQ(offset, 1);

    scenario_step("followers are exempt, and time has a quota too");
    tool(0, "quotas set request_percentage=0.00001 --default-client-id");
    struct client *busy = connect_as("busy");
    EVENTUALLY(ask_for_metadata(busy) > 0);
    CHECK(ask_for_metadata(busy) <= BURST_MS);
    write_batch(connect_as("one"));
    write_batch(connect_as("another"));
}

static const char *limits_at(int broker)
{
    struct describe_client_quotas_response *response = broker_call(
        broker, API_DESCRIBE_CLIENT_QUOTAS, NEWEST, &(struct describe_client_quotas_request){0});
    const char *text = "";

    EACH(entry, response->entries) {
        EACH(value, entry->values) {
            double limit;

            memcpy(&limit, &value->value_bits, sizeof limit);
            text = textf("%s%s%g", text, text[0] != '\0' ? " " : "", limit);
        }
    }
    return text;
}

SCENARIO(quotas, they_are_kept_as_kafka_keeps_them_and_followed_whoever_edits_them)
{
    const char *pair = "/config/users/CN%3Dann/clients/<default>";

    CLUSTER(.brokers = 2);
    CHECK_CONTAINS(tool(0, "quotas list"), "No quota");
    CHECK_CONTAINS(tool(1, "quotas set producer_byte_rate=1"), "say whose quota it is");
    CHECK_CONTAINS(tool(1, "quotas set producer_byte_rate=0.5 --user ann"), "a whole number");
    CHECK_CONTAINS(tool(1, "quotas unset SCRAM-SHA-256 --user ann"), "not supported");
    CHECK_CONTAINS(tool(2, "quotas set producer_byte_rate=1MB --user ann"), "a plain number");
    tool(0, "quotas set producer_byte_rate=1 --user ann --dry-run");
    tool(0, "quotas unset producer_byte_rate --user ann");
    CHECK_TEXT(znode_children("/config/users"), "");

    tool(0, "quotas set producer_byte_rate=1e3 request_percentage=0.1 --user CN=ann "
            "--default-client-id");
    CHECK_TEXT(znode_field(pair, "config"),
               "{\"producer_byte_rate\":\"1000\",\"request_percentage\":\"0.1\"}");
    CHECK_TEXT(znode_field("/config/changes/config_change_0000000000", "entity_path"),
               pair + strlen("/config/"));
    CHECK_CONTAINS(tool(0, "quotas list --user CN=ann"), "CN=ann <default> request_percentage 0.1");
    CHECK_CONTAINS(tool(0, "quotas list --default-user"), "No quota");
    EVENTUALLY_TEXT(limits_at(2), "1000 0.1");

    scenario_step("by hand, with no notification");
    znode_write("/config/clients/etl", "{\"config\":{\"consumer_byte_rate\":\"7\"}}");
    EVENTUALLY_TEXT(limits_at(2), "1000 0.1 7");
    znode_write("/config/clients/etl", "{\"config\":");
    broker_await_log(2, "ignoring /config/clients/etl");
    CHECK_TEXT(limits_at(2), "1000 0.1 7");
    CHECK_CONTAINS(tool(1, "quotas set consumer_byte_rate=8 --client-id etl"), "mend it");
    znode_delete_tree("/config/clients");
    EVENTUALLY_TEXT(limits_at(2), "1000 0.1");
    tool(0, "quotas set consumer_byte_rate=8 --client-id etl");
    EVENTUALLY_TEXT(limits_at(2), "1000 0.1 8");

    scenario_step("after a restart");
    broker_stop(2);
    broker_start(2);
    CHECK_TEXT(limits_at(2), "1000 0.1 8");

    scenario_step("after a restore");
    const char *zookeeper = textf("%s%s", zookeeper_address(), zookeeper_chroot());
    znode_write("/config/users/eve", "{\"config\":{\"SCRAM-SHA-512\":\"revoked\"}}");
    OFFLINE(0, "metadata", "backup", scratch_path("backup"), "--zookeeper", zookeeper);
    broker_stop(1);
    broker_stop(2);
    znode_delete_tree("/config");
    const char *said = OFFLINE(0, "metadata", "restore", scratch_path("backup"), "--execute",
                               "--zookeeper", zookeeper);
    CHECK_CONTAINS(said, "user eve comes back");
    CHECK(strstr(said, "ann comes back") == NULL);
    broker_start(2);
    CHECK_TEXT(limits_at(2), "1000 0.1 8");
    tool(0, "quotas unset producer_byte_rate request_percentage --user CN=ann --default-client-id");
    CHECK(!znode_exists(pair));
    EVENTUALLY_TEXT(limits_at(2), "8");
}

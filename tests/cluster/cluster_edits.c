/* cluster_edits.c - /controller, /controller_epoch and /brokers/ids, as a browser can leave them.
 */
#include "tests/support/steady_writer.h"
#include "tests/support/support.h"

#define DELETE(...) znodes_delete((const char *[]){__VA_ARGS__, NULL})

static const char *tenure(int epoch)
{
    return textf("/rookery/tenure/%d", epoch);
}

static struct steady_writer *given_load(void)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2,3 2,3,1", "min.insync.replicas=2");
    return steady_writer_start("orders", 2);
}

/* A controller of at least that epoch is at work, and obeyed. Returns its epoch. */
static int await_controller(struct steady_writer *writer, int least_epoch)
{
    static int probes;

    EVENTUALLY(controller_epoch() >= least_epoch && znode_exists(tenure(controller_epoch())));
    topic_create(textf("probe-%d", ++probes), "1,2,3", NULL);
    steady_writer_await(writer);
    return controller_epoch();
}

SCENARIO(cluster_edits, the_controller_znode_is_put_right)
{
    struct steady_writer *writer = given_load();
    const char *first = znode_read("/controller").data;
    int epoch = controller_epoch();

    znode_write("/controller", first);
    znode_write("/controller", "{ garbage");
    EVENTUALLY_TEXT(znode_read("/controller").data, first);
    CHECK_EQ(await_controller(writer, epoch), epoch);

    DELETE("/controller");
    epoch = await_controller(writer, epoch + 1);

    /* The broker that it names takes it for its own, unless the holder is quicker. */
    znode_write("/controller", first);
    EVENTUALLY(strcmp(znode_read("/controller").data, first) != 0);
    await_controller(writer, epoch);
    CHECK_EQ(znode_read("/controller").owner_session,
             znode_read(textf("/brokers/ids/%d", controller_id())).owner_session);
    steady_writer_stop(writer);
}

SCENARIO(cluster_edits, the_controller_epoch_never_goes_back)
{
    struct steady_writer *writer = given_load();
    const char *values[] = {"41", "42", "1", "garbage", "", "-7", "2147483647"};
    int epoch = controller_epoch();

    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        scenario_step("saving \"%s\"", values[i]);
        znode_write("/controller_epoch", values[i]);
        epoch = await_controller(writer, MAX(epoch, 41) + 1);
    }
    scenario_step("deleting it");
    DELETE("/controller_epoch");
    epoch = await_controller(writer, epoch + 1);

    scenario_step("deleting its second record too");
    DELETE("/controller_epoch", "/controller", tenure(epoch), "/rookery/tenure");
    await_controller(writer, epoch + 1);
    steady_writer_stop(writer);
}

SCENARIO(cluster_edits, an_epoch_that_only_the_states_remember_is_exceeded)
{
    CLUSTER(.brokers = 1);
    znode_write("/controller_epoch", "41");
    EVENTUALLY_EQ(controller_epoch(), 42);
    topic_create("orders", "1", NULL);
    broker_stop(1);

    DELETE("/controller_epoch", "/rookery/tenure");
    broker_start(1);
    CHECK_EQ(controller_epoch(), 43);
}

SCENARIO(cluster_edits, a_deposed_controller_stays_fenced_though_the_version_repeats)
{
    CLUSTER(.brokers = 3, .own_zookeeper = "");
    struct client *client = broker_connect(3);
    const struct allocate_producer_ids_request request = {1, broker_epoch(1)};
    struct allocate_producer_ids_response *response =
        client_call(client, API_ALLOCATE_PRODUCER_IDS, NEWEST, &request);
    CHECK_CODE(response->error_code, ERR_NONE);
    controller_settle();
    const char *block = znode_read("/latest_producer_id_block").data;
    int32_t version = znode_read("/controller_epoch").version;

    broker_pause(3);
    DELETE("/controller_epoch", "/controller");
    EVENTUALLY_EQ(controller_epoch(), 2);
    CHECK_EQ(znode_read("/controller_epoch").version, version);

    /* With ZooKeeper silent, it sends its write before it can learn that it was replaced. */
    zookeeper_pause();
    broker_resume(3);
    const struct request_header *ticket =
        client_send(client, API_ALLOCATE_PRODUCER_IDS, NEWEST, &request);
    CHECK(client_hears_nothing(client));
    zookeeper_resume();

    response = client_receive(client, ticket);
    CHECK_CODE(response->error_code, ERR_NOT_CONTROLLER);
    topic_create("orders", "3,2,1", NULL);
    CHECK_TEXT(znode_read("/latest_producer_id_block").data, block);
    CHECK_EQ(controller_epoch(), 2);
}

SCENARIO(cluster_edits, the_registrations_are_put_right)
{
    struct steady_writer *writer = given_load();
    const char *first = znode_read("/brokers/ids/1").data;
    int64_t newest = MAX(broker_epoch(1), broker_epoch(2));
    int32_t leader_epoch = status_of(ORDERS).leader_epoch;
    int epoch = controller_epoch();

    znode_write("/brokers/ids", "garbage");
    znode_write("/brokers/ids/1", "garbage");
    EVENTUALLY_TEXT(znode_read("/brokers/ids/1").data, first);
    steady_writer_await(writer);

    DELETE("/brokers/ids/1", "/brokers/ids/2", "/brokers/ids/3", "/brokers/ids");
    for (int id = 1; id <= 3; id++)
        EVENTUALLY(broker_epoch(id) > newest);
    EVENTUALLY(status_of(ORDERS).leader_epoch > leader_epoch);
    await_controller(writer, epoch + 1);

    const char *current = znode_read("/brokers/ids/1").data;
    znode_write("/brokers/ids/1", first);
    EVENTUALLY_TEXT(znode_read("/brokers/ids/1").data, current);

    /* Saved after it was deleted, it comes back as a znode that no session owns. */
    broker_pause(1);
    DELETE("/brokers/ids/1");
    znode_write("/brokers/ids/1", first);
    broker_resume(1);
    EVENTUALLY(znode_read("/brokers/ids/1").owner_session != 0);
    EVENTUALLY_EQ(status_of(ORDERS).isr.count, 3);
    steady_writer_stop(writer);
}

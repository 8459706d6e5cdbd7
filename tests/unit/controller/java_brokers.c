/* What the controller does differently where a broker is Kafka's own. */
#include "tests/unit/controller/world.h"

#include "common/zk/paths.h"
#include "controller/leadership.h"

#define TOPIC "/brokers/topics/t"
#define MARKER "/admin/delete_topics/t"

WORLD_SUITE(java_brokers);

/* As given_partition, but with one Java broker. */
static void given_mixed(int32_t java, const char *replicas, int min_isr)
{
    for (int32_t id = 1; id <= 3; id++)
        broker_registers(id, false);
    java_broker_registers(java);
    world.config.topic_defaults.min_insync_replicas = min_isr;
    znode_put(
        TOPIC,
        (const char *)arena_printf(&world.arena, "{\"partitions\":{\"0\":[%s]}}", replicas).data);
    controller_takes_over();
}

static void dies(int32_t id)
{
    broker_dies(id);
    settle();
}

static void returns_as_java(int32_t id)
{
    java_broker_registers(id);
    settle();
}

static struct uuid topic_id(void)
{
    struct topic_znode znode;

    cr_assert(
        topic_znode_decode(slice_of(znode_text(TOPIC)), &world.arena, &znode, &(struct error){0}));
    return znode.id;
}

static const char *tombstone_path(void)
{
    return path_child(&world.arena, PATH_TOMBSTONES, uuid_format(topic_id()).text);
}

static const struct delete_topics_response *delete_topic(void)
{
    struct delete_topics_request *request = MESSAGE_NEW(&world.arena, delete_topics_request);

    request->timeout_ms = TIMEOUT_MS;
    request->topics = MESSAGE_LIST(&world.arena, delete_topics_topic, 1);
    request->topics.items[0].name = slice_of("t");
    return answer_to(submit(API_DELETE_TOPICS, 6, request));
}

Test(java_brokers, what_is_off_is_said_once_for_each)
{
    given_mixed(2, "1,2,3", 2);
    returns_as_java(2);
    cr_assert_eq(world.java_notices, 1);
    returns_as_java(3);
    cr_assert_eq(world.java_notices, 2);
}

Test(java_brokers, no_one_that_left_a_java_leaders_isr_may_lead)
{
    given_mixed(1, "1,2,3", 2);
    alter(isr_request("12"));
    alter(isr_request("1"));
    assert_state("leader 1 epoch 0 isr 1");
    dies(1);
    assert_state("leader -1 epoch 1 isr 1");
    returns_as_java(1);
    assert_state("leader 1 epoch 2 isr 1");
}

Test(java_brokers, the_elr_ends_when_one_takes_the_lead)
{
    given_mixed(2, "1,2,3", 3);
    alter(isr_request("12"));
    assert_state("leader 1 epoch 0 isr 1,2 elr 3");
    dies(1);
    assert_state("leader 2 epoch 1 isr 2");
}

Test(java_brokers, one_is_not_elected_from_outside_the_isr)
{
    given_partition("1,2", 2);
    dies(2);
    dies(1);
    assert_state("leader -1 epoch 2 isr 1 elr 2");
    returns_as_java(2);
    assert_state("leader -1 epoch 3 isr 1 lossy 2");
}

Test(java_brokers, its_log_is_compared_by_its_end_alone)
{
    given_mixed(2, "1,2", 2);
    alter(isr_request("1"));
    broker_registers(1, true);
    world.brokers[1].log_epoch = 0;
    world.brokers[1].log_end = 5;
    world.brokers[2].log_epoch = -1; /* As it answers before it has been given a leader. */
    world.brokers[2].log_end = 9;
    settle();
    assert_state("leader 2 epoch 2 isr 2 lossy 1");
}

Test(java_brokers, one_that_restarts_unseen_leaves_the_isr)
{
    given_mixed(1, "1,2,3", 1);
    returns_as_java(1);
    assert_state("leader 2 epoch 1 isr 2,3 lossy 1");
    alter(isr_request("123"));
    controller_takes_over();
    assert_state("leader 2 epoch 1 isr 1,2,3");

    controller_dies();
    java_broker_registers(1);
    controller_takes_over();
    assert_state("leader 2 epoch 2 isr 2,3 lossy 1");
}

Test(java_brokers, one_that_restarts_is_believed_if_it_is_the_last)
{
    given_mixed(1, "1,2", 1);
    dies(2);
    returns_as_java(1);
    assert_state("leader 1 epoch 2 isr 1");
}

Test(java_brokers, one_that_restarts_is_not_believed_over_a_leader_that_is_shutting_down)
{
    replica_set ours = replica_bit(0), theirs = replica_bit(1);
    struct leadership now = {.leader = 0, .isr = ours | theirs, .min_isr = 1};
    struct situation situation = {
        .min_isr = 1, .live = ours | theirs, .leaving = ours, .lost = theirs, .java = theirs};
    struct leadership next = leadership_decide(&now, &situation).next;

    cr_assert_eq(next.leader, 0);
    cr_assert_eq(next.isr, ours);
}

Test(java_brokers, a_topic_that_one_creates_starts_though_it_may_not_be_asked_about_it)
{
    java_broker_registers(1);
    world.brokers[1].log_error = ERR_TOPIC_AUTHORIZATION_FAILED;
    controller_takes_over();
    znode_put(TOPIC, "{\"topic_id\":\"b8tRS7h4TJ2Vt43Dp85v2A\",\"partitions\":{\"0\":[1]}}");
    settle();
    assert_state("leader 1 epoch 0 isr 1");
}

Test(java_brokers, a_deleted_topics_name_is_free_as_soon_as_all_have_erased_it)
{
    given_mixed(2, "1,2", 1);
    const char *tombstone = tombstone_path();

    cr_assert_eq(delete_topic()->results.items->error_code, ERR_NONE);
    cr_assert(world.brokers[1].erased == 1 && world.brokers[2].erased == 1);
    cr_assert(!znode_text(TOPIC) && !znode_text(MARKER) && !znode_text(tombstone));
}

Test(java_brokers, while_a_broker_is_down_a_deleted_topic_stays_for_kafka_to_finish)
{
    given_mixed(3, "1,2", 1);
    dies(2);
    cr_assert_eq(delete_topic()->results.items->error_code, ERR_NONE);
    cr_assert_eq(world.brokers[1].erased, 1);
    controller_takes_over();
    time_passes(10000);
    cr_assert(znode_text(TOPIC) && znode_text(MARKER));

    broker_registers(2, false);
    settle();
    cr_assert_eq(world.brokers[2].erased, 1);
    cr_assert(!znode_text(TOPIC) && !znode_text(MARKER));
}

Test(java_brokers, so_it_does_if_the_only_one_is_the_broker_that_is_down)
{
    given_mixed(2, "1,2", 1);
    dies(2);
    delete_topic();
    cr_assert(znode_text(TOPIC) && znode_text(MARKER));
    returns_as_java(2);
    cr_assert(!znode_text(TOPIC) && world.brokers[2].erased == 1);
}

Test(java_brokers, an_offline_directory_has_erased_nothing)
{
    given_mixed(2, "1,2", 1);
    world.brokers[2].storage_error = ERR_KAFKA_STORAGE_ERROR;
    delete_topic();
    cr_assert_not_null(znode_text(TOPIC));
    returns_as_java(2);
    cr_assert_null(znode_text(TOPIC));
}

/* Broker 2 was down, and no Java broker was about. Returns the old topic's tombstone. */
static const char *given_reused_name(const char *znode)
{
    given_partition("1,2", 1);
    const char *tombstone = tombstone_path();

    dies(2);
    delete_topic();
    znode_put(TOPIC, znode);
    settle();
    return tombstone;
}

Test(java_brokers, an_old_log_makes_way_once_its_broker_has_refused_the_namesake)
{
    const char *tombstone = given_reused_name("{\"partitions\":{\"0\":[1,2]}}");

    returns_as_java(2);
    cr_assert_eq(world.brokers[2].erased, 1);
    cr_assert(uuid_equal(world.brokers[2].log_id, topic_id()));
    cr_assert_eq(alter(isr_request("12"))->error_code, ERR_NONE);
    cr_assert_null(znode_text(tombstone));
}

Test(java_brokers, a_namesakes_own_log_is_never_erased)
{
    const char *tombstone = given_reused_name("{\"partitions\":{\"0\":[1,2]}}");

    world.brokers[2].log_id = topic_id(); /* As after a turn of Kafka's controller. */
    returns_as_java(2);
    cr_assert_eq(world.brokers[2].erased, 0);
    cr_assert_null(znode_text(tombstone));
}

Test(java_brokers, an_old_log_goes_at_once_where_the_namesake_has_none)
{
    const char *tombstone = given_reused_name("{\"partitions\":{\"0\":[1,3]}}");

    returns_as_java(2);
    cr_assert_eq(world.brokers[2].erased, 1);
    cr_assert_null(znode_text(tombstone));
}

Test(java_brokers, an_internal_topic_widens_only_once_they_are_gone)
{
    const char *path = "/brokers/topics/__consumer_offsets";

    world.config.offsets_topic_replication_factor = 2;
    given_mixed(3, "1", 1);
    znode_put(path, "{\"partitions\":{\"0\":[1]}}");
    settle();
    cr_assert_not_null(strstr(znode_text(path), "\"partitions\":{\"0\":[1]}"));
    dies(3);
    cr_assert_not_null(strstr(znode_text(path), "\"partitions\":{\"0\":[1,2]}"));
}

Test(java_brokers, a_states_version_catches_up_with_its_partition_epoch)
{
    given_partition("1,2", 1);
    controller_dies();
    znode_put(STATE_PATH, "{\"leader\":1,\"leader_epoch\":7,\"controller_epoch\":1,\"isr\":[1,2],"
                          "\"partition_epoch\":450}");
    controller_takes_over();
    cr_assert_eq(znode_version(STATE_PATH), 1);

    world.next_write = WRITE_LOSES_REPLY;
    returns_as_java(3);
    cr_assert_gt(znode_version(STATE_PATH), 450);
    cr_assert_null(strstr(znode_text(STATE_PATH), "partition_epoch"));
    cr_assert_eq(alter(isr_request("1"))->partition_epoch, znode_version(STATE_PATH));
    controller_takes_over();
    assert_state("leader 1 epoch 10 isr 1");
}

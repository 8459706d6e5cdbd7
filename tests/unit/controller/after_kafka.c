/* Taking over from Kafka's controller, which has kept nothing of ours up to date. */
#include "tests/unit/controller/world.h"

#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"

#define TOPIC "/brokers/topics/t"
#define COPY "/rookery/topics/t"
#define CONFIG "/config/topics/t"
#define MARKER "/admin/delete_topics/t"

WORLD_SUITE(after_kafka);

static struct topic_znode stored_topic(void)
{
    struct topic_znode znode;

    cr_assert(
        topic_znode_decode(slice_of(znode_text(TOPIC)), &world.arena, &znode, &(struct error){0}));
    return znode;
}

#define IDS(...)                                   \
    ((struct int32_list){(int32_t[]){__VA_ARGS__}, \
                         sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)})

static void store_replicas(struct int32_list replicas, struct replica_move move)
{
    struct topic_znode topic = {stored_topic().id, {&replicas, 1}, &move};

    znode_put(TOPIC, (const char *)topic_znode_encode(&topic, &world.arena).data);
}

static bool has_replicas(struct int32_list replicas)
{
    return replica_list_equal(stored_topic().partitions.items[0], replicas);
}

static void move_to(const char *replicas)
{
    znode_put(PATH_REASSIGN,
              (const char *)arena_printf(
                  &world.arena,
                  "{\"partitions\":[{\"topic\":\"t\",\"partition\":0,\"replicas\":[%s]}]}",
                  replicas)
                  .data);
    settle();
}

/* Returns the path of its tombstone. */
static const char *given_tombstone(void)
{
    given_partition("1,2", 1);
    controller_dies();

    const char *path =
        path_child(&world.arena, PATH_TOMBSTONES, uuid_format(stored_topic().id).text);
    znode_put(path, "{\"topic\":\"t\",\"partitions\":1,\"brokers\":[1,2]}");
    return path;
}

Test(after_kafka, a_topic_that_it_deleted_stays_deleted)
{
    given_partition("1,2", 1);
    controller_dies();
    znode_remove(TOPIC);
    znode_remove(CONFIG);
    controller_follows_kafka();
    cr_assert(!znode_text(TOPIC) && !znode_text(COPY));
    cr_assert_eq(world.brokers[1].erased, 0);
}

Test(after_kafka, also_if_its_successor_died_before_it_looked)
{
    given_partition("1,2", 1);
    controller_dies();
    znode_remove(TOPIC);
    znode_put(PATH_KAFKA_EPOCH, "0");
    controller_takes_over();
    cr_assert(!znode_text(TOPIC) && !znode_text(COPY));
}

Test(after_kafka, the_topics_that_it_kept_are_protected_again)
{
    given_partition("1,2", 1);
    znode_put(STATE_PATH, "{\"leader\":1,\"leader_epoch\":7,\"controller_epoch\":1,\"isr\":[1,2]}");
    controller_follows_kafka();
    controller_dies();
    store_replicas(IDS(3), (struct replica_move){0});
    controller_takes_over();
    cr_assert(has_replicas(IDS(1, 2)));

    controller_dies();
    znode_remove(TOPIC);
    controller_takes_over();
    cr_assert(has_replicas(IDS(1, 2)));
}

Test(after_kafka, a_move_that_it_completed_stands)
{
    given_partition("1,2", 1);
    controller_dies();
    store_replicas(IDS(3, 2), (struct replica_move){0});
    znode_put(STATE_PATH, "{\"leader\":3,\"leader_epoch\":7,\"controller_epoch\":2,\"isr\":[3,2]}");
    controller_follows_kafka();
    cr_assert(has_replicas(IDS(3, 2)));
    assert_state("leader 3 epoch 7 isr 3,2");
    cr_assert_str_eq(znode_text(COPY), znode_text(TOPIC));
}

Test(after_kafka, a_move_that_only_the_topic_shows_outranks_the_replicas_in_our_state)
{
    given_partition("1,2", 1);
    move_to("2,1");
    controller_dies();
    store_replicas(IDS(3, 2, 1), (struct replica_move){IDS(3), IDS(1)});
    controller_follows_kafka();
    cr_assert(has_replicas(IDS(3, 2, 1)));
    cr_assert_eq(world.brokers[3].leader, 1);
    alter(isr_request("123"));
    cr_assert(has_replicas(IDS(3, 2)));
}

Test(after_kafka, a_replica_that_it_added_again_is_not_erased)
{
    given_partition("1,2", 1);
    broker_dies(2);
    move_to("1");
    cr_assert_not_null(strstr(znode_text(STATE_PATH), "\"retired\":[2]"));
    controller_dies();
    broker_registers(2, false);
    store_replicas(IDS(1, 2), (struct replica_move){.adding = IDS(2)});
    controller_follows_kafka();
    cr_assert(has_replicas(IDS(1, 2)) && world.brokers[2].erased == 0);
}

Test(after_kafka, the_elr_in_a_state_that_it_left_alone_is_not_believed)
{
    given_partition("1,2", 2);
    alter(isr_request("1"));
    assert_state("leader 1 epoch 0 isr 1 elr 2");
    controller_dies();
    broker_dies(1);
    controller_follows_kafka();
    assert_state("leader -1 epoch 1 isr 1 lossy 2");
}

Test(after_kafka, a_deletion_that_it_began_never_comes_back_to_life)
{
    given_partition("1,2", 1);
    controller_dies();
    znode_put(MARKER, "");
    znode_put(STATE_PATH, "{\"leader\":-1,\"leader_epoch\":2,\"controller_epoch\":2,\"isr\":[2]}");
    world.brokers[2].leader_epoch = -1;
    controller_follows_kafka();
    cr_assert_eq(world.brokers[2].leader_epoch, -1);
    cr_assert(!znode_text(TOPIC) && !znode_text(MARKER) && world.brokers[2].erased == 1);
}

Test(after_kafka, a_broker_that_is_down_is_taken_for_a_java_one)
{
    given_partition("1,2", 1);
    controller_dies();
    broker_dies(2);
    znode_put(MARKER, "");
    controller_follows_kafka();
    cr_assert(znode_text(TOPIC) && znode_text(MARKER));
    controller_takes_over();
    cr_assert(!znode_text(TOPIC) && !znode_text(MARKER));
}

Test(after_kafka, the_last_znodes_of_a_deletion_are_cleared_away)
{
    given_partition("1,2", 1);
    controller_dies();
    znode_put(MARKER, "");
    znode_remove(TOPIC);
    controller_follows_kafka();
    cr_assert(!znode_text(TOPIC) && !znode_text(COPY) && !znode_text(CONFIG) &&
              !znode_text(MARKER));
}

Test(after_kafka, a_tombstone_does_not_take_a_topic_that_it_kept)
{
    const char *tombstone = given_tombstone();

    controller_follows_kafka();
    cr_assert(znode_text(TOPIC) && !znode_text(tombstone));
    cr_assert(world.brokers[1].erased == 0 && world.brokers[2].erased == 0);
    assert_state("leader 1 epoch 0 isr 1,2");
}

Test(after_kafka, nor_one_that_cannot_be_read_at_first)
{
    given_tombstone();
    world.unreadable_path = TOPIC;
    controller_follows_kafka();
    world.unreadable_path = NULL;
    time_passes(60000);
    cr_assert_not_null(znode_text(TOPIC));
    cr_assert(world.brokers[1].erased == 0 && world.brokers[2].erased == 0);
}

Test(after_kafka, a_tombstone_with_a_marker_goes_on_with_the_replicas_that_there_are)
{
    const char *tombstone = given_tombstone();

    znode_put(MARKER, "");
    store_replicas(IDS(1, 3), (struct replica_move){0});
    controller_follows_kafka();
    cr_assert(!znode_text(TOPIC) && !znode_text(tombstone) && world.brokers[3].erased == 1);
}

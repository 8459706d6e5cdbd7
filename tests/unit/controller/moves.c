/* Reassignment, deletion and shutdown, with failures between their steps. */
#include "tests/unit/controller/world.h"

#include "common/zk/paths.h"
#include "controller/leadership.h"

WORLD_SUITE(moves);

static struct int32_list digits(const char *text)
{
    struct int32_list ids = {arena_array(&world.arena, strlen(text), sizeof(int32_t)), 0};

    while (*text != '\0')
        ids.items[ids.count++] = *text++ - '0';
    return ids;
}

/* One digit for each broker, or NULL to cancel. */
static int move(const char *target)
{
    struct reassignment_partition asked = {0, target ? digits(target) : (struct int32_list){0}};
    struct reassignment_topic topic = {slice_of("t"), {&asked, 1}};
    struct alter_reassignments_request request = {TIMEOUT_MS, {&topic, 1}};
    const struct alter_reassignments_response *response =
        answer_to(submit(API_ALTER_REASSIGNMENTS, 0, &request));

    cr_assert_not_null(response);
    return response->topics.items->partitions.items->error_code;
}

static struct topic_znode stored_topic(void)
{
    struct topic_znode znode;

    cr_assert(topic_znode_decode(slice_of(znode_text("/brokers/topics/t")), &world.arena, &znode,
                                 &(struct error){0}));
    return znode;
}

static struct state_znode stored_state(void)
{
    struct state_znode znode;

    cr_assert(state_znode_decode(slice_of(znode_text(STATE_PATH)), &world.arena, &znode,
                                 &(struct error){0}));
    return znode;
}

#define assert_replicas(text)                                                             \
    cr_assert(replica_list_equal(stored_topic().partitions.items[0], digits(text)), "%s", \
              znode_text("/brokers/topics/t"))

static void dies(int32_t id)
{
    broker_dies(id);
    settle();
}

static void joins(int32_t id)
{
    broker_registers(id, false);
    settle();
}

Test(moves, the_old_replica_is_erased_only_once_the_new_one_is_in_sync)
{
    given_partition("1,2", 2);
    move("32");
    controller_takes_over();
    assert_replicas("321");
    cr_assert_eq(world.brokers[1].erased, 0);
    world.next_write = WRITE_LOSES_REPLY;
    alter(isr_request("123"));
    assert_replicas("32");
    assert_state("leader 3 epoch 3 isr 3,2");
    cr_assert_eq(world.brokers[1].erased, 1);
}

Test(moves, the_sets_follow_their_brokers_when_the_list_is_reordered)
{
    given_partition("1,2,3", 2);
    dies(3);
    dies(2);
    move("231");
    assert_replicas("231");
    assert_state("leader 1 epoch 3 isr 1 elr 2");
}

Test(moves, a_dead_replica_that_stays_does_not_block_a_move)
{
    given_partition("1,2,3", 2);
    joins(4);
    dies(2);
    move("124");
    alter(isr_request("134"));
    assert_replicas("124");
}

Test(moves, shrinking_waits_for_the_replicas_that_stay)
{
    given_partition("1,2,3", 1);
    alter(isr_request("13"));
    move("12");
    assert_replicas("123");
    alter(isr_request("123"));
    assert_replicas("12");
}

Test(moves, a_cancelled_move_keeps_a_new_replica_that_alone_has_the_data)
{
    given_partition("1", 1);
    move("23");
    alter(isr_request("12"));
    dies(1);
    cr_assert_eq(move(NULL), ERR_NONE);
    assert_replicas("12");
    cr_assert(world.brokers[2].erased == 0 && world.brokers[3].erased == 1);
    joins(1);
    alter(isr_request("12"));
    assert_replicas("1");
    cr_assert_eq(stored_state().leader, 1);
}

Test(moves, a_move_that_kafka_began_is_completed)
{
    given_partition("3,1", 1);
    controller_dies();
    struct topic_znode topic = stored_topic();
    topic.moves = &(struct replica_move){digits("3"), digits("1")};
    znode_put("/brokers/topics/t", (const char *)topic_znode_encode(&topic, &world.arena).data);
    znode_put(STATE_PATH, "{\"leader\":1,\"leader_epoch\":7,\"controller_epoch\":1,\"isr\":[1,3]}");
    controller_takes_over();
    assert_replicas("3");
}

Test(moves, replicas_edited_while_there_is_no_controller_are_put_right)
{
    given_partition("1,2", 1);
    controller_dies();
    struct topic_znode topic = stored_topic();
    topic.partitions.items[0] = digits("3");
    znode_put("/brokers/topics/t", (const char *)topic_znode_encode(&topic, &world.arena).data);
    controller_takes_over();
    assert_replicas("12");
    assert_state("leader 1 epoch 0 isr 1,2");
}

static uint32_t draw(uint32_t *seed, uint32_t bound)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 16) % bound;
}

static const char *draw_target(uint32_t *seed)
{
    char *ids = arena_memdup(&world.arena, "12345", 6);

    for (uint32_t i = 0; i < 4; i++) {
        uint32_t other = i + draw(seed, 5 - i);
        char id = ids[other];
        ids[other] = ids[i];
        ids[i] = id;
    }
    ids[1 + draw(seed, 3)] = '\0';
    return ids;
}

static void catch_up(const struct state_znode *state, int32_t id, bool *holds)
{
    char members[8] = {(char)('0' + id)};

    if (state->leader < 0 || replica_place(state->isr, id) != NO_REPLICA ||
        replica_place(stored_topic().partitions.items[0], id) == NO_REPLICA)
        return;
    for (size_t i = 0; i < state->isr.count; i++)
        members[i + 1] = (char)('0' + state->isr.items[i]);
    holds[id] = true;
    alter(isr_request(members));
}

Test(moves, whatever_happens_only_those_that_hold_every_committed_record_can_lead)
{
    bool holds[6] = {[1] = true, [2] = true, [3] = true};
    uint32_t seed = 20240607;
    int32_t epoch = 0;

    given_partition("1,2,3", 2);
    joins(4);
    joins(5);
    for (int turn = 0; turn < 1500; turn++) {
        struct state_znode state = stored_state();
        int32_t id = 1 + (int32_t)draw(&seed, 5);
        uint32_t action = draw(&seed, 12);
        bool live = znode_text(path_broker(&world.arena, id)) != NULL;

        world.next_write = draw(&seed, 4) == 0 ? 1 + draw(&seed, 2) : WRITE_WORKS;
        if (action < 3)
            move(action == 0 ? NULL : draw_target(&seed));
        else if (action == 3)
            controller_takes_over();
        else if (action < 6)
            dies(id);
        else if (!live)
            joins(id);
        else
            catch_up(&state, id, holds);

        state = stored_state();
        bool commits = state.leader >= 0 && (int)state.isr.count >= state.min_isr;
        for (id = 1; id <= 5; id++) {
            bool in_sync = replica_place(state.isr, id) != NO_REPLICA;
            holds[id] &= world.brokers[id].erased == 0 && (in_sync || !commits);
            world.brokers[id].erased = 0;
            cr_assert(holds[id] || !(in_sync || replica_place(state.elr, id) != NO_REPLICA),
                      "turn %d, broker %d: %s", turn, id, znode_text(STATE_PATH));
        }
        cr_assert(state.isr.count > 0 && state.leader_epoch >= epoch, "turn %d", turn);
        epoch = state.leader_epoch;
    }
    cr_assert_gt(epoch, 200);
}

Test(moves, a_deletion_is_finished_wherever_its_controller_dies)
{
    given_partition("1,2", 1);
    for (int steps = 0; steps < 40; steps++) {
        struct effect effect;
        znode_put("/brokers/topics/t", "{\"partitions\":{\"0\":[1,2]}}");
        settle();
        const char *tombstone =
            path_child(&world.arena, PATH_TOMBSTONES, uuid_format(stored_topic().id).text);
        world.brokers[1].erased = 0;
        world.next_write = steps % 3;
        znode_put("/admin/delete_topics/t", "");
        for (int i = 0; i < steps && machine_next_effect(world.machine, world.now_ms, &effect); i++)
            carry_out(&effect);
        controller_takes_over();
        cr_assert_gt(world.brokers[1].erased, 0, "after %d steps", steps);
        cr_assert(!znode_text("/brokers/topics/t") && !znode_text("/rookery/topics/t") &&
                      !znode_text("/admin/delete_topics/t") && !znode_text(tombstone),
                  "after %d steps", steps);
    }
}

Test(moves, a_missing_znode_erases_nothing)
{
    given_partition("1,2", 1);
    controller_dies();
    znode_remove("/brokers/topics");
    znode_remove("/rookery");
    controller_takes_over();
    time_passes(10000);
    cr_assert(world.brokers[1].erased == 0 && world.brokers[2].erased == 0);
}

Test(moves, a_shutdown_waits_for_the_new_leader_and_for_no_bystander)
{
    given_partition("1,2", 2);
    world.brokers[2].unreachable = world.brokers[3].hung = true;
    struct controlled_shutdown_request request = {1, world.brokers[1].epoch};
    struct controller_call *call = submit(API_CONTROLLED_SHUTDOWN, 3, &request);
    assert_state("leader 2 epoch 1 isr 2 elr 1");
    cr_assert_null(answer_to(call));
    world.brokers[2].unreachable = false;
    time_passes(100);
    cr_assert_not_null(answer_to(call));
    cr_assert_eq(alter(isr_request("21"))->error_code, ERR_INELIGIBLE_REPLICA);
}

Test(moves, a_new_partition_whose_replicas_are_away_starts_when_one_comes)
{
    broker_registers(1, false);
    controller_takes_over();
    znode_put("/brokers/topics/t", "{\"partitions\":{\"0\":[2]}}");
    settle();

    broker_registers(2, false);
    settle();
    assert_state("leader 2 epoch 0 isr 2");
}

Test(moves, a_replica_with_no_log_cannot_vouch_that_a_stateless_partition_is_new)
{
    given_partition("1,2,3", 1);
    controller_dies();
    znode_remove(STATE_PATH);
    broker_dies(1);
    broker_dies(2);
    world.brokers[3].log_error = ERR_UNKNOWN_TOPIC_OR_PARTITION;
    controller_takes_over();
    time_passes(10000);
    cr_assert_null(znode_text(STATE_PATH));

    for (int id = 1; id <= 2; id++) {
        broker_registers(id, false);
        world.brokers[id].log_end = 10 * id;
    }
    time_passes(10000);
    cr_assert_eq(stored_state().leader, 2);
}

Test(moves, a_state_that_was_edited_once_is_not_believed_by_the_next_controller)
{
    given_partition("1,2", 1);
    alter(isr_request("1"));
    controller_dies();
    char *edited = (char *)arena_copy(&world.arena, slice_of(znode_text(STATE_PATH))).data;
    strstr(edited, "\"leader\":1")[sizeof "\"leader\":" - 1] = '2';
    strstr(edited, "\"isr\":[1]")[sizeof "\"isr\":[" - 1] = '2';
    znode_put(STATE_PATH, edited);
    world.brokers[1].log_end = 10;

    controller_takes_over();
    time_passes(10000);
    cr_assert_eq(stored_state().leader, 1);
}

Test(moves, a_state_that_was_saved_again_unchanged_is_believed)
{
    given_partition("1,2", 1);
    controller_dies();
    znode_put(STATE_PATH,
              (const char *)arena_copy(&world.arena, slice_of(znode_text(STATE_PATH))).data);
    broker_dies(1);

    controller_takes_over();
    cr_assert_eq(stored_state().leader, 2);
}

Test(moves, a_broker_that_holds_a_namesakes_log_does_not_lead)
{
    given_partition("1,2", 1);
    world.brokers[1].storage_error = ERR_INCONSISTENT_TOPIC_ID;
    controller_dies();
    controller_takes_over();
    cr_assert_eq(stored_state().leader, 2);
}

Test(moves, a_move_does_not_erase_the_only_other_copy_of_what_is_committed)
{
    given_partition("1,2,3", 2);
    broker_dies(3);
    settle();
    alter(isr_request("1"));

    cr_assert_eq(move("13"), ERR_NONE);
    time_passes(10000);
    cr_assert_eq(world.brokers[2].erased, 0);
}

Test(moves, an_unclean_election_prefers_an_old_replica_to_one_being_added)
{
    world.config.topic_defaults.unclean_leader_election = true;
    given_partition("1,2", 1);
    alter(isr_request("1"));
    cr_assert_eq(move("3"), ERR_NONE);

    broker_dies(1);
    settle();
    cr_assert_eq(stored_state().leader, 2);
    cr_assert_eq(world.brokers[2].erased, 0);
}

/* Topics that grow, by CreatePartitions. */
#include "tests/unit/controller/world.h"

#define TOPIC_PATH "/brokers/topics/t"

static void given_topic(void)
{
    world_start();
    given_partition("1,2", 1);
}

TestSuite(growth, .init = given_topic, .fini = world_stop, .timeout = 60);

static struct create_partitions_request *request_for(const char *name, int32_t count)
{
    struct create_partitions_request *request =
        MESSAGE_NEW(&world.arena, create_partitions_request);

    request->timeout_ms = TIMEOUT_MS;
    request->topics = MESSAGE_LIST(&world.arena, create_partitions_topic, 1);
    request->topics.items[0] = (struct create_partitions_topic){slice_of(name), count, {0}};
    return request;
}

static const struct create_partitions_result *results_of(const struct controller_call *call)
{
    const struct create_partitions_response *response = answer_to(call);

    cr_assert_not_null(response);
    return response->results.items;
}

static struct controller_call *ask(const struct create_partitions_request *request)
{
    return submit(API_CREATE_PARTITIONS, 3, request);
}

static int grow(int32_t count)
{
    return results_of(ask(request_for("t", count)))->error_code;
}

static void assert_refused(const struct create_partitions_request *request, enum error_code code,
                           const char *phrase)
{
    size_t writes = world.writes;
    const struct create_partitions_result *result = results_of(ask(request));
    const char *message = (const char *)result->error_message.data;

    cr_assert_eq(result->error_code, code, "got %s", error_name(result->error_code));
    cr_assert_not_null(strstr(message, phrase), "got: %s", message);
    cr_assert_eq(world.writes, writes);
}

static struct topic_znode stored(void)
{
    struct topic_znode znode;

    cr_assert(topic_znode_decode(slice_of(znode_text(TOPIC_PATH)), &world.arena, &znode,
                                 &(struct error){0}));
    return znode;
}

Test(growth, new_partitions_are_led_and_the_rest_of_the_topic_is_untouched)
{
    struct uuid id = stored().id;
    int32_t config_version = znode_version("/config/topics/t");

    cr_assert_eq(grow(3), ERR_NONE);
    cr_assert(stored().partitions.count == 3 && uuid_equal(stored().id, id));
    cr_assert_not_null(znode_text(TOPIC_PATH "/partitions/2/state"));
    cr_assert_eq(znode_version("/config/topics/t"), config_version);
    assert_state("leader 1 epoch 0 isr 1,2");
}

Test(growth, a_topic_that_grows_step_by_step_stays_even_whatever_else_brokers_hold)
{
    int leaders[4] = {0}, replicas[4] = {0};

    znode_put("/brokers/topics/other", "{\"partitions\":{\"0\":[3],\"1\":[3],\"2\":[3]}}");
    settle();
    for (int32_t count = 2; count <= 9; count++)
        cr_assert_eq(grow(count), ERR_NONE);
    struct topic_znode topic = stored();
    EACH(list, topic.partitions) {
        leaders[list->items[0]]++;
        EACH(id, *list)
            replicas[*id]++;
    }
    for (int id = 1; id <= 3; id++)
        cr_assert(leaders[id] == 3 && abs(replicas[id] - 6) <= 1, "%d and %d", leaders[id],
                  replicas[id]);
}

Test(growth, bad_topics_and_counts_are_refused)
{
    assert_refused(request_for("u", 2), ERR_UNKNOWN_TOPIC_OR_PARTITION, "'u' does not exist.");
    assert_refused(request_for("t", 1), ERR_INVALID_PARTITIONS, "already has 1 partitions.");
    assert_refused(request_for("t", -4), ERR_INVALID_PARTITIONS, "higher than the requested -4.");
    assert_refused(request_for("t", INT32_MAX), ERR_INVALID_PARTITIONS, "at most");
    broker_dies(2);
    broker_dies(3);
    settle();
    assert_refused(request_for("t", 2), ERR_INVALID_REPLICATION_FACTOR, "available brokers: 1.");
}

Test(growth, the_offsets_topic_keeps_its_partitions)
{
    znode_put("/brokers/topics/__consumer_offsets", "{\"partitions\":{\"0\":[1]}}");
    settle();
    assert_refused(request_for("__consumer_offsets", 2), ERR_INVALID_TOPIC_EXCEPTION,
                   "move groups away from their offsets");
}

Test(growth, a_manual_assignment_is_checked_and_then_followed)
{
    int32_t ids[] = {3, 7};
    struct create_partitions_assignment list = {{ids, 2}};
    struct create_partitions_request *request = request_for("t", 2);

    request->topics.items[0].assignments = (struct create_partitions_assignment_list){&list, 0};
    assert_refused(request, ERR_INVALID_REPLICA_ASSIGNMENT, "by 1 but 0 assignments");
    request->topics.items[0].assignments.count = 1;
    assert_refused(request, ERR_INVALID_REPLICA_ASSIGNMENT, "in replica assignment: 7.");
    ids[1] = 3;
    assert_refused(request, ERR_INVALID_REPLICA_ASSIGNMENT, "Duplicate");
    ids[1] = 1;
    list.broker_ids.count = 1;
    assert_refused(request, ERR_INVALID_REPLICA_ASSIGNMENT, "Inconsistent replication factor");
    list.broker_ids.count = 2;
    cr_assert_eq(results_of(ask(request))->error_code, ERR_NONE);
    cr_assert(replica_list_equal(stored().partitions.items[1], list.broker_ids));
}

Test(growth, a_name_given_twice_changes_nothing)
{
    struct create_partitions_topic twice[] = {{slice_of("t"), 2, {0}}, {slice_of("t"), 3, {0}}};

    assert_refused(&(struct create_partitions_request){{twice, 2}, TIMEOUT_MS, false},
                   ERR_INVALID_REQUEST, "Duplicate topic in request.");
}

Test(growth, validating_changes_nothing)
{
    struct create_partitions_request *request = request_for("t", 4);

    request->validate_only = true;
    cr_assert_eq(results_of(ask(request))->error_code, ERR_NONE);
    cr_assert_eq(stored().partitions.count, 1);
}

Test(growth, the_answer_waits_for_every_live_broker)
{
    world.brokers[3].unreachable = true;
    struct controller_call *call = ask(request_for("t", 2));
    time_passes(1000);
    cr_assert_null(answer_to(call));
    world.brokers[3].unreachable = false;
    time_passes(1000);
    cr_assert_eq(results_of(call)->error_code, ERR_NONE);
}

Test(growth, a_controller_that_resigns_says_so)
{
    world.brokers[3].unreachable = true;
    struct controller_call *call = ask(request_for("t", 2));
    controller_dies();
    cr_assert_eq(results_of(call)->error_code, ERR_NOT_CONTROLLER);
}

Test(growth, a_lost_reply_or_request_still_ends_in_one_write)
{
    int32_t version = znode_version(TOPIC_PATH);

    world.next_write = WRITE_LOSES_REPLY;
    cr_assert_eq(grow(2), ERR_NONE);
    world.next_write = WRITE_LOSES_REQUEST;
    cr_assert_eq(grow(3), ERR_NONE);
    cr_assert(stored().partitions.count == 3 && znode_version(TOPIC_PATH) == version + 2);
}

Test(growth, requests_that_come_together_take_turns)
{
    struct controller_call first = {
        .api = API_CREATE_PARTITIONS, .request = request_for("t", 3), .arena = &world.arena};
    struct controller_call second = first;

    machine_submit(world.machine, &first, world.now_ms);
    machine_submit(world.machine, &second, world.now_ms);
    cr_assert_eq(grow(5), ERR_NONE);
    cr_assert_eq(results_of(&first)->error_code, ERR_NONE);
    cr_assert_eq(results_of(&second)->error_code, ERR_INVALID_PARTITIONS);
    cr_assert_eq(stored().partitions.count, 5);
}

/* Answers a request to grow to `count`, with the edit coming just after it has been drafted. */
static int grow_despite_edit(int32_t count, const char *data)
{
    struct controller_call call = {
        .api = API_CREATE_PARTITIONS, .request = request_for("t", count), .arena = &world.arena};
    struct effect read;

    machine_submit(world.machine, &call, world.now_ms);
    cr_assert(machine_next_effect(world.machine, world.now_ms, &read) && read.kind == EFFECT_READ);
    if (data != NULL)
        znode_put(TOPIC_PATH, data);
    else
        znode_remove(TOPIC_PATH);
    carry_out(&read);
    settle();
    return results_of(&call)->error_code;
}

Test(growth, partitions_that_a_tool_added_first_are_never_overwritten)
{
    cr_assert_eq(grow_despite_edit(4, "{\"partitions\":{\"0\":[1,2],\"1\":[3]}}"),
                 ERR_INVALID_PARTITIONS);
    cr_assert(stored().partitions.count == 2 && stored().partitions.items[1].count == 1);
    cr_assert_eq(grow(4), ERR_NONE);
}

Test(growth, a_znode_that_is_spoiled_or_deleted_meanwhile_is_mended)
{
    struct topic_znode before = stored();

    cr_assert_eq(grow_despite_edit(2, "oops"), ERR_NONE);
    cr_assert_eq(grow_despite_edit(3, "{\"partitions\":{\"0\":[3]}}"), ERR_NONE);
    cr_assert_eq(grow_despite_edit(4, NULL), ERR_NONE);
    cr_assert(stored().partitions.count == 4 && uuid_equal(stored().id, before.id));
    cr_assert(replica_list_equal(stored().partitions.items[0], before.partitions.items[0]));
}

Test(growth, a_write_that_zookeeper_forbids_fails)
{
    world.read_only_path = TOPIC_PATH;
    cr_assert_eq(grow(2), ERR_UNKNOWN_SERVER_ERROR);
}

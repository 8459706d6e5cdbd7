/* Topics, from CreateTopics and from znodes that tools write. */
#include "tests/unit/controller/world.h"

#include "common/zk/paths.h"

static void given_three_brokers(void)
{
    world_start();
    for (int32_t id = 1; id <= 3; id++)
        broker_registers(id, false);
    controller_takes_over();
}

TestSuite(topics, .init = given_three_brokers, .fini = world_stop, .timeout = 60);

static struct create_topics_topic topic(const char *name, int32_t partitions, int16_t factor)
{
    return (struct create_topics_topic){
        .name = slice_of(name), .num_partitions = partitions, .replication_factor = factor};
}

static struct create_topics_request *request_for(struct create_topics_topic asked)
{
    struct create_topics_request *request = MESSAGE_NEW(&world.arena, create_topics_request);

    request->timeout_ms = TIMEOUT_MS;
    request->topics.items = arena_memdup(&world.arena, &asked, sizeof asked);
    request->topics.count = 1;
    return request;
}

static const struct create_topics_result *results_of(const struct controller_call *call)
{
    const struct create_topics_response *response = answer_to(call);

    cr_assert_not_null(response);
    return response->topics.items;
}

static const struct create_topics_result *create(struct create_topics_topic asked)
{
    return results_of(submit(API_CREATE_TOPICS, 7, request_for(asked)));
}

static void assert_refused(struct create_topics_topic asked, enum error_code code,
                           const char *phrase)
{
    size_t writes = world.writes;
    const struct create_topics_result *result = create(asked);
    const char *message = (const char *)result->error_message.data;

    cr_assert_eq(result->error_code, code, "got %s", error_name(result->error_code));
    cr_assert_not_null(strstr(message, phrase), "got: %s", message);
    cr_assert(result->num_partitions == -1 && world.writes == writes);
}

static struct topic_znode stored(const char *name)
{
    struct topic_znode znode;
    const char *text = znode_text(path_topic(&world.arena, slice_of(name)));

    cr_assert(text && topic_znode_decode(slice_of(text), &world.arena, &znode, &(struct error){0}));
    return znode;
}

Test(topics, a_created_topic_is_stored_and_described)
{
    struct create_topics_topic asked = topic("t", -1, -1);
    struct create_topics_config config = {slice_of("min.insync.replicas"), slice_of("2")};
    asked.configs = (struct create_topics_config_list){&config, 1};

    const struct create_topics_result *result = create(asked);
    cr_assert(result->error_code == ERR_NONE && result->error_message.data == NULL);
    cr_assert(result->num_partitions == 2 && result->replication_factor == 3);
    cr_assert(uuid_equal(result->topic_id, stored("t").id));
    cr_assert_gt(result->configs.count, 1);
    EACH(entry, result->configs)
        cr_assert_eq(entry->config_source, slice_equal(entry->name, config.name) ? 1 : 5);
    cr_assert_str_eq(znode_text("/config/topics/t"),
                     "{\"version\":1,\"config\":{\"min.insync.replicas\":\"2\"}}");
    cr_assert_eq(world.brokers[3].last_metadata_partitions, 2);
}

Test(topics, bad_names_counts_and_settings_are_refused)
{
    create(topic("a.b", 1, 1));
    assert_refused(topic("a.b", 1, 1), ERR_TOPIC_ALREADY_EXISTS, "Topic 'a.b' already exists.");
    assert_refused(topic("a_b", 1, 1), ERR_INVALID_TOPIC_EXCEPTION, "existing topics: a.b");
    assert_refused(topic("a/b", 1, 1), ERR_INVALID_TOPIC_EXCEPTION, "a/b");
    assert_refused(topic("t", 0, 1), ERR_INVALID_PARTITIONS, "larger than 0");
    assert_refused(topic("t", INT32_MAX, 1), ERR_INVALID_PARTITIONS, "at most");
    assert_refused(topic("t", 1, 0), ERR_INVALID_REPLICATION_FACTOR, "larger than 0");
    assert_refused(topic("t", 1, 4), ERR_INVALID_REPLICATION_FACTOR, "available brokers: 3.");

    struct create_topics_topic asked = topic("t", 1, 1);
    struct create_topics_config config = {.name = slice_of("segment.ms")};
    asked.configs = (struct create_topics_config_list){&config, 1};
    assert_refused(asked, ERR_INVALID_CONFIG, "Null value");
    config.value = slice_of("soon");
    assert_refused(asked, ERR_INVALID_CONFIG, "segment.ms");
}

Test(topics, any_topic_may_be_marked_for_compaction)
{
    struct create_topics_config configs[] = {{slice_of("cleanup.policy"), slice_of("compact")},
                                             {slice_of("compression.type"), slice_of("producer")}};
    struct create_topics_topic asked = topic("t", 1, 1);
    asked.configs = (struct create_topics_config_list){configs, 2};

    cr_assert_eq(create(asked)->error_code, ERR_NONE);
    cr_assert_not_null(strstr(znode_text("/config/topics/t"), "\"cleanup.policy\":\"compact\""));
}

Test(topics, a_manual_assignment_is_checked_and_then_followed)
{
    struct create_topics_assignment lists[] = {{1, {(int32_t[]){1, 1}, 2}},
                                               {1, {(int32_t[]){3, 2}, 1}}};
    struct create_topics_topic asked = topic("t", 2, -1);
    asked.assignments = (struct create_topics_assignment_list){lists, 2};

    assert_refused(asked, ERR_INVALID_REQUEST, "Both");
    asked.num_partitions = -1;
    assert_refused(asked, ERR_INVALID_REPLICA_ASSIGNMENT, "Duplicate");
    lists[0].broker_ids.items[1] = 2;
    assert_refused(asked, ERR_INVALID_REPLICA_ASSIGNMENT, "same number");
    lists[1].broker_ids.count = 2;
    assert_refused(asked, ERR_INVALID_REPLICA_ASSIGNMENT, "consecutive");
    lists[1].index = 0;
    cr_assert_eq(create(asked)->error_code, ERR_NONE);
    assert_state("leader 3 epoch 0 isr 3,2");
}

Test(topics, a_name_given_twice_fails_alone)
{
    struct create_topics_topic list[] = {topic("a", 1, 1), topic("b", 1, 1), topic("a", 2, 1)};
    struct create_topics_request request = {{list, 3}, TIMEOUT_MS, false};
    const struct create_topics_result *results = results_of(submit(API_CREATE_TOPICS, 7, &request));

    cr_assert(results[0].error_code == ERR_INVALID_REQUEST && results[1].error_code == ERR_NONE &&
              results[2].error_code == ERR_INVALID_REQUEST);
    cr_assert_null(znode_text("/brokers/topics/a"));
}

Test(topics, validating_changes_nothing)
{
    struct create_topics_request *request = request_for(topic("t", 4, 2));
    size_t writes = world.writes;

    request->validate_only = true;
    cr_assert_eq(results_of(submit(API_CREATE_TOPICS, 7, request))->num_partitions, 4);
    cr_assert_eq(world.writes, writes);
}

Test(topics, the_answer_waits_for_every_live_broker_until_the_timeout)
{
    world.brokers[3].unreachable = true;
    struct controller_call *first = submit(API_CREATE_TOPICS, 7, request_for(topic("a", 1, 1)));
    time_passes(TIMEOUT_MS - 1);
    cr_assert_null(answer_to(first));
    struct controller_call *second = submit(API_CREATE_TOPICS, 7, request_for(topic("b", 1, 1)));
    time_passes(1);
    cr_assert_eq(results_of(first)->error_code, ERR_REQUEST_TIMED_OUT);
    world.brokers[3].unreachable = false;
    time_passes(100);
    cr_assert_eq(results_of(second)->error_code, ERR_NONE);
}

Test(topics, with_no_timeout_the_topic_is_stored_and_the_call_times_out)
{
    struct create_topics_request *request = request_for(topic("t", 1, 1));
    request->timeout_ms = 0;
    cr_assert_eq(results_of(submit(API_CREATE_TOPICS, 7, request))->error_code,
                 ERR_REQUEST_TIMED_OUT);
    cr_assert_eq(stored("t").partitions.count, 1);
}

Test(topics, a_creation_whose_reply_is_lost_still_succeeds)
{
    world.next_write = WRITE_LOSES_REPLY;
    cr_assert_eq(create(topic("t", 1, 1))->error_code, ERR_NONE);
}

Test(topics, a_creation_loses_to_a_tool_that_came_first)
{
    znode_put("/brokers/topics/t", "{\"partitions\":{\"0\":[2]}}");
    cr_assert_eq(create(topic("t", 5, 1))->error_code, ERR_TOPIC_ALREADY_EXISTS);
    assert_state("leader 2 epoch 0 isr 2");
}

Test(topics, a_creation_that_zookeeper_forbids_fails)
{
    world.read_only_path = "/brokers/topics/t";
    cr_assert_eq(create(topic("t", 1, 1))->error_code, ERR_UNKNOWN_SERVER_ERROR);
    cr_assert_eq(create(topic("u", 1, 1))->error_code, ERR_NONE);
}

Test(topics, many_small_topics_spread_evenly)
{
    int leaders[4] = {0};

    for (int i = 0; i < 30; i++) {
        const char *name = (const char *)arena_printf(&world.arena, "small%d", i).data;
        create(topic(name, 1, 2));
        leaders[stored(name).partitions.items[0].items[0]]++;
    }
    cr_assert(leaders[1] == 10 && leaders[2] == 10 && leaders[3] == 10);
}

Test(topics, a_tool_may_create_a_topic_empty_then_fill_and_grow_it)
{
    znode_put("/brokers/topics/t", "");
    settle();
    znode_put("/brokers/topics/t", "{\"partitions\":{\"0\":[2,1]}}");
    settle();
    assert_state("leader 2 epoch 0 isr 2,1");
    struct uuid id = stored("t").id;
    cr_assert_not(uuid_is_zero(id));

    znode_put("/brokers/topics/t", "{\"partitions\":{\"0\":[2,1],\"1\":[3]}}");
    settle();
    cr_assert(uuid_equal(stored("t").id, id));
    cr_assert_not_null(znode_text("/brokers/topics/t/partitions/1/state"));
}

Test(topics, garbage_is_logged_and_the_rest_goes_on)
{
    size_t lines = world.log_lines, writes = world.writes;

    znode_put("/brokers/topics/no good", "{\"partitions\":{\"0\":[1]}}");
    znode_put("/brokers/topics/twice", "{\"partitions\":{\"0\":[1,1]}}");
    znode_put("/brokers/ids/4", "oops");
    znode_put("/brokers/ids/five", "{}");
    settle();
    cr_assert_eq(world.log_lines - lines, 4);
    cr_assert_eq(world.writes, writes);
    cr_assert_eq(create(topic("t", 1, 3))->error_code, ERR_NONE);
}

Test(topics, deleted_znodes_are_written_again)
{
    znode_put("/brokers/topics/t", "{\"partitions\":{\"0\":[2,1]}}");
    settle();
    struct uuid id = stored("t").id;
    znode_remove("/brokers/topics");
    settle();
    cr_assert(uuid_equal(stored("t").id, id));
    assert_state("leader 2 epoch 1 isr 2,1");
}

Test(topics, ten_thousand_partitions_take_few_writes_watches_and_log_lines)
{
    cr_assert_eq(create(topic("t", 10000, 3))->error_code, ERR_NONE);
    cr_assert_eq(world.brokers[1].last_metadata_partitions, 10000);
    world.reads = 0;
    controller_dies();
    broker_dies(1);
    controller_takes_over();
    time_passes(1000);

    cr_assert_eq(znode_version("/brokers/topics/t/partitions/9999/state"), 1);
    cr_assert_lt(world.reads, 10100);
    cr_assert_lt(world.writes, 40);
    cr_assert_lt(world.watches, 20);
    cr_assert_lt(world.log_lines, 250);
}

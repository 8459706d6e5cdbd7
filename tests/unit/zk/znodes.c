/* The values and paths in ZooKeeper: Kafka's exactly, and garbage refused with a reason. */
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/topic_znodes.h"

#include <criterion/criterion.h>

static struct arena arena;
static struct error err;

static void free_arena(void)
{
    arena_free(&arena);
}

TestSuite(znodes, .fini = free_arena);

/* JSON is written here with ' for ". */
static struct slice json(const char *text)
{
    char *copy = arena_memdup(&arena, text, strlen(text) + 1);

    for (char *at = copy; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return slice_of(copy);
}

static void assert_json(struct slice got, const char *expected)
{
    cr_assert(slice_equal(got, json(expected)), "got %.*s", SLICE_ARGS(got));
}

Test(znodes, a_registration_is_kafkas_with_our_keys_added)
{
    struct broker_endpoint endpoints[] = {{"EXT", "::1", 9093, 3}, {"IN", "a.example", 9092, 0}};
    struct uuid directory = {.bytes[0] = 4};
    struct broker_znode broker = {{endpoints, 2}, "r1", {&directory, 1}, true}, back;
    struct slice data;

    cr_assert(broker_znode_encode(&broker, 1700000000000, &arena, &data, &err));
    assert_json(data, "{'version':5,'host':'a.example','port':9092,'jmx_port':-1,"
                      "'timestamp':'1700000000000',"
                      "'endpoints':['EXT://[::1]:9093','IN://a.example:9092'],"
                      "'listener_security_protocol_map':{'EXT':'SASL_SSL','IN':'PLAINTEXT'},"
                      "'features':{},'directory_ids':['BAAAAAAAAAAAAAAAAAAAAA'],'rack':'r1',"
                      "'lossy':true}");
    cr_assert(broker_znode_decode(data, &arena, &back, &err));
    cr_assert_str_eq(back.endpoints.items[0].host, "::1");
    cr_assert_eq(back.endpoints.items[0].security_protocol, 3);
    cr_assert_str_eq(back.rack, "r1");
    cr_assert(back.lossy && uuid_equal(back.directory_ids.items[0], directory));

    broker.rack = "\xff";
    cr_assert_not(broker_znode_encode(&broker, 0, &arena, &data, &err));
}

Test(znodes, a_registration_without_our_keys_is_a_java_brokers)
{
    struct broker_endpoint endpoint = {"PLAINTEXT", "a", 9092, 0};
    struct broker_znode ours = {.endpoints = {&endpoint, 1}}, back;
    struct slice data;

    cr_assert(broker_znode_encode(&ours, 0, &arena, &data, &err));
    cr_assert(broker_znode_decode(data, &arena, &back, &err) && !back.java);
    data = json("{'version':5,'features':{},'endpoints':['PLAINTEXT://a:9092']}");
    cr_assert(broker_znode_decode(data, &arena, &back, &err) && back.java);
}

Test(znodes, a_registration_needs_a_usable_endpoint)
{
    static const char *const bad[] = {
        "",
        "[]",
        "{'endpoints':[]}",
        "{'endpoints':[1]}",
        "{'endpoints':['PLAINTEXT://a']}",
        "{'endpoints':['PLAINTEXT://a:70000']}",
        "{'endpoints':['UNMAPPED://a:1']}",
    };

    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        cr_assert_not(broker_znode_decode(json(bad[i]), &arena, &(struct broker_znode){0}, &err),
                      "%s", bad[i]);
}

Test(znodes, the_cluster_controller_and_producer_id_values_are_kafkas)
{
    int32_t broker_id;
    int64_t next;

    assert_json(cluster_id_encode("abc", &arena), "{'version':'1','id':'abc'}");
    cr_assert_str_eq(cluster_id_decode(json("{'id':'abc'}"), &arena, &err), "abc");
    cr_assert_null(cluster_id_decode(json("{'id':1}"), &arena, &err));

    assert_json(controller_znode_encode(1, 17, &arena),
                "{'version':2,'brokerid':1,'timestamp':'17','kraftControllerEpoch':-1,"
                "'rebalance_triggers':true}");
    cr_assert(controller_znode_decode(json("{'brokerid':4}"), &broker_id, &err) && broker_id == 4);
    cr_assert_not(controller_znode_decode(json("{'brokerid':'4'}"), &broker_id, &err));

    struct slice block = producer_ids_encode(2, 3000, 3999, &arena);
    assert_json(block, "{'version':1,'broker':2,'block_start':'3000','block_end':'3999'}");
    cr_assert(producer_ids_decode(block, &next, &err) && next == 4000);
    cr_assert_not(producer_ids_decode(json("{'block_end':'9223372036854775807'}"), &next, &err));
}

Test(znodes, a_topic_is_read_in_any_order_and_written_as_kafka_does)
{
    struct topic_znode topic;

    cr_assert(topic_znode_decode(
        json("{'partitions':{'1':[3,2,1],'0':[1,2]},'topic_id':'b8tRS7h4TJ2Vt43Dp85v2A'}"), &arena,
        &topic, &err));
    assert_json(
        topic_znode_encode(&topic, &arena),
        "{'version':3,'topic_id':'b8tRS7h4TJ2Vt43Dp85v2A',"
        "'partitions':{'0':[1,2],'1':[3,2,1]},'adding_replicas':{},'removing_replicas':{}}");
}

Test(znodes, an_illegal_topic_is_refused_with_its_reason)
{
    static const char *const bad[][2] = {
        {"{", "not a JSON object"},
        {"{'topic_id':'x'}", "not a UUID"},
        {"{'partitions':[]}", "not an object"},
        {"{'partitions':{'1':[1]}}", "not numbered"},
        {"{'partitions':{'0':[1],'00':[1]}}", "not numbered"},
        {"{'partitions':{'0':['1']}}", "not a list"},
        {"{'partitions':{'0':[4294967297]}}", "not a list"},
        {"{'partitions':{'0':[]}}", "1 to 64"},
        {"{'partitions':{'0':[-1]}}", "negative"},
        {"{'partitions':{'0':[1,1]}}", "twice"},
    };

    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        cr_assert_not(topic_znode_decode(json(bad[i][0]), &arena, &(struct topic_znode){0}, &err));
        cr_assert_not_null(strstr(err.message, bad[i][1]), "%s", err.message);
    }
}

Test(znodes, a_state_has_our_keys_only_when_they_say_something)
{
    static const char *const states[] = {
        "{'version':1,'leader':1,'leader_epoch':4,'controller_epoch':7,'isr':[1,2]}",
        ("{'version':1,'leader':1,'leader_epoch':4,'controller_epoch':7,'isr':[1],"
         "'leader_recovery_state':1,'elr':[2],'lossy':[3],'leader_broker_epoch':'4294967301'}"),
        ("{'version':1,'leader':1,'leader_epoch':4,'controller_epoch':7,'isr':[1],'replicas':[2,1],"
         "'moving_from':[1],'moving_to':[2],'retired':[3],'partition_epoch':9,'writes':2,'crc':"
         "4271494028}"),
    };
    struct state_znode state;

    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        cr_assert(state_znode_decode(json(states[i]), &arena, &state, &err));
        assert_json(state_znode_encode(&state, &arena), states[i]);
    }
    cr_assert_not(state_znode_decode(json("{'leader':1,'leader_epoch':4,'controller_epoch':7}"),
                                     &arena, &state, &err));
}

Test(znodes, only_a_direct_child_has_a_child_name)
{
    cr_assert_str_eq(path_child_name("/brokers/topics/t", PATH_TOPICS), "t");
    cr_assert_null(path_child_name("/brokers/topics", PATH_TOPICS));
    cr_assert_null(path_child_name("/brokers/topics2/t", PATH_TOPICS));
    cr_assert_null(path_child_name("/brokers/topics/t/partitions", PATH_TOPICS));
}

/* znodes.c - The value and the name of every znode, which anyone with a ZooKeeper client can edit.
 *
 * Whatever is read must be written again in a form that reads back, and then stays as it is.
 */
#include "common/base/topic_name.h"
#include "common/zk/admin_znodes.h"
#include "common/zk/alert_znodes.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/group_znodes.h"
#include "common/zk/names.h"
#include "common/zk/paths.h"
#include "common/zk/stored_settings.h"
#include "tests/fuzz/harness.h"

/* Each of these decodes `value` and replaces it with our spelling of it. */

static bool respell_broker(struct slice *value, struct arena *arena, struct error *err)
{
    struct broker_znode broker;

    return broker_znode_decode(*value, arena, &broker, err) &&
           broker_znode_encode(&broker, 0, arena, value, err);
}

static bool respell_cluster_id(struct slice *value, struct arena *arena, struct error *err)
{
    const char *restoring = cluster_id_being_restored(*value, arena);
    const char *id = cluster_id_decode(*value, arena, err);

    if (id != NULL)
        *value = cluster_id_encode(id, arena);
    else if (restoring != NULL)
        *value = cluster_id_encode_restoring(restoring, arena);
    return id != NULL || restoring != NULL;
}

static bool respell_controller(struct slice *value, struct arena *arena, struct error *err)
{
    int32_t id;

    (void)controller_znode_offers_triggers(*value);
    if (!controller_znode_decode(*value, &id, err))
        return false;
    *value = controller_znode_encode(id, 0, arena);
    INVARIANT(id >= 0 && controller_znode_offers_triggers(*value));
    return true;
}

static bool respell_producer_ids(struct slice *value, struct arena *arena, struct error *err)
{
    int64_t next;

    if (!producer_ids_decode(*value, &next, err))
        return false;
    INVARIANT(next > 0);
    *value = producer_ids_encode(1, 0, next - 1, arena);
    return true;
}

static bool respell_topic(struct slice *value, struct arena *arena, struct error *err)
{
    struct topic_znode topic;

    if (!topic_znode_decode(*value, arena, &topic, err))
        return false;
    EACH(replicas, topic.partitions)
        REQUIRE_OK(replica_list_check(*replicas, err), err);
    *value = topic_znode_encode(&topic, arena);
    return true;
}

static bool respell_state(struct slice *value, struct arena *arena, struct error *err)
{
    struct state_znode state;

    if (!state_znode_decode(*value, arena, &state, err))
        return false;
    *value = state_znode_encode(&state, arena);
    REQUIRE_OK(state_znode_decode(*value, arena, &state, err), err);
    INVARIANT(state.unaltered == (state.writes > 0));
    return true;
}

static bool respell_admin(struct slice *value, struct arena *arena, struct error *err)
{
    struct admin_znode admin;

    if (!admin_znode_decode(*value, arena, &admin, err))
        return false;
    *value = admin_znode_encode(admin, arena);
    return true;
}

static bool respell_tombstone(struct slice *value, struct arena *arena, struct error *err)
{
    struct tombstone_znode tombstone;

    if (!tombstone_znode_decode(*value, arena, &tombstone, err))
        return false;
    *value = tombstone_znode_encode(&tombstone, arena);
    return true;
}

static bool respell_rebalance(struct slice *value, struct arena *arena, struct error *err)
{
    struct rebalance rebalance;

    (void)group_znode_is_ours(*value);
    if (!rebalance_decode(*value, arena, &rebalance, err))
        return false;
    *value = rebalance_trigger_encode(&rebalance, 1, 0, arena);
    return true;
}

/* The unusable settings are left out, so that much is accepted of any value. */
static void respell_settings(enum config_scope scope, struct slice *value, struct arena *arena)
{
    struct stored_settings stored = {0};
    struct error err = {0};

    fuzz_verdict(stored_settings_take(&stored, scope, &(struct znode){.data = *value}, &err), &err);
    *value = settings_znode_encode(&stored.overrides, arena);
    REQUIRE_OK(stored_settings_take(&stored, scope, &(struct znode){.data = *value}, &err), &err);
    overrides_free(&stored.overrides);
}

static bool respell_topic_settings(struct slice *value, struct arena *arena, struct error *err)
{
    (void)err;
    respell_settings(SCOPE_TOPIC, value, arena);
    return true;
}

static bool respell_broker_settings(struct slice *value, struct arena *arena, struct error *err)
{
    (void)err;
    respell_settings(SCOPE_BROKER, value, arena);
    return true;
}

static bool respell_alert(struct slice *value, struct arena *arena, struct error *err)
{
    struct alert alert;

    (void)health_decode_brokers(*value, arena);
    if (!alert_decode("name", *value, arena, &alert, err))
        return false;
    *value = alert_encode(&alert, arena);
    return true;
}

/* The seeds are written with ' for ". */
static const struct kind {
    bool (*respell)(struct slice *value, struct arena *arena, struct error *err);
    const char *seed;
} kinds[] = {
    {respell_broker,
     "{'endpoints':['OUT://[::1]:9093','PLAINTEXT://a.example:9092'],'rack':'r\\u00e9',"
     "'listener_security_protocol_map':{'OUT':'SASL_SSL'},'lossy':true,'stopping':true,"
     "'directory_ids':['BAAAAAAAAAAAAAAAAAAAAA']}"},
    {respell_cluster_id, "{'id':'abc','restoring':'abc'}"},
    {respell_controller, "{'brokerid':1,'rebalance_triggers':true}"},
    {respell_producer_ids, "{'block_end':'3999'}"},
    {respell_topic, "{'topic_id':'b8tRS7h4TJ2Vt43Dp85v2A','partitions':{'1':[3,2,1],'0':[1,2]},"
                    "'adding_replicas':{'1':[3]},'removing_replicas':{'1':[1]}}"},
    {respell_state,
     "{'leader':1,'leader_epoch':4,'controller_epoch':7,'isr':[1],'leader_recovery_state':1,"
     "'min_isr':2,'elr':[2],'lossy':[3],'leader_broker_epoch':'4294967301','replicas':[2,1],"
     "'moving_from':[1],'moving_to':[2],'retired':[3],'passed_over':[4],'partition_epoch':9,"
     "'writes':2,'crc':1}"},
    {respell_admin, "{'partitions':[{'topic':'t','partition':0,'replicas':[1,2]}]}"},
    {respell_tombstone, "{'topic':'t','partitions':3,'brokers':[1,2]}"},
    {respell_rebalance, "{'generation':3,'cause':'topic','reason':'why\\n'}"},
    {respell_alert, "{'kind':'broker-lost','subject':'2','message':'gone','brokers':[1],"
                    "'since':'2026-03-02T10:15:04.120Z','until':'2026-03-02T10:25:04.120Z'}"},
    {respell_topic_settings, "{'config':{'retention.ms':'5','cleanup.policy':'compact,delete',"
                             "'segment.bytes':1,'retension.ms':'5'}}"},
    {respell_broker_settings,
     "{'config':{'log.retention.ms':'5','" LEADER_THROTTLED_RATE "':'100','broker.id':'1'}}"},
};

enum {
    MODE_NAME = ARRAY_LEN(kinds), /* The modes before it are the rows of `kinds`. */
    MODES,
};

static void run_value(const struct kind *kind, struct slice value, struct arena *arena)
{
    struct error err = {0};

    if (!fuzz_verdict(kind->respell(&value, arena, &err), &err))
        return;

    struct slice again = value;
    REQUIRE_OK(kind->respell(&again, arena, &err), &err);
    INVARIANT(slice_equal(again, value));
}

/* As a name that a client chose, which must be fit for a path and for JSON. */
static void run_chosen_name(struct slice bytes, struct arena *arena)
{
    const char *name = znode_name_encode(bytes, arena);
    const char *child = path_child_name(path_child(arena, PATH_CONSUMERS, name), PATH_CONSUMERS);
    struct slice decoded = znode_name_decode(name, arena);
    struct group_znode group = {.state = "Stable", .protocol_type = bytes, .protocol_name = bytes};
    struct member_znode member = {bytes, bytes, bytes, true, &bytes, 1};

    INVARIANT(strlen(name) <= ZNODE_NAME_MAX_BYTES && child != NULL && strcmp(child, name) == 0);
    INVARIANT(strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
    INVARIANT(decoded.data != NULL ? slice_equal(decoded, bytes)
                                   : bytes.len > ZNODE_NAME_MAX_BYTES / strlen("%00"));
    INVARIANT(group_znode_is_ours(group_znode_encode(&group, arena)));
    INVARIANT(!group_znode_is_ours(member_znode_encode(&member, arena)));
}

/* As a name that ZooKeeper listed. */
static void run_listed_name(const char *name, struct arena *arena)
{
    struct error err = {0};
    struct uuid id, id_again;
    int32_t number;

    INVARIANT(znode_name_decode(name, arena).len <= strlen(name));
    if (path_number(name, &number))
        INVARIANT(slice_is(arena_printf(arena, "%d", number), name));
    if (uuid_parse(slice_of(name), &id))
        INVARIANT(uuid_parse(slice_of(uuid_format(id).text), &id_again) &&
                  uuid_equal(id, id_again));
    if (fuzz_verdict(topic_name_check(slice_of(name), &err), &err))
        INVARIANT(strcmp(znode_name_encode(slice_of(name), arena), name) == 0);
}

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    mode %= MODES;
    if (mode < MODE_NAME) {
        run_value(&kinds[mode], input, arena);
    } else {
        run_chosen_name(input, arena);
        run_listed_name(fuzz_text(input, arena), arena);
    }
}

void fuzz_make_seeds(struct arena *arena)
{
    static const char *const names[] = {"12", "b8tRS7h4TJ2Vt43Dp85v2A",
                                        "a/b%2F\xc3\xa9\xf0\x9f\x98\x80"};

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        char *json = arena_memdup(arena, kinds[i].seed, strlen(kinds[i].seed) + 1);
        struct slice value = slice_of(json);
        struct error err;

        for (char *at = json; (at = strchr(at, '\'')) != NULL;)
            *at = '"';
        fuzz_add_seed((uint8_t)i, value);
        REQUIRE_OK(kinds[i].respell(&value, arena, &err), &err);
        fuzz_add_seed((uint8_t)i, value);
    }
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        fuzz_add_seed(MODE_NAME, slice_of(names[i]));
    fuzz_add_seed(MODE_NAME, arena_printf(arena, "%0*d", ZNODE_NAME_MAX_BYTES, 0));
}

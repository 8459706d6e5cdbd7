#include "tests/unit/controller/world.h"

#include "common/base/containers.h"
#include "common/base/endian.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"

#include <stdio.h>

struct world world;

struct node {
    const char *path;
    struct znode value;
    UT_hash_handle hh;
};

struct watch {
    UT_hash_handle hh;
};

static struct node *nodes;
static struct watch *watches;
static int64_t zxid;
static int64_t ids_drawn;
static VEC(const struct controller_call *) answered;

#define TEXT(...) ((const char *)arena_printf(&world.arena, __VA_ARGS__).data)

static struct node *find(const char *path)
{
    struct node *node;

    HASH_FIND_STR(nodes, path, node);
    return node;
}

static const char *parent_of(const char *path)
{
    return TEXT("%.*s", (int)(strrchr(path, '/') - path), path);
}

static void fire(const char *path)
{
    struct watch *watch;

    HASH_FIND_STR(watches, path, watch);
    if (watch == NULL)
        return;
    HASH_DEL(watches, watch);
    machine_znode_changed(world.machine, path);
}

static void store(const char *path, struct slice data)
{
    struct node *node = find(path);

    if (node == NULL) {
        node = arena_alloc(&world.arena, sizeof *node);
        *node = (struct node){TEXT("%s", path), {.version = -1, .created_zxid = zxid + 1}, {0}};
        HASH_ADD_KEYPTR(hh, nodes, node->path, strlen(path), node);
        fire(parent_of(path));
    }
    node->value.data = arena_copy(&world.arena, data);
    node->value.version++;
    node->value.modified_zxid = ++zxid;
    fire(path);
}

void znode_put(const char *path, const char *data)
{
    for (const char *end = strchr(path + 1, '/'); end != NULL; end = strchr(end + 1, '/')) {
        const char *ancestor = TEXT("%.*s", (int)(end - path), path);
        if (find(ancestor) == NULL)
            store(ancestor, (struct slice){0});
    }
    store(path, slice_of(data));
}

void znode_remove(const char *path)
{
    size_t len = strlen(path);
    struct node *node, *next;

    HASH_ITER(hh, nodes, node, next) {
        if (strncmp(node->path, path, len) == 0 && strchr("/", node->path[len]) != NULL) {
            HASH_DEL(nodes, node);
            fire(node->path);
            fire(parent_of(node->path));
        }
    }
}

const char *znode_text(const char *path)
{
    return find(path) != NULL ? TEXT("%.*s", SLICE_ARGS(find(path)->value.data)) : NULL;
}

int32_t znode_version(const char *path)
{
    return find(path)->value.version;
}

static void make_paths(void)
{
    size_t count;
    const char *const *paths = paths_base(&count);

    for (size_t i = 0; i < count; i++)
        if (find(paths[i]) == NULL)
            znode_put(paths[i], NULL);
}

static struct znode read_one(const struct zk_read *read)
{
    struct node *node = find(read->path);
    struct znode value = node != NULL ? node->value : (struct znode){.status = ZK_NO_NODE};
    struct watch *watch;

    if (world.unreadable_path != NULL && strcmp(read->path, world.unreadable_path) == 0)
        return (struct znode){.status = ZK_DENIED};
    HASH_FIND_STR(watches, read->path, watch);
    if (read->watch && watch == NULL) {
        const char *key = TEXT("%s", read->path);
        watch = arena_alloc(&world.arena, sizeof *watch);
        HASH_ADD_KEYPTR(hh, watches, key, strlen(key), watch);
        world.watches = HASH_COUNT(watches);
    }
    if (read->children && node != NULL) {
        value.children.items = arena_array(&world.arena, HASH_COUNT(nodes), sizeof(char *));
        for (node = nodes; node != NULL; node = node->hh.next) {
            const char *name = path_child_name(node->path, read->path);
            if (name != NULL)
                value.children.items[value.children.count++] = name;
        }
    }
    return value;
}

static void do_read(const struct effect *effect)
{
    struct znode *values = arena_array(&world.arena, effect->count, sizeof *values);

    for (size_t i = 0; i < effect->count; i++)
        values[i] = read_one(&effect->reads[i]);
    world.reads += effect->count;
    machine_read_done(world.machine, values, world.now_ms);
}

static enum zk_status check_op(const struct zk_op *ops, size_t at)
{
    const struct zk_op *op = &ops[at];
    const struct node *node = find(op->path);

    if (world.read_only_path != NULL && strcmp(op->path, world.read_only_path) == 0)
        return ZK_DENIED;
    if (op->kind != ZK_CREATE) {
        if (node == NULL)
            return ZK_NO_NODE;
        return op->version == ZK_ANY_VERSION || op->version == node->value.version ? ZK_OK
                                                                                   : ZK_BAD_VERSION;
    }
    const char *parent = parent_of(op->path);
    bool has_parent = parent[0] == '\0' || find(parent) != NULL;
    while (!has_parent && at-- > 0)
        has_parent = strcmp(ops[at].path, parent) == 0;
    if (node != NULL)
        return ZK_NODE_EXISTS;
    return has_parent ? ZK_OK : ZK_NO_NODE;
}

static struct zk_outcome apply(const struct zk_op *ops, size_t count)
{
    struct zk_outcome outcome = {0};
    size_t bytes = 0;

    cr_assert(ops[0].kind == ZK_CHECK && strcmp(ops[0].path, PATH_CONTROLLER_EPOCH) == 0);
    for (size_t i = 0; i < count; i++) {
        bytes += zk_op_bytes(&ops[i]);
        if (check_op(ops, i) != ZK_OK)
            return (struct zk_outcome){.status = check_op(ops, i), .failed_op = i};
    }
    cr_assert_leq(bytes, ZK_WRITE_MAX_BYTES);
    for (size_t i = 1; i < count; i++) {
        if (ops[i].kind == ZK_DELETE) {
            znode_remove(ops[i].path);
            continue;
        }
        store(ops[i].path, ops[i].data);
        outcome.version = znode_version(ops[i].path);
    }
    return outcome;
}

static void do_write(const struct effect *effect)
{
    enum write_fault fault = world.next_write;
    struct zk_outcome outcome = {0};

    world.writes++;
    world.next_write = WRITE_WORKS;
    if (fault != WRITE_LOSES_REQUEST)
        outcome = apply(effect->ops, effect->count);
    if (fault != WRITE_WORKS) {
        outcome = (struct zk_outcome){.status = ZK_LOST};
        HASH_CLEAR(hh, watches);
        machine_znode_changed(world.machine, NULL);
    }
    machine_write_done(world.machine, outcome, world.now_ms);
}

static bool read_state(struct state_znode *out)
{
    const char *text = znode_text(STATE_PATH);
    return state_znode_decode(slice_of(text), &world.arena, out, &(struct error){0});
}

static void take_serial(struct model_broker *broker, int64_t serial)
{
    cr_assert_gt(serial, broker->serial, "a late order could not be told from this one");
    broker->serial = serial;
}

static const void *obey(struct model_broker *broker, const struct leader_and_isr_request *request)
{
    struct leader_and_isr_response *response = MESSAGE_NEW(&world.arena, leader_and_isr_response);
    struct state_znode stored;

    cr_assert_eq(request->broker_epoch, broker->epoch);
    take_serial(broker, request->serial);
    EACH(topic, request->topics) {
        const struct leader_and_isr_partition *order = &topic->partitions.items[0];
        if (!slice_is(topic->name, "t") || order->index != 0)
            continue;
        cr_assert(read_state(&stored) && stored.leader_epoch == order->leader_epoch,
                  "a broker heard of a state before ZooKeeper did");
        broker->leader = order->leader;
        broker->is_new = order->is_new;
        broker->leader_epoch = order->leader_epoch;
        response->topics = MESSAGE_LIST(&world.arena, leader_and_isr_topic_result, 1);
        struct leader_and_isr_topic_result *result = response->topics.items;
        result->topic_id = topic->topic_id;
        result->partitions = MESSAGE_LIST(&world.arena, leader_and_isr_partition_result, 1);
        result->partitions.items[0].error_code = broker->storage_error;
        if (uuid_is_zero(broker->log_id))
            broker->log_id = topic->topic_id;
        if (broker->java && !uuid_equal(broker->log_id, topic->topic_id))
            result->partitions.items[0].error_code = ERR_INCONSISTENT_TOPIC_ID;
    }
    return response;
}

static const void *take_metadata(struct model_broker *broker,
                                 const struct update_metadata_request *request)
{
    cr_assert_eq(request->broker_epoch, broker->epoch);
    take_serial(broker, request->serial);
    broker->last_metadata_partitions = 0;
    EACH(topic, request->topics)
        broker->last_metadata_partitions += topic->partitions.count;
    return MESSAGE_NEW(&world.arena, update_metadata_response);
}

static const void *tell_log_end(struct model_broker *broker,
                                const struct list_offsets_request *request)
{
    struct list_offsets_response *response = MESSAGE_NEW(&world.arena, list_offsets_response);

    cr_assert_eq(request->replica_id, REPLICA_ID_INSPECTOR);
    cr_assert(broker->leader == NO_BROKER || znode_text(STATE_PATH) == NULL,
              "it was asked while its log could still grow");
    broker->questions++;
    response->topics = MESSAGE_LIST(&world.arena, list_offsets_topic_result, 1);
    response->topics.items[0].name = slice_of("t");
    response->topics.items[0].partitions =
        MESSAGE_LIST(&world.arena, list_offsets_partition_result, 1);
    response->topics.items[0].partitions.items[0] =
        (struct list_offsets_partition_result){.error_code = broker->log_error,
                                               .offset = broker->log_end,
                                               .leader_epoch = broker->log_epoch};
    return response;
}

static const void *erase(struct model_broker *broker, const struct stop_replica_request *request)
{
    take_serial(broker, request->serial);
    EACH(topic, request->topics) {
        cr_assert_not(uuid_is_zero(topic->topic_id));
        EACH(order, topic->partitions) {
            cr_assert(order->delete_partition);
            broker->erased++;
            if (order->index == 0 && (broker->java || uuid_equal(broker->log_id, topic->topic_id)))
                broker->log_id = (struct uuid){0};
        }
    }
    struct stop_replica_response *response = MESSAGE_NEW(&world.arena, stop_replica_response);
    if (broker->storage_error == ERR_KAFKA_STORAGE_ERROR && broker->java) {
        response->partitions = MESSAGE_LIST(&world.arena, stop_replica_result, 1);
        response->partitions.items[0].error_code = ERR_KAFKA_STORAGE_ERROR;
    } else if (broker->storage_error == ERR_KAFKA_STORAGE_ERROR) {
        response->error_code = ERR_KAFKA_STORAGE_ERROR;
    }
    return response;
}

static void do_send(const struct effect *effect)
{
    struct model_broker *broker = &world.brokers[effect->broker_id];
    const void *response = NULL;

    cr_assert_not(broker->holding, "two requests are in flight");
    if (broker->requests++ == 0) {
        broker->first_api = effect->api;
        snprintf(broker->state_at_first_request, sizeof broker->state_at_first_request, "%s",
                 state());
    }
    broker->holding = broker->hung;
    if (broker->hung)
        return;
    if (broker->unreachable)
        response = NULL;
    else if (effect->api == API_LEADER_AND_ISR)
        response = obey(broker, effect->request);
    else if (effect->api == API_UPDATE_METADATA)
        response = take_metadata(broker, effect->request);
    else if (effect->api == API_STOP_REPLICA)
        response = erase(broker, effect->request);
    else
        response = tell_log_end(broker, effect->request);
    machine_response(world.machine, effect->broker_id, response, "refused", world.now_ms);
}

void carry_out(const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_READ:
        do_read(effect);
        break;
    case EFFECT_WRITE:
        do_write(effect);
        break;
    case EFFECT_MAKE_PATHS:
        make_paths();
        machine_write_done(world.machine, (struct zk_outcome){0}, world.now_ms);
        break;
    case EFFECT_SEND:
        do_send(effect);
        break;
    case EFFECT_HANG_UP:
        world.brokers[effect->broker_id].holding = false;
        break;
    case EFFECT_ANSWER:
        VEC_PUSH(answered, effect->call);
        break;
    case EFFECT_RESIGN:
        machine_free(world.machine);
        world.machine = NULL;
        HASH_CLEAR(hh, watches);
        break;
    }
}

void settle(void)
{
    struct effect effect;

    for (int turns = 0; world.machine && machine_next_effect(world.machine, world.now_ms, &effect);
         turns++) {
        cr_assert_lt(turns, 10000, "the machine never comes to rest");
        carry_out(&effect);
    }
}

void time_passes(int64_t ms)
{
    int64_t until_ms = world.now_ms + ms;

    settle();
    while (machine_wake_at_ms(world.machine) <= until_ms) {
        world.now_ms = machine_wake_at_ms(world.machine);
        settle();
    }
    world.now_ms = until_ms;
}

static struct uuid next_id(void *context)
{
    struct uuid id = {.bytes[15] = 1};

    (void)context;
    store_be64(id.bytes, ++ids_drawn);
    return id;
}

static void count_line(const char *level, const char *format, ...)
{
    (void)level;
    world.log_lines++;
    world.java_notices += strstr(format, "is a Java broker") != NULL;
}

void controller_dies(void)
{
    if (world.machine != NULL)
        machine_resign(world.machine);
    settle();
}

void controller_takes_over(void)
{
    controller_dies();
    znode_put(PATH_CONTROLLER_EPOCH, "");
    for (int32_t id = 1; id <= BROKERS_MAX; id++)
        world.brokers[id].serial = 0;
    int32_t version = znode_version(PATH_CONTROLLER_EPOCH);
    world.machine = machine_new(&(struct machine_spec){.config = &world.config,
                                                       .broker_id = 1,
                                                       .epoch = version + 1,
                                                       .epoch_version = version,
                                                       .random_id = next_id,
                                                       .log = count_line});
    settle();
}

void controller_follows_kafka(void)
{
    controller_dies();
    znode_put(PATH_CONTROLLER_EPOCH, "");
    znode_put(PATH_KAFKA_EPOCH, TEXT("%d", znode_version(PATH_CONTROLLER_EPOCH) + 1));
    controller_takes_over();
}

void broker_dies(int32_t id)
{
    znode_remove(path_broker(&world.arena, id));
}

static void register_with(int32_t id, const char *keys)
{
    const char *path = path_broker(&world.arena, id);

    broker_dies(id);
    znode_put(path, TEXT("{\"endpoints\":[\"PLAINTEXT://b%d:9092\"],%s}", id, keys));
    world.brokers[id] = (struct model_broker){.epoch = find(path)->value.created_zxid,
                                              .log_id = world.brokers[id].log_id};
}

void broker_registers(int32_t id, bool lossy)
{
    register_with(id, TEXT("\"directory_ids\":[],\"lossy\":%s", lossy ? "true" : "false"));
}

void java_broker_registers(int32_t id)
{
    register_with(id, "\"jmx_port\":-1");
    world.brokers[id].java = true;
}

void given_partition(const char *replicas, int min_isr)
{
    for (int32_t id = 1; id <= 3; id++)
        broker_registers(id, false);
    znode_put("/config/topics/t", TEXT("{\"config\":{\"min.insync.replicas\":\"%d\"}}", min_isr));
    znode_put("/brokers/topics/t", TEXT("{\"partitions\":{\"0\":[%s]}}", replicas));
    controller_takes_over();
}

static const char *list_text(const char *name, struct int32_list ids)
{
    const char *text = "";

    for (size_t i = 0; i < ids.count; i++)
        text = TEXT("%s%s%d", text, i > 0 ? "," : name, ids.items[i]);
    return text;
}

const char *state(void)
{
    struct state_znode stored;

    if (!read_state(&stored))
        return "none";
    return TEXT("leader %d epoch %d%s%s%s%s", stored.leader, stored.leader_epoch,
                list_text(" isr ", stored.isr), list_text(" elr ", stored.elr),
                list_text(" lossy ", stored.lossy), stored.recovering ? " recovering" : "");
}

struct controller_call *submit(enum api_key api, int16_t version, const void *request)
{
    struct controller_call *call = arena_alloc(&world.arena, sizeof *call);

    *call = (struct controller_call){
        .api = api, .version = version, .request = request, .arena = &world.arena};
    machine_submit(world.machine, call, world.now_ms);
    settle();
    return call;
}

void *answer_to(const struct controller_call *call)
{
    EACH(done, answered)
        if (*done == call)
            return call->response;
    return NULL;
}

struct alter_partition_request *isr_request(const char *members)
{
    struct arena *arena = &world.arena;
    struct alter_partition_request *request = MESSAGE_NEW(arena, alter_partition_request);
    struct state_znode stored;
    struct topic_znode topic;

    cr_assert(read_state(&stored));
    cr_assert(topic_znode_decode(slice_of(znode_text("/brokers/topics/t")), arena, &topic,
                                 &(struct error){0}));
    request->broker_id = stored.leader;
    request->broker_epoch = world.brokers[stored.leader].epoch;
    request->topics = MESSAGE_LIST(arena, alter_partition_topic, 1);
    request->topics.items[0] = (struct alter_partition_topic){
        slice_of("t"), topic.id, MESSAGE_LIST(arena, alter_partition_partition, 1)};

    struct alter_partition_partition *asked = request->topics.items[0].partitions.items;
    asked->leader_epoch = stored.leader_epoch;
    asked->partition_epoch = MAX(znode_version(STATE_PATH), stored.partition_epoch);
    asked->new_isr_with_epochs = MESSAGE_LIST(arena, alter_partition_member, strlen(members));
    EACH(member, asked->new_isr_with_epochs) {
        member->broker_id = *members++ - '0';
        member->broker_epoch = world.brokers[member->broker_id].epoch;
    }
    return request;
}

const struct alter_partition_partition_result *alter(const struct alter_partition_request *request)
{
    const struct alter_partition_response *response =
        answer_to(submit(API_ALTER_PARTITION, 3, request));

    cr_assert(response != NULL && response->error_code == ERR_NONE);
    return response->topics.items[0].partitions.items;
}

void world_start(void)
{
    world.now_ms = 1000;
    world.config = (struct config){.inter_broker_listener = "PLAINTEXT",
                                   .num_partitions = 2,
                                   .default_replication_factor = 3,
                                   .delete_topic_enable = true,
                                   .topic_defaults = {.min_insync_replicas = 1}};
    make_paths();
}

void world_stop(void)
{
    controller_dies();
    HASH_CLEAR(hh, nodes);
    VEC_FREE(answered);
    arena_free(&world.arena);
}

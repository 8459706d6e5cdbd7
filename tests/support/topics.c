#include "tests/support/topics.h"

#include "tests/support/cluster.h"
#include "tests/support/requests.h"
#include "tests/support/scenario.h"
#include "tests/support/znodes.h"

static struct int32_list new_ids(size_t capacity)
{
    return (struct int32_list){arena_array(test_arena(), capacity, sizeof(int32_t)), 0};
}

struct int32_list ids_parse(const char *ids)
{
    struct int32_list list = new_ids(strlen(ids));

    for (char **id = split(ids, ","); *id != NULL; id++)
        list.items[list.count++] = (int32_t)strtol(*id, NULL, 10);
    return list;
}

static struct int32_list ids_from_json(const json_t *array)
{
    struct int32_list list = new_ids(json_array_size(array));

    for (; list.count < json_array_size(array); list.count++)
        list.items[list.count] = (int32_t)json_integer_value(json_array_get(array, list.count));
    return list;
}

const char *ids_text(struct int32_list ids)
{
    const char *text = "";

    EACH(id, ids)
        text = textf("%s%s%d", text, *text ? "," : "", *id);
    return text;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static const char *sorted_text(struct int32_list ids)
{
    struct int32_list copy = ids_parse(ids_text(ids));

    qsort(copy.items, copy.count, sizeof *copy.items, compare_ids);
    return ids_text(copy);
}

static const char *summarize(int leader, const char *isr)
{
    return textf("leader %d, ISR %s", leader, isr);
}

struct create_topics_request *new_create_topic(const char *name, const char *assignment,
                                               const char *settings)
{
    struct arena *arena = test_arena();
    struct create_topics_request *request = MESSAGE_NEW(arena, create_topics_request);
    char **replicas = split(assignment, " ");
    char **pairs = split(settings, " ");

    request->timeout_ms = PATIENCE_MS / 2;
    request->topics = MESSAGE_LIST(arena, create_topics_topic, 1);
    struct create_topics_topic *topic = request->topics.items;
    topic->name = slice_of(name);
    topic->assignments = MESSAGE_LIST(arena, create_topics_assignment, count_of(replicas));
    for (size_t i = 0; i < topic->assignments.count; i++) {
        topic->assignments.items[i].index = (int32_t)i;
        topic->assignments.items[i].broker_ids = ids_parse(replicas[i]);
    }
    topic->configs = MESSAGE_LIST(arena, create_topics_config, count_of(pairs));
    for (size_t i = 0; i < topic->configs.count; i++) {
        topic->configs.items[i].name = slice_of(strsep(&pairs[i], "="));
        topic->configs.items[i].value = slice_of(pairs[i]);
    }
    return request;
}

struct create_topics_result *create_topic_result(const struct create_topics_request *request)
{
    struct create_topics_response *response =
        broker_call(controller_id(), API_CREATE_TOPICS, NEWEST, request);

    CHECK_EQ(response->topics.count, 1);
    return response->topics.items;
}

/* A broker that has just won the election may not be ready to act as controller. */
static void create(const struct create_topics_request *request)
{
    int64_t since_ms = clock_monotonic_ms();
    struct create_topics_result *result;

    EVENTUALLY(controller_id() != NO_BROKER);
    do
        result = create_topic_result(request);
    while (result->error_code == ERR_NOT_CONTROLLER && keep_waiting(since_ms));
    if (result->error_code != ERR_NONE)
        FAIL("creating %.*s: %s: %.*s", SLICE_ARGS(result->name), error_name(result->error_code),
             SLICE_ARGS(result->error_message));
}

void topic_await(const char *name, int partitions)
{
    for (struct topic_partition partition = {name, 0}; partition.index < partitions;
         partition.index++) {
        EVENTUALLY(replicas_of(partition).count > 0);
        struct int32_list replicas = replicas_of(partition);
        AWAIT_LEADER(partition, replicas.items[0], sorted_text(replicas));
    }
}

void topic_create(const char *name, const char *assignment, const char *settings)
{
    struct create_topics_request *request = new_create_topic(name, assignment, settings);

    create(request);
    topic_await(name, (int)request->topics.items->assignments.count);
}

void topic_create_spread(const char *name, int partitions, int replication_factor)
{
    struct create_topics_request *request = new_create_topic(name, NULL, NULL);

    request->topics.items->num_partitions = partitions;
    request->topics.items->replication_factor = (int16_t)replication_factor;
    create(request);
    topic_await(name, partitions);
}

struct create_partitions_request *new_create_partitions(const char *name, int partitions)
{
    struct create_partitions_request *request =
        MESSAGE_NEW(test_arena(), create_partitions_request);

    request->timeout_ms = PATIENCE_MS / 2;
    request->topics = MESSAGE_LIST(test_arena(), create_partitions_topic, 1);
    *request->topics.items = (struct create_partitions_topic){slice_of(name), partitions};
    return request;
}

int16_t topic_grow(const char *name, int partitions)
{
    struct create_partitions_response *response = broker_call(
        controller_id(), API_CREATE_PARTITIONS, NEWEST, new_create_partitions(name, partitions));

    CHECK_EQ(response->results.count, 1);
    return response->results.items->error_code;
}

void controller_settle(void)
{
    static int count;

    topic_create_spread(textf("settled-%d", ++count), 1, 1);
}

struct uuid topic_id_of(const char *name)
{
    json_t *text = znode_member(textf("/brokers/topics/%s", name), "topic_id");
    struct uuid id = {0};

    CHECK(text == NULL || uuid_parse(slice_of(json_string_value(text)), &id));
    return id;
}

struct int32_list replicas_of(struct topic_partition partition)
{
    json_t *all = znode_member(textf("/brokers/topics/%s", partition.topic), "partitions");

    return ids_from_json(json_object_get(all, textf("%d", partition.index)));
}

struct partition_status status_of(struct topic_partition partition)
{
    struct partition_status status = {NO_BROKER, NO_EPOCH, .summary = "no state znode"};
    struct znode node = znode_read(
        textf("/brokers/topics/%s/partitions/%d/state", partition.topic, partition.index));
    json_t *isr;

    if (node.data == NULL)
        return status;
    json_t *state = json_loads(node.data, 0, NULL);
    if (json_unpack(state, "{s:i, s:i, s:i, s:o}", "leader", &status.leader, "leader_epoch",
                    &status.leader_epoch, "controller_epoch", &status.controller_epoch, "isr",
                    &isr) != 0)
        FAIL("the state znode is not as Kafka writes it: %s", node.data);
    status.partition_epoch = node.version;
    status.isr = ids_from_json(isr);
    status.summary = summarize(status.leader, sorted_text(status.isr));
    json_decref(state);
    return status;
}

struct metadata_request *new_metadata(const char *topic, bool auto_create)
{
    struct metadata_request *request = MESSAGE_NEW(test_arena(), metadata_request);

    request->allow_auto_topic_creation = auto_create;
    request->topics = MESSAGE_LIST(test_arena(), metadata_request_topic, 1);
    request->topics.items->name = slice_of(topic);
    return request;
}

struct metadata_topic *metadata_of(int broker, const char *topic)
{
    struct metadata_response *response =
        broker_call(broker, API_METADATA, NEWEST, new_metadata(topic, false));

    CHECK_EQ(response->topics.count, 1);
    return response->topics.items;
}

static const char *summary_from(int broker, struct topic_partition partition)
{
    struct metadata_response *response =
        broker_call(broker, API_METADATA, NEWEST, new_metadata(partition.topic, false));

    if (response->brokers.count == 0)
        return "no word from a controller yet";
    CHECK_EQ(response->topics.count, 1);
    EACH(each, response->topics.items->partitions)
        if (each->index == partition.index)
            return summarize(each->leader_id, sorted_text(each->isr));
    return "no such partition";
}

/* The leader is asked as by a client, which it answers only once it really leads. */
static int16_t answer_in_role(int broker, struct topic_partition partition,
                              const struct partition_status *status)
{
    struct list_offsets_request *request = new_list_offsets(partition, TIMESTAMP_EARLIEST);

    request->replica_id = broker == status->leader ? REPLICA_ID_CONSUMER : REPLICA_ID_INSPECTOR;
    request->topics.items->partitions.items->current_leader_epoch = status->leader_epoch;
    return list_offsets_result(broker_call(broker, API_LIST_OFFSETS, NEWEST, request))->error_code;
}

/* Who does not show the wanted state yet, or NULL. */
static const char *find_laggard(struct topic_partition partition, const char *wanted)
{
    struct partition_status status = status_of(partition);

    if (strcmp(status.summary, wanted) != 0)
        return textf("ZooKeeper has %s", status.summary);
    for (int id = 1; id <= BROKERS_MAX; id++) {
        const char *seen = broker_is_responsive(id) ? summary_from(id, partition) : wanted;
        if (strcmp(seen, wanted) != 0)
            return textf("broker %d has %s", id, seen);
    }
    EACH(id, status.isr) {
        if (!broker_is_responsive(*id))
            continue;
        int16_t code = answer_in_role(*id, partition, &status);
        if (code != ERR_NONE)
            return textf("broker %d answers %s", *id, error_name(code));
    }
    return NULL;
}

void await_leader(const char *file, int line, struct topic_partition partition, int leader,
                  const char *isr)
{
    const char *wanted = summarize(leader, isr);
    int64_t since_ms = clock_monotonic_ms();

    for (const char *laggard; (laggard = find_laggard(partition, wanted)) != NULL;)
        if (!keep_waiting(since_ms))
            scenario_fail(file, line, "%s-%d should have %s, but %s", partition.topic,
                          partition.index, wanted, laggard);
}

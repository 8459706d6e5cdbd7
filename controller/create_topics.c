/* CreateTopics: checks each topic, drafts it, and answers once the live brokers have applied it. */
#include "common/base/endian.h"
#include "common/base/topic_name.h"
#include "controller/placement.h"
#include "controller/state.h"

enum {
    USE_DEFAULT = -1,
    /* Bounds the memory, and the time on the control thread, that one request can take. */
    REQUEST_PARTITIONS_MAX = 100000,
    REQUEST_REPLICAS_MAX = 1000000,
};

enum config_source {
    SOURCE_TOPIC = 1,
    SOURCE_BROKER_FILE = 4,
    SOURCE_DEFAULT = 5,
};

struct budget {
    size_t partitions, replicas;
};

static void set_error(struct create_topics_result *result, enum error_code code,
                      const char *message, struct arena *arena)
{
    struct slice name = result->name;

    *result = *MESSAGE_NEW(arena, create_topics_result);
    result->name = name;
    result->error_code = (int16_t)code;
    result->error_message = arena_copy(arena, slice_of(message));
    result->configs = MESSAGE_LIST(arena, create_topics_config_result, 0);
}

static struct create_topics_response *new_response(struct controller_call *call)
{
    const struct create_topics_request *request = call->request;
    struct create_topics_response *response = MESSAGE_NEW(call->arena, create_topics_response);

    response->topics = MESSAGE_LIST(call->arena, create_topics_result, request->topics.count);
    for (size_t i = 0; i < request->topics.count; i++) {
        response->topics.items[i].name = request->topics.items[i].name;
        response->topics.items[i].error_message = (struct slice){0};
    }
    call->response = response;
    return response;
}

void create_topics_refuse(struct controller_call *call, enum error_code code)
{
    struct create_topics_response *response = new_response(call);

    EACH(result, response->topics)
        set_error(result, code, NULL, call->arena);
}

void create_topics_abandon(struct machine *machine, struct call *call, enum error_code code)
{
    struct create_topics_response *response = call->outer->response;

    EACH(result, response->topics) {
        if (result->error_code != ERR_NONE)
            continue;
        struct topic *topic = topic_find(machine, result->name);
        if (topic != NULL && topic->draft != NULL && topic->draft->call == call)
            topic->draft->call = NULL;
        set_error(result, code, NULL, call->outer->arena);
    }
}

static void draft_free(struct draft *draft)
{
    arena_free(&draft->arena);
    free(draft);
}

void draft_end(struct machine *machine, struct topic *topic, const struct error *err)
{
    struct draft *draft = topic->draft;

    if (draft->call != NULL) {
        draft->call->drafts--;
        if (err != NULL)
            set_error(draft->result, err->code, err->message, draft->call->outer->arena);
    }
    EACH(replicas, draft->znode.partitions)
        brokers_count_replicas(machine, *replicas, false);
    topic->draft = NULL;
    draft_free(draft);
}

static bool check_name(const struct machine *machine, struct slice name, struct error *err)
{
    if (slice_is(name, "__cluster_metadata"))
        return fail(err, ERR_INVALID_REQUEST,
                    "Creation of internal topic __cluster_metadata is prohibited.");
    if (!topic_name_check(name, err))
        return false;
    if (topic_exists(topic_find(machine, name)))
        return fail(err, ERR_TOPIC_ALREADY_EXISTS, "Topic '%.*s' already exists.",
                    SLICE_ARGS(name));
    const struct topic *other = topic_find_colliding(machine, name);
    if (topic_exists(other))
        return fail(err, ERR_INVALID_TOPIC_EXCEPTION,
                    "Topic '%.*s' collides with existing topics: %.*s", SLICE_ARGS(name),
                    SLICE_ARGS(other->name));
    return true;
}

static bool spend(struct budget *budget, size_t partitions, size_t replication_factor,
                  struct error *err)
{
    if (partitions > TOPIC_PARTITIONS_MAX)
        return fail(err, ERR_INVALID_PARTITIONS, "Number of partitions must be at most %d.",
                    TOPIC_PARTITIONS_MAX);
    if (partitions > budget->partitions || partitions * replication_factor > budget->replicas)
        return fail(err, ERR_POLICY_VIOLATION,
                    "One request may create at most %d partitions and %d replicas.",
                    REQUEST_PARTITIONS_MAX, REQUEST_REPLICAS_MAX);
    budget->partitions -= partitions;
    budget->replicas -= partitions * replication_factor;
    return true;
}

static bool assign_as_told(const struct create_topics_topic *asked, struct budget *budget,
                           struct draft *draft, struct error *err)
{
    size_t count = asked->assignments.count;
    size_t replication_factor = asked->assignments.items[0].broker_ids.count;

    if (asked->num_partitions != USE_DEFAULT || asked->replication_factor != USE_DEFAULT)
        return fail(err, ERR_INVALID_REQUEST,
                    "Both numPartitions or replicationFactor and replicasAssignments were set. "
                    "Both cannot be used at the same time.");
    if (!spend(budget, count, MIN(replication_factor, REPLICAS_MAX), err))
        return false;
    struct int32_list *lists = arena_array(&draft->arena, count, sizeof *lists);
    EACH(assignment, asked->assignments) {
        struct int32_list ids = assignment->broker_ids;
        int32_t index = assignment->index;
        if (ids.count != replication_factor)
            return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                        "All partitions should have the same number of replicas");
        if (!replica_list_check(ids, err))
            return false;
        if (index < 0 || (size_t)index >= count || lists[index].items != NULL)
            return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                        "partitions should be a consecutive 0-based integer sequence");
        lists[index] = (struct int32_list){
            arena_memdup(&draft->arena, ids.items, ids.count * sizeof(int32_t)), ids.count};
    }
    draft->znode = (struct topic_znode){.partitions = {lists, count}};
    return true;
}

static bool assign_evenly(struct machine *machine, const struct create_topics_topic *asked,
                          struct budget *budget, struct draft *draft, struct error *err)
{
    const struct config *config = machine->spec.config;
    int32_t partitions =
        asked->num_partitions == USE_DEFAULT ? config->num_partitions : asked->num_partitions;
    int32_t factor = asked->replication_factor == USE_DEFAULT ? config->default_replication_factor
                                                              : asked->replication_factor;
    struct placement_broker *brokers =
        arena_array(&draft->arena, HASH_COUNT(machine->brokers), sizeof *brokers);
    size_t live = 0;

    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        if (broker->live)
            brokers[live++] = (struct placement_broker){broker->id, broker->znode.rack,
                                                        broker->leaders, broker->replicas};
    if (partitions <= 0)
        return fail(err, ERR_INVALID_PARTITIONS, "Number of partitions must be larger than 0.");
    if (factor <= 0)
        return fail(err, ERR_INVALID_REPLICATION_FACTOR,
                    "Replication factor must be larger than 0.");
    if ((size_t)factor > live)
        return fail(err, ERR_INVALID_REPLICATION_FACTOR,
                    "Replication factor: %d larger than available brokers: %zu.", factor, live);
    if (factor > REPLICAS_MAX)
        return fail(err, ERR_INVALID_REPLICATION_FACTOR, "Replication factor must be at most %d.",
                    REPLICAS_MAX);
    if (!spend(budget, (size_t)partitions, (size_t)factor, err))
        return false;
    struct uuid chance = machine->spec.random_id(machine->spec.context);
    draft->znode = placement_assign(brokers, live, (size_t)partitions, (size_t)factor,
                                    (uint64_t)load_be64(chance.bytes), &draft->arena);
    return true;
}

static bool apply_configs(const struct create_topics_topic *asked, struct topic_config *config,
                          struct draft *draft, struct error *err)
{
    struct topic_override *overrides =
        arena_array(&draft->arena, asked->configs.count, sizeof *overrides);
    size_t count = 0;

    EACH(entry, asked->configs) {
        if (entry->value.data == NULL)
            return fail(err, ERR_INVALID_CONFIG, "Null value not supported for topic configs: %.*s",
                        SLICE_ARGS(entry->name));
        if (!topic_config_set(config, asked->name, entry->name, entry->value, err))
            return false;
        overrides[count++] = (struct topic_override){entry->name, entry->value};
    }
    draft->config_data = config_znode_encode(overrides, count, &draft->arena);
    return true;
}

static bool write_draft(struct machine *machine, const struct create_topics_topic *asked,
                        struct budget *budget, struct topic_config *config, struct draft *draft,
                        struct error *err)
{
    if (!check_name(machine, asked->name, err) ||
        !(asked->assignments.count > 0 ? assign_as_told(asked, budget, draft, err)
                                       : assign_evenly(machine, asked, budget, draft, err)) ||
        !apply_configs(asked, config, draft, err))
        return false;
    draft->znode.id = machine->spec.random_id(machine->spec.context);
    draft->data = topic_znode_encode(&draft->znode, &draft->arena);
    if (draft->data.len + draft->config_data.len > TOPIC_MAX_BYTES)
        return fail(err, ERR_INVALID_PARTITIONS,
                    "The topic would take %zu bytes in ZooKeeper, and the limit is %d; use fewer "
                    "partitions or replicas.",
                    draft->data.len + draft->config_data.len, TOPIC_MAX_BYTES);
    return true;
}

static struct create_topics_config_result_list
describe_configs(const struct machine *machine, const struct create_topics_topic *asked,
                 const struct topic_config *config, struct arena *arena)
{
    size_t count = 0;

    while (topic_config_name(count) != NULL)
        count++;
    struct create_topics_config_result_list list =
        MESSAGE_LIST(arena, create_topics_config_result, count);
    for (size_t i = 0; i < count; i++) {
        struct create_topics_config_result *out = &list.items[i];
        out->name = slice_of(topic_config_name(i));
        out->value = topic_config_value(config, i, arena);
        out->config_source = topic_config_set_by_broker(machine->spec.config, i)
                                 ? SOURCE_BROKER_FILE
                                 : SOURCE_DEFAULT;
        EACH(entry, asked->configs)
            if (slice_equal(entry->name, out->name))
                out->config_source = SOURCE_TOPIC;
    }
    return list;
}

static void admit_topic(struct machine *machine, struct call *call,
                        const struct create_topics_topic *asked, struct budget *budget,
                        struct create_topics_result *result)
{
    const struct create_topics_request *request = call->outer->request;
    struct topic_config config = machine->spec.config->topic_defaults;
    struct draft *draft = xcalloc(1, sizeof *draft);
    struct error err;

    if (!write_draft(machine, asked, budget, &config, draft, &err)) {
        set_error(result, err.code, err.message, call->outer->arena);
        draft_free(draft);
        return;
    }
    result->num_partitions = (int32_t)draft->znode.partitions.count;
    result->replication_factor = (int16_t)draft->znode.partitions.items[0].count;
    result->configs = describe_configs(machine, asked, &config, call->outer->arena);
    if (request->validate_only) {
        draft_free(draft);
        return;
    }
    result->topic_id = draft->znode.id;
    draft->call = call;
    draft->result = result;
    call->drafts++;
    /* Counted from now, so that the next topic is placed around this one. */
    EACH(replicas, draft->znode.partitions)
        brokers_count_replicas(machine, *replicas, true);
    struct topic *topic = topic_get(machine, asked->name);
    topic->draft = draft;
    topic_mark_stale(machine, topic);
}

static int compare_names(const void *left, const void *right)
{
    struct slice a = (*(struct create_topics_result *const *)left)->name;
    struct slice b = (*(struct create_topics_result *const *)right)->name;

    if (a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return a.len > 0 ? memcmp(a.data, b.data, a.len) : 0;
}

static void refuse_duplicates(struct create_topics_result_list results, struct arena *arena)
{
    size_t size = sizeof(struct create_topics_result *);
    struct create_topics_result **sorted = arena_array(arena, results.count, size);

    for (size_t i = 0; i < results.count; i++)
        sorted[i] = &results.items[i];
    qsort(sorted, results.count, size, compare_names);
    for (size_t i = 0; i < results.count; i++)
        if ((i > 0 && compare_names(&sorted[i - 1], &sorted[i]) == 0) ||
            (i + 1 < results.count && compare_names(&sorted[i], &sorted[i + 1]) == 0))
            set_error(sorted[i], ERR_INVALID_REQUEST, "Found multiple entries for this topic.",
                      arena);
}

static void admit(struct machine *machine, struct call *call)
{
    const struct create_topics_request *request = call->outer->request;
    struct create_topics_response *response = new_response(call->outer);
    struct budget budget = {REQUEST_PARTITIONS_MAX, REQUEST_REPLICAS_MAX};

    call->admitted = true;
    refuse_duplicates(response->topics, call->outer->arena);
    for (size_t i = 0; i < request->topics.count; i++)
        if (response->topics.items[i].error_code == ERR_NONE)
            admit_topic(machine, call, &request->topics.items[i], &budget,
                        &response->topics.items[i]);
    if (call->drafts == 0)
        call_answer(machine, call);
}

void create_topics_admit(struct machine *machine)
{
    struct call *call, *next;

    DL_FOREACH_SAFE(machine->calls, call, next)
        if (call->outer->api == API_CREATE_TOPICS && !call->admitted)
            admit(machine, call);
}

void create_topics_review(struct machine *machine)
{
    uint64_t applied_seq = channels_applied_seq(machine);
    struct call *call, *next;

    DL_FOREACH_SAFE(machine->calls, call, next) {
        if (!call->admitted || call->drafts > 0)
            continue;
        const struct create_topics_request *request = call->outer->request;
        if (call->created_seq == 0 && machine_settled(machine))
            call->created_seq = machine->seq;
        /* Kafka's way to say that a topic is stored, to one who would not wait for more. */
        if (request->timeout_ms <= 0)
            call_refuse(machine, call, ERR_REQUEST_TIMED_OUT);
        else if (call->created_seq != 0 && applied_seq >= call->created_seq)
            call_answer(machine, call);
    }
}
